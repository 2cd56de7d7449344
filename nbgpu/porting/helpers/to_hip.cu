// What CUDA has and HIP lacks. library.py describes the format.

//: sync_builtins
#ifndef HIP_ENABLE_WARP_SYNC_BUILTINS
#define HIP_ENABLE_WARP_SYNC_BUILTINS  // ROCm 6 has the _sync functions only on request.
#endif

//: wide_mask
// A mask for HIP: all of 32 lanes becomes all of 64, and lanes that are not active are left out.
template <class Mask> __device__ inline unsigned long long wide_mask(Mask mask) {
    return __activemask() & (sizeof(mask) == 8 ? mask : (unsigned)mask == ~0u ? ~0ull : (unsigned)mask);
}

//: __syncwarp
#if HIP_VERSION_MAJOR < 7
__device__ inline void __syncwarp(unsigned long long = 0) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
#endif

//: uni_sync
__device__ inline int uni_sync(unsigned long long mask, int vote) { return __any_sync(mask, vote) == __all_sync(mask, vote); }

//: nanosleep
__device__ inline void nanosleep(unsigned) { __threadfence_block(); }  // Any time up to the one asked for is allowed.

//: (ldca|ldcs|ldlu)
template <class T> __device__ inline T $name(const T* address) { return *address; }

//: (ldcg|ldcv)
template <class T> __device__ inline T $name(const T* address) { __threadfence(); return *address; }

//: (stwb|stcg|stcs|stwt)
template <class T, class V> __device__ inline void $name(T* address, V value) { *address = value; }

//: dp4a
// The dot product of two words of four bytes each, plus c.
__device__ inline int dp4a(int a, int b, int c) {
    for (int shift = 0; shift < 32; shift += 8) c += (signed char)(a >> shift) * (signed char)(b >> shift);
    return c;
}
__device__ inline unsigned dp4a(unsigned a, unsigned b, unsigned c) {
    for (int shift = 0; shift < 32; shift += 8) c += (a >> shift & 255) * (b >> shift & 255);
    return c;
}

//: rounded
// From the nearest value and what it missed by, the value rounded up ('u'), down ('d') or toward zero ('z').
template <class T> __device__ inline T rounded(T nearest, double error, bool was_finite, char mode) {
    if (was_finite && isinf(nearest)) error = -nearest;
    bool up = mode == 'u' || (mode == 'z' && nearest < 0), down = mode == 'd' || (mode == 'z' && nearest > 0);
    return (up && error > 0) || (down && error < 0) ? nextafter(nearest, T(error * __builtin_inf())) : nearest;
}

//: sum_error
__device__ inline double sum_error(double a, double b) {
    double sum = a + b, part = sum - a;
    return (a - (sum - part)) + (b - part);
}

//: [fd](add|sub)_r(?P<mode>[udz])
//+ rounded sum_error
__device__ inline $T $name($T a, $T b) {
#pragma clang fp contract(off)
    $T term = ${sign}b, sum = '$mode' == 'd' ? -(-a - term) : a + term;  // An exact zero is negative when rounding down.
    return rounded(sum, ((double)a + term - sum) + sum_error(a, term), isfinite(a) && isfinite(b), '$mode');
}

//: [fd]mul_r(?P<mode>[udz])
//+ rounded
__device__ inline $T $name($T a, $T b) {
#pragma clang fp contract(off)
    $T product = a * b;
    return rounded(product, fma((double)a, (double)b, -(double)product), isfinite(a) && isfinite(b), '$mode');
}

//: [fd]div_r(?P<mode>[udz])
//+ rounded
__device__ inline $T $name($T a, $T b) {
    $T quotient = a / b;
    double error = fma(-(double)quotient, (double)b, (double)a);
    return rounded(quotient, b < 0 ? -error : error, isfinite(a) && b != 0, '$mode');
}

//: fmaf_r(?P<mode>[udz])
//+ rounded sum_error
__device__ inline float $name(float a, float b, float c) {
    float result = fmaf(a, b, c);
    double product = (double)a * b;
    return rounded(result, (product + c - result) + sum_error(product, c), isfinite(product + c), '$mode');
}

//: double2half
__device__ inline __half double2half(double x) { return __ushort_as_half(__builtin_bit_cast(unsigned short, (_Float16)x)); }

//: atomicCAS_short
// HIP swaps whole words only. This is a template, so that a version of ROCm's own would win.
template <class = void>
__device__ inline unsigned short atomicCAS(unsigned short* address, unsigned short expected, unsigned short value) {
    unsigned offset = (size_t)address & 2, shift = 8 * offset, old;
    unsigned* word = (unsigned*)((char*)address - offset);
    do old = *(volatile unsigned*)word;
    while ((unsigned short)(old >> shift) == expected && atomicCAS(word, old, old ^ (unsigned)(expected ^ value) << shift) != old);
    return old >> shift;
}

//: (?P<which>min|max)_(u|ll|ull)
__device__ inline $T $name($T a, $T b) { return $which(a, b); }
