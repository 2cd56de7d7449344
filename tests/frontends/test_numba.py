"""Numba kernels on the engine."""

import sys

import numpy as np
import pytest

import nbgpu
from tests.conformance.python import PYTHON_CASES
from tests.conformance.skips import NOT_AS_LANES
from tests.conformance.test_conformance import run_case
from tests.support.cells import card
from tests.support.helpers import compile_error, fault, kernel, python

ADD = "@cuda.jit\ndef add(x, out):\n    i = cuda.grid(1)\n    if i < len(out):\n        out[i] = x[i] + STEP\n"
HEAD = """\
import math, numba, numpy as np
TABLE = np.arange(4.0)
LIST = [1]
def plain(x): return x
@cuda.jit(device=True)
def read(values, i):
    return values[i]
@cuda.jit
def k(a, b):
    i = cuda.grid(1)
    """
READ_LINE, LAST_LINE = 7, 11
HAS_COLUMNS = sys.version_info >= (3, 11)


def arrays():
    return np.arange(4.0), np.zeros((2, 3))


def added(add):
    out = np.zeros(3)
    add[1, 4](np.zeros(3), out)
    return out[0]


@pytest.mark.parametrize("device", [item.id for item in nbgpu.devices() if item.backend in ("cpu", "cuda")])
@pytest.mark.parametrize("case", PYTHON_CASES, ids=str)
def test_against_numpy(case, device):
    if device.startswith("cuda") and "float16" in case.name:
        pytest.skip("numba-cuda keeps float16 arithmetic in a library, which is not linked")
    run_case(case, device)


@pytest.mark.parametrize("case", PYTHON_CASES, ids=str)
def test_lanes(case):
    launch = run_case(case, "cpu", lowering="lanes")
    assert launch.lowering == ("threads" if case.name in NOT_AS_LANES else "lanes"), launch.reason


@pytest.mark.parametrize("case", PYTHON_CASES[1:5], ids=str)
def test_without_bounds_checks(case):
    run_case(case, "cpu", bounds=False)


def test_lanes_meet_again_at_the_end_of_each_pass_of_a_loop():
    source = """
        @cuda.jit
        def k(out):
            for step in range(3):
                if cuda.laneid % 4 <= step:
                    out[step, cuda.laneid] = cuda.popc(cuda.activemask())
    """
    out = np.zeros((3, 32), int)
    kernel(source)[1, 32](out)
    np.testing.assert_array_equal(out, [(np.arange(32) % 4 <= step) * 8 * (step + 1) for step in range(3)])


@pytest.mark.parametrize(
    ("statement", "marked", "words", "facts"),
    [
        ("b[0, i] = 1", "b[0, i]", "index 3, but `b` has 3 elements along axis 1", ("b", 3, 3)),
        ("a[i] = a[i - 5]", "a[i - 5]", "read before the start of `a`", ("a", -5, 4)),
        ("column = b[:, 1]; column[i] = 1", "column[i]", "`column` has 2 elements", ("b", 2, 2)),
        ("a[i] = TABLE[i + 1]", "TABLE[i + 1]", "past the end of `TABLE`", ("TABLE", 4, 4)),
        ("cuda.atomic.add(a, 2 * i, 1)", "cuda.atomic.add(a, 2 * i, 1)", "updated past the end", ("a", 4, 4)),
        ("θ = cuda.shared.array(3, np.int32); θ[i] = 1", "θ[i]", "the shared array `θ`", ("θ", 3, 3)),
        ("own = cuda.local.array(2, np.int32); own[i] = 1", "own[i]", "per-thread array `own`", ("own", 2, 2)),
        ("s = cuda.shared.array(0, np.int32); s[i] = 1", "s[i]", "[grid, block, 0, 16]", ("s", 0, 0)),
    ],
)
def test_an_index_out_of_bounds_is_named(statement, marked, words, facts):
    a, b = arrays()
    error = fault(kernel(HEAD + statement)[1, 4], a, b)
    [finding] = error.findings
    assert (finding.kind, finding.line) == ("out-of-bounds", LAST_LINE)
    assert not b.any()
    if HAS_COLUMNS:
        assert (finding.span.marked, (finding.array, finding.index, finding.size)) == (marked, facts)
        assert words in str(error)


def test_a_fault_in_a_device_function_names_the_argument_and_the_call():
    [finding] = fault(kernel(HEAD + "b[0, 0] = read(a, i + 1)")[1, 4], *arrays()).findings
    assert (finding.line, finding.array, finding.thread) == (READ_LINE, "a", (3, 0, 0))
    assert finding.notes == (f"called from line {LAST_LINE}",)


