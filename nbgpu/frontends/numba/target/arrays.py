"""Arrays that a kernel makes of memory that is there: a device array from outside it, and another shape of one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.np.numpy_support import from_dtype

from nbgpu.frontends.numba.closure import Resident
from nbgpu.frontends.numba.target.code import I64, Emitter, refuse


def type_of(array: Resident) -> Any:
    """It is only read, as `time` and `compare` protect only a launch's arguments."""
    dtype = np.dtype(getattr(array.owner, "dtype", array.interface["typestr"]))
    layout = "A" if array.interface.get("strides") else "C"
    return types.Array(from_dtype(dtype), len(array.interface["shape"]), layout, readonly=True)


def at_its_address(code: Emitter, type: Any, array: Resident) -> Any:
    shape, element = array.interface["shape"], code.context.get_data_type(type.dtype)
    size = code.context.get_abi_sizeof(element)
    strides = array.interface.get("strides") or [size * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    data = code.builder.inttoptr(I64(array.interface["data"][0]), element.as_pointer())
    return _array(code, type, data, list(map(I64, shape)), list(map(I64, strides)), I64(size))


def _array(code: Emitter, type: Any, data: Any, shape: Sequence[Any], strides: Sequence[Any], itemsize: Any) -> Any:
    array = code.context.make_array(type)(code.context, code.builder)
    code.context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None)
    return array._getvalue()


def emitter(function: Any, signature: Any) -> Callable[..., Any] | None:
    """`reshape`, for which Numba's core calls C."""
    if function != "array.reshape":
        return None
    source, *given = signature.as_function().args

    def emit(code: Emitter, value: Any, *args: Any) -> Any:
        context, builder = code.context, code.builder
        if source.layout != "C":
            refuse("a kernel can reshape only an array in C order")
        is_tuple = isinstance(given[0], types.BaseTuple)
        pairs = (
            zip(given[0], cgutils.unpack_tuple(builder, args[0]), strict=True)
            if is_tuple
            else zip(given, args, strict=True)
        )
        sizes = [context.cast(builder, size, type, types.int64) for type, size in pairs]
        old, known = context.make_array(source)(context, builder, value), I64(1)
        is_open = [builder.icmp_signed("<", size, I64(0)) for size in sizes]
        for size, open in zip(sizes, is_open, strict=True):
            known = builder.mul(known, builder.select(open, I64(1), size))
        rest = builder.udiv(old.nitems, builder.select(builder.icmp_signed("==", known, I64(0)), I64(1), known))
        shape = [builder.select(open, rest, size) for size, open in zip(sizes, is_open, strict=True)]
        count, strides = I64(1), []
        for size in reversed(shape):
            strides.append(builder.mul(count, old.itemsize))
            count = builder.mul(count, size)
        with builder.if_then(builder.icmp_signed("!=", count, old.nitems)):
            context.call_conv.return_user_exc(builder, ValueError, ("the new shape has another number of elements",))
        return _array(code, signature.return_type, old.data, shape, strides[::-1], old.itemsize)

    return emit
