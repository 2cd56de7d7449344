// The double-underscore intrinsics. The approximate ones are exact here.
#pragma once

[[noreturn]] __NBGPU_DEVICE_FN void __trap() { __builtin_trap(); }
[[noreturn]] __NBGPU_DEVICE_FN void __brkpt() { __builtin_trap(); }
__NBGPU_DEVICE_FN void __nanosleep(unsigned) { __nbgpu_pause(); }

#define __NBGPU_LOAD(name) \
    template <class T> __NBGPU_DEVICE_FN __remove_cv(T) name(const T *address) { return *address; }
#define __NBGPU_STORE(name) \
    template <class T, class V> __NBGPU_DEVICE_FN void name(T *address, V value) { *address = value; }
__NBGPU_LOAD(__ldg) __NBGPU_LOAD(__ldca) __NBGPU_LOAD(__ldcs) __NBGPU_LOAD(__ldlu)
__NBGPU_STORE(__stwb) __NBGPU_STORE(__stcg) __NBGPU_STORE(__stcs) __NBGPU_STORE(__stwt)
#undef __NBGPU_LOAD
#undef __NBGPU_STORE
// These two bypass a GPU's first cache, so kernels poll with them.
template <class T> __NBGPU_DEVICE_FN T __ldcv(const T *address) {
    if constexpr (__is_scalar(T)) return *(const volatile T *)address;
    else return *address;
}
template <class T> __NBGPU_DEVICE_FN T __ldcg(const T *address) { return __ldcv(address); }

// Bits and integers.
__NBGPU_DEVICE_FN int __popc(unsigned x) { return __builtin_popcount(x); }
__NBGPU_DEVICE_FN int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__NBGPU_DEVICE_FN int __clz(int x) { return __builtin_clzg((unsigned)x, 32); }
__NBGPU_DEVICE_FN int __clzll(long long x) { return __builtin_clzg((unsigned long)x, 64); }
__NBGPU_DEVICE_FN int __ffs(int x) { return __builtin_ffs(x); }
__NBGPU_DEVICE_FN int __ffsll(long long x) { return __builtin_ffsll(x); }
__NBGPU_DEVICE_FN unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__NBGPU_DEVICE_FN unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
__NBGPU_DEVICE_FN int __mul24(int a, int b) {
    return (long)((int)((unsigned)a << 8) >> 8) * ((int)((unsigned)b << 8) >> 8);
}
__NBGPU_DEVICE_FN unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
__NBGPU_DEVICE_FN int __mulhi(int a, int b) { return (long)a * b >> 32; }
__NBGPU_DEVICE_FN unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long)a * b >> 32; }
__NBGPU_DEVICE_FN long long __mul64hi(long a, long b) { return __nbgpu::high_product(a, b); }
__NBGPU_DEVICE_FN unsigned long long __umul64hi(unsigned long a, unsigned long b) {
    return __nbgpu::high_product(a, b);
}
__NBGPU_DEVICE_FN int __hadd(int a, int b) { return ((long)a + b) >> 1; }
__NBGPU_DEVICE_FN int __rhadd(int a, int b) { return ((long)a + b + 1) >> 1; }
__NBGPU_DEVICE_FN unsigned __uhadd(unsigned a, unsigned b) { return ((long)a + b) >> 1; }
__NBGPU_DEVICE_FN unsigned __urhadd(unsigned a, unsigned b) { return ((long)a + b + 1) >> 1; }
__NBGPU_DEVICE_FN unsigned __sad(int a, int b, unsigned c) { return labs((long)a - b) + c; }
__NBGPU_DEVICE_FN unsigned __usad(unsigned a, unsigned b, unsigned c) { return labs((long)a - b) + c; }
__NBGPU_DEVICE_FN unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long)high << 32 | low) << min(shift, 32u) >> 32;
}
__NBGPU_DEVICE_FN unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long)high << 32 | low) >> min(shift, 32u);
}
__NBGPU_DEVICE_FN unsigned __funnelshift_l(unsigned low, unsigned high, unsigned n) {
    return __funnelshift_lc(low, high, n & 31);
}
__NBGPU_DEVICE_FN unsigned __funnelshift_r(unsigned low, unsigned high, unsigned n) {
    return __funnelshift_rc(low, high, n & 31);
}
__NBGPU_DEVICE_FN unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned long bytes = (unsigned long)high << 32 | low;
    unsigned result = 0;
    for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}
