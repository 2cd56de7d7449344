"""Each kernel of the conformance table under the tracer, held against its own plain launch."""

import math

import numpy as np
import pytest

import nbgpu
from nbgpu.tools import worst_origins
from tests.conformance import CASES, skips
from tests.conformance.test_conformance import prepared

pytestmark = pytest.mark.sweep


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_changed_element_has_a_writer_whose_steps_have_that_write(case):
    device = nbgpu.use("cpu:wave64" if case.language == "hip" else "cpu").device
    if reason := skips.for_device(case, device):
        pytest.skip(reason)
    run, arrays, before = prepared(case, device.warp_size)
    module = nbgpu.compile(case.source, case.language, timeout=60, lowering="threads")
    for name, value in run.symbols.items():
        module.symbols[name] = value
    launcher = (module["k"].specialize(*run.template) if run.template else module["k"])[run.configuration]
    given = [before.get(name, value) for name, value in run.args.items()]
    trace = launcher.trace(*given)
    last = trace.thread(math.prod(trace.grid) - 1, 0)
    assert (last.ending, last.fault) == ("", None)
    assert trace.stepper()._repr_html_()
    if "<<<" in case.source:
        return
    with module.symbols._preserved():
        launcher(*run.args.values())
    names = [parameter.name for parameter in launcher.kernel._parameters(device, given) if "." not in parameter.name]
    for name, own in zip(names, run.args, strict=False):
        if (
            own in arrays
            and not arrays[own].dtype.names
            and not np.array_equal(arrays[own], before[own], equal_nan=True)
        ):
            origin = worst_origins.find(launcher, given, name, arrays[own], before[own], 0, 0)
            steps = trace.thread(origin.block, origin.thread)
            writes = [write for step in steps for write in step.writes if write.array == origin.array]
            assert any(abs(write._offset - origin._element._offset) < 128 and write.line == origin.line for write in writes), origin  # fmt: skip
