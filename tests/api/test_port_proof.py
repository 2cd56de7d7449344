"""A kernel that runs through a port which nobody asked for is held against its original, once."""

import numpy as np
import pytest

import nbgpu
from nbgpu.backends.cpu.device import CpuDevice
from tests.support.helpers import SAXPY, kernel

BROADCAST = """__device__ int launches;
__global__ void k(int* x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = __shfl_sync(0xffffffff, x[i], 0);
    if (i == 0) launches++;
}"""


@pytest.fixture
def amd():
    """Takes only HIP, and has 64 lanes."""
    device = CpuDevice("amd:0", 64)
    device.spec = device.spec._replace(languages=("hip",))
    nbgpu.register_device(device)
    return device


def test_a_port_that_differs_gets_one_warning_and_the_arguments_see_one_launch(amd):
    k, x = kernel(BROADCAST, device=amd), np.arange(64 * 9, dtype="i4")
    with pytest.warns(nbgpu.KernelWarning, match=r"through a port to HIP.*`x\[\d+\]` is \d+, and should be") as caught:
        [k[9, 64](x) for _ in range(2)]
    assert [warning.filename for warning in caught] == [__file__]
    np.testing.assert_array_equal(x, np.arange(64 * 9) // 64 * 64)
    assert k.module.symbols["launches"] == 2
    assert [event.device for event in nbgpu.history() if event.kind == "launch"] == ["amd:0"] * 2


def test_it_is_silent_on_a_right_port_on_a_slow_kernel_and_when_turned_off(amd, recwarn):
    y = np.zeros(1000, "f4")
    kernel(SAXPY, device=amd).over(1000)(2, np.ones(1000, "f4"), y, 1000)
    kernel(BROADCAST, device=amd, spot_check=False)[1, 64](np.arange(64, dtype="i4"))
    waits = "__global__ void k(volatile int* turn) { while (*turn != blockIdx.x) {} *turn = blockIdx.x + 1; }"
    kernel(waits, device=amd)[5, 1](turn := np.zeros(1, "i4"))
    assert (list(recwarn), set(y), turn[0]) == ([], {2}, 5)


@pytest.mark.vendor
def test_a_static_variable_keeps_its_value_from_a_port_to_the_engine():
    k = kernel("static __constant__ int scale; __global__ void k(int* x) { *x = scale; }", device="opencl:cpu")
    k.module.symbols["scale"] = 3
    k.on("cpu")[1, 1](x := np.zeros(1, "i4"))
    assert x[0] == 3
