"""Ports of the 8-bit floats to OpenCL C, on every value and every tie, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

import nbgpu

pytestmark = pytest.mark.vendor

SOURCE = """#include <HEADER>
__global__ void widen(const __nv_fp8x4_FORMAT* x, float4* y) { y[threadIdx.x] = float4(x[threadIdx.x]); }
__global__ void narrow(const float* x, __nv_fp8_FORMAT* saturated, __nv_fp8_storage_t* plain) {
    int i = blockIdx.x;
    saturated[i] = __nv_fp8_FORMAT(x[i]);
    plain[i] = __nv_cvt_double_to_fp8(x[i], __NV_NOSAT, __NV_KIND);
}"""


@pytest.mark.parametrize("language", ["cuda", "hip"])
@pytest.mark.parametrize(("format", "dtype"), [("e4m3", ml_dtypes.float8_e4m3fn), ("e5m2", ml_dtypes.float8_e5m2)])
def test_every_value_and_tie(language, format, dtype):
    source = SOURCE.replace("FORMAT", format).replace("KIND", format.upper())
    if language == "hip":
        source = source.replace("__nv", "__hip").replace("__NV", "__HIP")
    source = source.replace("HEADER", "cuda_fp8.h" if language == "cuda" else "hip/hip_fp8.h")
    ported = nbgpu.port(source, "opencl").compile()
    every, y = np.arange(256, dtype="u1").view(dtype), np.zeros(256, "f4")
    ported["widen"][1, 64](every, y)
    np.testing.assert_array_equal(y, every.astype("f4"))

    finite = np.unique(y[np.isfinite(y)])
    ties, most = (finite[1:] + finite[:-1]) / 2, finite[-1]
    x = np.float32([*finite, *ties, *np.nextafter(ties, 0), *np.nextafter(ties, 2 * ties), 2 * most, -1e30, np.nan])
    saturated, plain = np.zeros(len(x), dtype), np.zeros(len(x), "u1")
    ported["narrow"][len(x), 1](x, saturated, plain)
    np.testing.assert_array_equal(saturated.astype("f4"), x.clip(-most, most).astype(dtype).astype("f4"))
    np.testing.assert_array_equal(plain.view(dtype).astype("f4"), x.astype(dtype).astype("f4"))

    # The vendors differ just past the largest number and at infinity, and a port keeps the answer of its source.
    edges, results = np.float32([np.nextafter(most, np.inf), np.inf, -np.inf, -0.0]), []
    for module in (ported, nbgpu.compile(source)):
        module["narrow"][4, 1](edges, saturated, plain)
        results.append((saturated[:4].tobytes(), plain[:4].tobytes()))
    assert results[0] == results[1]


def test_a_conversion_that_has_no_port_is_named():
    source = "#include <cuda_fp8.h>\n__global__ void k(__nv_fp8_e4m3* x, signed char* y) { *y = (signed char)*x; }"
    assert [note.span.line for note in nbgpu.port(source, "opencl").notes if note.level == "manual"] == [2]
