"""A kernel that is stopped shows the loop that it was in. Each of these hangs in one loop only."""

import signal

import numpy as np
import pytest

import nbgpu
from nbgpu.backends.cpu import build
from nbgpu.errors import running_of

SOURCE = """__device__ int climb(int v, int step) {
    while (v < 100) v = v * step % 7;
    return v;
}
__global__ void k(int* x, int mode) {
    for (int i = 0; i < 3; i++) x[threadIdx.x] += i;
    for (int i = 0; i < x[0]; i++) {
        if (mode == 0 && blockIdx.x == 1)
            for (int j = 0; j < 4; j += mode) x[threadIdx.x] ^= j;
        x[threadIdx.x + 32] = i;
    }
    if (mode == 1) x[1] = climb(x[2], x[3]);
}
__global__ void lock(int* x, int mode) {
    if (threadIdx.x == 0) while (atomicCAS(x, 1, 2) != 1) {}
    for (int i = 0; i < mode; i++) x[threadIdx.x + 1] = i;
}"""


@pytest.fixture(scope="module")
def module(private_cache):
    return nbgpu.compile(SOURCE, device="cpu")


@pytest.fixture(autouse=True)
def once_it_hangs(monkeypatch):
    """The timeout counts only from when the launch is under way, and has stayed in one place."""
    tick = build._Watch.tick

    def patient(watch):
        now = [(record.block, record.where) for record in watch._control._fields.progress if record.block]
        watch.seen = [*getattr(watch, "seen", []), now]
        if now and watch.seen[-3:] == [now] * 3:
            if not watch._call.timeout:
                signal.raise_signal(signal.SIGINT)
            tick(watch)

    monkeypatch.setattr(build._Watch, "tick", patient)


def lines_of(launch, *args):
    with pytest.raises((nbgpu.KernelTimeout, KeyboardInterrupt)) as stop:
        launch(np.zeros(64, "i4"), *args)
    [shown] = stop.value._render_traceback_()
    lines = running_of(stop.value).lines
    assert all(f"{span.line} | {span.text}" in shown for span, _ in lines)
    assert ".py" not in shown
    return [span.line for span, _ in lines]


@pytest.mark.parametrize(("lowering", "timeout"), [("threads", None), ("lanes", 0.01)])
def test_the_loop_is_shown_with_those_around_it_and_the_call(module, lowering, timeout):
    k = module["k"].options(lowering=lowering, timeout=timeout)
    assert lines_of(k[2, 32], 0) == [9, 7]
    assert lines_of(k[1, 32], 1) == [2, 12]


def test_a_thread_that_waits_is_not_hidden_by_those_that_went_on(module):
    assert lines_of(module["lock"][1, 32].time, 3) == [15]


def test_a_port_and_a_python_kernel_show_the_users_own_line():
    source = "\n\n__kernel void k(__global int* x) {\n    while (x[0] < 1)\n        x[1]++;\n}"
    assert lines_of(nbgpu.port(source, "cuda").compile()["k"][1, 1]) == [4]
    source = "from numba import cuda\n@cuda.jit\ndef k(x):\n    i = 0\n    while x[0] < 1:\n        i += 1\n        x[1] = i\n"
    assert lines_of(nbgpu.compile(source, "numba")["k"][1, 1]) == [5]


def test_a_program_shows_it_too():
    source = "__global__ void k(int n) {\n    while (n) {}\n}\nint main() { k<<<1, 1>>>(1); cudaDeviceSynchronize(); }"
    with pytest.raises(KeyboardInterrupt, match=r"(?s)the program was stopped.*2 \|     while"):
        nbgpu.run(source, spot_check=False)
