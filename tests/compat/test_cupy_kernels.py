import numpy as np
import pytest

import nbgpu

SOURCE = r"""
struct Pair { float scale; int shift; };
__constant__ float table[4];
extern "C" __global__ void axpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
extern "C" __global__ void apply(Pair pair, unsigned* out) { out[threadIdx.x] = table[threadIdx.x] * pair.scale + pair.shift; }
__global__ void mangled(float* x) { x[0] = threadIdx.x; }
template <class T, int N> __global__ void fill(T* x) { x[threadIdx.x] = N; }
"""


@pytest.fixture
def cp(load):
    return load("cupy")


def test_a_raw_kernel_works_on_views_and_addresses(cp):
    axpy, x, y = cp.RawKernel(SOURCE, "axpy"), cp.arange(8, dtype="f4"), cp.ones(8, "f4")
    axpy((1,), (8,), (cp.float32(2), x, y[4:], 4))
    axpy((1,), (8,), (cp.float32(1), x.data.ptr + 4, y.data, cp.int32(2)), stream=cp.cuda.Stream())
    assert y.tolist() == [2, 3, 1, 1, 1, 3, 5, 7]
    with pytest.warns(nbgpu.KernelWarning, match="only the address"):
        axpy((1,), (8,), (cp.float32(1), x[::2], z := cp.zeros(4, "f4"), 4))
    assert z.tolist() == [0, 1, 2, 3]  # As on a GPU.
    with pytest.raises(nbgpu.KernelFault, match="`y` has 4 elements"):
        axpy((1,), (8,), (cp.float32(1), x, z, 8))


@pytest.mark.parametrize(
    ("place", "wrong", "words"),
    [
        (0, "2.0", r"wants 4 bytes(?s:.*)np.float32\(...\)`; this has the wrong size, 8 bytes"),
        (0, "2", "wants 4 bytes"),
        (0, "np.int32(2)", "unconverted"),
        (0, "cp.ones((), 'f4')", r"\.item\(\)"),
        (1, "np.ones(4, 'f4')", "on the host; copy it with `cupy.asarray`"),
        (1, "cp.ones(4)", "wants an array of float32, but got an array of float64"),
        (1, "3", "order of the arguments"),
        (3, "np.int64(4)", "wrong size"),
        (3, "1 << 40", "an integer from"),
    ],
)
def test_what_a_gpu_would_misread_is_an_error(cp, place, wrong, words):
    args = [np.float32(2), cp.ones(4, "f4"), y := cp.zeros(4, "f4"), 4]
    args[place] = eval(wrong)
    with pytest.raises(nbgpu.ArgumentError, match=words):
        cp.RawKernel(SOURCE, "axpy")((1,), (4,), args)
    assert not y.any()


def test_a_module_has_templates_variables_and_structs(cp):
    module = cp.RawModule(code=SOURCE, name_expressions=["fill<short, 3>", "mangled"])
    module.get_function("fill<short, 3>")((1,), (2,), (x := cp.zeros(3, "i2"),))
    assert x.tolist() == [3, 3, 0]
    cp.ndarray(4, "f4", module.get_global("table"))[...] = cp.arange(4)
    pair = np.array([(2, 10)], [("scale", "f4"), ("shift", "i4")])
    module.get_function("apply")((1,), (4,), (pair, out := cp.empty(4, "i4")))
    assert out.tolist() == [10, 12, 14, 16]
    report = module.get_function("mangled").check((1,), (32,), (cp.zeros(1, "f4"),))
    assert [finding.kind for finding in report.findings] == ["race"]
    with pytest.raises(KeyError, match='extern "C"'):
        cp.RawKernel(SOURCE, "mangled").compile()


def test_an_elementwise_kernel_broadcasts_and_takes_raw_arrays(cp):
    kernel = cp.ElementwiseKernel(
        "T x, T y, float32 a, raw int32 table",
        "T z, int32 where",
        "z = twice(x) * y + a + table[table.size() - 1 - i % 2]; where = _ind.get()[0] * 10 + _ind.size()",
        "mix",
        preamble="__device__ T twice(T v) { return 2 * v; }",
    )
    x, y, table = np.arange(3.0).reshape(3, 1), np.arange(4.0)[::2], cp.array([100, 200], "i4")
    z, where = kernel(cp.asarray(x), cp.arange(4.0)[::2], 0.5, table)
    np.testing.assert_array_equal(z.get(), 2 * x * y + 0.5 + [200, 100], strict=True)
    assert where.tolist() == [[6, 6], [16, 16], [26, 26]]
    wide = cp.zeros((3, 4))
    kernel(cp.asarray(x), cp.asarray(y), 0.5, table, wide[:, 1::2], where)
    assert cp.array_equal(wide[:, 1::2], z)
    assert not wide[:, ::2].any()
    with pytest.raises(TypeError, match="Type is mismatched"):
        kernel(cp.ones(2), cp.ones(2, "f4"), 0.5, table)
    with pytest.raises(TypeError, match="on the host"):
        kernel(x, cp.ones(2), 0.5, table)


def test_a_reduction_takes_axes(cp):
    norm = cp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "l2")
    host = np.random.default_rng(0).random((3, 300, 5))
    for options in ({}, dict(axis=1), dict(axis=(0, -1), keepdims=True)):
        np.testing.assert_allclose(
            norm(cp.asarray(host), **options).get(), np.sqrt((host**2).sum(**options)), strict=True
        )
    assert norm(cp.zeros((2, 0)), axis=1).tolist() == [0, 0]


def test_a_fault_in_a_snippet_is_on_the_cells_own_line(cell):
    cell(
        "import cupy as cp\nshift = cp.ElementwiseKernel(\n    'raw T x', 'T y',\n    '''\n    y = x[i + 1];''', 'shift')"
    )
    with pytest.raises(nbgpu.KernelFault, match="`x` has 4 elements") as caught:
        cell("shift(cp.ones(4), cp.empty(4))")
    assert (caught.value.findings[0].line, caught.value.findings[0].file) == (5, None)


def test_a_kernel_in_python(cp, load):
    jit = load("cupyx.jit")

    @jit.rawkernel()
    def count(x, total):
        jit.atomic_add(total, 0, x[jit.blockIdx.x * jit.blockDim.x + jit.threadIdx.x])

    count((2,), (4,), (cp.arange(8), total := cp.zeros(1, "i8")))
    count[1, 4](cp.arange(8), total)
    assert total.item() == 28 + 6
    with pytest.raises(nbgpu.Error, match=r"lacks `cupyx\.jit\.rawkernel\.cached_code`"):
        print(count.cached_code)


def test_options_reach_the_kernels(cp):
    nbgpu.compat.configure(check=True)
    with pytest.raises(nbgpu.KernelFault) as caught:
        cp.RawModule(code=SOURCE, name_expressions=["mangled"]).get_function("mangled")(
            (1,), (2,), (cp.zeros(1, "f4"),)
        )
    assert caught.value.code == "race"


def test_a_source_may_do_what_only_nvrtc_allows(cp):
    source = """typedef unsigned long long uint64_t;
    #define M_PI 3
    template <class T> T same(T value) { return value; }
    struct Thread { int number() const { return same(threadIdx.x); } };
    uint64_t own() { return Thread().number() + M_PI; }
    extern "C" __global__ void k(uint64_t* sum) { atomicAdd(sum, own()); }"""
    cp.RawKernel(source, "k")((1,), (3,), (total := cp.zeros(1, "u8"),))
    assert total.item() == 12
