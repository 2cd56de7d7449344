"""Where the headers of NVIDIA's Thrust, CUB and libcu++ are. NVIDIA makes no wheel of them for macOS."""

from __future__ import annotations

import functools
import os
import re
import sys
from pathlib import Path

REQUIREMENT = "nvidia-cuda-cccl-cu12>=12.6"
FOLDERS = ("thrust/", "cub/", "cuda/", "nv/")
"""How the names of its headers start."""


@functools.cache
def home() -> Path | None:
    return headers_of("cuda_cccl", "thrust/version.h")


def headers_of(package: str, header: str) -> Path | None:
    """Not found by importing: several wheels share the package `nvidia`, and one of them can hide the others."""
    folders = (Path(os.path.abspath(entry), "nvidia", package, "include") for entry in sys.path)
    return next((folder for folder in folders if (folder / header).is_file()), None)


def version() -> str:
    """CCCL's own, such as 2.8.2. Empty if there are no headers."""
    folder = home()
    text = (folder / "thrust" / "version.h").read_text("utf-8") if folder else ""
    match = re.search(r"#define THRUST_VERSION (\d+)(\d{3})(\d{2})\b", text)
    return ".".join(str(int(part)) for part in match.groups()) if match else ""
