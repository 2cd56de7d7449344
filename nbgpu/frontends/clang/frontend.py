"""What the languages that clang reads have in common."""

from __future__ import annotations

import abc
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nbgpu.diagnostics import Diagnostic, format_bytes
from nbgpu.errors import CompileError
from nbgpu.frontends.clang import habits, interface, messages
from nbgpu.frontends.clang.driver import INSTANCE, IR_FLAGS, Clang, Dialect
from nbgpu.frontends.ctype import Template
from nbgpu.frontends.debuginfo import DebugInfo
from nbgpu.frontends.gaps import LeftOut
from nbgpu.frontends.protocol import Translation
from nbgpu.frontends.unit import Unit

IR_LIMIT = 32 << 20


class ClangOutput(NamedTuple):
    clang: Clang
    """The compiler as it succeeded."""
    ir: str
    log: str
    warnings: Sequence[Diagnostic] = ()
    """Besides those in the log."""


_latest: list[tuple[object, ClangOutput]] = []


class ClangFrontend(abc.ABC):
    @abc.abstractmethod
    def dialect(self, unit: Unit, warp_size: int) -> Dialect: ...

    def compile(self, unit: Unit, warp_size: int) -> ClangOutput:
        """A CompileError has all of clang's errors."""
        clang = Clang(unit, self.dialect(unit, warp_size))
        return ClangOutput(clang, *clang.run(IR_FLAGS))

    def library(self, ir: str, warp_size: int, machine: tuple[str, ...] = ()) -> str:
        """More IR, that defines built-in functions which `ir` declares. `machine` has the flags for a real GPU."""
        return ""

    def templates(self, unit: Unit, clang: Clang) -> list[Template]:
        return []

    def translate(self, unit: Unit, warp_size: int) -> Translation:
        clang, ir, log, warnings = self._compile_or_reuse(unit, warp_size)
        if len(ir) > IR_LIMIT:
            message = f"the source expands to more than {format_bytes(IR_LIMIT)} of intermediate code"
            help = "use loops where macros repeat code, and pass tables as arrays"
            raise CompileError(Diagnostic(message, help=help))
        ir = _set_names_apart(ir)
        debug = DebugInfo(ir, clang.locate)
        kernels = interface.read_kernels(ir, debug)
        templates = [] if unit.instance or unit.keeps_instances else self.templates(unit, clang)
        if unit.instance:
            chosen = re.search(rf"^@{INSTANCE} = .*? ptr (@\S+),", ir, re.MULTILINE)
            kernels = [kernel for kernel in kernels if chosen and kernel.symbol == chosen[1]]
        instances = tuple(f"{template.name}<" for template in templates)
        kernels = [kernel for kernel in kernels if not kernel.name.startswith(instances)]
        logged = messages.summarize(messages.read_log(log, clang.find, unit.language))
        return Translation(
            ir=ir,
            library=self.library(ir, warp_size),
            debug=debug,
            kernels=sorted(kernels, key=lambda kernel: kernel.span.line if kernel.span else 0),
            templates=templates,
            symbols=[symbol for symbol in interface.read_symbols(ir, debug) if symbol.name != INSTANCE],
            warnings=[*warnings, *habits.idle_barriers(unit.source), *logged],
            files=clang.other_files,
        )

    def plain_ir(self, unit: Unit, warp_size: int, retarget: Callable[[list[str]], list[str]]) -> str:
        """Unoptimised and without debug information, from the command line that `retarget` makes of ours."""
        clang = self._compile(unit, warp_size).clang
        clang.command = retarget(clang.command)
        return clang.run(["-S", "-emit-llvm", "-O3", "-Xclang", "-disable-llvm-passes"])[0]

    def _compile_or_reuse(self, unit: Unit, warp_size: int) -> ClangOutput:
        """A source is often built again at once, for the checker or as a program, and clang would give the same IR."""
        key = unit._replace(options=unit.options.observed_by(None), keeps_instances=False).key, warp_size
        for known, output in _latest if unit.options.observer or unit.keeps_instances else ():
            if known == key:
                return output
        output = self._compile(unit, warp_size)
        is_repeatable = not (output.clang.other_files or any(isinstance(w, LeftOut) for w in output.warnings))
        _latest[:] = [(key, output)] * is_repeatable
        return output

    def _compile(self, unit: Unit, warp_size: int) -> ClangOutput:
        try:
            return self.compile(unit, warp_size)
        except CompileError as failure:
            raise CompileError(messages.summarize(failure.diagnostics)) from None


def _set_names_apart(ir: str) -> str:
    """Renames functions with C names: a kernel called `memset` must not stand in for the C library's."""
    names = set(re.findall(r"(?m)^define [^@\n]*(@(?!_Z)\w+)\(", ir))
    return (
        re.sub(r'c(?<![^ ]c)"[^"]*"|@[\w.$]+', lambda m: f"{m[0]}.user" if m[0] in names else m[0], ir) if names else ir
    )
