"""How an OpenCL program writes a wait."""

from __future__ import annotations

import re

from nbgpu.programs.opencl_api.buffers import Memory
from nbgpu.programs.opencl_api.host import Host
from nbgpu.runtime.ordering.messages import Wording
from nbgpu.runtime.ordering.work import Work

_QUEUE = re.compile(r"clEnqueue\w+\s*\(\s*([A-Za-z_]\w*)\s*,")


class OpenClWording(Wording):
    def __init__(self, host: Host) -> None:
        super().__init__(host.state)
        self._host = host

    def _variable(self, work: Work) -> str | None:
        span = self._host.state.span(work.site)
        found = span and _QUEUE.search(span.text)
        return found[1] if found else None

    def stream(self, work: Work) -> str:
        name = self._variable(work)
        return (f"`{name}`" if name else work.track.name) + ", which is out of order" * bool(work.track.parent)

    def memory(self, address: int) -> tuple[str, int | None]:
        handles = self._host.handles
        for memory in (thing for thing in handles.known.values() if isinstance(thing, Memory) and not thing.parent):
            if memory.is_alive and 0 <= (offset := address - (memory.pointer or memory.buffer.address)) < memory.size:
                return handles.title(memory), offset
        return "the host's array", None

    def host_wait(self, work: Work, before: str) -> str:
        name = self._variable(work)
        finish = f"`clFinish({name})`" if name else "`clFinish` on that queue"
        blocks = "; or make that call block, with `CL_TRUE`" * bool(re.match("clEnqueue(Read|Write|Map)", work.title))
        return f"call {finish} before {before}{blocks}"

    def stream_wait(self, first: Work, second: Work, after: str, before: str) -> str:
        name = self._variable(first) or "queue"
        is_one_queue = first.track.parent and first.track.parent is second.track.parent
        other = f"`clEnqueueBarrierWithWaitList({name}, 0, NULL, NULL)`" if is_one_queue else f"`clFinish({name})`"
        return f"take the event of {after}, and put it in the wait list of {before}; or call {other} between them"

    def event_wait(self, event: Work, before: str) -> str:
        return f"call `clWaitForEvents` on it before {before}"
