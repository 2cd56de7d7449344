"""The GPU that a program is told it has."""

from __future__ import annotations

from nbgpu.backends.specs import COOPERATIVE_MULTIPROCESSORS
from nbgpu.frontends import architectures
from nbgpu.frontends.architectures import Architecture
from nbgpu.programs.cuda_api.state import ProgramState


def presented(state: ProgramState, number: int = 0) -> Architecture:
    """The newest that any of its files was compiled for. `number` is the calling file's `__NBGPU_ARCH`."""
    built = [architectures.TABLE[build.arch] for build in state.executable.builds.values()]
    caller = list(architectures.TABLE.values())[max(abs(number) - 1, 0)]
    return max([*built, caller], key=lambda architecture: (architecture.language == state.prefix, architecture.level))


def multiprocessors(state: ProgramState) -> int:
    """One for each core. Where a grid is synced they limit its size, which must not depend on the machine."""
    builds = state.executable.builds.values()
    syncs_grid = any(build.resources(kernel).syncs_grid for build in builds for kernel in build.kernels)
    return COOPERATIVE_MULTIPROCESSORS if syncs_grid else state.device.cores
