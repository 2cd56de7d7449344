"""What a program that has ended leaves behind."""

from __future__ import annotations

import signal
from dataclasses import dataclass, field
from typing import Any

from nbgpu.diagnostics import Diagnostic, Finding, plural
from nbgpu.display.markup import FAILED, FINE, WARNED, Html, card, muted
from nbgpu.display.units import duration
from nbgpu.display.view import View
from nbgpu.errors import CompileError
from nbgpu.programs.recording import Recording, launches
from nbgpu.runtime.launch import Launch
from nbgpu.runtime.ordering.timeline import Timeline


@dataclass(frozen=True, repr=False)
class Run(View):
    """Made by `nbgpu.run`, and found in a `ProgramError`."""

    device: str
    returncode: int
    """As in `subprocess`: below zero for a signal."""
    stdout: str
    stderr: str
    """With what nbgpu reported while the program ran."""
    seconds: float
    """Without compiling."""
    launches: list[Launch] = field(default_factory=list)
    """Those that ran to their end. On a GPU they are not seen, and this is empty."""
    findings: list[Finding] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    recording: Recording | None = None
    """With `record=True`, what `nbgpu.replay` needs of its launches. It says what it left out."""
    timeline: Timeline | None = field(default=None, compare=False)
    """A model of what could overlap, with a row for each stream. None for a run on a GPU."""

    @property
    def ok(self) -> bool:
        """It ended with status 0, and no error was found in it."""
        return self.returncode == 0 and all(finding.severity != "error" for finding in self.findings)

    def __bool__(self) -> bool:
        return self.ok

    def launch_table(self) -> str:
        """Each kernel's launches and time."""
        return _launch_table(self.launches)

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each launch."""
        return [row for launch in self.launches for row in launch.rows]

    def _text(self) -> str:
        return f"{_headline(self)}: {', '.join(_facts(self))}"

    def _html(self) -> Html:
        edge = FAILED if not self.ok else WARNED if self.findings else FINE
        return card(edge, _headline(self), " ", muted("· ", " · ".join(_facts(self))))


class NoMain(CompileError):
    def __init__(self, diagnostics: object = None) -> None:
        super().__init__(Diagnostic("the program has no `main`", help="add one, or launch its kernels from Python"))


class Unavailable(CompileError):
    """A device cannot take the program, whatever is in it."""


def ending(returncode: int) -> str:
    names: dict[int, str] = {-number: number.name for number in signal.Signals}
    if returncode < 0:
        return f"was ended by {names.get(returncode, f'signal {-returncode}')}"
    return f"ended with status {returncode}"


def _facts(run: Run) -> list[str]:
    facts = [run.device, duration(run.seconds)]
    if run.device.rpartition("/")[2].startswith("cpu"):
        facts += [launches(len(run.launches))] * run.ok + ["all its times are a CPU's"]
    return facts + ([run.recording._summary] if run.recording else [])


def _headline(run: Run) -> str:
    errors = sum(finding.severity == "error" for finding in run.findings)
    return f"The program {ending(run.returncode)}" + (f", after {plural(errors, 'error')}" if errors else "")


def _launch_table(launches: list[Launch]) -> str:
    """Each kernel's share of a program's time."""
    times: dict[str, list[float]] = {}
    for launch in launches:
        times.setdefault(launch.kernel, []).append(launch.seconds)
    rows = [f"{'launches':>8}  {'total':>9}  {'mean':>9}  kernel, timed on the CPU"]
    for kernel, each in sorted(times.items(), key=lambda pair: -sum(pair[1])):
        rows.append(f"{len(each):>8}  {duration(sum(each)):>9}  {duration(sum(each) / len(each)):>9}  {kernel}")
    return "\n".join(rows)
