"""A program that stays, and serves calls from Python: what a PyTorch extension is here.

It is built and served as any program is. Besides the runtime's calls it sends messages, and waits for their replies.
"""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Callable, Sequence

from nbgpu.backends.cpu.device import CpuDevice
from nbgpu.backends.device import Build, Call
from nbgpu.diagnostics import Finding
from nbgpu.programs import running
from nbgpu.programs.building import Executable
from nbgpu.programs.cuda_api.agent import Agent, ApiCall
from nbgpu.programs.cuda_api.server import Server
from nbgpu.programs.cuda_api.state import ProgramState, Refusal
from nbgpu.programs.process import Child, Invocation
from nbgpu.runtime.streams import Stream

Observer = Callable[[Build, Call, Stream], contextlib.AbstractContextManager[object]]
"""Is told of a launch, and gives what it is to run within."""


class ResidentState(ProgramState):
    """Keeps what is found for the call to raise or to show, and starts afresh with each call."""

    has_lasting_faults = False
    queues_launches = True

    def __init__(self, executable: Executable, device: CpuDevice, child: Child, agent: Agent) -> None:
        super().__init__(executable, device, child, agent)
        self.observer: Observer | None = None
        self.refusals: list[Finding] = []
        """The findings that are of calls, whose errors the program may have dealt with."""

    def around_launch(self, build: Build, call: Call, stream: Stream) -> contextlib.AbstractContextManager[object]:
        return (self.observer or super().around_launch)(build, call, stream)

    def refuse(self, refusal: Refusal) -> None:
        known = len(self.findings)
        super().refuse(refusal)
        self.refusals += self.findings[known:]

    def report(self, finding: Finding, show: bool = True) -> None:
        self.findings.append(finding)

    def begin_call(self) -> None:
        self.sticky_error, self.launches, self.findings, self.refusals = 0, [], [], []
        self._reported.clear()
        self.child.restart_clock()
        self.child.stdout.forget()
        self.child.stderr.forget()

    def show_output(self) -> None:
        """What its kernels printed, and the host did not wait for."""
        text, self.held_output = "".join(self.held_output), []
        self.child.stdout.add(text)


class Resident:
    """Its process ends with this object, if not before."""

    def __init__(self, executable: Executable, device: CpuDevice, invocation: Invocation) -> None:
        """Its timeout counts each call."""
        with contextlib.ExitStack() as cleanup:
            child, self.agent, self._report = running.spawn(executable, device, invocation, cleanup)
            self._process = cleanup.enter_context(contextlib.ExitStack())
            self._process.enter_context(child)
            self.state = ResidentState(executable, device, child, self.agent)
            self._server = Server(self.state)
            self.memory, self._owner = self._server.memory, os.getpid()
            self.close = weakref.finalize(self, _close, cleanup.pop_all(), self._server, self._owner)

    @property
    def is_alive(self) -> bool:
        """A process that has been forked needs one of its own."""
        return self._owner == os.getpid() and self.state.child.is_alive

    def receive(self) -> Sequence[int]:
        """Its next message. Raises `Ended` if there will be none."""
        return self._server.next_message().arguments

    def reply(self, data: bytes) -> None:
        self.agent.deliver(data)
        self.agent.finish(0, self.state.sticky_error)

    def ending(self) -> tuple[int, Finding | None]:
        """Once it has ended by itself: its status, and the cause of its crash."""
        self.state.child.wait()
        self._process.close()
        self.state.show_output()
        crash = ApiCall.unpack(self._report.read_bytes()) if self._report.exists() else None
        return self.state.child.returncode, self._server.conclude(crash, had_input=True)


def _close(cleanup: contextlib.ExitStack, server: Server, owner: int) -> None:
    if os.getpid() == owner:
        cleanup.close()
        server.close()
