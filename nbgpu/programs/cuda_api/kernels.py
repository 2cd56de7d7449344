"""Launches, and what a program may ask about a kernel."""

from __future__ import annotations

import functools
import itertools
import math
import struct
from collections.abc import Callable, Sequence

from nbgpu.backends.device import Argument, BoundBuffer, Buffer, Call, Geometry
from nbgpu.backends.specs import ENGINE_MULTIPROCESSOR as _RESIDENT
from nbgpu.diagnostics import format_bytes
from nbgpu.errors import KernelFault, KernelTimeout, LaunchError
from nbgpu.frontends.ctype import Parameter
from nbgpu.programs.cuda_api import faults
from nbgpu.programs.cuda_api.agent import Site
from nbgpu.programs.cuda_api.memory import Allocation, Allocator, Mirror
from nbgpu.programs.cuda_api.state import ErrorCode, ProgramState, Refusal, serves
from nbgpu.programs.cuda_api.streams import Streams
from nbgpu.programs.cuda_api.symbols import RegisteredKernel, SymbolTable
from nbgpu.runtime import geometry, launch
from nbgpu.runtime.streams import Command, Stream

_MAX_DYNAMIC_SHARED = 8
_MOST_UNNAMED = 64


class _Arguments:
    """A launch's values as the device takes them: a pointer becomes the allocation that it is in, and an offset."""

    def __init__(self, memory: Allocator, parameters: Sequence[Parameter], values: Sequence[bytes]) -> None:
        self._memory = memory
        self.mirrors: dict[Mirror, None] = {}
        self.named: dict[Allocation, BoundBuffer] = {}
        self.pointers: dict[str, int] = {}
        self.values: list[Argument] = []
        self.offsets: list[int] = []
        for parameter, value in zip(parameters, values, strict=True):
            self._add(parameter, value)

    def _add(self, parameter: Parameter, value: bytes) -> None:
        name, type = parameter
        content = bytearray(value)
        allocation, address = None, 0
        for offset in type.pointer_offsets():
            address = self._on_device(*struct.unpack_from("Q", content, offset))
            struct.pack_into("Q", content, offset, address)
            allocation = self._memory.find(address)
            allocation = allocation if allocation and allocation.freed is None else None
        if type.kind != "pointer":
            self.values.append(bytes(content))
            self.offsets.append(0)
            return
        self.pointers[name] = address
        if allocation:
            item_size = max(type.element.item.size, 1) if type.element else 1
            self.named.setdefault(allocation, BoundBuffer(name, item_size, allocation.buffer))
        # A pointer to anything else does no harm until it is used, and then it has no bytes to use.
        self.values.append(allocation.buffer if allocation else Buffer(address, 0, None) if address else None)
        self.offsets.append(address - allocation.buffer.address if allocation else 0)

    def _on_device(self, address: int) -> int:
        if mirror := self._memory.mirror_at(address) or self._memory.mirror_at(address - 1):  # Or its end.
            self.mirrors[mirror] = None
            return self._memory.twin(mirror).buffer.address + address - mirror.address
        return address

    @property
    def buffers(self) -> list[BoundBuffer]:
        """With the newest of the others, which a pointer in a struct or in memory may lead to."""
        newest = itertools.islice(reversed(self._memory.live.values()), _MOST_UNNAMED)
        others = [
            BoundBuffer(allocation.name, 1, allocation.buffer) for allocation in newest if allocation not in self.named
        ]
        return [*self.named.values(), *others]


class _ProgramLaunch(Command):
    """Its pointers are looked up only in its turn, as a graph may be launched long after it was made."""

    def __init__(self, start: Callable[[Stream], None]) -> None:
        self._start = start

    def run(self, stream: Stream) -> None:
        self._start(stream)


