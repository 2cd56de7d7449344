"""What `nbgpu.tune` gives, and how it is shown."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import Any

from nbgpu.analysis.forecast.result import Forecast, caveat, time_unit
from nbgpu.api.kernel import Kernel
from nbgpu.diagnostics import paragraphs
from nbgpu.display import markup, pictures
from nbgpu.display.markup import Html, prose
from nbgpu.display.pictures import Picture
from nbgpu.display.tables import Table
from nbgpu.display.units import NO_FORECAST, duration
from nbgpu.display.view import View

_MOST_SHOWN, _MOST_FAILURES, _MOST_DRAWN = 10, 6, 30


@dataclass(frozen=True)
class Variant:
    values: dict[str, Any]
    seconds: float | None
    """None if it has a problem."""
    problem: str
    device: str
    """Where it ran."""
    forecast: Forecast | None

    @property
    def label(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.values.items())


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Tuning(View):
    """The variants of a kernel that were tried, and the best of those that are right."""

    name: str
    best: dict[str, Any] | None
    """The values of the macros. With `kernel` and `seconds`, it is None if no variant is right."""
    kernel: Kernel | None
    """With those macros."""
    seconds: float | None
    variants: list[Variant]
    """In the order of the choices."""
    total: int
    """How many there are, tried or not."""
    gpu: str | None
    """The card whose forecasts ranked them, if they were not timed."""
    device: str
    notes: list[str]
    _on_cpu: bool

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [
            each.values
            | {"seconds": each.seconds, "ok": not each.problem, "reason": each.problem, "device": each.device}
            | ({"gpu": self.gpu, "limit": each.forecast and each.forecast.limit} if self.gpu else {})
            for each in self.variants
        ]

    def plot(self) -> Picture:
        """The times of the variants that are right, the fastest first."""
        ranked = self._ranked()
        drawn = ranked[:_MOST_DRAWN]
        unit, scale = time_unit(self.seconds or 0)
        figure = pictures.figure(1.2 + 0.22 * len(drawn), 7.2)
        axes = figure.subplots()
        colours = [pictures.BAD, *[pictures.GOOD] * len(drawn)][: len(drawn)]
        axes.barh(range(len(drawn)), [(each.seconds or 0) * scale for each in drawn], 0.65, color=colours)
        pictures.name_rows(axes, [each.label for each in drawn])
        kind = f"estimates for the {self.gpu}" if self.gpu else f"times on {self.device}"
        title = f"{self.name}: {kind}" + f", the best {len(drawn)} of {len(ranked)}" * (len(drawn) < len(ranked))
        pictures.tidy(axes, title, unit + pictures.whose_times([self._on_cpu and not self.gpu]))
        return Picture(figure, f"{title}. {self._verdict()}")

    def _ranked(self) -> list[Variant]:
        return sorted((each for each in self.variants if not each.problem), key=lambda each: each.seconds or 0)

    def _verdict(self) -> str:
        if not (ranked := self._ranked()):
            return f"{self.name}: no variant is right"
        time = duration(self.seconds or 0)
        how = f"an estimate of {time} on the {self.gpu}" if self.gpu else f"{time} on {self.device}"
        return f"{self.name}: {ranked[0].label} is the best of {len(ranked)}, with {how}"

    def _table(self) -> Table:
        rows = [
            [
                *(each.label, *([each.forecast.limit] if each.forecast else [])),
                *(duration(each.seconds or 0), f"{(each.seconds or 0) / max(self.seconds or 0, 1e-12):,.2f}"),
            ]
            for each in self._ranked()[:_MOST_SHOWN]
        ]
        headings = ["variant", *(["set by", "estimate"] if self.gpu else ["time"]), "over the best"]
        return Table(headings, rows, words=2 if self.gpu else 1)

    def _failures(self) -> list[str]:
        failed = [f"{each.label}: {each.problem}" for each in self.variants if each.problem not in ("", "left out")]
        rest = len(failed) - _MOST_FAILURES
        return failed[:_MOST_FAILURES] + [f"and {rest} more, which `.rows` has"] * (rest > 0)

    def _remarks(self) -> str:
        forecasts = [each.forecast for each in self.variants if each.forecast]
        return " ".join([*self.notes, caveat(forecasts) if self.gpu else NO_FORECAST * self._on_cpu]).strip()

    def _text(self) -> str:
        table = self._table().text() if self.best else ""
        failures = "\n".join(f"- {failure}" for failure in self._failures())
        return paragraphs(self._verdict(), table, failures, textwrap.fill(self._remarks(), 110))

    def _html(self) -> Html:
        body = markup.block(
            markup.headline(self._verdict()),
            self._table().html() if self.best else "",
            *(markup.remark(prose(failure), markup.FAILED) for failure in self._failures()),
            markup.remark(prose(self._remarks())),
        )
        return markup.card(markup.NEUTRAL if self.best else markup.FAILED, body)
