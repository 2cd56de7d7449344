"""Reads what the runtime reports through shared memory: faults, and the values given to printf."""

from __future__ import annotations

import ctypes
import struct
from typing import NamedTuple

from nbgpu.backends.cpu.segments import Segment
from nbgpu.engine import abi

CONTROL_SIZE = 16 << 20
PRINT_CAPACITY = CONTROL_SIZE - abi.Control.printed.offset

_CLEAR = bytes(abi.Control.faults.offset)
_PRINT_HEADER = ctypes.sizeof(abi.PrintHeader)


class PrintRecord(NamedTuple):
    block: int
    format: bytes
    values: list[tuple[str, int, bytes]]
    """Each has a kind, its 64 bits, and the text that it points to if it is a pointer."""


class ControlReader:
    def __init__(self, segment: Segment) -> None:
        self._memory = segment.bytes.data
        self._counters = self._memory[: len(_CLEAR)]
        self._fields = abi.Control.from_buffer(self._memory)
        self._read = 0

    def clear(self) -> None:
        """Before each launch."""
        self._read, self._counters[:] = 0, _CLEAR

    @property
    def is_clear(self) -> bool:
        """Nothing has faulted, and nothing was printed."""
        return self._counters.tobytes() == _CLEAR

    def stop(self) -> None:
        """No more blocks start."""
        self._fields.stop = 1

    @property
    def dropped_prints(self) -> int:
        return int(self._fields.dropped_prints)

    def faults(self) -> list[abi.FaultRecord]:
        fields = self._fields
        records = fields.faults[: fields.fault_count] or ([fields.unsettled] if fields.has_unsettled else [])
        return sorted(
            map(abi.FaultRecord.from_buffer_copy, records), key=lambda record: (record.block, record.sequence)
        )

    def take_progress(self) -> abi.Progress | None:
        """Of the first block that was running when the worker was stopped. Nothing else would clear these."""
        running = [abi.Progress.from_buffer_copy(record) for record in self._fields.progress if record.block]
        for record in self._fields.progress:
            record.block = 0
        return min(running, key=lambda record: (not record.where, record.block), default=None)

    def new_prints(self) -> list[bytes]:
        """The records since the last call, in the order of their blocks, so that output does not vary."""
        start, self._read = self._read, self._fields.printed_bytes
        data = bytes(self._memory[abi.Control.printed.offset :][start : self._read])
        records, position = [], 0
        while position < len(data):
            header = abi.PrintHeader.from_buffer_copy(data, position)
            records.append(((header.block, header.turn), data[position : position + header.size]))
            position += max(header.size, _PRINT_HEADER)
        return [record for _, record in sorted(records, key=lambda pair: pair[0])]


def read_print(record: bytes) -> PrintRecord:
    header = abi.PrintHeader.from_buffer_copy(record)
    words = struct.unpack_from(f"{header.count}Q", record, _PRINT_HEADER)
    kinds, format, *strings = record[_PRINT_HEADER + 8 * header.count :].split(b"\0")
    values = [
        (kind, word, strings.pop(0) if kind == "p" else b"") for kind, word in zip(kinds.decode(), words, strict=True)
    ]
    return PrintRecord(header.block, format, values)
