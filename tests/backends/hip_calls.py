"""What only the mock of HIP can show: which calls are made, and what the card has not run yet.

`test_real_cupy.py` runs this file on it.
"""

import gc
import threading

import cupy
import numpy as np
import pytest

import nbgpu
from nbgpu.api.library_streams import ForeignStream
from nbgpu.backends.cupy import blocks, driver
from nbgpu.backends.vendor import schedule
from nbgpu.diagnostics import format_bytes
from tests.backends.test_gpu_libraries import Described, arrays, copy_later
from tests.backends.test_gpu_streams import compiled, ints
from tests.support.helpers import python
from tests.support.mock_hip import KERNEL_SECONDS, MEMORY, take_log


@pytest.fixture
def module():
    with nbgpu.use("hip:0"):
        module = compiled()
        nbgpu.empty(1)
        gc.collect()  # What earlier tests have left is given back, which waits for the device.
        take_log()
        yield module
        nbgpu.zeros(1).get()


def test_the_mock_shows_a_missing_wait(module):
    x, first, second = ints(1), nbgpu.Stream(), nbgpu.Stream()
    module["add"][1, 1, first](x, 1)
    assert x.get(stream=second)[0] == 1
    (y, five), theirs = arrays(cupy, 0, 5), cupy.cuda.Stream(non_blocking=True)
    copy_later(y, five, theirs)
    module["add"][1, 2](Described(y, None), 1)
    assert y.get().tolist() == [1, 1]
    theirs.synchronize()


def test_a_launch_on_a_stream_does_not_wait(module):
    x, stream = ints(0), nbgpu.Stream()
    start = stream.record()
    launches = [module["add"][1, 1, stream](x, 1) for _ in range(3)]
    end = stream.record()
    assert repr(launches[0]) == "add on hip:0: grid 1, block 1, on its stream"
    assert not end.query()
    assert not nbgpu.history().launches
    assert take_log().kernels == []
    assert launches[1].seconds == pytest.approx(KERNEL_SECONDS)
    assert take_log().kernels == ["add", "add"]
    assert not stream.query()
    assert end.seconds_since(start) == pytest.approx(3 * KERNEL_SECONDS)
    assert len(nbgpu.history().launches) == 3


def test_a_stream_waits_only_for_itself(module):
    x, y, host, first, second = ints(1), ints(1), np.zeros(1, np.int32), nbgpu.Stream(), nbgpu.Stream()
    module["times"][1, 1, first](x, 2)
    module["add"][1, 1, second](y, 1)
    module["copy"][1, 1, second](host, y)
    y.set(host + 1, stream=second)
    assert y.get(stream=second)[0] == 3
    nbgpu.zeros(100), nbgpu.memory()
    second.synchronize()
    log = take_log()
    assert (log.kernels, log.device_waits) == (["add", "copy"], 0)


@pytest.mark.parametrize("on_a_stream", [False, True])
def test_other_libraries_streams_cost_no_wait_for_the_device(module, on_a_stream):
    (x, five, untouched), ours = arrays(cupy, 0, 5, 0), nbgpu.Stream() if on_a_stream else 0
    current, other = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    copy_later(untouched, five, other)
    with current:
        copy_later(x, five, current)
        module["add"][1, 2, ours](x, 1)
        assert take_log()[1:3] == ([] if on_a_stream else ["add"], 0)
        module["copy"][1, 2, ours](host := np.zeros(2, np.int32), x)
        assert (host.tolist(), untouched.get().tolist(), take_log().device_waits) == ([6, 6], [0, 0], 0)
    other.synchronize()


def test_a_stream_of_our_own_arrays_is_not_held_up_by_cupys(module):
    (x, five), y, theirs, ours = arrays(cupy, 0, 5), ints(1), cupy.cuda.Stream(non_blocking=True), nbgpu.Stream()
    with theirs:
        copy_later(x, five, theirs)
        module["add"][1, 1, ours](y, 1)
        assert y.get(stream=ours)[0] == 2
    assert not theirs.done
    theirs.synchronize()


def test_another_librarys_stream_orders_a_launch_that_is_given_it(module):
    (x, five), theirs = arrays(cupy, 0, 5), cupy.cuda.Stream(non_blocking=True)
    copy_later(x, five, theirs)
    module["add"][1, 2, ForeignStream(theirs.ptr)](x, 1)
    assert x.get().tolist() == [6, 6]


def test_a_full_stream_waits_for_its_oldest_launch(module, monkeypatch):
    monkeypatch.setattr(schedule, "MOST_QUEUED", 4)
    x, stream = ints(0), nbgpu.Stream()
    for _ in range(6):
        module["add"][1, 1, stream](x, 1)
    assert len(take_log().kernels) == 2


def test_a_fault_names_the_kernels_that_were_not_seen_to_end(module):
    with nbgpu.use("hip:0", isolate=True):
        x, stream = ints(0), nbgpu.Stream()
        for name in ("times", "wild", "add"):
            module[name][1, 1, stream](x, 1 << 30)
        with pytest.raises(nbgpu.KernelFault, match=r"(?s)^`wild` or `add` crashed.*to learn which"):
            stream.synchronize()


