"""How each family of GPUs is built, for one multiprocessor: NVIDIA's SM, CDNA's compute unit, or RDNA's pair of them.

Counts of units and sizes are from the makers' architecture white papers and programming guides. Latencies, the
bandwidths of caches, the share of memory's peak that is reached and the costs of starting are from the microbenchmarks
of RRZE-HPC/gpu-benches, on the card that `measured_on` names. Latencies are in cycles.
"""

from __future__ import annotations

from typing import NamedTuple

from nbgpu.frontends.architectures import CDNA, RDNA, TABLE, Architecture
from nbgpu.frontends.options import Maker


class Family(NamedTuple):
    name: str
    maker: Maker
    architecture: Architecture
    measured_on: str
    warp_size: int = 32
    registers: int = 65536
    float_lanes: int = 128
    """With the three below, how many threads are served in a cycle."""
    integer_lanes: int = 64
    special_lanes: int = 16
    memory_lanes: int = 16
    l1_bytes: int = 128 << 10
    """On NVIDIA's cards, shared memory is taken out of this."""
    l1_width: int = 128
    """With the two below, bytes a cycle."""
    shared_width: int = 128
    l2_width: float = 15
    line_cycles: float = 0.28
    """To look up one 128-byte line in L1."""
    memory_share: float = 0.9
    arithmetic_latency: int = 4
    shared_latency: int = 25
    l1_latency: int = 33
    l2_latency: int = 250
    memory_latency: int = 555
    turnover: float = 0.23e-6
    """Seconds from the end of a block to the start of the one that takes its place."""
    start_interval: float = 85e-9
    """Seconds between the starts of two blocks, at the least."""
    launch: float = 2.5e-6
    """Seconds, for one of many launches in a row."""


TURING = Family(
    "Turing",
    "NVIDIA",
    TABLE["sm_75"],
    "V100",
    float_lanes=64,
    l1_bytes=96 << 10,
    l1_width=64,
    shared_width=64,
    l2_width=21,
    l2_latency=212,
    memory_latency=430,
)
VOLTA = TURING._replace(
    name="Volta",
    architecture=Architecture("sm_70", 70, 96 << 10, 96 << 10, 2048, 32),
    memory_lanes=32,
    l1_bytes=128 << 10,
    l1_width=128,
    shared_width=128,
)
AMPERE_100 = Family(
    "Ampere",
    "NVIDIA",
    TABLE["sm_80"],
    "A100",
    float_lanes=64,
    memory_lanes=32,
    l1_bytes=192 << 10,
    l2_width=36,
    l2_latency=205,
)
AMPERE = Family("Ampere", "NVIDIA", TABLE["sm_86"], "A40")
ADA = Family("Ada", "NVIDIA", TABLE["sm_89"], "L40", l2_latency=274, memory_latency=625)
HOPPER = Family(
    "Hopper",
    "NVIDIA",
    TABLE["sm_90"],
    "H200",
    memory_lanes=32,
    l1_bytes=256 << 10,
    l2_width=38,
    l2_latency=280,
    memory_latency=680,
)
BLACKWELL_100 = HOPPER._replace(name="Blackwell", architecture=TABLE["sm_90"]._replace(name="sm_100", level=100))
BLACKWELL = ADA._replace(name="Blackwell", architecture=TABLE["sm_89"]._replace(name="sm_120", level=120))

CDNA_2 = Family(
    "CDNA",
    "AMD",
    CDNA,
    "MI210",
    warp_size=64,
    registers=131072,
    float_lanes=64,
    memory_lanes=32,
    l1_bytes=16 << 10,
    l1_width=64,
    l2_width=26,
    line_cycles=1,
    memory_share=0.8,
    shared_latency=64,
    l1_latency=128,
    l2_latency=250,
    memory_latency=590,
    turnover=0.35e-6,
    start_interval=250e-9,
)
CDNA_1 = CDNA_2._replace(
    architecture=CDNA._replace(name="gfx908"), measured_on="MI100", registers=65536, l2_width=15, memory_share=0.7
)
CDNA_3 = CDNA_2._replace(
    architecture=CDNA._replace(name="gfx942"),
    measured_on="MI300X",
    l1_bytes=32 << 10,
    memory_share=0.73,
    memory_latency=835,
)
_PAIR = RDNA._replace(resident_shared=128 << 10)
RDNA_2 = Family(
    "RDNA",
    "AMD",
    _PAIR._replace(name="gfx1030"),
    "RX 6900 XT",
    registers=131072,
    integer_lanes=128,
    special_lanes=32,
    memory_lanes=64,
    l1_bytes=64 << 10,
    l1_width=256,
    shared_width=256,
    l2_width=32,
    line_cycles=0.5,
    arithmetic_latency=5,
    shared_latency=50,
    l1_latency=73,
    l2_latency=340,
    memory_latency=680,
    turnover=0.14e-6,
    start_interval=25e-9,
    launch=3.2e-6,
)
RDNA_3 = RDNA_2._replace(architecture=_PAIR, registers=196608, l1_bytes=128 << 10)
RDNA_4 = RDNA_3._replace(architecture=_PAIR._replace(name="gfx1201"), l1_bytes=64 << 10)
