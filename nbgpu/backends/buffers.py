"""Memory on a device, and on the host."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

HostArray = np.ndarray[Any, Any]


class Buffer(NamedTuple):
    """An allocation, or a view of a part of one."""

    address: int
    """Of its first byte, as a kernel sees it."""
    nbytes: int
    allocation: object
    """Whatever the device's `Memory` knows it by."""
    offset: int = 0
    """From the allocation's start."""

    @property
    def base(self) -> int:
        """The allocation's address."""
        return self.address - self.offset

    def view(self, offset: int, nbytes: int) -> Buffer:
        return Buffer(self.address + offset, nbytes, self.allocation, self.offset + offset)
