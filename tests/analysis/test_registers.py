"""Registers and occupancy, against the makers' compilers and NVIDIA's own calculator."""

import itertools
import re
import subprocess

import numpy as np
import pytest

import nbgpu
from nbgpu.analysis import cards, occupancy
from nbgpu.frontends.vendor import register_counts
from tests.support import vendors
from tests.support.helpers import kernel, require

HOLDING = """extern "C" __global__ void BOUNDS k(float* x, int n) {
    float held[COUNT];
    _Pragma("unroll") for (int j = 0; j < COUNT; ++j) held[j] = x[threadIdx.x + 1024 * j];
    _Pragma("unroll 1") for (int round = 0; round < n; ++round)
        _Pragma("unroll") for (int j = 0; j < COUNT; ++j) held[j] = held[j] * held[(j + 1) % COUNT] + 1;
    _Pragma("unroll") for (int j = 0; j < COUNT; ++j) x[threadIdx.x + 1024 * j] = held[j];
}"""
ARGS = np.zeros(1024 * 320, np.float32), 8


def holding(count, bounds=""):
    return HOLDING.replace("COUNT", str(count)).replace("BOUNDS", bounds)


@pytest.fixture
def no_nvrtc(monkeypatch):
    monkeypatch.setattr(register_counts, "_find_nvrtc", lambda: None)


def test_a_block_that_needs_too_many_registers_is_told_and_the_remedy_works(no_nvrtc):
    launch = kernel(holding(100))[1, 1024]
    for said in (launch.profile(*ARGS).advice[0], launch.forecast(*ARGS).notes[0]):
        assert re.search(r"needs about 1\d\d registers, .* has 64 for each of 1024 .*`__launch_bounds__\(1024\)`", said)
    bounded = kernel(holding(100, "__launch_bounds__(1024)"))[1, 1024].forecast(*ARGS)
    assert (bounded.registers, bounded.registers_from, bounded.limit) == (64, "estimated", "local memory")
    assert "refused" not in repr(bounded)
    roomy = kernel(holding(100))[4, 256].forecast(*ARGS)
    assert (roomy.occupancy, roomy.occupancy_limit, roomy.spilled_bytes) == (0.25, "registers", 0)


def test_amds_compilers_spill_unless_the_block_is_stated():
    plain, stated = (
        kernel(holding(130, bounds), "hip")[4, 256].forecast(*ARGS, gpu="MI210")
        for bounds in ("", "__launch_bounds__(256)")
    )
    assert (plain.registers, plain.spilled_bytes > 0, "`__launch_bounds__(256)`" in plain.advice[-1]) == (
        128,
        True,
        True,
    )
    assert (stated.spilled_bytes, stated.seconds < plain.seconds) == (0, True)


@pytest.mark.vendor
@pytest.mark.parametrize("count", [24, 100, 300])
def test_registers_against_the_makers_compilers(count, monkeypatch):
    source, launch = holding(count), kernel(holding(count))[1, 64]
    log = vendors.run_compiler("cuda", source, ["-arch=sm_80", "--ptxas-options=-v"]).log
    theirs, spilled = int(re.search(r"Used (\d+) reg", log)[1]), int(re.search(r"(\d+) bytes stack", log)[1])
    with monkeypatch.context() as patch:
        patch.setattr(register_counts, "_find_nvrtc", lambda: None)
        estimated = launch.forecast(*ARGS)
    assert (estimated.registers, bool(estimated.spilled_bytes)) == (pytest.approx(theirs, rel=0.3), bool(spilled))
    monkeypatch.setenv("CUDA_PATH", str(vendors.CUDA / "nvidia/cu13"))
    counted = launch.forecast(*ARGS)
    assert (counted.registers, counted.spilled_bytes, counted.registers_from) == (theirs, spilled, "NVRTC 13")
    if theirs > 64:
        with pytest.raises(nbgpu.LaunchError, match=f"NVRTC 13 gives a thread {theirs} registers"):
            launch.kernel[1, 1024].forecast(*ARGS)
    log = vendors.run_compiler(
        "hip", source, ["--offload-arch=gfx90a", "-O3", "-Rpass-analysis=kernel-resource-usage"]
    ).log
    on_amd = launch.forecast(*ARGS, gpu="MI210")
    # ROCm's LLVM is another version, which keeps fewer of the addresses.
    assert 1 <= on_amd.registers / int(re.search(r" VGPRs: (\d+)", log)[1]) <= 1.5
    assert bool(on_amd.spilled_bytes) == bool(int(re.search(r"VGPRs Spill: (\d+)", log)[1]))


CALCULATOR = """#include <cstdio>
#include <cuda_occupancy.h>
int main() {
    cudaOccDeviceProp card;
    cudaOccFuncAttributes kernel;
    cudaOccDeviceState state;
    cudaOccResult result;
    card.warpSize = 32, card.numSms = 1, card.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024;
    card.regsPerBlock = card.regsPerMultiprocessor = 65536, card.sharedMemPerBlock = 49152;
    for (int threads; scanf("%d %d %d %zu %zu %d %d %zu", &card.computeMajor, &card.computeMinor,
                            &card.maxThreadsPerMultiprocessor, &card.sharedMemPerMultiprocessor,
                            &card.reservedSharedMemPerBlock, &threads, &kernel.numRegs, &kernel.sharedSizeBytes) == 8;)
        printf("%d\\n", cudaOccMaxActiveBlocksPerMultiprocessor(&result, &card, &kernel, &state, threads, 0)
                           ? -1 : result.activeBlocksPerMultiprocessor);
}"""


@pytest.mark.vendor
def test_occupancy_against_nvidias_calculator(tmp_path):
    headers = vendors.CUDA / "nvidia/cu13/include"
    require((headers / "cuda_occupancy.h").exists(), "cuda_occupancy.h (run `make .vendors`)")
    subprocess.run(
        ["g++", f"-I{headers}", "-x", "c++", "-", "-o", tmp_path / "a"], input=CALCULATOR, text=True, check=True
    )
    families = [cards.CARDS[name].family for name in ("V100", "T4", "A100", "A40", "L4", "H100")]
    sizes = 0, 3000, 4868, 20000, 49152  # On a T4, the third would fit once more in steps of 128 bytes than of 256.
    cases = list(itertools.product(families, (20, 96, 256, 608, 1024), (16, 33, 72, 168, 255), sizes))
    rows = [
        (*divmod(own.level, 10), own.resident_threads, own.resident_shared, own.reserved_shared, *rest)
        for own, *rest in ((family.architecture, *rest) for family, *rest in cases)
    ]
    given = "\n".join(" ".join(map(str, row)) for row in rows)
    theirs = subprocess.run([tmp_path / "a"], input=given, text=True, capture_output=True, check=True).stdout.split()
    ours = [occupancy.residence(family, threads, shared, each).blocks for family, threads, each, shared in cases]
    assert ours == list(map(int, theirs))
