"""Finds the text of a function that was compiled from a string, as one under `%%time` is. Python keeps none."""

from __future__ import annotations

import hashlib
import linecache
import traceback
from types import CodeType, FunctionType


def with_text(function: FunctionType) -> FunctionType:
    """The function itself; or a copy whose lines can be looked up, if a caller has them as a literal."""
    code = function.__code__
    if linecache.getline(code.co_filename, code.co_firstlineno, function.__globals__):
        return function
    for frame, _ in traceback.walk_stack(None):
        is_magic = "run_cell_magic" in frame.f_code.co_names
        for text in filter(lambda constant: isinstance(constant, str), frame.f_code.co_consts):
            # A magic's own line comes first, and IPython drops the blank lines after it.
            dropped = text[: len(text) - len(text.lstrip())].count("\n") if is_magic else 0
            if _defines(text.splitlines()[dropped + code.co_firstlineno - 1 :], code.co_name):
                file = f"<kernel {hashlib.sha256(ascii((text, is_magic)).encode()).hexdigest()[:12]}>"
                linecache.cache[file] = len(text), None, ["\n"] * is_magic + text.splitlines(keepends=True), file
                moved = _moved(code, file, is_magic + dropped)
                return FunctionType(moved, function.__globals__, None, function.__defaults__, function.__closure__)
    return function


def _defines(rows: list[str], name: str) -> bool:
    """Whether they begin with the definition or its decorators."""
    return bool(rows) and rows[0].lstrip().startswith(("@", "def ")) and any(f"def {name}(" in row for row in rows)


def _moved(code: CodeType, file: str, shift: int) -> CodeType:
    inner = tuple(_moved(value, file, shift) if isinstance(value, CodeType) else value for value in code.co_consts)
    return code.replace(co_filename=file, co_firstlineno=code.co_firstlineno + shift, co_consts=inner)
