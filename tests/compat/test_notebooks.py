"""A notebook for each library, in a real kernel. They hold their own assertions."""

import os
from pathlib import Path

import pytest

from tests.support import course
from tests.support.helpers import ROOT, require

TORCH = ROOT / ".vendors-torch"


@pytest.mark.vendor
@pytest.mark.parametrize("library", ["numba", "pycuda", "cupy", "torch"])
def test_a_notebook_runs_with_one_line_added(library, tmp_path, monkeypatch, request):
    if library == "torch":
        require(TORCH.exists(), "PyTorch (run `make .vendors-torch`)")
        request.getfixturevalue("cxx_library")
        monkeypatch.setenv("PYTHONPATH", str(TORCH), prepend=os.pathsep)
    first, *rest = [
        cell
        for cell in course.execute(Path(__file__).parent / f"notebooks/{library}.ipynb", tmp_path).cells
        if cell.cell_type == "code"
    ]
    assert first.source.startswith("%load_ext nbgpu.compat")
    assert "stand-ins replace" in first.outputs[0].text
    assert any("assert" in cell.source and cell.execution_count for cell in rest)
