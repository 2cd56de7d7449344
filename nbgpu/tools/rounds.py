"""Runs `compare`'s launches: those of one machine in turn, and the machines at once."""

from __future__ import annotations

import collections
import contextlib
import copy
import functools
import socket
from collections.abc import Sequence

from nbgpu.api.kernel import Launcher
from nbgpu.backends.registry import Machine
from nbgpu.backends.remote import parallel
from nbgpu.runtime import context
from nbgpu.tools.judge import WORTH_REPEATING, Judge, Outcome


def run_all(judge: Judge, launchers: Sequence[Launcher]) -> tuple[list[Outcome], list[str]]:
    """The outcomes in order, and the hosts on whose CPU launches may have slowed each other."""
    registry = context.current().registry
    queues: dict[Machine | None, list[int]] = {None: []}
    for number, launcher in enumerate(launchers):
        queues.setdefault(registry.machine_of(context.find_device(launcher.kernel._options.device).id), []).append(
            number
        )
    symbols = {id(launcher.kernel.module): launcher.kernel.module.symbols for launcher in launchers}.values()
    # An array that a variable points to can be on one device at a time.
    if sum(map(bool, queues.values())) < 2 or any(each._has_pointers for each in symbols):
        return [judge.run(launcher) for launcher in launchers], []

    def run(numbers: list[int]) -> dict[int, Outcome]:
        return {number: judge.run(apart[number])._replace(launcher=launchers[number]) for number in numbers}

    with contextlib.ExitStack() as restoring:
        for each in symbols:
            restoring.enter_context(each._preserved())
        apart = list(map(with_own_symbols, launchers))
        own, *others = (functools.partial(run, numbers) for numbers in queues.values())
        outcomes = {number: outcome for part in parallel.at_once(own, others) for number, outcome in part.items()}
    hosts = collections.Counter(
        machine.host_name if machine else socket.gethostname()
        for machine, numbers in queues.items()
        if any(_is_timed_once_on_a_cpu(outcomes[number]) for number in numbers)
    )
    return [outcomes[number] for number in range(len(launchers))], [host for host in hosts if hosts[host] > 1]


def with_own_symbols(launcher: Launcher) -> Launcher:
    """It shares the module's builds. Those of two machines are never the same."""
    kernel = copy.copy(launcher.kernel)
    kernel.module = copy.copy(kernel.module)
    kernel.module.symbols = kernel.module.symbols._forked()
    return Launcher(kernel, launcher._shape)


def _is_timed_once_on_a_cpu(outcome: Outcome) -> bool:
    return outcome.device.kind == "cpu" and (outcome.seconds or 0) > WORTH_REPEATING
