// The primitives as NVIDIA's and AMD's own instructions. This is for assembly that is read, and never run.
#pragma once

#ifdef __device__
#define __NBGPU_REAL __device__ inline __attribute__((always_inline))
#else
#define __NBGPU_REAL static inline __attribute__((always_inline))
#endif

#if __NBGPU_HARDWARE == 32
#define __NBGPU_thread_index(axis) __nvvm_read_ptx_sreg_tid_##axis()
#define __NBGPU_block_index(axis) __nvvm_read_ptx_sreg_ctaid_##axis()
#define __NBGPU_block_size(axis) __nvvm_read_ptx_sreg_ntid_##axis()
#define __NBGPU_grid_size(axis) __nvvm_read_ptx_sreg_nctaid_##axis()
#define __nbgpu_lane ((unsigned)__nvvm_read_ptx_sreg_laneid())
#define __NBGPU_ACTIVE __nvvm_activemask()
#define __NBGPU_READ_LANE(mask, value, lane) __nvvm_shfl_sync_idx_i32(mask, value, lane, 31)
#define __NBGPU_VOTE(mask, vote) __nvvm_vote_ballot_sync(mask, vote)
#define __NBGPU_BARRIER __asm__ volatile("bar.sync 0;" ::: "memory")
#define __NBGPU_COUNT(vote) __nvvm_bar0_popc(vote)
#define __NBGPU_SLEEP __asm__ volatile("nanosleep.u32 0;")
#else
#define __NBGPU_thread_index(axis) __builtin_amdgcn_workitem_id_##axis()
#define __NBGPU_block_index(axis) __builtin_amdgcn_workgroup_id_##axis()
#define __NBGPU_block_size(axis) __builtin_amdgcn_workgroup_size_##axis()
#define __NBGPU_grid_size(axis) (__builtin_amdgcn_grid_size_##axis() / __NBGPU_block_size(axis))
#define __nbgpu_lane __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0))
#define __NBGPU_ACTIVE __builtin_amdgcn_read_exec()
#define __NBGPU_READ_LANE(mask, value, lane) __builtin_amdgcn_ds_bpermute(4 * (lane), value)
#if __NBGPU_WARP_SIZE == 32
#define __NBGPU_VOTE(mask, vote) (__builtin_amdgcn_ballot_w32(vote) & (mask))
#else
#define __NBGPU_VOTE(mask, vote) (__builtin_amdgcn_ballot_w64(vote) & (mask))
#endif
#define __NBGPU_BARRIER \
    (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), \
     __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#define __NBGPU_COUNT(vote) count_in_block(vote)
#define __NBGPU_SLEEP __builtin_amdgcn_s_sleep(1)
#endif

typedef unsigned __nbgpu_xyz __attribute__((ext_vector_type(3)));
#define __NBGPU_XYZ(name) ((__nbgpu_xyz){(unsigned)name(x), (unsigned)name(y), (unsigned)name(z)})
#define __nbgpu_thread_index __NBGPU_XYZ(__NBGPU_thread_index)
#define __nbgpu_block_index __NBGPU_XYZ(__NBGPU_block_index)
#define __nbgpu_block_size __NBGPU_XYZ(__NBGPU_block_size)
#define __nbgpu_grid_size __NBGPU_XYZ(__NBGPU_grid_size)
#define __nbgpu_missing_threads ((__nbgpu_xyz)0)
#define __NBGPU_SPANS(axis) (__NBGPU_grid_size(axis) * __NBGPU_block_size(axis) > 1)
#define __nbgpu_dimensions (__NBGPU_SPANS(z) ? 3 : __NBGPU_SPANS(y) ? 2 : 1)

#ifdef __device__
#define __NBGPU_REGISTERS(name) \
    struct __nbgpu_##name##_t { \
        __declspec(property(get = get_x)) unsigned x; \
        __declspec(property(get = get_y)) unsigned y; \
        __declspec(property(get = get_z)) unsigned z; \
        static __NBGPU_REAL unsigned get_x() { return __NBGPU_##name(x); } \
        static __NBGPU_REAL unsigned get_y() { return __NBGPU_##name(y); } \
        static __NBGPU_REAL unsigned get_z() { return __NBGPU_##name(z); } \
        template <class T, class = decltype(T().z)> __NBGPU_REAL operator T() const { return {x, y, z}; } \
    };
__NBGPU_REGISTERS(thread_index)
__NBGPU_REGISTERS(block_index)
__NBGPU_REGISTERS(block_size)
__NBGPU_REGISTERS(grid_size)
#endif

// What takes more than an instruction stays a call, under these names.
__NBGPU_PRIMITIVE int count_in_block(int vote);
__NBGPU_PRIMITIVE unsigned long combine_in_warp(int operation, unsigned long mask, unsigned long value);
__NBGPU_PRIMITIVE unsigned long __nbgpu_tile_barrier(unsigned, unsigned long, unsigned) __asm__("exchange_in_tile");
__NBGPU_PRIMITIVE void __nbgpu_grid_barrier(void) __asm__("sync_grid");
__NBGPU_PRIMITIVE unsigned long __nbgpu_is_cooperative(void) __asm__("is_cooperative");
__NBGPU_PRIMITIVE void __nbgpu_launch(unsigned long, void *, const void *) __asm__("launch_kernel");
__NBGPU_PRIMITIVE int __nbgpu_swap_error(int) __asm__("swap_last_error");

__NBGPU_REAL unsigned long __nbgpu_barrier(int vote) {
    unsigned long threads = __nbgpu_block_size.x * __nbgpu_block_size.y * __nbgpu_block_size.z;
    if (!__builtin_constant_p(vote)) return threads << 32 | (unsigned)__NBGPU_COUNT(vote);
    __NBGPU_BARRIER;
    return threads << 32 | (vote ? threads : 0);
}

__NBGPU_REAL unsigned long __nbgpu_masked(int operation, unsigned long mask, unsigned long value, int lane) {
    if (operation == __NBGPU_BALLOT) return __NBGPU_VOTE(mask, value != 0);
    if (operation != __NBGPU_SHUFFLE) return combine_in_warp(operation, mask, value);
    unsigned long high = value >> 32;
    if (!__builtin_constant_p(high)) high = __NBGPU_READ_LANE(mask, high, lane);
    return high << 32 | (unsigned)__NBGPU_READ_LANE(mask, value, lane);
}

__NBGPU_REAL unsigned long __nbgpu_converged(int operation, unsigned long value, int lane) {
    return __nbgpu_masked(operation, __NBGPU_ACTIVE, value, lane);
}

__NBGPU_REAL void __nbgpu_pause(void) { __NBGPU_SLEEP; }
__NBGPU_REAL void __nbgpu_tell(int what, unsigned long value) {}
__NBGPU_REAL unsigned long __nbgpu_clock(void) { return __builtin_readcyclecounter(); }
__NBGPU_REAL __attribute__((noreturn)) void __nbgpu_assertion_failed(const char *) { __builtin_trap(); }
__NBGPU_PRIMITIVE void *__nbgpu_malloc(unsigned long size);
__NBGPU_PRIMITIVE void __nbgpu_free(void *pointer);
