"""Runs the programs of a port's original, and replays them through the port."""

from __future__ import annotations

import dataclasses
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from nbgpu.api.port import Port
from nbgpu.api.project_port import ProjectPort
from nbgpu.errors import ArgumentError
from nbgpu.frontends import languages, opencl_versions
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.programs import files, running
from nbgpu.programs.process import Invocation
from nbgpu.programs.result import Run, ending
from nbgpu.runtime import context, placement
from nbgpu.tools.replay.entry import replay
from nbgpu.tools.replay.proof import Proof


def verify(
    port: Port, options: Options, invocation: Invocation, devices: Sequence[str], named: Sequence[Path]
) -> Proof:
    """`named` are the files of the program, if they are not to be worked out."""
    runs, notes = [], []
    if port.original_lang != "opencl":  # The version is the port's.
        options = options.changed(flags=opencl_versions.replaced(options.flags))
    for name, program, root, folder in _programs(port, options, named):
        run, remark = _run(program, root, folder, invocation._replace(is_shown=False))
        runs.append(run)
        notes += [f"The original of {name} {remark}."] * bool(remark)
    proof = replay(runs, port, devices or _devices(port.lang))
    return dataclasses.replace(proof, notes=[*notes, *proof.notes])


def _devices(language: str) -> list[str]:
    if language == "opencl":
        return ["cpu", *[device.id for device in context.devices() if device.backend == "opencl"][:1]]
    return ["cpu", "cpu:wave64"] if language == "hip" else ["cpu"]


def _programs(
    port: Port, options: Options, named: Sequence[Path]
) -> Iterator[tuple[str, list[Unit], Path | None, str]]:
    """Each with its name, the project's folder, and the one within that in which it runs."""
    if not isinstance(port, ProjectPort):
        if not languages.find_main(source := port._unit.source):
            raise ArgumentError("`--verify` runs a program, and this file has no `main`", "port its whole folder")
        yield str(source.name), files.units([source], None, options), None, ""
        return
    project = port._project
    if named:
        sources = [Source.from_file(path) for path in named]
        main = Path(os.path.relpath(named[0].absolute(), project.root)).as_posix()
        units = files.units(sources, None, options.changed(include_dirs=project.include_dirs))
        yield main, units, project.root, project.home_of(main) if main in project.sources else ""
        return
    programs = project.programs()
    wanted = {
        main: paths
        for main, paths in programs.items()
        if any(project.unit(p).language == port.original_lang or project.calls_opencl(p) for p in paths)
    }
    if not wanted:
        raise ArgumentError(f"`--verify` runs a program, and none in {project.root} has a `main` and kernels")
    for main, paths in wanted.items():
        folders = dict.fromkeys(folder for path in paths for folder in project.unit(path).options.include_dirs)
        units = files.units([project.sources[path] for path in paths], None, options.changed(include_dirs=folders))
        yield main, units, project.root, project.home_of(main)


def _run(program: Sequence[Unit], root: Path | None, folder: str, invocation: Invocation) -> tuple[Run, str]:
    """In a copy of the project, as it may write files. The words say what went wrong, if anything."""
    built = running.build(program, placement.device_for("cpu", program[0].options.arch))
    with tempfile.TemporaryDirectory(prefix="nbgpu-") as scratch:
        if root:
            shutil.copytree(
                root, Path(scratch, root.name), ignore=shutil.ignore_patterns(".git"), ignore_dangling_symlinks=True
            )
        run, stopped, *_ = built(invocation._replace(folder=Path(scratch, root.name, folder) if root else None))
    errors = [f"has an error at {found.span}: {found.headline}" for found in run.findings if found.severity == "error"]
    last = [row for row in (run.stdout + run.stderr).splitlines() if row.strip()][-1:]
    said = f", after printing {last[0][:200]!r}" if last else ""
    if errors or stopped:
        return run, errors[0] if errors else f"was stopped {stopped}"
    return run, f"{ending(run.returncode)}{said}" if run.returncode or not run.launches else ""
