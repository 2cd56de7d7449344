"""Programs in a notebook: cells with `main`, and notebooks that were written for other tools."""

import os
import subprocess
import sys

import numpy as np
import pytest
from IPython.core.error import UsageError
from IPython.utils.capture import capture_output

import nbgpu
from nbgpu.backends import hardware
from nbgpu.programs import nvcc_flags, system, vendor
from tests.support import pocl
from tests.support.cells import stored
from tests.support.helpers import needs_programs, require

pytestmark = needs_programs

PROGRAM = r"""#include <stdio.h>
#ifndef VALUE
#define VALUE 7
#endif
__global__ void k(int* x) { *x = VALUE; }
int main(int argc, char** argv) {
    int *x, a = 0, b = 0;
    cudaMallocManaged(&x, 4);
    k<<<1, 1>>>(x);
    cudaDeviceSynchronize();
    if (argc > 1) scanf("%d\n%d", &a, &b);
    printf("%d %s %d\n", *x, argc > 1 ? argv[argc - 1] : "-", a + b);
}
"""
HEADER = "int twice(int);"
LIBRARY = '#include "twice.h"\nint twice(int x) { return 2 * x; }'
USER = '#include "twice.h"\nint main() { printf("%d\\n", twice(21)); }'


@pytest.fixture
def notebook(shell):
    def run(cell):
        with capture_output() as captured:
            shell.run_cell(cell).raise_error()
        return captured

    run.variables = shell.user_ns
    return run


@pytest.fixture
def compat(notebook, monkeypatch):
    monkeypatch.setenv("PATH", before := os.environ["PATH"])
    monkeypatch.setattr(hardware, "nvidia_driver", lambda: "")
    assert "stand-in" in notebook("%load_ext nbgpu.compat").stdout
    folder = os.get_exec_path()[0]
    yield notebook
    notebook("%unload_ext nbgpu.compat")
    assert (os.environ["PATH"], os.path.exists(folder)) == (before, False)


def bang(line):
    """As `!` runs it."""
    return subprocess.run(line, shell=True, capture_output=True, text=True, timeout=120, stdin=subprocess.DEVNULL)


def test_a_cell_with_main_runs_and_still_binds_its_kernels(notebook):
    notebook.variables["word"] = "last"
    captured = notebook(f'%%kernel --args "-v $word" --stdin "3\\n4"\n{PROGRAM}')
    card, ending = (output.data["text/plain"] for output in captured.outputs)
    assert (captured.stdout, captured.stderr) == ("7 last 7\n", "")
    assert "k(int* x)" in card
    assert "warning" not in card
    assert "status 0" in ending
    assert stored(notebook.variables["k"]) == 7
    assert notebook(f"%%kernel --no-run\n{PROGRAM}").stdout == ""


def test_lines_count_from_the_magic(notebook):
    captured = notebook("%%kernel\n\nint main() {\n  cudaSetDevice(3);\n}")
    assert "  4 |   cudaSetDevice(3);" in captured.stderr


def test_kernels_are_bound_even_if_the_program_cannot_be_built(notebook, monkeypatch):
    kernel = "__global__ void k(int* x) { *x = VALUE; }\n"
    with pytest.raises(nbgpu.CompileError, match="--no-run"):
        notebook(f"%%kernel -D VALUE=1\n{kernel}int main() {{ missing(); }}")
    assert stored(notebook.variables["k"]) == 1
    notebook(f"%%kernel -D VALUE=2\n{kernel}#ifdef TEST\nint main() {{}}\n#endif")
    assert stored(notebook.variables["k"]) == 2
    monkeypatch.setattr(system, "glibc_version", lambda: None)
    [card] = notebook(f"%%kernel\n{PROGRAM}").outputs
    assert "`main` is not run: whole programs run on the cpu device only on Linux" in card.data["text/plain"]


def test_nvcc4jupyter(compat):
    assert compat(f"%%cuda\n{PROGRAM}").stdout == compat(f"%%cu\n{PROGRAM}").stdout == "7 - 0\n"
    assert "k" not in compat.variables
    captured = compat(f'%%cuda -t --profile -c "-arch=sm_80 -dlto -O2 -DVALUE=9"\n{PROGRAM}')
    assert captured.stdout.count("9 - 0") == 1
    assert all(words in captured.stdout for words in ("timed on the CPU", "ms on cpu"))
    assert "`-dlto`: no effect" in captured.stderr
    assert "-arch" not in captured.stderr


def test_nvcc4jupyters_groups(compat):
    compat(f"%%cuda_group_save --name twice.h --group shared\n{HEADER}")
    compat(f"%%cuda_group_save -n twice.cu -g shared\n{LIBRARY}")
    compat(f'%%cuda_group_save -n "main.cu" -g "first"\n{USER}')
    assert compat("%cuda_group_run -g first").stdout == compat(f"%%cuda\n{USER}").stdout == "42\n"
    compat("%cuda_group_delete -g first")
    assert os.listdir() in ([], ["ipython"])
    for cell in ("%cuda_group_run -g first", "%cuda_group_delete -g ..", "%%cuda_group_save -g a -n ../../b.h\n;"):
        with pytest.raises(UsageError):
            compat(cell)


