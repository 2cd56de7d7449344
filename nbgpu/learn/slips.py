"""Mistakes in an exercise itself. They raise, so that no student is marked down for them."""

from __future__ import annotations

import inspect
import linecache
import traceback
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from nbgpu.analysis import copies
from nbgpu.diagnostics import Span, paragraphs
from nbgpu.errors import ArgumentError

T = TypeVar("T")


class ExerciseError(ArgumentError):
    """The exercise itself has a mistake, so it can say nothing of the answer."""


class WrongAnswer(BaseException):
    """Ends a trial. It is no `Exception`, so that it passes through a teacher's own `except`."""


def slip(what: str, help: str = "") -> ExerciseError:
    return ExerciseError(f"a mistake in the exercise, and not in the answer: {what}", help)


def call(role: str, function: Callable[..., T], /, *args: Any, **named: Any) -> T:
    """Calls one of the teacher's functions."""
    try:
        inspect.signature(function).bind(*args, **named)
    except TypeError as error:
        given = ", ".join([*_POSITIONAL[role](len(args)), *(f"{name}=..." for name in named)])
        help = "it gets each of the inputs by its name; end with `**_` to leave some out" if named else ""
        raise slip(f"`{role}` cannot be called as `{role}({given})`: {error}", help) from None
    try:
        return function(*args, **named)
    except ExerciseError:
        raise
    except Exception as error:
        headline = f"`{role}` raised {type(error).__name__}: {getattr(error, 'message', error)}"
        raise slip(paragraphs(headline, _place(error, function)), getattr(error, "help", "")) from error


_POSITIONAL: dict[str, Callable[[int], list[str]]] = {
    "inputs": lambda _: ["rng", "size"],
    "reference": lambda _: [],
    "launch": lambda _: ["kernel", "size"],
    "host": lambda count: ["kernel"] * count,
    "rule": lambda count: ["kernel"] * count,
}


def _place(error: Exception, function: Callable[..., Any]) -> str:
    file = getattr(getattr(function, "__code__", None), "co_filename", None)
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == file]
    text = linecache.getline(file, lines[-1]).rstrip() if file and lines else ""
    return Span(lines[-1], len(text) - len(text.lstrip()) + 1, len(text.lstrip()), text).render() if text else ""


def checked_inputs(given: object) -> dict[str, Any]:
    """With a NumPy copy of each array."""
    if not isinstance(given, Mapping):
        help = 'give the kernel\'s arguments in order and by name, as in `{"x": x, "n": n}`'
        raise slip(f"`inputs` must give a dict, but gave {described(given)}", help)
    inputs = dict(copies.of(given))
    if not any(isinstance(value, np.ndarray) for value in inputs.values()):
        raise slip("`inputs` gave no array, so a kernel has nowhere to put its result", "use NumPy arrays, not lists")
    return inputs


def checked_results(given: object, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Each in the shape of its array."""
    arrays = [name for name, value in inputs.items() if isinstance(value, np.ndarray)]
    if not isinstance(given, Mapping) or not given or not given.keys() <= set(arrays):
        found = f"the keys {', '.join(map(str, given))}" if isinstance(given, Mapping) and given else described(given)
        raise slip(
            f"`reference` must give a dict with some of the keys {', '.join(arrays)}, but gave {found}",
            f'return what the arrays that change should hold, as in `{{"{arrays[-1]}": ...}}`',
        )
    return {name: _shaped(name, np.asarray(values), inputs[name]) for name, values in given.items()}


def _shaped(name: str, wanted: Any, array: Any) -> Any:
    if wanted.dtype.kind in "OU":
        raise slip(f"`reference` gave {described(wanted.tolist())} for `{name}`, which is {described(array)}")
    try:
        return wanted.reshape(array.shape) if wanted.size == array.size else np.broadcast_to(wanted, array.shape)
    except ValueError:
        raise slip(f"`reference` gave {described(wanted)} for `{name}`, which is {described(array)}") from None


def described(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype}[{', '.join(map(str, value.shape))}]"
    name = type(value).__name__
    return "None" if value is None else f"{'an' if name[0] in 'aeioAEIO' else 'a'} {name}"
