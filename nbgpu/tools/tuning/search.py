"""Tries variants in batches: compiles and verifies them side by side, and then times or forecasts them."""

from __future__ import annotations

import contextlib
import functools
import math
import re
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nbgpu.analysis.cards import Card
from nbgpu.analysis.forecast import forecaster
from nbgpu.api.kernel import Kernel, Launcher
from nbgpu.backends.cpu import machine
from nbgpu.backends.device import Device
from nbgpu.backends.remote import parallel
from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import ArgumentError, Error
from nbgpu.runtime import context, placement
from nbgpu.tools import comparison, rounds
from nbgpu.tools.judge import Arrays, Judge, Outcome
from nbgpu.tools.tuning.result import Variant


@dataclass
class _Trial:
    values: dict[str, Any]
    device: Device
    launcher: Launcher | None = None
    outcome: Outcome | None = None
    problem: str = ""


class Search:
    def __init__(
        self,
        kernel: Kernel,
        launch: Callable[..., Any],
        judge: Judge,
        expected: Mapping[str, Any] | None,
        card: Card | None,
    ) -> None:
        self._kernel, self._launch, self._judge, self._expected, self._card = kernel, launch, judge, expected, card
        self.device = (
            forecaster.engine_for(card) if card else placement.device_for(kernel._options.device, kernel._options.arch)
        )
        self.variants: list[Variant] = []
        self.changes_nothing = True
        self.deadline = math.inf
        self._wanted: Arrays | None = None
        self._others = [] if kernel.module.symbols._has_pointers else list(self._twins())
        self.batch_size = machine.cores() + len(self._others)

    def _twins(self) -> Iterator[Device]:
        """One on each other machine whose times, or under a forecast whose results, stand for the device's."""
        registry, own = context.current().registry, self.device
        for other in registry.machines.values():
            alike = [
                device
                for device in other.devices
                if (device.spec.backend, device.warp_size) == (own.spec.backend, own.warp_size)
                and (self._card or _model(device) == _model(own))
            ]
            yield from alike[:1] if not other.loss and other is not registry.machine_of(own.id) else ()

    @property
    def lacks_reference(self) -> bool:
        """Until one has run, with nothing expected, the order decides what the others are held against."""
        return self._wanted is None and not self._expected

    def try_batch(self, batch: Sequence[dict[str, Any]]) -> None:
        devices = [self.device, *self._others, *[self.device] * len(batch)]
        trials = [_Trial(values, device) for values, device in zip(batch, devices, strict=False)]
        for trial in trials:
            self._make(trial)
        _side_by_side(trials, id, self._compile)
        _side_by_side(trials, lambda trial: trial.device, self._run)
        for trial in trials:
            self._verify(trial)
        # Nothing else runs on a processor while a kernel is timed on it.
        _side_by_side(trials, (lambda trial: None) if self._card else _what_it_is_timed_on, self._measure)

    def _make(self, trial: _Trial) -> None:
        try:
            trial.launcher = self._launch(variant_of(self._kernel, trial.values).on(trial.device), **trial.values)
        except Exception as error:  # One bad combination must not lose all the others.
            trial.problem = _reason(error)
            return
        if trial.launcher is None:
            trial.problem = "left out"
        elif not isinstance(trial.launcher, Launcher):
            message = f"the function that makes the launch gave a {type(trial.launcher).__name__}"
            raise ArgumentError(message, "give `kernel[grid, block]` or `kernel.over(...)`, without calling it")
        elif not self._kernel.module.symbols._has_pointers:
            trial.launcher = rounds.with_own_symbols(trial.launcher)

    def _compile(self, trial: _Trial) -> None:
        if not trial.launcher or trial.problem:
            return
        warnings: Sequence[Diagnostic] = ()
        with _noting_errors(trial):
            warnings = trial.launcher._prepare(self._judge.inputs, self._card).warnings
        for name in trial.values:
            if any(
                re.search(rf"redefin.*\b{re.escape(name)}\b|\b{re.escape(name)}\b.*redefin", w.message)
                for w in warnings
            ):
                help = f"put its `#define` between `#ifndef {name}` and `#endif`"
                raise ArgumentError(f"the source defines `{name}` itself, so no other value takes effect", help)

    def _run(self, trial: _Trial) -> None:
        if not trial.launcher or trial.problem:
            return
        timeout = trial.launcher.kernel._options.timeout or math.inf
        with _noting_errors(trial):
            trial.outcome = self._judge.run(
                trial.launcher, timeout=min(timeout, max(self.deadline - time.monotonic(), 1))
            )
            trial.problem = _reason(trial.outcome.failure) if trial.outcome.failure else ""

    def _verify(self, trial: _Trial) -> None:
        if not trial.outcome or trial.problem:
            return
        if self._wanted is None:
            self._wanted = (
                comparison.by_place(self._expected, [trial.outcome]) if self._expected else trial.outcome.arrays
            )
        self.changes_nothing &= not trial.outcome.written
        for name, size, found in self._judge.differences(trial.outcome, self._wanted):
            if found.mismatches and not trial.problem:
                other = "`expected`" if self._expected else "the first"
                element = f"`{name}{list(found.place or ())}` is {found.got}, and not {found.wanted}"
                trial.problem = f"differs from {other} in {found.mismatches} of {size} elements: {element}"

    def _measure(self, trial: _Trial) -> None:
        seconds, forecast = None, None
        with _noting_errors(trial):
            if trial.launcher and trial.outcome and not trial.problem:
                forecast = self._card and trial.launcher.forecast(*self._judge.inputs, gpu=self._card.name)
                seconds = forecast.seconds if forecast else self._judge.time(trial.outcome)
        self.variants.append(Variant(trial.values, seconds, trial.problem, trial.device.id, forecast))


def variant_of(kernel: Kernel, values: Mapping[str, Any]) -> Kernel:
    return kernel.options(defines={**kernel._options.defines, **values})


def _model(device: Device) -> str:
    other = context.current().registry.machine_of(device.id)
    return device.name.removesuffix(f", on {other.host_name}") if other else device.name


@contextlib.contextmanager
def _noting_errors(trial: _Trial) -> Iterator[None]:
    try:
        yield
    except Error as error:
        trial.problem = _reason(error)


def _reason(error: Exception) -> str:
    if not isinstance(error, Error):
        return f"{type(error).__name__}: {error}"
    places = [item.span for item in (*getattr(error, "diagnostics", ()), *getattr(error, "findings", ())) if item.span]
    return f"{type(error).__name__}: {error.headline}" + (f" ({places[0]})" if places else "")


def _what_it_is_timed_on(trial: _Trial) -> object:
    other = context.current().registry.machine_of(trial.device.id)
    return trial.device if trial.device.kind != "cpu" else other.host_name if other else socket.gethostname()


def _side_by_side(trials: Sequence[_Trial], key: Callable[[_Trial], object], work: Callable[[_Trial], None]) -> None:
    """Those with one key take turns. The first one's are in this thread, which alone can be interrupted."""
    queues: dict[object, list[_Trial]] = {}
    for trial in trials:
        queues.setdefault(key(trial), []).append(trial)
    own, *others = (functools.partial(lambda queue: list(map(work, queue)), queue) for queue in queues.values())
    parallel.at_once(own, others)
