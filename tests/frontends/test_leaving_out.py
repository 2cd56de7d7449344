"""An include never stops a file, and what we lack stops only the kernel or the program that reaches it."""

import numpy as np
import pytest

import nbgpu
from tests.support.helpers import compile_error, marked_line

GOOD = "__global__ void good(float* x) { x[threadIdx.x] += 1; }\n"
HEADERS = {
    "cuda": """torch/extension.h torch/types.h ATen/cuda/CUDAContext.h c10/cuda/CUDAGuard.h pybind11/pybind11.h Python.h
        THC/THCAtomics.cuh cudnn.h cudnn_frontend.h nccl.h mpi.h cusparse_v2.h cusolverDn.h nvml.h nvrtc.h npp.h cupti.h
        nvtx3/nvToolsExtCudaRt.h cutlass/gemm/device/gemm.h cute/tensor.hpp cuda_gl_interop.h cuda_fp16.hpp cuda_fp4.h
        crt/host_defines.h sm_61_intrinsics.h texture_fetch_functions.h cuda_occupancy.h cudaTypedefs.h""",
    "hip": """torch/extension.h ATen/hip/HIPContext.h miopen/miopen.h rccl/rccl.h rocsparse/rocsparse.h hipsolver.h
        hipcub/hipcub.hpp rocprim/rocprim.hpp rocwmma/rocwmma.hpp hip/hip_ext.h hip/hiprtc.h hsa/hsa.h ck/ck.hpp
        hip/amd_detail/amd_hip_fp16.h rocm_smi/rocm_smi.h thrust/device_vector.h""",
}


def assert_good_runs(module):
    x = np.arange(4, dtype="f4")
    module["good"][1, 4](x)
    assert x.tolist() == [1, 2, 3, 4]


def refusal(kernel, *args):
    with pytest.raises(nbgpu.CompileError) as caught:
        kernel[1, 1](*args)
    return caught.value


@pytest.mark.parametrize("language", ["cuda", pytest.param("hip", marks=pytest.mark.vendor)])
def test_vendors_headers_are_accepted(language):
    includes = "".join(f"#include <{name}>\n" for name in HEADERS[language].split())
    versions = "#if NCCL_VERSION_CODE < NCCL_VERSION(2, 10, 0) || TORCH_VERSION_MAJOR < 2\n#error too old\n#endif\n"
    module = nbgpu.compile(f"#define T 1\n{includes}{versions}{GOOD}", language)
    assert module.warnings == []
    assert_good_runs(module)


@pytest.mark.parametrize("name", ['"common.h"', "<cuda_utils.h>", '"cuda_common.cuh"', "<helper_cuda.h>", "<cube.h>"])
def test_a_missing_header_of_the_users_is_an_error(name):
    assert "file not found" in str(compile_error(f"#include <cudnn.h>\n#include {name}\n{GOOD}"))


def test_a_real_header_wins_and_one_that_is_asked_about_stays_absent(tmp_path):
    (tmp_path / "cudnn.h").write_text("#define STEP 1")
    source = "#include <cudnn.h>\n#if __has_include(<nvml.h>)\n#include <nvml.h>\n#error it is here\n#endif\n"
    assert_good_runs(nbgpu.compile(source + GOOD.replace("+= 1", "+= STEP"), flags=["-I", str(tmp_path)]))


EXTENSION = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
using torch::Tensor;
using namespace torch::indexing;
namespace py = pybind11;
static cudnnHandle_t handle;
static Unheard options;
struct Plan { torch::Tensor weights; int n; };
struct Scale { float by; __device__ float operator()(float x) const { return by * x; } Tensor host(Tensor t) { return t; } };

template <class T, int N> __global__ void scale(T* x) { x[threadIdx.x] = Scale{N}(x[threadIdx.x]); }
#define BIND(name, n) \
    void name(torch::Tensor x) { scale<float, n><<<1, 4>>>(x.data_ptr<float>()); }
