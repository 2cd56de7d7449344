"""The course's exercises, in its order. Each has the name of its kernel; the lessons have the tasks and solutions."""

from __future__ import annotations

from typing import Any

import numpy as np

from nbgpu.api.kernel import Kernel
from nbgpu.learn.grading import Exercise
from nbgpu.programs import entry

_IMAGES = [(70, 45), (17, 33), (1, 1)]
"""Width and height."""


def _noise(rng: np.random.Generator, *shape: int) -> Any:
    """Also for results, so that an element which is never written shows."""
    return rng.uniform(-2, 2, shape).astype(np.float32)


def _vectors(rng: np.random.Generator, n: int) -> dict[str, Any]:
    return {"x": _noise(rng, n), "y": _noise(rng, n), "n": n}


def _images(rng: np.random.Generator, size: tuple[int, int]) -> dict[str, Any]:
    width, height = size
    return {"image": _noise(rng, height, width), "out": _noise(rng, height, width), "width": width, "height": height}


square = Exercise(_vectors, lambda x, y, n: {"y": x * x})

mirror = Exercise(_images, lambda image, **_: {"out": image[:, ::-1]}, sizes=_IMAGES)

halve = Exercise(_vectors, lambda x, y, n: {"y": x / 2}, launch=lambda kernel, n: kernel[3, 64])


def _is_coalesced(kernel: Kernel) -> str | None:
    profile = kernel.over(128, 128, block=(32, 8)).profile(*_images(np.random.default_rng(), (128, 128)).values())
    each = profile.global_sectors / profile.global_requests
    advice = "Give neighbouring threads, which differ in `threadIdx.x`, neighbouring elements."
    return f"The results are right, but a request touches {each:.3g} sectors where 4 would do. {advice}" * (each > 4)


brighten = Exercise(
    _images,
    lambda image, **_: {"out": image * 1.5},
    launch=lambda kernel, size: kernel.over(max(size), max(size), block=(32, 8), exact=False),
    sizes=_IMAGES,
    rule=_is_coalesced,
)


def _has_no_conflicts(kernel: Kernel) -> str | None:
    profile = kernel.over(64, 64, block=(32, 32)).profile(*_images(np.random.default_rng(), (64, 64)).values())
    if profile.global_sectors > 4 * profile.global_requests:
        return "The results are right, but global memory is not read and written along its rows. Go through the tile."
    conflicts = profile.bank_conflicts
    return f"The results are right, but there are {conflicts} bank conflicts. See `.profile()`." * bool(conflicts)


transpose = Exercise(
    lambda rng, size: _images(rng, size) | {"out": _noise(rng, *size)},
    lambda image, **_: {"out": image.T},
    launch=lambda kernel, size: kernel.over(size[0], size[1], block=(32, 32), exact=False),
    sizes=_IMAGES,
    rule=_has_no_conflicts,
)


def _program_works(kernel: Kernel) -> str | None:
    import contextlib
    import io

    with contextlib.redirect_stdout(io.StringIO()):
        run = entry.run(kernel.module.source, lang="hip", device="cpu:wave64", check=True, timeout=10)
    if not run.launches or run.stdout.split() != ["0", "0", "0.5", "1", "1"]:
        return f"The kernel is right, but the program prints {run.stdout.strip()!r}, and should print '0 0 0.5 1 1'."
    return None


clamp01 = Exercise(
    lambda rng, n: {"x": _noise(rng, n) + 3 * (n == 1), "n": n},
    lambda x, n: {"x": x.clip(0, 1)},
    language="hip",
    rule=_program_works,
)

count_positive = Exercise(
    lambda rng, n: {"x": _noise(rng, n), "count": np.zeros(1, np.int32), "n": n},
    lambda x, count, n: {"count": np.sum(x > 0)},
)

lengths = Exercise(
    lambda rng, n: {"points": _noise(rng, n, 3), "out": _noise(rng, n), "n": n},
    lambda points, **_: {"out": np.linalg.norm(points, axis=1)},
    launch=lambda kernel, n: kernel.over(n, block=64, exact=False),
    language="opencl",
)

