"""Errors and options are data, and every result has the same forms."""

import inspect
import pickle

import numpy as np
import pytest

import nbgpu
from nbgpu.learn import exercises
from tests.support.helpers import ROOT, SAXPY, kernel, needs_programs

X = np.zeros(4, np.float32)
FAILURES = {
    "compile": lambda: nbgpu.compile("__global__ void k() { nothing(); }"),
    "undefined-symbol": lambda: nbgpu.compile("__device__ void f(); __global__ void k() { f(); }"),
    "argument": lambda: kernel(SAXPY)[1, 1](1, X.astype("f8"), X, 4),
    "unknown-option": lambda: nbgpu.compile(SAXPY, fast=True),
    "launch": lambda: kernel(SAXPY)[1, 2048](1, X, X, 4),
    "out-of-bounds": lambda: kernel(SAXPY)[1, 8](1, X, X, 8),
    "timeout": lambda: kernel("__global__ void k(volatile float* x) { while (!*x); }", timeout=0.1)[1, 1](X),
    "no-device": lambda: nbgpu.use("abacus"),
    "out-of-memory": lambda: nbgpu.empty(1 << 44),
    "port": lambda: nbgpu.port("__global__ void k(int** x) { *x = new int; }", "opencl").compile(),
    "unknown-name": lambda: nbgpu.compile(SAXPY)["daxpy"],
}


@pytest.mark.parametrize("code", FAILURES)
def test_an_error_has_its_message_help_and_code(code):
    with pytest.raises(nbgpu.Error) as caught:
        FAILURES[code]()
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.code, str(error)) == (code, str(caught.value))
        assert str(error).startswith(error.message.partition(": ")[0])
        assert "help: " not in error.message
        assert f"help: {error.help}" in str(error) if error.help else "help: " not in str(error)
    assert f"`{code}`" in (ROOT / "docs/errors.md").read_text("utf-8")


@needs_programs
def test_a_program_takes_every_option_and_its_error_is_data():
    source = "__global__ void k() {} int main() { k<<<1, 32>>>(); cudaDeviceSynchronize(); return STATUS; }"
    run = nbgpu.run(source, lowering="lanes", defines={"STATUS": 0})
    assert [(row["kernel"], row["lowering"]) for row in run.rows] == [("k", "lanes")]
    with pytest.raises(nbgpu.ProgramError) as caught:
        nbgpu.run(source, defines={"STATUS": 3})
    assert (caught.value.code, caught.value.message) == ("program", "the program ended with status 3")


def test_compile_and_run_show_the_same_options():
    options = set(vars(nbgpu.compile(SAXPY).options)) - {"_observer", "_meter", "build_key"}
    for function in (nbgpu.compile, nbgpu.run):
        assert options <= inspect.signature(function).parameters.keys()


def test_every_result_has_text_html_and_rows():
    k, x = kernel("__global__ void k(float* x) { x[0] += threadIdx.x; }"), nbgpu.zeros(4)
    launcher = k[1, 4]
    assert isinstance(launcher, nbgpu.Launcher)
    results = {
        nbgpu.Launch: launcher(x),
        nbgpu.Timing: launcher.time(x),
        nbgpu.Report: launcher.check(x),
        nbgpu.Profile: launcher.profile(x),
        nbgpu.Comparison: nbgpu.compare([launcher, k[1, 2]], x),
        nbgpu.Port: nbgpu.port(k, "opencl"),
    }
    assert all(isinstance(result, kind) for kind, result in results.items())
    for result in [*results.values(), nbgpu.history(), nbgpu.memory(), exercises.square.grade(k)]:
        assert result.rows
        assert "object at" not in repr(result)
        assert type(result._repr_html_()) is str
        assert "&lt;div" not in result._repr_html_()
        assert not hasattr(result, "ok") or bool(result) == result.ok
