"""Holds a student's kernels against a NumPy reference, in ways that luck does not survive."""

from __future__ import annotations

import contextlib
import io
import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from nbgpu.analysis import cards, copies
from nbgpu.api.kernel import Kernel, Launcher
from nbgpu.display.units import duration
from nbgpu.errors import ArgumentError, Error
from nbgpu.frontends.languages import TITLES
from nbgpu.learn import answers, slips, trial
from nbgpu.learn.grade import Grade
from nbgpu.learn.slips import ExerciseError, WrongAnswer, slip
from nbgpu.runtime import context
from nbgpu.runtime import launch as launching

_ENGINES = {32: "cpu", 64: "cpu:wave64"}


def _one_thread_each(kernel: Kernel, size: Any) -> Launcher:
    return kernel.over(*size) if isinstance(size, tuple) else kernel.over(size)


@dataclass(frozen=True, repr=False)
class Exercise:
    """A way to make a kernel's arguments, and what NumPy says that the kernel should make of them."""

    inputs: Callable[[np.random.Generator, Any], Mapping[str, Any]]
    """From a random generator and a size to the kernel's arguments, in order and by name."""
    reference: Callable[..., Mapping[str, Any]]
    """From those arguments, by name, to what the arrays that change should hold."""
    _: KW_ONLY
    launch: Callable[[Kernel, Any], Launcher] = _one_thread_each
    """From the kernel and a size to its launch. By default that has a thread for each element."""
    sizes: Sequence[Any] = (1000, 257, 33, 1)
    """What `inputs` and `launch` are called with."""
    warp_sizes: Sequence[int] = (32, 64)
    """Each size is tried with each of these."""
    language: str | None = None
    """The one that the answer must be in."""
    rtol: float | None = None
    """The relative tolerance, as in `nbgpu.compare`."""
    atol: float | None = None
    """The absolute tolerance, as in `nbgpu.compare`."""
    timeout: float = 10
    """Seconds for each launch."""
    rule: Callable[..., str | None] | None = None
    """A further demand on an answer whose results are right. From its kernels to what is wrong, if anything is."""
    points: float = 1
    """What a right answer earns."""
    rule_points: float | None = None
    """The part of `points` that an answer loses if it breaks only the rule. By default that is all."""
    kernels: Sequence[str] = ()
    """Their names, if the answer has several."""
    host: Callable[..., object] | None = None
    """In place of `launch`: it gets the kernels in order and the inputs by name, and makes all the launches."""
    time_limit: float | None = None
    """The most seconds that the answer's launches may be forecast to take, at `timed_size`. It counts as a rule."""
    timed_size: Any = None
    """A size at which a slow answer is plainly slower than a good one."""
    gpu: str = "A100"
    """The card that `time_limit` is for."""

    def __post_init__(self) -> None:
        if mistake := self._mistake():
            raise slip(*mistake)

    def _mistake(self) -> tuple[str, ...]:
        for name in ("inputs", "reference", "launch", "rule", "host"):
            value = getattr(self, name)
            if not callable(value) and (value is not None or name not in ("rule", "host")):
                return (f"`{name}` must be a function, but is {slips.described(value)}",)
        for name in ("sizes", "warp_sizes", "kernels"):
            if isinstance(value := getattr(self, name), str) or not isinstance(value, Collection):
                return f"`{name}` must be a list, but is {slips.described(value)}", f"write `{name}=[{value!r}]`"
        if not len(self.sizes) or not len(self.warp_sizes) or not set(self.warp_sizes) <= _ENGINES.keys():
            return ("an exercise needs at least one size, and warp sizes from among 32 and 64",)
        if self.language is not None and self.language not in TITLES:
            return f"there is no language {self.language!r}", f"the languages are {', '.join(TITLES)}"
        for name in ("points", "rule_points", "timeout", "rtol", "atol", "time_limit"):
            value = getattr(self, name)
            if not (isinstance(value, numbers.Real) and float(value) >= 0) and (value is not None or name == "points"):
                return (f"`{name}` must be a number that is not negative, but is {value!r}",)
        if self.rule_points is not None and (not (self.rule or self.time_limit) or self.rule_points > self.points):
            return ("`rule_points` needs a `rule` or a `time_limit`, and is a part of `points`",)
        if (self.time_limit is None) != (self.timed_size is None):
            return "`time_limit` and `timed_size` go together", "give the size at which the limit holds"
        if not cards.named(self.gpu):
            return cards.refusal(self.gpu)
        if not all(isinstance(name, str) for name in self.kernels):
            return ("`kernels` must have the kernels' names, as text",)
        if self.host is None and len(self.kernels) > 1:
            return "an exercise of several kernels needs a `host`", "that is a function which launches them"
        if self.host is not None and self.launch is not _one_thread_each:
            return "it has both `launch` and `host`", "`host` makes its own launches, so leave `launch` out"
        return ()

    def grade(self, kernel: answers.Answer, seed: int | None = None) -> Grade:
        """Tries an answer on the CPU engine, whatever the current device is. A wrong one raises nothing.

        Several kernels come as a list, a module or a dict such as `globals()`. The data is new unless `seed` is given.
        """
        if isinstance(seed, Kernel):
            raise ArgumentError("`grade` takes several kernels as one list", "write `grade([first, second])`")
        kernels = answers.kernels_of(kernel, list(self.kernels))
        name, count = answers.listed([each.name for each in kernels]), len(self.sizes) * len(self.warp_sizes)
        generator = np.random.default_rng(seed)

        def verdict(passed: int, problem: str, where: str = "", score: float = 0) -> Grade:
            return Grade(name, passed, count, problem, where, score, self.points)

        cases = [(lanes, size, *self._case(generator, size)) for lanes in self.warp_sizes for size in self.sizes]
        if not self.rule and not any(trial.difference(old, old, new, self.rtol, self.atol) for *_, old, new in cases):
            raise slip("a kernel that does nothing would pass", "start the results as noise, or mend `reference`")
        for each in kernels:
            if objection := answers.objection(each, self.language):
                return verdict(0, objection)
        kernels = [each.options(bounds=True, check=False, timeout=self.timeout) for each in kernels]
        # To nbgrader, anything on the standard error is a failure, and that includes a progress bar.
        with launching.unprinted(), contextlib.redirect_stderr(io.StringIO()):
            for number, (lanes, size, given, wanted) in enumerate(cases):
                problem, launch = self._try(trial.Trial(), kernels, _ENGINES[lanes], size, given, wanted)
                if problem:
                    return verdict(number, problem, ", ".join([f"size {size}", *launch, f"warps of {lanes}"]))
            timed = trial.Trial(self.gpu)
            if self.time_limit is not None:
                size, lanes = self.timed_size, self.warp_sizes[0]
                if problem := self._try(timed, kernels, _ENGINES[lanes], size, *self._case(generator, size))[0]:
                    return verdict(count - 1, problem, f"size {size}, warps of {lanes}")
            problem = self._broken_rule([each.on("cpu") for each in kernels]) or self._too_slow(timed)
        lost = self.points if self.rule_points is None else self.rule_points
        return verdict(count, problem, score=self.points - lost * bool(problem))

    def _case(self, generator: np.random.Generator, size: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        given = slips.checked_inputs(slips.call("inputs", self.inputs, generator, size))
        return given, slips.checked_results(slips.call("reference", self.reference, **copies.of(given)), given)

    def _try(
        self,
        run: trial.Trial,
        kernels: list[Kernel],
        device: str,
        size: Any,
        given: Mapping[str, Any],
        wanted: Mapping[str, Any],
    ) -> tuple[str, list[str]]:
        """The problem, and the geometry of the launch that has it, if that is known."""
        args = copies.of(given)
        watched = [run.watched(kernel.on(device)) for kernel in kernels]

        def launch(kernel: Kernel, size: Any) -> None:
            if not isinstance(launcher := slips.call("launch", self.launch, kernel, size), Launcher):
                help = "give `kernel[grid, block]` or `kernel.over(...)`, without calling it"
                raise slip(f"`launch` gave {slips.described(launcher)}", help)
            launcher(*args.values())

        with contextlib.ExitStack() as stack:
            stack.enter_context(context.use(device))  # For the device arrays that `host` makes.
            for kernel in kernels:
                stack.enter_context(kernel.module.symbols._preserved())
            try:
                if self.host:
                    slips.call("host", self.host, *watched, **args)
                else:
                    slips.call("launch", launch, watched[0], size)
            except WrongAnswer as wrong:
                return str(wrong), list(filter(None, run.launches[-1:]))
        if not run.launches:
            raise slip("`host` launched no kernel", "call each launch, as in `kernel[grid, block](x, n)`")
        problem = trial.difference(given, args, wanted, self.rtol, self.atol, run)
        return problem, run.launches * (len(run.launches) == 1)

    def _too_slow(self, timed: trial.Trial) -> str:
        seconds = sum(forecast.seconds for forecast in timed.forecasts)
        if self.time_limit is None or seconds <= self.time_limit:
            return ""
        slowest = max(timed.forecasts, key=lambda forecast: forecast.seconds)
        return (
            f"The results are right, but at size {self.timed_size} the estimate for the {slowest.gpu} is "
            f"{duration(seconds)}, and the limit is {duration(self.time_limit)}. {slowest.advice[0]}"
        )

    def _broken_rule(self, kernels: list[Kernel]) -> str:
        try:
            problem = slips.call("rule", self.rule, *kernels) if self.rule else None
        except ExerciseError as error:
            if not isinstance(error.__cause__, Error) or isinstance(error.__cause__, ArgumentError):
                raise
            return str(error.__cause__)  # The answer has faulted in a launch that the rule made.
        if problem and not isinstance(problem, str):
            raise slip(f"`rule` gave {problem!r}", "give a sentence that says what is wrong, or None if nothing is")
        return problem or ""

    def __repr__(self) -> str:
        answer = f"[{', '.join(self.kernels)}]" if self.kernels else "kernel"
        return f"<Exercise: call its `.grade({answer})`>"
