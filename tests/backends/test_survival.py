"""Nothing that a kernel does costs the process, its arrays or its next launch."""

import _thread
import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import nbgpu
from tests.support.helpers import SAXPY, fault, kernel, python

ENDLESS = "__global__ void k(int* x) { x[0] = 9; while (true) {} }"
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


def assert_all_is_well(kept):
    saxpy = kernel(SAXPY)
    y = np.zeros(4, "f4")
    saxpy.over(4)(2, kept, y, 4)
    assert y.tolist() == [0, 2, 4, 6]


@pytest.fixture
def kept():
    return nbgpu.to_device(np.arange(4, dtype="f4"))


def workers(process=None):
    return [child for child in (process or psutil.Process()).children() if "nbgpu_worker" in " ".join(child.cmdline())]


def wait_for_its_end(process):
    """On Linux a process shows as a zombie as soon as its first thread has ended."""
    deadline = time.monotonic() + 20
    with contextlib.suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
            assert time.monotonic() < deadline
            time.sleep(0.01)


# What comes before the kernel, its body, whether bounds are checked, the kind of fault, and words in the message.
FAULTS = {
    "wild pointer": ("", "*(int*)0xdead0000 = 1;", True, "crash", "wild pointer"),
    "null pointer": ("", "int* p = nullptr; x[1] = p[3];", True, "crash", "null pointer"),
    "pointer never set": ("", "int* p; *p = 1;", True, "crash", "null pointer"),
    "wild pointer, unchecked": ("", "*(volatile int*)0xdead0000 = 1;", False, "crash", "--no-bounds"),
    "null pointer, unchecked": ("", "*(int*)0 = 1;", False, "crash", "--no-bounds"),
    "runaway write, unchecked": ("", "for (size_t i = 0;; ++i) x[i] = 1;", False, "crash", "crashed"),
    "recursion": ("__device__ int f(int n) { return f(n + 1) + 1; }", "x[1] = f(0);", True, "crash", "stack"),
    "tail recursion": ("__device__ void f(int* p) { f(p); }", "f(x);", False, "crash", "stack"),
    "huge local array": ("", "int big[1 << 24]; big[x[1]] = 1; x[1] = big[0];", True, "crash", "stack"),
    "assert": ("", "assert(x[1] == 42);", True, "assert", "`x[1] == 42` is false"),
    "trap": ("", "__trap();", True, "crash", "__trap"),
    "division by zero": ("", "x[0] /= x[1];", True, "crash", "by zero"),
    "wild call": ("", "((void (*)())(size_t)(x[1] + 64))();", True, "crash", "not a function's"),
    "double free": ("", "int* p = new int; delete p; delete p;", True, "crash", "twice"),
    "use after free": ("", "int* p[] = {new int}; delete p[0]; *p[0] = 1;", True, "out-of-bounds", "freed"),
    "different barriers": (
        "",
        "if (threadIdx.x % 2) __syncthreads(); else __syncthreads();",
        True,
        "barrier-divergence",
        "different",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_fault(name, kept):
    before, body, bounds, kind, words = FAULTS[name]
    k = kernel(f"{before}\n__global__ void k(int* x) {{ x[0] = 9;\n{body}\n}}", bounds=bounds, timeout=60)
    x = np.zeros(2, "i4")
    error = fault(k[1, 2], x)
    assert error.findings[0].kind == kind
    assert words in str(error)
    assert not x.any()
    assert_all_is_well(kept)


def test_a_failed_assert_has_its_line_and_thread():
    k = kernel("__global__ void k() {\nassert(blockIdx.x < 2 || threadIdx.x != 5);\n}")
    [finding] = fault(k[4, 8]).findings
    assert (finding.line, finding.block, finding.thread, finding.threads) == (2, (2, 0, 0), (5, 0, 0), 2)


def test_none_is_a_null_pointer_with_a_name():
    assert "`x` was passed as None" in str(fault(kernel("__global__ void k(int* x) { *x = 1; }")[1, 1], None))


@pytest.mark.parametrize("source", [ENDLESS, "__global__ void k(int* x) { x[0] = 9; while (!atomicAdd(x + 1, 0)) {} }"])
def test_timeout(source, kept):
    x = np.zeros(2, "i4")
    with pytest.raises(nbgpu.KernelTimeout, match=r"0\.3 s"):
        kernel(source).options(timeout=0.3)[600, 32](x)
    assert not x.any()
    assert_all_is_well(kept)


def test_interrupt(kept):
    k = kernel("__global__ void k(int* x, int* started) { *x = 9; atomicExch(started, 1); while (true) {} }")
    x, started = np.zeros(1, "i4"), nbgpu.zeros(1, "i4")

    def interrupt_once_it_runs():
        while not started.get()[0]:
            time.sleep(0.01)
        _thread.interrupt_main()

    threading.Thread(target=interrupt_once_it_runs, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        k.options(timeout=60)[1, 1](x, started)
    assert (x[0], started.get()[0]) == (0, 1)
    assert_all_is_well(kept)


@posix
def test_an_interrupt_at_any_moment_leaves_the_device_usable():
    assert (
        python(f"""
        import random, signal, numpy as np, nbgpu
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        saxpy, x = nbgpu.compile({SAXPY!r})["saxpy"].over(5000), nbgpu.to_device(np.ones(5000, "f4"))
        random.seed(1)
        for _ in range(200):
            y = np.zeros(5000, "f4")
            saxpy(1, x, y, 5000)
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 4e-4))
                saxpy(1, x, y, 5000)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                pass
            assert set(y) in ({{1}}, {{2}})
        print(x.get().sum())
    """)
        == "5000.0\n"
    )


def test_symbols_and_stored_pointers_outlive_the_worker():
    module = nbgpu.compile("""
        __device__ int twice(int v) { return 2 * v; }
        __device__ int (*operation)(int), *remembered, count = 5;
        __global__ void store(int* x) { remembered = x; operation = twice; ++count; }
        __global__ void use() { *remembered = operation(count); }
        __global__ void hang() { while (true) {} }""")
    x = nbgpu.zeros(1, "i4")
    module["store"][1, 1](x)
    with pytest.raises(nbgpu.KernelTimeout):
        module["hang"].options(timeout=0.1)[1, 1]()
    module["use"][1, 1]()
    assert x.get()[0] == 12


def test_a_worker_killed_from_outside_is_replaced(kept):
    assert_all_is_well(kept)
    [worker] = workers()
    worker.kill()
    wait_for_its_end(worker)
    assert_all_is_well(kept)


@posix
@pytest.mark.parametrize("busy", [False, True])
def test_no_worker_or_memory_outlives_a_killed_notebook(busy, tmp_path):
    script = f"""import nbgpu, numpy, os, time
x = nbgpu.to_device(numpy.ones(1 << 20, "i4"))
k = nbgpu.compile('__global__ void k(int n) {{ printf("running\\\\n"); while (n) {{}} }}')["k"]
if os.fork() == 0:
    time.sleep(60)
    os._exit(0)
k[2, 1]({int(busy)})
time.sleep(60)"""
    shared_before = set(os.listdir("/dev/shm")) if os.path.isdir("/dev/shm") else None
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment) as notebook:
        assert notebook.stdout.readline() == b"running\n"
        children = psutil.Process(notebook.pid).children()
        [worker] = workers(psutil.Process(notebook.pid))
        notebook.send_signal(signal.SIGKILL)
    try:
        wait_for_its_end(worker)
    finally:
        for child in children:
            if child.is_running():
                child.kill()
    assert not list(tmp_path.iterdir())
    assert shared_before is None or not [
        name for name in set(os.listdir("/dev/shm")) - shared_before if "nbgpu" in name
    ]


@posix
def test_a_forked_child_runs_kernels_and_leaves_its_parent_s_arrays_alone():
    assert python(f"""
        import gc, os, numpy as np, nbgpu
        saxpy, kept = nbgpu.compile({SAXPY!r})["saxpy"], nbgpu.to_device(np.ones(4, "f4"))
        if os.fork() == 0:
            y = np.ones(4, "f4")
            saxpy.over(4)(2, y, y, 4)
            try:
                kept.get()
            except nbgpu.DeviceError:
                print(y[0], "lost", flush=True)
            del kept
            gc.collect()
            os._exit(0)
        os.wait()
        saxpy.over(4)(3, kept, kept, 4)
        print(kept.get()[0])
    """).split() == ["3.0", "lost", "4.0"]


@posix
def test_a_process_with_no_standard_input():
    script = "import os, nbgpu; os.close(0); print(nbgpu.compile('__global__ void k() {}')['k'][1, 1]().device)"
    assert python(script) == "cpu\n"


def test_launches_from_several_threads():
    saxpy = kernel(SAXPY)
    arrays = [np.zeros(500, "f4") for _ in range(4)]

    def work(number):
        for _ in range(100):
            saxpy.over(500)(number, nbgpu.to_device(np.ones(500, "f4")), arrays[number], 500)

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [set(array) for array in arrays] == [{0}, {100}, {200}, {300}]


@pytest.mark.skipif(sys.platform != "linux", reason="needs processor affinity")
def test_one_core_is_enough_for_blocks_that_wait_for_each_other():
    assert python("""
        import os, numpy as np, nbgpu
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        source = "__global__ void k(int* n) { atomicAdd(n, 1); while (atomicAdd(n, 0) < gridDim.x) {} }"
        n = np.zeros(1, "i4")
        nbgpu.compile(source, timeout=60)["k"][9, 1](n)
        print(n[0], nbgpu.current_device().name)
    """).startswith("9 CPU engine, 1 core,")


@posix
def test_an_interrupt_while_results_are_copied_lets_the_launch_succeed_and_stops_its_loop():
    printed = python(f"""
        import signal, numpy as np, nbgpu
        from nbgpu.runtime.commands import Download
        saxpy, x, y = nbgpu.compile({SAXPY!r})["saxpy"].over(8), np.ones(8, "f4"), np.zeros(8, "f4")
        transfer = Download.transfer
        Download.transfer = lambda self: (transfer(self), signal.raise_signal(signal.SIGINT))
        saxpy(1, x, y, 8)
        print(y[0], signal.getsignal(signal.SIGINT) is signal.default_int_handler)
        try:
            for _ in range(5):
                saxpy(1, x, y, 8)
        except KeyboardInterrupt:
            print(y[0])
    """)
    assert printed == "1.0 True\n2.0\n"
