// Atomics and fences. Every scope is served by the strongest: one memory, sequentially consistent.
#pragma once

namespace __nbgpu {
// Replaces *address by change(old value), and gives the old value.
template <class T, class F> __NBGPU_DEVICE_FN T update(T *address, F change) {
    T old, next;
    __atomic_load(address, &old, __ATOMIC_RELAXED);
    do next = change(old);
    while (!__atomic_compare_exchange(address, &old, &next, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    return old;
}
}

#define __NBGPU_ATOMIC(T, name, builtin) \
    __NBGPU_DEVICE_FN T name(T *address, T value) { return builtin(address, value, __ATOMIC_SEQ_CST); }
#define __NBGPU_ATOMIC_CAS(T) \
    __NBGPU_DEVICE_FN T atomicCAS(T *address, T expected, T value) { \
        __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
        return expected; \
    }
#define __NBGPU_ATOMIC_ORDERED(T) \
    __NBGPU_ATOMIC(T, atomicMin, __atomic_fetch_min) __NBGPU_ATOMIC(T, atomicMax, __atomic_fetch_max)
#define __NBGPU_ATOMIC_BITWISE(T) \
    __NBGPU_ATOMIC(T, atomicAnd, __atomic_fetch_and) __NBGPU_ATOMIC(T, atomicOr, __atomic_fetch_or) \
    __NBGPU_ATOMIC(T, atomicXor, __atomic_fetch_xor)
#define __NBGPU_ATOMIC_INTEGER(T) \
    __NBGPU_ATOMIC(T, atomicAdd, __atomic_fetch_add) __NBGPU_ATOMIC(T, atomicExch, __atomic_exchange_n) \
    __NBGPU_ATOMIC_CAS(T) __NBGPU_ATOMIC_ORDERED(T) __NBGPU_ATOMIC_BITWISE(T)

__NBGPU_ATOMIC_INTEGER(int)
__NBGPU_ATOMIC_INTEGER(unsigned)
__NBGPU_ATOMIC_INTEGER(unsigned long long)
__NBGPU_ATOMIC_ORDERED(long long)
__NBGPU_ATOMIC_BITWISE(long long)
__NBGPU_ATOMIC_CAS(unsigned short)
__NBGPU_ATOMIC(int, atomicSub, __atomic_fetch_sub)
__NBGPU_ATOMIC(unsigned, atomicSub, __atomic_fetch_sub)
__NBGPU_ATOMIC(float, atomicAdd, __atomic_fetch_add)

// A template, so that the many sources which still define this one themselves do not clash with it.
template <class = void> __NBGPU_ATOMIC(double, atomicAdd, __atomic_fetch_add)

__NBGPU_DEVICE_FN float atomicExch(float *address, float value) {
    return __builtin_bit_cast(float, atomicExch((int *)address, __builtin_bit_cast(int, value)));
}
__NBGPU_DEVICE_FN unsigned atomicInc(unsigned *address, unsigned limit) {
    return __nbgpu::update(address, [=](unsigned old) { return old >= limit ? 0 : old + 1; });
}
__NBGPU_DEVICE_FN unsigned atomicDec(unsigned *address, unsigned limit) {
    return __nbgpu::update(address, [=](unsigned old) { return old == 0 || old > limit ? limit : old - 1; });
}

#define __NBGPU_SCOPED(name) \
    template <class T, class... A> __NBGPU_DEVICE_FN T name##_block(T *address, A... a) { \
        return name(address, a...); \
    } \
    template <class T, class... A> __NBGPU_DEVICE_FN T name##_system(T *address, A... a) { return name(address, a...); }

__NBGPU_DEVICE_FN void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
__NBGPU_DEVICE_FN void __threadfence_block() { __threadfence(); }
__NBGPU_DEVICE_FN void __threadfence_system() { __threadfence(); }

// The dialect expands this after adding its own overloads, which the templates must see.
#define __NBGPU_SCOPED_ATOMICS \
    __NBGPU_SCOPED(atomicAdd) __NBGPU_SCOPED(atomicSub) __NBGPU_SCOPED(atomicExch) __NBGPU_SCOPED(atomicCAS) \
    __NBGPU_SCOPED(atomicMin) __NBGPU_SCOPED(atomicMax) __NBGPU_SCOPED(atomicInc) __NBGPU_SCOPED(atomicDec) \
    __NBGPU_SCOPED(atomicAnd) __NBGPU_SCOPED(atomicOr) __NBGPU_SCOPED(atomicXor)
