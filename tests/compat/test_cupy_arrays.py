"""CuPy's arrays, held against NumPy."""

import copy
import gc

import numpy as np
import pytest

import nbgpu
from nbgpu.runtime import mapped

HOST = np.arange(1, 13, dtype=np.float32).reshape(3, 4) / 4


@pytest.fixture
def cp(load):
    return load("cupy")


@pytest.mark.parametrize(
    "expression",
    [
        "a * 2 + a",
        " 1 / a",
        " np.float32(2) < a",
        " a @ a.T",
        " -a ** 2 // 3",
        " a[1:, ::-2]",
        " a[a > 1]",
        " a[[0, 2], 1]",
        " a[1, 2]",
        " a.sum()",
        "\n    a.mean(axis=0, keepdims=True)",
        ' a.astype("i2") & 1',
        " a.reshape(2, -1).argmax(1)",
        " xp.where(a > 1, a, 0)",
        " np.sum(a, 1)",
        "\n    np.exp(a)",
        " xp.concatenate([a, a])",
        " xp.linspace(0, 1, 5)",
        " xp.ones_like(a.T)",
        " xp.add.reduce(a)",
        " xp.mgrid[:2, :3]",
        "\n    xp.linalg.svd(a).S",
        " xp.fft.fft(a).imag",
        ' xp.einsum("ij,kj", a, a)',
        " xp.array([a[0], a[1]])",
        " xp.zeros((0, 3))",
        "\n    xp.array([1, 2], ndmin=2)",
        " xp.allclose(a, a)",
        " xp.count_nonzero(a)",
        " xp.split(a, 2, 1)[1]",
        " divmod(a, 2)[1]",
        '\n    xp.asarray(a, "f8", "F")',
        ' xp.full(3, 7, "u1")',
        " xp.vectorize(lambda x: x + 1)(a)",
        " sum(a)",
        " xp.sort(-a)",
    ],
)
def test_numpy_does_the_arithmetic_and_the_result_is_on_the_device(cp, expression):
    result, expected = (eval(expression.strip(), dict(np=np, xp=xp, a=xp.asarray(HOST))) for xp in (cp, np))
    assert type(result) is cp.ndarray
    assert mapped.holds(result._values)
    np.testing.assert_array_equal(result.get(), np.asarray(expected), strict=True)


@pytest.mark.parametrize(
    "statement",
    [
        "a + h",
        " h + a",
        " h += a",
        " a += h",
        " a @ h.T",
        " cp.add(a, h)",
        " cp.sum(h)",
        " cp.concatenate([a, h])",
        " np.array(a)",
        " a[:] = h",
        "\n    np.dot(h, a.T)",
        " cp.sqrt([1, 4])",
        " cp.multiply(a, 2, out=h)",
        " np.testing.assert_allclose(a, h)",
    ],
)
def test_host_and_device_never_mix_in_silence(cp, statement):
    with pytest.raises(TypeError, match=r"cupy\.asarray|\.get\(\)"):
        exec(statement.strip(), dict(np=np, cp=cp, a=cp.asarray(HOST), h=HOST.copy()))


def test_views_share_memory_and_copies_do_not(cp):
    a = cp.asarray(host := HOST.copy())
    assert cp.asarray(a) is a
    assert cp.add(a, 1, out=a) is a
    twins = [cp.array(a), a.copy(), copy.deepcopy(a), a.flatten()]
    column, element = a[:, 1], a[2, 3]
    column *= 0
    element += 10
    a.T[0] = cp.arange(3)
    a[np.array([0]), 2] = np.array([9])
    assert a.tolist() == [[0, 0, 9, 2], [1, 0, 2.75, 3], [2, 0, 3.75, 14]]
    assert all(np.array_equal(twin.get().ravel(), host.ravel() + 1) for twin in twins)
    assert (float(element), f"{a.max():.1f}", repr(a[0, :2])) == (14, "14.0", "array([0., 0.], dtype=float32)")


