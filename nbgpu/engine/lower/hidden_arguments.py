"""Gives every function four hidden parameters, which the primitives need in either lowering.

They are the thread, its block, the place in the source that called the function, and how far along the program that is.
"""

from __future__ import annotations

from nbgpu.engine import ir, primitives
from nbgpu.engine.abi import SITE_BITS
from nbgpu.engine.analysis.call_graph import CallGraph, is_indirect
from nbgpu.engine.ir import Builder, Function, Instruction, Module, Value
from nbgpu.engine.lower import loop_marks
from nbgpu.engine.passes.variables import Variables
from nbgpu.engine.primitives import REGISTERS
from nbgpu.engine.program import Tables

THREAD, BLOCK = Value("ptr", primitives.THREAD_POINTER), Value("ptr", primitives.BLOCK_POINTER)
_WHERE, _ORDER = Value("i64", "%nbgpu.where"), Value("i64", "%nbgpu.order")
# LLVM would delete a write to null and all around it; and Windows' stack probes know only the system's stacks.
ATTRIBUTES = 'nounwind null_pointer_is_valid "no-stack-arg-probe"'
_LONGEST_EXTENT = 1 << 40
_ALWAYS_INLINED = 60


def add_hidden_arguments(module: Module, calls: CallGraph, variables: Variables, tables: Tables) -> None:
    for name in calls.bottom_up:
        _set_attributes(module.functions[name], calls)
    loop_marks.mark_loops(module, calls, tables)  # After that, as the marks are not to count for a function's size.
    extents: dict[str, int] = {}
    for name in calls.bottom_up:
        function = module.functions[name]
        _mark_built_ins_constant(function)
        if name in calls.recursive:
            builder = Builder()
            builder.call("void", primitives.CHECK_STACK)
            function.prepend(builder.instructions)
        extents[name] = _pass_context(function, module, calls, extents, tables)
        variables.relocate(function)


def _set_attributes(function: Function, calls: CallGraph) -> None:
    if function.name in calls.recursive:  # Endless recursion must overflow, and not become an endless loop.
        function.attributes, function.inlining = f'{ATTRIBUTES} "disable-tail-calls"="true"', "noinline"
        return
    # Checks make a function look costly, though most of them fold away once it is inlined.
    small = not calls.callees(function.name) and sum(1 for _ in function) <= _ALWAYS_INLINED
    function.attributes, function.inlining = ATTRIBUTES, "alwaysinline" if small else "inlinehint"


def _mark_built_ins_constant(function: Function) -> None:
    definitions = function.definitions()
    for instruction in function:
        if instruction.op == "load" and (origin := ir.root(instruction.args[0].text, definitions)) in REGISTERS:
            instruction.invariant = origin not in (primitives.CARRY, primitives.LABELS)


def _pass_context(function: Function, module: Module, calls: CallGraph, extents: dict[str, int], tables: Tables) -> int:
    """Adds the hidden arguments to each call. Gives the function's extent: how many places in it have an order."""
    prologue = Builder()
    callers = prologue.add("shl", "i64", _WHERE, ir.i64(SITE_BITS))
    extent = 0

    def change(call: Instruction, builder: Builder) -> None:
        nonlocal extent
        traits = primitives.traits(call.callee)
        if call.callee in module.functions or traits.has_context or is_indirect(call):
            where = builder.add("or", "i64", callers, ir.i64(tables.site(call.span))) if call.span else _WHERE
            inside = max((extents.get(name, 1) for name in calls.targets(call)), default=traits.is_ordered)
            order = builder.add("add", "i64", _ORDER, ir.i64(extent)) if inside else _ORDER
            call.args += [THREAD, BLOCK, where, order]
            extent += inside
        builder.keep(call)

    function.rewrite(change)
    function.prepend(prologue.instructions)
    function.parameters += [THREAD, BLOCK, _WHERE, _ORDER]
    return min(extent, _LONGEST_EXTENT)
