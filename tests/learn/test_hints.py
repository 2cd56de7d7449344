"""A student who does just what the course says, in a real shell. Each step quotes the words that it follows."""

import io
import re

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
from IPython.utils.capture import capture_output

from tests.support import course

pytestmark = pytest.mark.course

INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
TO_DO = "// Your code here."
# For each exercise, the ways through its hint. A step is the hint's words, and the edits of the starter that they ask for.
WAYS = {
    "square": [
        ("Start from `saxpy`.", (TO_DO, f"{INDEX}\n    y[i] = x[i] * x[i];")),
        ("Which line keeps the spare threads of the last block out of the arrays?", ("y[i] =", "if (i < n) y[i] =")),
    ],
    "mirror": [
        (
            "Work out `column` and `row` as `who` does,",
            (TO_DO, f"int column = blockIdx.x * blockDim.x + threadIdx.x;\nint row = blockIdx.y * blockDim.y + threadIdx.y;\n{TO_DO}"),
        ),
        ("and guard both.", (TO_DO, f"if (column < width && row < height) {TO_DO}")),
        ("Column 0 comes from column `width - 1`.", (TO_DO, "out[row * width + column] = image[row * width + width - 1 - column];")),
    ],
    "halve": [
        ("Turn the `if` into a loop.", ("if (i < n)", "for (; i < n; STEP)")),
        ("Each thread steps on by the size of the whole grid.", ("STEP", "i += gridDim.x * blockDim.x")),
        ("This is called a *grid-stride loop*.",),
    ],
    "brighten": [
        ("Neighbours in memory are in the same row.",),
        (
            "Which of `row` and `column` should come from `threadIdx.x`?",
            ("row = blockIdx.x", "column = blockIdx.x"),
            ("column = blockIdx.y", "row = blockIdx.y"),
        ),
    ],
    "transpose": [
        ("Each thread reads an element that another wrote.", ("    if (top + x", "    __syncthreads();\n    if (top + x")),
        (
            "As for the banks: if each row of the tile were one float longer, where would a column's elements lie?",
            ("[32][32]", "[32][33]"),
        ),
    ],
    "clamp01": [
        ("Change the header,", ("cuda_runtime.h", "hip/hip_runtime.h")),
        ("and write `hip` for `cuda`;", ("cuda", "hip")),
        ("two of the names are among the exceptions in the table.", ("hipMallocHost", "hipHostMalloc"), ("hipFreeHost", "hipHostFree")),
        ("And a copy's size is in bytes.", ("device, n, hip", "device, n * sizeof(float), hip")),
    ],
    "count_positive": [
        (
            "Three rows of the table apply.",
            ("% 32", "% warpSize"),
            ("unsigned votes", "unsigned long long votes"),
            ("__popc(", "__popcll("),
        )
    ],
    "lengths": [
        ("You need `__kernel`,", ("__global__", "__kernel")),
        ("`__global`,", ("(const", "(__global const"), (" float* out", " __global float* out")),
        ("`get_global_id(0)`,", (INDEX, "int i = get_global_id(0);")),
        ("and `vload3` on a plain `float*`.", ("float3* points", "float* points"), ("points[i]", "vload3(i, points)")),
        ("OpenCL's maths functions have no `f` at the end,", ("sqrtf", "sqrt")),
        "It passes here too.",
        ("and it has a `length` for vectors.", ("sqrt(p.x * p.x + p.y * p.y + p.z * p.z)", "length(p)")),
    ],
    "block_max": [
        (
            "The last parameter becomes an `extern __shared__` array inside the kernel.",
            (", __local float* best) {", ") {\n    extern __shared__ float best[];"),
        ),
        ("The address spaces go,", ("__global ", "")),
        ("and the barrier is `__syncthreads()`.", ("barrier(CLK_LOCAL_MEM_FENCE)", "__syncthreads()")),
        (
            "[Lesson 3](03-threads-and-blocks.ipynb) has the table of the other names.",
            ("__kernel", "__global__"),
            ("get_local_id(0)", "threadIdx.x"),
            ("get_group_id(0)", "blockIdx.x"),
            ("get_local_size(0)", "blockDim.x"),
            ("get_global_id(0)", "blockIdx.x * blockDim.x + threadIdx.x"),
        ),
    ],
    "row_sums": [
        (
            "After `next = sum + term`, the expression `(next - sum) - term` is what the rounding added.",
            ("sum += x[row * columns + k];", "{\nfloat term = x[row * columns + k], next = sum + term;\nKEEP (next - sum) - term;\nsum = next;\n}"),
        ),
        (
            "Keep it, and take it off the next term.",
            ("float sum = 0;", "float sum = 0, added = 0;"),
            ("KEEP", "added ="),
            ("+ k], next", "+ k] - added, next"),
        ),
        ("This is *Kahan summation*.",),
        "It passes here too.",
        "Start again.",
        ("(Here, adding the small numbers first would work too.)", ("k = 0; k < columns; ++k", "k = columns - 1; k >= 0; --k")),
    ],
    "highest_bit": [
        ("`__clz(x)` counts the zeros above the highest bit that is set, and is 32 for 0.", ("= 0;", "= 31 - __clz(x[i]);")),
        ("A logarithm is tempting, but a `float` cannot hold every 32-bit number.",),
    ],
    "layer": [
        (
            "The rows of `weights` are the columns of its transpose, and a fragment can be `col_major`.",
            (
                TO_DO,
                f"""fragment<matrix_a, 16, 16, 16, half, row_major> p;
                fragment<matrix_b, 16, 16, 16, half, col_major> q;
                for (int start = 0; start < inputs; start += 16) {{
                    load_matrix_sync(p, x + top * inputs + start, inputs);
                    load_matrix_sync(q, weights + left * inputs + start, inputs);
                    mma_sync(sums, p, q, sums);
                }}
                {TO_DO}""",
            ),
        ),
        (
            "To do one thing to every element you need not know where each is: a lane has its own in `sums.x[0]` to "
            "`sums.x[sums.num_elements - 1]`.",
            (TO_DO, "for (int i = 0; i <= sums.num_elements - 1; ++i) sums.x[i] = max(sums.x[i], 0.0f);"),
        ),
    ],
    "column_sums": [
        (
            "Each pass of the second loop reads what other threads wrote just before, so it must start with a barrier.",
            ("if (t < step)", "__syncthreads();\n        if (t < step)"),
        ),
        ("Then look at the inputs of the worst element: they should all be in one column.",),
        ("A row of the table has `columns` elements.", ("row * rows", "row * columns")),
    ],
    "total": [
        (
            "Let each thread add up its share in a variable, with a loop that strides over the grid.",
            ("if (blockIdx.x == 0 && threadIdx.x == 0)", "float own = 0;"),
            ("i = 0; i < n; ++i) *sum += x[i];", f"i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) own += x[i];\n{TO_DO}"),
        ),
        ("An `atomicAdd` to `sum` from every thread would be right, but they would all queue at one address.",),
        (
            "Add up within the block first.",
            (
                TO_DO,
                """__shared__ float of_block;
                if (threadIdx.x == 0) of_block = 0;
                __syncthreads();
                atomicAdd(&of_block, own);
                __syncthreads();
                if (threadIdx.x == 0) atomicAdd(sum, of_block);""",
            ),
        ),
    ],
}  # fmt: skip
EXERCISES = {exercise.name: exercise for exercise in course.exercises()}


