"""Stands in for `numba.cuda`, and for the cuda target of Numba's ufuncs. The rest of Numba stays as it is."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any
from unittest import mock

from nbgpu.api.numba import host
from nbgpu.api.numba.gufuncs import GUFunc
from nbgpu.api.numba.ufuncs import UFunc
from nbgpu.frontends.numba import names, standin

_PACKAGES = (
    *("", "random", "libdevice", "cg", "fp16", "args", "dispatcher", "cudadrv"),
    *(f"cudadrv.{name}" for name in ("devicearray", "devices", "driver", "error", "runtime")),
)


def _members(package: str) -> dict[str, Any]:
    """A package below it is left to be imported."""
    prefix = f"{package}.".lstrip(".")
    paths = (path.removeprefix(prefix) for path in (*host.NAMES, *names.IN_KERNELS) if path.startswith(prefix))
    inside = {path.partition(".")[0] for path in paths}
    own = standin.Name(package, host.NAMES)
    return {name: getattr(own, name) for name in inside if prefix + name not in _PACKAGES}


def _top() -> dict[str, Any]:
    """It also offers parts of Numba's core, and of its own packages."""
    numba = standin.import_numba()
    below = {
        name: importlib.import_module(f"numba.cuda.cudadrv.{name}") for name in ("devicearray", "devices", "driver")
    }
    types = {name: getattr(numba.types, name) for name in (*names.TYPES, "float16")}
    return {**_members(""), **below, **types, "config": numba.config}


def _core(module: str) -> dict[str, Any]:
    return {name: value for name, value in vars(importlib.import_module(module)).items() if not name.startswith("__")}


MODULES: dict[str, Any] = {
    **{f"numba.cuda.{package}": functools.partial(_members, package) for package in _PACKAGES if package},
    "numba.cuda": _top,
    "numba.cuda.types": functools.partial(_core, "numba.core.types"),
    "numba.cuda.extending": functools.partial(_core, "numba.extending"),
    "numba.cuda.core": {},
    "numba.cuda.core.errors": functools.partial(_core, "numba.core.errors"),
}


def patch(stack: contextlib.ExitStack) -> None:
    from numba.np.ufunc.decorators import GUVectorize, Vectorize

    for decorator, builder in ((Vectorize, UFunc), (GUVectorize, GUFunc)):
        registry = decorator.target_registry
        stack.enter_context(mock.patch.object(decorator, "target_registry", _Targets(registry, builder)))


class _Targets:
    def __init__(self, real: Any, cuda: type) -> None:
        self._real, self._cuda = real, cuda

    def __getitem__(self, target: str) -> Any:
        return self._cuda if target == "cuda" else self._real[target]
