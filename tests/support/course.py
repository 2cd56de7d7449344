"""The lessons. `make notebooks` runs this module, which stores fresh outputs in them for static viewers."""

import os
import re
import shlex
import sys
import tempfile

import nbformat
from nbclient import NotebookClient

from tests.support.helpers import ROOT

LESSONS = sorted((ROOT / "notebooks").glob("*.ipynb"))
WIDGET = "application/vnd.jupyter.widget-view+json"


def execute(path, folder):
    notebook = nbformat.read(path, 4)
    options = dict(timeout=600, resources={"metadata": {"path": folder}}, record_timing=False)
    return NotebookClient(notebook, **options).execute()


def exercises():
    """The name, the starter and the solution of each."""
    for path in LESSONS:
        cells = nbformat.read(path, 4).cells
        for number, cell in enumerate(cells):
            if "exercise" in cell.metadata.get("tags", ()):
                name = re.match(r"exercises\.(\w+)", cells[number + 1].source)[1]
                yield name, cell.source, re.search(r"(?s)Solution.*?```cpp\n(.*?)```", cells[number + 2].source)[1]


def refresh(path, folder):
    """A saved widget shows an error in JupyterLab, so only its static form is kept. This machine's paths go too."""
    notebook = execute(path, folder)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        for output in cell.outputs:
            output.get("data", {}).pop(WIDGET, None)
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
