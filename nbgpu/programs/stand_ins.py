"""Runs what the stand-ins for `nvcc` and `hipcc` have built, plainly or in place of a profiler or a checker.

Such a program is a small script with the sources in it. Running it builds it for the cpu device, which the cache
makes quick.
"""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence

from nbgpu.backends.device import Device
from nbgpu.errors import ArgumentError, Error
from nbgpu.frontends.options import Options
from nbgpu.programs import running, saved
from nbgpu.programs.process import Invocation
from nbgpu.runtime import placement

PROFILERS = ("nvprof", "nsys", "ncu", "rocprof")
CHECKERS = ("compute-sanitizer", "cuda-memcheck")
TOOLS = {"cuda": (*PROFILERS[:3], *CHECKERS), "hip": PROFILERS[3:]}


def main(tool: str, *arguments: str) -> int:
    return reporting(tool, lambda: run(arguments[0], arguments[1:]) if tool == "run" else _watch(tool, arguments))


def reporting(tool: str, work: Callable[[], int]) -> int:
    """The exit status of `work`, whose error is printed."""
    try:
        return work()
    except (Error, OSError) as error:
        print(f"{'' if tool == 'run' else f'{tool}: '}error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def device(options: Iterable[Options]) -> Device:
    """For the first of them that names an architecture."""
    chosen, arch = os.environ.get("NBGPU_DEVICE", ""), next((each.arch for each in options if each.arch), None)
    return placement.device_for(chosen if chosen.startswith("cpu") else "cpu", arch)


def introduce(tool: str, unused: Sequence[str]) -> None:
    """A profiler or a checker."""
    does = "times each kernel on the CPU" if tool in PROFILERS else "runs the program under nbgpu's checker"
    remark = f" These have no effect: {shlex.join(unused)}" if unused else ""
    print(f"{tool}: this is nbgpu's stand-in, which {does}.{remark}", file=sys.stderr)


def _watch(tool: str, arguments: Sequence[str]) -> int:
    """Runs the first argument that is a program of ours."""
    paths = [shutil.which(word) or word for word in arguments]
    ours = (index for index, path in enumerate(paths) if os.path.isfile(path) and saved.is_ours(saved.read(path)))
    position = next(ours, None)
    introduce(tool, arguments[:position] if position else ())
    if position is None:
        raise ArgumentError("no program was named that the stand-in for nvcc or hipcc built")
    return run(paths[position], arguments[position + 1 :], check=tool in CHECKERS, profile=tool in PROFILERS)


def run(path: str, arguments: Sequence[str], check: bool = False, profile: bool = False) -> int:
    contents = saved.parse(saved.read(path))
    if not (contents and contents.units):
        raise ArgumentError(f"{path} is damaged", "build it again")
    with contents.as_program() as program:
        gpus = os.environ.get("NBGPU_GPUS", "1")
        changes = {"check": check, "gpus": int(gpus) if gpus.isdecimal() else gpus}
        program = [unit._replace(options=unit.options.changed(**changes)) for unit in program]
        built = running.build(program, device(unit.options for unit in program))
    outcome = built(Invocation(arguments, None, name=path, is_attached=True))
    if profile:
        print(outcome.run.launch_table(), file=sys.stderr)
    return running.exit_status(outcome)
