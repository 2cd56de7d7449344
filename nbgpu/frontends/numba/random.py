"""`numba.cuda.random`: the xoroshiro128+ generator of Blackman and Vigna, seeded by SplitMix64, with Numba's numbers.

These are device functions like any user's, so they serve every target.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from nbgpu.frontends.numba.standin import Jitted

STATE = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)

_JUMP = 0xD86B048B86AA9922_BEAC0467EBA5FACB
"""The polynomial that stands for 2**64 steps."""
_WORD = 2**64 - 1
_JUMP_WORDS = np.uint64(_JUMP & _WORD), np.uint64(_JUMP >> 64)
_States = np.ndarray[Any, Any]


def _advanced(first: Any, second: Any) -> tuple[Any, Any]:
    mixed = first ^ second
    turned = first << np.uint64(55) | first >> np.uint64(9)
    return turned ^ mixed ^ mixed << np.uint64(14), mixed << np.uint64(36) | mixed >> np.uint64(28)


_advance = Jitted(_advanced)


@Jitted
def next_word(states: Any, index: Any) -> Any:
    state = states[np.int64(index)]
    word = state["s0"] + state["s1"]
    state["s0"], state["s1"] = _advance(state["s0"], state["s1"])
    return word


@Jitted
def unit_float64(x: Any) -> Any:
    return (np.uint64(x) >> np.uint64(11)) * 2.0**-53


@Jitted
def unit_float32(x: Any) -> Any:
    return np.float32(unit_float64(x))


@Jitted
def uniform_float64(states: Any, index: Any) -> Any:
    return unit_float64(next_word(states, index))


@Jitted
def uniform_float32(states: Any, index: Any) -> Any:
    return np.float32(uniform_float64(states, index))


@Jitted
def normal_float32(states: Any, index: Any) -> Any:
    radius = math.sqrt(np.float32(-2) * math.log(uniform_float32(states, index)))
    return radius * math.cos(np.float32(2 * math.pi) * uniform_float32(states, index))


@Jitted
def normal_float64(states: Any, index: Any) -> Any:
    radius = math.sqrt(-2.0 * math.log(uniform_float32(states, index)))  # Numba draws single precision here too.
    return radius * math.cos(2 * math.pi * uniform_float32(states, index))


@Jitted
def seed_state(states: Any, index: Any, seed: Any) -> None:
    word = np.uint64(seed) + np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    state = states[np.int64(index)]
    state["s0"] = state["s1"] = word ^ word >> np.uint64(31)


@Jitted
def jump(states: Any, index: Any) -> None:
    state, first, second = states[np.int64(index)], np.uint64(0), np.uint64(0)
    for bit in range(128):
        if _JUMP_WORDS[bit // 64] >> np.uint64(bit % 64) & np.uint64(1):
            first, second = first ^ state["s0"], second ^ state["s1"]
        next_word(states, index)
    state["s0"], state["s1"] = first, second


FUNCTIONS = {
    "init_xoroshiro128p_state": seed_state,
    "xoroshiro128p_jump": jump,
    "uint64_to_unit_float32": unit_float32,
    "uint64_to_unit_float64": unit_float64,
    "xoroshiro128p_next": next_word,
    "xoroshiro128p_uniform_float32": uniform_float32,
    "xoroshiro128p_uniform_float64": uniform_float64,
    "xoroshiro128p_normal_float32": normal_float32,
    "xoroshiro128p_normal_float64": normal_float64,
}


def first_states(count: int, seed: int, start: int = 0) -> _States:
    """States that lie 2**64 steps apart. A jump is linear over bits, so each round doubles the number done."""
    word = (int(seed) + 0x9E3779B97F4A7C15) & _WORD
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        word = (word ^ word >> shift) * factor & _WORD
    states = np.full((1, 2), word, np.uint64)
    for power in range(int(start).bit_length()):
        states = _apply(_jumps(power), states) if start >> power & 1 else states
    while len(states) < count:
        states = np.concatenate([states, _apply(_jumps(len(states).bit_length() - 1), states[: count - len(states)])])
    return states[:count].view(STATE).reshape(count)


@functools.cache
def _jumps(power: int) -> _States:
    """Where 2**power jumps take each of the 128 states that have one bit set."""
    if power:
        return _apply(_jumps(power - 1), _jumps(power - 1))
    first, second = np.array([divmod(1 << bit, 2**64)[::-1] for bit in range(128)], np.uint64).T
    images = np.zeros((128, 2), np.uint64)
    for bit in range(128):
        if _JUMP >> bit & 1:
            images ^= np.stack([first, second], axis=1)
        first, second = _advanced(first, second)
    return images


def _apply(images: _States, states: _States) -> _States:
    """A table for each byte of the state."""
    result = np.zeros_like(states)
    for number, bytes in enumerate(np.ascontiguousarray(states).view(np.uint8).T):
        table = np.zeros((1, 2), np.uint64)
        for image in images[8 * number : 8 * number + 8]:
            table = np.concatenate([table, table ^ image])
        result ^= table[bytes]
    return result
