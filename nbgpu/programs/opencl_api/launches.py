"""Launches, and what they find in a kernel."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import re
from collections.abc import Sequence

import numpy as np

from nbgpu.backends.device import Argument, BoundBuffer, Call, Geometry
from nbgpu.diagnostics import Finding
from nbgpu.frontends import opencl_host
from nbgpu.frontends.clang.interface import GLOBAL_OFFSET
from nbgpu.frontends.ctype import Parameter
from nbgpu.programs.cuda_api import launching
from nbgpu.programs.cuda_api.agent import Site
from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.opencl_api import ranges
from nbgpu.programs.opencl_api.buffers import Buffers, Memory
from nbgpu.programs.opencl_api.calls import Events, Uint
from nbgpu.programs.opencl_api.host import Host
from nbgpu.programs.opencl_api.images import Image, Images
from nbgpu.programs.opencl_api.kernels import Kernel, Value
from nbgpu.programs.opencl_api.programs import Compiled, Program
from nbgpu.programs.opencl_api.queues import CommandType, Queue, Queues
from nbgpu.programs.opencl_api.samplers import Sampler
from nbgpu.programs.opencl_api.statuses import Failure, Status
from nbgpu.runtime import commands

_WITH_OFFSETS = f'#include "{opencl_host.ADAPTERS / "nbgpu_global_offset.h"}"'
_FATAL = ("out-of-bounds", "misaligned", "assert", "crash", "barrier-divergence")


class Launches:
    def __init__(self, host: Host, queues: Queues, buffers: Buffers, images: Images) -> None:
        self._host, self._state, self._queues, self._buffers = host, host.state, queues, buffers
        self._images = images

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
            used = [value for value in values if isinstance(value, Memory | Sampler)]
            self._queues.enqueue(queue, CommandType.NDRANGE_KERNEL, events, work, [kernel, *used])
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
            if isinstance(value := kernel.values[index], Memory | Sampler):
                self._host.handles.require_alive(value, value.invalid)
        return [value for _, value in sorted(kernel.values.items())]

    def _run(
        self, queue: Queue, kernel: Kernel, shape: Geometry, offsets: Sequence[int], values: list[Value], site: Site
    ) -> float | None:
        state, signature = self._state, kernel.signature
        compiled = self._with_offsets(kernel.program, offsets)

        def report(findings: Sequence[Finding]) -> None:
            for finding in findings:
                self._report(finding, queue, offsets, site)

        for memory in (value for value in values if isinstance(value, Memory)):
            self._buffers.refresh(memory, 0, memory.buffer.nbytes)
        with contextlib.ExitStack() as stack:
            bound: list[BoundBuffer] = []
            arguments = [self._bind(*pair, bound, stack) for pair in zip(signature.parameters, values, strict=True)]
            images = [(index, value.layout) for index, value in enumerate(values) if isinstance(value, Image)]
            call = Call(signature, shape, arguments, bound, state.child.time_left, [0] * len(values), images=images)
            launch = launching.submit(
                state, queue.stream, compiled.build, call, compiled.spot_check, site, report, "opencl"
            )
        for parameter, value in zip(signature.parameters, values, strict=True):
            if isinstance(value, Memory) and _is_written(parameter):
                self._buffers.write_back(value, 0, value.buffer.nbytes)
        return launch.seconds if launch else None

    def _bind(
        self, parameter: Parameter, value: Value, bound: list[BoundBuffer], stack: contextlib.ExitStack
    ) -> Argument:
        """`stack` takes an image's pixels back to their pitches."""
        if not isinstance(value, Memory):
            return value.argument if isinstance(value, Sampler) else value
        name, type = parameter
        assert type.element
        if isinstance(value, Image):
            pixels = stack.enter_context(self._images.packed(value, _is_written(parameter)))
            bound.append(BoundBuffer(name, value.layout.channel.size, pixels, value.layout.shape))
        else:
            bound.append(BoundBuffer(name, max(type.element.item.size, 1), value.buffer))
        return bound[-1].buffer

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


def _is_written(parameter: Parameter) -> bool:
    type = parameter.type
    return not ((type.element and type.element.const) or type.space in ("constant", "read_only"))


def _in_hosts_terms(help: str) -> str:
    """The remedies for local memory are worded for launches from Python."""
    help = re.sub(r"pass `nbgpu\.local\((\d+)\)`", r"pass \1 as its size", help)
    return help.replace("`nbgpu.local`", "`clSetKernelArg`")
