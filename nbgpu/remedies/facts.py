"""What can be said of an access out of bounds, whatever its remedy."""

from __future__ import annotations

from nbgpu.remedies import edits, guards
from nbgpu.remedies.case import Case
from nbgpu.remedies.coordinates import coordinates, varying
from nbgpu.remedies.model.trace import Access


def at_edge(case: Case, access: Access, thread: int) -> str:
    """The coordinate that leaves its range, and when."""
    for coordinate in coordinates(case, access):
        if coordinate.outside(access)[thread]:
            text, value = coordinate.text(case), int(coordinate.values[thread])
            leaves = [
                case.code.quote(leaf) for term in coordinate.terms for leaf in varying(case, access.frames[-1], term)
            ]
            when = [f"`{name}` is {case.at_thread(access, name, thread)}" for name in leaves if name != text]
            became = "is unsigned, and wraps around below zero" if value >= 1 << 31 else f"is {value}"
            return f"`{text}` {became}" + (f" when {edits.listed(when)}" if when else " here")
    return "some threads have no such element"


def unbraced(case: Case, access: Access) -> tuple[str, ...]:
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


def values_at(case: Case, access: Access, thread: int) -> tuple[str, ...]:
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
