"""Has every function of PyTorch treat marked tensors as a GPU's: results stay on the device, and sides do not mix."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch
import torch.utils._device

from nbgpu.api.adapters import gap
from nbgpu.backends.footprints import Use
from nbgpu.compat.torch import ordering, storages, transfers
from nbgpu.compat.torch.storages import OnDevice, holder, mark_of
from nbgpu.compat.torch.transfers import CPU
from nbgpu.runtime import context, mapped

Tensor = torch.Tensor
Function = Callable[..., Any]

# These may be given tensors of both sides. What they make is where their first argument is.
_TAKE_BOTH = {
    *("view_as", "expand_as", "reshape_as", "is_same_size", "is_set_to", "result_type", "tensor_split", "module_load"),
    *("_has_compatible_shallow_copy_type", "__set__", "__setitem__", "backward", "grad", "ctc_loss", "new_tensor"),
    *("lstm", "gru", "rnn_tanh", "rnn_relu", "_pad_packed_sequence"),
}
_INDEXING = {"__getitem__", "getitem", "index", "index_put", "index_put_"}


class Rules(torch.overrides.TorchFunctionMode):
    is_active = True
    """A thread that began while it was active keeps it to its end."""

    def __torch_function__(self, function: Function, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not self.is_active:
            return function(*args, **kwargs or {})
        return apply(function, args, kwargs or {})


def apply(function: Function, args: Any, kwargs: dict[str, Any]) -> Any:
    if special := _SPECIAL.get(function):
        return special(*args, **kwargs)
    if not context.current().order.is_needed:
        return _apply_generally(function, args, kwargs)
    on_device, on_host = _sides((*args, *kwargs.values()))
    is_on_device = bool(on_device) or transfers.is_cuda(
        kwargs.get("device") or torch.utils._device.CURRENT_DEVICE or CPU
    )
    if not (is_on_device or any(map(ordering.is_pinned, on_host))):
        return _apply_generally(function, args, kwargs)
    run = functools.partial(_apply_generally, function, args, kwargs)
    return ordering.follow(function, args, on_device + on_host, run, is_on_device)


def _apply_generally(function: Function, args: Any, kwargs: dict[str, Any]) -> Any:
    device = kwargs.get("device")
    if device is None and (default := torch.utils._device.CURRENT_DEVICE):
        device = default if function in torch.utils._device._device_constructors() else None
    if device is not None:
        if not transfers.is_cuda(device):
            return function(*args, **kwargs)
        return _marked(function(*args, **kwargs | {"device": CPU}), _sides(args)[1])
    if kwargs.get("pin_memory"):
        return _pinned(function(*args, **kwargs | {"pin_memory": False}))
    on_device, on_host = _sides((*args, *kwargs.values()) if kwargs else args) if OnDevice.count else ((), ())
    if not on_device:
        return function(*args, **kwargs)
    if on_host and not _may_mix(function, args, on_host):
        return function(*args, **kwargs)
    return _marked(function(*args, **kwargs), on_host)


def _sides(values: Iterable[Any]) -> tuple[list[Any], list[Any]]:
    """The tensors among them that are on the device, and the others."""
    on_device: list[Any] = []
    on_host: list[Any] = []
    for value in values:
        if isinstance(value, Tensor):
            (on_device if mark_of(value) else on_host).append(value)
        elif isinstance(value, list | tuple):
            inner = _sides(value)
            on_device += inner[0]
            on_host += inner[1]
    return on_device, on_host


def _may_mix(function: Function, args: Any, on_host: Iterable[Any]) -> bool:
    """Raises if not. Otherwise gives whether the result is on the device."""
    name = getattr(function, "__name__", "").partition(".")[0]
    is_first_there = not (args and isinstance(args[0], Tensor)) or bool(mark_of(args[0]))
    if name in _TAKE_BOTH or (name in _INDEXING and is_first_there):
        return is_first_there
    if name in _INDEXING:
        if all(index.dim() == 0 for index in _sides(args)[0]):
            return False
        raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")
    is_an_extensions = getattr(function, "__module__", "").startswith("torch._ops.") and "aten" not in str(function)
    if is_an_extensions or all(tensor.dim() == 0 for tensor in on_host):  # A single number may stay on the host.
        return True
    raise RuntimeError("Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!")


def _marked(result: Any, on_host: Iterable[Any] = ()) -> Any:
    """But for what is a view of an argument on the host."""
    if isinstance(result, Tensor):
        if not on_host or all(holder(result) is not holder(tensor) for tensor in on_host):
            storages.mark(result)
    elif isinstance(result, list | tuple) and result and isinstance(result[0], Tensor | list | tuple | None):
        for part in result:
            _marked(part, on_host)
    return result


def _from_data(function: Function, data: Any, *args: Any, device: Any = None, **kwargs: Any) -> Any:
    """`torch.tensor` and its kin. A list is the host's whatever is in it, and an array's memory must not be taken."""
    args, device = args[:1], args[1] if args[1:] else device
    if not isinstance(data, Tensor) and (values := mapped.view_of(data)) is not None:
        data = storages.over(values)
        function = functools.partial(torch.asarray, copy=True) if function is torch.tensor else function
    if device is None:
        device = transfers.device_of(data) if isinstance(data, Tensor) else torch.utils._device.CURRENT_DEVICE or CPU
    is_pinned, wants_grad = kwargs.pop("pin_memory", False), kwargs.pop("requires_grad", False)
    result = function(data, *args, device=CPU if transfers.is_cuda(device) else device, **kwargs)
    if isinstance(data, Tensor) and mark_of(data):
        storages.mark(result)
    if mark_of(result) or transfers.is_cuda(device):
        result = transfers.to(result, device)
    return _pinned(result) if is_pinned else result.requires_grad_() if wants_grad else result


def _pinned(tensor: Any) -> Any:
    holder(tensor)._nbgpu_is_pinned = True
    return tensor


def _is_pinned(tensor: Any, device: Any = None) -> bool:
    return ordering.is_pinned(tensor)


def _pin_memory(tensor: Any, device: Any = None) -> Any:
    if mark_of(tensor):
        raise RuntimeError(f"cannot pin '{transfers.type_(tensor)}' only dense CPU tensors can be pinned")
    return tensor if _is_pinned(tensor) else _pinned(tensor.clone())


def _numpy(function: Function, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    if mark_of(tensor) and not kwargs.get("force"):
        raise TypeError(
            "can't convert cuda:0 device type tensor to numpy. "
            "Use Tensor.cpu() to copy the tensor to host memory first."
        )
    context.current().order.host_uses(ordering.footprints_of(Use.READ, [tensor]) if ordering.is_pinned(tensor) else ())
    return function(transfers.cpu(tensor) if mark_of(tensor) else tensor, *args, **kwargs)


def _repr(tensor: Any, **kwargs: Any) -> Any:
    if not mark_of(tensor):
        return Tensor.__repr__(tensor, **kwargs)
    with Rules():
        return torch._tensor_str._str(tensor, **kwargs)


def _format(tensor: Any, spec: str) -> Any:
    return Tensor.__format__(tensor, spec) if spec or tensor.dim() == 0 else _repr(tensor)


def _data_ptr(tensor: Any) -> int:
    """One that a kernel can be given."""
    place = storages.settle(tensor, found) if (found := mark_of(tensor)) else None
    return storages.address(tensor, place) if place else int(tensor.data_ptr())


def _array_interface(tensor: Any) -> dict[str, Any]:
    if not mark_of(tensor):
        raise AttributeError("Can't get __cuda_array_interface__ on a tensor that is not on the GPU: use tensor.cuda()")
    if tensor.requires_grad:
        raise RuntimeError("Can't get __cuda_array_interface__ on Variable that requires grad: use var.detach()")
    if not storages.CAN_MOVE:
        raise gap("torch.Tensor.__cuda_array_interface__", f"it takes a newer PyTorch than {torch.__version__}")
    data = _data_ptr(tensor) if tensor.numel() else 0, False
    values = tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor
    return dict(values.numpy().__array_interface__, data=data, version=2)


def _resizing(function: Function, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    storages.unsettle(tensor)
    return function(tensor, *args, **kwargs)


def _pack(tensor: Any, *args: Any) -> tuple[Any, Any]:
    """The sizes of the batches stay on the host."""
    data, sizes = torch._pack_padded_sequence(tensor, *args)
    return storages.mark(data) if mark_of(tensor) else data, sizes


def _attention(*args: Any, **kwargs: Any) -> Any:
    """`sdpa_kernel` may allow only kernels that a CPU lacks. All of them compute the same."""
    backends = torch.backends.cuda
    was_allowed = backends.math_sdp_enabled()
    backends.enable_math_sdp(was_allowed or bool(_sides((*args, *kwargs.values()))[0]))
    try:
        return _apply_generally(torch.nn.functional.scaled_dot_product_attention, args, kwargs)
    finally:
        backends.enable_math_sdp(was_allowed)


def _register_hook(tensor: Any, hook: Function) -> Any:
    """A gradient is where its tensor is."""
    return tensor.register_hook((lambda grad: hook(_marked(grad))) if mark_of(tensor) else hook)


_SPECIAL: dict[Any, Function] = {
    Tensor.device.__get__: transfers.device_of,
    Tensor.is_cuda.__get__: lambda tensor: bool(mark_of(tensor)),
    Tensor.is_cpu.__get__: lambda tensor: tensor.is_cpu and not mark_of(tensor),
    Tensor.get_device: lambda tensor: 0 if mark_of(tensor) else -1,
    Tensor.to: transfers.to,
    Tensor.cuda: transfers.cuda,
    Tensor.cpu: transfers.cpu,
    Tensor.copy_: transfers.copy_,
    Tensor.type_as: transfers.type_as,
    Tensor.type: transfers.type_,
    Tensor.pin_memory: _pin_memory,
    Tensor.is_pinned: _is_pinned,
    Tensor.record_stream: lambda tensor, stream: None,
    Tensor.register_hook: _register_hook,
    Tensor.__repr__: _repr,
    Tensor.__format__: _format,
    Tensor.data_ptr: _data_ptr,
    Tensor.__cuda_array_interface__.__get__: _array_interface,
    **{name: functools.partial(_numpy, name) for name in (Tensor.numpy, Tensor.__array__)},
    **{name: functools.partial(_resizing, name) for name in (Tensor.resize_, Tensor.resize_as_)},
    **{name: functools.partial(_from_data, name) for name in (torch.tensor, torch.as_tensor, torch.asarray)},
    **{name: name for name in (torch.device, torch._C._nn._parse_to)},
    torch._pack_padded_sequence: _pack,
    torch.nn.functional.scaled_dot_product_attention: _attention,
}