def run(shell, cell):
    """Its value, and all that it showed."""
    with capture_output() as captured:
        result = shell.run_cell(cell)
    result.raise_error()
    return result.result, captured.stdout + "".join(output.data["text/plain"] for output in captured.outputs)


def run_lesson(shell, number, *having):
    """Runs its first cell and those with these texts. Gives all its cells."""
    [path] = [path for path in course.LESSONS if path.name.startswith(number)]
    cells = nbformat.read(path, 4).cells
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    for text in ("%load_ext", *having):
        run(shell, next(cell for cell in code if text in cell))
    return [cell.source for cell in cells]


def edited(text, *edits):
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return text


def test_every_hint_is_followed_whole():
    assert {*WAYS, "diffuse"} == set(EXERCISES)
    for name, steps in WAYS.items():
        assert " ".join(step[0] for step in steps if isinstance(step, tuple)) == " ".join(EXERCISES[name].hint.split())


@pytest.mark.parametrize("name", WAYS)
def test_the_hint_leads_to_a_pass(name, shell):
    exercise = EXERCISES[name]
    run_lesson(shell, exercise.lesson.name)
    cell = exercise.starter
    for step in (*WAYS[name], "It passes."):
        if isinstance(step, tuple):
            cell = edited(cell, *step[1:])
        elif step == "Start again.":
            cell = exercise.starter
        else:
            run(shell, cell)
            assert run(shell, exercise.grading)[0]


