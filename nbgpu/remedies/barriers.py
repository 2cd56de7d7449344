"""Where a kernel needs barriers, and what to do with those that only some threads reach."""

from __future__ import annotations

import bisect
import functools
import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nbgpu.remedies import conflicts, edits, guards
from nbgpu.remedies.case import Advice, Case, Edit
from nbgpu.remedies.model.trace import Access, Guard, Memory, Point, Trace
from nbgpu.remedies.model.tree import Node

_MOST_BARRIERS = 4
_MOST_PLACES = 24


class _Place(NamedTuple):
    """After a statement."""

    point: Point
    times: list[int]
    branch: Node | None
    """An `if` that has to be ended here and opened again, since not all threads are in it."""


class Plan(NamedTuple):
    places: list[_Place]
    barrier: str
    is_complete: bool
    """It orders all accesses, and not only the suspect's."""


class _Need(NamedTuple):
    before: int
    after: int
    memory: Memory


def is_whole(trace: Trace, point: Point) -> bool:
    """All threads of a block come to it, or none; but for those that have returned."""
    return point.is_certain and not trace.splits_a_block(point.mask, point.alive)


def divergent(trace: Trace) -> list[Point]:
    """The first visit that splits a block, of each barrier that has one."""
    found = [point for point in trace.barriers if trace.splits_a_block(point.mask, point.alive) or not point.is_certain]
    return list({point.node: point for point in reversed(found)}.values())[::-1]


def needs(trace: Trace, suspect: Memory | None) -> list[_Need]:
    """The pairs of accesses that no barrier for the whole block lies between."""
    broken = {point.node for point in divergent(trace)}
    times = [
        time
        for time, event in enumerate(trace.events)
        if isinstance(event, Point) and event.is_barrier and event.node not in broken
    ]
    return [
        _Need(before, after, memory)
        for memory in trace.memories
        for before, after in conflicts.within_blocks(
            trace, memory, memory == suspect or (bool(broken) and memory.is_shared)
        )
        if not _lies_between(times, before, after)
    ]


def _lies_between(times: Sequence[int], before: int, after: int) -> bool:
    return bisect.bisect(times, before) < bisect.bisect(times, after)


def plan(case: Case, trace: Trace, suspect: Memory | None) -> Plan | None:
    """The fewest barriers that order what a barrier can. None if there is something on `suspect` that none can."""
    places, wanted = _places(trace), needs(trace, suspect)
    covers = [sum(_lies_between(place.times, *need[:2]) << bit for bit, need in enumerate(wanted)) for place in places]
    reachable = functools.reduce(operator.or_, covers, 0)
    if any(need.memory == suspect and not reachable >> bit & 1 for bit, need in enumerate(wanted)):
        return None
    best: dict[int, _Place] = {}
    for cover, place in sorted(zip(covers, places, strict=True), key=lambda pair: _cost(pair[1])):
        best.setdefault(cover, place)
    for count in range(_MOST_BARRIERS + 1):
        for chosen in itertools.combinations([cover for cover in best if cover][:_MOST_PLACES], count):
            if functools.reduce(operator.or_, chosen, 0) == reachable:
                memories = [need.memory for bit, need in enumerate(wanted) if reachable >> bit & 1]
                ordered = sorted((best[cover] for cover in chosen), key=lambda place: place.point.node.end)
                return Plan(ordered, case.dialect.barrier(*memories), reachable + 1 == 1 << len(wanted))
    return None


def _cost(place: _Place) -> tuple[bool, bool, int, bool, int]:
    """The least to edit, in the fewest loops, and straight after an access."""
    statement, path = place.point.node, place.point.path
    loops, is_bare = sum(node.kind == "loop" for node in path), all(node.kind != "index" for node in statement.walk())
    return place.branch is not None, not path[-1].text, loops, is_bare, place.times[0]


