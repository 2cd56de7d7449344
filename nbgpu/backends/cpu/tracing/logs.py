"""Runs as much of a launch under the tracer as it takes to see some threads of one block."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from nbgpu.backends.cpu import profiling
from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.cpu.observation import RESULTS_SIZE, Observation
from nbgpu.backends.cpu.tracing.places import Places
from nbgpu.backends.device import Call, HostArray
from nbgpu.diagnostics import Finding
from nbgpu.engine import abi
from nbgpu.engine.abi import EventKind
from nbgpu.engine.program import Program
from nbgpu.errors import KernelFault, KernelTimeout

UNLIMITED = 1 << 62
MOST_WORK_AHEAD = 1 << 18
"""Threads and loop passes of the blocks before one, up to which they are run in case it reads what they write."""

_EVENT, _START = np.dtype(abi.TraceEvent), abi.TracerResults.events.offset
_ROOM = RESULTS_SIZE - _START - (abi.MOST_CONSTANTS + abi.MOST_THREADS) * _EVENT.itemsize


class Request(NamedTuple):
    block: int
    threads: range
    most_steps: int
    """With none, only the variables that each thread ends with are logged."""
    logs_writes: bool = False
    """Of all the block's threads."""
    most_work: int = UNLIMITED
    """Threads and loop passes, of all blocks together."""


class Log(NamedTuple):
    request: Request
    program: Program
    call: Call
    """With the blocks that ran."""
    events: HostArray
    data: bytes
    """What the events point to, which ends where the results did."""
    places: Places
    results: abi.TracerResults
    faults: list[Finding]
    has_timed_out: bool
    is_out_of_turn: bool = False
    """Its block reads an array that the blocks before it can write, and they did not run."""

    def content(self, start: int, length: int) -> bytes:
        start += len(self.data) - RESULTS_SIZE
        return self.data[start : start + length]

    @property
    def nbytes(self) -> int:
        return self.events.nbytes + len(self.data)


def with_constants(program: Program, call: Call) -> Call:
    """The runtime learns from the signature which arrays stay as they are."""
    assert program.script
    return call._replace(kernel=program.script.kernels[call.kernel.symbol])


def all_blocks(call: Call) -> range:
    return range(math.prod(call.geometry.grid))


def record(build: CpuBuild, call: Call, request: Request) -> Log:
    """As if the blocks ran one at a time, in order. Those before it are left out if it cannot tell."""
    call, block = with_constants(build.program, call), request.block
    if profiling.needs_every_block(build.program, call):
        return run(build, call._replace(blocks=all_blocks(call)), request)
    log = run(build, call._replace(blocks=range(block, block + 1)), request)
    if not (block and log.results.reads_changing) or log.has_timed_out:
        return log
    if not log.results.reads_signals and block * log.results.course.work > MOST_WORK_AHEAD:
        return log._replace(is_out_of_turn=True)
    return run(build, call._replace(blocks=range(block + 1)), request)


def run(build: CpuBuild, call: Call, request: Request) -> Log:
    with build.observing(call, discard_writes=True) as observation:
        memory = observation.results
        memory[:_START] = 0
        results: Any = abi.TracerResults.from_buffer(memory.data)
        results.course.most_work, results.size = request.most_work, RESULTS_SIZE
        results.block, results.first, results.count = request.block, request.threads.start, len(request.threads)
        results.most_steps, results.write_bytes = request.most_steps, _ROOM // 3 * request.logs_writes
        results.most_bytes = (_ROOM - results.write_bytes) // len(request.threads)
        try:
            faults, has_timed_out = faults_of(build, call, observation), False
        except KernelTimeout:
            faults, has_timed_out = [], True
        events = memory[_START:][: observation.record_count * _EVENT.itemsize].view(_EVENT).copy()
        data = memory[RESULTS_SIZE - results.data_used : RESULTS_SIZE].tobytes()
        results = abi.TracerResults.from_buffer_copy(memory.data)
    constants = events[events["kind"] == EventKind.CONSTANT][["address", "length", "number"]].tolist()
    places = Places(build.program, call, build.variables, results.shared, constants)
    return Log(request, build.program, call, events, data, places, results, faults, has_timed_out)


def faults_of(build: CpuBuild, call: Call, observation: Observation) -> list[Finding]:
    """Runs the launch, with what it prints thrown away."""
    try:
        build.run(call, build.plan(call), lambda text: None, observation)
    except KernelFault as fault:
        return fault.findings
    return []
