"""Finds, in the files of a port, the kernel that stands for a recorded one."""

from __future__ import annotations

import dataclasses
import itertools
import operator
import os
import re
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import NamedTuple

from nbgpu.backends.device import Buffer, Build, Device
from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.errors import CompileError, PortError
from nbgpu.frontends import languages, opencl_versions
from nbgpu.frontends.ctype import Signature, Symbol
from nbgpu.frontends.languages import TITLES
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.porting import driver
from nbgpu.porting.projects.survey import Project
from nbgpu.porting.result import Ported, PortedFile, Purpose
from nbgpu.programs import building, joining
from nbgpu.programs.recording import Code
from nbgpu.runtime.placement import build_for
from nbgpu.runtime.ported import PortedBuild


class NotInThePort(Exception):
    """Its text says which source."""


class Translation(NamedTuple):
    unit: Unit
    ported: Ported
    """How its kernels are called."""


Translator = Callable[[Unit], Translation]


def unchanged(unit: Unit) -> Translation:
    return Translation(unit, Ported(PortedFile("", ())))


def automatic(target: str, version: Sequence[str] = ()) -> Translator:
    """nbgpu's own port, with no work by hand. `version` is the `-cl-std` flag of one to OpenCL C."""

    def translate(unit: Unit) -> Translation:
        unit = driver.with_version(unit, version) if version and unit.language != "opencl" else unit
        ported = driver.port_unit(unit, target, Purpose(is_read=False))
        if manual := ported.obstacles:
            raise PortError(manual, TITLES[target])
        port = driver.as_unit(unit, target, ported)
        name = f"the port of {os.path.basename(unit.source.name or 'the source')}"
        return Translation(port._replace(source=dataclasses.replace(port.source, name=name)), ported)

    return translate


def from_files(project: Project, chosen: Sequence[str]) -> Translator:
    """`chosen` are the port's files that a compiler would be given. Each has the name of its original."""
    return _given(lambda unit: project.unit(_namesake(unit, project, chosen)))


def from_unit(port: Unit, original: Source | None) -> Translator:
    """It stands for any recorded file that has a kernel of the same name."""

    def find(unit: Unit) -> Unit:
        if (original and original.text == unit.source.text) or _kernel_names(unit) & _kernel_names(port):
            return port
        raise NotInThePort(f"the port has no kernel of {unit.source.name or 'its source'}")

    return _given(find)


def _given(find: Callable[[Unit], Unit]) -> Translator:
    def translate(unit: Unit) -> Translation:
        port = find(unit)
        language = port.language or unit.language
        flags = driver.flags_for(unit, language)
        if language == "opencl" != unit.language:
            needed = ["-cl-std=CL3.0"] * port.mentions(r"\b(sub|work)_group_")  # A saved file has no flags.
            flags += opencl_versions.named([*needed, *port.options.flags])
        defines = [f"-D{macro.replace(' ', '=', 1)}" for macro in unit.options.split_macros()[1]]
        options = unit.options.changed(defines=port.options.defines, flags=[*flags, *defines])
        options = options.changed(include_dirs=(*port.options.include_dirs, *unit.options.include_dirs))
        options = options.changed(arch=None) if language != unit.language else options
        # What was ported by hand is called as nbgpu's own port would be.
        has_other_parameters = "opencl" in (language, unit.language) and language != unit.language
        ported = driver.port_unit(unit, language, Purpose()) if has_other_parameters else unchanged(unit).ported
        return Translation(port._replace(language=language, options=options), ported)

    return translate


def _namesake(unit: Unit, project: Project, chosen: Sequence[str]) -> str:
    """Of several, one in another language than the original's, and then that in the folders most alike."""
    path = PurePath(unit.source.folder, PurePath(unit.source.name or "").name)
    path = PurePath(unit.source.folder, unit.source.name or "") if unit.language == "opencl" else path
    found = [own for own in chosen if re.fullmatch(f"{re.escape(path.stem)}(_port)*", PurePath(own).stem)]
    if not (found and unit.source.name) or unit.source.first_line != 1:
        raise NotInThePort(f"{unit.source.name or 'its source'} is no file of the port")

    def likeness(own: str) -> tuple[bool, int]:
        folders = map(operator.eq, reversed(PurePath(own).parent.parts), reversed(path.parent.parts))
        return project.unit(own).language not in ("", unit.language), sum(itertools.takewhile(bool, folders))

    return max(found, key=likeness)


class Twin(PortedBuild):
    """A port whose text is given, called as its original was. Its errors have the port's own lines."""

    def __init__(self, device: Device, code: Code, kernel: Signature | None, translate: Translator) -> None:
        """With `kernel` it is made for that instance of a template alone."""
        self._device, self._twins, self._buffers, self._first_values = device, {}, {}, {}
        self.kernels, self.symbols = [kernel] if kernel else code.kernels, code.symbols
        self.unit = code.unit._replace(instance=kernel and kernel.name)
        translations = {name: translate(unit) for name, unit in code.files.items()}
        self.port, self._ported = next(iter(translations.values()))
        self.target = self.port.language
        if len(translations) > 1:
            self.port = self._joined({name: building.for_device(unit) for name, (unit, _) in translations.items()})
        elif kernel and self.target != "opencl":
            self.port = self.port._replace(instance=driver.instance_in(self.target, kernel.name))
        elif device.is_engine and self.target != "opencl":
            self.port = building.for_device(self.port)
        self.inner: Build = build_for(device, self.port)

    def _joined(self, units: dict[str, Unit]) -> Unit:
        can_link = self._device.is_engine and self.target != "opencl"
        if joined := can_link and joining.join(units, self._device.warp_size):
            return joined
        message = "its device code is linked from several files, which only CUDA and HIP on a cpu device can be"
        raise CompileError(Diagnostic(message, help="define its device functions in headers"))

    def require(self, kernel: Signature) -> None:
        """Raises CompileError unless the port has it, with parameters that are laid out alike."""
        twin, calling = self._twin(kernel)
        if len(twin.parameters) != len(calling.arguments):
            message = (
                f"`{twin.name}` has {len(twin.parameters)} parameters in the port, and not {len(calling.arguments)}"
            )
            raise CompileError(Diagnostic(message, twin.span, help="keep the parameters that nbgpu's port has"))
        self._check_layout(kernel, twin, calling)

    def symbol(self, symbol: Symbol) -> Buffer:
        """Files that are linked may each have one of that name."""
        own = next((other for other in self.inner.symbols if other.symbol == symbol.symbol), None)
        return self.inner.symbol(own) if own else super().symbol(symbol)

    @property
    def constants(self) -> frozenset[str]:
        """The original's variables that the port keeps at their initial values."""
        return self._ported.fixed

    def _span(self, span: Span | None) -> Span | None:
        return span

    def _unfix(self) -> None:
        """It stays the text that it is."""


def _kernel_names(unit: Unit) -> set[str]:
    return {name for source in (unit.source, *unit.headers.values()) for name in languages.kernel_names(source.code)}
