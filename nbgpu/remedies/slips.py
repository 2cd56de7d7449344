"""Small mistakes in guards and loops. Each is proposed only where the values at the fault point to it."""

from __future__ import annotations

from collections.abc import Iterator

from nbgpu.remedies import edits
from nbgpu.remedies.case import Case, Edit
from nbgpu.remedies.coordinates import Limits, coordinates, varying
from nbgpu.remedies.guards import comparisons
from nbgpu.remedies.model.arithmetic import is_equal
from nbgpu.remedies.model.trace import Access
from nbgpu.remedies.model.tree import Node

Proposal = tuple[str, Edit]
"""The fact, and the remedy."""

_STRICTER = {"<=": "<", ">=": ">", ">": ">=", "<": "<="}


def off_by_one(case: Case, access: Access) -> Iterator[Proposal]:
    """A guard or a loop that lets the array's length itself through."""
    code, new, facts = case.code, {}, []
    related = {each.node: each for each in case.trace.strays if each.guards[: len(access.guards)] == access.guards}
    extents = {part.extent for each in [access, *related.values()] for part in coordinates(case, each)}
    extents |= {access.memory.count, *Limits(case, access.frames[-1]).arguments.values()}
    for node, operator, guard in comparisons(access):
        low, high = node.parts if operator[0] == "<" else node.parts[::-1]
        limit = case.number(access, high)
        if limit is None or not case.is_fixed(access.frames[-1], high) or operator[0] not in "<>":
            continue
        if len(operator) == 2 and node.is_written and (limit in extents or (limit + 1 in extents and limit > 2)):
            left, right = map(code.quote, node.parts)
            new[node] = f"{left} {_STRICTER[node.text]} {right}"
        elif len(operator) == 1 and high.is_a("binary", "+") and high.parts[1].text == "1" and limit - 1 in extents:
            new[high], limit = code.quote(high.parts[0]), limit - 1
        else:
            continue
        facts.append(
            f"`{code.quote(guard.condition if guard.owner.text == 'range' else node)}` "
            f"lets `{code.quote(low)}` reach {limit}"
        )
        first = loop_start(guard.owner)
        used = case.trace.touched(access.memory)
        if first and first.is_a("number", "1") and used is not None and 0 not in used:
            yield from _from_zero(case, guard.owner, first, new, facts[-1])
    if new and all(node.is_written for node in new):
        yield f"{facts[0]}, one too far", edits.change(case, new)


def loop_start(loop: Node) -> Node | None:
    if loop.kind != "loop":
        return None
    setting = next((node for node in loop.parts[0].walk() if node.kind in ("declare", "assign")), None)
    return setting and setting.parts[setting.kind == "assign"]


def _head(loop: Node) -> Node:
    """From the start of a `for` to its condition, or a `range(...)`."""
    return Node("unknown", start=loop.parts[0].start, end=loop.parts[1].end)


def _from_zero(case: Case, loop: Node, first: Node, new: dict[Node, str], fact: str) -> Iterator[Proposal]:
    own = {node: text for node, text in new.items() if _head(loop).holds(node)}
    yield f"indices start at 0, and {fact}", edits.change_inside(case, _head(loop), {first: "0", **own})


