"""OpenCL C has no bit-fields. They become words in the same bytes, and small functions get and set their bits."""

from __future__ import annotations

import itertools
import math
import re
from typing import NamedTuple

from nbgpu.porting import edits, standalone, types
from nbgpu.porting.edit_buffer import Editor, is_tight
from nbgpu.porting.edits import Edit
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl.calls import has_effects
from nbgpu.porting.to_opencl.uniformity import is_discarded

_WORDS = {1: "unsigned char", 2: "unsigned short", 4: "unsigned", 8: "unsigned long"}


class _UnknownLayout(Exception):
    """A struct whose bytes we cannot be sure of."""


class _Bits(NamedTuple):
    """Where a bit-field is now."""

    word: str
    size: int
    """Of the word, in bytes."""
    shift: int
    width: int

    @property
    def suffix(self) -> str:
        return "ul" if self.size == 8 else "u"

    @property
    def mask(self) -> str:
        return f"{(1 << self.width) - 1:#x}{self.suffix}"

    def placed(self, value: str) -> str:
        return f"({value} & {self.mask})" + f" << {self.shift}" * bool(self.shift)


class Packing:
    def __init__(self, editor: Editor) -> None:
        self._editor, self._draft, self._tokens, self._tree = editor, editor.draft, editor.tokens, editor.tree
        self._buffer = editor.buffer(*self._tree.declarations)
        self._bits: dict[Node, _Bits] = {}
        self._functions: dict[str, str] = {}
        self._records: dict[str, Node] = {}
        self._aliases: dict[str, str] = {}
        self._names: dict[Node, str] = {}

    def edits(self) -> list[Edit]:
        for top in self._tree.declarations:
            self._visit(top)
        changes = self._buffer.outside_macros()
        if self._functions:
            holders = (
                declaration
                for declaration in self._tree.declarations
                if any(node in self._bits for node in declaration.walk())
            )
            first = min(node.begin.expansion for node in self._around(next(holders)))
            start, _ = standalone.with_comments(self._tokens, first, first)
            changes.insert(0, edits.put(start, start, edits.added("\n".join(self._functions.values()) + "\n\n")))
        return changes

    def _around(self, node: Node) -> list[Node]:
        """A declaration, and a typedef that it stands in."""
        at = node.begin.expansion
        return [
            declaration
            for declaration in self._tree.declarations
            if declaration.begin.expansion <= at <= declaration.end.expansion
        ]

    def _visit(self, node: Node) -> None:
        if node["isImplicit"] and node.kind.endswith("Decl"):
            return
        for child in node.children:
            self._visit(child)
        with self._editor.attempt():
            if node.kind == "CXXRecordDecl" and node["completeDefinition"]:
                self._record(node)
            elif node.kind == "TypedefDecl":
                self._aliases[node.name] = node.type
            elif node.kind == "InitListExpr":
                self._values(node)
            elif node["castKind"] == "LValueToRValue" and (field := self._field(node.children[0])):
                self._buffer.set(node.children[0].bare, self._read(node.children[0].bare, field))
            elif node.kind == "CompoundAssignOperator" or node["opcode"] in ("=", "++", "--"):
                self._store(node)

    def _field(self, lvalue: Node) -> Node | None:
        declared = self._tree.named(lvalue.bare) if lvalue.bare.kind == "MemberExpr" else None
        return declared if declared in self._bits else None

    def _record(self, node: Node) -> None:
        aliases = (
            child.name
            for child in self._around(node)
            if child.kind == "TypedefDecl" and node in self._tree.declarations
        )
        self._names[node] = node.name or next(aliases, "")
        self._records[self._names[node] or f"{self._tree.span(node.begin.expansion).line}"] = node
        fields = node.members
        if not any(field["isBitfield"] for field in fields):
            return
        try:
            self._pack(node, fields)
        except _UnknownLayout:
            message = "OpenCL C has no bit-fields, and these do not fit into whole words of their own"
            offset = next(field for field in fields if field["isBitfield"]).begin.expansion
            self._draft.manual("bit-field", message, offset, "use shifts and masks")

    def _pack(self, record: Node, fields: list[Node]) -> None:
        places, size, alignment = self._layout(record)
        is_union = record["tagUsed"] == "union"
        taken = {*self._tokens.places, *(bits.word for bits in self._bits.values() if not record.name)}
        names = (name for number in itertools.count() if (name := f"bits{number or ''}") not in taken)
        for is_run, group in itertools.groupby(fields, lambda node: node["isBitfield"] and (node if is_union else 1)):
            if not is_run:
                continue
            run = list(group)
            before, after = fields[: fields.index(run[0])], fields[fields.index(run[-1]) + 1 :]
            start = sum(places[before[-1]]) if before and not is_union else 0
            limit = places[after[0]][0] if after and not is_union else size * 8
            end = sum(places[run[-1]])
            width = _word_width([places[node] for node in run if node.name], start, end, limit)
            first = math.ceil(start / width)
            words = [next(names) for _ in range(first, math.ceil(end / width))]
            for node in (node for node in run if node.name):
                at, count = places[node]
                self._bits[node] = _Bits(words[at // width - first], width // 8, at % width, count)
            listed = ", ".join(f"{node.name}: {places[node][1]}" for node in run if node.name)
            text = f"{_WORDS[width // 8]} {', '.join(words)}; /* {listed} */" * bool(words)
            stop = self._tokens.after(self._buffer.span(run[-1])[1]).end
            self._buffer.replace(run[0], run[0].begin.expansion, stop, text)
            message = "OpenCL C has no bit-fields, so functions get and set these bits of a word"
            self._draft.info("bit-field", message, run[0].begin.expansion)
        own = [
            self._bits[field].size if field in self._bits else self._measure(field)[1] for field in fields if field.name
        ]
        if max(own, default=1) < alignment:
            keyword = self._tokens.after(record.begin.expansion)
            self._buffer.append(record, keyword.end, f" __align__({alignment})")

    def _layout(self, record: Node) -> tuple[dict[Node, tuple[int, int]], int, int]:
        """As every vendor has it: each field's first bit and count of bits, then the size and the alignment."""
        is_packed = any(child.kind.endswith("Attr") for node in (record, *record.members) for child in node.children)
        if is_packed:
            raise _UnknownLayout
        places, end, alignment = {}, 0, 1
        for field in record.members:
            size, aligned = self._measure(field)
            count = int(field.value["value"]) if field["isBitfield"] and field.value else size * 8
            at = 0 if record["tagUsed"] == "union" else end
            if not field["isBitfield"] or not count or at // (size * 8) != (at + count - 1) // (size * 8):
                at = math.ceil(at / (aligned * 8)) * aligned * 8
            places[field], end = (at, count), max(end, at + count)
            alignment = max(alignment, aligned if field.name or not field["isBitfield"] else 1)
        return places, math.ceil(end / (alignment * 8)) * alignment, alignment

    def _measure(self, field: Node) -> tuple[int, int]:
        """Its size and alignment in bytes."""
        type = types.parse(field.type)
        count = math.prod(map(int, re.findall(r"\[(\d+)\]", type.declarator)))
        base = types.parse(self._aliases.get(type.base, type.base))
        if type.pointers or base.declarator:
            raise _UnknownLayout
        if name := types.scalar(base.base):
            return types.SIZES[name] * count, types.SIZES[name]
        if vector := types.native_vector(base.base):
            element_size = types.SIZES[vector.element.replace("longlong", "long")]
            return element_size * vector.count * count, element_size if vector.count == 3 else min(
                element_size * vector.count, 16
            )
        if (record := self._record_of(base.base)) is None:
            raise _UnknownLayout
        _, size, alignment = self._layout(record)
        return size * count, alignment

    def _record_of(self, base: str) -> Node | None:
        unnamed = re.search(r"\((?:unnamed|anonymous) [^()]*:(\d+):\d+\)$", base)
        return self._records.get(unnamed[1] if unnamed else base)

    def _function(self, field: Node, does: str) -> str:
        assert field.parent is not None
        bits, type = self._bits[field], types.scalar(field.type) or "int"
        name = "_".join(filter(None, [self._names[field.parent], does, field.name]))
        word, declared = _WORDS[bits.size], types.C_NAMES.get(type, type)
        if does == "set":
            kept = f"*word & ~{bits.mask if not bits.shift else f'({bits.mask} << {bits.shift})'}"
            body = f"*word = ({kept}) | {bits.placed('value')}; return {self._function(field, 'get')}(*word);"
            parameters = f"{word}* word, {declared} value"
        elif type.startswith("u") or type == "bool":
            parameters, body = f"{word} word", f"return word{f' >> {bits.shift}' * bool(bits.shift)} & {bits.mask};"
        else:
            total, signed = (64, "long") if bits.size == 8 else (32, "int")
            moved = f"({signed})((unsigned {signed})word << {total - bits.shift - bits.width})"
            parameters, body = f"{word} word", f"return {moved} >> {total - bits.width};"
        promoted = "int" if bits.width < 32 or (bits.width == 32 and not type.startswith("u")) else declared
        promoted = "unsigned" if bits.width == 32 and type.startswith("u") else promoted
        text = f"__device__ {promoted} {name}({parameters}) {{ {body} }}"
        while name in self._tokens.places or self._functions.setdefault(name, text) != text:
            name, text = f"{name}_", text.replace(f"{name}(", f"{name}_(", 1)
        return name

    def _word(self, member: Node, field: Node) -> str:
        return self._buffer.text(member).removesuffix(field.name) + self._bits[field].word

    def _read(self, member: Node, field: Node) -> str:
        return f"{self._function(field, 'get')}({self._word(member, field)})"

    def _store(self, node: Node) -> None:
        member, sign = node.children[0].bare, node["opcode"]
        if (field := self._field(member)) is None:
            return
        is_unused = is_discarded(node)
        if sign != "=" and (has_effects(member) or (node["isPostfix"] and not is_unused)):
            message = f"this `{sign}` of a bit-field is not translated"
            self._draft.manual("bit-field", message, node.begin.expansion, "make it a statement of its own")
        value = self._buffer.text(node.children[1], node) if len(node.children) > 1 else "1"
        if sign != "=":
            value = value if is_tight(node.children[-1]) else f"({value})"
            value = f"{self._read(member, field)} {sign[:-1]} {value}"
        self._buffer.set(node, f"{self._function(field, 'set')}(&{self._word(member, field)}, {value})")

    def _values(self, node: Node) -> None:
        type = types.parse(node.type)
        record = None if type.declarator else self._record_of(types.parse(self._aliases.get(type.base, type.base)).base)
        if not (record or type.declarator or types.scalar(type.base) or types.native_vector(type.base)):
            message = "the source has bit-fields, and it is not clear whether this list sets any"
            self._draft.manual("bit-field", message, node.begin.expansion, "give the struct a name")
        fields = [member for member in record.members if member.name or not member["isBitfield"]] if record else []
        if node["field"]:  # Of a union.
            fields = [field for field in fields if field.id == node["field"].id]
        if not any(field in self._bits for field in fields):
            return
        parts: dict[str, list[str]] = {}
        for field, value in zip(fields, node.children, strict=False):
            if any(descendant.kind not in ("ImplicitValueInitExpr", "InitListExpr") for descendant in value.walk()):
                text = self._buffer.text(value, node)
                if bits := self._bits.get(field):
                    is_number = types.is_integer(types.scalar(value.bare.type)) and field.type != "bool"
                    text = text if is_tight(value) else f"({text})"
                    text = bits.placed(text if is_number else f"({field.type}){text}")
                elif value.kind == "InitListExpr" and not text.startswith("{"):
                    text = f"{{{text}}}"
                parts.setdefault(bits.word if bits else field.name, []).append(text)
        listed = ", ".join(f".{name} = " * bool(name) + " | ".join(texts) for name, texts in parts.items())
        if self._tokens.after(node.begin.expansion).text == "{" or parts:
            self._buffer.set(node, f"{{{listed}}}")


def _word_width(places: list[tuple[int, int]], start: int, end: int, limit: int) -> int:
    """The widest word of which whole ones hold the fields, in the bits from `start` to `limit`."""
    for width in (32, 64, 16, 8):
        is_whole = all(at // width == (at + count - 1) // width >= start / width for at, count in places)
        if is_whole and math.ceil(end / width) * width <= limit:
            return width
    raise _UnknownLayout
