"""Structs whose pointers lead into different memories in different places. Each mix gets a struct of its own.

A value of such a struct has a shape as a pointer has: those of its fields, one after the other.
"""

from __future__ import annotations

from collections.abc import Iterable

from nbgpu.porting import types
from nbgpu.porting.syntax import Node, Tree


class PointerStructs:
    def __init__(self, tree: Tree, mixed: Iterable[Node] = ()) -> None:
        """`mixed` has the fields that point into more than one space."""
        self.named: dict[str, Node] = {}
        """Every struct, by its name and by those of its typedefs."""
        nodes = [node for top in tree.declarations for node in (*top.children, top) if node.kind.endswith("Decl")]
        for node, following in zip(nodes, [*nodes[1:], None], strict=False):
            if node.kind == "CXXRecordDecl" and node["completeDefinition"]:
                is_in_typedef = following is not None and following.begin.expansion < node.begin.expansion
                self.named[node.name or (following.name if following and is_in_typedef else "")] = node
            elif node.kind == "TypedefDecl" and (record := self.named.get(node.type.removeprefix("struct "))):
                self.named[node.name] = record
        self.named.pop("", None)
        self.records = {
            node.parent for node in mixed if node.parent in self.named.values() and node.parent in tree.declarations
        }
        while holders := {node for node in self.named.values() if self._parts(node)} - self.records:
            self.records |= holders
        if any(record in self._reached(record) for record in self.records if record):
            self.records = set()  # A list's shape would have no end.

    def _parts(self, record: Node) -> list[Node]:
        return list(filter(None, (self.record(member.type) for member in record.members)))

    def _reached(self, record: Node) -> list[Node]:
        found = self._parts(record)
        for node in found:
            found += [part for part in self._parts(node) if part not in found]
        return found

    def record(self, type: str) -> Node | None:
        """The one that a type is, or points to."""
        found = self.named.get(types.parse(type).base) if self.records else None
        return found if found in self.records else None

    def name(self, record: Node) -> str:
        return next(name for name, node in self.named.items() if node is record)

    def depth(self, type: str) -> int:
        """How many spaces the shape of a value has."""
        record = self.record(type)
        return types.parse(type).pointers + (sum(self.depth(member.type) for member in record.members) if record else 0)

    def part(self, field: Node) -> slice | None:
        """Where a field's shape is in that of its struct; None if it has the same one everywhere."""
        if field.parent is None or field.parent not in self.records:
            return None
        all_fields = field.parent.members
        start = sum(self.depth(node.type) for node in all_fields[: all_fields.index(field)])
        return slice(start, start + self.depth(field.type))
