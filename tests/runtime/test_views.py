"""Slices, `reshape` and `fill` of a device array, held against NumPy on every device."""

import gc
import random

import numpy as np
import pytest

import nbgpu
from tests.support.helpers import SAXPY, fault, kernel

DEVICES = [device.id for device in nbgpu.devices()]
ADD_ONE = "__global__ void k(int* x) { x[threadIdx.x] += 1; }"
SHIFT = "__global__ void k(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x]; }"


def random_view(rng, ours, theirs):
    for _ in range(rng.randint(1, 3)):
        if rng.random() < 0.3 and theirs.size and theirs.size % 2 == 0:
            ours, theirs = ours.reshape(-1, 2), theirs.reshape(-1, 2)
        else:
            is_row = theirs.ndim > 1 and len(theirs) and rng.random() < 0.4
            index = (
                rng.randrange(-len(theirs), len(theirs))
                if is_row
                else slice(rng.choice([None, 1, 2, -3]), rng.choice([None, 3, -1, 99]))
            )
            ours, theirs = ours[index], theirs[index]
    return ours, theirs


@pytest.mark.parametrize("device", DEVICES)
def test_views_share_their_memory_as_numpys_do(device):
    rng, k, expected = random.Random(0), kernel(ADD_ONE, device=device), np.arange(120, dtype=np.int32).reshape(6, 5, 4)
    array = nbgpu.to_device(expected, device)
    for step in range(80):
        ours, theirs = random_view(rng, array, expected)
        assert (ours.shape, ours.nbytes) == (theirs.shape, theirs.nbytes)
        if step % 4 == 0:
            ours.fill(step), theirs.fill(step)
        elif step % 4 == 1:
            theirs *= 2
            ours.set(theirs)
        elif step % 4 == 2:
            ours[...] = theirs[...] = np.arange(theirs.shape[-1])
        elif theirs.size:
            k[1, theirs.size](ours)
            theirs += 1
        np.testing.assert_array_equal(ours.get(), theirs)
        np.testing.assert_array_equal(array.get(), expected)
    assert (array[1, 2, -1], [list(row) for row in array[0]]) == (expected[1, 2, -1], expected[0].tolist())


@pytest.mark.parametrize("device", DEVICES)
def test_views_follow_their_array_to_a_device_and_may_be_passed_together(device):
    array = nbgpu.to_device(np.arange(8, dtype=np.int32))
    first, second = array[:4], array[4:]
    kernel(SHIFT, device=device)[1, 4](second, first)
    kernel(SAXPY, device=device)[1, 2](1, (floats := nbgpu.to_device(np.float32([1, 2, 3])))[1:], floats[1:], 2)
    assert (list(array), list(floats)) == ([4, 5, 6, 7] * 2, [1, 4, 6])
    assert array.device == first.device == second.device == device


@pytest.mark.parametrize("device", DEVICES)
def test_overlapping_views_work_or_say_why_not(device):
    array, k = nbgpu.to_device(np.arange(3, dtype=np.int32), device), kernel(SHIFT, device=device)
    if device.startswith("opencl"):
        with pytest.raises(nbgpu.LaunchError, match="`from` and `to` are different views"):
            k[1, 1](array[:2], array[1:])
    else:
        k[1, 1](array[:2], array[1:])
    assert list(array) == [0, int(device.startswith("opencl")), 2]


@pytest.mark.parametrize("lowering", ["threads", "lanes"])
def test_a_view_has_bounds_of_its_own(lowering):
    array = nbgpu.zeros(100, np.int32)
    [finding] = fault(kernel(ADD_ONE, lowering=lowering)[1, 32], array[10:30]).findings
    assert (finding.array, finding.index, finding.size) == ("x", 20, 20)
    assert not array.get()[30:].any()


@pytest.mark.parametrize("device", DEVICES)
def test_the_checker_counts_from_a_views_start_and_knows_what_was_never_written(device):
    array, k = nbgpu.empty(12, np.int32, device), kernel(SHIFT)
    if device.startswith("cpu"):
        array[4:7].fill(1)
        [finding] = k[1, 4].check(array[4:8], array[8:]).findings
        assert (finding.kind, finding.array, finding.index) == ("uninitialized", "from", 3)
    array.fill(0)
    assert k[1, 4].check(array[:4], array[4:8])
    [finding] = k[1, 4].check(array[4:8], array[7:11]).findings
    assert (finding.kind, finding.array, finding.index) in [("race", "from", 3), ("race", "to", 0)]
    assert array.device.partition(":")[0] == device.partition(":")[0]  # The cpu devices have one memory.


def test_the_profiler_sees_a_views_alignment_and_its_own_elements():
    array, k = nbgpu.zeros(128, np.int32), kernel(SHIFT)
    aligned, shifted = k[1, 32].profile(array[:32], array[64:96]), k[1, 32].profile(array[1:33], array[64:96])
    assert (aligned.global_sectors, shifted.global_sectors) == (8, 9)
    assert [(touched.array, touched.shape, list(touched.elements)) for touched in shifted.touches] == [
        (name, (32,), list(range(32))) for name in ("from", "to")
    ]
    assert {request.array for request in shifted.requests} == {"from", "to"}


def test_compare_and_time_take_views_and_leave_them_alone():
    array, k = nbgpu.to_device(np.arange(8, dtype=np.int32)), kernel(SHIFT)
    assert nbgpu.compare([k[1, 4]], array[:4], array[4:], expected={"to": np.arange(4)})
    assert k[1, 4].time(array[:4], array[4:]).samples
    with pytest.raises(nbgpu.ArgumentError, match="share elements"):
        nbgpu.compare([k[1, 1], k[1, 2]], array[:4], array[1:5])
    assert list(array) == list(range(8))


def test_a_view_keeps_the_memory_which_is_counted_once():
    array = nbgpu.to_device(np.arange(256, dtype=np.int32))
    view = array[250:].reshape(2, 3)
    del array
    gc.collect()
    assert (nbgpu.memory().total_bytes, len(nbgpu.memory().arrays), view[1, 2]) == (1024, 1, 255)
    del view
    assert nbgpu.memory().total_bytes == 0


def test_a_view_can_be_stored_in_a_pointer():
    module = nbgpu.compile("__device__ int* p; struct S { int* q; }; __global__ void k(S s) { *p = 1; *s.q = 2; }")
    array = nbgpu.zeros(4, np.int32)
    module.symbols["p"] = array[1:]
    module["k"][1, 1]((array[3:],))
    assert list(array) == [0, 1, 0, 2]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda a: a[::2],
        lambda a: a[:, 1],
        lambda a: a[::-1],
        lambda a: a[[0, 1]],
        lambda a: a[True],
        lambda a: a[1.5],
        lambda a: a.reshape(5),
        lambda a: a.fill("x"),
        lambda a: a.fill(None),
        lambda a: a.fill([1, 2]),
        lambda a: a[0].set(np.zeros(4, np.float32)),
    ],
)
def test_what_cannot_be_a_view_or_a_value_is_refused_and_nothing_changes(misuse):
    array = nbgpu.to_device(np.ones((4, 3), np.float32))
    with pytest.raises(nbgpu.ArgumentError):
        misuse(array)
    with pytest.raises(IndexError):
        array[4]
    assert (array.get() == 1).all()


def test_a_struct_is_filled_from_a_tuple():
    array = nbgpu.zeros(3, [("a", "i1"), ("b", "f8")])
    array[1:].fill((1, 2.5))
    assert array.get().tolist() == [(0, 0), (1, 2.5), (1, 2.5)]
