"""Gives findings the variables of their threads, by running those again under the tracer."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.cpu.tracing import logs, values
from nbgpu.backends.cpu.tracing.places import Places
from nbgpu.backends.cpu.tracing.steps import Touch, Walk
from nbgpu.backends.device import Buffer, Call
from nbgpu.diagnostics import Finding, ravel
from nbgpu.engine.abi import EventKind
from nbgpu.frontends.ctype import as_constant

_MOST_STEPS, _MOST_WORK = 20_000, 1 << 24
_FAULTS = ("out-of-bounds", "assert", "crash", "image")
_AFTERWARDS = " (from a second run, on the arrays as the first left them)"
_ALONE = " (from a second run, of this block alone)"


def with_variables(build: CpuBuild, call: Call, findings: Sequence[Finding], has_run: bool) -> list[Finding]:
    """`build` is for the tracer. A finding that the second run does not bear out stays as it is."""
    rerun = _Rerun(build, call._replace(touched=None), has_run, any(each.severity == "error" for each in findings))
    return [each if each._is_of_child else rerun.completed(each) for each in findings]


class _Rerun:
    def __init__(self, build: CpuBuild, call: Call, has_run: bool, has_failed: bool) -> None:
        self._build, self._call, self._is_changed = build, logs.with_constants(build.program, call), has_run
        if has_run and has_failed:  # Then nothing is to be copied back.
            self._restore()

    def _restore(self) -> None:
        """The host still has the arrays that were copied in."""
        call, restored = self._call, {buffer.base for buffer, _ in self._call.originals}
        for buffer, original in call.originals:
            self._build.memory.write(buffer, original)
        parameters = tuple(
            as_constant(parameter) if isinstance(value, Buffer) and value.base in restored else parameter
            for parameter, value in zip(call.kernel.parameters, call.arguments, strict=True)
        )
        steady = {name for name, type in parameters if type.element and type.element.const}
        self._is_changed = any(array.space == "device" for array in self._build.program.symbol_arrays) or any(
            bound.name not in steady and bound.buffer.base not in restored for bound in call.buffers
        )
        if self._is_changed:
            self._call = call._replace(kernel=call.kernel._replace(parameters=parameters))

    def completed(self, finding: Finding) -> Finding:
        if not (finding.span and finding.block and finding.thread):
            return finding
        geometry = self._call.geometry
        block, thread = ravel(finding.block, geometry.grid), ravel(finding.thread, geometry.block_at(finding.block))
        is_fault = finding.kind in _FAULTS
        request = logs.Request(block, range(thread, thread + 1), 0 if is_fault else _MOST_STEPS, most_work=_MOST_WORK)
        log = None if self._is_changed else logs.record(self._build, self._call, request)
        if is_alone := log is None or (log.results.course.gave_up and log.results.course.block != block):
            log = logs.run(self._build, self._call._replace(blocks=range(block, block + 1)), request)
        assert log
        walk = Walk(log, thread, keeps_touches=True).finished()
        variables = _at_fault(walk, finding, log.faults) if is_fault else _at_use(walk, finding, log)
        is_shared = finding.other_block not in (None, finding.block)
        is_doubtful = log.results.sees_changing and (is_alone or (log.is_out_of_turn and is_shared))
        if is_doubtful:  # Only the indices have been borne out.
            variables = {name: value for name, value in variables.items() if isinstance(value, int | values.Pointer)}
        used = values.used_by(finding.span.text, variables, self._build.program.language == "numba")
        # The advisor gives the values that went into an index, which may all be among these.
        notes = [n for n in finding.notes if not (n.startswith("there, ") and set(n.split("`")[1::2]) <= used.keys())]
        shown = values.listed(used) + (_AFTERWARDS if self._is_changed else _ALONE) * bool(is_doubtful and used)
        return dataclasses.replace(finding, variables=variables, _values=shown, notes=tuple(notes))


def _is_alike(one: Finding, other: Finding) -> bool:
    return all(getattr(one, name) == getattr(other, name) for name in ("kind", "line", "block", "thread", "index"))


def _at_fault(walk: Walk, finding: Finding, faults: list[Finding]) -> dict[str, Any]:
    is_again = walk.ending == EventKind.FAULT and any(_is_alike(finding, fault) for fault in faults)
    return walk.steps[-1].variables if is_again and walk.steps else {}


def _at_use(walk: Walk, finding: Finding, log: logs.Log) -> dict[str, Any]:
    """The checker does not tell at which run of a line it was. Of those that it can be, these are the same in all."""
    place = finding.file, finding.line
    steps = [step for step in walk.steps if (step.file, step.line) == place]
    if not steps:  # It has left a barrier out.
        return walk.steps[-1].variables if walk.steps and walk.ending == EventKind.END else {}
    if steps[-1] is walk.steps[-1] and any(_is_alike(finding, fault) for fault in log.faults):
        return steps[-1].variables
    sites = {site for site, span in enumerate(log.program.sites) if span and (span.file, span.line) == place}
    touches = [touch for touch in walk.touches if touch.site in sites]
    meant = [touch for touch in touches if _is_of(touch, finding, log.places)]
    if meant and finding.kind != "race":
        return meant[0].variables
    if not meant and walk.ending in (EventKind.STEPS, EventKind.BYTES):
        return {}
    runs = [touch.variables for touch in meant or touches]
    runs = runs or [
        {name: step.variables[name] for name in step.variables if name not in step.changed} for step in steps
    ]
    return {name: value for name, value in runs[0].items() if all(repr(run.get(name)) == repr(value) for run in runs)}


def _is_of(touch: Touch, finding: Finding, places: Places) -> bool:
    """Whether it is of the finding's element. The index of one that leaves its row is no element's."""
    area = places.area(touch.address, touch.site)
    if area is None or area.name != finding.array or finding.index is None or finding.kind == "row-overrun":
        return False
    return -touch.length < touch.address - area.start - finding.index * area.unit < area.unit
