"""What every vendor's device must do, beyond the conformance table. Each is given kernels in its own language."""

import gc
import os
import signal
import threading

import numpy as np
import psutil
import pytest

import nbgpu
from tests.support import mock_hip
from tests.support.helpers import compile_error, fault, kernel, marked_line, python

DEVICES = [item.id for item in nbgpu.devices() if item.backend != "cpu"]
GPUS = [item for item in DEVICES if not item.startswith("opencl")]
on_gpus = pytest.mark.parametrize("device", GPUS, indirect=True) if GPUS else pytest.mark.skip("no CUDA or HIP device")

SPELLINGS = {
    "KERNEL": ("__global__", "__kernel"),
    "GLOBAL ": ("", "__global "),
    "INDEX": ("(blockIdx.x * blockDim.x + threadIdx.x)", "get_global_id(0)"),
}
SCALE = "KERNEL void scale(GLOBAL float* x, float a) { x[INDEX] *= a; }"
WILD = "KERNEL void wild(GLOBAL float* x, long far) { x[INDEX] = 1; x[far] = 1; }"
SPIN = "KERNEL void spin(volatile GLOBAL int* x) { x[1] = 1; while (x[0] == 0) {} }"


@pytest.fixture(params=DEVICES)
def device(request):
    with nbgpu.use(request.param) as chosen:
        yield chosen


@pytest.fixture
def isolated(device):
    if device.backend == "opencl" and device.kind != "cpu":
        pytest.skip("a bad kernel can freeze a GPU that drives a display")
    with nbgpu.use(device, isolate=True) as chosen:
        yield chosen


def spelled(source):
    backend = nbgpu.current_device().backend
    for word, spellings in SPELLINGS.items():
        source = source.replace(word, spellings[backend == "opencl"])
    return source, backend


def test_a_launch_names_its_device_and_has_a_time(device):
    x = np.arange(1000, dtype=np.float32)
    launch = kernel(*spelled(SCALE)).over(1000, exact=True)(x, 3)
    np.testing.assert_array_equal(x, np.arange(1000) * 3)
    assert launch.device == device.id
    assert launch.seconds > 0
    assert ("on the CPU" in repr(launch)) == (device.kind == "cpu")


def test_views_aliases_null_and_empty_arrays(device):
    source = "KERNEL void k(GLOBAL int* a, GLOBAL int* b, GLOBAL int* none, GLOBAL int* empty) { a[INDEX] += 1; b[INDEX] *= none ? 0 : 2; }"
    whole = np.arange(24, dtype=np.int32).reshape(4, 6)
    wanted, view = whole.copy(), whole.T[::2]
    kernel(*spelled(source))[1, 12](view, view, None, np.zeros(0, np.int32))
    wanted[:, ::2] = (wanted[:, ::2] + 1) * 2
    np.testing.assert_array_equal(whole, wanted)


def test_numbers_and_structs_go_by_their_declared_types(device):
    source = """typedef struct { char c; float f; short s; } Item;
    KERNEL void k(GLOBAL float* out, char c, unsigned short s, long big, float2 v, Item item) {
        out[0] = c; out[1] = s; out[2] = big >> 33; out[3] = v.y; out[4] = item.c + item.f + item.s;
    }"""
    out, k = np.zeros(5, np.float32), kernel(*spelled(source))
    k[1, 1](out, 7, 60000, 5 << 33, (1, 2.5), (1, 0.5, -300))
    assert out.tolist() == [7, 60000, 5, 2.5, -298.5]
    with pytest.raises(nbgpu.ArgumentError, match="`out`"):
        k[1, 1](np.zeros(5), 7, 1, 1, (1, 2), (1, 2, 3))


def test_denormals_are_kept_where_the_language_keeps_them(device):
    if device.backend == "opencl" and device.kind != "cpu":
        pytest.skip("OpenCL leaves denormals to the device")
    x = np.array([2.0**-126], np.float32)
    kernel(*spelled(SCALE))[1, 1](x, 0.25)
    assert x[0] == 2.0**-128


def test_device_arrays_stay_there_and_move_when_used_elsewhere(device):
    x, scale = nbgpu.to_device(np.ones(64, np.float32)), kernel(*spelled(SCALE))
    for place in (device.id, "cpu", device.id):
        scale.on(place)[1, 64](x, 2)
        assert x.device == place
    np.testing.assert_array_equal(x.get(), 8)
    assert not nbgpu.zeros(1000, np.int8).get().any()
    assert nbgpu.zeros((0, 3)).get().shape == (0, 3)


