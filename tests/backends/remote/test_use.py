"""The devices of engines, used as local ones are. The local `cpu` is the oracle for messages."""

import gc
import shutil
import threading
from collections import namedtuple

import numpy as np
import pytest

import nbgpu
from nbgpu.backends.remote import link, parcels
from nbgpu.tools import doctor
from tests.support.cluster import until
from tests.support.helpers import SAXPY, compile_error, fault, kernel, marked_line

pytestmark = pytest.mark.usefixtures("connected")

THERE = "engine0/cpu"
ARRAYS_HELD = "len([held for session in __import__('nbgpu').backends.remote.host._sessions.values() for held in session.held.values() if hasattr(held, 'buffer')])"


def test_devices_join_the_list_the_panel_and_the_doctor(cluster, connected):
    ids = [device.id for device in connected]
    assert {"engine0/cpu", "engine0/cpu:wave64", "engine1/cpu"} <= set(ids)
    assert [device.id for device in nbgpu.devices()][-len(ids) :] == ids
    assert nbgpu.use("Engine1").device.id == "engine1/cpu"
    assert nbgpu.connect(cluster.client) == connected
    panel = nbgpu.panel()
    assert "engine1/cpu (in use)" in panel._repr_mimebundle_()["text/html"]
    panel.close()
    found = doctor.examine()
    assert found.ok
    assert [row["device"] for row in found.rows][-len(ids) :] == ids
    assert "engine1: found" in str(found)
    with pytest.raises(nbgpu.DeviceError, match=r"there is no device 'engine0/cuda:0': .*(GPU|CuPy)"):
        nbgpu.use("engine0/cuda:0")


def test_disconnecting_frees_all_and_takes_the_devices_away(cluster, connected):
    nbgpu.use(THERE)
    x, saxpy = nbgpu.zeros(8), kernel(SAXPY, device=THERE)
    nbgpu.disconnect()
    until(lambda: cluster.client[0].apply_sync(eval, ARRAYS_HELD) == 0)
    assert not [device for device in nbgpu.devices() if "/" in device.id]
    assert "engine0" not in nbgpu.current_device().id
    assert "engine0" not in str(doctor.examine())
    for use in (x.get, lambda: saxpy[1, 1](1, None, None, 0), lambda: nbgpu.use(connected[0])):
        with pytest.raises(nbgpu.DeviceError, match="engine0 was disconnected"):
            use()
    nbgpu.connect(cluster.client)
    assert saxpy[1, 1](1, None, None, 0).device == THERE


def test_device_arrays_stay_there_and_are_freed_there(cluster):
    saxpy, x = kernel(SAXPY, device=THERE), nbgpu.to_device(np.arange(8, dtype=np.float32), THERE)
    y = nbgpu.zeros(8, device=THERE)
    for _ in range(3):
        launch = saxpy[1, 8](2, x[:4], y[4:], 4)
    assert (launch.device, launch.lowering, y.device) == (THERE, "threads", THERE)
    assert sum(row["bytes_in"] + row["bytes_out"] for row in nbgpu.history().rows) == 32
    assert y.get().tolist() == [0, 0, 0, 0, 0, 6, 12, 18]
    for place in ("engine1/cpu", "cpu", "engine0/cpu:wave64"):
        saxpy.on(place)[1, 8](1, x, y, 8)
        assert y.device == place
    assert y[7] == 39
    assert {pool.device: pool.used_bytes for pool in nbgpu.memory().devices}[THERE] == 64
    del x, y
    gc.collect()
    until(lambda: cluster.client[0].apply_sync(eval, ARRAYS_HELD) == 0)


