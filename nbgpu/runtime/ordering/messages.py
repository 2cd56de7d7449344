"""A hazard in words: both lines, the bytes, why nothing orders them, and the wait that would."""

from __future__ import annotations

import abc
from collections.abc import Hashable

from nbgpu.backends.footprints import Footprint, Use
from nbgpu.diagnostics import Finding, Severity, Span
from nbgpu.runtime.ordering.order import Client, Hazard
from nbgpu.runtime.ordering.work import WAITS_AND_STAGES, Track, Work

_VERBS = {Use.READ: "reads", Use.WRITE: "writes", Use.ATOMIC: "updates"}


class Wording(abc.ABC):
    """What differs between CUDA, OpenCL and each of Python's libraries."""

    def __init__(self, client: Client) -> None:
        self._client = client

    @abc.abstractmethod
    def stream(self, work: Work) -> str:
        """As it follows "in"."""

    @abc.abstractmethod
    def host_wait(self, work: Work, before: str) -> str:
        """The remedy for a host that has to wait for `work`. `before` is a line."""

    @abc.abstractmethod
    def stream_wait(self, first: Work, second: Work, after: str, before: str) -> str:
        """The remedy for work that has to wait for other work. `after` and `before` are their lines."""

    def memory(self, address: int) -> tuple[str, int | None]:
        """What the user knows the memory as, and how far into it the address is."""
        return "an array", None

    def finding(self, hazard: Hazard, site: Hashable, severity: Severity) -> Finding:
        """`site` is the later one's."""
        earlier, later, own = hazard.earlier.work, hazard.work, hazard.footprint
        theirs, (other_span, span) = hazard.earlier.footprint, map(self._client.span, (earlier.site, site))
        their_offset = hazard.address - (hazard.earlier.start - theirs.start)
        sides = [(earlier, theirs, their_offset), (later, own, hazard.offset)]
        named = [(side.name, _index(side, offset)) for _, side, offset in sides if side.name]
        array, index = named[-1] if named else (None, None)
        memory, place = self.memory(hazard.address)
        who = f"`{later.title}`" if later else "the host"
        other = f"{'an earlier ' * bool(later and later.title == earlier.title)}`{earlier.title}`"
        notes = [f"the first byte in common is byte {place} of {memory}"] * (place is not None)
        for work, side, offset in sides:
            if work and side.line_at and (line := side.line_at(offset)):
                element = f"element {_index(side, offset)} of `{side.name}`" if side.name else "it"
                notes.append(f"`{work.title}` {_verb(side)} {element} at {line}")
        if earlier.hold is WAITS_AND_STAGES:
            notes.append(f"from pageable memory, `{earlier.title}` may return before its last bytes have arrived")
            severity = "warning"
        if later:
            notes += _reasons(earlier.track, later.track)
            help = self.stream_wait(earlier, later, _line(other_span), _line(span))
        else:
            help = self.host_wait(earlier, _line(span))
        subject = f"`{array}`" if array and not own.verb and (later is None or own.name or place is None) else memory
        notes += [f"`{earlier.title}` is at {other_span}"] * bool(other_span and not span)
        return Finding(
            "unsynchronized",
            f"{who} {_verb(own)} {subject} with no wait for {other}, which {_verb(theirs)} it",
            span,
            f"{who} {_verb(own)} it" + (f" in {self.stream(later)}" if later else ""),
            severity,
            array=array,
            index=index,
            other_line=other_span.line if other_span else None,
            help=help,
            notes=tuple(dict.fromkeys(notes)),
            other_span=other_span,
            other_detail=f"`{earlier.title}` {_verb(theirs)} it in {self.stream(earlier)}",
        )

    def early_time(self, event: Work, outcome: str, severity: Severity) -> Finding:
        """For the current call, which wants the time of an event that the host has not waited for."""
        title, site = self._client.call()
        other_span, span = map(self._client.span, (event.site, site))
        return Finding(
            "unsynchronized",
            f"`{title}` wants the time of an event that may not have been reached",
            span,
            "nothing has waited for it here",
            severity,
            other_line=other_span.line if other_span else None,
            help=self.event_wait(event, _line(span)),
            notes=(f"on a GPU that is still at work, {outcome}",),
            other_span=other_span,
            other_detail=f"the event is put in {self.stream(event)}",
        )

    def event_wait(self, event: Work, before: str) -> str:
        return f"call the event's `synchronize()` before {before}"


def _index(footprint: Footprint, offset: int) -> int:
    return (offset - footprint.origin) // footprint.item_size


def _verb(footprint: Footprint) -> str:
    return footprint.verb or _VERBS[footprint.use]


def _line(span: Span | None) -> str:
    return str(span) if span else "that"


def _reasons(first: Track, second: Track) -> list[str]:
    first, second = first.parent or first, second.parent or second
    if first.gpu is not second.gpu:
        return [f"one is on {first.gpu.name} and the other on {second.gpu.name}, and no device waits for another"]
    if first is not second and first.gpu.default in (first, second):
        return ["a non-blocking stream and the default stream do not wait for each other"]
    return []