@pytest.mark.parametrize(
    ("statement", "kind", "words"),
    [
        ("assert i < 3, 'too far'", "assert", "`k` failed an assertion: too far"),
        ("if i: raise ValueError('no')", "assert", "`k` raised ValueError: no"),
        ("if i == 0: cuda.syncthreads()\n    else: cuda.syncthreads()", "barrier-divergence", "different barriers"),
    ],
)
def test_other_faults(statement, kind, words):
    [finding] = fault(kernel(HEAD + statement)[1, 4], *arrays()).findings
    assert (finding.kind, finding.line) == (kind, LAST_LINE)
    assert words in finding.message


def test_an_endless_loop_is_stopped():
    with pytest.raises(nbgpu.KernelTimeout):
        kernel(HEAD + "while a[0] == 0: cuda.atomic.add(b, (0, 0), 1)", timeout=0.2)[1, 1](*arrays())


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("a[i] = missing", "`missing` is not defined"),
        ("a[i] = float32(1)", "from numba import float32"),
        ("a[i] = plain(1)", "@cuda.jit(device=True)"),
        ("a[i] = LIST[0]", "make it a tuple"),
        ("a[i / 2] = 1", "an index must be an integer"),
        ("a[math.floor(a[0])] = 1", "an index must be an integer"),
        ("a[i, 0] = 1", "has 1 dimension, but got 2 indices"),
        ("a[i] = b[i]", "float64[:] cannot be stored in an element"),
        ("a[i] = np.zeros(3)[0]", "cuda.local.array"),
        ("print(f'{i}')", 'print("i is", i)'),
        ("TABLE[i] = 1", "pass the array as an argument"),
        ("a[i] = cuda.threadidx.x", "cannot use `cuda.threadidx`"),
        ("a[i] = cuda.libdevice.erfinv(0.5)", "not supported on the cpu device"),
        ("s = cuda.shared.array(a.size, np.int32)", "must be a constant"),
        ("cuda.atomic.add(b, i, 1)", "1 of the 2 indices"),
        ("a[i] = np.dot(a, a)", "Numba's CPU library"),
        ("a[i] = read(a)", "missing a required argument: 'i'"),
        ("import os", "`import`"),
    ],
)
def test_a_typing_error_has_the_line_and_the_remedy(statement, words):
    with pytest.raises(nbgpu.CompileError) as caught:
        kernel(HEAD + statement)[1, 4](*arrays())
    assert words in str(caught.value)
    assert caught.value.diagnostics[0].line == LAST_LINE


def test_a_typing_error_in_a_device_function_has_both_lines():
    with pytest.raises(nbgpu.CompileError, match=f"called from line {LAST_LINE}") as caught:
        kernel(HEAD + "a[i] = read(i, i)")[1, 4](*arrays())
    assert caught.value.diagnostics[0].line == READ_LINE


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("x = 1\ndef k(:\n", 2, "syntax"),
        ("\n  x = 1\n  y = 1 / 0\n", 3, "ZeroDivisionError"),
        ("@cuda.jit('void(int32[:])')\ndef k(x):\n    x[0] = x.nothing\n", 3, "nothing"),
        ("@cuda.jit('(int32,)')\ndef k(x):\n    return x\n", 2, "returns a value"),
        ("@cuda.jit('(int32[:],)')\ndef k(x):\n    x[0] = cuda.shared.array(20000, x.dtype)[x[1]]\n", 2, "80000 bytes"),
    ],
)
def test_what_can_be_known_before_a_launch_is_said_at_once(source, line, words):
    error = compile_error(source, "numba")
    assert error.diagnostics[0].line == line
    assert words in str(error)


def test_each_call_brings_its_types_and_device_arrays_stay():
    add = kernel(ADD, defines={"STEP": 1})
    for dtype in (np.int8, np.float32):
        x, out = nbgpu.to_device(np.arange(300).astype(dtype)), nbgpu.zeros(300, dtype)
        assert add.over(300)(x, out=out).grid == (2, 1, 1)
        np.testing.assert_array_equal(out.get(), np.arange(1, 301).astype(dtype))
    assert added(add.options(defines={"STEP": 2.5})) == 2.5
    with pytest.raises(nbgpu.ArgumentError, match=r"`x` wants an array.*a list of 1"):
        add[1, 1]([1], out)
    with pytest.raises(nbgpu.ArgumentError, match="takes 2 arguments, but got 1"):
        add[1, 1](out)


