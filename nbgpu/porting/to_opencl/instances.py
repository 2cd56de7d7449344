"""Chooses the instances of kernel templates to port, when the caller has named none."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from nbgpu.frontends.unit import Unit
from nbgpu.porting import edits, syntax
from nbgpu.porting.draft import Draft
from nbgpu.porting.syntax import Node

_EXAMPLES = (("float", "16"), ("int", "32"), ("unsigned", "256"), ("float", "1"))


def supply(draft: Draft, unit: Unit) -> bool:
    """Those that the host code launches; failing that, an example. Gives whether every template has one."""
    bare = [] if unit.instance else [node for node in _templates(draft.tree()) if not _instances(node)]
    if not bare:
        return True
    launched: dict[str, list[str]] = {}
    if unit.mentions("<<<|hipLaunchKernel|LaunchKernel"):
        launched = {_name(node): _instances(node) for node in _templates(syntax.parse(unit))}
    known = [f"{_name(node)}<{arguments}>" for node in bare for arguments in launched.get(_name(node), ())]
    if known and not _try(draft, known):
        launched = {}
    for node in (node for node in bare if not launched.get(_name(node))):
        name, offset = _name(node), node.place.expansion
        examples = dict.fromkeys(f"{name}<{', '.join(_example(node, *pair))}>" for pair in _EXAMPLES)
        help = f"port `{node.name}.specialize(...)`, or instantiate the template in the source"
        if chosen := next((example for example in examples if _try(draft, [example])), None):
            message = f"C has no templates, and nothing gives this one its arguments, so the text shows `{chosen}`"
            draft.warn("template", message, offset, f"{help}; the compiled port takes any arguments")
        else:
            draft.manual("template", "C has no templates, and nothing gives this one its arguments", offset, help)
    return not draft.has_failed


def _templates(tree: syntax.Tree) -> list[Node]:
    found = {}
    for node in (node for node in tree.by_id.values() if node.kind == "FunctionTemplateDecl"):
        pattern = next((child for child in node.children if child.kind == "FunctionDecl"), None)
        if pattern and pattern.has("CUDAGlobal") and pattern.body:
            found[node.place.expansion] = node
    return [found[offset] for offset in sorted(found)]


def _name(template: Node) -> str:
    scopes = [node.name for node in template.ancestors() if node.kind == "NamespaceDecl" and node.name]
    return "::".join([*reversed(scopes), template.name])


def _instances(template: Node) -> list[str]:
    """The arguments of each."""
    declared = [child for child in template.children if child.kind.endswith("ParmDecl")]
    found = []
    for function in (child for child in template.children if child.kind == "FunctionDecl"):
        given = [child for child in function.children if child.kind == "TemplateArgument"]
        texts = [node.type or f"({kind.type}){node['value']}" for node, kind in zip(given, declared, strict=False)]
        found += [", ".join(texts)] if texts else []
    return found


def _example(template: Node, type: str, number: str) -> Iterator[str]:
    declared = (child for child in template.children if child.kind.endswith("ParmDecl"))
    for node in itertools.takewhile(lambda node: not node["defaultArg"], declared):
        yield (
            type
            if node.kind == "TemplateTypeParmDecl"
            else "true"
            if node.type == "bool"
            else f"({node.type}){number}".removeprefix("(int)").removeprefix("(unsigned int)")
        )


def _try(draft: Draft, instances: list[str]) -> bool:
    """Taking a kernel's address instantiates it. The first pass drops the line again, as no kernel uses it."""
    before = draft.file
    rows = "".join(
        f"\n__device__ auto instance_{len(before.text)}_{number} = &{instance};"
        for number, instance in enumerate(instances)
    )
    draft.become(edits.joined([before, edits.added(rows + "\n")]))
    if draft.tree().errors:
        draft.become(before)
    return draft.file is not before
