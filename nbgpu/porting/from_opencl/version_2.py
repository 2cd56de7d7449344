"""The built-in functions of OpenCL C 2.0 and 3.0 in CUDA and HIP: atomics with orders, and those of groups."""

from __future__ import annotations

import re
from collections.abc import Sequence

from nbgpu.frontends.languages import TITLES
from nbgpu.frontends.opencl.library import collective
from nbgpu.frontends.registry import translate
from nbgpu.porting import types
from nbgpu.porting.draft import Draft
from nbgpu.porting.from_opencl.vectors import SCALARS
from nbgpu.porting.library import Helpers

ATOMIC_TYPES = {f"atomic_{name}": SCALARS[name] for name in ("int", "uint", "long", "ulong", "float", "double")}
ATOMIC_TYPES |= {"atomic_flag": "int"}
ATOMIC_TYPES |= {f"atomic_{name}_t": SCALARS["ulong"] for name in ("size", "uintptr")}
ATOMIC_TYPES |= {f"atomic_{name}_t": SCALARS["long"] for name in ("ptrdiff", "intptr")}
AMONG_ACTIVE_LANES = re.compile(r"sub_group_(shuffle\w*|ballot|broadcast_first|elect|(non_uniform|clustered)_\w+)")

_ATOMIC = re.compile(r"atomic_(init|load|store|exchange|compare_exchange|fetch_[a-z]+|flag_clear|flag_test_and_set)\w*")
_OTHERS = re.compile(r"\w*(work|sub)_group(s|_\w+)|get_\w+_linear_id|atomic_work_item_fence")
_SPACE_TESTS = {"to_global": "__isGlobal", "to_local": "__isShared", "to_private": "__isLocal", "get_fence": ""}
_LANES = {"cuda": "_sync(Whole ? 0xffffffff : __activemask(), ", "hip": "("}
"""What follows `__shfl` and `__ballot`."""


def has(name: str) -> bool:
    is_copy = name.startswith("async_")
    return bool(_ATOMIC.fullmatch(name) or _OTHERS.fullmatch(name) or name in _SPACE_TESTS) and not is_copy


def function(name: str, parameters: Sequence[str], helpers: Helpers, target: str) -> str | None:
    """The name to call, with its helpers asked for. None if it has no translation."""
    first = types.parse(parameters[0]).base if parameters else ""
    if match := _ATOMIC.fullmatch(name):
        return _atomic(match[1], types.scalar(ATOMIC_TYPES.get(first, first)) or first, helpers)
    if name in _SPACE_TESTS:  # HIP has no function that tells.
        return helpers.need(name, test=_SPACE_TESTS[name]) if target == "cuda" else None
    template, joining = collective(name) or (name, "")
    if not helpers.has(template) or "half" in first:
        return None
    if (name, target) == ("sub_group_barrier", "hip"):
        helpers.add(Helpers("to_hip.cu").alone("__syncwarp"))
    helpers.need(template, lanes=_LANES[target])
    return f"{template}<{helpers.need(joining)}>" if joining else template


def note_sub_group_sizes(draft: Draft, target: str) -> None:
    help = "make the kernel work with `get_sub_group_size()`"
    for kernel in translate(draft.unit, 32).kernels if "intel_reqd_sub_group_size" in draft.tokens.places else ():
        size = kernel.required_warp if draft.unit.depends_on_warp_size else None
        if target == "hip" and size in (32, 64):
            message = f"`{kernel.name}` counts on wavefronts of {size}, and the GPU decides their size"
            draft.note_span("warning", "warp-size", message, kernel.span, help)
        elif size not in (None, 32):
            message = f"a kernel in {TITLES[target]} cannot ask for sub-groups of {size}"
            draft.note_span("manual", "warp-size", message, kernel.span, help)


def _atomic(operation: str, type: str, helpers: Helpers) -> str:
    own, bits = SCALARS[type], SCALARS["uint" if types.SIZES[type] == 4 else "ulong"]
    stem, is_integer = operation.removeprefix("fetch_"), types.is_integer(type)
    kept, sign = bits if is_integer and stem not in ("min", "max") else own, "0 - " * (stem == "sub")
    if stem == "load":
        work = f"{own} old = *address;"
    elif stem.startswith("flag"):
        work = f"int old = atomicExch((int*)address, {int(stem != 'flag_clear')});"
    elif stem in ("store", "exchange"):
        helpers.need("as_type")
        work = f"{own} old = as_type<{own}>(atomicExch(({bits}*)address, as_type<{bits}>(value)));"
    elif stem in ("min", "max") and not is_integer:
        helpers.need(f"atomic_compare_exchange<{type}>", T=own, U=bits)
        new = f"f{stem}{'f' * (type == 'float')}(old, value)"
        swap = f"atomic_compare_exchange(address, &old, {new}, memory_order_relaxed)"
        work = f"{own} old = *address;\n    while (!{swap}) {{}}"
    else:
        work = f"{own} old = atomic{'Add' if sign else stem.title()}(({kept}*)address, {sign}({kept})value);"
    operand = "" if stem == "load" or stem.startswith("flag") else f", {own} value"
    helpers.need(f"atomic_{operation}<{type}>", T=own, U=bits, work=work, operand=operand)
    return f"atomic_{operation}"
