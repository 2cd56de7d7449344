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
from nbgpu.programs import saved, stand_ins, system, vendor
from nbgpu.programs.commands import toolkit

_SMI = {"cuda": "nvidia-smi", "hip": "rocm-smi"}
_PYTHONS = ("python", "python3")


def _has_gpu(language: str) -> bool:
    return bool(hardware.nvidia_driver()) if language == "cuda" else os.path.exists("/dev/kfd")


def _lacks_compiler(language: str) -> bool:
    return bool(system.glibc_version()) and not (_has_gpu(language) and vendor.find_compiler(language))


@contextlib.contextmanager
def standing_in() -> Iterator[list[str]]:
    """Puts them first on PATH, and gives their names. Where a GPU has its own tools there is none."""
    languages, folder = [*filter(_lacks_compiler, _SMI)], tempfile.mkdtemp(prefix=hardware.STAND_IN_PREFIX)
    names = [name for language in languages for name in stand_ins.TOOLS[language]]
    names += [name for language, name in _SMI.items() if os.name == "posix" and not _has_gpu(language)]
    for name in names:
        saved.write(Path(folder, name), f"#!/bin/sh\n{saved.start(__name__, name)}", is_executable=True)
    for name in _PYTHONS if os.name == "posix" else ():
        real = shlex.quote(hardware.real_command(name) or sys.executable)
        text = f'#!/bin/sh\ncase "$1" in *.py) {saved.start(__name__, "python", real)}esac\nexec {real} "$@"\n'
        saved.write(Path(folder, name), text, is_executable=True)
    folders = [folder]
    variables: dict[str, str] = {}
    if languages:
        # Beside a GPU's own compiler, the system's g++ links its objects, and the variables lead to its toolkit.
        root = toolkit.install(languages, Path(folder), with_host_compilers=len(languages) == len(_SMI))
        folders.append(str(root / "bin"))
        for language in itertools.filterfalse(_has_gpu, languages):
            variables |= toolkit.variables(root, language)
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables, PATH=os.pathsep.join([*folders, os.environ.get("PATH", os.defpath)]))
    try:
        yield [*(vendor.COMPILERS[language] for language in languages), *names]
    finally:
        for name in variables:
            os.environ.pop(name, None)
        path = os.get_exec_path()
        for own in set(folders) & set(path):
            path.remove(own)
        os.environ.update(before, PATH=os.pathsep.join(path))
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
