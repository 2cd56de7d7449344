"""Warnings and findings as HTML."""

from __future__ import annotations

import re

from nbgpu.diagnostics import Diagnostic, Finding
from nbgpu.display.markup import FAILED, NEUTRAL, WARNED, Html, bold, code, join, prose, tag

_COLOURS = {"error": FAILED, "warning": WARNED, "note": NEUTRAL}


def warning(diagnostic: Diagnostic) -> Html:
    return code(bold("warning:", WARNED), " ", str(diagnostic).replace("\n\n", "\n"), style="margin-top:8px")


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
