"""Where NVRTC, as CuPy runs it, accepts more than nvcc."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from nbgpu.compat import sources
from nbgpu.errors import CompileError
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source

T = TypeVar("T")

_OWN_TYPEDEF = re.compile(r"\b(?:typedef\b[\w\s]*\s|using\s+)(u?int(?:\d+|ptr)_t|size_t|ptrdiff_t)\s*[;=]")


def compiled(make: Callable[[Options], T], flags: Sequence[str], texts: Iterable[Source]) -> T:
    """NVRTC has no C library, so a source may define that library's names. And its functions need no `__device__`."""
    options = sources.options_from([*flags, "-Wno-macro-redefined"])
    renamed = {name: f"{name}_" for text in texts for name in _OWN_TYPEDEF.findall(text.code)}
    options = options.changed(defines={**options.defines, **renamed})
    try:
        return make(options)
    except CompileError as error:
        if "__host__ function" not in str(error):
            raise
    return make(options.changed(flags=[*options.flags, "-include", str(sources.INCLUDE / "default_device.h")]))
