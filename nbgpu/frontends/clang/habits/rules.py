"""A rule has a pattern for clang's message, and looks at the line itself for the edit."""

from __future__ import annotations

import re
from collections.abc import Callable

from nbgpu.diagnostics import Span
from nbgpu.frontends.cxx.lexer import blank

BRACKETS = r"(?:\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\[(?:[^][]|\[[^][]*\])*\])"
OPERAND = rf"(?:[\w.]+|{BRACKETS})(?:{BRACKETS}|\.\w+|->\w+)*"
MATHS = (
    "sqrt|rsqrt|cbrt|exp|exp2|exp10|expm1|log|log2|log10|log1p|pow|sin|cos|tan|asin|acos|atan|atan2|sinh|cosh|tanh|"
    "fabs|fmin|fmax|fmod|fma|floor|ceil|round|trunc|rint|hypot|erf|erfc|copysign"
)
INDICES = r"(threadIdx|blockIdx|blockDim|gridDim)"
UNKNOWN = r"(?:undeclared identifier|unknown type name) "


class Line:
    """The line of a diagnostic, without its comments and literals."""

    def __init__(self, span: Span, match: re.Match[str], language: str, source: str) -> None:
        self.source = source
        """All the user's files that clang spoke of."""
        self.code, self.at, self.marked = blank(span.text), span.column - 1, span.marked
        self.text, self.match, self.is_opencl = span.text, match, language == "opencl"

    def around(self, pattern: str) -> re.Match[str] | None:
        """The first stretch that fits and has the marked place in it."""
        found = (re.compile(pattern).match(self.code, word.start()) for word in re.finditer(r"\w+|\S", self.code))
        return next((each for each in found if each and each.start() <= self.at <= each.end()), None)

    def change(self, pattern: str, new: str, fact: str = "") -> str:
        found = self.around(pattern)
        return changing(found[0], found.expand(new), fact) if found else ""


Rule = Callable[[Line], str]
RULES: list[tuple[str, str, Rule]] = []


def rule(pattern: str, languages: str = "cuda hip opencl") -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.append((languages, pattern, function))
        return function

    return register


def rewrite(message: str, old: str, new: str, fact: str = "", languages: str = "cuda hip opencl") -> None:
    rule(message, languages)(lambda line: line.change(old, new, fact))


def say(message: str, help: str, languages: str = "cuda hip opencl") -> None:
    rule(message, languages)(lambda line: line.match.expand(help))


def changing(old: str, new: str, fact: str = "") -> str:
    return f"{fact}{'; ' * bool(fact)}change `{old.strip()}` to `{new.strip()}`"
