"""Compiles a source for the architecture that was given, or else for the oldest that has all that it uses."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence

from nbgpu.diagnostics import Diagnostic, format_bytes
from nbgpu.engine import library_kernels, pipeline
from nbgpu.engine.program import Program
from nbgpu.errors import CompileError
from nbgpu.frontends import architectures, gaps, registry
from nbgpu.frontends.architectures import Architecture
from nbgpu.frontends.cuda import guards, vendor_rules
from nbgpu.frontends.protocol import Need, Translation
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import native

# Before sm_80 libcu++ copies at once, and then no missing wait can be found.
_COPIES_ASYNCHRONOUSLY = r"\bcuda::memcpy_async\b"
_AMD_MACROS = r"\b__(gfx|GFX)\w+__\b"
_DOES_NOTHING = "does nothing on {}, as an `#if` leaves its work out"
_OPTS_IN = "cudaFuncAttributeMaxDynamicSharedMemorySize"


def compile_unit(unit: Unit, warp_size: int, target: native.Target) -> tuple[Program, list[str]]:
    """The program with no library yet, and the files that it depends on besides those in the unit."""
    choices = architectures.candidates(unit.options.arch, unit.language, warp_size)
    if unit.language == "cuda":
        program, files = _Search(unit, warp_size, target, choices).program()
    elif unit.language == "hip":
        program, files = _for_amd(unit, warp_size, target, choices[0])
    else:
        program, files = pipeline.compile_unit(unit, warp_size, target)
        _check_sub_groups(program, unit, warp_size)
    _check_shared_memory(program, choices[0].plain_shared if choices else architectures.PLAIN_SHARED)
    is_plain = program.arch in ("", architectures.OLDEST.name) and not architectures.given(unit.options.arch, "cuda")
    return program._replace(opts_in=not is_plain or unit.mentions(_OPTS_IN)), files


def _check_sub_groups(program: Program, unit: Unit, warp_size: int) -> None:
    for kernel in program.kernels if unit.depends_on_warp_size else ():
        if kernel.required_warp not in (None, warp_size):
            message = f"`{kernel.name}` asks for sub-groups of {kernel.required_warp}, and here they have {warp_size}"
            help = "they have 32 on `cpu` and 64 on `cpu:wave64`; drop the attribute, and use `get_sub_group_size()`"
            raise CompileError(Diagnostic(message, kernel.span, help=help))


def _for_amd(unit: Unit, warp_size: int, target: native.Target, chosen: Architecture) -> tuple[Program, list[str]]:
    """With none given, code for the one that fits the wavefront is used only if all of it can run here."""

    def compile(unit: Unit) -> tuple[Program, list[str]]:
        translation = registry.translate(unit, warp_size)
        program, files = pipeline.compile_translation(unit, translation, target)
        hollow = guards.hollow_functions(unit, translation) if unit.mentions(_AMD_MACROS) else {}
        help = "it may be written for another of AMD's architectures; `--arch` names one"
        return _told_of(hollow, program._replace(arch=chosen.name), help), files

    if unit.mentions(_AMD_MACROS) and not architectures.given(unit.options.arch, "hip"):
        with contextlib.suppress(CompileError):
            program, files = compile(_with_arch(unit, chosen))
            if not gaps.device_causes(program.warnings):
                return program, files
    return compile(unit)


def _with_arch(unit: Unit, architecture: Architecture) -> Unit:
    return unit._replace(options=dataclasses.replace(unit.options, arch=architecture.name))


def _told_of(hollow: Mapping[str, guards.Hollow], program: Program, help: str) -> Program:
    """One that complains by itself needs no warning."""
    warnings = [
        Diagnostic(f"`{name}` {_DOES_NOTHING.format(program.arch)}", span, "warning", help, code="architecture")
        for name, (effect, span) in hollow.items()
        if span and effect == guards.Effect.NONE
    ]
    return program._replace(warnings=[*program.warnings, *warnings])


def _check_shared_memory(program: Program, limit: int) -> None:
    for kernel in program.launchable:
        if (total := program.entries[kernel.symbol].static_shared) > limit:
            message = (
                f"`{kernel.name}` declares {total} bytes of shared memory, "
                f"and a block's limit is {limit} ({format_bytes(limit)})"
            )
            fits = program.language == "cuda" and architectures.oldest_with(shared_bytes=total)
            other = f"; or an `extern __shared__` array, which may be as large on {fits.name}" if fits else ""
            raise CompileError(Diagnostic(message, kernel.span, help=f"use smaller tiles{other}"))


class _Search:
    def __init__(self, unit: Unit, warp_size: int, target: native.Target, choices: Sequence[Architecture]) -> None:
        self._unit, self._warp_size, self._target, self._choices = unit, warp_size, target, choices
        self._thresholds = [level for level in guards.thresholds(unit) if level > choices[0].level]

    def program(self) -> tuple[Program, list[str]]:
        oldest = self._choices[0]
        if self._unit.mentions(_COPIES_ASYNCHRONOUSLY):
            oldest = self._oldest_choice(80) or oldest
        try:
            chosen, translation = self._translate(oldest)
        except CompileError:  # Perhaps an `#error`, or a function that only a newer one has.
            for newer in self._worth_trying(oldest):
                with contextlib.suppress(CompileError):
                    return self._finish(*self._translate(newer))
            raise
        hollow = guards.hollow_functions(self._unit, translation) if self._thresholds else {}
        working, result = {kernel.name for kernel in translation.kernels} - hollow.keys(), None
        obstacles: list[Diagnostic] = []
        for newer in self._worth_trying(chosen) if hollow else ():
            try:
                newer, other = self._translate(newer)
                obstacles += gaps.device_causes(other.warnings)
                if guards.does_more(left := guards.hollow_functions(self._unit, other), hollow):
                    attempt = self._finish(newer, other)
                    obstacles += gaps.device_causes(attempt[0].warnings)
                    # A kernel that works as it is must not be lost to code that we cannot run.
                    if working <= {kernel.name for kernel in attempt[0].kernels}:
                        chosen, hollow, result = newer, left, attempt
            except CompileError as error:
                obstacles += error.diagnostics
            if not hollow:
                break
        program, files = result or self._finish(chosen, translation)
        if levels := [level for level in self._thresholds if level > chosen.level]:
            why = f", which cannot run here: {obstacles[0].message}" if obstacles else ""
            program = _told_of(hollow, program, f"the source has other code for sm_{levels[0]}{why}")
        return program, files

    def _worth_trying(self, current: Architecture) -> list[Architecture]:
        """The newer ones for which the source has other code."""
        found = (self._oldest_choice(level) for level in self._thresholds if level > current.level)
        return list(dict.fromkeys(filter(None, found)))

    def _oldest_choice(self, level: int) -> Architecture | None:
        return next((choice for choice in self._choices if choice.level >= level), None)

    def _translate(self, architecture: Architecture) -> tuple[Architecture, Translation]:
        """For that one, or for a newer one if the code needs it."""
        translation = registry.translate(_with_arch(self._unit, architecture), self._warp_size)
        level = max((need.level for need in translation.needs), default=0)
        newer = self._oldest_choice(level)
        if level <= architecture.level or newer is None:
            return architecture, translation
        if translation.files or self._unit.mentions(architectures.SEES_THE_MACROS):
            return self._translate(newer)
        return newer, translation

    def _finish(self, architecture: Architecture, translation: Translation) -> tuple[Program, list[str]]:
        unmet = [self._unmet(need, architecture) for need in translation.needs if need.level > architecture.level]
        if errors := [diagnostic for diagnostic in unmet if diagnostic.severity == "error"]:
            raise CompileError(sorted(errors, key=lambda error: error.line or 0)[:5])
        program, files = library_kernels.compile_translation(
            _with_arch(self._unit, architecture), translation, self._target
        )
        reason = next((need.what for need in translation.needs if need.level == architecture.level), "")
        return program._replace(arch=architecture.name, arch_reason=reason, warnings=[*program.warnings, *unmet]), files

    def _unmet(self, need: Need, architecture: Architecture) -> Diagnostic:
        oldest, options = architectures.oldest_with(need.level), self._unit.options
        if oldest is None:
            return Diagnostic(f"{need.what} needs sm_{need.level}, which the cpu device does not have", need.span)
        message = f"{need.what} needs {oldest.name} or newer, and the source is compiled for {architecture.name}"
        # Notebooks pass nvcc an `-arch` for the card that they were written on, and these have always run under any.
        if architectures.FROM_A_COMMAND in options.flags and "__reduce_" in need.what:
            return Diagnostic(
                message, need.span, "warning", f"nvcc wants `-arch={oldest.name}`", code=vendor_rules.CODE
            )
        is_flag = architectures.in_flags(options.flags) == options.arch
        help = f"say `-arch={oldest.name}`" if is_flag else f'say `arch="{oldest.name}"`, or `--arch {oldest.name}`'
        return Diagnostic(
            message, need.span, help=f"{help}; or name none, and it is chosen for you", code="architecture"
        )
