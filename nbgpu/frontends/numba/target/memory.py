"""Shared, local and constant arrays, and atomics."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.npydecl import parse_dtype

from nbgpu.frontends.numba.target import indexing
from nbgpu.frontends.numba.target.code import I64, Emitter, Typed, builtin, describe, named, refuse

_SHARED_SPACE = 3
_INTEGERS = (types.int32, types.uint32, types.int64, types.uint64)
_NUMBERS = (*_INTEGERS, types.float32, types.float64)
_serial = itertools.count()


def _array(space: str) -> Any:
    @named("array")
    def function(shape: Any, dtype: Any, alignment: Any = None) -> Typed:
        parts = list(shape) if isinstance(shape, types.BaseTuple) else [shape]
        if not all(isinstance(part, types.IntegerLiteral) and part.literal_value >= 0 for part in parts):
            refuse(
                f"the shape of a {space} array must be a constant",
                "use numbers, or variables from outside the kernel; do any arithmetic there too: `SIZE = TPB + 2`",
            )
        if (element := parse_dtype(dtype)) is None:
            refuse(f"{dtype} is not a type for a {space} array", "use one such as `numba.float32` or `np.float32`")
        type, extents = types.Array(element, len(parts), "C"), tuple(part.literal_value for part in parts)
        if 0 in extents and (space == "local" or len(extents) > 1):
            refuse(f"a {space} array of shape {extents} is empty", "only `cuda.shared.array(0, dtype)` may be")
        return type, [shape, dtype, alignment], lambda code, *_: _allocate(code, space, type, extents)

    return function


def _allocate(code: Emitter, space: str, type: Any, extents: tuple[int, ...]) -> Any:
    context, builder = code.context, code.builder
    element_type = context.get_data_type(type.dtype)
    size, name = context.get_abi_sizeof(element_type), builder.assigned_name()
    storage = ir.ArrayType(element_type, math.prod(extents))
    shape = [I64(extent) for extent in extents]
    if space == "local":
        variable = pointer = cgutils.alloca_once(builder, storage)
    else:
        # As in C, the symbol is all that names an array whose size the launch gives.
        symbol = f"_Z{len(name.encode())}{name}.{next(_serial)}" if name.isascii() else f"shared.{next(_serial)}"
        variable = ir.GlobalVariable(builder.module, storage, symbol, _SHARED_SPACE)
        pointer = builder.addrspacecast(variable, storage.as_pointer())
        if extents == (0,):
            shape = [builder.udiv(code.call(I64, "__nbgpu_dynamic_size"), I64(size))]
        else:
            variable.initializer = ir.Constant(storage, ir.Undefined)
    variable.align = 16
    variable.set_metadata("variable", describe(builder.module, *builder.place, name, str(type.dtype), size, *extents))
    array = context.make_array(type)(context, builder)
    strides = [I64(size * math.prod(extents[axis + 1 :])) for axis in range(len(extents))]
    data = builder.bitcast(pointer, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=I64(size), meminfo=None)
    return array._getvalue()


@builtin
def array_like(ndarray: Any) -> Typed:
    """An array from outside the kernel is a constant already."""
    if not isinstance(ndarray, types.Array) or ndarray.mutable:
        refuse("`cuda.const.array_like` wants a NumPy array from outside the kernel, and not an argument")
    return ndarray, [ndarray], lambda code, array: array


def _target(name: str, array: Any, index: Any, allowed: tuple[Any, ...]) -> tuple[Any, Callable[..., Any]]:
    """The type that the index is converted to, and what gives the element's address."""
    if not isinstance(array, types.Array):
        refuse(f"`cuda.atomic.{name}` wants an array first, but got {array}", f"write `cuda.atomic.{name}(a, i, ...)`")
    if array.dtype not in allowed or not array.mutable:
        listed = ", ".join(map(str, allowed))
        refuse(f"`cuda.atomic.{name}` cannot change {array}", f"it takes an argument or a shared array of {listed}")
    count = len(index) if isinstance(index, types.BaseTuple) else 1
    if count != array.ndim:
        refuse(f"`cuda.atomic.{name}` got {count} of the {array.ndim} indices that the array needs")
    type = types.UniTuple(types.int64, count) if isinstance(index, types.BaseTuple) else types.int64

    def address(code: Emitter, value: Any, place: Any) -> Any:
        context, builder = code.context, code.builder
        indexing.check(code, array, value, type, place, indexing.UPDATE)
        indices = [place] if type == types.int64 else cgutils.unpack_tuple(builder, place)
        fields = context.make_array(array)(context, builder, value)
        return cgutils.get_item_pointer(context, builder, array, fields, indices, wraparound=True)

    return type, address


