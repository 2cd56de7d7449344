"""Missing waits through the stand-ins, each by its own library's rules and with the remedy in its words."""

import pickle
import re
import textwrap
import warnings

import numpy as np
import pytest

import nbgpu
from tests.compat.torch_support import real_torch

ADD = '"extern \\"C\\" __global__ void add(const float* x, float* y) { y[threadIdx.x] += x[threadIdx.x]; }"'
PREAMBLES = {
    "numba": """
        from numba import cuda
        @cuda.jit
        def add(x, y):
            y[cuda.grid(1)] += x[cuda.grid(1)]
        s, t, host = cuda.stream(), cuda.stream(), cuda.pinned_array(32, np.float32)
        host[:] = 1
        a, b = cuda.to_device(host), cuda.to_device(host)
        """,
    "cupy": f"""
        import cupy, cupyx
        add = cupy.RawKernel({ADD}, "add")
        s, t, apart = cupy.cuda.Stream(), cupy.cuda.Stream(), cupy.cuda.Stream(non_blocking=True)
        a, b, host = cupy.ones(32, "f"), cupy.ones(32, "f"), cupyx.zeros_pinned(32, "f")
        cupy.cuda.Device().synchronize()
        """,
    "pycuda": f"""
        import pycuda.autoinit, pycuda.driver, pycuda.compiler, pycuda.driver as cuda, pycuda.gpuarray as gpuarray
        add = pycuda.compiler.SourceModule({ADD}, no_extern_c=True).get_function("add")
        s, t, host = cuda.Stream(), cuda.Stream(), cuda.pagelocked_zeros(32, np.float32)
        a, b = gpuarray.to_gpu(host), gpuarray.to_gpu(host)
        """,
    "torch": """
        import torch
        s, t = torch.cuda.Stream(), torch.cuda.Stream()
        a, b = torch.ones(32, device="cuda"), torch.ones(32, device="cuda")
        torch.cuda.synchronize()
        """,
}
# The earlier line, and the later.
FAULTY = {
    "numba": [
        ("add[1, 32, s](a, b)", "add[1, 32, t](b, a)"),
        ("a.copy_to_device(host, s)", "add[1, 32, t](a, b)"),
        ("a.copy_to_host(host, s)", "print(host[3])"),
        ("a.copy_to_host(host, s)", "np.allclose(host, 1)"),
        ("a.copy_to_device(host, s)", "host[4:8] = 2"),
        ("m = cuda.managed_array(32, np.float32); m[:] = 0; add[1, 32](a, m)", "m.sum()"),
        ("start, end = cuda.event(), cuda.event(); start.record(s); end.record(s)", "start.elapsed_time(end)"),
    ],
    "cupy": [
        ("with s: c = a * 2", "with t: c + 1"),
        ("a += 1", "with apart: a.sum()"),
        ("add((1,), (32,), (a, b), stream=apart)", "b.get()"),
        ("with apart: a[::2] = 0", "add((1,), (32,), (a, b))"),
        ("a.get(s, out=host, blocking=False)", "host.tolist()"),
    ],
    "pycuda": [
        ("cuda.memcpy_htod_async(a.gpudata, host, s)", "add(a, b, block=(32, 1, 1), stream=t)"),
        ("cuda.memcpy_dtoh_async(host, a.gpudata, s)", "host += 1"),
        ("m = cuda.managed_zeros(32, np.float32); add(a, m, block=(32, 1, 1))", "print(m)"),
    ],
    "torch": [
        ("c = a * 2", "with torch.cuda.stream(s): c.sum()"),
        ("with torch.cuda.stream(s): a.add_(1)", "a.cpu()"),
        ("with torch.cuda.stream(s): a[:8] = b[:8]", "with torch.cuda.stream(t): b.zero_()"),
        ("c = a.to('cpu', non_blocking=True)", "c.numpy()"),
    ],
}
CLEAN = {
    "numba": [
        "add[1, 16, s](a[:16], b[:16]); add[1, 16, t](a[16:], b[16:]); b.copy_to_host()",
        "add[1, 32, s](a, b); b.copy_to_host(stream=s).sum()",
        "a[:16].copy_to_host(host[:16], s); host[16:] = 3; _ = host.shape, np.empty_like(host), np.split(host, 2)",
        "a.copy_to_device(host, s); host.sum()",
        "with s.auto_synchronize(): a.copy_to_host(host, s)\nhost.sum()",
        "a.copy_to_host(host, s); s.add_callback(lambda *_: host.sum())",
    ],
    "cupy": [
        "with s: c = a * 2\nc.get()",
        "with s: a[::2] += 1\nwith t: a[1::2] += 1; a.reshape(4, 8).T; cupy.zeros_like(a)",
        "with apart: float((a * 2).sum())\na += 1",
        "for stream in (s, t) * 3:\n    with stream: (a + b).sum()",
        "with apart: a += 1\nwhile not apart.done: pass\na.get()",
    ],
    "pycuda": ["add(a, b, block=(32, 1, 1), stream=s); b.get()", "add(a, b, block=(32, 1, 1), time_kernel=True)"],
    "torch": [
        "with torch.cuda.stream(s): a[:16].mul_(2)\nwith torch.cuda.stream(t): a[16:].mul_(2); a.shape; torch.empty_like(a)",
        "with torch.cuda.stream(s): (a * 2).sum().item()\na.add_(1)",
        "w = a.clone().requires_grad_(); s.wait_stream(torch.cuda.current_stream())\n"
        "with torch.cuda.stream(s): (w * b).sum().backward()\ns.synchronize(); w.grad.cpu()",
    ],
}


