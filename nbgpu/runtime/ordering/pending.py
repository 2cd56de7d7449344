"""The bytes of all the work that the host has not waited for, found by address.

A footprint of about 2**k bytes lies in a grid whose cells have that size, in the cell of its first byte. So a search
looks at few cells, and work on different parts of an array costs no more than work on different arrays.
"""

from __future__ import annotations

import bisect
import collections
from collections.abc import Hashable, Iterable, Iterator

from nbgpu.backends.footprints import Footprint, Pattern, Use, first_in_common
from nbgpu.runtime.ordering.work import Chain, Work

_FEW_CHAINS, _FEW_CELLS = 8, 4
_KINDS = [(use, is_the_hosts) for use in Use for is_the_hosts in (False, True)]
_COLLIDES_WITH = {
    (use, by_host): [kind for kind in _KINDS if (use is not kind[0] or use is Use.WRITE) and kind[1] <= by_host]
    for use, by_host in _KINDS
}


class Touch:
    """A footprint at its addresses, and whose it is."""

    __slots__ = ("end", "footprint", "key", "start", "work")

    def __init__(self, work: Work, footprint: Footprint, base: int) -> None:
        self.work, self.footprint = work, footprint
        self.start, self.end = base + footprint.start, base + footprint.end
        pattern = footprint.pattern
        self.key: Hashable = footprint.use, footprint.is_the_hosts, self.start, self.end, pattern and pattern.key
        """A later one of its chain's with the same key stands for it."""


_Cell = dict[Chain, dict[Hashable, Touch]]
"""Oldest first."""


class _Grid:
    def __init__(self) -> None:
        self.cells: dict[int, _Cell] = {}
        self._numbers: list[int] = []
        """In order, with some of cells that are gone."""

    def open(self, number: int) -> _Cell:
        if len(self._numbers) > 2 * len(self.cells) + 16:
            self._numbers = [known for known in self._numbers if known in self.cells]
        place = bisect.bisect_left(self._numbers, number)
        if self._numbers[place : place + 1] != [number]:
            self._numbers.insert(place, number)
        cell = self.cells[number] = {}
        return cell

    def between(self, first: int, last: int) -> Iterable[int]:
        """The numbers of all its cells there, among others."""
        if last - first < _FEW_CELLS:
            return range(first, last + 1)
        numbers = self._numbers
        return map(numbers.__getitem__, range(bisect.bisect_left(numbers, first), bisect.bisect_right(numbers, last)))


class Pending:
    def __init__(self) -> None:
        self._grids: dict[tuple[Use, bool], dict[int, _Grid]] = {kind: {} for kind in _KINDS}
        self.chains: dict[Chain, None] = {}
        """Those that have any."""
        self.added = 0

    def add(self, touch: Touch) -> None:
        chain, shift = touch.work.chain, (touch.end - touch.start - 1).bit_length()
        grids = self._grids[touch.footprint.use, touch.footprint.is_the_hosts]
        grid = grids.get(shift) or grids.setdefault(shift, _Grid())
        cell = grid.cells.get(touch.start >> shift) or grid.open(touch.start >> shift)
        self.added += 1
        if chain not in self.chains:
            self.chains[chain], chain.touches = None, collections.OrderedDict()
        for touches in (cell.setdefault(chain, {}), chain.touches):
            touches.pop(touch.key, None)
            touches[touch.key] = touch

    def remove(self, touch: Touch) -> None:
        chain, shift = touch.work.chain, (touch.end - touch.start - 1).bit_length()
        grids = self._grids[touch.footprint.use, touch.footprint.is_the_hosts]
        cells = grids[shift].cells
        cell = cells[touch.start >> shift]
        del cell[chain][touch.key], chain.touches[touch.key]
        if not chain.touches:
            del self.chains[chain]
        if not cell[chain]:
            del cell[chain]
        if not cell:
            del cells[touch.start >> shift]
        if not cells:
            del grids[shift]

    def retire(self, chain: Chain) -> None:
        """Removes those that the host has waited for."""
        while chain.touches and (oldest := next(iter(chain.touches.values()))).work.tick <= chain.awaited:
            self.remove(oldest)

    def forget(self, start: int, end: int) -> None:
        """Removes those in memory that has been freed."""
        cells = self._cells(self._grids, start, end)
        found = [touch for cell in cells for touches in cell.values() for touch in touches.values()]
        for touch in found:
            if touch.start < end and start < touch.end:
                self.remove(touch)

    def could_collide(self, work: Work) -> bool:
        """False for most work, which comes after all that is pending."""
        chains = self.chains
        if len(chains) > _FEW_CHAINS:
            return True
        return not all(work.follows(chain.last) for chain in chains if chain.last)

    def collisions(
        self, work: Work | None, use: Use, start: int, end: int, pattern: Pattern | None = None
    ) -> Iterator[tuple[Touch, int]]:
        """What `work`, or with None the host, collides with in these bytes; each with the first address in common.

        Of a chain's touches in one cell it gives only the latest, as a wait for that covers the others.
        """
        for cell in self._cells(_COLLIDES_WITH[use, work is None], start, end):
            for touches in cell.values():
                for touch in reversed(touches.values()):
                    if work and work.follows(touch.work):
                        break
                    address = first_in_common(start, end, pattern, touch.start, touch.end, touch.footprint.pattern)
                    if address is not None:
                        yield touch, address
                        break

    def _cells(self, kinds: Iterable[tuple[Use, bool]], start: int, end: int) -> Iterator[_Cell]:
        for kind in kinds:
            for shift, grid in self._grids[kind].items():
                yield from filter(None, map(grid.cells.get, grid.between((start >> shift) - 1, (end - 1) >> shift)))
