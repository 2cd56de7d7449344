"""Whole warps may each wait at a barrier of their own, as on a GPU, where the checker still tells of it."""

import numpy as np
import pytest

import nbgpu

SOURCE = """
__global__ void by_role(int* x, int split) {
    __shared__ int s[64];
    int i = threadIdx.x % 64;
    for (int step = 0; step < 3; ++step) {
        if (threadIdx.x < split) {
            s[i] = i + step;
            __syncthreads();
        } else {
            __syncthreads();
            x[i] += s[63 - i];
        }
        __syncthreads();
    }
}
__global__ void one_too_many(int* x, int split) {
    for (int step = 0; step < split / 32; ++step) {
        if (threadIdx.x < split) __syncthreads();
        x[threadIdx.x % 64] = step;
        __syncthreads();
    }
}"""


@pytest.mark.parametrize("lowering", ["threads", "lanes"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cpu:wave64", marks=pytest.mark.vendor)])
def test_warps_with_roles(lowering, device):
    module, x = nbgpu.compile(SOURCE, lowering=lowering, device=device), np.zeros(64, "i4")
    module["by_role"][1, 128](x, 64)
    assert x.tolist() == (3 * np.arange(63, -1, -1) + 3).tolist()
    for name, split in (("by_role", 48), ("one_too_many", 64)):
        with pytest.raises(nbgpu.KernelFault, match="different barriers"):
            module[name][1, 128](x, split)


def test_lanes_let_warps_part():
    k, x = nbgpu.compile(SOURCE.replace("< split) {", "< 64) {"), lowering="lanes")["by_role"], np.zeros(64, "i4")
    assert k[1, 128](x, 0).lowering == "lanes"
    assert x.tolist() == (3 * np.arange(63, -1, -1) + 3).tolist()


def test_the_checker_reports_it_and_opencl_faults():
    report = nbgpu.compile(SOURCE)["by_role"][1, 128].check(np.zeros(64, "i4"), 64)
    assert {finding.kind for finding in report.findings} == {"barrier-divergence"}
    source = "kernel void k() {\nif (get_local_id(0) < 64) barrier(1);\nelse barrier(1);\n}"
    with pytest.raises(nbgpu.KernelFault, match="different barriers"):
        nbgpu.compile(source)["k"][1, 128]()
