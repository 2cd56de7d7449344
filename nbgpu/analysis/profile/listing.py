"""A profile: the source with each line's counts, and what costs most."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Callable, Iterator
from typing import NamedTuple

from nbgpu.analysis import cards
from nbgpu.analysis.profile.counts import Counts, LaunchCounts, Line
from nbgpu.diagnostics import paragraphs, plural
from nbgpu.display.markup import MUTED, Html, bold, headline, join, prose, source_line, tag
from nbgpu.display.tables import table_row

_SHOWN_WHOLE = 60
_CONTEXT = 2
_LONGEST_TEXT = 100
_CELL = "padding:1px 6px;line-height:1.35;white-space:nowrap;border:0"
_MODEL = (
    "These are counts, not times. The model has 32-byte sectors, 32 four-byte banks and no caches, "
    "and counts each access as the source writes it."
)


class _Column(NamedTuple):
    title: str
    value: Callable[[Counts], int]
    base: Callable[[Counts], int]
    """A line has a figure in this column only if this is not zero."""
    waste: Callable[[Counts], int] = lambda counts: 0


_COLUMNS = (
    _Column("global requests", lambda c: c.global_requests, lambda c: c.global_requests),
    _Column(
        "sectors", lambda c: c.global_sectors, lambda c: c.global_sectors, lambda c: c.global_sectors - c.fewest_sectors
    ),
    _Column("shared requests", lambda c: c.shared_requests, lambda c: c.shared_requests),
    _Column("bank conflicts", lambda c: c.bank_conflicts, lambda c: c.shared_passes, lambda c: c.bank_conflicts),
    _Column("branches", lambda c: c.branches, lambda c: c.branches),
    _Column("divergent", lambda c: c.divergent_branches, lambda c: c.branches, lambda c: c.divergent_branches),
    _Column("flops", lambda c: c.flops, lambda c: c.flops),
)


def _facts(profile: LaunchCounts) -> str:
    blocks = math.prod(profile.grid)
    threads = plural(math.prod(profile.block), "thread")
    facts = f"{blocks:,} block{'s' * (blocks > 1)} of {threads}, {profile.warp_size}-lane warps"
    return facts + (f"; sampled, and scaled up from {profile.blocks_run:,} of the blocks" if profile.sampled else "")


def _threads(profile: LaunchCounts) -> str:
    usual = profile.steps / profile.threads
    longest = f"the longest takes {profile.longest_thread:,} steps, and the average {usual:,.0f}"
    text = f"{profile.idle_threads:,} of {profile.threads:,} threads idle; {longest}"
    if profile.occupancy is None:
        return text
    card = cards.USUAL[profile.warp_size].name
    return f"{text}\nabout {profile.registers} registers, and an occupancy of {profile.occupancy:.0%} on an {card}"


def _definitions(profile: LaunchCounts) -> list[list[Line]]:
    """The source, cut before each line that starts with a word, as a function's first does."""
    pieces: list[list[Line]] = [[]]
    for _, line in sorted(profile.lines.items()):
        if re.match(r"[\w@/]", line.text):
            pieces.append([])
        pieces[-1].append(line)
    while pieces[-1] and not pieces[-1][-1].text.strip():
        pieces[-1].pop()
    return list(filter(None, pieces))


def _rows(profile: LaunchCounts) -> Iterator[Line | str]:
    """Lines, and between them a file's name or dots for what is left out."""
    last = None
    for definition in _definitions(profile):
        busy = [line.number for line in definition if any(column.base(line) for column in _COLUMNS)]
        near = {definition[0].number} | {number + step for number in busy for step in range(-_CONTEXT, _CONTEXT + 1)}
        for line in definition if busy else ():
            if line.number in near or len(definition) <= _SHOWN_WHOLE:
                yield from ["..."] * (last is not None and line.number > last + 1)
                yield line
                last = line.number
    file = None
    for line in profile.header_lines:
        yield from [f"in {line.file}:"] * (line.file != file)
        yield line
        file = line.file


def _source(line: Line) -> str:
    text = line.text.expandtabs(4).rstrip()
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "..."


def _figures(counts: Counts, columns: list[_Column]) -> list[str]:
    return [f"{column.value(counts):,}" if column.base(counts) else "" for column in columns]


def text(profile: LaunchCounts, advice: list[str]) -> str:
    columns = [column for column in _COLUMNS if column.base(profile)]
    table = [([column.title for column in columns], "line", "")]
    for row in _rows(profile):
        blank = [""] * len(columns)
        table.append(
            (blank, "", row) if isinstance(row, str) else (_figures(row, columns), str(row.number), _source(row))
        )
    table.append((_figures(profile, columns), "all", ""))
    widths = [max(map(len, cells)) for cells in zip(*(figures for figures, _, _ in table), strict=True)]
    rows = [
        f"{'  '.join(map(str.rjust, figures, widths))}  {number:>4} | {source}".rstrip()
        for figures, number, source in table
    ]
    points = "\n".join(textwrap.fill(f"- {point}", 110, subsequent_indent="  ") for point in advice)
    return paragraphs(
        f"{profile.kernel}: {_facts(profile)}\n{_threads(profile)}", "\n".join(rows), points, textwrap.fill(_MODEL, 110)
    )


def html(profile: LaunchCounts, advice: list[str]) -> Html:
    points = tag("ul", *(tag("li", prose(point)) for point in advice), style="margin:6px 0;max-width:60em")
    model = tag("div", _MODEL, style=f"{MUTED};margin:4px 0 8px")
    return join(
        [
            headline(profile.kernel, _facts(profile)),
            tag("div", _threads(profile).replace("\n", "; "), style=MUTED),
            points,
            _table(profile),
            model,
        ]
    )


def _table(profile: LaunchCounts) -> Html:
    columns = [column for column in _COLUMNS if column.base(profile)]

    def row(counts: Counts | None, number: object, source: str, style: str = "") -> Html:
        cells = [
            tag("td", number, style=f"{_CELL};{MUTED};text-align:right"),
            tag("td", source_line(source), style=f"{_CELL};min-width:24em"),
        ]
        for column, figure in zip(columns, _figures(counts or Counts(), columns), strict=True):
            share = column.waste(counts) / column.base(profile) if counts and counts is not profile else 0
            heat = f";background:rgba(224,72,62,{0.12 + 0.45 * share:.2f})" if share >= 0.02 else ""
            cells.append(tag("td", figure, style=f"{_CELL};text-align:right{heat}"))
        return table_row(*cells, style=style)

    titles = ["", "", *(join(tag("div", bold(word)) for word in column.title.split()) for column in columns)]
    head = (tag("td", title, style=f"{_CELL};text-align:right;vertical-align:bottom") for title in titles)
    rows = [
        row(None, "", entry) if isinstance(entry, str) else row(entry, entry.number, _source(entry))
        for entry in _rows(profile)
    ]
    rows.append(row(profile, "", "", "font-weight:bold;border-top:1px solid #999"))
    style = "margin:0;border-collapse:collapse;table-layout:auto"
    table = tag("table", table_row(*head, style="border-bottom:1px solid #999"), *rows, style=style)
    return tag("div", table, style="overflow-x:auto")
