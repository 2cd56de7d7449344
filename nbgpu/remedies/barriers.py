"""Where a kernel needs barriers."""

from __future__ import annotations

import bisect
import functools
import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nbgpu.remedies import conflicts, edits
from nbgpu.remedies.case import Case, Edit
from nbgpu.remedies.model.trace import Access, Memory, Point, Trace
from nbgpu.remedies.model.tree import Node

_MOST_BARRIERS = 4
_MOST_PLACES = 24


class Place(NamedTuple):
    """After a statement."""

    point: Point
    times: list[int]
    branch: Node | None
    """An `if` that has to be ended here and opened again, since not all threads are in it."""


class Plan(NamedTuple):
    places: list[Place]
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
    usual = [place for place in places if not _starts_a_pass(place)]
    return _cover(case, usual, wanted, suspect) or _cover(case, places, wanted, suspect)


def _starts_a_pass(place: Place) -> bool:
    return place.point.node is place.point.path[-1]


def _cover(case: Case, places: list[Place], wanted: list[_Need], suspect: Memory | None) -> Plan | None:
    covers = [sum(_lies_between(place.times, *need[:2]) << bit for bit, need in enumerate(wanted)) for place in places]
    reachable = functools.reduce(operator.or_, covers, 0)
    if any(need.memory == suspect and not reachable >> bit & 1 for bit, need in enumerate(wanted)):
        return None
    best: dict[int, Place] = {}
    for cover, place in sorted(zip(covers, places, strict=True), key=lambda pair: _cost(pair[1])):
        best.setdefault(cover, place)
    for count in range(_MOST_BARRIERS + 1):
        for chosen in itertools.combinations([cover for cover in best if cover][:_MOST_PLACES], count):
            if functools.reduce(operator.or_, chosen, 0) == reachable:
                memories = [need.memory for bit, need in enumerate(wanted) if reachable >> bit & 1]
                ordered = sorted((best[cover] for cover in chosen), key=lambda place: place.point.node.end)
                return Plan(ordered, case.dialect.barrier(*memories), reachable + 1 == 1 << len(wanted))
    return None


def _cost(place: Place) -> tuple[bool, bool, int, bool, int]:
    """The least to edit, in the fewest loops, and straight after an access."""
    statement, path = place.point.node, place.point.path
    loops, is_bare = sum(node.kind == "loop" for node in path), all(node.kind != "index" for node in statement.walk())
    return place.branch is not None, not path[-1].text, loops, is_bare, place.times[0]


def _places(trace: Trace) -> list[Place]:
    visits: dict[Node, list[tuple[int, Point]]] = {}
    for time, event in enumerate(trace.events):
        if isinstance(event, Point) and not event.is_barrier and event.node.is_written:
            visits.setdefault(event.node, []).append((time, event))
    whole = {node for node, own in visits.items() if all(is_whole(trace, point) for _, point in own)}
    found = []
    for node, own in visits.items():
        times, point = [time for time, _ in own], own[0][1]
        branch = point.path[-2] if len(point.path) > 1 else node
        if node is point.path[-1] and not (node.text and node.parts and node in whole):
            continue
        if node in whole:
            found.append(Place(point, times, None))
        elif (
            branch.kind == "if" and branch in whole and len(branch.parts) == 2 and node is not point.path[-1].parts[-1]
        ):
            changed = {each.parts[0].text for each in branch.parts[1].walk() if each.kind == "assign"}
            if not changed & branch.parts[0].names() and point.is_certain:
                found.append(Place(point, times, branch))
    return found


def inserted(case: Case, plan: Plan) -> Edit:
    places, barrier, _ = plan
    plain = [place for place in places if not place.branch and place.point.path[-1].text]
    found = [Edit(f"put `{barrier}` {edits.listed(where(case, place) for place in plain)}")] if plain else []
    for place in places:
        statement = place.point.node
        if place.branch:
            again = case.dialect.guard_form.format(case.code.quote(place.branch.parts[0]))
            ending = f"end {edits.title(case, place.branch)} {edits.beside(case, 'after', statement)}"
            found.append(Edit(f"{ending}, put `{barrier}` there, and go on under a new `{again}`{crossing(place)}"))
        elif not place.point.path[-1].text:
            found.append(edits.put(case, barrier, "after", statement, place.point.path[-1]))
    return edits.together(found)


def where(case: Case, place: Place) -> str:
    statement, path = place.point.node, place.point.path
    if _starts_a_pass(place):
        return f"{edits.beside(case, 'before', statement.parts[0])} (so that it starts each pass of the loop)"
    is_last = len(path) > 1 and path[-2].kind == "loop" and statement is path[-1].parts[-1]
    return edits.beside(case, "after", statement) + " (so that it ends each pass of the loop)" * is_last


def crossing(place: Place) -> str:
    """C's variables end with their block."""
    parts = place.point.path[-1].parts
    end = parts.index(place.point.node) + 1
    used = {name for node in parts[end:] for name in node.names()}
    names = [
        f"`{node.text}`" for each in parts[:end] for node in each.parts if node.kind == "declare" and node.text in used
    ]
    return f", with {edits.listed(names)} declared ahead of both" if names else ""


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
    reads = any(source.holds(each.node) for each in case.trace.of(write.memory, "read"))
    if anchor in whole and source.is_written and reads:
        name = next(name for name in ("value", "read_value", "value_read") if name not in path[0].names())
        declared = name if code.is_python else f"{write.memory.type} {name}"
        ahead = edits.put(case, f"{declared} = {text}; {case.dialect.barrier(write.memory)}", "before", anchor, block)
        yield edits.together([edits.change_inside(case, statement.parts[0], {source: name}), ahead])
