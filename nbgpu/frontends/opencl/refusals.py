"""Errors about what only a later OpenCL C has, and about the parts of that which we lack."""

from __future__ import annotations

import dataclasses
import re

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError
from nbgpu.frontends.clang import advice
from nbgpu.frontends.unit import Unit

_LATER = re.compile(
    r"(identifier|type name|function) '("
    r"(get_\w*)?(work|sub)_group(s|_\w+)|get_(global|local)_linear_id|get_enqueued_local_size|ctz"
    r"|to_(global|local|private)|get_fence|memory_(order|scope)\w*|ATOMIC_(VAR|FLAG)_INIT|CLK_IMAGE_MEM_FENCE"
    r"|atomic_(u?int|u?long|float|double|size_t|flag\w*|init|(load|store|exchange|compare|fetch|work_item)\w*))'"
    r"|(program scope|extern|static local) variable must reside in|function scope cannot be declared static"
    r"|does not support the '(__)?generic'|access qualifier '(__)?read_write'"
)
_FLAG = 'this needs OpenCL C 2.0 or 3.0: add `-X=-cl-std=CL3.0`, or `flags=["-cl-std=CL3.0"]` in Python'
_GENERIC = "with `-cl-std=CL2.0` or `CL3.0`, a pointer with no qualifier can point to any memory but `__constant`"
_LACKING = {
    "pipes": r"\bpipe\s+\w|\b\w*(read|write)_pipe\b|reserve_id(_t)?\b",
    "kernels that enqueue kernels": r"\b(enqueue_(kernel|marker)|get_default_queue|ndrange_[123]D)\s*\("
    r"|\b(queue|ndrange|clk_event)_t\b",
    "depth and multisample images": r"\bimage2d\w*_(depth|msaa)_t\b",
}
_LACKING_IN_IR = {
    "pipes": ('target("spirv.Pipe"', 'target("spirv.ReserveId"'),
    "kernels that enqueue kernels": ('target("spirv.Queue"', 'target("spirv.DeviceEvent"'),
    "depth and multisample images": tuple(f'"opencl_image2d_{a}{b}' for a in ("", "array_") for b in ("depth", "msaa")),
}


def explained(error: Diagnostic, version: int) -> Diagnostic:
    for feature, pattern in _LACKING.items():
        if error.span and re.search(pattern, error.span.text.partition("//")[0]):
            return advice.missing_feature(feature, error.span)
    if version >= 200 or advice.is_missing_feature(error):
        return error
    if _LATER.search(error.message):
        is_variable = "program scope" in error.message
        return dataclasses.replace(error, help="make it `__constant`; otherwise " * is_variable + _FLAG)
    if "changes address space" in error.message and "__constant" not in error.message:
        return dataclasses.replace(error, notes=(*error.notes, _GENERIC))
    return error


def refuse_lacking(unit: Unit, ir: str) -> None:
    """clang lets them through where the version has them, whatever the device says."""
    for feature in (feature for feature, signs in _LACKING_IN_IR.items() if any(sign in ir for sign in signs)):
        uses = (
            source.span_at(source.text, use.start(), len(use[0].split()[0]))
            for source in (unit.source, *unit.headers.values())
            for use in re.finditer(_LACKING[feature], source.code)
        )
        raise CompileError(advice.missing_feature(feature, next(uses, None)))
