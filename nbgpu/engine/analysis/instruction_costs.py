"""The machine instructions that an instruction of optimised IR stands for, on either maker's GPUs."""

from __future__ import annotations

import re

from nbgpu.engine import ir, libc, primitives
from nbgpu.engine.abi import MatrixFormat, MatrixOperation
from nbgpu.engine.analysis.call_graph import CallGraph
from nbgpu.engine.costs import Pipe, Work
from nbgpu.engine.ir import Instruction
from nbgpu.engine.ir.layout import scalar, sequence
from nbgpu.frontends.cxx.mangling import plain_name

MOVES = frozenset(
    "phi alloca bitcast freeze sext zext trunc ptrtoint inttoptr fneg ret unreachable "  # noqa: SIM905
    "extractvalue insertvalue extractelement insertelement shufflevector".split()
)
"""These only give a register another name."""

# The usual lengths of the makers' accurate routines: in floats, with their special functions, and in doubles.
_ROUTINES = {
    "div": (8, 1, 8),
    "rcp": (6, 1, 6),
    "sqrt": (7, 1, 10),
    "rsqrt": (3, 1, 8),
    "exp2": (3, 1, 18),
    "exp": (7, 1, 18),
    "log": (20, 0, 30),
    "log2": (20, 0, 30),
    "sin": (20, 0, 25),
    "cos": (20, 0, 25),
    "tanh": (14, 2, 30),
    "pow": (60, 2, 90),
}
_OTHER_ROUTINE = 25, 1, 40
_APPROXIMATE = re.compile(r"(__|native_|half_)(exp(2|10)?|log(2|10)?|sin|cos|tanh?|powr?|r?sqrt|recip|f?divide)f?")
_SINGLE = re.compile(
    r"f?(min|max)(num|imum)?|fma|fmuladd|mad|ceil|floor|trunc|rint|nearbyint|round(even)?|copysign|ldexp|scalbn|"
    r"encode|__(dp[24]a|byte_perm|u?sad|v[a-z]+[24]|f(add|sub|mul|maf)_r[nzud]|saturatef)\w*"
)
_NAMED = re.compile(r"encode|__(dp[24]a|byte_perm|v[a-z]+[24])\w*")
"""One instruction on a GPU, and many here."""
_FREE = re.compile(r"@llvm\.(fabs|lifetime|assume|expect|experimental|dbg)")
_DIVISION_BY_A_CONSTANT, _DIVISION = 3, 20
_REALS = ("half", "bfloat", "float", "double")


def is_one_operation(name: str, calls: CallGraph) -> bool:
    """Whether it is one of our functions from numbers to a number, which a GPU has its own way to work out."""
    functions = calls.reachable(name)
    own = functions[-1]
    if any(function.span for function in functions) or own.type == "void" or name in calls.recursive:
        return False
    if any(parameter.type == "ptr" for parameter in own.parameters):
        return False
    body = [instruction for function in functions for instruction in function]
    if any(text in primitives.TABLE or text in primitives.REGISTERS for item in body for _, text in item.args):
        return False
    is_maths = any(
        item.callee[1:] in libc.MATHS or re.match(r"@llvm\.(sqrt|pow|exp|log|sin|cos)", item.callee) for item in body
    )
    is_real = any(scalar(value.type) in _REALS for value in own.parameters)
    title = _title(name)
    return (is_maths and is_real and not _SINGLE.fullmatch(title.removesuffix("f"))) or bool(
        _APPROXIMATE.fullmatch(title) or _NAMED.fullmatch(title)
    )


def cost(instruction: Instruction, is_narrow: bool, is_fast: bool) -> Work:
    """Of anything but an access. With `is_narrow` its doubles count as floats; `is_fast` is for fast maths."""
    op, args = instruction.op, instruction.args
    if op in MOVES or _FREE.match(instruction.callee) or (op == "br" and not args):
        return {}
    if instruction.callee in primitives.TABLE:
        return _of_primitive(instruction)
    types = [scalar(instruction.type), *(scalar(value.type) for value in args[op == "call" :])]
    is_double = "double" in types and not is_narrow
    unit: Pipe = "double" if is_double else "float" if set(types) & set(_REALS) else "integer"
    work: Work = {unit: 1}
    if op in ("fdiv", "frem"):
        work = _routine(op[1:], is_double, is_fast)
    elif op == "call":
        title = _title(instruction.callee)
        is_single = _SINGLE.fullmatch(title) or _SINGLE.fullmatch(title.removesuffix("f")) or unit == "integer"
        work = work if is_single else _routine(title, is_double, is_fast)
    elif op in ("sdiv", "udiv", "srem", "urem"):
        by_constant = args[1].text[0] != "%"
        work = {"integer": _DIVISION_BY_A_CONSTANT} if by_constant else {"integer": _DIVISION, "special": 1}
    elif op in ("fpext", "fptrunc"):
        work = {} if is_narrow and "double" in types else work
    elif op in ("sitofp", "uitofp", "fptosi", "fptoui") and not is_double:
        work = {"special": 1}
    elif op == "select":
        work = {"integer": 1}
    elif op in ("br", "switch", "fence"):
        work = {"other": 1}
    elif instruction.type == "i1" and op in ir.BINARY - {"icmp", "fcmp"}:
        work = {}  # A comparison takes in another's result.
    count = (sequence(instruction.type) or (1,))[0]
    return {unit: each * count for unit, each in work.items()}


def _title(callee: str) -> str:
    return callee.split(".")[1] if callee.startswith("@llvm.") else plain_name(callee) if callee[0] == "@" else ""


def _routine(title: str, is_double: bool, is_fast: bool) -> Work:
    floats, specials, doubles = _ROUTINES.get(title) or _ROUTINES.get(title.removesuffix("f"), _OTHER_ROUTINE)
    if is_double:
        return {"double": doubles, "special": 1}
    if _APPROXIMATE.fullmatch(title) or (is_fast and title.removesuffix("f") in _ROUTINES):
        return {"float": 1, "special": 1 + ("pow" in title)}
    return {"float": floats, "special": specials}


def _of_primitive(call: Instruction) -> Work:
    if call.callee in primitives.WARP_OPERATIONS:
        return {"shuffle": 1}
    if call.callee == primitives.MATRIX:
        operation = int(call.args[1].text) if call.args[1].text.isdigit() else MatrixOperation.PRODUCT
        if operation & 255 != MatrixOperation.PRODUCT:
            return {}  # Part of a load or a store of matrices.
        return {"double": 4} if operation >> 8 & 255 == MatrixFormat.F64 else {"tensor": 1}
    return {"other": 1} if primitives.traits(call.callee).waits else {}
