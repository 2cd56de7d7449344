// What CUDA and HIP have and OpenCL C 1.2 lacks. library.py describes the format.
// `takes` and `gives` stand for the scratch memory in a list of parameters or arguments: sub_groups.cl needs none.

//: fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

//: int64_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

//: warpSize
enum { warpSize = 32 };

//: assert
#define assert(condition) ((condition) ? (void)0 : (void)printf("assertion failed: %s\n", #condition))

//: (CUDART|HIP)_INF(_F)?
#define $name INFINITY

//: (CUDART|HIP)_NAN(_F)?
#define $name NAN

//: (CUDART|HIP)_PI(?P<f>_F)?
#define $name M_PI$f

//: packed_(?P<T>[a-z]+)1
typedef struct { $T x; } $name;

//: packed_(?P<T>[a-z]+)3
typedef struct { $T x, y, z; } $name;

//: pack_(?P<T>[a-z]+)3
//+ packed_${T}3
packed_${T}3 $name(${T}3 v) { return (packed_${T}3){v.x, v.y, v.z}; }

//: unpack_(?P<T>[a-z]+)3
//+ packed_${T}3
${T}3 $name(packed_${T}3 v) { return (${T}3)(v.x, v.y, v.z); }

//: half_to_float
float half_to_float(ushort bits) { return vload_half(0, (const half*)&bits); }

//: (?P<T>float|double)_to_half_(?P<mode>rt[ezpn])
ushort $name($T x) { ushort bits; vstore_half_$mode(x, 0, (half*)&bits); return bits; }

//: memcpy_(?P<to>[a-z]+)_(?P<source>[a-z]+)
void $name(__$to void* to, __$source const void* from, size_t size) {
    for (size_t i = 0; i < size; ++i) ((__$to char*)to)[i] = ((__$source const char*)from)[i];
}

//: memset_(?P<to>[a-z]+)
void $name(__$to void* to, int byte, size_t size) {
    for (size_t i = 0; i < size; ++i) ((__$to char*)to)[i] = byte;
}

//: st(wb|cg|cs|wt)_(?P<T>[a-z]+)_(?P<to>global)
void $name(__$to $T* address, $T value) { *address = value; }

//: (?P<u>u?)mul24_low
${u}int $name(${u}int a, ${u}int b) { return mul24(a << 8 >> 8, b << 8 >> 8); }

//: nanosleep
void nanosleep(uint nanoseconds) {}

//: atomic_(add|sub|xchg|min|max)_(?P<T>float|double)_(?P<space>global|local)
$T $name(volatile __$space $T* address, $T value) {
    union { $T real; $Bits bits; } old, next;
    do {
        old.real = *address;
        next.real = $next;
    } while ($swap((volatile __$space $Bits*)address, old.bits, next.bits) != old.bits);
    return old.real;
}

//: atomic_cmpxchg_(?P<T>float|double)_(?P<space>global|local)
$T $name(volatile __$space $T* address, $T expected, $T value) {
    return as_$T($swap((volatile __$space $Bits*)address, as_$Bits(expected), as_$Bits(value)));
}

//: atomic_cmpxchg_ushort_(?P<space>global|local)
// It swaps the word that holds the number, so the array's size must be a whole number of words.
ushort $name(__$space ushort* address, ushort expected, ushort value) {
    uint offset = (size_t)address & 2, shift = 8 * offset, old;
    volatile __$space uint* word = (volatile __$space uint*)((__$space char*)address - offset);
    do old = *word;
    while ((ushort)(old >> shift) == expected && atomic_cmpxchg(word, old, old ^ (uint)(expected ^ value) << shift) != old);
    return old >> shift;
}

//: atomic_wrap_up_uint_(?P<space>global|local)
uint $name(volatile __$space uint* address, uint limit) {
    uint old;
    do old = *address;
    while (atomic_cmpxchg(address, old, old >= limit ? 0 : old + 1) != old);
    return old;
}

//: atomic_wrap_down_uint_(?P<space>global|local)
uint $name(volatile __$space uint* address, uint limit) {
    uint old;
    do old = *address;
    while (atomic_cmpxchg(address, old, old == 0 || old > limit ? limit : old - 1) != old);
    return old;
}

