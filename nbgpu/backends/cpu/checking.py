"""Runs a launch under the checker, and merges the findings that have one cause."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from nbgpu.backends.cpu import marks, misuse_messages
from nbgpu.backends.cpu.build import CpuBuild
from nbgpu.backends.cpu.checker_messages import CheckerExplainer
from nbgpu.backends.cpu.explained import ExplainedBuild
from nbgpu.backends.device import Call, Plan
from nbgpu.diagnostics import Finding
from nbgpu.errors import KernelFault, KernelTimeout, warn_user

SAMPLED_BLOCKS = 4
_MOST_SAMPLED_ACCESSES = 1 << 20
"""Shared out among their threads."""
_MOST_SAMPLED_SECONDS = 2.0
"""For a kernel that works long without touching memory."""
_TOO_MANY_BYTES = Finding(
    "unsynchronized",
    "this launch uses too much memory for all of it to be held against the work of other streams",
    severity="warning",
    help="check it on a smaller problem",
)


class Checked(NamedTuple):
    findings: list[Finding]
    """Errors first."""
    seconds: float
    memory_bytes: int
    """What the checker took for its own records."""


class CheckedBuild(ExplainedBuild):
    """For launches with `check=True`."""

    is_checked = True

    def launch(self, call: Call, plan: Plan, output: Callable[[str], None]) -> float:
        checked = check(self, call, output, discard_writes=False)
        announce(self.with_variables(call, checked.findings, has_run=True))
        return checked.seconds


def announce(findings: Iterable[Finding]) -> None:
    """Raises if there is an error, and otherwise warns of each finding, at the user's line."""
    findings = list(findings)
    if any(finding.severity == "error" for finding in findings):
        raise KernelFault(findings)
    for finding in findings:
        warn_user(str(finding))


def check(
    build: CpuBuild, call: Call, output: Callable[[str], None], discard_writes: bool, most_accesses: int = 0
) -> Checked:
    """With `most_accesses`, each thread ends after so many, as if it had trapped."""
    seconds, faults, timeout = 0.0, [], None
    with build.observing(call, discard_writes) as observation:
        observation.limit_accesses(most_accesses)
        try:
            seconds = build.run(call, build.plan(call), output, observation)
        except KernelFault as fault:
            faults = fault.findings
        except KernelTimeout as error:
            timeout = error
        found = []
        if call.touched and observation.marks:
            call.touched(marks.footprints(observation.marks, call, build.variables, build.program.sites))
            found += [_TOO_MANY_BYTES] * marks.are_full(observation.marks)
        for child, base, records, blocks_done in observation.parts:
            explainer = build.explainer(child.call, blocks_done == math.prod(child.call.geometry.grid))
            messages = CheckerExplainer(explainer, observation.warp_size, base, child.origin)
            faults = [misuse_messages.with_overflow(explainer, fault, records) for fault in faults]
            found += child.with_origin(list(filter(None, map(messages.explain, records))))
        found = _merged(_causes(found, faults))
        if not faults and not any(finding.severity == "error" for finding in found):
            observation.require_room()
            if timeout:
                raise timeout
        elif timeout and found:
            note = f"the launch was stopped at its timeout of {call.timeout:g} s"
            found[0] = dataclasses.replace(found[0], notes=(*found[0].notes, note))
        return Checked([*faults, *found], seconds, observation.scratch_used)


def sample(checked: CpuBuild, build: CpuBuild, call: Call) -> list[Finding]:
    """Checks the first blocks of a launch of `build`, with its twin `checked`. Nothing that it can see is changed."""
    blocks = range(min(math.prod(call.geometry.grid), SAMPLED_BLOCKS))
    part = call._replace(blocks=blocks, timeout=min(call.timeout or math.inf, _MOST_SAMPLED_SECONDS))
    share = _MOST_SAMPLED_ACCESSES // (len(blocks) * math.prod(call.geometry.block))
    checked.share_symbols(build)
    return check(checked, part, lambda text: None, discard_writes=True, most_accesses=share).findings


def _causes(found: list[Finding], faults: list[Finding]) -> list[Finding]:
    """Leaves out what follows from another finding, such as a read that came before its write in a race."""
    with_copies = [finding for finding in found if finding.kind == "race" and finding.other_thread is None]
    copied = {finding.array for finding in with_copies}
    found = [finding for finding in found if finding in with_copies or finding.array not in copied]
    outside = {(fault.file, fault.line) for fault in faults if fault.kind == "out-of-bounds"}
    found = [
        finding
        for finding in found
        if (finding.file, finding.line) not in outside
        or not (finding.kind == "row-overrun" or (finding.kind == "race" and finding.other_line == finding.line))
    ]
    races = [finding for finding in found if finding.kind == "race" and finding.severity == "error"]
    lines = {(finding.array, line) for finding in races for line in (finding.line, finding.other_line)}
    arrays = {finding.array for finding in races}
    return [
        finding
        for finding in found
        if not (finding.kind == "uninitialized" and (finding.array, finding.line) in lines)
        and not (finding.kind == "race" and finding.severity == "warning" and finding.array in arrays)
    ]


def _merged(found: Iterable[Finding]) -> list[Finding]:
    """One for each kind, array and pair of lines, errors first. Warnings with the same words are one."""
    ordered = sorted(
        found, key=lambda finding: (finding.severity != "error", finding.other_block in (None, finding.block))
    )
    by_place: dict[object, Finding] = {}
    for finding in ordered:
        key = (
            finding.kind,
            finding.array,
            finding.file,
            finding.line,
            finding.other_line if finding.kind == "race" else None,
        )
        known = by_place.setdefault(key, finding)
        if known.headline == finding.headline and finding.threads > known.threads:
            by_place[key] = dataclasses.replace(known, threads=finding.threads)
    groups: dict[object, list[Finding]] = {}
    for place, finding in by_place.items():
        groups.setdefault(place if finding.severity == "error" else finding.headline, []).append(finding)
    return [_with_other_lines(*group) for group in groups.values()]


def _with_other_lines(first: Finding, *rest: Finding) -> Finding:
    lines = sorted({finding.line for finding in rest if finding.line} - {first.line, first.other_line})
    note = f"the same at line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
    return dataclasses.replace(first, notes=(*first.notes, note)) if lines else first
