"""`cuda.libdevice`: functions of fixed types. The `fast_` ones are as exact as the others here."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from numba.core import types

from nbgpu.frontends.numba.names import C_MATHS
from nbgpu.frontends.numba.target import maths
from nbgpu.frontends.numba.target.code import I1, I32, I64, Emitter, Typed, named, number

Row = tuple[str, Any, Sequence[Any], Callable[..., Any]]
"""A name, the result's type, the parameters' types, and what emits the code."""


def _function(name: str, result: Any, parameters: Sequence[Any], emit: Callable[..., Any]) -> Any:
    def typer(**given: Any) -> Typed:
        for type in given.values():
            number(type, name)
        return result, parameters, emit

    listed = [inspect.Parameter(letter, inspect.Parameter.POSITIONAL_OR_KEYWORD) for letter in "xyz"[: len(parameters)]]
    vars(typer)["__signature__"] = inspect.Signature(listed)
    return named(name)(typer)


def _call(name: str) -> Callable[..., Any]:
    return lambda code, *args: maths.call(code, {"fmax": "maxnum", "fmin": "minnum"}.get(name, name), *args)


def _rounded(operation: str) -> Callable[..., Any]:
    """It is never fused with the next one. Only an instruction with no flags is given those of the options."""
    return lambda code, *args: getattr(code.builder, operation)(*args, flags=["afn"])


def _reciprocal(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda code, x: code.builder.fdiv(x.type(1), emit(code, x))


def _truth(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda code, x: code.builder.zext(emit(code, x), I32)


def _size_is(comparison: str) -> Callable[..., Any]:
    return _truth(lambda code, x: code.builder.fcmp_ordered(comparison, maths.call(code, "fabs", x), x.type(math.inf)))


def _normal(code: Emitter, x: Any) -> Any:
    return code.builder.fmul(x.type(0.5), maths.call(code, "erfc", code.builder.fmul(x, x.type(-math.sqrt(0.5)))))


def _reals(real: Any, suffix: str, letter: str) -> Iterator[Row]:
    """Some names end in `suffix`, and others have `letter`."""
    pair, scaled = types.UniTuple(real, 2), types.Tuple([real, types.int32])

    def both(type: Any, emit: Callable[..., Any]) -> Callable[..., Any]:
        return lambda code, x: code.context.make_tuple(code.builder, type, emit(code, x))

    rows: list[Row] = [
        *((name, real, [real] * count, _call(name)) for name, count in C_MATHS.items()),
        *((f"r{name}", real, [real], _reciprocal(_call(name))) for name in ("sqrt", "cbrt")),
        *((name, real, [real, types.int32], _call("ldexp")) for name in ("ldexp", "scalbn")),
        ("exp10", real, [real], lambda code, x: maths.call(code, "pow", x.type(10), x)),
        (
            "powi",
            real,
            [real, types.int32],
            lambda code, x, n: maths.call(code, "pow", x, code.builder.sitofp(n, x.type)),
        ),
        ("normcdf", real, [real], _normal),
        ("sincos", pair, [real], both(pair, lambda code, x: [maths.call(code, name, x) for name in ("sin", "cos")])),
        ("frexp", scaled, [real], both(scaled, maths.split_exponent)),
        ("modf", pair, [real], both(pair, maths.split_fraction)),
    ]
    for name, result, parameters, emit in rows:
        yield name + suffix, result, parameters, emit
        if suffix and name in ("sin", "cos", "tan", "sincos", "exp", "exp10", "log", "log2", "log10", "pow"):
            yield f"fast_{name}f", result, parameters, emit
    for name in ("add", "mul", "div", "sub") if suffix else ("add", "mul", "div"):
        yield f"{letter}{name}_rn", real, [real] * 2, _rounded(f"f{name}")
    yield f"{letter}sqrt_rn", real, [real], _call("sqrt")
    yield f"{letter}rcp_rn", real, [real], _reciprocal(lambda code, x: x)
    yield f"fma{suffix}_rn", real, [real] * 3, _call("fma")
    yield f"isnan{letter}", types.int32, [real], _truth(lambda code, x: code.builder.fcmp_unordered("uno", x, x))
    yield f"isinf{letter}", types.int32, [real], _size_is("==")
    yield "finitef" if suffix else "isfinited", types.int32, [real], _size_is("<")


def _integers(whole: Any, size: str) -> Iterator[Row]:
    """libdevice spells every integer as a signed one."""

    def pick(compare: str, sign: str) -> Callable[..., Any]:
        return lambda code, x, y: code.builder.select(getattr(code.builder, compare)(sign, x, y), x, y)

    def first_set(code: Emitter, x: Any) -> Any:
        builder = code.builder
        position = builder.add(code.resize(builder.cttz(x, I1(0)), I32), I32(1))
        return builder.select(builder.icmp_signed("==", x, x.type(0)), I32(0), position)

    for name, sign in (("min", "<"), ("max", ">")):
        yield size + name, whole, [whole] * 2, pick("icmp_signed", sign)
        yield f"u{size}{name}", whole, [whole] * 2, pick("icmp_unsigned", sign)
    yield f"{size}abs", whole, [whole], lambda code, x: pick("icmp_signed", ">")(code, x, code.builder.neg(x))
    yield f"popc{size}", types.int32, [whole], lambda code, x: code.resize(code.builder.ctpop(x), I32)
    yield f"clz{size}", types.int32, [whole], lambda code, x: code.resize(code.builder.ctlz(x, I1(0)), I32)
    yield f"ffs{size}", types.int32, [whole], first_set
    yield f"brev{size}", whole, [whole], lambda code, x: code.call(x.type, f"llvm.bitreverse.{x.type}", x)


def _high_half(widen: str) -> Callable[..., Any]:
    def emit(code: Emitter, *factors: Any) -> Any:
        builder = code.builder
        product = builder.mul(*(getattr(builder, widen)(factor, I64) for factor in factors))
        return builder.trunc(builder.lshr(product, I64(32)), I32)

    return emit


def _same_bits(name: str, result: Any, given: Any) -> Row:
    return name, result, [given], lambda code, x: code.builder.bitcast(x, code.context.get_value_type(result))


def _saturate(code: Emitter, x: Any) -> Any:
    return maths.call(code, "minnum", maths.call(code, "maxnum", x, x.type(0)), x.type(1))


_ROWS: list[Row] = [
    *_reals(types.float32, "f", "f"),
    *_reals(types.float64, "", "d"),
    *_integers(types.int32, ""),
    *_integers(types.int64, "ll"),
    ("fast_fdividef", types.float32, [types.float32] * 2, _rounded("fdiv")),
    ("saturatef", types.float32, [types.float32], _saturate),
    ("mulhi", types.int32, [types.int32] * 2, _high_half("sext")),
    ("umulhi", types.int32, [types.int32] * 2, _high_half("zext")),
    _same_bits("float_as_int", types.int32, types.float32),
    _same_bits("int_as_float", types.float32, types.int32),
    _same_bits("double_as_longlong", types.int64, types.float64),
    _same_bits("longlong_as_double", types.float64, types.int64),
]
NAMES = {f"libdevice.{row[0]}": _function(*row) for row in _ROWS}
