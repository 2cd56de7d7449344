"""`.cuda()`, `.cpu()`, `.to()` and `copy_`: the ways from one side to the other, each an entry in the history."""

from __future__ import annotations

from typing import Any

import torch

from nbgpu.backends.footprints import Use
from nbgpu.compat.torch import ordering, storages
from nbgpu.compat.torch.storages import mark_of
from nbgpu.runtime import context
from nbgpu.runtime.commands import Copy, Direction
from nbgpu.runtime.ordering import work
from nbgpu.runtime.ordering.callers import TORCH

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")


def is_cuda(device: Any) -> bool:
    """Raises for a second GPU, as a machine with one does."""
    if not isinstance(device, torch.device):
        device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda" and device.index:
        raise RuntimeError(f"CUDA error: invalid device ordinal: there is no {device}, as nbgpu stands in for one GPU")
    return bool(device.type == "cuda")


def device_of(tensor: Any) -> Any:
    return CUDA if mark_of(tensor) else tensor.device


class _Transfer(Copy):
    def __init__(self, target: Any, source: Any, direction: Direction) -> None:
        super().__init__(context.find_device("cpu"), target.numel() * target.element_size(), direction)
        self._target, self._source = target, source

    def transfer(self) -> None:
        self._target.copy_(self._source)


def copy_(target: Any, src: Any, non_blocking: bool = False) -> Any:
    arrives = bool(mark_of(target))
    if not isinstance(src, torch.Tensor) or arrives == bool(mark_of(src)):
        if not (context.current().order.is_needed and isinstance(src, torch.Tensor)):
            return target.copy_(src)
        return ordering.follow(torch.Tensor.copy_, (), [target, src], lambda: target.copy_(src), arrives)
    command = _Transfer(target, src, "to the device" if arrives else "to the host")
    current, is_pinned = context.current(), ordering.is_pinned(src if arrives else target)
    command.hold = work.hold_of_copy(command.engine, not is_pinned, True) if non_blocking else work.WAITS
    if non_blocking and is_pinned and not arrives:
        current.order.is_needed, current.python.library = True, TORCH
    if current.order.is_needed:
        command.footprints = ordering.footprints_of(Use.WRITE, [target]) + ordering.footprints_of(Use.READ, [src])
    ordering.current_stream().submit(command)
    if target.grad_fn:  # The gradient crosses too, and the two sides must not share its storage.
        target.grad_fn.register_hook(lambda grads, _: _cloned(grads))
    return target


def _cloned(grads: tuple[Any, ...]) -> tuple[Any, ...]:
    with torch._C.DisableTorchFunction():
        return tuple(None if grad is None else grad.clone() for grad in grads)


def to(tensor: Any, *args: Any, copy: bool = False, **kwargs: Any) -> Any:
    if len(args) > 2 and isinstance(args[-2], bool):  # After `non_blocking`.
        args, copy = args[:-1], args[-1]
    if args and isinstance(other := args[0], torch.Tensor):
        args = device_of(other), other.dtype, *args[1:]
    elif args and type(args[0]) is int:
        args = torch.device("cuda", args[0]), *args[1:]
    elif type(kwargs.get("device")) is int:
        kwargs["device"] = torch.device("cuda", kwargs["device"])
    device, dtype, non_blocking, memory_format = torch._C._nn._parse_to(*args, **kwargs)
    leaves = bool(mark_of(tensor))
    arrives = leaves if device is None else is_cuda(device)
    real = {"device": CPU if arrives else device, "dtype": dtype, "memory_format": memory_format}
    if arrives == leaves or tensor.layout != torch.strided or tensor.is_meta or real["device"] != CPU:

        def convert() -> Any:
            result = tensor.to(**real, copy=copy or arrives != leaves)
            return storages.mark(result) if arrives else result

        is_followed = context.current().order.is_needed
        return ordering.follow(torch.Tensor.to, (), [tensor], convert, arrives or leaves) if is_followed else convert()
    target = torch.empty_like(tensor, **real)
    if arrives and (found := mark_of(storages.mark(target))):
        storages.settle(target, found, is_written=False)
    if non_blocking and not arrives:  # PyTorch pins the result.
        storages.holder(target)._nbgpu_is_pinned = True
    return copy_(target, tensor, non_blocking)


def cuda(tensor: Any, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
    if device is not None and not is_cuda(device):
        raise RuntimeError("Invalid device, must be cuda device")
    return to(tensor, CUDA, non_blocking=non_blocking, **kwargs)


def cpu(tensor: Any, **kwargs: Any) -> Any:
    return to(tensor, CPU, **kwargs)


def type_as(tensor: Any, other: Any) -> Any:
    return to(tensor, other)


def type_(tensor: Any, dtype: Any = None, non_blocking: bool = False) -> Any:
    """The older way, with names such as "torch.cuda.FloatTensor"."""
    if dtype is None:
        return tensor.type().replace("torch.", "torch.cuda.") if mark_of(tensor) else tensor.type()
    if isinstance(dtype, torch.dtype):
        return to(tensor, dtype)
    name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
    return to(tensor, CUDA if ".cuda." in name else CPU, torch.empty(0).type(name.replace(".cuda.", ".")).dtype)
