"""A project's port, file by file."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from nbgpu.diagnostics import Note
from nbgpu.frontends.source import Source
from nbgpu.porting.result import PortedFile


class Entry(NamedTuple):
    original: Source | None
    """None for a file of the port's own."""
    file: PortedFile

    @property
    def is_changed(self) -> bool:
        return self.original is None or self.file.text != self.original.text


@dataclass
class PortedProject:
    language: str
    """The original's."""
    target: str
    entries: dict[str, Entry] = field(default_factory=dict)
    """The sources and the build files, by their paths in the port."""
    notes: list[Note] = field(default_factory=list)
