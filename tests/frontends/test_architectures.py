"""The option `arch`, and the architecture that is chosen without it. The limits are those of the vendors' tables."""

import numpy as np
import pytest

import nbgpu
from nbgpu.frontends.options import Options
from nbgpu.programs import nvcc_flags
from tests.support.helpers import ROOT, compile_error, fault, marked_line, needs_programs

MACROS = "__global__ void k(int* p) { p[0] = __CUDA_ARCH__; p[1] = __CUDA_ARCH_LIST__; }"
REDUCES = """\
__device__ int sum(int x) {
    return __reduce_add_sync(~0u, x);  // HERE
}
__global__ void k(int* p) { p[0] = sum(1); p[1] = __CUDA_ARCH__; }
"""
LAST_BYTE = "__global__ void k(int* p, int n) { extern __shared__ char s[]; s[n - 1] = 7; p[0] = s[n - 1]; }"


def results(module, threads=1):
    values = np.zeros(2, np.int32)
    module["k"][1, threads](values)
    return values.tolist()


@pytest.mark.parametrize(
    ("flags", "arch"),
    [
        ("-arch=sm_86", "sm_86"),
        ("-arch compute_80 -code sm_80", "sm_80"),
        ("--gpu-architecture=sm_90a", "sm_90a"),
        ("-gencode arch=compute_75,code=sm_75 -gencode=arch=compute_89,code=[sm_89,compute_89]", "sm_75,sm_89"),
        ("--offload-arch=gfx90a:xnack-", "gfx90a"),
        ("-arch=native", None),
        ("-arch=sm_60", "sm_60"),
    ],
)
def test_flags_mean_the_option(flags, arch):
    assert Options().changed(flags=flags.split()).arch == arch
    line = nvcc_flags.read(flags.split())
    assert (line.options.arch, line.unused) == (arch, {})


def test_the_macros_follow_the_architecture():
    for options, arch, level in (({}, "sm_75", 750), ({"flags": ["-arch", "sm_90a"]}, "sm_90a", 900)):
        module = nbgpu.compile(MACROS, **options)
        assert (module.arch, results(module), module.warnings) == (arch, [level, level], [])
    assert "sm_" not in str(nbgpu.compile(MACROS))
    old = nbgpu.compile(MACROS, arch="sm_60")
    assert (old.arch, results(old)) == ("sm_60", [750, 750])
    assert "compiled for sm_75" in old.warnings[0].message


def test_an_architecture_that_cannot_be_is_refused():
    for arch, lang in (("sm_81", None), (80, None), ("gfx90a", "cuda"), ("sm_80", "opencl")):
        with pytest.raises(nbgpu.ArgumentError, match=str(arch)):
            nbgpu.compile(MACROS, lang, arch=arch)


def test_the_oldest_that_has_what_a_kernel_reaches_is_chosen():
    module = nbgpu.compile(REDUCES)
    assert (module.arch, results(module, 32)) == ("sm_80", [32, 800])
    assert "needs sm_80" in str(module)
    assert nbgpu.compile(REDUCES.replace("sum(1)", "1")).arch == "sm_75"
    error = compile_error(REDUCES, arch="sm_75")
    assert error.diagnostics[0].line == marked_line(REDUCES)
    assert "`__reduce_add_sync` needs sm_80" in error.message


def test_a_command_for_nvcc_that_ran_before_gets_a_warning():
    module = nbgpu.compile(REDUCES, flags=nvcc_flags.read(["-arch=sm_75"]).options.flags)
    assert results(module, 32) == [32, 750]
    assert [(warning.code, warning.line) for warning in module.warnings] == [("vendor-compiler", marked_line(REDUCES))]


