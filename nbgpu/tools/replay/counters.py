"""Tells whether a kernel's threads take their places from a counter, which leaves the order of its results open."""

from __future__ import annotations

import collections
import contextlib
import re

from nbgpu.frontends.ctype import bare_name
from nbgpu.frontends.cxx import outline
from nbgpu.programs.recording import RecordedLaunch

_TAKES_A_NUMBER = re.compile(
    r"(=|\[|\breturn)\s*(\([\w\s]+\)\s*)?atom(ic)?_?(fetch_)?(?i:add|inc|sub|dec)|=.*\.fetch_add"
)


def are_used(launch: RecordedLaunch) -> bool:
    """By the text of the kernel, and of the functions and macros that it names."""
    bodies: dict[str, str] = collections.defaultdict(str)
    for unit in launch.code.files.values():
        for definition in unit.macro_definitions():
            bodies["".join(re.findall(r"\w+", definition)[:1])] += f" = {definition.partition(' ')[2]};"
        for source in (unit.source, *unit.headers.values()):
            with contextlib.suppress(outline.Unbalanced):
                entries = outline.declarations(source.code, ())
                for entry in entries:  # The list grows by the members of classes.
                    entries += entry.members
                    bodies[entry.function or ""] += source.code[entry.tail : entry.end] * bool(entry.function)
    reached = [bare_name(launch.kernel.name)]
    for name in reached:
        reached += {*re.findall(r"\w+", bodies[name])} & bodies.keys() - {*reached}
    return any(_TAKES_A_NUMBER.search(bodies[name]) for name in reached)
