"""From the words of a call to a method's arguments, and from its result to the program.

A method that `serves` a call has that call's parameters, and their annotations say how to read each:

- `int` is a pointer, a size or a set of flags. `Uint` and `Int` have 32 bits.
- An `Object` is looked up by its handle.
- `Events` stands for the three with which every enqueue ends, and `Room` for none.

One that returns an `Object` or an address leaves out `errcode_ret`, and one that returns `Info` leaves out the four
parameters with which every query ends.
"""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, NewType, get_type_hints

from nbgpu.diagnostics import plural
from nbgpu.programs.opencl_api.host import Host
from nbgpu.programs.opencl_api.objects import Object
from nbgpu.programs.opencl_api.statuses import Failure, Status

Uint = NewType("Uint", int)
Int = NewType("Int", int)
Room = NewType("Room", int)
"""The bytes from the call's host pointer to the end of its array; below zero if that is not known."""

Answer = bytes | Callable[[int], bytes]
"""A function is given the address at which the program wants it, which is 0 if it wants only the size."""
Info = dict[int, Answer]


class Events(NamedTuple):
    length: int
    address: int
    """Of the list of those to wait for."""
    result: int


def uint(*values: int) -> bytes:
    return struct.pack(f"{len(values)}I", *(value % 2**32 for value in values))


def ulong(*values: int) -> bytes:
    """Sizes, handles and sets of flags too."""
    return struct.pack(f"{len(values)}Q", *(value % 2**64 for value in values))


def text(value: str) -> bytes:
    return value.encode(errors="replace") + b"\0"


def numbered(first: int, **answers: Answer | None) -> Info:
    """Queries whose numbers follow each other, under the ends of their names. None is one that has no answer."""
    return {number: answer for number, answer in enumerate(answers.values(), first) if answer is not None}


@functools.cache
def _annotations(function: Callable[..., Any]) -> tuple[list[Any], Any]:
    hints = get_type_hints(function)
    result = hints.pop("return")
    return list(hints.values()), result


def error_pointer(method: Any, words: Sequence[int]) -> int | None:
    """`errcode_ret`, or None for a call that returns its status."""
    kinds, result = _annotations(method.__func__)
    if result in (type(None), Info):
        return None
    return words[sum({Room: 0, Events: 3}.get(kind, 1) for kind in kinds)]


def invoke(host: Host, method: Any, room: int, words: Sequence[int]) -> int:
    """Gives the handle or the address that the call makes, if any."""
    rest = (word % 2**64 for word in words)
    kinds, _ = _annotations(method.__func__)
    result = method(*(room if kind is Room else _argument(host, kind, rest) for kind in kinds))
    if isinstance(result, dict):
        answer(host, result, next(rest) % 2**32, next(rest), next(rest), next(rest))
        return 0
    return result.handle if isinstance(result, Object) else result or 0


def _argument(host: Host, kind: Any, words: Iterator[int]) -> object:
    word = next(words)
    if kind is Events:
        return Events(word % 2**32, next(words), next(words))
    if kind is Uint or kind is Int:
        return word % 2**32 if kind is Uint else ctypes.c_int32(word).value
    return word if kind is int else host.handles.find(word, kind)


def answer(host: Host, info: Info, name: int, size: int, address: int, size_result: int) -> None:
    if name not in info:
        help = "check that the name belongs to this call; a vendor's own needs its extension, which this device lacks"
        raise Failure(Status.INVALID_VALUE, f"was asked for {name:#x}, which it does not know", help=help)
    found = info[name]
    needed = len(found(0) if callable(found) else found)
    if address and size < needed:
        detail = f"it takes {plural(needed, 'byte')}, and there is room for {size}"
        help = "use the type that the query has; for a text or a list, ask for its size first, with a null pointer"
        raise Failure(Status.INVALID_VALUE, "has no room for its answer", detail, help)
    if address:
        host.write(address, found(address) if callable(found) else found)
    host.give(size_result, "Q", needed)
