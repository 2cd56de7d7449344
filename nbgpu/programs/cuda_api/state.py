"""What the parts of the runtime share: the call being served, its errors, and the reports."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import struct
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar

from nbgpu.backends.cpu.device import CpuDevice
from nbgpu.backends.device import Build, Call
from nbgpu.diagnostics import Finding, FindingKind, Severity, Span
from nbgpu.programs.building import Executable
from nbgpu.programs.cuda_api.agent import Agent, ApiCall, Site
from nbgpu.programs.lines import Lines
from nbgpu.programs.process import Child
from nbgpu.programs.recorder import Recorder
from nbgpu.runtime import context
from nbgpu.runtime.launch import Launch
from nbgpu.runtime.ordering.messages import Wording
from nbgpu.runtime.ordering.order import Client, Hazard, Order
from nbgpu.runtime.ordering.work import WAITS_AND_STAGES, Work
from nbgpu.runtime.streams import Stream

F = TypeVar("F", bound=Callable[..., Any])

_MOST_FINDINGS = 20
_MOST_CALLERS = 2
_LONGEST_HELD = 1.0


class ErrorCode(enum.IntEnum):
    """Those of include/cxx/nbgpu/api/errors.h that the runtime gives."""

    InvalidValue = 1
    MemoryAllocation = 2
    InvalidConfiguration = 9
    InvalidPitchValue = 12
    InvalidSymbol = 13
    InvalidMemcpyDirection = 21
    InvalidDeviceFunction = 98
    InvalidDevice = 101
    UnsupportedLimit = 215
    InvalidResourceHandle = 400
    IllegalState = 401
    IllegalAddress = 700
    PeerAccessAlreadyEnabled = 704
    PeerAccessNotEnabled = 705
    Assert = 710
    HostMemoryAlreadyRegistered = 712
    HostMemoryNotRegistered = 713
    MisalignedAddress = 716
    LaunchFailure = 719
    CooperativeLaunchTooLarge = 720
    NotSupported = 801
    StreamCaptureUnsupported = 900
    StreamCaptureInvalidated = 901
    StreamCaptureUnmatched = 903
    StreamCaptureImplicit = 906


_HIP_NAMES = {ErrorCode.MemoryAllocation: "OutOfMemory", ErrorCode.InvalidResourceHandle: "InvalidHandle"}


class Refusal(Exception):
    """A call fails. `what` goes on from the call's name, and with none the user is not told."""

    def __init__(
        self, code: ErrorCode, what: str = "", detail: str = "", help: str = "", kind: FindingKind = "call"
    ) -> None:
        self.code, self.what, self.detail, self.help, self.kind = code, what, detail, help, kind
        self.subject = ""
        """In place of the call's name."""
        self.status: tuple[str, int] | None = None
        """The name and number that a library gives in place of `code`."""
        self.site: Site | None = None
        """In place of the call's own, for work that a graph has kept."""


def serves(*names: str) -> Callable[[F], F]:
    """Marks the method that takes these calls, named without `cuda` or `hip`. It gets their arguments as integers."""

    def mark(method: F) -> F:
        method.served = (*getattr(method, "served", ()), *names)  # type: ignore[attr-defined]
        return method

    return mark


