// The runtime API as device code has it in CUDA 12. It is read only for a source with a launch in device code.
//
// A kernel that is launched here starts when its parent's grid has ended, and runs to its own end before the next one.
// That is an order which every stream and event allows, so they have nothing to do.
#pragma once
#pragma clang system_header

#define cudaStreamTailLaunch ((cudaStream_t)3)
#define cudaStreamFireAndForget ((cudaStream_t)4)

namespace __nbgpu {
__NBGPU_DEVICE_FN cudaError_t failed(cudaError_t error) {
    __nbgpu_swap_error(error);
    return error;
}
}

// clang spells <<<...>>> with these two.
extern "C" __NBGPU_DEVICE_FN void *cudaGetParameterBuffer(size_t alignment, size_t size) {
    void *parameters = __nbgpu_malloc(size);
    if (!parameters) __nbgpu_assertion_failed("the heap has room for a launch's arguments");
    __builtin_memset(parameters, 0, size);
    return parameters;
}
extern "C" __NBGPU_DEVICE_FN cudaError_t cudaLaunchDevice(void *kernel, void *parameters, dim3 grid, dim3 block,
                                                          unsigned shared = 0, cudaStream_t stream = 0) {
    const unsigned long request[] = {grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, (unsigned long)stream};
    __threadfence();  // The child sees what this thread has written so far.
    __nbgpu_launch((unsigned long)kernel, parameters, request);
    bool fits = grid.x - 1 < INT_MAX && grid.y - 1 < 65535 && grid.z - 1 < 65535 && block.x - 1 < 1024 &&
                block.y - 1 < 1024 && block.z - 1 < 64 && block.x * block.y * block.z <= 1024;
    return fits ? cudaSuccess : __nbgpu::failed(cudaErrorInvalidConfiguration);
}

__NBGPU_DEVICE_FN cudaError_t cudaGetLastError() { return (cudaError_t)__nbgpu_swap_error(cudaSuccess); }
__NBGPU_DEVICE_FN cudaError_t cudaPeekAtLastError() { return __nbgpu::failed(cudaGetLastError()); }

// Device code can meet only these two errors.
__NBGPU_DEVICE_FN const char *cudaGetErrorName(cudaError_t error) {
    if (error == cudaErrorMemoryAllocation) return "cudaErrorMemoryAllocation";
    return error == cudaErrorInvalidConfiguration ? "cudaErrorInvalidConfiguration" : error ? "cudaErrorUnknown" : "cudaSuccess";
}
__NBGPU_DEVICE_FN const char *cudaGetErrorString(cudaError_t error) {
    if (error == cudaErrorMemoryAllocation) return "out of memory";
    return error == cudaErrorInvalidConfiguration ? "invalid configuration argument" : error ? "unknown error" : "no error";
}

__NBGPU_DEVICE_FN cudaError_t cudaDeviceSynchronize() {
    __NBGPU_REFUSE("since CUDA 12 a kernel cannot wait for the kernels that it launches",
                   "put what follows in a kernel of its own, and launch that with `<<<grid, block, 0, "
                   "cudaStreamTailLaunch>>>`, which runs it after the others; if nothing follows, drop this call");
    return cudaSuccess;
}

#define _NOTHING(name, ...) __NBGPU_DEVICE_FN cudaError_t name(__VA_ARGS__) { return cudaSuccess; }
#define _GIVES(name, type, value, ...) \
    __NBGPU_DEVICE_FN cudaError_t name(type *result, ##__VA_ARGS__) { return *result = (type)value, cudaSuccess; }
_GIVES(cudaGetDevice, int, 0)
_GIVES(cudaGetDeviceCount, int, 1)
_GIVES(cudaRuntimeGetVersion, int, CUDART_VERSION)
_GIVES(cudaStreamCreateWithFlags, cudaStream_t, 256, unsigned)
_GIVES(cudaEventCreateWithFlags, cudaEvent_t, 256, unsigned)
_NOTHING(cudaStreamDestroy, cudaStream_t)
_NOTHING(cudaStreamWaitEvent, cudaStream_t, cudaEvent_t, unsigned = 0)
_NOTHING(cudaEventRecord, cudaEvent_t, cudaStream_t = 0)
_NOTHING(cudaEventRecordWithFlags, cudaEvent_t, cudaStream_t = 0, unsigned = 0)
_NOTHING(cudaEventDestroy, cudaEvent_t)
#undef _GIVES
#undef _NOTHING

template <class T> __NBGPU_DEVICE_FN cudaError_t cudaMalloc(T **result, size_t size) {
    return (*result = (T *)__nbgpu_malloc(size)) ? cudaSuccess : __nbgpu::failed(cudaErrorMemoryAllocation);
}
__NBGPU_DEVICE_FN cudaError_t cudaFree(void *pointer) { return __nbgpu_free(pointer), cudaSuccess; }

// These take their turn among the launches, so they are kernels. As templates, they exist only where they are used.
namespace __nbgpu {
template <class Byte> __global__ void cudaMemcpyAsync(Byte *dst, const Byte *src, size_t count) {
    __builtin_memmove(dst, src, count);
}
template <class Byte> __global__ void cudaMemsetAsync(Byte *devPtr, int value, size_t count) {
    __builtin_memset(devPtr, value, count);
}
}
template <class Byte = char>
__NBGPU_DEVICE_FN cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t count, cudaMemcpyKind, cudaStream_t stream = 0) {
#ifndef __NBGPU_HOST_PASS
    __nbgpu::cudaMemcpyAsync<<<1, 1, 0, stream>>>((Byte *)to, (const Byte *)from, count);
#endif
    return cudaSuccess;
}
template <class Byte = char>
__NBGPU_DEVICE_FN cudaError_t cudaMemsetAsync(void *to, int value, size_t count, cudaStream_t stream = 0) {
#ifndef __NBGPU_HOST_PASS
    __nbgpu::cudaMemsetAsync<<<1, 1, 0, stream>>>((Byte *)to, value, count);
#endif
    return cudaSuccess;
}
