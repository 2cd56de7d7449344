"""Reads names, places and C types from the debug metadata in clang's IR."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from nbgpu.diagnostics import Span
from nbgpu.frontends.ctype import CType, Field, TypeKind
from nbgpu.frontends.images import handle_type

Locator = Callable[[str, int, int], Span | None]
"""From a file name, a line and a column to a place in the user's source; None inside a library."""

VOID = CType("opaque", "void", 0)

_NODE = re.compile(r"^(!\d+) = (?:distinct )?(.*)$", re.MULTILINE)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,()]+)')
_VECTOR_NAME = re.compile(r"(u?(char|short|int|long|longlong)|float|double)[1-4]|HIP_vector_type<.*>")
_KINDS_BY_NAME: dict[str, TypeKind] = {"char": "char", "__bf16": "bfloat"}
_ENCODINGS: dict[str, TypeKind] = {
    "DW_ATE_boolean": "bool",
    "DW_ATE_float": "float",
    "DW_ATE_signed": "int",
    "DW_ATE_signed_char": "int",
    "DW_ATE_unsigned": "uint",
    "DW_ATE_unsigned_char": "uint",
    "DW_ATE_UTF": "uint",
}
_HALF, _BFLOAT = CType("float", "half", 2), CType("bfloat", "bfloat16", 2)
_FLOAT8 = {
    f"__{vendor}_fp8{{}}_{format}": CType("float8", f"__{vendor}_fp8_{format}", 1)
    for vendor in ("nv", "hip")
    for format in ("e4m3", "e5m2", "e4m3_fnuz", "e5m2_fnuz")
}
# Classes in our headers that are numbers to the user.
_NUMBER_CLASSES = {
    **{one.name: one for one in _FLOAT8.values()},
    **{
        name.format(f"x{count}"): CType("vector", name.format(f"x{count}"), count, element=one, length=count)
        for name, one in _FLOAT8.items()
        for count in (2, 4)
    },
    "__half": _HALF,
    "__nbgpu_torch_half": _HALF,
    "__nbgpu_torch_bfloat16": _BFLOAT,
    "__half2": CType("vector", "half2", 4, element=_HALF, length=2),
    **dict.fromkeys(("__nbgpu_bfloat16", "__nv_bfloat16"), _BFLOAT),
    **dict.fromkeys(
        ("__nbgpu_bfloat162", "__nv_bfloat162"), CType("vector", "bfloat162", 4, element=_BFLOAT, length=2)
    ),
}


def unescape(text: str) -> str:
    """The text of an LLVM string, which spells each awkward byte as a backslash and two digits."""
    if "\\" not in text:
        return text
    raw = re.sub(rb"\\(\\|\w\w)", lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), text.encode())
    return raw.decode(errors="replace")