// The position of the offset-th set bit, counted from `base` upward, or downward for a negative offset.
__NBGPU_DEVICE_FN unsigned __fns(unsigned mask, unsigned base, int offset) {
    if (offset == 0) return mask >> base & 1 ? base : ~0u;
    for (int left = abs(offset); base < 32; base += offset > 0 ? 1 : -1)
        if ((mask >> base & 1) && --left == 0) return base;
    return ~0u;
}

#define __NBGPU_DOT_PRODUCT(T, Bytes) \
    __NBGPU_DEVICE_FN T __dp4a(Bytes a, Bytes b, T c) { \
        return (unsigned)c + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; \
    } \
    __NBGPU_DEVICE_FN T __dp4a(T a, T b, T c) { \
        return __dp4a(__builtin_bit_cast(Bytes, a), __builtin_bit_cast(Bytes, b), c); \
    }
__NBGPU_DOT_PRODUCT(int, char4)
__NBGPU_DOT_PRODUCT(unsigned, uchar4)
#undef __NBGPU_DOT_PRODUCT

// Reinterpretation.
#define __NBGPU_AS(To, name, From) __NBGPU_DEVICE_FN To name(From x) { return __builtin_bit_cast(To, x); }
__NBGPU_AS(int, __float_as_int, float) __NBGPU_AS(unsigned, __float_as_uint, float)
__NBGPU_AS(float, __int_as_float, int) __NBGPU_AS(float, __uint_as_float, unsigned)
__NBGPU_AS(long long, __double_as_longlong, double) __NBGPU_AS(double, __longlong_as_double, long long)
#undef __NBGPU_AS
__NBGPU_DEVICE_FN int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__NBGPU_DEVICE_FN int __double2loint(double x) { return __double_as_longlong(x); }
__NBGPU_DEVICE_FN double __hiloint2double(int high, int low) {
    return __longlong_as_double((unsigned long)high << 32 | (unsigned)low);
}

// Fast maths.
#define __NBGPU_FAST(name) __NBGPU_DEVICE_FN float __##name(float x) { return name(x); }
__NBGPU_FAST(sinf) __NBGPU_FAST(cosf) __NBGPU_FAST(tanf) __NBGPU_FAST(tanhf) __NBGPU_FAST(expf) __NBGPU_FAST(exp10f)
__NBGPU_FAST(logf) __NBGPU_FAST(log2f) __NBGPU_FAST(log10f)
#undef __NBGPU_FAST
__NBGPU_DEVICE_FN float __powf(float x, float y) { return exp2(y * log2((double)x)); }  // NaN for x < 0, as on a GPU.
__NBGPU_DEVICE_FN float __fdividef(float x, float y) { return x / y; }
__NBGPU_DEVICE_FN float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
__NBGPU_DEVICE_FN float __frsqrt_rn(float x) { return rsqrt((double)x); }
__NBGPU_DEVICE_FN void __sincosf(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }
__NBGPU_DEVICE_FN double __fma_rn(double x, double y, double z) { return fma(x, y, z); }

// Arithmetic with a stated rounding, which is never fused.
namespace __nbgpu {
// What rounding took from a + b, exactly.
__NBGPU_DEVICE_FN double sum_error(double a, double b) {
    double sum = a + b, part = sum - a;
    return (a - (sum - part)) + (b - part);
}
// An infinite result from finite operands has overshot, whatever the error term says.
template <class T> __NBGPU_DEVICE_FN T directed(T value, double error, bool finite, rounding mode) {
    return rounded(value, finite && isinf(value) ? -value : error, mode);
}
template <rounding Mode, class T> __NBGPU_DEVICE_FN T add(T a, T b) {
#pragma clang fp contract(off)
    T sum = Mode == downward ? -(-a - b) : a + b;  // An exact zero is negative when rounding down.
    if constexpr (Mode == nearest) return sum;
    else return directed(sum, ((double)a + b - sum) + sum_error(a, b), isfinite(a) && isfinite(b), Mode);
}
template <rounding Mode, class T> __NBGPU_DEVICE_FN T multiply(T a, T b) {
#pragma clang fp contract(off)
    T product = a * b;
    if constexpr (Mode == nearest) return product;
    else return directed(product, __builtin_fma(a, b, -product), isfinite(a) && isfinite(b), Mode);
}
template <rounding Mode, class T> __NBGPU_DEVICE_FN T divide(T a, T b) {
    T quotient = a / b;
    if constexpr (Mode == nearest) return quotient;
    else return directed(quotient, __builtin_fma(-quotient, b, a) * (b < 0 ? -1 : 1), isfinite(a) && b != 0, Mode);
}
template <rounding Mode, class T> __NBGPU_DEVICE_FN T root(T a) {
    T result = sqrt(a);
    return Mode == nearest ? result : rounded(result, __builtin_fma(-result, result, a), Mode);
}
template <rounding Mode> __NBGPU_DEVICE_FN float fused(float a, float b, float c) {
    float result = fmaf(a, b, c);
    double product = (double)a * b;
    if constexpr (Mode == nearest) return result;
    else return directed(result, (product + c - result) + sum_error(product, c), isfinite(product + c), Mode);
}
}  // namespace __nbgpu

