"""What `nbgpu.run(..., record=True)` keeps of a program's launches."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nbgpu.backends.device import Geometry, HostArray, Local
from nbgpu.diagnostics import Span, plural
from nbgpu.display.markup import NEUTRAL, Html, card, prose, remark
from nbgpu.display.view import View
from nbgpu.frontends import dtypes
from nbgpu.frontends.ctype import CType, Signature, Symbol
from nbgpu.frontends.images import ImageLayout
from nbgpu.frontends.unit import Unit

MOST_BYTES = 256 << 20
_WORD = 8
_LARGEST_UNTYPED = 256


@dataclass(frozen=True, eq=False)
class Code:
    """The device code that some launches share."""

    unit: Unit
    files: Mapping[str, Unit]
    """Those that were linked into it. One alone is `unit` itself."""
    kernels: Sequence[Signature]
    symbols: Sequence[Symbol]


class Region(NamedTuple):
    """The part of a block from `start` up to the next region, by the pointer that leads there."""

    start: int
    name: str
    element: CType | None


class Block(NamedTuple):
    """An allocation or a variable that a launch can reach, as bytes."""

    address: int
    regions: tuple[Region, ...]
    before: HostArray
    after: HostArray
    symbol: Symbol | None
    has_pointers: bool

    def arrays(self, content: HostArray) -> Iterator[tuple[int, str, HostArray]]:
        """Each region's start, name and elements. What is left beside whole elements comes as bytes."""
        ends = [*(region.start for region in self.regions[1:]), content.nbytes]
        if first := self.regions[0].start:
            start, name, element = self.regions[0]
            lead = first % max(element.size if element else 1, 1)
            yield from _typed(content, lead, start, f"what lies before {name}", element)
        for (start, name, element), end in zip(self.regions, ends, strict=True):
            yield from _typed(content, start, end, name, element)


def _typed(
    content: HostArray, start: int, end: int, name: str, element: CType | None
) -> Iterator[tuple[int, str, HostArray]]:
    dtype = dtypes.dtype_of(element) if element and element.size else np.dtype(np.uint8)
    count = max(end - start, 0) // dtype.itemsize
    if count:
        yield start, name, np.frombuffer(content.data, dtype, count, start)
    if (rest := start + count * dtype.itemsize) < end:
        yield rest, f"the bytes after {name}", content[rest:end]


class Pointer(NamedTuple):
    block: int
    offset: int


class RecordedLaunch(NamedTuple):
    number: int
    """Among all the program's launches, from 1."""
    code: Code
    kernel: Signature
    geometry: Geometry
    is_cooperative: bool
    arguments: Sequence[bytes | Pointer | Local | None]
    blocks: Sequence[Block]
    stdout: str
    seconds: float
    site: Span | None
    images: Sequence[tuple[int, ImageLayout]] = ()


@dataclass(repr=False)
class Recording(View):
    """Some launches of a run, each with its arguments and its memory before and after."""

    launches: list[RecordedLaunch] = field(default_factory=list)
    left_out: collections.Counter[tuple[str, str]] = field(default_factory=collections.Counter)
    """How many launches, by the kernel's name and the reason."""
    nbytes: int = 0
    _codes: list[Code] = field(default_factory=list)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each launch that was kept."""
        return [
            {"launch": kept.number, "kernel": kept.kernel.name, "grid": kept.geometry.grid}
            | {"block": kept.geometry.block, "nbytes": sum(block.before.nbytes for block in kept.blocks)}
            for kept in self.launches
        ]

    @property
    def _summary(self) -> str:
        total = len(self.launches) + sum(self.left_out.values())
        return f"{len(self.launches)} of {launches(total)} recorded"

    @property
    def _omissions(self) -> list[str]:
        counted = collections.defaultdict(list)
        for (name, why), count in (+self.left_out).items():
            counted[why].append(f"{launches(count)} of `{name}`")
        return [f"left out {', '.join(listed)}: {why}" for why, listed in counted.items()]

    def _text(self) -> str:
        return "\n".join([self._summary, *self._omissions])

    def _html(self) -> Html:
        return card(NEUTRAL, self._summary, *(remark(prose(text)) for text in self._omissions))


def launches(count: int) -> str:
    return plural(count, "launch").replace("launchs", "launches")


def words(content: HostArray) -> HostArray:
    """It shares the content's memory."""
    return content[: content.nbytes // _WORD * _WORD].view(np.uint64)


def address_places(regions: Sequence[Region], nbytes: int) -> HostArray:
    """The numbers of the words that may hold an address: by their types, pointers and integers of 64 bits.

    Two `int`s can look like one, so no other word counts, unless the block is small and has no type, as a texture's
    description.
    """
    found = [np.zeros(0, np.intp)]
    for (start, _, element), end in zip(regions, [*(region.start for region in regions[1:]), nbytes], strict=True):
        if element is None and nbytes <= _LARGEST_UNTYPED:
            found.append(np.arange(start, end - _WORD + 1, _WORD))
        elif element and element.size and (offsets := _address_offsets(element)):
            found.append(np.add.outer(np.arange(start, end - element.size + 1, element.size), offsets).ravel())
    places = np.concatenate(found)
    return np.asarray(places[places % _WORD == 0] // _WORD)


def _address_offsets(type: CType) -> list[int]:
    if type.kind == "pointer" or (type.kind in ("int", "uint") and type.size == _WORD):
        return [0]
    if type.kind == "array" and type.element and (inner := _address_offsets(type.element)):
        return [index * type.element.size + offset for index in range(type.length) for offset in inner]
    return [member.offset + offset for member in type.fields for offset in _address_offsets(member.type)]


class Relocation:
    """Moves the addresses that point into one of the `old` places, or to its end, to the `new` one."""

    def __init__(self, old: Sequence[int], new: Sequence[int], sizes: Sequence[int]) -> None:
        order = np.argsort(old)
        self._old, self._new, self._sizes = (np.array(values, np.uint64)[order] for values in (old, new, sizes))

    def __call__(self, content: HostArray, regions: Sequence[Region]) -> HostArray:
        places = address_places(regions, content.nbytes)
        if not (places.size and self._old.size):
            return content
        values = words(moved := content.copy())
        places = places[values[places] >= self._old[0]]
        owners = np.searchsorted(self._old, values[places], "right") - 1
        offsets = values[places] - self._old[owners]
        inside = offsets <= self._sizes[owners]
        values[places[inside]] = (self._new[owners] + offsets)[inside]
        return moved
