"""Gives Numba's code the shape that the other passes expect of clang's."""

from __future__ import annotations

from nbgpu.diagnostics import Diagnostic
from nbgpu.engine import libc, primitives
from nbgpu.engine.analysis import control_flow, escapes
from nbgpu.engine.analysis.call_graph import CallGraph
from nbgpu.engine.ir import Block, Builder, Function, Instruction, Module, fresh
from nbgpu.engine.passes import unsupported
from nbgpu.engine.primitives import INDEX
from nbgpu.errors import CompileError
from nbgpu.frontends.ctype import Signature

_REMOVABLE = ("insertvalue", "extractvalue", "ptrtoint", "add", "phi")


def prepare(module: Module, kernels: list[Signature], checked: bool) -> None:
    _refuse_helpers(module)
    for function in module.functions.values():
        function.substitute({"@__nbgpu_dynamic_size": primitives.DYNAMIC_SIZE})
        _drop_marks(function)
        _take_structs_apart(function)
        _follow_addresses(function)
        _drop_unused(function, checked)
        _demote_loop_variables(function)
        _branch_to_returns(function)
    # Python has no `const`. An array that is only read need not be copied back, and may overlap another.
    kernels[:] = list(escapes.with_constants(module, CallGraph(module, ()), kernels))


def _refuse_helpers(module: Module) -> None:
    """Some of Numba's functions call C code that lives in the notebook's process."""
    for function in module.functions.values():
        for instruction in function:
            name = instruction.callee
            uses = name.startswith(("@llvm.", "@__nbgpu_")) or name == "@printf" or name[1:] in libc.MATHS
            if name and not uses and name not in module.functions:
                message = f"a kernel cannot do this: it needs Numba's CPU library ({name[1:]})"
                help = "use the functions of `math`, on one number at a time"
                raise CompileError(
                    Diagnostic(message, instruction.span or unsupported.user_call(function, module), help=help)
                )


def _drop_marks(function: Function) -> None:
    """These calls have kept the traced variables in memory."""
    for block in function.blocks:
        block.instructions = [each for each in block.instructions if each.callee != "@__nbgpu_variable"]


def _take_structs_apart(function: Function) -> None:
    """An array is a struct to Numba. Bounds travel beside its pointer only once that is a value of its own."""
    definitions = function.definitions()

    def part(text: str, path: tuple[int, ...]) -> str | None:
        while source := definitions.get(text):
            indices = source.indices
            if source.op == "extractvalue":
                inner = part(source.args[0].text, indices + path)
                return inner or (None if path else text)
            if source.op != "insertvalue" or not path:
                break
            if any(ours != theirs for ours, theirs in zip(path, indices, strict=False)):
                text = source.args[0].text
            elif len(indices) <= len(path):
                text, path = source.args[1].text, path[len(indices) :]
            else:
                return None
        return "zeroinitializer" if text in ("zeroinitializer", "undef", "poison") else None if path else text

    function.substitute(
        {
            instruction.name: part(instruction.name, ()) or instruction.name
            for instruction in function
            if instruction.op == "extractvalue"
        }
    )


def _follow_addresses(function: Function) -> None:
    """Numba steps through a strided array by way of integers."""
    definitions = function.definitions()
    for instruction in function:
        total = definitions.get(instruction.args[0].text) if instruction.op == "inttoptr" else None
        start = definitions.get(total.args[0].text) if total and total.op == "add" else None
        if total and start and start.op == "ptrtoint":
            instruction.op, instruction.element_type, instruction.args = (
                "getelementptr",
                "i8",
                [start.args[0], total.args[1]],
            )


def _drop_unused(function: Function, checked: bool) -> None:
    """What is left of the structs would count as storing their pointers."""
    definitions = function.definitions()
    live = {
        instruction
        for instruction in function
        if instruction.op not in _REMOVABLE and (checked or instruction.callee != INDEX)
    }
    pending = list(live)
    while pending:
        sources = {definitions[text] for _, text in pending.pop().args if text in definitions} - live
        live |= sources
        pending += sources
    for block in function.blocks:
        block.instructions = [instruction for instruction in block.instructions if instruction in live]


def _demote_loop_variables(function: Function) -> None:
    """`yield_points` can add a step to a loop only if that starts with no phi."""
    numbers = {block.label: number for number, block in enumerate(function.blocks)}
    prologue = Builder()
    for loop in control_flow.loops(function):
        for phi in (instruction for instruction in loop[0].instructions if instruction.op == "phi"):
            variable = prologue.alloca(phi.type)
            for value, label in dict.fromkeys(zip(phi.args, phi.labels, strict=True)):
                store = Instruction("store", "void", [value, variable], alignment=1)
                function.blocks[numbers[label]].instructions.insert(-1, store)
            phi.op, phi.args, phi.labels, phi.flags, phi.span = "load", [variable], [], "", None
    function.prepend(prologue.instructions)


def _branch_to_returns(function: Function) -> None:
    """In clang's code a `return` statement is a branch, with the statement's place."""
    blocks = []
    for block in function.blocks:
        blocks.append(block)
        if (last := block.instructions[-1]).op == "ret" and last.span:
            blocks.append(Block(fresh(), [last]))
            block.instructions[-1] = Instruction("br", "void", [], labels=[blocks[-1].label], span=last.span)
    function.blocks = blocks
