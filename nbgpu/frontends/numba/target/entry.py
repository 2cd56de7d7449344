"""The function that the engine calls. It has an instance's flat parameters, and makes Numba's of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from nbgpu.frontends.numba.target.code import I64, VOID

NAME = "nbgpu.kernel"


def around(result: Any) -> Any:
    """A module, given Numba's record of the compiled kernel."""
    target, description = result.target_context, result.fndesc
    module = target.create_module("entry")
    kernel = target.declare_function(module, description)
    leaves = list(_leaves(types.Tuple(description.argtypes)))
    given = [_given(type, target) for type in leaves]
    entry = ir.Function(module, ir.FunctionType(VOID, [word for words in given for word in words]), NAME)
    builder, parameters = ir.IRBuilder(entry.append_basic_block("entry")), iter(entry.args)
    values = [cgutils.alloca_once(builder, kernel.args[0].type.pointee)]
    for type, words in zip(leaves, given, strict=True):
        own = [next(parameters) for _ in words]
        values += _array(builder, target, type, *own) if isinstance(type, types.Array) else own
    builder.call(kernel, values)
    builder.ret_void()
    return module


def _leaves(type: Any) -> Iterator[Any]:
    if isinstance(type, types.BaseTuple):
        for member in type:
            yield from _leaves(member)
    else:
        yield type


def _given(type: Any, target: Any) -> list[Any]:
    words = list(target.get_arg_packer([type]).argument_types)
    if not isinstance(type, types.Array):
        return words
    return words[4 : 5 + type.ndim] if type.layout == "C" else words[4:]


def _array(builder: Any, target: Any, type: Any, data: Any, *numbers: Any) -> list[Any]:
    meminfo, parent, *_ = target.get_arg_packer([type]).argument_types
    shape, itemsize = numbers[: type.ndim], I64(target.get_abi_sizeof(target.get_data_type(type.dtype)))
    size, packed = I64(1), []
    for extent in reversed(shape):
        packed.append(builder.mul(size, itemsize))
        size = builder.mul(size, extent)
    strides = numbers[type.ndim :] or packed[::-1]
    return [meminfo(None), parent(None), size, itemsize, data, *shape, *strides]
