"""Kernels with one fault each, beside the edit that mends it."""

from . import cccl, cuda_grids, cuda_matrices, cuda_memory, cuda_misuse, cuda_races, cuda_warps, numba, opencl  # noqa: F401
from .table import FAULTS

__all__ = ["FAULTS"]
