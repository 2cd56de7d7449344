"""The 8-bit floats against ml_dtypes, and the raw forms of the 16-bit ones."""

import subprocess
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import nbgpu
from nbgpu.analysis import agreement
from tests.support import vendors
from tests.support.helpers import require

FORMATS = [
    ("cuda", "e4m3", ml_dtypes.float8_e4m3fn),
    pytest.param("cuda", "e5m2", ml_dtypes.float8_e5m2, marks=pytest.mark.vendor),
    pytest.param("hip", "e4m3", ml_dtypes.float8_e4m3fn, marks=pytest.mark.vendor),
    ("hip", "e4m3_fnuz", ml_dtypes.float8_e4m3fnuz),
    pytest.param("hip", "e5m2_fnuz", ml_dtypes.float8_e5m2fnuz, marks=pytest.mark.vendor),
]
SOURCE = """#include <HEADER>
__global__ void widen(const __nv_fp8_FORMAT* x, float* y, half* h, signed char* c) {
    int i = threadIdx.x;
    y[i] = float(x[i]), h[i] = __nv_cvt_fp8_to_halfraw(x[i].__x, __NV_KIND), c[i] = (signed char)x[i];
}
__global__ void narrow(const float* x, __nv_fp8_FORMAT* saturated, __nv_fp8_storage_t* plain) {
    int i = blockIdx.x;
    saturated[i] = __nv_fp8_FORMAT(x[i]);
    plain[i] = __nv_cvt_float_to_fp8(x[i], __NV_NOSAT, __NV_KIND);
}
__global__ void packed(const __nv_fp8x4_FORMAT* x, __nv_fp8x2_FORMAT* y, __nv_fp8_FORMAT scale) {
    float4 v = float4(*x);
    y[0] = __nv_fp8x2_FORMAT(make_float2(v.w * float(scale), v.z));
    y[1] = __nv_fp8x2_FORMAT(__floats2half2_rn(v.y, v.x));
}
template <class T> __global__ void deduced(T* x) { *x = T(float(*x) + 1); }
"""


@pytest.mark.parametrize(("language", "format", "dtype"), FORMATS)
def test_float8(language, format, dtype):
    source = SOURCE.replace("FORMAT", format).replace("KIND", format.upper())
    if language == "hip":
        source = source.replace("__nv", "__hip").replace("__NV", "__HIP")
    module = nbgpu.compile(source.replace("HEADER", "cuda_fp8.h" if language == "cuda" else "hip/hip_fp8.h"))
    every = np.arange(256, dtype="u1").view(dtype)
    exact, y, h, c = every.astype("f4"), np.zeros(256, "f4"), np.zeros(256, "f2"), np.zeros(256, "i1")
    module["widen"][1, 256](every, y, h, c)
    np.testing.assert_array_equal(y, exact)
    np.testing.assert_array_equal(h, exact)
    np.testing.assert_array_equal(c, np.nan_to_num(exact).clip(-128, 127).astype("i1"))

    finite = np.unique(exact[np.isfinite(exact)])
    ties, most = (finite[1:] + finite[:-1]) / 2, finite[-1]
    x = np.float32(
        [*finite, *ties, *np.nextafter(ties, 0), *np.nextafter(ties, 2 * ties), 2 * most, -1e30, np.nan, -0.0]
    )
    saturated, plain = np.zeros(len(x), dtype), np.zeros(len(x), dtype)
    module["narrow"][len(x), 1](x, saturated, plain)
    np.testing.assert_array_equal(saturated.astype("f4"), x.clip(-most, most).astype(dtype).astype("f4"))
    np.testing.assert_array_equal(plain.astype("f4"), x.astype(dtype).astype("f4"))
    assert plain[-1:].tobytes() == x[-1:].astype(dtype).tobytes()

    four, out = np.array([1, 2, 3, -4], dtype), np.zeros(4, dtype)
    module["packed"][1, 1](four, out, 0.5)
    assert out.tolist() == [-2, 3, 2, 1]
    if format == "e4m3":
        module["deduced"][1, 1](four)
        assert four[0] == 2
        with pytest.raises(nbgpu.ArgumentError, match=r"ml_dtypes\.float8_e4m3fn"):
            module["packed"][1, 1](np.zeros(4, ml_dtypes.float8_e5m2), out, 1)
        with pytest.raises(nbgpu.ArgumentError, match="range"):
            module["packed"][1, 1](four, out, 1000)


RAW = """#include <cuda_bf16.h>
struct __nv_bfloat16;
constexpr __half_raw LEAST{0x0400};
__global__ void k(half* h, __nv_bfloat16* b, unsigned* bits) {
    __half_raw raw = __float2half(1.5f);
    __half2_raw pair = __floats2half2_rn(2, -2);
    h[0] = __half(__half_raw{LEAST.x}), h[1] = raw, h[2] = half2(pair).y, h[3] = CUDART_MAX_NORMAL_FP16;
    b[0] = __nv_bfloat16_raw{0x7f7f}, b[1] = CUDART_ONE_BF16;
    bits[0] = __half_raw(h[1]).x, bits[1] = __hgt2_mask(pair, half2(h[1], h[1]));
    half2 product = __hcmadd(half2(1, 2), half2(3, 4), half2(5, 6));
    h[4] = product.x, h[5] = product.y;
}"""


