"""Where each variable outside a function lives.

Shared variables lie in slots of the running block's memory, and `__constant__` and `__device__` ones in
device allocations, which outlive the worker. Only true constants stay in the library.
"""

from __future__ import annotations

from collections.abc import Sequence

from nbgpu.diagnostics import Diagnostic, format_bytes
from nbgpu.engine import ir, primitives
from nbgpu.engine.ir import Block, Builder, Declaration, Function, Global, Module, Value, instructions
from nbgpu.engine.ir.layout import Layout, array_shape
from nbgpu.engine.primitives import REGISTERS
from nbgpu.engine.program import (
    CONSTANT_LIMIT,
    CONSTANTS_EXPORT,
    DYNAMIC_SLOT,
    Array,
    Slot,
    Space,
    Tables,
    slot_offset,
)
from nbgpu.errors import CompileError
from nbgpu.frontends.ctype import CType, Symbol, TypeKind
from nbgpu.frontends.cxx.mangling import plain_name

INITIALIZER = "@nbgpu.initialize"
CONSTANTS = f"@{CONSTANTS_EXPORT}"
_REGION = "{ ptr, i64, i64 }"
PADDING = "[64 x i8]"
"""Follows a variable that is found by its address, so that a pointer to its end is not its neighbour's."""


def describe(declaration: Declaration | None, space: Space) -> Array:
    if declaration is None:
        return Array("", space)
    return Array(declaration.name, space, max(declaration.type.item.size, 1), declaration.type.shape)


def initialize_symbols(module: Module, symbols: Sequence[Symbol], layout: Layout) -> None:
    """Moves the symbols' initial values into a kernel, to be run once; fresh memory is zero already."""
    builder = Builder()
    for variable in (module.globals[symbol.symbol] for symbol in symbols):
        value, variable.initializer = variable.initializer, "zeroinitializer"
        place = Value("ptr", variable.name)
        if value is None or value in ("zeroinitializer", "undef", "null", "0"):
            continue
        if ir.names_in(value):
            builder.store(instructions.expand(Value(variable.type, value), builder, layout), place)
        else:
            image = Global(f"@nbgpu.image{ir.fresh()[2:]}", variable.type, value, variable.alignment)
            module.globals[image.name] = image
            builder.copy(place, Value("ptr", image.name), layout.size(variable.type))
    if builder.instructions:
        builder.add("ret", "void")
        module.functions[INITIALIZER] = Function(INITIALIZER, "void", [], [Block("%entry", builder.instructions)])


def localize_address_tables(module: Module, symbols: Sequence[Symbol], layout: Layout) -> None:
    """`float* buffers[] = {a, b}` is a constant to clang, but here those addresses vary: build it on entry."""
    moving = {symbol.symbol for symbol in symbols} | {
        name for name, variable in module.globals.items() if variable.shared
    }

    def next_table() -> Global | None:
        candidates = (variable for variable in module.globals.values() if variable.name not in moving)
        return next(
            (variable for variable in candidates if moving & set(ir.names_in(variable.initializer or ""))), None
        )

    while table := next_table():
        moving.add(table.name)
        del module.globals[table.name]
        for function in module.functions.values():
            if any(text == table.name for instruction in function for _, text in instruction.args):
                builder = Builder()
                copy = builder.alloca(table.type, table.alignment)
                builder.store(instructions.expand(Value(table.type, table.initializer or ""), builder, layout), copy)
                function.substitute({table.name: copy.text})
                function.prepend(builder.instructions)


