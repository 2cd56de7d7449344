"""Single passes on a few lines of IR, and the machinery that runs them."""

import ctypes
import random
import warnings

import numpy as np
import pytest

import nbgpu
from nbgpu.engine import pipeline, primitives
from nbgpu.engine.analysis.call_graph import CallGraph, is_indirect
from nbgpu.engine.ir import verifier
from nbgpu.engine.ir.layout import Layout
from nbgpu.engine.lower.lanes import devirtualize
from nbgpu.engine.lower.lanes import pipeline as lanes
from nbgpu.engine.passes import bounds, function_pointers, printf, undefined_behaviour, unsupported, yield_points
from nbgpu.engine.passes.variables import Variables
from nbgpu.engine.program import Tables
from nbgpu.frontends.languages import LANGUAGES
from nbgpu.toolchain.passes import VerificationError
from tests.support.helpers import SAXPY, kernel
from tests.support.ir import callees, exported_text, load, read


def wrapped(number):
    return (number + 2**31) % 2**32 - 2**31


@pytest.mark.parametrize("language", ["cuda", "opencl"])
def test_shifts_and_conversions_do_what_a_gpu_does(language):
    shifts = {"shl": lambda x, n: x << n, "ashr": lambda x, n: x >> n, "lshr": lambda x, n: x % 2**32 >> n}
    text = "".join(f"define i32 @{op}(i32 %x, i32 %n) {{\n  %y = {op} i32 %x, %n\n  ret i32 %y\n}}\n" for op in shifts)
    module = read(text + "define i32 @convert(float %x) {\n  %y = fptosi float %x to i32\n  ret i32 %y\n}")
    for function in module.functions.values():
        undefined_behaviour.define_behaviour(function, Layout({}), LANGUAGES[language])
    verifier.verify(module)
    library, rng = load(exported_text(module)), random.Random(0)
    for _ in range(200):
        x, n = wrapped(rng.getrandbits(32)), rng.randrange(70)
        for op, shift in shifts.items():
            assert library[op](x, n) == wrapped(shift(x, n if language == "cuda" else n % 32))
    converted = [library.convert(ctypes.c_float(x)) for x in (-1.5, 1e20, -1e20, float("nan"))]
    assert converted == [-1, 2**31 - 1, -(2**31), 0]


@pytest.mark.parametrize(
    ("language", "divisor", "faults"), [("cuda", "%n", True), ("cuda", "3", False), ("opencl", "%n", False)]
)
def test_a_division_is_guarded_where_its_language_wants(language, divisor, faults):
    function = read(f"define i32 @f(i32 %n) {{\n  %y = sdiv i32 7, {divisor}\n  ret i32 %y\n}}").functions["@f"]
    undefined_behaviour.define_behaviour(function, Layout({}), LANGUAGES[language])
    assert callees(function) == [primitives.FAIL_IF] * faults


def test_only_accesses_that_may_stray_are_checked():
    module = read("""
        define void @f(ptr %p, i64 %i) {
          %own = alloca [4 x i32], align 4
          %last = getelementptr i32, ptr %own, i64 3
          %beyond = getelementptr i32, ptr %own, i64 4
          %any = getelementptr i32, ptr %p, i64 %i
          store i32 0, ptr %last, align 4
          store i32 0, ptr %beyond, align 4
          %x = load i16, ptr %any, align 2
          ret void
        }
    """)
    layout, tables, function = Layout({}), Tables(), module.functions["@f"]
    bounds.add_checks(module, CallGraph(module, ()), Variables(module, [], layout, tables), layout, tables)
    verifier.verify(module)
    checks = [[value.text for value in call.args[1:]] for call in function if call.callee == primitives.CHECK]
    assert [check[:2] for check in checks] == [["%beyond", "4"], ["%any", "2"]]
    assert checks[1][2] == function.parameters[1].text == "%p.bounds"


@pytest.mark.parametrize(
    ("access", "expected"), [("", []), ("volatile ", [primitives.STEP, primitives.POLL, primitives.STEP])]
)
def test_a_loop_over_volatile_memory_gives_way_and_meets_again(access, expected):
    module = read(f"""
        define void @f(ptr %p) {{
        entry:
          br label %loop
        loop:
          %x = load {access}i32, ptr %p, align 4
          %again = icmp eq i32 %x, 0
          br i1 %again, label %loop, label %end
        end:
          ret void
        }}
    """)
    yield_points.add_waits(module, CallGraph(module, ()))
    verifier.verify(module)
    assert callees(module.functions["@f"]) == expected


def test_printf_tells_the_kind_of_each_value():
    module = read(
        "define void @f(ptr %s, <2 x float> %v) {\n  %n = call i32 (ptr, ...) @printf(ptr %s, i8 1, <2 x float> %v, ptr %s, i64 2)\n  ret void\n}"
    )
    printf.lower_printf(module.functions["@f"], module, LANGUAGES["cuda"])
    verifier.verify(module)
    assert [variable.initializer for variable in module.globals.values()] == ['c"iddpl\\00"']
    assert callees(module.functions["@f"]) == [primitives.PRINT]


