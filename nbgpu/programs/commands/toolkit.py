"""A folder that is laid out as the CUDA Toolkit and ROCm are, for Make and CMake to find the stand-ins in."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shlex
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from nbgpu.backends import hardware
from nbgpu.frontends import includes
from nbgpu.programs import linking, saved
from nbgpu.programs.commands import binaries, host_compilers
from nbgpu.toolchain import cache

_COMMANDS = {"cuda": ("nvcc",), "hip": ("hipcc", "amdclang++", "hipconfig")}
_PACKAGES = ("hip", "hip-lang", "hipblas", "hipblaslt", "hipfft", "hiprand", "rocblas")


def variables(root: Path, language: str) -> dict[str, str]:
    """Those by which builds look for a toolkit."""
    if language == "cuda":
        folders = dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_INSTALL_PATH"), str(root))
        return folders | {"CUDACXX": str(root / "bin" / "nvcc")}
    return dict.fromkeys(("ROCM_PATH", "HIP_PATH"), str(root)) | {"HIPCXX": str(root / "bin" / "amdclang++")}


def install(languages: Collection[str], spare: Path, with_host_compilers: bool) -> Path:
    """In the cache's folder, since CMake remembers where its compilers are. In `spare`, if that cannot be written."""
    content = _files(languages, host_compilers.NAMES if with_host_compilers else ())
    name = hardware.STAND_IN_PREFIX + hashlib.sha256(ascii(content).encode()).hexdigest()[:16]
    with contextlib.suppress(OSError):
        return _place(content, cache.folder().absolute() / name)
    return _place(content, spare / name)


def _place(content: dict[str, bytes], root: Path) -> Path:
    if not root.exists():
        root.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=root.parent))
        try:
            for name, text in content.items():
                (partial / name).parent.mkdir(parents=True, exist_ok=True)
                text = text.replace(b"@ROOT@", os.fsencode(shlex.quote(str(root))))
                saved.write(partial / name, text, is_executable=name.startswith("bin/"))
            partial.rename(root)
        except OSError:
            shutil.rmtree(partial, ignore_errors=True)
            if not root.exists():  # Or another process was first.
                raise
    return root


def _files(languages: Collection[str], wrapped: Collection[str]) -> dict[str, bytes]:
    modules = {name: "gpu_compilers" for language in languages for name in _COMMANDS[language]}
    modules |= {name: "host_compilers" for name in wrapped if hardware.real_command(name)}
    content = {
        f"bin/{name}": os.fsencode(f"#!/bin/sh\n{saved.start(f'{__package__}.{module}', name, '@ROOT@')}")
        for name, module in modules.items()
    }
    header, package, version = (
        (binaries.DATA / name).read_bytes() for name in ("header.h", "package.cmake", "version.cmake")
    )
    for folder in (includes.INCLUDE / language for language in languages):
        names = sorted(path.relative_to(folder) for path in folder.rglob("*.h") if not path.name.startswith("nbgpu"))
        content |= {f"include/{name}": header for name in names}
    for library in sorted(linking.OF_THE_TOOLKITS):
        content |= {f"{folder}/lib{library}.a": binaries.ARCHIVE for folder in ("lib", "lib64")}
    for name in _PACKAGES if "hip" in languages else ():
        content[f"lib/cmake/{name}/{name}-config.cmake"] = package
        content[f"lib/cmake/{name}/{name}-config-version.cmake"] = version
    return content | {"nvvm/libdevice/empty": b""}
