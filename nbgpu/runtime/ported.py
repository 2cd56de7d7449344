"""A unit that runs through its port, and is called as it was written."""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Callable, Mapping

import numpy as np

from nbgpu.backends.device import Argument, BoundBuffer, Buffer, Build, Call, Device, HostArray, Local, Plan, Resources
from nbgpu.backends.queues import QueuedLaunch
from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.errors import CompileError, Error, KernelFault, KernelTimeout, PortError, note_running, running_of
from nbgpu.frontends.ctype import CType, Signature, Symbol, Template, bare_name
from nbgpu.frontends.languages import TITLES
from nbgpu.frontends.registry import translate
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.frontends.vendor import device_code, interface
from nbgpu.frontends.vendor.target import VendorTarget
from nbgpu.porting import driver
from nbgpu.porting.draft import original_span
from nbgpu.porting.result import Calling, DynamicShared, Given, LocalOffset, Purpose, Variable
from nbgpu.runtime import commands, context
from nbgpu.runtime.arguments import check_addresses
from nbgpu.toolchain import cache

_LARGEST_CUDA_BLOCK = 1024
_ALIGNMENT = 16


class PortedBuild(Build):
    """`build` builds the port. Errors and faults point to the lines that the user wrote."""

    unproved: set[str]

    def __init__(
        self, device: Device, unit: Unit, target: str, build: Callable[[Unit], Build], is_hidden: bool = False
    ) -> None:
        self._device, self.unit, self.target = device, driver.as_written(unit), target
        self._versioned = unit
        self._build = build
        self._purpose = Purpose(device.has_doubles, is_read=False)
        self._make()
        warp_size = 32 if target == "opencl" else device.warp_size
        self.kernels, self.templates, self.symbols = _declared(self.unit, warp_size)
        notes = [note for note in self._ported.notes if note.level == "warning" and not note.host]
        self.warnings = [
            Diagnostic(f"as {TITLES[target]}: {note.message}", note.span, "warning", note.help) for note in notes
        ]
        self.is_checked = self.inner.is_checked
        self.cached, self.arch, self.arch_reason = self.inner.cached, self.inner.arch, self.inner.arch_reason
        self.unproved = {kernel.symbol for kernel in self.kernels if is_hidden}
        self._buffers: dict[str, Buffer] = {}
        self._first_values: dict[str, HostArray] = {}
        for kernel in self.kernels:
            self._check_layout(kernel, *self._twin(kernel))

    def _make(self) -> None:
        self._twins: dict[str, tuple[Signature, Calling]] = {}
        self._ported = driver.port_unit(self._versioned, self.target, self._purpose)
        if manual := self._ported.obstacles:
            raise PortError(manual, TITLES[self.target])
        self.port = driver.as_unit(self._versioned, self.target, self._ported)
        try:
            self.inner = self._build(self.port)
        except CompileError as error:
            raise CompileError(
                [dataclasses.replace(diagnostic, span=self._span(diagnostic.span)) for diagnostic in error.diagnostics]
            ) from None
        except PortError as error:
            notes = [dataclasses.replace(note, span=self._span(note.span)) for note in error.notes]
            raise PortError(notes, error._target) from None

    def _span(self, span: Span | None) -> Span | None:
        if span is None:
            return span
        named = {source.name: path for path, source in self.port.headers.items()}
        file = self._ported.headers[named[span.file]] if span.file in named else self._ported.source
        origin = file.origins[span.line - 1] if 0 < span.line <= len(file.origins) else None
        return original_span(self.unit, origin, span.marked)

    def _twin(self, kernel: Signature) -> tuple[Signature, Calling]:
        """The kernel in the port, and how that is called."""
        if kernel.symbol not in self._twins:
            self._twins[kernel.symbol] = self._find_twin(kernel)
        return self._twins[kernel.symbol]

    def _find_twin(self, kernel: Signature) -> tuple[Signature, Calling]:
        plain = bare_name(kernel.name)
        symbol = kernel.symbol.strip('@"').removesuffix(".user")
        namesakes = [calling for calling in self._ported.kernels if calling.original == plain]
        calling = next((calling for calling in namesakes if calling.symbol == symbol), None)
        place = [signature.symbol for signature in self.kernels if signature.name == kernel.name].index(kernel.symbol)
        if calling is None and place < len(namesakes):
            calling = namesakes[place]
        if calling:
            found = [signature for signature in self.inner.kernels if signature.name == calling.name]
        else:
            calling = Calling(symbol, plain, kernel.name, tuple(map(Given, range(len(kernel.parameters)))))
            found = [
                signature for signature in self.inner.kernels if signature.name == kernel.name or self.unit.instance
            ][place:]
        if not found:
            message = f"the port to {TITLES[self.target]} has no kernel `{kernel.name}`"
            raise CompileError(
                Diagnostic(message, kernel.span, help="look for an `#if` that hides it from that language")
            )
        return found[0], calling

    def _check_layout(self, kernel: Signature, twin: Signature, calling: Calling) -> None:
        for passed, new in zip(calling.arguments, twin.parameters, strict=True):
            old = kernel.parameters[passed.index] if isinstance(passed, Given) else None
            if old and not _are_alike(old.type, new.type):
                message = f"`{old.name}` is laid out differently in {TITLES[self.target]}"
                help = "give its fields types of the same size and alignment in both, or pass them one by one"
                raise CompileError(Diagnostic(message, kernel.span, help=help))

    def resources(self, kernel: Signature) -> Resources:
        found = self.inner.resources(self._twin(kernel)[0])
        if self.target == "opencl":  # The port's scratch memory has room for as many threads as CUDA allows.
            return found._replace(max_threads=min(found.max_threads, _LARGEST_CUDA_BLOCK))
        return found

    def symbol(self, symbol: Symbol) -> Buffer:
        name = self._ported.renamed.get(symbol.name, symbol.name)
        if own := next((other for other in self.inner.symbols if other.name == name), None):
            return self.inner.symbol(own)
        if symbol.name not in self._buffers:
            memory = self._device.memory
            self._buffers[symbol.name] = buffer = memory.allocate(symbol.type.size, zeroed=True)
            weakref.finalize(self, memory.free, buffer).atexit = False
            if symbol.name in self._ported.initialised:
                self._first_values[symbol.name] = initial_value(self.unit, symbol)
                commands.write_bytes(self._device, buffer, self._first_values[symbol.name])
        return self._buffers[symbol.name]

    def _unfix(self) -> None:
        """A variable that the port keeps as a constant becomes a parameter once the host has changed it."""
        changed = []
        for name in self._ported.fixed & self._buffers.keys():
            content = commands.read_bytes(self._device, self._buffers[name])
            changed += [name.rpartition("::")[2]] * bool((content != self._first_values.get(name, 0)).any())
        if changed:
            self._purpose = self._purpose._replace(settable=tuple(sorted({*self._purpose.settable, *changed})))
            self._make()

    def plan(self, call: Call) -> Plan:
        call = self._adapted(call)
        plan = self.inner.plan(call)
        return plan._replace(code=(call, plan))

    def start(self, call: Call, plan: Plan) -> QueuedLaunch | None:
        if queued := self.inner.start(*plan.code):
            queued.restatements.append(self._restated)
        return queued

    def _restated(self, error: Error) -> Error:
        if not isinstance(error, KernelFault):
            return error
        return KernelFault([dataclasses.replace(finding, span=self._span(finding.span)) for finding in error.findings])

    def launch(self, call: Call, plan: Plan, output: Callable[[str], None]) -> float:
        call, plan = plan.code
        try:
            return self.inner.launch(call, plan, output)
        except KernelFault as fault:
            raise self._restated(fault) from None
        except (KeyboardInterrupt, KernelTimeout) as stop:
            if running := running_of(stop):
                lines = tuple((own, label) for span, label in running.lines if (own := self._span(span)))
                note_running(stop, running._replace(lines=lines))
            raise

    def unwrapped(self, call: Call) -> tuple[Build, Call]:
        call = self._adapted(call)
        return self.inner.unwrapped(call)

    @property
    def ported_source(self) -> Source:
        return self.inner.ported_source or self.port.source

    def _adapted(self, call: Call) -> Call:
        """The call as the port's own build takes it. That may be a new one afterwards."""
        self._unfix()
        twin, calling = self._twin(call.kernel)
        geometry, buffers = call.geometry, list(call.buffers)
        offsets, local_bytes = local_offsets(
            {
                index: value
                for index, value in enumerate(call.arguments)
                if isinstance(value, Local) and Given(index) not in calling.arguments
            }
        )
        arguments: list[Argument] = []
        given = call.offsets and [call.offsets[p.index] if isinstance(p, Given) else 0 for p in calling.arguments]
        layouts, images = dict(call.images), []
        for passed, parameter in zip(calling.arguments, twin.parameters, strict=True):
            if isinstance(passed, Given):
                value = call.arguments[passed.index]
                if passed.index in layouts and parameter.type.kind == "image":  # It is OpenCL still.
                    images.append((len(arguments), layouts[passed.index]))
                elif passed.index in layouts and isinstance(value, Buffer):
                    check_addresses(self._device, parameter.name)
                    value = layouts[passed.index].descriptor(value.address)
                arguments.append(value.ljust(parameter.type.size, b"\0") if isinstance(value, bytes) else value)
            elif isinstance(passed, LocalOffset):
                arguments.append(np.uint32(offsets[passed.index]).tobytes())
            elif isinstance(passed, DynamicShared):
                arguments.append(Local(max(geometry.shared_bytes, 1)))  # OpenCL refuses a size of zero.
            elif isinstance(passed, Variable):
                symbol = next(symbol for symbol in self.symbols if symbol.name == passed.name)
                arguments.append(buffer := self.symbol(symbol))
                buffers.append(BoundBuffer(passed.name, max(symbol.type.item.size, 1), buffer))
        if self.target == "opencl" or offsets:
            geometry = geometry._replace(shared_bytes=local_bytes)
        return call._replace(
            kernel=twin, geometry=geometry, arguments=arguments, buffers=buffers, offsets=given, images=images
        )


