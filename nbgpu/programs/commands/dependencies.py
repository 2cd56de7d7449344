"""The rules for Make that `-M` and its kin ask for."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from nbgpu.frontends.unit import Unit
from nbgpu.programs.nvcc_flags import CommandLine


def rule(unit: Unit, target: str, line: CommandLine) -> str:
    """It names a header behind an `#if` too, which at worst builds a file again for nothing."""
    forced = [path for flag, path in itertools.pairwise(unit.options.flags) if flag == "-include"]
    headers = [*map(_quoted, [*unit.headers, *filter(os.path.isfile, forced)])]
    targets = " ".join([*line.values.get("MT", ()), *map(_quoted, line.values.get("MQ", ()))]) or _quoted(target)
    rows = [" \\\n    ".join([f"{targets} : {_quoted(str(unit.source.name))}", *headers])]
    return "\n".join([*rows, *[f"{header}:" for header in headers] * ("MP" in line.values), ""])


def write(rules: Sequence[str], path: str | None) -> None:
    if path in (None, "-"):
        print(*rules, sep="", end="")
    else:
        Path(str(path)).write_bytes(os.fsencode("".join(rules)))


def _quoted(path: str) -> str:
    return re.sub(r"[ #]", r"\\\g<0>", path).replace("$", "$$")
