"""Streams, and the capture of a stream's work."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from nbgpu.diagnostics import Finding
from nbgpu.programs.cuda_api.agent import ApiCall
from nbgpu.programs.cuda_api.state import ErrorCode, ProgramState, Refusal, serves
from nbgpu.runtime.ordering.order import Order
from nbgpu.runtime.ordering.work import RETURNS, Track, Work
from nbgpu.runtime.streams import Command, Event, Stream

T = TypeVar("T")
# Not small numbers, which a handle that was never set could well hold.
_FIRST_HANDLE = 0x6E62_0000_0000
LEGACY, _PER_THREAD = 1, 2
_NON_BLOCKING, _RELAXED = 1, 2
_BARE_QUERY = re.compile(r"\s*(\(void\)\s*)?\w+Query\s*\([^()]*\)\s*;")


@dataclass(eq=False)
class GraphNode:
    work: list[tuple[Command, ApiCall]] = field(default_factory=list)
    """Each with the call that gave it."""
    after: list[int] = field(default_factory=list)


@dataclass(eq=False)
class Graph:
    nodes: dict[int, GraphNode] = field(default_factory=dict)
    is_in_order: bool = False
    """Its nodes may run in the order in which they were added, as those of a capture may."""


@dataclass(eq=False)
class Capture:
    origin: ProgramStream
    mode: int
    graph: Graph = field(default_factory=Graph)
    is_spoilt: bool = False
    is_open: bool = True
    streams: list[ProgramStream] = field(default_factory=list)
    """Those that have joined it."""


class ProgramStream(Stream):
    """What a `cudaStream_t` stands for."""

    _overlaps = False

    def __init__(self, state: ProgramState, gpu: int, track: Track, flags: int = 0, priority: int = 0) -> None:
        self._order, self._track = state.order, track
        super().__init__(state.device)
        self.gpu, self.flags, self.priority = gpu, flags, priority
        self.joined: Capture | None = None
        self.tails: list[int] = []
        """In a capture, the nodes that its next one comes after."""

    def _place_in_order(self, is_default: bool = False, is_blocking: bool = True) -> tuple[Order, Track]:
        return self._order, self._track

    @property
    def track(self) -> Track:
        return self._track

    @contextlib.contextmanager
    def branch(self, after: Sequence[Work]) -> Iterator[Track]:
        """What is submitted meanwhile comes after `after`, and not after the stream's other work."""
        own, self._track = self._track, self._order.branch(self._track, after)
        try:
            yield self._track
        finally:
            self._order.close(self._track)
            self._track = own

    @property
    def capture(self) -> Capture | None:
        return self.joined if self.joined and self.joined.is_open else None


@dataclass(eq=False)
class ProgramEvent:
    flags: int
    gpu: int
    recorded: Event | None = None
    capture: Capture | None = None
    tails: Sequence[int] = ()


