"""What kernels for machine learning bring with them: 8-bit floats, and wrappers for PyTorch."""

import ml_dtypes
import numpy as np

from tests.conformance.table import Run, case, f32, i32

QUANTISE = """
__global__ void k(const float* x, __nv_fp8_e4m3* narrow, float* back, __nv_fp8x2_e5m2* pairs) {
    int i = threadIdx.x;
    narrow[i] = __nv_fp8_e4m3(x[i]);
    back[i] = float(narrow[i]) + __half2float(__nv_cvt_fp8_to_halfraw(narrow[i].__x, __NV_E4M3));
    pairs[i] = __nv_fp8x2_e5m2(make_float2(x[i], -x[i]));
}"""


@case("cuda", "#include <cuda_fp8.h>" + QUANTISE)
@case("hip", "#include <hip/hip_fp8.h>" + QUANTISE.replace("__nv", "__hip").replace("__NV", "__HIP"))
def float8(rng, warp):
    x = (rng.normal(size=64) * np.geomspace(1e-3, 2e3, 64)).astype(f32)
    narrow = x.clip(-448, 448).astype(ml_dtypes.float8_e4m3fn)
    pairs = np.stack([x, -x], 1).astype(ml_dtypes.float8_e5m2)
    args = dict(x=x, narrow=np.zeros_like(narrow), back=np.zeros_like(x), pairs=np.zeros_like(pairs))
    return Run((1, 64), args, dict(narrow=narrow, back=2 * narrow.astype(f32), pairs=pairs))


@case(
    "cuda hip",
    """#include <torch/extension.h>
__global__ void k(float* x, int step) { x[threadIdx.x] += step; }
#define BIND(name, step) void name(torch::Tensor x) { k<<<1, x.size(0)>>>(x.data_ptr<float>(), step); }
BIND(add_one, 1)
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("add_one", &add_one); }""",
)
def wrappers_for_pytorch(rng, warp):
    x = rng.integers(0, 99, 40).astype(f32)
    return Run((1, 40), dict(x=x, step=i32(3)), dict(x=x + 3))
