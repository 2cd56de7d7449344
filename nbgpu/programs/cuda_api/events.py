"""Events: recording them, waiting for them, and their times."""

from __future__ import annotations

from nbgpu.programs.cuda_api.state import ErrorCode, ProgramState, Refusal, serves
from nbgpu.programs.cuda_api.streams import ProgramEvent, Streams

_DISABLE_TIMING = 2


class Events:
    def __init__(self, state: ProgramState, streams: Streams) -> None:
        self._state, self._streams = state, streams

    def _find(self, handle: int) -> ProgramEvent:
        return self._streams.look_up(handle, ProgramEvent)

    @serves("EventCreate", "EventCreateWithFlags")
    def create(self, result: int, flags: int) -> None:
        self._state.give(result, "q", self._streams.new_handle(ProgramEvent(flags, self._state.gpu)))

    @serves("EventDestroy")
    def destroy(self, handle: int) -> None:
        self._streams.destroy(handle, ProgramEvent)

    @serves("EventRecord")
    def record(self, handle: int, stream_handle: int) -> None:
        event, stream = self._find(handle), self._streams.find(stream_handle)
        if event.gpu != stream.gpu:
            detail = f"the event is device {event.gpu}'s, and the stream device {stream.gpu}'s"
            help = f"create the event after `{self._state.prefix}SetDevice({stream.gpu})`"
            raise Refusal(ErrorCode.InvalidResourceHandle, "was given another device's event", detail, help)
        event.capture, event.tails = stream.capture, stream.tails
        event.recorded = None if event.capture else stream.record()

    @serves("StreamWaitEvent")
    def make_stream_wait(self, handle: int, event: int) -> None:
        """An event that has not been recorded yet is not waited for."""
        stream, awaited = self._streams.find(handle), self._find(event)
        if awaited.capture and awaited.capture.is_open:
            if stream.capture is not awaited.capture:
                stream.joined, stream.tails = awaited.capture, []
                awaited.capture.streams.append(stream)
            stream.tails = list(dict.fromkeys([*stream.tails, *awaited.tails]))
        elif awaited.recorded:
            stream.wait(awaited.recorded)
        else:
            self._state.order.add(stream.track)

    @serves("EventSynchronize", "EventQuery")
    def synchronize(self, handle: int) -> None:
        if (recorded := self._find(handle).recorded) and self._streams.is_a_wait():
            recorded.synchronize()
        self._state.release_output()

    @serves("EventElapsedTime")
    def elapsed(self, result: int, *handles: int) -> None:
        state, (start, end) = self._state, map(self._find, handles)
        if start.recorded is None or end.recorded is None:
            help = f"call `{state.prefix}EventRecord` on both first"
            raise Refusal(ErrorCode.InvalidResourceHandle, "was given an event that was never recorded", help=help)
        if (start.flags | end.flags) & _DISABLE_TIMING:
            raise Refusal(ErrorCode.InvalidResourceHandle, "was given an event that was created without timing")
        if start.gpu != end.gpu:
            what, help = f"was given events of devices {start.gpu} and {end.gpu}", "time each device with its own"
            raise Refusal(ErrorCode.InvalidResourceHandle, what, "they have no clock in common", help)
        early = next(
            (work for work in (end.recorded._work, start.recorded._work) if work and not work.is_awaited), None
        )
        state.require_reached(early, f"the call fails with {state.prefix}ErrorNotReady (600), and gives no time")
        state.give(result, "f", end.recorded.seconds_since(start.recorded) * 1e3)
