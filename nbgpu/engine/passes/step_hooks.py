"""Has a kernel tell the tracer of its lines, calls, loops, variables and accesses.

A variable is told of by its address, when it is set. The tracer looks there after each line, so it also sees what a
pointer or a reference has changed.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection
from typing import NamedTuple

from nbgpu.diagnostics import Span
from nbgpu.engine import ir, primitives
from nbgpu.engine.abi import NOTE_FIELD_BITS, AccessFlag, NoteKind
from nbgpu.engine.analysis import control_flow
from nbgpu.engine.analysis.accesses import Accesses
from nbgpu.engine.ir import Block, Builder, Function, Instruction, Value
from nbgpu.engine.ir.layout import scalar
from nbgpu.engine.passes.hooks import NULL, Hooks
from nbgpu.engine.script import Loop, Point, Script, Variable

_JUMP = re.compile(r"\s*(break|continue|return|goto)\b")
_STUB_CALLS = "@__clang_ocl_kern_imp_"
_PREPARING = frozenset({"phi", "alloca", "getelementptr", "bitcast", "ptrtoint", "inttoptr"})
"""The reader moves these to the function's start if they are constant."""
_HANDLES = ("image", "sampler")
_REALS = ("half", "float", "double")


class _Slot(NamedTuple):
    """A place for a variable in the tracer's frame."""

    declared_at: tuple[int, int]
    setters: set[Block]


def packed(*fields: int) -> int:
    return sum(field << place * NOTE_FIELD_BITS for place, field in enumerate(fields))


class StepHooks:
    def __init__(self, hooks: Hooks, script: Script) -> None:
        self._hooks, self._script = hooks, script

    def plan(self, function: Function, accesses: Accesses) -> None:
        is_kernel, loops = function.name in self._script.kernels, control_flow.loops(function)
        is_stub = is_kernel and any(call.callee.startswith(_STUB_CALLS) for call in function)
        is_users = function.span is not None and not is_stub
        # These go in at once: a line starts ahead of its bounds checks, and a pass may give way to other threads.
        early, written = Hooks(), [loop for loop in loops if is_users and _is_written(loop)]
        if is_users:
            self._plan_lines(function, written, self._plan_variables(function), early)
        for loop in (loop for loop in loops if loop not in written):
            early.note(loop[0].first, NoteKind.PASS)
        for instruction in function:
            self._plan_accesses(instruction, accesses)
            if instruction.op == "ret" and is_users:
                self._hooks.note(instruction, NoteKind.RETURN)
            if instruction.op == "ret" and is_kernel:
                self._hooks.note(instruction, NoteKind.END)
        early.insert_in(function)

    def _plan_accesses(self, instruction: Instruction, accesses: Accesses) -> None:
        stored = instruction.args[0].type if instruction.op == "store" else instruction.type
        real = AccessFlag.REAL * (scalar(stored) in _REALS)
        for access in accesses.of(instruction):
            kind, flags = access.flags & AccessFlag.KINDS, access.flags & ~AccessFlag.KINDS | real
            if kind != AccessFlag.WRITE:
                self._hooks.observe(instruction, access._replace(flags=flags))
            if kind != AccessFlag.READ:
                access = access._replace(length=self._hooks.stored_length(instruction, access.length))
                self._hooks.observe(instruction, access._replace(flags=flags | AccessFlag.WRITE), is_after=True)

    def _plan_variables(self, function: Function) -> list[_Slot]:
        """Python has one slot for a name, whose type may vary."""
        script, definitions, parameters = (
            self._script,
            function.definitions(),
            {text for _, text in function.parameters},
        )
        slots: dict[str, int] = {}
        words: dict[str, Value] = {}
        slot_at: dict[str, int] = {}
        found: list[_Slot] = []
        arrays = {own.name for own in function.variables.values() if own.type.kind == "array" and not own.last_line}
        for place, declared in function.variables.items():
            if declared.type.kind == "pointer" and declared.name in arrays:  # Python's name for its local array.
                continue
            is_shown = declared.name and not declared.name.startswith("__") and declared.type.kind not in _HANDLES
            if is_shown and (place in definitions or place in parameters):
                slot = slot_at[place] = slots.setdefault(place if declared.last_line else declared.name, len(slots))
                found += [_Slot(_position(declared.span), set())] * (slot == len(found))
                words[place] = ir.i64(packed(min(declared.type.size, packed(0, 1) - 1), slot, len(script.variables)))
                script.variables.append(Variable(declared.name, declared.type, declared.last_line))

        def tell(builder: Builder, place: str) -> None:
            builder.call("void", primitives.OBSERVE, Value("ptr", place), words[place], ir.i32(AccessFlag.FRESH), NULL)

        prologue = self._hooks.prologues[function.name]
        prologue.call(
            "void", primitives.NOTE, ir.i32(NoteKind.ENTER), ir.i64(packed(len(script.functions), len(slots)))
        )
        script.functions.append(function.source_name)
        for place in (place for place in words if place in parameters):
            tell(prologue, place)
        for block in function.blocks:
            for instruction in itertools.filterfalse(_is_zeroing, block.instructions):
                for place in _set_by(instruction, definitions, words):
                    tell(self._hooks.after[instruction], place)
                    found[slot_at[place]].setters.add(block)
        return found

    def _plan_lines(self, function: Function, loops: list[list[Block]], slots: list[_Slot], early: Hooks) -> None:
        script, loops = self._script, sorted(loops, key=lambda loop: function.blocks.index(loop[0]))
        numbered = [(number, loop, set(loop)) for number, loop in enumerate(loops, len(script.loops))]
        lines: dict[object, int] = {}
        for block in function.blocks:
            around = tuple(number for number, _, blocks in numbered if block in blocks)
            own = next(((number, blocks) for number, loop, blocks in numbered if loop[0] is block), None)
            starts = [next(run) for _, run in itertools.groupby(filter(_is_run, block.instructions), _line)]
            if own and not starts and block.instructions[-1].span:  # `while (true)`
                starts = block.instructions[-1:]
            last_runs = {_line(start): start for start in starts}
            for place, start in enumerate(starts):
                assert start.span
                line, goes_on = _line(start), last_runs[_line(start)] is not start
                at = block.first if own and not place else start
                early.note(at, NoteKind.LINE, packed(len(script.points), lines.setdefault(line, len(lines) + 1)))
                script.points.append(Point(start.span, around, goes_on))
            if own:
                number, blocks = own
                first = min(_position(each.span) for b in blocks for each in b.instructions if each.span)
                inside = [slot for slot, (where, sets) in enumerate(slots) if where > first and sets and sets <= blocks]
                fresh = range(inside[0], inside[-1] + 1) if inside else range(0)
                inner = tuple(other for other, loop, _ in numbered if other != number and loop[0] in blocks)
                script.loops.append(Loop(inner, fresh))
                early.note(block.first, NoteKind.PASS, packed(number + 1, fresh.start, fresh.stop))


