"""Floating-point arithmetic. A 16-bit float is worked on as a float, which is wide enough to round twice."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from nbgpu.frontends.ptx import types
from nbgpu.frontends.ptx.syntax import Instruction
from nbgpu.frontends.ptx.types import FLOATS, PAIRS, REALS
from nbgpu.frontends.ptx.writer import Handler, Writer

ROUNDINGS = {"rn": "rn", "rz": "rz", "rm": "rd", "rp": "ru"}
"""As the intrinsics spell them."""
_NAMES = {"f16": "half", "bf16": "bfloat16"}
_HEADERS = {"f16": "cuda_fp16.h", "bf16": "cuda_bf16.h"}
_SMALLEST = {"f16": "6.103515625e-5f", "f64": "2.2250738585072014e-308"}
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_FUNCTIONS = {"sin": "sin", "cos": "cos", "lg2": "log2", "ex2": "exp2", "tanh": "tanh", "rsqrt": "rsqrt", "abs": "fabs"}


def item(type: str) -> str:
    return type.removesuffix("x2")


def working(type: str) -> str:
    return "f64" if type == "f64" else "f32"


def function(name: str, type: str, *arguments: str) -> str:
    return f"{name}{'f' * (type != 'f64')}({', '.join(arguments)})"


def smallest(type: str) -> str:
    """Of the normal numbers."""
    return _SMALLEST.get(item(type), "1.17549435e-38f")


def small_name(writer: Writer, type: str) -> str:
    """As the intrinsics spell a 16-bit type."""
    writer.headers.add(_HEADERS[item(type)])
    return _NAMES[item(type)]


def flushed(writer: Writer, type: str, value: str) -> str:
    value = value if types.is_simple(value) else writer.let(working(type), value)
    return f"({function('fabs', type, value)} < {smallest(type)} ? {value} * 0 : {value})"


def items(writer: Writer, operand: str, type: str, flush: object = False) -> list[str]:
    """One or two, lowest first, as floats or doubles."""
    if type in FLOATS:
        values = [writer.read(operand, type)]
    else:
        name, word = small_name(writer, type), writer.value(operand, type)
        halves = [types.cast("u16", word), types.cast("u16", f"{word} >> 16")] if type in PAIRS else [word]
        values = [f"__{name}2float(__ushort_as_{name}({half}))" for half in halves]
    return [flushed(writer, type, value) for value in values] if flush else values


def encoded(writer: Writer, type: str, value: str, source: str = "float", rounding: str = "rn") -> str:
    """The bits of a 16-bit float."""
    name = small_name(writer, type)
    suffix = "" if rounding == "rn" and source in ("float", "double") else f"_{rounding}"
    return f"__{name}_as_ushort(__{source}2{name}{suffix}({value}))"


def packed(halves: Sequence[str], size: int = 16) -> str:
    """The first is the lower."""
    return f"{halves[0]} | {types.cast('u32', halves[1])} << {size}" if halves[1:] else halves[0]


def limited(instruction: Instruction, writer: Writer, type: str) -> Callable[[str], str]:
    """What `.sat` or `.relu` does to a result."""
    if instruction.take("sat"):
        return lambda value: function("fmin", type, function("fmax", type, value, "0"), "1")
    if instruction.take("relu"):
        writer.require(80)
        return lambda value: f"{(name := writer.let(working(type), value))} < 0 ? 0 : {name}"
    return lambda value: value


def _each(instruction: Instruction, writer: Writer, type: str, count: int, formula: Callable[..., str]) -> None:
    """Of a small float's `fma`, only a double holds enough."""
    to, *sources = instruction.exactly(count + 1)
    flush, is_wide = instruction.take("ftz"), count == 3 and type not in FLOATS
    limit = limited(instruction, writer, "f64" if is_wide else type)
    columns = zip(*(items(writer, source, type, flush) for source in sources), strict=True)
    results = [limit(formula(*column)) for column in columns]
    if type in FLOATS:
        writer.write(to, type, flushed(writer, type, results[0]) if flush else results[0])
        return
    writer.require(80, item(type) == "bf16")
    halves = [encoded(writer, type, result, "double" if is_wide else "float") for result in results]
    if flush:
        exponent = "0x7c00" if item(type) == "f16" else "0x7f80"
        halves = [f"({(bits := writer.let('u16', half))} & {exponent} ? {bits} : {bits} & 0x8000)" for half in halves]
    writer.write(to, type, packed(halves))


def _rounding(instruction: Instruction, type: str) -> str | None:
    """The approximate forms are exact here."""
    instruction.take("approx", "full")
    mode = instruction.take(*(ROUNDINGS if type in FLOATS else ["rn"]))
    return ROUNDINGS[mode] if mode and type in FLOATS else None


