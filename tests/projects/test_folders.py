"""A folder's sources, headers, build files and other files, in its port."""

import os
import re

import numpy as np
import pytest

import nbgpu
from tests.projects import solver
from tests.support import vendors
from tests.support.helpers import needs_programs


@pytest.fixture
def folder(tmp_path):
    return solver.write(tmp_path / "solver")


def port_of(tmp_path, files, to="hip", **options):
    for name, text in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return nbgpu.port(tmp_path / "in", to, **options)


def manual(port):
    return [(note.file, note.line, note.code) for note in port.notes if note.level == "manual"]


KERNEL = "__global__ void k(int* x) { *x = 1; }\n"


def test_the_tree_is_kept_and_the_original_left_alone(folder, tmp_path):
    before, port = solver.contents(folder), nbgpu.port(folder, "hip")
    port.save(tmp_path / "out")
    saved = solver.contents(tmp_path / "out")
    assert solver.contents(folder) == before
    assert port.ok, port
    assert saved.keys() - before.keys() == {"nbgpu_hip.h"}
    assert {name for name in before if saved[name] == before[name]} == {"README.md", "data.gz", "src/report.c"}
    assert all(saved[name] == text.encode() for name, text in port.files.items())
    code = "".join(text for name, text in port.files.items() if name.endswith((".cu", ".cuh")))
    assert set(re.findall(r"\bcuda\w+", code)) == {"cudaCheck"}
    assert port.files["src/main.cu"].startswith('// The solver.\n\n#include "../nbgpu_hip.h"\n#include <hip/hip_r')
    assert len(port.notes) == len({(note.file, note.line, note.message) for note in port.notes})
    assert sum(text.count("unsigned min_u(") for text in port.files.values()) == 1
    assert "src/steps.cu" in repr(port)
    assert "src/steps.cu" in port._repr_html_()


def test_build_files_get_the_targets_toolkit(folder):
    files = nbgpu.port(folder, "hip").files
    rows = [" ".join(row.split()) for row in files["Makefile"].replace("\\\n", "").splitlines()]
    assert rows[:4] == [
        "# Needs nvcc, and -arch=sm_70 or later.",
        "ROCM_PATH ?= /opt/rocm",
        "NVCC = $(ROCM_PATH)/bin/hipcc",
        "FLAGS = -O2 --offload-arch=native --offload-arch=native -Wall -fPIC -ffast-math -Iinclude",
    ]
    assert "g++ $^ -o $@ -L$(ROCM_PATH)/lib -lamdhip64 -lhipblas -lm" in rows
    assert "gzip -dc data.gz" in rows
    cmake = files["CMakeLists.txt"]
    assert "CUDA" not in cmake
    for piece in ("VERSION 3.21", "C CXX HIP)", "CMAKE_HIP_STANDARD 17", "find_package(hip REQUIRED)", "hip::host"):
        assert piece in cmake
    assert cmake.endswith('(\n    "src/main.cu"\n    "src/steps.cu"\n    PROPERTIES LANGUAGE HIP)\n')


