// Kernels, streams and events.
#pragma once

// clang spells <<<...>>> with these, in HIP too. The kernel's pass may ask for the older one.
extern "C" {
int cudaConfigureCall(dim3, dim3, size_t = 0, _API(Stream_t) = 0);
unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, _API(Stream_t) = 0);
_API(Error_t) cudaLaunchKernel(const void *, dim3, dim3, void **, size_t = 0, _API(Stream_t) = 0);
}
#define _LAUNCH dim3 grid, dim3 block, void **arguments, size_t shared = 0, _STREAM = 0
#ifdef __HIP__
_DEFINE(LaunchKernel, (const void *kernel, _LAUNCH),
    return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);)
#endif
_CALL(LaunchCooperativeKernel, (const void *kernel, _LAUNCH),
      kernel, arguments, shared, stream, grid.x, grid.y, grid.z, block.x, block.y, block.z)
_TYPED(LaunchKernel, (T *kernel, _LAUNCH), (const void *)kernel, grid, block, arguments, shared, stream)
_TYPED(LaunchCooperativeKernel, (T *kernel, _LAUNCH), (const void *)kernel, grid, block, arguments, shared, stream)
#undef _LAUNCH

// Launches run one after another here, so of the attributes only these two change what a kernel may do.
_DEFINE(LaunchKernelExC, (const _API(LaunchConfig_t) *how, const void *kernel, void **arguments),
    bool cooperative = false;
    for (auto *attribute = how->attrs; attribute < how->attrs + how->numAttrs; ++attribute) {
        auto cluster = attribute->val.clusterDim;
        if (attribute->id == _API(LaunchAttributeClusterDimension) && cluster.x * cluster.y * cluster.z > 1)
            return __nbgpu::call("LaunchKernelEx");
        if (attribute->id == _API(LaunchAttributeCooperative)) cooperative = attribute->val.cooperative;
    }
    auto [grid, block, shared, stream, attributes, count] = *how;
    return cooperative ? _API(LaunchCooperativeKernel)(kernel, grid, block, arguments, shared, stream)
                       : cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);)
template <class... P, class... A>
__attribute__((nodebug)) _API(Error_t) _API(LaunchKernelEx)(const _API(LaunchConfig_t) *how, void (*kernel)(P...), A &&...given) {
    return [&](P... converted) __attribute__((nodebug)) {
        void *arguments[] = {(void *)&converted..., nullptr};
        return _API(LaunchKernelExC)(how, (const void *)kernel, arguments);
    }(static_cast<A &&>(given)...);
}

_CALL(FuncGetAttributes, (_API(FuncAttributes) *result, const void *kernel), result, kernel)
_CALL(FuncSetAttribute, (const void *kernel, _API(FuncAttribute) attribute, int value),
      kernel, attribute, value, __NBGPU_ARCH)
_HINT(FuncSetCacheConfig, (const void *, _EITHER(cudaFuncCache, hipFuncCache_t)))
_HINT(FuncSetSharedMemConfig, (const void *, _API(SharedMemConfig)))
_CALL(OccupancyMaxActiveBlocksPerMultiprocessor, (int *blocks, const void *kernel, int threads, size_t shared),
      blocks, kernel, threads, shared)
_CALL(OccupancyMaxPotentialBlockSize, (int *blocks, int *threads, const void *kernel, size_t shared = 0, int most = 0),
      blocks, threads, kernel, shared, most)
_TYPED(FuncGetAttributes, (_API(FuncAttributes) *result, T *kernel), result, (const void *)kernel)
_TYPED(FuncSetAttribute, (T *kernel, _API(FuncAttribute) attribute, int value), (const void *)kernel, attribute, value)
_TYPED(FuncSetCacheConfig, (T *kernel, _EITHER(cudaFuncCache, hipFuncCache_t) config), (const void *)kernel, config)
_TYPED(FuncSetSharedMemConfig, (T *kernel, _API(SharedMemConfig) config), (const void *)kernel, config)
_TYPED(OccupancyMaxActiveBlocksPerMultiprocessor, (int *blocks, T *kernel, int threads, size_t shared),
       blocks, (const void *)kernel, threads, shared)
_TYPED(OccupancyMaxPotentialBlockSize, (int *blocks, int *threads, T *kernel, size_t shared = 0, int most = 0),
       blocks, threads, (const void *)kernel, shared, most)
template <class T> __attribute__((nodebug)) _API(Error_t) _API(OccupancyMaxActiveBlocksPerMultiprocessorWithFlags)(
    int *blocks, T *kernel, int threads, size_t shared, unsigned) {
    return _API(OccupancyMaxActiveBlocksPerMultiprocessor)(blocks, kernel, threads, shared);
}
template <class T, class F> __attribute__((nodebug)) _API(Error_t) _API(OccupancyMaxPotentialBlockSizeVariableSMem)(
    int *blocks, int *threads, T *kernel, F shared_for, int most = 0) {
    for (int size = most > 0 && most < 1024 ? most : 1024;; size = (size - 1) / warpSize * warpSize) {
        auto error = _API(OccupancyMaxPotentialBlockSize)(blocks, threads, kernel, shared_for(size), size);
        if (error || *blocks || size <= warpSize) return error;
    }
}

_CALL(StreamCreate, (_API(Stream_t) *stream), stream, 0, 0)
_CALL(StreamCreateWithFlags, (_API(Stream_t) *stream, unsigned flags), stream, flags, 0)
_CALL(StreamCreateWithPriority, (_API(Stream_t) *stream, unsigned flags, int priority), stream, flags, priority)
_CALL(DeviceGetStreamPriorityRange, (int *least, int *greatest), least, greatest)
_CALL(StreamGetFlags, (_STREAM, unsigned *flags), stream, flags)
_CALL(StreamGetPriority, (_STREAM, int *priority), stream, priority)
_CALL(StreamGetDevice, (_STREAM, int *device), stream, device)
_HINT(StreamSetAttribute, (_API(Stream_t), _API(StreamAttrID), const _API(StreamAttrValue) *))
_HINT(CtxResetPersistingL2Cache, ())
_CALL(StreamDestroy, (_STREAM), stream)
_CALL(StreamSynchronize, (_STREAM), stream)
_CALL(StreamQuery, (_STREAM), stream)
_CALL(StreamWaitEvent, (_STREAM, _API(Event_t) event, unsigned = 0), stream, event)
_CALL(StreamAddCallback, (_STREAM, _API(StreamCallback_t) function, void *data, unsigned), stream, function, stream, 0,
    data)
_CALL(LaunchHostFunc, (_STREAM, _API(HostFn_t) function, void *data), stream, function, data)

_CALL(EventCreate, (_API(Event_t) *event, unsigned flags = 0), event, flags)
_CALL(EventCreateWithFlags, (_API(Event_t) *event, unsigned flags), event, flags)
_CALL(EventDestroy, (_API(Event_t) event), event)
_CALL(EventRecord, (_API(Event_t) event, _STREAM = 0), event, stream)
_CALL(EventSynchronize, (_API(Event_t) event), event)
_CALL(EventQuery, (_API(Event_t) event), event)
_CALL(EventElapsedTime, (float *milliseconds, _API(Event_t) start, _API(Event_t) end), milliseconds, start, end)
