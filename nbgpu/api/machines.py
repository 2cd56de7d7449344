"""`nbgpu.connect` and `nbgpu.disconnect`: the devices of other machines, through ipyparallel."""

from __future__ import annotations

import functools
import itertools
import math
import numbers
from typing import TYPE_CHECKING, Any

from nbgpu.backends import hardware
from nbgpu.backends.device import Device
from nbgpu.backends.registry import Machine, Registry
from nbgpu.backends.remote import parallel
from nbgpu.backends.vendor.remedies import pip
from nbgpu.diagnostics import paragraphs
from nbgpu.errors import ArgumentError, DeviceError, warn_user
from nbgpu.runtime import context

if TYPE_CHECKING:
    from nbgpu.backends.remote.engine import Engine


def connect(client: Any, timeout: float = 30) -> list[Device]:
    """Adds the devices of each engine of an `ipyparallel.Client`, with ids like "engine0/cuda:0", and gives them.

    An engine that leaves a request unanswered for `timeout` seconds is given up. A kernel may run for longer.
    Call it again for engines that have joined or come back since, or with the client of another cluster.
    """
    _check(client, timeout)
    from nbgpu.backends.remote.engine import Engine

    machines = context.current().registry.machines
    live = [machine for machine in machines.values() if isinstance(machine, Engine) and not machine.loss]
    found = [Engine(client[id], f"engine{id}", float(timeout)) for id in client.ids]
    try:
        opening = [functools.partial(engine.open, _registry) for engine in found]
        parallel.at_once(opening[0], opening[1:])
        engines = [_admitted(engine, live, machines) for engine in found]
    except BaseException:
        for engine in found:
            engine.close()
        raise
    refusals = [loss for engine in engines if (loss := engine.loss)]
    if len(refusals) == len(engines):
        raise refusals[0]
    for refusal in refusals:
        warn_user(paragraphs(refusal.message, f"help: {refusal.help}"))
    return [device for engine in engines for device in engine.devices]


def disconnect() -> None:
    """Frees all that this notebook has on other machines, and takes their devices away. The engines keep running."""
    registry = context.current().registry
    for machine in registry.machines.values():
        machine.close()
        machine.is_listed = False
    context.unselect(lambda id: registry.machine_of(id) is not None)


def _check(client: Any, timeout: Any) -> None:
    if not hardware.is_installed("ipyparallel"):
        raise DeviceError(
            "`connect` needs ipyparallel, which is not installed", f"run `{pip('install', 'ipyparallel')}`"
        )
    import ipyparallel

    if not isinstance(client, ipyparallel.Client):
        help = "write `nbgpu.connect(ipyparallel.Client(...))`, or pass what `cluster.start_and_connect_sync()` gives"
        raise ArgumentError(f"`connect` wants an ipyparallel.Client, but got a {type(client).__name__}", help)
    if not (isinstance(timeout, numbers.Real) and 1 <= float(timeout) < math.inf):
        raise ArgumentError(f"`timeout` wants a number of seconds that is at least 1, but got {timeout!r}")
    if not client.ids:
        help = "start one with `ipengine`, and wait for it with `client.wait_for_engines(1)`"
        raise DeviceError("the cluster has no engine", help, code="no-device")


def _admitted(engine: Engine, live: list[Engine], machines: dict[str, Machine]) -> Engine:
    """One that is connected already keeps its devices and its arrays. One of a second cluster may need a new number."""
    for known in live:
        if known.identity == engine.identity and known.answers():
            engine.close()
            return known
    names = itertools.chain([engine.name], (f"engine{number}" for number in itertools.count()))
    engine.take_name(next(name for name in names if name not in machines or machines[name].loss))
    machines[engine.name] = engine
    return engine


def _registry() -> Registry:
    """Called on the engine, where it also has the devices that were registered there."""
    return context.current().registry
