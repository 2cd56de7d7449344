"""A kernel with all that it refers to, frozen as Numba freezes it: at its first compile.

A target makes new functions from this, so the user's own functions and modules are never changed.
"""

from __future__ import annotations

import dis
import hashlib
import linecache
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from nbgpu.frontends.numba import script, standin

_STABLE_LIBRARIES = ("builtins", "math", "cmath", "_operator", "numpy")


class Builtin(NamedTuple):
    """Something of `numba.cuda`, by its path."""

    path: str


@dataclass(eq=False)
class Resident:
    """An array on the device. Its address is frozen, and its elements are not."""

    owner: Any
    interface: dict[str, Any]


@dataclass(eq=False)
class Members:
    """The part of a module that a function may use."""

    name: str
    values: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Closure:
    function: FunctionType
    signatures: tuple[Any, ...] = ()
    fast_math: bool = False
    values: dict[str, Any] = field(default_factory=dict)
    """Its global and enclosed variables. One that is not defined is left out."""


def capture(jitted: standin.Jitted) -> Closure:
    closure: Closure = _ClosureReader().value(jitted, frozenset())
    return closure


class _ClosureReader:
    def __init__(self) -> None:
        self._seen: dict[object, Any] = {}

    def value(self, value: Any, attributes: frozenset[str]) -> Any:
        value = getattr(value, "_jitted", value) if type(value).__module__.startswith("nbgpu.") else value
        if (path := standin.path_of(value)) is not None:
            return Builtin(path)
        if isinstance(value, standin.Jitted):
            return self._function(value.py_func, value.signatures, value.fast_math)
        if type(value).__module__.startswith("numba.") and isinstance(getattr(value, "py_func", None), FunctionType):
            return self._function(value.py_func, (), False)  # Under the real `cuda.jit`, or `njit`.
        if isinstance(value, ModuleType):
            return self._module(value, attributes)
        if isinstance(interface := getattr(value, "__cuda_array_interface__", None), dict):
            return Resident(value, interface)
        return np.array(value, order="C") if isinstance(value, np.ndarray) else value

    def _function(self, function: FunctionType, signatures: tuple[Any, ...], fast_math: bool) -> Closure:
        key = function, signatures
        if key not in self._seen:
            self._seen[key] = closure = Closure(function, signatures, fast_math)
            attributes = frozenset(name for code in _codes(function.__code__) for name in code.co_names)
            closure.values = {name: self.value(variable, attributes) for name, variable in variables(function).items()}
        found: Closure = self._seen[key]
        return found

    def _module(self, module: ModuleType, attributes: frozenset[str]) -> Members:
        key = module, attributes
        if key not in self._seen:
            self._seen[key] = members = Members(module.__name__)
            known = dict(vars(standin.import_numba() if module.__name__ == "numba" else module))
            if module.__name__ == "numba":
                known["cuda"] = standin.Name("", {})
            members.values = {name: self.value(known[name], attributes) for name in sorted(attributes & known.keys())}
        found: Members = self._seen[key]
        return found


def variables(function: FunctionType) -> dict[str, Any]:
    """What the names that `function` does not bind itself stand for, as of now."""
    found = {}
    for code in _codes(function.__code__):
        for name in (
            instruction.argval for instruction in dis.get_instructions(code) if instruction.opname == "LOAD_GLOBAL"
        ):
            try:
                found[name] = function.__globals__[name] if name in function.__globals__ else _outer(function)[name]
            except KeyError:
                continue
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            found[name] = cell.cell_contents
        except ValueError:
            continue
    return found


def _outer(function: FunctionType) -> Mapping[str, Any]:
    outer: Mapping[str, Any] = getattr(function, "__builtins__", {})
    return outer


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


