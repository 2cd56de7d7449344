"""Chooses the remedy for a race."""

from __future__ import annotations

import math

from nbgpu.remedies import atomics, barriers, conflicts, divergence, edits, overlaps
from nbgpu.remedies.case import Advice, Case, Edit
from nbgpu.remedies.model.trace import Access, Memory
from nbgpu.remedies.model.tree import Node


def advise(case: Case, first: Access, second: Access, is_same_value: bool) -> Advice | None:
    """The two are on one element, and `first` comes first in the replay. None leaves the checker's general words."""
    trace, memory = case.trace, first.memory
    write = second if second.kind == "write" else first
    passes = [[each for each in trace.of(memory, side.kind) if each.node is side.node] for side in (first, second)]
    writes = [each for each in trace.of(memory, "write") if each.node is write.node]
    if any(side.index is None and not case.loads(side.sources - {side.node}) for side in (first, second)):
        return None
    is_shared_out = not conflicts.shares_elements(trace, memory)
    if not is_shared_out and writes and memory.space == "global" and (found := overlaps.advise(case, write)):
        return found
    is_crowded = write.index is None or any(conflicts.collides(trace, each, memory.is_shared) for each in writes)
    is_crowded = is_crowded or conflicts.crosses_blocks(trace, writes, writes)
    if is_crowded and (help := atomics.advise(case, memory)):
        return Advice(help)
    if first.node is second.node and first.kind == second.kind:
        return _one_store(case, write, is_same_value) if is_crowded else _ordering(case, memory, write)
    if conflicts.crosses_blocks(trace, *passes) or (memory.space == "global" and _is_set_up(case, first, second)):
        return Advice(_between_blocks(case, first, second))
    if (
        is_crowded
        and not memory.shape
        and (own := _one_store(case, write, is_same_value))
        and not _is_constant(case, write)
    ):
        return own
    return _ordering(case, memory, write)


def _is_constant(case: Case, write: Access) -> bool:
    done = write.statement.parts[0]
    return done.is_a("assign", "=") and all(node.kind in ("number", "unary") for node in done.parts[1].walk())


def _is_set_up(case: Case, first: Access, second: Access) -> bool:
    """A plain store of a constant, which atomics of all blocks then add to."""
    is_pair = (first.kind, second.kind) == ("write", "atomic") and _is_constant(case, first)
    return is_pair and math.prod(case.launch.grid) > 1


def _one_store(case: Case, write: Access, is_same_value: bool) -> Advice | None:
    """Several threads store to one element in one statement."""
    trace, memory = case.trace, write.memory
    is_across = conflicts.crosses_blocks(trace, [write], [write])
    if is_same_value or _is_constant(case, write):
        return _same_value(case, write, is_across)
    if write.index is None:
        return None
    if memory.space == "shared" and not memory.shape and memory.declaration and not trace.barriers:
        old = case.code.quote(memory.declaration)
        new = " ".join(word for word in old.split() if word not in ("__shared__", "__local", "local"))
        fact = f"a block has one `{memory.name}` for all its threads, and each needs its own"
        return Advice(f"{fact}; change `{old}` to `{new}` at {edits.lines(case, memory.declaration)}")
    who = "thread" if conflicts.collides(trace, write, per_block=True) else "block"
    help = f"each {who} stores its own value, and which stays is luck; give each an element of its own"
    used = case.positions(write.sources)
    ignored = [
        axis for axis, size in zip("xyz", case.launch.block, strict=True) if size > 1 and f"thread.{axis}" not in used
    ]
    if ignored and any(name.startswith("thread.") for name in used):
        position = case.dialect.position("thread", ignored[0])
        return Advice(f"{help}: the index does not depend on `{position}`", overlaps.unwritten(case, write))
    add = atomics.instead_of_store(case, write, "add")
    help += f". If they are to be summed, start from zero and {add.words}" if add else ""
    return Advice(help, overlaps.unwritten(case, write))


def _same_value(case: Case, write: Access, is_across: bool) -> Advice:
    fact = "today's GPUs keep the value, but no language promises it"
    if write.is_certain and (edit := _by_one_thread(case, write, is_across)):
        return Advice(f"{fact}; to let one thread store it, {edit.words}")
    if (not write.is_certain or write.index is None) and (edit := atomics.instead_of_store(case, write, "exch")):
        return Advice(f"{fact}; since the data decides which threads store it, {edit.words}")
    return Advice(
        f"{fact}; give each element one thread that writes it", overlaps.unwritten(case, write) * write.is_certain
    )


