"""The programs that `cpu` runs, built by nvcc and run on an NVIDIA GPU if there is one."""

import json
import re

import pytest

import nbgpu
from nbgpu.programs.vendor import find_compiler
from tests.programs import test_cccl, test_samples
from tests.programs.libraries import test_programs, test_results

CARDS = [device.id for device in nbgpu.devices() if device.backend == "cuda"]
pytestmark = pytest.mark.skipif(not (CARDS and find_compiler("cuda")), reason="no NVIDIA GPU with nvcc")


@pytest.fixture(params=CARDS, autouse=True)
def card(request, on_cpu, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with nbgpu.use(request.param):
        yield request.param


@pytest.mark.parametrize(
    "program", [p for p in test_samples.PROGRAMS if p.suffix != ".hip"], ids=lambda path: path.name
)
def test_a_program_prints_what_it_does_on_cpu(program, card):
    text = "".join(path.read_text() for path in test_samples.files_of(program))
    options = {name: json.loads(value) for name, value in re.findall(r"(?m)^// (args|stdin): (.*)", text)}
    run = nbgpu.run(test_samples.files_of(program), **options)
    assert run.stdout == re.search(r"(?s)/\* prints:\n(.*)\*/", text)[1]
    assert (run.device, run.returncode, run.stderr) == (card, 0, "")


@pytest.mark.parametrize("path", test_cccl.PROGRAMS, ids=lambda path: path.name)
def test_thrust_and_cub_agree_with_the_cxx_library(path):
    assert nbgpu.run(path).stdout.splitlines() == re.findall(r'agree\("(.*?)"', path.read_text())


def test_nvidias_libraries_agree_with_the_oracles_of_ours(tmp_path):
    test_results.every_case("cuda").verify(tmp_path)


def test_libraries_work_in_graphs_and_draw_the_numbers_of_kernels():
    assert nbgpu.run(test_programs.TOGETHER).stdout.startswith(test_programs.PRINTED)


def test_an_error_that_is_left_pending_is_reported():
    run = nbgpu.run("__global__ void k(int* x) { *x = 1; }\nint main() { k<<<1, 1>>>(0); cudaDeviceSynchronize(); }")
    assert "illegal memory access" in run.stderr
