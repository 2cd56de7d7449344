"""Has a kernel report what it does to an observer in native/observers/.

The calls are planned while the code is as the source wrote it. They go in after the waits and the bounds checks,
so each stands right before its access, and only ever has an address that is good.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from nbgpu.engine import ir, primitives
from nbgpu.engine.abi import AccessFlag, NoteKind
from nbgpu.engine.analysis import escapes
from nbgpu.engine.analysis import flops as arithmetic
from nbgpu.engine.analysis.accesses import Accesses
from nbgpu.engine.analysis.call_graph import CallGraph
from nbgpu.engine.analysis.value_uses import ValueUses
from nbgpu.engine.ir import Builder, Function, Instruction, Module, Value
from nbgpu.engine.ir.layout import Layout
from nbgpu.engine.passes.checker_hooks import CheckerHooks
from nbgpu.engine.passes.hooks import Hooks, add_steps
from nbgpu.engine.passes.variables import INITIALIZER
from nbgpu.engine.script import Script
from nbgpu.frontends.ctype import Signature, Symbol
from nbgpu.frontends.unit import Unit

_UNWATCHED = "__nbgpu_unwatched"
"""In the name of a shared variable through which one of our functions does what a GPU has its own ways for."""


def plan(
    unit: Unit,
    module: Module,
    calls: CallGraph,
    layout: Layout,
    symbols: Sequence[Symbol],
    kernels: Sequence[Signature],
) -> Hooks:
    hooks, observer = Hooks(), unit.options.observer
    if observer in ("tracer", "origins"):
        _plan_trace(hooks, observer, module, calls, layout, symbols, kernels)
    elif observer is not None:
        uses = ValueUses(module, calls)
        hooks.spins = uses.spins
        variables = _watched(module, symbols)
        checks = CheckerHooks(module, layout, uses, hooks, unit.rules, kernels) if observer == "checker" else None
        for function in (function for function in module.functions.values() if function.name != INITIALIZER):
            accesses = Accesses(function, layout, variables, in_steps=observer == "profiler")
            if checks:
                checks.plan(function, accesses)
            else:
                _plan_counts(function, accesses, uses, hooks)
            for call in (instruction for instruction in function if instruction.callee == primitives.TELL):
                hooks.note(call, NoteKind.TOLD + int(call.args[1].text), call.args[2])
    return hooks


def _watched(module: Module, symbols: Sequence[Symbol]) -> set[str]:
    shared = {name for name, variable in module.globals.items() if variable.shared and _UNWATCHED not in name}
    return shared | {symbol.symbol for symbol in symbols}


def _plan_trace(
    hooks: Hooks,
    observer: str,
    module: Module,
    calls: CallGraph,
    layout: Layout,
    symbols: Sequence[Symbol],
    kernels: Sequence[Signature],
) -> None:
    from nbgpu.engine.passes.label_hooks import LabelHooks
    from nbgpu.engine.passes.step_hooks import StepHooks

    script = Script(kernels={kernel.symbol: kernel for kernel in escapes.with_constants(module, calls, kernels)})
    watched = _watched(module, symbols)
    changing = watched | {name for name, variable in module.globals.items() if variable.shared}
    tables = {name for name, variable in module.globals.items() if variable.declaration and variable.declaration.span}
    hooks.script, hooks.spins = script, ValueUses(module, calls).spins
    for function in (function for function in module.functions.values() if function.name != INITIALIZER):
        if observer == "tracer":
            StepHooks(hooks, script).plan(function, Accesses(function, layout, watched | tables, in_steps=False))
        else:
            LabelHooks(function, module, layout, hooks, changing).plan(function.name in script.kernels)


def _plan_counts(function: Function, accesses: Accesses, uses: ValueUses, hooks: Hooks) -> None:
    stepping = set()
    for block in function.blocks:
        firsts: dict[object, Instruction] = {}
        flops: dict[Instruction, int] = defaultdict(int)
        for instruction in block.instructions:
            for access in accesses.exposed(instruction):
                if instruction in stepping:
                    hooks.before[instruction].call("void", primitives.STEP, ir.i32(0))
                hooks.observe(instruction, access)
                stepping.add(instruction)
            if instruction.op in ("br", "switch") and instruction.args and instruction.span:
                hooks.note(instruction, NoteKind.BRANCH, _destination(instruction, hooks.before[instruction]))
                stepping.add(instruction)
            if count := arithmetic.flops(instruction, uses):
                first = firsts.setdefault(
                    instruction.span and (instruction.span.file, instruction.span.line), instruction
                )
                flops[first] += count + (count << 32) * arithmetic.is_double(instruction, function)
                if uses.is_ours(instruction):
                    hooks.mark(instruction, AccessFlag.MUTED)
        for first, count in flops.items():
            hooks.note(first, NoteKind.FLOPS, count)
            if uses.is_ours(first):  # Ahead of the mark that mutes the call.
                notes = hooks.before[first].instructions
                notes.insert(0, notes.pop())
    add_steps(function, stepping)


def _destination(branch: Instruction, builder: Builder) -> Value:
    """A number that is the same for lanes that go the same way."""
    if branch.op == "br":
        return builder.add("zext", "i64", branch.args[0])
    number = ir.i64(0)
    for value, label in zip(branch.args[1:], branch.labels[1:], strict=True):
        matches = builder.add("icmp", "i1", branch.args[0], value, flags="eq")
        number = builder.add("select", "i64", matches, ir.i64(branch.labels.index(label)), number)
    return number
