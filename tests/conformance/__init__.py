"""One table of kernels with NumPy oracles, for every device."""

from . import cuda_language, cuda_memory, cuda_numbers, cuda_threads, hip, opencl, opencl_builtins, real_files  # noqa: F401
from .table import CASES

__all__ = ["CASES"]
