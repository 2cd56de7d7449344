"""CuPy's pointers and memory pools. A pool only counts, as CuPy's would: the memory itself is freed at once."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from nbgpu.api import adapters
from nbgpu.backends.device import HostArray
from nbgpu.compat import raw_arguments
from nbgpu.errors import DeviceError
from nbgpu.runtime import mapped, pinned

_UNIT = 512


class OutOfMemoryError(DeviceError, MemoryError):
    code = "out-of-memory"


class MemoryPointer(raw_arguments.Pointer, adapters.Partial):
    _stands_for, device_id = "cupy.cuda.MemoryPointer", 0

    def __init__(self, mem: Any, offset: int) -> None:
        super().__init__(mem._values[offset:])

    @classmethod
    def _to(cls, content: HostArray) -> MemoryPointer:
        return cls(raw_arguments.Pointer(content), 0)

    @property
    def ptr(self) -> int:
        return int(self)

    @property
    def mem(self) -> UnownedMemory:
        whole = np.asarray(mapped.storage_of(self._values))
        return UnownedMemory(mapped.address_of(whole), whole.size, None)

    def __add__(self, offset: int) -> MemoryPointer:
        return MemoryPointer(self, offset)

    def memset(self, value: int, size: int) -> None:
        self._first(size)[:] = value & 0xFF

    def copy_from_device(self, src: MemoryPointer, size: int) -> None:
        mapped.copy(self._first(size), src._first(size), "within the device")

    def copy_from_host(self, mem: Any, size: int) -> None:
        mapped.copy(self._first(size), _host_bytes(mem, size), "to the device")

    def copy_to_host(self, mem: Any, size: int) -> None:
        mapped.copy(_host_bytes(mem, size), self._first(size), "to the host")

    def _first(self, size: int) -> HostArray:
        return raw_arguments.first_bytes(self._values, size)


def _host_bytes(address: Any, size: int) -> HostArray:
    return np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_uint8)), (size,))


class UnownedMemory(raw_arguments.Pointer):
    def __init__(self, ptr: int, size: int, owner: object, device_id: int = -1) -> None:
        super().__init__(raw_arguments.first_bytes(mapped.at(ptr), size))
        self.ptr, self.size = ptr, size


@dataclasses.dataclass(eq=False)
class _Block:
    """What the pool has taken from the device in one piece."""

    size: int
    free: int


class MemoryPool(adapters.Partial):
    _stands_for = "cupy.cuda.MemoryPool"

    def __init__(self, allocator: Any = None) -> None:
        self._total = self._used = self._limit = 0
        self._with_room: set[_Block] = set()

    def _counted(self, values: HostArray) -> HostArray:
        if size := -(-values.nbytes // _UNIT) * _UNIT:
            fitting = [block for block in tuple(self._with_room) if block.free >= size]
            block = min(fitting, key=lambda block: block.free) if fitting else self._grow(size)
            self._take(block, size)
            weakref.finalize(mapped.storage_of(values), self._take, block, -size).atexit = False
        return values

    def _grow(self, size: int) -> _Block:
        if self._limit and self._total + size > self._limit:
            self.free_all_blocks()
        if self._limit and self._total + size > self._limit:
            raise OutOfMemoryError(
                f"out of memory allocating {size:,} bytes: {self._total:,} are allocated, and the pool's limit is "
                f"{self._limit:,}"
            )
        self._total += size
        return _Block(size, size)

    def _take(self, block: _Block, size: int) -> None:
        block.free -= size
        self._used += size
        (self._with_room.add if block.free else self._with_room.discard)(block)

    def malloc(self, size: int) -> MemoryPointer:
        return MemoryPointer._to(self._counted(mapped.empty(size, np.uint8)))

    def used_bytes(self) -> int:
        return self._used

    def total_bytes(self) -> int:
        return self._total

    def free_bytes(self) -> int:
        return self._total - self._used

    def n_free_blocks(self) -> int:
        return len(self._with_room)

    def free_all_blocks(self, stream: Any = None) -> None:
        unused = {block for block in tuple(self._with_room) if block.free == block.size}
        self._with_room -= unused
        self._total -= sum(block.size for block in unused)

    def set_limit(self, size: int | None = None, fraction: float | None = None) -> None:
        self._limit = int(size or (fraction or 0) * adapters.memory_info()[1])

    def get_limit(self) -> int:
        return self._limit


class PinnedMemoryPool(adapters.Partial):
    """It keeps nothing."""

    _stands_for = "cupy.cuda.PinnedMemoryPool"

    def __init__(self, allocator: Any = None) -> None:
        pass

    def malloc(self, size: int) -> bytearray:
        pinned.pin(content := pinned.PinnedBytes(size))
        return content

    def n_free_blocks(self) -> int:
        return 0

    def free_all_blocks(self) -> None:
        pass


DEFAULT_POOL, DEFAULT_PINNED_POOL = MemoryPool(), PinnedMemoryPool()
_pools = [DEFAULT_POOL]


def current_pool() -> MemoryPool:
    return _pools[-1]


def set_allocator(allocator: Any = None) -> None:
    """An allocator that is no pool's `malloc` is not called, and no pool counts what is made under it."""
    pool = getattr(allocator, "__self__", None)
    _pools[-1] = pool if isinstance(pool, MemoryPool) else MemoryPool()


@contextlib.contextmanager
def using_allocator(allocator: Any = None) -> Iterator[None]:
    _pools.append(DEFAULT_POOL)
    set_allocator(allocator)
    try:
        yield
    finally:
        _pools.pop()


NAMES: dict[str, Any] = {
    "alloc": lambda size: current_pool().malloc(size),
    "malloc_managed": lambda size: MemoryPool().malloc(size),
    "get_allocator": lambda: current_pool().malloc,
    **adapters.by_name(MemoryPointer, UnownedMemory, MemoryPool, set_allocator),
}