def test_a_signature_converts_numbers_and_refuses_other_arrays():
    store = kernel('@cuda.jit(["void(float64[:], float32)", "void(int32[:], int8)"])\ndef k(x, value): x[0] = value')
    x = np.zeros(1)
    store.forall(1, 1)(x, 0.1)
    assert x[0] == np.float32(0.1)
    with pytest.raises(nbgpu.ArgumentError, match=r"`x` wants float64\[:\], but got an array of float32"):
        store[1, 1](x.astype("f4"), 1)
    with pytest.raises(nbgpu.ArgumentError, match="from -128 to 127"):
        store[1, 1](x.astype("i4"), 300)


def test_arrays_that_are_only_read_may_overlap():
    subtract = kernel(
        "@cuda.jit\ndef k(a, b, out):\n    i = cuda.grid(1)\n    view = out[i:]\n    view[0] = a[i] - b[i]"
    )
    x, out = np.arange(9) ** 2, np.zeros(8, int)
    subtract[1, 8](x[1:], x[:-1], out)
    np.testing.assert_array_equal(out, np.diff(x))
    with pytest.raises(nbgpu.ArgumentError, match="share elements"):
        subtract[1, 8](out, x[1:], x[:-1])


@pytest.mark.parametrize(
    "opening",
    [
        "from numba import cuda\n@cuda.jit",
        "import numba\ncuda = numba.cuda\n@numba.cuda.jit()",
        "import numba.cuda as cuda\n@cuda.jit(fastmath=True, debug=False)",
        "from numba.cuda import jit\n@jit",
    ],
)
def test_the_language_is_detected_however_cuda_is_imported(opening):
    module = nbgpu.compile("STEP = 3  # Isn't a __global__.\n" + ADD.replace("@cuda.jit", opening))
    assert (module.lang, added(module["add"])) == ("numba", 3)


def test_a_kernel_made_by_a_function_takes_the_name_of_its_variable():
    source = """
        def puzzle(cuda, step):
            def call(x, out) -> None:
                out[cuda.threadIdx.x % 3] = step
            return call
        five = cuda.jit(puzzle(cuda, 5))
        six = cuda.jit(puzzle(cuda, 6))
    """
    assert {name: added(item) for name, item in nbgpu.compile(source).kernels.items()} == {"five": 5, "six": 6}


def test_a_whole_example_runs_with_numbas_own_random_numbers(capsys):
    source = """
        import numpy as np
        from numba.cuda.random import create_xoroshiro128p_states, xoroshiro128p_uniform_float32

        @cuda.jit
        def draw(states, out):
            i = cuda.grid(1)
            out[i, 0] = xoroshiro128p_uniform_float32(states, i)
            out[i, 1] = cuda.random.xoroshiro128p_normal_float64(states, i)

        out = cuda.device_array((70, 2))
        draw[2, 35, cuda.stream(), 0](create_xoroshiro128p_states(70, seed=42, subsequence_start=3), out)
        cuda.synchronize()
        print(out.copy_to_host().tolist())
    """
    nbgpu.compile(source)
    script = """
        from numba.cuda import random as r
        import numpy as np
        states = np.zeros(70, r.xoroshiro128p_dtype)
        r.init_xoroshiro128p_states_cpu(states, 42, 3)
        print([[float(r.xoroshiro128p_uniform_float32(states, i)), float(r.xoroshiro128p_normal_float64(states, i))] for i in range(70)])
    """
    wanted = python(script, NUMBA_DISABLE_JIT="1", PYTHONWARNINGS="ignore")
    np.testing.assert_allclose(eval(capsys.readouterr().out), eval(wanted), rtol=1e-5, atol=1e-6)


def test_a_cell_reads_the_notebook_and_adds_to_it(shell):
    variables = shell.user_ns
    shell.run_cell("import numpy as np\nSTEP = 2")
    card(shell, "%%kernel numba\nTPB = 4\n@cuda.jit(device=True)\ndef twice(x):\n    return STEP * x")
    data = card(shell, "%%kernel\n" + ADD.replace("STEP", "twice(TPB)"))
    assert "Numba" in data["text/html"]
    assert "add(x, out)" in data["text/plain"]
    assert (added(variables["add"]), variables["TPB"], "cuda" in variables) == (8, 4, False)

    shell.run_cell("TPB = 5")
    with pytest.warns(UserWarning, match="compiled with TPB = 4"):
        assert added(variables["add"]) == 8
    card(shell, "%%kernel\n" + ADD.replace("STEP", "twice(TPB)"))
    assert added(variables["add"]) == 10

    assert shell.run_cell("%%kernel\n" + ADD + "    )").error_in_exec.diagnostics[0].line == 7
    with pytest.warns(UserWarning, match="older `add`"):
        added(variables["add"])


