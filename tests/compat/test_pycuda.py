import types

import numpy as np
import pytest

import nbgpu

SOURCE = r"""
struct Slice { int length; float* data; };
__constant__ float factor;
__global__ void axpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
__global__ void scale(Slice* slice) { if (threadIdx.x < slice->length) slice->data[threadIdx.x] *= factor; }
"""
X = np.arange(6, dtype=np.float32)


@pytest.fixture
def py(load):
    context = load("pycuda.autoinit").context
    names = "driver gpuarray compiler elementwise reduction cumath curandom".split()  # noqa: SIM905
    modules = types.SimpleNamespace(**{name: load(f"pycuda.{name}") for name in names})
    modules.module = lambda: modules.compiler.SourceModule(SOURCE)
    yield modules
    context.detach()


def test_a_context_must_be_current(load):
    driver = load("pycuda.driver")
    with pytest.raises(driver.LogicError, match="autoinit"):
        driver.mem_alloc(4)
    context = driver.Device(0).make_context()
    assert driver.Context.get_current() is context
    attributes = context.get_device().get_attributes()
    assert attributes[driver.device_attribute.MAX_THREADS_PER_BLOCK] == driver.Device(0).max_threads_per_block == 1024
    context.pop()
    assert driver.Context.get_current() is None


def test_in_out_and_prepared_calls(py):
    axpy, y = py.module().get_function("axpy"), np.ones(6, np.float32)
    axpy(np.float32(2), py.driver.In(X), py.driver.InOut(y), np.int32(6), block=(4, 1, 1), grid=(2, 1))
    assert y.tolist() == (1 + 2 * X).tolist()
    x, z = py.driver.to_device(X), py.gpuarray.zeros(6, np.float32)
    axpy.prepare("fPPi").prepared_call((1, 1), (8, 1, 1), 1, x, z.gpudata, 6)
    axpy.prepare([np.float32, np.intp, None, np.int32])
    axpy.prepared_async_call((1, 1), (8, 1, 1), py.driver.Stream(), 10, int(x) + 16, z[4:].gpudata, 2)
    assert z.get().tolist() == [0, 1, 2, 3, 44, 55]
    assert [launch.name for launch in nbgpu.history().launches] == ["axpy"] * 3


def test_what_a_gpu_would_misread_is_an_error(py):
    axpy, x = py.module().get_function("axpy"), py.gpuarray.to_gpu(X)
    for args, words in [
        ((np.float32(1), x, x, 6), r"np.int32\(6\)"),
        ((np.float64(1), x, x, np.int32(6)), "wrong size"),
        ((np.float32(1), X, x, np.int32(6)), "on the host"),
        ((np.float32(1), py.driver.In(X.astype("f8")), x, np.int32(6)), "float64"),
        ((np.float32(1), x, x), "takes 4 arguments"),
    ]:
        with pytest.raises(TypeError, match=words):
            axpy(*args, block=(6, 1, 1))
    with pytest.raises(TypeError, match="wrong size"):
        axpy.prepare("dPPi").prepared_call((1, 1), (6, 1, 1), 1.0, x.gpudata, x.gpudata, 6)
    with pytest.warns(nbgpu.KernelWarning, match="filled from an array of float64"):
        axpy(np.float32(0), py.driver.to_device(X.astype("f8")), x, np.int32(6), block=(6, 1, 1))
    with pytest.raises(nbgpu.KernelFault, match="`x` has 5 elements"):
        axpy(np.float32(0), py.driver.mem_alloc(20), x, np.int32(6), block=(6, 1, 1))


def test_copies_keep_to_their_memory(py):
    memory, back = py.driver.mem_alloc(X.nbytes), np.zeros(6, np.float32)
    py.driver.memset_d32(memory, 0x3F800000, 6)
    py.driver.memcpy_htod_async(int(memory) + 8, X[:2], py.driver.Stream())
    py.driver.memcpy_dtoh(back, memory)
    assert back.tolist() == [1, 1, 0, 1, 1, 1]
    with pytest.raises(TypeError, match="48 bytes do not fit"):
        py.driver.memcpy_htod(memory, X.astype("f8"))
    with pytest.raises(TypeError, match="destination comes first"):
        py.driver.memcpy_htod(X, memory)
    memory.free()
    assert nbgpu.memory().total_bytes == 0
    with pytest.raises(py.driver.LogicError, match="freed"):
        py.driver.memcpy_dtoh(back, memory)


def test_variables_stored_pointers_and_managed_memory(py):
    module, data = py.module(), py.driver.managed_zeros(6, np.float32)
    data[:] = X
    py.driver.memcpy_htod(module.get_global("factor")[0], np.float32(3))
    record = py.driver.mem_alloc(16)
    py.driver.memcpy_htod(record, np.int32(4))
    py.driver.memcpy_htod(int(record) + 8, np.uintp(py.gpuarray.GPUArray(6, "f4", gpudata=data).ptr))
    module.get_function("scale")(record, block=(6, 1, 1))
    assert data.tolist() == [0, 3, 6, 9, 4, 5]


def test_a_gpuarray_follows_pycudas_rules(py):
    a = py.gpuarray.to_gpu(X.reshape(2, 3))
    a += 1
    for result, expected in [
        (2 * a - a / 4, 1.75 * (X + 1)),
        (a > 3, (X > 2).astype("f4")),
        (a.astype("i4") / 2, (X.astype("i4") + 1) // 2),
        (py.cumath.sqrt(a), np.sqrt(X + 1)),
        (py.gpuarray.dot(a, a), np.float32([91])),
        (py.gpuarray.max(a), np.float32([6])),
    ]:
        np.testing.assert_array_equal(result.get().ravel(), expected, strict=True)
    for wrong in (
        lambda: a + X.reshape(2, 3),
        lambda: X.reshape(2, 3) * a,
        lambda: a + a[0],
        lambda: a.set(X.astype("f8")),
    ):
        with pytest.raises(TypeError):
            wrong()
    assert 0.45 < py.curandom.rand(4000).get().mean() < 0.55


def test_elementwise_and_reduction_kernels(py):
    x, y = py.gpuarray.to_gpu(X), py.gpuarray.zeros(6, np.float32)
    kernel = py.elementwise.ElementwiseKernel("float a, float *x, float *y", "y[i] += a * x[i]", "axpy")
    kernel(2, x, y)
    kernel(10, x, y, slice=slice(None, None, -2))
    assert y.get().tolist() == [0, 12, 4, 36, 8, 60]
    dot = py.reduction.ReductionKernel(np.float64, "0", "a + b", "x[i] * y[i]", "const float *x, const float *y")
    assert dot(x, y).get() == X @ y.get()


def test_errors_are_on_the_cells_own_line(cell):
    cell("import pycuda.autoinit\nfrom pycuda.compiler import SourceModule")
    cell("size = 4\ntext = '''\n__global__ void k(int* x) {\n    x[%d] = wrong;\n}''' % size")
    with pytest.raises(nbgpu.CompileError) as caught:
        cell("SourceModule(text)")
    assert caught.value.diagnostics[0].line == 4
    cell("pycuda.autoinit.context.detach()")
