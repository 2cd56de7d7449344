"""What `.check()` gives, and how that looks."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from nbgpu.diagnostics import Finding, Index3, paragraphs, plural
from nbgpu.display import asserts, messages
from nbgpu.display.markup import FAILED, FINE, WARNED, Html, card, headline, prose
from nbgpu.display.view import View

_MOST_SHOWN = 12


@dataclass(frozen=True, repr=False)
class Report(View):
    """What the checker found in one launch. It is true if there is no error."""

    kernel: str
    device: str
    """The engine that ran it."""
    warp_size: int
    grid: Index3
    block: Index3
    findings: list[Finding]
    """Errors first."""
    stdout: str
    memory_bytes: int
    """What the checker took for its own records."""

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity != "error"]

    @property
    def ok(self) -> bool:
        return not self.errors

    def __bool__(self) -> bool:
        return asserts.truth(self, self.ok)

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [finding.row for finding in self.findings]

    def _text(self) -> str:
        return _text(self)

    def _html(self) -> Html:
        return _html(self)


def _verdict(report: Report) -> str:
    counts = [
        plural(len(items), noun) for items, noun in ((report.errors, "error"), (report.warnings, "warning")) if items
    ]
    return " and ".join(counts) if report.errors else ", ".join(["no errors", *counts])


def _facts(report: Report) -> str:
    blocks, threads = plural(math.prod(report.grid), "block"), plural(math.prod(report.block), "thread")
    return f"{blocks} of {threads}, checked on the CPU with {report.warp_size}-lane warps"


def _rest(report: Report) -> str:
    count = len(report.findings) - _MOST_SHOWN
    return f"and {count} more, in `.findings`" if count > 0 else ""


def _text(report: Report) -> str:
    shown = (f"{finding.severity}: {finding}" for finding in report.findings[:_MOST_SHOWN])
    return paragraphs(f"{report.kernel}: {_verdict(report)} ({_facts(report)})", *shown, _rest(report))


def _html(report: Report) -> Html:
    edge = FAILED if report.errors else WARNED if report.findings else FINE
    title = headline(f"{report.kernel}: {_verdict(report)}", _facts(report))
    return card(edge, title, *map(messages.finding, report.findings[:_MOST_SHOWN]), prose(_rest(report)))