class Kernels:
    def __init__(self, state: ProgramState, streams: Streams, memory: Allocator, symbols: SymbolTable) -> None:
        self._state, self._streams, self._memory, self._symbols = state, streams, memory, symbols
        self._limits = state.device.limits

    @serves("LaunchKernel")
    def launch_kernel(self, stub: int, pointers: int, shared_bytes: int, stream: int, *sizes: int) -> None:
        kernel, agent, site = self._symbols.kernel(stub), self._state.agent, self._state.request.site
        parameters = kernel.signature.parameters
        shape = Geometry((sizes[0], sizes[1], sizes[2]), (sizes[3], sizes[4], sizes[5]), shared_bytes % 2**64, 3)
        try:
            self._check(kernel, shape)
            if parameters and not pointers:
                raise Refusal(ErrorCode.InvalidValue, "was given no arguments")
            addresses = agent.read_words(pointers, len(parameters)) if parameters else ()
            values = agent.read(*zip(addresses, (parameter.type.size for parameter in parameters), strict=True))
            self._streams.submit(stream, _ProgramLaunch(functools.partial(self._run, kernel, shape, values, site)))
        except Refusal as refusal:
            refusal.subject, refusal.kind = f"the launch of `{kernel.signature.name}`", "launch"
            raise

    def _check(self, kernel: RegisteredKernel, shape: Geometry) -> None:
        for what, sizes in (("grid", shape.grid), ("block", shape.block)):
            if 0 in sizes:
                help = "`n / threads` is 0 for a small n; round up with `(n + threads - 1) / threads`"
                raise Refusal(
                    ErrorCode.InvalidConfiguration, "failed", f"the {what} is {sizes}", help * (what == "grid")
                )
        signature, resources = kernel.signature, kernel.build.resources(kernel.signature)
        # What no kernel could be launched with has a code of its own.
        anything = shape._replace(shared_bytes=0), signature._replace(max_threads=None)
        for code, tried in ((ErrorCode.InvalidConfiguration, anything), (ErrorCode.InvalidValue, (shape, signature))):
            try:
                geometry.check(*tried, resources, 0, self._limits)
            except LaunchError as error:
                raise Refusal(code, "failed", error.message, faults.in_program_terms(error.help)) from None

    def _run(
        self, kernel: RegisteredKernel, shape: Geometry, values: Sequence[bytes], site: Site, stream: Stream
    ) -> None:
        state, signature = self._state, kernel.signature
        arguments = _Arguments(self._memory, signature.parameters, values)
        mirrors = list(arguments.mirrors | dict.fromkeys(self._symbols.managed))

        def output(text: str) -> None:
            state.last_printer = signature.name, site
            state.hold_output(text)

        for mirror in mirrors:
            self._memory.synchronise(mirror, to_device=True)
        call = Call(signature, shape, arguments.values, arguments.buffers, state.child.time_left, arguments.offsets)
        if races := state.executable.spot_check.races(kernel.build, call):
            state.agent.flush()
            explainer = faults.ProgramExplainer(state, self._memory, self._symbols)
            explainer.report_launch(races, signature, arguments.pointers, site)
        try:
            state.launches.append(launch.submit(stream, state.device, kernel.build, call, state.prefix, output))
        except KernelTimeout:
            raise state.child.timed_out(f", in `{signature.name}`, launched at {state.place(site)}") from None
        except KernelFault as fault:
            state.release_output()
            state.agent.flush()
            explainer = faults.ProgramExplainer(state, self._memory, self._symbols)
            state.sticky_error = explainer.report_launch(fault.findings, signature, arguments.pointers, site)
        for mirror in mirrors:
            self._memory.synchronise(mirror, to_device=False)

    def _room(self, stub: int) -> tuple[int, int]:
        """The largest block, and the kernel's own shared memory."""
        build, signature = self._symbols.kernel(stub)
        return min(signature.max_threads or self._limits.threads, self._limits.threads), build.resources(signature)[0]

    @serves("FuncGetAttributes")
    def attributes(self, result: int, stub: int) -> None:
        threads, shared = self._room(stub)
        self._state.give(result, "3q7i", shared, 0, 0, threads, 0, 75, 75, 0, self._limits.shared_bytes - shared, -1)

    @serves("FuncSetAttribute")
    def set_attribute(self, stub: int, attribute: int, value: int) -> None:
        _, shared = self._room(stub)
        if attribute == _MAX_DYNAMIC_SHARED and shared + value > self._limits.shared_bytes:
            detail = f"a block has at most {format_bytes(self._limits.shared_bytes)} on the cpu device"
            raise Refusal(
                ErrorCode.InvalidValue, f"asks for {value} bytes of shared memory", detail, "use smaller tiles"
            )

    def _resident_blocks(self, stub: int, threads: int, dynamic_bytes: int) -> int:
        most, shared = self._room(stub)
        shared += dynamic_bytes % 2**64
        if threads > most or shared > self._limits.shared_bytes:
            return 0
        lanes = math.ceil(threads / self._state.device.warp_size) * self._state.device.warp_size
        return min(_RESIDENT.blocks, _RESIDENT.threads // lanes, _RESIDENT.shared_bytes // max(shared, 1))

    @serves("OccupancyMaxActiveBlocksPerMultiprocessor")
    def occupancy(self, result: int, stub: int, threads: int, shared_bytes: int) -> None:
        if threads < 1:
            raise Refusal(ErrorCode.InvalidValue, f"was given a block of {threads} threads")
        self._state.give(result, "i", self._resident_blocks(stub, threads, shared_bytes))

    @serves("OccupancyMaxPotentialBlockSize")
    def best_block(self, grid_result: int, block_result: int, stub: int, shared_bytes: int, limit: int) -> None:
        most, step = min(self._room(stub)[0], limit if limit > 0 else _RESIDENT.threads), self._state.device.warp_size
        blocks = {size: self._resident_blocks(stub, size, shared_bytes) for size in (*range(step, most, step), most)}
        best = max(blocks, key=lambda size: (size * blocks[size], size))
        self._state.give(grid_result, "i", blocks[best] * self._state.device.cores)
        self._state.give(block_result, "i", best if blocks[best] else 0)