def loop_starts(case: Case, access: Access) -> Iterator[Proposal]:
    """A loop that counts down from the length, or halves from the whole."""
    for loop in (guard.owner for guard in access.guards if guard.owner.kind == "loop"):
        first, (_, test, step, body) = loop_start(loop), loop.parts
        steps = [step] if first else [node for node in body.walk() if node.kind == "assign"]
        step = next((node for node in steps if node.parts and node.parts[0].text in test.names()), step)
        if first is None and step.parts and (counter := access.frames[-1].variables.get(step.parts[0].text)):
            first = next((node for node in counter.sources if node.end <= loop.start and node.is_written), None)
        value = case.number(access, first) if first and first.is_written and step.kind == "assign" else None
        if first is None or value not in {part.extent for part in coordinates(case, access)}:
            continue
        text, name = edits.operand(case.code.quote(first)), case.code.quote(step.parts[0])
        if step.text[0] in "/>":
            yield (
                f"`{name}` starts at {value}, the whole length",
                _at_start(case, first, f"{text} {case.dialect.division} 2"),
            )
        elif test.text[0] == ">" and test.text != ">=" and loop.text != "range" and test.parts[1].text == "0":
            new = {first: f"{text} - 1", test: f"{name} >= 0"}
            yield f"`{name}` starts at {value}, one past the last index", edits.change_inside(case, _head(loop), new)
        elif test.text[0] == ">":
            yield f"`{name}` starts at {value}, one past the last index", _at_start(case, first, f"{text} - 1")


def _at_start(case: Case, first: Node, text: str) -> Edit:
    settings = (node for body in case.bodies for node in body.walk() if node.kind in ("declare", "assign"))
    whole = next(node for node in settings if first in node.parts)
    return edits.change_inside(case, whole, {first: text})


def stepped_over(case: Case, access: Access) -> Iterator[Proposal]:
    for node, operator, guard in comparisons(access):
        if operator == "!=" and guard.owner.kind == "loop" and node.is_written:
            left, right = map(case.code.quote, node.parts)
            yield f"`{left}` steps over `{right}` and goes on", edits.change(case, {node: f"{left} < {right}"})


def inverted(case: Case, access: Access) -> Iterator[Proposal]:
    """A guard that lets only the threads beyond the end through."""
    for node, operator, guard in comparisons(access) if (access.outside == access.mask).all() else ():
        if operator[0] in "<>" and node.is_written and guard.owner.kind == "if":
            left, right = map(case.code.quote, node.parts)
            wanted = ("<" if guard.holds else ">=") if operator[0] == ">" else (">" if guard.holds else "<=")
            fact = f"`{case.code.quote(node)}` lets only the threads beyond the end get here"
            yield fact, edits.change(case, {node: f"{left} {wanted} {right}"})


def wrong_joint(case: Case, access: Access) -> Iterator[Proposal]:
    """`||` where both must hold, and `&&` where either should turn a thread away."""
    for condition, holds, *_ in access.guards:
        parts = condition.operands("||" if holds else "&&")
        if len(parts) > 1 and condition.is_written and all(part.is_written for part in parts):
            joint = case.dialect.conjunction if holds else case.dialect.disjunction
            fact = f"`{case.code.quote(condition)}` lets a thread through that is outside in only one direction"
            yield fact, edits.change(case, {condition: joint.join(map(case.code.quote, parts))})


def global_index_in_shared(case: Case, access: Access) -> Iterator[Proposal]:
    if not access.memory.is_shared:
        return
    frame = access.frames[-1]
    names: dict[str, str] = {}
    for leaf in varying(case, frame, access.node):
        for axis in "xyz":
            if _equal(case, access, leaf, case.dialect.position("global", axis)) and f"block.{axis}" in case.positions(
                access.sources
            ):
                local = case.dialect.position("thread", axis)
                own = (name for name in frame.variables if name != leaf.text and _equal(case, access, name, local))
                names.setdefault(case.code.quote(leaf), next(own, local))
    nodes = [each.node for each in case.trace.strays if each.memory.is_shared and each.node.is_written]
    new = {node: edits.renamed(case.code.quote(node), names) for node in nodes} if names else {}
    new = {node: text for node, text in new.items() if text != case.code.quote(node)}
    if new:
        fact = (
            f"each block has its own `{access.memory.name}`, and `{next(iter(names))}` counts through the whole launch"
        )
        yield fact, edits.change(case, new)


def _equal(case: Case, access: Access, first: Node | str, second: str) -> bool:
    return is_equal(*(case.numbers(access.frames[-1], each) for each in (first, second)))
