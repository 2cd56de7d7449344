// What OpenCL C has and CUDA and HIP lack. library.py describes the format.
// A function's section is called NAME_KIND<TYPE>. $T is the type, $U its unsigned twin, and $f the suffix for float.

//: struct_(?P<vector>\w+)
struct __align__($size) $vector { $T $fields; };
__device__ inline $vector make_$vector($parameters) { return {$fields}; }

//: as_type
// The same bits as another type.
template <class To, class From> __device__ inline To as_type(From value) {
    To result;
    memcpy(&result, &value, sizeof(result));
    return result;
}

//: get_(global|local|group|enqueued_local)_(id|size|offset)|get_num_groups
__device__ inline size_t $name(unsigned axis) {
    return axis == 0 ? $on_x : axis == 1 ? $on_y : axis == 2 ? $on_z : $beyond;
}

//: get_work_dim
__device__ inline unsigned get_work_dim() { return gridDim.z * blockDim.z > 1 ? 3 : gridDim.y * blockDim.y > 1 ? 2 : 1; }

//: event_t|cl_mem_fence_flags
typedef int $name;

//: group_copy
// All threads of the block share the work.
template <class T> __device__ inline int group_copy(T* to, size_t to_step, const T* from, size_t from_step, size_t count) {
    size_t rank = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    for (size_t i = rank; i < count; i += blockDim.x * blockDim.y * blockDim.z) to[i * to_step] = from[i * from_step];
    return 0;
}

//: async_work_group_copy
//+ group_copy
template <class T> __device__ inline int $name(T* to, const T* from, size_t count, int) { return group_copy(to, 1, from, 1, count); }

//: (?P<way>gather|scatter)_copy
//+ group_copy
template <class T> __device__ inline int $name(T* to, const T* from, size_t count, size_t stride, int) {
    return group_copy(to, $to_step, from, $from_step, count);
}

//: wait_group_events
__device__ inline void wait_group_events(int, int*) { __syncthreads(); }

//: prefetch
__device__ inline void prefetch(const void*, size_t) {}

//: atom_(?P<operation>add|sub)<u?long>
__device__ inline $T atom_$operation(volatile $T* address, $T value) { return atomicAdd((unsigned long long*)address, ${sign}value); }

//: atom_(?P<operation>inc|dec)<u?long>
__device__ inline $T atom_$operation(volatile $T* address) { return atomicAdd((unsigned long long*)address, ${sign}1ull); }

//: atom_(?P<operation>xchg|and|or|xor)<u?long>
__device__ inline $T atom_$operation(volatile $T* address, $T value) { return $function((unsigned long long*)address, value); }

//: atom_(?P<operation>min|max)<u?long>
__device__ inline $T atom_$operation(volatile $T* address, $T value) { return $function(($T*)address, value); }

//: atom_cmpxchg<u?long>
__device__ inline $T atom_cmpxchg(volatile $T* address, $T expected, $T value) {
    return atomicCAS((unsigned long long*)address, expected, value);
}

//: narrowed
// The float next to x: upward ('u'), downward ('d') or toward zero ('z').
__device__ inline float narrowed(double x, char mode) {
    float nearest = (float)x;
    bool up = mode == 'u' || (mode == 'z' && x < 0);
    return (up ? nearest < x : nearest > x) ? nextafterf(nearest, __int_as_float(up ? 0x7f800000 : 0xff800000)) : nearest;
}

//: asinpi_real<\w+>
__device__ inline $T asinpi($T x) { return asin$f(x) / 3.141592653589793$f; }

//: acospi_real<\w+>
__device__ inline $T acospi($T x) { return acos$f(x) / 3.141592653589793$f; }

//: atanpi_real<\w+>
__device__ inline $T atanpi($T x) { return atan$f(x) / 3.141592653589793$f; }

//: atan2pi_real<\w+>
__device__ inline $T atan2pi($T y, $T x) { return atan2$f(y, x) / 3.141592653589793$f; }

