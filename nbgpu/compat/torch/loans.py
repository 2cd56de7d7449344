"""The tensors that an extension holds, and how its process and its kernels reach their memory.

A tensor on the device is used where it is, by kernels only. One on the host is copied for the call, to memory that
only the host code can use. So each side's mistakes are those that it would make on a GPU.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from nbgpu.backends.device import Buffer, HostArray
from nbgpu.compat.torch import storages
from nbgpu.errors import ArgumentError, DeviceError
from nbgpu.programs.resident import Resident
from nbgpu.runtime import mapped

_LOWEST_ADDRESS = 1 << 44
_MOST_DANGLING = 32
"""A GPU's work is queued before a temporary tensor's memory is used again, and much code relies on that."""


class _Copy(NamedTuple):
    storage: Any
    buffer: Buffer
    content: HostArray
    address: int
    """Where the extension has it."""

    def store(self) -> None:
        own = storages.bytes_of(self.storage)[: self.content.size]
        if not np.array_equal(own, self.content):  # It may be read-only.
            own[:] = self.content

    def load(self) -> None:
        self.content[:] = storages.bytes_of(self.storage)[: self.content.size]


class Loans:
    def __init__(self, resident: Resident) -> None:
        self._resident, self._session = resident, resident.state.device.session
        self.tensors: dict[int, Any] = {}
        """By the handles that C++ knows them by."""
        self.settles = False
        """Whether the tensors that are sent now are likely to go to a kernel, and had best move at once."""
        self._lent: dict[mapped.MappedStorage, None] = {}
        self._copies: dict[int, _Copy] = {}

    def lend(self, tensor: Any) -> tuple[bool, int]:
        """Whether it is on the device, and its address if that is known."""
        self.tensors[id(tensor)] = tensor
        found = storages.mark_of(tensor)
        place = found and (found.mapped or (self.settles and storages.settle(tensor, found)))
        if not place:
            return bool(found), 0
        self._lend(place)
        return True, storages.address(tensor, place)

    def lend_if_address(self, number: int) -> None:
        """Some wrappers take what `data_ptr()` gave in Python."""
        if number >= _LOWEST_ADDRESS:
            with contextlib.suppress(ArgumentError):
                if place := mapped.storage_of(mapped.at(number)):
                    self._lend(place)

    def _lend(self, place: mapped.MappedStorage) -> None:
        self._lent[place] = None
        self._resident.memory.lend(place.buffer)

    def address(self, tensor: Any) -> int:
        found, storage = storages.mark_of(tensor), tensor.untyped_storage()
        if not storage.nbytes():
            return 0
        if found and (place := storages.settle(tensor, found)):
            self._lend(place)
            return storages.address(tensor, place)
        copy = self._copies.get(id(storage))
        if copy is None or copy.content.size != storage.nbytes():
            self._drop_copy(id(storage), is_kept=False)
            copy = self._copies[id(storage)] = self._copy(storage, bool(found))
        return int(copy.address + tensor.storage_offset() * tensor.element_size())

    def _copy(self, storage: Any, is_on_device: bool) -> _Copy:
        buffer = self._session.allocate(storage.nbytes())
        segment = self._session.segment(buffer)
        if is_on_device:
            self._resident.memory.lend(buffer)
        address = buffer.address if is_on_device else self._resident.agent.map(0, segment.size, segment.offset)
        if not address:
            self._session.free(buffer)
            raise DeviceError("a tensor could not be mapped into the extension's process", code="out-of-memory")
        copy = _Copy(storage, buffer, segment.bytes[: buffer.nbytes], address)
        copy.load()
        return copy

    def _drop_copy(self, key: int, is_kept: bool) -> None:
        if copy := self._copies.pop(key, None):
            if is_kept:
                copy.store()
            if copy.address == copy.buffer.address:
                self._resident.memory.take_back(copy.buffer)
            else:
                self._resident.agent.unmap(copy.address, self._session.segment(copy.buffer).size)
            self._session.free(copy.buffer)

    def copies_among(self, values: Iterable[Any]) -> list[_Copy]:
        """PyTorch must see what C++ wrote into these, and C++ what PyTorch does."""
        found = []
        for value in values if self._copies else ():
            if isinstance(value, list | tuple):
                found += self.copies_among(value)
            elif id(value) in self.tensors and (copy := self._copies.get(id(value.untyped_storage()))):
                found.append(copy)
        return found

    def release(self, handles: Iterable[int]) -> None:
        for handle in handles:
            self.tensors.pop(handle, None)
        if len(self._lent) > len(self.tensors) + 2 * _MOST_DANGLING:
            self._take_back(list(self._lent)[:-_MOST_DANGLING])

    def _take_back(self, places: Iterable[mapped.MappedStorage]) -> None:
        held = {found.mapped for found in map(storages.mark_of, self.tensors.values()) if found}
        for place in places:
            if place not in held:
                del self._lent[place]
                self._resident.memory.take_back(place.buffer)

    def end_call(self) -> None:
        for key in list(self._copies):
            self._drop_copy(key, is_kept=True)
        self._take_back(list(self._lent))
