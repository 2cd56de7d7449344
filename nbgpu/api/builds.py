"""The builds of one source, for each device, set of options and template instance, made on need."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from nbgpu.api.symbols import Symbols
from nbgpu.backends.device import Build, Device
from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError, UnknownName
from nbgpu.frontends import includes
from nbgpu.frontends.ctype import Signature, Template
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.runtime import activity, context, placement

K = TypeVar("K")


class BuildSet(Generic[K]):
    """All of a module that its kernels need."""

    kernels: Mapping[str, K]
    symbols: Symbols
    warnings: list[Diagnostic]
    _declared: dict[str, list[Signature | Template]]
    """Each name's overloads."""

    def __init__(self, source: Source, headers: Mapping[str, Source], lang: str, options: Options) -> None:
        self.lang = lang
        self.source = source.original
        self.options = options.changed(device=options.device and context.find_device(options.device).id)
        self._unit = Unit(source, headers, self.lang, self.options)
        self._builds: dict[tuple[object, ...], Build] = {}
        self._refusals: dict[tuple[object, ...], list[Diagnostic]] = {}
        self._told: set[str] = set()
        self._outdated: set[str] = set()
        """Kernels whose cell has since failed to compile."""
        self._bound_as: dict[str, str] = {}
        """What its cell has bound each kernel as, if not by its own name."""
        self._exact_launches: bool | None = None
        """For a port in a cell of its own, whether `.over` gives its original exactly the threads asked for."""

    def _place(self, options: Options, instance: str | None) -> tuple[Device, Build]:
        def build_for(device: Device) -> tuple[Device, Build]:
            return device, self._build(device, options, instance)

        return placement.attempt(build_for, options.device, "This source", self._told, options.arch)

    def _build(self, device: Device, options: Options, instance: str | None) -> Build:
        key = device, options.build_key, instance
        if (build := self._builds.get(key)) is not None:
            return build
        if key in self._refusals:
            raise CompileError(self._refusals[key])
        try:
            return self._builds.setdefault(key, self._compile(device, self._unit_for(options, instance)))
        except CompileError as error:
            if not device.is_engine:  # Or each launch that goes on to `cpu` would compile it again.
                self._refusals[key] = error.diagnostics
            raise

    def _compile(self, device: Device, unit: Unit) -> Build:
        start = activity.now()
        build = self._build_on(device, unit)
        build.unreported_seconds = seconds = activity.now() - start
        declared: list[Signature | Template] = [*build.kernels, *build.templates]
        name = ", ".join(list(dict.fromkeys(kernel.name for kernel in declared))[:3]) or "no kernel"
        context.current().log.record(
            activity.Record("compile", name, self.lang, device.id, device.kind == "cpu", start, seconds)
        )
        return build

    def _build_on(self, device: Device, unit: Unit) -> Build:
        return placement.build_for(device, unit)

    def _as_compiled(self, options: Options, instance: str | None) -> Unit:
        """In the language `lang`, which for a compiled port is not that of its unit."""
        return self._unit_for(options, instance)

    def _unit_for(self, options: Options, instance: str | None) -> Unit:
        unit = self._unit._replace(options=options, instance=instance)
        if options.include_dirs == self.options.include_dirs:
            return unit
        return unit._replace(headers=includes.local_headers(unit.source, options.include_dirs))

    def __getitem__(self, name: str) -> K:
        """A kernel by name. Its namespaces can be left out if no other has that name."""
        if name in self.kernels:
            return self.kernels[name]
        matches = [kernel for full, kernel in self.kernels.items() if full.endswith(f"::{name}")]
        if len(matches) != 1:
            help = f"its kernels are {', '.join(self.kernels)}" if self.kernels else "it has no kernels at all"
            raise UnknownName(f"the module has {'more than one' if matches else 'no'} kernel {name!r}", help)
        return matches[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self.kernels)
