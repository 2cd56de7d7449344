"""`nbgpu.port`, and the port that it gives."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from nbgpu.api import deduction, port_view
from nbgpu.api.kernel import Kernel
from nbgpu.api.module import Module
from nbgpu.api.port_view import PortDiff
from nbgpu.backends.device import Build, Device
from nbgpu.diagnostics import Note
from nbgpu.display.markup import Html
from nbgpu.display.view import View
from nbgpu.errors import ArgumentError, PortError
from nbgpu.frontends import includes, languages
from nbgpu.frontends.ctype import Template
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source, source_of
from nbgpu.frontends.unit import Unit
from nbgpu.porting import driver
from nbgpu.porting.result import Purpose
from nbgpu.runtime import context
from nbgpu.runtime.placement import build_for
from nbgpu.runtime.ported import PortedBuild

LANGUAGES = ("cuda", "hip", "opencl")


class Port(View):
    """A source in another language, with notes on the lines of the original. It is true if no note is manual."""

    def __init__(self, unit: Unit, to: str, earlier: PortedModule | None = None, kernel: Kernel | None = None) -> None:
        if not isinstance(to, str) or to.lower() not in LANGUAGES:
            raise ArgumentError(f"there is no porting to {to!r}", f"the targets are {', '.join(LANGUAGES)}")
        if unit.language not in LANGUAGES:
            raise ArgumentError(f"a {languages.TITLES[unit.language]} kernel cannot be ported", "only C kernels can")
        if unit.language != "opencl" and any(flag.startswith("-cl-std") for flag in unit.options.flags):
            help = "leave it out: a port to OpenCL C is in version 1.2, which the later ones compile too"
            raise ArgumentError("`-cl-std` names the version of a source in OpenCL C, and not that of a port", help)
        self.lang = to.lower()
        self.original, self.original_lang = unit.source.original, unit.language
        self._unit, self._earlier, self._kernel = unit, earlier, kernel
        device = context.find_device(unit.options.device) if self.lang == "opencl" else None
        self._ported = driver.port_unit(unit, self.lang, Purpose(device is None or device.has_doubles))
        self.source: str = self._ported.source.text
        self.notes: list[Note] = list(self._ported.notes)
        self.headers = {
            str(unit.headers[path].name): file.text
            for path, file in self._ported.headers.items()
            if file.text != unit.headers[path].text
        }
        """The texts of the user's headers that changed, by name. A port to or from OpenCL C has them written in."""

    @property
    def ok(self) -> bool:
        """Whether all of it was translated. Only running both, as `nbgpu.compare` does, shows that they agree."""
        return not any(note.level == "manual" for note in self.notes)

    def __bool__(self) -> bool:
        return self.ok

    def compile(self, **options: Any) -> Module:
        """A module whose kernels are called as the original's are. It takes the options of `nbgpu.compile`."""
        if not self.ok:
            raise PortError((note for note in self.notes if note.level == "manual"), languages.TITLES[self.lang])
        module = PortedModule(self, self._unit.options.changed(**options))
        if self._kernel:
            module[self._kernel.name]._template_arguments = self._kernel._template_arguments
        return module

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each note."""
        return [note.row for note in self.notes]

    @property
    def _diff(self) -> PortDiff:
        return PortDiff(self._unit, self.lang, self._ported.source, self.notes, list(self.headers))

    def _text(self, coloured: bool = False) -> str:
        return port_view.text(self._diff, coloured)

    def _html(self) -> Html:
        return port_view.html(self._diff)


class PortedModule(Module):
    """It keeps the original as its unit, and ports that for each device and template instance."""

    def __init__(self, port: Port, options: Options) -> None:
        first = port._earlier._unit if port._earlier else port._unit
        self._port = port
        self._route: tuple[str, ...] = (*(port._earlier._route if port._earlier else ()), port.lang)
        if port._earlier:
            options = options.changed(defines={**first.options.defines, **options.defines})
        super().__init__(first.source, first.language, options)
        self.lang, self.source = port.lang, port.source

    def _build_on(self, device: Device, unit: Unit) -> Build:
        def build(unit: Unit, route: tuple[str, ...]) -> Build:
            if not route or route[0] == unit.language:
                return build(unit, route[1:]) if route else build_for(device, unit)
            return PortedBuild(device, unit, route[0], lambda inner: build(inner, route[1:]))

        return build(unit, self._route)

    def _as_compiled(self, options: Options, instance: str | None) -> Unit:
        unit = self._unit_for(options, instance)
        for target in self._route:
            unit = driver.as_unit(unit, target, driver.port_unit(unit, target, Purpose()))
        return unit


def port(
    source: str | bytes | os.PathLike[str] | Kernel | Module,
    to: str,
    lang: str | None = None,
    *,
    defines: Mapping[str, Any] | None = None,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    flags: Iterable[str] = (),
) -> Port:
    """Rewrites CUDA, HIP or OpenCL C in the language `to`. A kernel stands for the whole of its source."""
    given = Options().changed(defines=defines, include_dirs=include_dirs, flags=flags)
    if not isinstance(source, Kernel | Module):
        return of_source(source_of(source, "port"), to, lang, given)
    kernel = source if isinstance(source, Kernel) else None
    module, options = (source.module, source._options) if isinstance(source, Kernel) else (source, source.options)
    options = options.changed(
        defines={**options.defines, **given.defines},
        include_dirs=(*options.include_dirs, *given.include_dirs),
        flags=(*options.flags, *given.flags),
    )
    if not options.arch and isinstance(module, Module) and module._unit.language == module.lang == "cuda":
        options = options.changed(arch=module.arch if module._device.is_engine else None)
    instance = None
    if kernel and kernel._template_arguments:
        template = next(overload for overload in module._declared[kernel.name] if isinstance(overload, Template))
        instance = deduction.instance(template, *kernel._template_arguments, None)
    return Port(
        module._as_compiled(options, instance), to, module if isinstance(module, PortedModule) else None, kernel
    )


def of_source(source: Source, to: str, lang: str | None, options: Options) -> Port:
    headers = includes.local_headers(source, options.include_dirs)
    return Port(Unit(source, headers, languages.choose(source, lang, headers.values()), options), to)
