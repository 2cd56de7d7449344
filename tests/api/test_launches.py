"""Geometry, limits, devices, templates, overloads, symbols and options."""

import numpy as np
import pytest

import nbgpu
from tests.support.helpers import SAXPY, compile_error, kernel, python

CUDA, OPENCL = "__global__ void k() {}", "kernel void k() {}"


@pytest.mark.parametrize(
    ("source", "sizes", "options", "grid", "block"),
    [
        (CUDA, (1000,), {}, (4, 1, 1), (256, 1, 1)),
        (CUDA, (33, 16), {}, (3, 1, 1), (16, 16, 1)),
        (CUDA, (9, 9, 9), {}, (2, 2, 3), (8, 8, 4)),
        (CUDA, (np.int64(10), 7), dict(block=(4, 2)), (3, 4, 1), (4, 2, 1)),
        (CUDA, (1000,), dict(exact=True), (4, 1, 1), (250, 1, 1)),
        (OPENCL, (1009,), {}, (1009, 1, 1), (1, 1, 1)),
        (OPENCL, (30, 32), {}, (2, 2, 1), (15, 16, 1)),
        (OPENCL, (10,), dict(block=4, exact=False), (3, 1, 1), (4, 1, 1)),
        ("__global__ __launch_bounds__(64, 2) void k() {}", (100,), {}, (2, 1, 1), (64, 1, 1)),
        (
            "kernel __attribute__((reqd_work_group_size(5, 2, 1))) void k() {}",
            (10, 4),
            {},
            (2, 2, 1),
            (5, 2, 1),
        ),
    ],
)
def test_over(source, sizes, options, grid, block):
    launch = kernel(source).over(*sizes, **options)()
    assert (launch.grid, launch.block) == (grid, block)


@pytest.mark.parametrize(
    ("source", "configure", "words"),
    [
        (CUDA, lambda k: k[1, 1025], "limit is 1024"),
        (CUDA, lambda k: k[1, (33, 32)], "1056 threads"),
        (CUDA, lambda k: k[1, (1, 1, 65)], "limit is 64"),
        (CUDA, lambda k: k[(1, 65536), 1], "limit is 65535"),
        (CUDA, lambda k: k[2**31, 1], "limit is 2147483647"),
        (CUDA, lambda k: k[0, 1], "at least 1"),
        (CUDA, lambda k: k[1, -4], "at least 1"),
        (CUDA, lambda k: k[1000 / 256, 256], "//"),
        (CUDA, lambda k: k[(1, 1, 1, 1), 1], "1 to 3"),
        (CUDA, lambda k: k[256], "a grid and a block"),
        (CUDA, lambda k: k[1, 1, 49153], "limit is 49152"),
        (CUDA, lambda k: k[1, 1, 64, 0], "stream"),
        (CUDA, lambda k: k.over((3, 4)), "y first"),
        (CUDA, lambda k: k, r"k\.over\(n\)"),
        (OPENCL, lambda k: k.over(10, block=4), "does not divide"),
        (
            "__global__ void k() { __shared__ char s[40000]; s[0] = 1; }",
            lambda k: k[1, 1, 10000],
            "50000 bytes",
        ),
        ("__global__ __launch_bounds__(64) void k() {}", lambda k: k[1, 65], "__launch_bounds__"),
        (
            "kernel __attribute__((reqd_work_group_size(4, 1, 1))) void k() {}",
            lambda k: k[1, 2],
            "reqd_work_group_size",
        ),
    ],
)
def test_launch_errors(source, configure, words):
    with pytest.raises(nbgpu.LaunchError, match=words) as caught:
        configure(kernel(source))()
    assert isinstance(caught.value, ValueError)


def test_local_arguments_count_toward_the_shared_limit():
    with pytest.raises(nbgpu.LaunchError, match="60000 bytes"):
        kernel("kernel void k(local int* a, local int* b) {}")[1, 1](nbgpu.local(30000), nbgpu.local(30000))


def test_a_launch_says_what_ran():
    launch = kernel(CUDA)[(3, 2), 64, 0, 49152]()
    assert (launch.device, launch.grid, launch.block, launch.shared_bytes) == (
        "cpu",
        (3, 2, 1),
        (64, 1, 1),
        49152,
    )
    assert launch.seconds > 0
    assert repr(launch).startswith("k on cpu: grid 3 \u00d7 2, block 64, 48 KiB shared, ")
    assert repr(launch).endswith(" on the CPU")