def test_a_constant_may_come_after_the_cell_and_lines_count_the_magic(shell):
    card(shell, "%%kernel numba\n" + ADD)
    with pytest.raises(nbgpu.CompileError, match="`STEP` is not defined") as caught:
        added(shell.user_ns["add"])
    assert caught.value.diagnostics[0].line == 6
    shell.run_cell("STEP = 7")
    assert added(shell.user_ns["add"]) == 7


def test_a_file(shell, tmp_path):
    (tmp_path / "my kernels.py").write_text(ADD + "if __name__ == '__main__':\n    raise SystemExit\n")
    card(shell, "%kernel 'my kernels.py' -D STEP=4")
    assert added(shell.user_ns["add"]) == 4
    [finding] = fault(shell.user_ns["add"][1, 4], np.zeros(1), np.zeros(3)).findings
    assert (finding.file, finding.line) == ("my kernels.py", 5)


def test_the_cache_follows_all_that_a_kernel_refers_to(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "settings.py").write_text(
        "import numpy, numba\nTABLE = numpy.ones(2)\nhalf = numba.njit(lambda x: x / 2)"
    )
    import settings

    def run():
        source = "import settings\n@cuda.jit('float64[:], float64[:]')\ndef k(x, out): out[0] = settings.half(settings.TABLE[1])"
        module = nbgpu.compile(source)
        return added(module["k"]), module._cached

    assert [run(), run()] == [(0.5, False), (0.5, True)]
    settings.TABLE[1] = 3
    assert run() == (1.5, False)
    settings.half = settings.numba.njit(lambda x: x / 4)
    assert run() == (0.75, False)


def test_what_cannot_be_fingerprinted_is_not_cached():
    source = "import enum\nclass E(enum.IntEnum):\n    A = 4\n@cuda.jit('float64[:], float64[:]')\ndef k(x, out): out[0] = E.A.value"
    modules = [nbgpu.compile(source) for _ in range(2)]
    assert [(added(module["k"]), module._cached) for module in modules] == [(4, False)] * 2


def test_the_users_own_numba_is_untouched():
    script = f"""
        import math, sys, numpy as np, nbgpu
        from nbgpu.api import compiling as module
        from nbgpu.frontends.source import Source
        assert "numba" not in sys.modules
        out = np.zeros(1)
        nbgpu.compile("from numba import cuda\\nSTEP = 1\\n" + {ADD!r})["add"][1, 1](out, out)
        print(out, "numba.cuda" in sys.modules)

        import numba
        from numba import cuda
        from numba.cuda import grid
        before = dict(vars(cuda))

        @cuda.jit(device=True)
        def theirs():
            return cuda.blockDim.x + grid(1) + numba.cuda.gridDim.x

        source = Source.from_text({ADD.replace("STEP", "theirs()")!r})
        module.create(source, None, module.Options(), globals())["add"][2, 8](out, out)
        print(out, vars(cuda) == before, sys.modules["numba.cuda"] is cuda)
        print(numba.njit(lambda x: math.floor(x) + np.ones(3).size)(1.5))
    """
    assert python(script) == "[1.] False\n[11.] True True\n4\n"


def test_devices_that_cannot_run_python_say_so():
    for device in (item for item in nbgpu.devices() if item.backend in ("hip", "opencl")):
        with pytest.raises(nbgpu.CompileError, match="only on NVIDIA GPUs and on `cpu`"):
            added(kernel(ADD, defines={"STEP": 1}, device=device))


def test_assembly_needs_types_but_no_toolkit():
    matmul = kernel(next(case.source for case in PYTHON_CASES if "matmul" in case.name))
    with pytest.raises(nbgpu.ArgumentError, match="launch it first"):
        matmul.asm()
    a = np.zeros((2, 2))
    matmul[1, (16, 16)](a, a, a)
    text = matmul.asm("ptx")
    assert all(word in text for word in ("Made by Numba and clang", "%tid.y", "bar.sync", "ld.shared", "ld.global"))
    assert "__nbgpu" not in text
    text = matmul.specialize("float32[:, :]", a.astype("f4"), "float32[:, ::1]").asm("llvm")
    assert ("ptx_kernel" in text, "double" in text) == (True, False)
    with pytest.raises(nbgpu.CompileError, match="no target for AMD"):
        matmul.asm("amdgcn")


def test_it_can_be_timed_and_compared_with_cuda():
    source = "__global__ void add(const double* x, double* out) { out[threadIdx.x] = x[threadIdx.x] + 1; }"
    ours, x, out = kernel(ADD, defines={"STEP": 1})[1, 8], np.arange(8.0), np.zeros(8)
    result = nbgpu.compare([ours, kernel(source)[1, 8]], x, out, expected={"out": x + 1})
    assert (result.ok, [row.argument for row in result.rows]) == (True, ["out", "out"])
    assert ours.time(x, out).median > 0
    assert not out.any()
