"""Each way of installing runs the README's examples, outside the checkout and with no compiler to be found."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT

pytestmark = pytest.mark.install

COLAB = [
    "ipython==7.34.0",
    "ipywidgets==7.7.1",
    "numba==0.61.*",
    "numpy==2.0.2",
    "matplotlib==3.10.0",
    "cupy-cuda12x==14.*",
]

RUN_CELLS = """
import json, shutil, sys
from IPython.core.interactiveshell import InteractiveShell
import nbgpu
assert nbgpu.__file__.startswith(sys.prefix)
assert not any(map(shutil.which, ["cc", "gcc", "clang", "ld", "nvcc"]))
shell = InteractiveShell.instance()
for cell in json.load(sys.stdin):
    shell.run_cell(cell).raise_error()
assert "saxpy" in nbgpu.panel()._repr_mimebundle_()["text/html"]
stepper = shell.ev("launch.trace(2.0, x, y, 1000).stepper()")
stepper.widget.children[-1].children[-1].children[1].index = 5  # A click on y[5].
assert "thread (5, 0, 0)" in stepper._repr_html_()
"""


def from_a_wheel(folder):
    """Built from a source distribution, which shows that this is whole too."""
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True, capture_output=True)
    [wheel] = folder.glob("*-py3-none-any.whl")
    return str(wheel)


def versions(scripts):
    return set(subprocess.check_output([scripts / "python", "-m", "pip", "freeze"], text=True).splitlines())


@pytest.mark.parametrize(
    ("requirement", "already"),
    [(from_a_wheel, []), (lambda _: f"git+{ROOT.as_uri()}", COLAB)],
    ids=["wheel", "git-colab"],
)
def test_install(requirement, already, tmp_path):
    scripts = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    subprocess.run([sys.executable, "-m", "venv", scripts.parent], check=True)
    if already:
        subprocess.run([scripts / "python", "-m", "pip", "install", "--quiet", *already], check=True)
    frozen = versions(scripts)
    subprocess.run([scripts / "python", "-m", "pip", "install", "--quiet", requirement(tmp_path)], check=True)
    cells = re.findall(r"```(?:python|cpp)\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    environment = {"PATH": str(scripts), "HOME": str(tmp_path), "SYSTEMROOT": os.environ.get("SYSTEMROOT", "")}
    result = subprocess.run(
        [scripts / "python", "-c", RUN_CELLS],
        input=json.dumps(cells),
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "saxpy on cpu: grid 4, block 256" in result.stdout
    assert "[1. 3. 5. 7.]" in result.stdout

    [installed] = scripts.parent.glob("**/site-packages/nbgpu")
    wanted = {path.relative_to(ROOT / "nbgpu") for path in (ROOT / "nbgpu").rglob("*.*") if path.suffix != ".pyc"}
    assert not [path for path in wanted if not (installed / path).exists()]
    assert (scripts.parent / "share/jupyter/labextensions/nbgpu/static/highlight.js").is_file()
    assert "ran a test kernel" in subprocess.check_output([scripts / "nbgpu", "doctor"], env=environment, text=True)
    if not already:
        report = subprocess.check_output(
            [scripts / "nbgpu", "selftest", "-d", "cpu"], env=environment, text=True, cwd=tmp_path
        )
        assert report.startswith("nbgpu selftest: passed on 1 device")
        assert "not applicable" not in report
    assert not frozen - versions(scripts), "the install changed a package that was there"
    shutil.rmtree(scripts.parent)  # Half a gigabyte, which pytest would keep.
