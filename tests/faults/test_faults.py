"""Each faulty kernel gives its finding, and its mended twin gives none. Oclgrind has its say on the OpenCL ones."""

import re

import pytest

import nbgpu
from tests.faults import FAULTS
from tests.support import oclgrind
from tests.support.helpers import marked_line, require


def check(fault, source):
    module = nbgpu.compile(source, fault.language, device=fault.device, check=True, timeout=60)
    return module["k"][fault.configuration].check(*fault.args())


def marked_lines(fault):
    source = fault.source.replace("  # ", "  // ")
    here = marked_line(source)
    return here, marked_line(source, "THERE") if "THERE" in source else here


# Most HIP cases repeat a CUDA one, so they run with the slower tests.
@pytest.mark.parametrize(
    "fault", [pytest.param(item, marks=[pytest.mark.vendor] * (item.language == "hip")) for item in FAULTS], ids=str
)
def test_fault_and_twin(fault):
    report = check(fault, fault.source)
    here, there = marked_lines(fault)
    assert report.findings, report
    first = report.findings[0]
    assert (first.kind, first.severity, first.line) == (fault.kind, fault.severity, here), report
    assert {item.kind for item in report.findings} == {fault.kind}, report
    assert report.ok == (fault.severity == "warning")
    assert fault.help in first.help
    assert first.block is not None
    assert first.thread is not None
    assert first.variables or "launched" in str(first)
    if fault.kind == "race":
        assert first.other_line == there
        assert (first.block, first.thread) != (first.other_block, first.other_thread)
    twin = check(fault, fault.mended)
    assert twin.findings == [], twin


@pytest.mark.parametrize("fault", [item for item in FAULTS if item.language == "opencl"], ids=str)
def test_oclgrind_agrees(fault):
    """Unoptimised, or it would not see the accesses that the source writes."""
    require(oclgrind.PROGRAM, "Oclgrind")
    options = ["--data-races", "--uniform-writes", "--build-options", "-cl-opt-disable"]
    options += ["--uninitialized"] * (fault.kind == "uninitialized")
    found, log, _ = oclgrind.run(fault.source, fault.configuration, fault.args(), options)
    in_twin, twin_log, _ = oclgrind.run(fault.mended, fault.configuration, fault.args(), options)
    assert (found, in_twin) == (fault.oclgrind or ({fault.kind}, set())), log + twin_log
    if fault.kind in found:
        assert marked_line(fault.source) in set(map(int, re.findall(r"At line (\d+)", log)))
