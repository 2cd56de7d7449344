"""Two names in each other's places, or one size for another: `x * width + y`, or `y * height + x`."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator

import numpy as np

from nbgpu.remedies import edits
from nbgpu.remedies.case import Case, Edit
from nbgpu.remedies.coordinates import Limits, varying
from nbgpu.remedies.model.trace import Access, Trace
from nbgpu.remedies.model.tree import Node
from nbgpu.remedies.slips import Proposal

_MOST_TRIED = 24


def best(case: Case, access: Access, mends: Callable[[Edit], Trace | None]) -> str:
    """Rows and columns can often be put right in two ways, of which the shape of the array may tell one."""
    found = []
    for fact, edit in itertools.islice(_proposals(case, access), _MOST_TRIED):
        if trial := mends(edit):
            found.append((_oddness(case, access, trial), fact, edit))
    if not found:
        return ""
    (_, fact, edit), *rest = sorted(found, key=lambda row: row[0])
    others = [other.words for _, _, other in rest if other.changes.keys() == edit.changes.keys()]
    is_open = others and len(access.memory.given_shape) < 2
    return f"{fact}; {edit.words}" + (f". If the array is laid out the other way, {others[0]}" if is_open else "")


def _oddness(case: Case, access: Access, trial: Trace) -> tuple[int, bool, bool, bool]:
    """The faults that are left; and whether its rows are not as long as the array's, whether a transposition has
    become a copy, and whether neighbours in x are apart."""
    own = next(each for each in trial.of(access.memory) if access.statement.holds(each.node))
    if own.index is None or case.code.is_python:
        return len(trial.strays), False, False, False
    block, shape = own.index[: trial.block_size].reshape(trial.launch.block[::-1]), access.memory.given_shape
    steps = [int(np.diff(block, axis=axis).flat[0]) for axis in (2, 1, 0) if block.shape[axis] > 1]
    was_apart = [
        each
        for each in case.trace.accesses
        if each.statement is access.statement and not np.array_equal(np.asarray(each.index), np.asarray(access.index))
    ]
    is_copy = any(each.index is not None and np.array_equal(each.index, own.index) for each in was_apart)
    return len(trial.strays), len(shape) == 2 and shape[1] not in steps, is_copy, steps[:1] != [1]


def _proposals(case: Case, access: Access) -> Iterator[Proposal]:
    frame, code = access.frames[-1], case.code
    sizes = Limits(case, frame).arguments
    if access.memory.is_shared:
        sizes[case.dialect.position("block_size", "x")] = case.launch.block[0]
    strays = list(dict.fromkeys(each.node for each in case.trace.strays if each.node.is_written))
    subscripts = [code.quote(axis.node) for axis in access.pointer.axes]
    alike = (
        each for each in case.trace.accesses if [code.quote(axis.node) for axis in each.pointer.axes] == subscripts
    )
    twins = list(dict.fromkeys(each.node for each in alike if each.node.is_written))
    nodes = sorted(
        (node for node in access.sources if node.is_written and node is not access.node), key=lambda n: n.start
    )
    places = [group for group in (twins, strays) if len(group) > 1] + [[access.node]] * access.node.is_written
    places += [[node] for node in nodes if node.kind == "binary" and not access.node.holds(node)]
    for group in places:
        text = code.quote(access.node if access.node in group else group[0])
        leaves = [code.quote(leaf) for leaf in varying(case, frame, access.node if access.node in group else group[0])]
        for first, second in itertools.combinations(dict.fromkeys(leaves), 2):
            fact = f"`{first}` and `{second}` look swapped in the kernel"
            yield from _renaming(case, group, {first: second, second: first}, fact)
        for old, other in itertools.permutations(sizes, 2):
            if sizes[old] != sizes[other] and re.search(rf"\b{re.escape(old)}\b", text):
                fact = (
                    f"`{old}` is {sizes[old]}, and the index fits `{access.memory.name}` with `{other}`, "
                    f"which is {sizes[other]}"
                )
                yield from _renaming(case, group, {old: other}, fact)
    for condition in (guard.condition for guard in access.guards):
        written = [part for part in ([condition] if condition.is_written else condition.parts[1:]) if part.is_written]
        used = re.findall(r"[\w.]+\.shape\[\d\]|[\w.]+", " ".join(map(code.quote, written)))
        used = [name for name in dict.fromkeys(used) if name in sizes or ".shape[" in name]
        others = [*sizes, *(f"{name[:-2]}{axis}]" for name in used if ".shape[" in name for axis in (0, 1))]
        for first, second in itertools.combinations(used, 2):
            yield from _renaming(
                case, written, {first: second, second: first}, f"`{first}` and `{second}` look swapped"
            )
        for old, other in itertools.product(used, dict.fromkeys(others)):
            if (value := case.number(access, old)) != (wanted := case.number(access, other)) and wanted:
                fact = (
                    f"`{old}` is {value}, and the limit that fits `{access.memory.name}` is `{other}`, "
                    f"which is {wanted}"
                )
                yield from _renaming(case, written, {old: other}, fact)


def _renaming(case: Case, nodes: list[Node], names: dict[str, str], fact: str) -> Iterator[Proposal]:
    new = {
        node: text for node in nodes if (text := edits.renamed(case.code.quote(node), names)) != case.code.quote(node)
    }
    if new:
        yield fact, edits.change(case, new)
