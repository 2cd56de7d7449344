"""Chooses the direction."""

from __future__ import annotations

import dataclasses
import gc
import re
from collections.abc import Sequence

from nbgpu.diagnostics import Note
from nbgpu.errors import Error
from nbgpu.frontends import opencl_host, opencl_versions
from nbgpu.frontends.unit import Unit
from nbgpu.porting import edits
from nbgpu.porting.cuda_hip import names
from nbgpu.porting.result import Ported, Purpose
from nbgpu.toolchain import cache


def port_unit(unit: Unit, target: str, purpose: Purpose) -> Ported:
    if unit.language != "opencl":
        unit, purpose = as_written(unit), purpose._replace(version=tuple(opencl_versions.named(unit.options.flags)))
    if not (span := opencl_host.in_unit(unit)):
        return _port_or_keep(unit, target, purpose)
    message = "this is host code that calls OpenCL, and neither it nor the kernels that it builds are translated"
    help = "port the kernels' own text or `.cl` file; `nbgpu run` runs this program as it is"
    ported = _port_or_keep(unit, target, purpose) if unit.mentions(r"\b__(global|device)__\b") else _unchanged(unit)
    note = Note("manual", "opencl-host", message, span, help, host=True)
    return dataclasses.replace(ported, notes=(note, *ported.notes))


def with_version(unit: Unit, version: Sequence[str]) -> Unit:
    """With that `-cl-std` flag, or with none. On a CUDA or HIP unit it names the version of the port to OpenCL C."""
    if opencl_versions.named(unit.options.flags) == list(version):
        return unit
    return unit._replace(options=unit.options.changed(flags=opencl_versions.replaced(unit.options.flags, version)))


def as_written(unit: Unit) -> Unit:
    """As a compiler of its own language takes it."""
    return unit if unit.language == "opencl" else with_version(unit, ())


def _unchanged(unit: Unit) -> Ported:
    headers = {path: edits.unchanged(header) for path, header in unit.headers.items()}
    return Ported(edits.unchanged(unit.source), headers=headers)


def _port_or_keep(unit: Unit, target: str, purpose: Purpose) -> Ported:
    if target == unit.language:
        return _unchanged(unit)
    was_collecting = gc.isenabled()
    gc.disable()  # A tree is many small objects that stay alive, and looking through them took a third of the time.
    try:
        return cache.remember_passes(lambda: _port(unit, target, purpose), "port", unit.key, target, purpose)
    except Error:
        raise
    except Exception as error:  # C++ has more forms than the passes know, and the original may still run on `cpu`.
        message = f"the porter failed on this source ({type(error).__name__}: {error})"
        return Ported(edits.unchanged(unit.source), (Note("manual", "internal", message, help="please report it"),))
    finally:
        if was_collecting:
            gc.enable()


def as_unit(unit: Unit, target: str, ported: Ported) -> Unit:
    """The port, ready to compile with the original's options."""
    if target == unit.language:
        return unit
    source = dataclasses.replace(unit.source, original=ported.source.text, name=None, first_line=1)
    headers = {
        path: dataclasses.replace(unit.headers[path], original=file.text) for path, file in ported.headers.items()
    }
    instance = instance_in(target, unit.instance) if unit.instance and target != "opencl" else None
    return Unit(source, headers, target, unit.options.changed(defines={}, flags=flags_for(unit, target)), instance)


def instance_in(target: str, instance: str) -> str:
    """A template's instance, with the names that its arguments have in CUDA or HIP."""
    return re.sub(r"\w+", lambda word: names.twin(word[0], target) or word[0], instance)


def flags_for(unit: Unit, target: str) -> list[str]:
    """Those of its flags that hold for its port too. The macros are not among them."""
    is_other_c = target != unit.language and "opencl" in (target, unit.language)
    flags = unit.options.split_macros()[0]
    kept = [flag for flag in flags if not (is_other_c and re.search("std=|-cl-uniform", flag))]
    return kept + (opencl_versions.named(flags) if is_other_c and target == "opencl" else [])


def _port(unit: Unit, target: str, purpose: Purpose) -> Ported:
    if unit.language == "cuda" and unit.mentions(r"#\s*if"):
        from nbgpu.porting import fallbacks

        return fallbacks.port(unit, target, lambda chosen: _without_ptx(chosen, target, purpose))
    return _without_ptx(unit, target, purpose)


def _without_ptx(unit: Unit, target: str, purpose: Purpose) -> Ported:
    if unit.language == "cuda" and unit.mentions(r"\b(__)?asm(__)?\b"):
        from nbgpu.porting.inline_ptx import PlainSource

        plain = PlainSource(unit)
        return plain.explain(_in_direction(plain.unit, target, purpose))
    return _in_direction(unit, target, purpose)


def _in_direction(unit: Unit, target: str, purpose: Purpose) -> Ported:
    if target == "opencl":
        from nbgpu.porting.to_opencl import driver as to_opencl

        return to_opencl.port(unit, purpose)
    if unit.language == "opencl":
        from nbgpu.porting.from_opencl import driver as from_opencl

        return from_opencl.port(unit, target)
    from nbgpu.porting.cuda_hip import driver as cuda_hip

    return cuda_hip.port(unit, target, purpose.members)