def _position(span: Span | None) -> tuple[int, int]:
    return (span.line, span.column) if span else (0, 0)


def _is_written(loop: list[Block]) -> bool:
    """Some of Numba's operations branch backward, with no place in the source."""
    return any(end.span and loop[0].label in end.labels for end in (block.instructions[-1] for block in loop))


def _line(instruction: Instruction) -> object:
    return instruction.span and (instruction.span.file, instruction.span.line)


def _is_run(instruction: Instruction) -> bool:
    """Whether the source asks for it. A brace is no step, and neither is the way from one statement to the next."""
    span = instruction.span
    if span is None or instruction.op in _PREPARING or span.marked in ("{", "}"):
        return False
    if instruction.op in ("br", "ret") and not (instruction.op == "br" and instruction.args):
        return _JUMP.match(span.text, span.column - 1) is not None or _JUMP.match(span.text) is not None
    return True


def _set_by(instruction: Instruction, definitions: dict[str, Instruction], places: Collection[str]) -> list[str]:
    """The variables that it writes to, or lets something else write to."""
    if instruction.op not in ("store", "call", "atomicrmw", "cmpxchg") or instruction.callee in primitives.TABLE:
        return []
    args = instruction.args[1:2] if instruction.callee.startswith("@llvm.mem") else instruction.args
    roots = (ir.root(text, definitions) for type, text in args if type == "ptr")
    return [place for place in dict.fromkeys(roots) if place in places]


def _is_zeroing(instruction: Instruction) -> bool:
    """The engine's or Numba's, which the source has not asked for."""
    is_constant = instruction.op == "store" and instruction.args[0].text[0] not in "%@"
    return not instruction.span and (is_constant or instruction.callee.startswith("@llvm.memset."))
