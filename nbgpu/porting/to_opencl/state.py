"""What the passes of a port to OpenCL C work on."""

from __future__ import annotations

import re

from nbgpu.frontends.unit import Unit
from nbgpu.frontends.vendor import device_code
from nbgpu.porting import layouts
from nbgpu.porting.draft import Draft
from nbgpu.porting.result import Purpose
from nbgpu.porting.to_opencl import (
    classes,
    program,
)


class ToOpenClState:
    draft: Draft
    """Made by the first pass."""

    def __init__(self, unit: Unit, purpose: Purpose, keeps_unused: bool) -> None:
        self.unit, self.purpose, self.keeps_unused = unit, purpose, keeps_unused
        self.code = device_code.whole(unit)
        texts = "\n".join(source.code for source in device_code.sources(unit).values())
        self.settable = {
            *purpose.settable,
            *re.findall(r"MemcpyToSymbol\w*\s*\(\s*(?:HIP_SYMBOL\s*\(\s*)?(\w+)", texts),
        }
        """The variables that the host changes."""
        self.is_stuck = False
        """The text is not fit for further lowering, and a manual note says why."""
        self.has_unused = False
        """It may have kept device functions that no kernel calls."""
        self.supplied: set[str] = set()
        self.lacks_headers = False
        self.names = classes.Names()
        self.program: program.AddressSpacePass | None = None
        self.written_in: set[str] = set()
        """Pointer variables that the port has replaced by their values."""
        self.watched: list[layouts.Watched] = []
        self.as_cxx = unit
        """The device code before it became C."""
        self.host_code: list[tuple[str, int]] = []
