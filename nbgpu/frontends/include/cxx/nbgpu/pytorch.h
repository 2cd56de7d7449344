// The little of PyTorch that kernels themselves use. Tensors and all else that is the host's are left undeclared.
#pragma once
#pragma clang system_header

#include <cfloat>
#include <cstdint>
#include <nbgpu/implicit_std.h>

namespace __nbgpu {
// PyTorch's 16-bit floats do their arithmetic in float, and mix freely with other numbers.
template <class Native> struct torch_float {
    using __can_shuffle = void;
    struct from_bits_t {};
    unsigned short x;

    torch_float() = default;
    __NBGPU_FN constexpr torch_float(unsigned short bits, from_bits_t) : x(bits) {}
    __NBGPU_FN torch_float(float value) : torch_float(Native(value)) {}
    __NBGPU_FN torch_float(const Native &value) : x(__builtin_bit_cast(unsigned short, value)) {}
    __NBGPU_FN static constexpr from_bits_t from_bits() { return {}; }
    __NBGPU_FN operator float() const { return __builtin_bit_cast(Native, x); }
    __NBGPU_FN operator Native() const { return __builtin_bit_cast(Native, x); }
};
}

// A float on either side gives that type, and an integer is first rounded to 16 bits.
#define _MIXED(T, op, Other, Result) \
    __NBGPU_FN Result operator op(T a, Other b) { return (Result)a op (Result)b; } \
    __NBGPU_FN Result operator op(Other a, T b) { return (Result)a op (Result)b; }
#define _OPERATOR(T, op) \
    __NBGPU_FN T operator op(const T &a, const T &b) { return (float)a op (float)b; } \
    __NBGPU_FN T &operator op##=(T &a, const T &b) { return a = a op b; } \
    __NBGPU_FN float &operator op##=(float &a, const T &b) { return a op##= (float)b; } \
    _MIXED(T, op, float, float) _MIXED(T, op, double, double) _MIXED(T, op, int, T) _MIXED(T, op, long, T)
#define _COMPARISON(T, op) __NBGPU_FN bool operator op(const T &a, const T &b) { return (float)a op (float)b; } \
    template <class N, class = __nbgpu::when<__is_arithmetic(N)>> __NBGPU_FN bool operator op(const T &a, N b) { return (float)a op b; } \
    template <class N, class = __nbgpu::when<__is_arithmetic(N)>> __NBGPU_FN bool operator op(N a, const T &b) { return a op (float)b; }
#define _TYPE(T, Native) \
    struct T : __nbgpu::torch_float<Native> { using torch_float::torch_float; }; \
    __NBGPU_FN T operator-(const T &a) { return -(float)a; } \
    _OPERATOR(T, +) _OPERATOR(T, -) _OPERATOR(T, *) _OPERATOR(T, /) \
    _COMPARISON(T, ==) _COMPARISON(T, !=) _COMPARISON(T, <) _COMPARISON(T, <=) _COMPARISON(T, >) _COMPARISON(T, >=)
_TYPE(__nbgpu_torch_half, __half)
_TYPE(__nbgpu_torch_bfloat16, __nbgpu_bfloat16)
#undef _MIXED
#undef _OPERATOR
#undef _COMPARISON
#undef _TYPE

namespace c10 {
using Half = __nbgpu_torch_half;
using BFloat16 = __nbgpu_torch_bfloat16;
}

namespace at {
using c10::BFloat16;
using c10::Half;
template <class T> struct numeric_limits {
    using Standard = std::numeric_limits<T>;
    static_assert(Standard::is_specialized, "`at::numeric_limits` is here only for C++'s own numbers");
    static __NBGPU_FN constexpr T lowest() { return Standard::lowest(); }
    static __NBGPU_FN constexpr T max() { return Standard::max(); }
    static __NBGPU_FN constexpr T lower_bound() { return Standard::has_infinity ? -Standard::infinity() : lowest(); }
    static __NBGPU_FN constexpr T upper_bound() { return Standard::has_infinity ? Standard::infinity() : max(); }
};
template <class T> using opmath_type = std::conditional_t<sizeof(T) == 2 && !std::is_integral_v<T>, float, T>;
template <class T, bool OnGpu>
using acc_type = std::conditional_t<
    std::is_same_v<T, bool>, bool,
    std::conditional_t<std::is_integral_v<T>, int64_t, std::conditional_t<!OnGpu && sizeof(T) == 4, double, opmath_type<T>>>>;
}
namespace torch {
using namespace at;
}

template <class T, class V> __NBGPU_DEVICE_FN T gpuAtomicAdd(T *address, V value) {
    return __nbgpu::update(address, [=](T old) { return T(old + T(value)); });
}
template <class T, class V> __NBGPU_DEVICE_FN void gpuAtomicAddNoReturn(T *address, V value) { gpuAtomicAdd(address, value); }

#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 5
#define TORCH_VERSION_PATCH 0
#define C10_HOST __host__
#define C10_DEVICE __device__
#define C10_HOST_DEVICE __host__ __device__
#define C10_ALWAYS_INLINE inline
#define C10_RESTRICT __restrict__
#define C10_WARP_SIZE __NBGPU_WARP_SIZE
#define C10_LIKELY(condition) (condition)
#define C10_UNLIKELY(condition) (condition)
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads, blocks)
#define CUDA_KERNEL_ASSERT(condition) assert(condition)
