// Barriers in shared memory, through CUDA's C functions.
#pragma once
#pragma clang system_header

#include <nbgpu/asynchronous.h>

typedef unsigned long __mbarrier_t;
typedef unsigned long __mbarrier_token_t;

#define _ON(function, ...) __nbgpu::mbarrier::function((__nbgpu::mbarrier::state *)barrier, __VA_ARGS__)
__NBGPU_FN unsigned __mbarrier_maximum_count() { return (1 << 20) - 1; }
__NBGPU_DEVICE_FN void __mbarrier_init(__mbarrier_t *barrier, unsigned count) { _ON(start, count); }
__NBGPU_DEVICE_FN void __mbarrier_inval(__mbarrier_t *) {}
__NBGPU_DEVICE_FN __mbarrier_token_t __mbarrier_arrive(__mbarrier_t *barrier) { return _ON(arrive, 1, 0); }
__NBGPU_DEVICE_FN __mbarrier_token_t __mbarrier_arrive_and_drop(__mbarrier_t *barrier) { return _ON(arrive, 1, 1); }
__NBGPU_DEVICE_FN unsigned __mbarrier_token_pending_count(__mbarrier_token_t token) { return __nbgpu::mbarrier::pending(token); }
__NBGPU_DEVICE_FN bool __mbarrier_test_wait(__mbarrier_t *barrier, __mbarrier_token_t token) { return _ON(has_ended, token >> 63); }
__NBGPU_DEVICE_FN bool __mbarrier_test_wait_parity(__mbarrier_t *barrier, bool parity) { return _ON(has_ended, parity); }
__NBGPU_DEVICE_FN bool __mbarrier_try_wait(__mbarrier_t *barrier, __mbarrier_token_t token, unsigned) { return _ON(has_ended, token >> 63); }
__NBGPU_DEVICE_FN bool __mbarrier_try_wait_parity(__mbarrier_t *barrier, bool parity, unsigned) { return _ON(has_ended, parity); }
#undef _ON
