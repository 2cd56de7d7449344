"""Every rule for what a kernel can be given."""

import contextlib
import copy
import gc
import pickle
import sys
import types

import ml_dtypes
import numpy as np
import psutil
import pytest

import nbgpu
from nbgpu.backends.cpu import machine
from tests.support.helpers import SAXPY, fault, kernel

NUMBER = "__global__ void k(int* x) { x[threadIdx.x] = threadIdx.x; }"
ADD = "__global__ void k(const int* a, int* b) { b[threadIdx.x] += a[threadIdx.x]; }"


def refusal(launcher, *args, **named):
    with pytest.raises(nbgpu.ArgumentError) as caught:
        launcher(*args, **named)
    assert isinstance(caught.value, TypeError)
    return str(caught.value)


@pytest.mark.parametrize(
    "view", [lambda a: a.T, lambda a: a[::-1, ::2], lambda a: a[1], lambda a: a[:, 3], lambda a: a[2, 1, ...]]
)
def test_any_strides_are_seen_in_c_order(view):
    whole, expected = np.full((2, 4, 6), -1, "i4")
    kernel(NUMBER)[1, view(whole).size](view(whole))
    view(expected)[...] = np.arange(view(expected).size).reshape(view(expected).shape)
    np.testing.assert_array_equal(whole, expected)


def test_a_const_pointer_is_not_copied_back():
    x = np.zeros(1, "i4")
    kernel("__global__ void k(const int* x) { *(int*)x = 1; }")[1, 1](x)
    assert x[0] == 0


@pytest.mark.parametrize("dtype", ["f8", "i4", ">f4", "O", "c8", "U1", "f4,f4"])
def test_the_dtype_must_match(dtype):
    message = refusal(kernel(SAXPY).over(4), 2, np.zeros(4, dtype), np.zeros(4, "f4"), 4)
    assert all(words in message for words in ("`x`", "float32", str(np.dtype(dtype)), ".astype(np.float32)"))


@pytest.mark.parametrize(
    ("parameter", "good", "bad"),
    [
        (
            "float4* p",
            [np.zeros(8, "f4"), np.zeros((2, 4), "f4"), np.zeros(2, "f4,f4,f4,f4")],
            [np.zeros(6, "f4"), np.zeros(8, "i4")],
        ),
        ("float2* p", [np.zeros(3, "c8")], [np.zeros(3, "c16")]),
        ("float (*p)[3]", [np.zeros((2, 3), "f4")], [np.zeros(4, "f4")]),
        ("void* p", [np.zeros(3, "f8"), np.zeros(3, "u1")], [np.zeros(3, "O")]),
        ("char* p", [np.zeros(3, "i1"), np.zeros(3, "u1"), np.array([b"ab"])], [np.zeros(3, "i2")]),
        ("unsigned* p", [np.zeros(3, "u4"), np.zeros(0, "u4")], [np.zeros(3, "i4")]),
        ("bool* p", [np.zeros(3, "?")], [np.zeros(3, "u1")]),
        ("long* p", [np.zeros(3, np.longlong), np.zeros(3, np.int64)], [np.zeros(3, "i4")]),
        ("half* p", [np.zeros(3, "f2")], [np.zeros(3, "u2"), np.zeros(3, ml_dtypes.bfloat16)]),
        ("nv_bfloat16* p", [np.zeros(3, ml_dtypes.bfloat16), np.zeros(3, "u2")], [np.zeros(3, "f2")]),
        (
            "Pair* p",
            [
                np.zeros(2, np.dtype("i1,f8", align=True)),
                np.zeros(2, [("a", "i1"), ("pad", "V7"), ("b", "f8")]),
            ],
            [
                np.zeros(2, "i1,f8"),
                np.zeros(2, "i8,f8"),
                np.zeros(2, np.dtype("i1,i8", align=True)),
                np.zeros(4, "f8"),
            ],
        ),
    ],
)
def test_which_arrays_fit(parameter, good, bad):
    k = kernel(f"#include <cuda_bf16.h>\nstruct Pair {{ char a; double b; }};\n__global__ void k({parameter}) {{}}")
    for array in good:
        k[1, 1](array)
    for array in bad:
        assert "`p`" in refusal(k[1, 1], array)


def test_the_dtype_that_an_error_suggests_fits():
    k = kernel(
        "struct In { short s[2][2]; }; struct S { char c; float3 v[2]; In in; S* next; };\n__global__ void k(S* p) { p->in.s[1][0] = 7; }"
    )
    array = np.zeros(1, eval(refusal(k[1, 1], np.zeros(1, "f4")).split("help: use ")[1]))
    k[1, 1](array)
    assert array["in"]["s"][0, 1, 0] == 7


def test_opencl_s_float3_is_not_packed():
    k = kernel("kernel void k(global float3* p) {}")
    k[1, 1](np.zeros((4, 4), "f4"))
    assert "vload3" in refusal(k[1, 1], np.zeros((4, 3), "f4"))


