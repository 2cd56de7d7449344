// The parts of the C library that need no #include, and their versions for the device.
#pragma once

// libc++ wraps these headers slowly, and with overloads that clash with the device's: mark them as read.
#define _LIBCPP_STDIO_H
#define _LIBCPP_STDLIB_H
#define _LIBCPP_STRING_H
#ifdef __NBGPU_HOST_PASS  // A program's host code runs on the machine's own C library.
#include <limits.h>
#include <stdint.h>
#include <generic-glibc/stdio.h>
#include <generic-glibc/stdlib.h>
#include <generic-glibc/string.h>
#include <time.h>
#else
#include <generic-musl/limits.h>
#include <generic-musl/stdint.h>
#include <generic-musl/stdio.h>
#include <generic-musl/stdlib.h>
#include <generic-musl/string.h>
#include <generic-musl/time.h>
#endif
#include <assert.h>

typedef long ptrdiff_t;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

extern "C" __device__ int printf(const char *format, ...) __attribute__((format(printf, 1, 2)));

[[noreturn]] static __NBGPU_DEVICE_FN void __assert_fail(const char *condition, const char *, int, const char *) {
    __nbgpu_assertion_failed(condition);
}
static __NBGPU_DEVICE_FN void *malloc(size_t size) { return __nbgpu_malloc(size); }
static __NBGPU_DEVICE_FN void free(void *pointer) { __nbgpu_free(pointer); }
static __NBGPU_DEVICE_FN void *memcpy(void *to, const void *from, size_t size) {
    return __builtin_memmove(to, from, size);
}
static __NBGPU_DEVICE_FN void *memset(void *to, int byte, size_t size) { return __builtin_memset(to, byte, size); }
static __NBGPU_DEVICE_FN clock_t clock() { return __nbgpu_clock(); }
__NBGPU_DEVICE_FN long long clock64() { return __nbgpu_clock(); }

__NBGPU_DEVICE_FN void *operator new(size_t size) { return __nbgpu_malloc(size); }
__NBGPU_DEVICE_FN void *operator new[](size_t size) { return __nbgpu_malloc(size); }
__NBGPU_DEVICE_FN void *operator new(size_t, void *place) noexcept { return place; }
__NBGPU_DEVICE_FN void *operator new[](size_t, void *place) noexcept { return place; }
__NBGPU_DEVICE_FN void operator delete(void *, void *) noexcept {}
__NBGPU_DEVICE_FN void operator delete[](void *, void *) noexcept {}
__NBGPU_DEVICE_FN void operator delete(void *pointer) noexcept { __nbgpu_free(pointer); }
__NBGPU_DEVICE_FN void operator delete[](void *pointer) noexcept { __nbgpu_free(pointer); }
__NBGPU_DEVICE_FN void operator delete(void *pointer, size_t) noexcept { __nbgpu_free(pointer); }
__NBGPU_DEVICE_FN void operator delete[](void *pointer, size_t) noexcept { __nbgpu_free(pointer); }