//: tanpi_real<\w+>
__device__ inline $T tanpi($T x) { return sinpi$f(x) / cospi$f(x); }

//: recip_real<\w+>
__device__ inline $T recip($T x) { return 1 / x; }

//: powr_real<\w+>
// Unlike pow, it is exp(y * log(x)) also where that has no value.
__device__ inline $T powr($T x, $T y) {
    $T exponent = y * log$f(x);
    return exponent != exponent ? exponent : pow$f(fabs$f(x), y);
}

//: scaled_side<\w+>
// One element of a vector, over the largest. Beside an infinite one, all that are finite count as zero.
__device__ inline $T scaled_side($T x, $T most) { return isinf(x) ? copysign$f(($T)1, x) : most == 0 ? x : x / most; }

//: rootn_real<\w+>
__device__ inline $T rootn($T x, int n) { return x < 0 && n % 2 ? -pow$f(-x, ($T)1 / n) : pow$f(x, ($T)1 / n); }

//: maxmag_real<\w+>
__device__ inline $T maxmag($T x, $T y) {
    return fabs$f(x) > fabs$f(y) ? x : fabs$f(y) > fabs$f(x) ? y : fmax$f(x, y);
}

//: minmag_real<\w+>
__device__ inline $T minmag($T x, $T y) {
    return fabs$f(x) < fabs$f(y) ? x : fabs$f(y) < fabs$f(x) ? y : fmin$f(x, y);
}

//: clamp_real<\w+>
__device__ inline $T clamp($T x, $T low, $T high) { return fmin$f(fmax$f(x, low), high); }

//: mix_real<\w+>
__device__ inline $T mix($T x, $T y, $T a) { return x + (y - x) * a; }

//: step_real<\w+>
__device__ inline $T step($T edge, $T x) { return x < edge ? 0 : 1; }

//: smoothstep_real<\w+>
__device__ inline $T smoothstep($T low, $T high, $T x) {
    $T t = fmin$f(fmax$f((x - low) / (high - low), 0.0$f), 1.0$f);
    return t * t * (3 - 2 * t);
}

//: sign_real<\w+>
__device__ inline $T sign($T x) { return x > 0 ? 1 : x < 0 ? -1 : x == x ? x : 0; }

//: degrees_real<\w+>
__device__ inline $T degrees($T x) { return x * 57.29577951308232$f; }

//: radians_real<\w+>
__device__ inline $T radians($T x) { return x * 0.017453292519943295$f; }

//: sincos_real<\w+>
__device__ inline $T sincos($T x, $T* cosine) { *cosine = cos$f(x); return sin$f(x); }

//: fract_real<\w+>
__device__ inline $T fract($T x, $T* whole) {
    *whole = floor$f(x); return fmin$f(x - *whole, nextafter$f(1.0$f, 0.0$f));
}

//: isordered_real<\w+>
__device__ inline int isordered($T x, $T y) { return x == x && y == y; }

//: bitselect_any<(?P<type>\w+)>
//+ as_type
__device__ inline $T bitselect($T a, $T b, $T c) {
    return as_type<$T>(($U)((as_type<$U>(a) & ~as_type<$U>(c)) | (as_type<$U>(b) & as_type<$U>(c))));
}

//: select_any<\w+>
__device__ inline $T select($T a, $T b, $Last c) { return c ? b : a; }

//: abs_integer<\w+>
__device__ inline $U magnitude($T x) { return x < 0 ? -($U)x : x; }

//: abs_diff_integer<\w+>
__device__ inline $U abs_diff($T a, $T b) { return a > b ? ($U)a - b : ($U)b - a; }

//: clamp_integer<\w+>
__device__ inline $T clamp($T x, $T low, $T high) { return x < low ? low : x > high ? high : x; }

