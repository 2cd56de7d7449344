"""Well-known GPUs, with the figures that their makers publish."""

from __future__ import annotations

import re
from typing import NamedTuple

from nbgpu.analysis import families
from nbgpu.analysis.families import Family
from nbgpu.backends.specs import Peaks


class Card(NamedTuple):
    name: str
    title: str
    family: Family
    multiprocessors: int
    megahertz: int
    """The boost clock."""
    teraflops: float
    double_teraflops: float
    tensor_teraflops: float
    """For dense halves summed in floats. Zero for AMD's matrix cores, which the cpu device does not have."""
    gigabytes_a_second: int
    cache_megabytes: float
    """Of the last level."""
    source: str
    dies: int = 1
    """Each is a device of its own, so a kernel has one. The other figures are of all together."""

    @property
    def peaks(self) -> Peaks:
        title = self.title + ", both dies" * (self.dies > 1)
        rates = self.teraflops * 1e12, self.gigabytes_a_second * 1e9, self.double_teraflops * 1e12
        return Peaks(title, *rates, "published")


def _nvidia(name: str, title: str, family: Family, *figures: float, source: str = "") -> Card:
    return Card._make((name, f"NVIDIA {title}", family, *figures, source or f"NVIDIA's {name} datasheet", 1))


def _geforce(name: str, family: Family, *figures: float) -> Card:
    source = f"NVIDIA's GeForce specifications, and its {family.name} architecture white paper"
    return _nvidia(name, f"GeForce {name}", family, *figures, source=source)


def _amd(name: str, brand: str, family: Family, *figures: float, dies: int = 1) -> Card:
    return Card._make((name, f"AMD {brand} {name}", family, *figures, f"AMD's {brand} {name} specifications", dies))


_CARDS = (
    _nvidia("T4", "T4", families.TURING, 40, 1590, 8.1, 0.25, 65, 320, 4),
    _nvidia("L4", "L4", families.ADA, 58, 2040, 30.3, 0.47, 121, 300, 48),
    _nvidia("V100", "V100 SXM2", families.VOLTA, 80, 1530, 15.7, 7.8, 125, 900, 6),
    _nvidia("A10", "A10", families.AMPERE, 72, 1695, 31.2, 0.49, 125, 600, 6),
    _nvidia("A40", "A40", families.AMPERE, 84, 1740, 37.4, 0.58, 149.7, 696, 6),
    _nvidia("A100", "A100 40 GB", families.AMPERE_100, 108, 1410, 19.5, 9.7, 312, 1555, 40),
    _nvidia("L40", "L40", families.ADA, 142, 2490, 90.5, 1.41, 181, 864, 96),
    _nvidia("L40S", "L40S", families.ADA, 142, 2520, 91.6, 1.43, 362, 864, 96),
    _nvidia("H100", "H100 SXM", families.HOPPER, 132, 1980, 67, 34, 989, 3350, 50),
    _nvidia("H200", "H200 SXM", families.HOPPER, 132, 1980, 67, 34, 989, 4800, 50),
    _nvidia("B200", "B200", families.BLACKWELL_100, 148, 1965, 75, 37, 2250, 7700, 126),
    _nvidia("RTX A4000", "RTX A4000", families.AMPERE, 48, 1560, 19.2, 0.30, 76.7, 448, 4),
    _nvidia("RTX A6000", "RTX A6000", families.AMPERE, 84, 1800, 38.7, 0.60, 154.8, 768, 6),
    _geforce("RTX 2080 Ti", families.TURING, 68, 1545, 13.4, 0.42, 53.8, 616, 5.5),
    _geforce("RTX 3060", families.AMPERE, 28, 1777, 12.7, 0.20, 25.5, 360, 3),
    _geforce("RTX 3080", families.AMPERE, 68, 1710, 29.8, 0.47, 59.5, 760, 5),
    _geforce("RTX 3090", families.AMPERE, 82, 1695, 35.6, 0.56, 71, 936, 6),
    _geforce("RTX 4060", families.ADA, 24, 2460, 15.1, 0.24, 30.2, 272, 24),
    _geforce("RTX 4070", families.ADA, 46, 2475, 29.1, 0.46, 58.3, 504, 36),
    _geforce("RTX 4090", families.ADA, 128, 2520, 82.6, 1.29, 165.2, 1008, 72),
    _geforce("RTX 5090", families.BLACKWELL, 170, 2407, 104.8, 1.64, 209.5, 1792, 96),
    _amd("MI100", "Instinct", families.CDNA_1, 120, 1502, 23.1, 11.5, 0, 1229, 8),
    _amd("MI210", "Instinct", families.CDNA_2, 104, 1700, 22.6, 22.6, 0, 1638, 8),
    _amd("MI250X", "Instinct", families.CDNA_2, 220, 1700, 47.9, 47.9, 0, 3277, 16, dies=2),
    _amd("MI300X", "Instinct", families.CDNA_3, 304, 2100, 163.4, 81.7, 0, 5300, 256),
    _amd("MI325X", "Instinct", families.CDNA_3, 304, 2100, 163.4, 81.7, 0, 6000, 256),
    _amd("W6600", "Radeon PRO", families.RDNA_2, 14, 2903, 10.4, 0.65, 0, 224, 32),
    _amd("W7800", "Radeon PRO", families.RDNA_3, 35, 2525, 45.2, 1.41, 0, 576, 64),
    _amd("RX 6900 XT", "Radeon", families.RDNA_2, 40, 2250, 23.0, 1.44, 0, 512, 128),
    _amd("RX 7900 XTX", "Radeon", families.RDNA_3, 48, 2500, 61.4, 1.92, 0, 960, 96),
    _amd("RX 9070 XT", "Radeon", families.RDNA_4, 32, 2970, 48.7, 0.76, 0, 640, 64),
)
CARDS = {card.name: card for card in _CARDS}
USUAL = {32: CARDS["A100"], 64: CARDS["MI250X"]}
"""For each warp size, where no card is named."""


def named(gpu: object) -> Card | None:
    """Case, spaces and brands do not count."""
    return next((card for card in _CARDS if _plain(card.name) == _plain(str(gpu))), None)


def refusal(gpu: object) -> tuple[str, str]:
    """The message and the help for a name that is no card's."""
    return f"there is no model of {gpu!r} to forecast with", f"choose one of {', '.join(CARDS)}"


def _plain(name: str) -> str:
    return re.sub(r"nvidia|tesla|geforce|amd|instinct|radeon|pro|rtx|rx|[\W_]", "", name.lower())
