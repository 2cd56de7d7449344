"""Warns of code that runs here, but that nvcc or hipcc refuses or gets wrong."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.errors import CompileError
from nbgpu.frontends.clang.driver import IR_FLAGS, Clang, Dialect
from nbgpu.frontends.cuda import host_code
from nbgpu.frontends.cxx import declarators, outline
from nbgpu.frontends.cxx.lexer import Token, Tokens, scan
from nbgpu.frontends.debuginfo import DebugInfo
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit

CODE = "vendor-compiler"
RELAXED = "__CUDACC_RELAXED_CONSTEXPR__"
"""The macro that nvcc defines under `--expt-relaxed-constexpr`."""
WARP_SIZE = r"(?<![.>])\bwarpSize\b"
"""The built-in, and not the field of a device's properties."""

_VARYING_WARP_SIZE = "extern __device__ const int __nbgpu_warpSize;\n#define warpSize __nbgpu_warpSize"
_NEEDS_A_CONSTANT = re.compile(
    r"constant|variable.length|variably|non-type template|dynamic initialization|explicitly-specified"
)
_FUNCTION = re.compile(r'(?m)^define [^@\n]*(@(?:"[^"]+"|[\w.$]+))\(.*!dbg (!\d+).*((?:\n[^}\n].*|\n)*)')
_LAMBDA = re.compile(r"(?m)^define [^@\n]*@\"?_ZZ[^(\n]*ENK?(?:Ul\w*?E\d*_|\d+\$_\d+)cl[^(\n]*\(.*!dbg (!\d+)")
_CALL = re.compile(r'(?m)\bcall [^@\n]*(@(?:"[^"]+"|[\w.$]+))\(.*!dbg (!\d+)$')
_FOR_THE_DEVICE = re.compile(r"move|forward|initializer_list|begin|end|size|operator (new|delete).*")
_MATHS_HEADER = re.compile(r"__math/|[/\\](c?math|c?stdlib)(\.h)?$")


def constant_warp_sizes(unit: Unit, dialect: Dialect) -> list[Diagnostic]:
    """Has clang read the source again with `warpSize` as the variable that it is to nvcc and to ROCm 7."""
    if not unit.mentions(WARP_SIZE):
        return []
    strict = unit._replace(preamble=f"{unit.preamble}\n{_VARYING_WARP_SIZE}")
    try:
        Clang(strict, dialect).run(IR_FLAGS, ["-fsyntax-only", "-Werror=vla-cxx-extension"])
    except CompileError as failure:
        errors = [
            error for error in failure.diagnostics if _NEEDS_A_CONSTANT.search(" ".join([error.message, *error.notes]))
        ]
        names = _made_of_warp_size(unit)
        message = "this needs a constant, and for nvcc and for ROCm 7 `warpSize` is none, so they refuse it"
        help = "declare a constant of your own: 32 for NVIDIA's GPUs, or 64 to have room on any"
        spans = {
            error.line: error.span
            for error in errors
            if error.span and names & set(re.findall(r"\w+", error.span.text))
        }
        return [Diagnostic(message, span, "warning", help, code=CODE) for span in spans.values()]
    return []


def _made_of_warp_size(unit: Unit) -> set[str]:
    """With the macros and variables that are defined by way of it."""
    code = "\n".join(source.code for source in (unit.source, *unit.headers.values()))
    definitions = [(name, macro.body) for name, macros in _defines(unit).macros.items() for macro in macros]
    definitions += [(name, tuple(scan(value))) for name, value in re.findall(r"(\w+)\s*=([^;]*)", code)]
    names, count = {"warpSize"}, 0
    while count != len(names):
        count = len(names)
        names |= {name for name, value in definitions if any(token.text in names for token in value)}
    return names


def _defines(unit: Unit) -> Tokens:
    """The macros of its options and its files. The other lines are left out, as they take long to read."""
    return Tokens("\n".join(f"#define {definition}" for definition in unit.macro_definitions()))


def host_constexpr_calls(unit: Unit, ir: str, debug: DebugInfo) -> Iterator[Diagnostic]:
    """To clang a `constexpr` function is the device's too. To nvcc it is the host's, unless it says otherwise."""
    definitions = _FUNCTION.findall(ir.partition("\nattributes #")[0])
    functions, defines, seen = {name: reference for name, reference, _ in definitions}, _defines(unit), set()
    users = "".join(body for _, reference, body in definitions if debug.span(reference))
    for callee, location in _CALL.findall(users):
        span = debug.span(location) if callee in functions else None
        if span and span.marked in ("min", "max") and not span.text[: span.column - 1].rstrip().endswith("::"):
            continue  # Under `using namespace std`, nvcc takes its own.
        if span and (span.file, span.line) not in seen and _is_the_hosts(unit, defines, debug, functions[callee]):
            seen.add((span.file, span.line))
            name = debug.qualified_name(functions[callee]).partition("<")[0].replace("__1::", "")
            message = f"nvcc refuses this: `{name}` is a host function, and being `constexpr` does not change that"
            help = "use a `__device__` function, such as plain `max`; or give nvcc `--expt-relaxed-constexpr`"
            yield Diagnostic(message, span, "warning", help, code=CODE)


