"""Has each value carry a label, which tells native/observers/origins.c what it was worked out from.

A label follows values alone: not the index that chose an element, nor the condition of a branch. Each number in a
vector or a struct has its own. Those of plain variables lie in variables beside them, those of arguments and results
pass through a register, and the observer keeps those of all other memory.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable, Sequence

from nbgpu.engine import ir, primitives
from nbgpu.engine.abi import LABEL_REGISTERS, LabelTask, NoteKind
from nbgpu.engine.analysis import control_flow
from nbgpu.engine.analysis.accesses import shuffle_mask
from nbgpu.engine.analysis.call_graph import is_indirect
from nbgpu.engine.ir import Builder, Function, Instruction, Module, Value
from nbgpu.engine.ir.layout import Layout, sequence
from nbgpu.engine.passes.hooks import Hooks

_NONE = ir.i32(0)
_MOST_PARTS = 64
_BROUGHT = {primitives.MASKED: slice(3, 4), primitives.CONVERGED: slice(2, 3), primitives.MATRIX: slice(2, 5)}
_BROUGHT |= {primitives.BARRIER: slice(1, 2), primitives.TILE_BARRIER: slice(2, 3)}
"""The operands from which other threads get their results."""

Labels = list[Value]


class LabelHooks:
    """For one function."""

    def __init__(
        self, function: Function, module: Module, layout: Layout, hooks: Hooks, variables: Collection[str]
    ) -> None:
        """`variables` are the globals that a kernel can write."""
        self._function, self._module, self._layout, self._hooks = function, module, layout, hooks
        self._variables, self._definitions = variables, function.definitions()
        self._prologue = hooks.prologues[function.name]
        self._used = {text for instruction in function for _, text in instruction.args}
        self._labels: dict[str, Labels] = {}
        self._parts = functools.cache(self._split)
        self._shadows = {
            name: [self._prologue.alloca("i32", 4) for _ in self._parts(self._definitions[name].element_type)]
            for name in _plain_variables(function)
        }

    def plan(self, is_kernel: bool) -> None:
        function, hooks = self._function, self._hooks
        if not is_kernel:
            self._receive(self._prologue, function.parameters)
        order = control_flow.in_order(function)
        phis = [phi for block in order for phi in block.instructions if phi.op == "phi" and phi.type != "ptr"]
        for phi in phis:
            self._labels[phi.name] = [Value("i32", ir.fresh()) for _ in self._parts(phi.type)]
        for loop in control_flow.loops(function):
            hooks.note(loop[0].first, NoteKind.PASS)
        for instruction in (each for block in order for each in block.instructions if each.op != "phi"):
            for builder in (hooks.before[instruction], hooks.after[instruction]):
                builder.span = instruction.span
            if (labels := self._follow(instruction)) and instruction.type != "ptr":
                self._labels[instruction.name] = labels
        for phi in phis:
            for label, *incoming in zip(self._labels[phi.name], *map(self._of, phi.args), strict=True):
                hooks.before[phi].add("phi", "i32", *incoming, name=label.text, labels=list(phi.labels))

    def _split(self, type: str) -> list[tuple[int, int]]:
        """The offset and the size of each number in a value. A large one counts as one number."""
        layout, parts = self._layout, sequence(type)
        if type[0] not in "<[{%":
            return [(0, layout.size(type))]
        count = parts[0] if parts else layout.member_count(type)
        members = (layout.member(type, index) for index in range(count * (count <= _MOST_PARTS)))
        found = [(start + offset, size) for start, member in members for offset, size in self._parts(member)]
        return found if 0 < len(found) <= _MOST_PARTS else [(0, layout.accessed(type))]

    def _of(self, value: Value) -> Labels:
        return self._labels.get(value.text) or [_NONE] * len(self._parts(value.type))

    def _follow(self, instruction: Instruction) -> Labels:
        """Gives the result's labels."""
        op, args, after = instruction.op, instruction.args, self._hooks.after[instruction]
        if op == "load":
            return self._read(self._hooks.before[instruction], args[0], instruction.type)
        if op == "store":
            self._write(after, args[1], args[0].type, self._of(args[0]))
        elif op in ("atomicrmw", "cmpxchg"):
            return self._update(instruction)
        elif op == "ret":
            self._send(self._hooks.before[instruction], args)
        elif op == "call":
            return self._call(instruction)
        elif instruction.type not in ("void", "ptr") and any(text in self._labels for _, text in args):
            return self._moved(instruction, after) or self._mixed(after, instruction.type, args)
        return []

    def _tell(self, builder: Builder, task: LabelTask, first: Value, second: Value, label: Value = _NONE) -> Value:
        if first.type == "ptr":
            first = builder.add("ptrtoint", "i64", first)
        return builder.call("i32", primitives.LABEL, ir.i32(task), first, second, label)

    def _is_constant(self, pointer: Value) -> bool:
        origin = ir.root(pointer.text, self._definitions)
        return origin[0] == "@" and origin not in self._variables and origin != primitives.CARRY

    def _read(self, builder: Builder, pointer: Value, type: str) -> Labels:
        if type == "ptr" or self._is_constant(pointer):
            return []
        if pointer.text in self._shadows:
            return [builder.add("load", "i32", shadow, alignment=4) for shadow in self._shadows[pointer.text]]
        task = LabelTask.READ_REAL if re.search("half|float|double", type) and type[0] != "%" else LabelTask.READ
        return [self._tell(builder, task, builder.offset(pointer, at), ir.i64(size)) for at, size in self._parts(type)]

    def _write(self, builder: Builder, pointer: Value, type: str, labels: Labels) -> None:
        if pointer.text in self._shadows:
            for label, shadow in zip(labels, self._shadows[pointer.text], strict=True) if type != "ptr" else ():
                builder.store(label, shadow)
            return
        for label, (offset, size) in zip(labels, self._parts(type), strict=True):
            self._tell(builder, LabelTask.WRITE, builder.offset(pointer, offset), ir.i64(size), label)

    def _update(self, atomic: Instruction) -> Labels:
        pointer, given, after = atomic.args[0], atomic.args[-1], self._hooks.after[atomic]
        old = self._joined(after, self._read(self._hooks.before[atomic], pointer, given.type))
        is_replaced = atomic.op == "cmpxchg" or "xchg" in atomic.flags
        new = self._joined(after, [*self._of(given), _NONE if is_replaced else old])
        length = self._hooks.stored_length(atomic, ir.i64(self._layout.accessed(given.type)))
        self._tell(after, LabelTask.WRITE, pointer, length, new)
        return [old] * len(self._parts(atomic.type))

    def _call(self, call: Instruction) -> Labels:
        before, after, callee, args = self._hooks.before[call], self._hooks.after[call], call.callee, call.args
        if callee in self._module.functions or is_indirect(call):
            self._send(before, args[1:])
            self._receive(after, [call.value] * (call.name in self._used))
        elif callee.startswith(("@llvm.memcpy.", "@llvm.memmove.", "@llvm.memset.")):
            length = args[3] if args[3].type == "i64" else after.add("zext", "i64", args[3])
            if args[2].type != "ptr" or self._is_constant(args[2]):
                self._tell(after, LabelTask.WRITE, args[1], length, self._of(args[2])[0])
            else:
                source = after.add("ptrtoint", "i64", args[2])
                self._tell(after, LabelTask.COPY, args[1], source, after.add("trunc", "i32", length))
        elif call.name in self._used and callee in _BROUGHT:
            brought = self._joined(before, (label for value in args[_BROUGHT[callee]] for label in self._of(value)))
            self._tell(before, LabelTask.BRING, ir.i64(0), ir.i64(0), brought)
            return [self._tell(after, LabelTask.TAKE, ir.i64(0), ir.i64(0))] * len(self._parts(call.type))
        elif call.name in self._used and callee not in primitives.TABLE:
            return self._mixed(after, call.type, args[1:])
        return []

    def _registers(self, builder: Builder, values: Sequence[Value]) -> Iterable[tuple[Value, int, Value]]:
        """A place for each part of each value. Where there are too few, the last takes the rest."""
        parts = ((value, n) for value in values if value.type != "ptr" for n in range(len(self._parts(value.type))))
        for place, (value, part) in enumerate(parts):
            yield value, part, builder.offset(Value("ptr", primitives.LABELS), 4 * min(place, LABEL_REGISTERS - 1))

    def _send(self, builder: Builder, values: Sequence[Value]) -> None:
        last = _NONE
        for place, (value, part, register) in enumerate(self._registers(builder, values)):
            last = self._joined(builder, [self._of(value)[part], last if place >= LABEL_REGISTERS else _NONE])
            builder.store(last, register)

    def _receive(self, builder: Builder, values: Sequence[Value]) -> None:
        for value, _, register in self._registers(builder, values):
            self._labels.setdefault(value.text, []).append(builder.add("load", "i32", register, alignment=4))

    def _joined(self, builder: Builder, labels: Iterable[Value]) -> Value:
        first, *others = [label for label in dict.fromkeys(labels) if label != _NONE] or [_NONE]
        for other in others:
            first = builder.call("i32", primitives.JOIN, first, other)
        return first

    def _mixed(self, builder: Builder, type: str, args: Sequence[Value]) -> Labels:
        """Arithmetic: part by part where the operands have the result's parts, and otherwise each from all."""
        count, operands = len(self._parts(type)), [self._of(value) for value in args]
        common = self._joined(builder, (label for labels in operands if len(labels) != count for label in labels))
        alike = [labels for labels in operands if len(labels) == count]
        return [self._joined(builder, [common, *(labels[part] for labels in alike)]) for part in range(count)]

    def _moved(self, instruction: Instruction, builder: Builder) -> Labels:
        """For what only picks out numbers. Empty for anything else."""
        op, args = instruction.op, instruction.args
        first, second = self._of(args[0]), self._of(args[1]) if args[1:] else []
        if op == "select" and args[0].type == "i1":
            pairs = zip(second, self._of(args[2]), strict=True)
            return [a if a == b else builder.add("select", "i32", args[0], a, b) for a, b in pairs]
        if op == "shufflevector" and len(first) == (sequence(args[0].type) or (0,))[0]:
            chosen = [_NONE if index is None else [*first, *second][index] for index in shuffle_mask(instruction)]
            return chosen if len(chosen) == len(self._parts(instruction.type)) else []
        if not op.startswith(("extract", "insert")) or len(first) == 1:
            return []
        if op.endswith("element") and not args[-1].text.isdigit():
            return [self._joined(builder, [*first, *second[: op == "insertelement"]])] * len(
                self._parts(instruction.type)
            )
        start, type = 0, args[0].type
        for index in instruction.indices or (int(args[-1].text),):
            offset, type = self._layout.member(type, index)
            start += offset
        place = next((n for n, (offset, _) in enumerate(self._parts(args[0].type)) if offset >= start), len(first))
        end = place + len(self._parts(type))
        if end > len(first):
            return []
        return first[place:end] if op.startswith("extract") else [*first[:place], *second, *first[end:]]


def _plain_variables(function: Function) -> list[str]:
    """The allocas that are only ever loaded and stored whole."""
    types = {each.name: each.element_type for each in function if each.op == "alloca"}
    for instruction in function:
        address = ir.address(instruction) if instruction.op in ("load", "store") else None
        moved = instruction.args[0].type if instruction.op == "store" else instruction.type
        for value in instruction.args:
            if value is not address or types.get(value.text) != moved:
                types.pop(value.text, None)
    return list(types)