def test_one_array_passed_twice_is_one_buffer():
    k = kernel("__global__ void k(const int* a, int* b) { *b = 5; b[1] = *a; }")
    x = np.zeros(2, "i4")
    k[1, 1](x, x[:])
    assert x.tolist() == [5, 5]


def test_views_that_share_an_element_are_refused_only_if_written():
    x = np.arange(8, dtype="i4")
    assert "`a` and `b`" in refusal(kernel(ADD)[1, 4], x[:4], x[3:7])
    kernel("__global__ void k(const int* a, const int* b) {}")[1, 1](x[:4], x[3:7])
    kernel(ADD)[1, 4](x[::2], x[1::2])
    assert x.tolist() == [0, 1, 2, 5, 4, 9, 6, 13]


def test_a_read_only_array_is_fine_unless_it_changes():
    k = kernel("__global__ void k(float* out, float* x, int write) { *out = x[1]; if (write) x[1] = 3; }")
    out, x = np.zeros(1, "f4"), np.broadcast_to(np.float32("nan"), 4)
    assert "`x`" in refusal(k[1, 1], out, x, 1)
    assert out[0] == 0
    k[1, 1](out, x, 0)
    assert np.isnan(out[0])


@pytest.mark.parametrize(
    ("c_type", "good", "bad"),
    [
        (
            "int",
            [-(2**31), True, np.uint8(3), np.array(4)],
            [2**31, 1.0, np.float32(1), "1", None, np.ones(1, "i4"), 10**5000],
        ),
        ("unsigned char", [255], [256, -1]),
        ("size_t", [2**53], [2**64, -1]),
        ("bool", [True, np.False_, 1], [2, 0.5]),
        ("float", [0.5, 3, np.float64(0.25), np.float16(2), np.inf], [1e39, 1j, "1", 10**400]),
        ("double", [0.1, 1e300], [(1,)]),
        ("half", [0.5, 65504], [70000]),
        ("nv_bfloat16", [0.5, 2.0**100, ml_dtypes.bfloat16(3)], [3.4e38]),
    ],
)
def test_numbers(c_type, good, bad):
    k, out = (
        kernel(f"#include <cuda_bf16.h>\n__global__ void k({c_type} v, double* out) {{ *out = v; }}"),
        np.zeros(1),
    )
    for value in good:
        k[1, 1](value, out)
        assert out[0] == value
    for value in bad:
        assert "`v`" in refusal(k[1, 1], value, out)


def test_structs_and_vectors_by_value():
    k = kernel("""struct Base { char tag; }; struct P : Base { float2 at; short pair[2]; };
        __global__ void k(P p, double* out) { out[0] = p.tag + p.at.y + p.pair[1]; }""")
    dtype = np.dtype(
        {
            "names": ["tag", "at", "pair"],
            "formats": ["i1", "2f4", "2i2"],
            "offsets": [0, 8, 16],
            "itemsize": 24,
        }
    )
    fields = 1, (0, 20), (0, 300)
    for value in (
        fields,
        np.array(fields, dtype)[()],
        np.array([fields], dtype),
        dict(tag=1, at=20j, pair=[0, 300]),
    ):
        out = np.zeros(1)
        k[1, 1](value, out)
        assert out[0] == 321
    assert "(tag, at, pair)" in refusal(k[1, 1], (1, 2), out)
    assert "`p.pair[1]`" in refusal(k[1, 1], (1, (0, 0), (0, 0.5)), out)
    assert "layout" in refusal(k[1, 1], np.zeros((), "i4,i4")[()], out)


def test_arrays_inside_structs_and_lists():
    k = kernel("""struct M { int n; float* data; };
        __global__ void k(M m, const float* const* rows) { m.data[0] = rows[0][m.n] + rows[1][m.n]; }""")
    out = np.zeros(1, "f4")
    k[1, 1]((1, out), [np.float32([0, 2]), nbgpu.to_device(np.float32([0, 40]))])
    assert out[0] == 42


def test_counts_names_and_kinds_of_arguments():
    launcher, x = kernel(SAXPY).over(4), np.ones(4, "f4")
    launcher(2, x, n=4, y=x)
    assert x[0] == 3
    assert "takes 4 arguments, but got 3: nothing for `n`" in refusal(launcher, 2, x, x)
    assert "got 5" in refusal(launcher, 2, x, x, 4, 4)
    assert "no parameter `m`" in refusal(launcher, 2, x, x, m=4)
    assert "np.array" in refusal(launcher, 2, [1, 2], x, 4)
    assert "order" in refusal(launcher, x, 2, x, 4)
    assert "[grid, block, bytes]" in refusal(launcher, 2, nbgpu.local(4), x, 4)
    assert "nbgpu.local(count * 4)" in refusal(kernel("kernel void k(local float* s) {}")[1, 1], x)


