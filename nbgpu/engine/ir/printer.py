"""Writes IR as the text that LLVM reads."""

from __future__ import annotations

from collections.abc import Callable

from nbgpu.engine.ir.model import BINARY, CASTS, Function, Global, Instruction, Module


def module_text(module: Module) -> str:
    """Functions that it calls and does not define are left for the caller to declare."""
    types = (f"{name} = type {body}" for name, body in module.types.items())
    return "\n".join(
        [*types, *map(global_text, module.globals.values()), *map(function_text, module.functions.values())]
    )


def global_text(variable: Global) -> str:
    if variable.initializer is None:
        return f"{variable.name} = external global {variable.type}"
    definition = f"{variable.linkage} constant {variable.type} {variable.initializer}"
    return f"{variable.name} = {definition}, align {variable.alignment}"


def function_text(function: Function, row: Callable[[Instruction], str] | None = None) -> str:
    signature = f"{function.type} {function.name}({', '.join(map(str, function.parameters))})"
    rows = [
        " ".join(filter(None, ["define", function.linkage, signature, function.attributes, function.inlining, "{"]))
    ]
    for block in function.blocks:
        body = block.instructions
        if block is function.blocks[0]:  # LLVM gives a fixed place in the frame only to the allocas that open it.
            body = sorted(body, key=lambda instruction: instruction.op != "alloca")
        rows += [f"{block.label[1:]}:", *map(row or instruction_text, body)]
    return "\n".join([*rows, "}"])


def instruction_text(instruction: Instruction) -> str:
    return f"  {instruction.name} = {_operation(instruction)}" if instruction.name else f"  {_operation(instruction)}"


def access_suffix(access: Instruction) -> str:
    """What follows the operands of a load, a store or an atomic."""
    text = f" {access.ordering}" if access.ordering else ""
    text += f", align {access.alignment}" if access.alignment else ""
    return text + ", !invariant.load !{}" if access.invariant else text


def _operation(instruction: Instruction) -> str:
    op, args = instruction.op, instruction.args
    start = f"{op} {instruction.flags}" if instruction.flags else op
    listed = ", ".join(map(str, args))
    if op == "call":
        return f"{start} {instruction.type} {args[0].text}({', '.join(map(str, args[1:]))})"
    if op == "load":
        return f"{start} {instruction.type}, {listed}{access_suffix(instruction)}"
    if op == "alloca":
        return f"alloca {instruction.element_type}, align {instruction.alignment}"
    if op == "getelementptr":
        return f"{op} {instruction.element_type}, {listed}"
    if op in CASTS:
        return f"{start} {listed} to {instruction.type}"
    if op == "br":
        return f"br {', '.join([*map(str, args), *(f'label {label}' for label in instruction.labels)])}"
    if op == "switch":
        cases = " ".join(f"{value}, label {to}" for value, to in zip(args[1:], instruction.labels[1:], strict=True))
        return f"switch {args[0]}, label {instruction.labels[0]} [{cases}]"
    if op == "phi":
        pairs = ", ".join(f"[{value.text}, {label}]" for value, label in zip(args, instruction.labels, strict=True))
        return f"{start} {instruction.type} {pairs}"
    if op == "asm":
        return f'call {instruction.type} asm "{instruction.assembly}", ""()'
    if op == "ret":
        return f"ret {listed or 'void'}"
    if op in BINARY:
        return f"{start} {args[0]}, {args[1].text}"
    indices = "".join(f", {index}" for index in instruction.indices)
    return f"{start} {listed}{indices}{access_suffix(instruction)}"
