"""`.check()` and `check=True` as a user meets them. test_faults.py has the table of faults."""

import itertools
import os
import signal
import threading
import warnings

import numpy as np
import pytest

import nbgpu
from nbgpu.backends.cpu import machine, observation
from tests.conformance import CASES
from tests.conformance.python import PYTHON_CASES
from tests.conformance.test_conformance import prepared
from tests.support.helpers import SAXPY, fault, kernel, require

RACY = """\
__global__ void k(int* x, int barrier) {
    __shared__ int s[64];
    s[threadIdx.x] = x[threadIdx.x];
    if (barrier) __syncthreads();
    x[threadIdx.x] = s[threadIdx.x ^ 32];
}"""
COPY = "__global__ void k(const float* x, float* y, int n) { if (threadIdx.x < n) y[threadIdx.x] = x[threadIdx.x]; }"


@pytest.mark.vendor
@pytest.mark.parametrize("device", ["cpu", "cpu:wave64"])
@pytest.mark.parametrize("case", [*CASES, *PYTHON_CASES], ids=str)
def test_the_conformance_table_is_clean_and_right(case, device):
    module = nbgpu.compile(case.source, case.language, device=device, check=True, timeout=60)
    run, arrays, before = prepared(case, nbgpu.use(device).device.warp_size)
    for name, value in run.symbols.items():
        module.symbols[name] = value
    chosen = module["k"].specialize(*run.template) if run.template else module["k"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nbgpu.KernelWarning)
        launch = chosen[run.configuration](*run.args.values())
    run.check(arrays, before)
    assert launch.stdout == run.stdout


INTERPRETER = """
__global__ void k(const int* steps, const int* indices, int count, int* x, int* sink) {
    int me = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
    for (int i = 0; i < count; ++i) {
        int at = indices[i * gridDim.x * blockDim.x + me];
        if (steps[i] == 3) __syncthreads();
        else if (steps[i] == 4) __syncwarp();
        else if (at < 0) continue;
        else if (steps[i] == 0) sum += x[at];
        else if (steps[i] == 1) x[at] = 1000 * me + i + 1;
        else atomicAdd(x + at, 1);
    }
    sink[me] = sum;
}"""


