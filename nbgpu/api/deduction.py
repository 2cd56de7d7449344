"""Template arguments: those that the user gave, and the types that a call's arguments imply."""

from __future__ import annotations

import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nbgpu.errors import ArgumentError
from nbgpu.frontends import dtypes
from nbgpu.frontends.ctype import Template, TemplateParameter
from nbgpu.runtime import foreign
from nbgpu.runtime.arrays import DeviceArray

_QUALIFIERS = ("const", "volatile")
_PYTHON_TYPES: dict[Any, str] = {bool: "bool", int: "int", float: "double"}


def spell_argument(value: Any) -> str:
    """A template argument as C++."""
    if isinstance(value, bool | np.bool_):
        return str(bool(value)).lower()
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if (plain := str(value).removeprefix("torch.")) in dtypes.SMALL_FLOATS:
        value = dtypes.small_float(plain)
    if isinstance(value, str) and value.strip() and "\n" not in value:
        is_numpy_name = re.fullmatch(r"(u?int|float)(8|16|32|64)", value) and value != "float8"
        return spell_argument(np.dtype(value)) if is_numpy_name else value.strip()
    is_dtype = isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic))
    if (
        name := dtypes.c_name(np.dtype(value))
        if is_dtype
        else _PYTHON_TYPES.get(value)
        if isinstance(value, type)
        else None
    ):
        return name
    raise ArgumentError(
        f"{value!r} cannot be a template argument",
        'give an integer, a NumPy dtype, or C++ as text, such as "float"',
    )


def in_order(template: Template, args: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
    """A call's arguments in the parameters' order, as far as that can be told before there are types."""
    rest = template.parameters[len(args) :]
    return [
        *args,
        *(next((named[word] for word in tokens if word in named), None) for tokens in rest if named),
    ]


def instance(
    template: Template, given: Sequence[str], named: Mapping[str, str], args: Sequence[Any] | None
) -> str | None:
    """The template's name with all its arguments. None if that needs a call's `args`, and there are none yet."""
    parameters = template.template_parameters
    if len(given) > len(parameters) and not parameters[-1].is_pack:
        raise ArgumentError(f"`{template.name}` got {len(given)} template arguments", f"it is declared as `{template}`")
    for name in named.keys() - {parameter.name for parameter in parameters[len(given) :]}:
        raise ArgumentError(
            f"`{template.name}` has no template parameter `{name}` left to fill",
            f"it is declared as `{template}`",
        )
    chosen = list(given)
    stated = len(chosen)
    for parameter in parameters[len(given) :]:
        if args is None and parameter.name not in named and (parameter.is_type or parameter.default is None):
            return None
        if parameter.is_pack:
            chosen += [_pack_member(value) for value in (args or ())[len(template.parameters) - 1 :]]
            stated = len(chosen)
            break
        value = named.get(parameter.name) or (
            _deduce(template, parameter.name, args or ()) if parameter.is_type else None
        )
        if value is None and parameter.default is None:
            example = '"float"' if parameter.is_type else "16"
            raise ArgumentError(
                f"`{template.name}` needs its template argument `{parameter.name}`, which the call does not tell",
                f"write `.specialize({parameter.name}={example})`; it is declared as `{template}`",
            )
        chosen.append(
            value or _default(parameter, dict(zip((parameter.name for parameter in parameters), chosen, strict=False)))
        )
        stated = len(chosen) if value else stated
    return f"{template.name}<{', '.join(chosen[:stated])}>"  # C++ fills in the defaults at the end.


def _default(parameter: TemplateParameter, earlier: Mapping[str, str]) -> str:
    """A default can name the parameters before it, which mean nothing outside the template."""
    return re.sub(r"\w+", lambda word: earlier.get(word[0], word[0]), parameter.default or "")


def _dtype(value: Any) -> dtypes.DType | None:
    host = foreign.on_host(value)
    return host.array.dtype if host else value.dtype if isinstance(value, DeviceArray | np.generic) else None


def _deduce(template: Template, name: str, args: Sequence[Any]) -> str | None:
    """Arrays decide first, as they cannot be converted; then NumPy's numbers; then Python's."""
    candidates: list[tuple[int, str | None]] = []
    for tokens, value in zip(template.parameters, args, strict=False):
        match = re.fullmatch(
            rf"{re.escape(name)}( \*)?( \w+)?( \[ \w* ?\])*",
            " ".join(t for t in tokens if t not in _QUALIFIERS),
        )
        dtype = _dtype(value) if match else None
        if match and dtype is not None:
            candidates.append((0 if match[1] or match[3] else 1, dtypes.c_name(dtype)))
        elif match and not (match[1] or match[3]) and type(value) in _PYTHON_TYPES:
            candidates.append((2 if isinstance(value, float) else 3, _PYTHON_TYPES[type(value)]))
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _pack_member(value: Any) -> str:
    dtype = _dtype(value)
    name = spell_argument(type(value) if dtype is None else dtype)
    return f"{name}*" if dtype is not None and not isinstance(value, np.generic) else name
