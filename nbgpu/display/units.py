"""Times and sizes in words."""

from __future__ import annotations

from nbgpu.diagnostics import Index3

NO_FORECAST = "Times on a CPU are no forecast of a GPU's."
NO_VALUE = "\u2013"
"""For a table's cell."""


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size * 0.9995:
            return f"{seconds / size:.{2 if seconds < 10 * size else 1 if seconds < 100 * size else 0}f} {unit}"
    return f"{seconds * 1e6:.0f} µs"


def extent(sizes: Index3) -> str:
    return " \u00d7 ".join(map(str, sizes[: 3 if sizes[2] > 1 else 2 if sizes[1] > 1 else 1]))


def configuration(grid: Index3, block: Index3, shared_bytes: int = 0) -> str:
    """As a launch from Python writes it."""
    sizes = [str(size[0] if size[1:] == (1, 1) else size[: 2 if size[2] == 1 else 3]) for size in (grid, block)]
    return f"[{', '.join(sizes + [str(shared_bytes)] * bool(shared_bytes))}]"
