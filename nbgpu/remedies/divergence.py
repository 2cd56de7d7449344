"""Remedies for a barrier that only some threads of a block reach."""

from __future__ import annotations

from collections.abc import Iterator

from nbgpu.remedies import barriers, edits, guards
from nbgpu.remedies.case import Advice, Case, Edit
from nbgpu.remedies.model.trace import Access, Guard, Mask, Point, Trace
from nbgpu.remedies.model.tree import Node

_MOST_STEPS = 5


def _splitting_guard(case: Case, point: Point) -> Guard | None:
    """The outermost branch or loop around a barrier that not all threads of a block take alike."""
    ends = {event.node: event for event in case.trace.events if isinstance(event, Point) and not event.is_barrier}
    split = {
        event.node
        for event in case.trace.events
        if isinstance(event, Point) and not barriers.is_whole(case.trace, event)
    }
    for guard in point.guards:
        inside = [each for part in guard.owner.parts[1:] if part.kind == "block" for each in part.parts if each in ends]
        if guard.is_exit and guard.owner.parts[1].parts[-1].kind != "return":
            return guard
        if not guard.is_exit and split.intersection(inside[:1] + inside[-1:]) and inside[0] in split:
            return guard
    return None


def advise(case: Case) -> Advice | None:
    """For all barriers that only some threads reach."""
    points = barriers.divergent(case.trace)
    guard = _splitting_guard(case, points[0]) if points else None
    return guard and Advice(_for_guard(case, points, guard))


def _for_guard(case: Case, points: list[Point], guard: Guard) -> str:
    nodes, condition = [point.node for point in points], case.code.quote(guard.condition)
    if not points[0].is_certain:
        fact = f"`{condition}` depends on each thread's own data, and a barrier needs all threads of a block"
    elif guard.owner.kind == "loop" or guard.is_exit:
        fact = f"the threads of a block do not make the same passes of the loop, as `{condition}` differs among them"
    else:
        fact = f"`{condition}` holds in only some threads of a block, and a barrier needs them all"
    found = barriers.plan(case, case.trace, None)
    # An `if` that holds nothing else goes with its barrier.
    nodes = [
        guard.owner if guard.owner.kind == "if" and [part.parts for part in guard.owner.parts[1:]] == [[node]] else node
        for node in nodes
    ]
    if found and found.is_complete and found.places:
        return f"{fact}; {_moved(case, nodes, found)}"
    if found and found.is_complete and not case.trace.has_gaps:
        return f"{fact}; no thread uses here what another wrote, so {edits.delete(case, *nodes).words}"
    if guard.owner.kind == "loop" or guard.is_exit:
        return (
            f"{fact}; loop on a condition that is the same for the whole block, and guard the work inside with an `if`"
        )
    return f"{fact}; {_opened(case, guard, points[0]) or f'move the barrier out of {edits.title(case, guard.owner)}'}"


def _opened(case: Case, guard: Guard, point: Point) -> str:
    """A guard for the extra threads that has barriers deep inside: all must go in, and skip only their own elements."""
    if len(guard.owner.parts) > 2 or not point.is_certain:
        return ""
    words = f"take away {edits.title(case, guard.owner)} but keep what is in it"
    return _with_all_threads(
        case, Edit(words, {guard.owner.key: guard.owner.parts[1]}), point.mask, case.code.quote(guard.condition)
    )


def _moved(case: Case, old: list[Node], new: barriers.Plan) -> str:
    """One barrier that only leaves its `if` is told as that."""
    first, *rest = new.places
    if rest or len(old) > 1 or old[0].kind == "if" or not first.point.path[-1].text:
        return edits.together([edits.delete(case, *old), barriers.inserted(case, new)]).words
    parts = first.point.path[-1].parts
    if first.branch and old[0] in parts and abs(parts.index(old[0]) - parts.index(first.point.node)) <= 1:
        again = case.dialect.guard_form.format(case.code.quote(first.branch.parts[0]))
        words = f"end {edits.title(case, first.branch)} before the barrier at {edits.lines(case, old[0])}"
        return f"{words}, and go on under a new `{again}` after it{barriers.crossing(first)}"
    if first.branch:
        return edits.together([edits.delete(case, *old), barriers.inserted(case, new)]).words
    return f"move `{case.code.quote(old[0])}` from {edits.lines(case, old[0])} to {barriers.where(case, first)}"


def for_early_return(case: Case) -> str:
    """Threads return ahead of a barrier. They must stay, and skip only what they have no elements for."""
    point = next((point for point in case.trace.barriers if case.trace.splits_a_block(point.alive)), None)
    exits = [guard for guard in point.guards if guard.is_exit] if point else []
    if point is None or len(exits) != 1 or len(exits[0].owner.parts) > 2 or len(exits[0].owner.parts[1].parts) > 1:
        return ""
    return _with_all_threads(
        case, edits.delete(case, exits[0].owner), point.alive, guards.negated(case, exits[0].condition)
    )


def _with_all_threads(case: Case, opening: Edit, passed: Mask, condition: str) -> str:
    """`opening` lets in the threads that had not `passed`, which then need guards of their own."""
    trial = case.tried(opening)
    steps = [opening, *_for_those_who_stay(case, trial, passed, condition)] if trial else []
    mended = case.tried(edits.together(steps)) if 0 < len(steps) <= _MOST_STEPS else None
    if mended is None or mended.strays or barriers.divergent(mended):
        return ""
    return edits.together(steps).words + edits.unless_zero_matters(case)


def _for_those_who_stay(case: Case, trial: Trace, passed: Mask, condition: str) -> Iterator[Edit]:
    found: dict[Node, list[Access]] = {}
    for access in trial.accesses:
        is_new = access.kind != "read" or access.outside.any()
        if access.memory.space == "global" and is_new and (access.mask & ~passed).any():
            found.setdefault(access.statement, []).append(access)
    for accesses in found.values():
        writes = [access for access in accesses if access.kind != "read"]
        for access in writes[:1] or {access.node: access for access in accesses}.values():
            yield guards.around(case, condition, access)
