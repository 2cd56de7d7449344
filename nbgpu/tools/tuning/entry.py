"""`nbgpu.tune`: checks what it is given, and goes through the variants until it is done, out of time or interrupted."""

from __future__ import annotations

import inspect
import itertools
import math
import numbers
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from nbgpu.analysis import copies
from nbgpu.analysis.forecast import forecaster
from nbgpu.api.kernel import Kernel, Launcher
from nbgpu.backends.cpu import profiling
from nbgpu.display import progress
from nbgpu.errors import ArgumentError
from nbgpu.runtime import context
from nbgpu.tools import comparison
from nbgpu.tools.judge import Judge, checked_tolerance
from nbgpu.tools.tuning.result import Tuning
from nbgpu.tools.tuning.search import Search, variant_of

_FORM = 'write `tune(kernel, {"TILE": [8, 16]}, lambda kernel, TILE: kernel[n // TILE, TILE], *args)`'
_PATIENCE = 2.0


def tune(
    kernel: Kernel,
    choices: Mapping[str, Iterable[Any]],
    launch: Callable[..., Launcher | None],
    *args: Any,
    expected: Mapping[str, Any] | None = None,
    gpu: str | None = None,
    budget: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Tuning:
    """Tries each combination of `choices`, whose names become macros, and gives the fastest that is right.

    `launch` gets the kernel and the values by name, and gives `kernel[grid, block]`, or None to leave one out. Each
    runs on copies of `args`, and is held against `expected`, or else against the first that runs. They are timed on
    the kernel's device, or with `gpu` ranked by forecast. After `budget` seconds or an interrupt, it gives what it has.
    """
    axes = _checked(kernel, choices, launch, budget)
    checked_tolerance(rtol, atol)
    comparison.check_expected(expected)
    card, total, stopped = None if gpu is None else forecaster.card_named(gpu), math.prod(map(len, axes.values())), ""
    judge = Judge(copies.of(args), rtol, atol, dict(kernel.module.symbols._contents()), 0)
    search = Search(kernel, launch, judge, expected, card)
    order = _in_order(axes, search)
    search.deadline = time.monotonic() + (budget or math.inf)
    bar = progress.bar(f"Tuning `{kernel.name}`", total, "variants", "interrupt to stop", _PATIENCE)
    with context.current().log.muted(), bar:
        try:
            while not stopped and (batch := list(itertools.islice(order, search.batch_size))):
                search.try_batch(batch)
                bar.update(len(batch))
                stopped = "the budget ran out" * (time.monotonic() > search.deadline and len(search.variants) < total)
        except KeyboardInterrupt:
            stopped = "it was interrupted"
        bar.set_postfix_str("", refresh=False)
    variants = sorted(search.variants, key=lambda each: [axes[name].index(each.values[name]) for name in axes])
    best = min(
        (each for each in variants if each.seconds is not None), key=lambda each: each.seconds or 0, default=None
    )
    return Tuning(
        name=kernel.name,
        best=best.values if best else None,
        kernel=variant_of(kernel, best.values) if best else None,
        seconds=best.seconds if best else None,
        variants=variants,
        total=total,
        gpu=card and card.name,
        device=search.device.id,
        _on_cpu=search.device.kind == "cpu",
        notes=list(_notes(search, stopped, total, bool(expected))),
    )


def _checked(kernel: Any, choices: Any, launch: Any, budget: Any) -> dict[str, list[Any]]:
    if not isinstance(kernel, Kernel):
        raise ArgumentError(f"`tune` wants a kernel, but got a {type(kernel).__name__}", _FORM)
    if not isinstance(choices, Mapping) or not choices:
        raise ArgumentError("`tune` wants a dict from each macro's name to the values to try", _FORM)
    axes = {
        name: list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
        for name, values in choices.items()
    }
    for name in (name for name, values in axes.items() if not values):
        raise ArgumentError(f"`{name}` wants a list of values to try, but got {choices[name]!r}", _FORM)
    first = {name: values[0] for name, values in axes.items()}
    kernel._options.changed(defines=first)
    try:
        inspect.signature(launch).bind(kernel, **first)
    except TypeError:
        message = f"the function that makes the launch must take the kernel, and then {', '.join(axes)} by name"
        raise ArgumentError(message, _FORM) from None
    if budget is not None and not (isinstance(budget, numbers.Real) and float(budget) > 0):
        raise ArgumentError(f"`budget` wants a number of seconds above zero, but got {budget!r}")
    return axes


def _in_order(axes: Mapping[str, list[Any]], search: Search) -> Iterator[dict[str, Any]]:
    """As written until there is a reference, and then so spread out that any first few are a fair sample."""
    total, start = math.prod(map(len, axes.values())), 0
    while start < total and search.lacks_reference:
        yield _combination(axes, start)
        start += 1
    left = total - start
    stride = profiling.stride(max(left, 1))
    yield from (_combination(axes, start + step * stride % left) for step in range(left))


def _combination(axes: Mapping[str, list[Any]], number: int) -> dict[str, Any]:
    places = {}
    for name, values in reversed(list(axes.items())):
        number, places[name] = divmod(number, len(values))
    return {name: values[places[name]] for name, values in axes.items()}


def _notes(search: Search, stopped: str, total: int, has_expected: bool) -> Iterator[str]:
    right = sum(variant.seconds is not None for variant in search.variants)
    if stopped:
        yield f"Only {len(search.variants)} of the {total} variants were tried, as {stopped}."
    if right and search.changes_nothing:
        yield "No variant changed any array, so none could be found wrong. Check the sizes, the guard and the inputs."
    if not has_expected and sum(variant.problem.startswith("differs") for variant in search.variants) >= max(right, 1):
        yield "Half or more of the variants differ from the first, which may be the wrong one. Give `expected=`."
