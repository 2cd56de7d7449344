"""Device memory, straight from the driver. CuPy's pool would keep what is freed, where no other library can have it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

MOST_SPARE_BYTES = 64 << 20
"""Giving memory back makes the driver wait for the whole device, which the copies of each launch must not do."""

_GRAIN = 512
_OUT_OF_MEMORY = 2


class Blocks:
    def __init__(self, runtime: Any, empty_other_pools: Callable[[], None]) -> None:
        self._runtime, self._empty_other_pools = runtime, empty_other_pools
        self._sizes: dict[int, int] = {}
        """Of all that we hold, by address."""
        self._spare: dict[int, dict[int, None]] = {}
        """Addresses by size. The size that was freed the longest ago comes first."""
        self._spare_bytes = 0
        self._lent: set[int] = set()
        self._unwanted: list[int] = []

    def take(self, nbytes: int, is_busy: bool) -> int:
        size = _rounded(nbytes)
        if size in self._spare:
            return self._unspare(size)
        try:
            address: int = self._runtime.malloc(size)
        except self._runtime.CUDARuntimeError as error:
            if error.status != _OUT_OF_MEMORY or is_busy:
                raise
            self.trim(0)
            self._empty_other_pools()
            address = self._runtime.malloc(size)
        self._sizes[address] = size
        return address

    def lend(self, address: int) -> None:
        """Its borrower may leave work on a stream that we know nothing of, so it is never used again."""
        self._lent.add(address)

    def put_back(self, address: int) -> None:
        size = self._sizes[address]
        if address in self._lent or size > MOST_SPARE_BYTES:
            self._lent.discard(address)
            self._unwanted.append(address)
        else:
            self._spare[size] = self._spare.pop(size, {})
            self._spare[size][address] = None
            self._spare_bytes += size

    def trim(self, most: int = MOST_SPARE_BYTES) -> None:
        while self._spare_bytes > most:
            self._unwanted.append(self._unspare(next(iter(self._spare))))
        while self._unwanted:
            del self._sizes[address := self._unwanted.pop()]
            self._runtime.free(address)

    def _unspare(self, size: int) -> int:
        address, _ = self._spare[size].popitem()
        if not self._spare[size]:
            del self._spare[size]
        self._spare_bytes -= size
        return address


def _rounded(nbytes: int) -> int:
    return -(-max(nbytes, 1) // _GRAIN) * _GRAIN
