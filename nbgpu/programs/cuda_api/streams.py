"""Streams and events, and the capture of a stream's work."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import TypeVar

from nbgpu.backends.device import Device
from nbgpu.programs.cuda_api.state import ErrorCode, ProgramState, Refusal, serves
from nbgpu.runtime.commands import HostWork
from nbgpu.runtime.streams import Command, Event, Stream

T = TypeVar("T")
# Not small numbers, which a handle that was never set could well hold.
_FIRST_HANDLE = 0x6E62_0000_0000
_NON_BLOCKING, _DISABLE_TIMING, _RELAXED = 1, 2, 2


@dataclass(eq=False)
class GraphNode:
    work: list[Command] = field(default_factory=list)
    after: list[int] = field(default_factory=list)


@dataclass(eq=False)
class Graph:
    nodes: dict[int, GraphNode] = field(default_factory=dict)


@dataclass(eq=False)
class _Capture:
    origin: ProgramStream
    mode: int
    graph: Graph = field(default_factory=Graph)
    is_spoilt: bool = False
    is_open: bool = True


class ProgramStream(Stream):
    """What a `cudaStream_t` stands for."""

    _overlaps = False

    def __init__(self, device: Device, flags: int = 0, priority: int = 0) -> None:
        super().__init__(device)
        self.flags, self.priority = flags, priority
        self.joined: _Capture | None = None

    @property
    def capture(self) -> _Capture | None:
        return self.joined if self.joined and self.joined.is_open else None


@dataclass(eq=False)
class ProgramEvent:
    flags: int
    recorded: Event | None = None
    capture: _Capture | None = None


class Streams:
    def __init__(self, state: ProgramState) -> None:
        self._state = state
        self._numbers = itertools.count(_FIRST_HANDLE, 16)
        legacy = ProgramStream(state.device)
        self.handles: dict[int, object] = {0: legacy, 1: legacy, 2: ProgramStream(state.device)}
        self._captures: list[_Capture] = []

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
        self.look_up(handle if handle >= _FIRST_HANDLE else -1, kind)
        del self.handles[handle]

    def find(self, handle: int) -> ProgramStream:
        return self.look_up(handle, ProgramStream)

    def is_capturing(self, handle: int) -> bool:
        return self.find(handle).capture is not None

    def submit(self, handle: int, command: Command) -> None:
        """To the stream, unless the command is to be kept for a graph."""
        if isinstance(node := self.handles.get(handle), GraphNode):
            node.work.append(command)
        elif capture := self.find(handle).capture:
            if capture.is_spoilt:
                raise Refusal(ErrorCode.StreamCaptureInvalidated)
            node = GraphNode([command], list(itertools.islice(reversed(capture.graph.nodes), 1)))
            capture.graph.nodes[self.new_handle(node)] = node
        else:
            blocking = [
                capture for capture in self._captures if handle < 2 and not capture.origin.flags & _NON_BLOCKING
            ]
            help = "give the call the stream that is being captured; a copy must be `Async` for that"
            self._spoil(blocking, ErrorCode.StreamCaptureImplicit, "uses the default stream during a capture", help)
            self.find(handle).submit(command)

    def forbid_capture(self, unless_relaxed: bool = False, only: _Capture | None = None) -> None:
        captures = [capture for capture in self._captures if not (unless_relaxed and capture.mode == _RELAXED)]
        help = "move it before or after the capture: captured work does not run until its graph is launched"
        self._spoil([only] if only else captures, ErrorCode.StreamCaptureUnsupported, "cannot be captured", help)

    def _spoil(self, captures: list[_Capture], code: ErrorCode, what: str, help: str) -> None:
        for capture in captures:
            capture.is_spoilt = True
        if captures:
            raise Refusal(code, what, help=help)

    @serves("StreamCreate", "StreamCreateWithFlags", "StreamCreateWithPriority")
    def create(self, result: int, flags: int, priority: int) -> None:
        self._state.give(
            result, "q", self.new_handle(ProgramStream(self._state.device, flags, -1 if priority < 0 else 0))
        )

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

    @serves("StreamDestroy")
    def destroy_stream(self, handle: int) -> None:
        self.destroy(handle, ProgramStream)

    @serves("StreamSynchronize", "StreamQuery")
    def synchronize(self, handle: int) -> None:
        if capture := self.find(handle).capture:
            self.forbid_capture(only=capture)
        self.find(handle).synchronize()
        self._state.release_output()

    @serves("StreamWaitEvent")
    def wait_event(self, handle: int, event: int) -> None:
        stream, awaited = self.find(handle), self.look_up(event, ProgramEvent)
        if awaited.capture and awaited.capture.is_open:
            stream.joined = awaited.capture
        elif awaited.recorded:
            stream.wait(awaited.recorded)

    @serves("LaunchHostFunc", "StreamAddCallback")
    def call_back(self, handle: int, function: int, *arguments: int) -> None:
        def work() -> None:
            self._state.release_output()
            self._state.agent.call(function, *arguments)

        self.submit(handle, HostWork(work))

    @serves("EventCreate", "EventCreateWithFlags")
    def create_event(self, result: int, flags: int) -> None:
        self._state.give(result, "q", self.new_handle(ProgramEvent(flags)))

    @serves("EventDestroy")
    def destroy_event(self, handle: int) -> None:
        self.destroy(handle, ProgramEvent)

    @serves("EventRecord")
    def record(self, handle: int, stream: int) -> None:
        event = self.look_up(handle, ProgramEvent)
        event.capture = self.find(stream).capture
        event.recorded = None if event.capture else self.find(stream).record()

    @serves("EventSynchronize", "EventQuery")
    def synchronize_event(self, handle: int) -> None:
        if recorded := self.look_up(handle, ProgramEvent).recorded:
            recorded.synchronize()
        self._state.release_output()

    @serves("EventElapsedTime")
    def elapsed(self, result: int, *handles: int) -> None:
        start, end = (self.look_up(handle, ProgramEvent) for handle in handles)
        if start.recorded is None or end.recorded is None:
            help = f"call `{self._state.prefix}EventRecord` on both first"
            raise Refusal(ErrorCode.InvalidResourceHandle, "was given an event that was never recorded", help=help)
        if (start.flags | end.flags) & _DISABLE_TIMING:
            raise Refusal(ErrorCode.InvalidResourceHandle, "was given an event that was created without timing")
        self._state.give(result, "f", end.recorded.seconds_since(start.recorded) * 1e3)

    @serves("StreamBeginCapture")
    def begin_capture(self, handle: int, mode: int) -> None:
        stream = self.find(handle)
        if handle < 2:
            raise Refusal(
                ErrorCode.StreamCaptureUnsupported, "cannot capture the default stream", help="create a stream"
            )
        if stream.capture:
            raise Refusal(ErrorCode.IllegalState, "was given a stream that is being captured already")
        stream.joined = _Capture(stream, mode)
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
        self._state.give(result, "q", 0 if capture.is_spoilt else self.new_handle(capture.graph))
        if capture.is_spoilt:
            raise Refusal(ErrorCode.StreamCaptureInvalidated)

    @serves("StreamIsCapturing")
    def capture_status(self, handle: int, result: int) -> None:
        capture = self.find(handle).capture
        self._state.give(result, "i", 1 + capture.is_spoilt if capture else 0)
