"""NVIDIA's own Thrust, CUB and libcu++, which together are CCCL, from the wheel that holds their headers."""

from __future__ import annotations

import dataclasses
import re

from nbgpu.frontends import includes
from nbgpu.frontends.protocol import Translation
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import cccl_wheel

_ADAPTERS = includes.INCLUDE / "cccl"

# The start of a function of CUB's warp and block algorithms, or of libcu++'s barriers and pipelines.
_COUNTS_ON_32_LANES = re.compile(
    r"^define [^@\n]*@_ZNK?(3cub\d+CUB_[\d_SM]+?\d+(Warp|Block|Shuffle|Lane)|4cuda\d__\d(7barrier|8pipeline))"
    r".*\{\n(\w+:\n)?",
    re.MULTILINE,
)
_ON_64_LANES = {
    "message": "CUB, the parts of Thrust that use it, and libcu++'s barriers are written for warps of 32 lanes, not 64",
    "help": "run it on `cpu`; for AMD's GPUs, `nbgpu.port` turns CUB into hipCUB, and rocThrust has Thrust's names",
}


def flags(unit: Unit) -> list[str]:
    """For the pass over device code and the one over host code alike."""
    folder = cccl_wheel.home() if unit.language == "cuda" else None
    return [f"-isystem{_ADAPTERS}", f"-isystem{folder}"] if folder else []


def brings_kernels(unit: Unit) -> bool:
    """Whether it may have device code though it has none of its own."""
    names = (name for source in (unit.source, *unit.headers.values()) for name in includes.included_names(source))
    return bool(flags(unit)) and any(name.startswith(("thrust/", "cub/")) for name in names)


def sort_out(translation: Translation, unit: Unit, warp_size: int) -> Translation:
    """With the libraries' kernels apart from the user's, and with what they cannot do on 64 lanes refused."""
    if unit.language != "cuda":
        return translation
    return dataclasses.replace(
        translation,
        ir=translation.ir if warp_size == 32 else _refusing(translation.ir),
        kernels=[kernel for kernel in translation.kernels if kernel.span],
        library_kernels=[kernel for kernel in translation.kernels if not kernel.span],
    )


def _refusing(ir: str) -> str:
    call = "  call void @__nbgpu_refuse(ptr @nbgpu.lanes.message, ptr @nbgpu.lanes.help)\n"
    ir, count = _COUNTS_ON_32_LANES.subn(rf"\g<0>{call}", ir)
    texts = (
        f'@nbgpu.lanes.{name} = private constant [{len(text) + 1} x i8] c"{text}\\00"\n'
        for name, text in _ON_64_LANES.items()
    )
    return "".join([*texts, ir]) if count else ir
