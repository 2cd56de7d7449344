"""Streams and events from Python, and that all work goes through them."""

import time

import numpy as np
import pytest

import nbgpu
from nbgpu.runtime import commands
from tests.support.helpers import SAXPY, kernel, needs_programs

REVERSE = """__global__ void k(int* x) {
    extern __shared__ int tile[];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}"""


@pytest.fixture
def submitted(monkeypatch):
    """The stream and the class of each command."""
    seen, submit = [], nbgpu.Stream.submit
    monkeypatch.setattr(
        nbgpu.Stream, "submit", lambda stream, command: seen.append((stream, type(command))) or submit(stream, command)
    )
    return seen


def count(submitted, kind):
    return sum(issubclass(seen, kind) for _, seen in submitted)


def test_two_streams_hand_work_on_through_an_event(submitted):
    k, x, first, second = kernel(SAXPY), np.arange(8, dtype=np.float32), nbgpu.Stream(), nbgpu.Stream()
    a, b = nbgpu.empty(8), nbgpu.empty(8)
    a.set(x, stream=first)
    b.fill(1, stream=first)
    k[1, 8, first](2, a, b, 8)
    second.wait(first.record())
    k.over(8, stream=second)(1, a, b, 8)
    result = b.get(stream=second)
    second.synchronize()
    assert (result == 3 * x + 1).all()
    assert submitted == [
        (first, commands.Upload),
        (first, commands.Fill),
        (first, commands.RunKernel),
        (second, commands.RunKernel),
        (second, commands.Download),
    ]


@pytest.mark.parametrize(
    "rest", [lambda stream: (stream, 16), lambda stream: (16, stream), lambda _: (16,), lambda _: (0, 16)]
)
def test_the_shared_size_goes_with_or_without_a_stream(rest):
    x = np.arange(4, dtype=np.int32)
    assert kernel(REVERSE)[(1, 4, *rest(nbgpu.Stream()))](x).shared_bytes == 16
    assert list(x) == [3, 2, 1, 0]


def test_a_stream_keeps_its_device_and_takes_kernels_there():
    k, stream, x = (
        kernel("__global__ void k(int* x) { *x = warpSize; }"),
        nbgpu.Stream("cpu:wave64"),
        np.zeros(1, np.int32),
    )
    assert (k[1, 1, stream](x).device, x[0]) == ("cpu:wave64", 64)
    assert k[1, 1, stream].check(x).warp_size == 64
    assert k[1, 1, stream].time(x).device == stream.device
    assert not nbgpu.compare([k[1, 1, stream], k[1, 1]], x)
    assert k.on("cpu")[1, 1, stream](x).device == "cpu"
    with nbgpu.use("cpu:wave64"):
        stream = nbgpu.Stream()
    assert repr(stream) == "<Stream on cpu:wave64>"


def test_events_time_what_lies_between_them():
    stream = nbgpu.Stream()
    before = time.perf_counter()
    start = stream.record()
    launch = kernel(SAXPY)[1, 1, stream](1, *np.ones((2, 1), np.float32), 1)
    end = stream.record()
    end.synchronize()
    assert launch.seconds <= end.seconds_since(start) <= time.perf_counter() - before
    assert start.seconds_since(end) == -end.seconds_since(start)
    assert end.query()
    assert stream.query()


def test_what_is_no_stream_or_no_event_is_refused():
    stream, array = nbgpu.Stream(), nbgpu.zeros(1)
    for wrong in (
        lambda: array.get(stream="main"),
        lambda: kernel(SAXPY).over(1, stream=3),
        lambda: stream.wait(stream),
        lambda: stream.record().seconds_since(0),
    ):
        with pytest.raises(nbgpu.ArgumentError, match="wants a"):
            wrong()
    with pytest.raises(nbgpu.LaunchError, match="shared size"):
        kernel(SAXPY)[1, 1, stream, stream]


@pytest.mark.parametrize(
    ("method", "options", "launches"),
    [("__call__", {}, 1), ("time", {"repeats": 3}, 4), ("check", {}, 1), ("profile", {}, 1)],
)
def test_each_way_to_launch_submits_its_copies_and_its_kernel(method, options, launches, submitted):
    stream, x = nbgpu.Stream(), np.ones((2, 4), np.float32)
    getattr(kernel(SAXPY)[1, 4, stream], method)(1, *x, 4, **options)
    assert {used for used, _ in submitted} == {stream}
    assert count(submitted, commands.RunKernel) == launches
    assert count(submitted, commands.Upload) >= 2


def test_numbas_streams_are_ours(submitted):
    nbgpu.compile("""
import numpy as np
@cuda.jit
def k(x):
    x[0] += 1
stream = cuda.stream()
with stream.auto_synchronize():
    x = cuda.to_device(np.zeros(1), stream)
    k[1, 1, stream](x)
    assert x.copy_to_host(stream=stream)[0] == 1
""")
    assert [kind for _, kind in submitted] == [commands.Upload, commands.RunKernel, commands.Download]
    assert len({stream for stream, _ in submitted}) == 1


@needs_programs
def test_a_programs_calls_are_commands_too(submitted):
    source = """__global__ void k(int* x) { *x += 1; }
    int main() { int *x, y; cudaMalloc(&x, 4); cudaMemset(x, 0, 4); k<<<1, 1>>>(x); cudaMemcpy(&y, x, 4, cudaMemcpyDefault); printf("%d", y); }"""
    assert nbgpu.run(source).stdout == "1"
    assert (count(submitted, commands.Copy), count(submitted, commands.RunKernel)) == (2, 1)
