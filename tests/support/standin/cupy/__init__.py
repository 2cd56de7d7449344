"""A stand-in for CuPy on a machine with one GPU, for testing nbgpu's own side with none. Put its folder on PYTHONPATH.

It keeps CuPy's contracts, and refuses what CuPy or the driver would refuse or silently get wrong. Kernels run on
nbgpu's CPU engine. STANDIN is cuda or hip, or names a way of being broken.
"""

import numpy as np

from tests.support.standin.cupy import cuda
from tests.support.standin.cupy.cuda.state import gpu

__version__ = "14.0.0+standin"


class ndarray:
    def __init__(self, shape, dtype=np.float32, memptr=None, step=1):
        self.shape, self.dtype, self._step = tuple(np.atleast_1d(shape)), np.dtype(dtype), step
        self.size = int(np.prod(self.shape))
        self.data = memptr or cuda.alloc(max(self.size * self.dtype.itemsize, 1))
        self.flags = type("Flags", (), {"c_contiguous": step == 1})

    def _view(self):
        count = (self.size - 1) * self._step + 1
        return gpu.view(self.data.ptr, count * self.dtype.itemsize).view(self.dtype)[:: self._step].reshape(self.shape)

    def get(self):
        gpu.synchronize()
        gpu.copies += 1
        return self._view().copy()

    def __getitem__(self, part):
        start, stop, step = part.indices(self.size)
        pointer = cuda.MemoryPointer(self.data.mem, self.data.ptr - self.data.mem.ptr + start * self.dtype.itemsize)
        return ndarray(len(range(start, stop, step)), self.dtype, pointer, step)

    def __setitem__(self, key, value):
        gpu.synchronize()
        self._view()[key] = value._view()

    def fill(self, value):
        """Like all work on a stream, it is not done until something waits for it."""
        gpu.on_other_streams.append(lambda: self._view().fill(value))

    def __dlpack__(self, **options):
        return self


def asarray(values):
    if interface := getattr(values, "__cuda_array_interface__", None):
        assert interface["version"] == 3
        assert interface["stream"] != 0, "the protocol forbids 0"
        memory = cuda.UnownedMemory(interface["data"][0], 0, values, 0)
        return ndarray(interface["shape"], interface["typestr"], cuda.MemoryPointer(memory, 0))
    array = ndarray(values.shape, values.dtype)
    array._view()[...] = values
    return array


def from_dlpack(array):
    assert array.__dlpack_device__() == (10 if cuda.runtime.is_hip else 2, 0)
    return array.__dlpack__(stream=None)
