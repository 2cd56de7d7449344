// CuPy's complex numbers are Thrust's, with no namespace.
#pragma once
#include <thrust/complex.h>

using thrust::complex;

template <class T> __host__ __device__ T real(const complex<T> &z) { return z.real(); }
template <class T> __host__ __device__ T imag(const complex<T> &z) { return z.imag(); }
