"""Functions of the host's that a stream calls in their turn."""

from __future__ import annotations

from collections.abc import Sequence

from nbgpu.programs.cuda_api.host_accesses import HostAccesses
from nbgpu.programs.cuda_api.state import ProgramState, serves
from nbgpu.programs.cuda_api.streams import Streams
from nbgpu.runtime.streams import Command, Stream


class _Run(Command):
    engine = "host"
    may_have_signalled = True
    """Then the host may go on from it as from a wait. Only in a checked program can we tell."""

    def __init__(self, state: ProgramState, accesses: HostAccesses, function: Sequence[int]) -> None:
        self._state, self._accesses, self._function = state, accesses, function

    def run(self, stream: Stream) -> None:
        self._state.release_output()
        log = self._state.agent.call(*self._function)
        if self._state.executable.is_checked:
            self.footprints, self.may_have_signalled = self._accesses.of_callback(log)


class _Callback(Command):
    def __init__(self, state: ProgramState, run: _Run) -> None:
        self._order, self._run = state.order, run

    def run(self, stream: Stream) -> None:
        stream.submit(self._run)
        if self._run.work and self._run.may_have_signalled:
            self._order.excuse(self._run.work)


class Callbacks:
    def __init__(self, state: ProgramState, streams: Streams, accesses: HostAccesses) -> None:
        self._state, self._streams, self._accesses = state, streams, accesses

    @serves("LaunchHostFunc", "StreamAddCallback")
    def call_back(self, handle: int, *function_and_arguments: int) -> None:
        self._streams.submit(handle, _Callback(self._state, _Run(self._state, self._accesses, function_and_arguments)))