//: local_rank
int local_rank(void) { return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0); }

//: local_count
int local_count(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

//: lane_id
//+ warpSize local_rank
uint lane_id(void) { return local_rank() % warpSize; }

//: lanemask_lt
//+ lane_id
ulong lanemask_lt(void) { return (1ul << lane_id()) - 1; }

//: exchange_(?P<T>[a-z]+)
//+ warpSize local_rank local_count
// The value of the work-item `step` places on. Every work-item of the group must call it.
$T $name(__local void* lanes, $T value, int step) {
    __local $T* values = lanes;
    int rank = local_rank();
    values[rank] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = rank + step < local_count() ? values[rank + step] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}

//: shuffle_(?P<T>u?int|u?long|float|double)
//+ exchange_$T
$T $name(${takes}$T value, int lane, int width) {
    return exchange_$T(${gives}value, (lane & (width - 1)) - local_rank() % width);
}

//: shuffle_up_(?P<T>u?int|u?long|float|double)
//+ exchange_$T
$T $name(${takes}$T value, uint delta, int width) {
    return exchange_$T(${gives}value, delta <= local_rank() % width ? -delta : 0);
}

//: shuffle_down_(?P<T>u?int|u?long|float|double)
//+ exchange_$T
$T $name(${takes}$T value, uint delta, int width) {
    return exchange_$T(${gives}value, delta < width - local_rank() % width ? delta : 0);
}

//: shuffle_xor_(?P<T>u?int|u?long|float|double)
//+ exchange_$T
$T $name(${takes}$T value, uint flip, int width) {
    int lane = local_rank() % warpSize;
    return exchange_$T(${gives}value, (lane ^ flip) < (lane & -width) + width ? (lane ^ flip) - lane : 0);
}

//: warp_match_any_(?P<T>u?int|u?long|float|double)
//+ warpSize local_rank local_count
uint $name(__local void* lanes, uint mask, $T value) {
    __local $T* values = lanes;
    int rank = local_rank(), first = rank - rank % warpSize;
    uint same = 0;
    values[rank] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int lane = 0; lane < warpSize && first + lane < local_count(); ++lane) same |= (uint)(values[first + lane] == value) << lane;
    barrier(CLK_LOCAL_MEM_FENCE);
    return same & mask;
}

//: warp_match_all_(?P<T>u?int|u?long|float|double)_(?P<space>[a-z]+)
//+ warp_match_any_$T warp_ballot
uint $name(${takes}uint mask, $T value, __$space int* same) {
    uint equal = warp_match_any_$T(${gives}mask, value), present = warp_ballot(${gives}mask, 1);
    if (same) *same = equal == present;
    return equal == present ? mask : 0;
}

//: warp_ballot
//+ warpSize local_rank local_count
// A bit for each work-item among this one's 32 that votes yes. Every work-item of the group must call it.
uint warp_ballot(__local void* lanes, uint mask, int vote) {
    __local uint* votes = lanes;
    int rank = local_rank(), first = rank - rank % warpSize;
    uint bits = 0;
    votes[rank] = vote != 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int lane = 0; lane < warpSize && first + lane < local_count(); ++lane) bits |= votes[first + lane] << lane;
    barrier(CLK_LOCAL_MEM_FENCE);
    return bits & mask;
}

//: warp_activemask
//+ warp_ballot
uint $name($takes_only) { return warp_ballot(${gives}~0u, 1); }

//: warp_any
//+ warp_ballot
int $name(${takes}uint mask, int vote) { return warp_ballot(${gives}mask, vote) != 0; }

//: warp_all
//+ warp_ballot
int $name(${takes}uint mask, int vote) { return warp_ballot(${gives}mask, !vote) == 0; }

//: warp_uni
//+ warp_any warp_all
int $name(${takes}uint mask, int vote) { return warp_any(${gives}mask, vote) == warp_all(${gives}mask, vote); }

