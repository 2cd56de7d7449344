"""The exact source and options that CuPy would be sent, under the real NVRTC and hipRTC."""

import re

import numpy as np
import pytest

import nbgpu
from nbgpu.api import deduction
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.frontends.vendor import building
from nbgpu.frontends.vendor.target import Compiled, VendorTarget
from nbgpu.tools.selftest.bench import KERNELS
from tests.backends.test_discovery import run_suite
from tests.conformance import CASES, skips
from tests.support import vendors
from tests.support.helpers import ROOT, SAXPY, marked_line, python

pytestmark = pytest.mark.vendor

TARGETS = {
    "sm_80": VendorTarget("cuda", "NVRTC 13", 32, "sm_80"),
    "sm_75": VendorTarget("cuda", "NVRTC 12.8", 32, "sm_75"),  # Colab's T4.
    "gfx90a": VendorTarget("hip", "hipRTC 6.3", 64, "gfx90a"),
    "gfx1100": VendorTarget("hip", "hipRTC 6.3", 32, "gfx1100"),
}
EXTRAS = {"sm_80": vendors.CUDA, "sm_75": vendors.CUDA_12}
everywhere = pytest.mark.parametrize("target", TARGETS)
with_each_extra = pytest.mark.parametrize("target", EXTRAS)


def build(target, source, instance=None, **options):
    target, extra = TARGETS[target], EXTRAS.get(target)
    if extra:
        target = target._replace(include_dirs=tuple(map(str, vendors.cuda_includes(extra))))

    def compile(job):
        return Compiled(*vendors.run_compiler(target.language, job.text, job.options, job.names, job.headers, extra))

    unit = Unit(Source.from_text(source), {}, target.language, Options().changed(**options), instance)
    product, _ = building.build(unit, target, compile)
    assert all(name.encode() in product.binary for name in product.names.values())
    return product


@pytest.mark.parametrize(
    ("case", "target"),
    [
        (case, name)
        for name in ("sm_80", "sm_75", "gfx1100")
        for case in CASES
        if case.language == TARGETS[name].language
    ],
    ids=str,
)
def test_the_conformance_table_compiles(case, target):
    """It is compiled for gfx90a where it runs through the real CuPy."""
    if reason := skips.for_target(case, TARGETS[target]):
        pytest.skip(reason)
    product = build(target, case.source)
    if product.interface.templates:
        run = case.prepare(np.random.default_rng(7), TARGETS[target].warp_size)
        given = tuple(map(deduction.spell_argument, run.template))
        instance = deduction.instance(product.interface.templates[0], given, {}, list(run.args.values()))
        product = build(target, case.source, instance)
    assert product.interface.kernels


@with_each_extra
def test_the_self_tests_kernels_compile(target):
    """All but the one that must not. hipRTC has them where the self-test runs through the real CuPy."""
    for path in sorted({*KERNELS.glob("*.cu"), *KERNELS.glob("*.hip")} - {KERNELS / "mistake.cu"}):
        source = path.read_text() if path.suffix == ".cu" else nbgpu.port(nbgpu.compile(path), "cuda").source
        instance = "shapes::repeat<float, 1>" if path.stem == "templates" else None
        assert build(target, source, instance, defines={"WIDE": 1}).interface.kernels, path.name


def test_the_conformance_table_passes_through_the_stand_in():
    run_suite("cuda", "tests/conformance/test_conformance.py", only="test_device and cuda-")


@everywhere
def test_errors_and_warnings_are_on_the_users_lines(target):
    source = "#include <stdio.h>\n\n__global__ void k(int* x) {\n    x[0] = missing;  // HERE\n}"
    with pytest.raises(nbgpu.CompileError) as caught:
        build(target, source, defines={"N": 4})
    [error] = caught.value.diagnostics
    assert (error.line, error.span.marked) == (marked_line(source), "missing")
    [warning] = build(target, source.replace("missing", "1 / 0")).warnings
    assert warning.line == marked_line(source)


@everywhere
def test_standard_headers_and_host_code_do_no_harm(target):
    headers = [
        "stdio.h",
        "stdint.h",
        "math.h",
        "float.h",
        "cassert",
        "iostream",
        "vector",
        "limits",
        "algorithm",
        "array",
    ]
    source = (
        "".join(f"#include <{name}>\n" for name in headers)
        + """using namespace std;
    __global__ void k(float* x, uint8_t n) {
        std::array<float, 2> a{INFINITY, FLT_MAX};
        assert(n < UINT8_MAX);
        x[0] = std::min(a[1], std::numeric_limits<float>::max()) + M_PI + std::sqrt(x[1]);
        printf("%f\\n", x[0]);
    }
    int main() { vector<float> v(2); k<<<1, 1>>>(v.data(), 1); cout << v[0] << endl; }"""
    )
    assert [str(item) for item in build(target, source).interface.kernels] == ["k(float* x, uint8_t n)"]


