"""The same OpenCL C kernels on the engine, on PoCL and on Intel's runtime, with their results compared.

Intel's needs its own C++ library loaded first, so `make bench` gives this a process of its own. Arguments choose kernels.
"""

import functools
import itertools
import statistics
import sys
import time
import warnings
from typing import NamedTuple

import numpy as np
import pyopencl as cl

import nbgpu
from nbgpu.analysis import peaks
from nbgpu.display.units import duration
from tests.benchmarks import report, workloads

PLATFORMS = {"PoCL": "Portable Computing Language", "Intel": "Intel(R) OpenCL"}
TURNS, RUNS = 6, 5
REST = 0.03
"""Each runtime keeps its threads awake for a while, which would slow the next."""


class Ours:
    def __init__(self, work):
        self.launch = nbgpu.compile(work.source, device="cpu")["k"][work.configuration]
        self.args = [nbgpu.to_device(x, "cpu") if isinstance(x, np.ndarray) else x for x in work.args]

    def run(self):
        self.lowering = self.launch(*self.args).lowering


class Peer:
    def __init__(self, work, context):
        self.work, self.queue = work, cl.CommandQueue(context)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", cl.CompilerWarning)
            self.kernel = cl.Kernel(cl.Program(context, work.source).build(), "k")
        self.args = [
            cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=x) if isinstance(x, np.ndarray) else x
            for x in work.args
        ]

    def run(self):
        self.kernel(self.queue, self.work.threads, self.work.block, *self.args).wait()

    def verify(self, ours):
        for original, mine, buffer in zip(self.work.args, ours.args, self.args, strict=True):
            if isinstance(original, np.ndarray):
                wanted = np.empty_like(original)
                cl.enqueue_copy(self.queue, wanted, buffer)
                tolerance = {"e": 1e-3, "f": 1e-5, "d": 1e-13}.get(wanted.dtype.char, 0)
                wrong = ~np.isclose(mine.get(), wanted, tolerance, tolerance * np.abs(wanted).max())
                assert wrong.mean() <= 0.002 * self.work.chaotic, f"{self.work.name}: {wrong.sum()} results differ"


class Result(NamedTuple):
    name: str
    ours: float
    peers: list
    share: float
    """Of the machine's peak of arithmetic or of bandwidth, whichever is nearer."""

    @property
    def speed_up(self):
        return min(self.peers) / self.ours

    def __str__(self):
        times = "".join(f"{duration(seconds):>10}" for seconds in (self.ours, *self.peers))
        return f"{self.name:<46}{times}{self.speed_up:>10.2f}{self.share:>8.0%}"


@functools.cache
def contexts():
    found = {platform.name: platform for platform in cl.get_platforms()}
    if missing := [name for name, full in PLATFORMS.items() if full not in found]:
        sys.exit(f"{' and '.join(missing)} cannot be loaded: run this with `make bench`.")
    return [cl.Context(found[full].get_devices()[:1]) for full in PLATFORMS.values()]


def best_time(side):
    time.sleep(REST)
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        side.run()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(work, most):
    ours, peers = Ours(work), [Peer(work, context) for context in contexts()]
    ours.run()
    for peer in peers:
        peer.run()
        peer.verify(ours)
    mine, *theirs = np.min([[best_time(side) for side in (ours, *peers)] for _ in range(TURNS)], axis=0)
    share = max(work.flops / most.flops, work.bytes / most.bandwidth) / mine
    return Result(work.name + " (threads)" * (ours.lowering == "threads"), mine, theirs, share)


def table(title, works):
    """Prints the rows as they come, and gives them."""
    most, results = peaks.find("cpu"), []
    print(f"\n{title} (best of {TURNS * RUNS})")
    print(f"The peaks are {most.flops / 1e9:.0f} GFLOP/s and {most.bandwidth / 1e9:.0f} GB/s.")
    print(f"{'':46}{'nbgpu':>10}{'PoCL':>10}{'Intel':>10}{'speed-up':>10}{'of peak':>8}")
    for work in works:
        results.append(measure(work, most))
        print(results[-1], flush=True)
    means = np.exp(np.log([(each.ours, *each.peers, each.share) for each in results]).mean(axis=0))
    print(f"{'geometric mean':<46}" + "".join(f"{duration(seconds):>10}" for seconds in means[:3]), end="")
    print(f"{statistics.geometric_mean(each.speed_up for each in results):>10.2f}{means[3]:>8.0%}")
    return results


def main(words):
    report.describe_machine()
    print(f"And against {contexts()[1].devices[0].driver_version} of Intel's runtime.")
    if words:
        works = itertools.chain(workloads.workloads(), workloads.later())
        table("Chosen kernels", (work for work in works if work.file.startswith(tuple(words))))
        return True
    results = table("Kernel time on device arrays, bounds checks on, against the faster peer", workloads.workloads())
    table("Kernels written after the tuning", workloads.later())
    times = {each.name.split(", 512")[0]: each.ours for each in results}
    slowest = sorted(results, key=lambda each: each.speed_up)[1]
    means = np.exp(np.log([(each.ours, min(each.peers)) for each in results]).mean(axis=0))
    targets = [
        report.Row("geometric mean", means[0], "the faster peer", means[1], 0.5),
        report.Row("worst but one", slowest.ours, "the faster peer", min(slowest.peers), 1.25),
        *(
            report.Row(name, times[name], "tiled matmul", times["tiled matmul"], 1)
            for name in times
            if "matmul, " in name
        ),
    ]
    return report.table("Targets", targets)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
