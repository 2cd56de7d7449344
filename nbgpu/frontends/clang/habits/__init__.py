"""Remedies for what people bring along from Python or from another GPU language, and for first slips in C.

Where a line is not as a rule expects, the rule says nothing.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from nbgpu.diagnostics import Diagnostic
from nbgpu.frontends.clang.habits import first_slips, other_languages, python  # noqa: F401
from nbgpu.frontends.clang.habits.rules import RULES, Line, changing
from nbgpu.frontends.source import Source


def remedy(diagnostic: Diagnostic, language: str, source: str) -> str:
    text = "\n".join([diagnostic.message, *diagnostic.notes])
    for languages, pattern, rule in RULES:
        match = re.search(pattern, text) if language and language in languages else None
        if match and diagnostic.span and (help := rule(Line(diagnostic.span, match, language, source))):
            return help
    return ""


def idle_barriers(source: Source) -> Iterator[Diagnostic]:
    """clang says nothing of these, since the name is a macro of ours."""
    for match in re.finditer(
        r"(?:^|(?<=[;{})])|(?<=\belse))\s*(__sync(?:threads|warp)|__threadfence)\s*;", source.code
    ):
        if "(void)" not in source.code[max(match.start() - 6, 0) : match.start()]:
            span = source.span_at(source.text, match.start(1), len(match[1]))
            help = changing(f"{match[1]};", f"{match[1]}();")
            yield Diagnostic(f"`{match[1]}` is named but not called, so it does nothing", span, "warning", help)
