"""Code for NVIDIA's hardware under an `#if`: the port takes the source's own fallback, if it has one."""

import numpy as np
import pytest

import nbgpu
from tests.support import vendors

FAST = """\
    size_t to = __cvta_generic_to_shared(tile + threadIdx.x);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" :: "l"(to), "l"(x + threadIdx.x));
"""
WAIT = '    asm volatile("cp.async.wait_all;" ::: "memory");\n'
PLAIN = "    tile[threadIdx.x] = x[threadIdx.x];\n"
GUARDED = {
    "newer": f"#if __CUDA_ARCH__ >= 800\n{FAST}{WAIT}#else\n{PLAIN}#endif",
    "older": f"#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800\n{PLAIN}#else\n{FAST}{WAIT}#endif",
    "before_the_oldest": f"#if __CUDA_ARCH__ >= 900\n{FAST}#elif __CUDA_ARCH__ > 610\n{FAST}{WAIT}#else\n{PLAIN}#endif",
    "wait_apart": f"#if __CUDA_ARCH__ >= 800\n{FAST}#else\n{PLAIN}#endif\n#if __CUDA_ARCH__ >= 800\n{WAIT}#endif",
    "own_macro": f"#if __CUDA_ARCH__ >= 800\n#define ASYNC\n#endif\n#ifdef ASYNC\n{FAST}{WAIT}#else\n{PLAIN}#endif",
    "defined": f"#ifdef __CUDA_ARCH__\n{FAST}{WAIT}#else\n{PLAIN}#endif",
    "not_defined": f"#ifndef __NVCC__\n{PLAIN}#else\n{FAST}{WAIT}#endif",
}
UNGUARDED = {
    "nothing": f"#if __CUDA_ARCH__ >= 800\n{FAST}{WAIT}#endif",
    "assert": f"#if __CUDA_ARCH__ >= 800\n{FAST}{WAIT}#else\n    assert(false);\n#endif",
    "print": f'#if __CUDA_ARCH__ >= 800\n{FAST}{WAIT}#else\n    printf("too old");\n    return;\n#endif',
    "empty_macro": f"#if __CUDA_ARCH__ >= 800\n#define GET {' '.join((FAST + WAIT).split())}\n#else\n#define GET\n#endif\nGET",
    "users_choice": f"#if __CUDA_ARCH__ >= 350 && defined(ASYNC)\n#error\n#endif\n#ifndef SLOW\n{FAST}{WAIT}#else\n{PLAIN}#endif",
}


def fetch(body):
    start = "__global__ void fetch(const float* x, float* out) {\n    __shared__ float tile[32];\n"
    return f"{start}{body}\n    out[threadIdx.x] = tile[threadIdx.x];\n}}\n"


def assert_it_copies(kernel):
    x, out = np.random.default_rng(0).random((2, 32), np.float32)
    kernel.on("cpu:wave64")[1, 32](x, out)
    assert np.array_equal(out, x)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("older", "hip"),
        ("before_the_oldest", "hip"),
        ("own_macro", "hip"),
        ("wait_apart", "opencl"),
        ("not_defined", "opencl"),
    ],
)
def test_the_port_takes_the_fallback(name, target):
    port = nbgpu.port(nbgpu.compile(fetch(GUARDED[name]), arch="sm_80"), target)
    assert port.ok, port
    assert any(note.code == "architecture" and note.level == "warning" for note in port.notes)
    assert_it_copies(nbgpu.compile(port.source, target)["fetch"])


@pytest.mark.parametrize("name", [*GUARDED, *UNGUARDED])
def test_only_a_branch_that_does_the_work_is_a_fallback(name):
    assert nbgpu.port(fetch((GUARDED | UNGUARDED)[name]), "hip").ok == (name in GUARDED)


def test_hip_keeps_the_fast_branch_for_nvidia_and_gives_it_back():
    there = nbgpu.port(fetch(GUARDED["newer"]), "hip")
    assert "#if defined(__HIP_PLATFORM_NVIDIA__) && __CUDA_ARCH__ >= 800\n" in there.source
    assert_it_copies(there.compile()["fetch"])
    assert "cp.async" in nbgpu.compile(nbgpu.port(there.source, "cuda").source, arch="sm_80")["fetch"].asm()


def test_a_branch_that_hip_never_builds_needs_no_work(tmp_path):
    (tmp_path / "get.h").write_text(f"#ifndef __HIP_PLATFORM_AMD__\n{FAST}{WAIT}#else\n{PLAIN}#endif\n")
    assert nbgpu.port(fetch('#include "get.h"'), "hip", include_dirs=[tmp_path]).ok


@pytest.mark.vendor
@pytest.mark.parametrize("name", ["newer", "older", "defined"])
def test_hiprtc_takes_the_port(name):
    vendors.compile_for("gfx90a", nbgpu.port(fetch(GUARDED[name]), "hip").source)
