"""Serves a program's OpenCL calls. native/opencl.h is the other end."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from nbgpu.diagnostics import Finding
from nbgpu.programs.cuda_api.agent import ApiCall
from nbgpu.programs.cuda_api.server import Server, served_by
from nbgpu.programs.cuda_api.state import ProgramState
from nbgpu.programs.opencl_api import absent, calls
from nbgpu.programs.opencl_api.buffers import Buffers, Memory
from nbgpu.programs.opencl_api.copies import Copies
from nbgpu.programs.opencl_api.events import EventCalls
from nbgpu.programs.opencl_api.host import Callback, Host
from nbgpu.programs.opencl_api.image_commands import ImageCommands
from nbgpu.programs.opencl_api.images import Images
from nbgpu.programs.opencl_api.kernels import Kernel, Kernels
from nbgpu.programs.opencl_api.launches import Launches
from nbgpu.programs.opencl_api.mapping import Mappings
from nbgpu.programs.opencl_api.objects import Context, Object
from nbgpu.programs.opencl_api.platforms import Platforms
from nbgpu.programs.opencl_api.programs import Program, Programs
from nbgpu.programs.opencl_api.queues import Event, Queue, Queues
from nbgpu.programs.opencl_api.samplers import Sampler, Samplers
from nbgpu.programs.opencl_api.statuses import Failure, Status
from nbgpu.programs.opencl_api.waits import OpenClWording

_COUNTED: dict[str, type[Object]] = {
    "Context": Context, "CommandQueue": Queue, "MemObject": Memory, "Program": Program, "Kernel": Kernel,
    "Event": Event, "Sampler": Sampler,
}  # fmt: skip


@dataclass
class _Open:
    """A call that has not returned to the program yet."""

    name: str
    error_pointer: int | None = None
    """None if it returns its status."""
    result: int = 0
    status: int = 0
    wait: Callable[[], int | None] | None = None
    callback: Callback | None = None
    """One that its thread is running."""


class OpenClServer(Server):
    def __init__(self, state: ProgramState) -> None:
        super().__init__(state)
        self._host = host = Host(state)
        if state.prefix == "opencl":
            state.wording = OpenClWording(host)
        queues, self._buffers = Queues(host), Buffers(host)
        self._mappings = Mappings(host, queues, self._buffers)
        copies, images = Copies(host, queues, self._buffers), Images(host, self._buffers)
        self._calls = served_by(
            *(Platforms(host), queues, EventCalls(host, queues), self._buffers, self._mappings, Programs(host)),
            *(Kernels(host), copies, Launches(host, queues, self._buffers, images), images, Samplers(host)),
            ImageCommands(host, queues, self._buffers, copies, self._mappings),
        )
        self._open: dict[int, _Open] = {}
        """By the address at which each is told what to do next."""

    def _answer(self, request: ApiCall) -> int:
        if not request.name.startswith("cl"):
            return super()._answer(request)
        sequel, *words = request.arguments
        call = self._open.pop(sequel) if request.name == "clResume" else self._start(request.name, words[0], words[1:])
        if call.callback:
            self._host.handles.let_go(*call.callback.needs)
        is_calling_back = any(other.callback for other in self._open.values())
        call.callback = self._host.callbacks.popleft() if self._host.callbacks and not is_calling_back else None
        if call.callback or not self._has_ended(call):
            function, arguments, _ = call.callback or Callback(0, (0, 0, 0))
            self._host.give(sequel, "5Q", True, function, *(argument % 2**64 for argument in arguments))
            self._open[sequel] = call
            return 0
        if call.error_pointer is None:
            return call.status
        self._host.give(call.error_pointer, "i", call.status)
        return 0 if call.status else call.result

    def _start(self, name: str, room: int, words: Sequence[int]) -> _Open:
        call, handles = _Open(name), self._host.handles
        try:
            if method := self._calls.get(name):
                call.error_pointer = calls.error_pointer(method, words)
                call.result = calls.invoke(self._host, method, room, words)
                call.wait = self._host.wait
            elif kind := _COUNTED.get(name.removeprefix("clRetain")):
                handles.find(words[0], kind).references += 1
            elif kind := _COUNTED.get(name.removeprefix("clRelease")):
                handles.release(handles.find(words[0], kind))
            else:
                if name in absent.ERROR_POINTERS:
                    call.error_pointer = words[place] if (place := absent.ERROR_POINTERS[name]) else 0
                raise absent.failure(name)
        except Failure as failure:
            self._refuse(call, failure)
        self._host.wait = None
        return call

    def _has_ended(self, call: _Open) -> bool:
        if call.wait is None:
            return True
        if (status := call.wait()) is not None:
            call.status = status
            self._state.release_output()
            return True
        if len(os.listdir(f"/proc/{self._state.child.pid}/task")) > 1:  # Another thread may set the event.
            return False
        things = self._host.handles.known.values()
        unset = next(thing for thing in things if isinstance(thing, Event) and not thing.queue and thing.status > 0)
        detail = f"{self._host.handles.title(unset)} has not been set, and the program has no other thread"
        help = "call `clSetUserEventStatus` before this"
        self._refuse(call, Failure(Status.INVALID_OPERATION, "would wait for ever", detail, help))
        return True

    def _refuse(self, call: _Open, failure: Failure) -> None:
        call.status, failure.subject = failure.number, failure.subject or f"`{call.name}`"
        self._state.refuse(failure)
        if call.error_pointer is not None and failure.number is not Status.DEVICE_NOT_FOUND:
            self._host.handles.expects_nulls = True

    def _how_to_wait(self) -> str:
        return "clFinish(queue)" if self._state.prefix == "opencl" else super()._how_to_wait()

    def _explain(self, crash: ApiCall) -> Finding:
        number, address, *_ = crash.arguments
        finding = self._mappings.explain_crash(address) if number == signal.SIGSEGV else None
        return self._state.located(finding, crash.site) if finding else super()._explain(crash)

    def close(self) -> None:
        self._buffers.free_all()
        super().close()
