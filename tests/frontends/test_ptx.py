"""Inline PTX and tensor cores beside the rest: refusals, architectures, 64 lanes, the profiler and the listings."""

import numpy as np
import pytest

import nbgpu
from tests.conformance.nvidia import HGEMM, NVIDIA_CASES
from tests.support.helpers import marked_line

SOURCES = {case.name: case.source for case in NVIDIA_CASES}


def refusal(source, **options):
    with pytest.raises(nbgpu.CompileError) as caught:
        nbgpu.compile(source, **options)["k"][1, 1](np.zeros(1, "i4"))
    return caught.value.diagnostics[0]


@pytest.mark.parametrize(
    ("text", "named", "remedy"),
    [
        ("frobnicate.b32 %0, 1;", "`frobnicate.b32`", "misspelt"),
        ("add.s32.twice %0, %0, 1;", "`add.s32.twice`", "misspelt"),
        ("add.s32 %0, 1;", "with 2 operands", "takes 3"),
        ("mbarrier.arrive.shared.b64;", "`mbarrier.arrive.shared.b64`", "misspelt"),
        ("mov.u32 %0, nowhere;", "`nowhere`", "`.reg`"),
        ('mov.u32 %0, \\"); x;', '`")`', "`.reg`"),
        ("mov.u32 %0, 1 +;", "this inline PTX", "expected"),
        ("bra ELSEWHERE;", "`ELSEWHERE`", "in C++"),
        ("shfl.down.b32 %0, %0, 1, 31;", "`shfl.down.b32`", "`shfl.sync`"),
        ("wgmma.fence.sync.aligned;", "`wgmma.fence.sync.aligned`", "`mma.sync`"),
        ("cp.async.bulk.commit_group;", "`cp.async.bulk.commit_group`", "`cp.async`"),
        (".shared .b32 mine;", "`.shared .b32 mine`", ""),
    ],
)
def test_what_is_unknown_is_refused_by_name_where_it_is_used(text, named, remedy):
    source = f'__device__ void f(int* x) {{\n    asm volatile("{text}" : "+r"(*x));  // HERE\n}}\n__global__ void k(int* x) {{ f(x); }}'
    error = refusal(source)
    assert (error.line, named in error.message, remedy in error.help) == (marked_line(source), True, True), error


def test_a_refused_instruction_stops_only_the_kernel_that_reaches_it():
    source = """
    __device__ void unused() { asm volatile("wgmma.commit_group.sync.aligned;"); }
    __global__ void hopper(int* x) { asm volatile("wgmma.fence.sync.aligned;"); }
    __global__ void k(int* x) { asm("" : "+r"(*x)); asm volatile("" ::: "memory"); asm("popc.b32 %0, %0;" : "+r"(*x)); }"""
    x = np.array([7], "i4")
    module = nbgpu.compile(source)
    module["k"][1, 1](x)
    assert x[0] == 3
    with pytest.raises(nbgpu.CompileError, match=r"wgmma\.fence"):
        module["hopper"][1, 1](x)


@pytest.mark.parametrize(("name", "words"), [("cp_async", "`cp.async"), ("wmma_of_ampere", "`wmma` on")])
def test_an_older_architecture_names_the_one_that_has_it(name, words):
    error = refusal(SOURCES[name], arch="sm_75")
    assert words in error.message
    assert "sm_80" in str(error)


@pytest.mark.parametrize("name", ["mma_of_turing", "wmma_of_integers", "special_registers"])
def test_on_64_lanes_what_is_made_for_32_says_what_amd_has(name):
    error = refusal(SOURCES[name], device="cpu:wave64")
    assert "with 64 lanes" in error.message
    assert "AMD" in error.help
    assert error.line


def test_on_64_lanes_the_rest_runs():
    source = """__global__ void k(int* x) { asm("mov.u32 %0, %%laneid; shfl.sync.bfly.b32 %0, %0, 1, 31, -1;" : "=r"(x[threadIdx.x])); }"""
    x = np.zeros(128, "i4")
    nbgpu.compile(source, device="cpu:wave64")["k"][1, 128](x)
    np.testing.assert_array_equal(x, np.arange(128) % 64 ^ 1)


@pytest.mark.parametrize("lowering", ["threads", "lanes"])
def test_a_plain_run_stops_at_a_block_with_half_a_warp(lowering):
    source = """__global__ void k(unsigned* x) {
        asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(x[threadIdx.x]));  // HERE
    }"""
    with pytest.raises(nbgpu.KernelFault) as caught:
        nbgpu.compile(source, lowering=lowering)["k"][1, 48](np.zeros(48, "u4"))
    [finding] = caught.value.findings
    assert (finding.kind, finding.line, finding.thread, finding.threads) == ("warp-mask", 2, (32, 0, 0), 16)


@pytest.mark.parametrize(
    ("row", "passes"),
    [
        ("t % 16 * 2 + t / 16", 8),  # Rows of 32 bytes: each bank has two of a matrix's eight.
        ("t % 16 * 3 + t / 16", 4),  # Padded to 48.
        ("t % 16 * 8 + t / 16", 32),  # Rows of 128 bytes all start in one bank.
        ("t % 16 * 8 + (t / 16 ^ t % 8)", 4),  # Swizzled.
    ],
)
def test_the_profiler_serves_ldmatrix_eight_rows_at_a_time(row, passes):
    source = f"""__global__ void k(uint4* y) {{
        __shared__ uint4 tile[128];
        unsigned t = threadIdx.x;
        uint4 r;
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.b16 {{%0, %1, %2, %3}}, [%4];" : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w) : "l"(tile + {row}));
        y[t] = r;
    }}"""
    line = nbgpu.compile(source)["k"][1, 32].profile(np.zeros((32, 4), "u4")).lines[5]
    assert (line.shared_requests, line.bank_conflicts) == (1, passes - 4)


def test_the_profiler_counts_a_product_s_arithmetic():
    a = np.ones((64, 64), "f2")
    profile = nbgpu.compile(HGEMM)["k"][1, 128].profile(a, a, np.zeros((64, 64), "f4"), 64)
    assert (profile.flops, profile.tensor_flops, profile.bank_conflicts) == (2 * 64**3, 2 * 64**3, 0)


def test_the_listing_keeps_the_instructions():
    text = nbgpu.compile(HGEMM)["k"].asm("ptx")
    assert all(words in text for words in ("mma.sync.aligned.m16n8k16", "cp.async.cg.shared.global"))
    assert "__nbgpu_matrix" in nbgpu.compile(SOURCES["wmma_of_half"])["k"].asm("ptx")
