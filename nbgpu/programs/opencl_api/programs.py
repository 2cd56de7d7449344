"""Program objects: their source, their build and its log."""

from __future__ import annotations

import functools
import time

from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.diagnostics import Diagnostic, Finding, format_bytes, paragraphs, plural
from nbgpu.errors import CompileError
from nbgpu.frontends import includes
from nbgpu.frontends.source import SIZE_LIMIT, Source
from nbgpu.frontends.unit import Unit
from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.opencl_api import build_options, origins
from nbgpu.programs.opencl_api.calls import Info, Uint, numbered, text, uint, ulong
from nbgpu.programs.opencl_api.host import Host
from nbgpu.programs.opencl_api.objects import Context, Device, InContext
from nbgpu.programs.opencl_api.statuses import Failure, Status
from nbgpu.programs.spot_check import SpotCheck

_BUILT, _NOT_BUILT, _FAILED = 0, -1, -2
_EXECUTABLE = 4
# A binary is this, the options and the source, with a NUL between each. The cache makes building it again quick.
_MARK = b"nbgpu OpenCL program"


class Compiled:
    """Raises CompileError."""

    def __init__(self, unit: Unit, host: Host) -> None:
        device, start = host.state.device, time.perf_counter()
        self.unit, self.build = unit, device.build(unit)
        self.build.unreported_seconds = time.perf_counter() - start
        self.spot_check = SpotCheck({self.build: unit}, device)
        if host.state.recorder:
            host.state.recorder.add(self.build, unit)


class Program(InContext):
    noun, invalid = "program", Status.INVALID_PROGRAM

    def __init__(self, context: Context, content: bytes, source: Source, fixed_options: bytes | None) -> None:
        super().__init__(context)
        self.content, self.source, self.fixed_options = content, source, fixed_options
        self.status, self.options, self.log = _NOT_BUILT, b"", ""
        self.compiled: Compiled | None = None

    @property
    def build(self) -> CpuBuild:
        if self.compiled is None:
            what = "was given a program that is not built" * (self.status != _FAILED)  # That has been reported.
            raise Failure(Status.INVALID_PROGRAM_EXECUTABLE, what, help="call `clBuildProgram` first")
        return self.compiled.build

    @property
    def binary(self) -> bytes:
        options = self.options if self.fixed_options is None else self.fixed_options
        return b"\0".join([_MARK, options, self.content]) if self.compiled or self.fixed_options is not None else b""


