"""Comparisons and selections."""

from __future__ import annotations

from collections.abc import Callable

from nbgpu.frontends.ptx import reals, syntax, types
from nbgpu.frontends.ptx.bits import SIGNS
from nbgpu.frontends.ptx.syntax import Instruction
from nbgpu.frontends.ptx.types import INTEGERS, REALS
from nbgpu.frontends.ptx.writer import Handler, Writer

_ORDERED = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNSIGNED = {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
_OF_INTEGERS = {name: f"{{0}} {sign} {{1}}" for name, sign in (_ORDERED | _UNSIGNED).items()}
_OF_REALS = {
    **{name: _OF_INTEGERS[name] for name in _ORDERED},
    "ne": "{0} < {1} || {0} > {1}",
    "equ": "!({0} < {1} || {0} > {1})",
    "neu": "{0} != {1}",
    "ltu": "!({0} >= {1})",
    "leu": "!({0} > {1})",
    "gtu": "!({0} <= {1})",
    "geu": "!({0} < {1})",
    "num": "!isnan({0}) && !isnan({1})",
    "nan": "isnan({0}) || isnan({1})",
}
_ONES = {"f16": 0x3C00, "bf16": 0x3F80, "f32": 0x3F800000}


def _tests(instruction: Instruction, writer: Writer, type: str) -> tuple[list[str], Callable[[str], str]]:
    """One for each item, and what joins a test with the last operand."""
    join, flush = instruction.take(*SIGNS), instruction.take("ftz")
    _, a, b, *other = instruction.exactly(4 if join else 3)
    writer.require(90, type.startswith("bf"))
    forms = _OF_REALS if type in REALS else _OF_INTEGERS
    form = forms[instruction.need(*forms)]
    sides = [reals.items(writer, side, type, flush) if type in REALS else [writer.read(side, type)] for side in (a, b)]
    tests = [form.format(*pair) for pair in zip(*sides, strict=True)]
    last = writer.let("pred", writer.read(other[0], "pred")) if join else ""
    return tests, lambda test: f"{types.grouped(test)} {SIGNS[join]} {last}" if join else test


def _set_predicate(instruction: Instruction, writer: Writer) -> None:
    tests, joined = _tests(instruction, writer, instruction.need(*INTEGERS, *REALS))
    first, second = syntax.pair(instruction.operands[0])
    writer.write(first, "pred", joined(tests[0]))
    writer.write(second, "pred", joined(tests[1] if tests[1:] else f"!({tests[0]})"))


def _set(instruction: Instruction, writer: Writer) -> None:
    result, type = (instruction.need(*INTEGERS, *REALS) for _ in "da")
    writer.require(90, result.startswith("bf"))
    tests, joined = _tests(instruction, writer, type)
    true = _ONES.get(reals.item(result), (1 << types.width(result) // len(tests)) - 1)
    parts = [f"({types.grouped(joined(test))} ? {true:#x}u : 0)" for test in tests]
    writer.write(instruction.operands[0], types.unsigned(result), reals.packed(parts))


def _select(instruction: Instruction, writer: Writer) -> None:
    type, (to, a, b, c) = instruction.need(*INTEGERS, *types.FLOATS), instruction.exactly(4)
    if instruction.opcode == "selp":
        test = writer.read(c, "pred")
    elif instruction.need("s32", "f32") == "s32":
        test = f"{writer.read(c, 's32')} >= 0"
    else:
        test = f"{reals.items(writer, c, 'f32', instruction.take('ftz'))[0]} >= 0"
    writer.write(to, type, f"{test} ? {writer.read(a, type)} : {writer.read(b, type)}")


HANDLERS: dict[str, Handler] = {"setp": _set_predicate, "set": _set, "selp": _select, "slct": _select}
