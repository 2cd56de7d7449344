"""An exercise's verdict, the sum of several, and how those look."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from nbgpu.display import asserts
from nbgpu.display.markup import FINE, WARNED, Html, card, code, headline
from nbgpu.display.tables import Table
from nbgpu.display.view import View
from nbgpu.errors import ArgumentError


@dataclass(frozen=True, repr=False)
class Grade(View):
    """An exercise's verdict. It is true if the answer passed, and an `assert` that fails on it says why."""

    kernel: str
    """Its name, or those of all the answer's kernels."""
    passed: int
    """How many trials it passed before the first that it failed."""
    trials: int
    """One for each size and warp size."""
    problem: str = ""
    """What is wrong; empty if nothing is."""
    trial: str = ""
    """The size, the warp size and the launch at which it failed."""
    score: float = 0
    """The points that it earned."""
    points: float = 1
    """The points that the exercise is worth."""

    @property
    def ok(self) -> bool:
        """Whether it passed."""
        return not self.problem

    def __bool__(self) -> bool:
        return asserts.truth(self, self.ok)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One, with its fields."""
        return [{**dataclasses.asdict(self), "ok": self.ok}]

    def _words(self) -> tuple[str, str]:
        earned = f" ({_out_of(self)})" if self.points != 1 or 0 < self.score < 1 else ""
        if self.ok:
            verb = "are" if " and " in self.kernel else "is"
            trials = f"all {self.trials} trials" if self.trials > 1 else "its one trial"
            return f"Passed{earned}", f"{self.kernel} {verb} right in {trials}, and the checker found no error"
        return f"Not yet{earned}", ", ".join(filter(None, [self.kernel, self.trial]))

    def _text(self) -> str:
        return "\n\n".join(filter(None, [": ".join(self._words()), self.problem]))

    def _html(self) -> Html:
        problem = code(self.problem, wraps="^" not in self.problem) if self.problem else ""
        return card(FINE if self.ok else WARNED, headline(*self._words()), problem)


class Scorecard(View):
    """Several grades, with the sum of their points. It is true if all of them passed."""

    def __init__(self, *grades: Grade) -> None:
        if not grades or not all(isinstance(grade, Grade) for grade in grades):
            help = "write `Scorecard(first.grade(a), second.grade(b))`, or `Scorecard(*grades)` for a list"
            raise ArgumentError("a scorecard is made of one or more grades", help)
        self.grades = grades
        """In the order given."""
        self.score: float = sum(grade.score for grade in grades)
        """The points that they earned."""
        self.points: float = sum(grade.points for grade in grades)
        """The points that they are worth."""

    @property
    def ok(self) -> bool:
        """Whether all passed."""
        return all(grade.ok for grade in self.grades)

    def __bool__(self) -> bool:
        return asserts.truth(self, self.ok)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each grade."""
        return [row for grade in self.grades for row in grade.rows]

    def _table(self) -> Table:
        rows = [
            (grade.kernel, grade.problem.partition("\n")[0] or "Passed", f"{grade.score:g} of {grade.points:g}")
            for grade in self.grades
        ]
        return Table(("answer", "result", "points"), rows, words=2)

    def _text(self) -> str:
        return f"{_out_of(self)}\n\n{self._table().text()}"

    def _html(self) -> Html:
        return card(FINE if self.ok else WARNED, headline(_out_of(self)), self._table().html())


def _out_of(result: Grade | Scorecard) -> str:
    return f"{result.score:g} of {result.points:g} point{'s' * (result.points != 1)}"
