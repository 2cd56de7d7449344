import ctypes
import math

from nbgpu.backends.device import BoundBuffer, Buffer, Call, Geometry
from tests.support.standin.cupy.cuda.state import MULTIPROCESSORS, CUDADriverError, gpu


class Function:
    def __init__(self, build, kernel):
        self.build, self.kernel = build, kernel
        self.static_shared = build.resources(kernel).shared_bytes
        self.most_dynamic_shared = (48 << 10) - self.static_shared


def funcGetAttribute(attribute, function):
    gpu.check(CUDADriverError)
    threads = function.kernel.max_threads or (256 if "greedy" in function.kernel.name else 1024)
    return {0: threads, 1: function.static_shared, 4: 65536 // threads - 1}[attribute]


def funcSetAttribute(function, attribute, value):
    if attribute != 8 or value + function.static_shared > 96 << 10:
        raise CUDADriverError(1)
    function.most_dynamic_shared = value


def occupancyMaxActiveBlocksPerMultiprocessor(function, threads, shared_bytes):
    return min(2048 // threads, 16)


def launchKernel(function, gx, gy, gz, bx, by, bz, shared_bytes, stream, parameters, extra):
    _launch(function, Geometry((gx, gy, gz), (bx, by, bz), shared_bytes, 3), parameters, cooperative=False)


def launchCooperativeKernel(function, gx, gy, gz, bx, by, bz, shared_bytes, stream, parameters):
    if gx * gy * gz > MULTIPROCESSORS * occupancyMaxActiveBlocksPerMultiprocessor(function, bx * by * bz, shared_bytes):
        raise CUDADriverError(720)
    _launch(function, Geometry((gx, gy, gz), (bx, by, bz), shared_bytes, 3), parameters, cooperative=True)


def _launch(function, geometry, parameters, cooperative):
    gpu.check(CUDADriverError)
    if geometry.shared_bytes > function.most_dynamic_shared:
        raise CUDADriverError(1)
    if math.prod(geometry.block) > funcGetAttribute(0, function):
        raise CUDADriverError(701)
    pointers = ctypes.cast(parameters, ctypes.POINTER(ctypes.c_void_p))
    values = [_value(item.type, pointers[index]) for index, item in enumerate(function.kernel.parameters)]
    buffers = [BoundBuffer("memory", 1, gpu.buffer_at(item.address)) for item in values if isinstance(item, Buffer)]
    gpu.start(function.build, Call(function.kernel, geometry, values, buffers, None, is_cooperative=cooperative))


def _value(type, pointer):
    content = ctypes.string_at(pointer, type.size)
    if type.kind != "pointer":
        return content
    if not (address := int.from_bytes(content, "little")):
        return None
    buffer = gpu.buffer_at(address)
    return Buffer(address, buffer.address + buffer.nbytes - address, None)
