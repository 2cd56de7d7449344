"""Does for an extension what its C++ asks of tensors.

PyTorch's C++ functions are made from the same schemas as `torch.ops.aten`, so a call is matched with those.
"""

from __future__ import annotations

import functools
import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from nbgpu.api.adapters import gap
from nbgpu.compat.torch import rules, storages, transfers
from nbgpu.compat.torch.values import Braces, TensorOptions

Tensor = torch.Tensor

_NUMBERS = int, float, bool
_TYPES: dict[str, tuple[type, ...]] = {
    "int": (int,),
    "SymInt": (int,),
    "float": (float, int),
    "number": _NUMBERS,
    "bool": (bool,),
    "str": (str,),
    "ScalarType": (torch.dtype,),
    "Device": (torch.device, str),
    "MemoryFormat": (torch.memory_format,),
}
_CONVERSIONS = {"int": int, "SymInt": int, "float": float, "bool": bool}
_IN_OPTIONS = "layout", "device", "pin_memory"


class _Mismatch(Exception):
    pass


class _Parameter(NamedTuple):
    name: str
    type: str
    is_keyword: bool
    has_default: bool


@functools.cache
def _overloads(name: str) -> list[tuple[Any, list[_Parameter]]]:
    """With the parameters in C++'s order. A method has `self` first, and `add_out` its result."""
    plain = name.lstrip(".").removesuffix("_out")
    if not hasattr(torch.ops.aten, plain):
        raise gap(f"torch.{plain}", f"PyTorch {torch.__version__} has no such operator")
    packet, found = getattr(torch.ops.aten, plain), []
    for overload in (getattr(packet, each) for each in packet.overloads()):
        arguments = overload._schema.arguments
        is_the_kind = any(argument.is_out for argument in arguments) == name.endswith("_out")
        if is_the_kind and torch._C._dispatch_has_kernel(overload.name()):  # The others are TorchScript's.
            ordered = sorted(arguments, key=lambda one: not (one.is_out or (name[0] == "." and one.name == "self")))
            parameters = [
                _Parameter(
                    one.name,
                    "Options" if _starts_options(one, arguments) else str(one.real_type),
                    one.kwarg_only,
                    one.has_default_value(),
                )
                for one in ordered
                if not (one.kwarg_only and one.name in _IN_OPTIONS)
            ]
            found.append((overload, parameters))
    return found


def _starts_options(argument: Any, arguments: Sequence[Any]) -> bool:
    return argument.name == "dtype" and any(other.name == "layout" for other in arguments)


def _as(kind: str, value: Any, converts: bool) -> Any:
    """`converts` allows what C++ does between numbers."""
    if type(value) in _TYPES.get(kind, ()) or (kind == "Tensor" and isinstance(value, Tensor)):
        return value
    outer, _, inner = kind[:-1].partition("[")
    if outer == "Optional":
        return None if value is None or isinstance(value, Braces) else _as(inner, value, converts)
    if outer == "List" and (isinstance(value, list) or inner != "Optional[Tensor]"):
        return [_as(inner, item, converts) for item in (value if isinstance(value, list) else [value])]
    if kind == "Options":
        return _options(value)
    if converts and kind in _CONVERSIONS and isinstance(value, _NUMBERS):
        return _CONVERSIONS[kind](value)
    raise _Mismatch


def _options(value: Any) -> TensorOptions:
    if isinstance(value, TensorOptions):
        return value
    if isinstance(value, torch.dtype):
        return TensorOptions(value)
    if isinstance(value, torch.device | str | Braces):
        return TensorOptions(device=value or None)
    raise _Mismatch


def _keywords(options: TensorOptions) -> dict[str, Any]:
    return {name: value for name, value in zip(options._fields, options, strict=True) if value}


def _bind(parameters: Sequence[_Parameter], values: Sequence[Any], converts: bool) -> dict[str, Any]:
    if len(values) > len(parameters) or not all(one.has_default for one in parameters[len(values) :]):
        raise _Mismatch
    bound: dict[str, Any] = {}
    for parameter, value in zip(parameters, values, strict=False):
        value = _as(parameter.type, value, converts)
        bound |= _keywords(value) if parameter.type == "Options" else {parameter.name: value}
    return bound


