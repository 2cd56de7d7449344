"""Where NVRTC, as CuPy runs it, accepts more than nvcc."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from nbgpu.compat import sources
from nbgpu.frontends.cuda.nvcc_fixups import DEFAULT_DEVICE
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source

_OWN_TYPEDEF = re.compile(r"\b(?:typedef\b[\w\s]*\s|using\s+)(u?int(?:\d+|ptr)_t|size_t|ptrdiff_t)\s*[;=]")


def options_for(texts: Iterable[Source], flags: Sequence[str]) -> Options:
    """NVRTC has no C library, so a source may define that library's names."""
    options = sources.options_from([*flags, DEFAULT_DEVICE, "-Wno-macro-redefined"])
    renamed = {name: f"{name}_" for text in texts for name in _OWN_TYPEDEF.findall(text.code)}
    return options.changed(defines={**options.defines, **renamed})
