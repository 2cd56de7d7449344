"""Whole programs on an engine, which runs in another folder and is sent all that it needs."""

from pathlib import Path

import pytest

import nbgpu
from tests.support.helpers import marked_line, needs_programs

pytestmark = [needs_programs, pytest.mark.usefixtures("connected")]

THERE = "engine1/cpu"
MAIN = r"""#include <stdio.h>
#include "scale.h"
int number(const char* name) { int n = -1; FILE* f = fopen(name, "r"); if (f) fscanf(f, "%d", &n); return n; }
void store(const char* name, const char* mode, int n) { FILE* f = fopen(name, mode); fprintf(f, "%d", n); fclose(f); }
int main(int count, char** words) {
    int* x;
    char name[64];
    cudaMallocManaged(&x, 4);
    scanf("%d", x);
    sprintf(name, "data/part%02d.txt", 7);
    *x += number(words[1]) + number("../fixed.txt") + number(name);
    scale<<<1, 1>>>(x);
    cudaDeviceSynchronize();
    printf("%d %d\n", *x, number(strcat(strcpy(name, "priv"), "ate")));
    fprintf(stderr, "done\n");
    store("out.txt", "w", *x);
    store(words[2] + 6, "w", 1);
    store(strcat(strcpy(name, "lo"), "g"), "a", 2);
}
"""


def test_sources_input_files_and_output_travel(tmp_path, monkeypatch, capsys):
    files = {
        "work/main.cu": MAIN,
        "work/scale.h": "__global__ void scale(int* x);",
        "work/scale.cu": "__global__ void scale(int* x) { *x *= 2; }",
        "given.txt": "20",
        "fixed.txt": "300",
        "work/data/part07.txt": "4000",
        "work/out.txt": "old",
        "work/private": "5",
        "work/log": "kept",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path / "work")
    run = nbgpu.run(["main.cu", "scale.cu"], [tmp_path / "given.txt", f"--out={tmp_path}/new"], "1", device=THERE)
    assert (run.device, run.stdout, run.stderr) == (THERE, "8642 -1\n", "done\n")
    assert "all its times are a CPU's" in repr(run)
    shown = capsys.readouterr()
    assert (shown.out, shown.err.startswith("done\nwarning: "), "log.engine1" in shown.err) == (run.stdout, True, True)
    assert [Path(name).read_text() for name in ("out.txt", "../new", "log", "log.engine1")] == [
        "8642",
        "1",
        "kept",
        "2",
    ]
    assert [(launch.kernel, launch.device) for launch in run.launches] == [("scale", THERE)]
    assert [row["device"] for row in nbgpu.history().rows if row["kind"] == "launch"] == [THERE]


def test_faults_and_statuses_are_as_they_are_here():
    source = """__global__ void k(int* x) { x[threadIdx.x] = 1; }  // HERE
    int main() { int* x; cudaMalloc(&x, 4); k<<<1, 2>>>(x); return cudaDeviceSynchronize() ? 3 : 0; }"""
    errors = []
    for place in ("cpu", THERE):
        with pytest.raises(nbgpu.ProgramError) as caught:
            nbgpu.run(source, device=place)
        errors.append(caught.value)
    assert (str(errors[1]), errors[1].run.stderr) == (str(errors[0]), errors[0].run.stderr)
    assert (errors[1].run.returncode, errors[1].run.findings[0].line) == (3, marked_line(source))
    with pytest.raises(nbgpu.KernelTimeout):
        nbgpu.run("int main() { for (volatile int i = 0;;) i = 0; }", device=THERE, timeout=0.3)
    with pytest.raises(nbgpu.CompileError, match="engine1/opencl:0 cannot run a whole CUDA program"):
        nbgpu.run(source, device="engine1/opencl:0")


def test_a_cell_runs_there(shell, capsys):
    shell.run_cell(f'%%kernel -d {THERE}\n#include <stdio.h>\nint main() {{ puts("hello"); }}').raise_error()
    printed = capsys.readouterr().out
    assert ("hello\n" in printed, f"status 0: {THERE}" in printed) == (True, True)


def test_an_opencl_program_takes_its_kernels_file_along(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2] / "programs" / "opencl")
    run = nbgpu.run(Path("mistakes.c"), ["out_of_bounds"], device=THERE, spot_check=False)
    [finding] = run.findings
    assert (run.device, run.stdout) == (THERE, "-5\n")
    assert (finding.file, finding.line) == ("faulty.cl", marked_line(Path("faulty.cl").read_text(), "store"))
