"""NVIDIA's own Thrust, CUB and libcu++, which together are CCCL, from the wheel that holds their headers."""

from __future__ import annotations

from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import cccl_wheel


def flags(unit: Unit) -> list[str]:
    """For the pass over device code and the one over host code alike."""
    folder = cccl_wheel.home() if unit.language == "cuda" else None
    return [f"-isystem{folder}"] if folder else []
