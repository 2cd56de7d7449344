"""Kernels that show what the manuals leave open. The last argument of each is kept, bit for bit."""

import numpy as np

from tests.conformance import nvidia, ptx_instructions
from tests.hardware import card

f32, i32, u8, u32, u64 = np.float32, np.int32, np.uint8, np.uint32, np.uint64

# fmt: off
WARPS = {
    "shuffle from a lane that has returned": "if (t >= 20) return; y[t] = __shfl_down_sync(0xffffffff, v, 8);",
    "shuffle from a lane outside the mask": "if (t % 32 < 16) y[t] = __shfl_down_sync(0xffff, v, 8);",
    "shuffle from beyond the block's end": "y[t] = __shfl_xor_sync(0xffffffff, v, 16);",
    "shuffle by 32 or more": "y[t] = __shfl_down_sync(0xffffffff, v, 33) + 1000 * __shfl_xor_sync(0xffffffff, v, 34);",
    "shuffle up by a negative count": "y[t] = __shfl_up_sync(0xffffffff, v, t - t - 1) + 1000 * __shfl_sync(0xffffffff, v, -30);",
    "shuffle across the ends of its parts": "y[t] = __shfl_xor_sync(0xffffffff, v, 8, 8);",
    "shuffle at a width that is no power of two": "y[t] = __shfl_sync(0xffffffff, v, 1, 12);",
    "ballot with lanes that have returned": "if (t % 3 == 0) return; y[t] = __ballot_sync(0xffffffff, 1) + __all_sync(0xffffffff, t % 3);",
    "ballot under part of a mask": "y[t] = __ballot_sync(t % 32 < 8 ? 0xff : 0xffffff00, 1);",
    "reduction with lanes that have returned": "if (t % 3 == 0) return; y[t] = __reduce_add_sync(0xffffffff, v);",
    "barrier's count with threads that have returned": "if (t >= 40) return; y[t] = __syncthreads_count(1) + 100 * __syncthreads_and(t < 40);",
    "whole warps at different barriers": "__shared__ int s[64]; if (t < 32) { s[t] = v; __syncthreads(); y[t] = s[32 + t % 16]; } else { s[t] = -v; __syncthreads(); y[t] = s[t - 32]; }",
    "order of a warp's atomics": "__shared__ int n; if (!t) n = 0; __syncthreads(); if (t < 32) y[t] = atomicAdd(&n, v) + 100000 * atomicExch(y + 63, t);",
    "a warp's stores to one place": "__shared__ int n; if (t < 32) n = v, y[1] = v; __syncthreads(); if (!t) y[0] = n;",
    "division by zero": "int zero = x[0] - 1; y[t] = t % 4 == 0 ? v / zero : t % 4 == 1 ? v % zero : t % 4 == 2 ? -v / zero : (unsigned)v / zero;",
    "atomic sums of denormals": """__shared__ float s[64]; s[t] = 0; float tiny = __int_as_float(v);
        if (t % 2) atomicAdd((float*)y + t, tiny); else atomicAdd(s + t, tiny), y[t] = __float_as_int(s[t]);""",
    "bits of a NaN": """float zero = x[0] - 1, given = __int_as_float(0xffc00000 + v);
        y[t] = __float_as_int(t % 4 == 0 ? zero / zero : t % 4 == 1 ? sqrtf(zero - v) : t % 4 == 2 ? given + v : (1 / zero) * zero);""",
}
PRODUCTS = {
    "f16": "m16n8k16.row.col.f32.f16.f16.f32", "f16 to f16": "m16n8k16.row.col.f16.f16.f16.f16", "bf16": "m16n8k16.row.col.f32.bf16.bf16.f32",
    "tf32": "m16n8k8.row.col.f32.tf32.tf32.f32", "f64": "m8n8k4.row.col.f64.f64.f64.f64", "e4m3": "m16n8k32.row.col.f32.e4m3.e4m3.f32",
}
FRAGMENTS = {
    "half": ("16, 16, 16", "32, 8, 16", "8, 32, 16"), "__nv_bfloat16": ("16, 16, 16", "32, 8, 16", "8, 32, 16"),
    "signed char": ("16, 16, 16", "32, 8, 16", "8, 32, 16"), "precision::tf32": ("16, 16, 8",), "double": ("8, 8, 4",),
    "experimental::precision::u4": ("8, 8, 32",), "experimental::precision::b1": ("8, 8, 128",),
}
SUMS = {
    "float": ("16, 16, 16", "32, 8, 16", "8, 32, 16", "16, 16, 8"), "half": ("16, 16, 16", "32, 8, 16", "8, 32, 16"),
    "int": ("16, 16, 16", "32, 8, 16", "8, 32, 16", "8, 8, 32", "8, 8, 128"), "double": ("8, 8, 4",),
}
# fmt: on
TRIES = 8
"""Of each product."""


