"""Launches, and what a program may ask about a kernel."""

from __future__ import annotations

import functools
import itertools
import re
import struct
from collections.abc import Callable, Mapping, Sequence

from nbgpu.backends.device import Argument, BoundBuffer, Buffer, Build, Call, Geometry, Resources
from nbgpu.backends.footprints import Footprint
from nbgpu.diagnostics import Finding, format_bytes
from nbgpu.errors import LaunchError
from nbgpu.frontends import architectures
from nbgpu.frontends.ctype import CType, Parameter, Signature
from nbgpu.programs.cuda_api import architecture, faults, launching
from nbgpu.programs.cuda_api.agent import QUEUED, Site
from nbgpu.programs.cuda_api.memory import Allocation, Allocator, Mirror
from nbgpu.programs.cuda_api.state import ErrorCode, ProgramState, Refusal, serves
from nbgpu.programs.cuda_api.streams import Streams
from nbgpu.programs.cuda_api.symbols import RegisteredKernel, SymbolTable
from nbgpu.runtime import geometry
from nbgpu.runtime.streams import Command, Stream

_MAX_DYNAMIC_SHARED = 8
_MOST_UNNAMED = 64
_SMALLER_TILES = "use smaller tiles; the kernel's own shared arrays and the launch's size count together"
_ASKS_FOR_THE_LIMIT = re.compile(r"PerBlockOptin\b")


class _Arguments:
    """A launch's values as the device takes them: a pointer becomes the allocation that it is in, and an offset."""

    def __init__(self, memory: Allocator, parameters: Sequence[Parameter], values: Sequence[bytes], gpu: int) -> None:
        self._memory, self._gpu = memory, gpu
        self.mirrors: dict[Mirror, None] = {}
        self.named: dict[Allocation, BoundBuffer] = {}
        self.pointers: dict[str, int] = {}
        self.values: list[Argument] = []
        self.offsets: list[int] = []
        for (name, type), value in zip(parameters, values, strict=True):
            if type.kind == "pointer":
                self._add_pointer(name, type, int.from_bytes(value, "little"))
            else:
                self.values.append(self._with_device_pointers(name, type, value) if type.pointer_offsets() else value)
                self.offsets.append(0)

    def _with_device_pointers(self, name: str, type: CType, value: bytes) -> bytes:
        content = bytearray(value)
        for offset in type.pointer_offsets():
            address = self._on_device(*struct.unpack_from("Q", content, offset))
            struct.pack_into("Q", content, offset, address)
        allocation = self._live(address)
        if allocation and address == allocation.buffer.address and (element := _viewed(type)):
            self.named.setdefault(allocation, BoundBuffer(name, max(element.size, 1), allocation.buffer))
        return bytes(content)

    def _live(self, address: int) -> Allocation | None:
        allocation = self._memory.find(address)
        is_live = allocation and allocation.freed is None and self._memory.is_reached_by(self._gpu, allocation)
        return allocation if is_live else None

    def _add_pointer(self, name: str, type: CType, given: int) -> None:
        address = self.pointers[name] = self._on_device(given)
        if allocation := self._live(address):
            item_size = max(type.element.item.size, 1) if type.element else 1
            self.named.setdefault(allocation, BoundBuffer(name, item_size, allocation.buffer))
        # A pointer to anything else does no harm until it is used, and then it has no bytes to use.
        self.values.append(allocation.buffer if allocation else Buffer(address, 0, None) if address else None)
        self.offsets.append(address - allocation.buffer.address if allocation else 0)

    def _on_device(self, address: int) -> int:
        memory = self._memory
        if memory.mirrors and (mirror := memory.mirror_at(address) or memory.mirror_at(address - 1)):  # Or its end.
            self.mirrors[mirror] = None
            return memory.twin(mirror).buffer.address + address - mirror.address
        return address

    @property
    def buffers(self) -> list[BoundBuffer]:
        """With the newest of the others, which a pointer in a struct or in memory may lead to."""
        newest = itertools.islice(reversed(self._memory.live.values()), _MOST_UNNAMED)
        others = [
            BoundBuffer(allocation.name, 1, allocation.buffer) for allocation in newest if allocation not in self.named
        ]
        return [*self.named.values(), *others]


