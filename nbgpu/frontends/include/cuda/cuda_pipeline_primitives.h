// One thread's asynchronous copies, through CUDA's C functions. On sm_75 a GPU makes them at once, but the checker
// holds them to the rules of every later one.
#pragma once
#pragma clang system_header

#include <cuda_awbarrier_primitives.h>

__NBGPU_DEVICE_FN void __pipeline_memcpy_async(void *to, const void *from, unsigned long size, unsigned long zeros = 0) {
    if (size == 16) __nbgpu::copy_async<16>(to, from, size - zeros);
    else if (size == 8) __nbgpu::copy_async<8>(to, from, size - zeros);
    else if (size == 4) __nbgpu::copy_async<4>(to, from, size - zeros);
    else __nbgpu_assertion_failed("size == 4 || size == 8 || size == 16");
}
__NBGPU_DEVICE_FN void __pipeline_commit() { __nbgpu::commit_copies(); }
__NBGPU_DEVICE_FN void __pipeline_wait_prior(unsigned long groups) { __nbgpu::await_copies(groups < 8 ? groups : 8); }
__NBGPU_DEVICE_FN void __pipeline_arrive_on(__mbarrier_t *barrier) {
    __nbgpu::mbarrier::tie_copies((__nbgpu::mbarrier::state *)barrier, 0);
}
