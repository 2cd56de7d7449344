"""A stand-in for CuPy on a machine with one NVIDIA GPU. Put its folder on PYTHONPATH.

It is for what only CUDA has, as CuPy's CUDA wheels cannot run on a mock; `mock_hip` serves for the rest. It refuses
what CuPy or the driver would refuse. Kernels run on nbgpu's CPU engine, all in the order of their launches.
STANDIN can name a way of being broken.
"""

import contextlib
from types import SimpleNamespace

from tests.support.standin.cupy import cuda
from tests.support.standin.cupy.cuda.state import gpu

__version__ = "14.0.0+standin"


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None)


class ndarray:
    """With one dimension. The real one needs kernels of CuPy's own for a view with gaps, which the mock cannot run."""

    device = contextlib.nullcontext()

    def __init__(self, values, address):
        self._values, self.shape, self.dtype, self.flags = values, values.shape, values.dtype, values.flags
        self.data = SimpleNamespace(ptr=address)

    def get(self):
        gpu.synchronize()
        return self._values.copy()

    def set(self, values):
        assert self.flags.c_contiguous
        gpu.synchronize()
        self._values[...] = values

    def __getitem__(self, part):
        return ndarray(self._values[part], self.data.ptr + (part.start or 0) * self._values.strides[0])

    def __setitem__(self, key, value):
        self._values[key] = value.get()


def asarray(values):
    address = cuda.runtime.malloc(values.nbytes)
    array = ndarray(gpu.view(address, values.nbytes).view(values.dtype), address)
    array.set(values)
    return array
