"""Which thread touches which element of each array."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator

from nbgpu.analysis.profile.counts import LaunchCounts, Touches
from nbgpu.backends.device import HostArray
from nbgpu.display import pictures
from nbgpu.errors import ArgumentError

_MOST_PANELS, _COLUMNS = 9, 3
_MOST_THREADS = 256
"""A launch up to this size is drawn whole; of a larger one, the first block."""
_MOST_LABELS = 256
_MOST_CELLS = 1 << 22


def draw(profile: LaunchCounts, names: Sequence[str]) -> pictures.Picture:
    known = [touches.array for touches in profile.touches]
    if not known or set(names) - set(known):
        missing = f"`{min(set(names) - set(known))}`" if names else "any array"
        raise ArgumentError(f"`{profile.kernel}` did not touch {missing}", f"it touched {', '.join(known) or 'none'}")
    size = math.prod(profile.block)
    whole = size * math.prod(profile.grid) <= _MOST_THREADS
    panels = []
    for touches in (touches for touches in profile.touches if not names or touches.array in names):
        chosen = (
            np.ones_like(touches.writes)
            if whole and touches.space == "global"
            else touches.blocks == touches.blocks.min()
        )
        threads = touches.threads + (touches.blocks * size if whole and touches.space == "global" else 0)
        for verb, rows in (("read", chosen & ~touches.writes), ("written", chosen & touches.writes)):
            if rows.any():
                other = f" by block {touches.blocks.min()}" if touches.blocks.min() and not whole else ""
                title = f"{touches.array}{' (shared)' * (touches.space == 'shared')}, {verb}{other}"
                panels.append((title, touches, touches.elements[rows], threads[rows]))
    panels = panels[:_MOST_PANELS]
    columns = 2 if len(panels) == 4 else min(len(panels), _COLUMNS)
    rows_of_panels = -(-len(panels) // columns)
    figure = pictures.figure(0.35 + 2.5 * rows_of_panels, pictures.WIDTH if columns > 1 else 5.5)
    description = f"Which thread of {'the launch' if whole else 'the first block'} touches which element"
    cut = "" if profile.has_all_touches or size * profile.blocks_run > 1 << 14 else " (long loops are cut short)"
    figure.suptitle(description + cut, x=0.01, ha="left", fontsize=10.5, color=pictures.INK)
    for number, (title, touches, elements, threads) in enumerate(panels, 1):
        axes = figure.add_subplot(rows_of_panels, columns, number)
        if len(touches.shape) < 2 or not _draw_table(axes, title, touches, elements, threads):
            _draw_line(axes, title, elements, threads)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 4, 8, 10], min_n_ticks=1))
    return pictures.Picture(figure, description)


def _draw_line(axes: Any, title: str, elements: HostArray, threads: HostArray) -> None:
    points = np.unique(np.stack([elements, threads]), axis=1)
    size = float(np.clip(130 / max(np.ptp(points[1]) + 1, 24), 1.5, 6))
    axes.plot(*points, "s", markersize=size, markeredgewidth=0, color=pictures.GOOD)
    pictures.tidy(axes, title, "element", "thread")


def _draw_table(axes: Any, title: str, touches: Touches, elements: HostArray, threads: HostArray) -> bool:
    """The touched part of an array with rows, each element in the colour of its lowest thread."""
    width = touches.shape[-1]
    rows, columns = np.divmod(elements, width)
    margin = 2 if math.prod(touches.shape) > _MOST_LABELS else _MOST_LABELS
    top, bottom = max(rows.min() - margin, 0), min(rows.max() + 1 + margin, math.prod(touches.shape[:-1]))
    left, right = max(columns.min() - margin, 0), min(columns.max() + 1 + margin, width)
    if (bottom - top) * (right - left) > _MOST_CELLS:
        return False
    table = np.full((bottom - top, right - left), np.nan)
    np.fmin.at(table, (rows - top, columns - left), threads)
    colours = colormaps["viridis"].with_extremes(bad=pictures.FAINT)
    highest = max(int(threads.max()), 1)
    extent = (left - 0.5, right - 0.5, bottom - 0.5, top - 0.5)
    image = axes.imshow(table, colours, vmin=0, vmax=highest, extent=extent, aspect="auto", interpolation="nearest")
    if max(table.shape) <= 12:
        for row, column in np.argwhere(~np.isnan(table)):
            thread = int(table[row, column])
            colour = "white" if thread < 0.6 * highest else pictures.INK
            axes.text(left + column, top + row, thread, ha="center", va="center", fontsize=6.5, color=colour)
    shared = len(np.unique(np.stack([elements, threads]), axis=1)[0]) > len(np.unique(elements))
    bar = axes.figure.colorbar(image, ax=axes, pad=0.02, aspect=25, ticks=MaxNLocator(4, integer=True))
    bar.set_label("lowest of several threads" if shared else "thread", fontsize=8.5, color=pictures.INK)
    bar.ax.tick_params(labelsize=8, colors=pictures.INK, length=2)
    bar.outline.set_visible(False)
    pictures.tidy(axes, title, "column", "row")
    return True
