"""`nbgpu.port`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from nbgpu.api import deduction
from nbgpu.api.kernel import Kernel
from nbgpu.api.module import Module
from nbgpu.api.port import Port, PortedModule, checked_language, of_source
from nbgpu.errors import ArgumentError
from nbgpu.frontends import opencl_versions
from nbgpu.frontends.ctype import Template
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import source_of
from nbgpu.porting import driver


def port(
    source: str | bytes | os.PathLike[str] | Kernel | Module,
    to: str,
    lang: str | None = None,
    *,
    defines: Mapping[str, Any] | None = None,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    flags: Iterable[str] = (),
) -> Port:
    """Rewrites CUDA, HIP or OpenCL C in the language `to`. A kernel stands for the whole of its source.

    A `pathlib.Path` to a folder ports all that is in it, with its Makefiles and CMake files, and leaves it alone.
    """
    given = Options().changed(defines=defines, include_dirs=include_dirs, flags=flags)
    if isinstance(source, os.PathLike) and Path(source).expanduser().is_dir():
        from nbgpu.api.project_port import ProjectPort

        return ProjectPort(source, to, lang, given)
    if isinstance(source, str) and "\n" not in source and os.path.isdir(source):
        raise ArgumentError(f"{source!r} is a folder's name, and a string is source text", "pass a `pathlib.Path`")
    if not isinstance(source, Kernel | Module):
        return of_source(source_of(source, "port"), to, lang, given)
    kernel = source if isinstance(source, Kernel) else None
    module, options = (source.module, source._options) if isinstance(source, Kernel) else (source, source.options)
    options = options.changed(
        defines={**options.defines, **given.defines},
        include_dirs=(*options.include_dirs, *given.include_dirs),
        flags=(*options.flags, *given.flags),
    )
    if not options.arch and isinstance(module, Module) and module._unit.language == module.lang == "cuda":
        options = options.changed(arch=module.arch if module._device.is_engine else None)
    instance = None
    if kernel and kernel._template_arguments:
        template = next(overload for overload in module._declared[kernel.name] if isinstance(overload, Template))
        instance = deduction.instance(template, *kernel._template_arguments, None)
    unit = module._as_compiled(options, instance)
    if version := opencl_versions.named(given.flags):  # An earlier port from OpenCL C has dropped it.
        unit = driver.with_version(unit, version) if checked_language(to) == "opencl" else unit
    return Port(unit, to, module if isinstance(module, PortedModule) else None, kernel)
