"""Inline PTX, tensor cores and asynchronous copies, on the engine, on a card if there is one, and through nvcc."""

import subprocess

import pytest

import nbgpu
from nbgpu.frontends import architectures
from tests.conformance import ptx_instructions
from tests.conformance.nvidia import NVIDIA_CASES
from tests.conformance.ptx_instructions import FAMILIES
from tests.conformance.test_conformance import check_module, prepared, run_case
from tests.support import vendors

DEVICES = ["cpu", *(device.id for device in nbgpu.devices() if device.backend == "cuda")]
WAITING = {"named_barriers_and_exit", "acquire_and_release", "barrier_in_shared_memory"}
QUICK_AS_LANES = {"state_between_statements", "mma_of_ampere", "moving_fragments", "half_matmul"}
SOURCES = {case.name: case.source for case in NVIDIA_CASES}
SOURCES |= {family: ptx_instructions.source(rows) for family, rows in FAMILIES.items()}


def compiled(source, device, **options):
    """A card that is too old for a source says so, which other tests hold it to."""
    try:
        return nbgpu.compile(source, device=device, timeout=60, **options)
    except nbgpu.CompileError:
        if device != "cpu" and level(nbgpu.compile(source, device="cpu").arch) > level(card(device)):
            pytest.skip("the card is too old")
        raise


def level(name):
    return architectures.nearest(name).level


def card(device):
    return nbgpu.use(device).device.info.target.architecture


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", FAMILIES)
def test_instructions(family, device):
    ptx_instructions.check(FAMILIES[family], compiled(SOURCES[family], device)["k"])


@pytest.mark.vendor
@pytest.mark.parametrize("family", FAMILIES)
def test_instructions_as_lanes(family):
    launch = ptx_instructions.check(FAMILIES[family], compiled(SOURCES[family], "cpu", lowering="lanes")["k"])
    assert launch.lowering == "lanes"


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", NVIDIA_CASES, ids=str)
def test_device(case, device):
    module = compiled(case.source, device, lowering="threads")
    check_module(case, module, device)
    assert device != "cpu" or module.arch == NVIDIA_CASES[case]


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.vendor] * (case.name not in QUICK_AS_LANES)) for case in NVIDIA_CASES], ids=str
)  # fmt: skip
def test_lanes(case):
    launch = run_case(case, "cpu", lowering="lanes")
    assert launch.lowering == ("threads" if case.name in WAITING else "lanes"), launch.reason


@pytest.mark.vendor
@pytest.mark.parametrize("case", NVIDIA_CASES, ids=str)
def test_the_checker_finds_nothing_and_the_profiler_counts(case):
    run, _, _ = prepared(case, 32)
    launch = nbgpu.compile(case.source, device="cpu", timeout=60)["k"][run.configuration]
    assert launch.check(*run.args.values()).findings == []
    assert launch.profile(*run.args.values()).global_requests


@pytest.mark.vendor
@pytest.mark.parametrize("name", SOURCES)
def test_nvcc_compiles_it_for_our_architecture_and_for_no_older_one(name, tmp_path):
    (tmp_path / "k.cu").write_text(SOURCES[name])
    names = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]
    place = names.index(nbgpu.compile(SOURCES[name], device="cpu").arch)
    arguments = ["-std=c++17", "-cubin", tmp_path / "k.cu", "-o", tmp_path / "k.cubin"]
    vendors.nvcc(f"-arch={names[place]}", *arguments)
    if place:
        older = subprocess.run([vendors.NVCC / "nvcc", f"-arch={names[place - 1]}", *arguments], capture_output=True)
        assert older.returncode