def _operate(name: str, values: Sequence[Any]) -> Any:
    for converts in (False, True):
        for overload, parameters in _overloads(name):
            try:
                bound = _bind(parameters, values, converts)
            except _Mismatch:
                continue
            wants_grad = bound.pop("requires_grad", False)
            is_self_first = "self" in bound and overload._schema.arguments[0].name == "self"
            result = rules.apply(overload, (bound.pop("self"),) if is_self_first else (), bound)
            return result.requires_grad_() if wants_grad else result
    given = ", ".join(type(value).__name__ for value in values)
    schemas = "".join(f"\n  {overload._schema}" for overload, _ in _overloads(name))
    raise TypeError(f"no overload of `{name.lstrip('.')}` takes ({given}); PyTorch has these:{schemas}")


def _to(tensor: Any, *values: Any) -> Any:
    if not (values and isinstance(values[0], TensorOptions)):
        return transfers.to(tensor, *values)
    wanted = {
        name: value for name, value in _keywords(values[0]).items() if name in ("dtype", "device", "memory_format")
    }
    return transfers.to(tensor, copy=any(values[2:3]), **wanted)


def _tensor(data: Any, options: Any = TensorOptions()) -> Any:  # noqa: B008
    return rules.apply(torch.tensor, (data,), _keywords(_options(options)))


def _index(indices: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(... if isinstance(index, str) and index == "..." else index for index in indices)


def _index_put(tensor: Any, indices: Sequence[Any], value: Any, accumulate: bool = False) -> Any:
    if accumulate:
        return _operate(".index_put_", (tensor, indices, value, True))
    rules.apply(Tensor.__setitem__, (tensor, _index(indices), value), {})
    return tensor


def _unexpected(name: str, wanted: str) -> None:
    raise gap(f"torch.{name.lstrip('.')}", f"in C++ it has only the overloads that give a {wanted}")


def _resize(tensor: Any, *values: Any) -> Any:
    storages.unsettle(tensor)
    return _operate(".resize_", (tensor, *values))


def _ruled(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: rules.apply(function, values, {})


_SIGNS = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "%": "mod", "&": "and", "|": "or", "^": "xor"}
_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
# What C++ has besides the schemas, and what must know the two sides.
_OTHERS: dict[str, Callable[..., Any]] = {
    **{sign: _ruled(getattr(operator, f"__{name}__")) for sign, name in (_SIGNS | _COMPARISONS).items()},
    **{f"{sign}=": _ruled(getattr(operator, f"i{name}")) for sign, name in _SIGNS.items()},
    **{f".{name}": _ruled(getattr(Tensor, name)) for name in ("cpu", "cuda", "copy_", "type_as", "backward")},
    **{f".{name}": _ruled(getattr(Tensor, name)) for name in ("pin_memory", "is_pinned", "requires_grad_")},
    **{f".{name}": _ruled(getattr(Tensor, name).__get__) for name in ("grad", "is_leaf")},
    **dict.fromkeys((".to", ".toType"), _to),
    **dict.fromkeys(("index", ".index"), lambda tensor, indices: _ruled(operator.getitem)(tensor, _index(indices))),
    **dict.fromkeys(("index_put_", ".index_put_"), _index_put),
    "[]": _ruled(operator.getitem),
    ".resize_": _resize,
    ".set_requires_grad": Tensor.requires_grad_,
    "item": Tensor.item,
    "tensor": _tensor,
    "repr": repr,
    "manual_seed": lambda seed: torch.manual_seed(seed) and None,
    "is_grad_enabled": torch.is_grad_enabled,
    "set_grad_enabled": torch._C._set_grad_enabled,
    "warn": lambda message: warnings.warn(message, stacklevel=1),
    "unexpected": _unexpected,
}


def run(name: str, values: Sequence[Any]) -> Any:
    return _OTHERS[name](*values) if name in _OTHERS else _operate(name, values)
