"""Runs one of `compare`'s launches on copies of the arguments, and holds its arrays against others."""

from __future__ import annotations

import contextlib
import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from nbgpu.analysis import agreement, copies
from nbgpu.api import outputs
from nbgpu.api.kernel import Launcher
from nbgpu.api.outputs import Place
from nbgpu.backends.device import Device, Geometry, HostArray
from nbgpu.errors import ArgumentError, Error, KernelFault, KernelTimeout
from nbgpu.frontends.ctype import Parameter
from nbgpu.runtime import context, launch
from nbgpu.tools import port_arguments, worst_origins

if TYPE_CHECKING:
    from nbgpu.analysis.trace.origin import Origin

Arrays = Mapping[Place, HostArray]
WORTH_REPEATING = 0.2


class Result(Protocol):
    """What a launch has left."""

    @property
    def device(self) -> Device: ...
    @property
    def names(self) -> Mapping[Place, str]: ...
    @property
    def arrays(self) -> Arrays: ...
    @property
    def written(self) -> Sequence[Place]: ...
    @property
    def failure(self) -> Error | None: ...
    def has(self, place: Place, like: HostArray) -> bool: ...


def checked_tolerance(rtol: object, atol: object) -> None:
    for name, value in (("rtol", rtol), ("atol", atol)):
        if value is not None and not (isinstance(value, numbers.Real) and 0 <= float(value) < math.inf):
            raise ArgumentError(f"`{name}` wants a number that is not negative, but got {value!r}")


class Outcome(NamedTuple):
    launcher: Launcher
    device: Device
    geometry: Geometry | None
    """None if the device was lost with the launch."""
    names: dict[Place, str]
    arrays: dict[Place, HostArray]
    written: list[Place]
    seconds: float | None
    failure: Error | None = None

    def has(self, place: Place, like: HostArray) -> bool:
        """Another module need not have the same variables."""
        own = self.arrays.get(place)
        return own is not None and (own.shape, len(own.dtype.names or ())) == (like.shape, len(like.dtype.names or ()))


class Judge(NamedTuple):
    inputs: Sequence[Any]
    rtol: float | None
    atol: float | None
    variables: Mapping[str, HostArray]
    """With `shared_bytes`, what a port takes as parameters."""
    shared_bytes: int

    def run(self, launcher: Launcher, **changes: Any) -> Outcome:
        kernel = launcher.kernel.options(**changes)
        fitted = self._fit(Launcher(kernel, launcher._shape))
        symbols, args = kernel.module.symbols, copies.of(fitted.args)
        before, arrays = outputs.in_arguments(fitted.args), outputs.in_arguments(args)
        seconds, failure, geometry, device = None, None, None, context.find_device(kernel._options.device)
        try:
            with launch.unprinted(), symbols._preserved():
                before |= outputs.in_symbols(symbols)
                result = fitted.launcher(*args)
                arrays |= outputs.in_symbols(symbols)
            seconds, device = result.seconds, context.find_device(result.device)
        except (KernelFault, KernelTimeout) as error:
            failure = error
        parameters: Sequence[Parameter] = ()
        with contextlib.suppress(Error):
            parameters = kernel._parameters(device, args)
            geometry = kernel._request(device, launcher._shape, args, {}).resolve(device.limits)
        names = {fitted.place(place): outputs.name(place, parameters) for place in arrays}
        written = [fitted.place(place) for place in arrays if arrays[place].tobytes() != before[place].tobytes()]
        arrays = {fitted.place(place): array for place, array in arrays.items()}
        return Outcome(launcher, device, geometry, names, arrays, written, seconds, failure)

    def time(self, outcome: Outcome) -> float | None:
        """A first run is slower than the rest, which matters for a short kernel."""
        if outcome.seconds is None or outcome.seconds > WORTH_REPEATING:
            return outcome.seconds
        launcher, args, _ = self._fit(outcome.launcher)
        return launcher.time(*args, repeats=3, warmup=0).median

    def differences(self, outcome: Result, wanted: Arrays) -> Iterator[tuple[str, int, agreement.Difference]]:
        for place, array in wanted.items():
            if not outcome.has(place, array):
                continue
            for name, ours, theirs in agreement.parts(outcome.names[place], outcome.arrays[place], array):
                yield name, ours.size, agreement.difference(ours, theirs, self.rtol, self.atol)

    def origin(self, outcome: Outcome, wanted: Arrays) -> Origin | None:
        """Where the worst element of the first array that differs came from, if that is quickly found."""
        for place, array in () if outcome.failure else wanted.items():
            if outcome.has(place, array):
                launcher, args, _ = self._fit(outcome.launcher)
                name, ours = outcome.names[place], outcome.arrays[place]
                if found := worst_origins.find(launcher, args, name, ours, array, self.rtol, self.atol):
                    return found
        return None

    def agrees(self, outcome: Result, wanted: Arrays) -> bool:
        return not outcome.failure and not any(found.mismatches for *_, found in self.differences(outcome, wanted))

    def _fit(self, launcher: Launcher) -> port_arguments.Fitted:
        return port_arguments.fit(launcher, self.inputs, self.variables, self.shared_bytes)
