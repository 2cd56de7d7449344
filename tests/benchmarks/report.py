import platform
import sys
from collections.abc import Callable
from typing import NamedTuple

import nbgpu
from nbgpu.display.units import duration
from tests.support import pocl


class Row(NamedTuple):
    name: str
    seconds: float
    against: str
    their_seconds: float
    target: float | None = None
    spell: Callable = duration


def describe_machine():
    if pocl.find_queue() is None:
        sys.exit("The benchmarks need PoCL: run `make .pocl`, or install your system's package.")
    device = pocl.find_queue().device
    print(
        f"{platform.system()} {platform.machine()}, Python {platform.python_version()}, {nbgpu.current_device().name}"
    )
    print(f"Against {device.name}, {' '.join(device.platform.version.split()[:4])}. All times are a CPU's.")


def table(title, rows):
    """Prints the rows as they come, and says if all met their targets."""
    print(f"\n{title}\n{'':38}{'nbgpu':>10}  {'against':<16}{'':>10}{'ratio':>8}")
    met = True
    for row in rows:
        ratio = row.seconds / row.their_seconds
        missed = row.target is not None and ratio > row.target
        verdict = "" if row.target is None else f"  at most {row.target:.3g}: {'MISSED' if missed else 'met'}"
        times = f"{row.spell(row.seconds):>10}  {row.against:<16}{row.spell(row.their_seconds):>10}"
        print(f"{row.name:<38}{times}{ratio:>8.{2 if ratio > 0.01 else 5}f}{verdict}", flush=True)
        met &= not missed
    return met
