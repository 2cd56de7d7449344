// CUDA 11.0's class for asynchronous copies. Its successor, cuda::pipeline, is libcu++'s.
#pragma once
#pragma clang system_header

#include <cuda_pipeline_primitives.h>

namespace nvcuda::experimental {

class pipeline {
    unsigned long committed = 0;

  public:
    pipeline() = default;
    pipeline(const pipeline &) = delete;
    __NBGPU_DEVICE_FN unsigned long commit() { return __pipeline_commit(), committed++; }
    __NBGPU_DEVICE_FN void commit_and_wait() { commit(), wait_prior<0>(); }
    __NBGPU_DEVICE_FN void wait(unsigned long batch) { __pipeline_wait_prior(committed > batch ? committed - batch : 0); }
    template <unsigned Groups> __NBGPU_DEVICE_FN void wait_prior() { __pipeline_wait_prior(Groups); }
};

template <class T> __NBGPU_DEVICE_FN void memcpy_async(T &to, const T &from, pipeline &) {
    constexpr bool is_whole = sizeof(T) == alignof(T) && (sizeof(T) == 4 || sizeof(T) == 8 || sizeof(T) == 16);
    if constexpr (is_whole) __pipeline_memcpy_async(&to, &from, sizeof(T));
    else to = from;
}

}  // namespace nvcuda::experimental
