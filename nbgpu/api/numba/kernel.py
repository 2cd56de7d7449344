"""A kernel that is a Python function. Like a template, it is compiled for the types that each call brings."""

from __future__ import annotations

import abc
import copy
import dataclasses
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from nbgpu.api.builds import BuildSet
from nbgpu.api.kernel import Kernel, Launcher
from nbgpu.api.numba import argument_types
from nbgpu.backends.device import Build, Device
from nbgpu.diagnostics import Span, plural
from nbgpu.errors import ArgumentError
from nbgpu.frontends.ctype import Parameter, Signature
from nbgpu.frontends.debuginfo import VOID
from nbgpu.frontends.numba import closure, instance, script
from nbgpu.frontends.numba.instance import Instance, Kind
from nbgpu.frontends.numba.standin import Jitted
from nbgpu.frontends.options import Options
from nbgpu.frontends.unit import Unit
from nbgpu.runtime.streams import Stream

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


class PythonBuildSet(BuildSet[Kernel], metaclass=abc.ABCMeta):
    """All of a Python source's module that its kernels need."""

    _variables: Mapping[str, Any]
    """The notebook's."""
    _instances: dict[str, Instance]

    def _register(self, instance: Instance) -> str:
        self._instances[key := f"{instance} #{len(self._instances)}"] = instance
        return key

    def _unit_for(self, options: Options, instance: str | None) -> Unit:
        return self._unit._replace(options=options, python=self._instances[instance or ""])

    @abc.abstractmethod
    def _with(self, options: Options) -> PythonBuildSet:
        """The source, run again with other options."""


class PythonKernel(Kernel):
    module: PythonBuildSet

    def __init__(self, module: PythonBuildSet, jitted: Jitted) -> None:
        super().__init__(module, jitted.py_func.__name__, module.options)
        self._jitted, self._shared = jitted, _Shared()
        if any(
            parameter.kind != parameter.POSITIONAL_OR_KEYWORD for parameter in jitted.parameters.parameters.values()
        ):
            raise ArgumentError(f"the kernel `{self.name}` has `*` or `/` among its parameters", "list them plainly")
        self._signatures: list[tuple[Kind, ...]] = []
        self._signatures += [self._counted(argument_types.of_signature(signature)) for signature in jitted.signatures]

    @property
    def py_func(self) -> Any:
        """The function under the decorator."""
        return self._jitted.py_func

    def forall(self, ntasks: int, tpb: int = 0, stream: Stream | None = None, sharedmem: int = 0) -> Launcher:
        """Numba's name for `over`."""
        return self.over(ntasks, block=tpb or None, shared_bytes=sharedmem, stream=stream)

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
        kernel._signatures = [self._counted(given)]
        kernel._compile_signatures()
        return kernel

    def asm(self, form: str = "ptx") -> str:
        """The kernel as "llvm" or "ptx", for the types of its signature, or else for those of its latest launch."""
        latest = self._shared.latest
        chosen = self._signatures[0] if self._signatures and latest not in self._signatures else latest
        if chosen is None:
            help = f'launch it first, or give them: `{self.name}.specialize("float32[:], int32").asm()`'
            raise ArgumentError(f"`{self.name}` has no code until it has its arguments' types", help)
        return self._compiled(chosen, lambda key: self._listing(self.module._unit_for(self._options, key), form))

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

    def _compile_signatures(self) -> list[tuple[Device, Build]]:
        """To fail early, as Numba does."""
        return [
            self._compiled(signature, lambda key: self.module._place(self._options, key))
            for signature in self._signatures
        ]

    def _choose(
        self, device: Device, args: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple[Build, Signature, Sequence[Any]]:
        try:
            bound = self._jitted.parameters.bind(*args, **named)
        except TypeError as error:
            counts = (
                f"takes {plural(len(self._jitted.parameters.parameters), 'argument')}, but got {len(args) + len(named)}"
            )
            raise ArgumentError(
                f"`{self.name}` {counts}: {error}", f"it is declared as `{self._declaration()}`"
            ) from None
        bound.apply_defaults()
        self._shared.latest = chosen = argument_types.choose(self.name, self._signatures, bound.arguments)
        build = self._compiled(chosen, lambda key: self.module._build(device, self._options, key))
        self._warn_of_changes()
        return build, build.kernels[0], instance.flatten(chosen, list(bound.arguments.values()))

    def _parameters(self, device: Device, args: Sequence[Any]) -> Sequence[Parameter]:
        return [Parameter(name, VOID) for name in self._jitted.parameters.parameters]

    def _compiled(self, chosen: tuple[Kind, ...], make: Callable[[str], T]) -> T:
        """`make` gets the module's key for the instance. Nothing is frozen if it fails."""
        shared = self._shared
        if chosen in shared.instances:
            return make(shared.instances[chosen])
        frozen = shared.frozen or closure.capture(self._jitted)
        arguments = dict(zip(self._jitted.parameters.parameters, chosen, strict=True))
        key = self.module._register(Instance(self.name, frozen, arguments, self._span(), closure.fingerprint(frozen)))
        made = make(key)
        if shared.frozen is None:
            outside = frozen.values.keys() - self.py_func.__globals__.keys() - self.module.options.defines.keys()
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
                warnings.warn(message, stacklevel=7)

    def _span(self) -> Span | None:
        code, places = self.py_func.__code__, script.Places(self.module._unit.source)
        for line in range(code.co_firstlineno, code.co_firstlineno + 10):  # The first line is the decorator's.
            span = places.span(code.co_filename, line)
            if span and (start := span.text.find(f"def {code.co_name}")) >= 0:
                return dataclasses.replace(span, column=start + len("def ") + 1, length=len(code.co_name))
        return places.span(code.co_filename, code.co_firstlineno)

    def __repr__(self) -> str:
        return f"<Numba kernel {self._declaration()}{f' on {device}' if (device := self._options.device) else ''}>"


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if isinstance(value, tuple) else isinstance(value, int | float | complex)
