"""Chooses the remedy for an access out of bounds. An edit is offered only if the model runs clean with it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator

from nbgpu.remedies import edits, facts, guards, offsets, positions, renamings, sizes, slips
from nbgpu.remedies.case import Advice, Case, Edit
from nbgpu.remedies.conflicts import shares_elements
from nbgpu.remedies.coordinates import Limits
from nbgpu.remedies.model.trace import Access, Trace
from nbgpu.remedies.slips import Proposal


def advise(case: Case, access: Access, thread: int) -> Advice:
    if access.index is None:
        return _from_data(case, access)

    def first(*causes: Callable[[Case, Access], Iterable[Proposal]], exact: bool = False) -> str:
        proposals = (proposal for cause in causes for proposal in cause(case, access))
        passing = (pair for pair in proposals if _mends(case, access, pair[1], exact))
        return next((f"{fact}; {edit.words}" for fact, edit in passing), "")

    def renamed() -> str:
        return renamings.best(case, access, lambda edit: _mends(case, access, edit, exact=True))

    # The narrower a cause, the earlier it comes: a guard would silence nearly any of them.
    help = (
        first(slips.global_index_in_shared)
        or sizes.given_at_launch(case, access, is_last_resort=False)
        or first(offsets.counted_from_one, exact=True)
        or first(slips.off_by_one)
        or next((f"{fact}; {edit.words}" for fact, edit in offsets.mirrored(case, access)), "")
        or first(slips.wrong_joint, slips.inverted, slips.stepped_over, slips.loop_starts, offsets.at_the_ends)
        or first(offsets.centred, offsets.mirrored_inside, positions.swapped_launch, positions.formulas, exact=True)
        or renamed()
        or first(sizes.declared)
        or (access.kind != "read" and sizes.given_at_launch(case, access, is_last_resort=True))
        or sizes.short_array(case, access, is_last_resort=False)
        or _guard(case, access, thread, takes_numbers=False)
        or sizes.short_array(case, access, is_last_resort=True)
        or _guard(case, access, thread, takes_numbers=True)
        or sizes.given_at_launch(case, access, is_last_resort=True)
    )
    return Advice(help, facts.unbraced(case, access)) if help else Advice(notes=facts.values_at(case, access, thread))


def _mends(case: Case, access: Access, edit: Edit, exact: bool = False) -> Trace | None:
    """With `exact`, the edit must also make the kernel fit its arrays: to the last element, with none written twice."""

    def sites(trace: Trace) -> set[object]:
        return {(stray.memory, case.code.line(stray.node.start)) for stray in trace.strays}

    trial, own = case.tried(edit), (access.memory, case.code.line(access.node.start))
    if trial is None or not sites(trial) <= sites(case.trace) - {own} or not trial.of(access.memory):
        return None
    if not exact:
        return trial
    used = trial.touched(access.memory)
    if used is None or access.memory.count - 1 not in used or (trial.is_whole and len(used) < access.memory.count):
        return None
    return trial if _writes_as_much(case.trace, trial) and not shares_elements(trial, access.memory) else None


def _written(trace: Trace) -> int:
    found = (trace.touched(memory, "write", "atomic") for memory in trace.memories if memory.space == "global")
    return sum(len(elements) for elements in found if elements is not None)


def _writes_as_much(before: Trace, after: Trace) -> bool:
    return not before.is_whole or _written(after) >= _written(before)


def _guard(case: Case, access: Access, thread: int, takes_numbers: bool) -> str:
    if takes_numbers and sizes.longer_size(case, access):
        return ""
    for bounds, edit, trial in _guards(case, access, takes_numbers):
        words = edit.words
        if access.node.key in edit.changes:
            words = f"to take 0 where there is no element, {words}{edits.unless_zero_matters(case)}"
        if not all(bound.is_for_extra_threads for bound in bounds) or access.memory.space != "global":
            return f"{facts.at_edge(case, access, thread)}; {words}"
        threads = tuple(blocks * size for blocks, size in zip(case.launch.grid, case.launch.block, strict=True))
        return _swapped_too(case, access, trial) or f"the launch has {sizes.sized(threads)} threads; {words}"
    return ""


def _guards(case: Case, access: Access, takes_numbers: bool) -> Iterator[tuple[list[guards.Bound], Edit, Trace]]:
    """A guard for an edge must leave most of the work: one that shuts it all out mends nothing."""

    def work(trace: Trace) -> int:
        return sum(int(each.mask.sum()) for each in trace.of(access.memory) if access.statement.holds(each.node))

    for bounds, edit in guards.proposals(case, access, takes_numbers):
        trial = _mends(case, access, edit)
        if (trial and all(bound.is_for_extra_threads for bound in bounds)) or (
            trial
            and 4 * work(trial) >= work(case.trace)
            and not (
                access.kind == "write" and access.memory.space == "global" and shares_elements(trial, access.memory)
            )
        ):
            yield bounds, edit, trial


def _swapped_too(case: Case, access: Access, guarded: Trace) -> str:
    """A guard alone would leave a part of the array unwritten, which the launch covers the other way round."""
    for fact, swap in itertools.islice(positions.swapped_launch(case, access), 1):
        other = case.after(swap) if guarded.is_whole else None
        stray = next((each for each in other.trace.strays if each.node is access.node), None) if other else None
        for _, edit, trial in itertools.islice(_guards(other, stray, False), 1) if other and stray else ():
            if _written(trial) > _written(guarded):
                return f"{fact}, and it has threads to spare; {edits.together([swap, edit]).words}"
    return ""


def _from_data(case: Case, access: Access) -> Advice:
    loads = case.loads(access.sources - {access.node})
    if not loads:
        return Advice()
    source, memory = loads[0], access.memory
    fact = f"the index comes from `{case.code.quote(source.node)}`"
    help = f"{fact}, so look at the values in `{source.memory.name}`"
    if len(access.pointer.axes) == 1 and (node := access.pointer.axes[0].node).is_written and memory.count:
        text = case.code.quote(node)
        limit = Limits(case, access.frames[-1]).exactly(memory.count) or memory.count
        condition = f"{text} >= 0{case.dialect.conjunction}{text} < {limit}"
        help += f"; to skip those that do not fit, {guards.around(case, condition, access).words}"
    return Advice(help)
