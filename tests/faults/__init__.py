"""Kernels with one fault each, beside the edit that mends it."""

from . import (  # noqa: F401
    cccl,
    cuda_grids,
    cuda_matrices,
    cuda_memory,
    cuda_misuse,
    cuda_races,
    cuda_warps,
    numba,
    opencl,
    real_files,
)
from .table import FAULTS

__all__ = ["FAULTS"]
