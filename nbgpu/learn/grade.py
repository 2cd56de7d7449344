"""An exercise's verdict, and how that looks."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from nbgpu.display.markup import FINE, WARNED, Html, card, code, headline
from nbgpu.display.view import View


@dataclass(frozen=True, repr=False)
class Grade(View):
    """It is true if the kernel passed."""

    kernel: str
    passed: int
    """How many trials it passed before the first that it failed."""
    trials: int
    problem: str = ""
    trial: str = ""
    """The size and the warp size at which it failed."""

    @property
    def ok(self) -> bool:
        return not self.problem

    def __bool__(self) -> bool:
        return self.ok

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [{**dataclasses.asdict(self), "ok": self.ok}]

    def _text(self) -> str:
        return _text(self)

    def _html(self) -> Html:
        return _html(self)


def _words(grade: Grade) -> tuple[str, str]:
    if grade.ok:
        return "Passed", f"{grade.kernel} is right in all {grade.trials} trials, and the checker found no error"
    return "Not yet", ", ".join(filter(None, [grade.kernel, grade.trial]))


def _text(grade: Grade) -> str:
    return "\n\n".join(filter(None, [": ".join(_words(grade)), grade.problem]))


def _html(grade: Grade) -> Html:
    problem = code(grade.problem, wraps="^" not in grade.problem) if grade.problem else ""
    return card(FINE if grade.ok else WARNED, headline(*_words(grade)), problem)