//: warp_reduce_[a-z]+_(?P<T>u?int)
//+ warpSize local_rank local_count
$T $name(__local void* lanes, uint mask, $T value) {
    __local $T* values = lanes;
    int rank = local_rank(), first = rank - rank % warpSize;
    $T total = value;
    values[rank] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int lane = 0; lane < warpSize && first + lane < local_count(); ++lane) {
        $T next = values[first + lane];
        if (mask >> lane & 1 && first + lane != rank) total = $step;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return total;
}

//: group_count
//+ local_rank
// A barrier that also counts the work-items which vote yes.
int group_count(__local void* lanes, int vote) {
    volatile __local int* count = lanes;
    if (local_rank() == 0) *count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (vote) atomic_inc(count);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    int total = *count;
    barrier(CLK_LOCAL_MEM_FENCE);
    return total;
}

//: group_or
//+ group_count
int group_or(__local void* lanes, int vote) { return group_count(lanes, vote) != 0; }

//: group_and
//+ group_count
int group_and(__local void* lanes, int vote) { return group_count(lanes, !vote) == 0; }

//: ffs
int ffs(int x) { return 32 - clz(x & -(uint)x); }

//: ffsll
int ffsll(long x) { return 64 - clz(x & -(ulong)x); }

//: brev
uint brev(uint x) {
    x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
    x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
    x = (x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f);
    return as_uint(as_uchar4(x).wzyx);
}

//: brevll
//+ brev
ulong brevll(ulong x) { return upsample(brev(x), brev(x >> 32)); }

//: (?P<u>u?)sad
uint $name(${u}int a, ${u}int b, uint c) { return abs_diff(a, b) + c; }

