"""Source as people paste and save it, and what they are told when it is wrong."""

import os

import numpy as np
import pytest

import nbgpu
from tests.support.helpers import SAXPY, compile_error, kernel, marked_line

PLAIN = """\
// Größe: “quoted” \u2013 it\u2019s fine
__global__ void k(int* x) {
    x[0] = 'a' - 90; /* ± */
    printf("é\\n");
}
void launch(int* x) { k<<<1, 1>>>(x); }
"""


def assert_runs(source):
    x = np.zeros(1, "i4")
    assert kernel(source)[1, 1](x).stdout == "é\n"
    assert x[0] == 7


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("// G", "\ufeff// G"),
        ("    ", "\t"),
        (" ", "\xa0"),
        (" ", "\u3000"),
        ("void", "vo\u200bid\u200b\u2060"),
        ("<<<1, 1>>>", " << <1, 1 >> > "),
        ("<<<1, 1>>>", "< < < dim3(1), (2 > 1) > > >"),
        ("Größe", "大小 размер حجم 🚀 \u2028 \ud800"),
        ('"é\\n"', "“é\\n”"),
        ("'a'", "\u2018a\u2019"),
        (" - ", " \u2013 "),
        (" - ", "\u2212"),
        ("x", "größe"),
    ],
    ids=ascii,
)
def test_pasted_text(old, new):
    assert_runs(PLAIN.replace(old, new))


@pytest.mark.parametrize(
    ("character", "name"),
    [("\u2013", "en dash"), ("\xd7", "multiplication"), ("\uff1b", "`;`"), ("”", "quotation")],
)
def test_characters_that_cannot_be_guessed_are_named(character, name):
    error = compile_error(f"__global__ void k(int* x) {{\n  x[0] = {character}x[1];\n}}")
    assert (error.diagnostics[0].line, error.diagnostics[0].column) == (2, 10)
    assert name in str(error)


def test_literals_and_skipped_text_are_left_alone():
    assert_runs(f"#if 0\n注意\uff1a a \xd7 b\n#endif\n{PLAIN}")
    k = kernel('__global__ void k() { printf("a\xa0\u2013 << <“ >> >(" R"x(”)x" "%d", 1\'000); }')
    assert k[1, 1]().stdout == "a\xa0\u2013 << <“ >> >(”1000"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_files_and_headers_in_any_encoding_and_folder(encoding, tmp_path):
    folder = tmp_path / "mes données (2)"
    folder.mkdir()
    (folder / "noyau é.cuh").write_bytes(PLAIN.replace("\n", "\r\n").replace("    ", "\xa0").encode(encoding))
    (folder / "main.cu").write_bytes('#include "noyau é.cuh"'.encode(encoding))
    assert_runs(folder / "noyau é.cuh")
    assert_runs(folder / "main.cu")


def test_headers_are_found_and_their_lines_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "inner.h").write_text("#pragma once\n__device__ int get(int* p) {\nreturn p[LAST]; }")
    (tmp_path / "outer.h").write_text("#include <inner.h>\n#include <inner.h>")
    source = '#include "outer.h"\n__global__ void k(int* x) { *x = get(x); }'
    assert "inner.h" in str(compile_error(source))
    [diagnostic] = compile_error(source, include_dirs=["lib"]).diagnostics
    assert (diagnostic.file, diagnostic.line) == (os.path.join("lib", "inner.h"), 3)
    with pytest.raises(nbgpu.KernelFault, match=r"inner\.h\n  3 \| return p\[LAST\]"):
        kernel(source, include_dirs=["lib"], defines={"LAST": 5})[1, 1](np.zeros(1, "i4"))


def test_an_empty_header_is_read_in_silence(tmp_path, caplog):
    (tmp_path / "empty.h").touch()
    assert list(nbgpu.compile(f'#include "empty.h"\n{SAXPY}', include_dirs=[tmp_path])) == ["saxpy"]
    assert caplog.records == []


def test_a_module_keeps_the_headers_that_it_was_made_with(tmp_path):
    (tmp_path / "n.h").write_text("#define N 1")
    k, x = (
        kernel('#include "n.h"\ntemplate <class T> __global__ void k(T* x) { *x = N; }', include_dirs=[tmp_path]),
        np.zeros(1),
    )
    (tmp_path / "n.h").write_text("#define N 22222")
    k[1, 1](x)
    assert x[0] == 1


