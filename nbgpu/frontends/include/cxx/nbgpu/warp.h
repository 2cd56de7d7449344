// Barriers, and the warp operations from which each dialect makes its own.
#pragma once

#define __syncthreads __nbgpu_syncthreads  // The name itself is one of clang's own functions.
__NBGPU_DEVICE_FN void __syncthreads() { __nbgpu_barrier(0); }
__NBGPU_DEVICE_FN int __syncthreads_count(int vote) { return (unsigned)__nbgpu_barrier(vote); }
__NBGPU_DEVICE_FN int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
__NBGPU_DEVICE_FN int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }

namespace __nbgpu {

// Who takes part in a warp operation: the lanes in a mask, or those that happen to be active.
struct masked {
    unsigned long mask;
    __NBGPU_DEVICE_FN unsigned long operator()(int operation, unsigned long value, int lane = 0) const {
        return __nbgpu_masked(operation, mask, value, lane);
    }
};
struct converged {
    __NBGPU_DEVICE_FN unsigned long operator()(int operation, unsigned long value, int lane = 0) const {
        return __nbgpu_converged(operation, value, lane);
    }
};

template <class Lanes, class T> __NBGPU_DEVICE_FN T shuffle(Lanes lanes, T value, int lane) {
    unsigned long words[(sizeof(T) + 7) / 8] = {};
    __builtin_memcpy(words, &value, sizeof(T));
    if constexpr (sizeof(T) <= 8) words[0] = lanes(__NBGPU_SHUFFLE, words[0], lane);
    else for (unsigned long &word : words) word = lanes(__NBGPU_SHUFFLE, word, lane);
    __builtin_memcpy((void *)&value, words, sizeof(T));
    return value;
}

template <class T> __NBGPU_DEVICE_FN unsigned long bits(T value) {
    unsigned long word = 0;
    __builtin_memcpy(&word, &value, sizeof(T));
    return word;
}

// The lane that each kind of shuffle reads, in a warp split into segments of `width` lanes.
__NBGPU_DEVICE_FN int lane(int index, int width) { return (__nbgpu_lane & -width) + (index & (width - 1)); }
__NBGPU_DEVICE_FN int lane_up(unsigned delta, int width) {
    return delta > (__nbgpu_lane & (width - 1)) ? __nbgpu_lane : __nbgpu_lane - delta;
}
__NBGPU_DEVICE_FN int lane_down(unsigned delta, int width) {
    return delta >= width - (__nbgpu_lane & (width - 1)) ? __nbgpu_lane : __nbgpu_lane + delta;
}
__NBGPU_DEVICE_FN int lane_xor(unsigned flip, int width) {
    return (__nbgpu_lane ^ flip) >= (__nbgpu_lane & -width) + width ? __nbgpu_lane : __nbgpu_lane ^ flip;
}

// The vendors shuffle numbers, and half types through overloads; small integers are promoted.
template <class T> struct shuffled { using type = T; };
#define __NBGPU_PROMOTED(T) template <> struct shuffled<T> { using type = int; };
__NBGPU_PROMOTED(bool) __NBGPU_PROMOTED(char) __NBGPU_PROMOTED(signed char) __NBGPU_PROMOTED(unsigned char)
__NBGPU_PROMOTED(short) __NBGPU_PROMOTED(unsigned short)
#undef __NBGPU_PROMOTED
template <class T, class = void> constexpr bool can_shuffle = numbers<T>;
template <class T> constexpr bool can_shuffle<T, typename T::__can_shuffle> = true;
template <class T> using shuffle_result = when<can_shuffle<T>, typename shuffled<T>::type>;

}  // namespace __nbgpu

// The `_sync` functions. The dialect defines __nbgpu::lane_mask, a result's type, and __nbgpu::lanes(mask).
#define __NBGPU_SHUFFLE_SYNC(kind) \
    template <class M, class T> \
    __NBGPU_DEVICE_FN __nbgpu::shuffle_result<T> __shfl##kind##_sync(M mask, T value, int from, \
                                                                     int width = warpSize) { \
        return __nbgpu::shuffle(__nbgpu::lanes(mask), value, __nbgpu::lane##kind(from, width)); \
    }
#define __NBGPU_REDUCE_SYNC(name, operation) \
    template <class M, class T> __NBGPU_DEVICE_FN auto __reduce_##name##_sync(M mask, T value) \
        -> __nbgpu::when<__is_integral(T) && sizeof(T) <= 4, decltype(+value)> { \
        __NBGPU_NEEDS(80, "`__reduce_" #name "_sync`"); \
        return __nbgpu::lanes(mask)(operation, (long)value); \
    }
#define __NBGPU_SYNC_FUNCTIONS \
    __NBGPU_SHUFFLE_SYNC() __NBGPU_SHUFFLE_SYNC(_up) __NBGPU_SHUFFLE_SYNC(_down) __NBGPU_SHUFFLE_SYNC(_xor) \
    __NBGPU_REDUCE_SYNC(add, __NBGPU_ADD) __NBGPU_REDUCE_SYNC(min, __NBGPU_MIN) __NBGPU_REDUCE_SYNC(max, __NBGPU_MAX) \
    __NBGPU_REDUCE_SYNC(and, __NBGPU_AND) __NBGPU_REDUCE_SYNC(or, __NBGPU_OR) __NBGPU_REDUCE_SYNC(xor, __NBGPU_XOR) \
    __NBGPU_DEVICE_FN __nbgpu::lane_mask __activemask() { return __nbgpu_converged(__NBGPU_BALLOT, 1, 0); } \
    template <class M> __NBGPU_DEVICE_FN void __syncwarp(M mask) { __nbgpu::lanes(mask)(__NBGPU_BALLOT, 0); } \
    template <class M> __NBGPU_DEVICE_FN __nbgpu::lane_mask __ballot_sync(M mask, int vote) { \
        return __nbgpu::lanes(mask)(__NBGPU_BALLOT, vote); \
    } \
    template <class M> __NBGPU_DEVICE_FN int __any_sync(M mask, int vote) { return __ballot_sync(mask, vote) != 0; } \
    template <class M> __NBGPU_DEVICE_FN int __all_sync(M mask, int vote) { return __ballot_sync(mask, !vote) == 0; } \
    template <class M> __NBGPU_DEVICE_FN int __uni_sync(M mask, int vote) { \
        return __any_sync(mask, vote) == __all_sync(mask, vote); \
    } \
    template <class M, class T> __NBGPU_DEVICE_FN __nbgpu::lane_mask __match_any_sync(M mask, T value) { \
        return __nbgpu::lanes(mask)(__NBGPU_MATCH, __nbgpu::bits(value)); \
    } \
    template <class M, class T> __NBGPU_DEVICE_FN __nbgpu::lane_mask __match_all_sync(M mask, T value, int *same) { \
        *same = __match_any_sync(mask, value) == __ballot_sync(mask, 1); \
        return *same ? __nbgpu::lanes(mask).mask : 0; \
    }
