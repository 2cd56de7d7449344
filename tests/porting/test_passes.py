"""The porter's passes, one at a time."""

import pytest

import nbgpu
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.porting.cuda_hip import driver as cuda_hip
from nbgpu.porting.from_opencl import driver as from_opencl
from nbgpu.porting.result import Purpose
from nbgpu.porting.to_opencl import passes
from nbgpu.porting.to_opencl.state import ToOpenClState
from tests.support.helpers import SAXPY


def before_and_after(source, step):
    state = ToOpenClState(Unit(Source.from_text(source), {}, "cuda", Options()), Purpose(), keeps_unused=True)
    texts = []
    for each in passes.LOWERING[: passes.LOWERING.index(step) + 1]:
        each(state)
        assert not state.is_stuck
        texts.append(state.draft.text)
    return texts[-2:]


@pytest.mark.parametrize(
    ("step", "source", "goes", "comes"),
    [
        (
            passes.lower_cxx_to_c,
            "struct S { int a; __device__ int get() { return a; } }; __global__ void k(S* s, int* x) { *x = s->get(); }",
            "s->get()",
            "S_get(",
        ),
        (passes.rename_reserved_words, "__global__ void k(int* local) { *local = 1; }", "*local =", "local_"),
        (
            passes.loop_tail_calls,
            "__device__ int gcd(int a, int b) { if (!b) return a; return gcd(b, a % b); } __global__ void k(int* x) { *x = gcd(*x, 6); }",
            "return gcd(",
            "while (true)",
        ),
        (
            passes.pack_bit_fields,
            "struct S { unsigned a : 3; }; __global__ void k(S* s) { s->a = 1; }",
            "s->a",
            "S_set_a(",
        ),
        (
            passes.guard_barriers,
            "__global__ void k(int* x) { if (x[threadIdx.x]) return; __syncthreads(); x[0] = 1; }",
            "]) return;",
            "bool",
        ),
        (
            passes.assign_address_spaces,
            "__global__ void k(int* x) { int* p = x; *p = 1; }",
            "{ int* p",
            "__global int* p",
        ),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_pass_makes_its_own_change(step, source, goes, comes):
    before, after = before_and_after(source, step)
    assert (goes in before, goes in after) == (True, False), after
    assert (comes in before, comes in after) == (False, True), after


@pytest.mark.parametrize(
    ("source", "target", "steps"),
    [
        (SAXPY, "opencl", (*passes.LOWERING, *passes.FINISHING)),
        (SAXPY, "hip", cuda_hip.PASSES),
        (
            "kernel void k(global int* x) { x[get_global_id(0)] = 1; }",
            "cuda",
            (*from_opencl.LOWERING, *from_opencl.FINISHING),
        ),
    ],
    ids=["opencl", "hip", "cuda"],
)
def test_a_dump_has_the_text_after_each_pass_and_ends_with_the_port(source, target, steps, tmp_path, monkeypatch):
    plain = nbgpu.port(source, target).source
    monkeypatch.setenv("NBGPU_DUMP", str(tmp_path))
    assert nbgpu.port(source, target).source == plain
    files = sorted(tmp_path.glob(f"*-to-{target}/*"))
    assert [path.stem[3:] for path in files] == [step.__name__ for step in steps]
    assert files[-1].read_text("utf-8") == plain
