"""An engine on this machine, against ipyparallel's own calls to it, in turns."""

import contextlib
import statistics
import tempfile
import time
from pathlib import Path

import ipyparallel
import numpy as np

import nbgpu
from tests.benchmarks.report import Row
from tests.support.cluster import Cluster
from tests.support.helpers import SAXPY


def medians(rounds, *works):
    times = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, own in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]


def measure():
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Cluster(Path(folder))) as cluster:
        [engine] = cluster.add()
        nbgpu.connect(cluster.client)
        view, values = cluster.client[engine.id], np.ones(100_000_000, np.uint8)
        launch, x = nbgpu.compile(SAXPY, device=engine.cpu)["saxpy"][1, 256], nbgpu.zeros(256, device=engine.cpu)
        ours, theirs = medians(500, lambda: launch(0, x, x, 256), lambda: view.apply_sync(int))
        yield Row("A launch on device arrays", ours, "an empty call", theirs, 2)
        there = nbgpu.to_device(values, engine.cpu)
        ours, theirs = medians(9, lambda: there.set(values), lambda: view.apply_sync(len, values))
        yield Row("100 MB to the device", ours, "its transfer", theirs, 1.5)
        view.push({"values": values}, block=True)
        ours, theirs = medians(9, there.get, lambda: view.apply_sync(ipyparallel.Reference("lambda: values")))
        yield Row("100 MB to the host", ours, "its transfer", theirs, 1.5)
        nbgpu.disconnect()
