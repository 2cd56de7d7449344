"""Turns each call through a pointer into a choice among direct calls, which can be inlined."""

from __future__ import annotations

from nbgpu.engine import ir
from nbgpu.engine.abi import FaultKind
from nbgpu.engine.analysis.call_graph import is_indirect
from nbgpu.engine.ir import Block, Builder, Function, Instruction, Module, Value
from nbgpu.engine.lower.lanes.target import Unsuitable
from nbgpu.engine.passes.function_pointers import RESOLVE


def make_calls_direct(module: Module) -> None:
    """`nbgpu.resolve` is made to give a function's place in its list, from 1, and no longer its address."""
    targets: list[Function] = []
    for select in (instruction for instruction in module.functions[RESOLVE] if instruction.op == "select"):
        [name] = ir.names_in(select.args[1].text)
        if name not in module.functions:
            raise Unsuitable("it has a pointer to a function of the C library")
        targets.append(module.functions[name])
        select.args[1] = ir.i64(len(targets))
    calls = [call for function in module.functions.values() for call in function if is_indirect(call)]
    for number, call in enumerate(calls):
        choice = _choice(f"@lanes.choice{number}", call, targets)
        module.functions[choice.name] = choice
        call.args.insert(0, Value("ptr", choice.name))


def _choice(name: str, call: Instruction, targets: list[Function]) -> Function:
    """Takes the pointer, and then the call's own arguments. The last but one of those is its place in the source."""
    pointer, *arguments = (Value(value.type, f"%a{place}") for place, value in enumerate(call.args))
    types = [argument.type for argument in arguments]
    fitting = {
        place: target
        for place, target in enumerate(targets, 1)
        if target.type == call.type and [parameter.type for parameter in target.parameters] == types
    }
    start, wrong = Builder(), Builder()
    labels = ["%wrong", *(f"%to{place}" for place in fitting)]
    start.add("switch", "void", start.add("ptrtoint", "i64", pointer), *map(ir.i64, fitting), labels=labels)
    wrong.call("void", "@lanes.fail", Value("i1", "true"), *[ir.i64(0)] * 4, ir.i64(FaultKind.CALL), arguments[-2])
    wrong.add("unreachable", "void")
    blocks = [Block("%entry", start.instructions), Block("%wrong", wrong.instructions)]
    for place, target in fitting.items():
        builder = Builder()
        result = builder.call(call.type, target.name, *arguments)
        builder.add("ret", "void", *([] if call.type == "void" else [result]))
        blocks.append(Block(f"%to{place}", builder.instructions))
    return Function(name, call.type, [pointer, *arguments], blocks)
