"""The vendors' own compilers, which need no GPU. `make .vendors` installs them; tests that use them are marked `vendor`."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.support.helpers import ROOT, require

FOLDER = Path(os.environ.get("NBGPU_TEST_VENDORS") or ROOT / ".vendors")
CUDA, HIP = FOLDER / "cuda", FOLDER / "hip"
NVCC = ROOT / ".nvcc/nvidia/cu13/bin"
TARGETS = {"sm_75": "cuda", "gfx90a": "hip", "gfx1100": "hip"}


class Compiled(NamedTuple):
    binary: bytes | None
    log: str
    mangled: dict

    @property
    def ok(self):
        return self.binary is not None


def cuda_includes():
    cccl = CUDA / "cupy/_core/include/cupy/_cccl"
    return [*(cccl / name for name in ("cub", "thrust", "libcudacxx")), CUDA / "nvidia/cu13/include"]


def run_compiler(language, source, options, names=(), headers=None):
    """Exactly this source, with exactly these options."""
    if language == "cuda":
        libraries = sorted(CUDA.glob("nvidia/cu13/lib/libnvrtc-builtins.so.*"))[:1]
        libraries += CUDA.glob("nvidia/cu13/lib/libnvrtc.so.13")
        calls = "nvrtc", "CUBIN"
    else:
        libraries, calls = list(HIP.glob("lib/libhiprtc.so.6")), ("hiprtc", "Code")
    require(libraries, f"{calls[0]} (run `make .vendors`)")
    request = pickle.dumps((list(map(str, libraries)), *calls, source, list(options), list(names), headers or {}))
    command = [sys.executable, "-I", "-S", Path(__file__).with_name("rtc.py")]
    result = subprocess.run(command, input=request, capture_output=True, timeout=300)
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
