"""Keeps what we lack from stopping any kernel but those that reach it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError
from nbgpu.frontends import gaps
from nbgpu.frontends.clang import advice
from nbgpu.frontends.protocol import Translation


def without_refused(translation: Translation, examine: Callable[[Translation], object]) -> Translation:
    """With only the kernels that `examine` accepts when they are alone, and a warning about the others.

    Raises if that leaves nothing to run, or if a kernel has a mistake of its own.
    """
    refused: dict[Diagnostic, list[str]] = {}
    kernels = []
    for kernel in translation.kernels:
        try:
            examine(dataclasses.replace(translation, kernels=[kernel]))
            kernels.append(kernel)
        except CompileError as error:
            if not all(map(advice.is_lack, error.diagnostics)):
                raise
            refused.setdefault(error.diagnostics[0], []).append(kernel.name)
    if refused and not (kernels or translation.templates):
        raise CompileError(list(refused)[:1])
    warnings = []
    for warning in translation.warnings:
        if not (isinstance(warning, gaps.LeftOut) and warning.code == gaps.DEVICE_CODE) or warning.kernels:
            warnings.append(warning)
        elif unreached := [cause for cause in warning.causes if cause not in refused]:
            warnings.append(gaps.device_warning(unreached))
    warnings += [gaps.device_warning([cause], names) for cause, names in refused.items()]
    return dataclasses.replace(translation, kernels=kernels, warnings=warnings)