//: hadd_integer<\w+>
__device__ inline $T hadd($T a, $T b) { return (a >> 1) + (b >> 1) + (a & b & 1); }

//: rhadd_integer<\w+>
__device__ inline $T rhadd($T a, $T b) { return (a >> 1) + (b >> 1) + ((a | b) & 1); }

//: add_sat_integer<\w+>
__device__ inline $T add_sat($T a, $T b) {
    return b > 0 ? (a > $most - b ? $most : a + b) : a < $least - b ? $least : a + b;
}

//: sub_sat_integer<\w+>
__device__ inline $T sub_sat($T a, $T b) {
    return b > 0 ? (a < $least + b ? $least : a - b) : a > $most + b ? $most : a - b;
}

//: clz_integer<\w+>
__device__ inline $T clz($T x) { return __clzll(($U)x) - (64 - $bits); }

//: ctz_integer<\w+>
__device__ inline $T ctz($T x) { return x ? __ffsll((unsigned long long)x) - 1 : $bits; }

//: popcount_integer<\w+>
__device__ inline $T popcount($T x) { return __popcll(($U)x); }

//: rotate_integer<\w+>
__device__ inline $T rotate($T x, $T n) { return ($U)x << (n & ($bits - 1)) | ($U)x >> (-n & ($bits - 1)); }

//: upsample_integer<\w+>
__device__ inline $R upsample($T high, $U low) { return ($R)((unsigned long long)high << $bits | low); }

//: mad24_integer<\w+>
__device__ inline $T mad24($T a, $T b, $T c) { return __${u}mul24(a, b) + c; }

//: mul_hi_wide_integer<\w+>
__device__ inline $T mul_hi($T a, $T b) { return __${u}mul64hi(a, b); }

//: mul_hi_integer<\w+>
__device__ inline $T mul_hi($T a, $T b) { return (long long)a * b >> $bits; }

//: mad_hi_wide_integer<\w+>
__device__ inline $T mad_hi($T a, $T b, $T c) { return ($U)__${u}mul64hi(a, b) + c; }

//: mad_hi_integer<\w+>
__device__ inline $T mad_hi($T a, $T b, $T c) { return (($U)((unsigned long long)a * b >> $bits)) + c; }

//: mad_sat_wide_unsigned<\w+>
__device__ inline $T mad_sat($T a, $T b, $T c) { return __umul64hi(a, b) || a * b + c < c ? $most : a * b + c; }

//: mad_sat_wide_signed<\w+>
__device__ inline $T mad_sat($T a, $T b, $T c) {
    $U low = ($U)a * b + c;
    $T high = __mul64hi(a, b) + (low < ($U)c) - (c < 0);
    return high == ($T)low >> 63 ? ($T)low : high < 0 ? $least : $most;
}

//: mad_sat_unsigned<\w+>
__device__ inline $T mad_sat($T a, $T b, $T c) {
    return min((unsigned long long)a * b + c, (unsigned long long)$most);
}

//: mad_sat_signed<\w+>
__device__ inline $T mad_sat($T a, $T b, $T c) {
    return max(min((long long)a * b + c, (long long)$most), (long long)$least);
}

//: CLK_LOCAL_MEM_FENCE
#define $name 1

//: CLK_GLOBAL_MEM_FENCE
#define $name 2

//: CLK_IMAGE_MEM_FENCE
#define $name 4

//: constant_(?P<macro>\w+)
#ifndef $macro
#define $macro $value
#endif

//: place_in_group
__device__ inline unsigned place_in_group() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

//: (group|enqueued)_items
__device__ inline unsigned $name() { return blockDim.x * blockDim.y * blockDim.z; }

//: is_item
__device__ inline bool is_item(size_t x, size_t y, size_t z) { return threadIdx.x == x && threadIdx.y == y && threadIdx.z == z; }

//: get_local_linear_id
//+ place_in_group
__device__ inline size_t get_local_linear_id() { return place_in_group(); }

