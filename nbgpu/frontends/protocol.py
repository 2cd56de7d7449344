"""What the engine asks of a language. `registry` has the frontend for each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.frontends.ctype import Signature, Symbol, Template
from nbgpu.frontends.debuginfo import DebugInfo
from nbgpu.frontends.unit import Unit


class Need(NamedTuple):
    """Something that a kernel uses, and that only newer architectures have."""

    level: int
    what: str
    span: Span | None


class ChildKernel(NamedTuple):
    """A kernel that another may launch."""

    signature: Signature
    offsets: tuple[int, ...]
    """Where the parent puts each argument."""


@dataclass(frozen=True)
class Translation:
    """Unoptimised IR with debug lines, in which all that a GPU does is a primitive of include/primitives.h."""

    ir: str
    library: str
    """More IR, with no debug information, that defines functions which `ir` declares."""
    debug: DebugInfo
    kernels: list[Signature]
    templates: list[Template]
    symbols: list[Symbol]
    warnings: list[Diagnostic]
    files: list[str]
    """Files of the user's that clang read besides the unit's known headers."""
    needs: Sequence[Need] = ()
    library_kernels: Sequence[Signature] = ()
    """Those of Thrust and CUB, which only a program's host code launches."""
    children: Sequence[ChildKernel] = ()
    """With the instances of templates that are not among `kernels`."""


class Frontend(Protocol):
    def translate(self, unit: Unit, warp_size: int) -> Translation:
        """Raises CompileError, on the user's lines."""
        ...
