"""The stand-in's arrays, streams and device, against NumPy."""

import asyncio
import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nbgpu
from nbgpu.errors import Unsupported
from tests.compat.numba_support import cuda, without_advice_on_speed  # noqa: F401

TABLE = np.arange(48.0).reshape(6, 8)
VIEWS = [np.s_[:], np.s_[2:4], np.s_[:, 1:7:2], np.s_[::2, 3:], np.s_[::-1, ::-3], np.s_[..., 2:3], np.s_[4:2]]


@pytest.fixture(scope="module")
def mark(cuda):
    @cuda.jit
    def mark(a, source):
        y, x = cuda.grid(2)
        if y < a.shape[0] and x < a.shape[1]:
            a[y, x] = source[y, x] + 100 * y + 1000 * x

    return mark[1, (8, 8)]


def marked(source):
    y, x = np.indices(source.shape)
    return source + 100 * y + 1000 * x


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("index", VIEWS, ids=str)
def test_a_view_shares_its_elements_with_kernels_and_assignments(cuda, mark, order, index):
    wanted = np.array(TABLE, order=order)
    whole = cuda.to_device(wanted)
    view = whole[index]
    assert (view.shape, view.size and view.strides) == (wanted[index].shape, view.size and wanted[index].strides)
    mark(view, view)
    wanted[index] = marked(wanted[index])
    assert_array_equal(view.copy_to_host(), wanted[index])
    view[..., :1] = -1
    wanted[index][..., :1] = -1
    assert_array_equal(whole.copy_to_host(), wanted)
    assert whole.copy_to_host().strides == wanted.strides


def test_views_that_interleave_are_used_where_they_are(cuda, mark):
    whole = cuda.to_device(TABLE)
    mark(whole[:, ::2], whole[:, 1::2])
    assert_array_equal(whole[:, ::2].copy_to_host(), marked(TABLE[:, 1::2]))
    assert nbgpu.history().rows[1]["bytes_in"] == 0


def test_shapes_and_types_change_without_a_copy(cuda):
    whole = cuda.to_device(TABLE)
    whole.ravel()[9] = -1
    whole.reshape(-1, 2)[0, 1] = -2
    whole.reshape(1, 48).squeeze()[2] = -3
    list(whole.ravel().split(20))[2][0] = -4
    whole.view(np.int64)[5, 7] = 0
    assert [whole[1, 1], whole[0, 1], whole[0, 2], whole[5, 0], whole[5, 7]] == [-1, -2, -3, -4, 0]
    with pytest.raises(NotImplementedError, match="makes no copy"):
        whole[:, :3].ravel()


def test_a_transpose_is_a_copy_as_in_numba(cuda):
    whole = cuda.to_device(TABLE)
    turned = whole.T
    whole[:] = 0
    assert_array_equal(turned.copy_to_host(np.empty((8, 6))), TABLE.T)


def test_new_arrays_keep_the_order_of_their_models(cuda):
    model = np.empty((2, 3, 4), "f4").transpose(1, 2, 0)
    for make in (cuda.device_array_like, cuda.pinned_array_like, cuda.mapped_array_like):
        assert (make(model).strides, make(model).dtype) == (model.strides, model.dtype)
        assert make(cuda.to_device(TABLE.T)).flags["F_CONTIGUOUS"]
    assert cuda.device_array((2, 3), order="F").is_f_contiguous()


