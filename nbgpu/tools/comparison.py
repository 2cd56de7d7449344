"""`nbgpu.compare`: runs launches on the same inputs, and says how their results differ."""

from __future__ import annotations

import itertools
import shlex
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from nbgpu.analysis import copies
from nbgpu.api import outputs
from nbgpu.api.kernel import Launcher
from nbgpu.api.outputs import Place
from nbgpu.backends.device import HostArray
from nbgpu.display.units import configuration
from nbgpu.errors import ArgumentError
from nbgpu.frontends.languages import TITLES
from nbgpu.programs.result import Run
from nbgpu.runtime import context
from nbgpu.runtime.arrays import DeviceArray
from nbgpu.tools import launch_causes, rounds, run_comparison
from nbgpu.tools.comparison_report import DETAILS, Comparison, Row
from nbgpu.tools.judge import Arrays, Judge, Outcome, checked_tolerance

if TYPE_CHECKING:
    from nbgpu.analysis.forecast.result import Forecast
    from nbgpu.analysis.profile.result import Profile
    from nbgpu.analysis.side_by_side import SideBySide
    from nbgpu.analysis.trace.origin import Origin


@overload
def compare(
    launches: Iterable[Launcher] | Iterable[Run],
    *args: Any,
    expected: Mapping[str, Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Comparison: ...
@overload
def compare(
    launches: Iterable[Forecast] | Iterable[Profile] | Mapping[str, Forecast] | Mapping[str, Profile],
) -> SideBySide: ...
def compare(
    launches: Iterable[Any],
    *args: Any,
    expected: Mapping[str, Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Comparison | SideBySide:
    """Runs each launch on its own copy of `args`, and holds its arrays against `expected`, or else the first's.

    Write a launch without its arguments: `compare([a[grid, block], b.on("opencl:0")[grid, block]], x, y)`.
    Runs of programs are compared by their status, their output and their recorded memory: `compare([run, other])`.
    Forecasts, or profiles, are shown side by side. Give a list of them, or a dict by their labels.
    """
    checked_tolerance(rtol, atol)
    given: list[Any] = list(launches) if np.iterable(launches) else [launches]
    results = list(launches.values()) if isinstance(launches, Mapping) else given
    if results and not isinstance(results[0], Launcher | Run):
        from nbgpu.analysis import side_by_side

        if side_by_side.can_show(results) and not args and not expected:
            labels = list(map(str, given)) if isinstance(launches, Mapping) else side_by_side.labels(results)
            return side_by_side.SideBySide(dict(zip(labels, results, strict=True)))
    if given and all(isinstance(each, Run) for each in given):
        if args or expected or len(given) < 2:
            raise ArgumentError("runs of programs are compared with each other alone", "write `compare([run, other])`")
        return run_comparison.compare(given, rtol, atol)
    launchers = _checked(given, expected)
    with context.current().log.muted():
        modules = [launcher.kernel.module for launcher in reversed(launchers)]
        variables = {name: value for module in modules for name, value in module.symbols._contents()}
        shared_bytes = next(filter(None, (launcher._shape.shared_bytes for launcher in launchers)), 0)
        return _compare(launchers, args, expected, Judge(copies.of(args), rtol, atol, variables, shared_bytes))


def _compare(
    launchers: list[Launcher], args: Sequence[Any], expected: Mapping[str, Any] | None, judge: Judge
) -> Comparison:
    outcomes, shared_hosts = rounds.run_all(judge, launchers)
    if not expected and outcomes[0].failure:
        raise outcomes[0].failure
    written = [place for place in outcomes[0].arrays if any(place in outcome.written for outcome in outcomes)]
    _refuse_overlaps(args, written, outcomes[0].names)
    wanted = by_place(expected, outcomes) if expected else {place: outcomes[0].arrays[place] for place in written}
    labels, notes = _labels(outcomes)
    notes += _uncompared(labels, outcomes)
    notes += [f"launches ran at once on the CPU of {host}, so their times may be too long" for host in shared_hosts]
    compared = [place for place in wanted if all(outcome.has(place, wanted[place]) for outcome in outcomes)]
    rows: list[Row] = []
    origins: dict[str, Origin] = {}
    for label, outcome in zip(labels, outcomes, strict=True):
        rows += _rows(label, outcome, judge, wanted)
        if not judge.agrees(outcome, wanted):
            causes = launch_causes.find(judge, outcome, wanted, None if expected else launchers[0], outcomes)
            notes += [f"{label}: {cause}" for cause in causes]
            origins |= {label: origin} if (origin := judge.origin(outcome, wanted)) else {}
    if not written and not any(outcome.failure for outcome in outcomes):
        notes.append("no launch changed any array, so nothing was compared; check the sizes, the guard and the inputs")
    ok = bool(written and compared) and all(row.ok for row in rows)
    return Comparison(ok, rows, "" if expected else labels[0], notes, origins)


def _checked(launchers: list[Any], expected: Any) -> list[Launcher]:
    form = "write `compare([a[grid, block], b[grid, block]], *args)`"
    for launcher in launchers:
        if not isinstance(launcher, Launcher):
            raise ArgumentError(
                f"`compare` wants launches that have not run yet, but got a {type(launcher).__name__}", form
            )
    check_expected(expected)
    if len(launchers) < (1 if expected else 2):
        raise ArgumentError("there is nothing to compare with", f'{form}, or give `expected={{"y": array}}`')
    return launchers


def check_expected(expected: Any) -> None:
    if expected is not None and not isinstance(expected, Mapping):
        raise ArgumentError(
            "`expected` wants a dict from a parameter's name to its array", 'write expected={"y": array}'
        )


def _uncompared(labels: list[str], outcomes: list[Outcome]) -> list[str]:
    return [
        f"{label} writes `{outcome.names[place]}`, which is not compared with a launch that has no such variable"
        for label, outcome in zip(labels, outcomes, strict=True)
        for place in outcome.written
        if not all(other.failure or other.has(place, outcome.arrays[place]) for other in outcomes)
    ]


def _refuse_overlaps(args: Sequence[Any], written: list[Place], names: Mapping[Place, str]) -> None:
    """The copies of two views no longer share anything, which matters once a launch writes to one."""
    views = {place: value for place, value in outputs.in_arguments(args).items() if isinstance(value, DeviceArray)}
    for one, other in itertools.product(views.keys() & written, views):
        is_reshaped = views[one]._extent == views[other]._extent and views[one].shape != views[other].shape
        if is_reshaped or views[one]._overlaps(views[other]):
            raise ArgumentError(
                f"`{names[one]}` and `{names[other]}` are different views that share elements, and a launch writes to "
                "one, so `compare` cannot run them on copies",
                "pass the whole array and an offset",
            )


def by_place(expected: Mapping[str, Any], outcomes: list[Outcome]) -> dict[Place, HostArray]:
    places = {outcome.names[place]: place for outcome in reversed(outcomes) for place in outcome.arrays}
    arrays = {place: array for outcome in reversed(outcomes) for place, array in outcome.arrays.items()}
    wanted = {}
    for name, value in expected.items():
        if name not in places:
            raise ArgumentError(
                f"`expected` names {name!r}, which is no array argument or symbol", f"use {', '.join(places)}"
            )
        ours, theirs = arrays[places[name]], np.asarray(copies.of(value))
        is_flat = theirs.size == ours.size and min(theirs.ndim, ours.ndim) <= 1
        fields_differ = len(ours.dtype.names or ()) != len(theirs.dtype.names or ())
        if (theirs.shape != ours.shape and not is_flat and theirs.ndim) or fields_differ or theirs.dtype.kind in "OU":
            shapes = f"{theirs.dtype} of shape {theirs.shape}, and the argument is {ours.dtype} of shape {ours.shape}"
            raise ArgumentError(f"`expected[{name!r}]` is {shapes}")
        wanted[places[name]] = theirs.reshape(ours.shape) if is_flat else np.broadcast_to(theirs, ours.shape)
    return wanted


def _labels(outcomes: list[Outcome]) -> tuple[list[str], list[str]]:
    """A name for each launch, with what sets it apart; and a note for each that repeats another."""
    labels, notes = [], []
    seen: dict[str, int] = {}
    traits = list(map(_traits, outcomes))
    for number, (outcome, own) in enumerate(zip(outcomes, traits, strict=True), 1):
        kernel, module = outcome.launcher.kernel, outcome.launcher.kernel.module
        name = module._bound_as.get(kernel.name, kernel.name)
        apart = [trait for trait in own if not all(trait in others for others in traits)]
        label = f"{number}. {name} ({TITLES[module.lang]}) on {outcome.device.id}"
        labels.append(DETAILS.join(filter(None, [label, " ".join(apart)])))
        made_of = module.source, module.lang, kernel.name, kernel._template_arguments, kernel._options.build_key
        function = getattr(kernel, "py_func", None)  # Closures from one factory have the same source.
        key = repr((made_of, function, outcome.geometry[:3] if outcome.geometry else number, outcome.device.id))
        if key in seen:
            notes.append(f"launches {seen[key]} and {number} are the same one, so their agreeing shows nothing")
            warnings.warn(notes[-1], stacklevel=4)
        seen.setdefault(key, number)
    return labels, notes


def _traits(outcome: Outcome) -> list[str]:
    """A launch's geometry, template arguments, macros and options, each as the user would write it."""
    kernel, geometry = outcome.launcher.kernel, outcome.geometry
    shape = configuration(*geometry[:3]) if geometry else str(outcome.launcher._shape)
    flags = map(shlex.join, kernel._options.changed(device=None).as_flags())
    return [shape, *filter(None, [kernel._specialization]), *flags]


def _rows(label: str, outcome: Outcome, judge: Judge, wanted: Arrays) -> list[Row]:
    seconds = judge.time(outcome)
    id, on_cpu = outcome.device.id, outcome.device.kind == "cpu"
    if outcome.failure or not any(outcome.has(*pair) for pair in wanted.items()):
        return [Row(label, id, "", False, seconds, on_cpu, failure=str(outcome.failure or ""))]
    found = judge.differences(outcome, wanted)
    return [
        Row(label, id, name, not difference.mismatches, seconds, on_cpu, size, *difference)
        for name, size, difference in found
    ]