def test_the_older_plug_in_saves_into_src(compat):
    assert compat(f"%%cuda --name twice.h\n{HEADER}").stdout == ""
    compat(f"%%cuda -n twice.cu -c false\n{LIBRARY}")
    assert compat(f"%%cuda -n main.cu --compile true\n{USER}").stdout == compat("%%cuda_run\n#").stdout == "42\n"
    assert sorted(os.listdir("src")) == ["main.cu", "twice.cu", "twice.h"]


def test_cl_kernel_binds_pyopencls_own_kernels(compat):
    queue = pocl.find_queue()
    require(queue, "PoCL")
    cell = '%%cl_kernel -o "-D VALUE=5"\n__kernel void fill(__global int* x) { x[get_global_id(0)] = VALUE; }'
    with pytest.raises(UsageError, match="cl_ctx"):
        compat(cell)
    compat.variables["ctx"] = queue.context
    compat(cell)
    x = np.zeros(4, np.int32)
    compat.variables["fill"](queue, (4,), None, buffer := pocl.to_device(x))
    sys.modules["pyopencl"].enqueue_copy(queue, x, buffer)
    assert x.tolist() == [5] * 4


def test_the_stand_in_builds_what_a_later_line_runs(compat, tmp_path):
    compat(f"%%writefile x.cu\n{PROGRAM}")
    (tmp_path / "random.py").write_text("raise SystemExit('a student wrote this')")
    built = bang("nvcc -arch sm_75 --ptxas-options=-v -G x.cu --made-up -o 'my x'")
    assert (built.returncode, built.stdout) == (0, "")
    assert all(words in built.stderr for words in ("stand-in", "`--ptxas-options=-v`", "`--made-up`"))
    (tmp_path / "x.cu").write_text("The program has its own copy.")
    assert "7 two words 11" in compat("!echo 5 6 | './my x' 'two words'").stdout
    profiled = bang("nvprof --print-gpu-trace './my x'")
    assert (profiled.stdout, profiled.stderr.split()[-1]) == ("7 - 0\n", "k")
    assert bang("compute-sanitizer './my x'").stdout == "7 - 0\n"
    assert hardware.STAND_IN_PREFIX not in (vendor.find_compiler("cuda") or "")


def test_the_stand_in_links_objects_and_keeps_sources(compat, tmp_path):
    for name, text in {"twice.h": HEADER, "twice.hip": LIBRARY, "main.cpp": "#include <stdio.h>\n" + USER}.items():
        (tmp_path / name).write_text(text)
    result = bang("hipcc -c twice.hip && hipcc main.cpp twice.o -lm && ./a.out")
    assert (result.returncode, result.stdout) == (0, "42\n")
    for line, words in [
        ("nvcc main.cpp -o b", "`twice(int)` is declared"),
        ("hipcc -c twice.hip -o twice.hip", "inputs"),
    ]:
        result = bang(line)
        assert (result.returncode, words in result.stderr) == (1, True)
    assert ((tmp_path / "twice.hip").read_text(), (tmp_path / "b").exists()) == (LIBRARY, False)


def test_a_gpu_with_its_compiler_gets_no_stand_in(notebook, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"])
    monkeypatch.setattr(hardware, "nvidia_driver", lambda: "580.1")
    monkeypatch.setattr(vendor, "find_compiler", lambda language: "/bin/true")
    assert "nvcc" not in notebook("%load_ext nbgpu.compat").stdout
    assert "nvcc" not in os.listdir(os.get_exec_path()[0])
    notebook("%unload_ext nbgpu.compat")


def test_nvccs_flags_in_their_many_spellings():
    words = "a.cu -o=x -I one,two --include-path=/three -DA=1 -D B -O3 --std c++20 -lineinfo -lcublas -rdc true b.o"
    words += (
        " -gencode arch=compute_75,code=sm_75 -Xcompiler -fopenmp,-Wall -Xptxas -v --use_fast_math -fmad=false -m64"
    )
    line = nvcc_flags.read(words.split())
    assert (line.inputs, line.last("o"), line.values["I"]) == (["a.cu", "b.o"], "x", ["one", "two", "/three"])
    assert line.flags[:6] == ["-DA=1", "-DB", "-O3", "-std=c++20", "-lcublas", "-Wall"]
    assert (line.options.fast_math, line.options.fma) == (True, False)
    assert list(line.unused.values()) == [["-fopenmp"], ["-Xptxas -v"]]
    assert line.options.arch == "sm_75"
    for bad, words in (("-ptx a.cu", "asm"), ("a.cu -o", "needs a value")):
        with pytest.raises(nbgpu.ArgumentError, match=words):
            nvcc_flags.read(bad.split())