class Programs:
    def __init__(self, host: Host) -> None:
        self._host, self._state = host, host.state

    @serves("clCreateProgramWithSource")
    def create(self, context: Context, count: Uint, strings: int, lengths: int) -> Program:
        addresses = self._host.words(strings, count) if strings else ()
        if not (addresses and all(addresses)):
            help = "check that the kernel's file was found: a relative path starts from the current folder"
            raise Failure(Status.INVALID_VALUE, "was given no source", help=help)
        sizes = self._host.words(lengths, count) if lengths else [0] * count
        pieces = (self._read(address, size) for address, size in zip(addresses, sizes, strict=True))
        return self._create(context, b"".join(piece.partition(b"\0")[0] for piece in pieces), None)

    @serves("clCreateProgramWithBinary")
    def create_from_binary(
        self, context: Context, count: Uint, devices: int, lengths: int, binaries: int, statuses: int
    ) -> Program:
        self._host.require_devices(count, devices)
        address, size = (self._host.words(each, 1)[0] if count and each else 0 for each in (binaries, lengths))
        if not (address and size):
            raise Failure(Status.INVALID_VALUE, "was given no binary")
        parts = self._host.read(address, min(size, 2 * SIZE_LIMIT)).split(b"\0")
        is_ours = len(parts) == 3 and parts[0] == _MARK
        self._host.give(statuses, f"{count}i", *[0 if is_ours else Status.INVALID_BINARY] * count)
        if not is_ours:
            help = "build it from source, with `clCreateProgramWithSource`"
            raise Failure(Status.INVALID_BINARY, "was given a binary that is for another device", help=help)
        return self._create(context, parts[2], parts[1])

    def _read(self, address: int, size: int) -> bytes:
        if size > SIZE_LIMIT:
            what = f"was given {format_bytes(size)} of source, and the limit is {format_bytes(SIZE_LIMIT)}"
            raise Failure(Status.INVALID_VALUE, what, help="a length is a `size_t`; NULL reads each text to its end")
        return self._host.read(address, size) if size else self._host.string(address)

    def _create(self, context: Context, content: bytes, options: bytes | None) -> Program:
        return self._host.handles.add(Program(context, content, origins.source_of(content, self._host), options))

    @serves("clBuildProgram")
    def build(self, program: Program, count: Uint, devices: int, options: int, callback: int, data: int) -> None:
        self._host.require_devices(count, devices)
        if data and not callback:
            raise Failure(Status.INVALID_VALUE, "was given data for a callback, and no callback")
        if program.holds:
            raise Failure(Status.INVALID_OPERATION, "was given a program that has kernels", help="release them first")
        program.options = self._host.string(options) if options else b""
        program.status, program.compiled, program.log = _FAILED, None, ""
        try:
            self._compile(program)
        except CompileError as error:
            diagnostics = [build_options.in_hosts_terms(each) for each in error.diagnostics]
            program.log = _log(diagnostics)
            self._report(diagnostics)
            raise Failure(Status.BUILD_PROGRAM_FAILURE) from None
        except Failure as failure:
            program.log = f"error: the build {failure.what}\n"
            raise
        finally:
            if callback:
                self._host.call_back(callback, program.handle, data, 0, program)

    def _compile(self, program: Program) -> None:
        line = program.options if program.fixed_options is None else program.fixed_options
        options = build_options.read(line.decode(errors="replace"), self._host.folder, self._state.executable.options)
        headers = includes.local_headers(program.source, options.include_dirs)
        unit = Unit(program.source, headers, "opencl", options)
        try:
            program.compiled = Compiled(unit, self._host)
        except CompileError as error:
            if not (later := build_options.with_sub_groups(options, error)):
                raise
            program.compiled = Compiled(unit._replace(options=later), self._host)
        program.status, program.log = _BUILT, _log(list(program.build.warnings))

    def _report(self, diagnostics: list[Diagnostic]) -> None:
        """The first error, at the kernel's line."""
        state, (first, *rest) = self._state, diagnostics
        if state.is_news(first.message, first.span, state.request.site):
            notes = [*first.notes, f"built at {state.place(state.request.site)}"]
            notes += [f"the build log has {plural(len(rest), 'more message')}"] * bool(rest)
            notes += [f"the error is {Status.BUILD_PROGRAM_FAILURE.title}"]
            headline = f"`clBuildProgram` failed: {first.message}"
            state.agent.flush()
            state.report(Finding("call", headline, first.span, help=first.help, notes=tuple(notes)))

    @serves("clGetProgramInfo")
    def info(self, program: Program) -> Info:
        def names() -> list[str]:
            return [kernel.name for kernel in program.build.kernels]

        devices = program.context.device_handles
        return numbered(
            0x1160, REFERENCE_COUNT=uint(program.references), CONTEXT=ulong(program.context.handle),
            NUM_DEVICES=uint(len(devices)), DEVICES=ulong(*devices),
            SOURCE=(program.content if program.fixed_options is None else b"") + b"\0",
            BINARY_SIZES=ulong(len(program.binary)) * len(devices),
            BINARIES=functools.partial(self._give_binary, program),
            NUM_KERNELS=lambda _: ulong(len(names())), KERNEL_NAMES=lambda _: text(";".join(names())), IL=b"",
            SCOPE_GLOBAL_CTORS_PRESENT=uint(0), SCOPE_GLOBAL_DTORS_PRESENT=uint(0),
        )  # fmt: skip

    def _give_binary(self, program: Program, address: int) -> bytes:
        """The program brings a pointer to the room for each device's, which stays as it is."""
        count = len(program.context.device_handles)
        targets = self._host.words(address, count) if address else (0,) * count
        for target in filter(None, targets):
            self._host.write(target, program.binary)
        return ulong(*targets)

    @serves("clGetProgramBuildInfo")
    def build_info(self, program: Program, device: Device) -> Info:
        symbols = program.build.symbols if program.compiled else ()
        variables = sum(symbol.type.size for symbol in symbols)
        return numbered(
            0x1181, STATUS=uint(program.status), OPTIONS=program.options + b"\0", LOG=text(program.log),
            BINARY_TYPE=uint(_EXECUTABLE if program.binary else 0), GLOBAL_VARIABLE_TOTAL_SIZE=ulong(variables),
        )  # fmt: skip


def _log(diagnostics: list[Diagnostic]) -> str:
    return paragraphs(*(f"{each.severity}: {each}" for each in diagnostics)) + "\n" * bool(diagnostics)
