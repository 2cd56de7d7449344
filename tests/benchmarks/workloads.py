"""The kernels in kernels/, each with its launch and its arguments."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

f32, i32 = np.float32, np.int32
N, TILE = 1 << 22, (16, 16)
rng = np.random.default_rng(0)


class Workload(NamedTuple):
    name: str
    file: str
    threads: tuple
    block: tuple
    args: tuple
    flops: float = 0
    """As the source writes them, if they matter more than the bytes."""
    chaotic: bool = False
    """A few results may differ by any amount, since the two compilers may fuse different multiplications."""

    @property
    def source(self):
        return (Path(__file__).parent / "kernels" / f"{self.file}.cl").read_text()

    @property
    def bytes(self):
        """Each array once."""
        return sum(argument.nbytes for argument in self.args if isinstance(argument, np.ndarray))

    @property
    def configuration(self):
        return tuple(count // size for count, size in zip(self.threads, self.block, strict=True)), self.block


def floats(*shape):
    return rng.random(shape, f32)


def zeros(*shape, dtype=f32):
    return np.zeros(shape, dtype)


def integers(end, *shape, dtype=i32):
    return rng.integers(0, end, shape, dtype)


def sparse_rows(rows):
    starts = np.concatenate([[0], np.cumsum(rng.integers(4, 29, rows))]).astype(i32)
    return starts, integers(rows, starts[-1]), floats(starts[-1]), floats(rows), zeros(rows), i32(rows)


def courses():
    yield Workload("saxpy, 4M", "saxpy", (N,), (256,), (f32(2), floats(N), floats(N), i32(N)))
    for name, file, threads, block in (
        ("naive matmul", "naive_matmul", (512, 512), TILE),
        ("tiled matmul", "tiled_matmul", (512, 512), TILE),
        ("matmul, 4 x 4 a thread", "coarse_matmul", (128, 128), TILE),
        ("matmul, 8 x 8 a thread", "register_matmul", (512, 8), (64, 1)),
    ):
        args = floats(512, 512), floats(512, 512), zeros(512, 512), i32(512)
        yield Workload(f"{name}, 512 x 512", file, threads, block, args, 2 * 512**3)
    yield Workload("reduction, 4M", "reduction", (N,), (256,), (floats(N), zeros(N // 256), i32(N)))
    yield Workload("scan, 4M", "scan", (N,), (256,), (integers(99, N), zeros(N, dtype=i32)))
    yield Workload("tree scan, 4M", "tree_scan", (N // 2,), (256,), (integers(99, N), zeros(N, dtype=i32)))
    image, side = (floats(2048, 2048), zeros(2048, 2048), i32(2048)), (2048, 2048)
    yield Workload("stencil, 2048 x 2048", "stencil", side, TILE, image)
    yield Workload(
        "5 x 5 convolution, 2048 x 2048", "convolution", side, TILE, (image[0], floats(25), *image[1:]), 50 * N
    )
    yield Workload("transpose, 2048 x 2048", "transpose", side, TILE, image)
    args = integers(256, N, dtype=np.uint8), zeros(256, dtype=i32), i32(N)
    yield Workload("histogram, 4M", "histogram", (1 << 16,), (256,), args)
    args = zeros(1024, 1024, dtype=i32), i32(1024), i32(256)
    yield Workload("Mandelbrot, 1024 x 1024", "mandelbrot", (1024, 1024), TILE, args, 4e8, chaotic=True)
    yield Workload("n-body, 8192", "nbody", (8192,), (128,), (floats(8192, 4), zeros(8192, 4), i32(8192)), 20 * 8192**2)
    args = 5 + 25 * floats(N), 1 + 99 * floats(N), 0.25 + 10 * floats(N), zeros(N), zeros(N), f32(0.02), f32(0.3)
    yield Workload("Black-Scholes, 4M", "black_scholes", (N,), (256,), args)
    yield Workload("sparse mat-vec, CSR, 4M entries", "sparse", (1 << 18,), (256,), sparse_rows(1 << 18))
    columns = np.where(floats(16, 1 << 18) < 0.9, (np.arange(1 << 18) + integers(4096, 16, 1 << 18)) % (1 << 18), -1)
    args = columns.astype(i32), floats(N), floats(1 << 18), zeros(1 << 18), i32(16), i32(1 << 18)
    yield Workload("sparse mat-vec, ELL, 4M entries", "ell", (1 << 18,), (256,), args)
    args = np.sort(integers(1 << 30, 1 << 16)), integers(1 << 30, 1 << 20), zeros(1 << 20, dtype=i32)
    yield Workload("binary search, 1M in 64K", "search", (1 << 20,), (256,), (*args, i32(1 << 16), i32(1 << 20)))
    yield Workload("bitonic sort, 1M", "bitonic", (1 << 20,), (256,), (integers(N, 1 << 20), zeros(1 << 20, dtype=i32)))
    twiddles = np.exp(-2j * np.pi * np.arange(256) / 512).astype(np.complex64).view(f32)
    yield Workload("FFT, 2048 of 512", "fft", (1 << 19,), (256,), (floats(N // 2), twiddles, zeros(N // 2)), 45 << 20)
    yield Workload(
        "float4, 4M floats", "float4", (N // 4,), (256,), (floats(N), floats(N), zeros(N), f32(-1), i32(N // 4))
    )
    args = floats(4096, 1024), floats(1024), zeros(4096), i32(4096), i32(1024)
    yield Workload("a row a thread, 4096 x 1024", "row_each", (4096,), (128,), args)
    args = integers(256, 3 * N, dtype=np.uint8), zeros(N, dtype=np.uint8), i32(2048), i32(2048)
    yield Workload("RGB to grey, 2048 x 2048", "grey", side, TILE, args)
    args = *(integers(256, 4 * N, dtype=np.uint8) for _ in "ab"), zeros(4 * N, dtype=np.uint8)
    yield Workload("blending uchar4, 4M", "blend", (N,), (256,), args)
    yield Workload(
        "heat in doubles, 2048 x 2048", "heat", side, (32, 8), (rng.random(N), zeros(N, dtype=float), i32(2048))
    )
    args = floats(160, 160, 160), zeros(160, 160, 160), i32(160)
    yield Workload("3-D stencil, 160 a side", "stencil_3d", (160, 160, 160), (8, 8, 8), args)
    args = floats(2000, 2000), zeros(2000, 2000), i32(2000)
    yield Workload("blur in blocks of 10 x 10", "blur", (2000, 2000), (10, 10), args)
    yield Workload(
        "grid-stride product, 4M", "grid_stride", (1 << 15,), (256,), (floats(N), floats(N), zeros(N), i32(N))
    )
    yield Workload("Monte Carlo, 16M throws", "monte_carlo", (1 << 16,), (256,), (zeros(1 << 16, dtype=i32), i32(256)))


def machine_learning():
    yield Workload("softmax, 4096 x 1024", "softmax", (4096 * 128,), (128,), (floats(N), zeros(N), i32(1024)))
    args = floats(4096, 768), floats(768), floats(768), zeros(4096, 768), i32(768)
    yield Workload("layer norm, 4096 x 768", "layer_norm", (4096 * 128,), (128,), args)
    args = *(floats(8, 512, 32) for _ in "qkv"), zeros(8, 512, 32), i32(512)
    yield Workload("attention, 8 heads of 512", "attention", (512, 8), (64, 1), args, 8 * 512**2 * 160)
    args = floats(N), zeros(N), i32(512), i32(16), i32(64), i32(N)
    yield Workload("splitting heads by / and %, 4M", "split_heads", (N,), (256,), args)
    args = (4 * floats(N) - 2).astype(np.float16), zeros(N, dtype=np.float16), i32(N)
    yield Workload("GELU of halves, 4M", "half_gelu", (N,), (256,), args)
    args = *(floats(n).view(np.uint16)[1::2].copy() for n in (N, 768)), zeros(N, dtype=np.uint16), i32(768), i32(N)
    yield Workload("bias in bfloat16, 4M", "bfloat16", (N,), (256,), args)
    args = floats(16, 58, 58), floats(64, 16, 3, 3) - 0.5, zeros(64, 56, 56), i32(16), i32(58)
    yield Workload("convolution layer, 16 to 64", "conv_layer", (64 * 56 * 56,), (256,), args, 64 * 56 * 56 * 288)
    yield Workload("max pool, 2048 x 2048", "max_pool", (1024, 1024), TILE, (floats(N), zeros(N // 4), i32(1024)))
    args = floats(1 << 17, 8), floats(32, 8), zeros(1 << 17, dtype=i32), i32(32), i32(8)
    yield Workload("nearest of 32 centres, 128K", "nearest", (1 << 17,), (256,), args, 768 << 17, chaotic=True)


def workloads():
    yield from courses()
    yield from machine_learning()


def later():
    """These were written after the tuning, so they say more of a kernel that the engine has never seen."""
    half, side = 1 << 19, (2048, 2048)
    args = *(np.sort(integers(1 << 30, half)) for _ in "ab"), zeros(2 * half, dtype=i32), i32(half)
    yield Workload("merge by search, 1M", "later/merge", (2 * half,), (128,), args)
    yield Workload(
        "Walsh transform, 1024 of 1024", "later/walsh", (1 << 18,), (256,), (floats(N // 4), zeros(N // 4), i32(1024))
    )
    yield Workload(
        "particles in float4, 1M",
        "later/particles",
        (N // 4,),
        (128,),
        (floats(N), floats(N) - 0.5, zeros(N), f32(0.1)),
    )
    args = floats(512, 512), floats(512, 512), zeros(512, 512), i32(512)
    yield Workload("matmul, 8 x 1 a thread, 512 x 512", "later/column_matmul", (4096, 8), (512, 1), args, 2 * 512**3)
    args = floats(128, 56, 56), zeros(128, 9, 56, 56), i32(56), i32(128 * 9 * 56 * 56)
    yield Workload("im2col, 128 of 56 x 56", "later/im2col", (1 << 20,), (512,), args)
    yield Workload(
        "RMS norm, a row a thread",
        "later/row_norm",
        (4096,),
        (64,),
        (floats(4096, 768), floats(768), zeros(4096, 768), i32(768)),
    )
    args = integers(256, 2040, 2040, dtype=np.uint8), zeros(2040, 2040, dtype=np.uint8), i32(2040)
    yield Workload("Sobel on bytes, blocks of 12 x 12", "later/sobel", (2040, 2040), (12, 12), args)
    args = floats(N), floats(N).astype(np.float16), floats(N), floats(N), zeros(N), i32(N)
    yield Workload("Adam with half gradients, 4M", "later/adam", (N,), (512,), args)
    args = rng.random(4 * 64) + 0.1, zeros(512, 512, dtype=float), i32(64), i32(512)
    yield Workload("Coulomb map in doubles", "later/coulomb", (512, 512), (16, 8), args, 10 << 24)
    yield Workload("bilinear rotation, 2048 x 2048", "later/rotate", side, (32, 8), (floats(N), zeros(N), i32(2048)))
