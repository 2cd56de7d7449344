"""Gives a kernel that was ported to or from OpenCL C the arguments of its original.

The porter keeps the parameters in their order. To OpenCL C it adds one for each variable of the module, and one for
dynamic shared memory. From it, the first `__local` parameter goes, and each further one becomes an offset.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nbgpu.api.kernel import Launcher
from nbgpu.api.outputs import Place
from nbgpu.backends.device import HostArray, Local
from nbgpu.frontends.ctype import Parameter, Signature
from nbgpu.runtime.ported import local_offsets


class Fitted(NamedTuple):
    launcher: Launcher
    args: Sequence[Any]
    origins: Sequence[int | str]
    """For each argument, the position or the variable that it stands for."""

    def place(self, own: Place) -> Place:
        """What the original calls one of the port's places."""
        return (self.origins[own[0]], *own[1:]) if isinstance(own[0], int) else own


def fit(launcher: Launcher, args: Sequence[Any], variables: Mapping[str, HostArray], shared_bytes: int) -> Fitted:
    """`variables` and `shared_bytes` are the other launches'. What does not fit is left for the launch to explain."""
    kernel, fitted = launcher.kernel, None
    declared = kernel.module._declared[kernel.name][0]
    if kernel.module._unit.language != "opencl":
        fitted = _from_opencl(launcher, args)
    elif isinstance(declared, Signature) and (added := declared.parameters[len(args) :]):
        fitted = _to_opencl(launcher, args, added, variables, launcher._shape.shared_bytes or shared_bytes)
    return fitted or Fitted(launcher, args, range(len(args)))


def _to_opencl(
    launcher: Launcher,
    args: Sequence[Any],
    added: Sequence[Parameter],
    variables: Mapping[str, HostArray],
    shared_bytes: int,
) -> Fitted | None:
    names = {full.rpartition("::")[2]: full for full in variables}
    if not all(shared_bytes if type.space == "local" else name in names for name, type in added):
        return None
    values = [
        Local(shared_bytes) if type.space == "local" else np.array(variables[names[name]]) for name, type in added
    ]
    origins: list[int | str] = [*range(len(args)), *(names.get(name, name) for name, _ in added)]
    return Fitted(Launcher(launcher.kernel, launcher._shape.with_shared(0)), [*args, *values], origins)


def _from_opencl(launcher: Launcher, args: Sequence[Any]) -> Fitted | None:
    offsets, total = local_offsets({at: value for at, value in enumerate(args) if isinstance(value, Local)})
    if not offsets:
        return None
    origins = [at for at in range(len(args)) if at != min(offsets)]
    shape = launcher._shape.with_shared(launcher._shape.shared_bytes or total)
    return Fitted(Launcher(launcher.kernel, shape), [offsets.get(at, args[at]) for at in origins], origins)
