"""The log of times, the count of memory, `.time()` and the panel's Python side."""

import gc
import json
import time
import weakref

import numpy as np
import pytest

import nbgpu
from nbgpu.analysis import history_view
from nbgpu.runtime import activity, context
from tests.support.helpers import SAXPY, fault, kernel

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(autouse=True)
def fresh():
    gc.collect()
    nbgpu.history().clear()


@pytest.fixture
def panel():
    shown = nbgpu.panel()
    yield shown
    shown.close()


def ones(n=1000):
    return np.ones(n, np.float32)


def test_each_phase_is_logged_apart():
    saxpy = kernel(SAXPY)
    first = saxpy.over(1000)(2, ones(), ones(), 1000)
    x = nbgpu.to_device(ones())
    saxpy.over(1000)(2, x, x, 1000)
    x.get()
    compiled, launched, copied, again, fetched = history = nbgpu.history()
    assert [item.kind for item in history] == ["compile", "launch", "copy", "launch", "copy"]
    assert (launched.name, launched.language, launched.device, launched.grid) == ("saxpy", "cuda", "cpu", (4, 1, 1))
    assert (launched.bytes_in, launched.bytes_out, copied.bytes_in, fetched.bytes_out) == (8000, 4000, 4000, 4000)
    assert launched.kernel_seconds == first.seconds
    assert launched.compile_seconds == compiled.compile_seconds + launched.late_compile_seconds
    assert min(launched.copy_in_seconds, launched.copy_out_seconds, launched.compile_seconds) > 0
    assert (again.compile_seconds, again.copy_seconds) == (again.late_compile_seconds, 0)
    [total] = history.totals
    assert (total.launches, total.kernel_seconds) == (2, launched.kernel_seconds + again.kernel_seconds)
    assert history.rows[1]["name"] == "saxpy"
    assert "no forecast" in repr(history)


def test_the_timeline_has_the_compile_for_lanes_too():
    kernel("__global__ void k(float* x) { x[threadIdx.x] = 1234; }", lowering="lanes")[1, 24](ones())
    history = nbgpu.history()
    shown = [seconds for event in history for name, _, seconds in history_view.phases(event) if name == "compile"]
    assert (len(shown), sum(shown)) == (2, history.totals[0].compile_seconds)


def test_a_failed_launch_is_logged_with_its_shared_memory():
    k = kernel("__global__ void k(float* x) { __shared__ float s[8]; s[0] = 1; x[5] = s[0]; }")
    fault(k[1, 1, 100], ones(1))
    [event] = nbgpu.history().launches
    assert (event.error, event.shared_bytes, event.kernel_seconds) == ("KernelFault", 132, 0)


def test_the_log_is_bounded_and_the_totals_are_whole():
    for number in range(activity.MOST_EVENTS + 5):
        context.current().log.record(
            activity.Record("launch", "k", "cuda", "cpu", True, number, 0, 0.002, 0.001, bytes_in=8)
        )
    history = nbgpu.history()
    assert (len(history), history.dropped, history.totals[0].launches) == (
        activity.MOST_EVENTS,
        5,
        activity.MOST_EVENTS + 5,
    )
    assert "Copying takes longer than k" in repr(history)


def test_the_trace_has_slices_that_never_overlap(tmp_path):
    saxpy = kernel(SAXPY)
    for device in ("cpu", "cpu:wave64", "cpu"):
        saxpy.on(device).over(1000)(2, ones(), ones(), 1000)
    nbgpu.history().save_trace(tmp_path / "trace.json")
    entries = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [item for item in entries if item["ph"] == "X"]
    assert [item["cat"] for item in slices[:4]] == ["compile", "copy in", "kernel", "copy out"]
    assert len({item["tid"] for item in slices}) == 2
    assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-4 for a, b in zip(slices, slices[1:], strict=False))  # noqa: RUF007


def test_memory_counts_live_arrays_by_name_and_keeps_none(monkeypatch):
    before = nbgpu.memory().total_bytes
    scope = {"big": nbgpu.zeros((1000, 1000)), "few": [nbgpu.empty(10, np.int8, "cpu:wave64")]}
    monkeypatch.setattr(context.current(), "variables", scope)
    kernel(SAXPY)[1, 1](1, scope["big"], scope["big"], 1)
    use, gone = nbgpu.memory(), weakref.ref(scope["big"])
    assert use.total_bytes == before + 4_000_010
    assert use.rows[0] == dict(name="big", device="cpu", shape=(1000, 1000), dtype="float32", nbytes=4_000_000)
    assert "few[0]" in repr(use)
    del scope["big"]
    assert gone() is None
    assert nbgpu.memory().total_bytes == before + 10
    assert nbgpu.memory().peak_bytes >= use.total_bytes


def test_timing_leaves_everything_as_it_was_and_starts_each_run_alike(capsys):
    source = """__device__ int runs;
    __global__ void k(int* x, int* y) { assert(x[0] == 0 && y[0] == 0); x[0] = y[0] = 1; runs++; printf("hi"); }"""
    k, x, y = kernel(source), np.zeros(1, np.int32), nbgpu.zeros(1, np.int32)
    timing = k[1, 1].time(x, y=y, repeats=7)
    assert (x[0], y.get()[0], k.module.symbols["runs"], capsys.readouterr().out) == (0, 0, 0, "")
    assert (len(timing.samples), timing.median, timing.min) == (7, np.median(timing.samples), min(timing.samples))
    assert 0 <= timing.spread <= timing.max - timing.min
    assert 5 <= len(k[1, 1].time(x, y).rows) <= 100
    assert k[1, 1].time(x, y, repeats=1).spread == 0
    with pytest.raises(nbgpu.ArgumentError, match="repeats"):
        k[1, 1].time(x, y, repeats=0)


def test_every_result_has_a_plot_even_when_empty():
    assert nbgpu.history().plot().png.startswith(b"\x89PNG")
    timing = kernel(SAXPY.replace("saxpy", "a$b$")).over(10).time(1, ones(), nbgpu.zeros(1000), 10)
    for result in (timing, nbgpu.history(), nbgpu.memory()):
        picture = result.plot()
        assert picture.figure.axes[0].has_data()
        assert picture.png.startswith(b"\x89PNG")


def test_the_panel_and_use_steer_each_other(panel):
    panel._choice.value = "cpu:wave64"
    assert kernel(SAXPY)[1, 1](1, ones(), ones(), 1).device == "cpu:wave64"
    nbgpu.use("cpu")
    deadline = time.monotonic() + 30
    while panel._choice.value != "cpu" and time.monotonic() < deadline:
        time.sleep(0.05)
    assert panel._choice.value == "cpu"
    assert nbgpu.panel() is panel


def test_the_panel_has_static_forms_in_which_names_stay_text(panel, monkeypatch):
    monkeypatch.setattr(context.current(), "variables", {HOSTILE: nbgpu.zeros(1 << 22)})
    context.current().log.record(activity.Record("launch", HOSTILE, "cuda", "cpu", True, 0, 1, 1, 0.1, 1))
    bundle = panel._repr_mimebundle_()
    assert bundle["text/plain"].count(HOSTILE) >= 3
    assert "&lt;img" in bundle["text/html"]
    assert not [word for word in ("<img", "<style", "<svg", "var(") if word in bundle["text/html"]]
    assert "application/json" not in bundle
