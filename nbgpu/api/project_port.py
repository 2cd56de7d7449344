"""The port of a folder, and how it is saved and shown."""

from __future__ import annotations

import collections
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from nbgpu.api import port_view, saving
from nbgpu.api.port import Port, check_version, checked_language, require_opencl
from nbgpu.api.port_view import PortDiff
from nbgpu.diagnostics import Note, plural
from nbgpu.display.markup import FAILED, WARNED, Html, card, headline, prose, remark
from nbgpu.display.tables import Cell, Table
from nbgpu.errors import ArgumentError
from nbgpu.frontends.languages import TITLES
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.porting import edits
from nbgpu.porting.projects import driver
from nbgpu.porting.projects.survey import Project

_MOST_SHOWN = 40


class ProjectPort(Port):
    """A folder in another language. It has `files` in place of a `source`, and its notes name their files."""

    def __init__(self, folder: str | os.PathLike[str], to: str, lang: str | None, options: Options) -> None:
        self.lang, self._project = checked_language(to), Project(folder, options)
        self._result = driver.port(self._project, self.lang, lang and checked_language(lang))
        self.original_lang, self.notes, self.headers = self._result.language, self._result.notes, {}
        check_version(options, self.original_lang, self.lang)
        self._files = {path: entry.file.text for path, entry in self._result.entries.items()}

    @property
    def files(self) -> dict[str, str]:
        """The sources and the build files, by their paths from the folder. Saving and replaying take your changes."""
        return self._files

    def __getattr__(self, name: str) -> NoReturn:
        hint = "; its texts are in `.files`" if name in ("source", "original") else ""
        raise AttributeError(f"the port of a folder has no `{name}`{hint}")

    def compile(self, **options: Any) -> NoReturn:
        """A folder is no one module."""
        raise ArgumentError("the port of a folder is no one module", "save it, and compile or run its files")

    def host_programs(self) -> dict[str, str]:
        """For a port to or from OpenCL C: for each new file with no manual note, a folder of programs to start from."""
        require_opencl(self)
        programs: dict[str, str] = {}
        for path, (original, _) in self._result.entries.items():
            if original and original.name != path and (own := Port(self._project.unit(str(original.name)), self.lang)):
                programs |= {f"{os.path.splitext(path)[0]}_host/{n}": text for n, text in own.host_programs().items()}
        return programs

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes the whole tree, with a copy of each other file. It replaces none that differs, unless asked to."""
        root, target = self._project.root.resolve(), Path(folder).expanduser().resolve()
        if target.is_relative_to(root):
            raise ArgumentError(f"{folder} is within the original, which is left alone", "name a folder beside it")
        entries = self._result.entries
        renamed = {entry.original.name for entry in entries.values() if entry.original} - entries.keys()
        # Those that Make built come first, so that it finds them older than their sources.
        contents: dict[Path, bytes | Path] = {
            target / path: root / path for path in self._project.paths if path not in entries and path not in renamed
        }
        for path, text in self._files.items():
            original = entries[path].original if path in entries else None
            is_same = original and original.text == text
            contents[target / path] = (
                (root / str(original.name)).read_bytes() if original and is_same else _encoded(text, original)
            )
        saving.write(contents, [root / path for path in self._project.paths], overwrite)
        for path in self._files.keys() & self._project.paths:
            shutil.copymode(root / path, target / path)

    @property
    def _diffs(self) -> Iterator[tuple[str, PortDiff]]:
        """Of the files that have changed or have notes."""
        notes = self._notes_by_file()
        for path, (original, file) in self._result.entries.items():
            if path in self._files and (original is None or self._files[path] != original.text):
                source = original or Source("", "", path)
                shown = file if file.text == self._files[path] else edits.aligned(source, self._files[path])
                unit = Unit(source, {}, self.original_lang, self._project.options)
                yield path, PortDiff(unit, self.lang, shown, notes[source.name], [])

    def _notes_by_file(self) -> dict[str | None, list[Note]]:
        notes = collections.defaultdict(list)
        for note in self.notes:
            notes[note.file].append(note)
        return notes

    @property
    def _title(self) -> tuple[str, str]:
        changed = sum(entry.is_changed for entry in self._result.entries.values())
        title = f"{self._project.root.name}, {TITLES[self.original_lang]} to {TITLES[self.lang]}"
        return title, f"{plural(changed, 'file')} changed or added, {port_view.summary(self.notes)}"

    def _table(self, most: int | None = _MOST_SHOWN) -> Table:
        rows: list[list[str | Cell]] = []
        notes = self._notes_by_file()
        for path, entry in self._result.entries.items():
            name = entry.original.name if entry.original else None
            counts = collections.Counter(str(note.level) for note in (notes[name] if name else ()))
            if entry.is_changed:
                state = "ported" if name == path else f"from {name}" if name else "added"
                levels = (("manual", FAILED), ("warning", WARNED))
                rows.append([path, state, *(Cell(str(counts[n] or ""), colour=colour) for n, colour in levels)])
        shown = rows[:most]
        shown += [[f"and {len(rows) - len(shown)} more", "", "", ""]] if len(rows) > len(shown) else []
        return Table(["file", "", "by hand", "warnings"], shown, words=2)

    def _remarks(self) -> list[tuple[str, str]]:
        notes = [note for level in ("manual", "warning") for note in self.notes if note.level == level]
        said = [(str(note.level), port_view.said(note, with_place=True)) for note in notes[:_MOST_SHOWN]]
        return said + [("warning", f"and {len(notes) - len(said)} more, in `.notes`")] * (len(notes) > len(said))

    def _text(self, coloured: bool = False) -> str:
        remarks = "\n".join(f"{level}: {text}" for level, text in self._remarks())
        return "\n\n".join(filter(None, [": ".join(self._title), self._table().text(), remarks]))

    def _html(self) -> Html:
        remarks = (remark(prose(text), FAILED if level == "manual" else WARNED) for level, text in self._remarks())
        return card(
            port_view.edge(self.notes), headline(*self._title), self._table().html(), *remarks, style="max-width:720px"
        )


def _encoded(text: str, original: Source | None) -> bytes:
    return text.replace("\n", "\r\n" if original and "\r\n" in original.original else "\n").encode()
