"""The panel. It looks at the logs a few times a second from a thread of its own, so launches never wait for it.

It has three forms: widgets; plain HTML, for where nothing runs; and a `State`, which the JupyterLab extension draws.
That one belongs to no widget model, so it outlasts a restart or a reload.
"""

from __future__ import annotations

import json
import threading
from pathlib import Path
from typing import Any, TypedDict

import ipywidgets

from nbgpu.analysis.history import history
from nbgpu.analysis.memory import card_usage, memory
from nbgpu.backends.device import Device
from nbgpu.display.markup import remark
from nbgpu.display.view import widget_view
from nbgpu.panel import sections
from nbgpu.runtime import context

_INTERVAL = 0.25
_FLOOD, _TICKS_IN_A_FLOOD = 20, 8
_LAB_VIEW = "application/vnd.nbgpu.panel+json"
_REVIVAL = "These widgets end with their kernel. After a restart, run their cell again."
_STYLE = Path(__file__).with_name("dashboard.css").read_text("utf-8")

_open: Panel | None = None


class State(TypedDict):
    """As magics/labextension/static/view.js reads it."""

    style: str
    devices: list[tuple[str, str]]
    """Each one's label and id."""
    current: str | None
    sections: dict[str, str]
    """HTML, by title."""


def panel() -> Panel:
    """Devices, timing and memory, kept up to date. There is one panel, however often it is shown."""
    global _open
    _open = _open or Panel()
    _open.refresh()
    return _open


def cell_has_run() -> None:
    """Variables may have changed, which no log shows."""
    if _open:
        _open._shown = None


def answer(request: str) -> None:
    """Does what the JupyterLab extension asks, and sends it the state."""
    match json.loads(request):
        case {"use": device}:
            context.use(device)
        case {"clear": True}:
            context.current().log.clear()
    cell_has_run()
    panel()


class Panel:
    """`widget` is the ipywidgets box, to place in a layout of your own."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._shown: object = None
        self._syncing = False
        self._bundle: dict[str, Any] = {}
        self._choice = ipywidgets.Dropdown(layout={"width": "100%", "margin": "0"})
        self._choice.observe(self._choose, "value")
        clear = ipywidgets.Button(description="Clear", tooltip="Empty the history", layout={"width": "auto"})
        clear.on_click(lambda _: context.current().log.clear())
        self._views = {title: ipywidgets.HTML() for title in sections.TITLES}
        style = ipywidgets.HTML(f"<style>{_STYLE}</style>")
        style.layout.display = "none"
        devices, timing, usage = self._views.values()
        boxes = [
            _section("Device", self._choice, devices),
            _section("Timing", timing, tool=clear),
            _section("Memory", usage),
        ]
        footer = ipywidgets.HTML(str(remark(_REVIVAL))).add_class("nbgpu-footer")
        self.widget = ipywidgets.Box([style, *boxes, footer]).add_class("nbgpu-panel")
        self._closed = threading.Event()
        threading.Thread(target=self._follow, name="nbgpu panel", daemon=True).start()

    def refresh(self) -> None:
        """Brings it up to date now, and not in a moment."""
        with self._lock:
            current, devices = sections.current_device(), context.devices()
            seen = current, devices, context.current().log.count, context.current().ledger.changes, card_usage()
            if seen == self._shown or self._closed.is_set():
                return
            self._shown = seen
            live, still = sections.contents(current)
            state = State(
                style=_STYLE,
                devices=[(f"{device.id} \u2013 {device.name}", device.id) for device in devices],
                current=current.id if isinstance(current, Device) else None,
                sections={title: str(content) for title, content in live.items()},
            )
            self._show(state)
            self._bundle = {"text/html": str(still), _LAB_VIEW: state}
            # Widgets ignore this message, and a comm of our own would draw a warning wherever the extension is missing.
            self.widget.send({"nbgpu": self._bundle})

    def close(self) -> None:
        global _open
        with self._lock:
            self._closed.set()
            self.widget.send({"nbgpu": None})
            self.widget.close()
        _open = None if _open is self else _open

    def _follow(self) -> None:
        """Redrawing takes the browser a core's time, which a loop of launches needs more."""
        count, skipped = context.current().log.count, 0
        while not self._closed.wait(_INTERVAL):
            is_flood, count = context.current().log.count - count > _FLOOD, context.current().log.count
            skipped = (skipped + 1) % _TICKS_IN_A_FLOOD if is_flood else 0
            if not skipped:
                self.refresh()

    def _show(self, state: State) -> None:
        self._syncing = True
        try:
            if (options := tuple(state["devices"])) != self._choice.options:
                self._choice.options = options
            self._choice.value = state["current"]
        finally:
            self._syncing = False
        for title, content in state["sections"].items():
            self._views[title].value = content

    def _choose(self, change: Any) -> None:
        with self._lock:
            if not self._syncing and change["new"]:
                context.use(change["new"])
                self.refresh()

    def __repr__(self) -> str:
        current = sections.current_device()
        rows = [f"{'*' if device is current else ' '} {device.id:<12}{device.name}" for device in context.devices()]
        rows += [f"  {title}: {problem.reason}" for title, problem in sections.problems()]
        rows += [] if isinstance(current, Device) else [current]
        return "\n\n".join(["\n".join(rows), repr(history()), repr(memory())])

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        self.refresh()
        return {"text/plain": repr(self), **self._bundle, **widget_view(self.widget)}


def _section(title: str, *content: Any, tool: Any = None) -> Any:
    head = ipywidgets.HBox([ipywidgets.Label(title), *filter(None, [tool])]).add_class("nbgpu-title")
    return ipywidgets.VBox([head, *content]).add_class("nbgpu-section").add_class(f"nbgpu-{title.lower()}")
