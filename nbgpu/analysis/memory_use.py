"""What `nbgpu.memory()` gives, and how that looks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nbgpu.diagnostics import format_bytes
from nbgpu.display import pictures, tables
from nbgpu.display.markup import WARNED, Html, block, heading, remark
from nbgpu.display.pictures import INK, Picture
from nbgpu.display.tables import Cell, Table
from nbgpu.display.view import View
from nbgpu.runtime import activity
from nbgpu.runtime.ledger import Sample

COLOUR = "#3d8fd1"
IN_TRACEBACK = "(in a traceback)"
_MOST_ROWS = 10
_FEWEST_COLUMNS, _COLUMNS = 20, 60
_NOTHING = "No device arrays yet. nbgpu.to_device, nbgpu.zeros and nbgpu.empty make them."


class LiveArray(NamedTuple):
    name: str
    """Of the variables that hold it; empty if there are none."""
    device: str
    shape: tuple[int, ...]
    dtype: str
    nbytes: int


class Pool(NamedTuple):
    device: str
    used_bytes: int
    peak_bytes: int
    capacity_bytes: int


class Card(NamedTuple):
    """A GPU's memory as its driver counts it: with other libraries' and other programs', and the driver's own."""

    device: str
    used_bytes: int
    free_bytes: int


@dataclass(frozen=True, repr=False)
class MemoryUse(View):
    """Of device arrays. The passing copies of a launch's NumPy arguments are not counted."""

    total_bytes: int
    peak_bytes: int
    arrays: list[LiveArray]
    """Largest first."""
    devices: list[Pool]
    samples: list[Sample]
    lost: list[LiveArray] = field(default_factory=list)
    """Those that went with their device's worker. They are not counted."""
    cards: list[Card] = field(default_factory=list)
    """The GPUs that are in use."""

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [array._asdict() for array in self.arrays]

    def plot(self) -> Picture:
        return _plot(self)

    def _text(self) -> str:
        return _text(self)

    def _html(self) -> Html:
        return _html(self)


def _summary(pool: Pool) -> str:
    used, peak, capacity = map(format_bytes, pool[1:])
    return f"{used} used, peak {peak}, of {capacity}"


def _cards(use: MemoryUse) -> Iterator[str]:
    for device, used, free in use.cards:
        yield f"The whole card {device} has {format_bytes(used)} used and {format_bytes(free)} free."


def _arrays(use: MemoryUse) -> Table:
    rows: list[list[str | Cell]] = [
        [
            Cell(array.name or "(no variable)", f"{array.device} · {array.dtype[:40]}"),
            str(array.shape),
            format_bytes(array.nbytes),
        ]
        for array in use.arrays[:_MOST_ROWS]
    ]
    if rest := use.arrays[_MOST_ROWS:]:
        rows.append([f"and {len(rest):,} more", "", format_bytes(sum(array.nbytes for array in rest))])
    return Table(["array", "shape", "size"], rows)


def _remarks(use: MemoryUse) -> Iterator[str]:
    for device in dict.fromkeys(array.device for array in use.lost if array.name not in ("", IN_TRACEBACK)):
        names = [array.name for array in use.lost if array.device == device and array.name not in ("", IN_TRACEBACK)]
        listed = ", ".join(names[:_MOST_ROWS]) + ", ..." * (len(names) > _MOST_ROWS)
        yield f"Lost when {device} failed or was stopped, and no longer counted: {listed}."
    if held := sum(array.nbytes for array in use.arrays if array.name == IN_TRACEBACK):
        yield (
            f"The last error's traceback holds {format_bytes(held)}, until the next error or "
            "traceback.clear_frames(sys.last_traceback)."
        )


def _over_time(use: MemoryUse, pool: Pool) -> Html:
    """A column for each change, or for the highest of several."""
    sizes = [sample.used_bytes for sample in use.samples if sample.device == pool.device]
    sizes = [0] * (_FEWEST_COLUMNS - len(sizes)) + sizes
    step = -(-len(sizes) // _COLUMNS)
    heights = [max(sizes[start : start + step]) for start in range(0, len(sizes), step)]
    heights += [pool.used_bytes] * (step > 1)
    return tables.columns((size / (pool.peak_bytes or 1) for size in heights), COLOUR)


def _html(use: MemoryUse) -> Html:
    if not use.devices:
        return block(remark(_NOTHING), *map(remark, _cards(use)))
    parts = [heading(pool.device, _summary(pool)) + _over_time(use, pool) for pool in use.devices]
    parts.append(remark("Each step is an array made or freed; the top is the peak."))
    parts += map(remark, _cards(use))
    return block(*parts, _arrays(use).html() if use.arrays else "", *(remark(text, WARNED) for text in _remarks(use)))


def _text(use: MemoryUse) -> str:
    rows = [f"{pool.device}: {_summary(pool)}" for pool in use.devices] or [_NOTHING]
    rows += _cards(use)
    return "\n".join(rows + (["", _arrays(use).text()] if use.arrays else []) + list(_remarks(use)))


def _plot(use: MemoryUse) -> Picture:
    figure = pictures.figure(2.6, 6.5)
    axes = figure.subplots()
    for pool in use.devices:
        samples = [sample for sample in use.samples if sample.device == pool.device]
        times, sizes = [sample.time for sample in samples], [sample.used_bytes for sample in samples]
        mebibytes = [size / 2**20 for size in (*sizes, pool.used_bytes)]
        axes.step([*times, activity.now()], mebibytes, where="post", label=pool.device)
    if use.devices:
        axes.legend(frameon=False, fontsize=8, labelcolor=INK)
    axes.set_ylim(bottom=0)
    pictures.tidy(axes, "Memory of device arrays", "seconds since nbgpu was imported", "MiB")
    return Picture(figure, "the memory of device arrays over time")
