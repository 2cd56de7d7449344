"""The loops of a function as its source writes them."""

from __future__ import annotations

from nbgpu.engine.ir import Block, Function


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