def rows(table):
    marks = {"torch": pytest.mark.vendor}
    return [pytest.param(name, case, marks=marks.get(name, ())) for name, cases in table.items() for case in cases]


@pytest.fixture
def warnings_of(request):
    def run(library, text):
        if library == "torch":
            real_torch()
        cell = request.getfixturevalue("cell")
        cell("import numpy as np" + textwrap.dedent(PREAMBLES[library]))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            cell(text)
        return [str(each.message) for each in caught if "no wait" in str(each.message) or "event" in str(each.message)]

    return run


@pytest.mark.parametrize(("library", "lines"), rows(FAULTY))
def test_a_missing_wait_is_found_and_its_remedy_mends_it(warnings_of, library, lines):
    [message] = warnings_of(library, "\n".join(lines))
    assert f"1 | {lines[0]}\n" in message
    assert f"2 | {lines[1]}\n" in message
    remedy = re.search(r"help: .*?`(.+?)` before line 2", message)[1]
    remedy = "end.synchronize()" if remedy == "synchronize()" else remedy
    assert warnings_of(library, "\n".join([lines[0], remedy, lines[1]])) == []


@pytest.mark.parametrize(("library", "text"), rows(CLEAN))
def test_what_its_library_orders_is_clean(warnings_of, library, text):
    assert warnings_of(library, text) == []


def test_showing_an_array_is_reading_it(warnings_of):
    [message] = warnings_of("numba", "a.copy_to_host(host, s)\nhost")
    assert "`copy_to_host` is at line 1" in message
    assert "IPython" not in message


def test_a_checked_kernel_makes_it_an_error(load):
    cuda = load("numba.cuda")
    fill = nbgpu.compile("__global__ void fill(float* x) { x[threadIdx.x] = 1; }", check=True)["fill"]
    mapped, stream = cuda.mapped_array(64, np.float32), cuda.stream()
    fill[1, 32, stream](mapped)
    mapped[32:] = 2
    with pytest.raises(nbgpu.KernelFault, match=r"the host reads `x`(.|\n)*`stream.synchronize\(\)`"):
        mapped[31]


def test_a_pinned_array_is_as_good_as_a_plain_one(load):
    pinned, plain = load("numba.cuda").pinned_array((3, 4), np.int32), np.arange(12, dtype=np.int32).reshape(3, 4)
    pinned[...] = plain
    same = pinned
    same += 1
    plain += 1
    assert same is pinned
    assert (repr(pinned), str(pinned[1]), pinned.sum(), pinned.mean()) == (repr(plain), str(plain[1]), 78, 6.5)
    for result in (pinned * 2, pinned.copy(), pinned.astype(float), pickle.loads(pickle.dumps(pinned))):
        assert type(result) is np.ndarray
    np.testing.assert_array_equal(
        np.concatenate([pinned[pinned > 6], divmod(pinned, 5)[1][0]]), [*range(7, 13), 1, 2, 3, 4]
    )
