"""An OpenCL device that says of itself what AMD's do: wavefronts of 64, and groups of at most 256."""

import numpy as np
import pyopencl
import pytest

import nbgpu
from nbgpu.backends.opencl import probe
from nbgpu.backends.vendor.device import VendorDevice
from tests.support import pocl
from tests.support.helpers import kernel, require

WARP_SUMS = """__global__ void k(const int* x, int* sums) {
    int sum = x[threadIdx.x];
    for (int step = warpSize / 2; step; step /= 2) sum += __shfl_xor_sync(0xffffffff, sum, step);
    if (threadIdx.x % warpSize == 0) sums[threadIdx.x / 32] = sum;
}"""


@pytest.fixture
def radeon():
    require(pocl.find_queue(), "PoCL")
    real = pocl.find_queue().device

    class Radeon:
        extensions = f"{real.extensions} cl_amd_device_attribute_query"
        wavefront_width_amd, max_work_group_size, type = 64, 256, pyopencl.device_type.GPU

        def __getattr__(self, name):
            return getattr(real, name)

    device = VendorDevice(probe._facts(list(probe.all_devices()).index(real), Radeon()), isolated=True)
    device.id = "radeon:0"
    nbgpu.register_device(device)
    yield device
    device.memory.rest()


def test_the_checker_and_the_device_agree_on_a_warp(radeon):
    k, x, sums = kernel(WARP_SUMS, device=radeon.id), np.arange(256, dtype=np.int32), np.zeros(8, np.int32)
    k[1, 256](x, sums)
    assert np.array_equal(sums, x.reshape(-1, radeon.warp_size).sum(1))
    report = k[1, 256].check(x, sums)
    assert (report.warp_size, report.findings) == (32, [])
    for run in (k[1, 512], k[1, 512].check):
        with pytest.raises(nbgpu.LaunchError, match="256"):
            run(np.tile(x, 2), np.tile(sums, 2))
