"""Indices that have the right spread, and start in the wrong place."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nbgpu.remedies import edits
from nbgpu.remedies.case import Case
from nbgpu.remedies.coordinates import coordinates, definition, mirror_of
from nbgpu.remedies.model.trace import Access
from nbgpu.remedies.slips import Proposal


def mirrored(case: Case, access: Access) -> Iterator[Proposal]:
    """`n - i`, which runs from n down to 1."""
    for coordinate in coordinates(case, access):
        if node := mirror_of(case, access, coordinate):
            length, index = map(case.code.quote, node.parts)
            fact = f"`{case.code.quote(node)}` reaches {coordinate.extent} when `{index}` is 0, one past the last index"
            alike = [part for part in access.frames[-1].path[0].walk() if part.is_a("binary", "-") and part.is_written]
            alike = [part for part in alike if case.code.quote(part) == case.code.quote(node)]
            yield fact, edits.change(case, dict.fromkeys(alike, f"{length} - 1 - {edits.operand(index)}"))


def counted_from_one(case: Case, access: Access) -> Iterator[Proposal]:
    """A position that runs from 1 to the length."""
    for node, values, _ in access.pointer.axes:
        if (
            node.kind == "name"
            and node.text not in case.counters
            and values is not None
            and values.ndim
            and values.min() == 1
        ):
            uses = [
                each.node
                for each in case.trace.accesses
                if any(axis.node.is_a("name", node.text) for axis in each.pointer.axes)
            ]
            new = {
                use: edits.renamed(case.code.quote(use), {node.text: f"{node.text} - 1"})
                for use in uses
                if use.is_written
            }
            if new:
                yield f"`{node.text}` counts from 1, and indices from 0", edits.change(case, new)


def at_the_ends(case: Case, access: Access) -> Iterator[Proposal]:
    """The length for the last index, by itself or in a clamp; and a remainder that was to wrap around below zero."""
    frame, quote = access.frames[-1], case.code.quote
    for coordinate in (
        each for each in coordinates(case, access) if len(each.terms) == 1 and each.outside(access).any()
    ):
        node = definition(case, access, coordinate.terms[0])
        clamps = [part for part in node.walk() if part.is_a("call", "min", "clamp") and part.is_written]
        for whole, part in [(access.node, node), *((clamp, part) for clamp in clamps for part in clamp.parts)]:
            is_length = case.is_fixed(frame, part) and case.number(access, part) == coordinate.extent
            if is_length and part.is_written and whole.is_written and whole.holds(part) and not quote(part).isdigit():
                fact = f"`{quote(part)}` is the length, and the last index is one less"
                yield fact, edits.change_inside(case, whole, {part: f"{quote(part)} - 1"})
        if node.is_a("binary", "%") and node.is_written and (coordinate.values[access.mask] < 0).any():
            left, right = quote(node.parts[0]), edits.operand(quote(node.parts[1]))
            yield (
                "in C the remainder of a negative number is negative",
                edits.change(case, {node: f"({left} + {right}) % {right}"}),
            )


def mirrored_inside(case: Case, access: Access) -> Iterator[Proposal]:
    """The same in a part of an index, as in `(gridDim.x - blockIdx.x) * blockDim.x`."""
    parts = {
        part for source in access.sources for part in source.walk() if part.is_a("binary", "-") and part.is_written
    }
    for node in sorted(parts, key=lambda part: part.start):
        (length, index), counted = map(case.code.quote, node.parts), case.numbers(access.frames[-1], node.parts[1])
        if (
            counted is not None
            and counted.ndim
            and case.number(access, node.parts[0]) == counted[access.mask].max() + 1
        ):
            fact = f"`{case.code.quote(node)}` runs from `{length}` down to 1, one too high"
            yield fact, edits.change(case, {node: f"{length} - 1 - {edits.operand(index)}"})


def centred(case: Case, access: Access) -> Iterator[Proposal]:
    """A loop from -r to r, over a table that starts at 0."""
    passes = [each for each in case.trace.accesses if each.node is access.node]
    new = {}
    for number, (node, _, extent) in enumerate(access.pointer.axes):
        known = [(each.pointer.axes[number].values, each.mask) for each in passes]
        values = np.concatenate(
            [np.broadcast_to(own, mask.shape)[mask] for own, mask in known if own is not None] or [np.zeros(1)]
        )
        if (
            node.is_a("name", *case.counters, "")
            and node.is_written
            and values.min() < 0
            and np.ptp(values) + 1 == extent
        ):
            new[node] = f"{node.text} + {-values.min()}"
    if new and access.node.is_written:
        yield "the loop starts below zero, and the array at 0", edits.change_inside(case, access.node, new)
