"""Builds kernels with nvcc, and has `launcher.py` run them on the card."""

import concurrent.futures
import functools
import hashlib
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import nbgpu
from nbgpu.programs.vendor import find_compiler
from tests.support import vendors

ARCHITECTURE = os.environ.get("NBGPU_RECORD_ARCH", "sm_90")
BINARIES = Path(os.environ.get("NBGPU_RECORD_BINARIES") or Path(tempfile.gettempdir(), "nbgpu-binaries"))
"""They are kept, and can be made beforehand on a machine with no GPU."""


class Tiled(NamedTuple):
    """A large array that repeats a small one."""

    pattern: np.ndarray
    size: int

    def whole(self):
        return np.resize(self.pattern, self.size)


class Job(NamedTuple):
    """A launch of the kernel `k`."""

    name: str
    source: str
    configuration: tuple
    args: list
    flags: tuple = ()

    @property
    def digest(self):
        """Tells whether a record is still that of this source."""
        return hashlib.sha256(repr((self.source, self.flags)).encode()).hexdigest()[:10]


def nvcc(*arguments, **options):
    command = [
        shutil.which("nvcc", path=vendors.NVCC) or find_compiler("cuda"),
        f"-arch={ARCHITECTURE}",
        "-std=c++17",
        "-w",
        *arguments,
    ]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def headers():
    return Path(re.search(r"(\S+)/cuda_runtime\.h", nvcc("-M", "-x", "cu", os.devnull).stdout)[1])


def build(job):
    """Its lines are those of a file that is named after its digest."""
    BINARIES.mkdir(parents=True, exist_ok=True)
    if not (binary := BINARIES / f"{job.digest}.{ARCHITECTURE}").exists():
        (BINARIES / f"{job.digest}.cu").write_text(job.source)
        result = nvcc("-cubin", "-lineinfo", *job.flags, f"{job.digest}.cu", "-o", binary.name, cwd=BINARIES)
        assert result.returncode == 0, f"{job.name}: {result.stderr}"
    return binary.read_bytes()


def in_parallel(function, items):
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(function, items))


def build_all(jobs):
    distinct = {job.digest: job for job in jobs}
    return dict(zip(distinct, in_parallel(build, distinct.values()), strict=True))


def _packed(job, binary, repeats):
    buffers, arguments, numbers = [], [], {}
    for value in job.args:
        if isinstance(value, np.ndarray | Tiled | nbgpu.DeviceArray):
            if id(value) not in numbers:
                numbers[id(value)] = len(buffers)
                if isinstance(value, Tiled):
                    buffers.append((value.size * value.pattern.itemsize, value.pattern[: value.size].tobytes()))
                else:  # A device array stands for memory that nothing wrote.
                    buffers.append((value.nbytes, value.tobytes() if isinstance(value, np.ndarray) else b""))
            arguments.append(numbers[id(value)])
        else:  # The driver takes as many bytes as the parameter has.
            arguments.append((value if isinstance(value, np.generic) else np.int64(value or 0)).tobytes())
    grid, block = ([*map(int, np.atleast_1d(sizes)), 1, 1][:3] for sizes in job.configuration[:2])
    name = re.search(rb"\.text\.(_Z1k\w*|k)\0", binary)[1]
    shared = int([*job.configuration, 0][2])
    geometry = dict(grid=grid, block=block, shared=shared, is_cooperative="this_grid" in job.source)
    return dict(binary=binary, name=name, buffers=buffers, arguments=arguments, repeats=repeats, **geometry)


def run(jobs, tool=(), repeats=0):
    """A result for each job, and all that was printed. `tool` is the command that watches the launcher."""
    binaries, results, printed = build_all(jobs), [], ""
    with tempfile.TemporaryDirectory() as folder:
        listed, answers = Path(folder, "jobs"), Path(folder, "results")
        listed.write_bytes(pickle.dumps([_packed(job, binaries[job.digest], repeats) for job in jobs]))
        answers.touch()
        with answers.open("rb") as file:
            while (done := len(results)) < len(jobs):
                command = [*tool, sys.executable, "-I", "-S", Path(__file__).with_name("launcher.py")]
                ended = subprocess.run([*command, listed, str(done), answers], capture_output=True, timeout=600)
                printed += (ended.stdout + ended.stderr).decode(errors="replace")
                while file.peek(1):
                    results.append(pickle.load(file))
                if len(results) == done:
                    assert done, printed
                    results.append({"error": "the process ended"})
    return results, printed


@functools.cache
def description():
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    name, driver = subprocess.check_output(query, text=True).splitlines()[0].split(", ")
    return dict(gpu=name, driver=driver, nvcc=re.search(r"V([\d.]+)", nvcc("--version").stdout)[1])
