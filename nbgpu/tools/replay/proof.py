"""What `nbgpu.replay` gives, and how that looks."""

from __future__ import annotations

import collections
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from nbgpu.api.port import Port
from nbgpu.diagnostics import Index3, Span, plural
from nbgpu.display import asserts
from nbgpu.display.markup import FAILED, FINE, WARNED, Html, block, bold, code, prose, remark
from nbgpu.display.tables import Cell, Table
from nbgpu.display.units import NO_VALUE, configuration
from nbgpu.display.view import View
from nbgpu.tools.replay import report

Verdict = Literal["proved", "not proved", "differs", "fails"]
_BY_WEIGHT: tuple[Verdict, ...] = ("fails", "differs", "proved", "not proved")
_COLOURS = {"fails": FAILED, "differs": FAILED, "proved": FINE, "not proved": WARNED}


class Row(NamedTuple):
    """One launch on one device; or a kernel that has none, and then `launch` is None."""

    kernel: str
    launch: int | None
    device: str
    verdict: Verdict
    reason: str = ""
    grid: Index3 | None = None
    block: Index3 | None = None
    site: Span | None = None
    """Where the program launched it."""
    span: Span | None = None
    """The line at which the port fails."""
    argument: str = ""
    """The array that is furthest off. `index` is that of its worst element, and None where all are equal."""
    size: int = 0
    mismatches: int = 0
    index: tuple[int, ...] | None = None  # type: ignore[assignment]
    got: Any = None
    wanted: Any = None
    error: float = 0.0
    ulp: float = 0.0
    rtol: float = 0.0

    @property
    def ok(self) -> bool:
        return self.verdict == "proved"

    @property
    def is_wrong(self) -> bool:
        return self.verdict in ("differs", "fails")


@dataclass(frozen=True, repr=False)
class Proof(View):
    """It is true if some launch is proved, and none differs or fails. It lists the kernels that are not proved."""

    rows: list[Row]
    notes: list[str]
    """What the recording left out."""
    _devices: dict[str, str]
    _atol: float | None
    _port: Port | None

    @property
    def ok(self) -> bool:
        return any(row.ok for row in self.rows) and self.first_difference is None

    def __bool__(self) -> bool:
        return asserts.truth(self, self.ok)

    @property
    def first_difference(self) -> Row | None:
        """The earliest launch that differs or fails."""
        return next((row for row in self.rows if row.is_wrong), None)

    @property
    def unproved(self) -> list[str]:
        """The kernels that are not proved on every device."""
        return list(dict.fromkeys(rows[0].kernel for rows in self._groups() if not rows[0].ok))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the report as one HTML file: what was proved, what remains by hand, the notes, and what changed."""
        wrong = [f"`{name}` is not proved" for name in self.unproved]
        report.save(path, self._port, self._html(), wrong)

    def _groups(self) -> list[list[Row]]:
        """Those of one kernel and device, with the one that decides first."""
        groups = collections.defaultdict(list)
        for row in self.rows:
            groups[row.kernel, row.device].append(row)
        return [sorted(rows, key=lambda row: _BY_WEIGHT.index(row.verdict)) for rows in groups.values()]

    def _headline(self) -> str:
        kernels = len({row.kernel for row in self.rows})
        counted = (
            f"{kernels - len(self.unproved)} of {plural(kernels, 'kernel')} proved on {' and '.join(self._devices)}"
        )
        if first := self.first_difference:
            return f"The port {first.verdict} at launch {first.launch}, of `{first.kernel}`; {counted}"
        return counted if self.ok else "Nothing was proved"

    def _table(self) -> Table:
        rows: list[list[str | Cell]] = []
        for group in self._groups():
            first, replayed = group[0], [row for row in group if row.launch]
            worst, compared = max(row.ulp for row in group), any(row.argument for row in group)
            counts = f"{sum(row.ok for row in group)} of {len(replayed)}" if replayed else NO_VALUE
            errors = [f"{worst:.3g}", f"{max(row.rtol for row in group):g}"] if compared else [NO_VALUE] * 2
            rows.append(
                [first.kernel, first.device, Cell(first.verdict, colour=_COLOURS[first.verdict]), counts, *errors]
            )
        return Table(["kernel", "device", "result", "launches", "worst ULP", "rtol"], rows, words=3)

    def _remarks(self) -> Iterator[tuple[str, str, Span | None]]:
        """A colour, a sentence and a line: for each kernel's first wrong launch, and for what is not proved."""
        wrong = sorted((rows[0] for rows in self._groups() if rows[0].is_wrong), key=lambda row: row.launch or 0)
        told = set()
        for row in wrong:
            place = f"{row.argument}{list(row.index or ()) or ''}"
            values = f"{row.mismatches:,} of {row.size:,} elements differ"
            values = f"{values}; " * (row.size > 1) + f"`{place}` is {row.got!r}, and should be {row.wanted!r}"
            said = "; ".join(filter(None, [values * bool(row.mismatches), row.reason]))
            if (said, row.span) not in told:
                told.add((said, row.span))
                site = f", from {row.site}" if row.site else ""
                shape = configuration(row.grid, row.block, 0) if row.grid and row.block else ""
                yield FAILED, f"launch {row.launch}, `{row.kernel}{shape}`{site}, on {row.device}: {said}", row.span
        others: dict[tuple[Verdict, str], dict[str, None]] = collections.defaultdict(dict)
        for row in (row for row in self.rows if row.reason and not row.is_wrong):
            others[row.verdict, row.reason][f"`{row.kernel}`"] = None
        for (verdict, reason), kernels in others.items():
            yield WARNED * (verdict != "proved"), f"{', '.join(kernels)}: {verdict}; {reason}", None

    def _footnotes(self) -> list[str]:
        atol = "`rtol` times the typical size in its array" if self._atol is None else f"{self._atol:g}"
        tolerance = f"An element agrees within `rtol` times its size, plus {atol}; integers must be equal."
        devices = (f"`{id}`: {name}." for id, name in self._devices.items())
        return [*self.notes, " ".join([tolerance, *devices, "A proof holds for the inputs that were recorded."])]

    def _text(self) -> str:
        remarks = [text + (f"\n\n{span.render()}\n" if span else "") for _, text, span in self._remarks()]
        return "\n\n".join([self._headline(), self._table().text(), "\n".join([*remarks, *self._footnotes()])])

    def _html(self) -> Html:
        colour = FAILED if not self.ok else WARNED if self.unproved else FINE
        parts = [bold(prose(self._headline()), colour), self._table().html()]
        for edge, text, span in self._remarks():
            parts += [remark(prose(text), edge), *([code(span.render(), wraps=False)] if span else [])]
        return block(*parts, *(remark(prose(text)) for text in self._footnotes()))