def test_arrays_of_many_pieces_and_of_any_layout(monkeypatch):
    values = np.random.default_rng(0).integers(0, 255, 5 * link.PIECE + 3, np.uint8)
    there = nbgpu.to_device(values, THERE)
    there[5 : link.PIECE + 9].fill(7)
    values[5 : link.PIECE + 9] = 7
    np.testing.assert_array_equal(there.get(), values)
    records = nbgpu.empty(3, [("a", "i2"), ("b", "f4")], THERE)
    records.fill((1, 2.5))
    assert records.get().tolist() == [(1, 2.5)] * 3
    assert nbgpu.zeros((0, 3), device=THERE).get().shape == (0, 3)
    whole = np.zeros((4, 5), np.float32)
    kernel(SAXPY, device=THERE)[1, 4](2, np.broadcast_to(np.float32(3), 4), whole[:, 1], 4)
    assert whole.sum(0).tolist() == [0, 24, 0, 0, 0]
    with pytest.raises(nbgpu.ArgumentError, match="read-only"):
        kernel(SAXPY, device=THERE)[1, 4](2, whole[0], np.broadcast_to(np.float32(3), 4), 4)
    with pytest.raises(nbgpu.DeviceError, match=r"on engine0, .*out of memory"):
        nbgpu.empty(1 << 50, np.int8, THERE)


def test_symbols_follow_the_launches():
    source = "__constant__ int step = 1; __device__ int total; __device__ int* p; __global__ void k() { total += step; ++*p; }"
    module = nbgpu.compile(source, device=THERE)
    module.symbols["step"], module.symbols["p"] = 5, (count := nbgpu.zeros(1, np.int32))
    for place in (THERE, "cpu", "engine1/cpu", THERE):
        module["k"].on(place)[1, 1]()
    assert (module.symbols["total"], count[0]) == (20, 4)


def test_faults_errors_and_output_are_as_they_are_here(capsys):
    source = '__global__ void k(int* x) {\n    if (!threadIdx.x) printf("é\\n");\n    x[threadIdx.x] = 1;  // HERE\n}'
    x = np.zeros(4, np.int32)
    here, there = (fault(kernel(source, device=place)[1, 8], x) for place in ("cpu", THERE))
    assert (str(there), there.findings[0].line) == (str(here), marked_line(source))
    assert capsys.readouterr().out == "é\né\n"
    assert not x.any()
    assert kernel(source, device=THERE)[1, 4](x).stdout == "é\n"
    wrong = source.replace("= 1", "= missing")
    assert str(compile_error(wrong, device=THERE)) == str(compile_error(wrong))


def test_a_warning_of_a_launch_is_given_here():
    source = "__global__ void child() {}\n__global__ void k() { child<<<1, 5000>>>(); }"
    with pytest.warns(nbgpu.KernelWarning, match="child"):
        nbgpu.compile(source, device=THERE)["k"][1, 1]()


def test_the_tools_work():
    launcher, x = kernel(SAXPY, device=THERE)[1, 32, nbgpu.Stream(THERE)], nbgpu.to_device(np.ones(32, "f4"), THERE)
    timing = launcher.time(2, x, x, 32, repeats=3)
    assert (timing.device, len(timing.samples), "CPU" in repr(timing)) == (THERE, 3, True)
    assert launcher.check(2, x, x, 32)
    assert launcher.profile(2, x, x, 32).device == THERE
    assert x.get().tolist() == [1] * 32
    racy = kernel("__global__ void k(int* x) { *x = threadIdx.x; }", device=THERE, check=True)
    assert fault(racy[1, 64], np.zeros(1, np.int32)).code == "race"
    assert ".entry" in launcher.kernel.asm()
    assert kernel(SAXPY, "hip", device=THERE, arch="gfx90a")[1, 1](0, None, None, 0).device == "engine0/cpu:wave64"


def test_a_port_runs_on_an_engines_opencl_device():
    y = np.ones(4, np.float32)
    launch = kernel(SAXPY, device="engine1/opencl:cpu")[1, 4](2, np.arange(4, dtype=np.float32), y, 4)
    assert (launch.device.startswith("engine1/opencl:"), y.tolist()) == (True, [1, 3, 5, 7])


