"""The rows of grids.py on the engine, and those features' sources through NVIDIA's own compiler and calculator."""

import itertools
import subprocess

import pytest

import nbgpu
from nbgpu.frontends import architectures
from tests.conformance.grids import GRID_CASES
from tests.conformance.test_conformance import prepared, run_case
from tests.engine import test_child_kernels, test_grids
from tests.frontends import test_architectures
from tests.support import vendors

SOURCES = {case.name: case.source for case in GRID_CASES} | {
    "cooperative_launches": f"#include <stdio.h>\n#include <initializer_list>\n{test_grids.ROTATES}{test_grids.LAUNCHES}",
    "tiles": f"{test_grids.TILES}template __global__ void tiles<256>(const int*, int*, bool);",
    "family": f"#include <stdio.h>\n{test_child_kernels.FAMILY}",
    "sorts": f"{test_child_kernels.SORTS}void start(int* x) {{ sort<<<1, 1>>>(x, 2); }}",
    "opting_in": test_architectures.OPTS_IN,
}


@pytest.mark.parametrize("case", GRID_CASES, ids=str)
def test_device(case):
    run_case(case, "cpu")


@pytest.mark.vendor
@pytest.mark.parametrize("case", GRID_CASES, ids=str)
def test_on_64_lanes_without_bounds_and_under_the_checker(case):
    assert run_case(case, "cpu:wave64", bounds=False, lowering="lanes").lowering == "threads"
    run, _, _ = prepared(case, 32)
    assert nbgpu.compile(case.source)["k"][run.configuration].check(*run.args.values()).findings == []


@pytest.mark.vendor
@pytest.mark.parametrize("name", SOURCES)
def test_nvcc_compiles_it(name, tmp_path):
    (tmp_path / "k.cu").write_text(SOURCES[name])
    vendors.nvcc("-arch=sm_75", "-std=c++17", "-rdc=true", "-cubin", tmp_path / "k.cu", "-o", tmp_path / "k.cubin")


@pytest.mark.vendor
def test_nvcc_refuses_a_kernel_that_waits_for_its_children_and_a_reduction_before_sm_80(tmp_path):
    for source in ("__global__ void k() { cudaDeviceSynchronize(); }", test_architectures.REDUCES):
        (tmp_path / "k.cu").write_text(source)
        with pytest.raises(AssertionError, match=r"cudaDeviceSynchronize|__reduce_add_sync"):
            vendors.nvcc("-arch=sm_75", "-rdc=true", "-cubin", tmp_path / "k.cu", "-o", tmp_path / "k.cubin")


CALCULATOR = """
#include <stdio.h>
#include <cuda_occupancy.h>
int main() {
    cudaOccDeviceProp gpu;
    cudaOccFuncAttributes kernel;
    cudaOccDeviceState state;
    cudaOccResult result;
    gpu.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024, gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536;
    gpu.warpSize = 32, gpu.sharedMemPerBlock = 48 << 10, gpu.numSms = 1, kernel.numRegs = 16;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    for (int threads, shared; scanf("%d.%d %d %zu %zu %zu %d %d", &gpu.computeMajor, &gpu.computeMinor,
            &gpu.maxThreadsPerMultiprocessor, &gpu.sharedMemPerMultiprocessor, &gpu.sharedMemPerBlockOptin,
            &gpu.reservedSharedMemPerBlock, &threads, &shared) == 8;) {
        kernel.maxDynamicSharedSizeBytes = shared;
        int failed = cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, threads, shared);
        printf("%d\\n", failed ? -1 : result.activeBlocksPerMultiprocessor);
    }
}"""


@pytest.mark.vendor
def test_occupancy_is_that_of_nvidias_calculator(tmp_path):
    """It knows for itself how many blocks an architecture holds, and in what steps it hands out shared memory."""
    (tmp_path / "calculator.cpp").write_text(CALCULATOR)
    vendors.nvcc("--cudart=none", tmp_path / "calculator.cpp", "-o", tmp_path / "calculator")
    rows, ours = [], []
    for gpu in architectures.candidates(None, "cuda"):
        limits = f"{gpu.resident_threads} {gpu.resident_shared} {gpu.most_shared} {gpu.reserved_shared}"
        for threads, shared in itertools.product((1, 33, 96, 256, 1024), (*range(0, 40000, 777), gpu.most_shared)):
            rows.append(f"{gpu.level / 10} {limits} {threads} {shared}")
            ours.append(str(gpu.occupancy(threads, shared)))
    theirs = subprocess.run(tmp_path / "calculator", input="\n".join(rows), capture_output=True, text=True).stdout
    assert [row for row in zip(rows, ours, theirs.split(), strict=True) if row[1] != row[2]] == []
