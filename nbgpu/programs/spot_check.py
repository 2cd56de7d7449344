"""Looks for races in a few blocks of each kernel's first launches, in a run that nobody asked to have checked."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from nbgpu.backends.cpu import checking
from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.cpu.device import CpuDevice
from nbgpu.backends.device import Build, Call, Device
from nbgpu.backends.footprints import Footprint
from nbgpu.diagnostics import Finding, Index3
from nbgpu.engine.program import LibraryKernel
from nbgpu.errors import Error
from nbgpu.frontends.unit import Unit
from nbgpu.runtime.ordering.work import Track

MOST_SHAPES = 3
"""Of block, for each kernel: one warp alone cannot race with another."""
MOST_STREAMS = 2
"""For each of those."""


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
        self._samples: dict[tuple[Build, str], dict[Index3, set[Track]]] = {}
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

    def races(
        self, build: Build, call: Call, track: Track, touched: Callable[[Sequence[Footprint]], None]
    ) -> list[Finding]:
        """As warnings, since the program may well go on to a right result. `touched` is given those blocks' bytes."""
        kernel, track = (build, call.kernel.symbol), track.parent or track
        is_alone = call.geometry.threads == 1 and track is track.gpu.default
        if build not in self._checked or is_alone or kernel in self._racing:
            return []
        shapes = self._samples.setdefault(kernel, {})
        if (tracks := shapes.get(call.geometry.block)) is None and len(shapes) < MOST_SHAPES:
            tracks = shapes[call.geometry.block] = set()
        if tracks is None or track in tracks or len(tracks) == MOST_STREAMS:
            return []
        tracks.add(track)
        try:
            checked = self._checked[build].result()
            assert isinstance(checked, CpuBuild)
            assert isinstance(build, CpuBuild)
            found = checking.sample(checked, build, call._replace(touched=touched))
        except Error:  # The launch itself comes next, and says what there is to say.
            return []
        note = "found in its first blocks; `--check` checks all of every launch, and `--no-spot-check` none"
        races = [
            dataclasses.replace(finding, severity="warning", notes=(*finding.notes, note))
            for finding in found
            if (finding.kind, finding.severity) == ("race", "error")
        ]
        if races:
            self._racing.add(kernel)
            build.keep_to_threads(call.kernel.symbol)
        return build.with_variables(call, races, has_run=False)


def _is_wanted(unit: Unit) -> bool:
    """A stopped check would take the worker with it, and so the tables that objects with virtual functions point to."""
    return unit.options.spot_check and not (unit.options.check or unit.mentions(r"\bvirtual\b"))
