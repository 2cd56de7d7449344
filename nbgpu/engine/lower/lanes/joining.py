"""Makes one access of those to the members of a `float2`, a `uchar4` or the like, when nothing comes between."""

from __future__ import annotations

import math
from collections.abc import Iterator

from nbgpu.engine.ir import Builder, Instruction, Value
from nbgpu.engine.lower.lanes.addresses import ROWS, accessed, classify, origin
from nbgpu.engine.lower.lanes.flow import EFFECTS, FlowGraph, FlowNode
from nbgpu.engine.lower.lanes.ranges import Ranges, Sum
from nbgpu.engine.lower.lanes.uniformity import Uniformity

_WIDEST, _MOST_MEMBERS = 8, 8


def join_accesses(graph: FlowGraph, ranges: Ranges, uniformity: Uniformity, rows: int) -> bool:
    """Stores that fill whole rows become a `record`, and other accesses integers of up to 64 bits."""
    changed = False
    for node in graph.nodes:
        replacements: dict[Instruction, list[Instruction]] = {}
        for run in _runs(node, ranges):
            size, address = accessed(run[0]), classify(ranges.sum(run[0].args[0]), graph, uniformity)
            is_rows = address.form == ROWS
            if origin(address.whole, graph, "private") or (is_rows and abs(address.pitch) <= size):
                continue
            fills = is_rows and address.pitch == size * len(run) and (address.by_row or rows == 1)
            if fills and run[0].op == "store" and len(run) <= _MOST_MEMBERS and _WIDEST % address.pitch:
                record = Instruction("record", "void", [run[0].args[0], *(store.args[1] for store in run)])
                if len({value.type for value in record.args[1:]}) == 1:
                    replacements |= {store: [] for store in run} | {run[-1]: [record]}
                    continue
            widest = math.gcd(address.pitch, _WIDEST) if is_rows else _WIDEST
            while (count := 1 << max(min(len(run), widest // size).bit_length() - 1, 0)) > 1:
                group, run = run[:count], run[count:]
                replacements |= {access: [] for access in group}
                replacements |= {group[0]: _load(group)} if group[0].op == "load" else {group[-1]: _store(group)}
        if replacements:
            graph.rewrite(node, [new for old in node.body for new in replacements.get(old, [old])])
            changed = True
    return changed


def _runs(node: FlowNode, ranges: Ranges) -> Iterator[list[Instruction]]:
    """Loads or stores of one size, each just behind the one before."""
    run: list[Instruction] = []
    for instruction in (*(each for each in node.body if each.op in EFFECTS), Instruction("fence", "void", [])):
        is_plain = instruction.op in ("load", "store") and not instruction.flags
        is_alike = run and is_plain and (instruction.op, accessed(instruction)) == (run[-1].op, accessed(run[-1]))
        if is_alike and ranges.sum(run[-1].args[0]).plus(Sum({}, accessed(instruction))) == ranges.sum(
            instruction.args[0]
        ):
            run.append(instruction)
            continue
        if len(run) > 1:
            yield run
        run = [instruction] * is_plain


def _load(group: list[Instruction]) -> list[Instruction]:
    builder, bits = Builder(), 8 * accessed(group[0])
    whole = builder.add("load", f"i{bits * len(group)}", group[0].args[0])
    for place, load in enumerate(group):
        builder.add("member", load.type, whole, Value("i32", str(place)), name=load.name)
    return builder.instructions


def _store(group: list[Instruction]) -> list[Instruction]:
    builder = Builder()
    whole = builder.add("members", f"i{8 * accessed(group[0]) * len(group)}", *(store.args[1] for store in group))
    builder.add("store", "void", group[0].args[0], whole)
    return builder.instructions
