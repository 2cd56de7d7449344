"""`nbgpu.compile`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from nbgpu.api.module import Module
from nbgpu.frontends import languages
from nbgpu.frontends.options import Options, takes_options
from nbgpu.frontends.source import Source, source_of


def create(source: Source, lang: str | None, options: Options, variables: Mapping[str, Any] | None = None) -> Module:
    """A Python source can read `variables`."""
    if languages.choose(source, lang) != "numba":
        return Module(source, lang, options)
    from nbgpu.api.numba.module import PythonModule

    return PythonModule(source, options, {} if variables is None else variables)


@takes_options
def compile(source: str | bytes | os.PathLike[str], lang: str | None = None, **options: Any) -> Module:
    """Compile CUDA, HIP, OpenCL C or Numba's Python, given as text or as a `pathlib.Path`.

    The language is detected unless `lang` names it. `device` pins the kernels to that device.
    `timeout` is the most seconds that each launch may take. `lowering` can make the cpu device use "lanes"
    wherever they can run, or "threads".
    """
    return create(source_of(source, "compile"), lang, Options().changed(**options))
