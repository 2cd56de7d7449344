"""The state that all launches share: the devices, which of them is current, and the logs.

A `with nbgpu.use(...)` opens a scope, which a context variable holds, so threads and tasks keep their own choices.
A plain `nbgpu.use(...)` changes the innermost scope, and with none open the whole process's. A context variable alone
would not do for that: a widget's callback, and in some Jupyter kernels each cell, runs in a copy of its own.
"""

from __future__ import annotations

import collections
import contextlib
import contextvars
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from nbgpu.backends.device import Device
from nbgpu.backends.registry import Registry
from nbgpu.frontends.options import Options
from nbgpu.runtime.activity import Clock, Log
from nbgpu.runtime.ledger import Ledger
from nbgpu.runtime.ordering.from_python import PythonClient
from nbgpu.runtime.ordering.order import Order

if TYPE_CHECKING:
    from nbgpu.runtime.ordering.timeline import Timeline

_SELECTIONS_KEPT = 64


class Context:
    """A process has one, unless a test opens another with `fresh`."""

    def __init__(self) -> None:
        self.registry, self.log, self.ledger, self.clock = Registry(), Log(), Ledger(), Clock()
        self.default_streams: dict[tuple[Device, bool], Any] = {}
        self.python = PythonClient()
        self.order = Order(self.python, is_needed=False)
        """Of Python's work. Each program has its own."""
        self.programs_timeline: tuple[int, Timeline] | None = None
        """That of the latest program with streams, after the number of Python's last step before it."""
        self.variables: Mapping[str, Any] | None = None
        """The notebook's, where arrays get their names from."""
        self.stand_in_options = Options()
        """For the kernels of other libraries' stand-ins, which have no place to give any."""
        self.told: set[str] = set()
        """What is said only once, such as a reason for running a program on `cpu`."""

    def show_timeline(self, timeline: Timeline | None) -> None:
        """A program's, in the history and the panel."""
        if timeline and timeline._has_streams:
            self.programs_timeline = (self.order.steps[-1].number if self.order.steps else -1), timeline


class Selection:
    def __init__(self, device: str | None = None, isolated: frozenset[str] = frozenset()) -> None:
        self.device = device
        self.isolated = isolated
        """The devices that run in a process of their own."""
        self.private_to: int | None = None
        """A thread that has made it, and may yet open a `with` on it."""


class _Scope:
    def __init__(self, context: Context, selection: Selection) -> None:
        self.context = context
        self._made = collections.deque([selection], _SELECTIONS_KEPT)
        """The last one holds. `use` cannot tell that a `with` is about to take its selection out again."""
        self.outer: _Scope | None = None
        self.is_open = True

    @property
    def selection(self) -> Selection:
        if (last := self._made[-1]).private_to is None:
            return last
        with _selecting:
            visible = (made for made in reversed(self._made) if made.private_to in (None, threading.get_ident()))
            return next(visible, Selection())

    def select(self, selection: Selection) -> None:
        with _selecting:
            self._made.append(selection)

    def withdraw(self, selection: Selection) -> None:
        with _selecting, contextlib.suppress(ValueError):
            self._made.remove(selection)

    def open(self) -> None:
        self.outer = _own_scope.get()
        _own_scope.set(self)
        if threading.current_thread() is threading.main_thread():
            _main_scopes.append(self)

    def close(self) -> None:
        self.is_open = False
        _own_scope.set(self.outer)
        with contextlib.suppress(ValueError):
            _main_scopes.remove(self)


_selecting = threading.Lock()
_own_scope: contextvars.ContextVar[_Scope | None] = contextvars.ContextVar("nbgpu scope", default=None)
_main_scopes = [_Scope(Context(), Selection())]
"""The process's, and those that the main thread has open. A thread with none of its own follows the last."""


