"""A notebook that runs for days gives back what it no longer uses."""

import gc
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import nbgpu
from nbgpu.backends.cpu import session
from tests.support.helpers import fault, kernel, python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def libraries_in_the_worker():
    [worker] = [child for child in psutil.Process().children() if "nbgpu_worker" in " ".join(child.cmdline())]
    return {
        row.split(None, 5)[5] for row in Path(f"/proc/{worker.pid}/maps").read_text().splitlines() if "/nbgpu-" in row
    }


def adding(number, **options):
    return kernel(f"__global__ void k(int* x) {{ x[threadIdx.x] += {number}; }}", **options)


@pytest.mark.parametrize("lowering", ["threads", "lanes"])
def test_the_worker_unloads_a_kernel_once_its_module_is_gone(lowering):
    x, kept = np.zeros(32, np.int32), adding(1, lowering=lowering)
    gc.collect()
    kept[1, 32](x)
    before = libraries_in_the_worker()
    others = [adding(number, lowering=lowering) for number in (1, 2, 3, 4)]  # The first may share the kept one's code.
    launches = [other[1, 32](x) for other in others]
    assert len(libraries_in_the_worker() - before) >= 3
    del others
    gc.collect()
    kept[1, 32](x)
    assert libraries_in_the_worker() == before
    adding(2, lowering=lowering)[1, 32](x)
    assert (len(launches), set(x)) == (4, {14})


@pytest.mark.sweep
def test_seventy_thousand_small_arrays_take_few_mappings():
    script = """
        import threading, numpy as np, nbgpu
        def mappings(): return len(open("/proc/self/maps").readlines())
        k = nbgpu.compile("__global__ void k(int* x) { *x += 1; }")["k"]
        start = mappings()
        arrays = [nbgpu.to_device(np.int32([number])) for number in range(70_000)]
        most = mappings() - start
        import wave
        thread = threading.Thread(target=k[1, 1], args=[arrays[-2]]); thread.start(); thread.join()
        print(most < 3000, [int(array[0]) for array in arrays[-3:]])
        del arrays, thread
        print(mappings() - start < 200)
    """
    assert python(script).splitlines() == ["True [69997, 69999, 69999]", "True"]


def test_arrays_that_share_a_mapping_are_checked_apart_and_survive_a_crash(monkeypatch):
    monkeypatch.setattr(session, "_MOST_UNSHARED", 0)
    arrays = [nbgpu.zeros(1000, np.int32) for _ in range(100)]
    a, b = arrays[-2:]
    assert a._buffer.allocation.mapping is b._buffer.allocation.mapping
    k = kernel("struct S { int* p; }; __global__ void k(S s, long i) { s.p[i] = 7; }")
    [finding] = fault(k[1, 1], (a,), (b._buffer.address - a._buffer.address) // 4).findings
    assert (finding.kind, finding.size) == ("out-of-bounds", 1000)
    assert k[1, 1].check((a,), 5)
    assert not a.get().any()
    fault(k.options(bounds=False)[1, 1], (a,), 1 << 58)
    k[1, 1]((b,), 999)
    assert [int(array.get().sum()) for array in arrays[-3:]] == [0, 0, 7]


def test_arrays_are_far_apart_again_once_they_are_few(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(session, "_MOST_UNSHARED", 0)
        arrays = [nbgpu.zeros(1000, np.int32) for _ in range(100)]
    del arrays
    arrays = [nbgpu.zeros(1000, np.int32) for _ in range(3)]
    runaway = kernel("__global__ void k(int* x) { for (size_t i = 0;; ++i) x[i] = 1; }", bounds=False)
    fault(runaway[1, 1], arrays[1])
    assert [int(array.get().sum()) for array in arrays] == [0, 1000, 0]
