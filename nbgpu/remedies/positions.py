"""Mistakes in how a thread finds its own place in the launch."""

from __future__ import annotations

import math
from collections.abc import Iterator

from nbgpu.remedies import edits
from nbgpu.remedies.case import Case, Edit
from nbgpu.remedies.coordinates import definition
from nbgpu.remedies.model.arithmetic import is_equal
from nbgpu.remedies.model.trace import Access
from nbgpu.remedies.model.tree import Node
from nbgpu.remedies.slips import Proposal, loop_start


def formulas(case: Case, access: Access) -> Iterator[Proposal]:
    """The usual formula, in place of each that goes into the index and has another value."""
    found: dict[Node, tuple[Node, list[str]]] = {}
    for source in sorted(access.sources, key=lambda node: node.start):
        for node, parent in _formulas_in(case, access, source, None):
            if source.is_written and node.is_written and (texts := _usual(case, access, node)):
                needs_brackets = (
                    parent is not None and parent.kind in ("binary", "unary", "cast") and parent.text != "+"
                )
                found[node] = source, [edits.operand(text) if needs_brackets else text for text in texts]
    # Of two formulas with one axis, the later is more likely the one that was copied and not changed.
    singles = [(node, source, texts[0]) for node, (source, texts) in reversed(found.items())]
    singles += [(node, source, text) for node, (source, texts) in reversed(found.items()) for text in texts[1:]]
    for node, source, text in singles:
        yield _fact(case, access, node), _edit(case, source, node, text)
    if len(found) > 1:
        firsts = [_edit(case, source, node, texts[0]) for node, (source, texts) in found.items()]
        yield _fact(case, access, next(iter(found))), edits.together(firsts)
    yield from _local_index_in_global(case, access)


def _edit(case: Case, source: Node, node: Node, text: str) -> Edit:
    """The same formula is mended wherever an index has it."""
    if source.kind != "index":
        is_repeated = case.code.quote(node) in case.code.before(node) + case.code.after(node)
        owners = (part for body in case.bodies for part in body.walk() if part.kind in ("declare", "assign"))
        whole = next((owner for owner in owners if source in owner.parts and is_repeated), None)
        return edits.change_inside(case, whole, {node: text}) if whole else edits.change(case, {node: text})
    old = case.code.quote(node)
    indices = [each.node for each in case.trace.accesses if each.memory.space == "global" and each.node.is_written]
    new = {index: case.code.quote(index).replace(old, text) for index in indices if old in case.code.quote(index)}
    return edits.change(case, new or {node: text})


def _formulas_in(case: Case, access: Access, node: Node, parent: Node | None) -> Iterator[tuple[Node, Node | None]]:
    if node.kind != "name" and _positions(case, access, node):
        yield node, parent
    else:
        for part in node.parts:
            yield from _formulas_in(case, access, part, node)


def _positions(case: Case, access: Access, node: Node) -> set[str]:
    """Those of an expression that has nothing else, but for a constant in place of the block's size."""
    node = definition(case, access, node)
    if node.kind == "position":
        return {node.text}
    if not node.is_a("binary", "+", "*"):
        return set()
    left, right = (_positions(case, access, part) for part in node.parts)
    is_scaled = node.text == "*" and {name[:-2] for name in left | right} == {"block"}
    is_constant = any(
        case.is_fixed(access.frames[-1], part) and not part.names() & case.launch.arguments.keys()
        for part in node.parts
    )
    return left | right if (left and right) or (is_scaled and is_constant) else set()


def _usual(case: Case, access: Access, node: Node) -> list[str]:
    names, launch = _positions(case, access, node), case.launch
    kinds = {name[:-2] for name in names}
    what = "global_size" if all("size" in kind for kind in kinds) else "global"
    if kinds == {"block"} and any(name.startswith("thread") for name in case.positions(case.bodies)):
        return []
    if (
        sorted(name[:-2] for name in names) == ["block", "thread"]
        and len(node.operands("+")) == 2
        and any(part.text == "*" for part in node.parts)
    ):
        block, thread = sorted(names)  # With a constant for the size. A transposition crosses the axes on purpose.
        size = case.dialect.position("block_size", thread[-1])
        text = f"{case.dialect.position('block', block[-1])} * {size} + {case.dialect.position('thread', thread[-1])}"
        if not is_equal(case.numbers(access.frames[-1], node), case.numbers(access.frames[-1], text)):
            return [text]
    own = sorted({name[-1] for name in names}, key=lambda axis: f"thread.{axis}" not in names)
    unused = {name[-1] for name in case.positions(access.sources)} ^ set("xyz")
    axes = [
        *own,
        *(
            axis
            for number, axis in enumerate("xyz")
            if axis in unused and launch.grid[number] * launch.block[number] > 1
        ),
    ]
    values, texts = case.numbers(access.frames[-1], node), [case.dialect.position(what, axis) for axis in axes]
    return [text for text in texts if not is_equal(values, case.numbers(access.frames[-1], text))]


