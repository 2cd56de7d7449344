"""What `.forecast()` gives, and how it is shown."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nbgpu.analysis.cards import CARDS
from nbgpu.analysis.forecast import accuracy
from nbgpu.analysis.forecast.facts import Cause, Facts
from nbgpu.analysis.registers import ESTIMATED
from nbgpu.diagnostics import paragraphs
from nbgpu.display import markup, pictures
from nbgpu.display.markup import Html, headline, prose, tag
from nbgpu.display.pictures import Illustrated, Picture
from nbgpu.display.units import duration, extent

_COLUMNS = ("kernel", "gpu", "grid", "block", "seconds", "low", "high", "limit", "occupancy", "registers", "waves")
_MOST_PARTS, _MOST_CAUSES, _BAR = 7, 3, 30


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Forecast(Illustrated, Facts):
    """An estimate of one launch's time on a GPU, from a model of that card. Nothing in it was measured on one."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [{name: getattr(self, name) for name in _COLUMNS}]

    def plot(self) -> Picture:
        """How long each part of the card is busy, against the estimate and its range."""
        parts = _main_parts(self)
        figure = pictures.figure(1.1 + 0.27 * len(parts), 6.6)
        axes, (unit, scale) = figure.subplots(), time_unit(self.seconds)
        axes.axvspan(self.low * scale, self.high * scale, color=pictures.FAINT, linewidth=0)
        axes.axvline(self.seconds * scale, color=pictures.INK, linewidth=1.2)
        colours = [pictures.BAD if part == self.limit else pictures.GOOD for part in parts]
        axes.barh(range(len(parts)), [seconds * scale for seconds in parts.values()], 0.62, color=colours)
        pictures.name_rows(axes, list(parts))
        axes.set_xlim(0, self.high * scale * 1.04)
        title = f"{self.kernel[:40]} on the {self.gpu}: an estimate of {duration(self.seconds)}"
        pictures.tidy(
            axes, title, f"{unit} if each alone set the time; the line is the estimate, and the band its range"
        )
        return Picture(figure, f"{title}, set by {self.limit}")

    def _text(self) -> str:
        parts = _main_parts(self)
        width, longest = max(map(len, parts)), max(parts.values())
        bars = (
            f"  {part:{width}}  {duration(time):>8}  {'#' * round(_BAR * time / longest)}"
            for part, time in parts.items()
        )
        causes = (f"  {line}" for line in _main_causes(self))
        points = (textwrap.fill(f"- {point}", 110, subsequent_indent="  ") for point in self.advice)
        return paragraphs(
            f"{self.kernel} on the {self.gpu}: {_verdict(self)}\n{'; '.join(_facts(self))}",
            "\n".join(bar.rstrip() for bar in bars),
            "\n".join(causes),
            "\n".join(points),
            textwrap.fill(" ".join([*self.notes, caveat([self])]), 110),
        )

    def _illustrated(self) -> tuple[Html, list[Picture]]:
        causes = [f"{line}\n" for line in _main_causes(self)]
        body = markup.block(
            tag("div", headline(f"{self.kernel} on the {self.gpu}: {_verdict(self)}")),
            tag("div", markup.muted(" · ".join(_facts(self)))),
            markup.code(*causes, wraps=False) if causes else "",
            tag("ul", *(tag("li", prose(point)) for point in self.advice), style="margin:6px 0"),
            markup.remark(prose(" ".join([*self.notes, caveat([self])]))),
        )
        return markup.card(markup.NEUTRAL, body), [self.plot()]


def caveat(forecasts: Sequence[Facts]) -> str:
    errors = dict.fromkeys(accuracy.of(CARDS[forecast.gpu].family).statement for forecast in forecasts)
    return " ".join(["A forecast is an estimate from a model, and no measured time.", *errors])


def time_unit(seconds: float) -> tuple[str, float]:
    """For an axis, with what turns seconds into it."""
    return ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)


def _main_parts(forecast: Facts) -> dict[str, float]:
    first = list(forecast.parts.items())[:_MOST_PARTS]
    return {part: seconds for part, seconds in first if seconds >= first[0][1] / 100}


def _main_causes(forecast: Facts) -> list[str]:
    return [f"{cause.share:4.0%}  {_place(cause)} | {cause.text[:90]}" for cause in forecast.causes[:_MOST_CAUSES]]


def _verdict(forecast: Facts) -> str:
    span = f"{duration(forecast.low)} to {duration(forecast.high)}"
    return f"an estimate of {duration(forecast.seconds)} ({span}), set by {forecast.limit}"


def _facts(forecast: Facts) -> list[str]:
    source, blocks = forecast.registers_from, math.prod(forecast.grid)
    return [
        f"grid {extent(forecast.grid)}, block {extent(forecast.block)}",
        f"{forecast.registers} registers ({source if source == ESTIMATED else f'from {source}'})",
        *[f"{forecast.spilled_bytes} bytes spilled"] * bool(forecast.spilled_bytes),
        f"occupancy {forecast.occupancy:.0%}",
        f"{forecast.waves:,.{0 if forecast.waves >= 10 else 1 if forecast.waves >= 1 else 2}f} waves",
        *[f"sampled from {forecast.blocks_run:,} of {blocks:,} blocks"] * (forecast.blocks_run < blocks),
    ]


def _place(cause: Cause) -> str:
    return f"line {cause.line}" + (f" of {cause.file}" if cause.file else "")
