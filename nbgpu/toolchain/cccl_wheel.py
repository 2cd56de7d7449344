"""Where the headers of NVIDIA's Thrust, CUB and libcu++ are. NVIDIA makes no wheel of them for macOS."""

from __future__ import annotations

import functools
import sys
from pathlib import Path

REQUIREMENT = "nvidia-cuda-cccl-cu12>=12.6"


@functools.cache
def home() -> Path | None:
    """Not found by importing: several wheels share the package `nvidia`, and one of them can hide the others."""
    folders = (Path(entry, "nvidia", "cuda_cccl", "include").absolute() for entry in sys.path)
    return next((folder for folder in folders if (folder / "thrust" / "version.h").is_file()), None)


def identity() -> str:
    """Changes whenever the headers do."""
    folder = home()
    return (
        f"{folder} {sorted(path.name for path in folder.parents[2].glob('nvidia_cuda_cccl_cu12-*'))}" if folder else ""
    )
