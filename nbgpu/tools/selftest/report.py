"""What the self-test found, and how that looks."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from nbgpu.diagnostics import plural
from nbgpu.display.markup import ABSENT, FAILED, FINE, NEUTRAL, Html, bold, card, code, headline, muted, prose, tag
from nbgpu.display.view import View

Status = Literal["passed", "failed", "not applicable"]

_WIDTH = 100
_SPACED = "margin-top:4px"


@dataclass(frozen=True)
class Result:
    case: str
    status: Status
    detail: str = ""
    """What was measured, what differed, or why it does not apply."""


@dataclass(frozen=True)
class DeviceResults:
    id: str
    name: str
    details: str
    results: list[Result]

    def that(self, status: Status) -> list[Result]:
        return [result for result in self.results if result.status == status]

    @property
    def counts(self) -> str:
        statuses: tuple[Status, ...] = "failed", "passed", "not applicable"
        return ", ".join(f"{len(self.that(status))} {status}" for status in statuses if self.that(status))

    def summaries(self) -> Iterator[tuple[str, str]]:
        """A label and a text for all that did not fail. The cases that passed with nothing to tell share one."""
        if plain := [result.case for result in self.that("passed") if not result.detail]:
            yield "passed", ", ".join(plain)
        for result in (*self.that("passed"), *self.that("not applicable")):
            if result.detail:
                yield result.status, f"{result.case} ({result.detail})"


@dataclass(frozen=True, repr=False)
class SelfTest(View):
    versions: dict[str, str]
    devices: list[DeviceResults]
    missing: list[str]
    """Why some kinds of device were not found."""
    seconds: float

    @property
    def ok(self) -> bool:
        """No case failed on any device."""
        return not any(device.that("failed") for device in self.devices)

    def __bool__(self) -> bool:
        return self.ok

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each case on each device."""
        return [
            {"device": device.id, "case": result.case, "status": result.status, "detail": result.detail}
            for device in self.devices
            for result in device.results
        ]

    @property
    def _verdict(self) -> str:
        failing = [
            f"{plural(len(one.that('failed')), 'case')} on {one.id}" for one in self.devices if one.that("failed")
        ]
        verdict = f"FAILED {', '.join(failing)}" if failing else f"passed on {plural(len(self.devices), 'device')}"
        return f"{verdict}, in {self.seconds:.0f} s"

    def _text(self) -> str:
        rows = [f"nbgpu selftest: {self._verdict}", ""]
        rows += [_wrapped(f"{name}: {version}") for name, version in self.versions.items()]
        for device in self.devices:
            rows += ["", f"{device.id}  {device.name}: {device.counts}", _wrapped(device.details, "  ")]
            for result in device.that("failed"):
                rows += [f"  FAILED: {result.case}", textwrap.indent(result.detail, "    ")]
            rows += [_wrapped(f"{label}: {text}", "  ") for label, text in device.summaries()]
        if self.missing:
            rows += ["", "Not tested (`nbgpu doctor` says what to install):"]
            rows += [_wrapped(reason, "  ") for reason in self.missing]
        return "\n".join(rows)

    def _html(self) -> Html:
        versions = (tag("div", muted(f"{name}:"), f" {version}") for name, version in self.versions.items())
        parts = [_card(NEUTRAL if self.ok else FAILED, headline("nbgpu selftest", self._verdict), *versions)]
        parts += map(_device_html, self.devices)
        if self.missing:
            title = headline("Not tested", "%nbgpu doctor says what to install")
            parts.append(_card(ABSENT, title, *(tag("div", prose(reason)) for reason in self.missing)))
        return tag("div", *parts)


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=indent, subsequent_indent=f"{indent}  ", break_on_hyphens=False)


def _card(edge: str, *content: object) -> Html:
    return card(edge, *content, style="margin:8px 0")


def _device_html(device: DeviceResults) -> Html:
    failures = [
        tag(
            "div",
            bold("failed:", FAILED),
            " ",
            bold(result.case),
            code(result.detail, wraps="^" not in result.detail),
            style="margin:6px 0",
        )
        for result in device.that("failed")
    ]
    others = (tag("div", muted(f"{label}:"), " ", prose(text)) for label, text in device.summaries())
    title = headline(device.id, device.name, device.counts), tag("div", muted(device.details))
    return _card(FAILED if failures else FINE, *title, *failures, tag("div", *others, style=_SPACED))