def test_a_hip_project_goes_to_cuda(tmp_path):
    kernel = "#include <hip/hip_runtime.h>\n__global__ void k(float4* x) { x[0] += x[1]; }\n"
    makefile = "HIPFLAGS = --offload-arch=gfx90a -Wall\nall: a.hip\n\thipcc $(HIPFLAGS) a.hip -lhipblas\n"
    cmake = (
        "project(a HIP CXX)\nfind_package(hipblas)\nadd_library(a a.hip b.cpp)\ntarget_link_libraries(a roc::hipblas)"
    )
    port = port_of(tmp_path, {"a.hip": kernel, "b.cpp": kernel, "Makefile": makefile, "CMakeLists.txt": cmake}, "cuda")
    assert (
        port.files["Makefile"]
        == "HIPFLAGS = -arch=native -Xcompiler=-Wall\nall: a.cu\n\tnvcc $(HIPFLAGS) a.cu -lcublas\n"
    )
    assert not re.search(r"(?i)hip", port.files["CMakeLists.txt"])
    assert '"b.cpp"\n    PROPERTIES LANGUAGE CUDA' in port.files["CMakeLists.txt"]
    assert port.files["nbgpu_cuda.h"].count("operator+=") == 1
    assert manual(port) == [("Makefile", 3, "build-file")]
    port.save(tmp_path / "out")
    assert not (tmp_path / "out/a.hip").exists()
    assert nbgpu.compile(tmp_path / "out/a.cu").lang == "cuda"


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("Makefile", "a:\n\tnvcc a.cu -lcudnn\n", 2),
        ("Makefile", "a.o:\n\tnvcc -dlink a.o\n", 2),
        ("Makefile", "include ../common.mk\n", 1),
        ("CMakeLists.txt", "project(a CUDA)\ntarget_link_libraries(a CUDA::nvjpeg)\n", 2),
        ("setup.py", "import os\nCUDAExtension('a', ['a.cu'])\n", 2),
        ("meson.build", "executable('a', 'a.cu')\n", 1),
        ("host.c", "#include <CL/cl.h>\n", 1),
        ("b.cu", "void f() {\n    cudaGraphicsVDPAURegisterVideoSurface(0, 0, 0);\n}\n", 2),
        ("b.cu", b"\x00\x01\x02\xff\x00", 1),
    ],
)
def test_what_is_not_translated_is_a_manual_note_at_its_line(name, text, line, tmp_path):
    port = port_of(tmp_path, {"a.cu": KERNEL, name: text})
    assert [place[:2] for place in manual(port)] == [(name, line)]
    assert not port


def test_a_name_that_one_program_declares_is_still_the_vendors_in_another(tmp_path):
    files = {
        "mock/cuda.h": "inline int cudaFree(void*) { return 0; }\n",
        "mock/a.cpp": '#include "cuda.h"\nint a = cudaFree(0);',
    }
    port = port_of(tmp_path, files | {"b.cu": "int b = cudaFree(0);"})
    assert ("cudaFree" in port.files["mock/a.cpp"], "hipFree" in port.files["b.cu"]) == (True, True)


def test_a_header_outside_the_folder_is_noted(tmp_path):
    (tmp_path / "common").mkdir()
    (tmp_path / "common/check.h").write_text("#define cudaOk(x) ((x) == cudaSuccess)\n")
    source = f'#include "check.h"\n{KERNEL}bool f() {{ return cudaOk(cudaFree(0)); }}\n'
    port = port_of(tmp_path, {"a.cu": source}, include_dirs=[tmp_path / "common"])
    assert [code for *_, code in manual(port)] == ["outside-header"]
    assert "cudaOk(hipFree(0))" in port.files["a.cu"]


def test_to_and_from_opencl_host_code_is_never_ok(folder, tmp_path):
    port = nbgpu.port(folder, "opencl")
    assert {name for name in port.files if name.endswith(".cl")} == {"src/main.cl", "src/steps.cl"}
    assert {file for file, _, code in manual(port) if code == "host-code"} >= {"src/main.cu", "src/steps.cu"}
    assert {file for file, _, code in manual(port) if code != "host-code"} == {"Makefile", "CMakeLists.txt"}
    assert {"smooth", "never"} <= set(nbgpu.compile(port.files["src/steps.cl"], "opencl"))
    assert {"src/steps_host/smooth_host.c", "src/steps_host/steps.cl"} <= port.host_programs().keys()
    files = {"k.cl": "__kernel void k(__global int* x) { *x = N; }", "host.c": "#include <CL/cl.h>\n"}
    assert [file for file, *_ in manual(port_of(tmp_path, files, "cuda"))] == ["host.c", "k.cl"]
    back = port_of(tmp_path, files, "cuda", defines={"N": 1})
    assert (manual(back), "__global__" in back.files["k.cu"]) == ([("host.c", 1, "host-code")], True)