@pytest.mark.parametrize("device", [THERE, "engine0/opencl:cpu"])
def test_headers_travel_however_they_are_named(tmp_path, monkeypatch, device):
    """They are gone from the disk before the engine looks."""
    home = tmp_path / "my project"
    headers = {"src/near.h": "A 1", "above.h": "B 20", "include/sub/deep.h": "C 300", "whole.h": "D 4000"}
    text = f'#include "near.h"\n#include "../above.h"\n#include <sub/deep.h>\n#include "{home}/whole.h"\n'
    options = dict(include_dirs=[home / "include"])
    if device == THERE:
        headers |= {"src/macro.h": "E 50000", "flagged/flag.h": "F 600000", "forced.h": "G 7000000"}
        text += '#define NAME "macro.h"\n#include NAME\n#include <flag.h>\n'
        options["flags"] = ["-I", "../flagged", "-include", str(home / "forced.h")]
    for name, macro in headers.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(f"#define {macro}\n")
    total = " + ".join(macro[0] for macro in headers.values())
    (path := home / "src/k.cl").write_text(f"{text}kernel void k(global int* x) {{ *x = {total}; }}")

    def pack(units, real=parcels.pack):
        parcel = real(units)
        shutil.rmtree(home)
        return parcel

    monkeypatch.setattr(parcels, "pack", pack)
    kernel(path, device=device, **options)[1, 1](x := np.zeros(1, np.int32))
    assert x[0] == sum(int(macro[2:]) for macro in headers.values())


def test_a_fault_in_a_header_has_its_name_and_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "poke.h").write_text("// One.\n__device__ void poke(int* x) { x[9] = 1; }\n")
    k = kernel('#include "poke.h"\n__global__ void k(int* x) { poke(x); }')
    (tmp_path / "poke.h").write_text("It has been edited since.")
    [finding] = fault(k.on(THERE)[1, 1], np.zeros(1, np.int32)).findings
    assert (finding.file, finding.line) == ("poke.h", 2)


def test_a_python_kernel_takes_its_functions_and_constants_along(shell):
    shell.user_ns.update(TABLE=np.arange(4) * 10, Pair=namedtuple("Pair", "a b"), lock=threading.Lock())
    source = """%%kernel
@cuda.jit(device=True)
def look_up(i):
    return TABLE[i % 4] + Pair(1, 2).b

@cuda.jit
def k(x):
    x[cuda.grid(1)] = look_up(cuda.grid(1))  # HERE
"""
    shell.run_cell(source).raise_error()
    k, x = shell.user_ns["k"], np.zeros(4, np.int64)
    k.on(THERE)[1, 4](x)
    assert x.tolist() == [2, 12, 22, 32]
    assert str(fault(k.on(THERE)[1, 5], x)) == str(fault(k[1, 5], x))


def test_compare_has_all_machines_at_work_at_once(monkeypatch):
    """No launch gets past the barrier until the other two have come to it."""
    barrier, seen = threading.Barrier(3, timeout=60), set()

    def run(request, real=nbgpu.runtime.launch.run):
        if request.device not in seen:
            seen.add(request.device)
            barrier.wait()
        return real(request)

    source = (
        "__constant__ int step; __device__ int total = 3; __global__ void k(int* x) { *x = total += step + warpSize; }"
    )
    module = nbgpu.compile(source, device=THERE)
    module.symbols["step"] = 100
    monkeypatch.setattr(nbgpu.runtime.launch, "run", run)
    launches = [module["k"].on(place)[1, 1] for place in (THERE, "engine1/cpu", "cpu")]
    found = nbgpu.compare(launches, np.zeros(1, np.int32), expected={"x": 135, "total": 135})
    assert found.ok, found
    assert [row.device for row in found.rows[::2]] == [THERE, "engine1/cpu", "cpu"]
    assert module.symbols["total"] == 3
    monkeypatch.undo()
    different = nbgpu.compare([launches[0], module["k"].on("engine1/cpu:wave64")[1, 1]], np.zeros(1, np.int32))
    assert "the cause is the warp size" in str(different)


@pytest.mark.parametrize(("client", "timeout"), [("tcp://here", 30), (None, 0), (None, "soon")])
def test_bad_arguments_are_refused(cluster, connected, client, timeout):
    with pytest.raises(nbgpu.ArgumentError, match="wants"):
        nbgpu.connect(client or cluster.client, timeout)
    assert connected[0] in nbgpu.devices()
