"""The table on every device found, and its OpenCL half under plain PyOpenCL, which shows that the oracles are right."""

import ctypes
import os

import numpy as np
import pytest

import nbgpu
from tests.conformance import CASES, skips
from tests.conformance.cuda_numbers import UNDEFINED
from tests.support import pocl
from tests.support.helpers import require

OPENCL_CASES = [case for case in CASES if case.language == "opencl"]
QUICK_PORTS = {"cuda-dynamic_shared", "cuda-block_reduction_ending_in_warp_zero", "hip-vector_operators"}


def prepared(case, warp_size):
    run = case.prepare(np.random.default_rng(7), warp_size)
    arrays = {name: value for name, value in run.args.items() if isinstance(value, np.ndarray)}
    return run, arrays, {name: array.copy() for name, array in arrays.items()}


def on_each_device():
    """A driver takes a second or two for each port, so all but a few of those are left to `make test-vendors`."""
    for device in nbgpu.devices():
        for case in CASES:
            is_slow = device.backend not in ("cpu", case.language) and str(case) not in QUICK_PORTS
            yield pytest.param(case, device.id, id=f"{case}-{device.id}", marks=[pytest.mark.vendor] * is_slow)


@pytest.mark.parametrize(("case", "device"), list(on_each_device()))
@pytest.mark.filterwarnings("error:.*through a port")
def test_device(case, device):
    if reason := skips.for_device(case, chosen := nbgpu.use(device).device):
        pytest.skip(reason)
    is_widened = (case.language, chosen.backend, chosen.warp_size) == ("cuda", "hip", 64)
    if is_widened and case.name in skips.DIFFER_ON_64_LANES:
        with pytest.warns(nbgpu.KernelWarning, match="through a port to HIP, which differs"):
            run_case(case, device)
    else:
        run_case(case, device)


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.sweep
def test_without_bounds_checks(case):
    run_case(case, "cpu", bounds=False)


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.sweep
def test_lanes(case):
    device = "cpu:wave64" if case.language == "hip" else "cpu"
    if reason := skips.for_device(case, nbgpu.use(device).device):
        pytest.skip(reason)
    launch = run_case(case, device, lowering="lanes")
    assert launch.lowering == ("threads" if case.name in skips.NOT_AS_LANES else "lanes"), launch.reason


@pytest.mark.parametrize("lowering", ["threads", "lanes"])
@pytest.mark.parametrize("device", [item.id for item in nbgpu.devices() if item.backend in ("cpu", "cuda")])
def test_what_c_leaves_undefined_is_as_on_nvidia(device, lowering):
    run_case(UNDEFINED, device, lowering=lowering)


def test_most_of_the_table_runs_as_lanes():
    assert sum(case.name not in skips.NOT_AS_LANES for case in CASES) >= 0.85 * len(CASES)


def test_an_opencl_device_is_among_them():
    require(any(item.backend == "opencl" for item in nbgpu.devices()), "an OpenCL driver")


def run_case(case, device, bounds=True, lowering="threads"):
    module = nbgpu.compile(case.source, case.language, device=device, bounds=bounds, timeout=60, lowering=lowering)
    return check_module(case, module, device)


def check_module(case, module, device):
    with nbgpu.use(device) as chosen:
        run, arrays, before = prepared(case, chosen.warp_size)
    for name, value in run.symbols.items():
        module.symbols[name] = value
    kernel = module["k"].specialize(*run.template) if run.template else module["k"]
    launch = kernel[run.configuration](*run.args.values())
    run.check(arrays, before)
    # Only the CPU engine promises an order: a driver prints as its blocks happen to run.
    ordered = list if chosen.backend == "cpu" else sorted
    assert launch.device == device
    assert ordered(launch.stdout.splitlines(keepends=True)) == ordered(run.stdout.splitlines(keepends=True))
    return launch


@pytest.mark.parametrize("case", OPENCL_CASES, ids=str)
def test_pocl(case, capfd):
    run, arrays, before = prepared(case, 32)
    pocl.run(case.source, run.configuration, run.args.values())
    run.check(arrays, before)
    if os.name == "posix":
        ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out == run.stdout
