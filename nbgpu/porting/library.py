"""The functions that a port may have to carry, kept in `helpers/` in the language that they are written in.

A section there starts with `//: PATTERN`. It serves every name that the pattern matches, with `$group` standing
for a group of the match and `$name` for all of it.
A line `//+ NAME ...` names the helpers that must come before it. One that starts with `CHECK` is the engine's alone.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Container, Iterable
from pathlib import Path
from string import Template

FOLDER = Path(__file__).parent / "helpers"

_MATHS = """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi erf erfc exp exp10 exp2 expm1
    fabs fdim floor fma fmax fmin fmod frexp hypot ilogb ldexp lgamma log log10 log1p log2 logb modf nextafter pow
    remainder remquo rint round rsqrt sin sinh sinpi sqrt tan tanh tgamma trunc"""
MATHS_IN_COMMON = _MATHS.split()
"""All three languages have these, though CUDA and HIP add an `f` for floats."""


@functools.cache
def _sections(file: str | Path) -> list[tuple[re.Pattern[str], Template]]:
    _, *parts = re.split(r"(?m)^//: (.*)\n", (FOLDER / file).read_text("utf-8"))
    return [(re.compile(name), Template(text.strip())) for name, text in zip(parts[::2], parts[1::2], strict=True)]


class Helpers:
    """Those that one port uses, each after those that it needs."""

    def __init__(self, file: str, taken: Container[str] = (), headers: Iterable[Path] = ()) -> None:
        """`taken` has the source's own words, which no helper may be called. `headers` have more sections."""
        self._sections, self._taken = [section for path in (file, *headers) for section in _sections(path)], taken
        self._texts: dict[str, str] = {}

    def has(self, name: str) -> bool:
        return any(pattern.fullmatch(name) for pattern, _ in self._sections)

    def need(self, name: str, /, **values: object) -> str:
        """Gives what to call it. `values` fill in what the pattern's groups do not."""
        if name not in self._texts:
            match, template = next((m, text) for pattern, text in self._sections if (m := pattern.fullmatch(name)))
            text = template.substitute({**values, "name": name}, **match.groupdict(""))
            for needed in " ".join(re.findall(r"(?m)^//\+ (.*)", text)).split():
                self.need(needed, **values)
            self._texts[name] = re.sub(r"(?m)^(//\+ | *CHECK).*\n?", "", text)
        return self._called(name)

    def _called(self, name: str) -> str:
        is_own_name = name.islower() and name != "assert" and not name.startswith("__")
        return f"{name}_" if is_own_name and name in self._taken else name

    def alone(self, name: str) -> str:
        """The text of one that goes elsewhere than the rest."""
        return self._texts.pop(self.need(name))

    def add(self, text: str) -> None:
        """One that was generated."""
        self._texts.setdefault(text, text)

    @property
    def text(self) -> str:
        """One-liners stand together, and longer ones apart."""
        texts = [text for text in dict.fromkeys(self._texts.values()) if text]  # A section may define several names.
        for name in (name for name in self._texts if self._called(name) != name):
            texts = [re.sub(rf"\b{name}\b", self._called(name), text) for text in texts]
        gaps = ["\n\n" if "\n" in before + after else "\n" for before, after in itertools.pairwise(texts)]
        return "".join(text + gap for text, gap in zip(texts, [*gaps, ""], strict=False))
