"""CUDA to HIP and back, with host code."""

import numpy as np
import pytest

import nbgpu
from tests.support.helpers import marked_line

PROGRAM = """\
// A licence that mentions cudaMalloc.

#include <cuda_runtime.h>
#include <device_launch_parameters.h>
#include <cublas_v2.h>
#include "my_cuda_runtime.h"
#define cudaCheck(call) do { cudaError_t cudaStatus = (call); if (cudaStatus != cudaSuccess) puts("cudaError"); } while (0)
template <class T, int N> __global__ void k(T* x) {}
int main() {
    float* x;
    cudaDeviceProp properties;
    cudaCheck(cudaMallocHost(&x, 4));
    if (1 < 2) k<float, 2> << <dim3(1, 2), max(1, 2) >> > (x);
    cublasHandle_t handle;
    cublasSgemm_v2(handle, CUBLAS_OP_N);
    cudaThreadSynchronize();
}
"""


def levels(port):
    return [(note.level, note.code, note.line) for note in port.notes if note.level != "info"]


def test_a_program_keeps_all_but_the_vendors_names():
    port = nbgpu.port(PROGRAM, "hip")
    wanted = PROGRAM.replace("<cuda_runtime.h>\n#include <device_launch_parameters.h>", "<hip/hip_runtime.h>")
    for old, new in {
        "<cublas_v2.h>": "<hipblas/hipblas.h>",
        "cudaError_t": "hipError_t",
        "cudaSuccess": "hipSuccess",
        "cudaDeviceProp": "hipDeviceProp_t",
        "cudaMallocHost": "hipHostMalloc",
        "<< <dim3(1, 2), max(1, 2) >> >": "<<< dim3(1, 2), max(1, 2) >>> ",
        "cublasHandle_t": "hipblasHandle_t",
        "cublasSgemm_v2(handle, CUBLAS_OP_N": "hipblasSgemm(handle, HIPBLAS_OP_N",
        "cudaThreadSynchronize": "hipDeviceSynchronize",
    }.items():
        wanted = wanted.replace(old, new)
    assert (port.source, levels(port)) == (wanted, [])


@pytest.mark.parametrize(
    ("hip", "cuda"),
    [
        ("hipLaunchKernelGGL(k, dim3(1, 2), f(3, 4), 0, 0, x, y);", "k<<<dim3(1, 2), f(3, 4)>>>(x, y);"),
        ("hipLaunchKernelGGL(HIP_KERNEL_NAME(k<int, 2>), g, b, 64, 0);", "k<int, 2><<<g, b, 64>>>();"),
        ("hipLaunchKernelGGL((k<int, 2>), g, b, 0, s, x);", "k<int, 2><<<g, b, 0, s>>>(x);"),
        ("hipLaunchKernelGGL(k, g, b, 0, hipStreamDefault, x);", "k<<<g, b>>>(x);"),
        ("hipMemcpyToSymbol(HIP_SYMBOL(c), x, 4);", "cudaMemcpyToSymbol(c, x, 4);"),
        (
            "hipHostMalloc(&x, 4, hipHostMallocMapped); hipHostFree(x);",
            "cudaHostAlloc(&x, 4, cudaHostAllocMapped); cudaFreeHost(x);",
        ),
    ],
)
def test_hips_spellings(hip, cuda):
    assert nbgpu.port(f"void run() {{ {hip} }}", "cuda").source == f"void run() {{ {cuda} }}"


REDUCTION = """
#define FULL_MASK 0xffffffff
__global__ void k(const float* x, float* out) {
    float v = x[threadIdx.x];
    for (int offset = 16; offset > 0; offset /= 2)  // LOOP
        v += __shfl_down_sync(FULL_MASK, v, offset);
    unsigned votes = __ballot_sync(FULL_MASK, v > 0);  // BALLOT
    if (threadIdx.x % warpSize == 0) atomicAdd(out, v);
    out[1 + (threadIdx.x >> 5)] = votes & 1;  // SHIFT
}"""


def test_32_lane_assumptions_are_named_and_compare_catches_them():
    port = nbgpu.port(REDUCTION, "hip")
    wanted = [("warp-size", "LOOP"), ("ballot-width", "BALLOT"), ("warp-size", "SHIFT")]
    assert levels(port) == [("warning", code, marked_line(REDUCTION, mark)) for code, mark in wanted]
    assert "#define FULL_MASK __activemask()" in port.source
    original, ported = nbgpu.compile(REDUCTION)["k"], port.compile()["k"]
    args = np.ones(64, np.float32), np.zeros(3, np.float32)
    assert nbgpu.compare([original[1, 64], ported[1, 64]], *args)
    assert not nbgpu.compare([original[1, 64], ported.on("cpu:wave64")[1, 64]], *args)


