"""The accesses in a piece of optimised code, with neighbours joined into wide ones as a GPU's compiler joins them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nbgpu.engine import ir
from nbgpu.engine.abi import AccessFlag
from nbgpu.engine.analysis.linear_addresses import WIDEST, LinearAddresses, Sum
from nbgpu.engine.costs import Space
from nbgpu.engine.ir import Instruction, Value
from nbgpu.engine.ir.layout import Layout
from nbgpu.frontends.options import Maker

_WORD = 4


class Joined(NamedTuple):
    instruction: Instruction
    pointer: Value
    address: Sum
    space: Space
    kind: int
    length: int
    """Zero for a copy of a length that is not constant."""
    alignment: int
    """As the source's types claim."""

    @property
    def instructions(self) -> int:
        return max(-(-self.length // min(self.alignment, WIDEST)), 1)


def accesses(instruction: Instruction, addresses: LinearAddresses, layout: Layout) -> Iterator[Joined]:
    """Each by itself."""

    def one(pointer: Value, kind: int, length: int, alignment: int) -> Joined:
        return Joined(instruction, pointer, addresses.of(pointer), addresses.space(pointer), kind, length, alignment)

    if instruction.callee.startswith(("@llvm.memcpy.", "@llvm.memmove.", "@llvm.memset.")):
        _, to, source, size, _ = instruction.args
        length = int(size.text) if size.text.isdigit() else 0
        if source.type == "ptr":
            yield one(source, AccessFlag.READ, length, instruction.claimed_alignments[1])
        yield one(to, AccessFlag.WRITE, length, instruction.claimed_alignments[0])
    elif pointer := ir.address(instruction):
        op = instruction.op
        kind = {"load": AccessFlag.READ, "store": AccessFlag.WRITE}.get(op, AccessFlag.UPDATE)
        type = instruction.type if op == "load" else instruction.args[op != "store"].type
        yield one(pointer, kind, layout.accessed(type), instruction.claimed_alignments[0])


def join(singles: Sequence[Joined], addresses: LinearAddresses, maker: Maker) -> Iterator[Joined]:
    """A wide access stands at the place of its lowest part."""
    groups: dict[object, dict[int, Joined]] = {}
    for access in singles:
        if access.instruction.flags or access.instruction.op not in ("load", "store"):
            yield access
            continue
        group = groups.setdefault((access.address.terms, access.kind, access.space), {})
        if access.address.constant in group:
            yield access  # Something in between may have changed the value.
        group.setdefault(access.address.constant, access)
    for group in groups.values():
        for offset in sorted(group):
            if first := group.get(offset):
                yield _widest(first, group, addresses, maker)


def _widest(first: Joined, group: dict[int, Joined], addresses: LinearAddresses, maker: Maker) -> Joined:
    """Takes its parts out of `group`."""
    alignment = max(first.alignment, addresses.alignment(first.address) if first.space == "shared" else 0)
    if maker == "AMD" and alignment >= _WORD:
        alignment = max(alignment, 2 * _WORD if first.space == "shared" else WIDEST)
    start, parts = first.address.constant, [first]
    while following := group.get(parts[-1].address.constant + max(parts[-1].length, 1)):
        if following.address.constant + following.length - start > min(alignment, WIDEST):
            break
        parts.append(following)
    while len(parts) > 1 and sum(part.length for part in parts).bit_count() > 1:
        parts.pop()
    for part in parts:
        del group[part.address.constant]
    return first._replace(length=sum(part.length for part in parts), alignment=alignment)