def test_none_is_null():
    out = np.zeros(1, "?")
    kernel("__global__ void k(float* p, bool* out) { *out = p == nullptr; }")[1, 1](None, out)
    assert out[0]


def test_device_arrays_stay_on_the_device_and_follow_the_launch():
    a, b = nbgpu.to_device(np.arange(6, dtype="i4").reshape(3, 2).T), nbgpu.zeros((2, 3), np.int32)
    kernel(ADD)[1, 6](a, b)
    kernel(ADD).on("cpu:wave64")[1, 6](a, b)
    assert (b.device, b.shape, b.dtype, len(b), b.nbytes) == ("cpu:wave64", (2, 3), np.int32, 2, 24)
    assert np.asarray(b).tolist() == [[0, 4, 8], [2, 6, 10]]
    for twin in (copy.copy(b), pickle.loads(pickle.dumps(b))):
        twin.set(np.ones((2, 3), "i4"))
        assert b.get().sum() == 30
    assert "int64" in refusal(b.set, np.ones((2, 3), "i8"))
    assert "float32" in refusal(kernel(ADD)[1, 1], nbgpu.empty(3, "f4"), b)


def test_zeros_are_zero_in_memory_that_is_used_again():
    nbgpu.to_device(np.ones(1000))
    assert not nbgpu.zeros(1000, "f8").get().any()


def test_thousands_of_device_arrays():
    arrays = [nbgpu.to_device(np.int32([number])) for number in range(3000)]
    kernel(ADD)[1, 1](arrays[2999], arrays[1])
    assert arrays[1].get()[0] == 3000


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's account of shared memory")
def test_memory_is_given_back():
    before = psutil.Process().memory_info().shared
    array = nbgpu.to_device(np.broadcast_to(np.uint8(1), 600 << 20))
    assert psutil.Process().memory_info().shared - before > 500 << 20
    del array
    gc.collect()
    assert psutil.Process().memory_info().shared - before < 100 << 20


@pytest.mark.parametrize("size", [1 << 44, 1 << 70])
def test_an_allocation_larger_than_the_machine_is_refused(size):
    with pytest.raises(nbgpu.DeviceError, match="out of memory"):
        nbgpu.empty(size, "f4")


def test_many_small_arrays_cannot_add_up_to_more_than_there_is(monkeypatch):
    monkeypatch.setattr(machine, "total_memory", lambda: 1 << 30)
    monkeypatch.setattr(machine, "available_memory", lambda: 1 << 30)
    arrays = []
    with pytest.raises(nbgpu.DeviceError, match="out of memory"):
        arrays.extend(nbgpu.empty(20 << 20, "u1") for _ in range(100))
    assert 30 < len(arrays) < 56


def test_a_pointer_to_a_deleted_array_is_caught():
    module = nbgpu.compile(
        "__device__ int* p;\n__global__ void keep(int* x) { p = x; }\n__global__ void use() { *p = 1; }"
    )
    module["keep"][1, 1](np.zeros(1, "i4"))
    assert "wild pointer" in str(fault(module["use"][1, 1]))


def test_an_array_on_a_gpu_is_copied_through_the_host(monkeypatch):
    class GpuArray:
        device, flags = contextlib.nullcontext(), types.SimpleNamespace(c_contiguous=True)

        def __init__(self, values):
            self.values = values

        def get(self):
            return self.values.copy()

        def set(self, values):
            self.values[...] = values

    monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(ndarray=GpuArray))
    x = GpuArray(np.int32([1, 2]))
    kernel(ADD)[1, 2](x, x)
    assert x.values.tolist() == [2, 4]


def test_bfloat16_is_a_number_in_symbols_and_templates():
    module = nbgpu.compile("""#include <cuda_bf16.h>
        __device__ nv_bfloat16 total;
        template <class T> __global__ void k(T* x) { total = x[0] = x[0] + x[1]; }
        __global__ void first() {}""")
    x = np.array([1.5, 2], ml_dtypes.bfloat16)
    module["k"][1, 1](x)
    module["k"].specialize("bfloat16")[1, 1](x)
    assert x[0] == module.symbols["total"] == 5.5


@pytest.mark.parametrize(
    ("view", "numbers", "warns"),
    [
        (np.s_[:, :3], (10, 1), True),
        (np.s_[:, :3], (40, 4), True),
        (np.s_[:, ::2], (10, 2), True),
        (np.s_[:, :3], (4, 3), False),
        (np.s_[:2], (10, 1), False),
    ],
)
def test_a_view_that_is_packed_beside_its_strides(view, numbers, warns, recwarn):
    kernel("__global__ void k(const float* x, int a, int b) {}")[1, 1](np.zeros((4, 10), "f4")[view], *numbers)
    assert ["packed copy" in str(warning.message) for warning in recwarn] == [True] * warns
