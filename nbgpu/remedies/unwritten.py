"""Chooses the remedy for a read of shared memory that nothing wrote."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nbgpu.remedies import barriers, divergence, edits, sizes
from nbgpu.remedies.case import Advice, Case, Edit
from nbgpu.remedies.model.trace import Access, Memory, Trace
from nbgpu.remedies.slips import Proposal


def advise(case: Case, read: Access, thread: int, index: int) -> Advice | None:
    trace, memory = case.trace, read.memory
    if barriers.divergent(trace) or read.pointer.member:
        return divergence.advise(case)
    opening = trace.of(memory)[0]
    read = opening if opening.kind == "atomic" else read  # What is added to no value has none either.
    earlier = trace.accesses[: trace.accesses.index(read)]
    writes = [access for access in earlier if access.memory == memory and access.kind == "write"]
    block = slice(thread - thread % trace.block_size, thread - thread % trace.block_size + trace.block_size)
    if any(guard.is_exit for write in writes for guard in write.guards) and (
        words := divergence.for_early_return(case)
    ):
        return Advice(f"the threads that return early never write their elements; {words}")
    for fact, edit in _skipped(case, writes, block, index):
        if _mends(case, edit, memory):
            return Advice(f"{fact}; {edit.words}{edits.unless_zero_matters(case)}")
    is_added_to = read.kind == "atomic" or any(each.node is read.node for each in trace.of(memory, "write"))
    is_cleared = bool(writes) and all(write.statement.parts[0].parts[-1].kind == "number" for write in writes)
    fact = _written(writes, block, memory)
    if (is_added_to and not writes) or is_cleared:
        return Advice(f"{fact}; {_clearing(case, read, writes).words}")
    if writes and memory.space == "shared" and trace.block_size < memory.count <= 1024:
        edit = edits.with_blocks_of(case, memory.shape[::-1])
        if _mends(case, edit, memory):
            return Advice(
                f"a block of {sizes.sized(case.launch.block)} threads does not fill `{memory.name}`; {edit.words}"
            )
    return Advice(f"{fact}; give each element that is read a value, ahead of a barrier")


def _mends(case: Case, edit: Edit, memory: Memory) -> bool:
    trial = case.tried(edit)
    return trial is not None and len(trial.strays) <= len(case.trace.strays) and not _reads_unwritten(trial, memory)


def _reads_unwritten(trace: Trace, memory: Memory) -> bool:
    written = np.zeros((len(trace.blocks), memory.count), bool)
    for access in trace.of(memory):
        threads = np.flatnonzero(access.mask & ~access.outside)
        if access.index is None:
            if access.kind != "write" and not written.all():
                return True
        elif access.kind == "write":
            written[threads // trace.block_size, access.index[threads]] = True
        elif not written[threads // trace.block_size, access.index[threads]].all():
            return True
    return False


def _skipped(case: Case, writes: list[Access], block: slice, index: int) -> Iterator[Proposal]:
    """A thread would have written the element, but for an `if`."""
    for write in {write.node: write for write in writes}.values():
        path = write.frames[-1].path
        if write.index is None or len(path) < 4 or path[-3].kind != "if" or not write.node.is_written:
            continue
        if ((write.index[block] == index) & ~write.mask[block]).any():
            fact = (
                f"threads that fail `{case.code.quote(path[-3].parts[0])}` "
                f"skip the write at {edits.lines(case, write.node)}"
            )
            yield (
                fact,
                edits.put(case, f"{case.code.quote(write.node)} = 0{case.dialect.end}", "before", path[-3], path[-4]),
            )


def _written(writes: list[Access], block: slice, memory: Memory) -> str:
    if not writes:
        return f"shared memory starts with anything in it, and nothing writes `{memory.name}` before this"
    known = [write.index[block][write.mask[block]] for write in writes if write.index is not None]
    if len(known) < len(writes):
        return "shared memory starts with anything in it"
    elements = np.unique(np.concatenate(known))
    is_run = len(elements) > 1 and elements[-1] - elements[0] + 1 == len(elements) and len(memory.shape) == 1
    which = f"elements {elements[0]} to {elements[-1]}" if is_run else f"{len(elements)} of the {memory.count} elements"
    return f"before this, the block writes only {which} of `{memory.name}`"


def _clearing(case: Case, read: Access, writes: list[Access]) -> Edit:
    """All threads share the work, whatever the sizes of the block and the array."""
    memory, dialect, block = read.memory, case.dialect, case.launch.block
    body, statement = (writes or [read])[0].frames[0].path[:2]
    first, step = dialect.position("thread", "x"), dialect.position("block_size", "x")
    for axis, size in zip("yz", block[1:], strict=True):
        if size > 1:
            first += f" + {step} * {dialect.position('thread', axis)}"
            step += f" * {dialect.position('block_size', axis)}"
    name = next(name for name in ("j", "e", "element") if name not in body.names())
    strides = [int(np.prod(memory.shape[axis + 1 :])) for axis in range(len(memory.shape))]
    subscripts = [
        name + f" {dialect.division} {stride}" * (stride > 1) + f" % {extent}" * (axis > 0)
        for axis, (stride, extent) in enumerate(zip(strides, memory.shape, strict=True))
    ]
    where, barrier = edits.beside(case, "before", statement), dialect.barrier(memory)
    if case.code.is_python:
        loop = f"for {name} in range({first}, {memory.count}, {step}): {memory.name}[{', '.join(subscripts)}] = 0"
    elif memory.shape:
        element = memory.name + "".join(f"[{subscript}]" for subscript in subscripts)
        loop = f"for (int {name} = {first}; {name} < {memory.count}; {name} += {step}) {element} = 0;"
    else:
        loop = f"if ({first} == 0) {memory.name} = 0;"
    return Edit(f"put `{loop}` and then `{barrier}` {where}")
