"""Lets `assert result` say what the result says, where Python would raise an AssertionError with no text."""

from __future__ import annotations

import dis
import functools
import itertools
import sys
from types import FrameType

from nbgpu.display.view import View


def truth(result: View, ok: bool) -> bool:
    """For `__bool__` to return. If a bare `assert` is about to fail on it, this raises that error, with the reason."""
    if not ok and _is_bare_assert(sys._getframe(1).f_back):
        error = AssertionError(repr(result))
        # IPython shows this in place of a traceback through nbgpu's own frames.
        vars(error)["_render_traceback_"] = functools.partial(list, [f"AssertionError: {error}"])
        raise error
    return ok


def _is_bare_assert(frame: FrameType | None) -> bool:
    """Whether the frame is testing a value, and will raise a plain AssertionError if that is false."""
    if frame is None:
        return False
    rest = (step for step in dis.get_instructions(frame.f_code) if step.offset >= frame.f_lasti)
    steps = list(itertools.islice((s for s in rest if s.opname not in ("TO_BOOL", "NOT_TAKEN", "EXTENDED_ARG")), 3))
    if len(steps) < 3:
        return False
    test, load, last = steps
    is_assert = load.opname == "LOAD_ASSERTION_ERROR" or (
        load.opname == "LOAD_COMMON_CONSTANT" and "AssertionError" in load.argrepr
    )
    return test.opname.endswith("IF_TRUE") and is_assert and last.opname == "RAISE_VARARGS"
