"""Missing waits between launches and copies from Python."""

import inspect
import random
import threading

import numpy as np
import pytest

import nbgpu
from nbgpu.backends import footprints
from nbgpu.backends.footprints import Use
from nbgpu.runtime import context

pytestmark = pytest.mark.filterwarnings("error::nbgpu.KernelWarning")

SOURCES = {
    "cuda": """__global__ void fill(float* x, int first) { x[first + threadIdx.x] = 1; }
               __global__ void add(const float* x, float* y) { y[threadIdx.x] += x[threadIdx.x]; }""",
    "opencl": """kernel void fill(global float* x, int first) { x[first + get_local_id(0)] = 1; }
                 kernel void add(global const float* x, global float* y) { y[get_local_id(0)] += x[get_local_id(0)]; }""",
}


def kernels(language="cuda", **options):
    module = nbgpu.compile(SOURCES[language], **options)
    return module["fill"], module["add"], nbgpu.Stream(), nbgpu.Stream(), nbgpu.zeros(64), nbgpu.zeros(64)


def next_line():
    return inspect.currentframe().f_back.f_lineno + 1


@pytest.mark.parametrize(("language", "device"), [("cuda", "cpu"), ("opencl", "cpu"), ("cuda", "cpu:wave64")])
def test_checked_launches_raise_with_both_lines_and_the_remedy_mends_it(language, device):
    fill, add, one, other, a, b = kernels(language, check=True, device=device)
    line = next_line()
    fill[1, 32, one](a, 8)
    with pytest.raises(nbgpu.KernelFault) as raised:
        add[1, 32, other](a, b)
    [finding] = raised.value.findings
    assert (raised.value.code, finding.other_line, finding.line) == ("unsynchronized", line, line + 2)
    assert (finding.array, finding.index) == ("x", 8)
    assert "`other.wait(one.record())`" in finding.help

    other.synchronize()
    fill[1, 32, one](a, 8)
    other.wait(one.record())
    add[1, 32, other](a, b)
    assert b.get().sum() == 48


def test_a_copy_on_another_stream_is_one_too():
    fill, _, one, other, a, _ = kernels(check=True)
    fill[1, 32, one](a, 0)
    a[32:].get(stream=other), a[32:].fill(2, stream=other)
    with pytest.raises(nbgpu.KernelFault, match="`get` reads `x` with no wait for `fill`"):
        a.get(stream=other)


@pytest.mark.parametrize("check", [True, False])
def test_what_waits_and_what_is_apart_is_clean(check):
    fill, add, one, other, a, b = kernels(check=check)
    waits = [one.synchronize, one.query, lambda: one.record().synchronize(), a.get, lambda: b.get(stream=one)]
    for wait in [*waits, lambda: fill[1, 1](b, 0), lambda: fill[1, 1, one](np.zeros(1, np.float32), 0)]:
        fill[1, 32, one](a, 0)
        wait()
        add[1, 32, other](a, b)
        other.synchronize()
    fill[1, 32, one](a, 0), fill[1, 32, other](a, 32)
    fill[1, 32, one](b[:32], 0), fill[1, 32, other](b[32:], 0)
    assert a.get().sum() == b.get().sum() == 64


def test_memory_that_is_used_again_has_no_past():
    fill, _, one, other, *_ = kernels(check=True)
    addresses = set()
    for stream in (one, other):
        array = nbgpu.zeros(64)
        addresses.add(array._buffer.address)
        fill[1, 32, stream](array, 0)
        del array
    assert len(addresses) == 1


def test_plain_launches_warn_once_and_check_reports_it_without_changing_anything():
    fill, add, one, other, a, b = kernels()
    fill[1, 32, one](a, 0)
    for _ in range(2):
        assert [finding.kind for finding in add[1, 32, other].check(a, b).findings] == ["unsynchronized"]
    assert add[1, 32, one].check(a, b).ok
    assert add[1, 32].check(a, b).ok
    with pytest.warns(nbgpu.KernelWarning, match="`add` reads `x` with no wait for `fill`") as warned:
        [add[1, 32, other](a, b) for _ in range(5)]
    assert len(warned) == 1
    assert b.get().sum() == 160


def test_a_sample_that_is_taken_late_says_nothing_of_places_that_an_atomic_gave():
    append = nbgpu.compile("__global__ void append(int* n, int* x) { x[atomicAdd(n, 1)] = 1; }")["append"]
    count, items = nbgpu.zeros(1, np.int32), nbgpu.zeros(256, np.int32)
    append[1, 32, nbgpu.Stream()](count, items), append[1, 32, nbgpu.Stream()](count, items)
    assert items.get().sum() == 64


def test_threads_can_share_the_order():
    fill, *_ = kernels(check=True)
    array, failures = nbgpu.zeros(128), []

    def work(first):
        stream = nbgpu.Stream()
        try:
            for _ in range(10):
                fill[1, 32, stream](array, first), stream.record()
        except Exception as error:
            failures.append(error)

    threads = [threading.Thread(target=work, args=[first]) for first in range(0, 128, 32)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert (failures, array.get().sum()) == ([], 128)


def test_what_is_kept_does_not_grow_with_work_that_repeats_or_has_been_waited_for():
    fill, _, one, other, a, b = kernels(check=True)
    order = context.current().order
    for _ in range(50):
        fill[1, 32, one](a, 0), fill[1, 32, other](b, 0)
    assert [len(chain.touches) for chain in order.pending.chains] == [1, 1]
    a.get()
    assert not order.pending.chains


def test_the_first_byte_that_two_views_share_is_the_one_that_numpy_finds():
    chance, places = random.Random(0), np.arange(6 * 7 * 8).reshape(6, 7, 8)

    def view():
        steps = [chance.choice([1, 1, 2, -1, -3]) for _ in range(3)]
        part = places[tuple(slice(chance.randrange(4), None, step) for step in steps)].transpose(
            chance.sample(range(3), 3)
        )
        found = footprints.strided(Use.READ, 0, int(part.flat[0]) * 8, part.shape, part.strides, 8)
        mask = np.random.default_rng(chance.randrange(99)).random(part.shape) < 0.5
        if chance.random() < 0.3:
            return part[mask], footprints.masked(found, part, mask)
        return part, found

    for _ in range(400):
        (first, one), (second, other) = view(), view()
        common = np.intersect1d(first, second)
        found = footprints.first_in_common(one.start, one.end, one.pattern, other.start, other.end, other.pattern)
        assert found == (common[0] * 8 if common.size else None)