def test_copies_are_in_the_history_and_any_kernel_takes_an_array(cp):
    a = cp.asarray(np.arange(4, dtype="i4"))
    nbgpu.compile("__global__ void k(int* x) { x[threadIdx.x] *= 3; }")["k"][1, 4](a)
    assert cp.asnumpy(a).tolist() == [0, 3, 6, 9]
    moved = [(row.name, row.bytes_in, row.bytes_out) for row in nbgpu.history() if row.kind != "compile"]
    assert moved == [("to the device", 16, 0), ("k", 0, 0), ("to the host", 0, 16)]


def test_random_numbers_follow_their_own_seed(cp):
    draws = []
    for other in (1, 2):
        cp.random.seed(5)
        np.random.seed(other)
        draws.append(cp.random.rand(4000, dtype=cp.float32).get())
    assert draws[0].dtype == np.float32
    assert np.array_equal(*draws)
    assert abs(draws[0].mean() - 0.5) < 0.03
    assert cp.random.normal().shape == ()
    assert cp.random.normal(0, 1, 3, cp.float32).dtype == np.float32
    assert cp.random.default_rng(1).integers(3, size=5, dtype="i2").dtype == np.int16
    cp.random.shuffle(order := cp.arange(50))
    assert sorted(order.tolist()) == list(range(50)) != order.tolist()


def test_a_pool_counts_as_cupys_does(cp):
    with cp.cuda.using_allocator((pool := cp.cuda.MemoryPool()).malloc):
        a = cp.zeros(100, "f4")
        view = a[2:]
        del a
        assert (pool.used_bytes(), pool.total_bytes(), pool.n_free_blocks()) == (512, 512, 0)
        del view
        gc.collect()
        assert (pool.used_bytes(), pool.total_bytes(), pool.n_free_blocks()) == (0, 512, 1)
        b = cp.zeros(3)
        assert (pool.used_bytes(), pool.total_bytes()) == (512, 512)
        del b
        pool.free_all_blocks()
        assert pool.total_bytes() == nbgpu.memory().total_bytes == 0
        pool.set_limit(1024)
        with pytest.raises(cp.cuda.memory.OutOfMemoryError, match="limit"):
            cp.zeros(200)


@pytest.mark.filterwarnings("error::nbgpu.KernelWarning")
def test_every_time_says_that_it_is_a_cpus(cp, load, capsys):
    with cp.cuda.Stream(non_blocking=True) as stream:
        assert cp.cuda.get_current_stream() is stream
        (start := cp.cuda.Event()).record()
        with pytest.raises(nbgpu.Error, match="until it is recorded"):
            cp.cuda.get_elapsed_time(start, cp.cuda.Event())
        (end := stream.record(cp.cuda.Event())).synchronize()
        assert cp.cuda.get_elapsed_time(start, end) >= 0
    assert cp.cuda.get_current_stream() == cp.cuda.Stream.null
    assert "a CPU's" in capsys.readouterr().err
    result = load("cupyx.profiler").benchmark(cp.sum, (cp.ones(3),), n_repeat=4, n_warmup=1)
    assert (result.cpu_times.shape, result.gpu_times.shape) == ((4,), (1, 4))
    assert "a CPU's time" in str(result)


def test_what_is_lacking_is_named_as_a_gap(cp, load):
    for use, name in [
        (lambda: cp.cuda.Graph, "cupy.cuda.Graph"),
        (lambda: cp.ones(1).cstruct, "cupy.ndarray.cstruct"),
        (lambda: load("cupyx.scipy.sparse"), "cupyx.scipy.sparse"),
        (lambda: exec("from cupy.cuda import texture"), "cupy.cuda.texture"),
    ]:
        with pytest.raises(nbgpu.Error, match=f"nbgpu's stand-in for cupyx? lacks `{name}`"):
            use()
    assert not hasattr(cp, "made_up")
    with pytest.raises(nbgpu.DeviceError, match="one device"), cp.cuda.Device(1):
        pass
