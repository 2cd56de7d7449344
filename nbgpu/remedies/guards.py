"""The guard that an access lacks: its condition, from the coordinates that leave their arrays, and where it goes."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nbgpu.remedies import edits
from nbgpu.remedies.case import Case, Edit
from nbgpu.remedies.coordinates import Coordinate, Limits, coordinates, definition, mirror_of, varying
from nbgpu.remedies.model.arithmetic import is_equal
from nbgpu.remedies.model.trace import Access, Frame, Guard
from nbgpu.remedies.model.tree import COMPARISONS, Node

_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_NOUNS = {"read": "the read", "write": "the write", "atomic": "the update"}


class Bound(NamedTuple):
    """One comparison of a guard."""

    subject: str
    operator: str
    limit: str
    value: int
    is_for_extra_threads: bool = False
    """It only keeps out the threads that the launch has too many of."""

    def __str__(self) -> str:
        return f"{self.subject} {self.operator} {self.limit}"


def comparisons(access: Access) -> Iterator[tuple[Node, str, Guard]]:
    """Those that the threads passed on their way here, each with the operator that holds."""
    for guard in access.guards:
        for node in guard.condition.operands("&&" if guard.holds else "||"):
            if node.is_a("binary", *COMPARISONS):
                yield node, node.text if guard.holds else _OPPOSITES[node.text], guard


def upper_limits(access: Access) -> Iterator[tuple[Node, Node, Node]]:
    """Each comparison that holds something below something else, with the two."""
    for node, operator, _ in comparisons(access):
        if operator[0] in "<>":
            low, high = node.parts if operator[0] == "<" else node.parts[::-1]
            yield node, low, high


def negated(case: Case, condition: Node) -> str:
    code, parts = case.code, condition.operands("||")
    if all(part.is_a("binary", *COMPARISONS) and all(side.is_written for side in part.parts) for part in parts):
        sides = (f"{code.quote(part.parts[0])} {_OPPOSITES[part.text]} {code.quote(part.parts[1])}" for part in parts)
        return case.dialect.conjunction.join(sides)
    if condition.is_a("unary", "!"):
        return code.quote(condition.parts[0])
    return f"{'not ' if code.is_python else '!'}({code.quote(condition)})"


def proposals(case: Case, access: Access, takes_numbers: bool) -> Iterator[tuple[list[Bound], Edit]]:
    """Without `takes_numbers`, only guards whose limits have names."""
    trace, frame = case.trace, access.frames[-1]
    own = [each for each in trace.accesses if each.statement is access.statement]
    bounds = _bounds(case, own, takes_numbers)
    if bounds:
        yield from ((bounds, edit) for edit in _in_place_of_idle_test(case, access, bounds))
    is_free = not trace.barriers and not trace.has_other_syncs
    if is_free and all(bound.is_for_extra_threads for bound in bounds):
        others = [each for each in trace.accesses if len(each.frames) == 1 and each.memory.space == "global"]
        everywhere = [bound for bound in _bounds(case, others, takes_numbers) if bound.is_for_extra_threads]
        everywhere = everywhere or _by_the_launch(case, access)
        is_alone = len({each.frames[0].path[-1] for each in trace.strays}) == 1 and everywhere == bounds
        is_plain = access.statement.kind == "do" and all(node.kind != "loop" for node in frame.path)
        if everywhere and not (is_alone and is_plain and len(access.frames) == 1):
            yield from ((everywhere, edit) for edit in _early_return(case, everywhere))
    if bounds:
        yield from ((bounds, edit) for edit in _around_the_call(case, access, bounds))
        yield bounds, around(case, case.dialect.conjunction.join(map(str, bounds)), access, _NOUNS[access.kind])


def around(case: Case, condition: str, access: Access, subject: str = "") -> Edit:
    """Guards the statement; or only the read, where the statement gives a value to what is used afterwards."""
    statement = access.statement
    writes = [each for each in case.trace.accesses if each.statement is statement and each.kind != "read"]
    updates = statement.kind == "do" and statement.parts[0].text != "="
    is_whole = statement.kind == "do" and (updates or any(not each.memory.is_shared for each in writes))
    if is_whole or access.kind != "read" or any(each.outside.any() for each in writes):
        return edits.guard(case, condition, statement, subject)
    return edits.change(case, {access.node: edits.padded(case, condition, access.node, statement)})


def _around_the_call(case: Case, access: Access, bounds: list[Bound]) -> Iterator[Edit]:
    """For a function's access whose guard can be said in the caller's terms."""
    if len(access.frames) < 2 or (statement := access.frames[-2].path[-1]).kind != "do":
        return
    calls = [(node, case.code.function(node.text, len(node.parts))) for node in statement.walk() if node.kind == "call"]
    own = [(node, found) for node, found in calls if found and found.body is access.frames[-1].path[0]]
    condition = case.dialect.conjunction.join(map(str, bounds))
    if len(own) == 1 and all(part.is_written for part in own[0][0].parts):
        pairs = zip(own[0][1].parameters, own[0][0].parts, strict=False)
        names = {parameter.text: edits.operand(case.code.quote(part)) for parameter, part in pairs}
        if case.code.parse(condition, statement).names() <= {*names, *case.code.constants}:
            yield edits.guard(case, edits.renamed(condition, names), statement)


def _early_return(case: Case, bounds: list[Bound]) -> Iterator[Edit]:
    """Ahead of the first statement that needs it."""
    names = {word for bound in bounds for word in re.findall(r"\w+", str(bound))}
    body = case.trace.accesses[0].frames[0].path[0]
    defining = [
        place
        for place, statement in enumerate(body.parts)
        for node in statement.walk()
        if (node.kind == "declare" and node.text in names) or (node.kind == "assign" and node.parts[0].names() <= names)
    ]
    first = max(defining, default=-1) + 1
    if first < len(body.parts):
        test = case.dialect.disjunction.join(str(each._replace(operator=_OPPOSITES[each.operator])) for each in bounds)
        text = f"{case.dialect.guard_form.format(test)} return{case.dialect.end}"
        yield edits.put(case, text, "before", body.parts[first], body)


def _in_place_of_idle_test(case: Case, access: Access, bounds: list[Bound]) -> Iterator[Edit]:
    """A test that was meant for this and stops no thread, as `threadIdx.x < n`, or `i - 1 >= 0` on an unsigned `i`."""
    for node, operator, guard in comparisons(access) if len(bounds) == 1 else ():
        passed, (left, right) = case.numbers(access.frames[-1], node), map(case.code.quote, node.parts)
        is_idle = passed is not None and (passed == guard.holds).all() and guard.owner.kind != "loop"
        is_idle = is_idle and (bounds[0].is_for_extra_threads or guard.owner.parts[-1].parts == [access.statement])
        is_meant = right == bounds[0].limit if operator[0] == "<" else bounds[0].subject in left
        if is_idle and node.is_written and operator[0] == bounds[0].operator[0] and is_meant:
            bound = bounds[0] if guard.holds else bounds[0]._replace(operator=_OPPOSITES[bounds[0].operator])
            yield edits.change(case, {node: str(bound)})


def _bounds(case: Case, accesses: list[Access], takes_numbers: bool) -> list[Bound]:
    """The tightest on each side of each subject; none at all if one has no words."""
    found: dict[tuple[str, str], Bound] = {}
    sites: dict[Node, list[Access]] = {}
    for access in accesses:
        sites.setdefault(access.node, []).append(access)
    for passes in sites.values():
        strays = [access for access in passes if access.outside.any()]
        for access in dict.fromkeys([passes[0], *strays[:1], *strays[-1:], passes[-1]]):
            taken = frozenset(bound.limit for bound in found.values())
            own = coordinates(case, access)
            for coordinate in own:
                for bound in _for_coordinate(case, access, coordinate, taken | {each.limit for each in own}):
                    known = found.setdefault((bound.subject, bound.operator[0]), bound)
                    if bound.value < known.value if bound.operator == "<" else bound.value > known.value:
                        found[bound.subject, bound.operator[0]] = bound
    bounds = sorted(found.values(), key=lambda bound: ([key[0] for key in found].index(bound.subject), bound.value))
    has_numbers = any(bound.operator == "<" and bound.limit.isdigit() for bound in bounds)
    return bounds if all(bound.limit for bound in bounds) and (takes_numbers or not has_numbers) else []


def _for_coordinate(case: Case, access: Access, coordinate: Coordinate, taken: frozenset[str]) -> Iterator[Bound]:
    frame, outside = access.frames[-1], coordinate.outside(access)
    if not outside.any() or mirror_of(case, access, coordinate):
        return
    limits, leaf = Limits(case, frame), _only_variable(case, access, coordinate)
    is_row = bool(coordinate.limit) and not case.code.is_python
    limit = coordinate.limit if is_row else limits.exactly(coordinate.extent, taken) or coordinate.limit
    if not limit and access.memory.is_shared and coordinate.extent in case.launch.block:
        limit = case.dialect.position("block_size", "xyz"[case.launch.block.index(coordinate.extent)])
    width, length = access.pointer.item_size // access.memory.item_size, limits.exactly(access.memory.count)
    if not limit and length and coordinate.extent == access.memory.count // max(width, 1):
        limit = f"{length} {case.dialect.division} {width}"
    limit = limit or limits.product(coordinate.extent) or str(coordinate.extent)
    values = case.numbers(frame, leaf) if leaf else None
    good = access.mask & ~outside
    has_sizes = any("size" in name for name in case.positions(coordinate.terms))  # `n - blockDim.x` could wrap around.
    if leaf and values is not None and values.ndim and good.any() and not has_sizes:
        # Threads that a branch keeps away tell where the limit lies between those that come.
        fitting = ~coordinate.outside(dataclasses.replace(access, mask=np.ones_like(good)))
        good = fitting if not np.isin(values[outside], values[fitting]).any() else good
        subject, low, high = case.code.quote(leaf), int(values[good].min()), int(values[good].max()) + 1
        if (values[outside] < low).any():
            yield (
                Bound(subject, ">", "0", 1)
                if low == 1
                else Bound(subject, ">=", _offset(case, access, coordinate, low), low)
            )
        if (values[outside] >= high).any():
            text = _upper(case, access, coordinate, high, limit, limits)
            is_extra = high == coordinate.extent or text in (*limits.arguments, limits.product(high))
            yield Bound(subject, "<", "" if _is_held_otherwise(case, access, leaf, text) else text, high, is_extra)
        return
    subject, (first, *rest) = coordinate.text(case), coordinate.terms
    is_unsigned = bool((coordinate.values[outside] >= 1 << 31).any())
    if is_unsigned or (coordinate.values[outside] < 0).any():
        if first.is_a("binary", "-") and not rest:
            yield Bound(case.code.quote(first.parts[0]), ">=", case.code.quote(first.parts[1]), 0)
        else:
            yield Bound(f"(int){edits.operand(subject)}" if is_unsigned else subject, ">=", "0", 0)
    if ((coordinate.values[outside] >= coordinate.extent) & (coordinate.values[outside] < 1 << 31)).any():
        yield Bound(subject, "<", "" if _is_held_otherwise(case, access, first, limit) else limit, coordinate.extent)


def _only_variable(case: Case, access: Access, coordinate: Coordinate) -> Node | None:
    """The thread's position that it follows from, if it has one and no more."""
    frame, nodes, found = access.frames[-1], coordinate.terms, None
    while len(leaves := {case.code.quote(leaf): leaf for node in nodes for leaf in varying(case, frame, node)}) == 1:
        [leaf] = leaves.values()
        if not leaf.is_written or leaf.text in case.counters or (found and leaf.kind == "position"):
            break
        found, defined = leaf, definition(case, access, leaf)
        if defined is leaf or any(each.names() & case.counters for each in frame.variables[leaf.text].sources):
            return leaf if defined is leaf else None
        nodes = [defined]
    return found


