"""From each generator's bits to uniform and normal numbers, in the order in which cuRAND stores them."""

from __future__ import annotations

import abc
import statistics

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.programs.cuda_api.libraries import rand_engines, rand_sobol
from nbgpu.programs.cuda_api.libraries.rand_engines import Engine, Mrg32k3a

_PHILOX_LANES = 65536


def _fractions(words: HostArray, is_double: bool) -> HostArray:
    """In (0, 1]. A `double` takes two words that lie side by side."""
    if not is_double:
        return words.astype(np.float32) * np.float32(2**-32) + np.float32(2**-33)
    low, high = (words[..., start::2].astype(np.uint64) for start in (0, 1))
    return (low ^ high << np.uint64(21)).astype(np.float64) * 2**-53 + 2**-54


def _box_muller(fractions: HostArray) -> HostArray:
    first, second = fractions.reshape(-1, 2).T
    radius, angle = np.sqrt(-2 * np.log(first)), second * fractions.dtype.type(2 * np.pi)
    return np.stack([radius * np.sin(angle), radius * np.cos(angle)], axis=1).ravel()


class Source(abc.ABC):
    """A generator that has been seeded."""

    def __init__(self, offset: int) -> None:
        self.offset = offset
        """It grows by one for each turn of a lane. With a new seed, cuRAND starts there and not at zero."""

    @abc.abstractmethod
    def bits(self, count: int) -> HostArray: ...

    @abc.abstractmethod
    def uniform(self, count: int, is_double: bool) -> HostArray: ...

    @abc.abstractmethod
    def normal(self, count: int, is_double: bool) -> HostArray: ...


class Lanes(Source):
    """Each number, or each pair of normal ones, comes from the next lane."""

    def __init__(self, engine: Engine, offset: int) -> None:
        super().__init__(offset)
        engine.start_at(offset)
        self._engine, self._is_mrg = engine, isinstance(engine, Mrg32k3a)

    def _take(self, count: int, each: int) -> HostArray:
        self.offset += count
        return self._engine.take(count, each).ravel()

    def _fractions(self, count: int, each: int, is_double: bool) -> HostArray:
        if self._is_mrg:
            return (self._take(count, each) * 2.3283065498378288e-10).astype(np.float64 if is_double else np.float32)
        return _fractions(self._take(count, each << is_double), is_double)

    def bits(self, count: int) -> HostArray:
        words = self._take(count, 1)
        return (words * 1.000000048662).astype(np.uint32) if self._is_mrg else words

    def uniform(self, count: int, is_double: bool) -> HostArray:
        return self._fractions(count, 1, is_double)

    def normal(self, count: int, is_double: bool) -> HostArray:
        return _box_muller(self._fractions(count // 2, 2, is_double))


class Philox(Source):
    """Each four numbers come from the next lane."""

    def __init__(self, seed: int, offset: int) -> None:
        super().__init__(offset)
        self._seed = seed
        rounds, self._position = divmod(offset, 4 * _PHILOX_LANES)
        self._counters = np.uint64(rounds) + (np.arange(_PHILOX_LANES) < self._position // 4).astype(np.uint64)

    def _take(self, count: int, blocks: int) -> tuple[HostArray, slice]:
        """The words of all the fours that the next `count` numbers are in, and where among them those are."""
        first, used = divmod(self._position, 4)
        turns = np.arange(-(-(used + count) // 4))
        lanes = (first + turns) % _PHILOX_LANES
        counters = self._counters[lanes] + (turns // _PHILOX_LANES * blocks).astype(np.uint64)
        words = [
            rand_engines.philox(self._seed, lanes.astype(np.uint64), counters + np.uint64(i)) for i in range(blocks)
        ]
        self._counters += (np.bincount(lanes[: (used + count) // 4], minlength=_PHILOX_LANES) * blocks).astype(
            np.uint64
        )
        self._position = (self._position + count) % (4 * _PHILOX_LANES)
        self.offset += count // 4
        return np.hstack(words).ravel(), slice(used, used + count)

    def bits(self, count: int) -> HostArray:
        words, wanted = self._take(count, 1)
        return words[wanted]

    def uniform(self, count: int, is_double: bool) -> HostArray:
        words, wanted = self._take(count, 1 + is_double)
        return _fractions(words, is_double)[wanted]

    def normal(self, count: int, is_double: bool) -> HostArray:
        words, wanted = self._take(count, 1 + is_double)
        return _box_muller(_fractions(words, is_double))[wanted]


class Twister(Source):
    """One Mersenne Twister, where cuRAND runs many."""

    def __init__(self, seed: int, offset: int) -> None:
        super().__init__(offset)
        self._twister = np.random.MT19937([seed, offset])

    def bits(self, count: int) -> HostArray:
        self.offset += count
        return self._twister.random_raw(count).astype(np.uint32)

    def uniform(self, count: int, is_double: bool) -> HostArray:
        return _fractions(self.bits(count << is_double), is_double)

    def normal(self, count: int, is_double: bool) -> HostArray:
        return _box_muller(self.uniform(count + count % 2, is_double))[:count]


class Sobol(Source):
    """All of the first dimension comes first."""

    def __init__(self, dimensions: int, offset: int, is_long: bool, is_scrambled: bool) -> None:
        super().__init__(offset)
        self._dimensions, self._is_long, self._is_scrambled = dimensions, is_long, is_scrambled

    def bits(self, count: int) -> HostArray:
        each = count // self._dimensions
        points = rand_sobol.points(self._dimensions, self.offset, each, self._is_scrambled).ravel()
        self.offset += each
        return points if self._is_long else (points >> np.uint64(32)).astype(np.uint32)

    def uniform(self, count: int, is_double: bool) -> HostArray:
        points = self.bits(count)
        if not is_double:
            return _fractions(points >> np.uint64(32) if self._is_long else points, False)
        return (points >> np.uint64(11)) * 2.0**-53 + 2**-54 if self._is_long else (points + 1.0) * 2**-32

    def normal(self, count: int, is_double: bool) -> HostArray:
        """By the inverse of the distribution, as pairs would spoil the evenness."""
        points = self.bits(count)
        width = 53 if self._is_long and is_double else 32
        middles = np.minimum(((points >> np.uint64(8 * points.itemsize - width)) + 0.5) * 2.0**-width, 1 - 2**-53)
        return np.fromiter(map(statistics.NormalDist().inv_cdf, middles.tolist()), np.float64, count)
