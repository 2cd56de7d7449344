"""`pycuda.gpuarray`, `cumath` and `curandom`. NumPy does the arithmetic, by PyCUDA's rules."""

from __future__ import annotations

import functools
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from nbgpu.api import adapters
from nbgpu.backends.device import HostArray
from nbgpu.compat import arrays, raw_arguments
from nbgpu.compat.pycuda import memory
from nbgpu.compat.pycuda.contexts import require_context
from nbgpu.errors import ArgumentError
from nbgpu.runtime import mapped

_VECTORS = {"char": "i1", "short": "i2", "int": "i4", "long": "i8", "longlong": "i8", "float": "f4", "double": "f8"}
_MATHS = "fabs ceil floor exp log log10 sqrt sin cos tan sinh cosh tanh fmod frexp modf"


class GPUArray(arrays.Array):
    _stands_for, _upload = "pycuda.gpuarray.GPUArray", "`gpuarray.to_gpu`"
    __array_ufunc__ = None
    allocator = staticmethod(memory.mem_alloc)

    def __init__(
        self,
        shape: Any,
        dtype: Any,
        allocator: Any = None,
        base: Any = None,
        gpudata: Any = None,
        strides: Any = None,
        order: Any = "C",
    ) -> None:
        if gpudata is None:
            self._values = self._empty(shape, dtype, order)._values
        else:
            content = memory.on_device("gpudata", gpudata)
            self._values = np.ndarray(shape, dtype, content, strides=strides, order=order)

    @classmethod
    def _allocated(cls, values: HostArray) -> HostArray:
        require_context()
        return values

    @functools.cached_property
    def gpudata(self) -> memory.DeviceAllocation:
        allocation = memory.DeviceAllocation(raw_arguments.bytes_of(self._values))
        allocation._array = self._values
        return allocation

    @property
    def ptr(self) -> int:
        return int(self.gpudata)

    mem_size = arrays.fact("size")
    T, real, imag = map(arrays.part, ("T", "real", "imag"))

    def set(self, ary: Any, async_: bool = False, stream: Any = None) -> None:
        if isinstance(ary, GPUArray):
            mapped.copy(self._values, self._alike(ary._values).reshape(self.shape), "within the device", stream)
        else:
            mapped.copy(self._values, self._alike(ary).reshape(self.shape), "to the device", stream)

    def set_async(self, ary: HostArray, stream: Any = None) -> None:
        self.set(ary, stream=stream)

    def get(self, ary: Any = None, pagelocked: bool = False, async_: bool = False, stream: Any = None) -> HostArray:
        if ary is None:
            return self._download(np.empty_like(self._values), stream)
        return self._over(self._values.reshape(self._alike(ary).shape))._download(ary, stream)

    def get_async(self, stream: Any = None, ary: Any = None) -> HostArray:
        return self.get(ary, stream=stream)

    def _alike(self, ary: Any) -> HostArray:
        if not isinstance(ary, np.ndarray | np.generic):
            raise ArgumentError(f"`ary` wants a NumPy array, but got a {type(ary).__name__}")
        if (ary.size, ary.dtype) != (self.size, self.dtype):
            raise ArgumentError(f"`ary` must have {self.size} of {self.dtype}, but has {ary.size} of {ary.dtype}")
        return np.asarray(ary)

    def __setitem__(self, index: Any, value: Any) -> None:
        (GPUArray.fill if np.isscalar(value) else GPUArray.set)(self[index], value)

    def __getitem__(self, index: Any) -> Any:
        if any(
            isinstance(part, list | np.ndarray | GPUArray) for part in (index if isinstance(index, tuple) else (index,))
        ):
            raise ArgumentError("a GPUArray takes only integers and slices as its index", "use `gpuarray.take`")
        return super().__getitem__(index)

    def fill(self, value: Any, stream: Any = None) -> GPUArray:
        mapped.fill(self._values, np.array(value, self.dtype), stream)
        return self

    def astype(self, dtype: Any, stream: Any = None) -> Any:
        return self._call(np.ndarray.astype, (self, dtype), {}, stream=stream)

    def reverse(self, stream: Any = None) -> Any:
        return self._copy_of(self._values.ravel()[::-1].reshape(self.shape))

    def mul_add(self, selffac: Any, other: GPUArray, otherfac: Any, add_timer: Any = None, stream: Any = None) -> Any:
        return self * selffac + other * otherfac

    def transpose(self, axes: Any = None) -> Any:
        return self._over(self._values.transpose(axes))

    def reshape(self, *shape: Any, order: Any = "C") -> Any:
        """Of the memory as it lies, unlike NumPy's."""
        if not self.flags.forc:
            raise ArgumentError("only a contiguous GPUArray can be reshaped", "reshape a `.copy()` of it")
        return self._over(self._values.ravel("K").reshape(*shape, order=order))

    def ravel(self) -> Any:
        return self.reshape(self.size)


def _operator(name: str, apply: Callable[[Any, Any], Any], form: str) -> Callable[[GPUArray, Any], Any]:
    """Shapes must match, and the result has the operands' common type even of a division or a comparison."""

    def compute(own: HostArray, other: Any) -> Any:
        if np.ndim(other) and own.ndim and own.shape != other.shape:
            raise ArgumentError(f"`{name}` wants arrays of one shape, but got {own.shape} and {other.shape}")
        result = apply(other, own) if form == "r" else apply(own, other)
        if form != "i":
            return np.asarray(result).astype(
                own.dtype if result.dtype == bool else np.result_type(own, other), copy=False
            )
        own[...] = result
        return own

    compute.__name__ = name
    return GPUArray._wrapped(compute)