def _offset(case: Case, access: Access, coordinate: Coordinate, amount: int) -> str:
    """By the name that the index has for it, if there is one."""
    parts = [part for term in coordinate.terms for part in definition(case, access, term).walk() if part.is_written]
    fixed = [part for part in parts if case.is_fixed(access.frames[-1], part) and case.number(access, part) == amount]
    return edits.operand(case.code.quote(fixed[0])) if fixed else str(amount)


def _upper(case: Case, access: Access, coordinate: Coordinate, high: int, limit: str, limits: Limits) -> str:
    extent = coordinate.extent
    if high == extent:
        return limit
    if high > 2 and (name := limits.exactly(high)) in limits.arguments:
        return name
    if limit.isdigit() or (high > extent and limits.product(high)):
        return limits.product(high) or str(high)
    if high < extent <= 2 * high - 2 or extent - high == 1:
        return f"{limit} - {_offset(case, access, coordinate, extent - high)}"
    return f"{limit} {case.dialect.division} {extent // high}" if extent // (extent // high or 1) == high else ""


def _is_held_otherwise(case: Case, access: Access, subject: Node, limit: str) -> bool:
    """The kernel has a limit of its own for it, which is then the thing to look at. `n - 1` beside `n` is no other."""
    own = set(re.findall(r"[^\W\d]\w*", limit))
    for _, low, high in upper_limits(access):
        is_same = case.code.quote(low) == case.code.quote(subject) and case.is_fixed(access.frames[-1], high)
        values = [case.number(access, text) for text in (high, *own)]
        is_edge = subject.kind in ("name", "position") and (values[0] in values[1:] or high.names() & own)
        if is_same and not is_edge:
            return True
    return False


