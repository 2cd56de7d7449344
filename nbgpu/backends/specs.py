"""What devices are and can do, as data: their limits, and the published peaks of well-known GPUs."""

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


def _published(name: str, teraflops: float, gigabytes: float, double_teraflops: float) -> Peaks:
    return Peaks(name, teraflops * 1e12, gigabytes * 1e9, double_teraflops * 1e12, "published")


PUBLISHED = {
    "T4": _published("NVIDIA T4", 8.1, 320, 0.25),
    "L4": _published("NVIDIA L4", 30.3, 300, 0.47),
    "V100": _published("NVIDIA V100 SXM2", 15.7, 900, 7.8),
    "A100": _published("NVIDIA A100 40 GB", 19.5, 1555, 9.7),
    "H100": _published("NVIDIA H100 SXM", 67, 3350, 34),
    "H200": _published("NVIDIA H200 SXM", 67, 4800, 34),
    "RTX 3090": _published("NVIDIA GeForce RTX 3090", 35.6, 936, 0.56),
    "RTX 4090": _published("NVIDIA GeForce RTX 4090", 82.6, 1008, 1.29),
    "MI100": _published("AMD Instinct MI100", 23.1, 1229, 11.5),
    "MI210": _published("AMD Instinct MI210", 22.6, 1638, 22.6),
    "MI250X": _published("AMD Instinct MI250X, both dies", 47.9, 3277, 47.9),
    "MI300X": _published("AMD Instinct MI300X", 163.4, 5300, 81.7),
    "RX 7900 XTX": _published("AMD Radeon RX 7900 XTX", 61.4, 960, 1.92),
}
