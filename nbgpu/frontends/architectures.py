"""The GPU architectures that the cpu device can present itself as, and the ways of naming them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import ArgumentError

PLAIN_SHARED = 48 << 10
"""The most shared memory that a block has on NVIDIA's GPUs without opting in."""
FROM_A_COMMAND = "-D__NBGPU_COMMAND"
"""Among the flags of a command line for nvcc that names an architecture."""
SEES_THE_MACROS = r"__CUDA_ARCH|\binclude\s*[<\"](cub|thrust|cuda|nv)/"
"""Only such a source can tell one architecture from another while it is compiled. The folders are CCCL's."""


class Architecture(NamedTuple):
    name: str
    level: int
    """Ten times the major version, plus the minor one."""
    most_shared: int
    """For one block, after opting in."""
    resident_shared: int
    """With the two below, what one multiprocessor holds at a time."""
    resident_threads: int
    resident_blocks: int

    @property
    def language(self) -> str:
        return "hip" if self.name.startswith("gfx") else "cuda"

    @property
    def plain_shared(self) -> int:
        """For a block's static arrays, and for a launch that has not opted in."""
        return self.most_shared if self.language == "hip" else PLAIN_SHARED

    @property
    def reserved_shared(self) -> int:
        """What NVIDIA's system takes for each resident block."""
        return (self.resident_shared - self.most_shared) * (self.language == "cuda")

    def room(self, lanes: int, shared_bytes: int) -> dict[str, int]:
        """How many blocks each of a multiprocessor's limits allows, when a block's whole warps have so many lanes."""
        step = 512 if self.language == "hip" else 256 if self.level < 80 else 128
        taken = max(-(-(shared_bytes + self.reserved_shared) // step) * step, 1)
        return {
            "threads": self.resident_threads // lanes,
            "blocks": self.resident_blocks,
            "shared memory": self.resident_shared // taken * (shared_bytes <= self.most_shared),
        }

    def occupancy(self, threads: int, shared_bytes: int) -> int:
        """How many such blocks one multiprocessor holds. Registers are not counted: there are none here."""
        warp_size = 64 if self == CDNA else 32
        return min(self.room(-(-threads // warp_size) * warp_size, shared_bytes).values())


def _row(name: str, level: int, most_kib: int, resident_kib: int, threads: int, blocks: int) -> Architecture:
    return Architecture(name, level, most_kib << 10, resident_kib << 10, threads, blocks)


_NVIDIA = (
    _row("sm_75", 75, 64, 64, 1024, 16),
    _row("sm_80", 80, 163, 164, 2048, 32),
    _row("sm_86", 86, 99, 100, 1536, 16),
    _row("sm_87", 87, 163, 164, 1536, 16),
    _row("sm_89", 89, 99, 100, 1536, 24),
    _row("sm_90", 90, 227, 228, 2048, 32),
    _row("sm_90a", 90, 227, 228, 2048, 32),
)
CDNA, RDNA = _row("gfx90a", 90, 64, 64, 2048, 32), _row("gfx1100", 110, 64, 64, 2048, 32)
TABLE = {architecture.name: architecture for architecture in (*_NVIDIA, CDNA, RDNA)}
OLDEST = _NVIDIA[0]

_OTHER_LEVELS = (30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 88, 100, 101, 103, 110, 120, 121)
_NAME = re.compile(r"(?:sm|compute|lto)_(\d+)([af]?)|(gfx(?:[6-9]|1[0-2])\d[\da-f])(?::\w+[+-])*")
_ANY = ("native", "all", "all-major")
_FLAG = re.compile(
    r"--?(?:(?:cuda-gpu-|offload-)?arch|gpu-architecture|(?:gpu-|gen|generate-)?code|amdgpu-target)(?:[= ](.*))?"
)
_RELOCATABLE = re.compile(r"--?(rdc|relocatable-device-code)=true")  # All code is, on the cpu device.


def _spelled(word: str) -> str | None:
    """`compute_80` is `sm_80`, and `gfx90a:xnack-` is `gfx90a`. None if there is no such architecture."""
    match = _NAME.fullmatch(word.lower())
    if not match or match[3]:
        return match and match[3]
    name = f"sm_{match[1]}{match[2]}"
    return name if name in TABLE or int(match[1]) in _OTHER_LEVELS else None


def nearest(name: str) -> Architecture:
    """The one that stands in for `name`, if that is not in the table."""
    if name in TABLE:
        return TABLE[name]
    if name.startswith("gfx"):
        return CDNA if len(name) == len(CDNA.name) else RDNA
    level = int(name.strip("sm_af"))
    return max((known for known in _NVIDIA if known.level <= level), key=lambda known: known.level, default=OLDEST)


def checked(given: Any) -> str | None:
    """The option `arch`: one name, or several with commas between them."""
    if given is None or given in _ANY:
        return None
    names = [_spelled(word.strip()) for word in given.split(",")] if isinstance(given, str) else [None]
    if None in names:
        raise ArgumentError(f"there is no architecture {given!r}", f"choose one of {', '.join(TABLE)}")
    return ",".join(dict.fromkeys(filter(None, names)))


def split_flags(flags: Iterable[str]) -> tuple[list[str], list[str]]:
    """The flags that are not about a GPU's code, and what the others name."""
    rest, named = [], []
    words = iter(flags)
    for word in words:
        if match := _FLAG.fullmatch(word):
            value = next(words, "") if match[1] is None else match[1]
            named += re.sub(r"(arch|code)=|[\\\[\]\"']", "", value).split(",")
        elif not _RELOCATABLE.fullmatch(word):
            rest.append(word)
    return rest, named


def in_flags(flags: Iterable[str]) -> str | None:
    """The option `arch`, from nvcc's or hipcc's flags. Names that we do not know are left to a vendor's compiler."""
    return ",".join(dict.fromkeys(filter(None, map(_spelled, split_flags(flags)[1])))) or None


def are_known(flags: Iterable[str]) -> bool:
    return all(word in _ANY or _spelled(word) for word in split_flags(flags)[1])


def given(option: str | None, language: str) -> list[str]:
    """Those of the option's names that are for this language, oldest first."""
    names = [name for name in (option or "").split(",") if name and nearest(name).language == language]
    return sorted(names, key=lambda name: (nearest(name).level, name not in TABLE))


def candidates(option: str | None, language: str, warp_size: int = 32) -> list[Architecture]:
    """What a source may be compiled for, oldest first. Only CUDA and HIP have any."""
    named = list(dict.fromkeys(map(nearest, given(option, language))))
    if language == "hip":
        fitting = CDNA if warp_size == 64 else RDNA
        return [fitting] if fitting in named or not named else named[:1]
    return named or list(_NVIDIA[:-1]) * (language == "cuda")


def cuda_arch(option: str | None) -> int:
    """The value of `__CUDA_ARCH__`, before the source has had its say."""
    return candidates(option, "cuda")[0].level * 10


def oldest_with(level: int = 0, shared_bytes: int = 0) -> Architecture | None:
    return next((known for known in _NVIDIA if known.level >= level and known.most_shared >= shared_bytes), None)


def needs_64_lanes(option: str | None) -> bool:
    """CDNA has no other wavefronts, while RDNA has both."""
    return option is not None and set(map(nearest, option.split(","))) == {CDNA}


def remarks(option: str | None, language: str) -> list[Diagnostic]:
    """For a cpu device, if it cannot be what the option names."""
    names = given(option, language)
    if not option or any(name in TABLE for name in names):
        return []
    if names:
        message = f"the cpu device has no {names[0]}, so the source is compiled for {nearest(names[0]).name}"
    else:
        message = f"{option} is no architecture for this language, so it has no effect"
    return [Diagnostic(message, severity="warning", code="architecture")]
