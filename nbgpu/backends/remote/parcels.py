"""Sources with the headers that they read, packed for an engine that shares no disk with the notebook.

The engine lays the files out below a folder of its own, each at the path that it had, so relative names still hold.
"""

from __future__ import annotations

import dataclasses
import hashlib
import itertools
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from nbgpu.frontends import includes
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit

_INCLUDE_FLAGS = ("-include", "--pre-include", "-imacros")


class Parcel(NamedTuple):
    units: Sequence[Unit]
    files: dict[str, bytes]
    folders: list[str]
    """Both by `portable` paths."""
    places: dict[str, str]
    """The same for each path as the units spell it. One that the notebook's machine lacks is the engine's own."""


def portable(path: str) -> str:
    """A relative path for any system, whose first part stands for the root or the drive."""
    absolute = PurePath(os.path.abspath(path))
    return "/".join([re.sub(r"\W", "_", absolute.anchor), *absolute.parts[1:]])


def pack(units: Sequence[Unit]) -> Parcel:
    files: dict[str, bytes] = {}
    named: dict[str, str] = {}
    for unit in units:
        options, home, sources = unit.options, unit.source.folder, [unit.source, *unit.headers.values()]
        forced = [name for flag, name in itertools.pairwise(options.flags) if flag in _INCLUDE_FLAGS]
        folders = [*options.include_dirs, *includes.folders_in(options.flags)]
        macros = [*options.split_macros()[1], *(f'include "{name}"' for name in forced)]
        found = {} if unit.python else includes.searched(sources, folders, macros)
        files |= {portable(path): Path(path).read_bytes() for path, state in found.items() if state}
        files |= {portable(path): header.text.encode() for path, header in unit.headers.items()}
        given = (name for source in sources for name in includes.included_names(source) if os.path.isabs(name))
        paths = {name: os.path.join(home, name) for name in (*folders, *forced, *given)}
        holding = {str(parent) for path in unit.headers for parent in (path, *PurePath(path).parents)}
        named |= {name: path for name, path in paths.items() if path in holding or os.path.exists(path)}
        named |= {path: path for path in (*unit.headers, *(source.folder for source in sources))}
    places = {name: portable(path) for name, path in named.items()}
    return Parcel(units, files, sorted(set(places.values()) - files.keys()), places)


def unpack(parcel: Parcel, parent: Path) -> list[Unit]:
    """Each state of the files has a folder to itself, so an edit does not reach a module that was made before it."""
    root = parent / hashlib.sha256(ascii(sorted(parcel.files.items())).encode()).hexdigest()[:12]
    for folder in parcel.folders:
        (root / folder).mkdir(parents=True, exist_ok=True)
    for name, content in parcel.files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)

    def move(path: str) -> str:
        return str(root / parcel.places[path]) if path in parcel.places else path

    return [_moved(unit, move) for unit in parcel.units]


def _moved(unit: Unit, move: Callable[[str], str]) -> Unit:
    flags = []
    for before, flag in itertools.pairwise(["", *unit.options.flags]):
        is_path = before in _INCLUDE_FLAGS or includes.folders_in([before]) == [""]
        path = flag if is_path else next(iter(includes.folders_in([flag])), "")
        flags.append(flag.removesuffix(path) + move(path) if path else flag)
    include_dirs = tuple(map(move, unit.options.include_dirs))
    return unit._replace(
        source=_moved_source(unit.source, move),
        headers={move(path): _moved_source(header, move) for path, header in unit.headers.items()},
        options=dataclasses.replace(unit.options, include_dirs=include_dirs, flags=tuple(flags)),
    )


def _moved_source(source: Source, move: Callable[[str], str]) -> Source:
    text = source.original
    for name in {name for name in includes.included_names(source) if re.match(r"[/\\]|\w:", name)}:
        for opening, closing in ('""', "<>"):
            text = text.replace(f"{opening}{name}{closing}", f'"{move(name)}"')
    return dataclasses.replace(source, original=text, folder=move(source.folder))
