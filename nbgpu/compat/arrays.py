"""Device arrays whose arithmetic NumPy does, and the one wrapper that makes any of its functions take them."""

from __future__ import annotations

import functools
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from nbgpu.api.adapters import Partial
from nbgpu.backends.device import HostArray
from nbgpu.backends.footprints import Use
from nbgpu.errors import ArgumentError
from nbgpu.runtime import context, mapped, operations
from nbgpu.runtime.commands import Direction
from nbgpu.runtime.streams import Stream, checked_stream, default_stream

A = TypeVar("A", bound="Array")

_IN_PLACE = re.compile(r"__i(add|sub|mul|truediv|floordiv|mod|pow|matmul|[lr]shift|and|x?or)__|fill|sort|partition")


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
    def _current_stream(cls) -> Stream | None:
        """Where work goes that names no stream."""
        return None

    @classmethod
    def _empty(cls: type[A], shape: Any, dtype: Any, order: Any = "C", zeroed: bool = False) -> A:
        return cls._over(
            cls._allocated(mapped.empty(shape, _checked(dtype), "F" if order in ("F", "f") else "C", zeroed))
        )

    @classmethod
    def _copy_of(cls: type[A], values: HostArray, direction: Direction | None = None) -> A:
        _checked(values.dtype)
        return cls._over(cls._allocated(mapped.of(values, mapped.order_of(values), direction, cls._current_stream())))

    @classmethod
    def _call(
        cls,
        function: Callable[..., Any],
        args: Any,
        named: dict[str, Any],
        takes_host: bool = False,
        stream: Stream | None = None,
    ) -> Any:
        """Runs one of NumPy's functions on the device's memory. Its arrays and numbers come back as device arrays."""
        given: dict[int, mapped.Mapped] = {}
        made: list[HostArray] = []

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
                if not mapped.holds(values):
                    made.append(values := cls._copy_of(values)._values)
                return cls._over(values)
            if isinstance(result, tuple | list):
                return getattr(type(result), "_make", type(result))(map(wrap, result))
            return result

        start, args, named = time.perf_counter(), unwrap(args), {name: unwrap(value) for name, value in named.items()}
        with np.errstate(all="ignore"):  # A GPU says nothing of a division by zero.
            result = wrap(function(*args, **named))
        if context.current().order.is_needed:
            inputs = [array._values for array in given.values()]
            if operation := _operation(function, args, named, inputs, made, time.perf_counter() - start):
                cls._submit(operation, stream)
        return result

    @classmethod
    def _submit(cls, operation: operations.Operation, stream: Stream | None = None) -> None:
        stream = checked_stream(stream) or cls._current_stream()
        (stream or default_stream(context.find_device("cpu"), waits=False)).submit(operation)

    def _fetched(self, name: str) -> HostArray:
        """Its values, for a method that gives them to the host."""
        if context.current().order.is_needed:
            self._submit(operations.Operation(name, mapped.footprints_of(Use.READ, [self._values]), 0.0, waits=True))
        return self._values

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

    def _download(self, target: HostArray, stream: Stream | None, waits: bool = False) -> HostArray:
        mapped.copy(target, self._values, "to the host", stream or self._current_stream(), waits)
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
        return bool(self._fetched("bool"))

    def __repr__(self) -> str:
        return repr(self._fetched("repr"))

    def __str__(self) -> str:
        return str(self._fetched("str"))

    def __reduce__(self) -> tuple[object, ...]:
        """Copying or pickling gives an array with memory of its own."""
        return self._copy_of, (np.array(self._fetched("copy")),)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        raise ArgumentError(
            "Implicit conversion to a NumPy array is not allowed: this array is on the device",
            "copy it to the host with `.get()`",
        )


def _operation(
    function: Any, args: Any, named: dict[str, Any], inputs: list[HostArray], made: list[HostArray], seconds: float
) -> operations.Operation | None:
    """None if it has only made a view."""
    name, out = getattr(function, "__name__", "operation"), named.get("out")
    is_whole, changed = operations.reads_all(name) and "where" not in named, list(out if type(out) is tuple else [out])
    if isinstance(function, np.ufunc):
        changed += args[function.nin :]
    elif name == "__setitem__":
        changed, inputs = [operations.view_at(args[0], args[1])], [each for each in inputs if each is not args[0]]
        is_whole = changed[0] is not None
    elif _IN_PLACE.fullmatch(name) and not made:
        changed += args[:1]
    targets = [each for each in changed if isinstance(each, np.ndarray)]
    if not (made or targets) or "empty" in name:
        return None
    written, read = made + targets * is_whole, inputs * is_whole
    touched = mapped.footprints_of(Use.WRITE, written) + mapped.footprints_of(Use.READ, read)
    return operations.Operation(name, touched, seconds)


def _checked(dtype: Any) -> Any:
    if np.dtype(dtype).kind in "OUSmMT":
        raise ArgumentError(f"Unsupported dtype {np.dtype(dtype)}", "a device holds numbers; convert the array first")
    return dtype