class DebugInfo:
    def __init__(self, ir: str, locate: Locator) -> None:
        self._texts: dict[str, str] = dict(_NODE.findall(ir))
        self._nodes: dict[str, dict[str, str]] = {}
        self._types: dict[str, CType] = {}
        self._locate = locate

    def node(self, reference: str | None) -> dict[str, str]:
        """A node's fields; empty for a missing node."""
        if reference is None or reference not in self._texts:
            return {}
        if reference not in self._nodes:
            fields = _FIELD.findall(self._texts[reference])
            self._nodes[reference] = {name: unescape(value.strip('"')) for name, value in fields}
        return self._nodes[reference]

    def items(self, reference: str | None) -> list[str]:
        """The members of a tuple such as `!{!1, i32 2}`."""
        inside = self._texts.get(reference or "", "")[2:-1]
        return inside.split(", ") if inside else []

    def unrolling(self, loop: str) -> str:
        """The text of the node in which a pragma says how to unroll a loop, if there is one."""
        texts = (self._texts.get(item, "") for item in re.findall(r"!\d+", self._texts.get(loop, "")))
        return next((text for text in texts if text.startswith('!{!"llvm.loop.unroll.')), "")

    def span(self, reference: str | None) -> Span | None:
        """Where a location, a function or a variable stands in the user's source."""
        node = scope = self.node(reference)
        while scope and "file" not in scope:
            scope = self.node(scope.get("scope"))
        line = int(node.get("line", 0))
        if not line or not scope:
            return None
        return self._locate(self.node(scope["file"])["filename"], line, int(node.get("column", 1)))

    def last_lines(self, locations: Iterable[str]) -> dict[str, int]:
        """For each scope that holds some of these, the last line that one of them is on."""
        ends: dict[str, int] = {}
        for node in map(self.node, set(locations)):
            line, scope = int(node.get("line", 0)), node.get("scope")
            while scope and ends.get(scope, 0) < line:
                ends[scope], scope = line, self.node(scope).get("scope")
        return ends

    def qualified_name(self, reference: str) -> str:
        node = self.node(reference)
        names = [node.get("name", "")]
        while self._texts.get(node.get("scope", ""), "").startswith("!DINamespace"):
            node = self.node(node["scope"])
            names.insert(0, node.get("name", ""))
        return "::".join(filter(None, names))

    def is_local(self, reference: str) -> bool:
        scope = self._texts.get(self.node(reference).get("scope", ""), "")
        return scope.startswith(("!DISubprogram", "!DILexicalBlock"))

    def is_restricted(self, reference: str | None) -> bool:
        node = self.node(reference)
        if node.get("tag") in ("DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_typedef"):
            return self.is_restricted(node.get("baseType"))
        return node.get("tag") == "DW_TAG_restrict_type"

    def type(self, reference: str | None) -> CType:
        node = self.node(reference)
        if reference is None or not node:
            return VOID
        if reference not in self._types:
            # A struct that points to its own kind finds this stand-in, which ends the recursion.
            if node.get("tag") in ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type"):
                self._types[reference] = CType("opaque", node.get("name", "struct"), _size(node))
            self._types[reference] = self._read_type(node)
        return self._types[reference]

    def _read_type(self, node: dict[str, str]) -> CType:
        tag, name = node.get("tag", "").removeprefix("DW_TAG_"), node.get("name", "")
        if "encoding" in node:
            kind = _KINDS_BY_NAME.get(name) or _ENCODINGS.get(node["encoding"], "opaque")
            return CType(kind, name, _size(node))
        if tag in ("structure_type", "class_type", "union_type"):
            return self._read_struct(node)
        if "types" in node:
            return CType("opaque", "function", 0)
        base = self.type(node.get("baseType"))
        if tag in ("pointer_type", "reference_type", "rvalue_reference_type"):
            return handle_type(base.name) or CType("pointer", "", 8, element=base)
        if tag == "const_type":
            return _as_const(base)
        if tag == "typedef":
            return base if base.kind == "array" else base._replace(name=name)
        if tag == "enumeration_type":
            return CType("uint" if base.kind == "uint" else "int", name or "enum", _size(node))
        if tag == "array_type":
            counts = [self.node(subrange).get("count", "0") for subrange in self.items(node.get("elements"))]
            if "DIFlagVector" in node.get("flags", ""):
                return CType("vector", f"{base.name}{counts[0]}", _size(node), False, base, int(counts[0]))
            for count in (int(text) if text.isdigit() else 0 for text in reversed(counts)):
                base = CType("array", "", base.size * count, base.const, base, count)
            return base
        if tag in ("volatile_type", "restrict_type", "atomic_type"):
            return base
        return CType("opaque", name or tag, _size(node))

    def _read_struct(self, node: dict[str, str]) -> CType:
        name, size = node.get("name", "struct"), _size(node)
        if name in _NUMBER_CLASSES:
            return _NUMBER_CLASSES[name]
        fields: list[Field] = []
        plain = node["tag"] != "DW_TAG_union_type" and "DIFlagFwdDecl" not in node.get("flags", "")
        for member in map(self.node, self.items(node.get("elements"))):
            offset, flags = int(member.get("offset", 0)) // 8, member.get("flags", "")
            if member.get("tag") == "DW_TAG_inheritance":
                base = self.type(member["baseType"])
                plain &= base.kind != "opaque"
                fields += [Field(member.name, offset + member.offset, member.type) for member in _members(base)]
            elif member.get("tag") == "DW_TAG_member" and "DIFlagStaticMember" not in flags:
                plain &= "DIFlagBitField" not in flags and "DIFlagArtificial" not in flags
                fields.append(Field(member.get("name", f"f{len(fields)}"), offset, self.type(member["baseType"])))
        if not plain:  # Unions, bit-fields and virtual classes have no layout that NumPy can state.
            return CType("opaque", name, size)
        if _VECTOR_NAME.fullmatch(name) and fields and all(field.type == fields[0].type for field in fields):
            return CType("vector", name, size, element=fields[0].type, length=len(fields))
        return CType("struct", name, size, fields=tuple(fields))


def _members(base: CType) -> tuple[Field, ...]:
    if base.kind == "vector" and base.element:
        return tuple(Field("xyzw"[i], i * base.element.size, base.element) for i in range(base.length))
    return base.fields


def _size(node: dict[str, str]) -> int:
    return int(node.get("size", 0)) // 8


def _as_const(type: CType) -> CType:
    element = _as_const(type.element) if type.kind == "array" and type.element else type.element
    return type._replace(const=True, element=element)
