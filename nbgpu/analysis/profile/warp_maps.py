"""One warp's addresses, over the sectors of global memory or the banks of shared memory."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap

from nbgpu.analysis.profile.counts import BANK_BYTES, BANKS, SECTOR_BYTES, LaunchCounts, MemoryRequest
from nbgpu.diagnostics import plural
from nbgpu.display import pictures
from nbgpu.errors import ArgumentError

_MOST_PANELS = 4
_ROW_HEIGHT = 0.125
_WORDS = SECTOR_BYTES // BANK_BYTES


def draw(profile: LaunchCounts, line: int | None) -> pictures.Picture:
    if line is None:
        requests = [
            request
            for space in ("global", "shared")
            for request in [r for r in profile.requests if r.space == space][:1]
        ]
    else:
        requests = [request for request in profile.requests if request.span and request.span.line == line][
            :_MOST_PANELS
        ]
    if not requests:
        lines = sorted({request.span.line for request in profile.requests if request.span})
        subject = f"`{profile.kernel}`" if line is None else f"line {line}"
        help = f"the lines that do are {', '.join(map(str, lines))}" if lines else ""
        raise ArgumentError(f"{subject} makes no access to global or shared memory", help)
    heights = [
        0.9 + _ROW_HEIGHT * (_WORDS if request.space == "global" else min(max(request.cost, 2), 24))
        for request in requests
    ]
    figure = pictures.figure(sum(heights))
    panels = figure.subplots(len(requests), squeeze=False, height_ratios=[height - 0.7 for height in heights])
    for axes, request in zip(panels[:, 0], requests, strict=True):
        (_draw_sectors if request.space == "global" else _draw_banks)(axes, request)
    return pictures.Picture(figure, "One warp's addresses over sectors and banks")


def _lanes_by_word(request: MemoryRequest) -> dict[int, list[int]]:
    words = defaultdict(list)
    for lane, offset in request.offsets.items():
        for word in range(offset // BANK_BYTES, (offset + request.length - 1) // BANK_BYTES + 1):
            words[word].append(lane)
    return dict(sorted(words.items()))


def _title(request: MemoryRequest, cost: str) -> str:
    place = f"Line {request.span.line}: " if request.span else ""
    fewest = f", where {request.cost - request.waste} would do" if request.waste else ", the fewest possible"
    who = f"warp {request.warp} of block {request.block}"
    return f"{place}{who} {request.verb} {request.array or 'memory'} in {cost}{fewest}"


def _draw_cells(axes: Any, cells: dict[tuple[int, int], list[int]], shape: tuple[int, int], late: int) -> None:
    """Each used cell names its lane. Rows from `late` on are in the colour of waste."""
    table = np.zeros(shape)
    for (row, column), lanes in cells.items():
        table[row, column] = 2 if row >= late else 1
        if shape[0] <= 32 and shape[1] <= 64:
            text = f"{lanes[0]}{'+' * (len(lanes) > 1)}"
            axes.text(column, row, text, ha="center", va="center_baseline", fontsize=6, color="white")
    colours = ListedColormap([pictures.FAINT, pictures.GOOD, pictures.BAD])
    edges = np.arange(shape[1] + 1) - 0.5, np.arange(shape[0] + 1) - 0.5
    axes.pcolormesh(*edges, table, cmap=colours, vmin=0, vmax=2, edgecolors="white", linewidth=0.6)
    axes.invert_yaxis()


def _draw_sectors(axes: Any, request: MemoryRequest) -> None:
    words = _lanes_by_word(request)
    sectors = {sector: column for column, sector in enumerate(dict.fromkeys(word // _WORDS for word in words))}
    cells = {(word % _WORDS, sectors[word // _WORDS]): lanes for word, lanes in words.items()}
    _draw_cells(axes, cells, (_WORDS, len(sectors)), _WORDS)
    axes.set_xlim(-0.5, max(len(sectors), 16) - 0.5)
    step = -(-len(sectors) // 16)
    axes.set_xticks(range(0, len(sectors), step), list(map(str, sectors))[::step])
    axes.set_yticks(range(0, _WORDS, 2), [str(word * BANK_BYTES) for word in range(0, _WORDS, 2)])
    legend = "sector of the array; the numbers inside are lanes, and grey bytes are moved for nothing"
    pictures.tidy(axes, _title(request, plural(request.cost, "sector")), legend, "byte")


def _draw_banks(axes: Any, request: MemoryRequest) -> None:
    depths, cells = [0] * BANKS, {}
    for word, lanes in _lanes_by_word(request).items():
        cells[depths[word % BANKS], word % BANKS] = lanes
        depths[word % BANKS] += 1
    _draw_cells(axes, cells, (max(depths), BANKS), request.cost - request.waste)
    axes.set_xticks(range(0, BANKS, 2))
    ticks = range(0, max(depths), -(-max(depths) // 8))
    axes.set_yticks(ticks, [str(tick + 1) for tick in ticks])
    cost = "1 pass" if request.cost == 1 else f"{request.cost} passes"
    pictures.tidy(
        axes, _title(request, cost), "bank; the numbers inside are lanes, and red words wait their turn", "pass"
    )
