"""Does what a GPU's back end does: addresses become a base and an offset, and a load is done once."""

from __future__ import annotations

from collections import Counter

from nbgpu.engine import ir
from nbgpu.engine.analysis import control_flow
from nbgpu.engine.analysis.linear_addresses import LinearAddresses, Sum
from nbgpu.engine.ir import Block, Builder, Function, Instruction, Value, graphs

_Bases = dict[object, tuple[Value, int]]
"""By the terms of an address, the first pointer that has them, with its constant."""


def share(function: Function, addresses: LinearAddresses) -> None:
    """The blocks must be laid out."""
    sources = control_flow.predecessors(function.blocks)
    dominators = graphs.immediate_dominators(function.blocks, lambda block: sources[block.label])
    bases: dict[Block, _Bases] = {}
    same: dict[str, str] = {}
    for block in function.blocks:
        bases[block] = dict(bases[dominators[block]]) if block in dominators else {}
        _share_in_block(block, addresses, bases[block], same)
    function.substitute(same)
    uses = Counter(text for instruction in function for _, text in instruction.args)
    for block in reversed(function.blocks):
        for instruction in reversed(block.instructions):
            if instruction.name in addresses.sums and not uses[instruction.name]:
                uses.subtract(text for _, text in instruction.args)
        block.instructions = [item for item in block.instructions if item.name not in addresses.sums or uses[item.name]]


def _share_in_block(block: Block, addresses: LinearAddresses, bases: _Bases, same: dict[str, str]) -> None:
    builder = Builder()
    loaded: dict[tuple[Sum, str], str] = {}
    for instruction in block.instructions:
        if _may_write(instruction):
            loaded.clear()
        if pointer := ir.address(instruction):
            address = addresses.of(pointer)
            if instruction.op == "load" and not instruction.flags:
                first = loaded.setdefault((address, instruction.type), instruction.name)
                if first != instruction.name:
                    same[instruction.name] = first
                    continue
            base, constant = bases.setdefault(address.terms, (pointer, address.constant))
            if base != pointer:
                builder.span = instruction.span
                instruction.args[instruction.op == "store"] = builder.offset(base, address.constant - constant)
        builder.keep(instruction)
    block.instructions = builder.instructions


def _may_write(instruction: Instruction) -> bool:
    if instruction.op == "call":
        return not instruction.callee.startswith("@llvm.") or instruction.callee.startswith("@llvm.mem")
    return instruction.op in ("store", "atomicrmw", "cmpxchg", "fence") or (
        instruction.op == "load" and bool(instruction.flags)
    )
