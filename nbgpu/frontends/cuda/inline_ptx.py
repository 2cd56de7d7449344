"""Has each `asm` in clang's IR call a function instead, which is compiled from what frontends/ptx makes of its text.

clang has by then expanded macros and templates and worked out the constants, so this sees all inline PTX alike.
"""

from __future__ import annotations

import dataclasses
import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nbgpu.errors import CompileError
from nbgpu.frontends.clang.driver import Clang, Dialect
from nbgpu.frontends.cuda import command_line
from nbgpu.frontends.debuginfo import unescape
from nbgpu.frontends.options import Options
from nbgpu.frontends.protocol import Translation
from nbgpu.frontends.ptx import translation as ptx
from nbgpu.frontends.ptx import types
from nbgpu.frontends.ptx.syntax import Unsupported
from nbgpu.frontends.ptx.writer import CONSTANT, Register, Writer
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import cache

_FUNCTION = re.compile(r"^(define .* \{\n(?:[\w.]+:.*\n)?)((?:.*\n)*?)(?=\}$)", re.MULTILINE)
_STATEMENT = re.compile(
    r'^(?P<start>  (?:\S+ = )?)call (?:[a-z]+ )*?(?P<type>\{.*?\}|\w+) asm (?:\w+ )*"(?P<text>[^"]*)", '
    r'"(?P<constraints>[^"]*)"\((?P<arguments>.*)\)(?: #\d+)?(?P<place>, !dbg !\d+)?.*',
    re.MULTILINE,
)
_HELD_AS = {
    "i1": "pred",
    "i8": "u8",
    "i16": "u16",
    "i32": "u32",
    "i64": "u64",
    "float": "f32",
    "double": "f64",
    "ptr": types.POINTER,
}
_FLAGS = (
    *("-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-Xclang", "-disable-lifetime-markers"),
    *("-fno-strict-aliasing", "-fwrapv", "-w"),
)
_ESCAPE = re.compile(r"\$(?:(\d+)|\{(\d+)(?::\w)?\}|\{:uid\}|(\$))")


class _Function(NamedTuple):
    """Its C++ is one line, with its name left open, so that an error's line tells which it is."""

    signature: str
    body: str
    result: str
    """Its type in the IR."""
    headers: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return f"__nbgpu_ptx_{hashlib.sha256(repr((self[:3], sorted(self.headers))).encode()).hexdigest()[:12]}"


def expand(translation: Translation, unit: Unit, warp_size: int) -> Translation:
    functions: set[_Function] = set()

    def rewrite(function: re.Match[str]) -> str:
        if " asm " not in function[2]:
            return function[0]
        caller = _Caller(warp_size)
        body = _STATEMENT.sub(caller.call, function[2])
        functions.update(caller.functions)
        return (
            function[1] + "".join(f"  %ptx.{name} = alloca i64, align 8\n" for name in sorted(caller.registers)) + body
        )

    ir = _FUNCTION.sub(rewrite, translation.ir)
    if not functions:
        return translation
    listed, arch = sorted(functions, key=lambda function: function.name), unit.options.arch
    names = [function.name for function in listed]
    library = cache.remember(lambda: _compile(listed, arch, warp_size), "inline PTX", names, arch, warp_size)
    return dataclasses.replace(translation, ir=ir, library=library)


class _Operands:
    """Of one statement, as the function for it has them. It gathers its results in `r`."""

    def __init__(self, results: list[str], arguments: list[list[str]], constraints: list[str]) -> None:
        self.outputs = [Register(f"r.o{number}", _HELD_AS[type]) for number, type in enumerate(results)]
        self.all = list(self.outputs)
        self.parameters: list[str] = []
        self.passed: list[str] = []
        self.ties: list[str] = []
        """Rows that give each `+` operand its first value."""
        for number, ((type, value), constraint) in enumerate(zip(arguments, constraints, strict=True)):
            if constraint in ("n", "i") and re.fullmatch(r"-?\d+|true|false", value):
                self.all.append(Register(value, CONSTANT))
                continue
            self.all.append(given := Register(f"a{number}", _HELD_AS[type]))
            self.parameters.append(f"{types.c_name(given.type)} {given.text}")
            self.passed.append(f"{type} {value}")
            if constraint.isdigit():
                tied = self.outputs[int(constraint)]
                self.ties.append(f"{tied.text} = {types.reinterpreted(given.text, given.type, tied.type)};")

    def function(self, rows: list[str], result: str, headers: Iterable[str] = ()) -> _Function:
        outputs, parameters = self.outputs, ", ".join(self.parameters)
        members = "".join(f"{types.c_name(output.type)} o{number}; " for number, output in enumerate(outputs))
        returned = "NAME_t" if outputs[1:] else types.c_name(outputs[0].type) if outputs else "void"
        signature = f'struct NAME_t {{ {members}}}; extern "C" __device__ {returned} NAME({parameters})'
        ending = "return r;" if outputs[1:] else "return r.o0;" if outputs else ""
        return _Function(signature, " ".join([*rows, ending]), result, frozenset(headers))