def test_a_32_that_is_no_warp_size_gets_no_warning():
    source = (
        "__global__ void k(float* x) { x[threadIdx.x % 32] = x[threadIdx.x >> 5]; for (int i = 16; i; i /= 2) x[i]++; }"
    )
    assert levels(nbgpu.port(source, "hip")) == []


def test_lockstep_gets_a_warning():
    source = "__global__ void k() {\nvolatile __shared__ int s[64];  // HERE\ns[threadIdx.x] += s[threadIdx.x + 1]; }"
    assert levels(nbgpu.port(source, "hip")) == [("warning", "lockstep", marked_line(source))]


@pytest.mark.parametrize(
    ("code", "source"),
    [
        (
            "inline-assembly",
            '__global__ void k(int* x) {\nasm volatile("mov.u32 %0, %%lanemask_lt;" : "=r"(x[0]));  // HERE\n}',
        ),
        ("library", "int main() {\ncudnnCreate(0);  // HERE\n}"),
        ("no-twin", "int main() {\ncudaGraphicsEGLRegisterImage();  // HERE\n}"),
        (
            "vector-operator",
            "\n__device__ void operator*=(float2& a, float2 b) { a.x = a.x * b.x - a.y * b.y; }  // HERE",
        ),
    ],
)
def test_what_has_no_twin_is_a_manual_note(code, source):
    port = nbgpu.port(source, "hip", "cuda")
    assert levels(port) == [("manual", code, marked_line(source))]
    assert ("MIOpen" in str(port.notes[-1])) == ("cudnn" in source)


OPERATORS = """
__device__ void operator+=(float3& a, const float3& b) { a.x += b.x; a.y += b.y; a.z += b.z; }
__device__ float3 operator-(float3 a) { return make_float3(-a.x, -a.y, -a.z); }
__device__ float3 operator*(float3 a, float3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
__device__ float3 operator+(float3 a, float3 b) { return make_float3(a.x + b.x, a.y + b.y, 7); }
__global__ void k(float3* p) { p[0] += -p[1] * p[1] + p[1]; }
"""


def test_operators_that_would_clash_are_removed_and_others_kept():
    port, p = nbgpu.port(OPERATORS, "hip"), np.float32([[1, 1, 1], [2, 3, 4]])
    assert port.source.count("operator") == 1
    port.compile()["k"][1, 1](p)
    assert p[0].tolist() == [-1, -5, 8]


@pytest.mark.parametrize("target", ["cuda", "opencl"])
def test_a_helper_gives_way_to_the_sources_own_names(target):
    source, x = (
        "__global__ void k(int* x) { int lane_id = __lane_id(); x[threadIdx.x] = lane_id; }",
        np.zeros(40, np.int32),
    )
    nbgpu.port(source, target, "hip").compile()["k"][1, 40](x)
    assert x.tolist() == [*range(32), *range(8)]


INTRINSICS = "__global__ void k(unsigned* x) { x[0] = umin(x[0], -1) + ullmax(1, 2); atomicInc_system(x + 1, 9); }"


def test_functions_that_hip_lacks():
    port, x = nbgpu.port(INTRINSICS, "hip"), np.uint32([5, 0])
    port.compile()["k"][1, 1](x)
    assert (x.tolist(), levels(port)) == ([7, 1], [("warning", "atomic-scope", 1)])


def test_headers_are_ported_too(tmp_path):
    (tmp_path / "sum.cuh").write_text("__device__ int next(int v, unsigned m) { return __shfl_down_sync(m, v, 1); }\n")
    source = '#include "sum.cuh"\n__global__ void k(int* x) { x[threadIdx.x] = next(threadIdx.x, ~0u); }'
    port, x = nbgpu.port(source, "hip", include_dirs=[tmp_path]), np.zeros(64, np.int32)
    assert ["wide_mask(m)" in text for text in port.headers.values()] == [True]
    port.compile(device="cpu:wave64")["k"][1, 64](x)
    assert x.tolist() == [*range(1, 64), 63]


def noted(port):
    return [(note.code, note.line) for note in port.notes if note.level != "info"]