//: get_global_linear_id
__device__ inline size_t get_global_linear_id() {
    size_t y = (size_t)blockIdx.y * blockDim.y + threadIdx.y, z = (size_t)blockIdx.z * blockDim.z + threadIdx.z;
    return ((z * gridDim.y * blockDim.y + y) * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
}

//: get_sub_group_local_id
//+ place_in_group
__device__ inline unsigned get_sub_group_local_id() { return place_in_group() % warpSize; }

//: word_of_lane
template <bool Whole> __device__ inline unsigned word_of_lane(unsigned word, unsigned lane) { return __shfl${lanes}word, lane); }

//: lanes_with
template <bool Whole> __device__ inline unsigned long long lanes_with(int vote) { return __ballot${lanes}vote); }

//: memory_order
enum memory_order { memory_order_relaxed, memory_order_acquire = 2, memory_order_release, memory_order_acq_rel, memory_order_seq_cst };

//: memory_scope
enum memory_scope {
    memory_scope_work_item, memory_scope_work_group, memory_scope_device, memory_scope_all_svm_devices,
    memory_scope_all_devices = memory_scope_all_svm_devices, memory_scope_sub_group
};

//: ATOMIC_VAR_INIT
#define ATOMIC_VAR_INIT(value) (value)

//: ATOMIC_FLAG_INIT
#define ATOMIC_FLAG_INIT 0

//: fence_within
//+ memory_scope
__device__ inline void fence_within(memory_scope scope) {
    if (scope == memory_scope_all_devices) __threadfence_system();
    else if (scope == memory_scope_device) __threadfence();
    else if (scope != memory_scope_work_item) __threadfence_block();
}

//: atomic_work_item_fence
//+ memory_order fence_within
__device__ inline void $name(int, memory_order order, memory_scope scope) { if (order != memory_order_relaxed) fence_within(scope); }

//: work_group_barrier
//+ fence_within
__device__ inline void work_group_barrier(int, memory_scope scope) { fence_within(scope); __syncthreads(); }

//: sub_group_barrier
//+ fence_within
__device__ inline void sub_group_barrier(int, memory_scope scope = memory_scope_sub_group) { fence_within(scope); __syncwarp(); }

//: fences_around
//+ memory_order fence_within
// An atomic is relaxed here, and fences give it its order.
struct fences_around {
    memory_order order;
    memory_scope scope;
    __device__ void before() const { if (order >= memory_order_release) fence_within(scope); }
    __device__ void after() const { if (order != memory_order_relaxed && order != memory_order_release) fence_within(scope); }
};

//: (?P<function>atomic_(fetch_\w+|exchange|store|load|flag_\w+))<\w+>
//+ fences_around
__device__ inline $T $function(volatile $T* address${operand}, memory_order order = memory_order_seq_cst,
        memory_scope scope = memory_scope_device) {
    fences_around fences = {order, scope};
    fences.before();
    $work
    fences.after();
    return old;
}

//: atomic_compare_exchange<\w+>
//+ fences_around as_type
__device__ inline bool atomic_compare_exchange(volatile $T* address, $T* expected, $T value, memory_order order = memory_order_seq_cst,
        memory_order = memory_order_seq_cst, memory_scope scope = memory_scope_device) {
    fences_around fences = {order, scope};
    fences.before();
    $U wanted = as_type<$U>(*expected), found = atomicCAS(($U*)address, wanted, as_type<$U>(value));
    fences.after();
    if (found != wanted) *expected = as_type<$T>(found);
    return found == wanted;
}

//: atomic_init<\w+>
__device__ inline void atomic_init(volatile $T* address, $T value) { *($T*)address = value; }

//: to_(global|local|private)
template <class T> __device__ inline T* $name(T* pointer) { return $test(pointer) ? pointer : nullptr; }

//: get_fence
__device__ inline int get_fence(const void* pointer) { return __isShared(pointer) ? 1 : 2; }
