"""Remedies for an array that is smaller than the kernel takes it to be."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from nbgpu.diagnostics import plural
from nbgpu.remedies import edits
from nbgpu.remedies.case import Case, Edit
from nbgpu.remedies.coordinates import Limits
from nbgpu.remedies.guards import upper_limits
from nbgpu.remedies.model.trace import Access, Memory, Pointer
from nbgpu.remedies.slips import Proposal


def reach(case: Case, memory: Memory) -> int | None:
    """The bytes that the launch needs of it. None if it goes below the start."""
    most = 0
    for access in case.trace.of(memory):
        if access.pointer.offset is not None:
            offsets = np.broadcast_to(access.pointer.offset, access.mask.shape)[access.mask]
            if offsets.min() < 0 or offsets.max() >= 1 << 31:
                return None
            most = max(most, int(offsets.max()) + access.pointer.item_size)
    return most or None


def needed_shape(case: Case, memory: Memory) -> tuple[int, ...] | None:
    if (nbytes := reach(case, memory)) is None or len(memory.shape) < 2:
        return None if nbytes is None else (-(-nbytes // memory.item_size),)
    shape = list(memory.shape)
    for access in case.trace.of(memory):
        for axis, (_, values, _) in enumerate(access.pointer.axes[: len(shape)]):
            own = np.broadcast_to(0 if values is None else values, access.mask.shape)[access.mask]
            shape[axis] = max(shape[axis], int(own.max()) + 1)
    return tuple(shape)


def given_at_launch(case: Case, access: Access, is_last_resort: bool) -> str:
    """Dynamic shared memory, and OpenCL's local arguments. No size, or one in elements, is wrong in any case."""
    memory, needed = access.memory, reach(case, access.memory)
    given = case.launch.shared_bytes if memory.space == "dynamic" else memory.count * memory.item_size
    if needed is None or memory.space not in ("dynamic", "local"):
        return ""
    is_in_elements = given <= needed // memory.item_size and memory.item_size > 1
    if not (is_in_elements or not given or is_last_resort):
        return ""
    if memory.space == "local":
        counts = ", and `nbgpu.local` counts bytes" * is_in_elements
        return f"the kernel uses {plural(needed, 'byte')} of `{memory.name}`{counts}; pass `nbgpu.local({needed})`"
    gave = f"gave {plural(given, 'byte')} of" if given else "gave no"
    return (
        f"the launch {gave} dynamic shared memory, and the kernel uses {needed}; "
        f"{case.dialect.shared_form.format(needed)}"
    )


def declared(case: Case, access: Access) -> Iterator[Proposal]:
    """A shared array that is too small for the block, or for the halo that is written around it."""
    memory, block, shape = access.memory, case.launch.block, needed_shape(case, access.memory)
    if memory.space != "shared" or memory.declaration is None or shape is None or not memory.shape:
        return
    is_written = any(each.outside.any() for each in case.trace.of(memory, "write"))
    if not is_written or math.prod(shape) > 4 * math.prod(block):
        return
    extents = memory.declaration.parts[1:]
    if case.code.is_python:
        extents = extents[0].parts[:1] if extents[0].parts[0].kind != "tuple" else extents[0].parts[0].parts
    fact = f"a block of {sized(block)} threads needs {sized(shape)} elements of `{memory.name}`"
    bare = [extent.parts[0] if extent.is_a("binary", "+") else extent for extent in extents]  # With no padding.
    tile = [case.number(access, extent) or 1 for extent in reversed(bare)]
    is_named = not any(case.code.quote(extent).isdigit() for extent in bare)
    if is_named and sorted(shape) == sorted(size for size in block if size > 1) and len(tile) == len(shape):
        fact = f"`{memory.name}` is made for blocks of {sized(tuple(tile))} threads, and these have {sized(block)}"
        x, y, z, *_ = (*tile, 1, 1)
        yield fact, edits.with_blocks_of(case, tile)
        yield fact, edits.relaunch(case, case.launch.grid, (x, y, z))
    if len(extents) == len(shape) and memory.declaration.is_written:
        pairs = zip(extents, shape, memory.shape, strict=True)
        new = {node: _grown(case.code.quote(node), size, old) for node, size, old in pairs if size != old}
        yield fact, edits.change_inside(case, memory.declaration, new)


def _grown(text: str, size: int, old: int) -> str:
    return str(size) if not text.isidentifier() or size >= 2 * old else f"{text} + {size - old}"


