"""Holds the layout of each struct in a port against the original's, as clang works both out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nbgpu.frontends.languages import TITLES
from nbgpu.frontends.unit import Unit
from nbgpu.porting import syntax, types
from nbgpu.porting.draft import Draft
from nbgpu.porting.syntax import Node, Tree

_RECORDS = ("RecordDecl", "CXXRecordDecl")


class Watched(NamedTuple):
    """A struct whose bytes something counts on."""

    name: str
    spelling: str
    fields: tuple[str, ...]
    is_from_host: bool


def watch(draft: Draft) -> list[Watched]:
    """The draft is in C, with either language's keywords."""
    tree = draft.tree()
    _warn_of_alignments(draft)
    if not (records := dict(_records(tree))):
        return []
    code = [node for top in tree.declarations for node in top.walk()]
    from_host = _reached(tree, records, [node.type for node in code if _is_filled_by_host(node)])
    measured = _reached(tree, records, [type for node in code for type in _seen_as_bytes(node)])
    return [
        Watched(
            name,
            f"{record['tagUsed']} {name}" if record.name else name,
            tuple(member.name for member in record.members if member.name and not member["isBitfield"]),
            name in from_host,
        )
        for name, record in records.items()
        if name in from_host | measured
    ]


def compare(draft: Draft, language: str, watched: list[Watched], original: Unit, spellings: Mapping[str, str]) -> None:
    """`spellings` has what `original` calls the structs, where that differs."""
    if not watched:
        return
    asked = [(struct, field) for struct in watched for field in ("", *struct.fields)]

    def measure(unit: Unit, names: Mapping[str, str]) -> list[int | None]:
        types = ((names.get(struct.name, struct.spelling), field) for struct, field in asked)
        texts = [f"__builtin_offsetof({type}, {field})" if field else f"sizeof({type})" for type, field in types]
        return syntax.numbers(unit, texts)

    changes: dict[Watched, str] = {}
    before, after = measure(original, spellings), measure(draft.as_unit(language), {})
    for (struct, field), old, new in zip(asked, before, after, strict=True):
        if None not in (old, new) and old != new:
            change = f"`{field}` is at byte {new}, not {old}" if field else f"it has {new} bytes, not {old}"
            changes.setdefault(struct, change)
    for struct, change in changes.items():
        draft.note(
            "manual" if struct.is_from_host else "warning",
            "layout",
            f"`{struct.name}` is laid out differently in {TITLES[language]}: {change}",
            draft.tokens[draft.tokens.places[struct.name][0]].start,
            "put its widest fields first and spell out its padding, with no base class that is empty or padded",
        )


def _warn_of_alignments(draft: Draft) -> None:
    tokens = draft.tokens
    for index in (at for word in ("alignof", "__alignof__", "__alignof") for at in tokens.places.get(word, ())):
        if tokens[index + 1].text == "(" and not types.scalar(tokens.spelled(tokens.arguments(index + 1)[0])):
            message = "vectors, and structs that hold them, need not have the same alignment in the other language"
            draft.warn("layout", message, tokens[index].start, "write the number")


def _records(tree: Tree) -> Iterator[tuple[str, Node]]:
    """One with no name of its own goes by that of its typedef."""
    for node in tree.by_id.values():
        if node.kind in _RECORDS and node.name and node["completeDefinition"]:
            yield node.name, node
        elif node.kind == "TypedefDecl" and not types.parse(node.type).declarator:
            named = (tree.by_id.get(part["decl"].id) for part in node.walk() if part["decl"])
            yield from ((node.name, record) for record in named if record and record.members and not record.name)


def _is_filled_by_host(node: Node) -> bool:
    if node.kind == "ParmVarDecl" and node.parent:
        return any(child.kind.endswith(("KernelAttr", "CUDAGlobalAttr")) for child in node.parent.children)
    return node.kind == "VarDecl" and node.parent is not None and node.parent.kind == "TranslationUnitDecl"


def _seen_as_bytes(node: Node) -> Iterator[str]:
    if node.kind == "UnaryExprOrTypeTraitExpr":
        yield node["argType"]["qualType"] if node["argType"] else node.children[0].type
    elif node["castKind"] in ("BitCast", "PointerToIntegral"):
        yield from (node.type, node.children[0].type)
    elif node["tagUsed"] == "union":
        yield from (member.type for member in node.members)
    elif node.kind == "VarDecl" and node["storageClass"] == "extern":  # The host gives the size of dynamic memory.
        yield node.type


def _reached(tree: Tree, records: Mapping[str, Node], texts: list[str]) -> set[str]:
    """The names of those types, and of the types of their fields."""
    aliases = {node.name: node.type for node in tree.by_id.values() if node.kind == "TypedefDecl"}
    found: set[str] = set()
    while texts:
        if (name := types.parse(texts.pop()).base) not in found:
            found.add(name)
            texts += [member.type for member in records[name].members] if name in records else []
            texts += [aliases[name]] if name in aliases else []
    return found