def test_a_function_pointer_becomes_a_number_and_then_a_choice():
    module = read("""
        define void @one(i64 %a, i64 %b) {
          ret void
        }
        define void @unfitting(i8 %a) {
          ret void
        }
        define void @f(i1 %c) {
          %p = select i1 %c, ptr @one, ptr @unfitting
          call void %p(i64 0, i64 0)
          ret void
        }
    """)
    assert function_pointers.number_function_pointers(module) == ["@one", "@unfitting"]
    assert callees(module.functions["@f"])[:2] == [function_pointers.RESOLVE, primitives.FAIL_IF]
    devirtualize.make_calls_direct(module)
    verifier.verify(module)
    assert not any(map(is_indirect, module.functions["@f"]))
    assert callees(module.functions["@lanes.choice0"]) == ["@lanes.fail", "@one"]


def test_a_function_with_no_definition_is_refused_by_its_plain_name():
    module = read("define void @f() {\n  call void @_ZN2ns4helpEi(i32 0)\n  ret void\n}")
    with pytest.raises(nbgpu.CompileError, match="`help` is declared") as caught:
        unsupported.refuse_unsupported(module, LANGUAGES["cuda"])
    assert caught.value.code == "undefined-symbol"


def test_a_dump_has_the_code_after_each_pass_even_if_it_is_cached(tmp_path, monkeypatch):
    x = np.ones(32, np.float32)
    kernel(SAXPY, lowering="lanes")[1, 32](1, x, x, 32)
    monkeypatch.setenv("NBGPU_DUMP", str(tmp_path / "new folder"))
    kernel(SAXPY, lowering="lanes")[1, 32](1, x, x, 32)
    for title, names in (
        ("engine", ["frontend", *(step.__name__ for step in pipeline.PASSES)]),
        ("lanes", [step.__name__ for step in lanes.PASSES]),
    ):
        [folder] = (tmp_path / "new folder").glob(f"*-{title}-saxpy")
        assert [path.name for path in sorted(folder.iterdir())] == [
            f"{number:02}-{name}.ll" for number, name in enumerate(names)
        ]
    texts = {path.stem[3:]: path.read_text() for path in tmp_path.glob("*/*/*")}
    assert primitives.CHECK not in texts["describe_entries"]
    assert primitives.CHECK in texts["check_bounds"]
    assert "<32 x float>" in texts["vectorize"]
    assert (x == 4).all()


def test_a_dump_that_cannot_be_written_says_so(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NBGPU_DUMP", str(tmp_path / "file"))
    with pytest.raises(nbgpu.Error, match="NBGPU_DUMP"):
        kernel(SAXPY)


def test_the_verifier_names_the_pass_that_did_the_damage(monkeypatch):
    def drop_last_instruction(state):
        state.module.functions[state.kernels[0].symbol].blocks[0].instructions.pop()

    monkeypatch.setattr(pipeline, "PASSES", (pipeline.read, drop_last_instruction, *pipeline.PASSES[1:]))
    with pytest.raises(VerificationError, match="after the pass `drop_last_instruction`"):
        kernel(SAXPY + "// damaged")


def test_a_crash_in_the_lanes_compiler_warns_and_threads_run(monkeypatch):
    monkeypatch.setattr(lanes, "PASSES", (lambda state: {}["oops"],))
    k, x = kernel(SAXPY.replace("a * x", "(a + 1) * x")), np.ones(1 << 15, np.float32)
    with pytest.warns(RuntimeWarning, match=r"as lanes failed \(KeyError"):
        launch = k.over(x.size)(1, x, x, x.size)
    assert (launch.lowering, set(x)) == ("threads", {3})
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # Once is enough.
        k.over(x.size)(1, x, x, x.size)


@pytest.mark.parametrize(("term", "loads"), [("x[at]", 5), ("(own[5 * i + j] = x[at])", 25)])
def test_only_a_kernel_with_arrays_of_its_own_is_unrolled_far(term, loads, tmp_path, monkeypatch):
    monkeypatch.setenv("NBGPU_DUMP", str(tmp_path))
    source = f"""
        __global__ void k(const float* x, float* y, int n) {{
            float sum = 0{", own[25]" * ("own" in term)};
            for (int i = 0; i < 5; ++i)
                for (int j = 0; j < 5; ++j) {{
                    int at = min(threadIdx.x + i, n) * n + min(threadIdx.x + j, n);
                    sum += {term} * y[32 + 5 * i + j];
                }}
            y[threadIdx.x] = sum;
        }}"""
    kernel(source, lowering="lanes")[1, 32](np.ones(64, "f4"), np.ones(64, "f4"), 6)
    [simplified] = tmp_path.glob("*lanes-k*/*simplify_with_llvm.ll")
    assert simplified.read_text().count("= load float") == 2 * loads
