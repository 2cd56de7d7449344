"""Cases for what passes between Python and a kernel: arguments, arrays, variables, output and time."""

from __future__ import annotations

import contextlib
import io
import time

import numpy as np

from nbgpu.backends import registry
from nbgpu.backends.device import HostArray
from nbgpu.display.units import duration
from nbgpu.runtime.arrays import to_device, zeros
from nbgpu.runtime.streams import Stream
from nbgpu.tools.selftest.bench import Bench, Differs, NotApplicable, expect

_PADDED = np.dtype([("tag", "i1"), ("wide", "i8"), ("pair", "i2", 2), ("scale", "f4")], align=True)
_MANY_STEPS = 5_000_000
"""One warp takes milliseconds over them on a GPU, and a fraction of a second on a CPU."""


def copies(bench: Bench) -> None:
    content = bench.random.integers(0, 256, (4 << 20) + 3, np.uint8)
    expect("an array that went there and back", to_device(content, bench.device).get(), content)
    expect("a new array of zeros", zeros(content.size, np.uint8, bench.device).get(), 0)


def arguments(bench: Bench) -> None:
    stored = np.array([(-3, 2**40 + 5, (6, -7), 0.5), (8, -(2**50), (9, 10), 1.5)], _PADDED)
    whole, real = np.zeros(9, np.int64), np.zeros(6, np.float32)
    by_value = -2, 2**62 + 1, 65535, stored[0], True, (1, 2, 3, 4), 2.5, (5, 6, 7), None
    bench.kernel("arguments.cu")[1, 1](*by_value, stored, whole, real)
    expect("the integers received", whole, [-2, 2**62 + 1, 65535, -3, 2**40 + 5, -7, 1, 1, -(2**50)])
    expect("the floats received", real, [0.5, 1, 4, 2.5, 7, 1.5])


def pointers(bench: Bench) -> None:
    if not bench.device.memory.has_addresses:
        raise NotApplicable("its memory has no addresses that could be stored")
    first, second, out = bench.integers(32), bench.integers(32), np.zeros(32, np.int32)
    bench.kernel("pointers.cu")[1, 32]((32, out), [first, to_device(second, bench.device)])
    expect("the sums", out, first + second)


def _advanced(x: HostArray, steps: int) -> HostArray:
    """What steps.cu gives, in closed form."""
    factor = 1664525
    increment = (pow(factor, steps, (factor - 1) << 32) - 1) // (factor - 1) * 1013904223
    return x * np.uint32(pow(factor, steps, 1 << 32)) + np.uint32(increment % (1 << 32))


def views(bench: Bench) -> None:
    advance = bench.kernel("steps.cu")[1, 33]
    wanted, host = bench.integers(4, 33, dtype=np.uint32), np.zeros((33, 2), np.uint32)
    rows = to_device(wanted, bench.device)
    advance(rows[1], rows[2], 1)
    rows[3, 5:9].fill(7)
    advance(rows[3], host[::-1, 1], 1)
    wanted[2], wanted[3, 5:9] = _advanced(wanted[1], 1), 7
    expect("a device array that was written through views", rows.get(), wanted)
    expect("a NumPy array with strides", host[::-1], np.stack([0 * wanted[3], _advanced(wanted[3], 1)], 1))


def symbols(bench: Bench) -> None:
    weigh, x, weights = bench.kernel("symbols.cu"), bench.integers(32), bench.integers(2, 4)
    if bench.device.backend not in registry.TITLES and "weights" not in weigh.module.symbols:
        raise NotApplicable("it offers none, which an added device need not")
    wanted = x * np.tile(weights.prod(0), 8)
    for row in weights:
        weigh.module.symbols["weights"] = row
        weigh[1, 32](x)
    expect("the products with a `__constant__` array", x, wanted)
    expect("a `__device__` counter", weigh.module.symbols["launches"], 42)


def printf(bench: Bench) -> None:
    say, x = bench.kernel("printf.cu"), -bench.integers(3)
    with contextlib.redirect_stdout(io.StringIO()) as shown:
        launch = say[1, 3](x, 2.5)
    wanted = [f"thread {thread} has {value:4}, 0x{value & 255:x} and 2.50 too" for thread, value in enumerate(x)]
    for where, text in {"`Launch.stdout`": launch.stdout, "`sys.stdout`": shown.getvalue()}.items():
        if sorted(text.splitlines()) != wanted:
            raise Differs(f"{where} got {text[:300]!r}, and should have these lines: {wanted}")


def streams(bench: Bench) -> None:
    """The first kernel is slow, so the second would overtake it but for the event."""
    advance, x = bench.kernel("steps.cu"), bench.integers(32, dtype=np.uint32)
    given, middle, out = (zeros(x.size, np.uint32, bench.device) for _ in range(3))
    first, second = Stream(bench.device), Stream(bench.device)
    start = first.record()
    given.set(x, stream=first)
    advance[1, 32, first](given, middle, _MANY_STEPS)
    second.wait(first.record())
    advance[1, 32, second](middle, out, 1)
    end = second.record()
    expect("what a stream made of another's result", out.get(stream=second), _advanced(x, _MANY_STEPS + 1))
    end.synchronize()
    first.synchronize()
    if not (end.query() and first.query()):
        raise Differs("an event or a stream says that its work goes on, after the wait for it")
    if not (seconds := end.seconds_since(start)) > 0:
        raise Differs(f"two kernels lie between two events, which are {seconds} s apart")


def kernel_time(bench: Bench) -> str:
    """Only too long a time is surely wrong, so both clocks go into the report."""
    advance = bench.kernel("steps.cu")[1, 32]
    x, out = (zeros(32, np.uint32, bench.device) for _ in range(2))
    advance(x, out, 1)
    start = time.perf_counter()
    seconds = advance(x, out, _MANY_STEPS).seconds
    elapsed = time.perf_counter() - start
    expect("the result", out.get(), _advanced(x.get(), _MANY_STEPS))
    times = f"{duration(seconds)} by the device, in a call of {duration(elapsed)}"
    if not 0 < seconds < 1.1 * elapsed:
        raise Differs(f"the kernel took {times}")
    return times
