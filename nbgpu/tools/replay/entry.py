"""`nbgpu.replay`."""

from __future__ import annotations

import collections
import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from nbgpu.api import saving
from nbgpu.api.module import Module
from nbgpu.api.port import LANGUAGES, Port, PortedModule, unit_of
from nbgpu.api.project_port import ProjectPort
from nbgpu.backends.device import Device
from nbgpu.display import progress
from nbgpu.errors import ArgumentError
from nbgpu.frontends import languages
from nbgpu.frontends.ctype import bare_name
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.porting.projects.survey import Project
from nbgpu.programs.recording import Recording
from nbgpu.programs.result import Run
from nbgpu.runtime import context
from nbgpu.tools.judge import Judge, checked_tolerance
from nbgpu.tools.replay import twins
from nbgpu.tools.replay.proof import Proof, Row
from nbgpu.tools.replay.trial import Bench, Trial
from nbgpu.tools.replay.twins import Translator

_PATIENCE = 5

Given = Port | Module | str | os.PathLike[str]


def replay(
    run: Run | Sequence[Run],
    port: Given,
    device: str | Device | Sequence[str | Device] | None = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
) -> Proof:
    """Puts each recorded launch of `run` through the port's kernel, and holds the memory against the recording.

    `port` is what `nbgpu.port` gave, as it is now; a `pathlib.Path` to a ported file or folder; a module; or the name
    of a language to port to. `run` and `device` may be lists. The tolerances are those of `compare`.
    """
    runs: list[Any] = list(run) if isinstance(run, list | tuple) else [run]
    named: list[Any] = list(device) if isinstance(device, list | tuple) else [device]
    recordings = [(recording_of(each), context.find_device(each.device)) for each in runs]
    checked_tolerance(rtol, atol)
    devices = [context.find_device(each) for each in named]
    judge, bench, rows = Judge((), rtol, atol, {}, 0), Bench(), list[Row]()
    launches = [(launch, origin) for recording, origin in recordings for launch in recording.launches]
    bar = progress.bar("Replaying", len(launches), "launches", delay=_PATIENCE)
    with bar, _translator(port) as translate, context.current().log.muted():
        explained: set[tuple[str, str]] = set()
        for launch, origin in launches:
            for chosen in devices:
                key = launch.kernel.symbol, chosen.id
                rows.append(Trial(bench, launch, translate, chosen, judge, origin).row(key not in explained))
                explained |= {key} if rows[-1].is_wrong else set()
            bar.update()
    rows += _without_launches([recording for recording, _ in recordings], port, rows)
    notes = [f"The recording {text}." for recording, _ in recordings for text in recording._omissions]
    return Proof(rows, notes, {each.id: each.name for each in devices}, atol, port if isinstance(port, Port) else None)


def recording_of(run: object, form: str = "replay(run, port)") -> Recording:
    if not isinstance(run, Run):
        raise ArgumentError(
            f"`{form.partition('(')[0]}` wants a run, but got a {type(run).__name__}", f"write `{form}`"
        )
    if run.recording is None:
        raise ArgumentError("this run was not recorded", "run it with `record=True`")
    return run.recording


@contextlib.contextmanager
def _translator(port: Given) -> Iterator[Translator]:
    """A port is read from files, as a compiler would read it."""
    if isinstance(port, str) and port.lower() in LANGUAGES:
        yield twins.automatic(port.lower())
    elif isinstance(port, os.PathLike) and os.path.isdir(Path(port).expanduser()):
        project = Project(port, Options())
        yield twins.from_files(project, project.members)
    elif isinstance(port, ProjectPort):
        with tempfile.TemporaryDirectory(prefix="nbgpu-") as folder:
            saving.write({Path(folder, path): text.encode() for path, text in port.files.items()}, (), overwrite=False)
            project = Project(folder, port._project.options)
            is_new = "opencl" in (port.lang, port.original_lang) and port.lang != port.original_lang
            yield twins.from_files(
                project, [p for p in project.members if not is_new or p not in port._project.sources]
            )
    else:
        yield twins.from_unit(*_one_file(port))


def _one_file(port: object) -> tuple[Unit, Source | None]:
    """With the original that it is the port of, if that is known."""
    if isinstance(port, PortedModule):
        port = port._port
    if isinstance(port, Port):
        return port._as_it_is(), port._unit.source
    if isinstance(port, Module):
        return port._unit, None
    if isinstance(port, os.PathLike):
        return unit_of(Source.from_file(port), None, Options()), None
    help = "pass what `nbgpu.port` gave, a `pathlib.Path`, a module, or cuda, hip or opencl"
    raise ArgumentError(f"`replay` wants a port, but got {port!r:.60}", help)


def _without_launches(recordings: Sequence[Recording], port: Given, rows: Sequence[Row]) -> Iterator[Row]:
    """The kernels of the program, and of the rest of the port, that nothing has been said of."""
    omitted = [pair for recording in recordings for pair in +recording.left_out]
    reasons = {name: f"no launch was kept: {why}" for name, why in reversed(omitted)}
    codes = [code for recording in recordings for code in recording._codes]
    names = [*reasons, *(kernel.name for code in codes for kernel in code.kernels)]
    sources = [s for code in codes for unit in code.files.values() for s in (unit.source, *unit.headers.values())]
    sources += port._project.sources.values() if isinstance(port, ProjectPort) else ()
    plain = {bare_name(name) for name in names}
    names += [name for source in sources for name in languages.kernel_names(source.code) if name not in plain]
    replayed, alike = {row.kernel for row in rows}, collections.defaultdict(list)
    for name in dict.fromkeys(name for name in names if name not in replayed and not re.match("(thrust|cub)::", name)):
        alike[name.partition("<")[0], reasons.get(name, "it never ran")].append(name)
    for (template, reason), (first, *more) in alike.items():
        yield Row(f"{template}<...>, in {len(more) + 1} instances" if more else first, None, "", "not proved", reason)