class Rebuilder:
    """Makes functions for one target, given its meaning of a path, its decorator, and its own version of a value.

    `declare` compiles a decorated function for its signatures.
    """

    def __init__(
        self,
        builtin: Callable[[str], Any],
        jit: Callable[[FunctionType], Any],
        declare: Callable[[Any, tuple[Any, ...]], None],
        replace: Callable[[Any], Any] = lambda value: value.owner if isinstance(value, Resident) else value,
    ) -> None:
        self._builtin, self._jit, self._declare, self._replace = builtin, jit, declare, replace
        self._made: dict[Closure | Members, Any] = {}
        self.functions: list[FunctionType] = []

    def function(self, closure: Closure) -> FunctionType:
        """The function with no decorator."""
        function = self._empty(closure)
        self._fill(function, closure)
        return function

    def value(self, value: Any) -> Any:
        if isinstance(value, Builtin):
            return self._builtin(value.path)
        if not isinstance(value, Closure | Members):
            return self._replace(value)
        if value in self._made:
            return self._made[value]
        if isinstance(value, Members):
            self._made[value] = module = ModuleType(value.name)
            vars(module).update((name, self.value(member)) for name, member in value.values.items())
            return module
        function = self._empty(value)
        self._made[value] = made = self._jit(function)  # First, so that it can call itself.
        self._fill(function, value)
        if value.signatures:
            self._declare(made, value.signatures)
        return self._made[value]

    def _empty(self, closure: Closure) -> FunctionType:
        old = closure.function
        cells = tuple(CellType() for _ in old.__code__.co_freevars)
        self.functions.append(FunctionType(old.__code__, {"__name__": __name__}, old.__name__, old.__defaults__, cells))
        return self.functions[-1]

    def _fill(self, function: FunctionType, closure: Closure) -> None:
        values = {name: self.value(value) for name, value in closure.values.items()}
        function.__globals__.update(values)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            if name in values:
                cell.cell_contents = values[name]


class _Unknown(Exception):
    """A value whose effect on the code cannot be told from here."""


def fingerprint(closure: Closure) -> str | None:
    """Differs whenever the compiled code may. None if that cannot be promised."""
    try:
        return hashlib.sha256(ascii((sys.version, _describe(closure, []))).encode()).hexdigest()
    except _Unknown:
        return None


def _whereabouts(code: CodeType) -> object:
    """All that a message would show of it. A cell's own name is another each time that Jupyter starts."""
    file, last = code.co_filename, max((line or 0 for _, _, line in code.co_lines()), default=0)
    name = file if file.startswith("<kernel ") else script.path_of(file)
    return name, linecache.getlines(file)[code.co_firstlineno - 1 : last]


def _describe(value: Any, seen: list[object]) -> object:
    kind = type(value)
    if value is None or value is ... or kind in (bool, int, float, complex, str, bytes, slice, Builtin):
        return repr(value)
    if kind in (tuple, frozenset):
        return kind.__name__, [_describe(member, seen) for member in value]
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return kind.__name__, repr(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, CodeType):
        places = _whereabouts(value), value.co_firstlineno, value.co_linetable
        names = value.co_name, value.co_names, value.co_varnames, value.co_freevars, value.co_argcount
        return value.co_code, places, names, _describe(value.co_consts, seen)
    if isinstance(value, Closure | Members):
        if value in seen:
            return seen.index(value)
        seen.append(value)
        values = [(name, _describe(member, seen)) for name, member in value.values.items()]
        if isinstance(value, Members):
            return values
        function = value.function
        own = _describe((function.__code__, function.__defaults__), seen)
        return own, list(map(str, value.signatures)), value.fast_math, values
    is_numba_number = kind.__module__.startswith("numba.") and kind.__name__ in (
        "Integer",
        "Float",
        "Complex",
        "Boolean",
    )
    if isinstance(value, np.dtype | np.ufunc) or is_numba_number:
        return kind.__name__, repr(value)
    if isinstance(value, type | BuiltinFunctionType) and value.__module__ in _STABLE_LIBRARIES:
        return value.__module__, value.__qualname__
    raise _Unknown