class _Caller:
    """One function's statements, in order. A register that outlasts its statement is a variable of that function."""

    def __init__(self, warp_size: int) -> None:
        self._warp_size = warp_size
        self._scopes: list[dict[str, Register]] = [{}]
        self.functions: list[_Function] = []
        self.registers: set[str] = set()

    def call(self, statement: re.Match[str]) -> str:
        """An empty statement, or one with operands that PTX lacks, is left to the engine."""
        text, result = _ESCAPE.sub(_respelled, unescape(statement["text"])), statement["type"]
        results = [] if result == "void" else result.strip("{ }").split(", ")
        arguments = [argument.split(" ", 1) for argument in _arguments(statement["arguments"])]
        constraints = [word for word in statement["constraints"].split(",") if word and word[0] not in "=~"]
        has_known_types = {*results, *(type for type, _ in arguments)} <= _HELD_AS.keys()
        if not (text.strip() or results) or not has_known_types or "*" in statement["constraints"]:
            return statement[0]
        operands = _Operands(results, arguments, constraints)
        self.functions.append(function := self._translated(text, operands, result))
        call = f"call {result} @{function.name}({', '.join(operands.passed)})"
        return f"{statement['start']}{call}{statement['place'] or ''}"

    def _translated(self, text: str, operands: _Operands, result: str) -> _Function:
        earlier = self._lasting()
        try:
            writer = ptx.translate(text, {f"%{n}": register for n, register in enumerate(operands.all)}, self._scopes)
        except Unsupported as refusal:
            return operands.function([_refusal(refusal.what, refusal.help)], result)
        for register in sorted((earlier | self._lasting()) & writer.used):
            operands.parameters.append(f"{types.c_name(register.type)} &{register.text}")
            operands.passed.append(f"ptr %ptx.{register.text}")
            self.registers.add(register.text)
        return operands.function([*self._conditions(writer), *operands.ties, *writer.rows], result, writer.headers)

    def _lasting(self) -> set[Register]:
        return {register for scope in self._scopes for register in scope.values()}

    def _conditions(self, writer: Writer) -> Iterator[str]:
        if writer.only_32_lanes and self._warp_size != 32:
            name, instead = writer.only_32_lanes
            what = f"with {self._warp_size} lanes in a warp, the PTX instruction `{name}`"
            yield _refusal(what, f"it is made for 32: run it on `cpu`. {instead}")
        yield from (f'__NBGPU_NEEDS({level}, "`{name}`");' for name, level in writer.needs.items())


def _arguments(text: str) -> Iterator[str]:
    """A constant may have commas of its own, in brackets."""
    pending: list[str] = []
    for part in text.split(", ") if text else ():
        pending.append(part)
        if (whole := ", ".join(pending)).count("(") == whole.count(")"):
            yield whole
            pending = []


def _respelled(escape: re.Match[str]) -> str:
    """LLVM writes operands with a dollar sign."""
    return f"%{number}" if (number := escape[1] or escape[2]) else escape[3] or ""


def _refusal(what: str, help: str) -> str:
    """The user's text stays text: all but plain characters are escaped."""
    message = f"{what} is not supported on the cpu device"
    escaped = (re.sub(rb"[^\w `.,:;]", lambda byte: b"\\%03o" % byte[0][0], text.encode()) for text in (message, help))
    return '__NBGPU_REFUSE("{}", "{}");'.format(*(text.decode() for text in escaped))


def _compile(functions: list[_Function], arch: str | None, warp_size: int) -> str:
    """A function that C++ refuses, as it does a mismatch of types, is refused where it is called."""
    headers = sorted({header for function in functions for header in function.headers})
    bodies = [function.body for function in functions]
    while True:
        rows = [
            f"{function.signature} {{ NAME_t r; ".replace("NAME", function.name) + f"{body} }}"
            for function, body in zip(functions, bodies, strict=True)
        ]
        preamble = "".join(f"#include <{header}>\n" for header in headers)
        unit = Unit(Source("\n".join(rows), ""), {}, "cuda", Options(arch=arch, fma=False), preamble=preamble)
        try:
            ir, _ = Clang(unit, Dialect(command_line.flags(unit, warp_size))).run(_FLAGS)
            break
        except CompileError as failure:
            before = list(bodies)
            for error in (error for error in failure.diagnostics if error.line):
                bodies[(error.line or 0) - 1] = _refusal("this inline PTX", error.message)
            if bodies == before:
                raise
    # An `asm` gives several results as a struct with no name.
    results = {f"%struct.{function.name}_t": function.result for function in functions if function.result[0] == "{"}
    ir = re.sub(r"(?m)^(%struct\.\w+) = type .*\n", lambda row: "" if row[1] in results else row[0], ir)
    return re.sub(r"%struct\.\w+", lambda name: results.get(name[0], name[0]), ir)
