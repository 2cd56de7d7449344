"""Stops, with the user's line, what the engine cannot run."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence

from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.engine import ir, libc, primitives
from nbgpu.engine.ir import Builder, Function, Instruction, Module
from nbgpu.engine.ir.instructions import INLINE_ASSEMBLY
from nbgpu.errors import CompileError
from nbgpu.frontends import gaps
from nbgpu.frontends.clang import advice
from nbgpu.frontends.cxx.mangling import plain_name
from nbgpu.frontends.debuginfo import unescape
from nbgpu.frontends.languages import Language

_GPU_INTRINSIC = re.compile(r"@llvm\.(nvvm|amdgcn|spv)\.")


def refuse_unsupported(module: Module, language: Language, warnings: Sequence[Diagnostic] = ()) -> None:
    """`warnings` are the frontend's, which tell why it left out a function's body."""
    errors: dict[str, Diagnostic] = {}
    for function in module.functions.values():
        definitions = function.definitions()
        for instruction in function:
            if instruction.callee == f"@{gaps.MARKER}":
                cause = gaps.cause_by_number(warnings, int(instruction.args[1].text))
                errors.setdefault(f"{cause.message} {cause.span}", cause)
            elif error := _examine(instruction, module, language) or _constant_write(instruction, module, definitions):
                span = instruction.span or user_call(function, module)
                errors.setdefault(f"{error.message} {span}", dataclasses.replace(error, span=span))
        function.rewrite(_drop_empty_assembly)
    if errors:
        raise CompileError(sorted(errors.values(), key=lambda diagnostic: diagnostic.line or 0)[:5])


def _examine(instruction: Instruction, module: Module, language: Language) -> Diagnostic | None:
    if instruction.op == INLINE_ASSEMBLY and (instruction.assembly.strip() or instruction.type != "void"):
        return advice.missing_feature(language.assembly, None)
    if instruction.callee == "@__nbgpu_refuse":
        message, help = (_literal(argument.text, module) for argument in instruction.args[1:])
        return Diagnostic(message, help=help, code="unsupported")
    if instruction.op == "alloca" and instruction.args:
        return Diagnostic(
            "an array whose size is known only at run time is not supported", help="give it a constant size"
        )
    for _, name in instruction.args:
        if name[0] != "@" or name in module.functions or name in primitives.TABLE or name in primitives.REGISTERS:
            continue
        if _GPU_INTRINSIC.match(name):
            return advice.missing_feature("this built-in of a vendor's compiler", None)
        if re.match(r"@(cuda(Launch|Get)(Device|Parameter)|_*cuda\w*ConfigureCall)", name):
            return advice.missing_feature("launching a kernel from a kernel (dynamic parallelism)", None)
        variable = module.globals.get(name)
        if variable and (variable.initializer or variable.shared):
            continue
        if not (name.startswith("@llvm.") or name == "@printf" or name[1:] in libc.MATHS):
            return Diagnostic(
                f"`{plain_name(name)}` is declared, but has no definition that the cpu device can use",
                help="a source is compiled alone: define it here, or in a header that this includes",
                code="undefined-symbol",
            )
    return None


def _literal(address: str, module: Module) -> str:
    name = re.search(r"@[\w.$]+", address)
    text = re.fullmatch(r'c"(.*)\\00"', module.globals[name[0]].initializer or "") if name else None
    return unescape(text[1]) if text else ""


def _constant_write(instruction: Instruction, module: Module, definitions: dict[str, Instruction]) -> Diagnostic | None:
    address = ir.address(instruction) if instruction.op != "load" else None
    variable = module.globals.get(ir.root(address.text, definitions)) if address else None
    if variable is None or not variable.constant_memory:
        return None
    return Diagnostic(
        f"a kernel cannot write to `{plain_name(variable.name)}`, which is in constant memory",
        help="make it `__device__`, or set it from Python through `module.symbols`",
    )


def _drop_empty_assembly(instruction: Instruction, builder: Builder) -> None:
    """`asm volatile("" ::: "memory")` only restrains the compiler, and a fence does as much."""
    if instruction.op == INLINE_ASSEMBLY:
        builder.add("fence", "void", flags="seq_cst")
    else:
        builder.keep(instruction)


def user_call(function: Function, module: Module) -> Span | None:
    """The user's line that leads to a library's function."""
    pending, seen = [function.name], {function.name}
    while pending:
        wanted = pending.pop(0)
        for caller in module.functions.values():
            for call in (instruction for instruction in caller if instruction.callee == wanted):
                if call.span:
                    return call.span
                if caller.name not in seen:
                    seen.add(caller.name)
                    pending.append(caller.name)
    return function.span
