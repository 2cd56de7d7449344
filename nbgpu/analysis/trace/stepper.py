"""The stepper's widgets. They are all stock ones of ipywidgets 7.7, so any frontend that has those can show it."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets

from nbgpu.analysis.trace import panes
from nbgpu.analysis.trace.cursor import Cursor, Grid
from nbgpu.analysis.trace.subject import Subject
from nbgpu.backends.cpu.tracing.origins import Element
from nbgpu.diagnostics import Index3, paragraphs
from nbgpu.display.markup import Html
from nbgpu.display.view import View, widget_view
from nbgpu.errors import ArgumentError, Error

_STYLE = Path(__file__).with_name("stepper.css").read_text("utf-8")
_ELEMENT = re.compile(r"\s*(.+?)\s*((?:\[[-\d,\s]*\])*)\s*")

Act = Callable[[Callable[[], object]], None]


class Stepper(View):
    """`widget` is the ipywidgets box, to place in a layout of your own."""

    def __init__(self, subject: Subject, block: int, thread: int) -> None:
        self._cursor = cursor = Cursor(subject, block, thread)
        self._is_drawing = False
        geometry = subject.call.geometry
        self._block, self._thread = _axes("block", geometry.grid), _axes("thread", geometry.block)
        for box in (*self._block, *self._thread):
            self._on_change(box, "value", lambda _: self._choose())
        self._slider = ipywidgets.IntSlider(readout=False).add_class("nbgpu-slider")
        self._on_change(self._slider, "value", cursor.go)
        self._line = ipywidgets.Dropdown(description="line").add_class("nbgpu-line")
        self._element = ipywidgets.Text(description="origin of", continuous_update=False).add_class("nbgpu-element")
        self._on_change(self._element, "value", self._follow_named)
        moves = [
            self._button("◀ Back", "One step back", lambda: cursor.go(cursor.number - 1)),
            self._button("Step ▶", "One step on", lambda: cursor.go(cursor.number + 1)),
            self._slider,
            self._button("◀ Barrier", "Back to the last barrier", lambda: self._seek_barrier(-1)),
            self._button("Barrier ▶", "On to the next barrier", lambda: self._seek_barrier(1)),
        ]
        to_line = [
            self._button("◀ Line", "Back to the chosen line", lambda: self._seek_line(-1)),
            self._button("Line ▶", "On to the chosen line", lambda: self._seek_line(1)),
        ]
        names = "title", "source", "variables", "remarks", "lanes", "legend"
        self._panes = {name: ipywidgets.HTML().add_class(f"nbgpu-{name}") for name in names}
        title, source, variables, *rest = self._panes.values()
        self._style, self._memory = ipywidgets.HTML(layout={"display": "none"}), _row()
        self._grids: dict[str, _GridWidgets] = {}
        choices = _row(*self._block, *self._thread, self._line, *to_line, self._element)
        parts = [self._style, title, choices, _row(*moves), _row(source, variables).add_class("nbgpu-code"), *rest]
        self.widget = ipywidgets.VBox([*parts, self._memory])
        for name in "nbgpu-stepper", "mathjax_ignore", "tex2jax_ignore":
            self.widget.add_class(name)
        self._act(lambda: None)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """Those of the thread that is shown."""
        return self._cursor.steps.rows

    def _button(self, text: str, tooltip: str, action: Callable[[], object]) -> Any:
        button = ipywidgets.Button(description=text, tooltip=tooltip)
        button.on_click(lambda _: self._act(action))
        return button

    def _on_change(self, widget: Any, trait: str, action: Callable[[Any], object]) -> None:
        widget.observe(lambda change: self._act(lambda: action(change["new"])), trait)

    def _act(self, action: Callable[[], object]) -> None:
        """An error in a callback would go to a log that nobody reads."""
        if self._is_drawing:
            return
        self._is_drawing = True
        try:
            try:
                action()
            except (Error, KeyboardInterrupt) as error:
                self._cursor.remark = str(error).replace("\n\nhelp:", ";")
            self._draw()
        finally:
            self._is_drawing = False

    def _choose(self) -> None:
        subject = self._cursor.subject
        block = subject.block_number(tuple(box.value for box in self._block))
        sizes = subject.block_size(block)  # The last may be smaller.
        thread = tuple(min(box.value, size - 1) for box, size in zip(self._thread, sizes, strict=True))
        self._cursor.choose(block, subject.thread_number(block, thread))

    def _seek_barrier(self, direction: int) -> None:
        self._cursor.seek(lambda step: step.barrier, direction, "a barrier")

    def _seek_line(self, direction: int) -> None:
        if place := self._line.value:
            self._cursor.seek(lambda step: (step.file, step.line) == place, direction, f"line {place[1]}")

    def _follow_named(self, text: str) -> None:
        if match := _ELEMENT.fullmatch(text.strip()):
            if "[" in match[1] and not match[2]:
                raise ArgumentError(f"`{text}` is not an element", "give its indices as numbers")
            index = tuple(map(int, re.findall(r"-?\d+", match[2])))
            self._cursor.follow(self._cursor.subject.element(self._cursor.area(match[1]), index))

    def _draw(self) -> None:
        cursor, steps = self._cursor, self._cursor.steps
        for box, place in zip((*self._block, *self._thread), (*steps.block, *steps.thread), strict=True):
            box.value = place
        with self._slider.hold_sync():
            self._slider.max = max(len(steps) - 1, 0)
            self._slider.value = cursor.number
        self._offer_lines()
        self._element.value = ""
        for name, pane in self._panes.items():
            pane.value = str(getattr(panes, name)(cursor))
        grids = cursor.grids()
        for name in (grid.area.name for grid in grids if grid.area.name not in self._grids):
            self._grids[name] = _GridWidgets(cursor, self._act)
        rules = [self._grids[grid.area.name].show(grid) for grid in grids]
        self._memory.children = [self._grids[grid.area.name].box for grid in grids]
        self._style.value = f"<style>{_STYLE}{''.join(rules)}</style>"
        if grids:
            self._element.placeholder = grids[-1].page.cells[-1].element

    def _offer_lines(self) -> None:
        """Those that the thread runs."""
        texts = {(step.file, step.line): step.text.strip() for step in self._cursor.steps}
        options = tuple(
            (f"{place[1]}: {texts[place]}", place) for place in sorted(texts, key=lambda p: (p[0] or "", p[1]))
        )
        if options != self._line.options:
            chosen, self._line.options = self._line.value, options
            self._line.value = chosen if chosen in texts else options[-1][1] if options else None

    def _text(self) -> str:
        step = self._cursor.step
        return paragraphs(self._cursor.steps._text(), f"at step {self._cursor.number}: {step!r}" * bool(step))

    def _html(self) -> Html:
        return panes.still(self._cursor)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {"text/plain": repr(self), "text/html": self._repr_html_(), **widget_view(self.widget)}


class _GridWidgets:
    """One array. Its cells are the buttons of one widget, which a style sheet lays out and marks."""

    def __init__(self, cursor: Cursor, act: Act) -> None:
        self._cursor, self._caption = cursor, ipywidgets.HTML()
        self._cells = ipywidgets.ToggleButtons()
        self._cells.add_class("nbgpu-cells").add_class(f"nbgpu-{self._cells.model_id}")
        self._cells.observe(lambda change: act(lambda: self._follow(change["new"])), "index")
        self._turners = [
            ipywidgets.Button(description=text, tooltip=tip)
            for text, tip in (("◀", "Earlier elements"), ("▶", "Later elements"))
        ]
        for button, pages in zip(self._turners, (-1, 1), strict=True):
            button.on_click(lambda _, pages=pages: act(lambda: cursor.turn(self._grid.area, pages)))
        self.box = ipywidgets.VBox([_row(self._caption, *self._turners), self._cells]).add_class("nbgpu-grid")

    def _follow(self, place: int | None) -> None:
        if place is not None:
            area = self._grid.area
            self._cursor.follow(Element(area, self._grid.page.cells[place].offset, area.unit))

    def show(self, grid: Grid) -> str:
        """Gives the rules for its style."""
        self._grid, cells = grid, grid.page.cells
        self._caption.value = str(panes.caption(grid))
        for button in self._turners:
            button.layout.display = None if grid.page.pages > 1 else "none"
        with self._cells.hold_sync():
            self._cells.options = [(panes.label(cell), place) for place, cell in enumerate(cells)]
            self._cells.tooltips = [panes.tooltip(grid, cell) for cell in cells]
            self._cells.index = None
        own = f".nbgpu-stepper .nbgpu-cells.nbgpu-{self._cells.model_id}"
        rules = [f"{own} > div {{ grid-template-columns: repeat({grid.page.columns}, auto); }}"]
        for place, cell in enumerate(cells, 1):
            if mark := grid.marks.get(cell.offset):
                rules.append(
                    f"{own} button:nth-child({place}) {{ background: {panes.COLOURS[mark]}; font-weight: bold; }}"
                )
        return "".join(rules)


def _axes(name: str, sizes: Index3) -> list[Any]:
    """A box for each. Those of an axis with nothing to choose are hidden."""
    shown = [axis for axis, size in enumerate(sizes) if size > 1] or [0]
    return [
        ipywidgets.BoundedIntText(
            max=size - 1,
            description=f"{f'{name} ' * (axis == shown[0])}{'xyz'[axis] * (math.prod(sizes[1:]) > 1)}".strip(),
            layout={"display": None if axis in shown else "none"},
        ).add_class(f"nbgpu-{name}-{'xyz'[axis]}")
        for axis, size in enumerate(sizes)
    ]


def _row(*children: Any) -> Any:
    return ipywidgets.HBox(children).add_class("nbgpu-row")
