"""Warnings and findings as HTML."""

from __future__ import annotations

import re

from nbgpu.diagnostics import Diagnostic, Finding
from nbgpu.display.markup import FAILED, NEUTRAL, WARNED, Html, bold, code, join, prose, tag

_COLOURS = {"error": FAILED, "warning": WARNED, "note": NEUTRAL}


def warning(diagnostic: Diagnostic) -> Html:
    headline, _, rest = str(diagnostic).replace("\n\n", "\n").partition("\n")
    evidence, has_help, help = f"\n{rest}".partition("\nhelp: ")
    parts = [code(bold("warning:", WARNED), " ", headline, style="margin-top:8px")]
    parts += [code(evidence[1:], wraps=False, style="margin-top:0")] if evidence.strip() else []
    return join([*parts, code(f"help: {help}", style="margin-top:0") if has_help else ""])


def finding(found: Finding) -> Html:
    colour = _COLOURS[found.severity]

    def with_carets_coloured(row: str) -> Html:
        carets = re.fullmatch(r"( +\| +)(\^.*)", row)
        return join([carets[1], tag("span", carets[2], style=f"color:{colour}")] if carets else [row])

    parts = [bold(f"{found.severity}:", colour), " ", prose(found.headline)]
    if rows := found.evidence.splitlines():
        parts.append(code(join(map(with_carets_coloured, rows), "\n"), wraps=False, style="margin-bottom:4px"))
    if found.help:
        parts.append(tag("div", bold("help:"), " ", prose(found.help)))
    return tag("div", *parts, style="margin:10px 0 2px")