def _arithmetic(instruction: Instruction, writer: Writer) -> None:
    type, opcode = instruction.need(*REALS), instruction.opcode
    writer.require(90, item(type) == "bf16")
    if mode := _rounding(instruction, type):
        _each(instruction, writer, type, 2, lambda a, b: f"__{'fd'[type == 'f64']}{opcode}_{mode}({a}, {b})")
    else:
        _each(instruction, writer, type, 2, lambda a, b: f"{a} {_SIGNS[opcode]} {b}")


def _fused(instruction: Instruction, writer: Writer) -> None:
    type = instruction.need(*REALS)
    mode = _rounding(instruction, type) or "rn"
    if type == "f64" and mode != "rn":
        raise instruction.unsupported()
    if type in FLOATS:
        name = "fma" if type == "f64" else "fmaf" if mode == "rn" else f"__fmaf_{mode}"
        _each(instruction, writer, type, 3, lambda a, b, c: f"{name}({a}, {b}, {c})")
    else:
        _each(instruction, writer, type, 3, functools.partial(_fused_in_double, writer, item(type)))


def _fused_in_double(writer: Writer, type: str, a: str, b: str, c: str) -> str:
    """A bfloat16 can be too small to change the sum, and still decide a tie in its rounding."""
    if type == "f16":
        return f"(double){a} * {b} + {c}"
    product, c = writer.let("f64", f"(double){a} * {b}"), writer.let("f64", c)
    nudge = f"{product} * {c} > 0 ? 1e-12 : {product} * {c} < 0 ? -1e-12 : 0"
    return f"({product} + {c}) * ({product} + {c} == {product} ? 1 + ({nudge}) : 1)"


def _root(instruction: Instruction, writer: Writer) -> None:
    type, opcode = instruction.need(*FLOATS), instruction.opcode
    if (mode := _rounding(instruction, type)) not in (None, "rn"):
        _each(instruction, writer, type, 1, lambda a: f"__{'fd'[type == 'f64']}{opcode}_{mode}({a})")
    else:
        _each(instruction, writer, type, 1, lambda a: f"1 / {a}" if opcode == "rcp" else function("sqrt", type, a))


def _function(instruction: Instruction, writer: Writer) -> None:
    type, name = instruction.need(*REALS), _FUNCTIONS.get(instruction.opcode)
    writer.require(90, instruction.take("approx") and item(type) == "bf16")
    _each(instruction, writer, type, 1, lambda a: function(name, type, a) if name else f"-{a}")


def _copy_sign(instruction: Instruction, writer: Writer) -> None:
    type = instruction.need(*FLOATS)
    _each(instruction, writer, type, 2, lambda sign, size: function("copysign", type, size, sign))


def _extreme(instruction: Instruction, writer: Writer) -> None:
    type, keeps_nan, by_size = instruction.need(*REALS), instruction.take("NaN"), instruction.take("xorsign")
    writer.require(86 if by_size and instruction.need("abs") else 80, by_size or keeps_nan or type not in FLOATS)

    def formula(*sides: str) -> str:
        a, b = (writer.let(working(type), side) for side in sides)
        x, y = (function("fabs", type, side) if by_size else side for side in (a, b))
        # -0 is less than 0, which C leaves open.
        tie = f"{'!' * (instruction.opcode == 'max')}signbit({x}) ? {x} : {y}"
        result = f"{x} == {y} ? ({tie}) : {function(f'f{instruction.opcode}', type, x, y)}"
        result = function("copysign", type, result, f"signbit({a}) != signbit({b}) ? -1 : 1") if by_size else result
        return f"isnan({a}) || isnan({b}) ? {a} + {b} : {result}" if keeps_nan else result

    _each(instruction, writer, type, 2, formula)


def _test(instruction: Instruction, writer: Writer) -> None:
    type, (to, a) = instruction.need(*FLOATS), instruction.exactly(2)
    size = writer.let(type, function("fabs", type, writer.read(a, type)))
    is_tiny = f"{size} > 0 && {size} < {smallest(type)}"
    tests = {
        "finite": f"isfinite({size})",
        "infinite": f"isinf({size})",
        "number": f"!isnan({size})",
        "notanumber": f"isnan({size})",
        "subnormal": is_tiny,
        "normal": f"isfinite({size}) && !({is_tiny})",
    }
    writer.write(to, "pred", tests[instruction.need(*tests)])


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_SIGNS, _arithmetic),
    **dict.fromkeys(("fma", "mad"), _fused),
    **dict.fromkeys(("rcp", "sqrt"), _root),
    **dict.fromkeys((*_FUNCTIONS, "neg"), _function),
    **dict.fromkeys(("min", "max"), _extreme),
    "copysign": _copy_sign,
    "testp": _test,
}