class Variables:
    def __init__(self, module: Module, symbols: Sequence[Symbol], layout: Layout, tables: Tables) -> None:
        self._module, self._layout = module, layout
        self._symbols = {symbol.symbol: number for number, symbol in enumerate(symbols)}
        self._slots: dict[str, int] = {}
        self.slot_count = DYNAMIC_SLOT + 1
        self.arrays = {name: tables.array(self._describe(variable)) for name, variable in module.globals.items()}
        for name, variable in module.globals.items():
            if variable.shared:
                self._slots[name] = DYNAMIC_SLOT if self.is_dynamic(name) else self.new_slot()
        self._check_constant_memory()

    def new_slot(self) -> int:
        self.slot_count += 1
        return self.slot_count - 1

    def is_dynamic(self, name: str) -> bool:
        variable = self._module.globals[name]
        return variable.shared and variable.initializer is None

    def size(self, name: str) -> int:
        return 0 if self.is_dynamic(name) else self._layout.size(self._module.globals[name].type)

    def slots(self, functions: Sequence[Function]) -> list[Slot]:
        used = dict.fromkeys(text for function in functions for instruction in function for _, text in instruction.args)
        return [Slot(self._slots[name], self.size(name), self.arrays[name]) for name in used if name in self._slots]

    def types(self) -> dict[int, CType]:
        """Of those that the user's source declares, by their arrays. Dynamic shared memory is an array of no length."""
        found = {}
        for name, variable in self._module.globals.items():
            if self.is_dynamic(name) and "__nbgpu" not in name:
                _, element = array_shape(variable.type)
                kind: TypeKind = "float" if element in ("half", "float", "double") else "opaque"
                found[self.arrays[name]] = CType("array", "", 0, element=CType(kind, "", self._layout.size(element)))
            if variable.declaration and variable.declaration.span and variable.declaration.name:
                found[self.arrays[name]] = variable.declaration.type
        return found

    def relocate(self, function: Function) -> None:
        """Has `function` work out the address of each variable that is not in the library."""
        builder, block = Builder(), Value("ptr", primitives.BLOCK_POINTER)
        addresses = {}
        for name in dict.fromkeys(text for instruction in function for _, text in instruction.args if text[0] == "@"):
            if name in REGISTERS:
                base, offset = REGISTERS[name]
                addresses[name] = builder.offset(Value("ptr", base), offset)
            elif name in self._slots:
                addresses[name] = builder.call("ptr", primitives.SHARED, block, ir.i64(slot_offset(self._slots[name])))
            elif name in self._symbols:
                addresses[name] = builder.call("ptr", primitives.SYMBOL, block, ir.i64(self._symbols[name]))
        function.substitute({name: address.text for name, address in addresses.items()})
        function.prepend(builder.instructions)

    def keep_only_constants(self, export: str) -> None:
        """Leaves the module the library's constants, and a list in which the runtime looks up a pointer to one."""
        constants, regions = {}, []
        for name, variable in self._module.globals.items():
            if variable.initializer and not variable.shared and name not in self._symbols and name not in REGISTERS:
                value = f"<{{ {variable.type} {variable.initializer}, {PADDING} zeroinitializer }}>"
                constants[name] = Global(name, padded(variable.type), value, variable.alignment)
                regions.append(f"{_REGION} {{ ptr {name}, i64 {self.size(name)}, i64 {self.arrays[name]} }}")
        regions.append(f"{_REGION} zeroinitializer")
        type, value = f"[{len(regions)} x {_REGION}]", f"[{', '.join(regions)}]"
        self._module.globals = constants | {CONSTANTS: Global(CONSTANTS, type, value, 8, linkage=export)}

    def _describe(self, variable: Global) -> Array:
        if self.is_dynamic(variable.name):  # An `extern` has no debug information.
            _, element_type = array_shape(variable.type)
            return Array(plain_name(variable.name), "dynamic", self._layout.size(element_type))
        is_device = variable.name in self._symbols and not variable.constant_memory
        return describe(variable.declaration, "shared" if variable.shared else "device" if is_device else "constant")

    def _check_constant_memory(self) -> None:
        constants = [name for name in self._symbols if self._module.globals[name].constant_memory]
        if (total := sum(map(self.size, constants))) > CONSTANT_LIMIT:
            largest = self._module.globals[max(constants, key=self.size)].declaration
            raise CompileError(
                Diagnostic(
                    f"the `__constant__` variables take {total} bytes, and a GPU has {format_bytes(CONSTANT_LIMIT)}",
                    largest.span if largest else None,
                    help="make the large ones `__device__`, or pass them as arguments",
                )
            )


def padded(type: str) -> str:
    return f"<{{ {type}, {PADDING} }}>"
