import ml_dtypes
import numpy as np

from tests.faults.table import fault, zeros

# fmt: off
fault("cuda", "four_8_bit_floats_at_a_time", "out-of-bounds", """#include <cuda_fp8.h>
__global__ void k(__nv_fp8_e4m3* x) {
    ((__nv_fp8x4_e4m3*)x)[threadIdx.x] = __nv_fp8x4_e4m3(make_float4(1, 2, 3, 4));  // HERE
}""", {"((__nv": "if (threadIdx.x < 8) ((__nv"}, (1, 32), lambda: [np.zeros(32, ml_dtypes.float8_e4m3fn)])

fault("cuda", "race_below_a_wrapper_that_is_left_out", "race", """#include <torch/extension.h>
__global__ void k(int* x);
torch::Tensor count(torch::Tensor x) {
    k<<<1, 64>>>(x.data_ptr<int>());
    return x;
}
__global__ void k(int* x) {
    *x += 1;  // HERE
}""", {"*x += 1": "atomicAdd(x, 1)"}, (1, 64), zeros(1))
