"""The IR that defines the primitives for each lowering, with the ABI's numbers filled in."""

from __future__ import annotations

import ctypes
import functools
import re
from pathlib import Path

from nbgpu.engine import abi
from nbgpu.engine.program import AXIS_FLAG

_PLACEHOLDER = re.compile(r"\$\{([\w.]+)\}")


@functools.cache
def for_threads() -> str:
    return _read("threads.ll", {})


@functools.cache
def for_lanes(has_heap: bool) -> str:
    """With a heap, what a pointer belongs to can change, so a search for it cannot be moved about."""
    effects = "nounwind willreturn memory(read)" if has_heap else "speculatable nounwind willreturn memory(none)"
    return _read("lanes.ll", {"REGION_EFFECTS": effects})


def _read(file: str, values: dict[str, str]) -> str:
    text = "\n".join(Path(__file__).with_name(name).read_text("utf-8") for name in ("common.ll", file))
    values = {"AXIS_FLAG": str(AXIS_FLAG), **values}
    return _PLACEHOLDER.sub(lambda match: values.get(match[1]) or _from_abi(*match[1].split(".")), text)


def _from_abi(owner: str, name: str) -> str:
    """`Block.end` is an offset, `FaultKind.STACK` a number, `sizeof.Thread` a size and `type.Region` an IR type."""
    if owner == "sizeof":
        return str(ctypes.sizeof(getattr(abi, name)))
    if owner == "type":
        return f"{{ {', '.join(f'i{8 * ctypes.sizeof(field)}' for _, field in getattr(abi, name)._fields_)} }}"
    member = getattr(getattr(abi, owner), name)
    return str(int(getattr(member, "offset", member)))