class Streams:
    def __init__(self, state: ProgramState) -> None:
        self._state = state
        self._numbers = itertools.count(_FIRST_HANDLE, 16)
        self.handles: dict[int, object] = {}
        self._legacy = [ProgramStream(state, number, gpu.default) for number, gpu in enumerate(state.gpus)]
        self._per_thread: dict[tuple[int, int], ProgramStream] = {}
        self._captures: list[Capture] = []

    def new_handle(self, thing: object) -> int:
        self.handles[handle := next(self._numbers)] = thing
        return handle

    def look_up(self, handle: int, kind: type[T]) -> T:
        if not isinstance(thing := self.handles.get(handle), kind):
            code = ErrorCode.InvalidResourceHandle if kind in (ProgramStream, ProgramEvent) else ErrorCode.InvalidValue
            help = "create it first, and do not use it after it is destroyed"
            raise Refusal(code, f"was given no valid {kind.__name__.removeprefix('Program').lower()}", help=help)
        return thing

    def destroy(self, handle: int, kind: type) -> None:
        self.look_up(handle, kind)
        del self.handles[handle]

    def find(self, handle: int) -> ProgramStream:
        state = self._state
        if handle == LEGACY or not (handle or state.has_streams_per_thread):
            return self._legacy[state.gpu]
        if handle not in (0, _PER_THREAD):
            return self.look_up(handle, ProgramStream)
        if (key := (state.request.thread, state.gpu)) not in self._per_thread:
            name = f"the default stream of thread {state.request.thread}"
            self._per_thread[key] = ProgramStream(state, state.gpu, Track(state.gpus[state.gpu], name, True))
        return self._per_thread[key]

    def keeps(self, handle: int) -> bool:
        """Whether what it is given goes into a graph."""
        return isinstance(self.handles.get(handle), GraphNode) or self.find(handle).capture is not None

    def gpu_of(self, handle: int) -> int:
        return self._state.gpu if isinstance(self.handles.get(handle), GraphNode) else self.find(handle).gpu

    def is_legacy(self, handle: int) -> bool:
        return not self.keeps(handle) and self.find(handle) in self._legacy

    def submit(self, handle: int, command: Command) -> None:
        """To the stream, unless the command is to be kept for a graph."""
        if isinstance(node := self.handles.get(handle), GraphNode):
            command.hold = RETURNS
            node.work.append((command, self._state.request))
        elif capture := (stream := self.find(handle)).capture:
            if capture.is_spoilt:
                raise Refusal(ErrorCode.StreamCaptureInvalidated)
            command.hold, node = RETURNS, GraphNode([(command, self._state.request)], stream.tails)
            stream.tails = [self.new_handle(node)]
            capture.graph.nodes[stream.tails[0]] = node
        else:
            if self._captures and stream in self._legacy:
                origins = [each for each in self._captures if each.origin.gpu == stream.gpu]
                blocking = [each for each in origins if not each.origin.flags & _NON_BLOCKING]
                help = "give the call the stream that is being captured; a copy must be `Async` for that"
                self._spoil(blocking, ErrorCode.StreamCaptureImplicit, "uses the default stream during a capture", help)
            stream.submit(command)

    def is_a_wait(self) -> bool:
        """A query that says "ready" is one too, unless the program throws the answer away."""
        state = self._state
        if not (state.executable.is_checked and state.request.name.endswith("Query")):
            return True
        span = state.span(state.request.site)
        if not (span and _BARE_QUERY.match(span.text)):
            return True
        sources = (source for source in state.executable.sources.values() if source.span(span.line).text == span.text)
        earlier = ("".join(source.code.split("\n")[: span.line - source.first_line]) for source in sources)
        return not any(code.rstrip().endswith((";", "{", "}")) for code in earlier)

    def forbid_capture(self, unless_relaxed: bool = False, only: Capture | None = None) -> None:
        captures = [capture for capture in self._captures if not (unless_relaxed and capture.mode == _RELAXED)]
        help = "move it before or after the capture: captured work does not run until its graph is launched"
        self._spoil([only] if only else captures, ErrorCode.StreamCaptureUnsupported, "cannot be captured", help)

    def _spoil(self, captures: list[Capture], code: ErrorCode, what: str, help: str) -> None:
        for capture in captures:
            capture.is_spoilt = True
        if captures:
            raise Refusal(code, what, help=help)

    @serves("StreamCreate", "StreamCreateWithFlags", "StreamCreateWithPriority")
    def create(self, result: int, flags: int, priority: int) -> None:
        state = self._state
        track = state.order.track(state.gpus[state.gpu], not flags & _NON_BLOCKING, state.request.site)
        state.give(result, "q", self.new_handle(ProgramStream(state, state.gpu, track, flags, -(priority < 0))))

    @serves("DeviceGetStreamPriorityRange")
    def priority_range(self, least: int, greatest: int) -> None:
        for result, value in ((least, 0), (greatest, -1)):
            if result:
                self._state.give(result, "i", value)

    @serves("StreamGetFlags")
    def flags(self, handle: int, result: int) -> None:
        self._state.give(result, "I", self.find(handle).flags)

    @serves("StreamGetPriority")
    def priority(self, handle: int, result: int) -> None:
        self._state.give(result, "i", self.find(handle).priority)

    @serves("StreamGetDevice")
    def device(self, handle: int, result: int) -> None:
        self._state.give(result, "i", self.find(handle).gpu)

    @serves("StreamDestroy")
    def destroy_stream(self, handle: int) -> None:
        """It does not wait for the stream's work."""
        self._state.order.close(self.look_up(handle, ProgramStream).track)
        self.destroy(handle, ProgramStream)

    @serves("MemPrefetchAsync", "StreamAttachMemAsync")
    def take_turn(self, handle: int) -> None:
        """They have nothing to do here, but on the legacy default stream they order other work."""
        if handle in (0, LEGACY):
            self._state.order.add(self.find(handle).track)

    @serves("StreamSynchronize", "StreamQuery")
    def synchronize(self, handle: int) -> None:
        if capture := self.find(handle).capture:
            self.forbid_capture(only=capture)
        if self.is_a_wait():
            self.find(handle).synchronize()
        self._state.release_output()

    @serves("StreamBeginCapture")
    def begin_capture(self, handle: int, mode: int) -> None:
        stream = self.find(handle)
        if stream in self._legacy:
            raise Refusal(
                ErrorCode.StreamCaptureUnsupported, "cannot capture the default stream", help="create a stream"
            )
        if stream.capture:
            raise Refusal(ErrorCode.IllegalState, "was given a stream that is being captured already")
        stream.joined, stream.tails = Capture(stream, mode, Graph(is_in_order=True)), []
        self._captures.append(stream.joined)

    @serves("StreamEndCapture")
    def end_capture(self, handle: int, result: int) -> None:
        stream = self.find(handle)
        if (capture := stream.capture) is None:
            raise Refusal(ErrorCode.IllegalState, "was given a stream that is not being captured")
        if capture.origin is not stream:
            raise Refusal(ErrorCode.StreamCaptureUnmatched, "must be given the stream on which the capture began")
        capture.is_open = False
        self._captures.remove(capture)
        if capture.streams and not capture.is_spoilt:
            self._warn_if_unjoined(capture)
        self._state.give(result, "q", 0 if capture.is_spoilt else self.new_handle(capture.graph))
        if capture.is_spoilt:
            raise Refusal(ErrorCode.StreamCaptureInvalidated)

    def _warn_if_unjoined(self, capture: Capture) -> None:
        state, nodes = self._state, capture.graph.nodes
        followed = {key for node in nodes.values() for key in node.after} | set(capture.origin.tails)
        loose = next((node for key, node in nodes.items() if key not in followed), None)
        if loose and state.is_news("unjoined", state.request.site):
            headline = (
                f"`{state.prefix}StreamEndCapture` does not wait for the work of {state.place(loose.work[0][1].site)}"
            )
            detail = f"on a GPU this fails with {state.prefix}ErrorStreamCaptureUnjoined (904)"
            help = "record an event in that work's stream, and make this one wait for it"
            state.agent.flush()
            finding = Finding("unsynchronized", headline, detail=detail, severity="warning", help=help)
            state.report(state.located(finding, state.request.site))

    @serves("StreamIsCapturing")
    def capture_status(self, handle: int, result: int) -> None:
        capture = self.find(handle).capture
        self._state.give(result, "i", 1 + capture.is_spoilt if capture else 0)
