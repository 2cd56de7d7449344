"""A kernel that is a Python function. Like a template, it is compiled for the types that each call brings."""

from __future__ import annotations

import abc
import copy
import dataclasses
from collections.abc import Callable, Mapping, Sequence, Set
from inspect import Parameter as Declared
from types import FunctionType
from typing import Any, TypeVar

from nbgpu.api.builds import BuildSet
from nbgpu.api.kernel import Kernel
from nbgpu.api.numba import argument_types, passing
from nbgpu.backends.device import Build, Device
from nbgpu.diagnostics import Index3, Span, plural
from nbgpu.errors import ArgumentError, warn_user
from nbgpu.frontends.ctype import Parameter, Signature, Template
from nbgpu.frontends.debuginfo import VOID
from nbgpu.frontends.numba import closure, script
from nbgpu.frontends.numba.instance import Instance, Kind
from nbgpu.frontends.numba.standin import Jitted
from nbgpu.frontends.options import Options
from nbgpu.frontends.unit import Unit

T = TypeVar("T")


@dataclasses.dataclass
class _Shared:
    """What the copies of one kernel have in common."""

    frozen: closure.Closure | None = None
    """Set by the first compile that succeeds."""
    instances: dict[tuple[Kind, ...], str] = dataclasses.field(default_factory=dict)
    latest: tuple[Kind, ...] | None = None
    watched: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The notebook's constants that it has frozen."""
    choices: dict[tuple[object, ...], tuple[tuple[Kind, ...], Build]] = dataclasses.field(default_factory=dict)
    """By the device, the options, the signatures and the kinds of a call."""
    grids: set[Index3] = dataclasses.field(default_factory=set)
    """Those that it has been launched with, and need no second warning."""


class PythonBuildSet(BuildSet[Kernel], metaclass=abc.ABCMeta):
    """All of a Python source's module that its kernels need."""

    _variables: Mapping[str, Any]
    """The notebook's."""
    _instances: dict[str, Instance]

    def _register(self, instance: Instance) -> str:
        self._instances[key := f"{instance} #{len(self._instances)}"] = instance
        return key

    def _unit_for(self, options: Options, instance: str | None) -> Unit:
        return self._unit._replace(options=options, python=self._instances[instance] if instance else None)

    def _read_outside(self, function: FunctionType, names: Set[str]) -> Set[str]:
        """Those of the names in a function that are among `_variables`."""
        return names - function.__globals__.keys() - self.options.defines.keys()

    @abc.abstractmethod
    def _with(self, options: Options) -> PythonBuildSet:
        """The source, run again with other options."""


