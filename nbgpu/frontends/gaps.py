"""What was left out of a source so that the rest of it compiles, and why."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nbgpu.diagnostics import Diagnostic

DEVICE_CODE = "device-code-left-out"
MARKER = "__nbgpu_left_out"
"""Called in place of a body that does not compile, with the `number` of the error in it."""


@dataclass(frozen=True)
class LeftOut(Diagnostic):
    """A warning that keeps the errors for whoever reaches the gaps."""

    causes: tuple[Diagnostic, ...] = ()
    kernels: tuple[str, ...] = ()
    """Those that cannot run, for the first of the causes."""


def number(cause: Diagnostic) -> int:
    return zlib.crc32(f"{cause.span} {cause.message}".encode(errors="replace")) >> 1


def host_warning(causes: Iterable[Diagnostic]) -> LeftOut:
    first, *rest = causes
    message = f"host code was left out, as it does not compile here: {first.message}"
    help = "this affects no kernel, and a program only if it runs that code"
    help = first.help if first.help.endswith("to `__global__`") else help  # It was meant to be a kernel.
    return LeftOut(message, first.span, "warning", help, code="host-code-left-out", causes=(first, *rest))


def device_warning(causes: Sequence[Diagnostic], kernels: Iterable[str] = ()) -> LeftOut:
    cause, names = causes[0], tuple(dict.fromkeys(kernels))
    listed = ", ".join(f"`{name}`" for name in names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
    message = f"{listed or 'a kernel that reaches this'} cannot run: {cause.message}"
    return LeftOut(message, cause.span, "warning", cause.help, code=DEVICE_CODE, causes=tuple(causes), kernels=names)


def cause_by_number(warnings: Iterable[Diagnostic], wanted: int) -> Diagnostic:
    causes = (cause for warning in warnings if isinstance(warning, LeftOut) for cause in warning.causes)
    unknown = Diagnostic("this reaches code that was left out, as it does not compile here")
    return next((cause for cause in causes if number(cause) == wanted), unknown)


def refused_kernels(warnings: Iterable[Diagnostic]) -> dict[str, Diagnostic]:
    """Each kernel that cannot run, with the error that a launch of it raises."""
    return {name: found.causes[0] for found in warnings if isinstance(found, LeftOut) for name in found.kernels}


def device_causes(warnings: Iterable[Diagnostic]) -> list[Diagnostic]:
    return [cause for one in warnings if isinstance(one, LeftOut) and one.code == DEVICE_CODE for cause in one.causes]
