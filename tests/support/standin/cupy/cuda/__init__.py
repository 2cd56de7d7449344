import pickle
import time
import weakref

import numpy as np

from nbgpu.backends.device import BoundBuffer, Buffer, Call, Geometry
from tests.support.standin.cupy.cuda import driver, nvrtc, runtime
from tests.support.standin.cupy.cuda.state import IS_HIP, MEMORY, CUDADriverError, gpu

__all__ = ["driver", "nvrtc", "runtime"]


def get_cuda_path():
    return None


class Device:
    def __init__(self, number):
        assert number == 0

    def __enter__(self):
        gpu.entered += 1

    def __exit__(self, *exception):
        gpu.entered -= 1


class Stream:
    null = object()


class Event:
    ptr = 1

    def record(self, stream):
        assert stream is Stream.null
        self.time = time.perf_counter()


def get_elapsed_time(start, end):
    assert not gpu.kernel.is_alive()
    return (end.time - start.time) * 1e3


class UnownedMemory:
    def __init__(self, ptr, size, owner, device_id):
        self.ptr, self.owner = ptr, owner


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr = mem, mem.ptr + offset


def alloc(nbytes):
    gpu.check()
    if nbytes + sum(item.nbytes for item in gpu.buffers.values()) > MEMORY:
        raise MemoryError(f"Out of memory allocating {nbytes:,} bytes")
    buffer = gpu.engine.memory.allocate(nbytes)
    gpu.buffers[buffer.address] = buffer
    gpu.view(buffer.address, nbytes)[:4096] = 0xAB
    memory = UnownedMemory(buffer.address, nbytes, None, 0)
    weakref.finalize(memory, lambda: gpu.engine.memory.free(gpu.buffers.pop(buffer.address))).atexit = False
    return MemoryPointer(memory, 0)


class Module:
    def load(self, binary):
        gpu.check_current()
        gpu.check(CUDADriverError)
        assert binary.endswith(b".\0"), "CuPy's getCUBIN and getPTX drop the last byte"
        self.build = nvrtc.build(pickle.loads(binary))

    def get_function(self, name):
        [kernel] = [item for item in self.build.kernels if item.symbol == name]
        return Function(self.build, kernel)

    def get_global_var(self, name):
        [buffer] = [self.build.symbol(item) for item in self.build.symbols if item.symbol == name]
        gpu.buffers[buffer.address] = buffer
        return buffer.address


class Function:
    def __init__(self, build, kernel):
        self.build, self.kernel, self.ptr = build, kernel, self
        self.static_shared = build.resources(kernel).shared_bytes
        self.most_dynamic_shared = (64 << 10 if IS_HIP else 48 << 10) - self.static_shared

    def __call__(self, grid, block, args, shared_mem, stream, enable_cooperative_groups):
        gpu.check_current()
        gpu.check(CUDADriverError)
        assert all(isinstance(sizes, tuple) and min(sizes) > 0 for sizes in (grid, block)), "0 would become 1"
        assert isinstance(args, tuple)
        assert stream is Stream.null
        if shared_mem > self.most_dynamic_shared:
            raise CUDADriverError(1)
        if np.prod(block) > driver.funcGetAttribute(0, self):
            raise CUDADriverError(701)
        values = [self._value(*pair) for pair in zip(self.kernel.parameters, args, strict=True)]
        buffers = [BoundBuffer("memory", 1, gpu.buffer_at(item.address)) for item in values if isinstance(item, Buffer)]
        gpu.start(self.build, Call(self.kernel, Geometry(grid, block, shared_mem, 3), values, buffers, None))

    def _value(self, parameter, argument):
        assert isinstance(argument, np.ndarray), "a Python int would go as int64, and a float as a double"
        assert (argument.size, argument.nbytes) == (1, parameter.type.size)
        if parameter.type.kind != "pointer":
            return argument.tobytes()
        if not (address := int.from_bytes(argument.tobytes(), "little")):
            return None
        buffer = gpu.buffer_at(address)
        return Buffer(address, buffer.address + buffer.nbytes - address, None)
