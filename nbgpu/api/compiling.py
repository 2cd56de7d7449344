"""`nbgpu.compile`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from nbgpu.api.module import Module
from nbgpu.errors import ArgumentError
from nbgpu.frontends import architectures, languages
from nbgpu.frontends.options import Options, takes_options
from nbgpu.frontends.source import Source, source_of


def _fitting_language(source: Source, lang: str | None, arch: str) -> str | None:
    """Kernels alone read the same in CUDA and in HIP, and then one of AMD's architectures tells which they are."""
    language = languages.choose(source, lang)
    if architectures.given(arch, language):
        return lang
    if lang is None and language == "cuda" and not re.search(r"\bcuda[A-Z_]|__CUDA_ARCH__|<cuda", source.text):
        return "hip"
    fitting = [name for name, known in architectures.TABLE.items() if known.language == language]
    help = f"choose one of {', '.join(fitting)}" if fitting else "only CUDA and HIP have architectures"
    raise ArgumentError(f"the source is {languages.TITLES[language]}, and cannot be compiled for {arch}", help)


def create(source: Source, lang: str | None, options: Options, variables: Mapping[str, Any] | None = None) -> Module:
    """A Python source can read `variables`."""
    language = _fitting_language(source, lang, options.arch) if options.arch else lang
    if languages.choose(source, language) != "numba":
        return Module(source, language, options)
    from nbgpu.api.numba.module import PythonModule

    return PythonModule(source, options, {} if variables is None else variables)


@takes_options
def compile(source: str | bytes | os.PathLike[str], lang: str | None = None, **options: Any) -> Module:
    """Compile CUDA, HIP, OpenCL C or Numba's Python, given as text or as a `pathlib.Path`.

    The language is detected unless `lang` names it. `device` pins the kernels to that device.
    `arch`, such as "sm_80" or "gfx90a", is the GPU that the cpu device acts as; by default the oldest that will do.
    `timeout` is the most seconds that each launch may take. `lowering` can make the cpu device use "lanes"
    wherever they can run, or "threads".
    """
    return create(source_of(source, "compile"), lang, Options().changed(**options))
