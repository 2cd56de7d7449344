"""C cannot call a function to get a constant, so clang is asked for the values of those that do."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nbgpu.porting import types
from nbgpu.porting.draft import Draft
from nbgpu.porting.edits import Edit
from nbgpu.porting.syntax import Node

PROBE = "primitive_constant"
"""helpers/preamble.cu defines it."""


def probes(draft: Draft) -> Iterator[Edit]:
    tokens = draft.tokens
    found = {node.place.expansion: node for node in draft.tree().by_id.values() if _is_computed(node)}
    for offset, node in found.items():
        sign = tokens.index(offset) + 1
        if tokens[sign].text == "=" and not node.place.in_macro and not node.end.in_macro:
            end = node.end.spelling + node.end.length
            yield Edit(tokens[sign + 1].start, tokens[sign + 1].start, f"{PROBE}<(")
            yield Edit(end, end, ")>()")


def _is_computed(node: Node) -> bool:
    if node.kind != "VarDecl" or node.value is None or not types.is_integer(types.scalar(node.type)):
        return False
    is_constant = node["constexpr"] or (node.parent is None and "const" in node.type and not node.has("CUDAConstant"))
    return bool(is_constant) and any(descendant.kind == "CallExpr" for descendant in node.value.walk())


def value(call: Node) -> str:
    """That of a probe."""
    match = re.search(r"constant_of<(?:\([\w ]+\))?(-?\w+)>", call.written_type)
    return match[1].replace("LL", "L") if match else ""
