"""The engine's front door, which looks in the cache first.

The passes are imported only after a miss: that takes longer than a cached program takes to load.
"""

from __future__ import annotations

import contextlib
import hashlib
import warnings

from nbgpu.engine.lower.lanes.target import LanesLibrary, LanesRequest, Unsuitable
from nbgpu.engine.program import LibraryKernel, Program
from nbgpu.errors import Error
from nbgpu.frontends.options import Observer
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import cache, native, passes


def build(unit: Unit, warp_size: int, put_off_threads: bool = False) -> tuple[Program, bool]:
    """The program for this machine, and whether it came from the cache."""
    key = cache.key("program", unit.key, warp_size if unit.depends_on_warp_size else None)
    if not passes.is_dumping() and (cached := cache.load(key)) is not None:
        return cached, True
    from nbgpu.engine import targeting
    from nbgpu.engine.lower import threads

    with (
        contextlib.nullcontext()
        if put_off_threads
        else threads.library_maker(native.host(), unit.options.observer) as make
    ):
        program, files = targeting.compile_unit(unit, warp_size, native.host())
        if program.entries and make:
            program = program._replace(library=make(threads.lower(program, native.host())))
    if unit.can_be_cached:
        cache.store(key, program, files)
    return program, False


def library_kernel(owner: Program, kernel: LibraryKernel, observer: Observer | None) -> Program:
    """One of those that `owner` put off, as a program of its own."""

    def make() -> Program:
        from nbgpu.engine import library_kernels

        return library_kernels.compile_kernel(owner.shelf, kernel.signature, observer, native.host())

    program = cache.remember_passes(make, "library kernel", kernel.digest, owner.bounds, observer)
    return program._replace(arch=owner.arch, opts_in=owner.opts_in)


def threads(program: Program) -> bytes:
    """The library that `build` put off."""
    return cache.remember_passes(lambda: _compile_threads(program), "threads", _digest(program))


def lanes(program: Program, request: LanesRequest) -> LanesLibrary | str:
    """One kernel as lanes, or the reason that it must run as threads."""

    def make() -> LanesLibrary | str:
        from nbgpu.engine.lower.lanes import pipeline

        try:
            return pipeline.compile_kernel(program, request, native.host())
        except Unsuitable as reason:
            return str(reason)

    parts = _digest(program), program.entries[request.symbol], program.arrays
    try:
        return cache.remember_passes(make, "kernel", request, *parts)
    except Exception as error:  # Lanes are only faster, so their failure must not stop a kernel that threads can run.
        if request.forced:
            raise
        cause = f"{type(error).__name__}: {error.headline if isinstance(error, Error) else error}"
        warnings.warn(
            f"compiling a kernel as lanes failed ({cause}). It runs as threads, with the same results and more slowly. "
            "Unless the machine is out of disk or memory, this is a bug in nbgpu: please report it with the source",
            RuntimeWarning,
            stacklevel=2,
        )
        return f"compiling it as lanes failed ({cause})"


def _compile_threads(program: Program) -> bytes:
    from nbgpu.engine.lower import threads

    return threads.compile_program(program, native.host())


def _digest(program: Program) -> str:
    return hashlib.sha256(program.ir).hexdigest()
