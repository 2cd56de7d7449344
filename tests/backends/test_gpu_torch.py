"""Tensors and streams that are shared with a PyTorch that has the GPU."""

import numpy as np
import pytest

import nbgpu
from tests.backends.test_devices import GPUS
from tests.backends.test_gpu_streams import compiled, ints
from tests.support.helpers import kernel

pytestmark = pytest.mark.skipif(not GPUS, reason="no CUDA or HIP device")

BUSY = 200_000_000
"""Cycles, about a tenth of a second. Work that does not wait for its turn comes long before."""


@pytest.fixture(params=GPUS)
def torch(request):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no GPU")
    with nbgpu.use(request.param) as device, torch.cuda.device(device.info.number):
        yield torch


@pytest.mark.parametrize("name", ["float32", "float16", "bfloat16"])
def test_tensors_are_used_in_place_and_views_with_gaps_as_copies(torch, name):
    c_type = dict(float32="float", float16="__half", bfloat16="__nv_bfloat16")[name]
    k = kernel(f"""#include <cuda_bf16.h>\n#include <cuda_fp16.h>
    __global__ void k({c_type}* x, size_t* where) {{ x[threadIdx.x] += x[threadIdx.x]; *where = (size_t)x; }}""")
    x, where = torch.ones(8, dtype=getattr(torch, name), device="cuda"), np.zeros(1, np.uint64)
    k[1, 4](x[4:], where)
    assert where[0] == x[4:].data_ptr()
    k[1, 4](x[::2], where)
    k.on("cpu")[1, 1](x, where)
    assert k[1, 8].check(x, where).errors == []
    assert x.tolist() == [4, 1, 2, 1, 4, 2, 4, 2]


def test_a_tensor_that_wants_gradients_can_be_read(torch):
    k = kernel("__global__ void k(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }")
    x, y = torch.ones(2, device="cuda", requires_grad=True), torch.zeros(2, device="cuda")
    k[1, 2](x, y)
    assert y.tolist() == [2, 2]


@pytest.mark.parametrize("ours", [False, True], ids=["no_stream", "own_stream"])
@pytest.mark.parametrize("theirs", [False, True], ids=["default", "side"])
def test_its_current_stream_comes_before_and_after_a_launch(torch, theirs, ours):
    add, x = compiled()["add"][1, 2, nbgpu.Stream() if ours else 0], torch.zeros(2, dtype=torch.int32, device="cuda")
    add(x.add_(0).mul_(1), 0)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream() if theirs else None):
        torch.cuda._sleep(BUSY)
        add(x.add_(2).mul_(5), 1)
        assert x.mul_(2).tolist() == [22, 22]


@pytest.mark.parametrize("protocol", ["as_tensor", "from_dlpack"])
def test_a_device_array_is_shared_after_our_queued_work(torch, protocol):
    slow = kernel(f"__global__ void k(int* x) {{ for (long t = clock64(); clock64() - t < {BUSY};); *x += 10; }}")
    slow[1, 1, nbgpu.Stream()](x := ints(1, 2))
    with torch.cuda.stream(torch.cuda.Stream()):
        view = torch.from_dlpack(x) if protocol == "from_dlpack" else torch.as_tensor(x, device="cuda")
        assert view.tolist() == [11, 2]
        torch.cuda._sleep(BUSY)
        view += 1
        assert x.get().tolist() == [12, 3]
