"""`nvcc` and `hipcc` for a notebook's `!` lines on a machine with no GPU, and the tools that run what they build.

An object or a program that they write is a small script with the sources in it. Running it builds it for the cpu
device, which the cache makes quick.
"""

from __future__ import annotations

import dataclasses
import json
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nbgpu.backends.device import Device
from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import ArgumentError, Error
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.programs import building, files, nvcc_flags, running, vendor
from nbgpu.programs.process import Invocation
from nbgpu.runtime import placement

PROFILERS = ("nvprof", "nsys", "ncu", "rocprof")
CHECKERS = ("compute-sanitizer", "cuda-memcheck")
TOOLS = {"cuda": ("nvcc", *PROFILERS[:3], *CHECKERS), "hip": ("hipcc", *PROFILERS[3:])}
_MARK = "# Built by nbgpu's stand-in for nvcc and hipcc. It runs on the CPU."
_SAVED_OPTIONS = ("include_dirs", "flags", "fast_math", "fma")
_SOURCE_SUFFIXES = (".cu", ".hip", ".cpp", ".cc", ".cxx", ".c")
# With no current folder on the path, where a student's random.py would hide Python's.
_START = (
    "import sys; sys.path[:] = [*filter(None, sys.path), sys.argv.pop(1)]; "
    "from {} import main; sys.exit(main(*sys.argv[1:]))"
)


def start(module: str, *arguments: str) -> str:
    """A line of a shell script that goes on in the `main` of `module`. The arguments are quoted already."""
    python = shlex.join([sys.executable, "-c", _START.format(module), str(Path(__file__).parents[2])])
    return f'exec {python} {" ".join(arguments)} "$@"\n'


def main(tool: str, *arguments: str) -> int:
    try:
        if tool == "run":
            return _run(arguments[0], arguments[1:])
        return _compile(tool, arguments) if tool in vendor.COMPILERS.values() else _watch(tool, arguments)
    except (Error, OSError) as error:
        print(f"{'' if tool == 'run' else f'{tool}: '}error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _device(options: Options) -> Device:
    chosen = os.environ.get("NBGPU_DEVICE", "")
    return placement.device_for(chosen if chosen.startswith("cpu") else "cpu", options.arch)


def _compile(tool: str, arguments: Sequence[str]) -> int:
    line = nvcc_flags.read(arguments)
    introduction = f"{tool}: this is nbgpu's stand-in. What it builds runs on the CPU, and its times are a CPU's."
    if "version" in line.values or "help" in line.values:
        print(f"{introduction}\nIt reads {'CUDA 12' if tool == 'nvcc' else 'HIP 7'}, and takes {tool}'s common flags.")
        return 0
    print(introduction, file=sys.stderr)
    _warn(line.remarks)
    if not line.inputs:
        raise ArgumentError("no input file was named")
    output, device = line.last("o"), _device(line.options)
    if "dlink" in line.values:  # The final link does this too.
        _save(output or "a_dlink.o", [], line.inputs, is_executable=False)
    elif "c" in line.values:
        if output and len(line.inputs) > 1:
            raise ArgumentError("`-o` names one object, but there is more than one source")
        for name in line.inputs:
            [unit] = _units(tool, [name], line)
            _warn(building.host_object(unit, "0", device.warp_size)[1])
            _save(output or f"{Path(name).stem}.o", [unit], line.inputs, is_executable=False)
    else:
        program = _units(tool, line.inputs, line)
        _warn(building.build(program, device).warnings)
        _save(output or "a.out", program, line.inputs, is_executable=True)
        if "run" in line.values:
            given = [word for value in line.values.get("run-args", ()) for word in value.split(",")]
            return _run(output or "a.out", given)
    return 0


def _warn(warnings: Sequence[Diagnostic]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


def _units(tool: str, inputs: Sequence[str], line: nvcc_flags.CommandLine) -> list[Unit]:
    language = "hip" if tool == "hipcc" else "cuda"
    linked = [flag for flag in line.flags if flag.startswith(("-l", "-L"))]
    program = []
    for name in inputs:
        if name.endswith(_SOURCE_SUFFIXES) or (line.last("x") and not name.endswith(".o")):
            program += files.units([Source.from_file(name)], language, line.options)
        elif (saved := _load(name)) is not None:
            program += [files.with_flags(unit, [*unit.options.flags, *linked]) for unit in saved]
        elif not name.endswith(files.HEADER_SUFFIXES):
            help = f"name the source in its place; sources end in {', '.join(_SOURCE_SUFFIXES)}"
            raise ArgumentError(f"{name} is neither a source nor an object that this stand-in made", help)
    if not program:
        raise ArgumentError("no source file was named")
    return program


def _save(name: str, program: Sequence[Unit], inputs: Sequence[str], is_executable: bool) -> None:
    if os.path.exists(name) and any(os.path.samefile(name, given) for given in inputs):
        raise ArgumentError(f"the output {name} is one of the inputs", "choose another name after `-o`")
    records = [
        [unit.source, unit.headers, unit.language, {name: getattr(unit.options, name) for name in _SAVED_OPTIONS}]
        for unit in program
    ]
    content = json.dumps(records, default=dataclasses.asdict)
    write(Path(name), f"""#!/bin/sh\n{start(__name__, "run", '"$0"')}{_MARK}\n{content}\n""", is_executable)


def write(path: Path, text: str, is_executable: bool) -> None:
    if path.is_file():
        path.unlink()  # As a linker does, so that the new file gets its own permissions.
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o777 if is_executable else 0o666)
    with open(descriptor, "wb") as file:
        file.write(os.fsencode(text))


def _load(name: str) -> list[Unit] | None:
    """None for a file that is not one of ours."""
    if not os.path.exists(name):
        raise ArgumentError(f"there is no file {name}")
    content = Path(name).read_bytes() if os.path.isfile(name) else b""
    try:
        records: list[Any] = json.loads(content.partition(f"\n{_MARK}\n".encode())[2])
        return [
            Unit(
                Source(**source),
                {path: Source(**header) for path, header in headers.items()},
                language,
                Options().changed(**options),
            )
            for source, headers, language, options in records
        ]
    except (ValueError, TypeError):
        return None


def introduce(tool: str, unused: Sequence[str]) -> None:
    """A profiler or a checker."""
    does = "times each kernel on the CPU" if tool in PROFILERS else "runs the program under nbgpu's checker"
    remark = f" These have no effect: {shlex.join(unused)}" if unused else ""
    print(f"{tool}: this is nbgpu's stand-in, which {does}.{remark}", file=sys.stderr)


def _watch(tool: str, arguments: Sequence[str]) -> int:
    """Runs the first argument that is a program of ours."""
    paths = [shutil.which(word) or word for word in arguments]
    position = next((index for index, path in enumerate(paths) if os.path.isfile(path) and _load(path)), None)
    introduce(tool, arguments[:position] if position else ())
    if position is None:
        raise ArgumentError("no program was named that the stand-in for nvcc or hipcc built")
    return _run(paths[position], arguments[position + 1 :], check=tool in CHECKERS, profile=tool in PROFILERS)


def _run(path: str, arguments: Sequence[str], check: bool = False, profile: bool = False) -> int:
    if not (program := _load(path)):
        raise ArgumentError(f"{path} is damaged", "build it again")
    program = [unit._replace(options=unit.options.changed(check=check)) for unit in program]
    outcome = running.build(program, _device(program[0].options))(
        Invocation(arguments, None, name=path, is_attached=True)
    )
    if profile:
        print(outcome.run.launch_table(), file=sys.stderr)
    return running.exit_status(outcome)
