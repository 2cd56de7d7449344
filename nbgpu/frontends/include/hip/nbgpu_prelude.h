// HIP, as ROCm 7 presents it. clang reads it in CUDA mode, which has the same rules.
#pragma once
#pragma clang system_header

#undef __CUDA__
#undef __CUDA_ARCH__
#undef __NVPTX__
#define __HIP__ 1
#define __HIPCC__ 1
#ifndef __NBGPU_HOST_PASS
#define __HIP_DEVICE_COMPILE__ 1
#endif
#define __HIP_PLATFORM_AMD__ 1
#define __AMDGCN_WAVEFRONT_SIZE __NBGPU_WARP_SIZE
#define __AMDGCN_WAVEFRONT_SIZE__ __NBGPU_WARP_SIZE
#define HIP_VERSION_MAJOR 7
#define HIP_VERSION_MINOR 0
#define HIP_VERSION 70000000
#if defined __NBGPU_gfx90a && !defined __NBGPU_HOST_PASS
#define __gfx90a__ 1
#define __GFX9__ 1
#define __amdgcn_processor__ "gfx90a"
#elif defined __NBGPU_gfx1100 && !defined __NBGPU_HOST_PASS
#define __gfx1100__ 1
#define __GFX11__ 1
#define __amdgcn_processor__ "gfx1100"
#endif
#define __NBGPU_NEEDS(level, what) ((void)0)  // The levels are NVIDIA's.

#include "nbgpu_vectors.h"
#define __NBGPU_VECTOR(name, T, count, ...) using name = HIP_vector_type<T, count>;
#include <nbgpu/prelude.h>

#include "../hip_indices.h"
#define HIP_DYNAMIC_SHARED(T, name) extern __shared__ T name[];
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(name) name
#define hipLaunchKernelGGL(kernel, grid, block, shared, stream, ...) kernel<<<(grid), (block), (shared), (stream)>>>(__VA_ARGS__)

[[noreturn]] static __NBGPU_DEVICE_FN void abort() { __trap(); }
__NBGPU_DEVICE_FN long long wall_clock64() { return clock64(); }

// HIP has more atomics than CUDA. Templates, so that a source's own version of one wins.
__NBGPU_ATOMIC_INTEGER(unsigned long)
#define __NBGPU_ATOMIC_REAL(T, Bits) \
    template <class = void> __NBGPU_ATOMIC(T, atomicSub, __atomic_fetch_sub) \
    template <class = void> __NBGPU_ATOMIC(T, atomicMin, __atomic_fetch_min) \
    template <class = void> __NBGPU_ATOMIC(T, atomicMax, __atomic_fetch_max) \
    __NBGPU_ATOMIC(T, unsafeAtomicAdd, __atomic_fetch_add) __NBGPU_ATOMIC(T, safeAtomicAdd, __atomic_fetch_add) \
    __NBGPU_ATOMIC(T, unsafeAtomicMin, __atomic_fetch_min) __NBGPU_ATOMIC(T, unsafeAtomicMax, __atomic_fetch_max) \
    __NBGPU_DEVICE_FN T atomicCAS(T *address, T expected, T value) { \
        return __builtin_bit_cast(T, atomicCAS((Bits *)address, __builtin_bit_cast(Bits, expected), __builtin_bit_cast(Bits, value))); \
    }
__NBGPU_ATOMIC_REAL(float, unsigned)
__NBGPU_ATOMIC_REAL(double, unsigned long)
__NBGPU_ATOMIC(unsigned long, atomicSub, __atomic_fetch_sub)
__NBGPU_ATOMIC(unsigned long long, atomicSub, __atomic_fetch_sub)
__NBGPU_DEVICE_FN double atomicExch(double *address, double value) {
    return __longlong_as_double(atomicExch((unsigned long *)address, __double_as_longlong(value)));
}
__NBGPU_SCOPED_ATOMICS

namespace __nbgpu {
using lane_mask = unsigned long long;
template <class M> __NBGPU_DEVICE_FN masked lanes(M mask) {
    static_assert(__is_integral(M) && sizeof(M) == 8, "in HIP the mask must be a 64-bit integer, even on 32 lanes");
    return {(unsigned long)mask};
}
}
__NBGPU_SYNC_FUNCTIONS

