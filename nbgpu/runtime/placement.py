"""Where work goes: to the device that was asked for, or to `cpu` if one that we picked ourselves refuses it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TypeVar

from nbgpu.backends.device import Build, Device
from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError, LaunchError, PortError
from nbgpu.frontends import architectures
from nbgpu.frontends.unit import Unit
from nbgpu.runtime import context

T = TypeVar("T")


def device_for(requested: str | None, arch: str | None) -> Device:
    return fitted(context.find_device(requested), arch)


def fitted(device: Device, arch: str | None) -> Device:
    """`cpu` is `cpu:wave64` for an architecture that has only wavefronts of 64 lanes."""
    is_too_narrow = arch and device.id.rpartition("/")[2] == "cpu" and architectures.needs_64_lanes(arch)
    return context.find_device(f"{device.id}:wave64") if is_too_narrow else device


def attempt(
    work: Callable[[Device], T], requested: str | None, what: str, told: set[str], arch: str | None = None
) -> T:
    """`told` holds the reasons that the user has been given. If `cpu` refuses too, the fault is the work's own."""
    device = device_for(requested, arch)
    if device.is_engine or not context.is_automatic(requested):
        return work(device)
    try:
        return work(device)
    except (CompileError, LaunchError, PortError) as error:
        refusal = error
    reason = refusal.notes[0].message if isinstance(refusal, PortError) else refusal.headline
    is_news = reason not in told
    try:
        return work(device_for("cpu", arch))
    except (CompileError, LaunchError, PortError):
        is_news = False
        raise refusal from None
    finally:
        if is_news:
            told.add(reason)
            line = refusal.diagnostics[0].span if isinstance(refusal, CompileError) else None
            line = refusal.notes[0].span if isinstance(refusal, PortError) else line
            print(
                f"{what} runs on cpu, as {device.id} cannot take it: {reason}{f' ({line})' if line else ''}",
                file=sys.stderr,
            )


def build_for(device: Device, unit: Unit) -> Build:
    """Through a port, if the device lacks the unit's language."""
    languages = device.spec.languages
    if unit.language in languages:
        return device.build(unit)
    if unit.python:
        message = f"{device.id} cannot run a Numba kernel, and only C kernels can be ported"
        raise CompileError(Diagnostic(message, help="run it on `cpu`"))
    from nbgpu.runtime.ported import PortedBuild  # It brings in the porter, which most launches never need.

    return PortedBuild(device, unit, languages[0], device.build, is_hidden=True)
