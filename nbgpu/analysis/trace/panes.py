"""The parts of a stepper as HTML, for its widgets and for its static form."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from nbgpu.analysis.trace.cursor import Cursor, Grid, Mark
from nbgpu.analysis.trace.scene import Cell, Lane
from nbgpu.backends.cpu.tracing import values
from nbgpu.backends.cpu.tracing.places import Access
from nbgpu.backends.cpu.tracing.steps import Step
from nbgpu.display import markup
from nbgpu.display.markup import NEUTRAL, WARNED, Html, flush_left, join, muted, prose, remark, source_line, tag
from nbgpu.display.tables import RULE, TRACK, table_row

COLOURS: dict[Mark, str] = {
    "read": "rgba(43,123,186,0.45)",
    "written": "rgba(217,142,4,0.55)",
    "input": "rgba(61,153,112,0.4)",
}
_LINES, _MOST_ROWS = 17, 6
_CHARACTERS = 150
"""About so many fit a row of lanes."""
_TABLE = "border-collapse:collapse;table-layout:auto;margin:2px 0;font-size:12px;color:inherit;line-height:1.35"
_CURRENT = "rgba(217,142,4,0.25)"


def title(cursor: Cursor) -> Html:
    steps, step = cursor.steps, cursor.step
    where = [f"step {cursor.number:,} of {len(steps) - 1:,}" if step else "no steps"]
    where += [f"in {step.function}, called from line {step.calls[-1][1]}"] if step and step.calls else []
    where += [step.file] if step and step.file else []
    return tag("div", markup.headline(steps.kernel, f"block {steps.block}", f"thread {steps.thread}", *where))


def lines_of(cursor: Cursor) -> dict[int, str]:
    """Of the file that the step is in, by their numbers."""
    step, texts = cursor.step, cursor.scene.log.program.texts
    own = (text for text in texts if step and text.file == step.file)
    found = {number: row for text in own for number, row in enumerate(text.text.split("\n"), text.first_line)}
    return found | {each.line: each.text for each in cursor.steps if step and each.file == step.file}


def source(cursor: Cursor) -> Html:
    if (step := cursor.step) is None:
        return Html()
    lines = lines_of(cursor)
    numbers = sorted(lines)
    while not lines[numbers[-1]].strip():
        numbers.pop()
    first = max(min(numbers.index(step.line) - _LINES // 2, len(numbers) - _LINES), 0)
    rows = []
    for number in numbers[first:][:_LINES]:
        is_current, is_waiting = number == step.line, any(line == number for _, line in step.calls)
        cells = "▶" * is_current, muted(number), source_line(lines[number] or " ")
        style = f"background-color:{_CURRENT if is_current else TRACK}" * (is_current or is_waiting)
        layouts = "width:12px;font-size:10px", "width:24px;text-align:right", "padding-left:10px"
        row = (
            tag("td", cell, style=f"padding:0;vertical-align:baseline;{own}")
            for cell, own in zip(cells, layouts, strict=True)
        )
        rows.append(table_row(*row, style=style))
    return tag("table", *rows, style=f"{_TABLE};width:100%")


def variables(cursor: Cursor) -> Html:
    """After the line. Those that it changed stand out."""
    if (step := cursor.step) is None:
        return Html()
    rows: list[tuple[object, str, str]] = [
        (name, values.spelled(value), _CURRENT * (name in step.changed))
        for name, value in values.telling(step.variables).items()
    ]
    made: dict[Mark, list[Access]] = {"read": step.reads, "written": step.writes}
    for mark, accesses in made.items():
        shown = [
            *map(repr, accesses[:_MOST_ROWS]),
            *[f"and {len(accesses) - _MOST_ROWS} more"] * (len(accesses) > _MOST_ROWS),
        ]
        rows += [(muted("reads" if mark == "read" else "writes"), text, COLOURS[mark]) for text in shown]
    rows += [(muted("waits"), "at a barrier", "")] * step.barrier
    style = f"padding:0 6px;vertical-align:top;border-top:1px solid {RULE}"
    return tag(
        "table",
        *(
            table_row(
                tag("td", flush_left(name), style=f"{style};white-space:nowrap;width:1%"),
                tag("td", source_line(text), style=style + (colour and f";background-color:{colour}")),
            )
            for name, text, colour in rows
        ),
        style=f"{_TABLE};width:100%",
    )


def lanes(cursor: Cursor) -> Html:
    """A column for each lane, and a row for each variable that the line uses and for each access."""
    if (step := cursor.step) is None:
        return Html()
    warp = list(cursor.scene.lanes(cursor.thread, cursor.number))
    width, count = cursor.subject.engine.warp_size, sum(bool(lane.is_active) for lane in warp)

    rows = [(muted("lane"), [str(lane.thread % width) for lane in warp]), *_lane_rows(cursor, step, warp)]
    widest = max(len(text) for _, texts in rows for text in texts) + 1
    across = next(lanes for lanes in (64, 32, 16, 8) if lanes * widest <= _CHARACTERS or lanes == 8)
    made = []
    for start, (number, (name, texts)) in itertools.product(range(0, len(warp), across), enumerate(rows)):
        style = f"border-top:1px solid {RULE}" if number else "font-weight:bold;padding-top:5px"
        cells = (
            _lane_cell(cursor, lane, text, style) for lane, text in list(zip(warp, texts, strict=True))[start:][:across]
        )
        made.append(
            table_row(tag("td", flush_left(name), style=f"padding:1px 8px 1px 0;white-space:nowrap;{style}"), *cells)
        )
    unknown = sum(lane.is_active is None for lane in warp)
    facts = [f"{count} of {len(warp)} lanes run this line", *[f"the steps of {unknown} end before it"] * bool(unknown)]
    heading = markup.heading(f"Warp {cursor.thread // width}", *facts)
    return heading + tag("div", tag("table", *made, style=f"{_TABLE};font-size:11px"), style="overflow-x:auto")


def _lane_cell(cursor: Cursor, lane: Lane, text: str, style: str) -> Html:
    style += ";opacity:0.3" * (not lane.is_active) + f";background-color:{_CURRENT}" * (lane.thread == cursor.thread)
    state = {True: "active", False: "not active", None: "its steps end before this one"}[lane.is_active]
    hint = f"thread {cursor.subject.thread_index(cursor.scene.block, lane.thread)}: {state}"
    return tag(
        "td", text, title=hint, style=f"padding:1px 4px;min-width:14px;text-align:right;white-space:nowrap;{style}"
    )


def _lane_rows(cursor: Cursor, step: Step, warp: list[Lane]) -> Iterator[tuple[object, list[str]]]:
    used = values.used_by(step.text, step.variables, cursor.scene.log.program.language == "numba")
    for name in list(used or values.telling(step.variables))[:_MOST_ROWS]:
        yield (
            name,
            [brief(lane.step.variables[name]) if lane.step and name in lane.step.variables else "" for lane in warp],
        )
    for verb in "reads", "writes":
        made: list[list[Access]] = [getattr(lane.step, verb) if lane.is_active else [] for lane in warp]
        for place, first in enumerate(max(made, key=len)[:3]):
            texts = [
                own[place].element.removeprefix(first.array).replace(" ", "") if own[place:] else "" for own in made
            ]
            yield join([muted(verb), first.array], " "), texts


def brief(value: Any) -> str:
    """To fit a cell."""
    if isinstance(value, float):
        return (
            f"{value:.4g}"
            if abs(value) >= 1 and abs(value) < 1e4
            else f"{value:.2g}".replace("e+0", "e").replace("e-0", "e-")
        )
    text = values.spelled(value)
    return text if len(text) <= 12 else text[:11] + "…"


def label(cell: Cell) -> str:
    return brief(cell.value) if cell.is_set else "·"


def tooltip(grid: Grid, cell: Cell) -> str:
    text = f"{cell.element} = {values.spelled(cell.value)}" if cell.is_set else f"{cell.element} is not written yet"
    mark = grid.marks.get(cell.offset)
    return text + ("" if mark is None else "; an input of the origin" if mark == "input" else f"; {mark} in this step")


def caption(grid: Grid) -> Html:
    area, cells = grid.area, grid.page.cells
    facts = ["shared, " * (area.slot is not None) + " \u00d7 ".join(map(str, area.extents))]
    facts += [f"{cells[0].element.removeprefix(area.name)} to {cells[-1].element.removeprefix(area.name)}"] * (
        grid.page.pages > 1
    )
    return markup.headline(area.name, *facts)


def legend(cursor: Cursor) -> Html:
    names: dict[Mark, str] = {
        "read": "read in this step",
        "written": "written in this step",
        "input": "input of the origin",
    }
    entries = (
        tag("span", name, style=f"background-color:{COLOURS[mark]};padding:0 5px;margin-right:6px;white-space:nowrap")
        for mark, name in names.items()
        if mark != "input" or cursor.origin
    )
    heading = markup.heading("Memory", "as this block has left it so far")
    return heading + tag("div", *entries, style="font-size:11px;margin:2px 0 4px")


def remarks(cursor: Cursor) -> Html:
    """What ends the steps is told at the last of them."""
    steps, step, lost_from = cursor.steps, cursor.step, cursor.scene.log.results.lost_from
    is_lost = lost_from and step and step._clock >= lost_from
    texts = [
        cursor.remark,
        "The grids lack other warps' writes from here on: the log of those is full." * bool(is_lost),
    ]
    found = [remark(prose(text), WARNED) for text in texts if text]
    found += [cursor.origin._html()] if cursor.origin else []
    return join([*found, *(steps._remarks() if cursor.number >= len(steps) - 1 else [])])


def still(cursor: Cursor) -> Html:
    """For where nothing runs. It has the thread's steps in place of the buttons."""

    def table(grid: Grid) -> Html:
        def cell(each: Cell) -> Html:
            colour = COLOURS[grid.marks[each.offset]] if each.offset in grid.marks else TRACK
            style = f"padding:1px 4px;min-width:28px;text-align:right;border:1px solid {RULE};background-color:{colour}"
            return tag("td", label(each), title=tooltip(grid, each), style=style)

        cells, columns = grid.page.cells, grid.page.columns
        rows = (table_row(*map(cell, cells[start:][:columns])) for start in range(0, len(cells), columns))
        content = caption(grid), tag("table", *rows, style=f"{_TABLE};font-size:11px")
        return tag("div", *content, style="display:inline-block;vertical-align:top;margin:0 16px 6px 0")

    panes = source(cursor), variables(cursor), lanes(cursor), legend(cursor), *map(table, cursor.grids())
    return join([markup.card(NEUTRAL, title(cursor), *panes, remarks(cursor)), cursor.steps._html()])
