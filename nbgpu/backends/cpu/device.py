"""The cpu devices."""

from __future__ import annotations

from nbgpu.backends.cpu import machine, session
from nbgpu.backends.cpu.build import CpuBuild, Habit
from nbgpu.backends.device import Device
from nbgpu.backends.specs import DeviceSpec, Limits
from nbgpu.diagnostics import plural
from nbgpu.engine.abi import MOST_THREADS
from nbgpu.frontends.unit import Unit


class CpuDevice(Device):
    is_engine = True

    def __init__(self, id: str, warp_size: int) -> None:
        self.cores, self.session, self._habit = machine.cores(), session.shared(), Habit()
        name = f"CPU engine, {plural(self.cores, 'core')}, {warp_size}-lane warps"
        limits = Limits(threads=MOST_THREADS)
        super().__init__(DeviceSpec(id, name, "cpu", "cpu", machine.total_memory(), warp_size, limits), self.session)

    def build(self, unit: Unit) -> CpuBuild:
        self.session.warm_up()  # It starts while the rest is imported, and while clang works.
        from nbgpu.engine import build

        options, kind = unit.options, CpuBuild
        if options.observer:
            from nbgpu.backends.cpu.checking import CheckedBuild

            kind = CheckedBuild
        put_off = self._habit.takes_lanes and not options.observer and options.lowering != "threads"
        program, cached = build.build(unit, self.warp_size, put_off)
        return kind(self.session, self.spec, self.cores, self._habit, program, cached, options.lowering)
