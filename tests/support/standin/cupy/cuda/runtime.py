import ctypes
import os
import time
from types import SimpleNamespace

from tests.support.standin.cupy.cuda.state import IS_HIP, MEMORY, MODE, CUDARuntimeError, gpu

is_hip = IS_HIP


def getDeviceCount():
    if MODE == "crash":
        os.abort()
    if MODE == "hang":
        time.sleep(600)
    if MODE in ("no-driver", "no-gpu"):
        raise CUDARuntimeError(35 if MODE == "no-driver" else 100)
    return 1


def getDeviceProperties(device):
    common = dict(totalGlobalMem=MEMORY, maxThreadsPerBlock=1024, multiProcessorCount=4, integrated=0)
    if IS_HIP:
        sizes = dict(maxThreadsDim=(1024,) * 3, maxGridSize=(2**31 - 1, 65536, 65536), sharedMemPerBlock=64 << 10)
        return common | sizes | dict(name=b"Stand-in <MI>", gcnArchName=b"gfx90a:sramecc+:xnack-", warpSize=64)
    sizes = dict(maxThreadsDim=(1024, 1024, 64), maxGridSize=(2**31 - 1, 65535, 65535), sharedMemPerBlock=48 << 10)
    return common | sizes | dict(name=b"Stand-in <A>", major=8, minor=0, warpSize=32, sharedMemPerBlockOptin=96 << 10)


def deviceSynchronize():
    gpu.check_current()
    gpu.synchronize()


def memset(address, value, nbytes):
    gpu.check()
    gpu.view(address, nbytes)[:] = value


def memcpy(target, source, nbytes, kind):
    gpu.check()
    gpu.copies += 1
    if kind == 1:
        target = gpu.view(target, nbytes).ctypes.data
    else:
        assert kind == 2
        source = gpu.view(source, nbytes).ctypes.data
    ctypes.memmove(target, source, nbytes)


def eventQuery(event):
    return 600 if gpu.kernel.is_alive() else gpu.status


def pointerGetAttributes(address):
    known = gpu.buffer_at(address)
    if not known and IS_HIP:
        raise CUDARuntimeError(1)
    return SimpleNamespace(device=0 if known else -2, devicePointer=address if known else 0)
