"""`nbgpu.compare` for runs of programs: their status, their output and their recorded memory."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from nbgpu.analysis import agreement
from nbgpu.programs.recording import RecordedLaunch, Relocation
from nbgpu.programs.result import Run, ending
from nbgpu.tools import printed
from nbgpu.tools.comparison_report import Comparison, Row

_NUMBER = re.compile(r"[-+]?\d[\d.]*([eE][-+]?\d+)?")


def compare(runs: Sequence[Run], rtol: float | None, atol: float | None) -> Comparison:
    labels = [f"{number}. program on {run.device}" for number, run in enumerate(runs, 1)]
    rows, notes, first = [], [], runs[0]
    for label, run in zip(labels, runs, strict=True):
        row = Row(label, run.device, "", True, run.seconds, run.device.rpartition("/")[2].startswith("cpu"))
        problems = {
            "status": f"it {ending(run.returncode)}, and the first {ending(first.returncode)}"
            * (run.returncode != first.returncode)
            or "errors were found in only one of the two" * (run.ok != first.ok),
            "output": printed.difference(_untimed(run.stdout), _untimed(first.stdout), rtol, atol),
        }
        rows += [
            row._replace(argument=name, ok=not problem, mismatches=bool(problem)) for name, problem in problems.items()
        ]
        notes += [f"{label}: {problem}" for problem in problems.values() if problem]
        if run is not first and run.recording and first.recording:
            found, unpaired = list(_memory(row, run, first, rtol, atol)), _unpaired(run, first)
            rows += (
                [next((each for each in found if not each.ok), None) or max(found, key=lambda each: each.ulp)]
                if found
                else []
            )
            rows += [row._replace(argument="launches", ok=False, mismatches=1)] * bool(unpaired)
            notes += [f"{label}: {unpaired}"] * bool(unpaired)
    if printed.TIMES.search(first.stdout):
        notes.append("the numbers in lines that give a time or a speed are not compared")
    if not all(run.recording for run in runs):
        notes.append("memory is not compared, as not all were run with `record=True`")
    return Comparison(all(row.ok for row in rows), rows, labels[0], notes)


def _untimed(text: str) -> str:
    return "\n".join(_NUMBER.sub("#", line) if printed.TIMES.search(line) else line for line in text.splitlines())


def _pairs(run: Run, first: Run) -> Iterator[tuple[RecordedLaunch, RecordedLaunch]]:
    assert run.recording
    assert first.recording
    theirs = {launch.number: launch for launch in first.recording.launches}
    return ((launch, theirs[launch.number]) for launch in run.recording.launches if launch.number in theirs)


def _are_alike(ours: RecordedLaunch, theirs: RecordedLaunch) -> bool:
    sizes = [[block.before.nbytes for block in launch.blocks if not block.symbol] for launch in (ours, theirs)]
    return sizes[0] == sizes[1] and ours.kernel.name.partition("<")[0] == theirs.kernel.name.partition("<")[0]


def _unpaired(run: Run, first: Run) -> str:
    for ours, theirs in _pairs(run, first):
        if not _are_alike(ours, theirs):
            wanted = f"`{theirs.kernel.name}` on arrays of the first's sizes"
            return f"launch {ours.number}, of `{ours.kernel.name}`, should be {wanted}"
    counts = len(run.launches), len(first.launches)
    return "it has {} launches, and the first has {}".format(*counts) * (counts[0] != counts[1])


def _memory(row: Row, run: Run, first: Run, rtol: float | None, atol: float | None) -> Iterator[Row]:
    """After each launch. Variables go by their names, and the rest by the order in which the arguments reach it."""
    for ours, theirs in (pair for pair in _pairs(run, first) if _are_alike(*pair)):
        named = {block.symbol.name: block for block in ours.blocks if block.symbol}
        arrays = ([block for block in launch.blocks if not block.symbol] for launch in (ours, theirs))
        pairs = list(zip(*arrays, strict=True))
        pairs += [
            (named[block.symbol.name], block) for block in theirs.blocks if block.symbol and block.symbol.name in named
        ]
        pairs = [(own, other) for own, other in pairs if own.before.nbytes == other.before.nbytes]
        relocated = Relocation(
            [own.address for own, _ in pairs],
            [other.address for _, other in pairs],
            [own.before.nbytes for own, _ in pairs],
        )
        for own, other in pairs:
            after = relocated(own.after, other.regions)
            for (_, name, got), (*_, wanted) in zip(other.arrays(after), other.arrays(other.after), strict=True):
                for part, *values in agreement.parts(name, got, wanted):
                    found = agreement.difference(values[0], values[1], rtol, atol)
                    argument = f"after launch {ours.number}, {ours.kernel.name}: {part}"
                    yield Row(
                        row.launch,
                        row.device,
                        argument,
                        not found.mismatches,
                        row.seconds,
                        row.on_cpu,
                        values[0].size,
                        *found,
                    )