def has_race(steps, indices):
    """Tries every pair of accesses, for blocks of 64 threads."""
    accesses = [(i, thread, indices[i, thread]) for i, thread in np.argwhere(indices >= 0) if steps[i] < 3]
    for (i, one, at), (j, other, there) in itertools.combinations(accesses, 2):
        conflict = at == there and one != other and (steps[i] != steps[j] or steps[i] == 1)
        between = set(steps[i:j])
        if (
            conflict
            and not (3 in between and one // 64 == other // 64)
            and not (4 in between and one // 32 == other // 32)
        ):
            return True
    return False


@pytest.mark.sweep
def test_random_programs_against_every_pair_of_accesses():
    k, rng, verdicts = kernel(INTERPRETER, check=True)[2, 64], np.random.default_rng(1), []
    for _ in range(300):
        steps, indices = (
            rng.choice(5, 10, p=[0.3, 0.1, 0.1, 0.2, 0.3]).astype(np.int32),
            np.full((10, 128), -1, np.int32),
        )
        threads = [0, 1, 2, 33, 34, 64, 97][: rng.integers(2, 8)]
        for i in range(10):
            chosen = rng.choice(threads, 1 if steps[i] == 1 else rng.integers(1, 4))
            indices[i, chosen] = rng.integers(0, 2, len(chosen))
        report = k.check(steps, indices, 10, np.zeros(2, np.int32), np.zeros(128, np.int32))
        verdicts.append(report.ok)
        assert report.ok != has_race(steps, indices), (steps, report)
    assert 50 < sum(verdicts) < 250


def test_the_report():
    k, x = kernel(RACY)[1, 64], np.arange(64, dtype=np.int32)
    report, clean = k.check(x, 0), k.check(x, barrier=1)
    assert (bool(report), report.ok, bool(clean), clean.findings) == (False, False, True, [])
    [race] = report.findings
    assert (race.kind, race.line, race.other_line, race.array, race.index) == ("race", 5, 3, "s", 32)
    assert (race.block, race.thread, race.other_thread) == ((0, 0, 0), (0, 0, 0), (32, 0, 0))
    assert "thread (32, 0, 0) writes `s[32]` at line 3, and thread (0, 0, 0) reads `s[32]`" in race.message
    assert "3 |     s[threadIdx.x] = x[threadIdx.x];" in repr(report)
    assert "no errors" in clean._repr_html_()


def test_source_stays_text_in_html():
    html = kernel(RACY.replace("^ 32];", "^ 32]; // <img src=x>"))[1, 64].check(np.ones(64, np.int32), 0)._repr_html_()
    assert "&lt;img src=x&gt;" in html
    assert "<img" not in html


def test_nothing_changes_however_it_is_reached(capsys):
    module = nbgpu.compile("""
        __device__ int calls = 5, *kept;
        __global__ void keep(int* p) { kept = p; }
        __global__ void k(int* host, int* device) { ++*host, ++*device, ++*kept, ++calls; printf("%d", *kept); }""")
    host, device, hidden = np.zeros(1, np.int32), nbgpu.zeros(1, np.int32), nbgpu.zeros(1, np.int32)
    module["keep"][1, 1](hidden)
    report = module["k"][1, 1].check(host, device)
    module["k"][1, 1].profile(host, device)
    assert (report.ok, report.stdout, capsys.readouterr().out) == (True, "1", "")
    assert (host[0], device.get()[0], hidden.get()[0], module.symbols["calls"]) == (0, 0, 0, 5)
    module["k"][1, 1](host, device)
    assert (host[0], device.get()[0], hidden.get()[0], module.symbols["calls"]) == (1, 1, 1, 6)


def test_checked_launches_raise_for_errors_and_warn_of_the_rest():
    x = np.arange(64, dtype=np.int32)
    k = kernel(RACY, bounds=False).options(check=True)
    assert fault(k[1, 64], x, 0).findings[0].kind == "race"
    assert fault(k[1, 64], x[:60], 1).findings[0].kind == "out-of-bounds"
    assert (x == np.arange(64)).all()
    k[1, 64](x, 1)
    assert (x == np.arange(64) ^ 32).all()
    with pytest.warns(nbgpu.KernelWarning, match="same value") as caught:
        kernel("__global__ void k(int* x) { *x = 1; }", check=True)[1, 2](x)
    assert (caught[0].filename, x[0]) == (__file__, 1)


def test_an_empty_array_is_followed_through_launches():
    k, ones, out = kernel(COPY)[1, 32], np.ones(32, np.float32), np.zeros(32, np.float32)
    middle = nbgpu.empty(32, np.float32)
    assert k.check(ones, middle, 32)
    assert k.check(middle, out, 32).findings[0].threads == 32
    k(ones, middle, 31)
    [finding] = k.check(middle, out, 32).findings
    assert (finding.kind, finding.array, finding.index, finding.threads) == ("uninitialized", "x", 31, 1)
    assert k.check(middle, out, 31)
    same_bits = middle.get()
    middle.set(same_bits)
    assert k.check(middle, out, 32)
    assert k.check(same_bits, out, 32)


def test_one_array_passed_as_const_and_not():
    k, x = kernel(COPY.replace("x[threadIdx.x];", "x[n - 1 - threadIdx.x];"))[1, 32], np.arange(32, dtype=np.float32)
    assert k.check(x, x.copy(), 32)
    assert k.check(x, x, 32).findings[0].kind == "race"


def test_another_device_is_checked_on_the_engine():
    found = [item for item in nbgpu.devices() if item.backend == "opencl"]
    require(found, "an OpenCL driver")
    source = "__kernel void k(__global int* x, int step) { x[get_global_id(0) * step] += 1; }"
    k, x = kernel(source, device=found[0].id), nbgpu.zeros(64, np.int32, found[0].id)
    report = k.over(64).check(x, 0)
    assert (report.findings[0].kind, report.device, x.device) == ("race", "cpu", found[0].id)
    assert k.over(64).check(nbgpu.empty(64, np.int32, found[0].id), 1).findings[0].kind == "uninitialized"
    assert k.over(64).profile(x, 1).global_requests == 4
    assert fault(k.options(check=True).over(64), x, 0).findings[0].kind == "race"
    assert k.options(check=True).over(64)(x, 1).device == found[0].id
    assert (x.get() == 1).all()


def test_many_blocks_that_hand_on_through_one_counter():
    source = """__global__ void k(int* tickets, int* partial, int* total) {
        partial[blockIdx.x] = 1;
        __threadfence();
        if (atomicAdd(tickets, 1) == gridDim.x - 1) for (int b = 0; b < gridDim.x; ++b) *total += partial[b];
    }"""
    one = np.zeros(1, np.int32)
    report = kernel(source)[100_000, 1].check(one, np.zeros(100_000, np.int32), one.copy())
    assert report.findings == []
    assert report.memory_bytes < 100_000 * 1000


PROGRAM = """\
__global__ void k(int* x, int step) { x[threadIdx.x * step] += 1; if (step == 2) x[63] = 0; }
int main(int, char** words) {
    int *x, values[64] = {};
    cudaMalloc(&x, sizeof values);
    cudaMemcpy(x, values, 4 * atoi(words[1]), cudaMemcpyHostToDevice);
    k<<<1, 32>>>(x, atoi(words[2]));
    return 0;
}"""


@pytest.mark.vendor
def test_a_whole_program():
    assert nbgpu.run(PROGRAM, ["32", "1"], check=True).ok
    for args, kind, index in [(["31", "1"], "uninitialized", 31), (["32", "0"], "race", 0)]:
        with pytest.raises(nbgpu.KernelFault) as caught:
            nbgpu.run(PROGRAM, args, check=True)
        assert [(item.kind, item.line, item.index) for item in caught.value.findings] == [(kind, 1, index)]
    with pytest.warns(nbgpu.KernelWarning, match="same value"):
        assert nbgpu.run(PROGRAM, ["64", "2"], check=True).ok


ENDLESS = "__global__ void k(int* x, int step) { x[threadIdx.x * step] = threadIdx.x; __syncthreads(); for (;;) x[threadIdx.x]++; }"


def test_a_timeout_keeps_what_was_found():
    k, x = kernel(ENDLESS, timeout=0.2)[1, 2], np.zeros(2, np.int32)
    with pytest.raises(nbgpu.KernelTimeout):
        k.check(x, 1)
    assert "timeout" in str(k.check(x, 0).findings[0])


@pytest.mark.skipif(os.name != "posix", reason="needs a signal")
@pytest.mark.parametrize("method", ["check", "profile"])
def test_a_long_run_shows_progress_and_can_be_interrupted(method, monkeypatch, capsys):
    k, x = kernel(ENDLESS.replace("for (;;)", "while (step)"))[1, 2], nbgpu.zeros(2, np.int32)
    getattr(k, method)(x, 0)
    monkeypatch.setattr(observation, "PROGRESS_AFTER", 0.05)
    threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt, match="`k` was stopped"):
        getattr(k, method)(x, 1)
    assert "`k`: 0 of 1 blocks" in capsys.readouterr().err
    assert (x.get() == 0).all()
    k(x, 0)
    assert x.get()[0] == 1


def test_running_out_of_memory_is_an_error_and_no_verdict(monkeypatch):
    k, x = kernel(SAXPY).over(1 << 20), np.ones(1 << 20, np.float32)
    monkeypatch.setattr(machine, "available_memory", lambda: 16 << 20)
    with pytest.raises(nbgpu.DeviceError, match="checker ran out of memory"):
        k.check(2, nbgpu.to_device(x), x, len(x))


def test_an_index_that_overflowed_is_named_as_the_cause():
    source = """__device__ int row(int y, int width) { return y * width; }  // HERE
    __global__ void k(int* x, int y, int width) { x[(y * 1000003 * 7919) & 1] = 1; x[row(y, width) / (1 << 30)] = 1; }"""
    launch = kernel(source)[1, 1]
    assert launch.check(np.zeros(2, "i4"), 50_000, 1).findings == []
    [finding] = (
        kernel(source.replace("x[(y * 1000003 * 7919) & 1] = 1;", ""))[1, 1]
        .check(np.zeros(2, "i4"), 50_000, 50_000)
        .findings
    )
    assert "overflowed at line 1: it cannot hold 2,500,000,000" in finding.notes[0]
    assert "64 bits" in finding.help