class PythonKernel(Kernel):
    module: PythonBuildSet

    def __init__(
        self, module: PythonBuildSet, jitted: Jitted, max_threads: int | None = None, shown: FunctionType | None = None
    ) -> None:
        """`shown` is the user's function, if the kernel is one of ours around that."""
        self._shown = shown or jitted.py_func
        super().__init__(module, self._shown.__name__, module.options)
        self._jitted, self._shared, self._max_threads = jitted, _Shared(), max_threads
        self._names = tuple(jitted.parameters.parameters)
        kinds = {parameter.kind for parameter in jitted.parameters.parameters.values()}
        if kinds & {Declared.KEYWORD_ONLY, Declared.VAR_KEYWORD}:
            raise ArgumentError(
                f"the kernel `{self.name}` has parameters that only a name can give", "list them plainly"
            )
        self._count = -1 if Declared.VAR_POSITIONAL in kinds else len(self._names)
        """A call with so many arguments has them as they are needed."""
        self._signatures: tuple[tuple[Kind, ...], ...] = ()
        self._signatures += tuple(self._counted(argument_types.of_signature(given)) for given in jitted.signatures)

    @property
    def py_func(self) -> Any:
        """The function under the decorator."""
        return self._jitted.py_func

    def options(self, **changes: Any) -> Kernel:
        kernel = super().options(**changes)
        if kernel._options.defines == self._options.defines:
            return kernel
        again = self.module._with(kernel._options)[self.name]  # The source may work out other values from them.
        assert isinstance(again, PythonKernel)
        again._signatures = self._signatures
        return again

    def specialize(self, *args: Any, **named: Any) -> Kernel:
        """Fixes the arguments' types, each given as Numba's, as text, or as a value of that type."""
        if named:
            raise ArgumentError(f"`{self.name}` takes its types in order", "give constants with `options(defines=...)`")
        given = tuple(
            kind
            for number, argument in enumerate(args, 1)
            for kind in argument_types.of_example(f"#{number}", argument)
        )
        kernel = copy.copy(self)
        kernel._signatures = (self._counted(given),)
        kernel._compile_signatures()
        return kernel

    def asm(self, form: str = "ptx") -> str:
        """The kernel as "llvm" or "ptx", for the types of its signature, or else for those of its latest launch."""
        latest, declared = self._shared.latest, self._packed_signatures()
        chosen = declared[0] if declared and latest not in declared else latest
        if chosen is None:
            help = f'launch it first, or give them: `{self.name}.specialize("float32[:], int32").asm()`'
            raise ArgumentError(f"`{self.name}` has no code until it has its arguments' types", help)
        return self._asm(chosen, form)

    def _asm(self, chosen: tuple[Kind, ...], form: str) -> str:
        return self._compiled(chosen, lambda key: self._listing(self.module._unit_for(self._options, key), form))

    def _packed_signatures(self) -> list[tuple[Kind, ...]]:
        return [tuple(kind.packed() for kind in signature) for signature in self._signatures]

    def _counted(self, given: tuple[Kind, ...]) -> tuple[Kind, ...]:
        if len(given) != (count := len(self._jitted.parameters.parameters)):
            message = f"`{self.name}` has {plural(count, 'parameter')}, but got {plural(len(given), 'type')}"
            raise ArgumentError(message, f"it is declared as `{self._declaration()}`")
        return given

    def _declaration(self) -> str:
        names = list(self._jitted.parameters.parameters)
        rows = [
            ", ".join(f"{name}: {kind}" for name, kind in zip(names, signature, strict=True))
            for signature in self._signatures
        ]
        return "; ".join(f"{self.name}({row})" for row in rows or [", ".join(names)])

    def _as_template(self) -> Template:
        return Template(self.name, (), (), self._declaration())

    def _compile_signatures(self) -> list[tuple[Device, Build]]:
        """To fail early, as Numba does."""
        return [
            self._compiled(signature, lambda key: self.module._place(self._options, key))
            for signature in self._packed_signatures()
        ]

    def _choose(
        self, device: Device, args: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple[Build, Signature, Sequence[Any]]:
        if named or len(args) != self._count:
            args = self._in_order(args, named)
        words: list[Any] = []
        shared, has_strides = self._shared, device.is_engine
        found = tuple(
            [passing.add(words, name, value, has_strides) for name, value in zip(self._names, args, strict=True)]
        )
        key = device, self._options.build_key, self._signatures, found
        if (choice := shared.choices.get(key)) is None:
            chosen = argument_types.choose(
                self.name, self._signatures, found, dict(zip(self._names, args, strict=True))
            )
            build = self._compiled(chosen, lambda instance: self.module._build(device, self._options, instance))
            shared.choices[key] = choice = chosen, build
        shared.latest, build = choice
        parameters = build.kernels[0].parameters
        if len(words) != len(parameters):
            in_full = any(parameter.name.endswith(".meminfo") for parameter in parameters)
            wanted, given = (Kind(None, members=kinds) for kinds in (choice[0], found))
            words = list(passing.converted(wanted, given, iter(words), in_full))
        if shared.watched:
            self._warn_of_changes()
        return build, build.kernels[0], words

    def _in_order(self, args: Sequence[Any], named: Mapping[str, Any]) -> Sequence[Any]:
        try:
            bound = self._jitted.parameters.bind(*args, **named)
        except TypeError as error:
            counts = f"takes {plural(len(self._names), 'argument')}, but got {len(args) + len(named)}"
            raise ArgumentError(
                f"`{self.name}` {counts}: {error}", f"it is declared as `{self._declaration()}`"
            ) from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def _parameters(self, device: Device, args: Sequence[Any]) -> Sequence[Parameter]:
        return [Parameter(name, VOID) for name in self._jitted.parameters.parameters]

    def _compiled(self, chosen: tuple[Kind, ...], make: Callable[[str], T]) -> T:
        """`make` gets the module's key for the instance. Nothing is frozen if it fails."""
        shared = self._shared
        if chosen in shared.instances:
            return make(shared.instances[chosen])
        frozen = shared.frozen or closure.capture(self._jitted)
        arguments = dict(zip(self._jitted.parameters.parameters, chosen, strict=True))
        fingerprint = closure.fingerprint(frozen)
        key = self.module._register(
            Instance(self.name, frozen, arguments, self._span(), fingerprint, self._max_threads)
        )
        made = make(key)
        if shared.frozen is None:
            outside = self.module._read_outside(self.py_func, frozen.values.keys())
            shared.watched = {name: frozen.values[name] for name in outside if _is_plain(frozen.values[name])}
        shared.frozen, shared.instances[chosen] = frozen, key
        return made

    def _warn_of_changes(self) -> None:
        watched = self._shared.watched
        for name, old in list(watched.items()):
            new = self.module._variables.get(name, old)
            if new is not old and _is_plain(new) and repr(new) != repr(old):
                del watched[name]
                message = f"`{self.name}` was compiled with {name} = {old!r}; run its cell again to have {new!r}"
                warn_user(message)

    def _span(self) -> Span | None:
        code, places = self._shown.__code__, script.Places(self.module._unit.source)
        for line in range(code.co_firstlineno, code.co_firstlineno + 10):  # The first line is the decorator's.
            span = places.span(code.co_filename, line)
            if span and (start := span.text.find(f"def {code.co_name}")) >= 0:
                return dataclasses.replace(span, column=start + len("def ") + 1, length=len(code.co_name))
        return places.span(code.co_filename, code.co_firstlineno)

    def __repr__(self) -> str:
        return f"<Numba kernel {self._declaration()}{f' on {device}' if (device := self._options.device) else ''}>"


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if isinstance(value, tuple) else isinstance(value, int | float | complex)
