"""Streams on CUDA and HIP devices, in this process and in a worker. On the mock, a missing wait is a wrong answer."""

import copy
import gc
import os
import signal
import threading
import time

import numpy as np
import pytest

import nbgpu
from nbgpu.runtime import streams
from tests.backends.test_devices import GPUS
from tests.support.helpers import kernel, marked_line, python

pytestmark = pytest.mark.skipif(not GPUS, reason="no CUDA or HIP device")

KERNELS = """
__global__ void add(int* x, int n) { x[threadIdx.x] += n; }
__global__ void times(int* x, int n) { x[threadIdx.x] *= n; }
__global__ void copy(int* to, const int* from) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void wild(int* x, long far) { x[far] = 1; }
__global__ void spin(volatile int* x) { while (!*x) {} }
"""


@pytest.fixture(params=[(id, where) for id in GPUS for where in ("in_process", "isolated")], ids="-".join)
def device(request):
    with nbgpu.use(request.param[0], isolate=request.param[1] == "isolated") as chosen:
        yield chosen


@pytest.fixture(params=GPUS)
def isolated(request):
    with nbgpu.use(request.param, isolate=True) as chosen:
        yield chosen


@pytest.fixture(params=GPUS)
def gpu(request):
    return request.param


def compiled(**options):
    return nbgpu.compile(KERNELS, nbgpu.current_device().backend, **options)


def ints(*values):
    return nbgpu.to_device(np.array(values, np.int32))


def in_new_process(gpu, script):
    """For what leaves a process unable to use its GPU."""
    start = f"""
        import os, signal, threading, time, numpy as np, pytest, nbgpu
        from tests.backends.test_gpu_streams import compiled, ints
        nbgpu.use({gpu!r})
        signal.signal(signal.SIGINT, signal.default_int_handler)
    """
    return python(start.rstrip(" ") + script)


def test_work_is_handed_on_through_events(device):
    module, x, first, second = compiled(), ints(1, 2), nbgpu.Stream(), nbgpu.Stream()
    module["add"][1, 2, first](x, 10)
    second.wait(first.record())
    module["times"][1, 2, second](x, 2)
    first.wait(second.record())
    assert x.get(stream=first).tolist() == [22, 24]


def test_copies_and_fills_take_their_turn(device):
    module, x, y, stream = compiled(), ints(1, 2), ints(0, 0), nbgpu.Stream()
    module["copy"][1, 2, stream](y, x)
    x.set(np.int32([5, 6]), stream=stream)
    module["add"][1, 2, stream](x, 1)
    assert (x.get(stream=stream).tolist(), y.get(stream=stream).tolist()) == ([6, 7], [1, 2])
    module["copy"][1, 2, stream](y, x)
    x.fill(9, stream=stream)
    assert (x.get(stream=stream).tolist(), y.get(stream=stream).tolist()) == ([9, 9], [6, 7])


def test_what_names_no_stream_comes_after_all_streams(device):
    module, x, y = compiled(), ints(1), ints(2)
    for array in (x, y):
        module["add"][1, 1, nbgpu.Stream()](array, 10)
    assert (x.get()[0], y[0]) == (11, 12)
    module["add"][1, 1, nbgpu.Stream()](x, 1)
    module["times"][1, 1](x, 2)
    module["add"][1, 1, nbgpu.Stream()](x, 1)
    module["times"].on("cpu")[1, 1](x, 2)
    assert (x.device, x[0]) == ("cpu", 50)


def test_another_devices_work_takes_its_turn(device):
    module, x, stream, on_cpu = compiled(), ints(1), nbgpu.Stream(), nbgpu.Stream("cpu")
    module["add"][1, 1, stream](x, 1)
    on_cpu.wait(end := stream.record())
    assert end.query()
    module["add"][1, 1, stream](x, 1)
    assert x.get(stream=on_cpu)[0] == 3
    stream.wait(on_cpu.record())
    with pytest.raises(nbgpu.ArgumentError, match="different devices"):
        end.seconds_since(on_cpu.record())