def test_a_kernels_events_have_only_its_launch_between_them(module, monkeypatch):
    pack = driver._Parameters
    monkeypatch.setattr(driver, "_Parameters", lambda values: cupy.cuda.runtime.memGetInfo() and pack(values))
    x, launched, launch = ints(0), [], cupy.cuda.driver.launchKernel
    monkeypatch.setattr(cupy.cuda.driver, "launchKernel", lambda *packed: launched.append(launch(*packed)))
    take_log()
    module["add"][1, 1](x, 1)
    calls = [call for call in take_log().calls if call != "hipSetDevice"]
    assert calls[:4] == ["hipMemGetInfo", "hipEventRecord", "hipModuleLaunchKernel", "hipEventRecord"]
    assert len(launched) == 1


def test_streams_events_and_modules_are_given_back(module):
    x, stream, other = ints(0), nbgpu.Stream(), compiled()
    take_log()
    other["add"][1, 1, stream](x, 1)
    stream.record().synchronize()
    del stream, other
    gc.collect()
    calls = take_log().calls
    assert calls.count("hipEventCreateWithFlags") == calls.count("hipEventDestroy") == 3
    assert calls.count("hipStreamCreateWithFlags") == calls.count("hipStreamDestroy") == 1
    assert calls.count("hipModuleUnload") == 1


def test_little_freed_memory_is_kept_and_none_is_freed_under_a_kernel(module):
    [before] = nbgpu.memory().cards
    many = [nbgpu.empty((4 << 20) + 512 * number, np.int8) for number in range(40)]
    launch = module["add"][1, 1, nbgpu.Stream()](ints(0), 1)
    del many
    assert take_log().device_waits == 0
    assert launch.seconds
    assert nbgpu.memory().cards[0].used_bytes <= before.used_bytes + blocks.MOST_SPARE_BYTES


def test_the_panel_follows_what_other_libraries_take(module):
    kept, panel = ints(0), nbgpu.panel()
    before = panel._repr_mimebundle_()["text/html"]
    theirs = cupy.cuda.runtime.malloc(MEMORY // 2)
    [card] = nbgpu.memory().cards
    free = f"{format_bytes(card.free_bytes)} free"
    assert (card.device, free in before, free in panel._repr_mimebundle_()["text/html"]) == (kept.device, False, True)
    cupy.cuda.runtime.free(theirs)
    panel.close()


def test_memory_is_found_in_cupys_pool_and_behind_queued_launches(module):
    cupy.empty(MEMORY * 3 // 4, np.int8)
    module["add"][1, 1, nbgpu.Stream()](nbgpu.empty(MEMORY * 3 // 16, np.int32), 1)
    x = nbgpu.empty(MEMORY * 3 // 4, np.int8)
    with pytest.raises(nbgpu.DeviceError, match="out of memory"):
        nbgpu.empty(x.nbytes, np.int8)


def test_the_card_is_not_asked_while_another_thread_has_it(module):
    [known], figures = nbgpu.memory().cards, []
    with nbgpu.current_device().memory.connected():
        take_log()
        onlooker = threading.Thread(target=lambda: figures.extend(nbgpu.memory().cards))
        onlooker.start()
        onlooker.join()
    assert (figures, take_log().calls) == ([known], [])


def test_a_device_that_is_not_used_gets_no_context_and_no_worker():
    script = """
        import cupy, numpy as np, psutil, nbgpu
        from nbgpu.panel import sections
        from tests.backends.test_gpu_streams import compiled, ints
        from tests.support.mock_hip import take_log

        nbgpu.use("hip:1")
        sections.contents(nbgpu.current_device())
        print(nbgpu.memory().cards, psutil.Process().children(), take_log().contexts)
        add, x, stream = compiled()["add"], ints(1), nbgpu.Stream()
        add[1, 1, stream](x, 1)
        add[1, 1](np.zeros(1, np.int32), 1)
        x.__dlpack__(), x.__cuda_array_interface__
        print(x.get()[0], "The whole card hip:1" in str(sections.contents(nbgpu.current_device())[0]["Memory"]))
        del add, x, stream
        print([card.device for card in nbgpu.memory().cards], take_log().contexts, cupy.cuda.runtime.getDevice())
    """
    assert python(script).splitlines() == ["[] [] []", "2 True", "['hip:1'] [1] 0"]


def test_arrays_and_events_pass_between_two_gpus(module):
    x, first, second = ints(1), nbgpu.Stream("hip:0"), nbgpu.Stream("hip:1")
    module["add"][1, 1, first](x, 1)
    second.wait(first.record())
    module["times"][1, 1, second](x, 3)
    assert (x.device, x.get()[0]) == ("hip:1", 6)
    with cupy.cuda.Device(1):
        [there] = arrays(cupy, 1)
    module["add"][1, 2](there, 1)
    assert there.get().tolist() == [2, 2]
    with pytest.raises(nbgpu.ArgumentError, match="different devices"):
        second.record().seconds_since(first.record())


def test_the_doctor_finds_it_and_it_is_the_default():
    report = python("from nbgpu.tools import doctor; found = doctor.examine(); print(found.ok, found)")
    assert report.startswith("True")
    for words in ("hip:0  Mock <MI>", "built for ROCm", "here it runs natively on hip:0", "Current device: hip:0"):
        assert words in report
