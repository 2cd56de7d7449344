"""NumPy arrays that the host shares with a device, and that tell the order of streams when the host uses them.

`np.asarray` gives a plain view of one, through which nothing is seen.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.backends.footprints import Use
from nbgpu.runtime import context, mapped, operations, pinned

_READING = "copy flatten astype item tolist tobytes tofile dot argmax argmin argsort nonzero __repr__ __str__"
_WRITING = "fill sort"


def _uses(use: Use, arrays: Iterable[Any]) -> None:
    if (order := context.current().order).pending.chains:
        order.host_uses(mapped.footprints_of(use, [_plain(each) for each in arrays if isinstance(each, WatchedArray)]))


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, WatchedArray) else value


def _leaves(values: Iterable[Any]) -> list[Any]:
    return [leaf for value in values for leaf in (value if isinstance(value, list | tuple) else (value,))]


class WatchedArray(np.ndarray[Any, Any]):
    def __getitem__(self, index: Any) -> Any:
        result = super().__getitem__(index)
        if not isinstance(result, np.ndarray):
            self._uses_part(Use.READ, index)
        return result

    def __setitem__(self, index: Any, value: Any) -> None:
        self._uses_part(Use.WRITE, index)
        _uses(Use.READ, [value])
        super().__setitem__(index, value)

    def _uses_part(self, use: Use, index: Any) -> None:
        if context.current().order.pending.chains and (part := operations.view_at(np.asarray(self), index)) is not None:
            _uses(use, [part.view(WatchedArray)])

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **named: Any) -> Any:
        out = named.get("out", ())
        if method not in ("at", "reduceat") and _is_everywhere(named):
            _uses(Use.READ, inputs)
            _uses(Use.WRITE, out)
        named = {name: _plain(value) for name, value in named.items()} | (
            {"out": tuple(map(_plain, out))} if out else {}
        )
        result = getattr(ufunc, method)(*map(_plain, inputs), **named)
        return out[0] if len(out) == 1 else result

    def __array_function__(self, function: Any, types: Any, args: Any, named: Any) -> Any:
        result = super().__array_function__(function, types, args, named)
        if function is np.copyto and _is_everywhere(named):
            _uses(Use.READ, args[1:2])
            _uses(Use.WRITE, args[:1])
        elif operations.reads_all(function.__name__) and not any(map(_is_shared, _leaves([result]))):
            _uses(Use.READ, _leaves(args))
        return result


def _is_everywhere(named: dict[str, Any]) -> bool:
    return named.get("where", True) is True


def _is_shared(value: Any) -> bool:
    """A function that gives a view has read nothing."""
    return isinstance(value, np.ndarray) and (pinned.holds(value) or mapped.holds(value))


def _method(name: str, use: Use) -> Callable[..., Any]:
    own = getattr(np.ndarray, name)

    @functools.wraps(own)
    def method(self: WatchedArray, *args: Any, **named: Any) -> Any:
        _uses(use, [self])
        return own(_plain(self) if isinstance(self, PlainLookingArray) else self, *args, **named)

    return method


for _names, _use in ((_READING, Use.READ), (_WRITING, Use.WRITE)):
    for _name in _names.split():
        setattr(WatchedArray, _name, _method(_name, _use))


class PlainLookingArray(WatchedArray):
    """It prints, and is pickled, as the plain array that the libraries give."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)


def pinned_array(values: HostArray) -> PlainLookingArray:
    pinned.pin(values)
    return values.view(PlainLookingArray)