#define __NBGPU_MASKLESS_SHUFFLE(kind) \
    template <class T> __NBGPU_DEVICE_FN __nbgpu::shuffle_result<T> __shfl##kind(T value, int from, int width = warpSize) { \
        return __nbgpu::shuffle(__nbgpu::converged{}, value, __nbgpu::lane##kind(from, width)); \
    }
__NBGPU_MASKLESS_SHUFFLE() __NBGPU_MASKLESS_SHUFFLE(_up) __NBGPU_MASKLESS_SHUFFLE(_down) __NBGPU_MASKLESS_SHUFFLE(_xor)
__NBGPU_DEVICE_FN unsigned long long __ballot(int vote) { return __nbgpu_converged(__NBGPU_BALLOT, vote, 0); }
__NBGPU_DEVICE_FN unsigned long long __ballot64(int vote) { return __ballot(vote); }
__NBGPU_DEVICE_FN int __any(int vote) { return __ballot(vote) != 0; }
__NBGPU_DEVICE_FN int __all(int vote) { return __ballot(!vote) == 0; }
__NBGPU_DEVICE_FN void __syncwarp() { __ballot(0); }
template <class T> __NBGPU_DEVICE_FN unsigned long long __match_any(T value) {
    return __nbgpu_converged(__NBGPU_MATCH, __nbgpu::bits(value), 0);
}
template <class T> __NBGPU_DEVICE_FN unsigned long long __match_all(T value, int *same) {
    return __match_all_sync(__activemask(), value, same);
}
__NBGPU_DEVICE_FN unsigned long long __bitextract_u64(unsigned long long bits, unsigned start, unsigned count) {
    return bits >> (start & 63) & ((1ull << (count & 63)) - 1);
}
__NBGPU_DEVICE_FN unsigned __bitextract_u32(unsigned bits, unsigned start, unsigned count) {
    return __bitextract_u64(bits, start & 31, count & 31);
}
__NBGPU_DEVICE_FN unsigned __lane_id() { return __nbgpu_lane; }
__NBGPU_DEVICE_FN unsigned long long __lanemask_eq() { return 1ull << __nbgpu_lane; }
__NBGPU_DEVICE_FN unsigned long long __lanemask_lt() { return __lanemask_eq() - 1; }
__NBGPU_DEVICE_FN unsigned long long __lanemask_gt() { return ~1ull << __nbgpu_lane; }

// The built-ins of AMD's compiler that portable kernels most often reach for.
#define __HIP_MEMORY_SCOPE_SINGLETHREAD 1
#define __HIP_MEMORY_SCOPE_WAVEFRONT 2
#define __HIP_MEMORY_SCOPE_WORKGROUP 3
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5
#define __builtin_amdgcn_s_barrier() __syncthreads()
#define __builtin_amdgcn_wave_barrier() __syncwarp()
#define __builtin_amdgcn_fence(...) __threadfence()
#define __builtin_amdgcn_wavefrontsize() warpSize
#define __builtin_amdgcn_readlane(value, lane) __shfl(value, lane)
#define __builtin_amdgcn_readfirstlane(value) __shfl(value, __ffsll(__activemask()) - 1)

#define _API(name) hip##name
#define _EITHER(cuda, hip) hip
#include <nbgpu/runtime_api.h>
#undef _API
#undef _EITHER
#define hipStreamDefault 0
#define hipStreamLegacy ((hipStream_t)1)
#define hipStreamPerThread ((hipStream_t)2)
constexpr hipError_t hipErrorMemoryAllocation = hipErrorOutOfMemory,
    hipErrorInvalidResourceHandle = hipErrorInvalidHandle;
constexpr int hipHostMallocDefault = 0, hipHostMallocPortable = 1, hipHostMallocMapped = 2,
    hipHostMallocWriteCombined = 4, hipHostMallocCoherent = 1 << 30, hipHostMallocNonCoherent = 1 << 31;
