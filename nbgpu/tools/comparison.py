"""`nbgpu.compare`: runs launches on the same inputs, and looks for the cause when their results differ."""

from __future__ import annotations

import contextlib
import itertools
import numbers
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nbgpu.analysis import agreement, copies
from nbgpu.api import outputs, port
from nbgpu.api.kernel import Kernel, Launcher
from nbgpu.api.outputs import Place
from nbgpu.backends.device import Device, HostArray
from nbgpu.errors import ArgumentError, Error, KernelFault, KernelTimeout
from nbgpu.frontends.ctype import Parameter
from nbgpu.frontends.languages import TITLES
from nbgpu.runtime import context, launch
from nbgpu.runtime.arrays import DeviceArray
from nbgpu.tools.comparison_report import Comparison, Row

_WORTH_REPEATING = 0.2


class _Outcome(NamedTuple):
    device: Device
    names: dict[Place, str]
    arrays: dict[Place, HostArray]
    written: list[Place]
    seconds: float | None
    failure: Error | None = None


class _Judge(NamedTuple):
    inputs: Sequence[Any]
    rtol: float | None
    atol: float | None

    def run(self, launcher: Launcher, **changes: Any) -> _Outcome:
        kernel, args = launcher.kernel.options(**changes), copies.of(self.inputs)
        symbols, arrays = kernel.module.symbols, outputs.in_arguments(args)
        before = outputs.in_arguments(self.inputs)
        seconds, failure, device = None, None, context.find_device(kernel._options.device)
        try:
            with launch.unprinted(), symbols._preserved():
                before |= outputs.in_symbols(symbols)
                result = Launcher(kernel, launcher._shape)(*args)
                arrays |= outputs.in_symbols(symbols)
            seconds, device = result.seconds, context.find_device(result.device)
        except (KernelFault, KernelTimeout) as error:
            failure = error
        parameters: Sequence[Parameter] = ()
        with contextlib.suppress(Error):  # The device was lost with the launch.
            parameters = kernel._parameters(device, args)
        names = {place: outputs.name(place, parameters) for place in arrays}
        written = [place for place, array in arrays.items() if array.tobytes() != before[place].tobytes()]
        return _Outcome(device, names, arrays, written, seconds, failure)

    def differences(
        self, outcome: _Outcome, wanted: Mapping[Place, HostArray]
    ) -> Iterator[tuple[str, int, agreement.Difference]]:
        for place, array in wanted.items():
            if not _has(outcome, place, array):
                continue
            for name, ours, theirs in agreement.parts(outcome.names[place], outcome.arrays[place], array):
                yield name, ours.size, agreement.difference(ours, theirs, self.rtol, self.atol)

    def agrees(self, outcome: _Outcome, wanted: Mapping[Place, HostArray]) -> bool:
        return not outcome.failure and not any(found.mismatches for *_, found in self.differences(outcome, wanted))


