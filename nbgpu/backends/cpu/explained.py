"""The build that a cpu device gives out: its faults come with the variables of their threads."""

from __future__ import annotations

import functools
from collections.abc import Callable

from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.device import Call, Plan
from nbgpu.diagnostics import Finding
from nbgpu.errors import Error, KernelFault


class ExplainedBuild(CpuBuild):
    def launch(self, call: Call, plan: Plan, output: Callable[[str], None]) -> float:
        try:
            return self.run(call, plan, output)
        except KernelFault as fault:
            raise KernelFault(self.with_variables(call, fault.findings, has_run=True)) from None

    def with_variables(self, call: Call, findings: list[Finding], has_run: bool) -> list[Finding]:
        if not (
            self.twin and any(finding.span and finding.thread and not finding._is_of_child for finding in findings)
        ):
            return findings
        from nbgpu.backends.cpu.tracing import findings as traced  # Slow to import, and seldom needed.

        try:
            self._traced_twin.share_symbols(self)
            return traced.with_variables(self._traced_twin, call, findings, has_run)
        except Error:  # The findings themselves are what matters.
            return findings

    @functools.cached_property
    def _traced_twin(self) -> CpuBuild:
        assert self.twin
        return self.twin("tracer")
