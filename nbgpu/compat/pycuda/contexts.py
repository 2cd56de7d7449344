"""PyCUDA's devices, contexts, streams and events. A context holds nothing here, but one must be current."""

from __future__ import annotations

import enum
from typing import Any

from nbgpu.api import adapters, library_streams
from nbgpu.errors import DeviceError, Error
from nbgpu.runtime.ordering.callers import PYCUDA


class LogicError(Error):
    """PyCUDA's name for a mistake of the caller's."""

    code = "call"


def _flags(name: str, **values: int) -> Any:
    return enum.IntFlag(name, values)


ctx_flags = _flags(
    "ctx_flags", SCHED_AUTO=0, SCHED_SPIN=1, SCHED_YIELD=2, SCHED_BLOCKING_SYNC=4, MAP_HOST=8, LMEM_RESIZE_TO_MAX=16
)
event_flags = _flags("event_flags", DEFAULT=0, BLOCKING_SYNC=1, DISABLE_TIMING=2, INTERPROCESS=4)
host_alloc_flags = _flags("host_alloc_flags", PORTABLE=1, DEVICEMAP=2, WRITECOMBINED=4)
mem_attach_flags = _flags("mem_attach_flags", GLOBAL=1, HOST=2, SINGLE=4)
func_cache = _flags("func_cache", PREFER_NONE=0, PREFER_SHARED=1, PREFER_L1=2, PREFER_EQUAL=3)


class Attribute(enum.IntEnum):
    def __str__(self) -> str:
        return self.name


device_attribute: Any = Attribute("device_attribute", list(adapters.attributes()))  # type: ignore[call-arg,arg-type]
_current: list[Context] = []


def require_context() -> Context:
    if not _current:
        raise LogicError(
            "there is no currently active context", "`import pycuda.autoinit`, or call `Device(0).make_context()`"
        )
    return _current[-1]


class Device(adapters.Partial):
    _stands_for = "pycuda.driver.Device"

    def __init__(self, number: int) -> None:
        if number:
            raise DeviceError(
                f"invalid device ordinal: {number}", "there is one, and its number is 0", code="no-device"
            )

    @staticmethod
    def count() -> int:
        return 1

    def name(self) -> str:
        return adapters.device_name()

    def compute_capability(self) -> tuple[int, int]:
        return self.compute_capability_major, self.compute_capability_minor

    def total_memory(self) -> int:
        return adapters.memory_info()[1]

    def pci_bus_id(self) -> str:
        return "0000:00:00.0"

    def get_attribute(self, attr: Attribute) -> int:
        return adapters.attributes()[attr.name]

    def get_attributes(self) -> dict[Attribute, int]:
        return {device_attribute[name]: value for name, value in adapters.attributes().items()}

    def make_context(self, flags: int = 0) -> Context:
        (made := Context()).push()
        return made

    def retain_primary_context(self) -> Context:
        return _PRIMARY

    def __getattr__(self, name: str) -> Any:
        known = adapters.attributes()
        return known[name.upper()] if name.upper() in known else super().__getattr__(name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device)

    def __hash__(self) -> int:
        return 0


class Context(adapters.Partial):
    _stands_for = "pycuda.driver.Context"

    @property
    def handle(self) -> int:
        return id(self)

    def push(self) -> None:
        _current.append(self)

    def detach(self) -> None:
        _current[:] = [other for other in _current if other is not self]

    @staticmethod
    def pop() -> None:
        require_context()
        _current.pop()

    @staticmethod
    def get_current() -> Context | None:
        return _current[-1] if _current else None

    @staticmethod
    def get_device() -> Device:
        require_context()
        return Device(0)

    @staticmethod
    def synchronize() -> None:
        require_context()
        library_streams.synchronize()

    @staticmethod
    def set_cache_config(cc: int) -> None:
        """A hint, even on a GPU."""


_PRIMARY = Context()


def make_default_context(ctx_maker: Any = None) -> Context:
    made: Context = (ctx_maker or Device.make_context)(Device(0))
    return made


class Stream(library_streams.LibraryStream):
    _stands_for = "pycuda.driver.Stream"
    _library = PYCUDA

    def __init__(self, flags: int = 0) -> None:
        require_context()
        super().__init__(is_blocking=not flags & 1)
        self.handle = id(self)

    def is_done(self) -> bool:
        return self.query()

    def wait_for_event(self, evt: Event) -> None:
        evt._wait_on(self)


class Event(library_streams.LibraryEvent):
    _stands_for = "pycuda.driver.Event"

    def __init__(self, flags: int = 0) -> None:
        require_context()
        self._is_timed = not flags & event_flags.DISABLE_TIMING

    def record(self, stream: Stream | None = None) -> Event:
        self._record(stream)
        return self

    def synchronize(self) -> Event:
        self._synchronize()
        return self

    def query(self) -> bool:
        return self._has_ended()

    def time_since(self, event: Event) -> float:
        return library_streams.milliseconds(event, self)

    def time_till(self, event: Event) -> float:
        return library_streams.milliseconds(self, event)
