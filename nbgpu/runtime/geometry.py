"""Grids and blocks: from what the user wrote to what a device accepts."""

from __future__ import annotations

import copy
import math
import operator
from typing import Any

import numpy as np

from nbgpu.backends.device import Geometry, Resources
from nbgpu.backends.specs import COOPERATIVE_MULTIPROCESSORS, Limits
from nbgpu.diagnostics import Index3, format_bytes
from nbgpu.errors import LaunchError
from nbgpu.frontends import architectures
from nbgpu.frontends.architectures import Architecture
from nbgpu.frontends.ctype import Signature
from nbgpu.frontends.languages import LANGUAGES
from nbgpu.runtime.streams import Stream, checked_stream

_DEFAULT_BLOCKS = {1: (256, 1, 1), 2: (16, 16, 1), 3: (8, 8, 4)}
_FORM = (
    "write `kernel[grid, block](...)`, `kernel[grid, block, shared_bytes](...)` or `kernel[grid, block, stream](...)`"
)
_UNEVEN = (
    "; a smaller last group takes `-cl-std=CL2.0` or later, and a device that has them, such as `cpu`, with no port"
)


class Blocks:
    """`kernel[grid, block]`, and after those a stream, a size of shared memory, or both."""

    stream: Stream | None = None

    def __init__(self, configuration: Any) -> None:
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
            raise LaunchError(f"a launch needs a grid and a block, but got {configuration!r}", _FORM)
        grid, block, *rest = configuration
        if type(grid) is type(block) is int and grid > 0 and block > 0 and not rest:  # By far the commonest.
            self._geometry = Geometry((grid, 1, 1), (block, 1, 1))
            return
        if len(rest) == 2 and isinstance(rest[1], Stream):  # The order of CUDA's chevrons.
            rest.reverse()
        if rest and isinstance(rest[0], Stream):
            self.stream = rest.pop(0)
        elif len(rest) == 2 and not (rest[0] is None or (isinstance(rest[0], int) and rest[0] == 0)):
            raise LaunchError(
                "with four values the third is a stream, as in Numba, "
                f"and must be 0 or an `nbgpu.Stream`, but got {rest[0]!r}",
                _FORM,
            )
        grid, block = _sizes(grid, "grid"), _sizes(block, "block")
        shared_bytes = _count(rest[-1], "the shared size", least=0) if rest else 0
        self._geometry = Geometry(_padded(grid), _padded(block), shared_bytes, max(len(grid), len(block)))

    def resolve(self, kernel: Signature, language: str, limits: Limits) -> Geometry:
        return self._geometry

    @property
    def shared_bytes(self) -> int:
        return self._geometry.shared_bytes

    def with_shared(self, nbytes: int) -> Blocks:
        other = copy.copy(self)
        other._geometry = self._geometry._replace(shared_bytes=nbytes)
        return other

    def __str__(self) -> str:
        grid, block, shared_bytes, *_ = self._geometry
        return f"[{grid}, {block}{f', {shared_bytes}' if shared_bytes else ''}]"


