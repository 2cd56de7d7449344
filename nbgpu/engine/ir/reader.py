"""Reads clang's IR for a GPU into a module with one address space and no attributes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.engine.ir import instructions, syntax
from nbgpu.engine.ir.layout import Layout
from nbgpu.engine.ir.model import Block, Builder, Declaration, Function, Global, Module, Value, fresh, names_in
from nbgpu.errors import CompileError
from nbgpu.frontends.debuginfo import DebugInfo

_NAME = r'(?:"[^"]+"|[-\w.$]+)'
_TYPE = re.compile(rf"^(%{_NAME}) = type (.*)$", re.MULTILINE)
_GLOBAL = re.compile(rf"^(@{_NAME}) = ([^\n]*?)\b(?:global|constant) (.*)$", re.MULTILINE)
_ALIAS = re.compile(rf"^(@{_NAME}) = [\w ]*\balias .*, ptr (@{_NAME})$", re.MULTILINE)
_FUNCTION = re.compile(rf"^define ([^@\n]*)(@{_NAME})(\(.*) \{{\n((?:.*\n)*?)\}}$", re.MULTILINE)
_LINKAGE = re.compile(
    r"(?:(?:internal|private|weak|\w+_odr|linkonce|available_externally|dso_local|hidden|protected"
    r"|spir_\w+|ptx_kernel) )*"
)
_INSTRUCTION = re.compile(rf"\s+(?:(%{_NAME}) = )?(.*?)((?:, ![\w.]+ !\d+)*)$")
_DECLARE = re.compile(rf"#dbg_declare\(ptr (%{_NAME}), (!\d+)(?:.*, (!\d+)\))?")
_STRING = r'c(?<![^ ]c)"[^"]*"'
_INLINE = re.compile(rf"^define linkonce_odr [^@\n]*(@_Z{_NAME})", re.MULTILINE)
_PRIVATE = re.compile(rf"^(?:define (?:internal|private) [^@\n]*(@{_NAME})|(@{_NAME}) = (?:internal|private))", re.M)


class Reader:
    """Parses functions only as they are asked for: most of what standard headers define is never called."""

    def __init__(self, ir: str, library: str, debug: DebugInfo, reads_scopes: bool = False) -> None:
        self._debug, self._reads_scopes = debug, reads_scopes
        self._spans: dict[str, Span | None] = {}
        self._bodies: dict[str, tuple[str, str, str, bool]] = {}
        self._globals: dict[str, tuple[str, str]] = {}
        self._aliases: dict[str, str] = {}
        self.module = Module()
        self.layout = Layout(self.module.types)
        self._index(_set_apart(library, ir), has_debug=False)
        self._index(ir, has_debug=True)

    def load(self, roots: Iterable[str]) -> None:
        """Adds to the module the roots, and all the functions and variables that they lead to."""
        pending, module = list(roots), self.module
        while pending:
            name = pending.pop()
            if name in self._bodies and name not in module.functions:
                module.functions[name] = function = self._function(name)
                pending += {text for instruction in function for _, text in instruction.args if text[0] == "@"}
            elif name in self._globals and name not in module.globals:
                module.globals[name] = variable = self._global(name)
                pending += names_in(variable.initializer or "")

    def _index(self, ir: str, has_debug: bool) -> None:
        ir = ir.partition("\nattributes #")[0]
        ir = re.sub(rf"{_STRING}|%(?=\d)", lambda match: match[0] if match[0] != "%" else "%v", ir)
        ir = re.sub(r'target\("spirv\.(Event|Image)"[^)]*\)', "ptr", ir).replace('target("spirv.Sampler")', "i32")
        self.module.types.update((name, _flatten(body)) for name, body in _TYPE.findall(ir))
        self._aliases.update(_ALIAS.findall(ir))
        self._globals.update((name, (prefix, rest)) for name, prefix, rest in _GLOBAL.findall(ir))
        for prefix, name, header, body in _FUNCTION.findall(ir):
            self._bodies[name] = prefix, header, body, has_debug

    def _global(self, name: str) -> Global:
        prefix, rest = self._globals[name]
        definition, *properties = syntax.split(_flatten(rest))
        type, initializer = syntax.take_type(definition)
        variable = Global(name, type, re.sub(r" #\d+$", "", initializer) or None)
        variable.shared, variable.constant_memory = "addrspace(3)" in prefix, "addrspace(4)" in prefix
        for clause in properties:
            if clause.startswith("align "):
                variable.alignment = int(clause.split()[1])
            elif clause.startswith("!dbg "):
                variable.declaration = self._declaration(self._debug.node(clause.split()[1])["var"])
        return variable

    def _declaration(self, reference: str, location: str = "", last_lines: Mapping[str, int] = {}) -> Declaration:
        """Only its location has a column."""
        node, span = self._debug.node(reference), self._debug.span(location if location and last_lines else reference)
        last_line = last_lines.get(node.get("scope", ""), 0)
        return Declaration(node.get("name", ""), self._debug.type(node.get("type")), span, last_line)

    def _function(self, name: str) -> Function:
        prefix, header, body, has_debug = self._bodies[name]
        header, body = _flatten(header), _flatten(body)
        linkage = _LINKAGE.match(prefix)
        type, _ = syntax.take_type(syntax.skip_attributes(_flatten(prefix[linkage.end() if linkage else 0 :])))
        function = Function(name, type, [], [])
        if has_debug and (subprogram := re.search(r"!dbg (!\d+)", header)):
            function.span = self._debug.span(subprogram[1])
            function.source_name = self._debug.node(subprogram[1]).get("name", "")
            ends = self._debug.last_lines(re.findall(r"!dbg (!\d+)", body)) if self._reads_scopes else {}
            function.variables = {
                place: self._declaration(node, at, ends) for place, node, at in _DECLARE.findall(body)
            }
        prologue = Builder()
        parameters = syntax.split(header[1 : syntax.closing(header, 0) - 1])
        function.parameters = [self._parameter(text, function, prologue) for text in parameters]
        # An entry block with no name takes the number after the last parameter's.
        function.blocks.append(Block(f"%v{len(parameters)}", []))
        for row in re.sub(r"\n    (?=i\d)|\n  (?=\])", " ", body).splitlines():  # A switch takes several lines.
            self._add_row(row, function, prologue, has_debug)
        if not function.blocks[0].instructions:  # The entry block had a name of its own.
            del function.blocks[0]
        function.prepend(prologue.instructions)
        function.substitute(self._aliases)
        return function

    def _parameter(self, text: str, function: Function, prologue: Builder) -> Value:
        """A struct that is passed by value becomes a pointer and a copy."""
        if text == "...":
            raise _unsupported("a function with a variable number of arguments", function.span)
        value = syntax.typed_value(text)
        if "byval(" not in text:
            return value
        start = text.index("byval(") + len("byval")
        type = text[start + 1 : syntax.closing(text, start) - 1]
        alignment = re.search(r"align (\d+)", text)
        original = Value("ptr", fresh())
        copy = prologue.alloca(type, int(alignment[1]) if alignment else 16, value.text)
        prologue.copy(copy, original, self.layout.size(type))
        return original

    def _add_row(self, row: str, function: Function, prologue: Builder, has_debug: bool) -> None:
        if not row or row.startswith(("    #dbg", ";")):
            return
        match = _INSTRUCTION.match(row)
        if match is None:
            label = row[: row.index(":", row.index('"', 1) if row[0] == '"' else 0)]
            function.blocks.append(Block(f"%v{label}" if label.isdigit() else f"%{label}", []))
            return
        place = re.search(r"!dbg (!\d+)", match[3]) if has_debug else None
        if place and place[1] not in self._spans:
            self._spans[place[1]] = self._debug.span(place[1])
        span = prologue.span = self._spans[place[1]] if place else None
        if " @llvm.assume(" in row or " @llvm.experimental.noalias" in row:
            return
        try:
            instruction = instructions.parse(match[2], self.layout)
            instruction.args = [instructions.expand(argument, prologue, self.layout) for argument in instruction.args]
        except (ValueError, IndexError) as error:
            raise _unsupported(f"this construct ({error})", span or function.span) from None
        instruction.name, instruction.span = match[1] or "", span
        if has_debug and instruction.op == "br" and (loop := re.search(r"!llvm\.loop (!\d+)", match[3])):
            instruction.unroll = self._debug.unrolling(loop[1])
        function.blocks[-1].instructions.append(instruction)


def _flatten(text: str) -> str:
    """Takes out the address spaces: the processor has one."""
    if "addrspace" not in text:
        return text
    text = re.sub(rf"({_STRING})| addrspace\(\d+\)", r"\1", text)
    text = re.sub(rf"addrspacecast \(ptr (@{_NAME}|null) to ptr\)", r"\1", text)
    text = text.replace("addrspacecast (", "bitcast (")
    return re.sub(r"@llvm\.[\w.]+", lambda name: re.sub(r"\.p\d+", ".p0", name[0]), text)


def _set_apart(library: str, ir: str) -> str:
    """Renames what is private to the library, its types, and its copies of inline functions that `ir` has too."""
    private = {first or second for first, second in _PRIVATE.findall(library)}
    private |= {name for name in _INLINE.findall(library) if f"{name}(" in ir}
    private |= {name for name, _ in _TYPE.findall(library)}
    return re.sub(
        rf"[@%]{_NAME}",
        lambda match: re.sub(r'("?)$', r".library\1", match[0], count=1) if match[0] in private else match[0],
        library,
    )


def _unsupported(what: str, span: Span | None) -> CompileError:
    return CompileError(Diagnostic(f"{what} cannot be compiled for the cpu device", span))
