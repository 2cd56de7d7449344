"""Stands in for PyTorch's CUDA, in a build of PyTorch that finds no GPU.

A "cuda" tensor is a CPU tensor whose storage has been marked (storages.py). PyTorch does its arithmetic, and rules.py
makes it behave as on a device. An extension is a program that stays (extension.py), which asks PyTorch itself for
whatever its C++ does with tensors (operators.py).
"""

from __future__ import annotations

import contextlib
from typing import Any


def _cpp_extension() -> dict[str, Any]:
    from nbgpu.compat.torch import loading

    return loading.NAMES


MODULES = {"torch.utils.cpp_extension": _cpp_extension}


def patch(stack: contextlib.ExitStack) -> None:
    from nbgpu.compat.torch import patches

    patches.apply(stack)
