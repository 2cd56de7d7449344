// Read before a HIP source by hipRTC, which has no C library, and less of HIP than hipcc has.
#pragma clang system_header

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#define __DEFINED_int64_t
#define __DEFINED_uint64_t
#define __DEFINED_size_t
#define __DEFINED_clock_t
#include <generic-musl/float.h>
#include <generic-musl/limits.h>
#include <generic-musl/stdint.h>

#ifndef assert
#define assert(condition) ((condition) ? (void)0 : __assert_fail(#condition, __FILE__, __LINE__, __func__))
#endif

#ifndef INFINITY
#define INFINITY __builtin_huge_valf()
#endif
#ifndef NAN
#define NAN __builtin_nanf("")
#endif
#ifndef __grid_constant__
#define __grid_constant__
#endif
#ifndef __builtin_align__
#define __builtin_align__(bytes) __attribute__((aligned(bytes)))
#endif
#define __nbgpu_bfloat16 __hip_bfloat16
#define __nbgpu_fp8_e4m3 __hip_fp8_e4m3
#define __nbgpu_fp8_e5m2 __hip_fp8_e5m2
#define __nbgpu_fp8_e4m3_fnuz __hip_fp8_e4m3_fnuz
#define __nbgpu_fp8_e5m2_fnuz __hip_fp8_e5m2_fnuz

#ifndef hipThreadIdx_x
#include "../hip_indices.h"
#endif

#ifndef HIP_KERNEL_NAME
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#endif

#ifndef __CLANG_CUDA_WRAPPERS_NEW
#define __CLANG_CUDA_WRAPPERS_NEW
__device__ inline void *operator new(size_t size) { return malloc(size); }
__device__ inline void *operator new[](size_t size) { return malloc(size); }
__device__ inline void *operator new(size_t, void *place) noexcept { return place; }
__device__ inline void operator delete(void *pointer) noexcept { free(pointer); }
__device__ inline void operator delete[](void *pointer) noexcept { free(pointer); }
__device__ inline void operator delete(void *pointer, size_t) noexcept { free(pointer); }
__device__ inline void operator delete[](void *pointer, size_t) noexcept { free(pointer); }
#endif

// ROCm 7 brought this. It is a template, so that ROCm's own wins wherever it has one.
template <class = void> __device__ inline void __syncwarp(unsigned long long = 0) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