class Threads:
    """`kernel.over(x, y, z)`."""

    def __init__(
        self, sizes: tuple[Any, Any, Any], block: Any, exact: bool | None, shared_bytes: Any, stream: Any
    ) -> None:
        self.stream = checked_stream(stream)
        if any(isinstance(size, tuple | list) for size in sizes):
            raise LaunchError(
                f"`over` takes x, y and z one by one, but got {sizes[0]!r}",
                "a NumPy shape is (rows, columns), which is y first: for a 2-D array write "
                "`over(a.shape[1], a.shape[0])`, or `over(a.size)` for a 1-D launch",
            )
        self._sizes = _padded(
            tuple(_count(size, f"the thread count in {axis}") for axis, size in zip("xyz", sizes, strict=True))
        )
        given = () if block is None else _sizes(block, "block")
        self._block = _padded(given) if given else None
        self._dimensions = max(len(given), 3 if self._sizes[2] > 1 else 2 if self._sizes[1] > 1 else 1)
        self._exact = exact
        self.shared_bytes = _count(shared_bytes, "the shared size", least=0)

    def resolve(self, kernel: Signature, language: str, limits: Limits) -> Geometry:
        exact = self._is_exact(language)
        block = self._block or kernel.required_block or self._default_block(kernel, exact, limits)
        for axis, size, step in zip("xyz", self._sizes, block, strict=True):
            if exact and size % step and not (kernel.allows_uneven_blocks and limits.has_uneven_blocks):
                raise LaunchError(
                    f"a block of {step} does not divide the {size} threads in {axis}",
                    f"choose a block that does, or pass `exact=False` to run {-(-size // step) * step} threads "
                    f"and guard the extra ones in the kernel{_UNEVEN * LANGUAGES[language].has_exact_launches}",
                )
        grid = tuple(-(-size // step) for size, step in zip(self._sizes, block, strict=True))
        x, y, z = (-size % step if exact else 0 for size, step in zip(self._sizes, block, strict=True))
        return Geometry(_padded(grid), block, self.shared_bytes, self._dimensions, (x, y, z))

    def fits_the_block(self, language: str) -> bool:
        """Whether the block is chosen to divide the counts."""
        return self._is_exact(language) and not self._block

    def with_shared(self, nbytes: int) -> Threads:
        other = copy.copy(self)
        other.shared_bytes = nbytes
        return other

    def rounded_up(self) -> Threads:
        other = copy.copy(self)
        other._exact = False
        return other

    def _is_exact(self, language: str) -> bool:
        return LANGUAGES[language].has_exact_launches if self._exact is None else self._exact

    def _default_block(self, kernel: Signature, exact: bool, limits: Limits) -> Index3:
        block = list(map(min, _DEFAULT_BLOCKS[self._dimensions], limits.block))
        while math.prod(block) > min(kernel.max_threads or limits.threads, limits.threads):
            block[max(reversed(range(3)), key=block.__getitem__)] //= 2
        if exact:
            pairs = zip(self._sizes, block, strict=True)
            block = [next(step for step in range(most, 0, -1) if size % step == 0) for size, most in pairs]
        return _padded(tuple(block))

    def __str__(self) -> str:
        return f".over({', '.join(map(str, self._sizes[: self._dimensions]))})"


def check(geometry: Geometry, kernel: Signature, resources: Resources, local_bytes: int, limits: Limits) -> None:
    """`local_bytes` is the size of the `__local` arguments."""
    threads = math.prod(geometry.block)
    if threads > limits.threads:
        raise LaunchError(
            f"a block of {geometry.block} has {threads} threads, and the limit is {limits.threads}",
            "use smaller blocks and more of them; the grid comes first, as in `kernel[grid, block]`",
        )
    for what, sizes, most in (("block", geometry.block, limits.block), ("grid", geometry.grid, limits.grid)):
        if sizes[0] > most[0] or sizes[1] > most[1] or sizes[2] > most[2]:
            axis, size, limit = next(row for row in zip("xyz", sizes, most, strict=True) if row[1] > row[2])
            message = f"the {what} is {size} in {axis}, and the limit is {limit}"
            raise LaunchError(message, "x has the highest limit; or let each thread do more, in a loop")
    if kernel.max_threads and threads > kernel.max_threads:
        message = f"a block has {threads} threads, and `__launch_bounds__` limits it to {kernel.max_threads}"
        raise LaunchError(message, "use smaller blocks, or raise the bound")
    if kernel.required_block and geometry.block != kernel.required_block:
        message = f"the block is {geometry.block}, and `reqd_work_group_size` makes it {kernel.required_block}"
        raise LaunchError(message, "launch it with that block")
    if threads > resources.max_threads:
        cause = f", as each takes {resources.registers} registers" if resources.registers else ""
        message = f"a block has {threads} threads, and the limit for `{kernel.name}` here is {resources.max_threads}"
        raise LaunchError(message + cause, "use smaller blocks")
    shared, architecture = geometry.shared_bytes + resources.shared_bytes + local_bytes, resources.architecture
    if shared > limits.shared_bytes:
        _check_large_shared(shared, limits, resources)
    if resources.syncs_grid and architecture:
        _check_residence(geometry, kernel, shared, architecture)


def _check_large_shared(shared: int, limits: Limits, resources: Resources) -> None:
    limit, where, architecture = limits.shared_bytes, "", resources.architecture
    help = "use smaller tiles; the kernel's own shared arrays and the launch's size count together"
    if architecture and resources.opts_in and architecture.most_shared > limit:
        limit, where = architecture.most_shared, f" on {architecture.name}"
    if shared <= limit:
        return
    roomy = architectures.oldest_with(architecture.level, shared) if architecture else None
    if architecture and roomy and roomy.language == architecture.language:
        option = f'`arch="{roomy.name}"` or `--arch {roomy.name}`'
        help = f"opt in to {format_bytes(roomy.most_shared)} with {option}; or {help}"
    message = f"a block would have {shared} bytes of shared memory, and the limit is {limit} ({format_bytes(limit)})"
    raise LaunchError(message + where, help)


def _check_residence(geometry: Geometry, kernel: Signature, shared: int, architecture: Architecture) -> None:
    each = architecture.occupancy(math.prod(geometry.block), shared)
    if (blocks := math.prod(geometry.grid)) > (most := each * COOPERATIVE_MULTIPROCESSORS):
        raise LaunchError(
            f"`{kernel.name}` syncs its grid, so all {blocks} blocks must be resident at once, and the limit is "
            f"{most}: {each} on each of {COOPERATIVE_MULTIPROCESSORS} multiprocessors of {architecture.name}",
            "launch fewer blocks, and let each thread stride over the data in a loop",
        )


def _sizes(value: Any, what: str) -> tuple[int, ...]:
    if type(value) is int and value > 0:
        return (value,)
    if type(value) is tuple and 1 <= len(value) <= 3 and {*map(type, value)} == {int} and min(value) > 0:
        return value
    if not isinstance(value, tuple | list) and not (isinstance(value, np.ndarray) and value.ndim):
        return (_count(value, f"the {what}"),)
    if not 1 <= len(value) <= 3:
        raise LaunchError(f"the {what} has {len(value)} dimensions, and a launch has 1 to 3")
    return tuple(_count(size, f"the {what} in {axis}") for axis, size in zip("xyz", value, strict=False))


def _count(value: Any, what: str, least: int = 1) -> int:
    if type(value) is int and value >= least:
        return value
    try:
        number = operator.index(value)
    except TypeError:
        help = "divide with `//`; to round up, write `(n + block - 1) // block`" if isinstance(value, float) else ""
        raise LaunchError(f"{what} must be an integer, but is {value!r}", help) from None
    if number < least:
        help = "`n // block` is 0 for a small n; round up with `(n + block - 1) // block`" if "grid" in what else ""
        raise LaunchError(f"{what} must be at least {least}, but is {number}", help)
    return number


def _padded(sizes: tuple[int, ...]) -> Index3:
    x, y, z, *_ = (*sizes, 1, 1)
    return x, y, z