block_max = Exercise(
    lambda rng, size: {"x": _noise(rng, size[0]) - 3, "out": _noise(rng, -(-size[0] // size[1])), "n": size[0]},
    lambda x, out, n: {"out": np.maximum.reduceat(x, np.arange(out.size) * _block_of(n))},
    launch=lambda kernel, size: kernel.over(size[0], block=size[1], shared_bytes=4 * size[1]),
    sizes=[(1000, 128), (3000, 1024), (33, 32)],
    language="cuda",
)


def _block_of(n: int) -> int:
    return int(dict(block_max.sizes)[n])


def _rows_with_a_large_start(rng: np.random.Generator, rows: int) -> dict[str, Any]:
    x = rng.random((rows, rng.integers(1900, 2100)), np.float32)
    x[:, 0] += 2**24
    return {"x": x, "sums": _noise(rng, rows), "rows": rows, "columns": x.shape[1]}


def _has_no_doubles(kernel: Kernel) -> str | None:
    profile = kernel.over(1).profile(*_rows_with_a_large_start(np.random.default_rng(), 1).values())
    where = next((f"Line {number}" for number, line in profile.lines.items() if line.double_flops), "A header")
    why = f"{where} computes in it. A literal such as `0.0` is a `double`, and `0.0f` a `float`."
    return f"The results are right, but the task is to get them without `double`. {why}" * bool(profile.double_flops)


row_sums = Exercise(
    _rows_with_a_large_start,
    lambda x, **_: {"sums": x.sum(axis=1, dtype=np.float64)},
    sizes=(33, 1),
    warp_sizes=(32,),
    rtol=3e-7,
    atol=0,
    rule=_has_no_doubles,
)


def _words(rng: np.random.Generator, n: int) -> dict[str, Any]:
    x = rng.integers(0, 2**32, n, np.uint32) >> rng.integers(0, 32, n, np.uint32)
    x[:3] = [0, 2**32 - 1, 2**25 - 1][:n]
    return {"x": x, "out": np.full(n, 99, np.int32), "n": n}


def _is_portable(kernel: Kernel) -> str | None:
    has_assembly = kernel.module._unit.mentions(r"\b(__)?asm(__)?\b")
    return "The results are right, but only NVIDIA's GPUs run PTX. Write it with no `asm`." * has_assembly


highest_bit = Exercise(_words, lambda x, **_: {"out": [int(word).bit_length() - 1 for word in x]}, rule=_is_portable)


def _diffused(image: Any, **_: Any) -> dict[str, Any]:
    around = sum(np.roll(image, step, axis) for step in (1, -1) for axis in (0, 1))
    return {"out": image + 0.2 * (around - 4 * image)}


diffuse = Exercise(
    _images,
    _diffused,
    launch=lambda kernel, size: kernel.over(size[0], size[1], block=(16, 16), exact=False),
    sizes=_IMAGES,
    language="opencl",
)


def _layer(rng: np.random.Generator, size: tuple[int, int, int]) -> dict[str, Any]:
    rows, inputs, outputs = size
    x, weights = (_noise(rng, count, inputs).astype(np.float16) for count in (rows, outputs))
    return {"x": x, "weights": weights, "y": _noise(rng, rows, outputs), "inputs": inputs, "outputs": outputs}


def _uses_tensor_cores(kernel: Kernel) -> str | None:
    profile = kernel[1, 32].profile(*_layer(np.random.default_rng(), (16, 16, 16)).values())
    return "The results are right, but no tensor core worked them out. Use `mma_sync`." * (not profile.tensor_flops)


layer = Exercise(
    _layer,
    lambda x, weights, **_: {"y": np.maximum(x.astype(np.float64) @ weights.T, 0)},
    launch=lambda kernel, size: kernel[(size[2] // 16, size[0] // 16), 32],
    sizes=[(32, 64, 48), (48, 16, 32)],
    warp_sizes=[32],
    atol=1e-4,
    rule=_uses_tensor_cores,
)

total = Exercise(
    lambda rng, n: {"x": rng.integers(-99, 100, n).astype(np.float32), "sum": np.zeros(1, np.float32), "n": n},
    lambda x, sum, n: {"sum": x.sum(dtype=np.float64)},
    launch=lambda kernel, n: kernel[min(-(-n // 256), 512), 256],
    time_limit=40e-6,
    timed_size=1 << 22,
)

column_sums = Exercise(
    lambda rng, size: {"table": _noise(rng, *size), "sums": _noise(rng, size[1]), "rows": size[0], "columns": size[1]},
    lambda table, **_: {"sums": table.sum(axis=0, dtype=np.float64)},
    launch=lambda kernel, size: kernel[size[1], 32],
    sizes=[(40, 70), (100, 33), (1, 1)],
    atol=1e-4,
)
