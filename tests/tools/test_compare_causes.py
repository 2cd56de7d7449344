"""What sets `compare`'s launches apart, and its advice, which each test follows as it is worded."""

import re

import numpy as np
import pytest

import nbgpu
from tests.support.cells import card
from tests.support.helpers import kernel

SOURCE = """#ifndef SCALE
#define SCALE 1
#endif
__constant__ float bias[2];
__device__ int last;
__global__ void flip(const float* x, float* y, int n) {
    extern __shared__ float tile[];
    int i = blockIdx.x * 256 + threadIdx.x;
    tile[threadIdx.x] = i < n ? x[i] : 0;
    __syncthreads();
    if (i < n) y[i] = SCALE * tile[threadIdx.x ^ 1] + bias[1];
    if (i == 0) last = n;
}"""
LOCALS = """__kernel void pair(__local float* a, __global float* x, __local float* b) {
    int t = get_local_id(0);
    a[t] = x[get_global_id(0)], b[t] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = a[0] + b[0];
}"""


@pytest.fixture
def args():
    return np.arange(1000, dtype="f4"), np.zeros(1000, "f4"), 1000


def ported(shell, name, target):
    card(shell, f"%port {name} {target} --cell")
    shown = card(shell, shell.rl_next_input)
    assert f"{name}_{target} = {name}(" in shown["text/plain"]
    return shell.user_ns[name], shell.user_ns[f"{name}_{target}"]


def test_a_port_in_a_cell_takes_its_originals_arguments_and_blocks(shell, args):
    card(shell, f"%%kernel\n{SOURCE}")
    flip, port = ported(shell, "flip", "opencl")
    flip.module.symbols["bias"] = [0, 5]
    result = nbgpu.compare([flip.over(1000, shared_bytes=1024), port.over(1000, shared_bytes=1024)], *args)
    assert result, result
    assert [row[:3] for row in result.rows[2:]] == [
        ("2. flip_opencl (OpenCL C) on cpu", "cpu", name) for name in ("y", "last")
    ]
    wanted = {"y": args[0][np.arange(1000) ^ 1] + 5, "last": 1000}
    assert nbgpu.compare([port[4, 256], flip[4, 256, 1024]], *args, expected=wanted)

    result = nbgpu.compare([flip[4, 256, 1024], port.over(1000, exact=True)], *args)
    [note] = result.notes
    assert "with [4, 250]: the cause is the block: it differs with 250, and agrees with launch 1's 256" in note
    remedy = eval(re.search(r"launch it as `(.*?)`", note)[1])
    assert nbgpu.compare([flip[4, 256, 1024], port[tuple(remedy)]], *args)


def test_a_port_from_opencl_does_too(shell, args):
    card(shell, f"%%kernel\n{LOCALS}")
    pair, port = ported(shell, "pair", "cuda")
    wanted = {"x": np.arange(1000) // 250 * 250 + 1}
    assert nbgpu.compare(
        [pair.over(1000), port.over(1000)], nbgpu.local(1000), args[0], nbgpu.local(1000), expected=wanted
    )


def test_a_launch_is_named_by_what_sets_it_apart_and_stays_out_of_the_history(args):
    flip = kernel(SOURCE)
    launches = [
        flip[4, 256, 1024],
        flip.options(defines={"SCALE": 2}, fma=False)[(4, 1), 256, 1024],
        flip[3, 256, 1024],
    ]
    result = nbgpu.compare(launches, *args)
    details = [row.launch.partition(" with ")[2] for row in result.rows if row.argument == "y"]
    assert details == ["[4, 256, 1024]", "[4, 256, 1024] -D SCALE=2 --no-fma", "[3, 256, 1024]"]
    assert ["the cause is the grid" in note for note in result.notes] == [False, True]
    assert not nbgpu.history().launches
    with pytest.raises(AssertionError, match="the cause is the grid"):
        exec("assert result", {"result": result})


def test_atol_is_advised_only_for_what_rounding_leaves_of_zero():
    k = kernel("__global__ void k(const float* x, float* sum) { *sum = x[0] + x[1] + x[2]; }")

    def compared(x, **options):
        return nbgpu.compare([k[1, 1]], np.float32(x), np.ones(1, "f4"), expected={"sum": 0}, **options)

    [note] = compared([0.1, 0.6, -0.7]).notes
    assert compared([0.1, 0.6, -0.7], atol=float(re.search(r"`atol=(.*?)`", note)[1]))
    assert "atol" not in compared([0.1, 0.6, -0.699]).notes[0]
