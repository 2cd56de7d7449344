"""Counts the memory that device arrays take, without keeping any of them alive."""

from __future__ import annotations

import collections
import threading
import weakref
from typing import Any, NamedTuple

from nbgpu.backends.device import Device
from nbgpu.runtime import activity

MOST_SAMPLES = 2_000


class Sample(NamedTuple):
    time: float
    device: str
    used_bytes: int


def pool(device: Device) -> str:
    """Both cpu devices of a machine have the same memory."""
    return device.id.removesuffix(":wave64")


class Ledger:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pending: collections.deque[tuple[float, str, int]] = collections.deque()
        self.storages: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.capacity: dict[str, int] = {}
        self.used: dict[str, int] = {}
        self.peaks: dict[str, int] = {}
        self.peak = 0
        self.samples: collections.deque[Sample] = collections.deque(maxlen=MOST_SAMPLES)
        self.changes = 0

    def add(self, storage: object, device: Device, nbytes: int) -> None:
        """With None, memory that a whole program has allocated."""
        with self.settled():
            if storage is not None:
                self.storages[id(storage)] = storage
            self.capacity[pool(device)] = device.total_memory
            self._apply(activity.now(), pool(device), nbytes)

    def remove(self, device: Device, nbytes: int) -> None:
        """May be called by the garbage collector, even while this thread holds the lock."""
        self._pending.append((activity.now(), pool(device), -nbytes))
        self.changes += 1

    def write_off_lost(self) -> set[int]:
        """Stops counting the storages that have gone with their worker, and gives their keys."""
        with self._lock:
            storages = list(self.storages.items())
        lost = {key: storage for key, storage in storages if storage.device.memory.is_lost(storage.buffer)}
        for storage in lost.values():
            storage._free()
        return set(lost)

    def settled(self) -> threading.Lock:
        """The lock to read under, once removals have been counted."""
        with self._lock:
            while self._pending:
                self._apply(*self._pending.popleft())
        return self._lock

    def _apply(self, time: float, name: str, change: int) -> None:
        self.used[name] = used = self.used.get(name, 0) + change
        self.peaks[name] = max(self.peaks.get(name, 0), used)
        self.peak = max(self.peak, sum(self.used.values()))
        self.samples.append(Sample(time, name, used))
        self.changes += 1
