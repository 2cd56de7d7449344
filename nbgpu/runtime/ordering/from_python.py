"""Python as the client of an order: its lines, and its hazards as errors and warnings."""

from __future__ import annotations

import os
from collections.abc import Hashable, Sequence
from types import CodeType
from typing import Any

from nbgpu.diagnostics import Finding, Span
from nbgpu.errors import KernelFault, warn_user
from nbgpu.runtime.ordering.callers import NBGPU, users_frame
from nbgpu.runtime.ordering.order import Client, Hazard
from nbgpu.runtime.ordering.work import Work

_MOST_REMEMBERED = 1024


class Site:
    """A line of the user's. One that is run again as a new cell is another."""

    __slots__ = ("code", "launches", "line", "told")

    def __init__(self, code: CodeType, line: int) -> None:
        self.code, self.line, self.launches = code, line, 0
        self.told: set[Hashable] = set()
        """The earlier lines that it has been warned of."""


class PythonClient(Client):
    def __init__(self) -> None:
        self._sites: dict[tuple[int, int], Site] = {}
        self.library = NBGPU
        """That which has last made a stream or a shared array, for remedies that name no stream."""

    def call(self) -> tuple[str, Site]:
        frame, title = users_frame()
        key = id(frame.f_code), frame.f_lasti
        if (site := self._sites.get(key)) is None:
            if len(self._sites) == _MOST_REMEMBERED:
                self._sites.clear()
            site = self._sites[key] = Site(frame.f_code, frame.f_lineno)
        return title, site

    def span(self, site: Any) -> Span | None:
        import linecache

        if site is None or f"{os.sep}IPython{os.sep}" in site.code.co_filename:  # It is showing a cell's result.
            return None
        file = site.code.co_filename
        text = linecache.getline(file, site.line).rstrip()
        is_cell = file.startswith("<") or "ipykernel_" in file
        return Span(site.line, len(text) - len(text.lstrip()) + 1, len(text.strip()), text, None if is_cell else file)

    def findings(self, hazards: Sequence[Hazard]) -> list[Finding]:
        """One for each earlier line. It is an error if either side is a checked launch."""
        from nbgpu.runtime.ordering.python_messages import PythonWording

        latest = {hazard.earlier.work.site: hazard for hazard in reversed(hazards)}
        wording, site = PythonWording(self, self.library), self.call()[1]
        return [
            wording.finding(hazard, site, "error" if _is_checked(hazard) else "warning")
            for hazard in reversed(latest.values())
        ]

    def report_hazards(self, hazards: Sequence[Hazard]) -> None:
        if any(map(_is_checked, hazards)):
            raise KernelFault(sorted(self.findings(hazards), key=lambda finding: finding.severity != "error"))
        told = self.call()[1].told
        news = [hazard for hazard in hazards if hazard.earlier.work.site not in told]
        told.update(hazard.earlier.work.site for hazard in news)
        for finding in self.findings(news) if news else ():
            warn_user(str(finding))

    def warn_of_early_time(self, event: Work) -> None:
        from nbgpu.runtime.ordering.python_messages import PythonWording

        if event.site not in (told := self.call()[1].told):
            told.add(event.site)
            outcome = 'this raises an error that says "device not ready"'
            warn_user(str(PythonWording(self, self.library).early_time(event, outcome, "warning")))


def _is_checked(hazard: Hazard) -> bool:
    return hazard.earlier.work.is_checked or bool(hazard.work and hazard.work.is_checked)
