"""OpenCL C 2.0 and 3.0 on the engine, on PoCL and through ports; and what only they can get wrong."""

import numpy as np
import pytest

import nbgpu
from tests.conformance.opencl_2 import LATER_CASES
from tests.conformance.test_conformance import check_module, prepared
from tests.support import pocl, vendors
from tests.support.helpers import require

CL2, CL3 = ["-cl-std=CL2.0"], ["-cl-std=CL3.0"]
IN_POCL = LATER_CASES[:2]
each_case = pytest.mark.parametrize("case", LATER_CASES, ids=str)


def compiled(source, device="cpu", flags=CL3, **options):
    return nbgpu.compile(source, "opencl", device=device, flags=flags, timeout=60, **options)


def a_driver():
    found = [device.id for device in nbgpu.devices() if "Portable Computing" in device.spec.details]
    require(found, "PoCL")
    return found[0]


@each_case
@pytest.mark.filterwarnings("error")
def test_under_the_checker(case):
    check_module(case, compiled(case.source, check=True), "cpu")


@each_case
@pytest.mark.sweep
def test_as_lanes_of_64_under_the_other_flag(case):
    launch = check_module(case, compiled(case.source, "cpu:wave64", CL2, lowering="lanes"), "cpu:wave64")
    assert launch.lowering == "lanes", launch.reason


@pytest.mark.parametrize("case", IN_POCL, ids=str)
@pytest.mark.vendor
def test_on_pocl_plainly_and_as_a_device(case):
    run, arrays, before = prepared(case, 32)
    pocl.run(case.source, run.configuration, run.args.values(), CL3)
    run.check(arrays, before)
    check_module(case, compiled(case.source, a_driver(), CL2), a_driver())


@each_case
@pytest.mark.parametrize(("architecture", "device"), [("sm_75", "cpu"), ("gfx90a", "cpu:wave64")])
@pytest.mark.vendor
def test_a_port_gives_the_same_and_its_vendor_compiles_it(case, architecture, device):
    port = nbgpu.port(case.source, vendors.TARGETS[architecture], flags=CL3)
    check_module(case, port.compile(device=device), device)
    vendors.compile_for(architecture, port.source)


@pytest.mark.sweep
@pytest.mark.filterwarnings("error")
def test_a_hidden_port_is_held_against_sub_groups_of_its_own_size():
    class OnlyHip(nbgpu.Device):
        def build(self, unit):
            return wide.build(unit)

    wide, out = nbgpu.use("cpu:wave64").device, np.zeros(64, np.int32)
    nbgpu.register_device(OnlyHip(wide.spec._replace(id="wide:0", backend="wide", languages=("hip",)), wide.memory))
    compiled("kernel void k(global int* out) { out[get_global_id(0)] = sub_group_reduce_add(1); }", "wide:0")["k"][
        1, 64
    ](out)
    assert (out == 64).all()


@pytest.mark.sweep
def test_listings_and_the_profile():
    run, *_ = prepared(LATER_CASES[0], 32)
    k = compiled(LATER_CASES[0].source)["k"]
    assert "shfl.sync" in k.asm("ptx")
    assert "ds_bpermute" in k.asm("amdgcn")
    assert "shared" not in {request.space for request in k[run.configuration].profile(*run.args.values()).requests}


SPACES = """
global int count = 5, new[2];
kernel void k(global int* out) {
    local int shared[1];
    int own, *places[] = {out, shared, &own}, *p = places[get_global_id(0)];
    out[get_global_id(0)] = (to_global(p) != NULL) + 2 * (to_local(p) != NULL) + 4 * (to_private(p) != NULL);
    if (get_fence(p) == CLK_LOCAL_MEM_FENCE) new[1] = ++count;
}"""


@pytest.mark.parametrize("is_ported", [False, pytest.param(True, marks=pytest.mark.sweep)])
def test_a_generic_pointer_knows_its_memory_and_variables_are_symbols(is_ported):
    module, out = compiled(SPACES), np.zeros(3, np.int32)
    module = nbgpu.port(module, "cuda").compile() if is_ported else module
    module["k"][1, 3](out)
    assert (list(out), module.symbols["count"]) == ([1, 2, 4], 6)
    module.symbols["count"] = 40
    module["k"][1, 3](out)
    assert list(module.symbols["new"]) == [0, 41]


def test_what_hip_cannot_do_is_a_manual_note():
    source = f"{SPACES}\n__attribute__((intel_reqd_sub_group_size(8))) kernel void narrow() {{}}"
    manual = {(note.code, note.line) for note in nbgpu.port(source, "hip", flags=CL3).notes if note.level == "manual"}
    assert manual == {("no-twin", 6), ("no-twin", 7), ("warp-size", 9)}


