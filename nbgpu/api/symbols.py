"""A module's `__constant__` and `__device__` variables."""

from __future__ import annotations

import contextlib
import math
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from nbgpu.backends.device import Buffer, Build, Device, HostArray
from nbgpu.errors import ArgumentError, DeviceError, UnknownName
from nbgpu.frontends import dtypes
from nbgpu.frontends.ctype import CType, Symbol
from nbgpu.runtime import arguments, commands, foreign, values
from nbgpu.runtime.arrays import DeviceArray


class _Holder(NamedTuple):
    """One build's copy of a variable."""

    device: Device
    build: Build
    symbol: Symbol

    @property
    def buffer(self) -> Buffer:
        return self.build.symbol(self.symbol)

    def read(self) -> HostArray:
        return commands.read_bytes(self.device, self.buffer)

    def write(self, content: HostArray) -> None:
        commands.write_bytes(self.device, self.buffer, content)


class _Saved(_Holder):
    """Stands for a build's copy that another thread may be changing."""

    content: HostArray

    def read(self) -> HostArray:
        return self.content.copy()

    def write(self, content: HostArray) -> None:
        """Only ever with what was read from it."""


class Symbols(Mapping[str, Any]):
    """Read and set variables by name. Reading gives a copy.

    Each build of a module has its own variables, so the values follow the launches from one to the next.
    """

    def __init__(self, first: tuple[Device, Build] | None = None) -> None:
        holders = [_Holder(*first, symbol) for symbol in first[1].symbols] if first else []
        self._holders = {holder.symbol.symbol: holder for holder in holders}
        self._names = {holder.symbol.name: holder.symbol.symbol for holder in holders if holder.symbol.name}
        self._aliases: dict[str, str] = {}
        """What the first build calls a variable that another spells differently, as it may a `static` one."""
        self._first_values: dict[_Holder, HostArray] = {}
        self._pointed_to: dict[str, dict[DeviceArray, int]] = {}
        """The arrays that each variable points to, with the addresses that it has for them."""
        self._given: dict[str, HostArray] = {}
        """What Python last stored in each variable."""

    def __getitem__(self, name: str) -> Any:
        holder = self._find(name)
        base, shape = dtypes.unwrap(dtypes.dtype_of(holder.symbol.type))
        return np.ndarray(shape, base, holder.read())[()]

    def __setitem__(self, name: str, value: Any) -> None:
        """A shorter array fills the start and leaves the rest, as `cudaMemcpyToSymbol` does."""
        device, _, symbol = holder = self._find(name)
        self._note_first_addresses(holder)
        kept: dict[DeviceArray, int] = {}

        def address_of(label: str, type: CType, target: Any) -> int:
            if target is None:
                return 0
            if not isinstance(target, DeviceArray) or not (type.element and dtypes.fits(target.dtype, type.element)):
                help = "make it with `nbgpu.to_device`, so that it stays in one place"
                raise values.mismatch(label, type, "a device array of its type", target, help)
            arguments.check_addresses(device, label)
            kept[target] = target._buffer_on(device).address
            return kept[target]

        host = foreign.on_host(
            value.get() if isinstance(value, DeviceArray) and symbol.type.kind != "pointer" else value
        )
        if host and symbol.type.kind != "pointer" and (host.array.ndim or symbol.type.shape):
            content = _array_content(name, symbol.type, host.array)
        else:
            content = np.frombuffer(_packed(name, symbol.type, value, address_of), np.uint8)
        if not _is_lost(holder):
            holder.write(content)
        self._pointed_to[self._key(symbol)] = kept
        if _can_be_lost(device) and not kept:
            self._given[self._key(symbol)] = content.copy()

    def __contains__(self, name: object) -> bool:
        return bool(self._matches(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<Symbols: {', '.join(self._declarations()) or 'none'}>"

    def _declarations(self) -> list[str]:
        return [self._holders[symbol].symbol.type.declare(name) for name, symbol in self._names.items()]

    def _matches(self, name: object) -> list[str]:
        return [str(name)] if name in self._names else [full for full in self._names if full.endswith(f"::{name}")]

    def _find(self, name: str) -> _Holder:
        matches = self._matches(name)
        if len(matches) != 1:
            known = f"its symbols are {', '.join(self._names)}; " if self._names else ""
            raise UnknownName(
                f"the module has {'more than one' if matches else 'no'} symbol {name!r}",
                f"{known}a symbol is a `__constant__` or `__device__` variable that is not `const`, "
                "or OpenCL C's `__global` one, on a device that is not an OpenCL driver's",
            )
        return self._holders[self._names[matches[0]]]

    def _contents(self) -> Iterator[tuple[str, HostArray]]:
        """Each variable, and the arrays that it points to. Addresses are left out, as they differ between builds."""
        for name, key in self._names.items():
            if _is_lost(holder := self._holders[key]):
                continue
            content = holder.read()
            for offset in holder.symbol.type.pointer_offsets():
                content[offset : offset + 8] = 0
            base, shape = dtypes.unwrap(dtypes.dtype_of(holder.symbol.type))
            yield name, np.ndarray(shape, base, content)
            arrays = self._pointed_to.get(key, {})
            yield from ((f"*{name}" + f"[{n}]" * (len(arrays) > 1), array.get()) for n, array in enumerate(arrays))

    @contextlib.contextmanager
    def _preserved(self) -> Iterator[None]:
        """Afterwards each variable, and each array that one points to, is as it was."""
        holders, pointed_to = dict(self._holders), {name: dict(arrays) for name, arrays in self._pointed_to.items()}
        contents = {holder: holder.read() for holder in holders.values() if not _is_lost(holder)}
        arrays = {array: array.get() for kept in pointed_to.values() for array in kept}
        try:
            yield
        finally:
            self._holders, self._pointed_to = holders, pointed_to
            with contextlib.suppress(DeviceError):  # Lost with the launch, whose own error says so.
                for holder, content in contents.items():
                    holder.write(content)
                for array, content in arrays.items():
                    array.set(content)

    @property
    def _has_pointers(self) -> bool:
        return any(holder.symbol.type.pointer_offsets() for holder in self._holders.values())

    def _forked(self) -> Symbols:
        """With the values of now, for launches in another thread. None of them may be a pointer."""
        fork = Symbols()
        fork._names, fork._aliases, fork._given = self._names, dict(self._aliases), self._given
        for key, holder in self._holders.items():
            fork._holders[key] = holder
            if not _is_lost(holder):
                fork._holders[key] = saved = _Saved(*holder)
                saved.content = holder.read()
        return fork

    def _seen_in(self, device: Device, build: Build) -> Symbols:
        """Of a build that has just been given the current values. They can move on from there, and these stay."""
        own = Symbols((device, build))
        own._first_values = dict(self._first_values)
        return own

    def _move_to(self, device: Device, build: Build) -> None:
        """Gives `build` the current values, before it runs."""
        if not build.symbols:
            return
        holders = [_Holder(device, build, symbol) for symbol in build.symbols]
        own = {symbol.symbol for symbol in build.symbols}
        for symbol in build.symbols:
            if (first := self._names.get(symbol.name)) and first not in own and symbol.symbol not in self._holders:
                self._aliases[symbol.symbol] = first
        moves = [(self._holders.get(self._key(new.symbol), new), new) for new in holders]
        for old, new in moves:
            self._note_first_addresses(new)
            arrays = self._pointed_to.get(self._key(new.symbol), {})
            has_moved = any(array._buffer_on(device).address != address for array, address in arrays.items())
            is_elsewhere = old.build is not build or isinstance(old, _Saved)
            if (is_elsewhere or has_moved) and old.symbol.type.size == new.symbol.type.size:
                self._copy(old, new, moves)
                arrays.update({array: array._buffer.address for array in arrays})
            self._holders[self._key(new.symbol)] = new

    def _key(self, symbol: Symbol) -> str:
        return self._aliases.get(symbol.symbol, symbol.symbol)

    def _copy(self, old: _Holder, new: _Holder, moves: list[tuple[_Holder, _Holder]]) -> None:
        try:
            self._note_first_addresses(old)
            content = old.read()
        except DeviceError:
            if not _can_be_lost(old.device):
                raise
            # After a fault on a GPU, the kernel must still be able to run where the fault can be found.
            message = f"`{old.symbol.name}` was lost with {old.device.id}; it has the value it was last given in Python"
            warnings.warn(message + ", or else its initial one", stacklevel=8)
            if (given := self._given.get(self._key(old.symbol))) is not None:
                new.write(given)
            return
        for offset in new.symbol.type.pointer_offsets():
            self._repoint(content, offset, old, new, moves)
        new.write(content)

    def _note_first_addresses(self, holder: _Holder) -> None:
        if holder.symbol.holds_addresses and holder not in self._first_values and not _is_lost(holder):
            self._first_values[holder] = holder.read()

    def _repoint(
        self, content: HostArray, offset: int, old: _Holder, new: _Holder, moves: list[tuple[_Holder, _Holder]]
    ) -> None:
        """A pointer to one build's variable or constant becomes a pointer to the other's."""
        place = slice(offset, offset + 8)
        if (
            old in self._first_values
            and new in self._first_values
            and (content[place] == self._first_values[old][place]).all()
        ):
            content[place] = self._first_values[new][place]
            return
        pointer = content[place].view(np.int64)
        for source, target in moves:
            if 0 <= pointer[0] - source.buffer.address <= source.buffer.nbytes:
                pointer += target.buffer.address - source.buffer.address
                return
        for array, address in self._pointed_to.get(self._key(old.symbol), {}).items():
            if 0 <= pointer[0] - address <= array.nbytes:
                arguments.check_addresses(new.device, old.symbol.name)
                pointer += array._buffer_on(new.device).address - address
                return


def _can_be_lost(device: Device) -> bool:
    """A worker's variables have a copy to come back from. Those on these devices have none."""
    return device.memory.is_shared or device.memory.is_remote


def _is_lost(holder: _Holder) -> bool:
    """With the machine that had it."""
    try:
        return holder.device.memory.is_remote and holder.device.memory.is_lost(holder.buffer)
    except DeviceError:
        return True


def _array_content(name: str, type: CType, array: HostArray) -> HostArray:
    if not dtypes.fits(array.dtype, type):
        wanted = dtypes.spell(type)
        raise values.mismatch(
            name, type, f"an array of {wanted.removeprefix('np.')}", array, f"use `.astype({wanted})`"
        )
    if array.nbytes > type.size:
        raise ArgumentError(
            f"`{name}` ({type.declare()}) has room for {type.size // array.itemsize} elements, but got {array.size}"
        )
    if array.ndim > 1 and len(type.shape) == array.ndim and math.prod(array.shape[1:]) != math.prod(type.shape[1:]):
        raise values.mismatch(
            name, type, f"rows of shape {type.shape[1:]}", array, "pad it, or flatten it with `.ravel()`"
        )
    return array


def _packed(name: str, type: CType, value: Any, address_of: values.Addresser) -> bytes:
    if type.kind == "array" and type.element and isinstance(value, list | tuple) and len(value) < type.length:
        return b"".join(
            values.pack(f"{name}[{i}]", type.element, element, address_of) for i, element in enumerate(value)
        )
    return values.pack(name, type, value, address_of)