def _scope() -> _Scope:
    scope = _own_scope.get()
    while scope and not scope.is_open:  # A task can outlive the `with` that it was started in.
        scope = scope.outer
    if scope or len(_main_scopes) == 1:
        return scope or _main_scopes[0]
    return _main_scopes[0 if threading.current_thread() is threading.main_thread() else -1]


def current() -> Context:
    return _scope().context


@contextlib.contextmanager
def fresh() -> Iterator[Context]:
    """A context with no history, no choice of device and only the built-in devices."""
    scope = _Scope(Context(), Selection())
    scope.open()
    try:
        yield scope.context
    finally:
        scope.close()


def find_device(device: str | Device | None) -> Device:
    """The device of that id, or the current one for None."""
    scope = _scope()
    registry, selection = scope.context.registry, scope.selection
    chosen, isolated = selection.device, selection.isolated
    if device is None and not chosen and (wanted := os.environ.get("NBGPU_DEVICE")):
        found = registry.find(wanted, ", which NBGPU_DEVICE asks for")
    else:
        found = registry.find((chosen or registry.best) if device is None else device)
    return found.in_own_process() if found.id in isolated else found


def is_automatic(device: str | None) -> bool:
    """Whether the user has left the choice to us."""
    return not (device or _scope().selection.device or os.environ.get("NBGPU_DEVICE"))


def current_device() -> Device:
    """Where a kernel that is not pinned runs."""
    return find_device(None)


def devices() -> list[Device]:
    """Every device that can run kernels: those of this machine, and then those that `connect` has added."""
    isolated = _scope().selection.isolated
    return [device.in_own_process() if device.id in isolated else device for device in current().registry.devices()]


def register_device(device: Device) -> None:
    """Adds a device of your own, which is then known by its id like any other."""
    current().registry.add(device)


def unregister_device(device: str | Device) -> None:
    """Takes away a device that `register_device` added. Its arrays stay good."""
    current().registry.remove(find_device(device))


def unselect(is_gone: Callable[[str], bool]) -> None:
    """Goes back to the default device, if the chosen one is gone."""
    scope = _scope()
    if scope.selection.device and is_gone(scope.selection.device):
        scope.select(Selection(None, scope.selection.isolated))


class DeviceChoice:
    """A device made current. In a `with` statement, the one before it comes back afterwards."""

    def __init__(self, scope: _Scope, selection: Selection) -> None:
        found = scope.context.registry.find(selection.device or "")
        self.device = found.in_own_process() if found.id in selection.isolated else found
        self._made_in, self._selection = scope, selection
        self._opened: list[_Scope] = []

    def __enter__(self) -> Device:
        self._made_in.withdraw(self._selection)
        self._opened.append(_Scope(self._made_in.context, Selection(self._selection.device, self._selection.isolated)))
        self._opened[-1].open()
        return self.device

    def __exit__(self, *exception: object) -> None:
        self._opened.pop().close()

    def __repr__(self) -> str:
        where = ", in a process of its own" if self.device.id in self._selection.isolated else ""
        return f"Using {self.device.id}: {self.device.name}{where}"


def use(device: str | Device, isolate: bool | None = None) -> DeviceChoice:
    """Run kernels on `device` from now on, or for the length of a `with` statement.

    With `isolate=True` a GPU's kernels run in a process of their own, until `isolate=False`. A crash or an endless
    loop then costs only that process, but every copy passes through it. Devices on a CPU are always isolated.
    """
    scope, found = _scope(), find_device(device)
    isolated = scope.selection.isolated
    if isolate is not None:
        isolated = isolated | {found.id} if isolate else isolated - {found.id}
    choice = DeviceChoice(scope, selection := Selection(found.id, isolated))
    if threading.current_thread() is not threading.main_thread():
        # Other threads see it only once it is plain that no `with` follows, or they would for a moment.
        selection.private_to = threading.get_ident()
        weakref.finalize(choice, setattr, selection, "private_to", None).atexit = False
    scope.select(selection)
    return choice