def _fact(case: Case, access: Access, node: Node) -> str:
    kinds, text = {name[:-2] for name in _positions(case, access, node)}, f"`{case.code.quote(node)}`"
    if all("size" in kind for kind in kinds):
        return f"{text} is {case.number(access, node)}, but the launch has {case.launch.threads} threads to step over"
    if kinds == {"thread"}:
        return (
            f"{text} starts again at 0 in each block, so all {math.prod(case.launch.grid)} blocks use the same elements"
        )
    if kinds == {"block"}:
        return f"{text} is the same in all threads of a block"
    return f"{text} does not give each thread its own place in the launch"


def _local_index_in_global(case: Case, access: Access) -> Iterator[Proposal]:
    """`out[t]`, where `t` must stay as it is for a shared array."""
    frame = access.frames[-1]
    for subscript in (axis.node for axis in access.pointer.axes if axis.node.is_written):
        for axis in "xyz":
            if _positions(case, access, subscript) == {f"thread.{axis}"} and access.node.is_written:
                usual = case.dialect.position("global", axis)
                own = (
                    name for name in frame.variables if is_equal(case.numbers(frame, name), case.numbers(frame, usual))
                )
                text = next(own, usual)
                yield _fact(case, access, subscript), _edit(case, access.node, subscript, text)


def strides(case: Case, access: Access) -> Iterator[Proposal]:
    """A loop whose passes every thread makes, where they were to be shared out."""
    position, size = (case.dialect.position(what, "x") for what in ("global", "global_size"))
    for loop in (guard.owner for guard in access.guards if guard.owner.kind == "loop"):
        start, test, step, _ = loop.parts
        first = loop_start(loop)
        if first is None or step.kind != "assign" or step.text[0] != "+" or case.number(access, step.parts[1]) != 1:
            continue
        is_from_zero = first.is_a("number", "0") and not case.positions(access.sources)
        if first not in access.sources or not (
            is_from_zero or is_equal(*(case.numbers(access.frames[-1], each) for each in (first, position)))
        ):
            continue
        text, name = position if is_from_zero else case.code.quote(first), step.parts[0].text
        stepping = Node("assign", "+=", [step.parts[0], case.code.parse(size, step)])
        if loop.text == "range":
            new = f"range({text}, {case.code.quote(test.parts[1])}, {size})"
            words = f"change `{case.code.quote(test)}` to `{new}` at {edits.lines(case, loop)}"
        else:
            head = Node("unknown", start=start.start, end=step.end)
            words = edits.change_inside(case, head, {first: text, step: f"{name} += {size}"}).words
        edit = Edit(words, {first.key: case.code.parse(text, first), step.key: stepping})
        yield f"each thread goes through {'all' if is_from_zero else 'the rest'} of the loop by itself", edit


def swapped_launch(case: Case, access: Access) -> Iterator[Proposal]:
    grid, block = case.launch.grid, case.launch.block
    if grid[0] * block[0] != grid[1] * block[1] > 1 and access.memory.space == "global":
        fact = "x and y look swapped in the launch: x comes first"
        for shape in dict.fromkeys([(block[1], block[0], block[2]), block]):
            yield fact, edits.relaunch(case, (grid[1], grid[0], grid[2]), shape)


def unused_axes(case: Case) -> Iterator[Proposal]:
    """A launch in more dimensions than the kernel looks at."""
    grid, block, used = case.launch.grid, case.launch.block, {name[-1] for name in case.positions(case.bodies)}
    if used == {"x"} and (extra := case.launch.threads // (grid[0] * block[0])) > 1:
        fact = (
            f"the kernel looks only at x, so {extra} threads that differ in "
            f"{'z' if grid[1] * block[1] == 1 else 'y'} do the same"
        )
        yield fact, edits.relaunch(case, (math.prod(grid), 1, 1), (math.prod(block), 1, 1))
        yield fact, edits.relaunch(case, (grid[0], 1, 1), (block[0], 1, 1))
