"""Launches, and what they find in a kernel."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Sequence

import numpy as np

from nbgpu.backends.device import BoundBuffer, Call, Geometry
from nbgpu.diagnostics import Finding
from nbgpu.frontends import opencl_host
from nbgpu.frontends.clang.interface import GLOBAL_OFFSET
from nbgpu.programs.cuda_api import launching
from nbgpu.programs.cuda_api.agent import Site
from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.opencl_api import ranges
from nbgpu.programs.opencl_api.buffers import Buffers, Memory
from nbgpu.programs.opencl_api.calls import Events, Uint
from nbgpu.programs.opencl_api.host import Host
from nbgpu.programs.opencl_api.kernels import Kernel, Value
from nbgpu.programs.opencl_api.programs import Compiled, Program
from nbgpu.programs.opencl_api.queues import CommandType, Queue, Queues
from nbgpu.programs.opencl_api.statuses import Failure, Status
from nbgpu.runtime import commands

_WITH_OFFSETS = f'#include "{opencl_host.ADAPTERS / "nbgpu_global_offset.h"}"'
_FATAL = ("out-of-bounds", "misaligned", "assert", "crash", "barrier-divergence")


class Launches:
    def __init__(self, host: Host, queues: Queues, buffers: Buffers) -> None:
        self._host, self._state, self._queues, self._buffers = host, host.state, queues, buffers

    @serves("clEnqueueNDRangeKernel")
    def launch(
        self, queue: Queue, kernel: Kernel, dimensions: Uint, offsets: int, sizes: int, local: int, events: Events
    ) -> None:
        if not 1 <= dimensions <= 3:
            what = f"was given {dimensions} dimensions, and a launch has 1 to 3"
            raise Failure(Status.INVALID_WORK_DIMENSION, what, kind="launch")
        if not sizes:
            raise Failure(Status.INVALID_GLOBAL_WORK_SIZE, "was given no global size", kind="launch")
        lists = (self._host.words(address, dimensions if address else 0) for address in (offsets, sizes, local))
        self._enqueue(queue, kernel, events, *lists)

    @serves("clEnqueueTask")
    def launch_one(self, queue: Queue, kernel: Kernel, events: Events) -> None:
        self._enqueue(queue, kernel, events, (), (1,), (1,))

    def _enqueue(
        self, queue: Queue, kernel: Kernel, events: Events, offsets: Sequence[int], sizes: Sequence[int],
        local: Sequence[int],
    ) -> None:  # fmt: skip
        try:
            values, work = self._values(kernel), None
            if any(offset + size > 2**64 for offset, size in zip(offsets, sizes, strict=False)):
                raise Failure(Status.INVALID_GLOBAL_OFFSET, "failed", f"the global offset is {ranges.braces(offsets)}")
            if all(sizes):
                shape = ranges.resolve(kernel, sizes, local, self._state.device.limits)
                work = functools.partial(self._run, queue, kernel, shape, offsets, values, self._state.request.site)
            buffers = [value for value in values if isinstance(value, Memory)]
            self._queues.enqueue(queue, CommandType.NDRANGE_KERNEL, events, work, [kernel, *buffers])
        except Failure as failure:
            failure.subject = f"the launch of `{kernel.signature.name}`"
            failure.kind = "launch" if failure.kind == "call" else failure.kind
            raise

    def _values(self, kernel: Kernel) -> list[Value]:
        """As they are now: the program may set others before this launch is done."""
        for index, (name, type) in enumerate(kernel.signature.parameters):
            if index not in kernel.values:
                detail = f"argument {index}, `{type.declare(name)}`, has not been set"
                raise Failure(Status.INVALID_KERNEL_ARGS, "failed", detail, "set each one with `clSetKernelArg`")
            if isinstance(value := kernel.values[index], Memory):
                self._host.handles.require_alive(value, Status.INVALID_MEM_OBJECT)
        return [value for _, value in sorted(kernel.values.items())]

    def _run(
        self, queue: Queue, kernel: Kernel, shape: Geometry, offsets: Sequence[int], values: list[Value], site: Site
    ) -> float | None:
        state, signature = self._state, kernel.signature
        compiled = self._with_offsets(kernel.program, offsets)
        bound, written = [], []
        for (name, type), memory in zip(signature.parameters, values, strict=True):
            if isinstance(memory, Memory) and type.element:
                self._buffers.refresh(memory, 0, memory.buffer.nbytes)
                bound.append(BoundBuffer(name, max(type.element.item.size, 1), memory.buffer))
                written += [] if type.element.const or type.space == "constant" else [memory]
        arguments = [value.buffer if isinstance(value, Memory) else value for value in values]
        call = Call(signature, shape, arguments, bound, state.child.time_left, [0] * len(values))

        def report(findings: Sequence[Finding]) -> None:
            for finding in findings:
                self._report(finding, queue, offsets, site)

        launch = launching.submit(
            state, queue.stream, compiled.build, call, compiled.spot_check, site, report, "opencl"
        )
        for memory in written:
            self._buffers.write_back(memory, 0, memory.buffer.nbytes)
        return launch.seconds if launch else None

    def _with_offsets(self, program: Program, offsets: Sequence[int]) -> Compiled:
        """A program is built again for its first launch with an offset, so that no other pays for adding one."""
        assert program.compiled
        compiled, device = program.compiled, self._state.device
        if any(offsets) and not compiled.unit.preamble:
            plain, compiled = compiled.build, Compiled(compiled.unit._replace(preamble=_WITH_OFFSETS), self._host)
            program.compiled, symbols = compiled, {symbol.symbol: symbol for symbol in compiled.build.symbols}
            for symbol in (symbol for symbol in plain.symbols if not symbol.holds_addresses):
                content = commands.read_bytes(device, plain.symbol(symbol))
                commands.write_bytes(device, compiled.build.symbol(symbols[symbol.symbol]), content)
        if compiled.unit.preamble:
            [symbol] = (symbol for symbol in compiled.build.symbols if symbol.name == GLOBAL_OFFSET)
            commands.write_bytes(device, compiled.build.symbol(symbol), np.array([*offsets, 0, 0, 0][:3], np.uint64))
        return compiled

    def _report(self, finding: Finding, queue: Queue, offsets: Sequence[int], site: Site) -> None:
        note = f"launched at {self._state.place(site)}"
        if any(offsets):
            note += f", with the global offset {ranges.braces(offsets)}"
        if any(offsets) and finding.kind == "out-of-bounds":  # What explains an index knows nothing of an offset.
            callers = tuple(each for each in finding.notes if each.startswith("called from"))
            finding = dataclasses.replace(finding, help="", notes=callers)
        if finding.severity == "error" and finding.kind in _FATAL and not queue.context.has_faulted:
            queue.context.has_faulted = True
            note += f"; every later command in its context fails with {Status.OUT_OF_RESOURCES.title}"
        if self._state.is_news(finding.headline, finding.span):
            notes, help = (*finding.notes, note), _in_hosts_terms(finding.help)
            self._state.report(dataclasses.replace(finding, notes=notes, help=help))


def _in_hosts_terms(help: str) -> str:
    """The remedies for local memory are worded for launches from Python."""
    help = re.sub(r"pass `nbgpu\.local\((\d+)\)`", r"pass \1 as its size", help)
    return help.replace("`nbgpu.local`", "`clSetKernelArg`")
