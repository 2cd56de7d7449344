"""Memory that the notebook's process owns and the worker maps, so that it outlives any worker."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import struct
import sys

import numpy as np

from nbgpu.backends.cpu.worker import mapping

GRANULARITY = 1 << 16

# Where the worker is asked to put mappings: far apart, so that a stray pointer lands in none of them,
# and is plainly nearest to its own. The gap is no round number, which an index that wraps around would be.
_FIRST_ADDRESS, _LAST_ADDRESS = 0x1000_0000_0000, 0x5000_0000_0000
_GAP = (1 << 30) + 4099 * GRANULARITY
_PUNCH_HOLE_ON_MACOS = 99


class Mapping:
    """A range of the file that both processes map. It has room for one segment, or for many of one size."""

    def __init__(self, file: int, offset: int, size: int, address: int) -> None:
        self.offset, self.size = offset, size
        self.address = address
        """In the worker. Until it is mapped there, only a wish."""
        self.here = mapping.map_range(file, offset, size)
        self.taken = 0
        """Bytes that have been given out. None is given out twice, so a new segment is zeroed and has a new address."""
        self.segments = 0


class Segment:
    def __init__(self, owner: Mapping, size: int, stride: int) -> None:
        """Takes the next `stride` bytes of a mapping that the worker has."""
        self.mapping, self.size = owner, size
        self.offset, self.address, self.here = (
            start + owner.taken for start in (owner.offset, owner.address, owner.here)
        )
        self.bytes = np.frombuffer(memoryview((ctypes.c_char * size).from_address(self.here)), np.uint8)
        self.is_untouched = True
        """Nothing has been copied to it yet."""
        owner.taken += stride
        owner.segments += 1


class SegmentFile:
    def __init__(self) -> None:
        self.descriptor = _nameless_file()
        self._end = 0
        self._next_address = _FIRST_ADDRESS

    def create(self, size: int) -> Mapping:
        """Zeroed memory. Offsets are never used twice: the file is sparse."""
        offset, self._end = self._end, self._end + size
        if sys.platform != "win32":
            os.ftruncate(self.descriptor, self._end)
        address = self._next_address if self._next_address + size < _LAST_ADDRESS else _FIRST_ADDRESS
        self._next_address = address + size + _GAP
        return Mapping(self.descriptor, offset, size, address)

    def discard(self, segment: Segment) -> None:
        """Gives the pages back at once, even while the worker still maps them."""
        del segment.bytes
        if sys.platform == "linux":
            ctypes.CDLL(None).madvise(ctypes.c_void_p(segment.here), ctypes.c_size_t(segment.size), mmap.MADV_REMOVE)
        segment.mapping.segments -= 1
        if sys.platform == "darwin":
            import fcntl

            with contextlib.suppress(OSError):
                fcntl.fcntl(
                    self.descriptor,
                    _PUNCH_HOLE_ON_MACOS,
                    struct.pack("IIqq", 0, 0, segment.offset, segment.size),
                )


def unmap(unused: Mapping) -> None:
    mapping.unmap(unused.here, unused.size)


def _nameless_file() -> int:
    if sys.platform == "win32":
        return int.from_bytes(os.urandom(7), "little")  # Only a prefix for the sections' names.
    if sys.platform == "linux":  # Not /dev/shm, which containers often cap at 64 MB.
        with contextlib.suppress(OSError, AttributeError):
            return os.memfd_create("nbgpu")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
