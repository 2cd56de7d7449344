"""What was written against a release keeps working. Each folder here is a release; 0.1.0 is commit df34875."""

import json
from pathlib import Path

import nbformat
import numpy as np
import pytest

import nbgpu
from tests.release import surface
from tests.support import course
from tests.support.helpers import SAXPY, python, require

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
LESSONS = {
    f"{release.name}-{name}": cells
    for release in RELEASES
    for name, cells in json.loads((release / "lessons.json").read_text("utf-8")).items()
}


def breaks(old, new):
    """Why a call that suited the parameters `old` may not suit `new`."""

    def spelled(parameter):
        return parameter.lstrip("*").replace(
            "stream=0", "stream=None"
        )  # Both mean the default stream, and both are taken.

    positional = [[spelled(each) for each in listed if each[0] != "*"] for listed in (old, new)]
    if positional[1][: len(positional[0])] != positional[0]:
        yield f"its positional parameters were {positional[0]}, and are {positional[1]}"
    yield from (f"it lacks {each}" for each in set(map(spelled, old)) - set(map(spelled, new)))
    yield from (f"it now needs {each}" for each in set(map(spelled, new)) - set(map(spelled, old)) if "=" not in each)


def test_a_break_is_noticed():
    assert not list(breaks(["a", "*b=1"], ["a", "c=2", "*b=1"]))
    for new in (["b=1", "a"], ["a"], ["a", "*b=2"], ["a", "*b=1", "*c"]):
        assert list(breaks(["a", "*b=1"], new))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_names_keywords_magics_and_flags_stay(release):
    today, problems = surface.describe(), []
    for owner, names in json.loads((release / "surface.json").read_text("utf-8")).items():
        for name, parameters in names.items():
            found = today.get(owner, {}).get(name)
            problems += [
                f"{owner} {name}: {why}" for why in (["it is gone"] if found is None else breaks(parameters, found))
            ]
    assert not problems


@pytest.mark.course
@pytest.mark.parametrize("name", LESSONS)
def test_a_released_lesson_runs_unchanged(name, tmp_path, monkeypatch):
    require(any(device.backend == "opencl" for device in nbgpu.devices()), "an OpenCL driver")
    monkeypatch.setenv("NBGPU_DEVICE", "cpu")
    cells = [nbformat.v4.new_code_cell(cell["source"], metadata={"tags": cell["tags"]}) for cell in LESSONS[name]]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "lesson.ipynb")
    outputs = [output for cell in course.execute(tmp_path / "lesson.ipynb", tmp_path).cells for output in cell.outputs]
    assert outputs
    assert not [output for output in outputs if "Warning" in output.get("text", "")]


def test_zero_is_still_the_default_stream():
    x = np.ones(4, np.float32)
    source = """
import numpy as np
@cuda.jit
def k(x):
    x[cuda.grid(1)] += 1
stream = cuda.stream()
there = cuda.to_device(np.ones(4, np.float32), stream=0)
k.forall(4, 4, 0, 0)(there)
k.on("cpu:wave64")[1, 4, stream](there)
assert list(there.copy_to_host(stream=0)) == [3] * 4 and int(stream) == 0
"""
    nbgpu.compile(source)
    nbgpu.compile(SAXPY)["saxpy"][1, 4, 0, 16](1, x, x, 4)
    assert list(x) == [2] * 4


def test_no_package_hides_a_public_function():
    script = """
        import importlib, pkgutil, types, nbgpu
        for found in pkgutil.iter_modules(nbgpu.__path__):
            if found.name != "__main__":
                importlib.import_module(f"nbgpu.{found.name}")
        importlib.import_module("nbgpu.panel.dashboard")
        print([name for name in nbgpu.__all__ if isinstance(getattr(nbgpu, name), types.ModuleType)])
    """
    assert python(script) == "[]\n"
