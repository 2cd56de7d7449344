"""Says in plain words what costs most in a profile."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence

from nbgpu.analysis import cards, occupancy
from nbgpu.analysis.profile.counts import BANK_BYTES, BANKS, Counts, LaunchCounts, Line, MemoryRequest
from nbgpu.diagnostics import plural

_MOST_POINTS = 4
_WIDEST = 16
_LOW_OCCUPANCY, _UNEVEN, _LONG_THREAD, _FEW_THREADS = 0.25, 4, 256, 1024
_WORTH_SAYING = 0.1
"""The share of its kind of work that something must waste."""
_SECTOR_WEIGHT = 2
"""Ranks a sector against a pass or a branch. A multiprocessor's cache moves a sector in one or two cycles."""
_MEMORY_BOUND_BELOW = 4
"""Operations a byte. GPUs need from about 8 to 80 to keep their arithmetic busy."""

_Point = tuple[float, str]


def advise(total: LaunchCounts) -> list[str]:
    lines, requests, warp_size = [*total.lines.values(), *total.header_lines], total.requests, total.warp_size
    points = [*_scattered(total, requests), *_conflicts(total, requests), *_by_line(total, lines, warp_size)]
    worst_first = (text for _, text in sorted(points, key=lambda point: -point[0]))
    advice = list(dict.fromkeys([*_fit(total), *_balance(total), *worst_first]))[:_MOST_POINTS]
    if not advice:
        advice.append("Little is wasted: memory requests are compact, and a warp's lanes mostly work together.")
    if total.global_sectors and total.intensity < _MEMORY_BOUND_BELOW:
        busiest = max(lines, key=lambda line: line.global_sectors)
        work = (
            f"{total.intensity:.2g} floating-point operations for each byte"
            if total.flops
            else "no floating-point work on what"
        )
        advice.append(
            f"The kernel does {work} it moves, so on a GPU memory is likely to set its speed. "
            f"{_place(busiest)} moves the most: {busiest.global_sectors / total.global_sectors:.0%} of the sectors."
        )
    return advice


def _fit(total: LaunchCounts) -> Iterator[str]:
    card, threads = cards.USUAL[total.warp_size], math.prod(total.block)
    if total.occupancy == 0 and total.occupancy_limit == "registers":
        yield (
            f"A thread needs about {total.registers} registers, and a GPU has "
            f"{occupancy.most_registers(card.family, threads)} for each of {threads} threads, so it may refuse the "
            f"launch. Use smaller blocks, or have the compiler keep within that with `__launch_bounds__({threads})`."
        )
    elif total.occupancy and total.occupancy <= _LOW_OCCUPANCY:
        yield (
            f"For want of {total.occupancy_limit}, an {card.name} runs only {total.occupancy:.0%} of the warps that it "
            "could, which may be too few to hide waits. `.forecast()` says whether they are."
        )


def _balance(total: LaunchCounts) -> Iterator[str]:
    """Short threads cost less than the launch does, however they share the work."""
    if total.longest_thread < _LONG_THREAD:
        return
    idle = f"{total.idle_threads:,} of the {total.threads:,} threads are idle, and the" if total.idle_threads else "The"
    longest = f"{idle} longest thread takes {total.longest_thread:,} steps"
    if (times := total.longest_thread * total.threads / total.steps) > _UNEVEN:
        yield f"{longest}, {times:,.0f} times the average. The launch waits for it: share its work among all threads."
    elif total.threads < min(_FEW_THREADS, total.longest_thread):
        yield (
            f"{longest}, and the launch has only {plural(total.threads, 'thread')}, where a GPU runs tens of thousands "
            "at once. Share the work among more."
        )


def _place(line: Line) -> str:
    return f"Line {line.number}" + (f" of {line.file}" if line.file else "")


def _subject(request: MemoryRequest) -> str:
    place = f"{str(request.span)[0].upper()}{str(request.span)[1:]}" if request.span else "The kernel"
    return f"{place} {request.verb} {f'`{request.array}`' if request.array else 'memory'}"