def test_choosing_a_device():
    k, size = kernel("__global__ void k(int* size) { *size = warpSize; }"), np.zeros(1, "i4")
    assert [(item.id, item.backend, item.warp_size) for item in nbgpu.devices()[:2]] == [
        ("cpu", "cpu", 32),
        ("cpu:wave64", "cpu", 64),
    ]
    with nbgpu.use("cpu:wave64"):
        assert (k[1, 1](size).device, size[0]) == ("cpu:wave64", 64)
        assert (k.on("cpu")[1, 1](size).device, size[0]) == ("cpu", 32)
    assert nbgpu.current_device().id == "cpu"
    assert kernel(CUDA, device="cpu:wave64")[1, 1]().device == "cpu:wave64"
    for ask in (
        nbgpu.use,
        k.on,
        lambda id: nbgpu.zeros(1, "f4", device=id),
        lambda id: nbgpu.compile(CUDA, device=id),
    ):
        with pytest.raises(nbgpu.DeviceError, match="cpu, cpu:wave64"):
            ask("cuda:7")


def test_the_environment_chooses_the_default():
    script = "import nbgpu\ntry: print(nbgpu.current_device().id)\nexcept nbgpu.DeviceError as error: print(error)"
    assert python(script, NBGPU_DEVICE="cpu:wave64") == "cpu:wave64\n"
    assert "NBGPU_DEVICE" in python(script, NBGPU_DEVICE="tpu")


def test_the_library_works_without_ipython():
    script = (
        f"import sys, nbgpu; nbgpu.compile({CUDA!r})['k'][1, 1](); print({{'IPython', 'pyopencl'}} & set(sys.modules))"
    )
    assert python(script) == "set()\n"


def test_cuda_on_64_lanes_cuts_a_ballot_kept_in_32_bits():
    k = kernel("""__global__ void k(int* out) {
        unsigned kept = __ballot_sync(0xffffffff, 1);
        out[0] = __popcll(kept), out[1] = __popcll(__ballot_sync(0xffffffff, 1));
    }""")
    out = np.zeros(2, "i4")
    k.on("cpu:wave64")[1, 64](out)
    assert out.tolist() == [32, 64]


def test_a_mask_that_names_absent_lanes_does_not_hang():
    k = kernel(
        """__global__ void k(int* out) {
        int v = 1;
        if (threadIdx.x < 20) for (int d = 16; d; d /= 2) v += __shfl_down_sync(0xffffffff, v, d);
        __syncthreads();
        if (threadIdx.x == 0) *out = v;
    }""",
        timeout=60,
    )
    out = np.zeros(1, "i4")
    k[1, 64](out)
    assert out[0] == 20


def test_shared_memory_that_nothing_wrote_is_conspicuous():
    out = np.zeros(1, "f4")
    kernel("__global__ void k(float* out) { __shared__ float s[2]; *out += s[1]; s[1] = 0; }")[1, 1](out)
    assert np.isnan(out[0])


FILL = """
#define KERNEL template <typename T, int N = 2, class U = T> __global__ void
namespace a { inline namespace b { KERNEL fill(T value, T* __restrict__ out) { out[0] = value * N + sizeof(U); } } }"""


def test_types_are_deduced_from_arrays_before_numbers():
    fill = nbgpu.compile(FILL)["fill"]
    for dtype in ("f4", "f8", "i2", "u8"):
        out = np.zeros(1, dtype)
        fill[1, 1](3, out=out)
        assert out[0] == 6 + out.itemsize


def test_specialize():
    fill, out = nbgpu.compile(FILL)["fill"], np.zeros(1, "f4")
    for special, expected in [
        (fill.specialize("float", 16), 20),
        (fill.specialize(np.float32).specialize(-1, "char"), 0),
        (fill.specialize(N=5), 9),
        (fill.specialize(U=np.dtype("f8")), 10),
    ]:
        special[1, 1](1, out)
        assert out[0] == expected
    with pytest.raises(nbgpu.ArgumentError, match="float64"):
        fill.specialize("double")[1, 1](1, out)
    with pytest.raises(nbgpu.ArgumentError, match="4 template arguments"):
        fill.specialize(1, 2, 3, 4)
    with pytest.raises(nbgpu.ArgumentError, match="not a template"):
        kernel(CUDA).specialize(1)
    with pytest.raises(nbgpu.CompileError, match="flaot"):
        fill.specialize("flaot", 1, "int")


def test_a_value_that_cannot_be_deduced_is_asked_for():
    k, out = (
        kernel("template <unsigned SIZE, class T> __global__ void k(T out[]) { *out = SIZE; }"),
        np.zeros(1, "i4"),
    )
    with pytest.raises(nbgpu.ArgumentError, match=r"specialize\(SIZE=16\)"):
        k[1, 1](out)
    k.specialize(7)[1, 1](out)
    assert out[0] == 7


def test_an_error_in_an_instance_is_on_the_template_s_line():
    k = kernel("template <class T> __global__ void k(T* x) {\nx[0] %= 2;\n}")
    with pytest.raises(nbgpu.CompileError) as caught:
        k[1, 1](np.zeros(1, "f4"))
    assert caught.value.diagnostics[0].line == 2


