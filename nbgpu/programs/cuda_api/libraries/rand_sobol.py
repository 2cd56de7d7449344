"""Sobol's sequences. The first few dimensions have the initial numbers of Joe and Kuo, as cuRAND's do."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from nbgpu.backends.device import HostArray

_INITIAL = ((1,), (1, 3), (1, 3, 1), (1, 1, 1), (1, 1, 3, 3), (1, 3, 5, 13), (1, 1, 5, 5, 17))
KNOWN_DIMENSIONS = 1 + len(_INITIAL)
_BITS = 64


def _power_of_x(exponent: int, modulus: int) -> int:
    """Polynomials over GF(2) are the bits of integers."""
    result, degree = 1, modulus.bit_length() - 1
    for bit in f"{exponent:b}":
        result = int(f"{result:b}", 4) << int(bit)  # Squaring spreads the bits out.
        while result >> degree:
            result ^= modulus << result.bit_length() - 1 - degree
    return result


def _primitive_polynomials() -> Iterator[int]:
    for degree in itertools.count(1):
        order = 2**degree - 1
        divisors = [order // factor for factor in range(3, order + 1, 2) if order % factor == 0]
        for candidate in range(2**degree + 1, 2 ** (degree + 1), 2):
            if _power_of_x(order, candidate) == 1 and all(_power_of_x(part, candidate) != 1 for part in divisors):
                yield candidate


@functools.lru_cache(1)
def _directions(dimensions: int) -> HostArray:
    rows, chance = [[1] * _BITS], np.random.RandomState(0)
    for number, polynomial in zip(range(dimensions - 1), _primitive_polynomials(), strict=False):
        degree = polynomial.bit_length() - 1
        drawn = 2 * chance.randint(2 ** np.arange(degree)) + 1
        row: list[int] = list(_INITIAL[number]) if number < len(_INITIAL) else drawn.tolist()
        taps = [back for back in range(1, degree + 1) if polynomial >> degree - back & 1]
        while len(row) < _BITS:
            row.append(functools.reduce(int.__xor__, (row[-back] << back for back in taps), row[-degree]))
        rows.append(row)
    return np.array([[value << _BITS - 1 - bit for bit, value in enumerate(row)] for row in rows], np.uint64)


def points(dimensions: int, first: int, count: int, is_scrambled: bool) -> HostArray:
    """A row of 64-bit fractions for each dimension, in the order of the Gray code."""
    numbers = np.uint64(first) + np.arange(count, dtype=np.uint64)
    codes, result = numbers ^ numbers >> np.uint64(1), np.zeros((dimensions, count), np.uint64)
    for bit, direction in zip(range((first + count).bit_length()), _directions(dimensions).T, strict=False):
        result ^= direction[:, None] * (codes >> np.uint64(bit) & np.uint64(1))
    if is_scrambled:
        result ^= np.random.RandomState(1).randint(2**_BITS, size=(dimensions, 1), dtype=np.uint64)
    return result
