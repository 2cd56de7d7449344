"""What the stand-ins for Numba, PyCUDA, CuPy and PyTorch share: their gaps, their device and their clock."""

from __future__ import annotations

import sys
from typing import Any

from nbgpu.backends.cpu import machine
from nbgpu.errors import Unsupported
from nbgpu.frontends import architectures
from nbgpu.frontends.options import Options
from nbgpu.runtime import context
from nbgpu.runtime.streams import Event

CUDA_VERSION = 12, 0
CUDA_VERSION_NUMBER = 1000 * CUDA_VERSION[0] + 10 * CUDA_VERSION[1]
_WHAT_THERE_IS = "docs/moving.md lists what it has; the real library needs a GPU"
CPU_TIMES = "nbgpu: the times that events give here are a CPU's, and say nothing of a GPU's."


def gap(name: str, help: str = "") -> Unsupported:
    """`name` is as users write it, from its package on."""
    return Unsupported(f"nbgpu's stand-in for {name.partition('.')[0]} lacks `{name}`", help or _WHAT_THERE_IS)


class Partial:
    """Stands in for a class that has more than this one."""

    _stands_for: str

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Python, NumPy and IPython try for such names.
            raise AttributeError(name)
        raise gap(f"{self._stands_for}.{name}")


def by_name(*values: Any) -> dict[str, Any]:
    """Classes and functions, for the table of a module."""
    return {value.__name__: value for value in values}


def options() -> Options:
    """What their kernels are compiled with, before a library's own flags."""
    return context.current().stand_in_options


def device_name() -> str:
    return f"nbgpu {context.current_device().name}"


def memory_info() -> tuple[int, int]:
    """Free and total. As for a program, the device owns up to a quarter of the machine's memory."""
    ledger, total = context.current().ledger, machine.stated_memory()
    with ledger.settled():
        return max(total - sum(ledger.used.values()), 0), total


def attributes() -> dict[str, int]:
    """By the names that follow `CU_DEVICE_ATTRIBUTE_`. A program is told the same."""
    device, gpu = context.current_device(), architectures.OLDEST
    limits = device.limits
    return {
        "MAX_THREADS_PER_BLOCK": limits.threads,
        **{f"MAX_BLOCK_DIM_{axis}": size for axis, size in zip("XYZ", limits.block, strict=True)},
        **{f"MAX_GRID_DIM_{axis}": size for axis, size in zip("XYZ", limits.grid, strict=True)},
        "MAX_SHARED_MEMORY_PER_BLOCK": limits.shared_bytes,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": gpu.most_shared,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": gpu.resident_shared,
        "RESERVED_SHARED_MEMORY_PER_BLOCK": gpu.reserved_shared,
        "MAX_THREADS_PER_MULTIPROCESSOR": gpu.resident_threads,
        "MAX_BLOCKS_PER_MULTIPROCESSOR": gpu.resident_blocks,
        "COMPUTE_CAPABILITY_MAJOR": gpu.level // 10,
        "COMPUTE_CAPABILITY_MINOR": gpu.level % 10,
        "WARP_SIZE": device.warp_size,
        "MULTIPROCESSOR_COUNT": machine.cores(),
        **_NOMINAL,
    }


_NOMINAL = {
    **dict.fromkeys(("TOTAL_CONSTANT_MEMORY", "MAX_REGISTERS_PER_BLOCK", "MAX_REGISTERS_PER_MULTIPROCESSOR"), 1 << 16),
    **dict.fromkeys(("CLOCK_RATE", "MEMORY_CLOCK_RATE"), 1_000_000),
    "MAX_PITCH": 2**31 - 1,
    "TEXTURE_ALIGNMENT": 512,
    "TEXTURE_PITCH_ALIGNMENT": 32,
    "GLOBAL_MEMORY_BUS_WIDTH": 64,
    "L2_CACHE_SIZE": 1 << 20,
    **dict.fromkeys(("GPU_OVERLAP", "CAN_MAP_HOST_MEMORY", "CONCURRENT_KERNELS", "ASYNC_ENGINE_COUNT"), 1),
    **dict.fromkeys(("UNIFIED_ADDRESSING", "MANAGED_MEMORY", "CONCURRENT_MANAGED_ACCESS", "COOPERATIVE_LAUNCH"), 1),
    **dict.fromkeys(("STREAM_PRIORITIES_SUPPORTED", "GLOBAL_L1_CACHE_SUPPORTED", "LOCAL_L1_CACHE_SUPPORTED"), 1),
    **dict.fromkeys(("SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO", "MEMORY_POOLS_SUPPORTED"), 1),
    **dict.fromkeys(("KERNEL_EXEC_TIMEOUT", "INTEGRATED", "COMPUTE_MODE", "ECC_ENABLED", "TCC_DRIVER"), 0),
    **dict.fromkeys(("PCI_BUS_ID", "PCI_DEVICE_ID", "PCI_DOMAIN_ID", "MULTI_GPU_BOARD", "PAGEABLE_MEMORY_ACCESS"), 0),
}


def milliseconds(start: Event, end: Event) -> float:
    """A bare number cannot say whose time it is, so the first one comes with a line that does."""
    told = context.current().told
    if CPU_TIMES not in told:
        told.add(CPU_TIMES)
        print(CPU_TIMES, file=sys.stderr)
    return end.seconds_since(start) * 1e3