def test_an_error_has_its_line_and_a_caret_under_the_right_character():
    error = compile_error("__global__ void k(int* x) {\n\t/* 大 é */ x[0] = missing;\n}")
    assert (error.diagnostics[0].line, error.diagnostics[0].column) == (2, 19)
    assert str(error).splitlines() == [
        "use of undeclared identifier 'missing'",
        "",
        "  2 |     /* 大 é */ x[0] = missing;",
        "    |                       ^^^^^^^",
    ]


def test_warnings_are_kept():
    [warning] = nbgpu.compile("__global__ void k(float* x) {\nfloat sum;\nsum += *x; }").warnings
    assert (warning.line, warning.severity) == (3, "warning")
    assert "uninitialized" in warning.message
    assert nbgpu.compile(SAXPY).warnings == []
    assert "no kernel" in nbgpu.compile("").warnings[0].message
    assert "`main` is not run" in nbgpu.compile(SAXPY + "int main() {}").warnings[0].message


def in_kernel(body, before=""):
    return f"{before}\n__global__ void k(float* x) {{\n{body}\n}}"


@pytest.mark.parametrize(
    ("language", "source", "words"),
    [
        ("cuda", in_kernel('asm volatile("st.f32 %0, 0;" : "=m"(*x)); // HERE'), "inline PTX"),
        ("hip", in_kernel('asm volatile("v_mov_b32 %0, 0" : "=v"(*x)); // HERE'), "inline assembly"),
        (
            "cuda",
            "__global__ void k(cudaTextureObject_t t, float* x) { // HERE\n*x = tex2D<float>(t, 0, 0); }",
            "textures",
        ),
        ("cuda", in_kernel("*x = image.normalized;", "texture<float, 2> image; // HERE"), "textures"),
        ("hip", in_kernel("*x = tex1Dfetch<float>(0, 1); // HERE"), "textures"),
        ("opencl", "\nkernel void k(read_only image2d_depth_t image) {} // HERE", "images"),
        ("hip", in_kernel("rocwmma::fragment<rocwmma::accumulator, 16, 16, 16, float> f; // HERE"), "rocWMMA"),
        ("hip", in_kernel("hipcub::WarpReduce<float> r; // HERE"), "CUB"),
        ("hip", in_kernel("k<<<1, 1>>>(x); // HERE"), "dynamic parallelism"),
        (
            "cuda",
            in_kernel("cooperative_groups::this_cluster().sync(); // HERE", "#include <cooperative_groups.h>"),
            "cluster",
        ),
        ("hip", in_kernel("*x = __shfl_down_sync(0xffffffff, *x, 1); // HERE"), "64-bit"),
        ("hip", in_kernel("unsigned mask = __ballot(1);\n__syncwarp(mask); // HERE"), "64-bit"),
        ("cuda", in_kernel("*x = __shfl_down(*x, 1); // HERE"), "__shfl_down_sync(0xffffffff"),
        ("cuda", in_kernel("float2 a{}, b = a + a; // HERE"), "no operators"),
        ("cuda", in_kernel("half h; // HERE"), "cuda_fp16.h"),
        ("cuda", in_kernel("__nv_fp8_e4m3 h; // HERE"), "cuda_fp8.h"),
        ("cuda", "__global__ void k() {\nint i; // HERE\n\n", "expected '}'"),
        ("cuda", "```cuda // HERE\n__global__ void k() {}\n```", "Markdown"),
        ("hip", in_kernel("*x = __builtin_amdgcn_rcpf(*x); // HERE"), "built-in of a vendor's compiler"),
        ("cuda", in_kernel("*x = f(); // HERE", "float f() { return 1; }"), "`__device__`"),
        ("cuda", in_kernel("*x = rand(); // HERE"), "`__device__`"),
        (
            "cuda",
            in_kernel("*x = f(); // HERE", "__device__ float f();"),
            "`f` is declared, but has no definition",
        ),
        ("cuda", in_kernel("c[0] = 1; // HERE", "__constant__ int c[2];"), "constant memory"),
        (
            "cuda",
            "__global__ void k() { // HERE\n__shared__ float s[12289]; s[0] = 1; }",
            "49156 bytes of shared memory",
        ),
        ("cuda", in_kernel("", "__constant__ char c[65537]; // HERE"), "64 KiB"),
        ("cuda", "struct S { char c[5000]; };\n__global__ void k(S s) {} // HERE", "4096"),
        ("opencl", "kernel void k(global float* x) {\nx[threadIdx.x] = 1; // HERE\n}", "get_local_id(0)"),
        ("opencl", "__global__ void k(float* x) { // HERE\nx[threadIdx.x] = 1;\n}", "%%kernel cuda"),
        ("opencl", "kernel void k(global float* x) {\nlocal float* p = x; // HERE\n}", "address space"),
    ],
)
def test_what_is_refused_is_named_with_its_line(language, source, words):
    error = compile_error(source, language)
    assert words in str(error)
    assert error.diagnostics[0].line == marked_line(source)