@pytest.mark.parametrize(
    ("wrong", "kind", "words"),
    [
        (lambda cuda, a: a.copy_to_device(TABLE.astype("f4")), TypeError, "incompatible dtype"),
        (lambda cuda, a: a.copy_to_device(TABLE[:1]), ValueError, "incompatible shape"),
        (lambda cuda, a: a.copy_to_host(np.empty((6, 8), order="F")), ValueError, "incompatible strides"),
        (lambda cuda, a: a[:, :2].copy_to_device(np.zeros((6, 2))), ValueError, "non-contiguous"),
        (lambda cuda, a: cuda.to_device(TABLE[:, ::2]), ValueError, "non-contiguous"),
        (lambda cuda, a: a.__setitem__(0, np.zeros(3)), ValueError, "cannot fill"),
        (lambda cuda, a: a[[1, 2]], ValueError, "integers and slices"),
        (lambda cuda, a: a[0].sum(), AttributeError, "in Numba itself"),
        (lambda cuda, a: cuda.device_array(4 / 2), TypeError, "//"),
        (lambda cuda, a: cuda.as_cuda_array(TABLE), TypeError, "to_device"),
        (lambda cuda, a: cuda.select_device(1), nbgpu.DeviceError, "one GPU"),
        (lambda cuda, a: cuda.event().elapsed_time(cuda.event()), TypeError, "recorded"),
        (lambda cuda, a: cuda.grid(1), nbgpu.Error, "outside a kernel"),
        (lambda cuda, a: a.get_ipc_handle(), Unsupported, "nbgpu's stand-in for numba lacks"),
        (lambda cuda, a: cuda.declare_device, Unsupported, "lacks `numba.cuda.declare_device`"),
        (lambda cuda, a: cuda.current_context().mempin, Unsupported, "Context.mempin"),
    ],
)
def test_what_numba_refuses_or_we_lack_is_said_and_changes_nothing(cuda, wrong, kind, words):
    array = cuda.to_device(TABLE)
    with pytest.raises(kind, match=words) as caught:
        wrong(cuda, array)
    assert isinstance(caught.value, nbgpu.Error)
    assert_array_equal(array, TABLE)


@pytest.mark.parametrize("maker", ["mapped_array", "managed_array"])
def test_the_host_and_a_kernel_share_mapped_memory(cuda, mark, maker):
    array = getattr(cuda, maker)(TABLE.shape)
    array[:] = TABLE
    mark(array, array)
    cuda.synchronize()
    assert_array_equal(array, marked(TABLE))
    assert [row["bytes_in"] for row in nbgpu.history().rows if row["kind"] == "launch"] == [0]
    assert (cuda.is_cuda_array(array), cuda.is_cuda_array(array + 1), type(array.sum())) == (True, False, np.float64)


def test_a_host_array_can_be_mapped_for_a_while(cuda, mark):
    array = TABLE.copy()
    with cuda.pinned(array), cuda.mapped(array) as there:
        mark(there, there)
    assert_array_equal(array, marked(TABLE))


def test_the_interface_gives_a_view_that_keeps_its_memory(cuda, mark):
    class Foreign:
        def __init__(self, array):
            self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__

    foreign = Foreign(cuda.to_device(TABLE)[1:, ::2])
    mark(foreign, foreign)
    view = cuda.as_cuda_array(foreign)
    del foreign
    cuda.to_device(np.zeros_like(TABLE))
    assert_array_equal(view.copy_to_host(), marked(TABLE[1:, ::2]))


def test_records_and_copies(cuda):
    people = cuda.to_device(np.zeros(3, [("age", "i4"), ("marks", "f4", 2)]))
    people[1]["age"], people[2] = 7, (1, (2, 3))
    people[1]["marks"][1] = 5
    kept = [copy.deepcopy(people), pickle.loads(pickle.dumps(people))]
    people[1]["age"] = 0
    for each in kept:
        assert (each.copy_to_host()["age"].tolist(), each[1]["marks"][1]) == ([0, 7, 1], 5)


def test_streams_and_events(cuda, capsys):
    stream, start, end, calls = cuda.stream(), cuda.event(), cuda.event(), []
    start.record(stream)
    with stream.auto_synchronize():
        array = cuda.to_device(TABLE, stream)
        stream.add_callback(lambda *given: calls.append(given), "done")
    end.record()
    end.wait(stream)
    assert calls == [(stream, 0, "done")]
    assert array.__cuda_array_interface__["stream"] == int(stream) != int(cuda.stream())
    end.synchronize()
    assert cuda.event_elapsed_time(start, end) == start.elapsed_time(end) > 0
    assert "a CPU's" in capsys.readouterr().err

    async def wait():
        return await stream.async_done()

    assert asyncio.run(wait()) is stream


def test_the_device_is_the_current_one_and_says_what_it_is(cuda, capsys):
    assert cuda.is_available()
    assert cuda.detect()
    assert "CPU" in capsys.readouterr().out
    with cuda.gpus[0], nbgpu.use("cpu:wave64"):
        assert (cuda.get_current_device().WARP_SIZE, cuda.select_device(0).MAX_THREADS_PER_BLOCK) == (64, 1024)
    before = cuda.current_context().get_memory_info().free
    array = cuda.device_array(1000)
    assert before - cuda.current_context().get_memory_info().free == array.nbytes
