// What the C++ for inline PTX uses, where CUDA has no intrinsic.
#pragma once

extern "C" __device__ unsigned __nbgpu_carry;
__device__ unsigned long __nbgpu_dynamic_size() __asm__("nbgpu.dynamic_size");

namespace __nbgpu::ptx {

// A launch gives dynamic shared memory only to a kernel that names it.
extern __shared__ char dynamic_shared[];
__NBGPU_DEVICE_FN unsigned dynamic_size() {
    char *named = dynamic_shared;
    return __nbgpu_dynamic_size();
}

template <class T, int Count> using vector = T __attribute__((ext_vector_type(Count)));

// `bar.sync` or `bar.arrive` among `count` threads. Shared memory starts as all ones, so each word is kept inverted:
// the arrivals so far, and above 16 bits how often the barrier has opened.
__NBGPU_DEVICE_FN void named_barrier(unsigned number, unsigned count, bool waits) {
    __shared__ unsigned named_barriers[16];
    unsigned *word = named_barriers + number;
    __threadfence_block();
    __nbgpu_tell(__NBGPU_OWN_STATE, true);
    unsigned turn = ~update(word, [=](unsigned old) { return ~((~old & 0xffff) + 1 >= count ? (~old | 0xffff) + 1 : ~old + 1); });
    while (waits && ~__atomic_load_n(word, __ATOMIC_ACQUIRE) >> 16 == turn >> 16) __nbgpu_pause();
    __nbgpu_tell(__NBGPU_OWN_STATE, false);
}

}  // namespace __nbgpu::ptx
