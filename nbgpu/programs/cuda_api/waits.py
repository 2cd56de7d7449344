"""How a CUDA or HIP program writes a wait, with its streams by the names that it gives them."""

from __future__ import annotations

import re

from nbgpu.programs.cuda_api.memory import Allocator
from nbgpu.programs.cuda_api.state import ProgramState
from nbgpu.runtime.ordering.messages import Wording
from nbgpu.runtime.ordering.work import Work

_NAME = r"[A-Za-z_]\w*"
_STREAM = rf"{_NAME}(?:(?:\.|->){_NAME}|\[[^\[\]]*\])*"
_LAST_ARGUMENT = re.compile(rf"<<<.*,.*,.*,\s*({_STREAM})\s*>>>|Async\s*\(.*,\s*({_STREAM})\s*\)")
_FIRST_ARGUMENT = re.compile(rf"(?:LaunchHostFunc|StreamAddCallback)\s*\(\s*({_STREAM})\s*,")
_CREATED = re.compile(rf"StreamCreate\w*\s*\(\s*&\s*({_NAME})\s*[,)]")


class CudaWording(Wording):
    def __init__(self, state: ProgramState, memory: Allocator) -> None:
        super().__init__(state)
        self._state, self._memory, self._prefix = state, memory, state.prefix

    def _expression(self, work: Work) -> str | None:
        """For its stream, as it can be written beside its line."""
        track = work.track.parent or work.track
        if track is track.gpu.default:
            return f"{self._prefix}StreamLegacy" if self._state.has_streams_per_thread else "0"
        if not track.origin:
            return f"{self._prefix}StreamPerThread"
        used, made = self._state.span(work.site), self._state.span(track.origin)
        in_use = (
            used and not work.track.parent and (_LAST_ARGUMENT.search(used.text) or _FIRST_ARGUMENT.search(used.text))
        )
        found = in_use or (made and _CREATED.search(made.text))
        return found[found.lastindex or 0] if found else None

    def stream(self, work: Work) -> str:
        track, expression = work.track.parent or work.track, self._expression(work)
        name = f"`{expression}`" if track.origin and re.fullmatch(_NAME, expression or "") else track.name
        return f"a graph, in {name}" if work.track.parent else name

    def memory(self, address: int) -> tuple[str, int | None]:
        if mirror := self._memory.mirror_at(address):
            is_variable = mirror.twin and mirror.twin.space == "variable"
            title = f"the memory that was registered at {self._state.place(mirror.made)}"
            return self._memory.title(mirror.twin) if mirror.twin and is_variable else title, address - mirror.address
        if allocation := self._memory.find(address):
            offset = address - allocation.buffer.address
            return self._memory.title(allocation), offset if offset >= 0 else None
        return "the host's memory", None

    def host_wait(self, work: Work, before: str) -> str:
        track, expression = work.track.parent or work.track, self._expression(work)
        if track.origin and expression and re.fullmatch(_NAME, expression):
            return f"call `{self._prefix}StreamSynchronize({expression})` before {before}"
        narrower = f"; or `{self._prefix}StreamSynchronize`, to wait for that stream alone" * bool(track.origin)
        current = f", with {track.gpu.name} current" * (track.gpu is not self._state.gpus[self._state.gpu])
        return f"call `{self._prefix}DeviceSynchronize()` before {before}{current}{narrower}"

    def stream_wait(self, first: Work, second: Work, after: str, before: str) -> str:
        if first.track.parent and first.track.parent is second.track.parent:
            record, wait = f"{self._prefix}EventRecord", f"{self._prefix}StreamWaitEvent"
            return f"make the second node depend on the first: in a capture, with `{record}` and `{wait}`"
        if second.hold.awaits:
            return self.host_wait(first, before)
        record = f"{self._prefix}EventRecord(done, {self._expression(first) or 'first_stream'})"
        wait = f"{self._prefix}StreamWaitEvent({self._expression(second) or 'second_stream'}, done, 0)"
        after, before = (
            "the graph's launch" if work.track.parent else line for work, line in ((first, after), (second, before))
        )
        other_way = "; or put both in one stream" * (first.track.gpu is second.track.gpu)
        return f"create an event `done`, and call `{record}` after {after} and `{wait}` before {before}{other_way}"

    def event_wait(self, event: Work, before: str) -> str:
        span = self._state.span(event.site)
        found = span and re.search(rf"EventRecord\s*\(\s*({_NAME})\s*[,)]", span.text)
        call = f"`{self._prefix}EventSynchronize({found[1]})`" if found else f"`{self._prefix}EventSynchronize` on it"
        return f"call {call} before {before}"
