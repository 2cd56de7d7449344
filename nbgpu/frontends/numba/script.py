"""Runs a source as Python, beside the notebook's variables and without changing them."""

from __future__ import annotations

import ast
import builtins
import functools
import hashlib
import linecache
import os
import sys
import traceback
from collections.abc import Mapping
from types import FunctionType
from typing import Any

from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.errors import CompileError, Error
from nbgpu.frontends.numba import standin
from nbgpu.frontends.source import Source

_USUAL_IMPORTS = {"math": "import math", "cmath": "import cmath", "np": "import numpy as np", "numba": "import numba"}


class Outer(dict[str, Any]):
    """The built-ins of a source: Python looks here for a name that the source does not define."""

    def __init__(self, variables: Mapping[str, Any], cuda: standin.Name) -> None:
        super().__init__(__import__=standin.importer(cuda))
        self.variables, self._cuda = variables, cuda

    def __missing__(self, name: str) -> Any:
        if name == "cuda":
            return self._cuda
        if name not in self.variables:
            return vars(builtins)[name]
        value = self.variables[name]
        if value is not None and value is sys.modules.get("numba"):
            return standin.Numba(self._cuda)
        path = standin.path_of(value)
        return value if path is None else standin.follow(self._cuda, path)


def run(source: Source, defines: Mapping[str, str], variables: Mapping[str, Any], host: standin.Host) -> dict[str, Any]:
    """The source's own variables afterwards."""
    file = file_name(source)
    rows = ["\n"] * (source.first_line - 1) + [f"{row}\n" for row in source.text.split("\n")]
    linecache.cache[file] = len(source.text), None, rows, file
    given = {name: _constant(text) for name, text in defines.items()}
    outer = Outer(variables, standin.Name("", host))
    outer.update(given)
    namespace: dict[str, Any] = {"__name__": "__main__" if source.name is None else "kernel", "__builtins__": outer}
    try:
        exec(compile(_parse(source, file), file, "exec", dont_inherit=True), namespace)
    except SyntaxError as error:
        raise CompileError(_syntax(error, source)) from None
    except Error:
        raise
    except Exception as error:
        frames = [
            frame_summary
            for frame_summary in traceback.extract_tb(error.__traceback__)
            if frame_summary.filename == file
        ]
        span = Places(source).span(file, frames[-1].lineno or 0) if frames else None
        help = how_to_define(error.name or "") if isinstance(error, NameError) else ""
        raise CompileError(Diagnostic(f"{type(error).__name__}: {error}", span, help=help)) from error
    return namespace


def file_name(source: Source) -> str:
    """What Python's code objects call the source. A file is named so too, as it may be edited afterwards."""
    digest = hashlib.sha256(ascii((source.text, source.first_line)).encode()).hexdigest()[:12]
    return f"<kernel {digest} {os.path.basename(source.name or '')}".rstrip() + ">"


def source_of(function: FunctionType) -> Source:
    """The cell or the file that Python has compiled it from. A function that was made by `exec` has no text."""
    file = function.__code__.co_filename
    linecache.checkcache(file)
    return Source("".join(linecache.getlines(file, function.__globals__)), os.curdir, path_of(file))


def path_of(file: str) -> str | None:
    """None for a cell, to which IPython gives a file's name but no time. A debugger may even write that file."""
    is_cell = (*linecache.cache.get(file, ()), 0, 0)[1] is None
    return None if is_cell or not os.path.isfile(file) else file


def how_to_define(name: str) -> str:
    if name in _USUAL_IMPORTS:
        return f"add `{_USUAL_IMPORTS[name]}`"
    if name.rstrip("0123456789") in ("int", "uint", "float", "complex", "boolean", "void"):
        return f"add `from numba import {name}`"
    return "define it before the first launch, or pass it as an argument"


def _constant(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _parse(source: Source, file: str) -> ast.Module:
    """Takes a source that is indented as a whole, too."""
    first = next((row for row in source.text.split("\n") if row.strip() and not row.lstrip().startswith("#")), "")
    opening = "if True:\n" if first[:1].isspace() else ""
    shift = source.first_line - 1 - bool(opening)
    try:
        return ast.increment_lineno(ast.parse(opening + source.text), shift)
    except SyntaxError as error:
        error.lineno = (error.lineno or 1) + shift
        raise


def _syntax(error: SyntaxError, source: Source) -> Diagnostic:
    span = source.span(max(error.lineno or 0, source.first_line), error.offset or 1)
    looks_like_c = "__global__" in source.text or "__kernel" in source.text
    return Diagnostic(error.msg, span, help="this is not Python: leave out `numba`" if looks_like_c else "")


class Places:
    """Finds the text of a line, in the source or wherever else a device function was defined."""

    def __init__(self, source: Source) -> None:
        self._source, self._file = source, file_name(source)
        self._name_of = functools.cache(self._name)

    def _name(self, file: str) -> str | None:
        if "".join(linecache.getlines(file)) == self._source.original:
            return self._source.name
        named = file.removesuffix(">").split(" ", 2)[2:] if file.startswith("<kernel ") else []
        return named[0] if named else path_of(file) or "another cell"

    def span(self, file: str, line: int, start: int = 0, end: int = 0) -> Span | None:
        """`start` and `end` count bytes from 0, as Python does. Without them it is the whole line."""
        if line < 1:
            return None
        if file == self._file:
            text, name = self._source.span(line).text, self._source.name
        else:
            text, name = linecache.getline(file, line).rstrip(), self._name_of(file)
        if end <= start:
            start, end = len(text) - len(text.lstrip()), len(text.rstrip().encode())
        before, through = (len(text.encode()[:count].decode(errors="ignore")) for count in (start, end))
        return Span(line, before + 1, max(through - before, 1), text, name)
