"""How a kernel is called, and what a launch has to provide for it."""

from __future__ import annotations

from typing import NamedTuple

from nbgpu.diagnostics import Diagnostic
from nbgpu.engine import ir, primitives
from nbgpu.engine.analysis import vectorizability
from nbgpu.engine.analysis.call_graph import CallGraph
from nbgpu.engine.ir import Builder, Instruction, Module, Value
from nbgpu.engine.ir.layout import Layout, round_up
from nbgpu.engine.lower.hidden_arguments import BLOCK, THREAD
from nbgpu.engine.passes.bounds import BOUNDS
from nbgpu.engine.passes.variables import Variables
from nbgpu.engine.program import (
    BASE_OFFSET,
    POINTER_ARGUMENT,
    SIZE_OFFSET,
    ArgumentPlace,
    Array,
    Entry,
    Slot,
    Tables,
    slot_offset,
)
from nbgpu.errors import CompileError
from nbgpu.frontends.ctype import Parameter, Signature

_LIBRARY_STACK = 32 << 10


class CheckedModule(NamedTuple):
    """What the passes leave, and both lowerings start from."""

    module: Module
    calls: dict[str, list[Instruction]]
    """For each entry, by its export."""


class Entries:
    """Made before the lowering, which hides the parameters and variables that this reads."""

    def __init__(self, module: Module, calls: CallGraph, variables: Variables, layout: Layout, tables: Tables) -> None:
        self._module, self._calls, self._variables, self._tables = module, calls, variables, tables
        self._types = {
            name: [parameter.type for parameter in function.parameters] for name, function in module.functions.items()
        }
        self._variable_bytes: dict[str, int] = {}
        self._stack_bytes: dict[str, int] = {}
        for name in calls.bottom_up:
            body = list(module.functions[name])
            own = sum(layout.size(instruction.element_type) for instruction in body if instruction.op == "alloca")
            for depths, frame in (
                (self._variable_bytes, own),
                (self._stack_bytes, own + 16 * len(body) + 256),
            ):
                depths[name] = frame + max((depths.get(callee, 0) for callee in calls.callees(name)), default=0)

    def describe(self, kernel: Signature, number: int) -> Entry:
        functions = self._calls.reachable(kernel.symbol)
        called = {primitives.traits(instruction.callee) for function in functions for instruction in function}
        slots = self._variables.slots(functions)
        places, offset = [], 0
        for parameter in kernel.parameters:
            places.append(self._place(parameter, offset))
            if (slot := places[-1].slot) is not None:
                slots.append(Slot(slot, 0, places[-1].array))
            offset += POINTER_ARGUMENT.size if parameter.type.kind == "pointer" else round_up(parameter.type.size, 8)
        # Twice the estimate, since inlining and spills are LLVM's to decide.
        reserve = 2 * max(self._stack_bytes[function.name] for function in functions) + _LIBRARY_STACK
        return Entry(
            export=f"nbgpu_kernel_{number}",
            places=tuple(places),
            argument_bytes=offset,
            slots=tuple(slots),
            stack_reserve=reserve,
            variable_bytes=self._variable_bytes[kernel.symbol],
            recursive=any(function.name in self._calls.recursive for function in functions),
            waits=any(primitive.waits for primitive in called),
            polls=any(primitive.polls for primitive in called),
            allocates=any(primitive.allocates for primitive in called),
            obstacle=vectorizability.obstacle(kernel.symbol, self._calls),
            loops=vectorizability.has_loop(kernel.symbol, self._calls),
            syncs_grid=primitives.traits(primitives.GRID_BARRIER) in called,
            launches=any(primitives.traits(name) in called for name in (primitives.LAUNCH, primitives.SWAP_ERROR)),
        )

    def _place(self, parameter: Parameter, offset: int) -> ArgumentPlace:
        type = parameter.type
        if type.kind != "pointer" or type.element is None:
            return ArgumentPlace(offset)
        is_local = type.space == "local"
        array = Array(parameter.name, "local" if is_local else "argument", max(type.element.item.size, 1))
        return ArgumentPlace(offset, self._tables.array(array), self._variables.new_slot() if is_local else None)

    def call(self, kernel: Signature, entry: Entry, checked: bool) -> list[Instruction]:
        """Reads the arguments, and lastly calls the kernel for one thread."""
        builder = Builder()
        bytes = builder.call("ptr", primitives.ARGUMENTS, BLOCK)
        types = self._types[kernel.symbol]
        if len(types) != len(kernel.parameters):
            raise CompileError(Diagnostic(f"`{kernel.name}` has a parameter with no size", kernel.span))
        arguments: list[Value] = []
        for parameter, place, type in zip(kernel.parameters, entry.places, types, strict=True):
            arguments += _read_argument(parameter, place, type, bytes, builder)[: 2 if checked else 1]
        builder.call("void", kernel.symbol, *arguments, THREAD, BLOCK, ir.i64(0), ir.i64(0))
        return builder.instructions


def _read_argument(
    parameter: Parameter, place: ArgumentPlace, type: str, bytes: Value, builder: Builder
) -> list[Value]:
    """The argument, and its bounds if it is a pointer."""

    def at(offset: int) -> Value:
        return builder.offset(bytes, place.offset + offset)

    if parameter.type.kind == "pointer":
        if place.slot is None:
            pointer = builder.add("load", "ptr", at(0), alignment=1, invariant=True)
            base = builder.add("load", "ptr", at(BASE_OFFSET), alignment=1, invariant=True)
        else:
            pointer = base = builder.call("ptr", primitives.SHARED, BLOCK, ir.i64(slot_offset(place.slot)))
        size = builder.add("load", "i64", at(SIZE_OFFSET), alignment=1, invariant=True)
    elif type == "ptr":  # A struct, which the kernel copies.
        pointer = base = at(0)
        size = ir.i64(parameter.type.size)
    else:
        return [builder.add("load", type, at(0), alignment=1, invariant=True)]
    return [pointer, builder.call(BOUNDS, primitives.BOUNDS_OF, base, size, ir.i64(place.array))]
