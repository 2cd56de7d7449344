"""The large kernels from an edit to their result, and on one core and two."""

import json
import os
import statistics
import time

import numpy as np
import pyopencl as cl

import nbgpu
from tests.benchmarks.report import Row
from tests.benchmarks.workloads import workloads
from tests.support import pocl
from tests.support.helpers import python

ROUNDS = 15
COMPUTE_BOUND = "naive_matmul", "tiled_matmul", "convolution", "mandelbrot", "nbody", "attention"
ON_SOME_CORES = """
import json, os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{cores}])
sys.path.insert(0, {root!r})
from tests.benchmarks import throughput
print(json.dumps(throughput.compute_bound_times()))
"""


def seconds(function, *args):
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def placed(work, to_device):
    return [to_device(item) if isinstance(item, np.ndarray) else item for item in work.args]


def run_pocl(kernel, work, args):
    kernel(pocl.find_queue(), work.threads, work.block, *args).wait()


def mean(name, rows, target):
    ours, theirs = (statistics.geometric_mean(row[column] for row in rows) for column in (1, 3))
    return Row(name, ours, rows[0].against, theirs, target)


def edit_to_result():
    """New source, NumPy arrays in, one run, and the arrays that it may write back out."""

    def ours(work, source):
        nbgpu.compile(source)["k"][work.configuration](*work.args)

    def theirs(work, source):
        args = placed(work, pocl.to_device)
        run_pocl(pocl.build(source), work, args)
        declared = source.split("void k(")[1].split(")")[0].split(",")
        for text, array, buffer in zip(declared, work.args, args, strict=True):
            if "*" in text and "const" not in text:
                cl.enqueue_copy(pocl.find_queue(), array, buffer)

    rows = []
    for work in workloads():
        # The edit is in the kernel's own code, which both must compile again, and it changes no result.
        edits = [f"{work.source.rstrip()[:-1]}    volatile int edit = {number};\n}}\n" for number in range(3)]
        mine, other = np.median([(seconds(ours, work, text), seconds(theirs, work, text)) for text in edits], axis=0)
        rows.append(Row(work.name, mine, "PyOpenCL", other))
        yield rows[-1]
    yield mean("geometric mean", rows, 0.7)


def compute_bound_times():
    times = {}
    for work in (work for work in workloads() if work.file in COMPUTE_BOUND):
        launch, args = nbgpu.compile(work.source)["k"][work.configuration], placed(work, nbgpu.to_device)
        times[work.name] = min(launch(*args).seconds for _ in range(ROUNDS))
    return times


def scaling():
    if not hasattr(os, "sched_setaffinity") or len(os.sched_getaffinity(0)) < 2:
        return
    root = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    runs = [[json.loads(python(ON_SOME_CORES.format(cores=n, root=root))) for n in (2, 1)] for _ in range(3)]
    for name in runs[0][0]:
        two, one = np.min([[times[name] for times in pair] for pair in runs], axis=0)
        yield Row(name, two, "one core", one, 1 / 1.7)
