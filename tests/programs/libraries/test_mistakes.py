"""A library's call that would go wrong on a GPU is shown at its line, and gives the library's own status."""

import pytest

import nbgpu
from tests.support.helpers import marked_line, needs_programs

pytestmark = needs_programs

SETUP = r"""
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cufftXt.h>
#include <curand.h>
#include <stdio.h>
#define N CUBLAS_OP_N
#define CASE(name) if (!strcmp(argv[1], #name)) status =
__global__ void store(float *x) { x[99] = 1; }

int main(int argc, char **argv) {
    float host[6] = {}, one = 1, zero = 0, *a, *b, *c, *fresh, *freed, *pointers[1];
    int status = 0, sizes[] = {2, 3}, small[] = {2, 2};
    cudaMalloc(&a, 24), cudaMalloc(&b, 48), cudaMalloc(&c, 32), cudaMalloc(&fresh, 32), cudaMalloc(&freed, 32);
    cudaMemset(a, 0, 24), cudaMemset(b, 0, 48), cudaMemset(c, 0, 32), cudaFree(freed), pointers[0] = a;
    cublasHandle_t h, gone, on_device, captured;
    cublasCreate(&h), cublasCreate(&gone), cublasDestroy(gone), cublasCreate(&on_device), cublasCreate(&captured);
    cublasSetPointerMode(on_device, CUBLAS_POINTER_MODE_DEVICE);
    cudaStream_t stream;
    cudaStreamCreate(&stream), cublasSetStream(captured, stream);
    cublasLtHandle_t lt;
    cublasLtMatmulDesc_t op, biased;
    cublasLtMatrixLayout_t square, wide;
    cublasLtEpilogue_t bias = CUBLASLT_EPILOGUE_BIAS;
    cublasLtCreate(&lt), cublasLtMatmulDescCreate(&op, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatmulDescCreate(&biased, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatmulDescSetAttribute(biased, CUBLASLT_MATMUL_DESC_EPILOGUE, &bias, sizeof bias);
    cublasLtMatrixLayoutCreate(&square, CUDA_R_32F, 2, 2, 2), cublasLtMatrixLayoutCreate(&wide, CUDA_R_32F, 2, 3, 2);
    cufftHandle plan, other;
    cufftPlan1d(&plan, 6, CUFFT_R2C, 1);
    curandGenerator_t g, on_host, twister;
    curandCreateGenerator(&g, CURAND_RNG_PSEUDO_DEFAULT), curandCreateGeneratorHost(&on_host, CURAND_RNG_PSEUDO_DEFAULT);
    curandCreateGenerator(&twister, CURAND_RNG_PSEUDO_MTGP32);
"""
HALVES = "a, CUDA_R_16F, 2, b, CUDA_R_16F, 2, &zero, c, CUDA_R_16F, 2"
# The call, its status, the finding's kind, and words from it. A is 2 by 3, B is 3 by 4, and C is 2 by 4.
MISTAKES = {
    "host_matrix": ("cublasSgemm(h, N, N, 2, 4, 3, &one, host, 2, b, 3, &zero, c, 2)", 13, "host-pointer", "`A`"),
    "null_matrix": ("cublasSgemm(h, N, N, 2, 4, 3, &one, a, 2, b, 3, &zero, nullptr, 2)", 13, "call", "null pointer as `C`"),
    "freed_matrix": ("cublasSgemm(h, N, N, 2, 4, 3, &one, a, 2, b, 3, &zero, freed, 2)", 13, "use-after-free", "was freed at"),
    "row_major": ("cublasSgemm(h, N, N, 2, 4, 3, &one, a, 3, b, 4, &zero, c, 4)", 13, "out-of-bounds", "ask for `B A`"),
    "short_result": ("cublasSgemm(h, N, N, 2, 4, 3, &one, a, 2, b, 3, &zero, c + 1, 2)", 13, "out-of-bounds", "takes 8 elements; it has 7"),
    "before_start": ("cublasSscal(h, 2, &one, a - 1, 1)", 13, "out-of-bounds", "4 bytes before"),
    "bytes_as_count": ("cublasSscal(h, 24, &one, a, 1)", 13, "out-of-bounds", "n * sizeof(float)"),
    "long_batch": ("cublasSgemmStridedBatched(h, N, N, 1, 1, 1, &one, a, 1, 3, b, 1, 1, &zero, c, 1, 1, 3)", 13, "out-of-bounds", "`strideA` = 3"),
    "host_table": ("cublasSgemmBatched(h, N, N, 1, 1, 1, &one, pointers, 1, pointers, 1, &zero, pointers, 1, 1)", 13, "host-pointer", "table of pointers"),
    "misaligned": ("cublasSscal(h, 2, &one, (float *)((char *)a + 2), 1)", 13, "misaligned", "`x`"),
    "small_ld": ("cublasSgemm(h, N, N, 2, 4, 3, &one, a, 2, b, 2, &zero, c, 2)", 7, "call", "2 as `ldb`"),
    "negative_size": ("cublasSgemv(h, N, -2, 3, &one, a, 2, b, 1, &zero, c, 1)", 7, "call", "-2 as `m`"),
    "no_increment": ("cublasSgemv(h, N, 2, 3, &one, a, 2, b, 0, &zero, c, 1)", 7, "call", "`incx`"),
    "bad_operation": ("cublasSgemv(h, (cublasOperation_t)'N', 2, 3, &one, a, 2, b, 1, &zero, c, 1)", 7, "call", "78 as `trans`"),
    "destroyed": ("cublasSscal(gone, 2, &one, a, 1)", 1, "call", "no valid `handle`"),
    "device_scalar": ("cublasSscal(h, 2, b, a, 1)", 7, "device-pointer", "pointer mode is `HOST`"),
    "host_result": ("cublasSdot(on_device, 2, a, 1, a, 1, &one)", 13, "host-pointer", "pointer mode is `DEVICE`"),
    "mixture": (f"cublasGemmEx(h, N, N, 2, 2, 2, &one, {HALVES}, CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT)", 15, "call", "`CUBLAS_COMPUTE_32F`"),
    "float_for_half": (f"cublasGemmEx(h, N, N, 2, 2, 2, &one, {HALVES}, CUBLAS_COMPUTE_16F, CUBLAS_GEMM_DEFAULT)", 0, "call", "read as `half`"),
    "over_its_input": ("cublasSgemm(h, N, N, 2, 2, 2, &one, c, 2, b, 2, &zero, c, 2)", 0, "race", "`C` over `A`"),
    "transposed_in_place": ("cublasSgeam(h, CUBLAS_OP_T, N, 2, 2, &one, c, 2, &zero, b, 2, c, 2)", 7, "call", "`A` as `C` too"),
    "swapped_copy": ("cublasSetVector(2, 4, a, 1, host, 1)", 7, "host-pointer", "source comes first"),
    "long_copy": ("cublasGetMatrix(2, 4, 4, c, 2, host, 2)", 7, "copy", "the host's array"),
    "waits_in_capture": ("(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cublasSdot(captured, 2, a, 1, a, 1, &one))", 13, "call", "cannot be captured"),
    "layouts": ("cublasLtMatmul(lt, op, &one, a, wide, b, square, &zero, c, square, c, square, 0, 0, 0, 0)", 7, "call", "must be 3 \u00d7 2"),
    "no_bias": ("cublasLtMatmul(lt, biased, &one, a, square, b, square, &zero, c, square, c, square, 0, 0, 0, 0)", 7, "call", "CUBLASLT_MATMUL_DESC_BIAS_POINTER"),
    "attribute_size": ("cublasLtMatrixLayoutSetAttribute(wide, CUBLASLT_MATRIX_LAYOUT_LD, sizes, sizeof(int))", 7, "call", "`int64_t`"),
    "pointer_as_buffer": ("cublasLtMatmulDescSetAttribute(op, CUBLASLT_MATMUL_DESC_BIAS_POINTER, a, sizeof a)", 7, "device-pointer", "address of the variable"),
    "no_padding": ("cufftExecR2C(plan, a, (cufftComplex *)a)", 6, "out-of-bounds", "8 real ones"),
    "other_type": ("cufftExecC2C(plan, (cufftComplex *)b, (cufftComplex *)b, CUFFT_FORWARD)", 3, "call", "`cufftExecR2C`"),
    "no_plan": ("cufftExecR2C(0, a, (cufftComplex *)c)", 1, "call", "no valid `plan`"),
    "empty_plan": ("cufftPlan2d(&other, 4, 0, CUFFT_C2C)", 8, "call", "below 1"),
    "small_embedding": ("cufftPlanMany(&other, 2, sizes, small, 1, 6, sizes, 1, 6, CUFFT_C2C, 1)", 4, "call", "`inembed`"),
    "ignored_stride": ("cufftPlanMany(&other, 1, sizes, 0, 3, 1, 0, 3, 1, CUFFT_C2C, 3)", 0, "call", "ignores its strides"),
    "odd_normals": ("curandGenerateNormal(g, a, 5, 0, 1)", 105, "call", "in pairs"),
    "far_too_many": ("curandGenerateUniform(g, a, 1ul << 40)", 201, "out-of-bounds", "it has 6"),
    "host_output": ("curandGenerateUniform(g, host, 6)", 201, "host-pointer", "`curandCreateGeneratorHost`"),
    "device_output": ("curandGenerateUniform(on_host, a, 6)", 104, "device-pointer", "`curandCreateGenerator`"),
    "lacking": ("cufftXtSetGPUs(plan, 2, sizes)", 16, "call", "`cufftXtSetGPUs` is not supported on the cpu device"),
    "other_numbers": ("curandGenerateUniform(twister, a, 6)", 0, "call", "other numbers"),
}  # fmt: skip
OTHERS = {
    "after_a_fault": "(store<<<1, 1>>>(a), cublasSscal(h, 2, &one, a, 1))",
    "unwritten": "cublasSgemm(h, N, N, 2, 4, 3, &one, a, 2, b, 3, &one, fresh, 2)",
    "unwritten_half": "cublasHgemm(h, N, N, 1, 1, 1, (half *)&one + 1, (half *)fresh + 1, 1, (half *)a, 1, (half *)&zero, (half *)c, 1)",
    "written": "cublasSgemm(h, N, N, 2, 4, 3, &one, a, 2, b, 3, &zero, fresh, 2) + cublasSasum(h, 8, fresh, 1, &one)",
    "triangle": "cublasSsyrk(h, CUBLAS_FILL_MODE_LOWER, N, 2, 3, &one, a, 2, &zero, fresh, 2) + "
    "cublasSsymv(h, CUBLAS_FILL_MODE_LOWER, 2, &one, fresh, 2, a, 1, &zero, c, 1)",
}
CALLS = {name: row[0] for name, row in MISTAKES.items()} | OTHERS
SOURCE = SETUP + "".join(f"    CASE({name}) {call}; // {name}.\n" for name, call in CALLS.items())
SOURCE += '    printf("%d %d", status, cudaGetLastError());\n}\n'


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_shown_at_its_line(name):
    _, status, kind, words = MISTAKES[name]
    run = nbgpu.run(SOURCE, [name], spot_check=False)
    [finding] = run.findings
    assert (run.stdout, finding.kind, finding.line) == (f"{status} 0", kind, marked_line(SOURCE, f"{name}."))
    assert finding.severity == ("error" if status else "warning")
    assert words in run.stderr


def test_after_a_kernels_fault_a_library_fails_in_its_own_terms():
    run = nbgpu.run(SOURCE, ["after_a_fault"], spot_check=False)
    assert (run.stdout, len(run.findings)) == ("13 700", 1)


def test_the_checker_knows_what_a_library_reads_and_writes():
    for name in ("written", "triangle"):
        assert nbgpu.run(SOURCE, [name], check=True).stderr == ""
    for name, words in (("unwritten", "`C` where nothing"), ("unwritten_half", "`A` where nothing")):
        with pytest.raises(nbgpu.KernelFault, match=words) as caught:
            nbgpu.run(SOURCE, [name], check=True)
        assert [(f.kind, f.line) for f in caught.value.findings] == [("uninitialized", marked_line(SOURCE, f"{name}."))]
