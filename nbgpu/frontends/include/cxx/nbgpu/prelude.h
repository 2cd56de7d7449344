// What nvcc and hipcc give a source before its first line, as far as the two agree.
#pragma once
#pragma clang system_header

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#ifdef __NBGPU_HOST_PASS
// With no lines in a kernel's stand-in on the host, a failed launch is reported where it is written.
#define __global__ __attribute__((global, nodebug))
// The section tells a program's runtime which variables to keep in step with the device.
#define __managed__ __attribute__((device, section("nbgpu_managed")))
#else
// `used` keeps a static kernel that no host code launches.
#define __global__ __attribute__((global, used))
#define __managed__ __attribute__((device))
#endif
#define __grid_constant__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#if defined __NBGPU_HARDWARE && __NBGPU_HARDWARE == 64
#define __launch_bounds__(...) __attribute__((amdgpu_flat_work_group_size(1, __nbgpu_first(__VA_ARGS__))))
__host__ __device__ constexpr unsigned __nbgpu_first(unsigned threads, unsigned = 0, unsigned = 0) { return threads; }
#else
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#endif
#define __maxnreg__(count)

// Without debug information, a fault inside one of our functions is reported at the line that called it.
#define __NBGPU_FN __host__ __device__ inline __attribute__((nodebug))
#define __NBGPU_DEVICE_FN __device__ inline __attribute__((nodebug))
#define __NBGPU_LIBC extern "C" __host__ __device__
#define __NBGPU_PRIMITIVE extern "C" __device__
#define __NBGPU_BUILTIN extern "C" __device__ const

#include <primitives.h>

#include "libc.h"
#include "math.h"
#include "vector_types.h"

#ifdef __NBGPU_HARDWARE
extern __device__ const __nbgpu_thread_index_t threadIdx;
extern __device__ const __nbgpu_block_index_t blockIdx;
extern __device__ const __nbgpu_block_size_t blockDim;
extern __device__ const __nbgpu_grid_size_t gridDim;
unsigned __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = 0);
#else
extern __device__ const uint3 threadIdx __asm__("__nbgpu_thread_index");
extern __device__ const uint3 blockIdx __asm__("__nbgpu_block_index");
extern __device__ const dim3 blockDim __asm__("__nbgpu_block_size");
extern __device__ const dim3 gridDim __asm__("__nbgpu_grid_size");
#endif
constexpr int warpSize = __NBGPU_WARP_SIZE;

#include "atomics.h"
#include "intrinsics.h"
#include "warp.h"
