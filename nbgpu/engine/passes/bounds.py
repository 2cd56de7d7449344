"""Gives every pointer the bounds of the array that it came from, and checks each access against them.

A check is a call of `nbgpu.check`, which the lowering expands. A function takes each pointer's bounds right
after the pointer, and returns a pointer's bounds through one more parameter.
"""

from __future__ import annotations

import dataclasses
import math

from nbgpu.engine import ir, primitives
from nbgpu.engine.abi import FaultKind
from nbgpu.engine.analysis import escapes
from nbgpu.engine.analysis.accesses import expression
from nbgpu.engine.analysis.call_graph import CallGraph, is_indirect
from nbgpu.engine.ir import Builder, Function, Instruction, Module, Value
from nbgpu.engine.ir.layout import Layout, array_shape
from nbgpu.engine.passes.variables import Variables, describe, padded
from nbgpu.engine.primitives import REGISTERS
from nbgpu.engine.program import Array, Tables

BOUNDS = "%nbgpu.bounds"

_NOWHERE = Value(BOUNDS, "zeroinitializer")
_RETURNED = Value("ptr", "%nbgpu.returned")
_KINDS = {"load": FaultKind.READ, "store": FaultKind.WRITE, "atomicrmw": FaultKind.UPDATE, "cmpxchg": FaultKind.UPDATE}


def add_checks(module: Module, calls: CallGraph, variables: Variables, layout: Layout, tables: Tables) -> None:
    escaping = escapes.escaping_locals(module, calls, layout)
    for name, function in module.functions.items():
        _Checker(function, module, variables, layout, tables).run(escaping[name])


def drop_index_checks(module: Module) -> None:
    """Those that a language has put in by itself."""
    for block in (block for function in module.functions.values() for block in function.blocks):
        block.instructions[:] = [each for each in block.instructions if each.callee != primitives.INDEX]


def _named_after(pointer: str, suffix: str) -> str:
    return f'{pointer[:-1]}.{suffix}"' if pointer.endswith('"') else f"{pointer}.{suffix}"


