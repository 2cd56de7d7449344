"""Gives types of one name, in different namespaces or functions, names of their own.

The tree spells a type as the source does, so the later passes could not tell them apart. A use that is missed here
no longer compiles, and so gets a manual note.
"""

from __future__ import annotations

import collections
from collections.abc import Iterator

from nbgpu.porting.draft import Draft
from nbgpu.porting.edits import Edit
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl.catalog import ALIASES, FUNCTIONS

_TYPES = ("CXXRecordDecl", "ClassTemplateDecl", "EnumDecl", *ALIASES)


def rename(draft: Draft) -> Iterator[Edit]:
    nodes = draft.tree().by_id.values()
    scopes: dict[str, dict[str, Node | None]] = collections.defaultdict(dict)
    for node in (node for node in nodes if node.kind in _TYPES and node.name and not node["isImplicit"]):
        scope = next(
            (ancestor for ancestor in node.ancestors() if ancestor.kind.endswith("Decl") and ancestor.name), None
        )
        has_methods = any(child.kind in FUNCTIONS and not child["isImplicit"] for child in node.children)
        if scope is None or scope.kind == "NamespaceDecl" or (scope.kind in FUNCTIONS and has_methods):
            scopes[node.name].setdefault(scope.name if scope else "", scope)
    for name, found in scopes.items():
        if len(found) > 1:
            yield from _Uses(draft, name, found).edits()


class _Uses:
    def __init__(self, draft: Draft, name: str, scopes: dict[str, Node | None]) -> None:
        self._draft, self._name, self._scopes = draft, name, scopes
        nodes = draft.tree().by_id.values()
        self._extents = [node for node in nodes if node.name in scopes and node.kind in ("NamespaceDecl", *FUNCTIONS)]
        self._aliases = {node.name: node["aliasedNamespace"].name for node in nodes if node["aliasedNamespace"]}
        self._imported = {node["nominatedNamespace"].name for node in nodes if node["nominatedNamespace"]}
        self._imported |= {node.name.split("::")[-2] for node in nodes if node.name.endswith(f"::{name}")}

    def edits(self) -> Iterator[Edit]:
        tokens = self._draft.tokens
        for index in tokens.places[self._name]:
            if (scope := self._scope(index)) and tokens[index - 1].text not in (".", "->"):
                new = f"{scope}_{self._name}"
                yield Edit(tokens[index].start, tokens[index].end, new + "_" * (new in tokens.places))

    def _scope(self, index: int) -> str:
        """Empty for a use that keeps its name."""
        tokens = self._draft.tokens
        offset = tokens[index].start
        if tokens[index - 1].text == "::":
            given = self._aliases.get(tokens[index - 2].text, tokens[index - 2].text)
            return given if given in self._scopes else ""
        if around := [node for node in self._extents if node.begin.expansion < offset < node.end.expansion]:
            return max(around, key=lambda node: node.begin.expansion).name
        imported = self._imported & self._scopes.keys()
        if len(imported) + ("" in self._scopes) > 1:
            message = f"several types are called `{self._name}`, and the port cannot tell which this is"
            self._draft.manual("c++", message, offset, "write its namespace before it, or rename one of them")
        return next(iter(imported), "")
