"""OpenCL C has no `__int128`. It becomes a struct of two halves, and each operation a function in to_opencl.cl."""

from __future__ import annotations

from collections.abc import Iterator

from nbgpu.frontends.cxx.lexer import Tokens
from nbgpu.porting import types
from nbgpu.porting.edit_buffer import EditBuffer, Editor
from nbgpu.porting.edits import Edit
from nbgpu.porting.library import Helpers
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl.calls import has_effects
from nbgpu.porting.to_opencl.uniformity import is_discarded

NAMES = ("__int128", "__int128_t", "__uint128_t")

_OPERATIONS = {"+": "add", "-": "subtract", "*": "multiply", "&": "and", "|": "or", "^": "xor", "<<": "shift_left"}
_BY_SIGN = {"/": "divide", "%": "modulo", ">>": "shift_right"}
_COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")


def respell(tokens: Tokens, helpers: Helpers) -> Iterator[Edit]:
    for index in (index for name in NAMES for index in tokens.places.get(name, ())):
        first = index - (tokens[index - 1].text in ("signed", "unsigned"))
        yield Edit(tokens[first].start, tokens[index].end, helpers.need("bits128"))


def _kind(text: str) -> str:
    """`int128` or `uint128`; empty for other types."""
    type = types.parse(text)
    return {"__int128": "int128", "unsigned __int128": "uint128"}.get(type.base, "") * (not type.declarator)


class Wide:
    """What it leaves alone does not compile, as C has no operators for a struct."""

    def __init__(self, editor: Editor, buffer: EditBuffer, helpers: Helpers) -> None:
        self._draft, self._buffer, self._helpers = editor.draft, buffer, helpers

    def visit(self, node: Node) -> None:
        """After its children."""
        if not any(_kind(child.type) for child in (node, *node.children)) or node.kind.endswith(("Decl", "Stmt")):
            return
        sign, texts = node["opcode"], (self._buffer.text(child, node) for child in node.children)
        if node["castKind"]:
            self._cast(node)
        elif node.kind == "BinaryOperator" and sign not in ("=", ","):
            self._buffer.set(node, self._operation(sign, _kind(node.children[0].type), *texts))
        elif node.kind == "CompoundAssignOperator" or sign in ("++", "--"):
            self._update(node, *texts)
        elif sign in ("-", "~"):
            self._buffer.set(node, self._call("bits128_negate" if sign == "-" else "bits128_invert", *texts))

    def _call(self, name: str, *arguments: str) -> str:
        return f"{self._helpers.need(name)}({', '.join(arguments)})"

    def _converted(self, text: str, source: str, target: str) -> str:
        """Between two types, of which at least one is wide."""
        plain = types.scalar(target if _kind(source) else source) or "long"
        name = "double" if plain in ("float", "double") else "ulong" if plain.startswith("u") else "long"
        if _kind(source) and _kind(target):
            return text
        if _kind(target):
            return self._call(f"bits128_from_{name}", text)
        if plain == "bool":
            return self._call("bits128_any", text)
        return self._call(f"{_kind(source)}_to_{plain}" if name == "double" else "bits128_low", text)

    def _cast(self, node: Node) -> None:
        [child] = node.children
        if bool(_kind(node.type)) != bool(_kind(child.type)) and node.type != "void":
            text = self._converted(self._buffer.text(child, node), child.type, node.type)
            narrow = types.scalar(node.type)
            is_cut = types.is_integer(narrow) and narrow not in ("ulong", "bool")
            self._buffer.set(child, f"({narrow})" * is_cut + text)
            message = "OpenCL C has no `__int128`, so functions work on its two halves"
            self._draft.info("integer-type", message, node.begin.expansion)
        if node.kind == "CStyleCastExpr" and _kind(node.type):
            self._buffer.set(node, self._buffer.text(child, node))

    def _operation(self, sign: str, kind: str, left: str, right: str) -> str:
        if sign in _COMPARISONS:
            return f"({self._call(f'{kind}_compare', left, right)} {sign} 0)"
        return self._call(
            f"bits128_{_OPERATIONS[sign]}" if sign in _OPERATIONS else f"{kind}_{_BY_SIGN[sign]}", left, right
        )

    def _update(self, node: Node, place: str, value: str = "") -> None:
        target, sign = node.children[0], node["opcode"]
        working = node["computeLHSType"] or node["type"]
        working = working.get("desugaredQualType") or working["qualType"]
        is_unused = is_discarded(node)
        if has_effects(target) or (node["isPostfix"] and not is_unused) or not _kind(working):
            message = f"this `{sign}` of an `__int128` is not translated"
            self._draft.manual("integer-type", message, node.begin.expansion, "write it out with `=`")
            return
        left = self._converted(place, target.type, working)
        result = self._operation(sign[:-1], _kind(working), left, value or self._call("bits128_from_long", "1"))
        text = f"{place} = {self._converted(result, working, target.type)}"
        self._buffer.set(node, text if is_unused else f"({text})")
