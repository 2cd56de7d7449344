"""From a place in a program's executable to the user's line. Only a report needs it, so it is read only then."""

from __future__ import annotations

import bisect
import functools
import io
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from nbgpu.diagnostics import Span
from nbgpu.frontends.source import Source
from nbgpu.programs.linking import statement


class Lines:
    def __init__(self, image: bytes, sources: Mapping[str, Source]) -> None:
        self._image, self._sources = image, sources
        self._known: dict[int, Span | None] = {}

    def spans(self, places: Iterable[int]) -> list[Span]:
        """Those of a chain of calls that lie in the user's files, innermost first."""
        for place in (places := list(places)):
            if place not in self._known:
                self._known[place] = self._find(place)
        return list(dict.fromkeys(filter(None, map(self._known.get, places))))

    def span(self, places: Any) -> Span | None:
        return next(iter(self.spans(places or ())), None)

    @functools.cached_property
    def _rows(self) -> list[tuple[int, int, int, int, Any]]:
        """Each stretch of code: its start and end, the numbers of its file and its line, and its unit."""
        from elftools.elf.elffile import ELFFile

        dwarf: Any = ELFFile(io.BytesIO(self._image)).get_dwarf_info()
        rows = []
        for unit in dwarf.iter_CUs():
            states = [entry.state for entry in dwarf.line_program_for_CU(unit).get_entries() if entry.state]
            is_first, is_discarded = True, False
            for state, following in itertools.pairwise(states):
                is_discarded = state.address == 0 if is_first else is_discarded
                is_first = state.end_sequence
                if not (is_discarded or state.end_sequence) and state.address < following.address:
                    rows.append((state.address, following.address, state.file, state.line, unit))
        return sorted(rows, key=lambda row: row[0])

    def _find(self, place: int) -> Span | None:
        index = bisect.bisect_right(self._rows, place, key=lambda row: row[0]) - 1
        if index < 0 or place >= self._rows[index][1]:
            return None
        *_, file, line, unit = self._rows[index]
        for number, row in itertools.chain([(file, line)], _inlined_at(unit, place)):
            if row and (source := self._sources.get(_path(unit, number))):
                return statement(source, row)
        return None


def _path(unit: Any, number: int) -> str:
    header = unit.dwarfinfo.line_program_for_CU(unit).header
    entry = header["file_entry"][number - 1]
    folder = header["include_directory"][entry.dir_index - 1] if entry.dir_index else b""
    start = unit.get_top_DIE().attributes["DW_AT_comp_dir"].value
    return os.path.normpath(os.fsdecode(os.path.join(start, folder, entry.name)))


def _inlined_at(unit: Any, place: int) -> Iterator[tuple[int, int]]:
    """In optimised code, the calls that were replaced by the code at `place`, innermost first."""
    calls = []
    base = unit.get_top_DIE().attributes["DW_AT_low_pc"].value
    for entry in unit.iter_DIEs():
        if entry.tag != "DW_TAG_inlined_subroutine":
            continue
        value = {name.removeprefix("DW_AT_"): attribute.value for name, attribute in entry.attributes.items()}
        if "ranges" in value:
            pieces = unit.dwarfinfo.range_lists().get_range_list_at_offset(value["ranges"], unit)
            ranges = [
                (base + piece.begin_offset, base + piece.end_offset) for piece in pieces if hasattr(piece, "end_offset")
            ]
        else:
            ranges = [(value.get("low_pc", 0), value.get("low_pc", 0) + value.get("high_pc", 0))]
        if any(start <= place < end for start, end in ranges):
            calls.append((value.get("call_file", 1), value.get("call_line", 0)))
    yield from reversed(calls)
