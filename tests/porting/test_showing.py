"""The view, the magics, the command, and a kernel on a device of another language."""

import numpy as np
import pytest
from IPython.core.error import UsageError

import nbgpu
from nbgpu.cli import main
from tests.porting.test_cuda_hip import REDUCTION
from tests.support.cells import card
from tests.support.helpers import SAXPY, marked_line, require

RECURSIVE = (
    "\n__device__ int f(int n) { return n ? f(n - 1) + 2 : 0; }  // HERE\n__global__ void k(int* x) { *x = f(*x); }"
)


def test_the_diff_has_each_note_under_its_line():
    rows = repr(nbgpu.port(REDUCTION, "hip")).split("\n")
    at = next(number for number, row in enumerate(rows) if "// LOOP" in row)
    assert rows[0] == "CUDA to HIP: all translated, 3 warnings"
    assert rows[at].split()[:2] == [str(marked_line(REDUCTION, "LOOP")), "for"]
    assert "warning [warp-size]" in rows[at + 1]
    assert {" 2 - #define FULL_MASK 0xffffffff", "   + #define FULL_MASK __activemask()"} <= set(rows)


def test_the_source_stays_text_in_the_view():
    html = nbgpu.port(SAXPY + "// <script>alert(1)</script>", "opencl")._repr_html_()
    assert "<script>" not in html
    assert html.count("&lt;script&gt;") == 2


def test_a_cell_is_ported_with_its_own_line_numbers(shell):
    shown = card(shell, f"%%port hip -n result\n{REDUCTION}")
    first = next(note for note in shell.user_ns["result"].notes if note.level == "warning")
    assert first.line == marked_line(REDUCTION, "LOOP") + 1
    assert "warp-size" in shown["text/plain"]
    assert "<table" in shown["text/html"]


def test_the_new_cell_runs_and_keeps_the_original(shell):
    card(shell, f"%%kernel\n{SAXPY}")
    card(shell, "%port saxpy opencl --cell")
    assert shell.rl_next_input.startswith("%%kernel opencl --suffix _opencl --ported-from cuda\n__kernel void saxpy(")
    card(shell, shell.rl_next_input)
    y = np.ones(4, np.float32)
    shell.user_ns["saxpy_opencl"].over(4)(2, y.copy(), y, 4)
    assert (y.tolist(), shell.user_ns["saxpy"].module.lang) == ([3] * 4, "cuda")


@pytest.mark.parametrize("line", ["", "saxpy", "nothing hip", "saxpy metal"])
def test_a_wrong_line_is_explained(shell, line):
    with pytest.raises(UsageError, match=r"TARGET|no kernel"):
        shell.run_line_magic("port", line)


def test_the_command(tmp_path, capsys):
    (source := tmp_path / "k.cu").write_text(REDUCTION)
    assert main(["port", str(source), "--to", "hip"]) == 0
    printed = capsys.readouterr()
    assert printed.out == nbgpu.port(source, "hip").source
    assert "warning [warp-size]" in printed.err
    assert main(["port", str(source), "-o", str(tmp_path / "k.cl")]) == 0
    assert "__kernel void k(" in (tmp_path / "k.cl").read_text()
    assert main(["port", str(source), "hip", "-o", str(source)]) == 1
    assert source.read_text() == REDUCTION
    source.write_text(RECURSIVE)
    assert main(["port", str(source), "opencl", "--diff"]) == 1
    assert "manual [recursion]" in capsys.readouterr().out


def test_what_cannot_be_asked_for():
    with pytest.raises(nbgpu.ArgumentError, match="targets are"):
        nbgpu.port(SAXPY, "metal")
    with pytest.raises(nbgpu.ArgumentError, match="Numba"):
        nbgpu.port("@cuda.jit\ndef k(x):\n    x[0] = 1", "hip")


@pytest.fixture
def opencl():
    require(found := [item.id for item in nbgpu.devices() if item.backend == "opencl"], "an OpenCL driver")
    return found[0]


def test_variables_and_templates_follow_a_kernel_to_opencl(opencl):
    module = nbgpu.compile("__constant__ float by = 2;\ntemplate <class T> __global__ void k(T* x) { x[0] *= by; }")
    x = np.ones(1, np.int32)
    module["k"].on(opencl)[1, 1](x)
    module.symbols["by"] = 5
    assert module["k"].on(opencl)[1, 1](x).device == opencl
    assert x[0] == 10


def test_errors_on_another_device_name_the_users_line(opencl):
    with pytest.raises(nbgpu.PortError) as caught:
        nbgpu.compile(RECURSIVE, device=opencl)
    assert caught.value.notes[0].line == marked_line(RECURSIVE)
    with pytest.raises(nbgpu.CompileError) as mistake:
        nbgpu.compile(SAXPY.replace("x[i];", "z[i];"), device=opencl)
    assert mistake.value.diagnostics[0].line == 3


def test_a_fault_in_a_port_names_the_users_line():
    source = "__global__ void k(float* x) {\n    atomicAdd(x, 1.0f);\n    x[9] = 1;  // HERE\n}"
    with pytest.raises(nbgpu.KernelFault) as caught:
        nbgpu.port(source, "opencl").compile()["k"][1, 1](np.zeros(2, np.float32))
    assert caught.value.findings[0].span.text == source.split("\n")[marked_line(source) - 1]


def test_a_port_is_checked_and_profiled_on_its_own_lines():
    port = nbgpu.port(
        "__global__ void k(int* x) {\n    extern __shared__ int s[];\n    s[0] = threadIdx.x; x[0] = 1;\n}", "opencl"
    )
    launcher, x = port.compile()["k"][1, 2, 4], np.zeros(1, np.int32)
    race = next(item for item in launcher.check(x).findings if item.severity == "error")
    assert (race.kind, race.span.text) == ("race", port.source.split("\n")[race.line - 1])
    assert launcher.profile(x).global_requests == 1


def test_a_device_without_doubles_gets_a_warning(monkeypatch):
    source = "__global__ void k(float* x) {\n    x[0] *= 0.1;\n}"
    assert {note.level for note in nbgpu.port(source, "opencl").notes} == {"info"}
    monkeypatch.setattr(nbgpu.current_device(), "has_doubles", False)
    assert [(note.code, note.line) for note in nbgpu.port(source, "opencl").notes if note.level == "warning"] == [
        ("double", 2)
    ]
