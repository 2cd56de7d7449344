// In a kernel, an algorithm with `thrust::device` runs in the calling thread. Thrust keeps the host's branch under
// `if (false)` so that its kernels are instantiated, and clang, unlike nvcc, refuses that unless it is marked.
#pragma once
#pragma clang system_header

#include_next <thrust/system/cuda/detail/cdp_dispatch.h>

#ifdef __CUDA_ARCH__
namespace __nbgpu {
struct any_result { template <class... T> any_result(T &&...) {} };
}
#undef THRUST_CDP_DISPATCH
#define THRUST_CDP_DISPATCH(parallel, sequential) \
    (void)[&] __host__() -> __nbgpu::any_result { NV_IF_TARGET(NV_ANY_TARGET, parallel); }; \
    NV_IF_TARGET(NV_ANY_TARGET, sequential)
#endif