class ProgramState(Client):
    wording: Wording
    has_lasting_faults = True
    recorder: Recorder | None = None
    queues_launches = False
    """Whether a launch like an earlier one may wait for the next call, as on a GPU, and so cost no message."""

    def __init__(self, executable: Executable, device: CpuDevice, child: Child, agent: Agent) -> None:
        self.executable, self.device, self.child, self.agent = executable, device, child, agent
        self.prefix = executable.language
        self.request = ApiCall("", (), ())
        self.sticky_error = 0
        """What a faulty kernel leaves. Every later call gives it, until the device is reset."""
        self.lacks_input = False
        """It has read to the end of its input."""
        self.launches: list[Launch] = []
        self.ledger = context.current().ledger
        self.findings: list[Finding] = []
        self.held_output: list[str] = []
        self.last_printer: tuple[str, Site] = "", ()
        self._held_since = 0.0
        self.lines = Lines(executable.image, executable.sources)
        self._reported: set[object] = set()
        self.order, self.minds_staging = Order(self), executable.is_checked
        self.takes_batches, self.outlives_errors = not executable.is_checked, executable.is_checked
        self.order.watches(device.memory)
        self.gpus = [self.order.gpu(number, f"device {number}") for number in range(executable.options.gpus)]
        self.chosen_gpus: dict[int, int] = {}
        """By the thread."""
        self.has_streams_per_thread = executable.has_streams_per_thread

    @property
    def gpu(self) -> int:
        """The number of the calling thread's current device."""
        return self.chosen_gpus.get(self.request.thread, 0)

    @contextlib.contextmanager
    def serving(self, earlier: ApiCall) -> Iterator[None]:
        """For work that was kept from an earlier call."""
        current, self.request = self.request, earlier
        try:
            yield
        finally:
            self.request = current

    def give(self, address: int, format: str, *values: object) -> None:
        """Sets a call's result, through the pointer that the program passed for it."""
        if not address:
            raise Refusal(
                ErrorCode.InvalidValue, "was given a null pointer for its result", help="pass a variable's address"
            )
        self.agent.write(address, struct.pack(format, *values))

    def code_name(self, code: ErrorCode) -> str:
        return f"{self.prefix}Error{_HIP_NAMES.get(code, code.name) if self.prefix == 'hip' else code.name}"

    def around_launch(self, build: Build, call: Call, stream: Stream) -> contextlib.AbstractContextManager[object]:
        """For a subclass that looks at launches."""
        return contextlib.nullcontext()

    # What kernels print. A GPU holds it until the host waits, so the host's own lines come first.

    def hold_output(self, text: str) -> None:
        self._held_since = self._held_since if self.held_output else time.monotonic()
        self.held_output.append(text)
        if time.monotonic() - self._held_since > _LONGEST_HELD:
            self.release_output()

    def release_output(self) -> None:
        if self.held_output:
            text, self.held_output = "".join(self.held_output), []
            self.agent.print(text)

    # Missing waits. A plain run warns of them, since the program goes on to the result that it hoped for.

    def call(self) -> tuple[str, Site]:
        name, _, site, _ = self.request
        return name if name.startswith("cl") else self.prefix + name, site

    def report_hazards(self, hazards: Sequence[Hazard]) -> None:
        for hazard in hazards:
            earlier, site = hazard.earlier.work, hazard.work.site if hazard.work else self.request.site
            if self.is_news(earlier.site, earlier.hold is WAITS_AND_STAGES or site):
                self._report_wait(self.wording.finding(hazard, site, self._severity), earlier.site, site)

    def require_reached(self, event: Work | None, outcome: str) -> None:
        """For a call that wants an event's time. `outcome` is what a GPU may do in place of giving it."""
        if event and not event.is_awaited and self.is_news(event.site, self.request.site):
            self._report_wait(self.wording.early_time(event, outcome, self._severity), event.site, self.request.site)

    @property
    def _severity(self) -> Severity:
        return "error" if self.executable.is_checked else "warning"

    def _report_wait(self, finding: Finding, *sites: Any) -> None:
        callers = [f"{spans[0]} is called from {spans[1]}" for spans in map(self.spans, sites) if len(spans) > 1]
        if self.is_news(finding.other_span, finding.span):
            self.child.stdout.drain()  # The program may have ended, so it is not asked to flush.
            self.report(dataclasses.replace(finding, notes=(*dict.fromkeys(callers), *finding.notes)))

    # Reports.

    def span(self, site: Hashable) -> Span | None:
        return self.lines.span(site)

    def spans(self, site: Site) -> list[Span]:
        return self.lines.spans(site)

    def place(self, site: Site) -> str:
        spans = self.lines.spans(site)
        return str(spans[0]) if spans else "a line that is not known"

    def located(self, finding: Finding, site: Site) -> Finding:
        spans = self.lines.spans(site)
        callers = tuple(f"called from {span}" for span in spans[1 : 1 + _MOST_CALLERS])
        return dataclasses.replace(finding, span=spans[0] if spans else None, notes=callers + finding.notes)

    def refuse(self, refusal: Refusal) -> None:
        """Tells the user why the current call fails, whether or not the program will look at its result."""
        name, _, site, _ = self.request
        site = refusal.site or site
        if refusal.what and self.is_news(refusal.code, site):
            error, number = refusal.status or (self.code_name(refusal.code), refusal.code.value)
            headline = f"{refusal.subject or f'`{self.prefix}{name}`'} {refusal.what}"
            notes = (f"the error is {error} ({number})",)
            self.agent.flush()
            finding = Finding(refusal.kind, headline, detail=refusal.detail, help=refusal.help, notes=notes)
            self.report(self.located(finding, site))

    def is_news(self, *identity: object) -> bool:
        """A mistake in a loop is told once."""
        is_new = identity not in self._reported and len(self.findings) < _MOST_FINDINGS
        self._reported.add(identity)
        return is_new

    def report(self, finding: Finding, show: bool = True) -> None:
        self.findings.append(finding)
        self.child.stderr.add(f"{finding.severity}: {finding}\n\n", show)
