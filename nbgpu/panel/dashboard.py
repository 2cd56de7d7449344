"""The panel. It looks at the logs a few times a second from a thread of its own, so launches never wait for it."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Any

import ipywidgets

from nbgpu.analysis.history import history
from nbgpu.analysis.memory import memory
from nbgpu.backends.device import Device
from nbgpu.display.markup import Html, join, tag
from nbgpu.panel import sections
from nbgpu.runtime import context

_INTERVAL = 0.25
_FLOOD, _TICKS_IN_A_FLOOD = 20, 8
_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"

_open: Panel | None = None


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


class Panel:
    """`widget` is the ipywidgets box, to place in a layout of your own."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._shown: object = None
        self._syncing = False
        self._choice = ipywidgets.Dropdown(layout={"width": "100%", "margin": "0"})
        self._choice.observe(self._choose, "value")
        clear = ipywidgets.Button(description="Clear", tooltip="Empty the history", layout={"width": "auto"})
        clear.on_click(lambda _: context.current().log.clear())
        self._views = {name: ipywidgets.HTML() for name in ("Devices", "Timing", "Memory")}
        style = ipywidgets.HTML(f"<style>{Path(__file__).with_name('dashboard.css').read_text('utf-8')}</style>")
        style.layout.display = "none"
        devices, timing, usage = self._views.values()
        boxes = [
            _section("Device", self._choice, devices),
            _section("Timing", timing, tool=clear),
            _section("Memory", usage),
        ]
        self.widget = ipywidgets.Box([style, *boxes]).add_class("nbgpu-panel")
        self._closed = threading.Event()
        threading.Thread(target=self._follow, name="nbgpu panel", daemon=True).start()

    def refresh(self) -> None:
        """Brings it up to date now, and not in a moment."""
        with self._lock:
            current, devices = sections.current_device(), context.devices()
            state = current, devices, context.current().log.count, context.current().ledger.changes
            if state == self._shown:
                return
            self._shown = state
            self._show_choice(devices, current)
            for name, content in sections.contents(current).items():
                self._views[name].value = str(content)

    def close(self) -> None:
        global _open
        self._closed.set()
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

    def _show_choice(self, devices: list[Device], current: Device | str) -> None:
        options = tuple((f"{device.id} \u2013 {device.name}", device.id) for device in devices)
        self._syncing = True
        try:
            if options != self._choice.options:
                self._choice.options = options
            self._choice.value = current.id if isinstance(current, Device) else None
        finally:
            self._syncing = False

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
        """The HTML is for where widgets do not run: an untrusted notebook, nbconvert and GitHub."""
        self.refresh()
        static = str(join(tag("h4", name) + Html(view.value) for name, view in self._views.items()))
        view = {"version_major": 2, "version_minor": 0, "model_id": self.widget.model_id}
        return {"text/plain": repr(self), "text/html": static, _WIDGET_VIEW: view}


def _section(title: str, *content: Any, tool: Any = None) -> Any:
    head = ipywidgets.HBox([ipywidgets.Label(title), *filter(None, [tool])]).add_class("nbgpu-title")
    return ipywidgets.VBox([head, *content]).add_class("nbgpu-section").add_class(f"nbgpu-{title.lower()}")
