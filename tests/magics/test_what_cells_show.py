"""New cells for ports, errors, and what a failed cell leaves in the panel."""

import sys
import traceback

import numpy as np
import pytest
from IPython.utils.capture import capture_output
from nbconvert.filters import clean_html

import nbgpu
from nbgpu.runtime import activity, context
from nbgpu.tools import doctor
from tests.support.cells import card
from tests.support.helpers import SAXPY, kernel, require


@pytest.mark.parametrize(
    ("target", "line"),
    [
        ("hip --no-fma", "hip --suffix _hip -X -std=c++20 -d cpu:wave64 --no-bounds --timeout 2.5 --no-fma"),
        ("opencl --suffix 2", "opencl --suffix 2 --ported-from cuda -d cpu:wave64 --no-bounds --timeout 2.5"),
    ],
)
def test_a_ports_cell_has_the_options_that_mean_something_there(shell, target, line):
    options = "-X -std=c++20 -X -arch=sm_80 -d cpu:wave64 --no-bounds --timeout 2.5 -D N=3"
    card(shell, f"%%kernel {options}\n__global__ void k(int* x) {{ *x = N; }}")
    card(shell, f"%port k {target} --cell")
    assert shell.rl_next_input.partition("\n")[0] == f"%%kernel {line}"
    assert "#define N 3" in shell.rl_next_input


def test_an_error_shows_the_users_line_of_python_unless_it_has_a_kernels(shell):
    shell.user_ns["saxpy"] = kernel(SAXPY)
    shown = "\n".join(shell.run_cell("def f():\n    saxpy[1, 1](1)\nf()").error_in_exec._render_traceback_())
    assert "`n`\n\n  2 |     saxpy[1, 1](1)\n    |     ^^^^^^^^^^^^^^\n\nhelp: " in shown
    [shown] = shell.run_cell("saxpy[1, 2](1, nbgpu.zeros(1), nbgpu.zeros(1), 2)").error_in_exec._render_traceback_()
    assert "nbgpu.zeros" not in shown


def test_a_traceback_keeps_only_the_users_own_variables_and_that_is_said(shell):
    shell.user_ns["saxpy"] = kernel(SAXPY)
    assert shell.run_cell("x = nbgpu.zeros(8)\nsaxpy[1, 9](1, x, x, 9)").error_in_exec
    shell.run_cell("del x")
    assert nbgpu.memory().total_bytes == 0
    shell.run_cell("def f():\n    x = nbgpu.zeros(8)\n    saxpy[1, 9](1, x, x, 9)\nf()")
    assert [array.name for array in nbgpu.memory().arrays] == ["(in a traceback)"]
    eval(repr(nbgpu.memory()).split()[-1].rstrip("."), {"sys": sys, "traceback": traceback})
    assert nbgpu.memory().total_bytes == 0


def test_arrays_that_went_with_a_worker_are_named_and_not_counted(monkeypatch):
    require(any(device.id == "opencl:0" for device in nbgpu.devices()), "PoCL")
    scope = {"gone": nbgpu.zeros(100, device="opencl:0"), "kept": nbgpu.zeros(1)}
    monkeypatch.setattr(context.current(), "variables", scope)
    endless = kernel("__kernel void k(volatile __global float* x) { while (!x[0]) {} }", device="opencl:0", timeout=0.1)
    with pytest.raises(nbgpu.KernelTimeout):
        endless[1, 1](scope["gone"])
    scope["new"] = nbgpu.zeros(10, device="opencl:0")
    use = nbgpu.memory()
    assert ([array.name for array in use.arrays], use.total_bytes, use.peak_bytes) == (["new", "kept"], 44, 404)
    assert "no longer counted: gone." in repr(use)
    del scope["gone"]
    assert nbgpu.memory().total_bytes == 44


def test_a_failed_launch_is_counted_and_draws_no_advice():
    failed = activity.Record("launch", "k", "cuda", "cpu", True, 0, 0, 0.5, bytes_in=8, error="KernelFault")
    context.current().log.record(failed)
    context.current().log.record(failed._replace(error="", copy_in_seconds=0.01, kernel_seconds=0.1))
    assert "2 launches, 1 failed" in repr(nbgpu.history())
    assert "Copying" not in repr(nbgpu.history())


def test_every_output_survives_sanitising_and_the_doctor_leaves_no_trace(shell):
    diagnosis = doctor.examine()
    assert not nbgpu.history()
    shell.user_ns.update(saxpy=kernel(SAXPY), x=np.ones(8, "f4"), y=nbgpu.zeros(8), diagnosis=diagnosis)
    results = "saxpy.module, saxpy[1, 8](1, x, y, 8), saxpy[1, 8].time(1, x, y, 8), nbgpu.port(saxpy, 'hip'), diagnosis"
    with capture_output() as captured:
        shell.run_cell(
            f"display({results}, nbgpu.compare([saxpy[1, 8], saxpy[1, 4]], 1, x, y, 8))\n%nbgpu"
        ).raise_error()
    nbgpu.panel().close()
    kinds = [next(kind for kind in ("text/html", "image/png") if kind in output.data) for output in captured.outputs]
    assert kinds == ["text/html"] * 6 + ["image/png", "text/html"]
    for html in (output.data.get("text/html", "") for output in captured.outputs):
        assert clean_html(html).count("&lt;") == html.count("&lt;")
