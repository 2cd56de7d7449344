"""The loops of a function as its source writes them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable

from nbgpu.engine.ir import Block, Builder, Function, fresh, graphs


def loops(function: Function) -> list[list[Block]]:
    """The blocks of each, from its header to the last that branches back there.

    Frontends lay blocks out in source order, so a branch backward closes a loop. Unlike a natural loop, this takes in
    the blocks of a `break` or a `return`, and it needs no single way in.
    """
    numbers = {block.label: number for number, block in enumerate(function.blocks)}
    ends = {
        numbers[label]: number
        for number, block in enumerate(function.blocks)
        for label in block.instructions[-1].labels
        if numbers[label] <= number
    }
    return [function.blocks[start : end + 1] for start, end in ends.items()]


def predecessors(blocks: Iterable[Block]) -> dict[str, list[Block]]:
    """By each label, those of `blocks` that branch to it."""
    sources: dict[str, list[Block]] = defaultdict(list)
    for block in blocks:
        for label in dict.fromkeys(block.instructions[-1].labels):
            sources[label].append(block)
    return sources


def in_order(function: Function) -> list[Block]:
    """The blocks that can be reached, each before those that it leads to, except round a loop."""
    by_label = {block.label: block for block in function.blocks}
    return graphs.reverse_postorder(function.blocks[0], lambda b: map(by_label.__getitem__, b.instructions[-1].labels))


def lay_out(function: Function) -> None:
    """Puts optimised code back in such an order, with one way back to each loop's header.

    The lanes of a warp that are earliest in the code go first, so then they meet again where their paths join.
    """
    order = in_order(function)
    numbers: dict[Block, float] = {block: number for number, block in enumerate(order)}
    sources = predecessors(order)
    nests: dict[Block, list[float]] = defaultdict(list)
    for header in list(order):
        latches = [block for block in sources[header.label] if numbers[block] >= numbers[header]]
        body, pending = {header} if latches else set(), list(latches)
        while pending:
            if (block := pending.pop()) not in body and numbers[block] > numbers[header]:
                body.add(block)
                pending += sources[block.label]
        if len(latches) > 1:
            order.append(latch := _one_latch(header, latches))
            numbers[latch], nests[latch] = math.inf, list(nests[header])
            body.add(latch)
        for block in body:
            nests[block].append(numbers[header])
    function.blocks = sorted(order, key=lambda block: [*nests[block], numbers[block]])


def _one_latch(header: Block, latches: list[Block]) -> Block:
    builder, label, labels = Builder(), fresh(), {block.label for block in latches}
    for phi in (instruction for instruction in header.instructions if instruction.op == "phi"):
        pairs = list(zip(phi.args, phi.labels, strict=True))
        back = [pair for pair in pairs if pair[1] in labels]
        merged = builder.add("phi", phi.type, *(value for value, _ in back), labels=[source for _, source in back])
        pairs = [*(pair for pair in pairs if pair[1] not in labels), (merged, label)]
        phi.args, phi.labels = [value for value, _ in pairs], [source for _, source in pairs]
    builder.branch(header.label)
    for branch in (block.instructions[-1] for block in latches):
        branch.labels = [label if target == header.label else target for target in branch.labels]
    return Block(label, builder.instructions)