def test_raw_forms_and_constants():
    h, b, bits = np.zeros(6, "f2"), np.zeros(2, ml_dtypes.bfloat16), np.zeros(2, "u4")
    nbgpu.compile(RAW)["k"][1, 1](h, b, bits)
    product = (1 + 2j) * (3 + 4j) + (5 + 6j)
    assert h.tolist() == [np.finfo("f2").tiny, 1.5, -2, np.finfo("f2").max, product.real, product.imag]
    assert b.tolist() == [ml_dtypes.finfo(b.dtype).max, 1]
    assert bits.tolist() == [np.float16(1.5).view("u2"), 0xFFFF]


def test_a_source_may_bring_its_own_operators():
    source = """#include <cuda_fp16.h>
    __device__ half operator+(const half& a, const half& b) { return __hmul(a, b); }
    __device__ half atomicAdd(half* address, half value) { return *address = value; }
    __global__ void k(half* h) { atomicAdd(h, (h[0] + h[1]) - h[1]); }"""
    h = np.float16([3, 5])
    nbgpu.compile(source)["k"][1, 1](h)
    assert h[0] == 10


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_comparisons_allow_one_step(dtype):
    wanted = np.array([1, 2, 4], dtype)
    one_step, far = (wanted.view("u1") + 1).view(dtype), np.array([1, 2, 8], dtype)
    assert [agreement.difference(got, wanted, None, None).mismatches for got in (one_step, far)] == [0, 1]


def _saturated(values, part):
    return values.clip(np.iinfo(part).min, np.iinfo(part).max)


SIMD = {
    "__vadd4(a, b)": ("i1", lambda a, b: a + b),
    "__vsubss4(a, b)": ("i1", lambda a, b: _saturated(a - b, "i1")),
    "__vaddus2(a, b)": ("u2", lambda a, b: _saturated(a + b, "u2")),
    "__vabsss4(a)": ("i1", lambda a, b: _saturated(abs(a), "i1")),
    "__vabsdiffu4(a, b)": ("u1", lambda a, b: abs(a - b)),
    "__vavgs4(a, b)": ("i1", lambda a, b: np.sign(a + b) * ((abs(a + b) + 1) // 2)),
    "__vhaddu2(a, b)": ("u2", lambda a, b: (a + b) // 2),
    "__vcmpgts2(a, b)": ("i2", lambda a, b: np.where(a > b, -1, 0)),
    "__vsetleu4(a, b)": ("u1", lambda a, b: a <= b),
    "__vmins2(a, b)": ("i2", np.minimum),
    "__vimax3_s16x2_relu(a, b, a)": ("i2", lambda a, b: np.maximum(a, b).clip(0)),
    "__viaddmin_u32(a, b, b)": ("u4", lambda a, b: np.minimum((a + b) % 2**32, b)),
}


CALLS = [*SIMD, "__vsads4(a, b)", "__dp2a_hi((int)a, (int)b, 7)"]
ROWS = "".join(f"out[{row} * 512 + i] = {call};" for row, call in enumerate(CALLS))
SIMD_SOURCE = f"__global__ void k(unsigned* x, unsigned* y, unsigned* out) {{ int i = threadIdx.x; unsigned a = x[i], b = y[i]; {ROWS} }}"


def test_simd_intrinsics():
    (x, y), out = np.random.default_rng(0).integers(0, 2**32, (2, 512), "u4"), np.zeros((len(CALLS), 512), "u4")
    nbgpu.compile(SIMD_SOURCE)["k"][1, 512](x, y, out)

    def parts(words, part):
        return words.view(part).astype("i8").reshape(512, -1)

    for got, (call, (part, oracle)) in zip(out, SIMD.items(), strict=False):
        assert got.tobytes() == oracle(parts(x, part), parts(y, part)).astype(part).tobytes(), call
    assert out[-2].tolist() == abs(parts(x, "i1") - parts(y, "i1")).sum(1).tolist()
    assert out[-1].view("i4").tolist() == ((parts(x, "i2") * parts(y, "i1")[:, 2:]).sum(1) + 7).tolist()


FUSED = """__global__ void k(double* a, double* b, double* c, double* down, double* up) {
    int i = threadIdx.x;
    down[i] = __fma_rd(a[i], b[i], c[i]), up[i] = __fma_ru(a[i], b[i], c[i]);
}"""


@pytest.mark.vendor
def test_a_fused_double_with_a_stated_rounding_brackets_the_exact_result():
    (a, b, c), (down, up) = np.random.default_rng(0).normal(size=(3, 64)), np.zeros((2, 64))
    nbgpu.compile(FUSED)["k"][1, 64](a, b, c, down, up)
    for row in zip(a, b, c, down, up, strict=True):
        x, y, z, low, high = map(Fraction, row)
        assert low <= x * y + z <= high
    assert (up <= np.nextafter(down, np.inf)).all()


@pytest.mark.vendor
def test_nvcc_compiles_these_sources(tmp_path):
    require((vendors.NVCC / "nvcc").exists(), "nvcc (run `make .nvcc`)")
    float8 = SOURCE.replace("FORMAT", "e4m3").replace("KIND", "E4M3").replace("HEADER", "cuda_fp8.h")
    (tmp_path / "k.cu").write_text("\n".join([float8, RAW, SIMD_SOURCE, FUSED]))
    command = [vendors.NVCC / "nvcc", "-ptx", "-arch=sm_80", "k.cu"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