UNEVEN = """
kernel void k(global int* out, int shift) {
    out[get_global_linear_id() + shift] = work_group_scan_inclusive_add(1) + 100 * get_local_size(0)
        + 1000 * get_enqueued_local_size(1) + 10000 * get_global_size(0) + 1000000 * get_sub_group_size();
}"""


def test_the_last_groups_may_be_smaller():
    k, out = compiled(UNEVEN, lowering="lanes")["k"], np.zeros((10, 21), np.int32)
    launcher = k.over(21, 10, block=(8, 6))
    assert "not all of one size" in launcher(out, 0).reason
    for top, left in np.ndindex(2, 3):
        part = out[6 * top : 6 * top + 6, 8 * left : 8 * left + 8]
        place = np.arange(part.size).reshape(part.shape)
        sizes = np.minimum(32, part.size - place // 32 * 32)
        np.testing.assert_array_equal(part, place + 1 + 100 * part.shape[1] + 216000 + 1000000 * sizes)
    assert launcher.check(out, 0).findings == []
    with pytest.raises(nbgpu.KernelFault) as fault:
        launcher(out, 1)
    assert (fault.value.findings[0].block, fault.value.findings[0].thread) == ((2, 1, 0), (4, 3, 0))


@pytest.mark.sweep
def test_uneven_groups_are_refused_where_they_cannot_run():
    module = compiled(UNEVEN)
    uniform = compiled(UNEVEN, flags=[*CL3, "-cl-uniform-work-group-size"])
    for k in (uniform["k"], module["k"].on(a_driver()), nbgpu.port(module, "cuda").compile()["k"]):
        with pytest.raises(nbgpu.LaunchError, match="does not divide the 21"):
            k.over(21, block=8)(np.zeros(21, np.int32), 0)


FAULTS = """
kernel void hand_on(global int* data, global atomic_int* flag, int order, int scope) {
    if (get_group_id(0) == 0) {
        data[0] = 7;
        atomic_store_explicit(flag, 1, order, scope);
    } else if (atomic_load_explicit(flag, memory_order_acquire, scope) == 1) data[1] = data[0];
}
kernel void no_fence(global int* data) {
    data[get_local_id(0)] = 1;
    int any = work_group_any(1);
    data[64 + get_local_id(0)] = data[63 - get_local_id(0)] + any;
}
kernel void some_of_a_group(global int* data) { if (get_local_id(0) < 40) data[get_local_id(0)] = work_group_any(1); }
kernel void from_nowhere(global int* data) { *data = work_group_broadcast(1, 64); }
kernel void some_of_a_sub_group(global int* data) {
    if (get_local_id(0) % 2) data[get_local_id(0)] = sub_group_reduce_add(1);
}"""


def test_the_checker_knows_orders_scopes_and_who_must_come():
    module, data = compiled(FAULTS), np.zeros(128, np.int32)
    relaxed, release, work_group, device = 0, 3, 1, 2

    def found(name, configuration, *more):
        return module[name][configuration].check(data, *more).findings

    flag = np.zeros(1, np.int32)
    assert found("hand_on", (2, 1), flag, release, device) == []
    assert [finding.kind for finding in found("hand_on", (2, 1), flag, relaxed, device)] == ["race"]
    assert "memory_scope_device" in found("hand_on", (2, 1), flag, release, work_group)[0].help
    assert [finding.kind for finding in found("no_fence", (1, 64))] == ["race"]
    assert [finding.kind for finding in found("some_of_a_group", (1, 64))] == ["barrier-divergence"]
    assert "broadcast from a work-item" in found("from_nowhere", (1, 64))[0].headline
    assert "only part of a sub-group" in found("some_of_a_sub_group", (1, 64))[0].headline


@pytest.mark.parametrize(
    ("line", "flags", "words"),
    [
        ("kernel void k(global int* a) { *a = work_group_reduce_add(1); }", [], "-cl-std=CL3.0"),
        ("kernel void k(global atomic_int* a) {}", [], "-cl-std=CL3.0"),
        ("kernel void k() { ctz(1); }", ["-cl-std=CL1.1"], "-cl-std=CL3.0"),
        ("global int count; kernel void k() {}", [], "-cl-std=CL3.0"),
        ("void f(int* p) {} kernel void k(global int* a) { f(a); }", [], "-cl-std=CL2.0"),
        ("kernel void k(read_only pipe int p) {}", CL2, "pipes are not supported"),
        ("kernel void k(read_only pipe int p) {}", CL3, "pipes are not supported"),
        ("kernel void k() { enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{}); }", CL2, "from the host"),
        ("__attribute__((intel_reqd_sub_group_size(16))) kernel void k() {}", CL3, "sub-groups of 16"),
    ],
)
def test_an_error_has_the_line_and_the_remedy(line, flags, words):
    with pytest.raises(nbgpu.CompileError, match=words) as error:
        compiled(f"\n{line}", flags=flags)
    assert error.value.diagnostics[0].line == 2
