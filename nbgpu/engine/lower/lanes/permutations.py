"""Accesses whose lanes are known distances apart, as a few whole vectors and shuffles."""

from __future__ import annotations

from collections.abc import Sequence

from nbgpu.engine.lower.lanes.scalarize import width
from nbgpu.engine.lower.lanes.vector_units import VectorUnit
from nbgpu.engine.lower.lanes.writer import Writer, listed

_MOST_LOADS, _MOST_STORES = 8, 4
"""For a register's worth of lanes."""
_MOST_SPELLED_OUT = 256
"""Lanes that are moved one by one, in a whole kernel. That is quick to run and slow to compile."""
_FEW = 4


class Permutations:
    """`offsets` are a row's, in bytes from its first lane. Nothing outside their range is touched."""

    def __init__(self, writer: Writer, unit: VectorUnit) -> None:
        self._out, self._unit, self._spelled_out = writer, unit, 0

    def _chunks(self, offsets: Sequence[int], size: int) -> list[tuple[int, ...]]:
        count = min(len(offsets), max(self._unit.bytes // size, 4))
        return [tuple(offsets[first : first + count]) for first in range(0, len(offsets), count)]

    def is_close(self, offsets: Sequence[int], size: int) -> bool:
        """Whether a load takes few instructions."""
        return all(
            len(set(chunk)) <= _FEW or _pieces(chunk, size, _MOST_LOADS) for chunk in self._chunks(offsets, size)
        )

    def stores_whole(self, offsets: Sequence[int], size: int) -> bool:
        is_distinct = len(set(offsets)) == len(offsets) and size in self._unit.masked_sizes
        return is_distinct and all(_pieces(chunk, size, _MOST_STORES) for chunk in self._chunks(offsets, size))

    def spells_out(self) -> bool:
        self._spelled_out += self._out.warp.width
        return self._spelled_out <= _MOST_SPELLED_OUT

    def _at(self, pointer: str, offset: int) -> str:
        return "ptr " + self._out.pure(f"getelementptr i8, {pointer}, i64 {offset}")

    def load(self, pointers: Sequence[str], offsets: Sequence[int], type: str, skew: int | None) -> str:
        """With a `skew`, the memory around is there too, and the rows are likely to start so far into a vector."""
        out, chunks = self._out, self._chunks(offsets, width(type) // 8)
        loaded = {
            (pointer, chunk): self._load_chunk(pointer, chunk, type, skew)
            for pointer in dict.fromkeys(pointers)
            for chunk in dict.fromkeys(chunks)
        }
        rows = [out.join(type, len(chunks[0]), [loaded[pointer, chunk] for chunk in chunks]) for pointer in pointers]
        return out.join_rows(type, rows)

    def _load_chunk(self, pointer: str, chunk: tuple[int, ...], type: str, skew: int | None) -> str:
        out, size, count = self._out, width(type) // 8, len(chunk)
        if not (starts := _pieces(chunk, size, _MOST_LOADS)):
            vector, distinct = "poison", list(dict.fromkeys(chunk))
            for place, offset in enumerate(distinct):
                value = out.get(f"load {type}, {self._at(pointer, offset)}, align 1")
                vector = out.get(f"insertelement <{count} x {type}> {vector}, {type} {value}, i32 {place}")
            return out.pick(type, count, vector, "poison", map(distinct.index, chunk))
        length = _piece_length(chunk, size)
        if skew is not None and skew % size == 0:  # Neighbouring accesses then share whole lines of the cache.
            aligned = sorted({offset - (offset + skew) % (length * size) for offset in chunk})
            starts = aligned if len(aligned) <= len(starts) else starts
        vectors = [out.get(f"load <{length} x {type}>, {self._at(pointer, start)}, align 1") for start in starts]
        owners = [next(n for n, start in enumerate(starts) if offset < start + length * size) for offset in chunk]
        result = ""
        for first in range(0, len(starts), 2):
            places = [
                (owner - first) * length + (offset - starts[owner]) // size if owner // 2 == first // 2 else "poison"
                for owner, offset in zip(owners, chunk, strict=True)
            ]
            part = out.pick(type, length, vectors[first], [*vectors, "poison"][first + 1], places)
            blend = (lane + count * (owner >= first) for lane, owner in enumerate(owners))
            result = out.pick(type, count, result, part, blend) if result else part
        return result

    def store(self, pointers: Sequence[str], offsets: Sequence[int], type: str, vector: str, some_idle: bool) -> None:
        """If it `stores_whole`."""
        out, size, lanes = self._out, width(type) // 8, self._out.warp.width
        chunks = [(pointer, chunk) for pointer in pointers for chunk in self._chunks(offsets, size)]
        for number, (pointer, chunk) in enumerate(chunks):
            length, writers = _piece_length(chunk, size), {at: number * len(chunk) + n for n, at in enumerate(chunk)}
            for start in _pieces(chunk, size, _MOST_STORES):
                sources = [writers.pop(start + item * size, None) for item in range(length)]
                items = out.pick(
                    type, lanes, vector, "poison", ("poison" if lane is None else lane for lane in sources)
                )
                mask = listed("i1", (int(lane is not None) for lane in sources))
                if some_idle:
                    places = (lanes if lane is None else lane for lane in sources)
                    running = out.pure(f"sext {out.wide('i1')} {out.from_bits(out.mask)} to {out.wide(f'i{8 * size}')}")
                    running = out.pick(f"i{8 * size}", lanes, running, "zeroinitializer", places)
                    mask = out.pure(f"icmp slt <{length} x i{8 * size}> {running}, zeroinitializer")
                out.store_some(type, length, items, self._at(pointer, start), mask)

    def store_each(self, pointers: Sequence[str], offsets: Sequence[int], type: str, vector: str) -> None:
        """All lanes must be running."""
        out, rows = self._out, [*pointers] * (self._out.warp.rows // len(pointers))
        for lane, place in enumerate(self._at(pointer, offset) for pointer in rows for offset in offsets):
            one = out.get(f"extractelement {out.wide(type)} {vector}, i32 {lane}")
            out.do(f"store {type} {one}, {place}, align 1")


def _piece_length(chunk: Sequence[int], size: int) -> int:
    return min(len(chunk), 1 << ((max(chunk) - min(chunk)) // size + 1).bit_length() - 1)


def _pieces(chunk: Sequence[int], size: int, most: int) -> list[int]:
    """Where each vector starts. There are none if that would be no quicker than to move each item."""
    if any(offset % size for offset in chunk):
        return []
    starts: list[int] = []
    step = _piece_length(chunk, size) * size
    for offset in sorted(chunk):
        if not starts or offset >= starts[-1] + step:
            starts.append(min(offset, max(chunk) + size - step))
    return starts if len(starts) <= min(most, len(set(chunk)) // 2) else []
