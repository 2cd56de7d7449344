"""What is changed in the real PyTorch, and how that is undone."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import function, profiler, profiler_util
from torch.utils import checkpoint

from nbgpu.api import adapters
from nbgpu.compat.torch import cuda, python_kernels, storages, transfers
from nbgpu.compat.torch.rules import Rules
from nbgpu.errors import warn_user

_CPU_TIMES = "nbgpu: all these times are a CPU's, and say nothing of a GPU's.\n"
_UNCOMPILED = "`torch.compile` has no effect under nbgpu.compat: the code runs as it is written"


def apply(stack: contextlib.ExitStack) -> None:
    def put(owner: Any, names: dict[str, Any]) -> None:
        for name in names.keys() & vars(owner).keys():
            real, ours = vars(owner)[name], names[name]
            stack.callback(setattr, owner, name, real)
            # Each needs an identity and a name of its own, by which PyTorch's compiler keeps tables.
            setattr(owner, name, _named_like(real, ours) if inspect.isfunction(ours) else ours)

    def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
        """`around` gets the real function first."""
        real = vars(owner)[name]
        plain = getattr(real, "__func__", real)
        wrapper = _named_like(plain, functools.partial(around, plain))
        put(owner, {name: classmethod(wrapper) if isinstance(real, classmethod) else wrapper})

    def under_rules(real: Any, *args: Any, **kwargs: Any) -> Any:
        with contextlib.nullcontext() if rules in torch.overrides._get_current_function_mode_stack() else rules:
            return real(*args, **kwargs)

    rules = Rules()
    torch.overrides._push_mode(rules)
    stack.callback(_withdraw, rules)
    stack.callback(_close_extensions)
    # A mode belongs to one thread, and is off inside the function that it is handling, such as `backward`.
    wrap(threading.Thread, "_bootstrap_inner", under_rules)
    wrap(torch.autograd, "_engine_run_backward", under_rules)
    wrap(torch.library.Library, "impl", functools.partial(python_kernels.register, under_rules))
    wrap(function.Function, "apply", _forward)
    wrap(function.BackwardCFunction, "apply", _backward)

    for module in (torch.cuda, torch.cuda.memory, torch.cuda.random, torch.cuda.streams, torch.cuda.graphs):
        put(module, cuda.NAMES)
    put(torch.cuda.nvtx, cuda.MARKERS)
    put(torch.cuda.profiler, cuda.PROFILER)
    # A build for CUDA keeps its own version: torchvision and its like hold theirs against it.
    put(torch.version, {"cuda": torch.version.cuda or ".".join(map(str, adapters.CUDA_VERSION))})
    put(torch.accelerator, {"synchronize": cuda.NAMES["synchronize"]})
    put(torch.backends.cudnn.m, {"is_acceptable": lambda tensor: False})
    put(torch, {"Generator": _Generator, "compile": _compile})
    wrap(torch.serialization, "default_restore_location", _restore)
    wrap(torch.serialization, "location_tag", _location)
    put(checkpoint, {"_allowed_determinism_checks_to_fns": {"default": _layout, "none": lambda tensor: None}})
    wrap(torch.autocast, "__init__", _autocast)
    wrap(profiler.profile, "__init__", _profile)
    wrap(profiler_util.EventList, "table", _table)


def _named_like(real: Any, ours: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(real)(lambda *args, **kwargs: ours(*args, **kwargs))


def _withdraw(rules: Rules) -> None:
    rules.is_active = False
    modes = [torch.overrides._pop_mode() for _ in torch.overrides._get_current_function_mode_stack()]
    for mode in reversed(modes):
        if mode is not rules:
            torch.overrides._push_mode(mode)


def _close_extensions() -> None:
    if loading := sys.modules.get(f"{__package__}.loading"):
        loading.close_all()


def _forward(real: Any, cls: Any, *args: Any, **kwargs: Any) -> Any:
    """Notes which results are on the device, since their gradients will be."""
    result = real(cls, *args, **kwargs)
    with torch._C.DisableTorchFunction():
        outputs = [one if isinstance(one, torch.Tensor) else None for one in _several(result)]
        nodes = (output.grad_fn for output in outputs if output is not None)
        if node := next((node for node in nodes if isinstance(node, function.BackwardCFunction)), None):
            node._nbgpu_sides = [output is not None and bool(storages.mark_of(output)) for output in outputs]
    return result


def _several(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _backward(real: Any, node: Any, *grads: Any) -> Any:
    with torch._C.DisableTorchFunction():
        for grad, is_on_device in zip(grads, getattr(node, "_nbgpu_sides", ()), strict=False):
            if is_on_device and grad is not None:
                storages.mark(grad)
    return real(node, *grads)


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, torch._C.Generator)


class _Generator(torch._C.Generator, metaclass=_AnyGenerator):
    """One for the device is one for the host."""

    def __new__(cls, device: Any = "cpu") -> Any:
        return torch._C.Generator("cpu" if transfers.is_cuda(device) else device)


def _compile(model: Any = None, **options: Any) -> Any:
    """It would trace the rules, and then want Triton. The results are the same without it."""
    warn_user(_UNCOMPILED)
    return (lambda model: model) if model is None else model


def _layout(tensor: Any) -> dict[str, Any]:
    """What `checkpoint` compares. It asks from inside an operator and from outside, which differ on the device."""
    return {"shape": tensor.shape, "dtype": tensor.dtype}


def _location(real: Any, storage: Any) -> Any:
    return str(transfers.CUDA) if hasattr(storage, "_nbgpu_mark") else real(storage)


def _restore(real: Any, storage: Any, location: str) -> Any:
    """For `torch.load`, of a file from a GPU or with `map_location`."""
    if not location.startswith("cuda"):
        return real(storage, location)
    storages.mark_storage(getattr(storage, "_untyped_storage", storage))
    return storage


def _autocast(real: Any, self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
    if device_type == "cuda":
        device_type, dtype = "cpu", dtype or torch.float16
    real(self, device_type, dtype, *args, **kwargs)


def _profile(real: Any, self: Any, *args: Any, **kwargs: Any) -> None:
    """Kernels run on the CPU, and are listed with its operators."""
    kwargs.pop("use_cuda", None)
    real(self, *args, **kwargs | {"use_device": None, "use_cpu": True})


def _table(real: Any, events: Any, sort_by: str | None = None, *args: Any, **kwargs: Any) -> str:
    sort_by = sort_by and sort_by.replace("cuda", "cpu").replace("device", "cpu")
    return f"{real(events, sort_by, *args, **kwargs)}{_CPU_TIMES}"
