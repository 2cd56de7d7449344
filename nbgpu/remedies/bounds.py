"""Chooses the remedy for an access out of bounds. An edit is offered only if the model runs clean with it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from nbgpu.remedies import edits, guards, positions, renamings, sizes, slips
from nbgpu.remedies.case import Advice, Case, Edit
from nbgpu.remedies.conflicts import shares_elements
from nbgpu.remedies.coordinates import Limits, coordinates, varying
from nbgpu.remedies.model.trace import Access, Trace
from nbgpu.remedies.slips import Proposal


def advise(case: Case, access: Access, thread: int) -> Advice:
    if access.index is None:
        return _from_data(case, access)

    def first(proposals: Iterable[Proposal], exact: bool = False) -> str:
        passing = (pair for pair in proposals if _mends(case, access, pair[1], exact))
        return next((f"{fact}; {edit.words}" for fact, edit in passing), "")

    help = (
        first(slips.global_index_in_shared(case, access))
        or sizes.given_at_launch(case, access, is_last_resort=False)
        or first(slips.off_by_one(case, access))
        or next((f"{fact}; {edit.words}" for fact, edit in slips.mirrored(case, access)), "")
        or first(itertools.chain(slips.wrong_joint(case, access), slips.loop_starts(case, access)))
        or first(sizes.declared(case, access))
        or first(positions.swapped_launch(case), exact=True)
        or first(positions.formulas(case, access), exact=True)
        or renamings.best(case, access, lambda edit: _mends(case, access, edit, exact=True))
        or (access.kind != "read" and sizes.given_at_launch(case, access, is_last_resort=True))
        or _guard(case, access, thread, takes_numbers=False)
        or sizes.short_array(case, access)
        or _guard(case, access, thread, takes_numbers=True)
        or sizes.given_at_launch(case, access, is_last_resort=True)
    )
    return Advice(help, _unbraced(case, access)) if help else Advice(notes=_facts(case, access, thread))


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
    if takes_numbers and access.memory.space == "global" and _has_another_size(case, access):
        return ""
    for bounds, edit in guards.proposals(case, access, takes_numbers):
        if not (trial := _mends(case, access, edit)):
            continue
        if access.node.key in edit.changes:
            edit = edit._replace(words=f"to take 0 where there is no element, {edit.words}")
        if not all(bound.is_for_extra_threads for bound in bounds) or access.memory.space != "global":
            return f"{_edge(case, access, thread)}; {edit.words}"
        for fact, swap in positions.swapped_launch(case):
            both = edits.together([swap, edit])
            if (swapped := _mends(case, access, both)) and trial.is_whole and _written(swapped) > _written(trial):
                return f"{fact}, and it has threads to spare; {both.words}"
        threads = tuple(blocks * size for blocks, size in zip(case.launch.grid, case.launch.block, strict=True))
        return f"the launch has {sizes.sized(threads)} threads; {edit.words}"
    return ""


def _has_another_size(case: Case, access: Access) -> bool:
    """An argument says that the array is longer, so its own length is not the limit that was meant."""
    reach = (sizes.reach(case, access.memory) or 0) // access.memory.item_size
    return any(access.memory.count < size <= reach for size in Limits(case, access.frames[0]).arguments.values())


def _edge(case: Case, access: Access, thread: int) -> str:
    for coordinate in coordinates(case, access):
        if coordinate.outside(access)[thread]:
            text, value = coordinate.text(case), int(coordinate.values[thread])
            leaves = [leaf for term in coordinate.terms for leaf in varying(case, access.frames[-1], term)]
            when = [
                f"`{name}` is {case.at_thread(access, name, thread)}"
                for name in map(case.code.quote, leaves)
                if name != text
            ]
            became = (
                "is unsigned, and wraps around below zero"
                if value >= 1 << 31 or (value < 0 and _is_unsigned(case, access))
                else f"is {value}"
            )
            return f"`{text}` {became}" + (f" when {edits.listed(when)}" if when else " here")
    return "some threads have no such element"


def _is_unsigned(case: Case, access: Access) -> bool:
    return case.dialect.position_type == "u8" and bool(case.positions([access.node]))


def _unbraced(case: Case, access: Access) -> tuple[str, ...]:
    """An `if` just above that looks as if it covered the access."""
    *_, block, statement = access.frames[-1].path
    for earlier in block.parts[: block.parts.index(statement)][::-1] if statement in block.parts else ():
        if earlier.kind == "if" and not (body := earlier.parts[1]).text and len(earlier.parts) == 2:
            if not body.parts[0].parts and body.parts[0].kind == "sequence":
                return (f"the `;` after {edits.title(case, earlier)} ends it, so it guards nothing",)
            if (
                len(case.code.before(statement)) > len(case.code.before(earlier))
                and not case.code.before(statement).strip()
            ):
                return (f"{edits.title(case, earlier)} has no braces, so it guards only one statement",)
    return ()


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


def _facts(case: Case, access: Access, thread: int) -> tuple[str, ...]:
    """For a fault whose cause is not plain: the values that went into the index, and the guards that it passed."""
    nodes = [access.node, *sorted(access.sources, key=lambda node: -node.start)]
    tests = [node for node, _, guard in guards.comparisons(access) if node.is_written and guard.holds]
    names = dict.fromkeys(part.text for node in [*nodes, *tests] for part in node.walk() if part.kind == "name")
    values = [f"`{name}` is {value}" for name in names if (value := case.at_thread(access, name, thread)) is not None]
    notes = [f"there, {edits.listed(values[:6])}"] if values else []
    if tests:
        quoted = [f"`{case.code.quote(node)}`" for node in tests[-3:]]
        notes.append(f"{edits.listed(quoted)} hold{'s' * (len(quoted) == 1)}")
    return tuple(notes)
