"""Holds a student's kernel against a NumPy reference, in ways that luck does not survive."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from nbgpu.analysis import agreement, copies
from nbgpu.api.kernel import Kernel, Launcher
from nbgpu.errors import ArgumentError, Error
from nbgpu.frontends.languages import TITLES
from nbgpu.learn.grade import Grade
from nbgpu.runtime import launch as launching

_ENGINES = {32: "cpu", 64: "cpu:wave64"}


def _one_thread_each(kernel: Kernel, size: Any) -> Launcher:
    return kernel.over(*size) if isinstance(size, tuple) else kernel.over(size)


@dataclass(frozen=True, repr=False)
class Exercise:
    inputs: Callable[[np.random.Generator, Any], Mapping[str, Any]]
    """From a random generator and a size to the kernel's arguments, in order and by name."""
    reference: Callable[..., Mapping[str, Any]]
    """From those arguments, by name, to what the arrays that change should hold."""
    _: KW_ONLY
    launch: Callable[[Kernel, Any], Launcher] = _one_thread_each
    sizes: Sequence[Any] = (1000, 257, 33, 1)
    warp_sizes: Sequence[int] = (32, 64)
    language: str | None = None
    rtol: float | None = None
    atol: float | None = None
    timeout: float = 10
    rule: Callable[[Kernel], str | None] | None = None
    """A further demand on a kernel whose results are right. It gives what is wrong, if anything is."""

    def __post_init__(self) -> None:
        if not self.sizes or not self.warp_sizes or not set(self.warp_sizes) <= _ENGINES.keys():
            raise ArgumentError("an exercise needs at least one size, and warp sizes from among 32 and 64")
        if self.language is not None and self.language not in TITLES:
            raise ArgumentError(f"there is no language {self.language!r}", f"the languages are {', '.join(TITLES)}")

    def grade(self, kernel: Kernel, seed: int | None = None) -> Grade:
        """On the CPU engine, whatever the current device is. A wrong kernel raises nothing."""
        if not isinstance(kernel, Kernel):
            raise ArgumentError(
                f"`grade` wants a kernel, but got a {type(kernel).__name__}", "pass it with no brackets"
            )
        trials = [(lanes, size) for lanes in self.warp_sizes for size in self.sizes]
        if kernel.name in kernel.module._outdated:
            return Grade(kernel.name, 0, len(trials), "Its cell failed to compile. Mend that, and run it again.")
        if self.language not in (None, kernel.module.lang):
            languages = (
                f"This is {TITLES[kernel.module.lang]}, and the exercise asks for {TITLES[self.language or '']}."
            )
            return Grade(kernel.name, 0, len(trials), languages)
        generator, strict = np.random.default_rng(seed), kernel.options(bounds=True, check=False, timeout=self.timeout)
        for number, (lanes, size) in enumerate(trials):
            if problem := self._try(strict.on(_ENGINES[lanes]), size, self.inputs(generator, size)):
                return Grade(kernel.name, number, len(trials), problem, f"size {size}, warps of {lanes}")
        try:
            problem = self.rule(strict.on("cpu")) if self.rule else None
        except Error as error:
            problem = str(error)
        return Grade(kernel.name, len(trials), len(trials), problem or "")

    def _try(self, kernel: Kernel, size: Any, inputs: Mapping[str, Any]) -> str | None:
        wanted, args = self.reference(**copies.of(inputs)), copies.of(inputs)
        arrays = [name for name, value in args.items() if isinstance(value, np.ndarray)]
        if not isinstance(wanted, Mapping) or not wanted or not wanted.keys() <= set(arrays):
            raise ArgumentError(f"an exercise's reference must give a dict with some of the keys {', '.join(arrays)}")
        try:
            launcher = self.launch(kernel, size)
            for finding in launcher.check(*args.values()).findings:
                if finding.severity == "error" or finding.kind == "race":  # Also one that does no harm today.
                    return str(finding)
            with launching.unprinted(), kernel.module.symbols._preserved():
                launcher(*args.values())
        except Error as error:
            return str(error)
        for name in arrays:
            if name not in wanted and args[name].tobytes() != inputs[name].tobytes():
                return f"The kernel changed `{name}`, which it should only read."
        problems = (
            self._difference(name, inputs[name], args[name], np.asarray(values)) for name, values in wanted.items()
        )
        return next(filter(None, problems), None)

    def _difference(self, name: str, before: Any, after: Any, wanted: Any) -> str | None:
        wanted = wanted.reshape(after.shape) if wanted.size == after.size else np.broadcast_to(wanted, after.shape)
        for part, ours, theirs in agreement.parts(name, after, wanted):
            found = agreement.difference(ours, theirs, self.rtol, self.atol)
            if not found.mismatches:
                continue
            if before.tobytes() == after.tobytes():
                return f"The kernel left `{name}` as it was."
            where = f"`{part}{list(found.place or ())}` is {found.got:.8g}, and should be {found.wanted:.8g}."
            if ours.size == 1:
                return where
            region = ", ".join(f"{first}:{last + 1}" for first, last in found.region)
            unwritten = " The kernel never wrote it." if before[found.place] == after[found.place] else ""
            count = f"{found.mismatches} of {ours.size} elements of `{part}`"
            return f"{count} are wrong, within [{region}].\n{where}{unwritten}"
        return None

    def __repr__(self) -> str:
        return "<Exercise: call its `.grade(kernel)`>"
