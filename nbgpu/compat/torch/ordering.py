"""PyTorch's operators as work on its streams, from when the first stream is made."""

from __future__ import annotations

import itertools
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from nbgpu.api.library_streams import LibraryStream
from nbgpu.backends import footprints
from nbgpu.backends.footprints import Footprint, Use
from nbgpu.compat.torch.storages import holder, mark_of
from nbgpu.runtime import context, operations
from nbgpu.runtime.ordering.callers import TORCH
from nbgpu.runtime.streams import Stream, default_stream

_FIRST_BASE, _LARGEST_STORAGE = 1 << 60, 1 << 38
_bases = itertools.count(_FIRST_BASE, _LARGEST_STORAGE)
_FOR_THE_HOST = {"item", "tolist", "equal", "allclose", "is_nonzero", "__bool__", "__int__", "__float__", "__index__"}
_GRADIENTS = {"backward", "grad"}


class SideStream(LibraryStream):
    """None of PyTorch's waits for the default stream."""

    _library = TORCH


entered: list[Any] = [None]
"""The `torch.cuda.Stream`s, of which the last is current."""


def current_stream() -> Stream:
    own: Stream | None = entered[-1] and entered[-1]._own
    return own or default_stream(context.find_device("cpu"), waits=False)


def is_pinned(tensor: Any) -> bool:
    return hasattr(holder(tensor), "_nbgpu_is_pinned")


def footprints_of(use: Use, tensors: Iterable[Any]) -> list[Footprint]:
    """Of those that are on the device, or pinned."""
    found = []
    for tensor in tensors:
        if (mark_of(tensor) or is_pinned(tensor)) and tensor.layout == torch.strided and not tensor.is_nested:
            size = tensor.element_size()
            first, strides = tensor.storage_offset() * size, [step * size for step in tensor.stride()]
            found.append(footprints.strided(use, _base(tensor), first, tuple(tensor.shape), strides, size))
    return found


def _base(tensor: Any) -> int:
    """A storage may move, and so has an address of its own in the order, for which a kernel's then stands."""
    storage, order, mark = holder(tensor), context.current().order, mark_of(tensor)
    if (base := getattr(storage, "_nbgpu_base", None)) is None:
        if mark and mark.mapped and order.watches(mark.mapped.device.memory):
            return mark.mapped.buffer.address
        base = storage._nbgpu_base = next(_bases)
        weakref.finalize(storage, order.forget, base, _LARGEST_STORAGE).atexit = False
    return int(base)


def _version(tensor: Any) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def follow(function: Any, args: Sequence[Any], tensors: Sequence[Any], run: Callable[[], Any], on_device: bool) -> Any:
    """Runs a function that is given `tensors`, and enters what it has read and written."""
    name = getattr(function, "__name__", "").partition(".")[0]
    if name == "__get__":
        return run()
    versions, start = list(map(_version, tensors)), time.perf_counter()
    result = run()
    seconds, order = time.perf_counter() - start, context.current().order
    if name in _GRADIENTS:  # Each part runs on its forward's stream, with the waits that it needs.
        order.wait_for_all()
        return result
    is_whole = operations.reads_all(name)
    results = [each for each in (result if isinstance(result, list | tuple) else [result]) if torch.is_tensor(each)]
    made = [each for each in results if all(holder(each) is not holder(given) for given in tensors)]
    changed = [tensor for tensor, version in zip(tensors, versions, strict=True) if _version(tensor) != version]
    if name == "__setitem__" and operations.is_plain(args[1]):
        is_whole, changed, tensors = True, [args[0][args[1]]], tensors[1:]
    elif len(changed) > 1 and not name.startswith("_foreach"):  # Views share their version.
        changed = changed[:1] * name.endswith("_")
    if not (made or changed or name in _FOR_THE_HOST) or "empty" in name:
        return result
    touched = footprints_of(Use.WRITE, made)
    if is_whole:
        read = [tensor for tensor in tensors if all(holder(tensor) is not holder(other) for other in changed)]
        touched += footprints_of(Use.WRITE, changed) + footprints_of(Use.READ, read)
    if on_device:
        current_stream().submit(operations.Operation(name, touched, seconds, waits=name in _FOR_THE_HOST))
    else:
        order.host_uses(touched)
    return result