@everywhere
def test_overloads_namespaces_and_symbols_get_their_names(target):
    source = """namespace a { __constant__ float coef[4]; __global__ void k(float4* x) { x->x = coef[0]; }
    __global__ void k(int* x, int n = 1) { *x = n; } }
    extern "C" __global__ void plain() {}"""
    names = build(target, source).names
    assert len(set(names.values())) == 4
    assert "plain" in names.values()


@everywhere
@pytest.mark.parametrize("option", ["fast_math", "fma"])
def test_options_change_the_code(target, option):
    source = "__global__ void k(float* x) { x[0] = x[1] * x[2] + x[3]; x[4] /= x[5]; }"
    first, second = (build(target, source, **{option: value}).job.options for value in (True, False))
    assert first != second
    assert not any("ftz" in item for item in (*first, *second))


@with_each_extra
def test_infinity_and_nan_are_constants(target):
    source = """__constant__ float edges[] = {-INFINITY, NAN, HUGE_VALF};
    __global__ void k(float* x) { constexpr float lowest = -INFINITY; *x = fmaxf(lowest, edges[threadIdx.x]); }"""
    assert np.array([-np.inf, np.nan, np.inf], np.float32).tobytes() in build(target, source).binary


@with_each_extra
def test_generic_lambdas_compile_and_a_missing_mark_is_still_an_error(target):
    source = """__global__ void k(float* x) {
        auto first = [](int, const auto& a) { return a; };
        *x = [&] (auto... all) { return (first(0, all) + ...); }(x[1], 2);
    }"""
    assert len(build(target, source).interface.kernels) == 1
    with pytest.raises(nbgpu.CompileError):
        build(target, "void k(float* x) { x[threadIdx.x] = 1; }")


ONLY_FOR_NVIDIA = {
    "wmma": """#include <mma.h>
        using namespace nvcuda;
        __global__ void k(const half* a, float* c) {
            wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
            wmma::fill_fragment(sum, __half2float(*a));
            wmma::store_matrix_sync(c, sum, 16, wmma::mem_row_major);
        }""",
    "curand": """#include <cuda_fp16.h>
        #include <curand_kernel.h>
        __global__ void k(const half* a, float* c) {
            curandState state;
            curand_init(1, threadIdx.x, 0, &state);
            *c = curand_uniform(&state);
        }""",
    "cub": """#include <cub/cub.cuh>
        __global__ void k(const half* a, float* c) {
            using Reduce = cub::BlockReduce<float, 128>;
            __shared__ Reduce::TempStorage room;
            *c = Reduce(room).Sum(c[threadIdx.x]);
        }""",
    "ptx": """#include <cuda_fp16.h>
        __global__ void k(const half* a, float* c) { asm("tanh.approx.f32 %0, %1;" : "=f"(*c) : "f"(c[1])); }""",
    "grid": """#include <cooperative_groups.h>
        #include <cuda_fp16.h>
        __global__ void k(const half* a, float* c) { cooperative_groups::this_grid().sync(); *c = 1; }""",
}


@with_each_extra
@pytest.mark.parametrize("feature", ONLY_FOR_NVIDIA)
def test_what_only_the_vendor_can_build_keeps_its_argument_rules(feature, target):
    product = build(target, ONLY_FOR_NVIDIA[feature])
    [kernel] = product.interface.kernels
    assert [(item.type.element.size, item.type.element.const) for item in kernel.parameters] == [(2, True), (4, False)]
    assert product.synchronises_grid == (feature == "grid")


@with_each_extra
def test_the_real_cupy_compiles_our_jobs_and_has_all_that_we_call(target):
    text = "".join(path.read_text() for path in (ROOT / "nbgpu/backends/cupy").glob("*.py"))
    used = set(re.findall(r"(?<![\w\"'])_?(runtime|driver|nvrtc|cuda)\.(\w+)\b(?! import)", text))
    assert len(used) > 25
    script = f"""
        import cupy, pytest, nbgpu
        from nbgpu.backends.cupy import driver as cupy_driver, probe as cupy_probe
        from nbgpu.frontends.vendor import building, target
        for module, name in {used!r}:
            assert hasattr(cupy.cuda if module == "cuda" else getattr(cupy.cuda, module), name), (module, name)
        unit = nbgpu.compile({SAXPY!r}, device="cpu")._unit
        for capability in (80, 990):
            architecture = cupy_probe._architecture(capability, cupy.cuda.nvrtc.getSupportedArchs())
            aim = target.VendorTarget("cuda", "NVRTC", 32, architecture, cupy_probe._cuda_headers(cupy))
            product, _ = building.build(unit, aim, lambda job: cupy_driver.compile(cupy.cuda.nvrtc, job))
            print(product.binary[1:4] == b"ELF", b".entry _Z5saxpy" in product.binary)
    """
    assert python(script, **vendors.installed(EXTRAS[target])) == "True False\nFalse True\n"


@with_each_extra
def test_the_real_cupy_with_no_driver_is_explained(target):
    script = "import nbgpu; from nbgpu.backends.vendor import probe; print(nbgpu.current_device().id, probe.survey('cupy').problem)"
    assert python(script, **vendors.installed(EXTRAS[target])) in ("cpu no-driver\n", "cuda:0 \n")