//: byte_perm
uint byte_perm(uint low, uint high, uint selector) {
    uint result = 0;
    for (int i = 0; i < 4; ++i) result |= (upsample(high, low) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}

//: funnelshift_l
uint $name(uint low, uint high, uint shift) { return upsample(high, low) << (shift & 31) >> 32; }

//: funnelshift_r
uint $name(uint low, uint high, uint shift) { return upsample(high, low) >> (shift & 31); }

//: dp4a_(?P<u>u?)int
${u}int $name(${u}int a, ${u}int b, ${u}int c) {
    ${u}int4 products = convert_${u}int4(as_${u}char4(a)) * convert_${u}int4(as_${u}char4(b));
    return c + products.x + products.y + products.z + products.w;
}

//: double2hiint
int double2hiint(double x) { return as_long(x) >> 32; }

//: double2loint
int double2loint(double x) { return as_long(x); }

//: hiloint2double
double hiloint2double(int high, int low) { return as_double(upsample(high, (uint)low)); }

//: saturatef
float saturatef(float x) { return fmin(fmax(x, 0.0f), 1.0f); }

//: [fd](add|sub)_rn_(?P<T>float|double)
$T $name($T a, $T b) { return a + ${sign}b; }

//: [fd]mul_rn_(?P<T>float|double)
$T $name($T a, $T b) { volatile $T product = a * b; return product; }  // So it is never fused with a sum.

//: ([fd]div_rn|fdivide)_(?P<T>float|double)
$T $name($T a, $T b) { return a / b; }

//: [fd]rcp_rn_(?P<T>float|double)
$T $name($T a) { return 1 / a; }

//: rounded_(?P<T>float|double)
// From the nearest value and what it missed by, the value rounded up ('u'), down ('d') or toward zero ('z').
$T $name($T nearest, double error, bool was_finite, char mode) {
    if (was_finite && isinf(nearest)) error = -nearest;
    bool up = mode == 'u' || (mode == 'z' && nearest < 0), down = mode == 'd' || (mode == 'z' && nearest > 0);
    return (up && error > 0) || (down && error < 0) ? nextafter(nearest, ($T)(error * INFINITY)) : nearest;
}

//: sum_error
double sum_error(double a, double b) {
    double sum = a + b, part = sum - a;
    return (a - (sum - part)) + (b - part);
}

//: [fd](add|sub)_r(?P<mode>[udz])_(?P<T>float|double)
//+ rounded_$T sum_error
$T $name($T a, $T b) {
    $T term = ${sign}b, sum = '$mode' == 'd' ? -(-a - term) : a + term;  // An exact zero is negative when rounding down.
    return rounded_$T(sum, ((double)a + term - sum) + sum_error(a, term), isfinite(a) && isfinite(b), '$mode');
}

//: [fd]mul_r(?P<mode>[udz])_(?P<T>float|double)
//+ rounded_$T
$T $name($T a, $T b) {
    $T product = a * b;
    return rounded_$T(product, fma((double)a, (double)b, -(double)product), isfinite(a) && isfinite(b), '$mode');
}

//: [fd]div_r(?P<mode>[udz])_(?P<T>float|double)
//+ rounded_$T
$T $name($T a, $T b) {
    $T quotient = a / b;
    double error = fma(-(double)quotient, (double)b, (double)a);
    return rounded_$T(quotient, b < 0 ? -error : error, isfinite(a) && b != 0, '$mode');
}

//: fmaf_r(?P<mode>[udz])
//+ rounded_float sum_error
float $name(float a, float b, float c) {
    float result = fma(a, b, c);
    double product = (double)a * b;
    return rounded_float(result, (product + c - result) + sum_error(product, c), isfinite(product + c), '$mode');
}

//: l?l(?P<how>rint|round)(?P<suffix>f)_long
long $name(float x) { return convert_long_sat($how(x)); }

//: l?l(?P<how>rint|round)_long
long $name(double x) { return convert_long_sat($how(x)); }

//: sincos_(?P<T>float|double)_(?P<one>[a-z]+)_(?P<other>[a-z]+)
void $name($T x, __$one $T* sine, __$other $T* cosine) { *sine = sincos(x, cosine); }

//: sincospi_(?P<T>float|double)_(?P<one>[a-z]+)_(?P<other>[a-z]+)
void $name($T x, __$one $T* sine, __$other $T* cosine) { *sine = sinpi(x); *cosine = cospi(x); }

//: rcbrt_(?P<T>float|double)
$T $name($T x) { return 1 / cbrt(x); }

//: rhypot_(?P<T>float|double)
$T $name($T x, $T y) { return 1 / hypot(x, y); }

//: norm3d_(?P<T>float|double)
$T $name($T x, $T y, $T z) { return hypot(hypot(x, y), z); }

//: rnorm3d_(?P<T>float|double)
$T $name($T x, $T y, $T z) { return 1 / hypot(hypot(x, y), z); }

//: norm4d_(?P<T>float|double)
$T $name($T x, $T y, $T z, $T w) { return hypot(hypot(x, y), hypot(z, w)); }

//: normcdf_(?P<T>float|double)
$T $name($T x) { return erfc(-x * ($T)0.70710678118654752$f) / 2; }

//: erfcinv_(?P<T>float|double)
// Newton's method on the logarithm of erfc, which is concave, so that it converges from any start.
$T $name($T y) {
    $T tail = y > 1 ? 2 - y : y, x = sqrt(-log(tail));
    for (int i = 0; i < 12 && tail > 0; ++i) x += log(erfc(x) / tail) * erfc(x) * exp(x * x / 2) * exp(x * x / 2) * 0.88622692545275801$f;
    return y > 1 ? -x : x;
}

//: erfinv_(?P<T>float|double)
//+ erfcinv_$T
$T $name($T y) {
    $T x = erfcinv_$T(1 - fabs(y));
    for (int i = 0; i < 2 && fabs(y) < 0.5f; ++i) x -= (erf(x) - fabs(y)) * exp(x * x) * 0.88622692545275801$f;
    return copysign(x, y);
}

//: normcdfinv_(?P<T>float|double)
//+ erfcinv_$T
$T $name($T p) { return -1.4142135623730950$f * erfcinv_$T(2 * p); }

//: bitextract_u32
uint $name(uint bits, uint start, uint count) { return bits >> start & ((1u << count) - 1); }

//: bitextract_u64
ulong $name(ulong bits, uint start, uint count) { return bits >> start & ((1ul << count) - 1); }

//: erfcx_(?P<T>float|double)
$T $name(double x) {
    double sum = 1, term = 1;
    if (x < 20) return exp(x * x) * erfc(x);
    for (int k = 1; k < 12; ++k) sum += term *= -(2 * k - 1) / (2 * x * x);
    return sum / (x * 1.7724538509055160);
}

//: bessel_far
// Hankel's series, for x > 40 + n * n. It gives J, or a quarter turn later Y.
double bessel_far(int n, double x, double turn) {
    double sum = 0, term = 1;
    for (int k = 1; k < 30; ++k) {
        double phase = (n - k + 1.5) / 2 + turn;
        sum += term * (cos(x) * cospi(phase) + sin(x) * sinpi(phase));
        term *= (4.0 * n * n - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
    }
    return isinf(x) ? 0 : sum * sqrt(M_2_PI / x);
}

//: bessel_j
//+ bessel_far
// Bessel's integral by the trapezium rule, which is exact to rounding on a whole period.
double bessel_j(int n, double x) {
    if (!(fabs(x) <= 40.0 + (double)n * n)) return (x < 0 && n % 2 ? -1 : 1) * bessel_far(n, fabs(x), 0);
    int steps = 32 + 2 * (int)(fabs(x) + abs(n));
    double sum = 0;
    for (int i = 0; i < steps; ++i) sum += cos(2 * M_PI * n * i / steps - x * sinpi(2.0 * i / steps));
    return sum / steps;
}

//: bessel_y
//+ bessel_j
// Neumann's series for orders 0 and 1, then the recurrence.
double bessel_y(int n, double x) {
    if (x > 40.0 + (double)n * n) return bessel_far(n, x, 0.5);
    if (x == 0) return -INFINITY;
    double scale = log(x / 2) + 0.57721566490153286;
    double below = scale * bessel_j(0, x), y = (scale - 1) * bessel_j(1, x) - bessel_j(0, x) / x;
    for (int k = 1; k < 16 + x; ++k) {
        below -= (k % 2 ? -2.0 : 2.0) * bessel_j(2 * k, x) / k;
        y -= (k % 2 ? -1.0 : 1.0) * (2 * k + 1) * bessel_j(2 * k + 1, x) / (k * (k + 1));
    }
    for (int k = 1; k < n; ++k) {
        double next = 2 * k / x * y - below;
        below = y, y = next;
    }
    return (n ? y : below) * M_2_PI;
}

//: (?P<kind>[jy])(?P<n>[01])_(?P<T>float|double)
//+ bessel_$kind
$T $name($T x) { return bessel_$kind($n, x); }

//: yn_(?P<T>float|double)
//+ bessel_y
$T $name(int n, $T x) { return bessel_y(n, x); }

//: cyl_bessel_i(?P<n>[01])_(?P<T>float|double)
$T $name($T x) {
    double term = $n ? x / 2.0 : 1, sum = term;
    for (int k = 1; k < 30 + fmin(fabs(x), 800); ++k) sum += term *= (double)x * x / (4.0 * k * (k + $n));
    return sum;
}

//: bits128
typedef struct __attribute__((aligned(16))) { ulong low, high; } bits128;

//: bits128_from_ulong
//+ bits128
bits128 $name(ulong x) { return (bits128){x, 0}; }

//: bits128_from_long
//+ bits128
bits128 $name(long x) { return (bits128){x, x >> 63}; }

//: bits128_from_double
//+ bits128_negate
bits128 $name(double x) {
    ulong high = ldexp(fabs(x), -64);
    bits128 size = {fabs(x) - ldexp((double)high, 64), high};
    return x < 0 ? bits128_negate(size) : size;
}

//: bits128_low
//+ bits128
ulong $name(bits128 a) { return a.low; }

//: bits128_any
//+ bits128
bool $name(bits128 a) { return a.low | a.high; }

//: uint128_to_(?P<T>float|double)
//+ bits128_shift_left
$T $name(bits128 a) {
    if (!a.high) return a.low;
    bits128 top = bits128_shift_left(a, clz(a.high));
    return ldexp(($T)(top.high | (top.low != 0)), 64 - (int)clz(a.high));
}

//: int128_to_(?P<T>float|double)
//+ bits128_negate uint128_to_$T
$T $name(bits128 a) { return (long)a.high < 0 ? -uint128_to_$T(bits128_negate(a)) : uint128_to_$T(a); }

//: bits128_add
//+ bits128
bits128 $name(bits128 a, bits128 b) { return (bits128){a.low + b.low, a.high + b.high + (a.low + b.low < a.low)}; }

//: bits128_subtract
//+ bits128
bits128 $name(bits128 a, bits128 b) { return (bits128){a.low - b.low, a.high - b.high - (a.low < b.low)}; }

//: bits128_negate
//+ bits128
bits128 $name(bits128 a) { return (bits128){-a.low, -a.high - (a.low != 0)}; }

//: bits128_multiply
//+ bits128
bits128 $name(bits128 a, bits128 b) {
    return (bits128){a.low * b.low, mul_hi(a.low, b.low) + a.low * b.high + a.high * b.low};
}

//: bits128_invert
//+ bits128
bits128 $name(bits128 a) { return (bits128){~a.low, ~a.high}; }

//: bits128_and
//+ bits128
bits128 $name(bits128 a, bits128 b) { return (bits128){a.low & b.low, a.high & b.high}; }

//: bits128_or
//+ bits128
bits128 $name(bits128 a, bits128 b) { return (bits128){a.low | b.low, a.high | b.high}; }

//: bits128_xor
//+ bits128
bits128 $name(bits128 a, bits128 b) { return (bits128){a.low ^ b.low, a.high ^ b.high}; }

//: bits128_shift_left
//+ bits128
bits128 $name(bits128 a, uint n) {
    if (n >= 64) return (bits128){0, a.low << (n - 64)};
    return (bits128){a.low << n, a.high << n | a.low >> 1 >> (63 - n)};
}

//: (?P<u>u?)int128_shift_right
//+ bits128
bits128 $name(bits128 a, uint n) {
    if (n >= 64) return (bits128){(${u}long)a.high >> (n - 64), (${u}long)a.high >> 63 >> 1};
    return (bits128){a.low >> n | a.high << 1 << (63 - n), (${u}long)a.high >> n};
}

//: (?P<u>u?)int128_compare
//+ bits128
int $name(bits128 a, bits128 b) {
    if (a.high != b.high) return (${u}long)a.high < (${u}long)b.high ? -1 : 1;
    return (a.low > b.low) - (a.low < b.low);
}

//: uint128_long_division
//+ bits128_subtract bits128_shift_left uint128_compare
// Gives the quotient, and leaves the remainder in `rest`.
bits128 $name(bits128* rest, bits128 b) {
    bits128 quotient = {0, 0};
    for (int n = b.high ? clz(b.high) : 64 + clz(b.low); n >= 0; --n) {
        bits128 part = bits128_shift_left(b, n);
        quotient = bits128_shift_left(quotient, 1);
        if (uint128_compare(*rest, part) >= 0) {
            *rest = bits128_subtract(*rest, part);
            quotient.low |= 1;
        }
    }
    return quotient;
}

//: uint128_divide
//+ uint128_long_division
bits128 $name(bits128 a, bits128 b) { return uint128_long_division(&a, b); }

//: uint128_modulo
//+ uint128_long_division
bits128 $name(bits128 a, bits128 b) { uint128_long_division(&a, b); return a; }

//: int128_signed_as
//+ bits128_negate
bits128 $name(bits128 a, long sign) { return sign < 0 ? bits128_negate(a) : a; }

//: int128_divide
//+ int128_signed_as uint128_divide
bits128 $name(bits128 a, bits128 b) {
    return int128_signed_as(uint128_divide(int128_signed_as(a, a.high), int128_signed_as(b, b.high)), a.high ^ b.high);
}

//: int128_modulo
//+ int128_signed_as uint128_modulo
bits128 $name(bits128 a, bits128 b) {
    return int128_signed_as(uint128_modulo(int128_signed_as(a, a.high), int128_signed_as(b, b.high)), a.high);
}
