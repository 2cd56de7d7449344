// CUDA, as nvcc presents it for the architecture that clang is given.
#pragma once
#pragma clang system_header

#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define __CUDA_RUNTIME_H__
#define __DRIVER_TYPES_H__
#define CUDART_VERSION 12000
#define CUDA_VERSION 12000
#define CUDART_CB

#ifdef __NBGPU_HOST_PASS
// nvcc's pass over host code skips the kernels' bodies, and clang's reads them. `#ifdef` does not see this.
enum { __CUDA_ARCH__ = __CUDA_ARCH_LIST__ };
#endif

// A statement that marks device code as needing an architecture, as in `__NBGPU_NEEDS(80, "`cp.async`");`.
// frontends/cuda/needs.py takes the calls out again.
#if defined __NBGPU_HOST_PASS || defined __NBGPU_HARDWARE
#define __NBGPU_NEEDS(level, what) ((void)0)
#else
extern "C" __attribute__((device)) void __nbgpu_needs(int level, const char *what) noexcept;
#define __NBGPU_NEEDS(level, what) __nbgpu_needs(level, what)
#endif

#define __NBGPU_VECTOR(name, T, count, alignment, ...) struct __align__(alignment) name { T __VA_ARGS__; };
#include <nbgpu/prelude.h>
#if !defined __NBGPU_HARDWARE || __NBGPU_HARDWARE == 32
#include <nbgpu/address_spaces.h>
#endif

__NBGPU_SCOPED_ATOMICS

// On 64 lanes CUDA behaves as its HIP port would: ballots are wide, and the full mask is all of them.
namespace __nbgpu {
#if __NBGPU_WARP_SIZE == 64
using lane_mask = unsigned long long;
#else
using lane_mask = unsigned;
#endif
template <class M> __NBGPU_DEVICE_FN masked lanes(M mask) {
    if constexpr (sizeof(M) == 8) return {(lane_mask)mask};
    else return {(unsigned)mask == ~0u ? ~(lane_mask)0 : (unsigned)mask};
}
}
__NBGPU_SYNC_FUNCTIONS
__NBGPU_DEVICE_FN void __syncwarp() { __syncwarp(~0u); }

#define _API(name) cuda##name
#define _EITHER(cuda, hip) cuda
#include <nbgpu/runtime_api.h>
#undef _API
#undef _EITHER
#define cudaStreamDefault 0
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)
