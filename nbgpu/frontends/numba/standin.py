"""What a source gets in place of `numba.cuda`, which may be missing, and cannot always be imported without a toolkit.

The stand-in only remembers names. Each target gives them its own meaning when a kernel is compiled.
"""

from __future__ import annotations

import builtins
import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType, ModuleType
from typing import Any

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import ArgumentError, CompileError, Error, Unsupported
from nbgpu.frontends.numba import literals, names

IMPLEMENTATION = "nbgpu"

Host = Mapping[str, Any]
"""What the names mean outside a kernel, by their path below `numba.cuda`."""


class Name:
    """`numba.cuda`, or anything inside it."""

    def __init__(self, path: str, host: Host) -> None:
        self._path, self._host = path, host

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        path = f"{self._path}.{attribute}".lstrip(".")
        return self._host[path] if path in self._host else Name(path, self._host)

    def __call__(self, *args: Any, **named: Any) -> Any:
        if self._path in names.IN_KERNELS:
            raise Error(f"`{self}` cannot be called outside a kernel", "put `@cuda.jit` above the function")
        raise Unsupported(f"nbgpu's stand-in for numba lacks `numba.{self}`", "docs/numba.md lists what it has")

    def __repr__(self) -> str:
        return f"cuda.{self._path}".rstrip(".")


class Numba(ModuleType):
    """`numba`, but for its `cuda`, and the ufuncs for that target."""

    def __init__(self, cuda: Name) -> None:
        super().__init__("numba")
        self.cuda = cuda

    def __getattr__(self, attribute: str) -> Any:
        real = getattr(import_numba(), attribute)
        if attribute not in ("vectorize", "guvectorize"):
            return real
        ours = getattr(self.cuda, attribute)
        return functools.wraps(real)(
            lambda *args, **named: (ours if named.get("target") == "cuda" else real)(*args, **named)
        )


class Jitted:
    """A function under `@cuda.jit`. Any can be called from a kernel."""

    def __init__(self, function: Any, signatures: Sequence[Any] = (), fast_math: bool = False) -> None:
        function = getattr(function, "py_func", function)
        if not isinstance(function, FunctionType):
            raise ArgumentError(f"`cuda.jit` wants a function or a signature, but got {function!r}")
        self.py_func, self.signatures, self.fast_math = literals.with_text(function), tuple(signatures), fast_math
        self.parameters = inspect.signature(function, follow_wrapped=False)
        self.__name__, self.__doc__ = function.__name__, function.__doc__

    def __call__(self, *args: Any, **named: Any) -> Any:
        name = self.py_func.__name__
        raise Error(
            f"`{name}` is a device function, which only a kernel can call", f"`{name}.py_func` is the Python function"
        )

    def __getitem__(self, configuration: Any) -> Any:
        raise Error(f"`{self.py_func.__name__}` is a device function", "to launch it, take away `device=True`")

    def __repr__(self) -> str:
        return f"<Numba device function {self.py_func.__name__}{self.parameters}>"


def is_installed() -> bool:
    """Whether `import numba.cuda` gives ours. The code that uses it was then written for Numba, and has its rules."""
    module = sys.modules.get("numba.cuda")
    return module is not None and vars(module).get("implementation") == IMPLEMENTATION


def import_numba() -> ModuleType:
    try:
        import numba
    except ImportError as error:
        message = f"Python kernels need Numba, which cannot be imported: {error}"
        raise CompileError(Diagnostic(message, help="run `%pip install numba`, and restart the kernel")) from None
    module: ModuleType = numba
    return module


def importer(cuda: Name) -> Callable[..., Any]:
    """An `__import__` for one source, so that `sys.modules` stays as it is."""
    numba = Numba(cuda)

    def import_(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        package, *below = name.split(".")
        if level or package != "numba":
            return builtins.__import__(name, globals, locals, fromlist, level)
        if below[:1] == ["cuda"]:
            return follow(cuda, ".".join(below[1:])) if fromlist else numba
        if not below:
            return numba
        import_numba()
        module = builtins.__import__(name, globals, locals, fromlist, level)
        return module if fromlist else numba

    return import_


def follow(root: Any, path: str) -> Any:
    for attribute in filter(None, path.split(".")):
        root = getattr(root, attribute)
    return root


def path_of(value: Any) -> str | None:
    """Where `value` is below `numba.cuda`, be it the stand-in's or one that the user imported elsewhere."""
    if isinstance(value, Name):
        return value._path
    if isinstance(value, ModuleType):
        package, _, path = f"{value.__name__}.".partition("numba.cuda.")
        return path.rstrip(".") if not package and not isinstance(value, Numba) else None
    origin = getattr(value, "__module__", None)
    if not isinstance(origin, str) or not origin.startswith("numba."):
        return None
    for prefix in ("", "random.", "libdevice.") if origin.startswith("numba.cuda") else ():
        module = sys.modules.get(f"numba.cuda.{prefix}".rstrip("."))
        if name := next((name for name, var in vars(module).items() if var is value), None) if module else None:
            return prefix + name
    return None
