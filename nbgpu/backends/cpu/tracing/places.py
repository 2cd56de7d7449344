"""The arrays that a launch can reach, which give an address its name and its index."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nbgpu.backends.cpu import fault_messages
from nbgpu.backends.cpu.tracing import values
from nbgpu.backends.cpu.tracing.values import Index, Pointer
from nbgpu.backends.device import BoundBuffer, Buffer, Call, Local
from nbgpu.engine.program import DYNAMIC_SLOT, SLOT_START, Program, Space, slot_offset
from nbgpu.frontends.ctype import CType
from nbgpu.frontends.languages import LANGUAGES

_FURTHEST = 1 << 29


@dataclass(frozen=True, repr=False)
class Access:
    """A read or a write of one element."""

    array: str
    index: Index
    """A tuple if the array has several dimensions."""
    value: Any
    line: int = 0
    member: str = ""
    """Such as `.x`, if it was only that part of the element."""
    _area: Area | None = field(default=None, compare=False)
    _offset: int = field(default=0, compare=False)

    @property
    def element(self) -> str:
        """As in `a[2, 5].x`."""
        return values.subscripted(self.array, () if self._area and self._area.is_single else self.index) + self.member

    def __repr__(self) -> str:
        return f"{self.element} = {values.spelled(self.value)}"


class Area(NamedTuple):
    name: str
    space: Space
    start: int
    size: int
    element: CType
    """Opaque if the source leaves it open."""
    shape: tuple[int, ...] = ()
    """Empty if it has one dimension, or none."""
    strides: tuple[int, ...] = ()
    """In bytes, if it is not in C order."""
    first: int = 0
    """How far in the kernel's pointer is."""
    is_single: bool = False
    """A variable that is no array."""
    buffer: Buffer | None = None
    slot: int | None = None
    """If it is in shared memory."""

    @property
    def unit(self) -> int:
        return max(self.element.size, 1)

    @property
    def extents(self) -> tuple[int, ...]:
        return self.shape or ((self.size - self.first) // self.unit,)

    @property
    def steps(self) -> tuple[int, ...]:
        return self.strides or tuple(self.unit * math.prod(self.shape[n + 1 :]) for n in range(len(self.extents)))

    def index_at(self, offset: int) -> Index:
        offset -= self.first
        if not self.shape:
            return offset // self.unit
        index, steps = [0] * len(self.shape), self.steps
        for axis in sorted(range(len(steps)), key=lambda axis: (-steps[axis], self.shape[axis] == 1)):
            index[axis], offset = divmod(offset, steps[axis]) if steps[axis] else (0, offset)
        return tuple(index) if index[1:] else index[0]

    def name_at(self, offset: int) -> str:
        return values.subscripted(self.name, () if self.is_single else self.index_at(offset))

    def offset(self, index: Sequence[int]) -> int:
        return self.first + sum(place * step for place, step in zip(index, self.steps, strict=True))

    def widened(self, offset: int, length: int) -> tuple[int, int]:
        """To whole numbers."""

        def around(offset: int) -> range:
            type, inside = self.element, (offset - self.first) % self.unit
            while part := next((part for part in _parts(type, inside) if 0 <= inside - part[1] < part[2].size), None):
                type, inside = part[2], inside - part[1]
            is_number = type.kind not in ("opaque", "struct", "vector", "array")
            return range(offset - inside, offset - inside + type.size) if is_number else range(offset, offset + 1)

        start = around(offset).start
        return start, min(around(offset + length - 1).stop, self.size) - start

    def typed_by(self, length: int, is_real: bool) -> Area:
        """Memory with no type of its own, or a pool of bytes, has the type that it is used with."""
        element = self.element
        is_pool = self.slot is not None and not self.shape and element.kind not in ("struct", "vector")
        is_cast = is_pool and (element.size == 1 < length or (self.space == "dynamic" and element.size > length))
        if length > 8 or not (is_cast or (element.kind == "opaque" and not (element.name and element.size))):
            return self if element.size else self._replace(element=number_type(4, is_real), shape=())
        return self._replace(element=number_type(length, is_real), shape=())


def number_type(size: int, is_real: bool) -> CType:
    return CType("float" if is_real else "int" if size > 1 else "uint", "", size)


def variable_area(name: str, space: Space, start: int, size: int, type: CType) -> Area:
    shape = type.shape if type.shape[1:] else ()
    return Area(name, space, start, size, type.item, shape, is_single=type.kind != "array")


class Places:
    def __init__(
        self,
        program: Program,
        call: Call,
        symbols: Sequence[BoundBuffer],
        shared: int = 0,
        constants: Iterable[tuple[int, int, int]] = (),
    ) -> None:
        """`shared` is the address of a block's shared memory. A constant has an address, a size and an array."""
        assert program.script
        self._program, self._call, self._types = program, call, program.script.types
        self.areas = [*self._arguments(), *self._shared(shared)]
        for bound, symbol, array in zip(symbols, program.symbols, program.symbol_arrays, strict=True):
            area = variable_area(symbol.name, array.space, bound.buffer.address, bound.buffer.nbytes, symbol.type)
            self.areas += [area._replace(buffer=bound.buffer)] * bool(symbol.name)
        for start, size, number in (each for each in constants if each[2] in self._types):
            self.areas.append(variable_area(program.arrays[number].name, "constant", start, size, self._types[number]))
        self._sorted = sorted(self.areas, key=lambda area: area.start)

    def _arguments(self) -> Iterator[Area]:
        call, is_python = self._call, LANGUAGES[self._program.language].has_python_arrays
        given = {name: value for (name, _), value in zip(call.kernel.parameters, call.arguments, strict=True)}
        firsts = dict(zip(given, call.offsets, strict=False))
        elements = dict(pair for name, type in call.kernel.parameters for pair in _pointees(name, type))
        elements |= self._program.script.elements if self._program.script else {}
        elements |= {call.kernel.parameters[place].name: layout.channel for place, layout in call.images}

        def numbers(name: str) -> tuple[int, ...]:
            words = (value for own, value in given.items() if own.startswith(f"{name}[") and isinstance(value, bytes))
            return tuple(int.from_bytes(word, "little", signed=True) for word in words)

        for name, _, buffer, shape in call.buffers:
            type = elements.get(re.sub(r"\[\d+\]", "[]", name)) or elements.get(name) or CType("opaque", "", 0)
            count = buffer.nbytes // max(type.item.size, 1)
            if type.shape and type.size:
                shape = buffer.nbytes // type.size, *type.shape
            # The last axes of what was passed may be the numbers of a vector.
            shape = next((shape[:rank] for rank in range(len(shape), 1, -1) if math.prod(shape[:rank]) == count), ())
            area = Area(name, "argument", buffer.address, buffer.nbytes, type.item, shape, first=firsts.get(name, 0))
            if is_python and (strides := numbers(f"{name}.strides")):
                area = area._replace(shape=numbers(f"{name}.shape"), strides=strides)
            yield area._replace(buffer=buffer)

    def _shared(self, shared: int) -> Iterator[Area]:
        call, entry = self._call, self._program.entries[self._call.kernel.symbol]
        passed = {
            place.slot: (value.nbytes, CType("array", "", 0, element=type.element))
            for place, (_, type), value in zip(entry.places, call.kernel.parameters, call.arguments, strict=True)
            if isinstance(value, Local)
        }
        for slot, size, number in entry.slots:
            size, type = passed.get(slot) or (size, self._types.get(number))
            size = call.geometry.shared_bytes if slot == DYNAMIC_SLOT else size
            if type:
                name, space, *_ = self._program.arrays[number]
                area = variable_area(name, space, shared + slot_offset(slot), size, type)
                yield area._replace(slot=slot)

    def area(self, address: int, site: int = 0) -> Area | None:
        """Of several names for the same memory, the one that the source uses there."""
        found = [area for area in self._sorted if 0 <= address - area.start < area.size]
        if len(found) > 1:
            span = self._program.sites[site]
            words = [fault_messages.name_at(span), *re.findall(r"\w+", span.text if span else "")]
            return next((area for word in words for area in found if area.name == word), found[0])
        return found[0] if found else None

    def pointer(self, address: int, name: str = "", private: Iterable[Area] = ()) -> Pointer | None:
        """`name` is the variable's, and `private` has the thread's own."""
        if not address:
            return None

        def distance(area: Area) -> tuple[int, bool, bool]:
            apart = max(area.start - address, address - area.start - area.size + 1, 0)
            return apart, area.name != name, address != area.start + area.first

        area = min([*self.areas, *private], key=distance, default=None)
        if area is None or distance(area)[0] > (_FURTHEST if area.buffer else 1 if area.slot is None else SLOT_START):
            return Pointer("", address)
        offset = address - area.start
        return Pointer(area.name, () if area.is_single and 0 <= offset < area.size else area.index_at(offset))

    def accesses(self, area: Area, address: int, content: bytes, site: int, is_real: bool) -> Iterator[Access]:
        """One for each element that these bytes are in."""
        # Without its buffer, a result can be kept and pickled.
        area, span = area.typed_by(len(content), is_real)._replace(buffer=None), self._program.sites[site]
        offset, end, unit = address - area.start, address - area.start + len(content), area.unit
        while offset < end:
            inside = (offset - area.first) % unit
            length = min(unit - inside, end - offset)
            member, type = _member(area.element, inside, length, is_real)
            value = values.decoded(type, content[offset + area.start - address :][:length], self.pointer)
            yield Access(area.name, area.index_at(offset), value, span.line if span else 0, member, area, offset)
            offset += length


def _parts(type: CType, offset: int) -> list[tuple[str, int, CType]]:
    """A struct's fields, or the one item of an array or a vector that is at the offset."""
    if (element := type.element) and element.size and type.kind in ("vector", "array"):
        place = offset // element.size
        name = f"[{place}]" if type.kind == "array" else f".{'xyzw'[place]}" if type.length <= 4 else f".s{place:x}"
        return [(name, place * element.size, element)]
    return [(f".{name}", start, own) for name, start, own in type.fields]


def _member(type: CType, offset: int, length: int, is_real: bool) -> tuple[str, CType]:
    """How the source would write that part of a value, and its type."""
    if length >= type.size or (type.kind == "vector" and type.element and length >= type.length * type.element.size):
        return "", type
    for name, start, own in _parts(type, offset):
        if start <= offset and offset + length <= start + own.size:
            rest, inner = _member(own, offset - start, length, is_real)
            return name + rest, inner
    is_number = length in (1, 2, 4, 8) and not (is_real and length == 1)
    where = f" (byte {offset})" if length == 1 else f" (bytes {offset} to {offset + length - 1})"
    return where, number_type(length, is_real) if is_number else CType("opaque", "", length)


def _pointees(name: str, type: CType) -> Iterator[tuple[str, CType]]:
    """What each pointer in an argument leads to, by its path with empty subscripts."""
    if type.kind == "pointer" and type.element:
        yield name, type.element
    if type.kind in ("pointer", "array") and type.element:
        yield from _pointees(f"{name}[]", type.element)
    for own in type.fields:
        yield from _pointees(f"{name}.{own.name}", own.type)