def _places(trace: Trace) -> list[_Place]:
    visits: dict[Node, list[tuple[int, Point]]] = {}
    for time, event in enumerate(trace.events):
        if isinstance(event, Point) and not event.is_barrier and event.node.is_written:
            visits.setdefault(event.node, []).append((time, event))
    whole = {node for node, own in visits.items() if all(is_whole(trace, point) for _, point in own)}
    found = []
    for node, own in visits.items():
        times, point = [time for time, _ in own], own[0][1]
        branch = point.path[-2] if len(point.path) > 1 else node
        if node in whole:
            found.append(_Place(point, times, None))
        elif (
            branch.kind == "if" and branch in whole and len(branch.parts) == 2 and node is not point.path[-1].parts[-1]
        ):
            changed = {each.parts[0].text for each in branch.parts[1].walk() if each.kind == "assign"}
            if not changed & branch.parts[0].names() and point.is_certain:
                found.append(_Place(point, times, branch))
    return found


def inserted(case: Case, plan: Plan) -> Edit:
    places, barrier, _ = plan
    plain = [place for place in places if not place.branch and place.point.path[-1].text]
    found = [Edit(f"put `{barrier}` {edits.listed(_where(case, place) for place in plain)}")] if plain else []
    for place in places:
        statement = place.point.node
        if place.branch:
            again = case.dialect.guard_form.format(case.code.quote(place.branch.parts[0]))
            ending = f"end {edits.title(case, place.branch)} {edits.beside(case, 'after', statement)}"
            found.append(Edit(f"{ending}, put `{barrier}` there, and go on under a new `{again}`{_crossing(place)}"))
        elif not place.point.path[-1].text:
            found.append(edits.put(case, barrier, "after", statement, place.point.path[-1]))
    return edits.together(found)


def _where(case: Case, place: _Place) -> str:
    statement, path = place.point.node, place.point.path
    is_last = len(path) > 1 and path[-2].kind == "loop" and statement is path[-1].parts[-1]
    return edits.beside(case, "after", statement) + " (so that it ends each pass of the loop)" * is_last


def _crossing(place: _Place) -> str:
    """C's variables end with their block."""
    parts = place.point.path[-1].parts
    end = parts.index(place.point.node) + 1
    used = {name for node in parts[end:] for name in node.names()}
    names = [
        f"`{node.text}`" for each in parts[:end] for node in each.parts if node.kind == "declare" and node.text in used
    ]
    return f", with {edits.listed(names)} declared ahead of both" if names else ""


def splitting_guard(case: Case, point: Point) -> Guard | None:
    """The outermost branch or loop around a barrier that not all threads of a block take alike."""
    ends = {event.node: event for event in case.trace.events if isinstance(event, Point) and not event.is_barrier}
    split = {event.node for event in case.trace.events if isinstance(event, Point) and not is_whole(case.trace, event)}
    for guard in point.guards:
        inside = [each for part in guard.owner.parts[1:] if part.kind == "block" for each in part.parts if each in ends]
        if guard.is_exit and guard.owner.parts[1].parts[-1].kind != "return":
            return guard
        if not guard.is_exit and split.intersection(inside[:1] + inside[-1:]) and inside[0] in split:
            return guard
    return None


def for_divergence(case: Case) -> Advice | None:
    """For all barriers that only some threads reach."""
    points = divergent(case.trace)
    guard = splitting_guard(case, points[0]) if points else None
    return guard and Advice(_for_guard(case, points, guard))


def _for_guard(case: Case, points: list[Point], guard: Guard) -> str:
    nodes, condition = [point.node for point in points], case.code.quote(guard.condition)
    if guard.owner.kind == "loop" or guard.is_exit:
        fact = f"the threads of a block do not make the same passes of the loop, as `{condition}` differs among them"
    else:
        fact = f"`{condition}` holds in only some threads of a block, and a barrier needs them all"
    found = plan(case, case.trace, None)
    if found and found.is_complete and found.places:
        return f"{fact}; {_moved(case, nodes, found)}"
    if found and found.is_complete and not case.trace.has_gaps:
        return f"{fact}; no thread uses here what another wrote, so {edits.delete(case, *nodes).words}"
    if guard.owner.kind == "loop" or guard.is_exit:
        return (
            f"{fact}; loop on a condition that is the same for the whole block, and guard the work inside with an `if`"
        )
    return f"{fact}; move the barrier out of {edits.title(case, guard.owner)}"


