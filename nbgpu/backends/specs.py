"""What devices are and can do, as data: their limits and their peaks."""

from __future__ import annotations

from typing import Literal, NamedTuple

from nbgpu.diagnostics import Index3
from nbgpu.frontends.languages import LANGUAGES

DeviceKind = Literal["gpu", "integrated", "cpu", "other"]


class Limits(NamedTuple):
    """Of one launch. The defaults are CUDA's."""

    threads: int = 1024
    block: Index3 = (1024, 1024, 64)
    grid: Index3 = (2**31 - 1, 65535, 65535)
    shared_bytes: int = 48 << 10
    has_uneven_blocks: bool = False
    """It can run a last block that is smaller than the rest, where the language allows one."""


COOPERATIVE_MULTIPROCESSORS = 40
"""As on a T4. A grid that is synced on the cpu device must fit on so many at once, whatever the count of cores."""


class DeviceSpec(NamedTuple):
    id: str
    """What users call it, in lower case."""
    name: str
    backend: str
    kind: DeviceKind
    """The times of a `cpu` are labelled as no forecast of a GPU's."""
    total_memory: int
    warp_size: int = 32
    limits: Limits = Limits()
    languages: tuple[str, ...] = tuple(LANGUAGES)
    """What it builds. A source in another language is ported to the first of these."""
    has_doubles: bool = True
    details: str = ""
    """For the doctor."""


class Peaks(NamedTuple):
    name: str
    flops: float
    """Single-precision operations a second, without matrix units."""
    bandwidth: float
    """Bytes a second."""
    double_flops: float | None = None
    origin: str = "given"
