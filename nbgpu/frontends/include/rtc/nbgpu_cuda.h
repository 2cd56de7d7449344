// Read before a CUDA source by NVRTC, which has no C library. libcu++ stands in for it.
#include <cuda/std/cassert>
#include <cuda/std/cfloat>
#include <cuda/std/climits>
#include <cuda/std/cstdint>

#ifndef INFINITY
// Each must be a constant expression, which __int_as_float is not.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#else
#define INFINITY (1.0f / 0.0f)
#define NAN (0.0f / 0.0f)
#endif
#endif
#define __CUDA_RUNTIME_H__
#define __nbgpu_bfloat16 __nv_bfloat16
#define __nbgpu_fp8_e4m3 __nv_fp8_e4m3
#define __nbgpu_fp8_e5m2 __nv_fp8_e5m2

// <cmath> works in double on integers and on mixed types, where NVRTC finds the call ambiguous.
namespace __nbgpu {
template <class T> struct number {};
#define __NBGPU_NUMBER(T, Whole) template <> struct number<T> { using real = double; using whole = Whole; };
__NBGPU_NUMBER(int, double) __NBGPU_NUMBER(unsigned, double) __NBGPU_NUMBER(long, double)
__NBGPU_NUMBER(unsigned long, double) __NBGPU_NUMBER(long long, double) __NBGPU_NUMBER(unsigned long long, double)
__NBGPU_NUMBER(short, double) __NBGPU_NUMBER(unsigned short, double) __NBGPU_NUMBER(unsigned char, double)
template <> struct number<float> { using real = double; };
template <> struct number<double> { using real = double; };
}
#define __NBGPU_ONE(f) \
    template <class T> __device__ inline typename __nbgpu::number<T>::whole f(T x) { return f((double)x); }
#define __NBGPU_TWO(f) \
    template <class A, class B, class = typename __nbgpu::number<A>::real> \
    __device__ inline typename __nbgpu::number<B>::real f(A x, B y) { return f((double)x, (double)y); }
__NBGPU_ONE(sqrt) __NBGPU_ONE(cbrt) __NBGPU_ONE(exp) __NBGPU_ONE(exp2) __NBGPU_ONE(log) __NBGPU_ONE(log2)
__NBGPU_ONE(log10) __NBGPU_ONE(sin) __NBGPU_ONE(cos) __NBGPU_ONE(tan) __NBGPU_ONE(asin) __NBGPU_ONE(acos)
__NBGPU_ONE(atan) __NBGPU_ONE(sinh) __NBGPU_ONE(cosh) __NBGPU_ONE(tanh) __NBGPU_ONE(fabs) __NBGPU_ONE(floor)
__NBGPU_ONE(ceil) __NBGPU_ONE(round) __NBGPU_ONE(trunc) __NBGPU_ONE(rint)
__NBGPU_TWO(pow) __NBGPU_TWO(fmin) __NBGPU_TWO(fmax) __NBGPU_TWO(fmod) __NBGPU_TWO(atan2) __NBGPU_TWO(hypot)
__NBGPU_TWO(fdim) __NBGPU_TWO(remainder)