def _by_one_thread(case: Case, write: Access, is_across: bool) -> Edit | None:
    """Only if the first thread alone would store to all the same elements."""
    shapes = [("thread", case.launch.block), *[("block", case.launch.grid)] * is_across]
    tests = [
        f"{case.dialect.position(what, axis)} == 0"
        for what, shape in shapes
        for axis, size in zip("xyz", shape, strict=True)
        if size > 1
    ]
    if not tests or write.statement.kind != "do":
        return None
    edit = edits.guard(case, case.dialect.conjunction.join(tests), write.statement)
    trial = case.tried(edit)
    before, after = (each.touched(write.memory, "write") if each else None for each in (case.trace, trial))
    return edit if before is not None and after is not None and len(before) == len(after) else None


def _between_blocks(case: Case, first: Access, second: Access) -> str:
    fact, name = "blocks run in any order, and no barrier joins them", f"`{first.memory.name}`"
    if first.kind == "write" and _is_constant(case, first) and second.kind != "read":
        path, value = first.frames[-1].path, case.code.quote(first.statement.parts[0].parts[1])
        whole = (
            path[-3]
            if len(path) > 2 and path[-3].kind == "if" and len(path[-2].parts) == len(path[-3].parts) - 1 == 1
            else first.statement
        )
        return f"{fact}; {edits.delete(case, whole).words}, and fill {name} with {value} before the launch"
    last, rest = first.frames[0].path[1], second.frames[0].path[1]
    if last is rest and last.kind == "loop" and _is_in_step(case, first, last):
        return f"{fact}; take {edits.title(case, last)} out of the kernel, and make a launch for each of its passes"
    if first.kind == "read":
        where = f"`{case.code.quote(second.node)}` at {edits.lines(case, second.node)}"
        reads = {each.node for each in case.trace.of(first.memory, "read") if each.statement is second.statement}
        is_chain = reads == {first.node} and first.index is not None and bool((first.index < second.index).all())
        scan = ". If each result needs the one before it, as in a running sum, that takes a scan" * is_chain
        return f"{fact}; leave {name} as it is, and let {where} go to a second array{scan}"
    if last is rest:
        one, other = (edits.lines(case, side.node) for side in (first, second))
        return f"{fact}; make two launches of it, so that all blocks have done {one} before any starts {other}"
    ending = edits.beside(case, "after", last)
    return f"{fact}; make two launches of it: end the first kernel {ending}, and do the rest in a second"


def _is_in_step(case: Case, access: Access, loop: Node) -> bool:
    """All threads make the same passes of it, so it counts steps, and does not share out elements."""
    return all(case.number(access, name, access.frames[0]) is not None for name in loop.parts[1].names())


def _ordering(case: Case, memory: Memory, write: Access) -> Advice | None:
    """Within a block, where barriers help."""
    trace = case.trace
    uncalled = [
        node for body in case.bodies for node in body.walk() if node.kind == "do" and _is_uncalled(node.parts[0])
    ]
    if uncalled:
        calls = {node.parts[0]: f"{case.code.quote(node.parts[0])}()" for node in uncalled}
        return Advice(f"a barrier that is not called does nothing; {edits.change(case, calls).words}")
    if barriers.divergent(trace):
        return divergence.advise(case)
    if not any(need.memory == memory for need in barriers.needs(trace, memory)):
        return None
    if (found := barriers.plan(case, trace, memory)) and found.places:
        return Advice(barriers.inserted(case, found).words + _returned(case))
    writes = {each.node: each for each in [write, *trace.of(memory, "write")]}.values()
    for split in (edit for each in writes for edit in barriers.read_first(case, each)):
        trial = case.tried(split)
        if trial and (found := barriers.plan(case, trial, memory)):
            more = [barriers.inserted(case, found)] if found.places else []
            fact = "threads read what others overwrite in the same statement, so all must read before any writes"
            return Advice(f"{fact}; {edits.together([split, *more]).words}{_returned(case)}")
    return None


def _is_uncalled(node: Node) -> bool:
    return node.kind in ("name", "member") and node.text.lstrip("_") == "syncthreads"


def _returned(case: Case) -> str:
    exits = [guard for access in case.trace.accesses for guard in access.guards if guard.is_exit]
    exits = [
        guard
        for guard in exits
        if guard.owner.parts[1].parts[-1].kind == "return" and case.bodies[0].holds(guard.owner)
    ]
    if not exits or not case.trace.splits_a_block(case.trace.accesses[-1].mask):
        return ""
    return f". The threads that return at {edits.lines(case, exits[0].owner)} should reach it too"
