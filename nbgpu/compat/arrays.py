"""Device arrays whose arithmetic NumPy does, and the one wrapper that makes any of its functions take them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from nbgpu.api.adapters import Partial
from nbgpu.backends.device import HostArray
from nbgpu.errors import ArgumentError
from nbgpu.runtime import mapped
from nbgpu.runtime.commands import Direction
from nbgpu.runtime.streams import Stream

A = TypeVar("A", bound="Array")


def fact(name: str) -> Any:
    """A property that is NumPy's own."""
    return property(lambda self: getattr(self._values, name))


def part(name: str) -> Any:
    """The same for one that is an array, such as `T`."""
    return property(
        lambda self: self._call(getattr, (self, name), {}),
        lambda self, value: self._call(setattr, (self, name, value), {}),
    )


class Array(mapped.Mapped, Partial):
    _upload: str
    """The library's call for copying an array to the device."""

    __array_priority__ = 100
    __hash__ = None  # type: ignore[assignment]
    ndim, size, nbytes, itemsize, strides, flags = map(fact, ("ndim", "size", "nbytes", "itemsize", "strides", "flags"))

    @classmethod
    def _over(cls: type[A], values: HostArray) -> A:
        array = object.__new__(cls)
        array._values = values
        return array

    @classmethod
    def _allocated(cls, values: HostArray) -> HostArray:
        """Sees all new memory."""
        return values

    @classmethod
    def _empty(cls: type[A], shape: Any, dtype: Any, order: Any = "C", zeroed: bool = False) -> A:
        return cls._over(
            cls._allocated(mapped.empty(shape, _checked(dtype), "F" if order in ("F", "f") else "C", zeroed))
        )

    @classmethod
    def _copy_of(cls: type[A], values: HostArray, direction: Direction | None = None) -> A:
        _checked(values.dtype)
        return cls._over(cls._allocated(mapped.of(values, mapped.order_of(values), direction)))

    @classmethod
    def _call(cls, function: Callable[..., Any], args: Any, named: dict[str, Any], takes_host: bool = False) -> Any:
        """Runs one of NumPy's functions on the device's memory. Its arrays and numbers come back as device arrays."""
        given: dict[int, mapped.Mapped] = {}

        def unwrap(value: Any) -> Any:
            if isinstance(value, mapped.Mapped):
                given[id(value._values)] = value
                return value._values
            if isinstance(value, np.ndarray) and value.ndim and not takes_host:
                raise cls._host_array(function.__name__)
            return type(value)(map(unwrap, value)) if type(value) in (list, tuple) else value

        def wrap(result: Any) -> Any:
            if isinstance(result, np.ndarray | np.generic):
                if isinstance(same := given.get(id(result)), cls):
                    return same
                values = np.asarray(result)
                return cls._over(values) if mapped.holds(values) else cls._copy_of(values)
            if isinstance(result, tuple | list):
                return getattr(type(result), "_make", type(result))(map(wrap, result))
            return result

        with np.errstate(all="ignore"):  # A GPU says nothing of a division by zero.
            return wrap(function(*unwrap(args), **{name: unwrap(value) for name, value in named.items()}))

    @classmethod
    def _wrapped(cls, function: Callable[..., Any], takes_host: bool = False) -> Callable[..., Any]:
        @functools.wraps(function)
        def on_device(*args: Any, **named: Any) -> Any:
            return cls._call(function, args, named, takes_host)

        return on_device

    @classmethod
    def _host_array(cls, operation: str) -> ArgumentError:
        return ArgumentError(
            f"Unsupported type {np.ndarray}: `{operation}` runs on the device, and was given an array on the host",
            f"copy that to the device with {cls._upload}, or the others to the host with `.get()`",
        )

    def _download(self, target: HostArray, stream: Stream | None) -> HostArray:
        mapped.copy(target, self._values, "to the host", stream)
        return target

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        if all(isinstance(part, int | np.integer) for part in parts):  # Even a single element is a view.
            index = (*parts, Ellipsis)
        return self._call(np.ndarray.__getitem__, (self, index), {}, takes_host=True)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __len__(self) -> int:
        return len(self._values)

    def __bool__(self) -> bool:
        return bool(self._values)

    def __repr__(self) -> str:
        return repr(self._values)

    def __str__(self) -> str:
        return str(self._values)

    def __reduce__(self) -> tuple[object, ...]:
        """Copying or pickling gives an array with memory of its own."""
        return self._copy_of, (np.array(self._values),)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        raise ArgumentError(
            "Implicit conversion to a NumPy array is not allowed: this array is on the device",
            "copy it to the host with `.get()`",
        )


def _checked(dtype: Any) -> Any:
    if np.dtype(dtype).kind in "OUSmMT":
        raise ArgumentError(f"Unsupported dtype {np.dtype(dtype)}", "a device holds numbers; convert the array first")
    return dtype
