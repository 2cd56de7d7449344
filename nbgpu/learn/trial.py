"""One run of an answer: each launch goes under the checker, and then the arrays are held against the reference."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nbgpu.analysis import agreement, copies
from nbgpu.api import outputs
from nbgpu.api.kernel import Kernel, Launcher
from nbgpu.errors import ArgumentError, Error, LaunchError
from nbgpu.learn.slips import WrongAnswer, described
from nbgpu.runtime import context, geometry
from nbgpu.runtime.launch import Launch
from nbgpu.tools import worst_origins

if TYPE_CHECKING:
    from nbgpu.analysis.forecast.result import Forecast
    from nbgpu.analysis.trace.origin import Origin

_KERNELS_OWN_LIMIT = re.compile(
    r"__launch_bounds__|reqd_work_group_size|(shared|local) memory|syncs its grid|registers|tensor cores|launches k"
)


class Trial:
    def __init__(self, gpu: str | None = None) -> None:
        """With `gpu`, each launch is forecast for that card, and not checked."""
        self.gpu = gpu
        self.forecasts: list[Forecast] = []
        self.launches: list[str] = []
        """The geometry of each so far; empty for one that could not start."""
        self._made: list[tuple[Launcher, Sequence[Any], Sequence[Any]]] = []
        """Those that were checked, each with its arguments, and copies of what these held before."""

    def origin(self, ours: Any, wanted: Any, rtol: float | None, atol: float | None) -> Origin | None:
        """Of the worst element of one of the exercise's arrays, in the last launch that changed that."""
        for launcher, args, before in reversed(self._made):
            for place, array in outputs.in_arguments(args).items():
                if array is ours and outputs.in_arguments(before)[place].tobytes() != ours.tobytes():
                    name = outputs.name(
                        place, launcher.kernel._parameters(context.find_device(launcher.kernel._options.device), before)
                    )
                    return worst_origins.find(launcher, before, name, ours, wanted, rtol, atol)
        return None

    def watched(self, kernel: Kernel) -> Kernel:
        """The kernel, but a launch of it that goes wrong raises `WrongAnswer`."""
        trial = self

        class Watched(type(kernel)):  # type: ignore[misc]
            def _launcher(self, shape: geometry.Blocks | geometry.Threads) -> Launcher:
                return _Watched(self, shape, trial)

        kernel = copy.copy(kernel)
        kernel.__class__ = Watched  # So `specialize` and `options` give watched kernels too.
        return kernel


class _Watched(Launcher):
    def __init__(self, kernel: Kernel, shape: geometry.Blocks | geometry.Threads, trial: Trial) -> None:
        super().__init__(kernel, shape)
        self._trial = trial

    def __call__(self, /, *args: Any, **named: Any) -> Launch:
        self._trial.launches.append("")
        try:
            if self._trial.gpu:
                self._trial.forecasts.append(self.forecast(*args, gpu=self._trial.gpu, **named))
                return super().__call__(*args, **named)
            report = self.check(*args, **named)
            self._trial.launches[-1] = f"grid {_sizes(report.grid)}, block {_sizes(report.block)}"
            for finding in report.findings:
                if finding.severity == "error" or finding.kind == "race":  # Also one that does no harm today.
                    raise WrongAnswer(str(finding))
            self._trial._made += [(self, args, copies.of(args))] * (not named)
            return super().__call__(*args, **named)
        except ArgumentError as error:  # Its help is for whoever chose the arguments, and the student did not.
            passed = ", ".join(map(described, (*args, *named.values())))
            raise WrongAnswer(f"{error.message}\n\nThe exercise passes, in this order: {passed}.") from None
        except Error as error:
            if isinstance(error, LaunchError) and not _KERNELS_OWN_LIMIT.search(error.message):
                raise
            raise WrongAnswer(str(error)) from None


def _sizes(sizes: tuple[int, int, int]) -> str:
    return str(sizes[0] if sizes[1:] == (1, 1) else sizes[:2] if sizes[2] == 1 else sizes)


def difference(
    before: Mapping[str, Any],
    after: Mapping[str, Any],
    wanted: Mapping[str, Any],
    rtol: float | None,
    atol: float | None,
    run: Trial | None = None,
) -> str:
    """What is wrong with the arguments as the answer left them, if anything is. `run` can tell how it came about."""
    for name, value in before.items():
        if isinstance(value, np.ndarray) and name not in wanted and after[name].tobytes() != value.tobytes():
            return f"The kernel changed `{name}`, which it should only read."
    for name, values in wanted.items():
        parts = zip(*(agreement.parts(name, each[name], values) for each in (before, after)), strict=True)
        for (_, old, _), (part, ours, theirs) in parts:
            found = agreement.difference(ours, theirs, rtol, atol)
            if not found.mismatches:
                continue
            if before[name].tobytes() == after[name].tobytes():
                return f"The kernel left `{name}` as it was."
            where = f"`{part}{list(found.place or ())}` is {found.got:.8g}, and should be {found.wanted:.8g}."
            origin = run.origin(after[name], values, rtol, atol) if run else None
            if origin and origin.writes:
                where += f"\n{origin._summary}"
            elif old[found.place] == ours[found.place] and (origin or ours[found.place] != 0):
                where += " The kernel never wrote it."
            if ours.size == 1:
                return where
            region = ", ".join(f"{first}:{last + 1}" for first, last in found.region)
            count = f"{found.mismatches} of {ours.size} elements of `{part}`"
            return f"{count} are wrong, within [{region}].\n{where}"
    return ""