GUARDED = {
    "body": "__global__ void k(int* p) {\nint i = 0;\n#if __CUDA_ARCH__ >= 800\np[i] = 1;\n#endif\n}",
    "kernel": "#define AMPERE 800\n#if __CUDA_ARCH__ >= AMPERE\n__global__ void k(int* p) { *p = 1; }\n#endif",
    "function": "__device__ int one() {\n#if __CUDA_ARCH__ > 750\nreturn 1;\n#else\nassert(false);\n#endif\n}\n"
    "__global__ void k(int* p) { *p = one(); }",
    "macro": "#if __CUDA_ARCH__ >= 800\n#define SET *p = 1\n#else\n#define SET\n#endif\n"
    "__global__ void k(int* p) { int own[2] = {1, 2}; __syncthreads(); SET; }",
    "error": "#if __CUDA_ARCH__ < 800\n#error too old\n#endif\n__global__ void k(int* p) { *p = 1; }",
}


@pytest.mark.parametrize("name", GUARDED)
def test_code_that_only_a_newer_one_has_is_not_left_out(name):
    module = nbgpu.compile(GUARDED[name])
    assert (module.arch, results(module)[0], module.warnings) == ("sm_80", 1, [])


def test_a_source_with_code_for_both_stays_and_an_empty_kernel_is_told():
    both = nbgpu.compile(GUARDED["body"].replace("#endif", "#else\np[i] = 2;\n#endif"))
    assert (both.arch, results(both)[0]) == ("sm_75", 2)
    [warning] = nbgpu.compile(GUARDED["body"], arch="sm_75").warnings
    assert "`k` does nothing on sm_75" in warning.message


def test_a_port_and_a_listing_are_of_the_chosen_one():
    module = nbgpu.compile(GUARDED["body"])
    assert results(nbgpu.port(module, "hip").compile())[0] == 1
    assert ".target sm_80" in module["k"].asm()


def test_amds_architectures_have_their_macros_and_wavefronts():
    source = """__global__ void k(int* p) {
        __shared__ char s[64 << 10];
        p[0] = s[65535] = __AMDGCN_WAVEFRONT_SIZE;
        #ifdef __gfx90a__
        p[1] = __popcll(__ballot(1));
        #elif __gfx1100__
        p[1] = -warpSize;
        #endif
    }"""
    assert results(nbgpu.compile(source, arch="gfx90a"), 64) == [64, 64]
    assert results(nbgpu.compile(source, arch="gfx1100"), 64) == [32, -32]
    unnamed = nbgpu.compile(source, "hip", device="cpu:wave64")
    assert (unnamed.arch, results(unnamed, 64)) == ("gfx90a", [64, 64])


@pytest.mark.parametrize(("arch", "kib"), [(None, 48), ("sm_75", 64), ("sm_86", 99), ("sm_90", 227)])
def test_a_launch_from_python_opts_in_by_naming_an_architecture(arch, kib):
    k, out, size = nbgpu.compile(LAST_BYTE, arch=arch)["k"], np.zeros(1, np.int32), kib << 10
    k[1, 1, size](out, size)
    assert out[0] == 7
    assert fault(k[1, 1, size], out, size + 1).findings[0].index == size
    with pytest.raises(nbgpu.LaunchError, match=f"limit is {size}") as caught:
        k[1, 1, size + 1](out, size)
    roomier = {None: "sm_75", "sm_75": "sm_80", "sm_86": "sm_87"}
    assert f'arch="{roomier[arch]}"' in caught.value.help if arch in roomier else "arch" not in caught.value.help
    if arch == "sm_90":
        assert k[1, 1, size].check(out, size).ok


OPTS_IN = (ROOT / "tests/frontends/opts_in.cu").read_text()


@needs_programs
@pytest.mark.parametrize(
    ("arch", "expected"),
    [
        ("sm_75", "7.5 65536 1024 | 1 1 1 | 0 0"),
        ("sm_89", "8.9 102400 1536 | 1 0 0 | 1 89"),
        (None, "7.5 65536 1024 | 1 0 0 | 2 75"),
    ],
)
def test_a_program_opts_in_to_what_its_architecture_has(arch, expected):
    run = nbgpu.run(OPTS_IN, arch=arch, spot_check=False)
    assert run.stdout.strip() == expected
    assert "cudaFuncSetAttribute(k, cudaFuncAttributeMaxDynamicSharedMemorySize, 81920)" in run.findings[0].help
    assert any("needs sm_80" in finding.headline for finding in run.findings) == (arch is None)