def _viewed(type: CType) -> CType | None:
    """The element of a `span` or an `mdspan`: of a library's struct, by its members' names, that has one pointer."""
    if len(type.pointer_offsets()) != 1:
        return None
    field = next((field for field in type.fields if field.type.pointer_offsets()), None)
    if field is None or not field.name.startswith("__"):
        return None
    return field.type.element if field.type.kind == "pointer" else _viewed(field.type)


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
        self._gpu = architecture.presented(state)
        self._opted: dict[RegisteredKernel, int] = {}
        """The dynamic shared memory that each kernel has been allowed."""
        self._passed: dict[int, tuple[Geometry, bool]] = {}
        """Each kernel's last launch that broke no limit."""

    @serves("LaunchKernel")
    def launch_kernel(self, stub: int, pointers: int, shared_bytes: int, stream: int, *sizes: int) -> None:
        self._launch(stub, pointers, shared_bytes, stream, sizes, is_cooperative=False)
        if self._state.queues_launches and not stream:
            parameters = self._symbols.kernel(stub).signature.parameters
            approved = shared_bytes, stream, *sizes[:6]
            self._state.agent.tell_layout(stub, [parameter.type.size for parameter in parameters], approved)

    @serves(QUEUED)
    def launch_queued(self, stub: int, pointers: int, shared_bytes: int, stream: int, *sizes: int) -> None:
        self._launch(stub, pointers, shared_bytes, stream, sizes, is_cooperative=False)

    @serves("LaunchCooperativeKernel")
    def launch_cooperatively(self, stub: int, pointers: int, shared_bytes: int, stream: int, *sizes: int) -> None:
        self._launch(stub, pointers, shared_bytes, stream, sizes, is_cooperative=True)

    @serves("LaunchKernelEx")
    def refuse_clusters(self) -> None:
        """The headers take the attributes apart, and come here only with this one."""
        help = "launch plain blocks, and let them exchange their data through global memory"
        raise Refusal(ErrorCode.NotSupported, "asks for clusters of blocks, which the cpu device lacks", help=help)

    def _launch(
        self, stub: int, pointers: int, shared_bytes: int, stream: int, sizes: Sequence[int], is_cooperative: bool
    ) -> None:
        kernel, site = self._symbols.kernel(stub), self._state.request.site
        parameters = kernel.signature.parameters
        shape = Geometry((sizes[0], sizes[1], sizes[2]), (sizes[3], sizes[4], sizes[5]), shared_bytes % 2**64, 3)
        try:
            if self._passed.get(stub) != (shape, is_cooperative):
                self._check(kernel, shape, is_cooperative)
                self._passed[stub] = shape, is_cooperative
            if parameters and not pointers:
                raise Refusal(ErrorCode.InvalidValue, "was given no arguments")
            values = self._values(stub, [parameter.type.size for parameter in parameters], pointers, sizes[6:])
            start = functools.partial(self._run, kernel, shape, is_cooperative, values, site, self._gpu_for(stream))
            self._streams.submit(stream, _ProgramLaunch(start))
        except Refusal as refusal:
            refusal.subject, refusal.kind = f"the launch of `{kernel.signature.name}`", "launch"
            raise

    def _gpu_for(self, stream: int) -> int:
        """HIP follows the stream to its device, where CUDA refuses."""
        state = self._state
        gpu = self._streams.gpu_of(stream) if len(state.gpus) > 1 else 0
        if gpu != state.gpu and state.prefix == "cuda":
            detail = f"the stream is device {gpu}'s, and device {state.gpu} is current"
            raise Refusal(ErrorCode.InvalidResourceHandle, "failed", detail, f"call `cudaSetDevice({gpu})` first")
        return gpu

    def _values(self, stub: int, sizes: Sequence[int], pointers: int, brought: Sequence[int]) -> list[bytes]:
        """From the words that the call has brought along, or else from the program's memory."""
        if brought or not sizes:
            data, ends = struct.pack(f"{len(brought)}q", *brought), itertools.accumulate(sizes, initial=0)
            return [data[start:end] for start, end in itertools.pairwise(ends)]
        agent = self._state.agent
        agent.tell_layout(stub, sizes)
        return agent.read(*zip(agent.read_words(pointers, len(sizes)), sizes, strict=True))

    def _check(self, kernel: RegisteredKernel, shape: Geometry, is_cooperative: bool) -> None:
        for what, sizes in (("grid", shape.grid), ("block", shape.block)):
            if 0 in sizes:
                help = "`n / threads` is 0 for a small n; round up with `(n + threads - 1) / threads`"
                raise Refusal(
                    ErrorCode.InvalidConfiguration, "failed", f"the {what} is {sizes}", help * (what == "grid")
                )
        signature = kernel.signature
        resources = kernel.build.resources(signature)._replace(architecture=self._gpu, opts_in=True)
        plain, unsynced = shape._replace(shared_bytes=0), resources._replace(syncs_grid=False)

        def require(code: ErrorCode, shape: Geometry, signature: Signature, resources: Resources) -> None:
            try:
                geometry.check(shape, signature, resources, 0, self._limits)
            except LaunchError as error:
                raise Refusal(code, "failed", error.message, faults.in_program_terms(error.help)) from None

        # What no kernel could be launched with has a code of its own.
        require(ErrorCode.InvalidConfiguration, plain, signature._replace(max_threads=None), unsynced)
        require(ErrorCode.InvalidValue, plain, signature, unsynced)
        if shape.shared_bytes > self._most_dynamic(kernel):
            raise self._not_opted_in(kernel, shape.shared_bytes)
        if is_cooperative:
            require(ErrorCode.CooperativeLaunchTooLarge, shape, signature, resources)

    def _most_dynamic(self, kernel: RegisteredKernel) -> int:
        own = kernel.build.resources(kernel.signature).shared_bytes
        return max(self._gpu.plain_shared - own, self._opted.get(kernel, 0))

    def _not_opted_in(self, kernel: RegisteredKernel, dynamic_bytes: int) -> Refusal:
        own = kernel.build.resources(kernel.signature).shared_bytes
        limit, help = own + self._most_dynamic(kernel), _SMALLER_TILES
        if self._gpu.language == "cuda" and architectures.oldest_with(shared_bytes=own + dynamic_bytes):
            attribute = f"{kernel.signature.name}, cudaFuncAttributeMaxDynamicSharedMemorySize, {dynamic_bytes}"
            help = f"opt in to more before the launch, with `cudaFuncSetAttribute({attribute})`; or {help}"
        detail = f"a block would have {own + dynamic_bytes} bytes of shared memory, and the limit is {limit}"
        return Refusal(ErrorCode.InvalidValue, "failed", f"{detail} ({format_bytes(limit)})", help)

    def _run(
        self,
        kernel: RegisteredKernel,
        shape: Geometry,
        is_cooperative: bool,
        values: Sequence[bytes],
        site: Site,
        gpu: int,
        stream: Stream,
    ) -> None:
        state, signature = self._state, kernel.signature
        arguments = _Arguments(self._memory, signature.parameters, values, gpu)
        if len(state.gpus) > 1:
            self._memory.show_only_to(gpu)
            self._symbols.move(kernel.build, gpu)
        mirrors = list(arguments.mirrors | dict.fromkeys(self._symbols.managed))

        for mirror in mirrors:
            self._memory.synchronise(mirror, to_device=True)
        timeout, offsets = state.child.time_left, arguments.offsets
        call = Call(signature, shape, arguments.values, arguments.buffers, timeout, offsets, None, is_cooperative)
        held = [allocation.held for allocation in arguments.named if allocation.is_pooled]
        with state.around_launch(kernel.build, call, stream):
            self._submit(kernel.build, call, arguments.pointers, site, stream, gpu, held)
        for mirror in mirrors:
            self._memory.synchronise(mirror, to_device=False)

    def _submit(
        self,
        build: Build,
        call: Call,
        pointers: Mapping[str, int],
        site: Site,
        stream: Stream,
        gpu: int,
        held: Sequence[Footprint],
    ) -> None:
        state = self._state

        def report(findings: Sequence[Finding]) -> None:
            explainer = faults.ProgramExplainer(state, self._memory, self._symbols, gpu)
            state.sticky_error = explainer.report_launch(findings, call.kernel, pointers, site) or state.sticky_error

        launching.submit(state, stream, build, call, state.executable.spot_check, site, report, state.prefix, held)

    def _room(self, stub: int) -> tuple[int, int]:
        """The largest block, and the kernel's own shared memory."""
        build, signature = self._symbols.kernel(stub)
        return min(signature.max_threads or self._limits.threads, self._limits.threads), build.resources(signature)[0]

    @serves("FuncGetAttributes")
    def attributes(self, result: int, stub: int) -> None:
        (threads, shared), kernel = self._room(stub), self._symbols.kernel(stub)
        level = architectures.TABLE[kernel.build.arch].level  # CUB chooses its tuning by this.
        dynamic = self._opted.get(kernel, self._most_dynamic(kernel))
        self._state.give(result, "3q7i", shared, 0, 0, threads, 0, level, level, 0, dynamic, -1)

    @serves("FuncSetAttribute")
    def set_attribute(self, stub: int, attribute: int, value: int, given: int) -> None:
        _, shared = self._room(stub)
        if attribute != _MAX_DYNAMIC_SHARED:
            return
        if value < 0:
            raise Refusal(ErrorCode.InvalidValue, f"asks for {value} bytes of shared memory")
        if shared + value > self._gpu.most_shared:
            self._become_roomier(value, shared, may_choose=given <= 0)
        self._opted[self._symbols.kernel(stub)] = value
        self._passed.clear()

    def _become_roomier(self, value: int, shared: int, may_choose: bool) -> None:
        """A program that names no architecture, and never asks what the limit is, was written for a larger card."""
        state, gpu = self._state, self._gpu
        roomy = architectures.oldest_with(gpu.level, shared + value) if gpu.language == "cuda" else None
        what = f"asks for {value} bytes of shared memory"
        detail = f"a block has at most {format_bytes(gpu.most_shared)} on {gpu.name}"
        knows_limit = any(_ASKS_FOR_THE_LIMIT.search(source.code) for source in state.executable.sources.values())
        if not (roomy and may_choose and not knows_limit):
            other = f"; or compile for {roomy.name}, which has {format_bytes(roomy.most_shared)}" if roomy else ""
            raise Refusal(ErrorCode.InvalidValue, what, detail, f"use smaller tiles{other}")
        self._gpu = roomy
        headline = f"`cudaFuncSetAttribute` {what}, so the program needs {roomy.name}"
        help = f"name that architecture, as in `--arch {roomy.name}` or `-arch={roomy.name}`, to be told no more"
        state.agent.flush()
        state.report(state.located(Finding("call", headline, None, detail, "warning", help=help), state.request.site))

    def _resident_blocks(self, stub: int, threads: int, dynamic_bytes: int) -> int:
        most, shared = self._room(stub)
        if threads > most or dynamic_bytes % 2**64 > self._most_dynamic(self._symbols.kernel(stub)):
            return 0
        return self._gpu.occupancy(threads, shared + dynamic_bytes)

    @serves("OccupancyMaxActiveBlocksPerMultiprocessor")
    def occupancy(self, result: int, stub: int, threads: int, shared_bytes: int) -> None:
        if threads < 1:
            raise Refusal(ErrorCode.InvalidValue, f"was given a block of {threads} threads")
        self._state.give(result, "i", self._resident_blocks(stub, threads, shared_bytes))

    @serves("OccupancyMaxPotentialBlockSize")
    def best_block(self, grid_result: int, block_result: int, stub: int, shared_bytes: int, limit: int) -> None:
        most = min(self._room(stub)[0], limit if limit > 0 else self._limits.threads)
        step = self._state.device.warp_size
        blocks = {size: self._resident_blocks(stub, size, shared_bytes) for size in (*range(step, most, step), most)}
        best = max(blocks, key=lambda size: (size * blocks[size], size))
        self._state.give(grid_result, "i", blocks[best] * architecture.multiprocessors(self._state))
        self._state.give(block_result, "i", best if blocks[best] else 0)
