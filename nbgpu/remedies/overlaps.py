"""Remedies for threads that write one element because they share out the work wrongly."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from nbgpu.remedies import conflicts, edits, guards, positions, renamings, slips
from nbgpu.remedies.case import Advice, Case, Edit
from nbgpu.remedies.coordinates import definition
from nbgpu.remedies.model.arithmetic import is_equal
from nbgpu.remedies.model.trace import Access, Trace
from nbgpu.remedies.slips import Proposal


def advise(case: Case, write: Access) -> Advice | None:
    """Of the edits that give each element one writer, it takes that which leaves the fewest unwritten."""
    memory, written = write.memory, case.trace.touched(write.memory, "write")
    if written is None:
        return None
    before, notes = len(written), unwritten(case, write)
    least = before if _is_elementwise(case, write) else before + 1
    proposals = itertools.chain(
        positions.formulas(case, write),
        _per_block(case, write),
        _row_by_row(case, write),
        positions.unused_axes(case),
        positions.strides(case, write),
    )
    best, most = "", least - 1
    for fact, edit in proposals:
        if (count := _covered(case, write, case.tried(edit))) > most:
            best, most = f"{fact}; {edit.words}", count
        if most == memory.count and best:
            break

    def filling(edit: Edit) -> Trace | None:
        trial = case.tried(edit)
        count = _covered(case, write, trial)
        return (
            trial
            if trial and not trial.strays and count > before and (count == memory.count or not trial.is_whole)
            else None
        )

    if best:
        return Advice(best, notes if most > before else ())
    if help := renamings.best(case, write, filling):
        return Advice(help, notes)
    for fact, edit in itertools.chain(slips.off_by_one(case, write), _row_guards(case, write), _halved(case, write)):
        if _covered(case, write, case.tried(edit)) >= before - 1:
            return Advice(f"{fact}; {edit.words}")
    return None


def _covered(case: Case, write: Access, trial: Trace | None) -> int:
    """The elements that a trial writes. -1 if it has not mended the race, or if more than spare threads stray."""
    written = trial.touched(write.memory, "write") if trial else None
    if trial is None or written is None or conflicts.shares_elements(trial, write.memory):
        return -1
    sites = {(stray.memory, stray.node.start) for stray in case.trace.strays}
    new = [stray for stray in trial.strays if (stray.memory, stray.node.start) not in sites]
    spare = trial.launch.threads - math.prod(
        size * (count - 1) + 1 for count, size in zip(*trial.launch[1:3], strict=True)
    )
    return len(written) if all(stray.memory.space == "global" and stray.outside.sum() <= spare for stray in new) else -1


def unwritten(case: Case, write: Access) -> tuple[str, ...]:
    """A sample of the blocks tells as much as all, if the index does not depend on the block."""
    trace, memory, written = case.trace, write.memory, case.trace.touched(write.memory, "write")
    if written is None or memory.space != "global":
        return ()
    count = len(written)
    positions = case.positions(source for each in trace.of(memory, "write") for source in each.sources)
    is_known = trace.is_whole or not (trace.skipped_passes or any(name.startswith("block.") for name in positions))
    fact = f"the launch writes {count} of the {memory.count} elements of `{memory.name}`"
    return (
        (f"{fact}, and nothing writes the other {memory.count - count}",) if is_known and count < memory.count else ()
    )


def _is_elementwise(case: Case, write: Access) -> bool:
    """What is written depends on nothing but the element, so the threads repeat each other and bring no shares."""
    variables = write.frames[-1].variables
    sources = {write.statement}.union(*(variables[name].sources for name in write.statement.names() & variables.keys()))
    reads = case.loads(node for source in sources for node in source.walk())
    used = case.positions(sources.union(*(read.sources for read in reads)))
    return used <= case.positions(write.sources) and not any(read.memory.is_shared for read in reads)


def _row_guards(case: Case, write: Access) -> Iterator[Proposal]:
    for _, edit in guards.proposals(case, write, takes_numbers=False):
        yield "the threads beyond the end of a row land in the next one", edit


def _per_block(case: Case, write: Access) -> Iterator[Proposal]:
    """One thread of each block writes, and the array has an element for each block."""
    blocks, axes = math.prod(case.launch.grid), write.pointer.axes
    is_one_each = write.mask.sum() == len(case.trace.blocks) and write.memory.count >= blocks == case.launch.grid[0]
    if is_one_each and len(axes) == 1 and axes[0].node.is_written and write.node.is_written:
        edit = edits.change_inside(case, write.node, {axes[0].node: case.dialect.position("block", "x")})
        yield f"all {blocks} blocks write one element, and `{write.memory.name}` has one for each", edit


def _row_by_row(case: Case, write: Access) -> Iterator[Proposal]:
    """An index that has both of a thread's coordinates, but not as a row and a column."""
    frame, axes = write.frames[-1], write.pointer.axes
    if len(axes) != 1 or not (index := definition(case, write, axes[0].node)).is_written:
        return
    usual = [case.numbers(frame, case.dialect.position("global", axis)) for axis in "xy"]
    x, y = (
        next((name for name in sorted(index.names()) if is_equal(case.numbers(frame, name), own)), "") for own in usual
    )
    alike = [
        part for part in frame.path[0].walk() if part.is_written and case.code.quote(part) == case.code.quote(index)
    ]
    for _, low, high in guards.upper_limits(write) if x and y and index.names() == {x, y} else ():
        if low.is_a("name", x) and high.is_written:
            text = f"{y} * {edits.operand(case.code.quote(high))} + {x}"
            yield (
                f"`{case.code.quote(index)}` is the same for different threads",
                edits.change(case, dict.fromkeys(alike, text)),
            )


def _halved(case: Case, write: Access) -> Iterator[Proposal]:
    """A swap of mirrored elements, made from both ends."""
    first, *others = case.trace.of(write.memory, "write")
    if len(others) != 1 or first.index is None or others[0].index is None:
        return
    sums = (first.index + others[0].index)[first.mask]
    for node, _, high in guards.upper_limits(write):
        if node.is_written and high.is_written and (sums + 1 == case.number(write, high)).all():
            half = f"{edits.operand(case.code.quote(high))} {case.dialect.division} 2"
            yield "two threads swap each pair, where one should", edits.change_inside(case, node, {high: half})
