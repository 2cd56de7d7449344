"""What an observer needs of a launch besides the usual: memory to work in, and to report through."""

from __future__ import annotations

import ctypes
import math
import struct
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from nbgpu.backends.cpu import machine, marks
from nbgpu.backends.cpu.children import Child
from nbgpu.backends.cpu.session import Session
from nbgpu.backends.device import Buffer, Call
from nbgpu.diagnostics import format_bytes
from nbgpu.display import progress
from nbgpu.engine import abi
from nbgpu.engine.abi import Trait
from nbgpu.engine.native import libraries
from nbgpu.engine.program import Array, Program
from nbgpu.errors import DeviceError
from nbgpu.toolchain import native

if TYPE_CHECKING:
    from tqdm import tqdm

RESULTS_SIZE = 32 << 20
PROGRESS_AFTER = 2.0

_HEADER_SIZE = ctypes.sizeof(abi.ObserverHeader)

_EXPORT = "nbgpu_observer"
_ACTIVITIES = {
    "checker": "Checking",
    "profiler": "Profiling",
    "meter": "Sampling",
    "tracer": "Tracing",
    "origins": "Tracing",
}
_MOST_SCRATCH = 16 << 30
_SCRATCH_PER_BYTE, _SCRATCH_PER_THREAD, _SCRATCH_BASE = 160, 4096, 1 << 30
_SCRATCH_PER_RESIDENT = 1 << 20


class Part(NamedTuple):
    """One kernel's share of an observed launch."""

    child: Child
    base: int
    records: list[abi.CheckerRecord]
    blocks_done: int


class Observation:
    """For one launch of a program that reports to an observer."""

    def __init__(
        self,
        session: Session,
        program: Program,
        call: Call,
        storage: Sequence[Buffer],
        warp_size: int,
        discards_writes: bool,
    ) -> None:
        self.program, self.warp_size, self.discards_writes = program, warp_size, discards_writes
        self._name, self._call = program.observer or "", call
        self._blocks = math.prod(call.geometry.grid)
        self._started = time.monotonic()
        self._bar: tqdm[NoReturn] | None = None
        session.ready()
        segment = session.own_memory("observations", RESULTS_SIZE)
        self.results = segment.bytes
        self.parts: list[Part] = []
        """The launch that the host made, and then those that it led to."""
        self.results[:_HEADER_SIZE] = 0
        self._header = abi.ObserverHeader.from_buffer(self.results.data)
        # Only what is used is taken, so this is a limit and no estimate.
        wanted = _SCRATCH_BASE + _SCRATCH_PER_BYTE * session.used_bytes + _SCRATCH_PER_THREAD * call.geometry.threads
        entry = program.entries[call.kernel.symbol]
        wanted += _SCRATCH_PER_RESIDENT * self._blocks * entry.syncs_grid + _MOST_SCRATCH * entry.launches
        self._scratch = min(wanted, _MOST_SCRATCH, machine.available_memory() * 3 // 4)
        self.fields = {
            "observer": session.load(libraries.observer_library(self._name, native.host()), [_EXPORT], session)[
                _EXPORT
            ],
            "results": segment.address,
            "scratch_size": self._scratch,
            "is_family": entry.launches,
        }
        self.marks = marks.prepare(session) if call.touched and self._name == "checker" else None
        self.fields["marks"] = self.marks.address if self.marks else 0
        traits = _traits(call, dict(zip(storage, program.symbol_arrays, strict=True)))
        for address in session.poisoned:
            traits[address] = traits.get(address, 0) | Trait.POISONED
        self.data = {"traits": b"".join(struct.pack("2Q", *pair) for pair in [*traits.items(), (0, 0)])}

    def begin(self, child: Child, base: int) -> None:
        """`base` blocks have run before its own."""
        self.fields["block_base"] = base
        if origin := child.origin:
            parent_blocks = 0 if origin.is_tail else math.prod(origin.parent.geometry.grid)
            self.fields |= {"parent_base": origin.parent_base, "parent_blocks": parent_blocks, "known": origin.known}
            self._header.blocks = 0
            self._header.count *= self._name != "checker"  # The profiler's counts add up.

    def end(self, child: Child, base: int) -> None:
        count = self.record_count * (self._name == "checker")
        records = list((abi.CheckerRecord * count).from_buffer_copy(self.results.data, _HEADER_SIZE))
        if records or not self.parts:
            self.parts.append(Part(child, base, records, int(self._header.blocks)))

    @property
    def blocks_done(self) -> int:
        """Of the launch that the host made."""
        return self.parts[0].blocks_done if self.parts else int(self._header.blocks)

    @property
    def record_count(self) -> int:
        return int(self._header.count)

    @property
    def scratch_used(self) -> int:
        return int(self._header.scratch_used)

    def limit_accesses(self, count: int) -> None:
        self._header.most_accesses = count

    def require_room(self) -> None:
        if wanted := int(self._header.exhausted):
            reason = f"it had {format_bytes(self._scratch)}"
            if wanted <= self._scratch:
                reason = f"the system would not give it {format_bytes(wanted)}"
            raise DeviceError(
                f"the {self._name} ran out of memory after {self.blocks_done} of {self._blocks} blocks: {reason}",
                "use smaller arrays; it needs about 40 bytes for each element of an array that is not `const`",
                code="out-of-memory",
            )

    def show_progress(self) -> None:
        if self._bar is None and not self._call.blocks and time.monotonic() - self._started >= PROGRESS_AFTER:
            title = f"{_ACTIVITIES[self._name]} `{self._call.kernel.name}`"
            self._bar = progress.bar(title, self._blocks, "blocks", "interrupt to stop")
        if self._bar is not None:
            self._bar.update(self.blocks_done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.n = self.blocks_done
            self._bar.set_postfix_str("", refresh=False)
            self._bar.close()


def _traits(call: Call, symbols: Mapping[Buffer, Array]) -> dict[int, int]:
    traits = {
        buffer.address: Trait.READ_ONLY | Trait.CONSTANT
        for buffer, array in symbols.items()
        if array.space == "constant"
    }
    for parameter, value in zip(call.kernel.parameters, call.arguments, strict=True):
        if isinstance(value, Buffer) and (element := parameter.type.element):
            own = Trait.READ_ONLY * element.const | Trait.CONSTANT * (parameter.type.space == "constant")
            traits[value.base] = traits.get(value.base, own) & own
    bases = [value.base if isinstance(value, Buffer) else None for value in call.arguments]
    for base in filter(None, (bases[place] for place in call.kernel.restricted)):
        traits[base] |= Trait.ALIASED * (bases.count(base) > 1)
    return traits
