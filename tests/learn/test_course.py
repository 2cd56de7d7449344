"""The lessons in a real kernel, their exercises, and the grader."""

import contextlib
import os
import re
import threading

import nbformat
import numpy as np
import psutil
import pytest

import nbgpu
from nbgpu.learn import Exercise, exercises
from tests.support import course
from tests.support.helpers import ROOT, kernel, require

EXERCISES = {exercise.name: (exercise.starter, exercise.solution) for exercise in course.exercises()}
# A typical slip in each solution, and what the grader should say about it.
SLIPS = {
    "square": ("if (i < n) ", "", "past the end"),
    "mirror": ("width - 1 - column", "width - column", "past the end"),
    "halve": ("gridDim.x * blockDim.x", "blockDim.x", "race|same"),
    "brighten": ("column < width", "column < height", "past the end|never wrote"),
    "transpose": ("[32][33]", "[32][32]", "bank conflicts"),
    "clamp01": ("device, n * sizeof(float), hipMemcpyDeviceToHost", "device, n, hipMemcpyDeviceToHost", "should print"),
    "count_positive": ("__popcll", "__popc", "warps of 64"),
    "lengths": ("length(vload3(i, points))", "length(((__global const float3*)points)[i])", "past the end"),
    "block_max": ("-INFINITY", "0", "is 0, and should be -"),
    "row_sums": ("float sum = 0, excess = 0;", "auto sum = 0.0, excess = 0.0;", "without `double`. Line 6"),
    "highest_bit": ("31 - __clz(x[i])", "x[i] ? (int)log2f(x[i]) : -1", "should be"),
    "diffuse": ("    barrier(CLK_LOCAL_MEM_FENCE);\n", "", "tile"),
    "layer": ("half, col_major", "half, row_major", "should be|past the end"),
    "column_sums": ("row * columns", "row * rows", r"should be.*\n.*came from 40 elements of `table`"),
    "total": (
        "if (t == 0) atomicAdd(sum, sums[0]);",
        "atomicAdd(sum, own);",
        "results are right.*queue at one address",
    ),
}


@contextlib.contextmanager
def like_binder():
    """On one core. Gives the most memory that the kernel and its children take."""
    us, peak, done = psutil.Process(), [0], threading.Event()

    def watch():
        while not done.wait(0.2):
            with contextlib.suppress(psutil.Error):
                peak[0] = max(peak[0], sum(child.memory_info().rss for child in set(us.children(True)) - before))

    before, cores = set(us.children(True)), os.sched_getaffinity(0)
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    os.sched_setaffinity(0, {sorted(cores)[worker % len(cores)]})
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()
        os.sched_setaffinity(0, cores)


@pytest.mark.course
@pytest.mark.parametrize(
    ("path", "device"),
    [(path, "cpu") for path in course.LESSONS]
    + [(path, "opencl:cpu") for path in course.LESSONS if re.search("opencl|capstone|playground", path.stem)],
    ids=lambda value: getattr(value, "stem", value),
)
def test_a_lesson_runs_alone_with_no_error_or_warning(path, device, tmp_path, monkeypatch):
    require(any(item.backend == "opencl" for item in nbgpu.devices()), "an OpenCL driver")
    monkeypatch.setenv("NBGPU_DEVICE", device)
    with like_binder() as peak:
        notebook = course.execute(path, tmp_path, and_back=device == "cpu")
    assert 0 < peak[0] < 2 << 30
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if "Warning" in output.get("text", "")]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", course.LESSONS, ids=lambda path: path.stem)
def test_a_stored_lesson_reads_well_in_a_static_viewer(path):
    notebook, text = nbformat.read(path, 4), path.read_text("utf-8")
    nbformat.validate(notebook)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    assert not [
        word for word in ("jupyter.widget", "nbgpu.panel+json", "<style", "<svg", str(ROOT), "/tmp/") if word in text
    ]
    assert all((path.parent / link).exists() for link in re.findall(r"\]\(([\w-]+\.ipynb)\)", text))


def grade(name, cell):
    magic, source = cell.split("\n", 1)
    return getattr(exercises, name).grade(nbgpu.compile(source, "hip" if " hip" in magic else None)[name], seed=3)


@pytest.mark.course
@pytest.mark.parametrize("name", SLIPS)
def test_the_solution_passes_and_the_starter_and_a_slip_do_not(name):
    (starter, solution), (right, wrong, complaint) = EXERCISES[name], SLIPS[name]
    assert grade(name, solution).problem == ""
    assert not grade(name, starter)
    assert right in solution
    slipped = grade(name, solution.replace(right, wrong))
    assert not slipped
    assert re.search(complaint, repr(slipped))


