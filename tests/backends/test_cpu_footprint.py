"""What the cpu device takes of the machine. Linux is made to refuse what Windows would; none of this runs on Windows."""

import gc
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest

import nbgpu
from nbgpu.backends.cpu import libraries, session
from tests.support.helpers import SAXPY, kernel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads and limits the worker through Linux")


@pytest.fixture
def worker():
    """A new one, which the test may spoil."""
    session.shared().warm_up().stop()
    session.shared().ready()
    yield psutil.Process(session.shared().warm_up()._process.pid)
    session.shared().warm_up().stop()


def test_the_checker_asks_for_memory_as_it_needs_it(worker):
    """RLIMIT_DATA counts memory that can be written, touched or not, as Windows does."""
    saxpy = kernel(SAXPY)

    def check(size):
        return saxpy.over(size).check(2, np.ones(size, np.float32), np.ones(size, np.float32), size)

    check(1000)
    gc.collect()
    others = sum(size for _, size, _ in session.shared().reachable_ranges())  # Each is mapped copy-on-write.
    worker.rlimit(psutil.RLIMIT_DATA, (worker.memory_info().data + others + (60 << 20), psutil.RLIM_INFINITY))
    for _ in range(2):  # The second would not fit beside the first.
        report = check(1 << 20)
        assert report.ok
        assert report.memory_bytes > 30 << 20
    with pytest.raises(nbgpu.DeviceError, match=r"checker ran out of memory .*the system would not give it"):
        check(1 << 22)
    assert check(1000).ok


def test_libraries_that_cannot_be_deleted_while_loaded_go_afterwards(worker, tmp_path, monkeypatch):
    def unlink(path, real=os.unlink, **more):
        if worker.is_running() and str(path) in Path(f"/proc/{worker.pid}/maps").read_text():
            raise PermissionError(path)
        real(path, **more)

    def launched(number):
        k = kernel(f"__global__ void k(int* x) {{ *x = {number}; }}")
        k[1, 1](np.zeros(1, np.int32))
        return k

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(os, "unlink", unlink)
    first = launched(1)
    before = set(tmp_path.glob("*.so"))
    assert before
    del first
    gc.collect()
    second = launched(2)
    after = set(tmp_path.glob("*.so"))
    assert after
    assert not after & before
    session.shared().warm_up().stop()
    assert not list(tmp_path.glob("*.so"))
    del second


def test_a_killed_notebooks_libraries_go_when_the_next_worker_starts(worker, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(libraries, "_SUFFIX", ".dll")
    abandoned, young = (Path(tempfile.mkstemp(".dll", "nbgpu-")[1]) for _ in range(2))
    (foreign := tmp_path / "other.dll").touch()
    for path in (abandoned, foreign):
        os.utime(path, (0, 0))
    session.shared().warm_up().stop()
    session.shared().ready()
    assert set(tmp_path.glob("*.dll")) == {young, foreign}
