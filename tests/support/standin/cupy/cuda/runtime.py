import ctypes
import itertools
import os
import time
from types import SimpleNamespace

from tests.support.standin.cupy.cuda.state import MEMORY, MODE, MULTIPROCESSORS, CUDARuntimeError, gpu

is_hip = False
_streams = itertools.count(0x100)


def getDeviceCount():
    if MODE == "crash":
        os.abort()
    if MODE == "hang":
        time.sleep(600)
    if MODE in ("no-driver", "no-gpu"):
        raise CUDARuntimeError(35 if MODE == "no-driver" else 100)
    return 1


def getDeviceProperties(device):
    common = dict(totalGlobalMem=MEMORY, maxThreadsPerBlock=1024, multiProcessorCount=MULTIPROCESSORS, integrated=0)
    sizes = dict(maxThreadsDim=(1024, 1024, 64), maxGridSize=(2**31 - 1, 65535, 65535), sharedMemPerBlock=48 << 10)
    return common | sizes | dict(name=b"Stand-in <A>", major=8, minor=0, warpSize=32, sharedMemPerBlockOptin=96 << 10)


def getDevice():
    return 0


def setDevice(device):
    assert device == 0


def memGetInfo():
    return MEMORY - sum(item.nbytes for item in list(gpu.buffers.values())), MEMORY


def malloc(nbytes):
    gpu.check()
    if nbytes > memGetInfo()[0]:
        raise CUDARuntimeError(2)
    buffer = gpu.engine.memory.allocate(nbytes)
    gpu.buffers[buffer.address] = buffer
    gpu.view(buffer.address, nbytes)[:4096] = 0xAB
    return buffer.address


def free(address):
    gpu.synchronize()
    gpu.engine.memory.free(gpu.buffers.pop(address))


def memsetAsync(address, value, nbytes, stream):
    gpu.synchronize()
    gpu.view(address, nbytes)[:] = value


def memcpyAsync(target, source, nbytes, kind, stream):
    gpu.synchronize()
    if kind == 1:
        target = gpu.view(target, nbytes).ctypes.data
    else:
        assert kind == 2
        source = gpu.view(source, nbytes).ctypes.data
    ctypes.memmove(target, source, nbytes)


def pointerGetAttributes(address):
    known = gpu.buffer_at(address)
    return SimpleNamespace(device=0 if known else -2, devicePointer=address if known else 0)


def streamCreateWithFlags(flags):
    return next(_streams)


def streamDestroy(stream):
    assert stream


def streamSynchronize(stream):
    gpu.synchronize()


def streamWaitEvent(stream, event):
    """All work is in one order already."""
    assert event.recorded


def eventCreateWithFlags(flags):
    return SimpleNamespace(recorded=None)


def eventDestroy(event):
    del event.recorded


def eventRecord(event, stream):
    gpu.check()
    event.recorded = gpu.enqueue(time.perf_counter)


def eventQuery(event):
    return gpu.status if event.recorded is None or event.recorded.done() else 600


def eventSynchronize(event):
    gpu.synchronize(event.recorded)


def eventElapsedTime(start, end):
    return (end.recorded.result(0) - start.recorded.result(0)) * 1e3
