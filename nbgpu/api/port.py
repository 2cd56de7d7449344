"""The port of one source, and the module that it compiles to."""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from nbgpu.api import port_view, saving
from nbgpu.api.kernel import Kernel
from nbgpu.api.module import Module
from nbgpu.api.port_view import PortDiff
from nbgpu.backends.device import Build, Device
from nbgpu.diagnostics import Note
from nbgpu.display.markup import Html
from nbgpu.display.view import View
from nbgpu.errors import ArgumentError, PortError
from nbgpu.frontends import includes, languages, opencl_versions
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.porting import driver, edits
from nbgpu.porting.result import Purpose
from nbgpu.runtime import context
from nbgpu.runtime.placement import build_for
from nbgpu.runtime.ported import PortedBuild, initial_value

LANGUAGES = ("cuda", "hip", "opencl")


def checked_language(name: object) -> str:
    if not isinstance(name, str) or name.lower() not in LANGUAGES:
        raise ArgumentError(f"there is no porting to {name!r}", f"the targets are {', '.join(LANGUAGES)}")
    return name.lower()


def check_version(options: Options, original: str, target: str) -> None:
    for flag in opencl_versions.named(options.flags) if original != "opencl" else ():
        if target != "opencl":
            raise ArgumentError("`-cl-std` names a version of OpenCL C, and neither side is in that", "leave it out")
        if flag.removeprefix("-cl-std=").upper() not in opencl_versions.NAMES[2:]:
            help = f"the versions are {', '.join(opencl_versions.NAMES[2:])}"
            raise ArgumentError(f"there is no porting for `{flag}`", help)


class Port(View):
    """A source in another language, with notes on the lines of the original. It is true if no note is manual."""

    def __init__(self, unit: Unit, to: str, earlier: PortedModule | None = None, kernel: Kernel | None = None) -> None:
        self.lang = checked_language(to)
        if unit.language not in LANGUAGES:
            raise ArgumentError(f"a {languages.TITLES[unit.language]} kernel cannot be ported", "only C kernels can")
        check_version(unit.options, unit.language, self.lang)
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

    @functools.cached_property
    def files(self) -> dict[str, str]:
        """What `save` writes, by name: the port, and the headers that changed."""
        stem = Path(self._unit.source.name or "kernel").stem
        named = {_below(name): text for name, text in self.headers.items()}
        return {f"{stem}{languages.LANGUAGES[self.lang].extension}": self.source, **named}

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes `files` there. It replaces none that differs, unless asked to, and never the original."""
        self._write({Path(folder).expanduser() / name: text for name, text in self.files.items()}, overwrite)

    def _write(self, texts: Mapping[Path, str], overwrite: bool) -> None:
        source = self._unit.source
        originals = [
            *self._unit.headers,
            *([os.path.join(source.folder, Path(source.name).name)] if source.name else []),
        ]
        saving.write({path: text.encode() for path, text in texts.items()}, map(Path, originals), overwrite)

    def _as_it_is(self) -> Unit:
        """With the changes that have been made to `source`, `headers` or `files` since."""
        unit = driver.as_unit(self._unit, self.lang, self._ported)
        (name, text), *_ = self.files.items()

        def newest(first: str, *texts: str | None) -> str:
            return next((text for text in texts if text not in (None, first)), None) or first

        headers = {
            path: dataclasses.replace(
                own, original=newest(own.text, self.files.get(_below(str(own.name))), self.headers.get(str(own.name)))
            )
            for path, own in unit.headers.items()
        }
        source = dataclasses.replace(
            unit.source, original=newest(self._ported.source.text, text, self.source), name=name
        )
        return unit._replace(source=source, headers=headers)

    def compile(self, **options: Any) -> Module:
        """A module whose kernels are called as the original's are. It takes the options of `nbgpu.compile`."""
        if not self.ok:
            raise PortError((note for note in self.notes if note.level == "manual"), languages.TITLES[self.lang])
        module = PortedModule(self, self._unit.options.changed(**options))
        if self._kernel:
            module[self._kernel.name]._template_arguments = self._kernel._template_arguments
        return module

    def host_programs(self) -> dict[str, str]:
        """For a port to or from OpenCL C: its own file, and programs that launch each kernel once, by file name."""
        from nbgpu.porting.starters import writing

        require_opencl(self)
        if not self.ok:
            raise PortError((note for note in self.notes if note.level == "manual"), languages.TITLES[self.lang])
        unit = self._unit
        return writing.host_programs(unit, self.lang, self._ported, lambda each: initial_value(unit, each).tobytes())

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each note."""
        return [note.row for note in self.notes]

    @property
    def _diff(self) -> PortDiff:
        return PortDiff(self._unit, self.lang, self._ported.source, self.notes, list(self.headers))

    @property
    def _diffs(self) -> Iterator[tuple[str, PortDiff]]:
        """For a report, by the file's name."""
        source, diff = self._as_it_is().source, self._diff
        is_edited = source.text != diff.ported.text
        yield (
            str(source.name),
            diff._replace(ported=edits.aligned(self._unit.source, source.text)) if is_edited else diff,
        )
        for path, file in self._ported.headers.items():
            if (header := self._unit.headers[path]).name in self.headers:
                notes = [note for note in self.notes if note.file == header.name]
                yield str(header.name), PortDiff(self._unit._replace(source=header), self.lang, file, notes, [])

    @property
    def _title(self) -> tuple[str, str]:
        return port_view.title(self._diff), port_view.summary(self.notes)

    def _text(self, coloured: bool = False) -> str:
        return port_view.text(self._diff, coloured)

    def _html(self) -> Html:
        return port_view.html(self._diff)


