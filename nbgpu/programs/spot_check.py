"""Looks for races in a few blocks of each kernel's first launches, in a run that nobody asked to have checked."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from nbgpu.backends.cpu import checking
from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.cpu.device import CpuDevice
from nbgpu.backends.device import Build, Call, Device
from nbgpu.diagnostics import Finding, Index3
from nbgpu.engine.program import LibraryKernel
from nbgpu.errors import Error
from nbgpu.frontends.unit import Unit

BLOCKS = 4
MOST_SHAPES = 3
"""Of block, for each kernel: one warp alone cannot race with another."""
MOST_ACCESSES = 1 << 20
"""Shared out among their threads."""
MOST_SECONDS = 2.0
"""For a kernel that works long without touching memory."""


class SpotCheck:
    def __init__(self, units: dict[Build, Unit], device: Device) -> None:
        """The checker's builds are made while the program is linked and starts."""
        pool = ThreadPoolExecutor(1)
        self._checked: dict[Build, Future[Build]] = {
            build: pool.submit(device.build, unit._replace(options=unit.options.changed(check=True)))
            for build, unit in units.items()
            if build.kernels and _is_wanted(unit)
        }
        pool.shutdown(wait=False)
        self._shapes: dict[tuple[Build, str], set[Index3]] = {}
        self._racing: set[tuple[Build, str]] = set()
        self._device, self._wanted = device, {build for build, unit in units.items() if _is_wanted(unit)}

    def add(self, build: CpuBuild, owner: CpuBuild, kernel: LibraryKernel) -> None:
        """One of Thrust's, if all that its threads do is to call the user's function."""
        is_plain = kernel.runs_users_code and not build.program.entries[kernel.signature.symbol].waits
        if is_plain and build is not owner and owner in self._wanted:
            assert isinstance(self._device, CpuDevice)
            self._checked[build] = Future()
            self._checked[build].set_result(self._device.build_library_kernel(owner, kernel, check=True))

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """For a launch that has been checked in full."""
        checked, self._checked = self._checked, {}
        try:
            yield
        finally:
            self._checked = checked

    def races(self, build: Build, call: Call) -> list[Finding]:
        """As warnings, since the program may well go on to a right result. Nothing that it can see is changed."""
        kernel = build, call.kernel.symbol
        if build not in self._checked or call.geometry.threads == 1 or kernel in self._racing:
            return []
        shapes = self._shapes.setdefault(kernel, set())
        if call.geometry.block in shapes or len(shapes) == MOST_SHAPES:
            return []
        shapes.add(call.geometry.block)
        blocks = range(min(math.prod(call.geometry.grid), BLOCKS))
        sample = call._replace(blocks=blocks, timeout=min(call.timeout or math.inf, MOST_SECONDS))
        share = MOST_ACCESSES // (len(blocks) * math.prod(call.geometry.block))
        try:
            checked = self._checked[build].result()
            assert isinstance(checked, CpuBuild)
            assert isinstance(build, CpuBuild)
            checked.share_symbols(build)
            found = checking.check(checked, sample, lambda text: None, discard_writes=True, most_accesses=share)
        except Error:  # The launch itself comes next, and says what there is to say.
            return []
        note = "found in its first blocks; `--check` checks all of every launch, and `--no-spot-check` none"
        races = [
            dataclasses.replace(finding, severity="warning", notes=(*finding.notes, note))
            for finding in found.findings
            if (finding.kind, finding.severity) == ("race", "error")
        ]
        if races:
            self._racing.add(kernel)
            build.keep_to_threads(call.kernel.symbol)
        return races


def _is_wanted(unit: Unit) -> bool:
    """A stopped check would take the worker with it, and so the tables that objects with virtual functions point to."""
    return unit.options.spot_check and not (unit.options.check or unit.mentions(r"\bvirtual\b"))
