"""How much of this machine the process may use."""

from __future__ import annotations

import functools
import math
import os
import sys
from pathlib import Path


def _numbers(*files: str) -> list[int]:
    """The numbers in a container's control files; empty where there is no such limit."""
    try:
        return [int(word) for file in files for word in Path("/sys/fs/cgroup", file).read_text().split()]
    except (OSError, ValueError):
        return []


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _numbers("cpu.max") or _numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(count, math.ceil(quota[0] / quota[1])) if quota and quota[0] > 0 else count


@functools.cache
def total_memory() -> int:
    if sys.platform == "win32":
        return sys.maxsize  # Windows itself refuses what it cannot back.
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *_numbers("memory.max"), *_numbers("memory/memory.limit_in_bytes")])


def available_memory() -> int:
    """What can be had now without the system, or the container's limit, killing a process."""
    system, container = _table("/proc/meminfo"), _table("/sys/fs/cgroup/memory.stat")
    room = total_memory() - container.get("anon", 0) - container.get("shmem", 0)
    return min(room, (system["MemAvailable"] + system.get("SwapFree", 0)) << 10) if "MemAvailable" in system else room


def _table(file: str) -> dict[str, int]:
    try:
        rows = map(str.split, Path(file).read_text().splitlines())
        return {name.rstrip(":"): int(number) for name, number, *_ in rows}
    except (OSError, ValueError):
        return {}


def stated_memory() -> int:
    """Programs fill what the device says it has, and keep as much again on the host. More can be allocated."""
    return total_memory() // 4
