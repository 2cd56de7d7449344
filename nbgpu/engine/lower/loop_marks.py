"""Has a kernel tell which loop it is in, so that one which is stopped can show its line.

Threads tell on the way into a loop, which costs nothing on each pass. Lanes do too, but only for the loops that LLVM
has not unrolled; a mark on the way back names each of those.
"""

from __future__ import annotations

from nbgpu.diagnostics import Span
from nbgpu.engine import ir, primitives
from nbgpu.engine.abi import SITE_BITS
from nbgpu.engine.analysis import control_flow
from nbgpu.engine.analysis.call_graph import CallGraph
from nbgpu.engine.ir import Block, Builder, Function, Module
from nbgpu.engine.program import Tables


def mark_loops(module: Module, calls: CallGraph, tables: Tables) -> None:
    polling = {name for name, primitive in primitives.TABLE.items() if primitive.polls}
    for name in calls.bottom_up:
        function = module.functions[name]
        if any(call.callee in polling for call in function):
            polling.add(name)
        _mark(function, polling, tables)
        if name in calls.recursive:
            builder = Builder(function.span)
            builder.call("void", primitives.ENTER_LOOP, ir.i64(0))
            function.prepend(builder.instructions if function.span else [])


def _mark(function: Function, polling: set[str], tables: Tables) -> None:
    loops = {span: loop for loop in control_flow.loops(function) if (span := _start(loop))}
    for span, loop in sorted(loops.items(), key=lambda pair: -len(pair[1])):
        around = sorted((len(other), tables.site(start)) for start, other in loops.items() if loop[0] in other[1:])
        outer = ir.i64(sum(site << depth * SITE_BITS for depth, (_, site) in enumerate(around[: 64 // SITE_BITS])))
        # Other threads run while this one waits, and tell of their own loops.
        waits = any(call.callee in polling for block in loop for call in block.instructions)
        for block in function.blocks:
            if loop[0].label in block.instructions[-1].labels:
                builder = Builder(span)
                if block not in loop or waits:
                    builder.call("void", primitives.ENTER_LOOP, outer)
                if block in loop:
                    builder.call("void", primitives.REPEAT_LOOP, outer)
                block.instructions[-1:-1] = builder.instructions


def _start(loop: list[Block]) -> Span | None:
    """None for a loop in a library's header."""
    spans = (instruction.span for block in loop for instruction in block.instructions if instruction.span)
    return min(spans, key=lambda span: (span.line, span.column), default=None)