def test_the_default_stream_has_the_same_clock_as_the_others(device):
    """The stand-ins for other libraries record on it."""
    start, stream = streams.default_stream(device).record(), nbgpu.Stream()
    launch = compiled()["add"][1, 1, stream](ints(0), 1)
    assert stream.record().seconds_since(start) >= launch.seconds > 0


def test_a_launch_has_its_time_and_its_record_once_it_has_ended(device):
    add, x, stream = compiled()["add"], ints(0), nbgpu.Stream()
    start = stream.record()
    launch = add[1, 1, stream](x, 1)
    end = stream.record()
    assert isinstance(launch, nbgpu.Launch)
    assert (launch.kernel, launch.device, launch.stdout) == ("add", device.id, "")
    assert 0 < launch.seconds <= end.seconds_since(start) == -start.seconds_since(end)
    assert end.query()
    assert stream.query()
    assert "stream" not in repr(launch)
    assert launch.rows[0]["seconds"] == copy.copy(launch).seconds == launch.seconds
    assert [(record.name, record.kernel_seconds) for record in nbgpu.history().launches] == [("add", launch.seconds)]


def test_the_history_catches_up_with_nobody_waiting(device):
    compiled()["add"][1, 1, nbgpu.Stream()](ints(0), 1)
    while not nbgpu.history().launches:
        time.sleep(0.001)
    assert nbgpu.history().launches[0].kernel_seconds > 0
    assert nbgpu.memory().total_bytes == 0


def test_what_a_launch_uses_is_kept_alive(device):
    out, stream = ints(0, 0), nbgpu.Stream()
    compiled()["copy"][1, 2, stream](out, ints(7, 8))
    del stream
    gc.collect()
    others = [nbgpu.zeros(2, np.int32) for _ in range(4)]
    assert out.get().tolist() == [7, 8]
    assert nbgpu.memory().total_bytes == out.nbytes + sum(other.nbytes for other in others)


def test_what_a_variable_points_to_outlasts_the_launch(device):
    module = nbgpu.compile("__device__ int* p; __global__ void k(int* out) { *out = *p; }", device.backend)
    module.symbols["p"], out = ints(7), ints(0)
    module["k"][1, 1, nbgpu.Stream()](out)
    del module
    gc.collect()
    assert (nbgpu.zeros(1).size, out[0]) == (1, 7)


def test_numpy_arrays_and_printing_are_waited_for(device, capfd):
    module, x, host, stream = compiled(), ints(1), np.zeros(1, np.int32), nbgpu.Stream()
    module["add"][1, 1, stream](x, 1)
    module["copy"][1, 1, stream](host, x)
    assert host[0] == 2
    say = kernel('__global__ void k(int* x) { printf("%d\\n", *x); }', device.backend)
    module["add"][1, 1, stream](x, 1)
    assert say[1, 1, stream](x).stdout == capfd.readouterr().out == "3\n"


def test_symbols_ports_and_tools_work_on_a_stream(device):
    module, stream = nbgpu.compile("__device__ int n; __global__ void k() { n += 1; }", device.backend), nbgpu.Stream()
    for _ in range(3):
        module["k"][1, 1, stream]()
    assert module.symbols["n"] == 3
    twice, x = kernel("__kernel void k(__global int* x) { x[0] *= 2; }", spot_check=False)[1, 1, stream], ints(1)
    twice(x)
    assert min(twice.time(x, repeats=2).samples) > 0
    twice(x)
    assert twice.check(x).ok
    assert x.get(stream=stream)[0] == 4


