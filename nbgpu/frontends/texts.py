"""The user's code as a compiled program keeps it, so that a fault's remedy can be worked out from it later."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from nbgpu.frontends.unit import Unit

if TYPE_CHECKING:
    from nbgpu.frontends.numba.closure import Closure

Constant = int | float | tuple[int, ...]


class Text(NamedTuple):
    """A file or a cell of C, or one Python function."""

    text: str
    file: str | None = None
    first_line: int = 1
    constants: Mapping[str, Constant] = {}
    """The numbers that a Python function takes from outside."""


def texts_of(unit: Unit) -> tuple[Text, ...]:
    """In the order in which C is read. In Python the kernel comes first."""
    if unit.python:
        from nbgpu.frontends.numba.instance import Instance

        return _functions(unit, Instance.of(unit).closure)
    macros = "".join(f"#define {definition}\n" for definition in unit.options.split_macros()[1])
    sources = [*list(unit.headers.values())[::-1], unit.source]
    return Text(macros, "<options>"), *(Text(source.text, source.name, source.first_line) for source in sources)


def _functions(unit: Unit, kernel: Closure) -> tuple[Text, ...]:
    import inspect
    import linecache
    import tokenize

    from nbgpu.frontends.numba.closure import Closure
    from nbgpu.frontends.numba.script import Places

    closures, texts = [kernel], []
    for closure in closures:
        closures += [value for value in closure.values.values() if isinstance(value, Closure) and value not in closures]
        code = closure.function.__code__
        rows = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 :]
        if rows and (span := Places(unit.source).span(code.co_filename, code.co_firstlineno)):
            constants = {name: found for name, value in closure.values.items() if (found := _plain(value)) is not None}
            with contextlib.suppress(SyntaxError, tokenize.TokenError):  # Its file has been edited since.
                texts.append(Text("".join(inspect.getblock(rows)), span.file, span.line, constants))
    return tuple(texts)


def _plain(value: object) -> Constant | None:
    if isinstance(value, tuple) and all(isinstance(member, numbers.Integral) for member in value):
        return tuple(map(int, value))
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else None
