"""The libraries with the rest of nbgpu: graphs, the history, the porter, kernel cells and the stand-in compilers."""

from pathlib import Path

import numpy as np
import pytest
import scipy.stats

import nbgpu
from nbgpu.programs.cuda_api.libraries import blas_arguments
from tests.programs.libraries.script import Script
from tests.support.helpers import needs_programs

pytestmark = needs_programs

TOGETHER = Path(__file__).with_name("together.cu")
PRINTED = "0 differ\n" * 3 + "captured: 3\n6 8 -2 -2, 144\n8 10 8 10, 1296\n"


def test_libraries_work_in_graphs_and_draw_the_numbers_of_kernels():
    run = nbgpu.run(TOGETHER, flags=["-lcublas", "-lcublasLt", "-lcufft", "-lcurand"], spot_check=False)
    assert (run.stdout, run.stderr, run.warnings) == (PRINTED + "S_STATUS_SUCCESS\n", "", [])
    names = [record.name for record in nbgpu.history().launches]
    assert names[-10:] == ["cublasSaxpy", "cufftExecC2C", "narrow", "cublasGemmEx", "cublasSasum"] * 2


def test_a_port_to_hip_and_back_prints_the_same():
    there = nbgpu.port(TOGETHER, "hip")
    assert there.ok
    assert "#include <hip/hip_fp16.h>\n#include <hipblas/hipblas.h>" in there.source
    assert "HIP_R_32F, 2, HIPBLAS_COMPUTE_32F, HIPBLAS_GEMM_DEFAULT)" in there.source
    back = nbgpu.port(there.source, "cuda")
    assert back.ok
    for port in (there, back):
        assert nbgpu.run(port.source, spot_check=False).stdout.startswith(PRINTED)


def test_a_port_of_hgemm_asks_hipblas_for_real_halves():
    port = nbgpu.port("#include <cuda_fp16.h>\n#include <cublas_v2.h>\nauto multiply = cublasHgemm;", "hip")
    assert "#include <hip/hip_fp16.h>\n#define HIPBLAS_USE_HIP_HALF\n#include <hipblas/hipblas.h>" in port.source


def test_the_headers_are_harmless_beside_a_kernel():
    macros = "".join(f"#define {name} 1\n" for name in ("A", "N", "T", "n", "alpha", "handle"))
    headers = "".join(f"#include <{name}.h>\n" for name in ("cublas_v2", "cublasLt", "cufft", "curand"))
    kernel = "__global__ void k(half *x, cufftComplex *z) { z->y = (float)*x + (float)__nv_bfloat16(2.0f); }"
    z = np.zeros(1, np.complex64)
    nbgpu.compile(macros + headers + kernel)["k"][1, 1](np.ones(1, np.float16), z)
    assert z == 3j


def test_a_long_product_is_done_in_parts_and_can_be_stopped(monkeypatch):
    source = """#include <cublas_v2.h>
    int main(int, char **words) {
        int n = atoi(words[1]); float one = 1, zero = 0, *a, *c; cublasHandle_t handle;
        cudaMallocManaged(&a, 4l * n * n), cudaMallocManaged(&c, 4l * n * n), cublasCreate(&handle);
        for (int i = 0; i < n; i++) a[i * (n + 1l)] = i;
        cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, a, n, &zero, c, n);
        for (int i = 0; i < n; i++) printf("%g ", c[i * (n + 1l)]);
    }"""
    monkeypatch.setattr(blas_arguments, "_MOST_PRODUCTS", 30)
    assert nbgpu.run(source, ["5"]).stdout == "0 1 4 9 16 "
    with pytest.raises(nbgpu.KernelTimeout):
        nbgpu.run(source, ["8000"], timeout=0.5)
    assert [record.name for record in nbgpu.history().launches] == ["cublasSgemm"]


def test_rocblas():
    run = nbgpu.run("""#include <rocblas/rocblas.h>
    int main() {
        float host[] = {1, 2, 3, 4}, one = 1, *a, *d, norm;
        hipMalloc(&a, 16), hipMalloc(&d, 16);
        rocblas_handle handle;
        rocblas_create_handle(&handle), rocblas_set_vector(4, 4, host, 1, a, 1);
        auto none = rocblas_operation_none; auto type = rocblas_datatype_f32_r;
        rocblas_gemm_ex(handle, none, none, 2, 2, 2, &one, a, type, 2, a, type, 2, &one, a, type, 2, d, type, 2, type,
                        rocblas_gemm_algo_standard, 0, 0);
        rocblas_sgemm(handle, rocblas_operation_transpose, none, 2, 2, 1, &one, a, 1, a, 1, &one, d, 2);
        rocblas_get_matrix(2, 2, 4, d, 2, host, 2), rocblas_sasum(handle, 4, a, 1, &norm);
        printf("%g %g %g %g %g ", host[0], host[1], host[2], host[3], norm);
        puts(rocblas_status_to_string(rocblas_sgemv(handle, none, 2, 2, &one, a, 1, a, 1, &one, d, 1)));
    }""")
    assert run.stdout == "9 14 20 30 10 rocblas_status_invalid_size\n"


def test_each_generator_has_the_right_distributions(tmp_path):
    script, count, drawn = Script("cuda"), 4000, []
    for kind in (
        "PSEUDO_XORWOW",
        "PSEUDO_MRG32K3A",
        "PSEUDO_PHILOX4_32_10",
        "PSEUDO_MT19937",
        "QUASI_SCRAMBLED_SOBOL64",
    ):
        with script.block("curandGenerator_t g"):
            script.call("curandCreateGenerator", f"&g, CURAND_RNG_{kind}")
            if "QUASI" in kind:
                script.call("curandSetQuasiRandomGeneratorDimensions", "g", 40)
            for name, dtype, arguments, distribution in (
                ("UniformDouble", np.float64, (), scipy.stats.uniform()),
                ("Normal", np.float32, (3, 2), scipy.stats.norm(3, 2)),
                ("LogNormalDouble", np.float64, (1, 0.5), scipy.stats.lognorm(0.5, scale=np.e)),
                ("Poisson", np.uint32, (2.5,), scipy.stats.poisson(2.5)),
                ("Poisson", np.uint32, (9000,), scipy.stats.poisson(9000)),
            ):
                script.call(f"curandGenerate{name}", "g", script.device(np.zeros(count, dtype)), count, *arguments)
                drawn.append(distribution)
    run = nbgpu.run(script.source, script.write_input(tmp_path))
    assert (run.stdout, {finding.severity for finding in run.findings}) == ("", {"warning"})
    for values, distribution in zip(script.read_output(tmp_path), drawn, strict=True):
        points = np.unique(values)
        shares = np.searchsorted(np.sort(values), points, "right") / count
        assert abs(shares - distribution.cdf(points)).max() == pytest.approx(0, abs=2 / count**0.5)
