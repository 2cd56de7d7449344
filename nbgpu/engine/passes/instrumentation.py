"""Has a kernel report what it does to the checker or the profiler, in native/observers/.

The calls are planned while the code is as the source wrote it. They go in after the waits and the bounds checks,
so each stands right before its access, and only ever has an address that is good.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from nbgpu.diagnostics import Span
from nbgpu.engine import ir, primitives
from nbgpu.engine.abi import AccessFlag, NoteKind, WarpOperation
from nbgpu.engine.analysis import control_flow, value_uses
from nbgpu.engine.analysis import flops as arithmetic
from nbgpu.engine.analysis.accesses import Access, Accesses
from nbgpu.engine.analysis.call_graph import CallGraph
from nbgpu.engine.analysis.value_uses import ValueUses
from nbgpu.engine.ir import Builder, Function, Instruction, Module, Value
from nbgpu.engine.ir.layout import Layout
from nbgpu.engine.passes.variables import INITIALIZER
from nbgpu.frontends.ctype import Symbol
from nbgpu.frontends.cxx.mangling import plain_name
from nbgpu.frontends.languages import Language
from nbgpu.frontends.unit import Unit

_NULL = Value("ptr", "null")
_WARP_SYNCS = ("__syncwarp", "sync")
_BALLOT = str(WarpOperation.BALLOT.value)
_RELEASING = ("release", "acq_rel", "seq_cst")
_BLOCK_SCOPES = ("block", "workgroup")


class Hooks:
    """Code that waits to be put around instructions."""

    def __init__(self) -> None:
        self.spins = False
        self.before: dict[Instruction, Builder] = defaultdict(Builder)
        self.after: dict[Instruction, Builder] = defaultdict(Builder)
        self.prologues: dict[str, Builder] = defaultdict(Builder)

    def insert(self, module: Module) -> None:
        def change(instruction: Instruction, builder: Builder) -> None:
            builder.instructions += self.before[instruction].instructions if instruction in self.before else ()
            builder.keep(instruction)
            builder.instructions += self.after[instruction].instructions if instruction in self.after else ()

        for name, function in module.functions.items() if self.before or self.after else ():
            function.rewrite(change)
            function.prepend(self.prologues[name].instructions)

    def note(self, instruction: Instruction, what: NoteKind, value: Value | int = 0) -> None:
        builder = (self.after if what == NoteKind.UNMARK else self.before)[instruction]
        builder.span = instruction.span
        builder.call("void", primitives.NOTE, ir.i32(what), value if isinstance(value, Value) else ir.i64(value))

    def mark(self, call: Instruction, marks: Value | int) -> None:
        self.note(call, NoteKind.MARK, marks)
        self.note(call, NoteKind.UNMARK, marks)

    def observe(self, instruction: Instruction, access: Access, value: Value = _NULL) -> None:
        builder = self.before[instruction]
        builder.span = access.span

        def moved(pointer: Value) -> Value:
            return builder.offset(pointer, access.offset)

        length = access.length if access.length.type == "i64" else builder.add("zext", "i64", access.length)
        value = value if value == _NULL else moved(value)
        builder.call("void", primitives.OBSERVE, moved(access.pointer), length, ir.i32(access.flags), value)


def plan(unit: Unit, module: Module, calls: CallGraph, layout: Layout, symbols: Sequence[Symbol]) -> Hooks:
    hooks, observer = Hooks(), unit.options.observer
    if observer is not None:
        uses = ValueUses(module, calls)
        hooks.spins = uses.spins
        variables = {name for name, variable in module.globals.items() if variable.shared} | {
            symbol.symbol for symbol in symbols
        }
        for function in (function for function in module.functions.values() if function.name != INITIALIZER):
            accesses = Accesses(function, layout, variables, in_steps=observer == "profiler")
            if observer == "checker":
                _plan_checks(function, accesses, uses, hooks, unit.rules)
            else:
                _plan_counts(function, accesses, uses, hooks)
    return hooks


def _plan_checks(function: Function, accesses: Accesses, uses: ValueUses, hooks: Hooks, language: Language) -> None:
    places: dict[str, Value] = {}
    for instruction in function:
        traits = _traits(instruction, accesses, uses, language) if function.span else 0
        for access in accesses.of(instruction):
            value = access.source or _NULL
            if stored := access.stored:
                if stored.type not in places:
                    places[stored.type] = hooks.prologues[function.name].alloca(stored.type)
                hooks.before[instruction].store(stored, value := places[stored.type])
            hooks.observe(instruction, access._replace(flags=access.flags | traits), value)
        if instruction.op == "call":
            _plan_call(instruction, traits, uses, hooks)
        elif instruction.op == "fence":
            hooks.note(instruction, NoteKind.FENCE, AccessFlag.BLOCK_SCOPE if instruction.scope in _BLOCK_SCOPES else 0)
        elif instruction.op == "br" and not instruction.args and _leaves_early(instruction.span):
            hooks.note(instruction, NoteKind.RETURN)
    _yield_in_empty_loops(function, accesses)


def _traits(instruction: Instruction, accesses: Accesses, uses: ValueUses, language: Language) -> int:
    special = uses.does(instruction, value_uses.is_special)
    # Only the source's own orderings count: ours are all the strongest, where a GPU's atomics are relaxed.
    states_order = special and language.states_memory_orders
    holding = {
        AccessFlag.USED: special and bool(instruction.name and accesses.users.get(instruction.name)),
        AccessFlag.SIGNAL: special and instruction in uses.signals,
        AccessFlag.TESTED: special and instruction in uses.tested,
        AccessFlag.GUESS: instruction.op == "load" and instruction in uses.guesses,
        AccessFlag.CONSUMED: instruction in uses.consumers or instruction in uses.carriers,
        AccessFlag.SUMMED: uses.consumers.get(instruction) in ("add", "fadd"),
        AccessFlag.RELEASE: states_order and instruction.op != "load" and instruction.ordering.startswith(_RELEASING),
    }
    return sum(flag for flag, holds in holding.items() if holds)


def _plan_call(call: Instruction, marks: int, uses: ValueUses, hooks: Hooks) -> None:
    """The engine's primitives are the same for every scope and flag, so those are read from our functions' names."""
    name = plain_name(call.callee) if uses.is_ours(call) else ""
    is_warp_operation = call.callee in primitives.WARP_OPERATIONS
    if name in _WARP_SYNCS or (is_warp_operation and (call.args[1].text, call.args[-2].text) == (_BALLOT, "0")):
        marks |= AccessFlag.SYNC
    if re.fullmatch(r"(atomic[A-Z]\w+|__threadfence)_block", name):
        marks |= AccessFlag.BLOCK_SCOPE
    if marks:
        hooks.mark(call, marks)
    if name == "barrier":  # The flags for local and global memory are 1 and 2.
        builder = hooks.before[call]
        missing = builder.add("and", "i32", builder.add("xor", "i32", call.args[1], ir.i32(3)), ir.i32(3))
        hooks.mark(
            call, builder.add("zext", "i64", builder.add("mul", "i32", missing, ir.i32(AccessFlag.SKIPS_SHARED)))
        )
    if is_warp_operation or call.callee == primitives.BARRIER:
        hooks.note(call, NoteKind.ARRIVE)
    if call.callee == primitives.MALLOC:
        hooks.after[call].call("void", primitives.OBSERVE, call.value, call.args[1], ir.i32(AccessFlag.FRESH), _NULL)


def _leaves_early(span: Span | None) -> bool:
    return span is not None and bool(re.match(r"\s*(return|break)\b", span.text[span.column - 1 :]))


def _yield_in_empty_loops(function: Function, accesses: Accesses) -> None:
    """A loop that only reads is waiting for another thread, which must get its turn for the race to show."""
    for loop in control_flow.loops(function):
        body = [
            instruction
            for block in loop
            for instruction in block.instructions
            if instruction.callee != primitives.INDEX
        ]
        if not any(
            instruction.op in ("store", "call", "phi") or value_uses.is_special(instruction) for instruction in body
        ) and any(map(accesses.of, body)):
            builder = Builder()
            builder.call("void", primitives.PAUSE)
            loop[-1].instructions[-1:-1] = builder.instructions


def _plan_counts(function: Function, accesses: Accesses, uses: ValueUses, hooks: Hooks) -> None:
    stepping = set()
    for block in function.blocks:
        firsts: dict[object, Instruction] = {}
        flops: dict[Instruction, int] = defaultdict(int)
        for instruction in block.instructions:
            for access in accesses.of(instruction):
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

    def add_steps(instruction: Instruction, builder: Builder) -> None:
        if instruction in stepping:
            builder.call("void", primitives.STEP, ir.i32(0))
        builder.keep(instruction)

    function.rewrite(add_steps)


def _destination(branch: Instruction, builder: Builder) -> Value:
    """A number that is the same for lanes that go the same way."""
    if branch.op == "br":
        return builder.add("zext", "i64", branch.args[0])
    number = ir.i64(0)
    for value, label in zip(branch.args[1:], branch.labels[1:], strict=True):
        matches = builder.add("icmp", "i1", branch.args[0], value, flags="eq")
        number = builder.add("select", "i64", matches, ir.i64(branch.labels.index(label)), number)
    return number
