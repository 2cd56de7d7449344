// What the code of CuPy's element-wise and reduction kernels can name.
#pragma once
#include <cuda_fp16.h>

template <int Rank> struct CIndexer {
    static const int ndim = Rank;
    long sizes[Rank + 1];
    mutable ptrdiff_t index[Rank + 1];
    const long *place;

    __device__ ptrdiff_t size() const {
        ptrdiff_t count = 1;
        for (int axis = 0; axis < Rank; ++axis) count *= sizes[axis];
        return count;
    }
    __device__ const ptrdiff_t *get() const {
        long rest = *place;
        for (int axis = Rank - 1; axis >= 0; rest /= sizes[axis--]) index[axis] = rest % sizes[axis];
        return index;
    }
};

// A `raw` argument. It turns into a pointer for a plain subscript, so that a fault is on the line of that.
template <class T, int Rank> struct CArray {
    static const int ndim = Rank;
    T *start;
    CIndexer<Rank> extent;

    __device__ operator T *() const { return start; }
    __device__ T *data() const { return start; }
    __device__ ptrdiff_t size() const { return extent.size(); }
    __device__ const ptrdiff_t *shape() const { return extent.sizes; }
    template <class Index> __device__ T &operator[](Index *index) const {
        long flat = 0;
        for (int axis = 0; axis < Rank; ++axis) flat = flat * extent.sizes[axis] + index[axis];
        return start[flat];
    }
};

// It does its arithmetic in float.
struct float16 {
    __half bits;
    float16() = default;
    __device__ float16(float value) : bits(value) {}
    __device__ operator float() const { return bits; }
    __device__ float16 &operator+=(float other) { return *this = *this + other; }
    __device__ float16 &operator-=(float other) { return *this = *this - other; }
    __device__ float16 &operator*=(float other) { return *this = *this * other; }
    __device__ float16 &operator/=(float other) { return *this = *this / other; }
};
__device__ inline float16 min(float16 a, float16 b) { return fminf(a, b); }
__device__ inline float16 max(float16 a, float16 b) { return fmaxf(a, b); }
