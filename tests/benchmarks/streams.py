"""What the order of streams costs a program, and how that grows with the work that is queued."""

import contextlib
import io
import tracemalloc
from unittest import mock

import nbgpu
from nbgpu.diagnostics import format_bytes
from nbgpu.programs import spot_check
from nbgpu.programs.cuda_api import copies
from nbgpu.runtime.streams import Stream
from tests.benchmarks.latency import medians
from tests.benchmarks.report import Row
from tests.support.helpers import ROOT

PIPELINE = (ROOT / "tests/programs/streams/pipeline.cu").read_text()


def seconds(style, chunks, elements, **options):
    with contextlib.redirect_stdout(io.StringIO()):
        run = nbgpu.run(PIPELINE, [style, chunks, elements], **options)
    assert (run.stdout, run.findings) == ("2\n", [])
    return run.seconds


def nothing(*_):
    """A mock would cost more than what it stands in for."""


@contextlib.contextmanager
def no_order():
    """No work gets a place in the order or any bytes, and each kernel is sampled in one stream only."""
    with (
        mock.patch.object(Stream, "_enter", nothing),
        mock.patch.object(copies._Side, "footprint", nothing),
        mock.patch.object(spot_check, "MOST_STREAMS", 1),
    ):
        yield


def peak_bytes(*arguments, **options):
    tracemalloc.start()
    try:
        seconds(*arguments, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure():
    for name, chunks, elements, target in (
        ("64 chunks of 1 MiB", 64, 1 << 18, 1.1),
        ("2,000 of 256 bytes", 2000, 64, None),
    ):

        def ours(_, sizes=(chunks, elements)):
            return seconds("pinned", *sizes)

        def theirs(edit, ours=ours):
            with no_order():
                return ours(edit)

        mine, without = medians(25, ours, theirs)
        yield Row(f"A plain run, {name}", mine, "with no order", without, target)


def scaling():
    for name, style, check in (
        ("Plain", "pinned", False),
        ("Checked", "pinned", True),
        ("A stream each", "fresh", False),
    ):
        sizes = [(style, chunks, 64) for chunks in (5000, 500)]
        large, small = medians(3, *(lambda _, each=each, check=check: seconds(*each, check=check) for each in sizes))
        yield Row(f"{name}, 5,000 chunks: time", large, "500 chunks", small, 12)
        large, small = (peak_bytes(*each, check=check) for each in sizes)
        yield Row(f"{name}, 5,000 chunks: memory", large, "500 chunks", small, 12, format_bytes)