def require_opencl(port: Port) -> None:
    if (port.lang == "opencl") == (port.original_lang == "opencl"):
        help = "between CUDA and HIP, your own host code is ported with the kernels"
        raise ArgumentError("host programs are written only for a port to or from OpenCL C", help)


def _below(name: str) -> str:
    """A header's name within the port's folder."""
    return Path(name).name if os.path.isabs(name) or ".." in Path(name).parts else name


class _Step(NamedTuple):
    """One port in a chain of them."""

    target: str
    version: list[str]
    """The `-cl-std` flag that it was made with, for whichever side is in OpenCL C."""

    def start(self, unit: Unit) -> Unit:
        return driver.with_version(unit, self.version) if self.version else unit


class PortedModule(Module):
    """It keeps the original as its unit, and ports that for each device and template instance."""

    def __init__(self, port: Port, options: Options) -> None:
        first = port._earlier._unit if port._earlier else port._unit
        self._port = port
        step = _Step(port.lang, opencl_versions.named(port._unit.options.flags))
        self._route: tuple[_Step, ...] = (*(port._earlier._route if port._earlier else ()), step)
        if port._earlier:
            options = options.changed(defines={**first.options.defines, **options.defines})
        super().__init__(first.source, first.language, options)
        self.lang, self.source = port.lang, port.source

    def _build_on(self, device: Device, unit: Unit) -> Build:
        def build(unit: Unit, route: tuple[_Step, ...]) -> Build:
            if not route or route[0].target == unit.language:
                return build(unit, route[1:]) if route else build_for(device, unit)
            return PortedBuild(device, route[0].start(unit), route[0].target, lambda inner: build(inner, route[1:]))

        return build(unit, self._route)

    def _as_compiled(self, options: Options, instance: str | None) -> Unit:
        unit = self._unit_for(options, instance)
        for step in self._route:
            unit = step.start(unit)
            unit = driver.as_unit(unit, step.target, driver.port_unit(unit, step.target, Purpose()))
        return unit


def of_source(source: Source, to: str, lang: str | None, options: Options) -> Port:
    return Port(unit_of(source, lang, options), to)


def unit_of(source: Source, lang: str | None, options: Options) -> Unit:
    headers = includes.local_headers(source, options.include_dirs)
    return Unit(source, headers, languages.choose(source, lang, headers.values()), options)