def test_memory_runs_out_with_an_error_and_comes_back(device):
    with pytest.raises(nbgpu.DeviceError, match="out of memory"):
        nbgpu.empty(device.total_memory + 1, np.int8)
    for _ in range(20):
        nbgpu.empty(device.total_memory // 10, np.int8)


def test_printf_reaches_python_once(device, capfd):
    launch = kernel(*spelled('KERNEL void k(int n) { printf("é %d\\n", n + (int)INDEX); }'))[1, 2](40)
    assert sorted(launch.stdout.splitlines()) == ["é 40", "é 41"]
    assert capfd.readouterr() == (launch.stdout, "")


def test_errors_are_on_the_users_line(device):
    source, language = spelled("// One.\n\nKERNEL void k(GLOBAL int* x) {\n    x[0] = missing;  // HERE\n}")
    [error] = compile_error(source, language, defines={"N": 1}).diagnostics
    assert (error.line, error.span.text.strip()) == (marked_line(source), "x[0] = missing;  // HERE")
    assert "missing" in error.message


def test_macros_and_local_headers(device, tmp_path):
    folder = tmp_path / "with space"
    folder.mkdir()
    (folder / "twice.h").write_text("#define TWICE(x) (2 * (x))\n")
    source, language = spelled('#include "twice.h"\nKERNEL void k(GLOBAL int* x) { x[0] = TWICE(N); }')
    x = np.zeros(1, np.int32)
    kernel(source, language, defines={"N": "20 + 1"}, include_dirs=[folder])[1, 1](x)
    assert x[0] == 42


def test_all_the_shared_memory_can_be_used_and_no_more(device):
    count, out = device.limits.shared_bytes // 4 - 256, np.zeros(1, np.int32)
    body = "for (int i = 0; i < n; i++) s[i] = i; out[0] = s[n - 1];"
    if device.backend == "opencl":
        k = kernel(f"__kernel void k(__global int* out, int n, __local int* s) {{ {body} }}")

        def launch(n):
            k[1, 1](out, n, nbgpu.local(4 * n))
    else:
        k = kernel(f"__global__ void k(int* out, int n) {{ extern __shared__ int s[]; {body} }}", device.backend)

        def launch(n):
            k[1, 1, 4 * n](out, n)

    launch(count)
    assert out[0] == count - 1
    with pytest.raises(nbgpu.LaunchError, match="shared memory"):
        launch(count + 257)


def test_pointers_in_memory_work_or_are_refused(device):
    source = "typedef struct { GLOBAL int* p; } Box; KERNEL void k(GLOBAL Box* unused, Box box) { box.p[0] = 5; }"
    x = np.zeros(1, np.int32)
    if device.backend == "opencl":
        with pytest.raises((nbgpu.CompileError, nbgpu.LaunchError), match="pointer"):
            kernel(*spelled(source))[1, 1](None, (x,))
    else:
        kernel(*spelled(source))[1, 1](None, (x,))
        assert x[0] == 5


def test_a_crash_costs_only_the_devices_arrays(isolated):
    wild, scale = kernel(*spelled(WILD)), kernel(*spelled(SCALE))
    x, there = np.zeros(4, np.float32), nbgpu.zeros(4)
    error = fault(wild[1, 4], x, 1 << 44)
    assert error.findings[0].kind == "crash"
    assert isolated.id in str(error)
    assert not x.any()
    for use in (there.get, lambda: scale[1, 4](there, 2)):
        with pytest.raises(nbgpu.DeviceError, match="is lost"):
            use()
    x += 1
    scale[1, 4](x, 2)
    assert x.tolist() == [2] * 4


@pytest.mark.parametrize("how", ["timeout", "interrupt"])
def test_an_endless_loop_can_be_stopped(isolated, how):
    x, spin = np.zeros(2, np.int32), kernel(*spelled(SPIN), timeout=0.3 if how == "timeout" else 60)
    spin[1, 1](np.ones(2, np.int32))
    if how == "interrupt":
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(nbgpu.KernelTimeout if how == "timeout" else KeyboardInterrupt):
        spin[1, 1](x)
    assert not x.any()
    x[0] = 1
    spin[1, 1](x)
    assert x[1] == 1


def test_a_worker_ends_with_its_parent(isolated):
    script = f"""
        import os, threading, time, numpy as np, psutil, nbgpu
        nbgpu.use({isolated.id!r}, isolate=True)
        spin = nbgpu.compile(*{spelled(SPIN)!r})["spin"]
        threading.Thread(target=spin[1, 1], args=[np.zeros(2, np.int32)]).start()
        time.sleep(1)
        print(*(child.pid for child in psutil.Process().children()), flush=True)
        os._exit(0)
    """
    workers = [psutil.Process(pid) for pid in map(int, python(script).split()) if psutil.pid_exists(pid)]
    _, alive = psutil.wait_procs(workers, timeout=5)
    assert not [item for item in alive if item.status() != psutil.STATUS_ZOMBIE]


def test_threads_can_share_a_device(device):
    scale, arrays = kernel(*spelled(SCALE)), [np.full(64, number, np.float32) for number in range(4)]
    threads = [threading.Thread(target=lambda x=x: [scale[1, 64](x, 2) for _ in range(10)]) for x in arrays]
    for thread in threads:
        thread.start()
    gc.collect()
    for thread in threads:
        thread.join()
    assert [x[0] for x in arrays] == [0, 1024, 2048, 3072]


@on_gpus
def test_symbols_are_each_modules_own_and_follow_the_launches(device):
    source = "__constant__ int step = 1; __device__ int total; __global__ void k() { total += step; }"
    first, second = (nbgpu.compile(source, device.backend) for _ in range(2))
    first.symbols["step"] = 5
    for place in (device, "cpu", device):
        first["k"].on(place)[1, 1]()
    second["k"][1, 1]()
    assert (first.symbols["total"], second.symbols["total"]) == (15, 1)


@on_gpus
def test_an_array_that_a_symbol_points_to_can_move(device):
    module = nbgpu.compile("__device__ int* p; __global__ void k() { p[0] += 1; }", device.backend)
    module.symbols["p"] = x = nbgpu.zeros(1, np.int32)
    module["k"][1, 1]()
    module["k"].on("cpu")[1, 1]()
    module["k"][1, 1]()
    assert x.get()[0] == 3


@on_gpus
def test_symbols_outlive_a_worker(isolated):
    module = nbgpu.compile("__device__ int total; __global__ void k() { total += 1; }", isolated.backend)
    module.symbols["total"] = 10
    module["k"][1, 1]()
    fault(kernel(*spelled(WILD))[1, 1], np.zeros(1, np.float32), 1 << 44)
    module["k"][1, 1]()
    assert module.symbols["total"] == 12


@on_gpus
def test_templates_and_overloads(device):
    source = """template <typename T, int N> __global__ void add(T* x) { x[0] += N; }
    __global__ void set(int* x) { x[0] = 1; }
    __global__ void set(double* x) { x[0] = 2; }"""
    module, whole, real = nbgpu.compile(source, device.backend), np.zeros(1, np.int32), np.zeros(1)
    for x in (whole, real):
        module["set"][1, 1](x)
        module["add"].specialize(N=10)[1, 1](x)
    assert (whole[0], real[0]) == (11, 12)


@on_gpus
def test_a_kernel_can_have_the_name_of_a_built_in_function(device):
    names, x = ("norm", "exp", "max", "memset"), np.zeros(4, np.int32)
    source = "\n".join(f"__global__ void {name}(int* x) {{ x[{n}] = {n + 1}; }}" for n, name in enumerate(names))
    module = nbgpu.compile(source, device.backend)
    for name in names:
        module[name][1, 1](x)
    assert x.tolist() == [1, 2, 3, 4]


@on_gpus
def test_an_assertion_has_its_line(isolated):
    source = "__global__ void k(int n) {\n    assert(threadIdx.x != n);  // HERE\n}"
    [finding] = fault(kernel(source, isolated.backend)[1, 8], 3).findings
    assert (finding.kind, finding.line) == ("assert", marked_line(source))
    assert finding.thread == ((3, 0, 0) if isolated.backend == "cuda" else None)


@on_gpus
def test_a_fault_in_this_process_says_how_to_go_on(device):
    script = f"""
        import warnings, numpy as np, pytest, nbgpu
        nbgpu.use({device.id!r})
        module = nbgpu.compile("__constant__ long far; __global__ void k(float* x) {{ x[far] = 1; }}", {device.backend!r})
        module.symbols["far"] = 1 << 44
        x = np.zeros(1, np.float32)
        with pytest.raises(nbgpu.KernelFault, match="needs a restart"):
            module["k"][1, 1](x)
        with pytest.raises(nbgpu.DeviceError, match="isolate=True"):
            nbgpu.zeros(1)
        with pytest.warns(UserWarning, match="last given"), pytest.raises(nbgpu.KernelFault, match=str(1 << 44)):
            module["k"].on("cpu")[1, 1](x)
        nbgpu.use({device.id!r}, isolate=True)
        module.symbols["far"] = 0
        module["k"][1, 1](x)
        print(x[0])
    """
    assert python(script) == "1.0\n"


@on_gpus
def test_a_cupy_view_with_gaps_goes_as_a_copy(device):
    import cupy

    if mock_hip.FOLDER:
        pytest.skip("CuPy copies it with kernels of its own, which need ROCm's headers; the stand-in runs this")
    x = cupy.asarray(np.full(8, 3, np.float32))
    kernel(*spelled(SCALE))[1, 4](x[::2], 2)
    assert x.get().tolist() == [6, 3] * 4


@on_gpus
def test_a_grid_is_synchronised_only_if_it_all_fits(device):
    if device.backend != "cuda":
        pytest.skip("CuPy has no cooperative launch on ROCm")
    source = """#include <cooperative_groups.h>
    __global__ void k(int* x) {
        if (!threadIdx.x) x[blockIdx.x] = blockIdx.x;
        cooperative_groups::this_grid().sync();
        if (!threadIdx.x) x[gridDim.x + blockIdx.x] = x[gridDim.x - 1 - blockIdx.x];
    }"""
    k, x = kernel(source), nbgpu.zeros(8, np.int32)
    k[4, 32, nbgpu.Stream()](x)
    assert x.get().tolist() == [0, 1, 2, 3, 3, 2, 1, 0]
    with pytest.raises(nbgpu.LaunchError, match=r"at most \d+ blocks"):
        k[1 << 20, 32](x)


def test_only_gpu_memory_claims_to_be(device):
    x = nbgpu.to_device(np.arange(3), "cpu" if device.backend != "opencl" else device)
    assert not hasattr(x, "__cuda_array_interface__")
    with pytest.raises(BufferError, match="get"):
        np.from_dlpack(x)
