"""A missing wait is found with both its lines in CUDA, HIP and OpenCL, and the mended twin is clean."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

import pytest

import nbgpu
from tests.support.helpers import needs_programs

pytestmark = needs_programs

FOLDER = Path(__file__).parent / "streams"


@functools.cache
def text_of(language):
    """The HIP is the CUDA with its names changed, so it has the same lines."""
    text = (FOLDER / ("waits.c" if language == "opencl" else "waits.cu")).read_text()
    if language == "hip":
        names = {
            "<cublas_v2.h>": "<hipblas/hipblas.h>",
            "cublas": "hipblas",
            "CUBLAS": "HIPBLAS",
            "cuda(?=[A-Z])": "hip",
        }
        for old, new in names.items():
            text = re.sub(old, new, text)
    return text


class Case(NamedTuple):
    language: str
    name: str
    words: list
    lines: tuple
    """The earlier and the later."""
    mend: list
    """Its calls."""

    def __str__(self):
        return f"{self.language}-{self.name}"


def cases_of(language):
    text = text_of(language)
    for found in re.finditer(r"(?ms)^    CASE\((\w+)\) (?:\{(?: // ([\w ]+))?\n.*?^    \}|[^\n]*)", text):
        lines = []
        for mark in re.finditer(r"// (?:first|second)(?: in (\w+))?", found[0]):
            place = text.index(f"// {mark[1]}") if mark[1] else found.start() + mark.start()
            lines.append(text.count("\n", 0, place) + 1)
        mend, words = re.search(r"MEND\((.*)\)", found[0]), (found[2] or "").split()
        is_clean = language == "hip" and "cuda" in words
        yield Case(language, found[1], words, () if is_clean else tuple(lines), mend[1].split("; ") if mend else [])


def run(case, *more, check):
    try:
        return nbgpu.run(text_of(case.language), [case.name, *more], check=check, timeout=120)
    except nbgpu.KernelFault as fault:
        assert fault.code == "unsynchronized"  # noqa: PT017
        return fault.run


CASES = [case for language in ("cuda", "hip", "opencl") for case in cases_of(language)]
# Their remedies are in words, or another is the shorter.
OTHER_REMEDY = {"graph_lacks_an_edge", "streams_per_thread"}


def each(cases):
    marked = [pytest.param(case, marks=[pytest.mark.sweep] * (case.language == "hip")) for case in cases]
    return pytest.mark.parametrize("case", marked, ids=str)


def test_the_table_has_been_read():
    assert {case.language for case in CASES if case.lines} == {"cuda", "hip", "opencl"}
    assert len({case.name for case in CASES if len(case.lines) == 2 and case.mend}) >= 40
    assert len([case for case in CASES if not case.lines]) >= 30


@each(case for case in CASES if case.lines)
def test_a_missing_wait_is_found_and_its_remedy_mends_it(case):
    faulty, mended, plain = run(case, check=True), run(case, "mended", check=True), run(case, check=False)
    [finding] = faulty.findings
    assert (finding.kind, finding.other_line, finding.line) == ("unsynchronized", *case.lines)
    assert finding.severity == ("warning" if "warning" in case.words else "error")
    assert mended.findings == []
    for call in case.mend if case.name not in OTHER_REMEDY else ():
        assert call.replace("(1, &done)", "") in finding.help

    assert faulty.stdout == mended.stdout == plain.stdout
    assert plain.ok
    found = [(warning.other_line, warning.line, warning.severity) for warning in plain.findings]
    assert found == [(*case.lines, "warning")] * ("plain" in case.words)


@each(case for case in CASES if not case.lines)
def test_ordered_work_and_work_on_other_bytes_is_clean(case):
    checked, plain = run(case, check=True), run(case, check=False)
    assert checked.findings == plain.findings == []
    assert checked.stdout == plain.stdout != ""


TWO_THREADS = """#include <pthread.h>
__global__ void fill(float *x) { x[threadIdx.x] = 1; }
float *a;
void *launch(void *) { return fill<<<1, 32>>>(a), nullptr; }
int main() {
    pthread_t thread;
    cudaMalloc(&a, 128);
    pthread_create(&thread, nullptr, launch, nullptr), pthread_join(thread, nullptr);
    fill<<<1, 32>>>(a);
    cudaDeviceSynchronize();
}"""


@pytest.mark.parametrize(("style", "lines"), [("legacy", []), ("per-thread", [(4, 9)])])
def test_the_flag_gives_each_thread_a_default_stream(style, lines):
    findings = nbgpu.run(TWO_THREADS, flags=["--default-stream", style]).findings
    assert [(finding.other_line, finding.line) for finding in findings] == lines


FORKED_CAPTURE = """__global__ void nothing() {}
int main(int argc, char **) {
    cudaStream_t s, t;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaStreamCreate(&s), cudaStreamCreate(&t), cudaEventCreate(&event);
    cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
    cudaEventRecord(event, s), cudaStreamWaitEvent(t, event);
    nothing<<<1, 1, 0, t>>>();
    if (argc > 1) cudaEventRecord(event, t), cudaStreamWaitEvent(s, event);
    cudaStreamEndCapture(s, &graph);
}"""


def test_a_capture_has_to_join_its_streams():
    [finding] = nbgpu.run(FORKED_CAPTURE).findings
    assert (finding.kind, finding.line, finding.severity) == ("unsynchronized", 11, "warning")
    assert "line 9" in finding.headline
    assert nbgpu.run(FORKED_CAPTURE, ["joined"]).findings == []


def test_another_error_in_a_kernel_does_not_hide_its_missing_wait():
    source = """__global__ void twice(float *x) { x[threadIdx.x] *= 2; }
    int main() {
        float *unwritten;
        cudaStream_t s, t;
        cudaMalloc(&unwritten, 128), cudaStreamCreate(&s), cudaStreamCreate(&t);
        twice<<<1, 32, 0, s>>>(unwritten);
        twice<<<1, 32, 0, t>>>(unwritten);
    }"""
    with pytest.raises(nbgpu.KernelFault) as raised:
        nbgpu.run(source, check=True)
    assert [finding.kind for finding in raised.value.findings] == ["uninitialized", "unsynchronized"]
