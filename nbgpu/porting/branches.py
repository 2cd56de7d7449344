"""The `#if`s of a source and its headers, and which of their branches the preprocessor takes."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from nbgpu.frontends import includes
from nbgpu.frontends.cxx.lexer import Directive, Token, Tokens
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.porting.standalone import conditions
from nbgpu.toolchain import zig

NVIDIAS = re.compile(r"\b(__CUDA_ARCH__|__CUDACC__|__NVCC__)\b")
_MARK = "nbgpu_branch"


@dataclass(frozen=True, eq=False)
class Branch:
    """From an `#if`, `#elif` or `#else` to the next of its group. A group with no `#else` has an empty one."""

    path: str
    """Of its header; empty for the source."""
    source: Source
    tokens: Tokens
    directive: Directive
    end: int

    @property
    def condition(self) -> str:
        return self.tokens.spelled(self.directive.tokens)

    @property
    def body(self) -> list[Token]:
        return self.tokens.between(self.directive.end, self.end)

    @property
    def lines(self) -> range:
        first, last = (self.source.text.count("\n", 0, offset) for offset in (self.directive.start, self.end))
        return range(self.source.first_line + first, self.source.first_line + last)

    def holds(self, file: str | None, line: int | None) -> bool:
        return file == self.source.name and line in self.lines


class Branches:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self.files = {path: (source, Tokens(source.text)) for path, source in {"": unit.source, **unit.headers}.items()}
        self.groups: list[list[Branch]] = []
        for path, (source, tokens) in self.files.items():
            for group in conditions(tokens):
                ends = [*itertools.pairwise(group), *[(group[-1], group[-1])] * (group[-2].name != "else")]
                self.groups.append([Branch(path, source, tokens, first, second.start) for first, second in ends])
        self._all = [branch for group in self.groups for branch in group]

    def taken(self, macros: Mapping[str, object], blind: Collection[Branch] = ()) -> set[Branch] | None:
        """None if the conditions cannot be worked out. Those of `blind` see none of the macros of NVIDIA's compiler."""
        own = self._unit.options.split_macros()[1]
        rows = [f"#define {row}" for row in (*(f"{name} {value}" for name, value in macros.items()), *own)]
        text = "\n".join([*rows, *self._skeleton("", {""}, blind), ""])
        result = zig.run(["clang", "-E", "-P", "-w", "-undef", "-nostdinc", "-x", "c++", "-"], text.encode())
        numbers = re.findall(rf"{_MARK} (\d+)", result.stdout.decode(errors="replace"))
        return None if result.returncode else {self._all[int(number)] for number in numbers}

    def _skeleton(self, path: str, seen: set[str], blind: Collection[Branch]) -> Iterator[str]:
        """The file's conditions and macros, with a mark in each branch, and its headers in their places."""
        source, tokens = self.files[path]
        found = includes.resolved(source, self._unit.options.include_dirs, self._unit.headers)
        headers = {match.start(1): header for match, header in found if header}
        numbers = {branch.directive: number for number, branch in enumerate(self._all) if branch.path == path}
        for directive in tokens.directives:
            row = source.text[directive.start : directive.end]
            if (header := headers.get(directive.start)) and header not in seen:
                seen.add(header)
                yield from self._skeleton(header, seen, blind)
            elif (number := numbers.get(directive)) is not None:
                row = NVIDIAS.sub(r"not\1", row) if self._all[number] in blind else row
                mark = f"{_MARK} {number}"
                yield from ("#else", mark, row) if directive.name == "endif" else (row, mark)
            elif directive.name in ("define", "undef", "endif"):
                yield row
