"""What the target's built-in functions are written with."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from llvmlite import ir
from numba.core import cgutils, errors, types, typing
from numba.extending import intrinsic

from nbgpu.frontends.numba import messages

TARGET = "nbgpu"
VOID, I1, I8, I32, I64 = ir.VoidType(), ir.IntType(1), ir.IntType(8), ir.IntType(32), ir.IntType(64)
BYTES = I8.as_pointer()

Typed = tuple[Any, Sequence[Any], Callable[..., Any]]
"""The result's type, the types that the arguments are converted to, and what emits the code for their values."""


class Emitter:
    """A place in the IR that is being written."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def call(self, result: Any, name: str, *args: Any) -> Any:
        type = ir.FunctionType(result, [argument.type for argument in args])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, type, name), args)

    def register(self, name: str, index: int = 0) -> Any:
        """One of the variables in primitives.h."""
        module, symbol = self.builder.module, f"__nbgpu_{name}"
        variable = module.globals.get(symbol) or ir.GlobalVariable(module, ir.ArrayType(I32, 3), symbol)
        return self.builder.load(self.builder.gep(variable, [I32(0), I32(index)]))

    def text(self, text: str) -> Any:
        content = cgutils.make_bytearray(text.encode() + b"\0")
        module = self.builder.module
        return cgutils.global_constant(module, module.get_unique_name("text"), content).bitcast(BYTES)

    def resize(self, value: Any, type: Any) -> Any:
        """An integer cut, or filled with zeros."""
        return (self.builder.zext if value.type.width < type.width else self.builder.trunc)(value, type)

    def bits(self, value: Any) -> Any:
        """An integer of the number's own width."""
        return self.builder.bitcast(value, ir.IntType(8 * self.context.get_abi_sizeof(value.type)))


def refuse(message: str, help: str = "") -> NoReturn:
    raise errors.TypingError(messages.refusal(message, help))


def builtin(typer: Callable[..., Typed]) -> Any:
    """Makes a function for kernels from one that takes its arguments' types."""
    parameters = inspect.signature(typer)

    def definition(context: Any, *args: Any, **named: Any) -> Any:
        try:
            bound = parameters.bind(*args, **named)
        except TypeError as error:
            refuse(f"`{typer.__name__}` takes ({', '.join(parameters.parameters)}): {error}")
        for name, parameter in parameters.parameters.items():
            if name not in bound.arguments:
                bound.arguments[name] = context.resolve_value_type(parameter.default)
        result, converted, emit = typer(**bound.arguments)

        def generate(target: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
            value = emit(Emitter(target, builder), *values)
            return target.get_dummy_value() if result == types.none else value

        return typing.signature(result, *converted), generate

    first = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    functools.update_wrapper(definition, typer)
    definition.__signature__ = parameters.replace(parameters=[first, *parameters.parameters.values()])  # type: ignore[attr-defined]
    return intrinsic(target=TARGET, prefer_literal=True)(definition)


def named(name: str) -> Callable[[Callable[..., Typed]], Any]:
    """`builtin`, for a function that is made for several names."""

    def decorate(typer: Callable[..., Typed]) -> Any:
        typer.__name__ = name
        return builtin(typer)

    return decorate


def number(type: Any, function: str) -> Any:
    """The plain type of an integer, a float or a truth value."""
    type = types.unliteral(type)
    if not isinstance(type, types.Integer | types.Float | types.Boolean):
        refuse(f"`{function}` wants a real number, but got {type}")
    return type


def integer(type: Any, function: str) -> Any:
    type = types.unliteral(type)
    if not isinstance(type, types.Integer):
        refuse(f"`{function}` wants an integer, but got {type}", "convert it with `int(...)`")
    return type


def describe(module: Any, *facts: object) -> Any:
    """Metadata that `translation` reads back."""
    return module.add_metadata([ir.MetaDataString(module, repr(facts))])
