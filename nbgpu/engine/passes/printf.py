"""Lowers calls of printf. The text is made later, in the notebook's process, by backends/cpu/printf.py."""

from __future__ import annotations

from nbgpu.engine import ir, primitives
from nbgpu.engine.ir import Builder, Function, Instruction, Value
from nbgpu.engine.ir.layout import sequence
from nbgpu.frontends.languages import Language


def lower_printf(function: Function, module: ir.Module, language: Language) -> None:
    """Hands the runtime printf's values as 64-bit words, with a letter for the kind of each."""
    prologue = Builder()

    def change(instruction: Instruction, builder: Builder) -> None:
        if instruction.callee != "@printf":
            builder.keep(instruction)
            return
        _, format, *values = instruction.args
        words = [_word(element, builder) for value in values for element in _elements(value, builder)]
        kinds = ir.Global(f"@nbgpu.kinds{ir.fresh()[2:]}", f"[{len(words) + 1} x i8]", "")
        kinds.initializer = f'c"{"".join(kind for kind, _ in words)}\\00"'
        module.globals[kinds.name] = kinds
        array = prologue.alloca(f"[{len(words)} x i64]")
        for index, (_, word) in enumerate(words):
            builder.store(word, builder.add("getelementptr", "ptr", array, ir.i64(index), element_type="i64"))
        count = builder.call("i32", primitives.PRINT, format, Value("ptr", kinds.name), ir.i64(len(words)), array)
        builder.add("bitcast", "i32", count if language.printf_counts_arguments else ir.i32(0), name=instruction.name)

    function.rewrite(change)
    function.prepend(prologue.instructions)


def _elements(value: Value, builder: Builder) -> list[Value]:
    if not value.type.startswith("<") or not (parts := sequence(value.type)):
        return [value]
    return [builder.add("extractelement", parts[1], value, ir.i32(index)) for index in range(parts[0])]


def _word(value: Value, builder: Builder) -> tuple[str, Value]:
    if value.type == "ptr":
        return "p", builder.add("ptrtoint", "i64", value)
    if value.type in ("half", "float", "double"):
        wide = value if value.type == "double" else builder.add("fpext", "double", value)
        return "d", builder.add("bitcast", "i64", wide)
    if not value.type.startswith("i"):
        return "l", ir.i64(0)
    width = int(value.type[1:])
    return "i" if width < 64 else "l", builder.add(
        "sext" if width < 64 else "bitcast" if width == 64 else "trunc", "i64", value
    )
