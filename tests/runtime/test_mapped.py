import gc

import numpy as np
import pytest

import nbgpu
from nbgpu.runtime import context, mapped

ADD = "__global__ void add(const float* x, float* y) { y[threadIdx.x] += x[threadIdx.x]; }"


class Array(mapped.Mapped):
    def __init__(self, values):
        self._values = values


def test_a_kernel_uses_mapped_memory_where_it_is():
    add, values = nbgpu.compile(ADD)["add"], mapped.of(np.arange(8, dtype=np.float32))
    add[1, 4](Array(values[:4]), values[4:])
    assert values.tolist() == [0, 1, 2, 3, 4, 6, 8, 10]
    launch = nbgpu.history().rows[-1]
    assert (launch["bytes_in"], launch["bytes_out"]) == (0, 0)
    with pytest.raises(nbgpu.KernelFault, match="`x` has 2 elements"):
        add[1, 4](values[:2], values[4:])


def test_a_strided_view_goes_as_a_copy_unless_that_would_lose_a_write():
    add, values = nbgpu.compile(ADD)["add"], mapped.of(np.arange(8, dtype=np.float32))
    add[1, 4](values[::2], values[1::2])
    assert values.tolist() == [0, 1, 2, 5, 4, 9, 6, 13]
    with pytest.raises(nbgpu.ArgumentError, match="share elements"):
        add[1, 4](values[:4], values[::2])


def test_the_memory_is_named_and_lives_as_long_as_any_view():
    values = mapped.empty((3, 5), np.int16, "F", zeroed=True)
    assert values.flags.f_contiguous
    context.current().variables = variables = {"row": Array(values[1])}
    del values
    assert [(array.name, array.nbytes) for array in nbgpu.memory().arrays] == [("row", 30)]
    address = mapped.address_of(variables.pop("row")._values)
    gc.collect()
    assert nbgpu.memory().total_bytes == 0
    with pytest.raises(nbgpu.ArgumentError, match="not an address in device memory"):
        mapped.at(address)


@pytest.mark.parametrize("dtype", ["f4", np.dtype([("a", "i1"), ("b", "f8")], align=True)])
def test_the_cuda_array_interface_gives_the_same_memory(dtype):
    view = mapped.empty((4, 6), dtype, zeroed=True)[::-1, 1::2]
    again = mapped.from_interface(Array(view).__cuda_array_interface__)
    assert again.__array_interface__ == view.__array_interface__
