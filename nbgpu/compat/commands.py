"""Which of a notebook's `!` commands have stand-ins, and the start of each."""

from __future__ import annotations

import contextlib
import itertools
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from nbgpu.backends import hardware
from nbgpu.compat import scripts, smi
from nbgpu.programs import stand_ins, system, vendor

_SMI = {"cuda": "nvidia-smi", "hip": "rocm-smi"}
_PYTHONS = ("python", "python3")


def _lacking() -> Iterator[str]:
    for language, tools in stand_ins.TOOLS.items():
        has_gpu = bool(hardware.nvidia_driver()) if language == "cuda" else os.path.exists("/dev/kfd")
        if system.glibc_version() and not (has_gpu and vendor.find_compiler(language)):
            yield from tools
        if os.name == "posix" and not has_gpu:
            yield _SMI[language]


@contextlib.contextmanager
def standing_in() -> Iterator[list[str]]:
    """Puts a folder of them first on PATH, and gives their names. Where a GPU has its own tools there is none."""
    names, folder = list(_lacking()), tempfile.mkdtemp(prefix=hardware.STAND_IN_PREFIX)
    for name in names:
        stand_ins.write(Path(folder, name), f"#!/bin/sh\n{stand_ins.start(__name__, name)}", is_executable=True)
    for name in _PYTHONS if os.name == "posix" else ():
        real = shlex.quote(hardware.real_command(name) or sys.executable)
        text = f'#!/bin/sh\ncase "$1" in *.py) {stand_ins.start(__name__, "python", real)}esac\nexec {real} "$@"\n'
        stand_ins.write(Path(folder, name), text, is_executable=True)
    os.environ["PATH"] = os.pathsep.join([folder, os.environ.get("PATH", os.defpath)])
    try:
        yield names
    finally:
        os.environ["PATH"] = os.pathsep.join(other for other in os.get_exec_path() if other != folder)
        shutil.rmtree(folder, ignore_errors=True)


def main(tool: str, *arguments: str) -> int:
    if tool in _SMI.values():
        return smi.main(tool, arguments)
    if tool == "python":
        real, script, *rest = arguments
        if Path(real).parent != Path(sys.executable).parent and not scripts.names_a_library(script):
            os.execv(real, arguments)  # It is meant for another environment.
        return scripts.run(script, rest)
    position = _script_among(arguments) if tool in (*stand_ins.PROFILERS, *stand_ins.CHECKERS) else None
    if position is None:
        return stand_ins.main(tool, *arguments)
    stand_ins.introduce(tool, arguments[: position - 1])
    check = tool in stand_ins.CHECKERS
    return scripts.run(arguments[position], arguments[position + 1 :], check=check, lists_launches=not check)


def _script_among(words: Sequence[str]) -> int | None:
    """Where `x.py` is in `ncu --set full python x.py`."""
    pairs = enumerate(itertools.pairwise(words), 1)
    return next(
        (place for place, (one, other) in pairs if Path(one).name.startswith("python") and other.endswith(".py")), None
    )