def unmarked_lambdas(unit: Unit, ir: str, debug: DebugInfo) -> Iterator[Diagnostic]:
    """To clang any lambda is the device's too. To nvcc one in a host function is the host's, unless it is marked."""
    spans = (span for span in map(debug.span, _LAMBDA.findall(ir)) if span and "[" in span.text)
    for span in {(span.file, span.line): span for span in spans}.values():
        source = next((source for source in unit.headers.values() if source.name == span.file), unit.source)
        code, rows = source.code, source.code.split("\n")[: span.line - source.first_line]
        line_start = sum(map(len, rows)) + len(rows)
        start = line_start + span.text.index("[")
        head = next((head for head, _, end in host_code.functions(code) if head <= start < end), None)
        # Any mark from the function's start on will do, as this lambda may lie in another.
        before = code[head : max(code.find("{", start), line_start + len(span.text))]
        if head is not None and "__device__" not in _defines(unit).words(scan(before)):
            message = "nvcc refuses this: a kernel calls this lambda, which is the host's"
            help = "write `__device__` after its captures, and give nvcc `--extended-lambda`"
            yield Diagnostic(message, source.span_at(source.text, start, 1), "warning", help, code=CODE)


def _is_the_hosts(unit: Unit, defines: Tokens, debug: DebugInfo, reference: str) -> bool:
    function = debug.node(reference)
    declared = debug.node(function.get("declaration")) or function
    name, file = function.get("name", "").partition("<")[0], debug.node(function.get("file")).get("filename", "")
    if "DIFlagArtificial" in declared.get("flags", ""):
        return False
    if span := debug.span(reference):
        words = defines.words(_head(unit, span, name))
        return "constexpr" in words and "__device__" not in words
    is_listed = _FOR_THE_DEVICE.fullmatch(name) and (
        name in ("move", "forward") or "initializer_list" in file or "new" in name
    )
    is_standard = "libcxx" in file and "cuda_cccl" not in file  # libcu++ has a folder of that name too.
    return is_standard and not is_listed and not _MATHS_HEADER.search(file)


def _head(unit: Unit, span: Span, name: str) -> Iterator[Token]:
    """A function's declaration, up to its name."""
    sources = unit.source, *unit.headers.values()
    source = next((source for source in sources if source.name == span.file), unit.source)
    rows = source.code.split("\n")[: span.line - source.first_line + 1]
    before, found, _ = rows[-1].partition(name)
    text = outline.DIRECTIVE.sub("", "\n".join([*rows[:-1], before])) if found else ""
    return scan(re.split(r"[;{}]", text)[-1])


def host_uses_of_variables(unit: Unit) -> Iterator[Diagnostic]:
    """On the host, a `__device__` variable's name stands for a copy that no kernel ever sees."""
    sources = unit.source, *unit.headers.values()
    variables = {name: is_array for source in sources for name, is_array in _device_variables(source)}
    prefix = unit.language
    for source in sources if variables else ():
        for head, start, end in host_code.functions(source.code):
            body = source.code[head:end]
            tokens = Tokens(body) if "__device__" not in body and any(name in body for name in variables) else None
            for name in variables.keys() - declarators.declared(tokens, variables) if tokens else ():
                assert tokens
                for token in (
                    tokens[at] for at in tokens.places.get(name, ()) if _is_access(tokens, at, variables[name])
                ):
                    if head + token.start >= start:
                        message = (
                            f"the host uses `{name}` directly, and so gets a copy of its own that kernels never see"
                        )
                        help = f"use `{prefix}MemcpyToSymbol` and `{prefix}MemcpyFromSymbol`, or make it `__managed__`"
                        span = source.span_at(source.text, head + token.start, len(name))
                        yield Diagnostic(message, span, "warning", help, code=CODE)


def _device_variables(source: Source) -> Iterator[tuple[str, bool]]:
    try:
        entries = outline.declarations(source.code, ()) if re.search("__device__|__constant__", source.code) else []
    except outline.Unbalanced:
        return
    for entry in entries:
        words = set(entry.head)
        if (
            not entry.function
            and words & {"__device__", "__constant__"}
            and not words & {"__managed__", "const", "constexpr"}
        ):
            for before, name, after in zip(entry.head, entry.head[1:], (*entry.head[2:], ";"), strict=False):
                if name.isidentifier() and after in ("=", ";", ",", "[") and before != "=":
                    yield name, after == "["


def _is_access(tokens: Tokens, index: int, is_array: bool) -> bool:
    """Not if it only names the variable, for its size or for a call that may take a symbol."""
    after = tokens[index + 1].text
    while tokens[index - 1].text == "::":
        index -= 1 + (tokens[index - 2].kind == "name")
    before = tokens[index - 1].text
    if before in (".", "->", "&", "sizeof") or (is_array and after != "[") or tokens.directive_at(tokens[index].start):
        return False
    at = index - 1
    while at > 0 and tokens[at].text not in ("(", ";", "{", "}"):
        at = (tokens.opener(at) if tokens[at].text == ")" else at) - 1
    callee = tokens[at - 1].text if tokens[at].text == "(" else ""
    is_argument = before in ("(", ",") and after in (",", ")") and callee.isidentifier()
    takes_value = callee in ("if", "while", "switch") or "printf" in callee
    return callee not in ("sizeof", "decltype", "alignof") and (not is_argument or takes_value)
