"""An example launch for a kernel, from the dimensions that its text uses and the limits that it declares."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from nbgpu.frontends.ctype import Signature
from nbgpu.frontends.unit import Unit

_FUNCTION = re.compile(r"(\w+)\s*\((?:[^(){};]|\([^(){};]*\))*\)\s*(?:const\s*)?\{")
_STATEMENTS = ("if", "for", "while", "switch", "constexpr")
_INDEX = re.compile(r"\b(?:threadIdx|blockIdx)\s*\.\s*([yz])|\bget_(?:global|local|group)_id\s*\(\s*([12])")
_BLOCKS = {1: (256,), 2: (16, 16), 3: (8, 8, 4)}
_SIDES = {1: 256, 2: 64, 3: 16}
_LEAST_ITEMS = 1 << 16


class Geometry(NamedTuple):
    side: int
    """The threads along each dimension, and the value of each integer argument."""
    block: tuple[int, ...]

    @property
    def items(self) -> int:
        """Of each buffer: enough for a square matrix, even where each thread takes a whole row."""
        return max(_LEAST_ITEMS, int(self.side ** max(len(self.block), 2)))


def example(unit: Unit, name: str, original: Signature | None) -> Geometry:
    """`original` is None for a template."""
    dimensions = _dimensions(unit, name)
    block = list(_BLOCKS[dimensions])
    if original and original.required_block:
        required = original.required_block
        block = list(required[: max(dimensions, *(place * (size > 1) for place, size in enumerate(required, 1)))])
    while original and original.max_threads and not original.required_block and math.prod(block) > original.max_threads:
        block[block.index(max(block))] //= 2
    step = math.lcm(*block)
    return Geometry(math.ceil(_SIDES[len(block)] / step) * step, tuple(block))


def _dimensions(unit: Unit, kernel: str) -> int:
    """In the kernel, and in the functions and macros that it names."""
    bodies: dict[str, str] = {}
    for definition in unit.macro_definitions():
        if name := re.match(r"\s*(\w+)", definition):
            bodies[name[1]] = bodies.get(name[1], "") + definition
    for code in (source.code for source in (unit.source, *unit.headers.values())):
        for match in _FUNCTION.finditer(code):
            if match[1] not in _STATEMENTS:
                bodies[match[1]] = bodies.get(match[1], "") + _body(code, match.end())
    reached, pending = "", [kernel]
    while pending:
        body = bodies.pop(pending.pop(), "")
        reached, pending = reached + body, pending + re.findall(r"\w+", body)
    return max((2 if (letter or digit) in "y1" else 3 for letter, digit in _INDEX.findall(reached)), default=1)


def _body(code: str, start: int) -> str:
    depth = 1
    for brace in re.compile(r"[{}]").finditer(code, start):
        if not (depth := depth + (1 if brace[0] == "{" else -1)):
            return code[start : brace.end()]
    return code[start:]
