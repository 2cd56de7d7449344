// The work-group and sub-group functions: what collectives.h stands on, over the engine's primitives.

#define __shared__ static __attribute__((address_space(3), loader_uninitialized))
#define group_slots __nbgpu_unwatched_slots
#define memcpy __builtin_memcpy

constexpr int warpSize = __NBGPU_WARP_SIZE;
constexpr ulong every_lane = ~0ul >> (64 - warpSize);

inline uint enqueued_items() { return __nbgpu_block_size[0] * __nbgpu_block_size[1] * __nbgpu_block_size[2]; }
inline bool is_item(ulong x, ulong y, ulong z) {
    return __nbgpu_thread_index[0] == x && __nbgpu_thread_index[1] == y && __nbgpu_thread_index[2] == z;
}
inline uint get_sub_group_local_id() { return __nbgpu_lane; }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline int __popcll(ulong bits) { return __builtin_popcountl(bits); }
inline int __ffsll(ulong bits) { return __builtin_ctzg(bits, -1) + 1; }
inline int __clzll(ulong bits) { return __builtin_clzg(bits, 64); }
inline uint4 make_uint4(uint x, uint y, uint z, uint w) { return {x, y, z, w}; }
inline void __syncthreads() { __nbgpu_barrier(0); }
inline int __syncthreads_or(int vote) { return (uint)__nbgpu_barrier(vote != 0) != 0; }
inline int __syncthreads_and(int vote) { return !__syncthreads_or(!vote); }

template <bool Whole> ulong among_lanes(int operation, ulong value, int lane) {
    if constexpr (Whole) return __nbgpu_masked(operation, every_lane, value, lane);
    else return __nbgpu_converged(operation, value, lane);
}
template <bool Whole> uint word_of_lane(uint word, uint lane) { return among_lanes<Whole>(__NBGPU_SHUFFLE, word, lane); }
template <bool Whole> ulong lanes_with(int vote) { return among_lanes<Whole>(__NBGPU_BALLOT, vote != 0, 0); }

inline void sub_group_barrier(uint, int scope = memory_scope_sub_group) {
    if (scope > memory_scope_work_item && scope != memory_scope_sub_group) __atomic_thread_fence(__ATOMIC_SEQ_CST);
    __nbgpu_masked(__NBGPU_BALLOT, every_lane, 0, 0);
}

#include "collectives.h"
