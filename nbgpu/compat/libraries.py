"""Decides which GPU libraries cannot run here, and has `import` give their stand-ins.

A stand-in is the package of that name beside this file, and is imported only when its library is. Its `MODULES` has
the names of each module that it replaces. Where the rest of the real package stays, its `patch` changes that.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.abc
import importlib.machinery
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

from nbgpu.api.adapters import gap
from nbgpu.backends import hardware
from nbgpu.errors import UnsupportedImport


class Library(NamedTuple):
    package: str
    title: str
    replaced: tuple[str, ...]
    """With all that is below them."""
    asked: str
    """The module that knows whether there is a device."""
    finds_device: Callable[[Any], object]

    @property
    def is_whole(self) -> bool:
        return self.package in self.replaced

    def replaces(self, module: str) -> bool:
        return any(f"{module}.".startswith(f"{name}.") for name in self.replaced)

    def stand_in(self) -> Any:
        return importlib.import_module(f"nbgpu.compat.{self.package}")


LIBRARIES = (
    Library("numba", "`numba.cuda`", ("numba.cuda",), "numba.cuda", lambda cuda: cuda.is_available()),
    Library("pycuda", "PyCUDA", ("pycuda",), "pycuda.driver", lambda driver: (driver.init(), driver.Device.count())[1]),
    Library("cupy", "CuPy", ("cupy", "cupyx"), "cupy", lambda cupy: cupy.cuda.runtime.getDeviceCount()),
    Library(
        "torch", "PyTorch's CUDA", ("torch.utils.cpp_extension",), "torch", lambda torch: torch.cuda.is_available()
    ),
)


def _has_driver() -> bool:
    return bool(hardware.nvidia_driver()) or os.path.exists("/dev/kfd")


def _needs_stand_in(library: Library) -> bool:
    if library.asked not in sys.modules:
        if not hardware.is_installed(library.package):
            return library.is_whole or not _has_driver()
        if not library.is_whole and not _has_driver():
            return True  # Numba and PyTorch take seconds to import, and are on many machines with no GPU.
    try:
        return not library.finds_device(importlib.import_module(library.asked))
    except Exception:  # Each has errors of its own for a missing driver or toolkit.
        return True


class _Module(ModuleType):
    """Has only a stand-in's public names. What is not among them is a gap."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        modules = self.__spec__.loader_state  # type: ignore[union-attr]
        if f"{self.__name__}.{name}" in modules:
            return importlib.import_module(f"{self.__name__}.{name}")
        raise gap(f"{self.__name__}.{name}")


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, libraries: list[Library], stack: contextlib.ExitStack) -> None:
        self._libraries, self._stack = libraries, stack
        self._absent = {library.package for library in libraries if not hardware.is_installed(library.package)}

    def _is_outdone(self, library: Library) -> bool:
        """A notebook often installs its library in a later cell. Where there is a GPU, that one is meant."""
        is_new = library.package in self._absent and library.package not in sys.modules
        if is_new and _has_driver() and importlib.machinery.PathFinder.find_spec(library.package):
            self._libraries.remove(library)
        return library not in self._libraries

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        for library in self._libraries:
            if library.replaces(name):
                if self._is_outdone(library):
                    return None
                modules: Mapping[str, Mapping[str, Any]] = library.stand_in().MODULES
                if name not in modules:
                    lacking = gap(name)
                    raise UnsupportedImport(lacking.message, lacking.help)
                return importlib.machinery.ModuleSpec(
                    name, self, origin=hardware.STAND_IN, loader_state=modules, is_package=True
                )
            if name == library.package:
                return self._patching(library, path)
        return None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return _Module(spec.name, f"nbgpu's stand-in for `{spec.name}`.")

    def exec_module(self, module: ModuleType) -> None:
        names = module.__spec__.loader_state[module.__name__]  # type: ignore[union-attr]
        vars(module).update(names() if callable(names) else names)

    def _patching(self, library: Library, path: Any) -> importlib.machinery.ModuleSpec | None:
        """The real package's spec, whose loader goes on to patch it."""
        others = (finder.find_spec(library.package, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if spec and (loader := spec.loader):
            execute = loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                del loader.exec_module
                execute(module)
                self.patch(library)

            loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec

    def patch(self, library: Library) -> None:
        if self in sys.meta_path:
            library.stand_in().patch(self._stack)


def _withdraw(libraries: Sequence[Library]) -> dict[str, ModuleType]:
    """Takes the modules that they replace out of `sys.modules`, and out of their parents."""
    names = [name for name in sys.modules if any(library.replaces(name) for library in libraries)]
    withdrawn = {name: sys.modules.pop(name) for name in names}
    for name in names:
        parent, _, attribute = name.rpartition(".")
        if parent in sys.modules:
            vars(sys.modules[parent]).pop(attribute, None)
    return withdrawn


def _restore(libraries: Sequence[Library], real: Mapping[str, ModuleType]) -> None:
    _withdraw(libraries)
    for name, module in real.items():
        parent, _, attribute = name.rpartition(".")
        if parent in sys.modules and parent not in real:
            setattr(sys.modules[parent], attribute, module)
    sys.modules.update(real)


@contextlib.contextmanager
def standing_in() -> Iterator[list[Library]]:
    """Gives the libraries that it stands in for. One that finds a device is left alone."""
    libraries = list(filter(_needs_stand_in, LIBRARIES))
    with contextlib.ExitStack() as stack:
        real = _withdraw(libraries)
        stack.callback(_restore, libraries, real)
        importer = _Importer(libraries, stack)
        sys.meta_path.insert(0, importer)
        stack.callback(sys.meta_path.remove, importer)
        for library in libraries:
            if not library.is_whole and library.package in sys.modules:
                importer.patch(library)
                for name in real.keys() & library.replaced:  # It was an attribute of its package, and must stay one.
                    importlib.import_module(name)
        yield libraries
