"""The vendors' own compilers, which need no GPU. `make .vendors` installs them; tests that use them are marked `vendor`."""

import functools
import os
import pickle
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from nbgpu.frontends.vendor import rtc
from tests.support.helpers import ROOT, python, require

FOLDER = Path(os.environ.get("NBGPU_TEST_VENDORS") or ROOT / ".vendors")
CUDA, CUDA_12, ROCM, HIP = (FOLDER / name for name in ("cuda", "cuda12", "rocm", "hip"))
"""The extras `cuda13`, `cuda12` with Colab's versions, and `rocm`; and what stands for the system's ROCm."""
NVCC = ROOT / ".nvcc/nvidia/cu13/bin"
TARGETS = {"sm_75": "cuda", "gfx90a": "hip", "gfx1100": "hip"}


class Compiled(NamedTuple):
    binary: bytes | None
    log: str
    mangled: dict

    @property
    def ok(self):
        return self.binary is not None


def installed(folder, *before):
    """The environment of a Python that has the packages of `folder` as if pip had put them in its site-packages."""
    require(folder.is_dir(), f"{folder} (run `make .vendors`)")
    path = [Path(__file__).with_name("site"), *before, folder, ROOT]
    return {"PYTHONPATH": os.pathsep.join(map(str, path)), "NBGPU_TEST_SITE": str(folder)}


@functools.cache
def cuda_includes(folder=CUDA):
    """Those that nbgpu finds there. A toolkit of this machine's must not make up for what the extra lacks."""
    script = "import cupy; from nbgpu.backends.cupy import probe; print(*probe._cuda_headers(cupy), sep='\\n')"
    found = map(Path, python(script, **installed(folder)).splitlines())
    return [path for path in found if path.is_relative_to(folder)]


def run_compiler(language, source, options, names=(), headers=None, cuda=CUDA):
    """Exactly this source, with exactly these options."""
    if language == "cuda":
        libraries = sorted(cuda.glob("nvidia/*/lib/libnvrtc-builtins.so.*"))[:1]
        libraries += cuda.glob("nvidia/*/lib/libnvrtc.so.1?")
        calls = "nvrtc", "CUBIN"
    else:
        libraries, calls = list(HIP.glob("lib/libhiprtc.so.6")), ("hiprtc", "Code")
    require(libraries, f"{calls[0]} (run `make .vendors`)")
    request = pickle.dumps((list(map(str, libraries)), *calls, source, list(options), list(names), headers or {}))
    result = subprocess.run(rtc.COMMAND, input=request, capture_output=True, timeout=300)
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    return Compiled(*pickle.loads(result.stdout))


def compile_for(target, source, names=()):
    """Compiles device code with nothing of nbgpu's added, and fails with the log if that cannot be done."""
    if TARGETS[target] == "cuda":
        options = [f"-arch={target}", *(f"-I{folder}" for folder in cuda_includes())]
    else:  # hipRTC has the runtime's headers built in, and no files of them.
        source = re.sub(r"(?m)^[ \t]*#[ \t]*include[ \t]*[<\"]hip/.*", "", source)
        options = [f"--offload-arch={target}", "-DHIP_ENABLE_WARP_SYNC_BUILTINS"]
    result = run_compiler(TARGETS[target], source, ["-std=c++17", *options], names)
    assert result.ok, result.log
    return result


def nvcc(*arguments):
    """Runs NVIDIA's compiler, and fails with its log if it does."""
    require((NVCC / "nvcc").exists(), "nvcc (run `make .nvcc`)")
    result = subprocess.run([NVCC / "nvcc", *arguments], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
