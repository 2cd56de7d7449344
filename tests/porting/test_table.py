"""The conformance table, ported in each direction and back, and held against the vendors' own compilers.

test_conformance.py runs the ports to OpenCL on PoCL.
"""

import dataclasses
import re

import pytest

import nbgpu
from tests.conformance import CASES, skips
from tests.conformance.test_conformance import check_module
from tests.porting import test_cuda_hip, test_from_opencl
from tests.support import vendors

pytestmark = pytest.mark.vendor

# A HIP case that is only a CUDA one respelled has the same port to OpenCL, and the CUDA one as its port to CUDA.
CUDA_NAMES = {case.name for case in CASES if case.language == "cuda"}
DISTINCT = [case for case in CASES if case.language != "hip" or case.name not in CUDA_NAMES]
ROUTES = [(case, target) for case in DISTINCT for target in ("cuda", "hip", "opencl") if target != case.language]
# Their atomics on 16 bits touch the other half of the word, which here lies just past an array's end.
SWAP_WHOLE_WORDS = {"compare_and_swap", "half", "bfloat16"}
# What hipRTC 6.3 lacks and later versions have.
NEEDS_ROCM_7 = {"three_dimensions", "half", "bfloat16", "float8", "warp_reductions", "cooperative_reduce_and_scan"}


def test_nine_in_ten_go_to_opencl():
    cases = [case for case in CASES if case.language != "opencl"]
    assert sum(case.name not in skips.MANUAL_IN_OPENCL for case in cases) >= 0.9 * len(cases)


@pytest.mark.parametrize(("case", "target"), ROUTES, ids=str)
def test_there_and_back(case, target):
    port = nbgpu.port(case.source, target, case.language)
    if target == "opencl" and case.name in skips.MANUAL_IN_OPENCL:
        assert skips.MANUAL_IN_OPENCL[case.name] in {note.code for note in port.notes if note.level == "manual"}
        return
    if target == "cuda" and "sizeof(__ballot" in case.source:
        case = dataclasses.replace(case, source=re.sub(r"static_assert.*", "", case.source))  # It asserts HIP's sizes.
        port = nbgpu.port(case.source, target, case.language)
    there = port.compile(timeout=60, bounds=not (target == "opencl" and case.name in SWAP_WHOLE_WORDS))
    if target != "opencl":
        check_module(case, there, "cpu")
    check_module(case, nbgpu.port(there, case.language).compile(timeout=60), "cpu")


@pytest.mark.parametrize(("case", "target"), [route for route in ROUTES if route[1] != "opencl"], ids=str)
def test_the_vendor_compiles_the_port(case, target):
    if "void host()" in case.source or "void launch(" in case.source or "PYBIND11" in case.source:
        pytest.skip("a run-time compiler takes no host code")
    if case.language != "opencl" and re.search(r"\bnew |\bNAN\b|sizeof\(__ballot", case.source):
        pytest.skip("it needs a standard header, which a run-time compiler lacks, or asserts HIP's own sizes")
    if target == "hip" and case.name in NEEDS_ROCM_7:
        pytest.skip("hipRTC 6 lacks what it uses")
    vendors.compile_for(
        "sm_75" if target == "cuda" else "gfx90a", nbgpu.port(case.source, target, case.language).source
    )


@pytest.mark.parametrize("architecture", vendors.TARGETS)
@pytest.mark.parametrize("name", test_from_opencl.FEATURES)
def test_the_vendor_compiles_a_feature_of_opencl(name, architecture):
    vendors.compile_for(architecture, nbgpu.port(test_from_opencl.FEATURES[name], vendors.TARGETS[architecture]).source)


@pytest.mark.parametrize(
    "source",
    [test_cuda_hip.OPERATORS, test_cuda_hip.REDUCTION, test_cuda_hip.INTRINSICS],
    ids=["operators", "masks", "intrinsics"],
)
def test_hiprtc_takes_the_port_and_not_the_original(source):
    vendors.compile_for("gfx90a", nbgpu.port(source, "hip").source)
    with pytest.raises(AssertionError, match="error"):
        vendors.compile_for("gfx90a", source)
