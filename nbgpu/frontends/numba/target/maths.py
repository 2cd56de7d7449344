"""`math` and a few of Python's own functions, where a GPU's differ from those of Numba's CPU target."""

from __future__ import annotations

import cmath
import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types

from nbgpu.frontends.numba.target.code import I32, Emitter, Typed, builtin, integer, named, number

_DOUBLE = ir.DoubleType()
_UNARY = (
    *("acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "sin", "sinh", "tan", "tanh", "cbrt", "sqrt"),
    *("erf", "erfc", "exp", "exp2", "expm1", "gamma", "lgamma", "log", "log10", "log1p", "log2"),
    *("ceil", "floor", "trunc", "fabs"),  # On a GPU these too give floats.
)
_BINARY = ("atan2", "copysign", "fmod", "hypot", "nextafter", "remainder")
_ONLY_DOUBLE = ("hypot", "ldexp", "j0", "j1", "y0", "y1")
_INTRINSICS = {"sqrt", "ceil", "floor", "trunc", "fabs", "copysign", "maxnum", "minnum", "fma"}


def call(code: Emitter, name: str, *args: Any) -> Any:
    """A function of the C library, in the precision of its first argument."""
    builder, type = code.builder, args[0].type
    if name in _INTRINSICS:
        return code.call(type, f"llvm.{name}.{type.intrinsic_name}", *args)
    if type == _DOUBLE or (type == ir.FloatType() and name not in _ONLY_DOUBLE):
        return code.call(type, ("tgamma" if name == "gamma" else name) + "f" * (type != _DOUBLE), *args)
    wide = [builder.fpext(argument, _DOUBLE) if argument.type == type else argument for argument in args]
    return builder.fptrunc(call(code, name, *wide), type)


def precision(function: str, *kinds: Any) -> Any:
    """The widest float among `kinds`, where an integer of over 16 bits counts as a double."""
    plain = [number(type, function) for type in kinds]
    small = [getattr(type, "bitwidth", 8) <= 16 or type == types.float32 for type in plain]
    if all(type == types.float16 for type in plain):
        return types.float16
    return types.float32 if all(small) and any(isinstance(type, types.Float) for type in plain) else types.float64


def unary(name: str) -> Any:
    @named(name)
    def function(x: Any) -> Typed:
        type = precision(name, x)
        return type, [type], lambda code, value: call(code, name, value)

    return function


def _binary(name: str) -> Any:
    @named(name)
    def function(x: Any, y: Any) -> Typed:
        type = precision(name, x, y)
        return type, [type, type], lambda code, *values: call(code, name, *values)

    return function


@named("pow")
def _power(x: Any, y: Any) -> Typed:
    type = precision("pow", x) if y == types.int32 else precision("pow", x, y)
    return type, [type, type], lambda code, *values: call(code, "pow", *values)


@named("ldexp")
def _scale(x: Any, i: Any) -> Typed:
    type = precision("ldexp", x)
    integer(i, "ldexp")
    return type, [type, types.int32], lambda code, *values: call(code, "ldexp", *values)


def split_exponent(code: Emitter, x: Any) -> list[Any]:
    builder = code.builder
    size = call(code, "fabs", x)
    ordinary = builder.and_(*(builder.fcmp_ordered("!=", size, x.type(edge)) for edge in (0.0, math.inf)))
    exponent = builder.add(builder.fptosi(call(code, "logb", x), I32), I32(1))
    exponent = builder.select(ordinary, exponent, I32(0))
    return [call(code, "ldexp", x, builder.neg(exponent)), exponent]


@named("frexp")
def _frexp(x: Any) -> Typed:
    type = precision("frexp", x)
    pair = types.Tuple([type, types.int32])
    return pair, [type], lambda code, value: code.context.make_tuple(code.builder, pair, split_exponent(code, value))


def split_fraction(code: Emitter, x: Any) -> list[Any]:
    builder, whole = code.builder, call(code, "trunc", x)
    rest = builder.select(builder.fcmp_ordered("==", x, whole), x.type(0.0), builder.fsub(x, whole))
    return [call(code, "copysign", rest, x), whole]


@named("modf")
def _modf(x: Any) -> Typed:
    type = precision("modf", x)
    pair = types.UniTuple(type, 2)
    return pair, [type], lambda code, value: code.context.make_tuple(code.builder, pair, split_fraction(code, value))


@builtin
def fma(a: Any, b: Any, c: Any) -> Typed:
    type = precision("fma", a, b, c)
    return type, [type] * 3, lambda code, *values: call(code, "fma", *values)


REPLACEMENTS: dict[Any, Any] = {
    **{getattr(math, name): unary(name) for name in _UNARY if hasattr(math, name)},
    **{getattr(math, name): _binary(name) for name in _BINARY},
    math.pow: _power,
    math.ldexp: _scale,
    math.frexp: _frexp,
    math.modf: _modf,
}
"""For the user's functions. Numba's own count on `floor` giving an integer."""


_OF_HALVES: dict[Any, Callable[..., Any]] = {
    operator.neg: lambda code, x: code.builder.fneg(x),
    abs: lambda code, x: call(code, "fabs", x),
}


def emitter(function: Any, signature: Any) -> Callable[..., Any] | None:
    """Code for what Numba's core would leave to its C helpers, or do otherwise than a GPU."""
    result, kinds = signature.return_type, signature.args
    if function in (operator.pow, operator.ipow, pow) and isinstance(result, types.Complex):
        wanted = result(result, result)
        return lambda code, *args: code.context.compile_internal(
            code.builder, _complex_power, wanted, _converted(code, signature, args)
        )
    if not isinstance(result, types.Float) or not all(isinstance(type, types.Float | types.Integer) for type in kinds):
        return None
    if {result, *kinds} == {types.float16} and function in _OF_HALVES:
        return _OF_HALVES[function]
    if function in (operator.truediv, operator.itruediv) and set(kinds) == {result}:  # The core's refuses halves.
        return lambda code, x, y: code.builder.fdiv(x, y)
    if function in (max, min) and len(kinds) == 2:  # A GPU's pass over a NaN.
        return lambda code, *args: call(code, f"{function.__name__}num", *_converted(code, signature, args))
    if function in (math.hypot, math.atan2):
        return lambda code, *args: call(code, function.__name__, *_converted(code, signature, args))
    if function is math.ldexp:
        return lambda code, x, i: call(code, "ldexp", x, code.context.cast(code.builder, i, kinds[1], types.int32))
    return None


def _converted(code: Emitter, signature: Any, args: Any) -> list[Any]:
    pairs = zip(args, signature.args, strict=True)
    return [code.context.cast(code.builder, value, type, signature.return_type) for value, type in pairs]


def _complex_power(base: Any, exponent: Any) -> Any:
    if exponent == 2:
        return base * base
    if exponent == 0:
        return exponent + 1
    if base == 0:
        return base
    return cmath.exp(exponent * complex(math.log(abs(base)), math.atan2(base.imag, base.real)))
