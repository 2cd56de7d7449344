"""TORCH_LIBRARY: an extension's operators, as `torch.ops` has them."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any

import torch

from nbgpu.api.adapters import gap
from nbgpu.compat.torch.extension import Extension
from nbgpu.compat.torch.functions import Function, Overload
from nbgpu.compat.torch.python_kernels import FOR_ANY_DEVICE, choose

_IN_SCHEMAS = {"torch.Tensor": "Tensor", "torch.dtype": "ScalarType", "torch.device": "Device", "Number": "Scalar"}


class Operators:
    def __init__(self, extension: Extension) -> None:
        self._extension = extension
        self._libraries: dict[str, Any] = {}
        self._kernels: dict[str, dict[str, Function]] = {}

    def _library(self, space: str) -> Any:
        if space not in self._libraries:
            self._libraries[space] = torch.library.Library(space, "FRAGMENT")
        return self._libraries[space]

    def define(self, space: str, schema: str, exported: Sequence[Any] | None) -> None:
        if exported and "(" not in schema:
            _, types, result = exported
            parameters = ", ".join(f"{_in_schema(kind)} _{number}" for number, kind in enumerate(types))
            schema = f"{schema}({parameters}) -> {_in_schema(result)}"
        self._library(space).define(schema)
        if exported:
            self.implement(space, schema.partition("(")[0].strip(), "", exported)

    def implement(self, space: str, name: str, key: str, exported: Sequence[Any]) -> None:
        name = name.removeprefix(f"{space}::")
        if key == "Meta":  # Only the compiler asks for it.
            return
        if key not in ("CPU", "CUDA", *FOR_ANY_DEVICE):
            raise gap(
                f"torch.TORCH_LIBRARY_IMPL({space}, {key})", "in Python there is `torch.library.register_autograd`"
            )
        kernels = self._kernels.setdefault(f"{space}::{name}", {})
        if not kernels:
            kernel = functools.partial(_dispatch, space, name, kernels)
            self._library(space).impl(name, kernel, "CompositeExplicitAutograd")
        kernels[key] = function = Function(self._extension, name)
        function.add(Overload(*exported))

    def close(self) -> None:
        while self._libraries:
            self._libraries.popitem()[1]._destroy()


def _dispatch(space: str, name: str, kernels: dict[str, Function], /, *args: Any, **named: Any) -> Any:
    base, _, overload = name.partition(".")
    schema = getattr(getattr(getattr(torch.ops, space), base), overload or "default")._schema
    values = [*args, *(named.get(one.name, one.default_value) for one in schema.arguments[len(args) :])]
    return choose(f"{space}::{name}", kernels, values)(*values)


def _in_schema(kind: str) -> str:
    if inner := re.fullmatch(r"(list|Optional)\[(.*)\]", kind):
        return _in_schema(inner[2]) + ("[]" if inner[1] == "list" else "?")
    if kind.startswith("tuple["):
        return f"({', '.join(map(_in_schema, kind[6:-1].split(', ')))})"
    return "()" if kind == "None" else _IN_SCHEMAS.get(kind, kind)
