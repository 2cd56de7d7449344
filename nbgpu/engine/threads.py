"""The threads lowering: each GPU thread runs the kernel as an ordinary function.

Every function gains four hidden parameters: the thread, its block, the place in the source that called it,
and how far along the program that is. runtime/primitives.ll has the functions that use them.
"""

from __future__ import annotations

import functools
import re
from pathlib import Path

from nbgpu.engine import ir, waiting
from nbgpu.engine.calls import CallGraph, is_indirect
from nbgpu.engine.ir import Builder, Function, Instruction, Module, Value
from nbgpu.engine.program import SITE_BITS, Tables
from nbgpu.engine.variables import BUILT_INS, Variables

THREAD, BLOCK = Value("ptr", "%nbgpu.t"), Value("ptr", "%nbgpu.b")
_WHERE, _ORDER = Value("i64", "%nbgpu.where"), Value("i64", "%nbgpu.order")
# LLVM would delete a write to null and all around it; and Windows' stack probes know only the system's stacks.
ATTRIBUTES = 'nounwind null_pointer_is_valid "no-stack-arg-probe"'
_LONGEST_EXTENT = 1 << 40
_ALWAYS_INLINED = 60


@functools.cache
def primitives() -> str:
    return (Path(__file__).parent / "runtime" / "primitives.ll").read_text(encoding="utf-8")


@functools.cache
def _primitives_with_context() -> frozenset[str]:
    return frozenset(re.findall(r"(@[\w.]+)\([^\n]*i64 %order\) alwaysinline", primitives()))


def lower(module: Module, calls: CallGraph, variables: Variables, tables: Tables) -> None:
    extents: dict[str, int] = {}
    for name in calls.bottom_up:
        function = module.functions[name]
        _mark_built_ins_constant(function)
        function.attributes = f"{ATTRIBUTES} {_inlining(function, calls)}"
        if name in calls.recursive:
            builder = Builder()
            builder.call("void", "@nbgpu.check_stack")
            function.prepend(builder.instructions)
        extents[name] = _pass_context(function, module, calls, extents, tables)
        variables.relocate(function)


def _inlining(function: Function, calls: CallGraph) -> str:
    if function.name in calls.recursive:  # Endless recursion must overflow, and not become an endless loop.
        return 'noinline "disable-tail-calls"="true"'
    # Checks make a function look costly, though most of them fold away once it is inlined.
    small = not calls.callees(function.name) and sum(1 for _ in function) <= _ALWAYS_INLINED
    return "alwaysinline" if small else "inlinehint"


def _mark_built_ins_constant(function: Function) -> None:
    definitions = function.definitions()
    for item in function:
        if item.op == "load" and ir.root(item.args[0].text, definitions) in BUILT_INS:
            item.detail += ", !invariant.load !{}"


def _pass_context(function: Function, module: Module, calls: CallGraph, extents: dict[str, int], tables: Tables) -> int:
    """Adds the hidden arguments to each call. Gives the function's extent: how many places in it have an order."""
    prologue = Builder()
    callers = prologue.add("shl", "i64", _WHERE, ir.i64(SITE_BITS))
    extent = 0

    def change(call: Instruction, builder: Builder) -> None:
        nonlocal extent
        if call.callee in module.functions or call.callee in _primitives_with_context() or is_indirect(call):
            where = builder.add("or", "i64", callers, ir.i64(tables.site(call.span))) if call.span else _WHERE
            inside = max((extents.get(name, 1) for name in calls.targets(call)), default=call.callee in waiting.ORDERED)
            order = builder.add("add", "i64", _ORDER, ir.i64(extent)) if inside else _ORDER
            call.args += [THREAD, BLOCK, where, order]
            extent += inside
        builder.keep(call)

    function.rewrite(change)
    function.prepend(prologue.instructions)
    function.parameters += [THREAD, BLOCK, _WHERE, _ORDER]
    return min(extent, _LONGEST_EXTENT)
