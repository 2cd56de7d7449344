"""What the doctor found, and how that looks."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import Any

from nbgpu.backends.device import Device
from nbgpu.backends.registry import TITLES
from nbgpu.backends.vendor.remedies import Problem
from nbgpu.display import markup
from nbgpu.display.markup import FAILED, FINE, MUTED, Html, bold, card, code, headline, muted, tag
from nbgpu.display.view import View

_PASSED = "ran a test kernel"


@dataclass(frozen=True)
class Trial:
    """A small kernel, run on one device."""

    device: Device
    details: str
    failure: str = ""


@dataclass(frozen=True)
class Backend:
    """Or another machine, with all its devices."""

    name: str
    trials: list[Trial]
    problems: list[Problem]
    is_lost: bool = False
    """It is an engine that was connected, and cannot be used."""

    @property
    def title(self) -> str:
        return TITLES.get(self.name, self.name)


@dataclass(frozen=True, repr=False)
class Diagnosis(View):
    versions: str
    backends: list[Backend]
    current: str
    """The id of the current device, or why there is none."""
    glossary: dict[str, str]
    cache: str

    @property
    def ok(self) -> bool:
        """Every device that was found ran its kernel, and one of them is current."""
        trials = [trial for backend in self.backends for trial in backend.trials]
        has_current = self.current in [trial.device.id for trial in trials]
        return has_current and all(_verdict(backend) != "failing" for backend in self.backends)

    def __bool__(self) -> bool:
        return self.ok

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each device."""
        return [
            {"device": trial.device.id, "name": trial.device.name, "details": trial.details, "failure": trial.failure}
            for backend in self.backends
            for trial in backend.trials
        ]

    def _text(self) -> str:
        return _text(self)

    def _html(self) -> Html:
        return _html(self)


def _verdict(backend: Backend) -> str:
    if backend.is_lost or any(trial.failure for trial in backend.trials):
        return "failing"
    return "found" if backend.trials else "not found"


def _text(diagnosis: Diagnosis) -> str:
    rows = [diagnosis.versions]
    for backend in diagnosis.backends:
        rows += ["", f"{backend.title}: {_verdict(backend)}"]
        for trial in backend.trials:
            rows += [f"  {trial.device.id}  {trial.device.name}", f"    {trial.details}"]
            rows.append(textwrap.indent(f"FAILED: {trial.failure}" if trial.failure else _PASSED, "    "))
        for problem in backend.problems:
            rows.append(f"  {problem.reason}")
            rows += [textwrap.indent(f"help: {problem.advice}", "  ")] if problem.remedy else []
    rows += ["", f"Current device: {diagnosis.current}", f"Compile cache: {diagnosis.cache}", ""]
    return "\n".join(rows + [f"{term} {meaning}" for term, meaning in diagnosis.glossary.items()])


def _trial_html(trial: Trial, current: str) -> Html:
    device, facts = trial.device, [trial.details, *([] if trial.failure else [_PASSED])]
    title = bold(device.id), " (current)" * (device.id == current), f" {device.name}"
    failure = code(trial.failure) if trial.failure else ""
    return tag("div", *title, tag("div", muted(" · ".join(facts))), failure, style="margin-top:3px")


def problem_html(problem: Problem) -> Html:
    sentences = ". ".join(part[0].upper() + part[1:] for part in (problem.reason, problem.remedy) if part)
    commands = [code(command, style="padding-left:12px") for command in problem.commands]
    return tag("div", sentences, ":" if commands else ".", *commands, style="margin-top:3px")


def _html(diagnosis: Diagnosis) -> Html:
    parts = []
    for backend in diagnosis.backends:
        verdict = _verdict(backend)
        edge = {"found": FINE, "failing": FAILED}.get(verdict, markup.ABSENT)
        trials = (_trial_html(trial, diagnosis.current) for trial in backend.trials)
        problems = map(problem_html, backend.problems)
        parts.append(card(edge, headline(backend.title, verdict), *trials, *problems, style="margin:8px 0"))
    parts += [tag("div", bold(term), f" {meaning}") for term, meaning in diagnosis.glossary.items()]
    footer = [diagnosis.versions, f"current device: {diagnosis.current}", f"compile cache: {diagnosis.cache}"]
    return tag("div", *parts, tag("div", " · ".join(footer), style=f"{MUTED};margin-top:8px"))
