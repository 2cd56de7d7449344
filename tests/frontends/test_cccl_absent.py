"""Where Thrust, CUB or libcu++ cannot run, the include is accepted and the use is refused with its remedy."""

import numpy as np
import pytest

import nbgpu
from nbgpu.toolchain import cccl_wheel
from tests.conformance.cccl import HEADERS
from tests.support.cccl import needs_cccl
from tests.support.helpers import marked_line

SOURCE = """
__global__ void plain(int* x) { x[threadIdx.x] += 1; }
__global__ void summing(int* x) {
    __shared__ cub::WarpReduce<int>::TempStorage storage;  // DECLARED
    x[0] = cub::WarpReduce<int>(storage).Sum(x[threadIdx.x]);  // CALLED
}"""


def refusal(source, language, **options):
    module, x = nbgpu.compile(source, language, **options), np.zeros(32, np.int32)
    module["plain"][1, 32](x)
    assert x.tolist() == [1] * 32
    with pytest.raises(nbgpu.CompileError) as caught:
        module["summing"][1, 32](x)
    return caught.value.diagnostics[0]


def test_without_the_wheel(monkeypatch):
    monkeypatch.setattr(cccl_wheel, "home", lambda: None)
    source = "#include <cub/cub.cuh>\n#include <thrust/sort.h>\n#include <cuda/std/span>" + SOURCE
    error = refusal(source, "cuda")
    assert error.line == marked_line(source, "DECLARED")
    assert f'pip install "{cccl_wheel.REQUIREMENT}"' in error.help


def test_in_hip():
    source = "#include <hipcub/hipcub.hpp>" + SOURCE.replace("cub::", "hipcub::")
    error = refusal(source, "hip")
    assert (error.line, error.message) == (marked_line(source, "DECLARED"), "hipCUB is not supported on the cpu device")


@needs_cccl
@pytest.mark.vendor
def test_on_64_lanes():
    error = refusal(HEADERS + SOURCE, "cuda", device="cpu:wave64")
    assert "32 lanes" in error.message
    assert "hipCUB" in error.help
    assert error.line == marked_line(HEADERS + SOURCE, "CALLED")
