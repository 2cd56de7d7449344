"""Decides which references can simply become values, which read better in C than pointers."""

from __future__ import annotations

import functools
from collections.abc import Container

from nbgpu.porting import types
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl.catalog import RECORDS, Catalog, Entity

_LARGEST_COPY = 4


class References:
    def __init__(self, catalog: Catalog, behind_pointers: Container[Entity]) -> None:
        """Functions that are called through a pointer must all take their arguments alike."""
        self._catalog, self._behind_pointers = catalog, behind_pointers
        self._quiet: dict[str, bool] = {}

    def is_pointer(self, declared: Node) -> bool:
        """Whether a variable, parameter or field is a reference that becomes a pointer."""
        type = types.parse(declared.type)
        if not type.is_reference:
            return False
        if declared.kind == "VarDecl" and declared.value:
            return not any(node.kind == "MaterializeTemporaryExpr" for node in _chain(declared.value))
        function = self._catalog.entities.get(declared.parent.id) if declared.parent else None
        return not (function and function not in self._behind_pointers and self._can_be_copied(declared, function))

    def returns_pointer(self, function: Entity) -> bool:
        returned = types.parse(returned_type(function.node))
        if not returned.is_reference:
            return False
        references = [
            parameter for parameter in function.node.parameters if parameter.type.rstrip("&") != parameter.type
        ]
        has_pointers = function.has_self or any("*" in parameter.type for parameter in function.node.parameters)
        return (
            "const" not in returned.qualifiers
            or has_pointers
            or not references
            or any(map(self.is_pointer, references))
        )

    def _can_be_copied(self, parameter: Node, function: Entity) -> bool:
        """It is constant and small, and nothing can change what it refers to while the function runs."""
        type = types.parse(parameter.type)
        if "const" not in type.qualifiers or type.declarator.strip("& "):
            return False
        record = self._catalog.record(type.base, function)
        fields = record.node.members if record else []
        if len(fields) > _LARGEST_COPY or any(types.parse(field.type).is_array for field in fields):
            return False
        returned = types.parse(returned_type(function.node))
        may_escape = returned.declarator or function.node.kind == "CXXConstructorDecl"
        takes_address = any(
            descendant["opcode"] == "&" and descendant.kind == "UnaryOperator" for descendant in function.node.walk()
        )
        is_simple = (
            not function.has_self
            and not returned.pointers
            and all("*" not in node.type for node in function.node.parameters)
        )
        keeps = function.owner and any("&" in member.type for member in function.owner.node.members)
        return (
            not takes_address
            and not keeps
            and function not in self._called_with_effects
            and (not may_escape or is_simple)
            and ((not fields and record is not None) or self._is_quiet(function))
        )

    @functools.cached_property
    def _called_with_effects(self) -> set[Entity | None]:
        """In `f(x, ++x)` a reference sees the change, and a copy may not."""
        found = set()
        for function in (entity for entity in self._catalog.entities.values() if entity.node.body):
            for call in function.node.walk():
                if call.kind.endswith("CallExpr") and len(call.children) > 2:
                    parts = (part for argument in call.children[1:] for part in argument.walk())
                    if any(_changes(part) or not self._is_harmless(part, function) for part in parts):
                        found.add(self._catalog.entity(call.children[0].bare))
        return found

    def _is_quiet(self, function: Entity) -> bool:
        """It changes only its own variables."""
        key = function.node.id
        if key not in self._quiet:
            self._quiet[key] = False
            self._quiet[key] = all(self._is_harmless(node, function) for node in function.node.walk())
        return self._quiet[key]

    def _is_harmless(self, node: Node, function: Entity) -> bool:
        callee = node.children[0].bare if node.kind.endswith("CallExpr") else None
        if callee and (entity := self._catalog.entity(callee)):
            return self._is_quiet(entity)
        name = callee.target.name if callee and callee.target else ""
        if name.endswith("=") and name not in ("operator==", "operator!="):
            return self._is_own(node.children[1], function)
        if (
            callee
            and not (callee.target and callee.target.kind == "FunctionDecl")
            and node.kind != "CXXOperatorCallExpr"
        ):
            return callee.kind == "MemberExpr" and node.kind == "CXXMemberCallExpr"
        if callee:
            return "sync" not in name and not any("*" in child.type for child in node.children[1:])
        if node.kind == "VarDecl" and self._catalog.destructors and self._catalog.record(node.type, function):
            return False
        if node.kind in ("CXXConstructExpr", "CXXTemporaryObjectExpr"):
            record = self._catalog.record(node.type, function)
            members = (self._catalog.entities.get(child.id) for child in (record.node.children if record else ()))
            made = [member for member in members if member and member.node.kind == "CXXConstructorDecl"]
            return all(member is function or self._is_quiet(member) for member in made)
        return not _changes(node) or self._is_own(node.children[0], function)

    def _is_own(self, target: Node, function: Entity) -> bool:
        node = target.bare
        while node.kind == "MemberExpr" and (not node["isArrow"] or node.children[0].bare.kind == "CXXThisExpr"):
            node = node.children[0].bare
        if node.kind == "CXXThisExpr":
            return function.node.kind == "CXXConstructorDecl"
        declared = self._catalog.tree.named(node)
        if not declared or "&" in declared.type or declared.has("CUDAShared"):
            return False
        return (
            function.node in declared.ancestors()
            and declared.parent is not None
            and declared.parent.kind not in RECORDS
        )


def _changes(node: Node) -> bool:
    return node.kind == "CompoundAssignOperator" or node["opcode"] in ("=", "++", "--")


def returned_type(function: Node) -> str:
    """From a function's type, such as `float &(int) const` or `auto (int) -> float`."""
    if " -> " in function.type:
        return function.type.rpartition(" -> ")[2]
    type = types.parse(function.type)
    return " ".join([*type.qualifiers, type.base, type.declarator.partition("(")[0]]).strip()


def _chain(node: Node) -> list[Node]:
    """The node, and those that the compiler put between it and the expression as written."""
    return [node] if node.bare is node else [node, *_chain(node.children[-1])]
