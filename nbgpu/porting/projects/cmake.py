"""CMake's languages, packages and properties, between CUDA and HIP."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from nbgpu.porting.projects.rules import Rule
from nbgpu.porting.projects.toolkits import LIBRARIES

_OLDEST_WITH_HIP = (3, 21)
_TARGETS = {
    "cudart": "hip::host",
    "cublas": "roc::hipblas",
    "cublasLt": "roc::hipblaslt",
    "cufft": "hip::hipfft",
    "curand": "hip::hiprand",
    "cusparse": "roc::hipsparse",
    "cusolver": "roc::hipsolver",
    "nvrtc": "hiprtc::hiprtc",
}
_SHARED = r"STANDARD(?:_REQUIRED)?|EXTENSIONS|FLAGS\w*|COMPILER(?:_LAUNCHER|_LOADED)?|VISIBILITY_PRESET"
_ARGUMENTS = r"\s*\((?:[^()]|\([^()]*\))*\)"
_AN_ARGUMENT = r'(?:"[^"]*"|\$\{\w+\}|[\w;-]+)'
_BUILDS = re.compile(r"(?i)\b((cuda|hip)_)?add_(executable|library)\b")


def _language(old: str, new: str) -> list[Rule]:
    where = r"(?i)\bproject\b|LANGUAGES?\b|^\s*(C|CXX|CUDA|HIP|\s)+\)?\s*$"
    return [
        Rule(
            rf"(?i:set)\s*\(\s*CMAKE_{old}_ARCHITECTURES\b[^()]*\)",
            "",
            "`{}` is left out, so CMake builds for the GPU of the machine, or for that on its command line",
        ),
        Rule(
            rf"\b{old}_ARCHITECTURES\s+{_AN_ARGUMENT}(\s+(\d\w*|gfx\w+))*",
            f'{new}_ARCHITECTURES "${{CMAKE_{new}_ARCHITECTURES}}"',
        ),
        Rule(rf"\b(CMAKE_)?{old}_({_SHARED}|ARCHITECTURES)\b", rf"\1{new}_\2"),
        Rule(rf"\b{old.lower()}_std_(\d+)", rf"{new.lower()}_std_\1"),
        Rule(rf"(?<=LANGUAGE:){old}\b|(?<![^\s(;\"]){old}(?![^\s);\"])", new, beside=where),
    ]


def _raised_version(match: re.Match[str]) -> str:
    is_old = (int(match[1]), int(match[2])) < _OLDEST_WITH_HIP
    return "VERSION {}.{}".format(*_OLDEST_WITH_HIP) if is_old else match[0]


def to_hip(all_code: str) -> list[Rule]:
    """`all_code` is that of all the project's CMake files."""
    used = [name for name in _TARGETS if re.search(rf"CUDA::{name}(_static)?\b|(?i:CUDA_{name}_LIBRAR)", all_code)]
    packages = ["hip", *(LIBRARIES[name] for name in used if name != "cudart")]
    found = "\n".join(f"find_package({name} REQUIRED)" for name in packages)
    rdc = "add `-fgpu-rdc` to the options of the compile, and `-fgpu-rdc --hip-link` to those of the link"
    return [
        Rule(r"VERSION\s+(\d+)\.(\d+)[\d.]*", _raised_version, beside="(?i)cmake_minimum_required"),
        Rule(rf"(?i:find_package)(?=\s*\(\s*CUDAToolkit\b){_ARGUMENTS}", found),
        Rule(rf"(?i:find_package)(?=\s*\(\s*CUDA\b){_ARGUMENTS}", f"enable_language(HIP)\n{found}"),
        Rule(r"\b(?i:cuda_(add_executable|add_library|include_directories))\b", lambda match: match[1].lower()),
        Rule(r"\bCUDA(Toolkit)?_FOUND\b", "hip_FOUND"),
        Rule(r"\b(CUDA(Toolkit)?_INCLUDE_DIRS|CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES)\b", "hip_INCLUDE_DIRS"),
        Rule(r"\bCUDA::(cuda_driver|toolkit)\b|\$\{CUDA_(CUDA_)?LIBRAR(IES|Y)\}", "hip::host"),
        *(
            Rule(rf"\bCUDA::{name}(_static)?\b|\$\{{(?i:CUDA_{name}_LIBRAR(IES|Y))\}}", new)
            for name, new in _TARGETS.items()
        ),
        *(Rule(rf"(?<=\s){ours}(?=[\s)])", theirs, beside="(?i)link_libraries") for ours, theirs in LIBRARIES.items()),
        Rule(
            r"\b(CMAKE_)?CUDA_SEPARABLE_COMPILATION(?=\s+(ON|TRUE|1))",
            None,
            "CMake has no `{}` for HIP",
            "warning",
            f"if device code calls that of another file, {rdc}",
        ),
        *_language("CUDA", "HIP"),
        Rule(
            r"\bCUDA::\w+|\b(CMAKE_CUDA|CUDAToolkit|CUDA_(NVCC|TOOLKIT|VERSION|HOST|ARCH))\w*|\b(?i:cuda_\w+)(?=\s*\()",
            None,
            "`{}` has no twin for HIP that nbgpu knows",
            "manual",
            "look in CMake's manual and in ROCm's",
        ),
    ]


def to_cuda() -> list[Rule]:
    packages = "|".join(["hip", "HIP", *LIBRARIES.values()])
    return [
        Rule(
            rf"(?i:find_package)(?=\s*\(\s*({packages})\b){_ARGUMENTS}",
            "enable_language(CUDA)\nfind_package(CUDAToolkit REQUIRED)",
        ),
        Rule(r"\b(?i:hip_(add_executable|add_library))\b", lambda match: match[1].lower()),
        Rule(r"\b(hip|HIP)_FOUND\b", "CUDAToolkit_FOUND"),
        Rule(r"\b(hip|HIP)_INCLUDE_DIRS?\b", "CUDAToolkit_INCLUDE_DIRS"),
        Rule(r"\bhip::device\b", "CUDA::cudart"),
        *(Rule(rf"\b{theirs}\b", f"CUDA::{ours}") for ours, theirs in _TARGETS.items()),
        *_language("HIP", "CUDA"),
        Rule(
            r"\b(roc|hip)::\w+|\b(CMAKE_HIP|HIP_HIPCC|HIP_SOURCE|(AMD)?GPU_TARGETS)\w*",
            None,
            "`{}` has no twin for CUDA that nbgpu knows",
            "manual",
            "look in CMake's manual",
        ),
    ]


def closing_rows(code: str, language: str, sources: Sequence[str]) -> Iterator[str]:
    """`sources` have kernels, and a name that CMake would not take for that language. It asks folder by folder."""
    if sources and _BUILDS.search(code):
        listed = "".join(f'\n    "{_quoted(path)}"' for path in sources)
        yield f"set_source_files_properties({listed}\n    PROPERTIES LANGUAGE {language})"


def _quoted(path: str) -> str:
    return re.sub(r'(["\\$;])', r"\\\1", path)
