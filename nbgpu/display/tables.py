"""Tables and bars, as text and as HTML."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from nbgpu.display.markup import MUTED, Html, flush_left, join, tag

RULE = "rgba(128,128,128,0.3)"
TRACK = "rgba(128,128,128,0.15)"


class Cell(NamedTuple):
    text: str
    below: str = ""
    """A line in smaller type under the whole row, for its first cell."""
    colour: str = ""


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    words: int = 1
    """How many columns, from the left, hold words. The others hold numbers."""

    def text(self) -> str:
        grid = [[" ".join(filter(None, _cell(entry)[:2])) for entry in row] for row in (self.headings, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        return "\n".join(
            "  ".join(
                entry.ljust(width) if number < self.words else entry.rjust(width)
                for number, (entry, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in grid
        )

    def html(self) -> Html:
        head = self._row(self.headings, f"{MUTED};vertical-align:bottom", is_head=True)
        body = join(self._row(row, f"border-top:1px solid {RULE};vertical-align:top") for row in self.rows)
        style = "border-collapse:collapse;table-layout:auto;width:100%;margin:4px 0;font-size:12px;color:inherit"
        return tag("div", tag("table", head, body, style=style), style="overflow-x:auto")

    def _row(self, row: Iterable[str | Cell], style: str, is_head: bool = False) -> Html:
        cells, parts = list(map(_cell, row)), []
        for number, (text, _, colour) in enumerate(cells):
            layout = "overflow-wrap:anywhere" if number < self.words else "text-align:right"
            layout += ";white-space:nowrap" * (number >= self.words and not is_head)
            layout += f";color:{colour};font-weight:bold" if colour else ""
            padding = f"padding:3px 0 {0 if cells[0].below else 3}px {8 if number else 0}px;line-height:1.35"
            content = tag("b", text, style="font-weight:normal") if is_head else text
            parts.append(
                tag("td", flush_left(content) if number < self.words else content, style=f"{padding};{layout};{style}")
            )
        rows = [join(parts)]
        if cells[0].below:
            small = f"padding:0 0 3px;overflow-wrap:anywhere;font-size:11px;line-height:1.35;{MUTED}"
            rows.append(tag("td", flush_left(cells[0].below), colspan=len(cells), style=small))
        return join(map(table_row, rows))


def _cell(entry: str | Cell) -> Cell:
    return entry if isinstance(entry, Cell) else Cell(entry)


def table_row(*cells: Html, style: str = "") -> Html:
    """Without the stripes that JupyterLab gives a table."""
    return tag("tr", *cells, style=f"background:none{style and ';'}{style}")


def strip(segments: Iterable[tuple[float, str, str]], height: int = 10, thinnest: int = 2) -> Html:
    """Side by side, each with its share of the width, its colour and its tooltip. An empty colour leaves a gap."""

    def segment(share: float, colour: str, title: str) -> Html:
        size = f"width:{share:.3%};min-width:{thinnest if colour else 0}px;height:{height}px"
        return tag("div", title=title, style=f"{size};background-color:{colour or 'transparent'}")

    style = f"display:flex;background-color:{TRACK};margin:3px 0;overflow:hidden"
    return tag("div", *itertools.starmap(segment, segments), style=style)


def legend(colours: Mapping[str, str]) -> Html:
    entries = (
        tag("span", tag("span", "■", style=f"color:{colour}"), f" {name}", style="white-space:nowrap;margin-right:6px")
        for name, colour in colours.items()
    )
    return tag("div", join(entries, " "), style="font-size:11px")


def columns(shares: Iterable[float], colour: str, height: int = 36) -> Html:
    parts = (
        tag("div", style=f"width:100%;margin-top:{height - filled}px;height:{filled}px;background-color:{colour}")
        for filled in (max(round(share * height), share > 0) for share in shares)
    )
    return tag("div", *parts, style=f"display:flex;background-color:{TRACK};margin:3px 0;height:{height}px")
