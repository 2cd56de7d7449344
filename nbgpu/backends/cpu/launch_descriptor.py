"""Describes a launch to the runtime, in memory that the worker shares. A request then only has to say where."""

from __future__ import annotations

import ctypes
import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from nbgpu.backends.cpu.control import CONTROL_SIZE, PRINT_CAPACITY
from nbgpu.backends.cpu.segments import Segment
from nbgpu.backends.device import Buffer, Call, Geometry, Local
from nbgpu.engine import abi
from nbgpu.engine.lower.lanes.target import EXPORT
from nbgpu.engine.program import DYNAMIC_SLOT, POINTER_ARGUMENT, SLOT_START, SLOT_STRIDE, STACK_LIMIT, Entry

SEGMENT_SIZE = CONTROL_SIZE + (16 << 20)
"""The runtime's reports come first, and then the descriptor."""

_THREADS_PER_CHUNK = 4096
_LANES_PER_CHUNK = 65536
_CHUNKS_PER_CORE = 16
# Stacks a whole number of pages apart would all compete for the same few lines of the processor's cache.
_STACK_STAGGER = 320
_ALIGNMENT = 128
_WORD = struct.Struct("Q")
_REGION_SIZE = ctypes.sizeof(abi.Region)


class DescriptorWriter:
    """All of a launch but its arguments, so it serves each launch of one kernel with one geometry."""

    def __init__(
        self,
        segment: Segment,
        entry: Entry,
        geometry: Geometry,
        fields: Mapping[str, Any],
        symbols: Sequence[Buffer],
        tables: Mapping[str, bytes],
    ) -> None:
        """`fields` are those of the runtime's Launch that are numbers, and `tables` any more that it points to."""
        self.address = segment.address + CONTROL_SIZE
        self.stacks = math.prod(geometry.block) if entry.waits else 1
        self._memory, self._places = segment.bytes.data, entry.places
        tables = {
            "symbols": b"".join(_WORD.pack(buffer.address) for buffer in symbols),
            "slots": _slots(entry, geometry, fields["slot_count"]),
            "arguments": bytes(entry.argument_bytes),
            **tables,
        }
        content, starts = bytearray(ctypes.sizeof(abi.LaunchDescriptor)), {}
        for name, table in tables.items():
            content += bytes(-len(content) % _ALIGNMENT)
            starts[name] = CONTROL_SIZE + len(content)
            content += table
        addresses = {name: segment.address + start for name, start in starts.items()}
        content[: ctypes.sizeof(abi.LaunchDescriptor)] = bytes(
            abi.LaunchDescriptor(**fields, **addresses, control=segment.address)
        )
        self._content, self._end = bytes(content), CONTROL_SIZE + len(content)
        self._arguments, self._slots = starts["arguments"], starts["slots"]

    def write(self, call: Call) -> None:
        memory, start, offsets = self._memory, self._arguments, call.offsets
        memory[CONTROL_SIZE : self._end] = self._content
        for index, value in enumerate(call.arguments):
            place = self._places[index]
            at = start + place.offset
            if isinstance(value, bytes):
                memory[at : at + len(value)] = value
            elif isinstance(value, Buffer):
                base = value.address
                POINTER_ARGUMENT.pack_into(memory, at, base + offsets[index] if offsets else base, value.nbytes, base)
            elif isinstance(value, Local):
                POINTER_ARGUMENT.pack_into(memory, at, 0, value.nbytes, 0)
                if place.slot is not None:
                    _WORD.pack_into(
                        memory, self._slots + place.slot * _REGION_SIZE + abi.Region.size.offset, value.nbytes
                    )
        for index, layout in call.images:
            pixels, at = call.arguments[index], start + self._places[index].offset
            assert isinstance(pixels, Buffer)
            descriptor = layout.descriptor(pixels.address)
            memory[at : at + len(descriptor)] = descriptor


def schedule(entry: Entry, geometry: Geometry, cores: int, blocks: range | None) -> dict[str, Any]:
    """The numbers in the runtime's Launch that say how the blocks are run."""
    grid, block = geometry.grid, geometry.block
    # Blocks that may wait for each other are handed out singly, so none is stuck in a queue behind its waiter.
    fair_share = math.prod(grid) // (cores * _CHUNKS_PER_CORE)
    threads = _LANES_PER_CHUNK if entry.export == EXPORT else _THREADS_PER_CHUNK
    chunk = 1 if entry.polls else max(1, min(threads // math.prod(block), fair_share))
    if geometry.threads <= _THREADS_PER_CHUNK and not (entry.loops or entry.waits or entry.polls or entry.recursive):
        chunk = math.prod(grid)  # Waking another core would take longer than the kernel.
    stack = entry.stack_reserve + STACK_LIMIT * entry.recursive
    return {
        "grid": grid,
        "block": block,
        "dimensions": geometry.dimensions,
        "missing": geometry.missing,
        "chunk": chunk,
        "next_block": blocks.start if blocks else 0,
        "end_block": blocks.stop if blocks else math.prod(grid),
        "stack_size": (stack // 4096 + 1) * 4096 + _STACK_STAGGER,
        "stack_reserve": entry.stack_reserve,
        "slot_stride": SLOT_STRIDE,
        "slot_start": SLOT_START,
        "print_capacity": PRINT_CAPACITY,
    }


def _slots(entry: Entry, geometry: Geometry, count: int) -> bytes:
    """A region for each slot; those that this kernel does not use are empty."""
    table = (abi.Region * count)()
    for slot in entry.slots:
        size = geometry.shared_bytes if slot.number == DYNAMIC_SLOT else slot.size
        table[slot.number] = abi.Region(size=size, id=slot.array)
    return bytes(table)
