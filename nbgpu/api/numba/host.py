"""The host side of `numba.cuda`, on nbgpu's current device, so that a pasted example runs whole."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from nbgpu.backends.device import HostArray
from nbgpu.frontends.numba import random
from nbgpu.runtime import context, foreign
from nbgpu.runtime.arrays import DeviceArray
from nbgpu.runtime.streams import Stream, default_stream


class DeviceNDArray(DeviceArray):
    """A DeviceArray that also has Numba's methods. Indexing gives a copy on the host, and never a view."""

    def copy_to_host(self, ary: HostArray | None = None, stream: Stream | None = None) -> HostArray:
        if ary is None:
            return self.get(stream)
        np.copyto(ary, self.get(stream), casting="no")
        return ary

    def copy_to_device(self, ary: Any, stream: Stream | None = None) -> None:
        self.set(ary, stream)

    def __getitem__(self, index: Any) -> Any:
        part = self.get()[index]
        if isinstance(part, np.ndarray):  # Or a kernel's writes to it would be lost in silence.
            part.flags.writeable = False
        return part

    def __setitem__(self, index: Any, value: Any) -> None:
        values = self.get()
        values[index] = value
        self.set(values)


class NumbaStream(Stream):
    """A kernel that is launched on it runs where it would have run without."""

    _pins_launches = False

    def __int__(self) -> int:
        return 0

    @contextlib.contextmanager
    def auto_synchronize(self) -> Iterator[NumbaStream]:
        yield self
        self.synchronize()


def get_current_device() -> SimpleNamespace:
    """The attributes that every device has."""
    device = context.current_device()
    return SimpleNamespace(
        name=device.name,
        WARP_SIZE=device.warp_size,
        MAX_THREADS_PER_BLOCK=device.limits.threads,
        MAX_SHARED_MEMORY_PER_BLOCK=device.limits.shared_bytes,
        **{f"MAX_BLOCK_DIM_{axis}": size for axis, size in zip("XYZ", device.limits.block, strict=True)},
        **{f"MAX_GRID_DIM_{axis}": size for axis, size in zip("XYZ", device.limits.grid, strict=True)},
    )


def to_device(obj: Any, stream: Stream | None = None, copy: bool = True, to: DeviceArray | None = None) -> DeviceArray:
    values = foreign.as_numpy(obj)
    array = DeviceNDArray(values.shape, values.dtype) if to is None else to
    if copy:
        array.set(values, stream)
    return array


def device_array(shape: Any, dtype: Any = np.float64, *, order: str = "C", stream: Stream | None = None) -> DeviceArray:
    """A kernel indexes it in the same way whatever the order, so it is always C's."""
    return DeviceNDArray(shape, dtype)


def device_array_like(ary: Any, stream: Stream | None = None) -> DeviceArray:
    return DeviceNDArray(ary.shape, ary.dtype)


def create_xoroshiro128p_states(
    n: int, seed: int, subsequence_start: int = 0, stream: Stream | None = None
) -> DeviceArray:
    return to_device(random.first_states(n, seed, subsequence_start), stream)


def init_xoroshiro128p_states(
    states: DeviceArray, seed: int, subsequence_start: int = 0, stream: Stream | None = None
) -> None:
    states.set(random.first_states(len(states), seed, subsequence_start), stream)


NAMES: dict[str, Any] = {
    "to_device": to_device,
    "device_array": device_array,
    "device_array_like": device_array_like,
    "pinned_array": lambda shape, dtype=np.float64: np.empty(shape, dtype),
    "pinned_array_like": np.empty_like,
    "pinned": lambda *arrays: contextlib.nullcontext(),
    "stream": lambda: NumbaStream(),
    "default_stream": lambda: NumbaStream(),
    "synchronize": lambda: default_stream(context.current_device()).synchronize(),
    "get_current_device": get_current_device,
    "is_available": lambda: True,
    "random.create_xoroshiro128p_states": create_xoroshiro128p_states,
    "random.init_xoroshiro128p_states": init_xoroshiro128p_states,
    "random.xoroshiro128p_dtype": random.STATE,
}