def _moved(case: Case, old: list[Node], new: Plan) -> str:
    """One barrier that only leaves its `if` is told as that."""
    first, *rest = new.places
    if rest or len(old) > 1 or not first.point.path[-1].text:
        return edits.together([edits.delete(case, *old), inserted(case, new)]).words
    parts = first.point.path[-1].parts
    if first.branch and old[0] in parts and abs(parts.index(old[0]) - parts.index(first.point.node)) <= 1:
        again = case.dialect.guard_form.format(case.code.quote(first.branch.parts[0]))
        words = f"end {edits.title(case, first.branch)} before the barrier at {edits.lines(case, old[0])}"
        return f"{words}, and go on under a new `{again}` after it{_crossing(first)}"
    if first.branch:
        return edits.together([edits.delete(case, *old), inserted(case, new)]).words
    return f"move `{case.code.quote(old[0])}` from {edits.lines(case, old[0])} to {_where(case, first)}"


def for_early_return(case: Case) -> str:
    """Threads return ahead of a barrier. They must stay, and skip only what they have no elements for."""
    point = next((point for point in case.trace.barriers if case.trace.splits_a_block(point.alive)), None)
    exits = [guard for guard in point.guards if guard.is_exit] if point else []
    if point is None or len(exits) != 1 or len(exits[0].owner.parts) > 2 or len(exits[0].owner.parts[1].parts) > 1:
        return ""
    guard, removal = exits[0], edits.delete(case, exits[0].owner)
    trial = case.tried(removal)
    if trial is None:
        return ""
    steps = [removal, *_for_those_who_stay(case, trial, point, guards.negated(case, guard.condition))]
    mended = case.tried(edits.together(steps))
    return edits.together(steps).words if mended and not mended.strays and len(steps) <= 5 else ""


def _for_those_who_stay(case: Case, trial: Trace, point: Point, condition: str) -> Iterator[Edit]:
    found: dict[Node, list[Access]] = {}
    for access in trial.accesses:
        is_new = access.kind != "read" or access.outside.any()
        if access.memory.space == "global" and is_new and (access.mask & ~point.alive).any():
            found.setdefault(access.statement, []).append(access)
    for accesses in found.values():
        writes = [access for access in accesses if access.kind != "read"]
        for access in writes[:1] or {access.node: access for access in accesses}.values():
            yield guards.around(case, condition, access)


def read_first(case: Case, write: Access) -> Iterator[Edit]:
    """For a statement that reads what other threads overwrite in that same statement."""
    statement, path, code = write.statement, write.frames[-1].path, case.code
    if statement.kind != "do" or not statement.parts[0].is_written or statement.parts[0].kind != "assign":
        return
    source, text = statement.parts[0].parts[1], code.quote(statement.parts[0].parts[1])
    anchor, block, whole = statement, path[-2], {place.point.node for place in _places(case.trace) if not place.branch}
    if (
        anchor not in whole
        and len(path) > 3
        and path[-3].kind == "if"
        and len(block.parts) == 1
        and block is path[-3].parts[1]
    ):
        anchor, block = path[-3], path[-4]
        text = case.dialect.choice_form.format(condition=code.quote(anchor.parts[0]), value=text)
    if anchor in whole and source.is_written:
        name = next(name for name in ("value", "read_value", "value_read") if name not in path[0].names())
        declared = name if code.is_python else f"{write.memory.type} {name}"
        ahead = edits.put(case, f"{declared} = {text}; {case.dialect.barrier(write.memory)}", "before", anchor, block)
        yield edits.together([edits.change_inside(case, statement.parts[0], {source: name}), ahead])