def test_the_capstones_hint_leads_to_a_pass(shell, monkeypatch):
    exercise, new_cells = EXERCISES["diffuse"], []
    monkeypatch.setattr(shell, "set_next_input", lambda text, replace=False: new_cells.append(text))
    run_lesson(shell, "12", "void diffuse")
    check, to_port, to_grade = re.search(
        r"(?s)```python\n(.*?)```.*`(%port.*?)`.*`(exercises.*?)`", exercise.hint
    ).groups()
    assert "uninitialized" in {finding.kind for finding in run(shell, check)[0].errors}

    assert "No thread may return before the barrier" in exercise.hint
    guard, barrier = "    if (column >= width || row >= height) return;\n", "    __syncthreads();\n"
    run(shell, edited(exercise.starter, (guard, ""), (barrier, barrier + guard)))
    assert not run(shell, check)[0].findings

    run(shell, to_port)
    run(shell, *new_cells)
    assert run(shell, to_grade)[0]
    # Whoever runs the lesson's own cell again is sent the same way.
    assert f"grade({re.search(r'grade `(.*)`', run(shell, exercise.grading)[0].problem)[1]})" in to_grade


def test_lesson_3_the_launch_that_the_fault_names_works(shell):
    cells = run_lesson(shell, "03", "void who", "who[(3, 2)")
    shown = run(shell, next(cell for cell in cells if "[(2, 3), (3, 4)]" in cell))[1]
    launch = re.search(r"help:.*`(?:who)?\.?(over\(.*\)|\[.*\])`", shown)[1]
    block, thread = np.full((2, 6, 12), -1, np.int32)
    shell.ev(f"who{'.' * launch.startswith('over')}{launch}")(block, thread, 12)
    assert block.min() == thread.min() == 0


def test_lesson_4_says_how_its_exercise_is_launched(shell):
    cells = run_lesson(shell, "04", "void brighten")
    launch = re.search(r"launches it with `(.*?)`, where `side` is the larger", "".join(cells))[1]
    theirs = shell.ev("exercises.brighten.launch(brighten, (70, 45))")
    ours = shell.ev(f"(lambda side: brighten{launch})(70)")
    first, second = (each(*np.ones((2, 45, 70), np.float32), 70, 45) for each in (ours, theirs))
    assert (first.grid, first.block) == (second.grid, second.block)


def test_lesson_9_shows_operators_in_cuda_and_none_in_hip(shell):
    cells = run_lesson(shell, "09", "void fade")
    cuda, hip = (
        run(shell, next(cell for cell in cells if text in cell))[1] for text in ("%port fade cuda", '"hip").source')
    )
    assert (cuda.count("float4 operator"), hip.count("operator")) == (3, 0)


def test_lesson_11s_guard_ports_to_code_that_runs_on_64_lanes(shell):
    cells = run_lesson(shell, "11", "#if __CUDA_ARCH__")
    assert shell.user_ns["port"]
    assert run(shell, next(cell for cell in cells if "nbgpu.compare" in cell))[0]


def test_the_capstone_compares_after_tuning_and_its_sliders_draw_what_is_there(shell):
    cells = run_lesson(
        shell, "12", "void react", "def reference", "times = {}", "assert result", "def simulate", "def slider"
    )

    def colours(feed, kill):
        for slider, value in zip(shell.user_ns["sliders"], (feed, kill), strict=False):
            assert slider.min <= value <= slider.max
            slider.value = value
        return len(np.unique(plt.imread(io.BytesIO(shell.user_ns["picture"].value)).reshape(-1, 4), axis=0))

    assert (
        colours(*map(float, re.search(r"a feed of ([\d.]+) with a kill of ([\d.]+),", "".join(cells)).groups())) > 100
    )
    assert "a feed of 0.02\nand a kill of 0.066, `v` dies out" in "".join(cells)
    assert colours(0.02, 0.066) == 1
    plt.close("all")


@pytest.mark.parametrize("target", ["cuda", "hip"])
def test_the_playground_ports_to_each_language_that_it_names(target, shell):
    cells = run_lesson(shell, "playground", "void blur", "kernel = blur")
    assert f'`"{target}"`' in "".join(cells)
    run(shell, edited(next(cell for cell in cells if "nbgpu.port(" in cell), ('"opencl"', f'"{target}"')))
    assert run(shell, next(cell for cell in cells if "nbgpu.compare(" in cell))[0]