def test_functions_whose_qualifiers_stand_under_an_if_go_to_opencl():
    qualifiers = "#ifdef __CUDACC__\n__host__ __device__\n#endif\n"
    source = f"{qualifiers}int unused() {{ return 0; }}\n{qualifiers}int twice(int a) {{ return 2 * a; }}\n"
    x = np.int32([3])
    nbgpu.port(source + "__global__ void k(int* x) { *x = twice(*x); }", "opencl").compile()["k"][1, 1](x)
    assert x[0] == 6


def test_files_as_people_save_them(tmp_path):
    files = {"a.cu": f"// caf\xe9\r\n{KERNEL}".replace("}\n", "}\r\n").encode("cp1252"), "b.c": b"// caf\xe9\r\n"}
    files |= {"run.sh": "nvcc a.cu\n", ".git/HEAD": "x", "build/CMakeCache.txt": "", "build/a.cu": KERNEL}
    port = port_of(tmp_path, files)
    (tmp_path / "in/run.sh").chmod(0o755)
    (tmp_path / "in/link").symlink_to("build")
    nbgpu.port(tmp_path / "in", "hip").save(tmp_path / "out")
    saved = solver.contents(tmp_path / "out")
    assert saved.keys() == {"a.cu", "b.c", "run.sh"} == port.files.keys()
    assert saved["a.cu"] == f"#include <hip/hip_runtime.h>\n// café\n{KERNEL}".replace("\n", "\r\n").encode()
    assert saved["b.c"] == files["b.c"]
    assert os.access(tmp_path / "out/run.sh", os.X_OK)
    assert os.readlink(tmp_path / "out/link") == "build"


def test_saving_loses_nothing(folder, tmp_path):
    port, out = nbgpu.port(folder, "hip"), tmp_path / "out"
    for inside in (folder, folder / "hip"):
        with pytest.raises(nbgpu.ArgumentError, match="left alone"):
            port.save(inside)
    port.save(out)
    port.save(out)
    (out / "src/main.cu").write_text("by hand")
    (out / "Makefile").unlink()
    with pytest.raises(nbgpu.ArgumentError, match=r"main\.cu is there already"):
        port.save(out)
    assert ((out / "src/main.cu").read_text(), (out / "Makefile").exists()) == ("by hand", False)
    port.save(out, overwrite=True)
    assert (out / "src/main.cu").read_text() == port.files["src/main.cu"]
    one = nbgpu.port(folder / "src/steps.cu", "hip", include_dirs=[folder / "include"])
    one.save(tmp_path / "one")
    assert set(solver.contents(tmp_path / "one")) == {"steps.hip", "solver.cuh"}
    with pytest.raises(nbgpu.ArgumentError, match="made from"):
        one.save(folder / "include", overwrite=True)


def test_mistakes_say_what_to_do(folder, tmp_path):
    with pytest.raises(nbgpu.ArgumentError, match=r"pathlib\.Path"):
        nbgpu.port(str(folder), "hip")
    with pytest.raises(nbgpu.ArgumentError, match="no source in CUDA"):
        port_of(tmp_path, {"a.c": "int main() {}"})
    with pytest.raises(AttributeError, match=r"\.files"):
        nbgpu.port(folder, "hip").source  # noqa: B018


def test_the_magic_takes_a_folder(folder, shell):
    shell.run_cell(f"%port {folder} hip -n ported").raise_error()
    assert "Makefile" in shell.user_ns["ported"].files


@needs_programs
@pytest.mark.vendor
def test_there_and_back_nvcc_builds_it(folder, tmp_path):
    nbgpu.port(folder, "hip").save(tmp_path / "hip")
    back = nbgpu.port(tmp_path / "hip", "cuda")
    back.save(tmp_path / "cuda")
    assert back.ok, back
    flags = re.search(r"FLAGS = (.*)", back.files["Makefile"])[1].replace("native", "sm_75").rstrip("\\").split()[:2]
    sources = [tmp_path / "cuda/src" / name for name in ("main.cu", "steps.cu", "report.c")]
    vendors.nvcc(*flags, f"-I{tmp_path}/cuda/include", *sources, "-o", tmp_path / "program")