def test_a_variable_called_texture_is_no_texture():
    assert "not supported" not in str(compile_error(in_kernel("const int texture = 0; texture = 1;")))


def test_host_code_that_does_not_compile_is_left_out_with_a_warning():
    module = nbgpu.compile(SAXPY + "namespace host {\nvoid run() {\n    if (1) { cudaNoSuchCall(); }\n}\n}")
    assert [(item.line, "cudaNoSuchCall" in item.message) for item in module.warnings] == [(7, True)]
    assert list(module.kernels) == ["saxpy"]
    for marks in ("__global__", "__device__", "__host__ __device__"):
        hidden = f"#define MARKS {marks}\nMARKS void f() {{ wrong(); }}\n__global__ void k() {{ {'' if 'global' in marks else 'f();'} }}"
        assert "'wrong'" in str(compile_error(hidden))


@pytest.mark.parametrize(
    ("source", "language"),
    [
        ("// __kernel void, get_global_id, hipMalloc\n__global__ void kernel() {}", "cuda"),
        ("#include <hip/hip_runtime.h>\n__global__ void k() {}", "hip"),
        ("__global__ void k(int* x) { *x = hipThreadIdx_x; }", "hip"),
        ("__global__ void k(int* x) { *x = __shfl_xor(*x, 1); }", "hip"),
        ("/* __global__ */ kernel\nvoid k() {}", "opencl"),
    ],
)
def test_detection(source, language):
    assert nbgpu.compile(source).lang == language


def test_unknown_languages():
    assert "cuda, hip, opencl" in str(compile_error(SAXPY, "metal"))


def test_files_that_are_no_source(tmp_path):
    (tmp_path / "a.out").write_bytes(bytes(range(256)) * 9)
    assert "not text" in str(compile_error(tmp_path / "a.out"))
    assert "cannot read" in str(compile_error(tmp_path / "missing.cu"))
    assert "not a file" in str(compile_error(tmp_path))
    with pytest.raises(nbgpu.ArgumentError, match=r"pathlib\.Path"):
        nbgpu.compile(str(tmp_path / "a.out"))


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_including_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.h")
    assert "not a file" in str(compile_error("#include <pipe.h>", include_dirs=[tmp_path]))


def test_the_limits_on_size_and_time(monkeypatch):
    assert "limit is 2 MiB" in str(compile_error(SAXPY + " " * (2 << 20)))
    monkeypatch.setenv("NBGPU_COMPILE_TIMEOUT", "1")
    doubling = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40))
    assert "limit of 1 s" in str(compile_error(f"#define M0\n{doubling}M40"))


def test_a_very_long_line_makes_a_short_error():
    assert (
        len(
            str(compile_error("__global__ void k(int* x) { " + "*x = 1; " * 5000 + "wrong; " + "*x = 1; " * 5000 + "}"))
        )
        < 500
    )


@pytest.mark.parametrize("language", ["cuda", "hip", "opencl"])
def test_the_user_s_macros_do_not_reach_our_headers(language):
    names = ["N", "T", "M", "X", "A", "F", "U", "Size", "size", "value", "count", "flags", "a"]
    header = {
        "cuda": "#include <cuda_fp16.h>\n#include <cooperative_groups.h>",
        "hip": "#include <hip/hip_bf16.h>",
    }
    start = "kernel void k(global" if language == "opencl" else "__global__ void k("
    source = f"#define b 1\n{header.get(language, '')}\n{start} int* out) {{ *out = N + b + width; }}"
    out = np.zeros(1, "i4")
    kernel(source, language, defines=dict.fromkeys(names, 10), flags=["-D", "width=100"])[1, 1](out)
    assert out[0] == 111


def test_ndebug_turns_assertions_off():
    out = np.zeros(1, "i4")
    kernel("__global__ void k(int* out) { assert(false); *out = 1; }", defines={"NDEBUG": None})[1, 1](out)
    assert out[0] == 1


def test_a_line_directive_is_honoured():
    assert compile_error("#line 100\n__global__ void k() { wrong; }").diagnostics[0].line == 100


def test_opencls_long_double_is_a_double():
    x = np.float64([3, 0])
    nbgpu.compile("__kernel void k(__global double* x) { long double d = x[0]; x[1] = d * 2.1L; }")["k"][1, 1](x)
    assert x[1] == 3 * 2.1
