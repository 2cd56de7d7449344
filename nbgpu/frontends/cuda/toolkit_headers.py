"""Lets a source include any header of the CUDA toolkit, ROCm or PyTorch, whether or not we have it.

clang is shown a stand-in under the header's name, in a folder that it searches last, so a real one always wins.
A stand-in declares nothing of its library: what the source uses of that is refused where it is used.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

from nbgpu.frontends import includes
from nbgpu.frontends.includes import INCLUDE
from nbgpu.frontends.unit import Unit

_FOLDER = INCLUDE / "absent"
_SUFFIX = r"\.(h|hpp|cuh)"
_NVIDIA_LIBRARIES = (
    r"cu(blas|dss|fft|file|parse|pti|rand|solver|sparse|tensor|statevec|densitymat|obj)\w*|npp\w*|nccl\w*"
    r"|nv(blas|comp|jpeg|shmem|graph|ml|rtc|vm|JitLink|Fatbin|PTXCompiler|perf|cuvid|EncodeAPI)\w*|NvInfer\w*|optix\w*"
)
_AMD_LIBRARIES = (
    r"(hip|roc)(blas|blaslt|fft|fftXt|rand|solver|sparse|sparselt|cub|prim|wmma|tensor|rtc|alution|shmem|profiler)"
    r"(-sdk)?|miopen|rocm_smi|amd_smi|amd_comgr|rocm-core|roctracer|hsa|ck|ck_tile"
)
# The stand-in, and the names that it serves. The first row that fits decides.
_STAND_INS = {
    "pytorch.h": r"(torch|ATen|c10|caffe2|THC|TH)/.+",
    "tracing.h": rf"(nvtx3/)?nv(Tools|tx3)\w*{_SUFFIX}|rocprofiler-sdk-roctx/roctx\.h",
    "cudnn.h": rf"cudnn\w*{_SUFFIX}|cudnn_frontend/.+",
    "nccl.h": r"(nccl|(rccl/)?rccl)\.h",
    "cutlass.h": r"(cutlass|cute)/.+",
    "numbers.h": (
        rf"({_NVIDIA_LIBRARIES}|cuda_(fp\d+|bf16)|cuda_awbarrier\w*){_SUFFIX}|nvcomp/.+"
        rf"|({_AMD_LIBRARIES})(/.+|([_-]\w+)?{_SUFFIX})|hip/(amd_detail/amd_)?hip_(fp\d+|bf\w+)\.h"
    ),
    "empty.h": (
        r"(pybind11|nanobind|thrust|cub|cuda|nv|crt|cooperative_groups|hip|nvbench)/.+|(Python|mpi|rocm_version)\.h"
        r"|nvfunctional|cuda(GL|EGL|VDPAU|D3D\d+|Profiler|Typedefs|debugger)\w*\.h"
        r"|(cuda_(runtime|runtime_api|device_runtime_api|occupancy|stdint|pipeline\w*|(gl|egl|vdpau|d3d\d+)_interop"
        r"|(surface|texture)_types)|channel_descriptor|driver_functions|host_config|library_types|vector_functions|mma"
        r"|device_(atomic_|double_)?functions|math_functions|(surface|texture)_(\w+_)?(functions|types)"
        r"|sm_\d+_(intrinsics|atomic_functions|rt))\.h(pp)?"
    ),
}
_RARE_INTRINSIC = r"\b__(v[a-z]+([24]|3?_[su](16x2|32)\w*)|dp2a_\w+|nv_bswap\d+|fma_r[zud]|fmaf_ieee_\w+)\b"
_ASKED_FOR = re.compile(r'__has_include\s*\(\s*[<"]([^>"\n]+)')


def stand_in(name: str) -> str | None:
    if not re.fullmatch(r"([\w+-]+/)*[\w+-][\w.+-]*", name):
        return None
    return next((file for file, pattern in _STAND_INS.items() if re.fullmatch(pattern, name)), None)


def flags(unit: Unit) -> list[str]:
    """They must follow those that read the prelude."""
    served = {name: _FOLDER / file for name in sorted(_absent_names(unit)) if (file := stand_in(name))}
    is_extension = includes.PYTORCH_EXTENSION in unit.preamble
    # Wrappers give errors by the hundred, and each that clang does not get to would cost another round.
    found = [f"-idirafter{_FOLDER}", "-Xclang", "-ferror-limit", "-Xclang", "2000"] if served or is_extension else []
    for name, path in served.items():
        found += ["-Xclang", "-remap-file", "-Xclang", f"{_FOLDER / name};{path}"]
    # As with our other headers, these are read before the source can define macros that would wreck them.
    first = [path for path in dict.fromkeys(served.values()) if path.name != "empty.h"]
    if is_extension:
        first = [_FOLDER / "pytorch_extension.h", *(path for path in first if path.name != "pytorch.h")]
        first += [_FOLDER / "pytorch_blas.h"] * unit.mentions(r"\bcublas[A-Z]|CUDABlas")
    first += [INCLUDE / "cuda" / "nbgpu_rare.h"] if unit.language == "cuda" and unit.mentions(_RARE_INTRINSIC) else []
    return [*found, *(word for path in first for word in ("-include", str(path)))]


def _absent_names(unit: Unit) -> set[str]:
    """But for those that the source asks about with `__has_include`, as it can do without them."""
    sources = (unit.source, *unit.headers.values())
    folders = [INCLUDE / unit.language, *(Path(unit.source.folder, f) for f in includes.folders_in(unit.options.flags))]
    names = {
        match[2] or match[3]
        for source in sources
        for match, own in includes.resolved(source, unit.options.include_dirs, unit.headers)
        if own is None
    }
    names -= {name for source in sources for name in _ASKED_FOR.findall(source.text)}
    return {
        name
        for name in names
        if not (_is_the_other_vendors(name, unit) or any(os.path.isfile(folder / name) for folder in folders))
    }


def _is_the_other_vendors(name: str, unit: Unit) -> bool:
    """A header of its runtime means that the language was mistaken, which is best said there."""
    return bool(re.fullmatch(r"cuda\w*\.h" if unit.language == "hip" else r"hip/.+", name))