for _name in ("add", "sub", "mul", "truediv", "pow", "eq", "ne", "lt", "le", "gt", "ge"):
    for _form in ("", "r", "i") if len(_name) > 2 else ("",):
        setattr(GPUArray, f"__{_form}{_name}__", _operator(_name, getattr(operator, _name), _form))
for _name in "__neg__ __pos__ __abs__ any all conj conjugate copy squeeze view".split():  # noqa: SIM905
    setattr(GPUArray, _name, GPUArray._wrapped(getattr(np.ndarray, _name)))


def to_gpu(ary: HostArray, allocator: Any = None, stream: Any = None) -> GPUArray:
    if not isinstance(ary, np.ndarray | np.generic):
        raise ArgumentError(
            f"`to_gpu` wants a NumPy array, but got a {type(ary).__name__}", "use `np.array(...)` first"
        )
    return GPUArray._copy_of(np.asarray(ary), "to the device")


def zeros(shape: Any, dtype: Any = np.float64, allocator: Any = None, order: str = "C") -> GPUArray:
    return GPUArray._empty(shape, dtype, order, zeroed=True)


def ones(shape: Any, dtype: Any = np.float64, allocator: Any = None, order: str = "C") -> GPUArray:
    return zeros(shape, dtype, order=order).fill(1)


def _like(make: Callable[..., GPUArray]) -> Callable[..., GPUArray]:
    def like(other_ary: Any, dtype: Any = None, order: str = "K") -> GPUArray:
        order = mapped.order_of(getattr(other_ary, "_values", other_ary), order)
        return make(other_ary.shape, other_ary.dtype if dtype is None else dtype, order=order)

    return like


def _function(compute: Callable[..., Any]) -> Callable[..., Any]:
    """PyCUDA's functions take a stream and an allocator besides."""

    @functools.wraps(compute)
    def on_device(*args: Any, stream: Any = None, allocator: Any = None, **named: Any) -> Any:
        return GPUArray._call(compute, args, named, stream=stream)

    return on_device


def _sum(a: HostArray, dtype: Any = None) -> Any:
    return a.sum(dtype=dtype or a.dtype)


def _dot(a: HostArray, b: HostArray, dtype: Any = None) -> Any:
    """Of all the elements, whatever the shapes."""
    return _sum(a.ravel() * b.ravel(), dtype)


def _vectors() -> types.SimpleNamespace:
    """The dtypes of CUDA's vector types, and their `make_` functions."""
    names: dict[str, Any] = {}
    codes = _VECTORS | {f"u{name}": code.replace("i", "u") for name, code in _VECTORS.items() if "i" in code}
    for name, code in codes.items():
        for count in range(1, 5):
            names[f"{name}{count}"] = dtype = np.dtype([(field, code) for field in "xyzw"[:count]])
            names[f"make_{name}{count}"] = lambda *parts, dtype=dtype: np.array(parts, dtype)
    return types.SimpleNamespace(**names)


class XORWOWRandomNumberGenerator(adapters.Partial):
    """Its numbers are NumPy's."""

    _stands_for = "pycuda.curandom.XORWOWRandomNumberGenerator"

    def __init__(self, seed_getter: Any = None, offset: int = 0) -> None:
        self._source = np.random.default_rng(seed_getter and [*seed_getter(1).get().view(np.uint32), offset])

    def fill_uniform(self, data: GPUArray, stream: Any = None) -> None:
        if data.dtype.kind == "f":  # cuRAND's are above 0, and up to 1.
            data._values[...] = 1 - self._source.random(data.shape, data.dtype)
        else:
            data._values[...] = np.frombuffer(self._source.bytes(data.nbytes), data.dtype).reshape(data.shape)

    def fill_normal(self, data: GPUArray, stream: Any = None) -> None:
        data._values[...] = self._source.standard_normal(data.shape, data.dtype)

    def gen_uniform(self, shape: Any, dtype: Any, stream: Any = None) -> GPUArray:
        self.fill_uniform(data := GPUArray(shape, dtype))
        return data

    def gen_normal(self, shape: Any, dtype: Any, stream: Any = None) -> GPUArray:
        self.fill_normal(data := GPUArray(shape, dtype))
        return data


def rand(shape: Any, dtype: Any = np.float32, stream: Any = None) -> GPUArray:
    return XORWOWRandomNumberGenerator().gen_uniform(shape, dtype)


NAMES: dict[str, Any] = {
    **adapters.by_name(GPUArray, to_gpu, zeros, ones),
    "empty_like": _like(GPUArray),
    "zeros_like": _like(zeros),
    "ones_like": _like(ones),
    **{name: _function(getattr(np, name)) for name in ("arange", "concatenate", "stack")},
    **adapters.by_name(GPUArray.transpose, GPUArray.reshape),
    **{f"logical_{name}": _function(getattr(np, f"logical_{name}")) for name in ("and", "or", "not")},
    **{name: _function(getattr(np, name)) for name in ("maximum", "minimum", "max", "min", "any", "all", "take")},
    "empty": GPUArray,
    "to_gpu_async": to_gpu,
    "sum": _function(_sum),
    "dot": _function(_dot),
    "where": _function(np.where),
    "if_positive": _function(lambda criterion, then_, else_: np.where(criterion > 0, then_, else_)),
    "vec": _vectors(),
}
MATHS: dict[str, Any] = {
    "ldexp": _function(lambda significand, exponent: np.ldexp(significand, exponent.astype(int))),
    **{name: _function(getattr(np, name)) for name in _MATHS.split()},
    **{f"a{name}": _function(getattr(np, f"arc{name}")) for name in ("sin", "cos", "tan")},
}
RANDOM = adapters.by_name(rand, XORWOWRandomNumberGenerator)
