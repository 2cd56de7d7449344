"""Runs a list of named passes, for the engine and the porter.

`NBGPU_DUMP=folder` writes the code after each pass, and `NBGPU_VERIFY=1` checks it there. A dump verifies too.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from nbgpu.errors import Error

State = TypeVar("State")

_serial = itertools.count(1)


class VerificationError(AssertionError):
    """A pass has left malformed code. This is nbgpu's fault, and never the source's."""


def is_dumping() -> bool:
    """Whoever caches the outcome of passes must then run them anyway."""
    return bool(os.environ.get("NBGPU_DUMP"))


class Dump:
    """The files of one run of a pipeline, in a folder of their own, numbered in the order of the passes."""

    def __init__(self, title: str, suffix: str) -> None:
        self._title, self._suffix = re.sub(r"[^\w.-]+", "_", title, flags=re.ASCII)[:80], suffix
        self._root = os.environ.get("NBGPU_DUMP")
        self._folder: Path | None = None
        self._steps = itertools.count()

    def write(self, step: str, text: Callable[[], str]) -> None:
        if not self._root:
            return
        try:
            while self._folder is None:
                folder = Path(self._root, f"{next(_serial):03}-{self._title}").expanduser()
                if not folder.exists():
                    folder.mkdir(parents=True, exist_ok=True)
                    self._folder = folder
            (self._folder / f"{next(self._steps):02}-{step}{self._suffix}").write_text(text(), "utf-8")
        except OSError as error:
            message = f"cannot write to {self._root}, which NBGPU_DUMP names: {error.strerror}"
            raise Error(message, "set it to a folder that can be written, or unset it", code="setting") from None


def run(
    passes: Iterable[Callable[[State], object]],
    state: State,
    dump: Dump,
    text: Callable[[State], str],
    verify: Callable[[State], None] | None = None,
) -> None:
    """A pass is a function that changes `state`, and is known by the function's name."""
    checks = is_dumping() or os.environ.get("NBGPU_VERIFY", "0") not in ("", "0")
    for step in passes:
        step(state)
        dump.write(step.__name__, lambda: text(state))
        try:
            if verify and checks:
                verify(state)
        except VerificationError as error:
            raise VerificationError(f"after the pass `{step.__name__}`: {error}") from None
