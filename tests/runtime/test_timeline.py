"""The model of what could overlap. Lengths are a CPU's and vary, so these test only how the bars are arranged."""

import itertools
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import nbgpu
from nbgpu.runtime import context
from nbgpu.runtime.ordering.timeline import Timeline
from tests.support.helpers import marked_line, needs_programs

PIPELINE = (Path(__file__).parents[1] / "programs" / "streams" / "pipeline.cu").read_text()
STAGES = ("copy in", "kernel", "copy out")


def pipeline(style):
    run = nbgpu.run(PIPELINE, [style, 6, 1 << 16])
    assert (run.stdout, run.findings) == ("2\n", [])
    return run.timeline


def overlap(first, second):
    return first.start < second.end and second.start < first.end


def modelled(*pieces):
    """Each piece is a stream's number, an engine, a length and a number of threads."""
    order = context.current().order
    tracks = [order.track(order.gpu("one", "one"), True) for _ in range(4)]
    for number, *facts in pieces:
        work = order.add(tracks[number])
        work.engine, work.seconds, work.threads = facts
    return Timeline(order.steps, lambda site: None)


def test_equal_stages_in_four_streams_take_six_steps_as_in_any_pipeline():
    timeline = modelled(*((number, engine, 1, 1 << 20) for number in range(4) for engine in STAGES))
    assert [bar.start for bar in timeline.bars] == [number + stage for number in range(4) for stage in range(3)]
    assert (timeline.seconds, timeline.overlap) == (6, 2)


def test_small_kernels_share_the_gpu_and_a_later_one_does_not_wait_behind_a_blocked_one():
    pieces = (0, "copy in", 5, 0), (0, "kernel", 1, 1 << 20), (1, "kernel", 2, 64), (2, "kernel", 2, 64)
    assert [bar.start for bar in modelled(*pieces, (3, "kernel", 1, 1 << 20)).bars] == [0, 5, 0, 0, 2]


@needs_programs
def test_a_pinned_pipeline_overlaps_but_never_in_one_stream_or_on_one_engine():
    timeline = pipeline("pinned")
    assert [bar.engine for bar in timeline.bars] == [*STAGES] * 6
    together = [pair for pair in itertools.combinations(timeline.bars, 2) if overlap(*pair)]
    assert together
    assert all(first.stream != second.stream and first.engine != second.engine for first, second in together)
    assert timeline.obstacles == []
    assert pickle.loads(pickle.dumps(timeline)).rows == timeline.rows


@needs_programs
@pytest.mark.parametrize(
    ("style", "cause"), [("pageable", "pageable"), ("default", "default stream"), ("waits", "wait")]
)
def test_what_prevents_it_is_named_with_its_line(style, cause):
    timeline = pipeline(style)
    line = marked_line(PIPELINE, style)
    assert {obstacle.cause for obstacle in timeline.obstacles} == {cause}
    assert line in [obstacle.span.line for obstacle in timeline.obstacles]
    assert f"at line {line} " in repr(timeline)
    kernels = [bar for bar in timeline.bars if bar.engine == "kernel"]
    assert not any(overlap(kernel, bar) for kernel in kernels for bar in timeline.bars if bar is not kernel)


@needs_programs
def test_one_stream_is_told_so():
    timeline = pipeline("one")
    assert timeline.overlap == pytest.approx(1)
    assert "All the work is in one stream" in repr(timeline)


@needs_programs
def test_the_history_the_panel_and_the_trace_have_a_row_for_each_stream_and_say_that_it_is_a_model(tmp_path):
    from nbgpu.panel import sections

    timeline, history = pipeline("pinned"), nbgpu.history()
    assert history.timeline is timeline
    for shown in (repr(history), str(sections.contents(nbgpu.current_device())[0]["Timing"])):
        assert all(words in shown for words in ("stream 1", "stream 3", "This is a model", "took on the CPU"))
    assert timeline.plot().png.startswith(b"\x89PNG")

    history.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    [process] = [event["pid"] for event in events if event["ph"] == "M" and "model" in event["args"]["name"]]
    own = [event for event in events if event["pid"] == process]
    names = {event["tid"]: event["args"]["name"] for event in own if event["name"] == "thread_name"}
    assert sorted(names[event["tid"]] for event in own if event["ph"] == "X") == sorted(
        ["stream 1", "stream 2", "stream 3"] * 6
    )


def test_pythons_streams_have_one_from_their_first_work_until_it_is_cleared():
    kernel = nbgpu.compile("__global__ void k(float* x) { x[threadIdx.x] = 1; }")["k"]
    arrays = [nbgpu.zeros(32), nbgpu.zeros(32)]
    kernel[1, 32](arrays[0])
    assert nbgpu.history().timeline is None
    streams = nbgpu.Stream(), nbgpu.Stream()
    for stream, array in zip(streams, arrays, strict=True):
        kernel[1, 32, stream](array)
        array.get(stream=stream)
    timeline = nbgpu.history().timeline
    assert [(bar.stream, bar.name) for bar in timeline.bars] == [
        (f"stream {n}", name) for n in "12" for name in ("k", "get")
    ]
    assert [(each.cause, each.call, each.span.text.strip()) for each in timeline.obstacles] == [
        ("pageable", "get", "array.get(stream=stream)")
    ]
    nbgpu.history().clear()
    arrays[0].set(np.zeros(32, np.float32))
    assert nbgpu.history().timeline is None