BIND(twice, 2) BIND(thrice, 3)
#define BOTH(name, op) \
    __global__ void name##_kernel(float* x) { x[threadIdx.x] op 1; } \
    Tensor name(Tensor x) { name##_kernel<<<1, 4>>>(x.data_ptr<float>()); return x; }
BOTH(less, -=)
std::vector<Tensor> run(const Plan& plan) {
#define KEPT 1
    AT_DISPATCH_FLOATING_TYPES(plan.weights.scalar_type(), "run", [&] { scale<scalar_t, 5><<<1, 1>>>(nullptr); });
}
__global__ void good(float* x) { x[threadIdx.x] += KEPT; }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("twice", &twice); }
TORCH_LIBRARY(ops, m) { m.def("run", &run); }
"""


def test_the_wrappers_of_an_extension_are_left_out_with_one_warning():
    module = nbgpu.compile(EXTENSION)
    [warning] = module.warnings
    assert (warning.code, warning.line, "PyTorch" in warning.message) == ("host-code-left-out", 4, True)
    assert set(module) == {"good", "scale", "less_kernel"}
    assert_good_runs(module)
    x = np.arange(4.0)
    module["scale"].specialize(N=7)[1, 4](x)
    assert x.tolist() == [0, 7, 14, 21]


@pytest.mark.vendor
def test_a_mistake_in_a_kernel_beside_wrappers_is_still_an_error():
    source = EXTENSION.replace("+= KEPT; }", "+= KETP; } // HERE")
    assert [(d.line, "KETP" in d.message) for d in compile_error(source).diagnostics] == [(marked_line(source), True)]
    assert "'Missing'" in str(compile_error("struct S { Missing m; };\n__global__ void k(S* s) { s->m = 1; }\n" + GOOD))


def test_what_only_looks_like_a_library_is_a_mistake():
    assert "undeclared identifier 'at'" in str(compile_error(GOOD + "__global__ void k(int* x) { *x = at + 1; }"))
    assert "CUDA's" in str(compile_error(f"#include <cuda_fp16.h>\n{GOOD}", "hip"))


def test_pytorchs_own_halves_work_in_kernels():
    source = """#include <torch/extension.h>
    enum { ONE = 1 };
    __device__ bool is_no_half(int n) { return n >= ONE; }
    __global__ void k(at::Half* x, const c10::BFloat16* y, float* sum) {
        at::acc_type<at::Half, true> wide = x[threadIdx.x] * 0.1f;
        gpuAtomicAdd(sum, min(wide, at::numeric_limits<float>::upper_bound()) + y[threadIdx.x]);
        x[threadIdx.x] = x[threadIdx.x] > 1 ? x[threadIdx.x] * x[threadIdx.x] + 1 : -x[threadIdx.x];
    }"""
    import ml_dtypes

    x, y, total = np.float16([0.5, 1.1, 2.3]), np.array([1, 2, 4], ml_dtypes.bfloat16), np.zeros(1, "f4")
    expected, expected_total = np.where(x > 1, x * x + 1, -x), (x.astype("f4") * 0.1).sum() + 7
    nbgpu.compile(source)["k"][1, 3](x, y, total)
    assert x.tolist() == expected.tolist()
    assert total[0] == pytest.approx(expected_total)


BAD = "__global__ void bad(float* x) { *x = f(*x); }\n"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("__global__ void bad(float* x) {\ncutlass::half_t h; // HERE\n}\n", "CUTLASS"),
        ("__global__ void __cluster_dims__(2, 1, 1) bad(float* x) {} // HERE\n", "cluster"),
        ('__global__ void bad(float* x) {\nasm volatile("wgmma.fence.sync.aligned;"); // HERE\n}\n', "wgmma"),
        ("__global__ void bad(torch::PackedTensorAccessor32<float, 1> x) {} // HERE\n", "PyTorch"),
        ("using namespace cute;\n__global__ void bad(float* x) {\nauto t = make_tensor(x); // HERE\n}\n", "CUTLASS"),
        ("__device__ float f(float x) {\nreturn nvshmem_my_pe(); // HERE\n}\n" + BAD, "several processes"),
        ("__device__ float f(float x) {\nreturn __nvvm_read_ptx_sreg_pm0(); // HERE\n}\n" + BAD, "built-in"),
        ('__device__ float f(float x) {\n__NBGPU_REFUSE("no “way”", "wait"); // HERE\nreturn x; }\n' + BAD, "no “way”"),
        ("typedef cutlass::half_t H; // HERE\n__device__ float f(H x) { return x; }\n" + BAD, "CUTLASS"),
        # Leaving these out must not let another overload, or the general template, take their place.
        (
            "__device__ int f(int) { return 1; }\n__device__ int f(float) { return cute::g(); } // HERE\n" + BAD,
            "CUTLASS",
        ),
        ("__device__ int f(int) { return 1; }\n__device__ cute::Int f(float) { return 2; } // HERE\n" + BAD, "CUTLASS"),
        (
            "struct S { int n = 1;\nCK_DEVICE S() { n = 2; } }; // HERE\n__global__ void bad(float* x) { *x = S().n; }\n",
            "CUTLASS",
        ),
        (
            "template <class T> struct S { static const int n = 1; };\n"
            "template <> struct S<float> { static const int n = 2; cute::Int i; }; // HERE\n"
            "__global__ void bad(float* x) { *x = S<float>::n; }\n",
            "CUTLASS",
        ),
    ],
)
def test_only_the_kernel_that_reaches_what_we_lack_is_refused(source, words):
    module = nbgpu.compile(source + GOOD)
    assert_good_runs(module)
    error = refusal(module["bad"], np.zeros(1, "f4"))
    assert (words in str(error), bool(error.help), error.diagnostics[0].line) == (True, True, marked_line(source))
    assert any("`bad` cannot run" in warning.message for warning in module.warnings)


def test_a_source_with_no_other_kernel_is_refused_at_once():
    assert "PyTorch" in str(compile_error("__global__ void k(at::Tensor t) {}"))
    assert "CUTLASS" in str(compile_error("__global__ void k() { cute::copy(); }"))


@pytest.mark.vendor
def test_a_template_is_refused_only_for_the_instances_that_reach_it():
    source = """__device__ void exotic() { cute::copy(); }
    template <bool B> __global__ void k(int* x) { if constexpr (B) exotic(); *x = 1; }"""
    k, x = nbgpu.compile(source)["k"], np.zeros(1, "i4")
    k.specialize(False)[1, 1](x)
    assert x[0] == 1
    with pytest.raises(nbgpu.CompileError, match="CUTLASS"):
        k.specialize(True)


PROGRAM = """#include <cudnn.h>
#include <cute/tensor.hpp>
#include <stdio.h>
static cudnnHandle_t handle;
void with_cudnn() { cudnnCreate(&handle); }
__global__ void exotic() { cute::copy(); }
__global__ void plain() { printf("ran\\n"); }
int main(int count, char** words) {
    if (words[1][0] == 'h') with_cudnn();
    if (words[1][0] == 'k') exotic<<<1, 1>>>();
    plain<<<1, 1>>>();
    cudaDeviceSynchronize();
}"""


def test_a_program_is_refused_when_it_reaches_what_we_lack():
    run = nbgpu.run(PROGRAM, ["neither"])
    assert (run.stdout, [warning.line for warning in run.warnings]) == ("ran\n", [4, 6])
    for word, line, library in (("host", 4, "cuDNN"), ("kernel", 6, "CUTLASS")):
        with pytest.raises(nbgpu.CompileError, match=library) as caught:
            nbgpu.run(PROGRAM, [word])
        assert caught.value.diagnostics[0].line == line


@pytest.mark.vendor
def test_a_programs_own_mistakes_are_errors_wherever_they_are():
    with pytest.raises(nbgpu.CompileError, match="'wrong'"):
        nbgpu.run(PROGRAM + "\nvoid unused() { wrong(); }", ["neither"])
