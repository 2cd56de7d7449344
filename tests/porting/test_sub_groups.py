"""Ports to OpenCL C 2.0 and 3.0, whose warps are sub-groups."""

from pathlib import Path

import numpy as np
import pytest

import nbgpu
from nbgpu.cli import main
from tests.conformance import CASES
from tests.conformance.test_conformance import prepared
from tests.support import pocl
from tests.support.cells import card
from tests.support.helpers import needs_programs

CL3 = ["-cl-std=CL3.0"]
SOURCE = """#define DOWN(v) __shfl_down_sync(0xffffffff, v, 1)
__device__ int first = 5;
__device__ void step(int* value) { *value = DOWN(*value); }
__global__ void k(unsigned* out) {
    int i = threadIdx.x, next = i + first;
    step(&next);
    __syncwarp();
    out[i] = next;
    out[96 + i] = __ballot_sync(0xffffffff, i % 3 == 0);
}
"""
PROGRAM = SOURCE + "int main() { unsigned* out; cudaMalloc(&out, 768); k<<<1, 96>>>(out); cudaDeviceSynchronize(); }"
WARPS = np.arange(96).reshape(3, 32)
WANTED = np.concatenate(
    [np.minimum(WARPS + 1, WARPS[:, -1:]).ravel() + 5, ((WARPS % 3 == 0) << np.arange(32)).sum(1).repeat(32)]
)
ON_POCL = ("votes_in_a_partial_warp", "warp_operations_inside_branches")
IN_THE_TABLE = (*ON_POCL, "matches", "warp_reductions")


@pytest.fixture(scope="module")
def port():
    return nbgpu.port(SOURCE, "opencl", flags=CL3)


def result(module):
    out = np.zeros(192, np.uint32)
    module["k"][1, 96](out)
    return out


@pytest.mark.parametrize("device", ["cpu", "cpu:wave64"])
def test_each_run_of_32_keeps_to_itself(port, device):
    np.testing.assert_array_equal(result(port.compile(device=device)), WANTED)


def test_the_port_has_no_local_memory_and_one_warning(port):
    assert all(f"sub_group_{name}(" in port.source for name in ("shuffle", "ballot", "barrier"))
    assert "__local" not in port.source
    assert [(note.code, note.line) for note in port.notes if note.level != "info"] == [("sub-group-size", 4)]


def test_another_size_is_refused_aloud(port):
    module = nbgpu.compile(port.source, "opencl", flags=CL3, defines={"get_max_sub_group_size()": 16}, device="cpu")
    out = np.zeros(192, np.uint32)
    printed = module["k"][2, 96](out, np.int32([5])).stdout
    assert printed.count("did not run") == 1
    assert printed.endswith("they have 16\n")
    assert not out.any()


def test_a_missing_extension_stops_the_build(port):
    with pytest.raises(nbgpu.CompileError, match="needs cl_khr_subgroup_ballot"):
        nbgpu.compile(f"#undef cl_khr_subgroup_ballot\n{port.source}", "opencl", flags=CL3, device="cpu")


def test_versions_that_mean_nothing():
    with pytest.raises(nbgpu.ArgumentError, match="neither side"):
        nbgpu.port(SOURCE, "hip", flags=CL3)
    with pytest.raises(nbgpu.ArgumentError, match="no porting for"):
        nbgpu.port(SOURCE, "opencl", flags=["-cl-std=CL4.0"])


@pytest.mark.sweep
@pytest.mark.parametrize("name", IN_THE_TABLE)
def test_the_table(name):
    case = next(case for case in CASES if str(case) == f"cuda-{name}")
    port = nbgpu.port(case.source, "opencl", "cuda", flags=CL3)
    run, arrays, before = prepared(case, 32)
    port.compile(device="cpu:wave64")["k"][run.configuration](*run.args.values())
    run.check(arrays, before)
    if name in ON_POCL:
        run, arrays, before = prepared(case, 32)
        pocl.run(port.source, run.configuration, run.args.values(), CL3)
        run.check(arrays, before)


@pytest.mark.sweep
def test_a_vote_of_the_block_keeps_one_word_in_2_0():
    count = "__syncthreads_count(__any_sync(~0u, threadIdx.x == 40))"
    source = f"__global__ void k(unsigned* out) {{ out[threadIdx.x] = {count}; }}"
    port = nbgpu.port(source, "opencl", flags=["-cl-std=CL2.0"])
    assert "__local uint lanes[1];" in port.source
    np.testing.assert_array_equal(result(port.compile(device="cpu:wave64"))[:96], 32)


@pytest.mark.sweep
def test_a_shuffle_among_64_lanes_is_not_translated():
    port = nbgpu.port("__global__ void k(int* x) { *x = __shfl_down(*x, 1, 64); }", "opencl", "hip", flags=CL3)
    assert [note.code for note in port.notes if note.level == "manual"] == ["warp-size"]


@pytest.mark.sweep
def test_and_back(port):
    back = nbgpu.port(port.compile(), "cuda")
    np.testing.assert_array_equal(result(back.compile(device="cpu")), WANTED)


@pytest.mark.sweep
def test_the_cell_and_the_host_programs_have_the_version(shell, port):
    card(shell, f"%%port cuda opencl --cell -X=-cl-std=CL3.0\n{SOURCE}")
    card(shell, shell.rl_next_input)
    out = np.zeros(192, np.uint32)
    shell.user_ns["k_opencl"][1, 96](out, np.int32([5]))
    np.testing.assert_array_equal(out, WANTED)
    assert [name for name, text in port.host_programs().items() if '"-cl-std=CL3.0"' in text] == [
        "k_host.c",
        "k_host.py",
    ]


@pytest.mark.sweep
@needs_programs
@pytest.mark.parametrize("whole_folder", [False, True])
def test_a_replay_has_the_version(tmp_path, capsys, whole_folder):
    (file := Path(tmp_path, "main.cu")).write_text(PROGRAM)
    words = ["port", str(tmp_path if whole_folder else file), "opencl", "-X=-cl-std=CL3.0", "--diff"]
    assert main([*words, "--verify", "-d", "cpu:wave64"]) == 0
    assert "sub_group_shuffle" in capsys.readouterr().out