// Templates only so that nothing is instantiated until a kernel calls it.
#define __NBGPU_ROUNDED(R, name, mode, parameters, value) \
    template <__nbgpu::rounding M = __nbgpu::mode> __NBGPU_DEVICE_FN R name parameters { return __nbgpu::value; }
#define __NBGPU_ROUNDED_TYPE(T, t, r, mode) \
    __NBGPU_ROUNDED(T, __##t##add_##r, mode, (T a, T b), add<M>(a, b)) \
    __NBGPU_ROUNDED(T, __##t##sub_##r, mode, (T a, T b), add<M>(a, -b)) \
    __NBGPU_ROUNDED(T, __##t##mul_##r, mode, (T a, T b), multiply<M>(a, b)) \
    __NBGPU_ROUNDED(T, __##t##div_##r, mode, (T a, T b), divide<M>(a, b)) \
    __NBGPU_ROUNDED(T, __##t##rcp_##r, mode, (T a), divide<M>(T(1), a)) \
    __NBGPU_ROUNDED(T, __##t##sqrt_##r, mode, (T a), root<M>(a)) \
    __NBGPU_ROUNDED_INTEGER(T, int, int, r, mode) __NBGPU_ROUNDED_INTEGER(T, uint, unsigned, r, mode) \
    __NBGPU_ROUNDED_INTEGER(T, ll, long long, r, mode) __NBGPU_ROUNDED_INTEGER(T, ull, unsigned long long, r, mode)
#define __NBGPU_ROUNDED_INTEGER(T, name, I, r, mode) \
    __NBGPU_ROUNDED(I, __##T##2##name##_##r, mode, (T a), whole(a, M)) \
    __NBGPU_ROUNDED(T, __##name##2##T##_##r, mode, (I a), narrowed<T>(a, M))
#define __NBGPU_ROUNDING(r, mode) \
    __NBGPU_ROUNDED_TYPE(float, f, r, mode) __NBGPU_ROUNDED_TYPE(double, d, r, mode) \
    __NBGPU_ROUNDED(float, __fmaf_##r, mode, (float a, float b, float c), fused<M>(a, b, c)) \
    __NBGPU_ROUNDED(float, __double2float_##r, mode, (double a), narrowed<float>(a, M))
#define __NBGPU_EACH_ROUNDING(X) X(rn, nearest) X(rz, toward_zero) X(ru, upward) X(rd, downward)
__NBGPU_EACH_ROUNDING(__NBGPU_ROUNDING)

// Refuses each kernel that reaches it, at the user's line. Both arguments are string literals.
extern "C" __device__ void __nbgpu_refuse(const char *message, const char *help);
#define __NBGPU_REFUSE(message, help) __nbgpu_refuse(message, help)

// Stands in for a body that does not compile here: see frontends/cuda/leaving_out.py.
#ifdef __NBGPU_HOST_PASS
extern "C" long __nbgpu_call(const char *name, const long *arguments, int count);
[[noreturn]] __NBGPU_FN void __nbgpu_left_out(long cause) {
    __nbgpu_call("LeftOut", &cause, 1);
    __builtin_trap();
}
#else
extern "C" [[noreturn]] __host__ __device__ void __nbgpu_left_out(long cause);
#endif
