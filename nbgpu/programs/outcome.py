"""A program that is ready to run, and how a run of it ended."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from nbgpu import errors
from nbgpu.diagnostics import Diagnostic, Finding, paragraphs
from nbgpu.errors import ProgramError, ProgramFault, ProgramTimeout
from nbgpu.programs.process import Flooded, Invocation, TimedOut
from nbgpu.programs.result import Run, ending


class Outcome(NamedTuple):
    run: Run
    stopped: TimedOut | Flooded | None = None
    crash: Finding | None = None
    is_checked: bool = False

    def checked(self) -> Run:
        """The run, if the program ended well."""
        run, stopped, crash, is_checked = self
        if isinstance(stopped, TimedOut):
            help = "look for a loop that never ends; or use a smaller problem, or raise the timeout"
            raise ProgramTimeout(f"the program was stopped {stopped}", help, run)
        if stopped:
            raise ProgramError(f"the program was stopped, as {stopped}", "print less, or write to a file", run)
        if run.returncode == 0 and is_checked and not run.ok:
            raise ProgramFault(run.findings, run)
        if run.returncode == 0:
            return run
        message = f"the program {ending(run.returncode)}"
        if crash:
            raise ProgramError(paragraphs(f"{message}: {crash.headline}", crash.evidence), crash.help, run)
        first = next((finding for finding in run.findings if finding.severity == "error"), None)
        cause = f"Its first error{f', at {first.span}' if first.span else ''}: {first.message}" if first else ""
        raise ProgramError(paragraphs(message, cause), run=run)


class Built(NamedTuple):
    """A program that is ready to run, any number of times."""

    start: Callable[[Invocation], Outcome]
    warnings: list[Diagnostic]

    def __call__(self, invocation: Invocation) -> Outcome:
        try:
            outcome = self.start(invocation)
        except KeyboardInterrupt as interrupt:
            raise errors.stopped("the program", interrupt) from None
        return outcome._replace(run=dataclasses.replace(outcome.run, warnings=self.warnings))
