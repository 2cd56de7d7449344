"""`nbgpu.tune`: the best variant wins, and a wrong one never does."""

import numpy as np
import pytest

import nbgpu
from nbgpu.tools.tuning import search
from tests.support.helpers import kernel

N = 4096
# Each element is doubled, after ROUNDS of work that changes nothing. Some values of FAULT are quick and wrong.
DOUBLING = """#ifndef ROUNDS
#define ROUNDS 1
#endif
#if FAULT == 1
#error no such variant
#endif
__global__ void k(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float v = x[i];
    for (int j = 0; j < ROUNDS * (FAULT == 0); ++j) v = sqrtf(v * v);
    y[i + (FAULT == 2)] = FAULT == 3 && i == 7 ? 0 : 2 * v;
}"""


def blocks_of_64(kernel, **_):
    return kernel[N // 64, 64]


@pytest.fixture
def k():
    return kernel(DOUBLING, defines={"FAULT": 0})


@pytest.fixture
def args():
    return np.arange(N, dtype=np.float32), np.zeros(N, np.float32), N


@pytest.mark.parametrize("gpu", [None, "T4", "MI210"])
def test_a_variant_that_fails_or_differs_is_listed_and_never_wins(gpu, k, args):
    tuned = nbgpu.tune(
        k, {"ROUNDS": [100], "FAULT": [1, 2, 3, 0]}, blocks_of_64, *args, expected={"y": 2 * args[0]}, gpu=gpu
    )
    assert tuned.best == {"ROUNDS": 100, "FAULT": 0}
    reasons = ["CompileError: no such variant (line 5)", "wrote past the end", "`y[7]` is 0.0, and not 14.0", ""]
    assert [
        (reason in row["reason"], row["ok"], row["seconds"] is None)
        for reason, row in zip(reasons, tuned.rows, strict=True)
    ] == [
        *[(True, False, True)] * 3,
        (True, True, False),
    ]
    assert not args[1].any()
    tuned.kernel[N // 64, 64](*args)
    assert (args[1] == 2 * args[0]).all()
    for shown in (" ".join(repr(tuned).split()), tuned._repr_html_()):
        assert ("an estimate from a model" if gpu else "no forecast of a GPU") in shown
        assert "no such variant" in shown
    assert tuned.plot().png.startswith(b"\x89PNG")


def test_macros_and_geometry_are_ranked_by_their_forecasts(k, args):
    def launch(kernel, ROUNDS, BLOCK):
        return kernel[N // int(BLOCK), BLOCK] if ROUNDS + BLOCK != 201 else None

    tuned = nbgpu.tune(k, {"ROUNDS": (400, 200), "BLOCK": np.array([1, 64, 1024, 0])}, launch, *args, gpu="T4")
    assert tuned.best == {"ROUNDS": 200, "BLOCK": 64}
    assert (
        tuned.seconds == k.options(defines={"FAULT": 0, "ROUNDS": 200})[N // 64, 64].forecast(*args, gpu="T4").seconds
    )
    assert [row["BLOCK"] for row in tuned.rows] == [1, 64, 1024, 0] * 2
    assert (tuned.rows[4]["reason"], "ZeroDivisionError" in tuned.rows[3]["reason"]) == ("left out", True)


def test_on_a_device_the_shortest_time_wins(k, args, monkeypatch):
    monkeypatch.setattr(
        search.Judge, "time", lambda _, outcome: abs(int(outcome.launcher.kernel._options.defines["ROUNDS"]) - 3) + 1
    )
    assert nbgpu.tune(k, {"ROUNDS": range(1, 5)}, blocks_of_64, *args).best == {"ROUNDS": 3}


def test_with_nothing_expected_the_first_that_runs_is_the_measure(k, args):
    tuned = nbgpu.tune(k, {"FAULT": [1, 0, 3]}, blocks_of_64, *args)
    assert (tuned.best, "differs from the first" in tuned.rows[2]["reason"]) == ({"FAULT": 0}, True)
    assert "Give `expected=`" in tuned.notes[0]
    nothing = nbgpu.tune(k, {"FAULT": [1, 2]}, blocks_of_64, *args)
    assert (nothing.best, nothing.kernel, "no variant is right" in repr(nothing)) == (None, None, True)
    assert (
        "none could be found wrong" in nbgpu.tune(k, {"FAULT": [0]}, blocks_of_64, args[1], args[1].copy(), N).notes[0]
    )


def test_a_checked_kernel_loses_by_a_race():
    source = "__global__ void k(int* x) { if (RACE || threadIdx.x == 0) x[0] += x[1]; }"
    tuned = nbgpu.tune(
        kernel(source, check=True, defines={"RACE": 0}), {"RACE": [0, 1]}, lambda k, RACE: k[1, 64], np.int32([0, 1])
    )
    assert "race" in tuned.rows[1]["reason"]


@pytest.mark.parametrize("how", ["budget", "interrupt"])
def test_stopping_keeps_what_was_found(how, k, args, monkeypatch):
    real, batches = search.Search.try_batch, []

    def try_batch(self, batch):
        if batches:
            raise KeyboardInterrupt
        real(self, batch)
        batches.append(batch)
        self.deadline *= how == "interrupt"

    monkeypatch.setattr(search.Search, "try_batch", try_batch)
    tuned = nbgpu.tune(k, {"ROUNDS": range(1, 1000)}, blocks_of_64, *args, budget=1000)
    assert (len(tuned.rows), tuned.best in batches[0], tuned.total) == (len(batches[0]), True, 999)
    assert how in tuned.notes[0]


def test_an_endless_variant_ends_with_the_budget():
    k = kernel("__global__ void k(volatile int* x) { while (x[0] == WAIT) {} }", defines={"WAIT": 1})
    tuned = nbgpu.tune(k, {"WAIT": [0]}, lambda k, WAIT: k[1, 1], np.zeros(1, np.int32), budget=0.1)
    assert "KernelTimeout" in tuned.rows[0]["reason"]


def test_other_languages_and_variables():
    opencl = kernel(
        "kernel void k(global int* x) { x[get_global_id(0)] = get_local_size(0) / BLOCK; }", defines={"BLOCK": 1}
    )
    python = kernel(
        "from numba import cuda\n@cuda.jit\ndef k(x):\n    x[cuda.grid(1)] = cuda.blockDim.x // BLOCK",
        defines={"BLOCK": 1},
    )
    module = nbgpu.compile(
        "__device__ int one;\n__global__ void k(int* x) { x[blockIdx.x * blockDim.x + threadIdx.x] = one; }"
    )
    module.symbols["one"] = 1
    for each in (opencl, python, module["k"]):
        tuned = nbgpu.tune(
            each,
            {"BLOCK": [32, 64]},
            lambda k, BLOCK: k[N // BLOCK, BLOCK],
            np.zeros(N, np.int32),
            expected={"x": 1},
            gpu="L4",
        )
        assert [row["reason"] for row in tuned.rows] == ["", ""]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(kernel="k"), "wants a kernel"),
        (dict(choices={}), "wants a dict"),
        (dict(choices={"ROUNDS": 3}), "wants a list"),
        (dict(choices={"a b": [1]}), "not a name"),
        (dict(launch=lambda kernel: kernel[1, 1]), "ROUNDS by name"),
        (dict(launch=lambda kernel, ROUNDS: kernel), "gave a Kernel"),
        (dict(budget=0), "above zero"),
        (dict(gpu="Voodoo"), "no model"),
        (dict(expected={"z": 0}), "no array argument"),
        (dict(kernel="#define ROUNDS 7\n" + DOUBLING), "defines `ROUNDS` itself"),
    ],
)
def test_mistakes(changes, message, k, args):
    given = dict(kernel=k, choices={"ROUNDS": [1]}, launch=blocks_of_64) | changes
    if "#define" in str(given["kernel"]):
        given["kernel"] = kernel(given["kernel"], defines={"FAULT": 0})
    with pytest.raises(nbgpu.ArgumentError, match=message):
        nbgpu.tune(given.pop("kernel"), given.pop("choices"), given.pop("launch"), *args, **given)
