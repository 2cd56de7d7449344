"""docs/teaching.md, word for word: its exercise tells wrong answers from right, and its recipe works in nbgrader."""

import os
import re
import sqlite3
import subprocess
import sys

import nbformat
import pytest

from tests.support.helpers import ROOT, SAXPY, kernel, require

BLOCKS = re.findall(r"(?s)```\w+\n(.*?)```", (ROOT / "docs/teaching.md").read_text("utf-8"))
NBGRADER = ROOT / ".vendors-nbgrader"
BODY = "if (i < n) y[i] += a * x[i];"


def block(text):
    return next(block for block in BLOCKS if text in block).strip()


@pytest.mark.parametrize(
    "body",
    [
        BODY,
        "if (i < n) y[i] += 2 * x[i];",
        "if (i < n) y[i] += (int)a * x[i];",
        "if (i < n) y[i] = a * x[i];",
        "if (i < n) y[i] += a * fabsf(x[i]);",
        "if (i <= n) y[i] += a * x[i];",
    ],
)
def test_only_a_right_answer_passes_the_example(body):
    exec(block("task = "), variables := {})
    assert variables["task"].grade(kernel(SAXPY.replace(BODY, body))).score == (4 if body == BODY else 0)


def cell(name, source, points=None, solution=False):
    marks = dict(grade_id=name, grade=points is not None, solution=solution, locked=not solution, schema_version=3)
    return nbformat.v4.new_code_cell(source, metadata={"nbgrader": marks | ({"points": points} if points else {})})


def assignment():
    ruled = "import dataclasses\nreduction = dataclasses.replace(reduction, rule_points=2, rule=lambda first, _: "
    ruled += '"Use shared memory." * ("__shared__" not in first.module.source))'
    cells = [
        cell("set-up", "\n".join(["%load_ext nbgpu", block("task = "), block("def host"), ruled])),
        cell("saxpy", "%%kernel\n" + SAXPY.replace(BODY, f"// BEGIN SOLUTION\n{BODY}\n// END SOLUTION"), solution=True),
        cell("all-or-none", block("assert task.grade"), points=4),
        cell("reduction", block("BEGIN SOLUTION"), solution=True),
        cell("partly", block("grade.score"), points=6),
    ]
    spec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": spec})


@pytest.mark.course
def test_the_recipe_for_nbgrader(tmp_path):
    require(NBGRADER.exists(), "nbgrader (run `make .vendors-nbgrader`)")

    def nbgrader(*words):
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(NBGRADER)]))
        own = {"PYTHONPATH": path, "JUPYTER_CONFIG_DIR": str(tmp_path), "JUPYTER_RUNTIME_DIR": str(tmp_path)}
        own["PATH"] = os.pathsep.join([os.environ["PATH"], str(NBGRADER / "bin")])  # It runs alembic.
        subprocess.run([sys.executable, "-m", "nbgrader", *words], cwd=tmp_path, env=os.environ | own, check=True)

    def write(notebook, folder):
        (tmp_path / folder / "gpu").mkdir(parents=True)
        nbformat.write(notebook, tmp_path / folder / "gpu/task.ipynb")

    def read(folder):
        return nbformat.read(tmp_path / folder / "gpu/task.ipynb", 4)

    (tmp_path / "nbgrader_config.py").write_text(block("code_stub"))
    write(assignment(), "source")
    nbgrader("generate_assignment", "gpu")
    assert not re.search(r"y\[i\] \+=|atomicAdd", "".join(cell.source for cell in read("release").cells))

    slowly = "if (threadIdx.x == 0) { int s = 0; for (int i = blockIdx.x * 64; i < min(n, blockIdx.x * 64 + 64); ++i) s += x[i]; sums[blockIdx.x] = s; }"
    quickly, total = re.findall(r"(?s)BEGIN SOLUTION(.*?)// END", block("BEGIN SOLUTION"))
    students = {"right": [BODY, quickly, total], "partly": [BODY.replace("a *", "2 *"), slowly, total], "idle": []}
    for student, answers in students.items():
        notebook = read("release")
        for answer, number in zip(answers, (1, 3, 3), strict=False):
            notebook.cells[number].source = re.sub(
                "# // Your code here.", answer, notebook.cells[number].source, count=1
            )
        write(notebook, f"submitted/{student}")
    nbgrader("autograde", "gpu")

    query = """select student_id, base_cell.name, auto_score from grade join base_cell on base_cell.id = cell_id
        join submitted_notebook on submitted_notebook.id = grade.notebook_id
        join submitted_assignment on submitted_assignment.id = submitted_notebook.assignment_id"""
    gradebook = sqlite3.connect(tmp_path / "gradebook.db")
    scores = {(student, name): score for student, name, score in gradebook.execute(query)}
    gradebook.close()
    assert [[scores[student, name] for name in ("all-or-none", "partly")] for student in students] == [
        [4, 6],
        [0, 4],
        [0, 0],
    ]
    assert "and should be" in read("autograded/partly").cells[2].outputs[0].evalue
    assert "warning" not in str(read("autograded/idle").cells[1].outputs)  # The stub compiles.