def _stride(request: MemoryRequest) -> int | None:
    """The bytes from one lane's address to the next one's, if most are alike."""
    steps = [second - first for first, second in itertools.pairwise(request.offsets.values())]
    return statistics.mode(steps) if steps and steps.count(statistics.mode(steps)) > len(steps) / 2 else None


def _scattered(total: Counts, requests: Sequence[MemoryRequest]) -> Iterator[_Point]:
    for request in requests:
        if request.space != "global" or request.total_waste < _WORTH_SAYING * total.global_sectors:
            continue
        stride = _stride(request)
        if stride is None:
            how, remedy = (
                "at scattered places",
                "Sort or group the work so that neighbouring threads use nearby elements.",
            )
        elif abs(stride) <= request.length:
            how, remedy = "across sector boundaries", "Caches hide most of this; rows that start on 32 bytes avoid it."
        elif abs(stride) <= 4 * request.length:
            how = f"with neighbouring lanes {abs(stride)} bytes apart"
            remedy = "If these are the fields of a struct, keep each field in an array of its own."
        else:
            how = f"with neighbouring lanes {abs(stride):,} bytes apart"
            remedy = "Let the thread's x index pick neighbouring elements, or go through a tile in shared memory."
        yield (
            request.total_waste * _SECTOR_WEIGHT,
            f"{_subject(request)} {how}: a request takes up to {request.cost} sectors where "
            f"{request.cost - request.waste} would do. That wastes "
            f"{request.total_waste / total.global_sectors:.0%} of the kernel's global traffic. {remedy}",
        )


def _conflicts(total: Counts, requests: Sequence[MemoryRequest]) -> Iterator[_Point]:
    for request in requests:
        if request.space != "shared" or request.total_waste < _WORTH_SAYING * total.shared_passes:
            continue
        stride, remedy = abs(_stride(request) or 0), "Let neighbouring threads use neighbouring words."
        if request.length == _WIDEST < stride:  # Such an access must stay aligned, as `ldmatrix`'s rows must.
            remedy = f"Lanes {stride} bytes apart meet in the same banks; make each row {_WIDEST} bytes longer."
        elif stride >= BANKS * BANK_BYTES // 2:
            remedy = f"Lanes {stride} bytes apart meet in the same banks; make each row one element longer."
        yield (
            request.total_waste,
            f"{_subject(request)} with bank conflicts: a request takes up to {request.cost} passes where "
            f"{request.cost - request.waste} would do. That wastes "
            f"{request.total_waste / total.shared_passes:.0%} of the passes over shared memory. {remedy}",
        )


def _by_line(total: Counts, lines: Sequence[Line], warp_size: int) -> Iterator[_Point]:
    steps = total.global_requests + total.shared_requests + total.branches
    idle = 1 - total.active_lanes / (steps * warp_size) if steps else 0
    if total.divergent_branches and idle > 2 * _WORTH_SAYING:
        line = max(lines, key=lambda line: line.divergent_branches)
        yield (
            idle * steps,
            f"{_place(line)} splits a warp in {line.divergent_branches:,} of its {line.branches:,} branches, and "
            f"the two sides run one after the other: over the whole kernel, {idle:.0%} of the lanes are idle. "
            "Give neighbouring threads the same path.",
        )
    elif idle > 3 * _WORTH_SAYING:
        yield idle * steps, f"{idle:.0%} of the lanes are idle. Give each block a multiple of {warp_size} threads."
    if total.atomic_collisions > _WORTH_SAYING * steps:
        line = max(lines, key=lambda line: line.atomic_collisions)
        yield (
            line.atomic_collisions,
            f"{_place(line)} has {line.atomic_collisions:,} atomics that queue behind another lane's at the same "
            "address. Combine the values within the warp or the block first.",
        )
    if 0 < total.double_flops < total.flops:
        line = max(lines, key=lambda line: line.double_flops)
        yield (
            line.double_flops / warp_size,
            f"{_place(line)} works in double precision, which most GPUs do 32 to 64 times slower. "
            "If floats are meant, look for a constant such as `0.5` that should be `0.5f`.",
        )
