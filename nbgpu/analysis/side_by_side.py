"""Several forecasts, or several profiles, in one table."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from nbgpu.analysis.forecast.result import Forecast, caveat, time_unit
from nbgpu.analysis.profile.result import Profile
from nbgpu.diagnostics import paragraphs
from nbgpu.display import markup, pictures
from nbgpu.display.markup import Html
from nbgpu.display.pictures import Illustrated, Picture
from nbgpu.display.tables import Table
from nbgpu.display.units import NO_VALUE, configuration, duration

_OF_PROFILES: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(("global_requests", "global_sectors", "shared_requests", "bank_conflicts"), "{:,}".format),
    **dict.fromkeys(
        ("atomic_collisions", "divergent_branches", "flops", "idle_threads", "longest_thread"), "{:,}".format
    ),
    "occupancy": "{:.0%}".format,
}


@dataclass(frozen=True, repr=False, eq=False)
class SideBySide(Illustrated):
    """What `nbgpu.compare` gives for forecasts, or for profiles."""

    results: Mapping[str, Forecast] | Mapping[str, Profile]
    """By their labels."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [
            {"label": label}
            | (
                result.rows[0]
                if isinstance(result, Forecast)
                else {name: getattr(result, name) for name in _OF_PROFILES}
            )
            for label, result in self.results.items()
        ]

    @property
    def _forecasts(self) -> dict[str, Forecast]:
        return {label: result for label, result in self.results.items() if isinstance(result, Forecast)}

    def _table(self) -> Table:
        if not self._forecasts:
            rows = self.rows
            counts = [
                [name.replace("_", " "), *(NO_VALUE if row[name] is None else show(row[name]) for row in rows)]
                for name, show in _OF_PROFILES.items()
                if any(row[name] for row in rows)
            ]
            return Table(["", *self.results], counts)
        best = min(forecast.seconds for forecast in self._forecasts.values())
        return Table(
            ["", "set by", "estimate", "range", "over the best", "occupancy", "registers"],
            [
                [
                    *(label, each.limit, duration(each.seconds), f"{duration(each.low)} to {duration(each.high)}"),
                    *(f"{each.seconds / best:,.2f}", f"{each.occupancy:.0%}", str(each.registers)),
                ]
                for label, each in self._forecasts.items()
            ],
            words=2,
        )

    def _remark(self) -> str:
        return caveat(list(self._forecasts.values())) if self._forecasts else "These are counts, not times."

    def _text(self) -> str:
        return paragraphs(self._table().text(), textwrap.fill(self._remark(), 110))

    def _illustrated(self) -> tuple[Html, list[Picture]]:
        body = markup.block(self._table().html(), markup.remark(self._remark()))
        return body, [_plot(self._forecasts)] if self._forecasts else []


def can_show(results: list[Any]) -> bool:
    return any(all(isinstance(each, kind) for each in results) for kind in (Forecast, Profile))


def labels(results: list[Any]) -> list[str]:
    """Each has what sets its result apart."""
    traits = [
        (
            each.kernel,
            f"on the {each.gpu}" if isinstance(each, Forecast) else f"on {each.device}",
            configuration(each.grid, each.block),
        )
        for each in results
    ]
    differing = [place for place in range(3) if len({own[place] for own in traits}) > 1] or [0]
    apart = (" ".join(own[place] for place in differing).removeprefix("on the ") for own in traits)
    return [f"{number}. {label}" for number, label in enumerate(apart, 1)]


def _plot(forecasts: Mapping[str, Forecast]) -> Picture:
    figure = pictures.figure(1.1 + 0.3 * len(forecasts), 7.2)
    axes, (unit, scale) = figure.subplots(), time_unit(max(each.seconds for each in forecasts.values()))
    for row, each in enumerate(forecasts.values()):
        axes.plot(
            [each.low * scale, each.high * scale],
            [row, row],
            color=pictures.GOOD,
            alpha=0.3,
            linewidth=7,
            solid_capstyle="butt",
        )
        axes.plot(each.seconds * scale, row, "o", color=pictures.GOOD)
    pictures.name_rows(axes, list(forecasts))
    pictures.plain_log_scale(axes)
    pictures.tidy(axes, "Estimates, with their ranges", unit)
    return Picture(
        figure, "Estimates of " + ", ".join(f"{label}: {duration(each.seconds)}" for label, each in forecasts.items())
    )
