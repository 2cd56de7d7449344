"""The lessons. `make notebooks` runs this module, which stores fresh outputs in them for static viewers."""

import os
import re
import shlex
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import nbformat
from nbclient import NotebookClient

from tests.support.helpers import ROOT

LESSONS = sorted((ROOT / "notebooks").glob("*.ipynb"))
PROGRESS = r"\d+ of \d+ \w+ \||\A\s+\Z"
LIVE = "application/vnd.jupyter.widget-view+json", "application/vnd.nbgpu.panel+json"


def execute(path, folder, and_back=False):
    """`and_back` then runs its cells again from the last to the first, as a reader who goes back might."""
    notebook = nbformat.read(path, 4)
    again = [cell.source for cell in notebook.cells[::-1] if cell.cell_type == "code" and and_back]
    notebook.cells += map(nbformat.v4.new_code_cell, again)
    options = dict(timeout=600, resources={"metadata": {"path": folder}}, record_timing=False, coalesce_streams=True)
    return NotebookClient(notebook, **options).execute()


class Exercise(NamedTuple):
    name: str
    lesson: Path
    starter: str
    grading: str
    hint: str
    solution: str


def exercises():
    for path in LESSONS:
        cells = nbformat.read(path, 4).cells
        for number, cell in enumerate(cells):
            if "exercise" in cell.metadata.get("tags", ()):
                grading, folded = cells[number + 1].source, cells[number + 2].source
                found = re.search(r"(?s)Hint</summary>(.*?)</details>.*Solution.*?```cpp\n(.*?)```", folded)
                yield Exercise(re.match(r"exercises\.(\w+)", grading)[1], path, cell.source, grading, *found.groups())


def refresh(path, folder):
    """A saved widget shows an error in JupyterLab, so only its static form is kept. Progress bars and paths go too."""
    notebook = execute(path, folder)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.outputs = [output for output in cell.outputs if not re.search(PROGRESS, output.get("text", ""))]
        for output in cell.outputs:
            for kind in LIVE:
                output.get("data", {}).pop(kind, None)
        if "ipywidgets.VBox" in cell.source:
            cell.outputs = []
    notebook.metadata.pop("widgets", None)
    notebook.metadata.language_info = {"name": "python"}
    text = nbformat.writes(notebook).replace(shlex.quote(sys.executable), "python")
    path.write_text(text.replace(os.environ["NBGPU_CACHE_DIR"], "~/.cache/nbgpu") + "\n", "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(NBGPU_CACHE_DIR=f"{scratch}/cache", NBGPU_DEVICE="cpu")
        for lesson in LESSONS:
            if lesson.stem.startswith(tuple(sys.argv[1:]) or ""):
                print(lesson.name, flush=True)
                refresh(lesson, scratch)
