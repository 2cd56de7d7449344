"""The magics, through a real shell."""

import pytest
from IPython.core.error import UsageError

import nbgpu
from tests.support.cells import card, stored
from tests.support.helpers import SAXPY

STORE = "__global__ void k(int* x) { *x = VALUE; }"


@pytest.mark.parametrize("magic", ["%%kernel", "%%nbgpu", "%%kernel cuda  # a comment"])
def test_a_cell_binds_its_kernels_and_shows_a_card(shell, magic):
    data = card(shell, f"{magic}\n{SAXPY}")
    assert set(data) == {"text/plain", "text/html"}
    for text in data.values():
        assert all(
            words in text for words in ("CUDA", "cpu", " in ", "saxpy(float a, const float* x, float* y, int n)")
        )
    assert isinstance(shell.user_ns["saxpy"], nbgpu.Kernel)


def test_options(shell, tmp_path):
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers" / "one.h").write_text("#define ONE 1")
    shell.user_ns.update(n=7, text="1 + --check")
    line = "hip -d cpu:wave64 -D N=$n -DV={1,2} -D FLAG -D T=$text -I 'my headers' -n m --suffix _b"
    line += " --no-bounds --fast-math --no-fma --timeout 5 -X -Wall"
    card(
        shell,
        f"%%kernel {line}\n#include <one.h>\n__global__ void k(int* x) {{ int v[] = V; *x = N + v[1] + FLAG + ONE; }}",
    )
    module = shell.user_ns["m"]
    options = module.options
    assert (module.lang, options.device, options.flags, options.timeout) == (
        "hip",
        "cpu:wave64",
        ("-Wall",),
        5,
    )
    assert (options.bounds, options.fast_math, options.fma, options.defines["T"]) == (
        False,
        True,
        False,
        "1 + --check",
    )
    assert stored(shell.user_ns["k_b"]) == 11
    assert "k" not in shell.user_ns


@pytest.mark.parametrize(
    "line",
    [
        "--nonsense",
        "-D N=$missing",
        "-n 'not a name'",
        "--suffix a-b",
        "-D 'open",
        "cuda hip",
        "--timeout soon",
    ],
)
def test_bad_lines(shell, line):
    assert isinstance(shell.run_cell(f"%%kernel {line}\n{SAXPY}").error_in_exec, UsageError)


def test_a_file(shell, tmp_path):
    (tmp_path / "mon noyau é.cl").write_text("kernel void k(global int* x) {\n*x = VALUE; }", encoding="utf-16")
    card(shell, '%kernel "mon noyau é.cl" -D VALUE=3')
    assert stored(shell.user_ns["k"]) == 3
    assert shell.run_cell('%kernel opencl "mon noyau é.cl"').error_in_exec.diagnostics[0].line == 2


def test_the_magic_is_line_one_and_errors_have_no_traceback(shell, capsys):
    assert shell.run_cell(f"%%kernel\n\n{STORE}").error_in_exec.diagnostics[0].line == 3
    printed = capsys.readouterr().out
    assert "3 | __global__" in printed
    assert "Traceback" not in printed
    assert ".py" not in printed
    card(shell, "%%kernel\n__global__ void k(int* x) {\n  x[1] = 1;\n}")
    assert shell.run_cell("k[1, 1](nbgpu.zeros(1, 'i4'))").error_in_exec.findings[0].line == 3


def test_blank_lines_above_the_magic_count(shell):
    assert shell.run_cell(f"\n\n%%kernel\n{STORE}").error_in_exec.diagnostics[0].line == 4


def test_binding_warns_of_what_it_replaces(shell):
    shell.user_ns["k"] = 5
    assert "replaces the variable `k`" in card(shell, f"%%kernel -DVALUE=1\n{STORE}")["text/plain"]
    assert "warning" not in card(shell, f"%%kernel -DVALUE=2\n{STORE}")["text/plain"]
    assert "replaces the CUDA kernel `k`" in card(shell, "%%kernel\nkernel void k() {}")["text/plain"]
    text = card(shell, "%%kernel\n__global__ void sum() {}\n__global__ void lambda() {}")["text/plain"]
    assert "built-in `sum`" in text
    assert "bound as `lambda_`" in text


def test_the_older_kernel_warns_after_its_cell_fails(shell, recwarn):
    card(shell, f"%%kernel -DVALUE=1\n{STORE}")
    shell.run_cell("%%kernel\n__global__ void __launch_bounds__(32) k(int* x) { wrong }")
    with pytest.warns(UserWarning, match="older `k`"):
        assert stored(shell.user_ns["k"].on("cpu")) == 1
    card(shell, f"%%kernel -DVALUE=2\n{STORE}")
    assert stored(shell.user_ns["k"]) == 2
    assert not [item for item in recwarn if "older" in str(item.message)]


def test_source_stays_text_in_html(shell):
    html = card(shell, "%%kernel\n#warning <script>alert(1)</script>\ntemplate <class b> __global__ void k(b x) {}")[
        "text/html"
    ]
    assert "<script" not in html
    assert "&lt;script&gt;" in html
    assert "k&lt;class b&gt;" in html
    assert "k&lt;int&gt;" in shell.user_ns["k"][1, 1](1)._repr_html_()


def test_listing_and_choosing_devices(shell, capsys):
    shell.run_cell("%nbgpu use cpu:wave64")
    shell.run_cell("%nbgpu")
    assert nbgpu.current_device().id == "cpu:wave64"
    assert "* cpu:wave64" in capsys.readouterr().out
    assert isinstance(shell.run_cell("%nbgpu use nothing").error_in_exec, nbgpu.DeviceError)


def test_a_launch_s_chevrons_are_not_taken_for_a_prompt(shell):
    text = card(shell, "%%kernel\n__global__ void k() {}\nvoid run() { k<<<1, 1\n>>> (); }")["text/plain"]
    assert "warning" not in text
