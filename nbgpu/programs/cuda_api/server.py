"""Serves a program's calls until it ends."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from nbgpu.diagnostics import Finding
from nbgpu.programs.cuda_api.agent import ApiCall, Ended
from nbgpu.programs.cuda_api.callbacks import Callbacks
from nbgpu.programs.cuda_api.copies import Copies
from nbgpu.programs.cuda_api.device import DeviceCalls
from nbgpu.programs.cuda_api.events import Events
from nbgpu.programs.cuda_api.faults import ProgramExplainer
from nbgpu.programs.cuda_api.graphs import Graphs
from nbgpu.programs.cuda_api.host_accesses import HostAccesses
from nbgpu.programs.cuda_api.kernels import Kernels
from nbgpu.programs.cuda_api.libraries.calls import Runtime
from nbgpu.programs.cuda_api.libraries.dispatch import Libraries
from nbgpu.programs.cuda_api.memory import Allocator
from nbgpu.programs.cuda_api.state import ErrorCode, ProgramState, Refusal
from nbgpu.programs.cuda_api.streams import Streams
from nbgpu.programs.cuda_api.symbols import SymbolTable
from nbgpu.programs.cuda_api.waits import CudaWording

# The calls that still work after a kernel's fault.
_UNAFFECTED = {"DeviceReset", "ThreadExit", "GetDeviceCount", "GetDevice", "GetDeviceProperties", "InputEnded"}
_UNAFFECTED |= {"HostAccess"}
_UNAFFECTED |= {"Library"}  # Each has its own status for that.


def served_by(*parts: object) -> dict[str, Callable[..., None]]:
    """The method for each call."""
    return {
        call: getattr(part, name)
        for part in parts
        for name, member in vars(type(part)).items()
        for call in getattr(member, "served", ())
    }


class Server:
    def __init__(self, state: ProgramState) -> None:
        self._state = state
        streams = Streams(state)
        self.memory = memory = Allocator(state, streams)
        if state.recorder:
            state.recorder.live = lambda: (allocation.buffer for allocation in memory.live.values())
        self._symbols = symbols = SymbolTable(state, memory)
        copies = Copies(state, streams, memory, symbols)
        self._accesses, state.wording = HostAccesses(state, memory), CudaWording(state, memory)
        parts = (
            *(self._accesses, Callbacks(state, streams, self._accesses), Events(state, streams)),
            *(streams, memory, symbols, Graphs(state, streams), DeviceCalls(state, streams, memory)),
            *(copies, Kernels(state, streams, memory, symbols), Libraries(Runtime(state, streams, memory, copies))),
        )
        self._methods = served_by(*parts)

    def serve(self) -> None:
        with contextlib.suppress(Ended):
            try:
                self.next_message()
            finally:
                self._state.order.settle()

    def next_message(self) -> ApiCall:
        """Serves the calls that come before it. Only a program that stays to serve Python sends any."""
        state = self._state
        while True:
            state.request = state.agent.next_request()
            if state.request.name == "Message":
                state.order.wait_for_all()  # What Python waits for meanwhile is not known here.
                return state.request
            # A launch returns before its kernel runs, so it is the next call that learns of a fault.
            known = state.sticky_error
            result = self._answer(state.request)
            if state.executable.is_checked:
                self._accesses.after_call()
            state.agent.finish(result, known and state.sticky_error)

    def _answer(self, request: ApiCall) -> int:
        if self._state.sticky_error and request.name not in _UNAFFECTED:
            return self._state.sticky_error
        try:
            if request.name not in self._methods:
                raise Refusal(ErrorCode.NotSupported, "is not supported on the cpu device")
            self._methods[request.name](*request.arguments)
        except Refusal as refusal:
            self._state.refuse(refusal)
            return refusal.status[1] if refusal.status else refusal.code
        return 0

    def conclude(self, crash: ApiCall | None, had_input: bool) -> Finding | None:
        """After the program's end. Gives the cause of its crash, and passes on output that it never waited for."""
        state = self._state
        if state.held_output:
            state.child.stdout.add("".join(state.held_output))
            if state.child.returncode == 0:
                name, site = state.last_printer
                headline = f"the program ended without waiting for `{name}`, so on a GPU its output may be lost"
                help = f"call `{self._how_to_wait()}` before the end"
                state.report(state.located(Finding("call", headline, severity="warning", help=help), site))
        if not had_input and (state.lacks_input or (crash and crash.arguments[-1])):
            help = 'in a cell, write `%%kernel --stdin "..."`; in `nbgpu.run`, pass `stdin`'
            state.report(
                Finding("call", "the program read its input, and was given none", severity="warning", help=help)
            )
        if crash is None:
            return None
        finding = self._explain(crash)
        state.report(finding, show=False)  # The error that is raised shows it.
        return finding

    def _how_to_wait(self) -> str:
        return f"{self._state.prefix}DeviceSynchronize()"

    def _explain(self, crash: ApiCall) -> Finding:
        return ProgramExplainer(self._state, self.memory, self._symbols).host_crash(crash)

    def close(self) -> None:
        self.memory.release_all()
