"""Runs a program on the device that can take it."""

from __future__ import annotations

import contextlib
import socket
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from nbgpu.backends.cpu.device import CpuDevice
from nbgpu.backends.device import Device
from nbgpu.errors import ProgramError
from nbgpu.frontends.unit import Unit
from nbgpu.programs import building, files
from nbgpu.programs.cuda_api.agent import Agent, ApiCall
from nbgpu.programs.cuda_api.server import Server
from nbgpu.programs.cuda_api.state import ProgramState
from nbgpu.programs.outcome import Built, Outcome
from nbgpu.programs.process import Child, Flooded, Invocation, TimedOut, scratch_folder
from nbgpu.programs.recorder import Recorder
from nbgpu.programs.result import Run
from nbgpu.runtime import activity, context
from nbgpu.runtime.ordering.timeline import Timeline

_TIMED_OUT = 124


def build(program: Sequence[Unit], device: Device) -> Built:
    with recording_compile(files.file_name(program[0]), files.language(program), device):
        return _build(program, device)


@contextlib.contextmanager
def recording_compile(name: str, language: str, device: Device) -> Iterator[None]:
    start = activity.now()
    yield
    who = name, language, device.id, device.kind == "cpu"
    context.current().log.record(activity.Record("compile", *who, start, activity.now() - start))


def _build(program: Sequence[Unit], device: Device) -> Built:
    if device.memory.is_remote:
        from nbgpu.programs import remote

        return remote.build(program, device, _build)
    if not isinstance(device, CpuDevice):
        from nbgpu.programs import vendor

        image, warnings = vendor.build(program, device)
        return Built(lambda invocation: Outcome(*vendor.run(image, device, invocation)), warnings)
    unused = [building.build(program, device)]

    def start(invocation: Invocation) -> Outcome:
        # A build's variables keep their values, so each later run takes a new one, from the cache.
        return _run_on_cpu(unused.pop() if unused else building.build(program, device), device, invocation)

    return Built(start, unused[0].warnings)


def spawn(
    executable: building.Executable, device: CpuDevice, invocation: Invocation, cleanup: contextlib.ExitStack
) -> tuple[Child, Agent, Path]:
    """Starts it. The path is where it will say how it crashed."""
    folder = cleanup.enter_context(scratch_folder())
    path, report = folder / "program", folder / "crash"
    path.write_bytes(executable.image)
    path.chmod(0o700)
    ours, theirs = map(cleanup.enter_context, socket.socketpair())
    descriptors = theirs.fileno(), device.session.descriptor
    environment = {"NBGPU_DESCRIPTORS": " ".join(map(str, descriptors)), "NBGPU_CRASH_REPORT": str(report)}
    child = Child(path, invocation, folder, environment, descriptors)
    theirs.close()
    return child, Agent(ours, child.tick), report


def _server(state: ProgramState) -> Server:
    if not state.executable.calls_opencl:
        return Server(state)
    from nbgpu.programs.opencl_api.server import OpenClServer

    return OpenClServer(state)


def _run_on_cpu(executable: building.Executable, device: CpuDevice, invocation: Invocation) -> Outcome:
    stopped: TimedOut | Flooded | None = None
    with contextlib.ExitStack() as cleanup:
        child, agent, report = spawn(executable, device, invocation, cleanup)
        with child:
            state = ProgramState(executable, device, child, agent)
            if invocation.recorded_bytes:
                state.recorder = Recorder(device, executable.units, executable.files, invocation.recorded_bytes)
            server = _server(state)
            cleanup.callback(server.close)
            try:
                server.serve()
                child.wait()
            except (TimedOut, Flooded) as reason:
                stopped = reason
            except KeyboardInterrupt:
                child.stdout.add("".join(state.held_output))
                raise
        crash = server.conclude(
            ApiCall.unpack(report.read_bytes()) if report.exists() else None, invocation.stdin != b""
        )
    output = child.stdout.text, child.stderr.text
    recording = state.recorder.recording if state.recorder else None
    context.current().show_timeline(timeline := Timeline(state.order.steps, state.lines.span))
    state.order.wait_for_all()  # The timeline then keeps no footprints.
    run = Run(
        device.id, child.returncode, *output, child.seconds, state.launches, state.findings, [], recording, timeline
    )
    return Outcome(run, stopped, crash, executable.is_checked)


def exit_status(outcome: Outcome) -> int:
    """As a shell gives it. Says what ended the program, unless the program itself did."""
    status = outcome.run.returncode
    try:
        outcome.checked()
    except ProgramError as error:
        if status <= 0:
            print(f"error: {error}", file=sys.stderr)
        status = status or 1
    return _TIMED_OUT if outcome.stopped else 128 - status if status < 0 else status
