"""PTX with a portable meaning becomes plain code, and the rest gets a note that names AMD's counterpart."""

import re

import numpy as np
import pytest

import nbgpu
from tests.conformance import ptx_instructions
from tests.conformance.nvidia import NVIDIA_CASES
from tests.conformance.ptx_instructions import FAMILIES
from tests.support import vendors
from tests.support.helpers import marked_line

SOURCES = {case.name: case.source for case in NVIDIA_CASES}
SOURCES["hopper"] = '__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }'
AS_PEOPLE_WRITE = r"""
#define LOAD "ld.global.nc"
#define FIELD(to, from, start) \
    asm("bfe.u32 %0, %1, %2, 4;" \
        : "=r"(to) : "r"(from), "n"(start))
__device__ unsigned lane() { unsigned id; asm("mov.u32 %0, %laneid;" : "=r"(id)); return id; }
__global__ void k(const uint2* x, unsigned* y, unsigned* total) {
    unsigned a, b, i = threadIdx.x, at = 4 * i;
    asm volatile(LOAD ".v2.u32 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "l"(x + i));
    if (i % 2) FIELD(y[at], a, 8);
    else FIELD(y[at], b | 0, 2 + 2);
    asm volatile("{\n\t"
                 ".reg .pred p;\n\t"
                 "setp.lt.u32 p, %1, %2;\n\t"
                 "mov.u32 %0, 0;\n\t"
                 "@p add.u32 %0, %1, %3;\n\t"
                 "}" : "=r"(a) : "r"(a), "r"(b), "r"(lane()));
    asm("mov.b32 %0, %1;" : "=r"(y[++at]) : "r"(a));
    asm("{ .reg .f16 h; cvt.rn.f16.u32 h, %1; cvt.rzi.u32.f16 %0, h; }" : "=r"(y[at + 1]) : "r"(b));
    asm volatile("bar.sync 0;" ::: "memory");
    asm volatile("red.global.add.u32 [%0 + 4], %1;" :: "l"(total), "r"(i) : "memory");
    y[at + 2] = x[i + 1].x;  // HERE
}"""


@pytest.mark.parametrize("target", ["hip", "opencl"])
def test_the_port_does_the_same_and_keeps_its_lines(target):
    port = nbgpu.port(AS_PEOPLE_WRITE, target)
    assert port.ok, port.notes
    assert "asm" not in port.source
    assert {note.span.text for note in port.notes if note.span} <= set(AS_PEOPLE_WRITE.split("\n"))
    x, i = np.random.default_rng(1).integers(0, 9000, (33, 2), "u4"), np.arange(32)
    y, total, (a, b) = np.zeros((32, 4), "u4"), np.zeros(2, "u4"), x[:32].T
    port.compile()["k"][1, 32](x, y, total)
    wanted = [np.where(i % 2, a >> 8, b >> 4) & 15, np.where(a < b, a + i, 0), b.astype("f2"), x[1:, 0]]
    np.testing.assert_array_equal(y.T, wanted)
    assert list(total) == [0, i.sum()]
    assert [note.line for note in port.notes if note.code == "inline-assembly"][-1] == marked_line(AS_PEOPLE_WRITE) - 1


@pytest.mark.parametrize(
    ("name", "instruction", "counterpart"),
    [
        ("half_matmul", "`mma.sync.aligned.m16n8k16", "mfma"),
        ("half_matmul", "`ldmatrix", "rocWMMA"),
        ("hopper", "`wgmma.fence", "mfma"),
        ("cp_async", "`cp.async.cg", "global_load_lds"),
        ("shuffles_and_votes", "`vote.sync.ballot.b32`", "`__ballot`"),
        ("named_barriers_and_exit", "`bar.arrive`", "`__syncthreads()`"),
        ("state_between_statements", "`add.cc.u32`", "`__builtin_addc`"),
        ("special_registers", "a macro puts together", "write out"),
    ],
)
def test_the_rest_says_what_amd_has(name, instruction, counterpart):
    port = nbgpu.port(SOURCES[name], "hip")
    note = next(note for note in port.notes if instruction in note.message)
    assert (note.level, counterpart in note.help, "asm" in note.span.text, port.ok) == ("manual", True, True, False)


def test_a_shuffle_warns_of_wider_warps():
    source = '__global__ void k(int* x) { asm("shfl.sync.down.b32 %0, %0, 1, 31, -1;" : "+r"(x[threadIdx.x])); }'
    port, x = nbgpu.port(source, "hip"), np.arange(64, dtype="i4")
    assert port.ok
    assert any(note.level == "warning" and "32 lanes" in note.message for note in port.notes)
    port.compile(device="cpu:wave64")["k"][1, 64](x)
    np.testing.assert_array_equal(x, np.arange(64) + (np.arange(64) % 32 < 31))


@pytest.mark.vendor
@pytest.mark.parametrize("target", ["hip", "opencl"])
@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "bytes"])
def test_each_instruction_s_port(family, target):
    """hipRTC 6 has no bfloat16, and a port to OpenCL has only some of its roundings."""
    rows = [row for row in FAMILIES[family] if "bf16" not in row[0]]
    port = nbgpu.port(ptx_instructions.source(rows).replace("#include <cuda_bf16.h>", ""), target)
    ptx_instructions.check(rows, port.compile(timeout=60)["k"])
    if target == "hip":
        vendors.compile_for("gfx90a", port.source)


@pytest.mark.parametrize("target", ["hip", "opencl"])
@pytest.mark.parametrize(
    ("name", "remedy"), [("wmma_of_half", "rocWMMA|ordinary loops"), ("pipeline_primitives", "plain(ly| loads)")]
)
def test_the_c_plus_plus_forms_get_a_note_too(name, remedy, target):
    notes = [note for note in nbgpu.port(SOURCES[name], target).notes if note.level == "manual"]
    assert notes
    assert all(re.search(remedy, note.help) for note in notes), notes