@pytest.mark.parametrize("mask", ["0xffffffff", "ALL", "everyone", "passed"])
@pytest.mark.parametrize("device", ["cpu", "cpu:wave64"])
def test_a_full_mask_becomes_the_active_lanes(mask, device):
    source = f"""#define ALL 0xffffffff
    constexpr unsigned everyone = ~0u;
    __global__ void k(int* x, unsigned passed) {{ if (threadIdx.x < 16) x[threadIdx.x] = __shfl_xor_sync({mask}, threadIdx.x, 1); }}"""
    launch, x = nbgpu.port(source, "hip").compile(device=device)["k"][1, 32], np.zeros(16, "i4")
    assert launch.check(x, 0xFFFFFFFF).findings == []
    launch(x, 0xFFFFFFFF)
    np.testing.assert_array_equal(x, np.arange(16) ^ 1)


@pytest.mark.parametrize(
    ("use", "warns"),
    [("*x = ~B == 0;", True), ("*x = B == 0xffffffff;", True), ("auto m = B; *x = m << 1 != 0;", True), ("*x = (B) - 1 > 9;", True),
     ("*x = __popcll(B);", False), ("if (B) *x = 1;", False), ("*x = B != 0;", False), ("auto m = B; *x = __any_sync(m, 1);", False)],
)  # fmt: skip
def test_a_ballot_whose_width_shows(use, warns):
    source = f"__global__ void k(int* x) {{ {use.replace('B', '__ballot_sync(~0u, *x)')} }}"
    assert noted(nbgpu.port(source, "hip")) == [("ballot-width", 1)] * warns


@pytest.mark.parametrize(
    ("header", "use"),
    [("#define BITS 5\n#define GROUP (1 << BITS)", "x[threadIdx.x % GROUP] = 1;"), ("enum { A = 1, GROUP = 32 };", "x[threadIdx.x & (GROUP - 1)] = 1;"),
     ("#define DOWN(v, d) __shfl_down_sync(~0u, v, d)", "for (int d = 16; d; d /= 2) *x += DOWN(*x, d);")],
)  # fmt: skip
def test_a_header_hides_the_warp_size(header, use, tmp_path):
    (tmp_path / "own.h").write_text(header)
    (tmp_path / "k.cu").write_text(f'#include "own.h"\n__global__ void k(int* x) {{ __syncwarp(); {use} }}')
    assert ("warp-size", 2) in noted(nbgpu.port(tmp_path / "k.cu", "hip"))


def test_a_branch_that_only_nvidias_headers_turn_on_needs_no_hand():
    rows = ["#ifdef CUBLAS_API_H_", "int a = CUBLAS_STATUS_LICENSE_ERROR;", "#else", "int b = CUFFT_NVRTC_FAILURE;", "#endif",
            "#ifdef MINE", "int c = CUFFT_NVRTC_FAILURE;", "#endif", "void CUDART_CB done(void*);"]  # fmt: skip
    port = nbgpu.port("\n".join(rows), "hip", "cuda")
    assert noted(port) == [("no-twin", 4), ("no-twin", 7)]
    assert [note.line for note in port.notes if note.code == "branch"] == [1]
    assert "void done(void*);" in port.source


def test_library_names_come_from_a_table():
    rows = ["#include <cusolverDn.h>", "#include <cutensor.h>", "void f(cublasHandle_t h) {", "cublasSgemm_v2(h);",
            "cublasSetSmCountTarget(h, 4);", "int n = CUFFT_INVERSE, cublasCalls, cudaRuns = 0;", "thrust::sort(thrust::cuda::par, h, h); }"]  # fmt: skip
    port = nbgpu.port("\n".join(rows), "hip", "cuda")
    assert noted(port) == [("library", 2), ("no-twin", 5)]
    for text in (
        "<hipsolver/hipsolver.h>",
        "hipblasSgemm(h)",
        "HIPFFT_BACKWARD, cublasCalls, cudaRuns",
        "thrust::hip::par",
    ):
        assert text in port.source


def test_a_variable_named_like_hips_does_not_make_a_source_hip():
    assert nbgpu.compile("__global__ void k(int* x) { int n, hipCount = 1; *x = hipCount; }").lang == "cuda"
    assert nbgpu.compile("__global__ void k(int* x) { *x = hipBlockDim_x * hipBlockIdx_x; }").lang == "hip"


def test_a_vectors_list_is_completed_with_zeros():
    source = "__constant__ int2 t[2] = {1, 2, 3};\n__global__ void k(float* x) { float4 v{1}; x[0] = v.y + t[1].x + t[1].y; }"
    x = np.zeros(1, "f4")
    nbgpu.port(source, "hip").compile()["k"][1, 1](x)
    assert x[0] == 3