class _Checker:
    def __init__(
        self, function: Function, module: Module, variables: Variables, layout: Layout, tables: Tables
    ) -> None:
        self._function, self._module, self._variables = function, module, variables
        self._layout, self._tables = layout, tables
        self._definitions = function.definitions()
        self._pointer_variables = escapes.pointer_variables(function)
        self._prologue = Builder()
        self._fixed: dict[str, Value] = {}
        self._locals: dict[str, int] = {}
        self._nodes: list[Value] = []

    def run(self, escaping: list[Instruction]) -> None:
        function = self._function
        for variable in sorted(self._pointer_variables):
            self._prologue.alloca(BOUNDS, name=_named_after(variable, "shadow"))
        storage = {instruction: Value("ptr", ir.fresh()) for instruction in escaping}
        for instruction, memory in storage.items():
            self._nodes.append(self._prologue.alloca("[4 x i64]"))
            size, array = (
                ir.i64(self._layout.size(instruction.element_type)),
                ir.i64(self._local_array(instruction.name)),
            )
            self._prologue.call(
                "ptr", primitives.ENTER_LOCAL, self._nodes[-1], memory, size, array, name=instruction.name
            )
        function.rewrite(self._change)
        # The variable's name now stands for the runtime's answer, so LLVM never takes the padding for its own.
        for instruction, memory in storage.items():
            instruction.name, instruction.element_type = memory.text, padded(instruction.element_type)
        function.prepend(self._prologue.instructions)
        function.parameters = self._with_bounds(function.parameters) + [_RETURNED] * (function.type == "ptr")

    def _with_bounds(self, values: list[Value]) -> list[Value]:
        return [
            operand
            for value in values
            for operand in ((value, self._bounds(value.text)) if value.type == "ptr" else (value,))
        ]

    def _bounds(self, pointer: str) -> Value:
        origin = ir.root(pointer, self._definitions)
        size = self._fixed_size(origin)
        if size is None:
            return Value(BOUNDS, _named_after(origin, "bounds")) if origin[0] == "%" else _NOWHERE
        if origin not in self._fixed:
            is_global = origin[0] == "@"
            array = self._variables.arrays[origin] if is_global else self._local_array(origin)
            dynamic = is_global and self._variables.is_dynamic(origin)
            bytes = self._prologue.call("i64", primitives.DYNAMIC_SIZE) if dynamic else ir.i64(size)
            self._fixed[origin] = self._prologue.call(
                BOUNDS, primitives.BOUNDS_OF, Value("ptr", origin), bytes, ir.i64(array)
            )
        return self._fixed[origin]

    def _fixed_size(self, origin: str) -> int | None:
        """The size of a variable; None for any other pointer."""
        if origin in self._module.globals:
            return self._variables.size(origin)
        source = self._definitions.get(origin)
        return self._layout.size(source.element_type) if source and source.op == "alloca" else None

    def _local_array(self, alloca: str) -> int:
        if alloca not in self._locals:
            self._locals[alloca] = self._tables.array(describe(self._function.variables.get(alloca), "thread"))
        return self._locals[alloca]

    def _change(self, instruction: Instruction, builder: Builder) -> None:
        op, args = instruction.op, instruction.args
        if address := ir.address(instruction):
            type = instruction.type if op == "load" else args[0].type if op == "store" else args[1].type
            length = ir.i64(self._layout.accessed(type))
            self._check_member(address, length, _KINDS[op], builder)
            self._check(address, length, _KINDS[op], builder)
            if op == "store" and address.text in self._pointer_variables:
                builder.store(self._bounds(args[0].text), Value("ptr", _named_after(address.text, "shadow")))
        elif instruction.callee.startswith(("@llvm.memcpy.", "@llvm.memmove.", "@llvm.memset.")):
            length = args[3] if args[3].type == "i64" else builder.add("zext", "i64", args[3])
            if args[2].type == "ptr":
                self._check(args[2], length, FaultKind.READ, builder)
            self._check(args[1], length, FaultKind.WRITE, builder)
        elif instruction.callee == primitives.INDEX:
            args[1] = self._bounds(args[1].text)
        elif op == "ret":
            if self._function.type == "ptr":
                builder.store(self._bounds(args[0].text), _RETURNED)
            for node in self._nodes[:1]:  # Forgetting the first forgets those after it.
                builder.call("void", primitives.EXIT_LOCAL, node)
        elif instruction.callee in self._module.functions or is_indirect(instruction):
            self._call(instruction, builder)
            return
        builder.keep(instruction)
        if instruction.type == "ptr" and op not in ("alloca", "getelementptr", "bitcast"):
            self._derive(instruction, builder)

    def _call(self, call: Instruction, builder: Builder) -> None:
        call.args[1:] = self._with_bounds(call.args[1:])
        builder.keep(call)
        if call.type == "ptr":
            call.args.append(self._prologue.alloca(BOUNDS))
            builder.add("load", BOUNDS, call.args[-1], name=_named_after(call.name, "bounds"))

    def _derive(self, instruction: Instruction, builder: Builder) -> None:
        """Defines the bounds of a pointer that is not simply another one moved along."""
        name, op, args = _named_after(instruction.name, "bounds"), instruction.op, instruction.args
        if op == "phi":
            builder.keep(
                dataclasses.replace(instruction, name=name, type=BOUNDS, args=[self._bounds(a.text) for a in args])
            )
        elif op == "select":
            builder.add(op, BOUNDS, args[0], self._bounds(args[1].text), self._bounds(args[2].text), name=name)
        elif op == "load" and args[0].text in self._pointer_variables:
            builder.add(op, BOUNDS, Value("ptr", _named_after(args[0].text, "shadow")), name=name)
        else:
            captured = op == "load" and escapes.is_capture(args[0].text, self._definitions)
            builder.call(
                BOUNDS,
                primitives.LOOK_UP_CAPTURE if captured else primitives.LOOK_UP,
                instruction.value,
                name=name,
            )

    def _check(
        self, address: Value, length: Value, kind: FaultKind, builder: Builder, bounds: Value | None = None
    ) -> None:
        if bounds is None and self._is_surely_inside(address.text, length):
            return
        access = builder.span
        builder.span = expression(address.text, access, self._definitions)
        builder.call("void", primitives.CHECK, address, length, bounds or self._bounds(address.text), ir.i64(kind))
        builder.span = access

    def _check_member(self, address: Value, length: Value, kind: FaultKind, builder: Builder) -> None:
        """`s.items[i]` must also stay inside `items`. A pointer to it may range over the whole struct."""
        member = self._subscripted_member(address.text)
        if member is None or member.span is None:
            return
        _, type = self._layout.member(member.element_type, int(member.args[2].text))
        shape, element_type = array_shape(type)
        # An array of one element at a struct's end is the old way to write one of any length.
        if math.prod(shape) > 1 and self._layout.size(element_type) >= int(length.text):
            array = ir.i64(
                self._tables.array(Array(member.span.marked, "member", self._layout.size(element_type), shape))
            )
            bounds = builder.call(BOUNDS, primitives.BOUNDS_OF, member.value, ir.i64(self._layout.size(type)), array)
            self._check(address, length, kind, builder, bounds)

    def _subscripted_member(self, pointer: str) -> Instruction | None:
        """The step to `s.items`, if `pointer` comes from that by nothing but subscripts and members."""
        subscripted = None
        while (step := self._definitions.get(pointer)) and step.op == "getelementptr" and len(step.args) == 3:
            if subscripted and step.element_type.startswith("%"):
                return (
                    step if self._layout.member(step.element_type, int(step.args[2].text))[1] == subscripted else None
                )
            pointer, subscripted = step.args[0].text, step.element_type if step.element_type.startswith("[") else None
        return None

    def _is_surely_inside(self, pointer: str, length: Value) -> bool:
        if ir.root(pointer, self._definitions) in REGISTERS:
            return True
        offset = 0
        while (step := self._definitions.get(pointer)) and step.op in ("getelementptr", "bitcast"):
            added = self._layout.constant_offset(step) if step.op == "getelementptr" else 0
            if added is None:
                return False
            offset, pointer = offset + added, step.args[0].text
        size = self._fixed_size(pointer)
        return size is not None and length.text.isdigit() and 0 <= offset <= size - int(length.text)