def compare(
    launches: Iterable[Launcher],
    *args: Any,
    expected: Mapping[str, Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Comparison:
    """Runs each launch on its own copy of `args`, and holds its arrays against `expected`, or else the first's.

    Write a launch without its arguments: `compare([a[grid, block], b.on("opencl:0")[grid, block]], x, y)`.
    """
    launchers = _checked(launches, expected, rtol, atol)
    judge = _Judge(copies.of(args), rtol, atol)
    outcomes = [judge.run(launcher) for launcher in launchers]
    if not expected and outcomes[0].failure:
        raise outcomes[0].failure
    written = [place for place in outcomes[0].arrays if any(place in outcome.written for outcome in outcomes)]
    _refuse_overlaps(args, written, outcomes[0].names)
    wanted = _by_place(expected, outcomes) if expected else {place: outcomes[0].arrays[place] for place in written}
    labels, notes = _labels(launchers, outcomes)
    notes += _uncompared(labels, outcomes)
    compared = [place for place in wanted if all(_has(outcome, place, wanted[place]) for outcome in outcomes)]
    rows = []
    for launcher, label, outcome in zip(launchers, labels, outcomes, strict=True):
        rows += _rows(label, outcome, _time(launcher, outcome, judge), judge, wanted)
        if not judge.agrees(outcome, wanted):
            reference = None if expected else launchers[0]
            notes += [f"{label}: {cause}" for cause in _causes(launcher, outcome, reference, judge, wanted)]
    if not written and not any(outcome.failure for outcome in outcomes):
        notes.append("no launch changed any array, so nothing was compared; check the sizes, the guard and the inputs")
    return Comparison(
        bool(written and compared) and all(row.ok for row in rows), rows, "" if expected else labels[0], notes
    )


def _checked(launches: Any, expected: Any, rtol: Any, atol: Any) -> list[Launcher]:
    form = "write `compare([a[grid, block], b[grid, block]], *args)`"
    launchers: list[Any] = list(launches) if np.iterable(launches) else [launches]
    for launcher in launchers:
        if not isinstance(launcher, Launcher):
            raise ArgumentError(
                f"`compare` wants launches that have not run yet, but got a {type(launcher).__name__}", form
            )
    if expected is not None and not isinstance(expected, Mapping):
        raise ArgumentError(
            "`expected` wants a dict from a parameter's name to its array", 'write expected={"y": array}'
        )
    if len(launchers) < (1 if expected else 2):
        raise ArgumentError("there is nothing to compare with", f'{form}, or give `expected={{"y": array}}`')
    for name, value in (("rtol", rtol), ("atol", atol)):
        if value is not None and not (isinstance(value, numbers.Real) and 0 <= float(value) < np.inf):
            raise ArgumentError(f"`{name}` wants a number that is not negative, but got {value!r}")
    return launchers


def _has(outcome: _Outcome, place: Place, like: HostArray) -> bool:
    """Another module need not have the same variables."""
    own = outcome.arrays.get(place)
    return own is not None and own.shape == like.shape and len(own.dtype.names or ()) == len(like.dtype.names or ())


def _uncompared(labels: list[str], outcomes: list[_Outcome]) -> list[str]:
    return [
        f"{label} writes `{outcome.names[place]}`, which is not compared with a launch that has no such variable"
        for label, outcome in zip(labels, outcomes, strict=True)
        for place in outcome.written
        if not all(other.failure or _has(other, place, outcome.arrays[place]) for other in outcomes)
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


def _by_place(expected: Mapping[str, Any], outcomes: list[_Outcome]) -> dict[Place, HostArray]:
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


def _labels(launchers: list[Launcher], outcomes: list[_Outcome]) -> tuple[list[str], list[str]]:
    """A name for each launch, and a note for each that repeats another."""
    labels, notes = [], []
    seen: dict[str, int] = {}
    for number, (launcher, outcome) in enumerate(zip(launchers, outcomes, strict=True), 1):
        kernel, module = launcher.kernel, launcher.kernel.module
        labels.append(f"{number}. {kernel.name} ({TITLES[module.lang]}) on {outcome.device.id}")
        made_of = module.source, module.lang, kernel.name, kernel._template_arguments, kernel._options.build_key
        key = repr((made_of, str(launcher._shape), outcome.device.id))
        if key in seen:
            notes.append(f"launches {seen[key]} and {number} are the same one, so their agreeing shows nothing")
            warnings.warn(notes[-1], stacklevel=3)
        seen.setdefault(key, number)
    return labels, notes


def _time(launcher: Launcher, outcome: _Outcome, judge: _Judge) -> float | None:
    """A first run is slower than the rest, which matters for a short kernel."""
    if outcome.seconds is None or outcome.seconds > _WORTH_REPEATING:
        return outcome.seconds
    return launcher.time(*judge.inputs, repeats=3, warmup=0).median


def _rows(
    label: str, outcome: _Outcome, seconds: float | None, judge: _Judge, wanted: Mapping[Place, HostArray]
) -> list[Row]:
    id, on_cpu = outcome.device.id, outcome.device.kind == "cpu"
    if outcome.failure or not any(_has(outcome, *pair) for pair in wanted.items()):
        return [Row(label, id, "", False, seconds, on_cpu, failure=str(outcome.failure or ""))]
    found = judge.differences(outcome, wanted)
    return [
        Row(label, id, name, not difference.mismatches, seconds, on_cpu, size, *difference)
        for name, size, difference in found
    ]


def _causes(
    launcher: Launcher, outcome: _Outcome, reference: Launcher | None, judge: _Judge, wanted: Mapping[Place, HostArray]
) -> list[str]:
    """Each usual cause is tested by running again without it."""
    kernel, causes = launcher.kernel, []
    with contextlib.suppress(Error):
        if not outcome.failure and not judge._replace(rtol=0, atol=0).agrees(judge.run(launcher), outcome.arrays):
            causes.append(
                "its results change from run to run, as a race or the order of floating-point atomics makes them; "
                "`.check(...)` tells which"
            )
    with contextlib.suppress(Error):
        if not outcome.failure and not causes and any(array.dtype.kind in "fcV" for array in wanted.values()):
            unfused = judge.run(reference, fma=False).arrays if reference else wanted
            if judge.agrees(
                judge.run(launcher, fma=False), {place: unfused[place] for place in wanted if place in unfused}
            ):
                causes.append(
                    "with fused multiply-add turned off the results agree, so the difference is rounding; "
                    "compile with `--no-fma` (`fma=False`), or allow more with `rtol=`"
                )
    with contextlib.suppress(Error):
        lanes = outcome.device.warp_size
        same, other = ("cpu", "cpu:wave64") if lanes == 32 else ("cpu:wave64", "cpu")
        fails_there_too = outcome.device.id == same or not judge.agrees(judge.run(launcher, device=same), wanted)
        if not causes and fails_there_too and judge.agrees(judge.run(launcher, device=other), wanted):
            causes.append(
                f"the cause is the warp size: it is wrong with {lanes} lanes and right with {96 - lanes}"
                f"{_warp_lines(kernel)}; use `warpSize` and masks of 64 bits"
            )
    if causes or outcome.failure:
        return causes
    return ["neither fused multiply-add nor the warp size explains the difference; `.check(...)` looks for races"]


def _warp_lines(kernel: Kernel) -> str:
    """The lines that the porter warns of."""
    with contextlib.suppress(Error):
        notes = port.port(kernel, "cuda" if kernel.module.lang == "hip" else "hip").notes
        if lines := sorted({note.line for note in notes if note.code == "warp-size" and note.line}):
            return f" (see line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))})"
    return ""