def local_offsets(arguments: Mapping[int, Local]) -> tuple[dict[int, int], int]:
    """Where each `__local` argument lies in a port's one block of dynamic shared memory, and the size of that."""
    offsets, end = {}, 0
    for index, value in arguments.items():
        offsets[index] = -(-end // _ALIGNMENT) * _ALIGNMENT
        end = offsets[index] + value.nbytes
    return offsets, end


def _declared(unit: Unit, warp_size: int) -> tuple[list[Signature], list[Template], list[Symbol]]:
    """What the original offers its caller."""

    def read() -> tuple[list[Signature], list[Template], list[Symbol]]:
        if unit.language == "opencl":
            original = translate(unit, warp_size)  # CUDA and HIP launch only whole blocks.
            kernels = [kernel._replace(allows_uneven_blocks=False) for kernel in original.kernels]
            return kernels, [], [symbol for symbol in original.symbols if symbol.name]
        target = VendorTarget(unit.language, "clang", warp_size, "sm_75" if unit.language == "cuda" else "gfx90a")
        found = interface.read(unit, device_code.whole(unit), target)
        if found.unread:
            raise CompileError(found.unread)
        return found.kernels, found.templates, found.symbols

    return cache.remember(read, "declared", unit.key, warp_size)


def _are_alike(old: CType, new: CType) -> bool:
    if old.kind == "pointer":
        return not (old.element and new.element and old.element.size) or _are_alike(old.element, new.element)
    if old.fields and len(old.fields) == len(new.fields):
        pairs = zip(old.fields, new.fields, strict=True)
        return old.size == new.size and all(one.offset == other.offset for one, other in pairs)
    return old.size == new.size


def initial_value(unit: Unit, symbol: Symbol) -> HostArray:
    """The engine works it out."""
    cpu = context.find_device("cpu")
    build = cpu.build(driver.as_written(unit))
    own = next((other for other in build.symbols if other.name == symbol.name), None)
    return commands.read_bytes(cpu, build.symbol(own)) if own else np.zeros(symbol.type.size, np.uint8)
