"""The generators of include/cxx/nbgpu/generators.h, run as cuRAND's host calls run them: many subsequences at once.

A state is an array with a column for each subsequence, which is called a lane here.
"""

from __future__ import annotations

import abc
import functools

import numpy as np

from nbgpu.backends.device import HostArray

_WORD = 0xFFFF_FFFF


class Engine(abc.ABC):
    state: HostArray

    @abc.abstractmethod
    def draw(self, state: HostArray) -> HostArray:
        """The next number of each of these lanes. They go on by one step."""

    @abc.abstractmethod
    def skip(self, state: HostArray, steps: int) -> None: ...

    def start_at(self, offset: int) -> None:
        """As if that many single numbers had been taken."""
        rounds, ahead = divmod(offset, self.state.shape[1])
        self.skip(self.state, rounds)
        self.take(ahead, 1)

    def take(self, count: int, each: int) -> HostArray:
        """`count` rows of `each` numbers. The lanes take turns to give a row, and go on where they last left off."""
        lanes, rows = self.state.shape[1], np.empty((count, each), np.uint32)
        for start in range(0, count, lanes):
            for column in rows[start : start + lanes].T:
                column[:] = self.draw(self.state[:, : len(column)])
        self.state = np.roll(self.state, -count, axis=1)
        return rows


def _shift(v: HostArray) -> None:
    t = v[0] ^ v[0] >> 2
    v[:4] = v[1:5]
    v[4] ^= v[4] << 4 ^ t ^ t << 1


def _bits(words: HostArray) -> HostArray:
    """A row of 160 for each column of five words."""
    return np.unpackbits(np.ascontiguousarray(words.T).view(np.uint8), axis=1, bitorder="little").astype(np.float32)


def _words(bits: HostArray) -> HostArray:
    return np.packbits(bits.astype(np.uint8) & 1, axis=1, bitorder="little").view(np.uint32).T.copy()


@functools.cache
def _xorwow_jump(power: int) -> HostArray:
    """The matrix over GF(2) that takes the shift register 2^power steps on."""
    if power:
        half = _xorwow_jump(power - 1)
        return (half.astype(np.float32) @ half).astype(np.uint8) & 1
    _shift(basis := _words(np.eye(160)))
    return _bits(basis).astype(np.uint8)


class Xorwow(Engine):
    def __init__(self, seed: int, lanes: int) -> None:
        low, high = 1099087573 * (seed ^ 0xAAD26B49), 2591861531 * (seed >> 32 ^ 0xF7DCEFDD)
        words = 123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low, 6615241 + low + high
        self.state = np.array([[word & _WORD] for word in words], np.uint32)
        while (known := self.state.shape[1]) < lanes:
            self.skip(later := self.state.copy(), known << 67)
            self.state = np.hstack([self.state, later])

    def draw(self, state: HostArray) -> HostArray:
        _shift(state)
        state[5] += 362437
        result: HostArray = state[4] + state[5]
        return result

    def skip(self, state: HostArray, steps: int) -> None:
        for power in range(steps.bit_length()):
            if steps >> power & 1:
                state[:5] = _words(_bits(state[:5]) @ _xorwow_jump(power))
        state[5] += np.uint32(362437 * steps & _WORD)


class Mrg32k3a(Engine):
    """Its numbers run from 1 to its first modulus."""

    MODULI = 4294967087, 4294944443
    _LAST_ROWS = (-810728, 1403580, 0), (-1370589, 0, 527612)

    def __init__(self, seed: int, lanes: int) -> None:
        x, y = (seed & _WORD ^ 0x55555555, seed >> 32 ^ 0xAAAAAAAA) if seed else (1, 1)
        self.state = np.array([[word * 12345 % self.MODULI[i // 3]] for i, word in enumerate([x, y] * 3)], np.int64)
        while (known := self.state.shape[1]) < lanes:
            self.skip(later := self.state[:, : lanes - known].copy(), known << 76)
            self.state = np.hstack([self.state, later])

    def draw(self, state: HostArray) -> HostArray:
        x = (1403580 * state[1] - 810728 * state[0]) % self.MODULI[0]
        y = (527612 * state[5] - 1370589 * state[3]) % self.MODULI[1]
        state[:5] = state[1:]
        state[2], state[5] = x, y
        result: HostArray = np.where(x > y, x - y, x - y + self.MODULI[0])
        return result

    def skip(self, state: HostArray, steps: int) -> None:
        for part, row, modulus in zip((state[:3], state[3:]), self._LAST_ROWS, self.MODULI, strict=True):
            jump, power = np.eye(3, dtype=object), np.array([(0, 1, 0), (0, 0, 1), row], object)
            for bit in range(steps.bit_length()):
                jump, power = jump @ power % modulus if steps >> bit & 1 else jump, power @ power % modulus
            terms = jump.astype(np.uint64)[:, :, None] * part.astype(np.uint64) % np.uint64(modulus)
            part[:] = terms.sum(axis=1) % np.uint64(modulus)


def philox(seed: int, subsequences: HostArray, counters: HostArray) -> HostArray:
    """The four numbers at each counter of its subsequence. Both are `uint64`."""
    word, half = np.uint64(_WORD), np.uint64(32)
    a, b, c, d = counters & word, counters >> half, subsequences & word, subsequences >> half
    for turn in range(10):
        first, second = (
            np.uint64(key + turn * step & _WORD) for key, step in ((seed, 0x9E3779B9), (seed >> 32, 0xBB67AE85))
        )
        x, y = np.uint64(0xD2511F53) * a, np.uint64(0xCD9E8D57) * c
        a, b, c, d = y >> half ^ b ^ first, y & word, x >> half ^ d ^ second, x & word
    return np.stack([a, b, c, d], axis=1).astype(np.uint32)
