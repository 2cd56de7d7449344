"""What passes here passes there: our verdict on short sources, held against nvcc's and hipRTC's."""

import re
import subprocess

import pytest

import nbgpu
from tests.frontends.verdicts import BOTH, ONLY_CUDA
from tests.support import vendors
from tests.support.helpers import require

pytestmark = pytest.mark.vendor

# What each of their verdicts allows of ours. Code that they refuse may run here, but not without a word.
ALLOWED = {"refuses": {"refuses", "warns"}, "warns": {"warns", "is silent"}, "is silent": {"is silent"}}
# nvcc only warns of these, and the result is wrong.
MUST_BE_TOLD = {"host reads a device variable", "host writes a constant"}

# Where we differ from hipRTC, and why.
UNLIKE_HIPRTC = {
    "variadic kernel": ("is silent", "refuses"),  # No launch could pass it the further arguments.
    "new and delete": ("refuses", "is silent"),  # hipcc has these, and nbgpu supplies them to hipRTC.
}


def ours(source, language):
    try:
        said = nbgpu.compile(source, language).warnings
    except nbgpu.CompileError as error:
        return "refuses", str(error)
    return "warns" if said else "is silent", "\n".join(map(str, said))


def verdict(ok, log):
    return "refuses" if not ok else "warns" if re.search(r"\bwarning\b", log) else "is silent"


def test_there_are_enough():
    assert len(BOTH | ONLY_CUDA) >= 60


@pytest.mark.parametrize("name", BOTH | ONLY_CUDA)
def test_against_nvcc(name, tmp_path):
    require((vendors.NVCC / "nvcc").exists(), "nvcc (run `make .nvcc`)")
    source = (BOTH | ONLY_CUDA)[name]
    (tmp_path / "k.cu").write_text(source)
    output = "-c" if "int f(float*" in source else "-ptx"  # Only host code needs the whole of it.
    result = subprocess.run(
        [vendors.NVCC / "nvcc", output, "k.cu"], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    theirs, (own, said) = verdict(not result.returncode, result.stderr), ours(source, "cuda")
    assert own in ({"warns"} if name in MUST_BE_TOLD else ALLOWED[theirs]), f"nvcc {theirs}: {result.stderr}\n{said}"


@pytest.mark.parametrize("name", BOTH)
def test_against_hiprtc(name):
    result = vendors.run_compiler("hip", BOTH[name], ["-std=c++17", "--offload-arch=gfx90a"])
    theirs, (own, said) = verdict(result.ok, result.log), ours(BOTH[name], "hip")
    assert (theirs, own) == UNLIKE_HIPRTC[name] if name in UNLIKE_HIPRTC else own in ALLOWED[theirs], (
        f"hipRTC {theirs}: {result.log}\n{said}"
    )