def test_explicit_specializations_overloads_and_packs():
    module = nbgpu.compile("""
        template <class T> __global__ void k(T* x) { *x = 1; }
        template <> __global__ void k<double>(double* x) { *x = 2; }
        template __global__ void k<float>(float*);
        __global__ void k(int* x) { *x = 3; }
        static __global__ void k(int* x, int v) { *x = v; }
        template <class... A> __global__ void sum(double* x, A... a) { *x = (a + ...); }""")
    assert list(module.kernels) == ["k", "sum"]
    for name, dtype, rest, expected in [
        ("k", "f4", (), 1),
        ("k", "f8", (), 2),
        ("k", "i4", (), 3),
        ("k", "i4", (4,), 4),
        ("sum", "f8", (1, 2.5), 3.5),
    ]:
        x = np.zeros(1, dtype)
        module[name][1, 1](x, *rest)
        assert x[0] == expected
    with pytest.raises(nbgpu.ArgumentError, match="no overload"):
        module["k"][1, 1]()


def test_looking_up_kernels():
    module = nbgpu.compile("namespace a { __global__ void k() {} } namespace b { __global__ void k() {} }")
    assert (module["b::k"].module, module.lang) == (module, "cuda")
    for name in ("k", "missing"):
        with pytest.raises(KeyError, match="a::k, b::k") as caught:
            module[name]
        assert isinstance(caught.value, nbgpu.Error)


SYMBOLS = """
struct Pair { int a; float b; };
__constant__ float coef[2][3] = {{1, 2, 3}};
__constant__ Pair pair;
__device__ unsigned launches = 10;
__device__ float* target;
template <class T> __global__ void k(T* out) { *out = coef[1][2] + pair.b; ++launches; if (target) *target = 8; }"""


def test_symbols_follow_launches_across_devices_and_instances():
    module = nbgpu.compile(SYMBOLS)
    assert sorted(module.symbols) == ["coef", "launches", "pair", "target"]
    assert module.symbols["coef"].tolist() == [[1, 2, 3], [0, 0, 0]]
    module.symbols["coef"] = np.arange(6, dtype="f4")
    module.symbols["pair"] = (1, 0.5)
    module.symbols["target"] = target = nbgpu.zeros(1, "f4")
    for device, dtype in [("cpu", "f4"), ("cpu:wave64", "f8"), ("cpu", "f4")]:
        out = np.zeros(1, dtype)
        module["k"].on(device)[1, 1](out)
        assert out[0] == 5.5
    assert (module.symbols["launches"], module.symbols["pair"]["a"], target.get()[0]) == (13, 1, 8)
    assert nbgpu.compile(SYMBOLS).symbols["launches"] == 10


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("coef", np.zeros(6)),
        ("coef", np.zeros(7, "f4")),
        ("coef", np.zeros((2, 2), "f4")),
        ("launches", -1),
        ("target", np.zeros(1, "f4")),
    ],
)
def test_a_value_that_does_not_fit_a_symbol_changes_nothing(name, value):
    symbols = nbgpu.compile(SYMBOLS).symbols
    before = symbols[name]
    with pytest.raises(nbgpu.ArgumentError, match=name):
        symbols[name] = value
    np.testing.assert_array_equal(symbols[name], before)


@pytest.mark.parametrize("source", ["__global__ void k(float* x)", "kernel void k(global float* x)"])
def test_fma_can_be_turned_off(source):
    x = np.float32([1 + 2**-12, 1 + 2**-12, -1])
    unfused = x[0] * x[1] + x[2]
    kernel(source + "{ x[0] = x[0] * x[1] + x[2]; }", fma=False)[1, 1](x)
    assert x[0] == unfused != np.float32(2**-11 + 2**-24)


def test_defines_flags_and_fast_math():
    source = "consteval int f() { return N; }\n__global__ void k(float* x) { x[0] = f() * SCALE(ON) / x[0]; }"
    x = np.float32([4])
    kernel(source, defines={"N": 3, "ON": None, "SCALE(v)": "(2 * v)"}, flags=["-std=c++20"], fast_math=True)[1, 1](x)
    assert x[0] == pytest.approx(1.5)
    assert "--nonsense" in str(compile_error(SAXPY, flags=["--nonsense"]))


@pytest.mark.parametrize(
    "options", [dict(timeout=0), dict(timeout="5"), dict(speed=1), dict(_observer="profiler"), dict(defines={"a b": 1})]
)
def test_bad_options(options):
    with pytest.raises(nbgpu.ArgumentError):
        kernel(CUDA).options(**options)


def test_pointers_among_symbols_follow_them_too():
    module = nbgpu.compile("""
        __device__ int counts[2];
        __device__ struct { const char* word; int* at; int calls; } state = {"abc", counts, 0};
        __global__ void k(int* out) { *state.at += 10; state.at = counts + 1; *out = state.word[state.calls++]; }""")
    out = np.zeros(1, "i4")
    for device, letter in [("cpu", "a"), ("cpu:wave64", "b"), ("cpu", "c")]:
        module["k"].on(device)[1, 1](out)
        assert chr(out[0]) == letter
    assert module.symbols["counts"].tolist() == [10, 20]