def test_threads_have_streams_of_their_own(device):
    add, arrays = compiled()["add"], [ints(number) for number in range(3)]

    def count(x):
        stream = nbgpu.Stream(device)
        for _ in range(40):
            add[1, 1, stream](x, 1)
        return x.get(stream=stream)[0]

    results = {}
    threads = [threading.Thread(target=lambda n=n: results.update({n: count(arrays[n])})) for n in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {0: 40, 1: 41, 2: 42}
    assert len(nbgpu.history().launches) == 120


@pytest.mark.parametrize("wait", ["stream", "event", "seconds", "get"])
def test_a_fault_comes_at_the_next_wait(isolated, wait):
    module, x, stream = compiled(), ints(0), nbgpu.Stream()
    launch = module["wild"][1, 1, stream](x, 1 << 44)
    waits = dict(stream=stream.synchronize, event=lambda: stream.record().synchronize(), get=x.get)
    with pytest.raises(nbgpu.KernelFault, match=f"`wild` crashed on {isolated.id}"):
        waits.get(wait, lambda: launch.seconds)()
    with pytest.raises(nbgpu.KernelFault):
        launch.seconds  # noqa: B018
    assert repr(launch).endswith("failed")
    assert [record.error for record in nbgpu.history().launches] == ["KernelFault"]
    module["add"][1, 1, stream](x := ints(1), 1)
    assert x.get(stream=stream)[0] == 2


def test_a_fault_that_the_history_saw_first_is_still_raised(isolated):
    stream = nbgpu.Stream()
    compiled()["wild"][1, 1, stream](ints(0), 1 << 44)
    while not nbgpu.history().launches:
        time.sleep(0.001)
    with pytest.raises(nbgpu.KernelFault, match="`wild`"):
        stream.synchronize()
    stream.synchronize()


def test_a_fault_names_every_kernel_that_may_have_had_it(isolated):
    module, x, stream = compiled(), ints(0), nbgpu.Stream()
    assert module["times"][1, 1, stream](x, 1).seconds

    def launch_both():  # A fast GPU has the fault before the second launch.
        module["wild"][1, 1, stream](x, 1 << 44)
        module["add"][1, 1, stream](x, 1)
        stream.synchronize()

    with pytest.raises(nbgpu.KernelFault, match=r"^`wild`( or `add`)? crashed"):
        launch_both()


def test_a_ports_assertion_has_the_users_line(isolated):
    source = "#include <assert.h>\n\n__global__ void k(int n) {\n    assert(n != 3);  // HERE\n}"
    k, stream = kernel(source, "cuda", spot_check=False), nbgpu.Stream()
    k[1, 1, stream](3)
    with pytest.raises(nbgpu.KernelFault) as caught:
        stream.synchronize()
    assert [(found.kind, found.line) for found in caught.value.findings] == [("assert", marked_line(source))]


@pytest.mark.parametrize("how", ["timeout", "interrupt"])
def test_an_endless_loop_is_stopped_from_a_stream_that_waits_for_it(isolated, how):
    module, first, second = compiled(timeout=0.3 if how == "timeout" else 200), nbgpu.Stream(), nbgpu.Stream()
    module["spin"][1, 1](y := ints(1))
    module["spin"][1, 1, first](ints(0))
    second.wait(first.record())
    later = module["add"][1, 1, second](y, 1)
    if how == "interrupt":
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(nbgpu.KernelTimeout if how == "timeout" else KeyboardInterrupt):
        second.synchronize()
    with pytest.raises(nbgpu.DeviceError, match=r"launch of `add` .* is lost"):
        later.seconds  # noqa: B018
    module["add"][1, 1, first](x := ints(1), 1)
    assert x.get(stream=first)[0] == 2


def test_a_fault_on_a_stream_in_this_process_says_how_to_go_on(gpu):
    script = """
        launcher = compiled()["wild"][1, 1, nbgpu.Stream()]
        launcher(x := ints(0), 1 << 44)
        with pytest.raises(nbgpu.KernelFault, match="(?s)`wild` crashed.*needs a restart"):
            x.get()
        with pytest.raises(nbgpu.DeviceError, match="isolate=True"):
            x.get()
        print(nbgpu.memory().cards, launcher.check(np.zeros(1, np.int32), 1).findings[0].index)
    """
    assert in_new_process(gpu, script) == "[] 1\n"


def test_an_endless_loop_on_a_stream_in_this_process_never_blocks_python(gpu):
    script = """
        x, stream = ints(0), nbgpu.Stream()
        launch = compiled(timeout=2)["spin"][1, 1, stream](x)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            stream.synchronize()
        for wait in (stream.synchronize, x.get):
            with pytest.raises(nbgpu.KernelTimeout, match="`spin` .* still running"):
                wait()
        print(repr(launch).split(", ")[-1], len(nbgpu.history().launches), len(nbgpu.memory().cards), flush=True)
        os._exit(0)
    """
    assert in_new_process(gpu, script) == "on its stream 0 1\n"
