"""One call of a library's routine: its arguments by name, and the work that it leaves to a stream."""

from __future__ import annotations

import copy
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from nbgpu.backends.footprints import Footprint
from nbgpu.diagnostics import Finding, FindingKind, Severity
from nbgpu.programs.cuda_api.copies import Copies
from nbgpu.programs.cuda_api.libraries import statuses
from nbgpu.programs.cuda_api.memory import Allocator, Mirror
from nbgpu.programs.cuda_api.state import ProgramState, Refusal
from nbgpu.programs.cuda_api.streams import LEGACY, Streams
from nbgpu.runtime import activity
from nbgpu.runtime.ordering.work import RETURNS, WAITS
from nbgpu.runtime.streams import Command, Stream

T = TypeVar("T")

Choices = Mapping[str, tuple[int | None, int | None]]
"""The members of an enumeration, each with its number from NVIDIA and from AMD."""


class Runtime(NamedTuple):
    state: ProgramState
    streams: Streams
    memory: Allocator
    copies: Copies


class Routine(NamedTuple):
    """A routine's declaration, as include/cxx/nbgpu/libraries/routines.h sends it."""

    name: str
    vendor: str
    """The start of its name: cu, hip or roc."""
    library: str
    job: str
    types: dict[str, str]
    """Of its parameters in their order, without `const`."""

    @classmethod
    def parse(cls, text: str) -> Routine:
        name, job, parameters = re.sub(r"\bconst\b|__attribute__\S+", "", text).split(" ", 2)
        start = re.match(r"(cu|hip|roc)(blasLt|blas|fft|rand)", name)
        assert start
        declared = re.findall(r"([^,]+?)\b(\w+)\s*(?:,|$)", parameters)
        return cls(name, start[1], start[2], job, {key: type.strip() for type, key in declared})


class LibraryCall:
    def __init__(self, runtime: Runtime, routine: Routine, words: Sequence[int]) -> None:
        self.runtime, self.routine, self.job = runtime, routine, routine.job
        self.state, self.site = runtime.state, runtime.state.request.site
        self._arguments = dict(zip(routine.types, words, strict=False))
        self.host_room = words[-1] if len(words) > len(routine.types) else -1
        """The bytes in the host's array, for a routine that takes one; below zero if that is not known."""
        self.mirrors: set[Mirror] = set()
        """Those that its work has reached so far."""
        self.footprints: list[Footprint] = []
        """And the bytes."""
        self.waits = False
        """It gives the host a result of its work."""

    def __contains__(self, name: str) -> bool:
        return name in self._arguments

    def __getitem__(self, name: str) -> int:
        return self._arguments[name]

    def get(self, name: str, default: int = 0) -> int:
        return self._arguments.get(name, default)

    def changed(self, **arguments: int) -> LibraryCall:
        other = copy.copy(self)
        other._arguments = self._arguments | arguments
        return other

    def real(self, name: str) -> float:
        return float(struct.unpack("d", struct.pack("q", self[name]))[0])

    def size(self, name: str) -> int:
        if self[name] < 0:
            raise Refusal(statuses.BAD_VALUE, f"was given {self[name]} as `{name}`", "a size cannot be below zero")
        return self[name]

    def choice(self, name: str, choices: Choices, number: int | None = None) -> str:
        """The member that the argument `name` is, or else that `number` is."""
        number = self[name] if number is None else number
        known = {numbers[self.routine.vendor != "cu"]: member for member, numbers in choices.items()}
        if number not in known:
            detail = f"it takes {', '.join(f'{member} ({n})' for n, member in known.items() if n is not None)}"
            raise Refusal(statuses.BAD_VALUE, f"was given {number} as `{name}`", detail)
        return known[number]

    def spelt(self, name: str) -> str:
        """Another of this library's routines or constants, as its vendor writes it."""
        start = self.routine.vendor + self.routine.library
        return f"`{start.upper()}_{name}`" if name.isupper() else f"`{start}{name}`"

    # Handles.

    def create(self, name: str, thing: object) -> None:
        self.state.give(self[name], "q", self.runtime.streams.new_handle(thing))

    def look_up(self, name: str, kind: type[T]) -> T:
        if not isinstance(thing := self.runtime.streams.handles.get(self[name]), kind):
            help = "create it first, and do not use it after it is destroyed"
            raise Refusal(statuses.BAD_HANDLE, f"was given no valid `{name}`", help=help)
        return thing

    def destroy(self, name: str, kind: type) -> None:
        self.look_up(name, kind)
        del self.runtime.streams.handles[self[name]]

    # The host's memory.

    def read(self, name: str, size: int, help: str = "") -> bytes:
        self.require_host(name, help)
        return self.state.agent.read((self[name], size))[0]

    def integers(self, name: str, count: int) -> tuple[int, ...]:
        field = struct.Struct(f"{count}{'q' if 'long' in self.routine.types[name] else 'i'}")
        return field.unpack(self.read(name, field.size))

    def write(self, name: str, content: bytes, help: str = "") -> None:
        self.require_host(name, help)
        self.state.agent.write(self[name], content)

    def require_host(self, name: str, help: str = "") -> None:
        if not self[name]:
            raise Refusal(statuses.BAD_VALUE, f"was given a null pointer as `{name}`", help="pass a variable's address")
        allocation = self.runtime.memory.find(self[name])
        if allocation and allocation.space in ("device", "variable"):
            what, detail = f"wants `{name}` on the host", f"it points to {self.runtime.memory.title(allocation)}"
            raise Refusal(statuses.BAD_VALUE, what, detail, help, "device-pointer")

    # Work, and what is said of it.

    def submit(self, stream: int, work: Callable[[], None]) -> None:
        """A library's default stream is the legacy one, whatever the program's is."""
        self.runtime.streams.submit(stream or LEGACY, _LibraryWork(self, work))

    def remark(self, kind: FindingKind, what: str, detail: str, help: str, severity: Severity = "warning") -> None:
        """Tells of a mistake that a GPU would let pass. The call goes on."""
        if self.state.is_news(what, self.site):
            self.state.agent.flush()
            finding = Finding(kind, f"`{self.routine.name}` {what}", detail=detail, help=help, severity=severity)
            self.state.report(self.state.located(finding, self.site))


class _LibraryWork(Command):
    """Its pointers are looked up only in its turn, as a graph may be launched long after it was made."""

    def __init__(self, call: LibraryCall, work: Callable[[], None]) -> None:
        self._call, self._work = call, work
        self.engine, self.title, self.hold = "kernel", call.routine.name, WAITS if call.waits else RETURNS

    def run(self, stream: Stream) -> None:
        call, start = self._call, activity.now()
        try:
            with np.errstate(all="ignore"):
                self._work()
        except (Refusal, MemoryError) as error:
            refusal = error if isinstance(error, Refusal) else Refusal(statuses.NO_MEMORY, "ran out of memory")
            refusal.subject, refusal.site = f"`{call.routine.name}`", call.site
            raise refusal from None
        finally:
            self.footprints, call.footprints[:] = list(call.footprints), []
            while call.mirrors:
                call.runtime.memory.synchronise(call.mirrors.pop(), to_device=False)
        record = activity.Record("launch", call.routine.name, call.state.prefix, call.state.device.id, True, start)
        stream._log.record(record._replace(kernel_seconds=activity.now() - start))