def _atomic(name: str, allowed: tuple[Any, ...]) -> Any:
    @named(name)
    def function(ary: Any, idx: Any, val: Any) -> Typed:
        index, address = _target(name, ary, idx, allowed)

        def emit(code: Emitter, array: Any, place: Any, value: Any) -> Any:
            return _update(code, name, ary.dtype, address(code, array, place), value)

        return ary.dtype, [ary, index, ary.dtype], emit

    return function


def _update(code: Emitter, name: str, type: Any, pointer: Any, value: Any) -> Any:
    builder, is_float = code.builder, isinstance(type, types.Float)
    operation = {"exch": "xchg"}.get(name, name.removeprefix("nan").rstrip("_"))
    if name in ("inc", "dec") or (is_float and operation in ("max", "min")):
        return _retry(code, pointer, lambda old: _changed(builder, name, old, value))
    prefix = "f" if is_float and name != "exch" else "u" if operation in ("max", "min") and not type.signed else ""
    return builder.atomic_rmw(prefix + operation, pointer, value, "seq_cst")


def _changed(builder: Any, name: str, old: Any, value: Any) -> Any:
    if name == "inc":
        return builder.select(builder.icmp_unsigned(">=", old, value), old.type(0), builder.add(old, old.type(1)))
    if name == "dec":
        less = builder.sub(old, old.type(1))
        return builder.select(builder.icmp_unsigned(">=", less, value), value, less)
    better = builder.fcmp_ordered(">" if name.endswith("max") else "<", value, old)
    if name.startswith("nan"):
        better = builder.or_(better, builder.fcmp_unordered("uno", old, old))
    return builder.select(better, value, old)


def _retry(code: Emitter, pointer: Any, change: Callable[[Any], Any]) -> Any:
    builder, type = code.builder, pointer.type.pointee
    word = builder.bitcast(pointer, code.bits(type(None)).type.as_pointer())
    again, done = builder.append_basic_block("again"), builder.append_basic_block("done")
    builder.branch(again)
    builder.position_at_end(again)
    seen = builder.load_atomic(word, "monotonic", code.context.get_abi_sizeof(type))
    old = builder.bitcast(seen, type)
    result = builder.cmpxchg(word, seen, code.bits(change(old)), "seq_cst", "seq_cst")
    builder.cbranch(builder.extract_value(result, 1), done, again)
    builder.position_at_end(done)
    return old


def _swap(code: Emitter, pointer: Any, old: Any, new: Any) -> Any:
    return code.builder.extract_value(code.builder.cmpxchg(pointer, old, new, "seq_cst", "seq_cst"), 0)


@builtin
def cas(ary: Any, idx: Any, old: Any, val: Any) -> Typed:
    index, address = _target("cas", ary, idx, _INTEGERS)
    kinds = [ary, index, ary.dtype, ary.dtype]
    return ary.dtype, kinds, lambda code, array, place, *values: _swap(code, address(code, array, place), *values)


@builtin
def compare_and_swap(ary: Any, old: Any, val: Any) -> Typed:
    _, address = _target("compare_and_swap", ary, types.int64, _INTEGERS)
    kinds = [ary, ary.dtype, ary.dtype]
    return ary.dtype, kinds, lambda code, array, *values: _swap(code, address(code, array, I64(0)), *values)


NAMES: dict[str, Any] = {
    "shared.array": _array("shared"),
    "local.array": _array("local"),
    "const.array_like": array_like,
    **{f"atomic.{name}": _atomic(name, _NUMBERS) for name in ("add", "sub", "max", "min", "nanmax", "nanmin")},
    **{f"atomic.{name}": _atomic(name, _INTEGERS) for name in ("and_", "or_", "xor", "exch")},
    **{f"atomic.{name}": _atomic(name, (types.uint32, types.uint64)) for name in ("inc", "dec")},
    "atomic.cas": cas,
    "atomic.compare_and_swap": compare_and_swap,
}