@pytest.mark.course
@pytest.mark.parametrize(
    ("name", "old", "new", "complaint"),
    [
        ("row_sums", "float sum = 0;", "auto sum = 0.0;", "without `double`. Line 5"),
        ("highest_bit", "out[i] = 0;", 'asm("bfind.u32 %0, %1;" : "=r"(out[i]) : "r"(x[i]));', "with no `asm`"),
        ("transpose", "= tile[x][y]", "= image[(top + x) * width + left + y]", "Go through the tile"),
    ],
)
def test_right_results_by_a_way_that_the_task_rules_out(name, old, new, complaint):
    assert complaint in grade(name, EXERCISES[name][0].replace(old, new)).problem


def test_a_time_limit_is_for_all_launches_and_a_slow_answer_keeps_the_rest_of_its_points():
    def host(kernel, x, n):
        for _ in range(2):
            kernel[-(-n // 256), 256](x, n)

    def task(time_limit):
        inputs, reference = lambda rng, n: {"x": rng.integers(0, 99, n, np.int32), "n": n}, lambda x, n: {"x": x + 2}
        options = dict(time_limit=time_limit, timed_size=1 << 16, gpu="T4", points=5, rule_points=2)
        return Exercise(inputs, reference, host=host, sizes=[300], **options)

    def answer(body):
        return kernel(f"__global__ void k(int* x, int n) {{ int i = blockIdx.x * 256 + threadIdx.x; {body} }}")

    parallel, serial = answer("if (i < n) x[i]++;"), answer("if (!i) for (; i < n; ++i) x[i]++;")
    once = parallel[256, 256].forecast(np.zeros(1 << 16, np.int32), 1 << 16, gpu="T4").seconds
    assert [task(times * once).grade(parallel).score for times in (2.1, 1.9)] == [5, 3]
    assert re.search("results are right.*estimate for the T4.*One warp has", task(3 * once).grade(serial).problem)
    assert task(3 * once).grade(answer("if (i < n && n < 1000) x[i]++;")).score == 0
    with pytest.raises(nbgpu.ArgumentError, match="go together"):
        Exercise(dict, dict, time_limit=1)


def test_no_lesson_has_an_output_widget():
    """nbclient 0.11 answers one on the socket that it is waiting on, and then sometimes misses the cell's end."""
    assert not [
        path.name for path in course.LESSONS if re.search(r"ipywidgets\.(interact|Output)", path.read_text("utf-8"))
    ]


def test_every_exercise_is_in_a_lesson_and_has_a_slip():
    assert (
        {name for name, item in vars(exercises).items() if isinstance(item, Exercise)} == set(EXERCISES) == set(SLIPS)
    )


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("if (i < n) b[i] = -a[i];", "Passed"),
        ("", "left `y` as it was"),
        ("if (i < n - 1) b[i] = -a[i];", r"`y\[999\]` is .* never wrote it"),
        ("if (i < n) b[i] = a[i] = -a[i];", "changed `x`"),
        ("if (i < n) b[i] = a[i] * warpSize / -32;", "warps of 64"),
        ("while (*(volatile float*)a < 9) {}", "timeout"),
    ],
)
def test_a_teachers_own_exercise(body, verdict):
    negate = Exercise(
        lambda rng, n: {"x": rng.random(n, np.float32), "y": rng.random(n, np.float32), "n": n},
        lambda x, y, n: {"y": -x},
        sizes=[1000],
        timeout=1 if verdict == "timeout" else 60,
    )
    answer = kernel(
        f"__global__ void k(float* a, float* b, int n) {{ int i = blockIdx.x * 256 + threadIdx.x; {body} }}"
    )
    result = negate.grade(answer)
    assert re.search(verdict, repr(result))
    assert result.ok == (verdict == "Passed")


def test_the_wrong_parameters_are_the_students_mistake_and_a_wrong_reference_the_teachers():
    assert "takes 1 argument" in exercises.square.grade(kernel("__global__ void k(int n) {}")).problem
    with pytest.raises(nbgpu.ArgumentError, match="keys x"):
        Exercise(lambda rng, n: {"x": np.zeros(n)}, lambda x: {"z": x}).grade(kernel("__global__ void k(double* x) {}"))
