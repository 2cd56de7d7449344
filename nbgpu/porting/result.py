"""What porting a source in one direction gives: its text, the notes, and how its kernels are now called."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from nbgpu.diagnostics import Note


class Origin(NamedTuple):
    """A line of the original, named as a `Span` names it."""

    file: str | None
    """The `name` of its Source."""
    line: int
    """As the editor shows it, so counted from the Source's `first_line`."""


class PortedFile(NamedTuple):
    text: str
    origins: tuple[Origin | None, ...]
    """One for each item of `text.split("\\n")`; None for a line that the port added, such as a helper's."""


@dataclass(frozen=True)
class Given:
    """The original's argument at `index`. A number that became a wider one, as a `bool` does, is padded with zeros."""

    index: int


@dataclass(frozen=True)
class DynamicShared:
    """A `__local` pointer to as many bytes as the launch's dynamic shared size."""


@dataclass(frozen=True)
class LocalOffset:
    """Where the original's `__local` argument at `index` starts in dynamic shared memory, in bytes."""

    index: int


@dataclass(frozen=True)
class Variable:
    """A pointer to a buffer that holds a `__constant__` or `__device__` variable, which starts at its initial value."""

    name: str
    """In the original, with its namespaces."""


Passed = Given | DynamicShared | LocalOffset | Variable


class Calling(NamedTuple):
    """How one kernel of the original is called in the port."""

    symbol: str
    """The original's mangled name, which tells overloads and instances apart."""
    original: str
    """Its name there, without namespaces or template arguments."""
    name: str
    """In the port."""
    arguments: tuple[Passed, ...]
    """One for each parameter in the port. The original's `__local` arguments that are left out start at offset 0."""


class Purpose(NamedTuple):
    """What is known about the use of a port."""

    has_doubles: bool = True
    settable: tuple[str, ...] = ()
    """Variables that the host sets, which must be parameters even if they have initial values."""
    is_read: bool = True
    """A person reads it, so a template that nothing instantiates is shown by an example."""
    members: tuple[str, ...] = ()
    """For a whole project between CUDA and HIP, whose files are the headers of an empty source: those of them that no
    other includes. The source's port is then the header with the helpers, for the caller to put in."""
    version: tuple[str, ...] = ()
    """For a port to OpenCL C, the flag that names its version. `port_unit` moves it here from the unit's."""


@dataclass(frozen=True)
class Ported:
    """A unit in another language. The macros of the unit's options are written into the text."""

    source: PortedFile
    notes: tuple[Note, ...] = ()
    kernels: tuple[Calling, ...] = ()
    """A kernel that is not listed keeps its parameters, and its place among the kernels of its name."""
    headers: Mapping[str, PortedFile] = field(default_factory=dict)
    """The user's headers that are still included, by their keys in `Unit.headers`."""
    fixed: frozenset[str] = frozenset()
    """Variables that the host could set, and that the port has made constants with their initial values."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The port's names for variables whose own are taken there."""
    initialised: frozenset[str] = frozenset()
    """Variables that the host could set, and that start as something other than zeros."""

    @property
    def obstacles(self) -> list[Note]:
        """The notes that keep its kernels from running."""
        return [note for note in self.notes if note.level == "manual" and not note.host]
