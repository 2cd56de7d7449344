"""The table of kernels that use CUB and libcu++: in both lowerings, under the checker, and for NVIDIA's compilers."""

import pytest

import nbgpu
from tests.conformance.cccl import CCCL_CASES, HEADERS
from tests.conformance.test_conformance import check_module, prepared
from tests.faults import FAULTS
from tests.frontends import test_vendor_compilers
from tests.support.cccl import needs_cccl
from tests.support.vendors import nvcc

pytestmark = needs_cccl

QUICK = ("block_reduce_and_scan", "copies_under_a_barrier", "flags_and_a_semaphore")
COPIES = [case for case in CCCL_CASES if "memcpy_async" in case.source]


def build(case, **options):
    return nbgpu.compile(case.source, "cuda", timeout=60, **{"arch": "sm_75"} | options)


@pytest.mark.parametrize(
    ("case", "arch"),
    [
        *(pytest.param(case, "sm_75", marks=[pytest.mark.vendor] * (case.name not in QUICK)) for case in CCCL_CASES),
        # Only these have other code there.
        *(pytest.param(case, "sm_80", marks=pytest.mark.vendor) for case in (CCCL_CASES[0], *COPIES)),
    ],
    ids=str,
)
def test_it_is_right_and_the_checker_finds_nothing(case, arch):
    module = build(case, arch=arch, check=True)
    assert list(module.kernels) == ["k"]
    assert module.warnings == []
    run, *_ = prepared(case, 32)
    assert module["k"][run.configuration].check(*run.args.values()).findings == []
    check_module(case, module, "cpu")


@pytest.mark.vendor
@pytest.mark.parametrize("case", CCCL_CASES[:2], ids=str)
def test_as_lanes(case):
    launch = check_module(case, build(case, lowering="lanes"), "cpu")
    assert launch.lowering == "lanes", launch.reason


@pytest.mark.vendor
def test_nvcc_compiles_them_and_the_faulty_ones(tmp_path):
    cases = [*CCCL_CASES, *(fault for fault in FAULTS if fault.source.startswith(HEADERS))]
    kernels = (case.source.removeprefix(HEADERS).replace("void k(", f"void {case.name}(") for case in cases)
    (tmp_path / "all.cu").write_text("\n".join([HEADERS, *kernels]))
    nvcc(tmp_path / "all.cu", "-ptx", "-o", tmp_path / "all.ptx")
    assert (tmp_path / "all.ptx").read_text().count(".entry") == len(cases) > len(CCCL_CASES)


@pytest.mark.vendor
def test_nvrtc_finds_the_headers_and_is_spared_those_for_the_host():
    source = "#include <thrust/universal_vector.h>\n#include <thrust/execution_policy.h>\n" + CCCL_CASES[0].source
    [kernel] = test_vendor_compilers.build("sm_80", source).interface.kernels
    assert [parameter.name for parameter in kernel.parameters] == ["x", "n", "sums", "before"]
