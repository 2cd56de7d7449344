"""`nbgpu.memory()`: the device arrays that are alive, under the names of the variables that hold them."""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from nbgpu.analysis.memory_use import IN_TRACEBACK, Card, LiveArray, MemoryUse, Pool
from nbgpu.errors import DeviceError, frames_of
from nbgpu.runtime import context, mapped
from nbgpu.runtime.arrays import DeviceArray
from nbgpu.runtime.storage import Storage

_LONGEST_CONTAINER = 1000
_MOST_NAMES = 3


def memory() -> MemoryUse:
    """The device arrays that are alive, and the memory that they take. A view is listed with its array."""
    ledger, variables = context.current().ledger, context.current().variables
    names: dict[int, list[str]] = {}
    for name, value in _named_values(vars(sys.modules["__main__"]) if variables is None else variables):
        if storage := _storage(value):
            names.setdefault(id(storage), []).append(name)
    held = set(map(id, _in_last_traceback())) - names.keys()
    context.current().log.catch_up()  # Launches that have ended let go of their arrays.
    lost, cards = ledger.write_off_lost(), card_usage()
    with ledger.settled():
        arrays: list[LiveArray] = []
        gone: list[LiveArray] = []
        for key, kept in ledger.storages.items():
            name = IN_TRACEBACK if key in held else ", ".join(names.get(key, [])[:_MOST_NAMES])
            array = LiveArray(name, kept.device.id, kept.shape, str(kept.dtype), kept.nbytes)
            (gone if key in lost else arrays).append(array)
        pools = [Pool(name, used, ledger.peaks[name], ledger.capacity[name]) for name, used in ledger.used.items()]
        arrays.sort(key=lambda array: -array.nbytes)
        return MemoryUse(sum(ledger.used.values()), ledger.peak, arrays, pools, list(ledger.samples), gone, cards)


def card_usage() -> list[Card]:
    """Only devices that have had an array or a launch are asked, so that no driver is looked for."""
    current = context.current()
    with current.ledger.settled():
        pools = list(current.ledger.used)
    used = [device for device, _ in current.default_streams.copy()]
    for name in filter(current.registry.knows, pools):
        with contextlib.suppress(DeviceError):  # Its machine has gone.
            used.append(current.registry.find(name))
    cards: dict[str, Card] = {}
    for device in dict.fromkeys(twin for one in used for twin in (one, one.in_own_process())):
        if device.id not in cards and current.registry.knows(device.id) and (usage := device.memory.usage()):
            cards[device.id] = Card(device.id, *usage)
    return list(cards.values())


def _in_last_traceback() -> Iterator[Storage]:
    """Python and IPython keep the frames of the last error for the debugger, and so all their variables."""
    for frame in frames_of(getattr(sys, "last_value", None)):
        # Not `f_locals`, which up to Python 3.12 leaves a copy of them in the frame.
        values = [value for value in gc.get_referents(frame) if value is not frame.f_globals]
        yield from filter(None, (_storage(value) for _, value in _named_values(dict(enumerate(values)))))


def _storage(value: Any) -> Storage | None:
    kind = type(value)  # Not `isinstance`, which may run code of the value's own.
    if issubclass(kind, DeviceArray):
        storage: Storage = value._storage
        return storage
    if issubclass(kind, mapped.Mapped):
        return mapped.storage_of(value._values)
    if (torch := sys.modules.get("torch")) and kind in (torch.Tensor, torch.nn.Parameter):
        mark = getattr(value.untyped_storage(), "_nbgpu_mark", None) if value.layout is torch.strided else None
        return mark.mapped if mark else None
    return mapped.storage_of(value) if kind is np.ndarray else None


def _named_values(variables: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    """Also the arrays one step into lists and dicts. IPython's `_` and `Out` come last: they keep arrays alive too."""
    for name, value in sorted(
        dict(variables).items(), key=lambda pair: (str(pair[0]).startswith(("_", "Out")), str(pair[0]))
    ):
        yield name, value
        if type(value) in (list, tuple, dict) and len(value) <= _LONGEST_CONTAINER and name != "_oh":
            members = value.copy().items() if isinstance(value, dict) else enumerate(tuple(value))
            yield from ((f"{name}[{key!r}]", member) for key, member in members if _storage(member))