def _by_the_launch(case: Case, access: Access) -> list[Bound]:
    """For an index that cannot be taken apart: the kernel's positions, each below the argument that sized the grid."""
    frame: Frame = access.frames[0]
    grid, block, limits = case.launch.grid, case.launch.block, Limits(case, frame)
    bounds: list[Bound] = []
    sizes = dict(limits.arguments)
    for name in frame.variables if case.code.is_python else ():
        shape = getattr(frame.variables[name].value, "shape", ())
        sizes |= {f"{name}.shape[{axis}]": size for axis, size in enumerate(shape) if name in case.launch.arguments}
    for number, axis in enumerate("xyz"):
        position = case.numbers(frame, case.dialect.position("global", axis))
        total = grid[number] * block[number]
        fitting = [name for name, size in sizes.items() if total - block[number] < size < total]
        fitting = fitting or [name for name, size in sizes.items() if size == access.memory.count < total]
        fitting.sort(key=lambda name: name in {bound.limit for bound in bounds})
        for name, variable in frame.variables.items() if fitting else ():
            is_position = is_equal(variable.value, position)
            is_held = any(low.is_a("name", name) for _, low, _ in upper_limits(access))
            if is_position and variable.sources & access.sources and not is_held:
                bounds.append(Bound(name, "<", fitting[0], sizes[fitting[0]], True))
                break
    return bounds
