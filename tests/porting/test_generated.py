"""Seeded kernels, ported and held against their originals. NBGPU_TEST_SEEDS=N tries more of them."""

import os

import numpy as np
import pytest

import nbgpu
from tests.porting import fuzz, generated
from tests.support import pocl

SEEDS = [
    pytest.param(seed, marks=[pytest.mark.sweep] * (seed > 2))
    for seed in range(int(os.environ.get("NBGPU_TEST_SEEDS", 8)))
]
X = np.random.default_rng(3).integers(0, 2**32, 128, np.uint32)


def result(module):
    out = np.zeros(256, np.uint32)
    module["k"][2, 128](X, out)
    return out


def on_pocl(source):
    out = np.zeros(256, np.uint32)
    pocl.run(source, (2, 128), [X.copy(), out])
    return out


@pytest.mark.parametrize("seed", SEEDS)
def test_divergent_cuda_as_opencl(seed):
    source = generated.kernel("cuda", seed)
    wanted = result(nbgpu.compile(source, "cuda", timeout=60))
    assert len(set(wanted)) > 100
    np.testing.assert_array_equal(result(nbgpu.port(source, "opencl").compile(timeout=60)), wanted)


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_divergent_cuda_as_hip_and_back(seed):
    source = generated.kernel("cuda", seed)
    there = nbgpu.port(source, "hip").compile(timeout=60)
    wanted = result(nbgpu.compile(source, "cuda", timeout=60))
    np.testing.assert_array_equal(result(there), wanted)
    np.testing.assert_array_equal(result(nbgpu.port(there, "cuda").compile(timeout=60)), wanted)


@pytest.mark.parametrize("seed", SEEDS)
def test_opencl_vectors(seed):
    source = generated.kernel("opencl", seed)
    ported = nbgpu.port(source, ("cuda", "hip")[seed % 2]).compile()
    np.testing.assert_array_equal(result(ported), on_pocl(source))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("direction", ["cuda opencl", "cuda hip", "opencl cuda"])
@pytest.mark.sweep
def test_the_language(direction, seed):
    found = fuzz.verdicts(*direction.split(), seed)
    assert list(found.values()) == [("same", "")] * 10