def warps():
    for name, body in WARPS.items():
        source = f"__global__ void k(const int* x, int* y) {{ int t = threadIdx.x, v = x[t];\n{body} }}"
        yield card.Job(name, source, (1, 56), [np.arange(1, 65, dtype=i32), np.zeros(64, i32)])


def factors(name):
    """Matrices a, b and c for each try. Their magnitudes spread more and more."""
    shape, _, _, _, *types = PRODUCTS[name].split(".")
    (m, n, k), rng = map(int, shape[1:].replace("n", "k").split("k")), np.random.default_rng(5)
    for spread in range(TRIES):
        sizes = (m, k), (k, n), (m, n)
        values = [rng.normal(size=size) * 2.0 ** rng.integers(-spread, 1, size) for size in sizes]
        yield [matrix.astype(nvidia.TYPES[type]) for matrix, type in zip(values, types, strict=True)]


def sum_places(i):
    return nvidia.G + 8 * (i >= 2), 2 * nvidia.T + (i & 1)


def products():
    for name, instruction in PRODUCTS.items():
        shape, _, _, result, *types = instruction.split(".")
        x, places = (
            np.zeros((TRIES, 3, 32, 32), u8),
            (*nvidia.LAYOUTS.get((shape, nvidia.bits_of(types[0])), ()), sum_places),
        )
        for operands, matrices in zip(x, factors(name), strict=True):
            for to, matrix, place in zip(operands, matrices, places, strict=True):
                items = np.ascontiguousarray(matrix[place(np.arange(matrix.size // 32))]).view(u8)
                to[:, : items.shape[1]] = items
        counts = [(type, matrix.size // 32) for type, matrix in zip(types, matrices, strict=True)]
        source = nvidia.mma_source([(instruction, (result, counts[2][1]), *counts)] * TRIES)
        yield card.Job(f"products of {name}", source, (1, 32), [x.view(u64), np.zeros((TRIES, 32, 4), u64)])


def fragment_kinds():
    """The arguments of each kind of `fragment`, and what loads it."""
    for type, shapes in FRAGMENTS.items():
        bits = 4 if "u4" in type else 1 if "b1" in type else 0
        stored = "void" if bits else type.replace("precision::tf32", "float")
        for shape in shapes:
            for use, layouts in {"matrix_a": ("row", "col"), "matrix_b": ("col", "row")}.items():
                for layout in layouts[: 1 if bits else 2]:
                    step = 2048 // bits if bits else f"256 / sizeof({stored})"
                    yield f"{use}, {shape}, {type}, {layout}_major", f"(const {stored}*)x, {step}"
    for type, shapes in SUMS.items():
        for shape in shapes:
            yield f"accumulator, {shape}, {type}", f"(const {type}*)x, 256 / sizeof({type}), mem_row_major"


def fragments():
    """Each lane leaves its fragment's bytes, and then its two counts."""
    source = """#include <mma.h>
    using namespace nvcuda::wmma;
    template <class F> __device__ void show(const F& f, unsigned char* y) {
        y += 36 * threadIdx.x;
        memcpy(y, (const void*)f.x, sizeof f.x);
        y[32] = f.num_elements, y[33] = f.num_storage_elements;
    }
    __global__ void k(const unsigned char* x, unsigned char* y) {\n"""
    kinds = list(fragment_kinds())
    for number, (kind, load) in enumerate(kinds):
        source += f"{{ fragment<{kind}> f; load_matrix_sync(f, {load}); show(f, y + {number} * 32 * 36); }}\n"
    x = np.random.default_rng(1).integers(0, 256, (32, 256), u8)
    return card.Job("fragments", source + "}", (1, 32), [x, np.zeros((len(kinds), 32, 36), u8)])


def instructions():
    for family, rows in ptx_instructions.FAMILIES.items():
        yield card.Job(f"PTX {family}", ptx_instructions.source(rows), (1, 128), ptx_instructions.arguments(rows))


def jobs():
    return [*warps(), *products(), fragments(), *instructions()]


def record(keep):
    listed, rows, arrays = jobs(), [], {}
    for job, result in zip(listed, card.run(listed)[0], strict=True):
        rows.append(dict(name=job.name, digest=job.digest, error=result.get("error")))
        if "buffers" in result:
            arrays[job.name] = np.frombuffer(result["buffers"][-1], job.args[-1].dtype).reshape(job.args[-1].shape)
    return rows, arrays
