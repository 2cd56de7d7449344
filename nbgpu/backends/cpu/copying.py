"""Copies of large arrays on several cores, as one can neither use all of the bandwidth nor fault in pages quickly."""

from __future__ import annotations

import numpy as np

from nbgpu.backends.cpu import machine
from nbgpu.backends.device import HostArray

_SMALLEST_PART, _MOST_PARTS = 4 << 20, 8


def copy(target: HostArray, source: HostArray, is_untouched: bool = False) -> None:
    """They have one shape and one type. An interrupt is raised only once all threads have ended.

    Two cores gain only where the target `is_untouched`: otherwise starting a thread costs what it saves.
    """
    parts = target.nbytes // _SMALLEST_PART
    parts = min(parts, _MOST_PARTS, machine.cores()) if parts > 1 else parts
    if parts < (2 if is_untouched else 4) or np.may_share_memory(target, source):
        np.copyto(target, source, casting="no")
        return
    from concurrent.futures import ThreadPoolExecutor  # Slow to import.

    axis = next((axis for axis, length in enumerate(target.shape) if length >= 4 * parts), 0)
    first, *others = zip(*(np.array_split(array, parts, axis) for array in (target, source)), strict=True)
    with ThreadPoolExecutor(len(others)) as pool:
        jobs = [pool.submit(np.copyto, to, part, "no") for to, part in others]
        np.copyto(first[0], first[1], "no")
    for job in jobs:
        job.result()
