"""The cpu devices."""

from __future__ import annotations

import functools

from nbgpu.backends.cpu import machine, session
from nbgpu.backends.cpu.build import CpuBuild, Habit
from nbgpu.backends.cpu.explained import ExplainedBuild
from nbgpu.backends.device import Device
from nbgpu.backends.specs import DeviceSpec, Limits
from nbgpu.diagnostics import plural
from nbgpu.engine.abi import MOST_THREADS
from nbgpu.engine.program import LibraryKernel, Program
from nbgpu.frontends.options import Observer
from nbgpu.frontends.unit import Unit


class CpuDevice(Device):
    is_engine = True

    def __init__(self, id: str, warp_size: int) -> None:
        self.cores, self.session, self._habit = machine.cores(), session.shared(), Habit()
        name = f"CPU engine, {plural(self.cores, 'core')}, {warp_size}-lane warps"
        limits = Limits(threads=MOST_THREADS, has_uneven_blocks=True)
        super().__init__(DeviceSpec(id, name, "cpu", "cpu", machine.total_memory(), warp_size, limits), self.session)

    def build(self, unit: Unit) -> CpuBuild:
        self.session.warm_up()  # It starts while the rest is imported, and while clang works.
        from nbgpu.engine import build

        options = unit.options
        put_off = self._habit.takes_lanes and not options.observer and options.lowering != "threads"
        built = self._load(*build.build(unit, self.warp_size, put_off), options.lowering)
        built.twin = functools.partial(self._twin, unit, built.program)
        if options.observer:
            built.unit = unit
        elif options.spot_check:
            built.checked_twin = functools.cache(functools.partial(built.twin, "checker"))
        return built

    def _twin(self, unit: Unit, program: Program, observer: Observer) -> CpuBuild:
        if observer == program.observer:
            return self._load(program, True, unit.options.lowering)
        return self.build(unit._replace(options=unit.options.observed_by(observer)))

    def build_library_kernel(self, owner: CpuBuild, kernel: LibraryKernel, check: bool = False) -> CpuBuild:
        """The build that can launch one of `owner`'s kernels from Thrust or CUB."""
        from nbgpu.engine import build

        if kernel.signature.symbol in owner.program.entries:
            return owner

        def observed(observer: Observer | None) -> CpuBuild:
            built = self._load(build.library_kernel(owner.program, kernel, observer), False, owner.lowering)
            built.twin = observed if kernel.runs_users_code else None
            return built

        return observed("checker" if check or owner.program.observer else None)

    def _load(self, program: Program, cached: bool, lowering: str) -> CpuBuild:
        kind = ExplainedBuild
        if program.observer:
            from nbgpu.backends.cpu.checking import CheckedBuild

            kind = CheckedBuild
        return kind(self.session, self.spec, self.cores, self._habit, program, cached, lowering)
