"""How many floating-point operations an instruction stands for."""

from __future__ import annotations

import re

from nbgpu.engine import libc
from nbgpu.engine.analysis.value_uses import ValueUses
from nbgpu.engine.ir import Function, Instruction
from nbgpu.engine.ir.layout import scalar, sequence
from nbgpu.frontends.cxx.mangling import plain_name

_FUSED = re.compile(r"@(llvm\.(fma|fmuladd)\..*|fmaf?)")
_INTRINSIC_MATHS = re.compile(r"@llvm\.(sqrt|pow|powi|exp\d*|log\d*|a?(sin|cos|tan)h?|atan2)\.")
_NOT_ARITHMETIC = re.compile(r"(ceil|floor|round|rint|nearbyint|trunc|fmin|fmax|nextafter|logb|scalbn|ldexp|fma)f?")
_GEOMETRY = re.compile(r"(fast_)?(length|distance|normalize)")


def flops(instruction: Instruction, uses: ValueUses) -> int:
    """A maths function counts as one, however we work it out; its result's elements count each."""
    if instruction.op in ("fadd", "fsub", "fmul", "fdiv", "frem"):
        each = 1
    elif instruction.op == "atomicrmw":
        each = instruction.flags.endswith(("fadd", "fsub"))
    elif _FUSED.fullmatch(instruction.callee):
        each = 2
    elif instruction.span is None or _GEOMETRY.fullmatch(plain_name(instruction.callee)):
        each = _is_maths(instruction)
    else:
        each = uses.does(instruction, _is_maths)
    return each * (sequence(instruction.type) or (1,))[0]


def is_double(instruction: Instruction, function: Function) -> bool:
    """Our own functions often work in doubles for a narrower result."""
    return scalar(instruction.type) == "double" and (function.span is not None or scalar(function.type) == "double")


def _is_maths(instruction: Instruction) -> bool:
    name = instruction.callee[1:]
    return bool(_INTRINSIC_MATHS.match(instruction.callee)) or (
        name in libc.MATHS and not _NOT_ARITHMETIC.fullmatch(name)
    )
