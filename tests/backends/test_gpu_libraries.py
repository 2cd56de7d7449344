"""Memory and streams that are shared with the real CuPy. Its work here is copies, which need no kernel of its own."""

import gc
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import nbgpu
from tests.backends.test_devices import GPUS
from tests.backends.test_gpu_streams import compiled, ints
from tests.support.helpers import kernel

pytestmark = pytest.mark.skipif(not GPUS, reason="no CUDA or HIP device")


@pytest.fixture(params=GPUS)
def cupy(request):
    import cupy

    with nbgpu.use(request.param) as device, cupy.cuda.Device(device.info.number):
        yield cupy


@pytest.fixture
def theirs(cupy):
    """A stream that waits for no other, as PyTorch's are."""
    stream = cupy.cuda.Stream(non_blocking=True)
    yield stream
    stream.synchronize()


@pytest.fixture(params=["no_stream", "own_stream"])
def ours(request, cupy):
    return nbgpu.Stream() if request.param == "own_stream" else 0


def copy_later(target, source, stream):
    target.data.copy_from_device_async(source.data, source.nbytes, stream)


def arrays(cupy, *values):
    made = [cupy.asarray(np.full(2, value, np.int32)) for value in values]
    cupy.cuda.Stream.null.synchronize()
    return made


def test_cupy_arrays_are_used_in_place(cupy):
    source = "__global__ void k(float* x, unsigned long long* where) { x[threadIdx.x] *= 2; *where = (size_t)x; }"
    k = kernel(source, nbgpu.current_device().backend)
    x, where = cupy.asarray(np.full(8, 3, np.float32)), np.zeros(1, np.uint64)
    k[1, 4](x[4:], where)
    assert where[0] == x.data.ptr + 16
    k.on("cpu")[1, 1](x, where)
    assert x.get().tolist() == [6, 3, 3, 3, 6, 6, 6, 6]
    with pytest.raises(nbgpu.ArgumentError, match="float32"):
        k[1, 1](cupy.asarray(np.zeros(8)), where)


def test_cupys_current_stream_comes_before_and_after_a_launch(cupy, theirs, ours):
    add, (x, five) = compiled()["add"], arrays(cupy, 0, 5)
    with theirs:
        copy_later(x, five, theirs)
        add[1, 2, ours](x, 1)
        assert x.get().tolist() == [6, 6]


def test_cupys_default_stream_comes_before_and_after_a_launch(cupy, ours):
    add, (x, five) = compiled()["add"], arrays(cupy, 0, 5)
    copy_later(x, five, cupy.cuda.Stream.null)
    add[1, 2, ours](x, 1)
    assert x.get().tolist() == [6, 6]


class Described:
    """An array of some other library's."""

    def __init__(self, array, stream):
        layout = dict(shape=array.shape, typestr=array.dtype.str, data=(array.data.ptr, False))
        self.__cuda_array_interface__ = layout | dict(version=3, stream=stream)


def test_the_stream_that_an_array_names_comes_before_and_after_a_launch(cupy, theirs, ours):
    add, (x, five) = compiled()["add"], arrays(cupy, 0, 5)
    copy_later(x, five, theirs)
    add[1, 2, ours](Described(x, theirs.ptr), 1)
    with theirs:
        assert x.get().tolist() == [6, 6]


def test_pytorchs_current_stream_comes_before_and_after_a_launch(cupy, theirs, ours, monkeypatch):
    """Of PyTorch there are only the names that tell its stream, which is a real one."""
    add, (x, five), device = compiled()["add"], arrays(cupy, 0, 5), nbgpu.current_device()
    streams = {device.info.number: SimpleNamespace(cuda_stream=theirs.ptr)}
    cuda = SimpleNamespace(is_initialized=lambda: True, current_stream=streams.__getitem__)
    version = SimpleNamespace(**{"cuda": None, "hip": None, device.backend: "7.0"})
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, version=version, Tensor=()))
    copy_later(x, five, theirs)
    add[1, 2, ours](Described(x, None), 1)
    with theirs:
        assert x.get().tolist() == [6, 6]


@pytest.mark.parametrize("protocol", ["asarray", "from_dlpack"])
def test_a_device_array_is_shared_with_cupy(cupy, theirs, ours, protocol):
    module, x, [five] = compiled(), ints(1, 2), arrays(cupy, 5)
    module["add"][1, 2, ours](x, 10)
    with theirs:
        view = getattr(cupy, protocol)(x)
        assert view.get().tolist() == [11, 12]
        copy_later(view, five, theirs)
        assert x.get(stream=ours).tolist() == [5, 5]
        copy_later(view[1:], five[1:], theirs)
        module["times"][1, 2, ours](x, 2)
        del x
        gc.collect()
        nbgpu.zeros(2)
        assert view.get().tolist() == [10, 10]


def test_the_stream_that_is_given_to_dlpack_waits_for_ours(cupy, theirs):
    x = ints(1, 2)
    compiled()["add"][1, 2, nbgpu.Stream()](x, 10)
    capsule = x.__dlpack__(stream=theirs.ptr)
    view = cupy.from_dlpack(SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=x.__dlpack_device__))
    with theirs:
        assert view.get().tolist() == [11, 12]
    with pytest.raises(nbgpu.ArgumentError, match="handle"):
        x.__dlpack__(stream=theirs)
    x.get()
    assert x.__cuda_array_interface__["stream"] is None


def test_memory_that_was_shared_is_not_used_again_under_its_borrower(cupy, theirs):
    [out], view = arrays(cupy, 0), cupy.from_dlpack(ints(7, 8))
    copy_later(out, view, theirs)
    del view
    gc.collect()
    nbgpu.zeros(2)
    with theirs:
        assert out.get().tolist() == [7, 8]


def test_freed_memory_goes_back_to_the_card(cupy):
    pool, x = cupy.get_default_memory_pool(), nbgpu.empty(200 << 20, np.int8)
    held, [before] = pool.total_bytes(), nbgpu.memory().cards
    assert before.device == x.device
    assert before.used_bytes >= x.nbytes > held
    assert f"The whole card {x.device} has" in repr(nbgpu.memory())
    assert f"The whole card {x.device} has" in nbgpu.memory()._repr_html_()
    del x
    [after] = nbgpu.memory().cards
    assert after.free_bytes >= before.free_bytes + (200 << 20)
    assert after.used_bytes + after.free_bytes == before.used_bytes + before.free_bytes
