"""Does what a compiler's command line asks: rules for Make, objects, a library or a program."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import ArgumentError
from nbgpu.frontends.unit import Unit
from nbgpu.programs import building, files, saved, stand_ins
from nbgpu.programs.commands import binaries, dependencies, gathering, inputs
from nbgpu.programs.nvcc_flags import CommandLine
from nbgpu.programs.saved import Contents

_ONLY_FOR_LINKING = "a shared library from the stand-in can be linked into a program, but not loaded by `dlopen`"


def carry_out(line: CommandLine, read_source: Callable[[str], Unit]) -> int:
    _warn(line.remarks)
    output, warp_size = line.last("o"), stand_ins.device([line.options]).warp_size
    if not (line.inputs or any(flag.startswith("-l") for flag in line.flags)):
        raise ArgumentError("no input file was named")
    if (
        output
        and os.path.isfile(output)
        and any(os.path.exists(n) and os.path.samefile(output, n) for n in line.inputs)
    ):
        raise ArgumentError(f"the output {output} is one of the inputs", "choose another name after `-o`")

    def object_of(name: str, unit: Unit) -> bytes:
        code, warnings = building.host_object(unit, "0", warp_size)
        _warn(warnings)
        if "MD" in line.values:
            target = output or object_name(name, line)
            rules = line.last("MF") or f"{os.path.splitext(target)[0]}.d"
            dependencies.write([dependencies.rule(unit, target, line)], rules)
        return binaries.guarded([code]) + saved.record(Contents([unit]))

    if "M" in line.values:
        rules = [dependencies.rule(read_source(name), object_name(name, line), line) for name in line.inputs]
        dependencies.write(rules, line.last("MF") or output)
    elif "dlink" in line.values:  # The last link does this too.
        saved.write(Path(output or "a_dlink.o"), binaries.guarded([]) + saved.record(Contents()), False)
    elif "c" in line.values:
        sources = [name for name in line.inputs if inputs.is_source(name, line)]
        if not sources:
            raise ArgumentError("no source file was named", f"sources end in {', '.join(inputs.SOURCE_SUFFIXES)}")
        if output and len(sources) > 1:
            raise ArgumentError("`-o` names one object, but there is more than one source")
        for name in sources:
            saved.write(Path(output or object_name(name, line)), object_of(name, read_source(name)), False)
    elif "lib" in line.values:
        objects = [object_of(n, read_source(n)) if inputs.is_source(n, line) else saved.read(n) for n in line.inputs]
        saved.write(Path(output or "a.a"), binaries.archive(objects), False)
    else:
        return _link(line, gathering.gather(line, read_source, warp_size), output or "a.out")
    return 0


def _link(line: CommandLine, contents: Contents, output: str) -> int:
    named = {str(Path(name)) for name in line.inputs}
    if "MD" in line.values and (sources := [unit for unit in contents.units if unit.source.name in named]):
        rules = [dependencies.rule(unit, output, line) for unit in sources]
        dependencies.write(rules, line.last("MF") or f"{os.path.splitext(output)[0]}.d")
    if "shared" in line.values:
        _warn([Diagnostic(_ONLY_FOR_LINKING, severity="warning")])
        saved.write(Path(output), saved.record(contents), is_executable=False)
        return 0
    with contents.as_program() as program:
        device = stand_ins.device(unit.options for unit in program)
        executable = building.build(program, device)
    shown_before = {
        warning
        for number, unit in enumerate(contents.units)
        if unit.language in files.GPU_LANGUAGES and unit.source.name not in named
        for warning in building.host_object(unit, str(number), device.warp_size)[1]
    }
    _warn([warning for warning in executable.warnings if warning not in shown_before])
    saved.write(Path(output), saved.script(contents, executable.image), is_executable=True)
    given = [word for value in line.values.get("run-args", ()) for word in value.split(",")]
    return stand_ins.run(output, given) if "run" in line.values else 0


def object_name(source: str, line: CommandLine) -> str:
    return os.path.join(line.last("odir") or "", f"{Path(source).stem}.o")


def _warn(warnings: Sequence[Diagnostic]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