def sized(shape: tuple[int, ...]) -> str:
    rank = max((axis + 1 for axis, size in enumerate(shape) if size > 1), default=1)
    return " x ".join(map(str, shape[:rank]))


def longer_size(case: Case, access: Access) -> int | None:
    """An argument that says that the array is longer, so that its own length is not the limit that was meant."""
    most = (reach(case, access.memory) or 0) // access.memory.item_size * (access.memory.space == "global")
    sizes = Limits(case, access.frames[0]).arguments.values()
    return max((size for size in sizes if access.memory.count < size <= most), default=None)


def short_array(case: Case, access: Access, is_last_resort: bool) -> str:
    """The kernel goes by a size that it was told of, and the array has less."""
    memory, shape = access.memory, needed_shape(case, access.memory)
    if memory.space != "global" or shape is None or memory.declaration:
        return ""
    limits, longer = Limits(case, access.frames[0]), longer_size(case, access)
    fact = _told_size(case, access, shape, limits) or (
        is_last_resort and _implied_size(case, access, math.prod(shape), limits)
    )
    if not fact and is_last_resort and longer and len(shape) == 1:
        fact, shape = f"`{limits.exactly(longer)}` is {longer}", (longer,)
    if not fact or (not is_last_resort and limits.exactly(memory.count) in limits.arguments and not longer):
        return ""
    name, count = f"`{memory.name}`", math.prod(shape)
    has = f"{name} has {sized(memory.shape)} element{'s' * (memory.count != 1)}"
    if case.launch.is_in_program:
        if memory.count == count // memory.item_size:
            return f"{fact}, but {has}: an allocation's size is in bytes, so multiply it by `sizeof({memory.type})`"
        remedy = f"allocate {count} elements for {name}"
    else:
        remedy = f"give {name} {sized(shape)} elements"
    smaller = [
        f"pass {value} as `{argument}`"
        for argument, own in limits.arguments.items()
        if argument in case.launch.arguments
        and f"`{argument}`" in fact
        and own * memory.count % count == 0
        and "makes" not in fact
        if (value := own * memory.count // count) and (trial := case.tried(_passing(case, argument, value)))
        if not trial.strays
    ]
    others = [each.memory.count for each in case.launch.arguments.values() if isinstance(each, Pointer)]
    choices = [remedy, *smaller[:1]]
    is_told_wrong = smaller and count not in others and len(others) > 1
    return f"{fact}, but {has}; {', or '.join(choices[::-1] if is_told_wrong else choices)}"


def _passing(case: Case, argument: str, value: int) -> Edit:
    return Edit("", launch=case.launch.given(**{argument: np.asarray(value)}))


def _told_size(case: Case, access: Access, shape: tuple[int, ...], limits: Limits) -> str:
    count, code = math.prod(shape), case.code
    for node, _, high in upper_limits(access):
        value = case.number(access, high)
        is_short = any(value == size > own for size, own in zip(shape, access.memory.shape or (1,), strict=True))
        if high.is_written and is_short and case.is_fixed(access.frames[-1], high):
            test = f"`{code.quote(node)}` holds, as " if node.is_written and access.guards[-1].holds else ""
            told = f"`{code.quote(high)}` is {value}" if not code.quote(high).isdigit() else f"the limit is {value}"
            return test + told
    if (name := limits.exactly(count)) in limits.arguments:
        return f"`{name}` is {count}"
    if product := limits.product(count):
        factors = [f"`{factor}` is {limits.arguments[factor]}" for factor in product.split(" * ")]
        return f"{edits.listed(factors)}, which makes {count}"
    return ""


def _implied_size(case: Case, access: Access, count: int, limits: Limits) -> str:
    if name := limits.exactly(count):
        return f"`{name}` is {count}"
    for name, value in limits.arguments.items():
        for times in (2, 3, 4):
            if count == times * value or (product := limits.product(count // times) * (count % times == 0)):
                return f"the kernel uses {times} elements for each of `{product or name}`, which is {count // times}"
    for name, other in case.launch.arguments.items():
        if isinstance(other, Pointer) and other.memory.count == count == case.launch.threads:
            return f"the launch has {count} threads and `{name}` as many elements"
    per_block = {name[:-2] for name in case.positions(access.sources)} <= {"block", "grid_size"}
    if per_block and count == math.prod(case.launch.grid):
        return f"each of the {count} blocks has an element of its own"
    return ""
