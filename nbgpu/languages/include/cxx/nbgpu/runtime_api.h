// Declarations of the host's runtime API, so that a source compiles with its host code left in.
// Nothing here is defined, since host code is not run. The dialect defines _API(name), which adds its prefix.
#pragma once

enum _API(Error) {
    _API(Success) = 0, _API(ErrorInvalidValue) = 1, _API(ErrorMemoryAllocation) = 2, _API(ErrorInitializationError) = 3,
    _API(ErrorInvalidConfiguration) = 9, _API(ErrorInvalidSymbol) = 13, _API(ErrorInvalidDevicePointer) = 17,
    _API(ErrorInvalidMemcpyDirection) = 21, _API(ErrorInsufficientDriver) = 35, _API(ErrorNoDevice) = 100,
    _API(ErrorInvalidDevice) = 101, _API(ErrorNotReady) = 600, _API(ErrorIllegalAddress) = 700,
    _API(ErrorLaunchOutOfResources) = 701, _API(ErrorAssert) = 710, _API(ErrorLaunchFailure) = 719,
    _API(ErrorNotSupported) = 801, _API(ErrorUnknown) = 999
};
typedef enum _API(Error) _API(Error_t);
typedef struct __nbgpu_stream *_API(Stream_t);
typedef struct __nbgpu_event *_API(Event_t);

enum _API(MemcpyKind) {
    _API(MemcpyHostToHost),
    _API(MemcpyHostToDevice),
    _API(MemcpyDeviceToHost),
    _API(MemcpyDeviceToDevice),
    _API(MemcpyDefault)
};
enum _API(Limit) { _API(LimitStackSize), _API(LimitPrintfFifoSize), _API(LimitMallocHeapSize) };
enum _API(FuncAttribute) {
    _API(FuncAttributeMaxDynamicSharedMemorySize) = 8,
    _API(FuncAttributePreferredSharedMemoryCarveout)
};
enum _API(FuncCache) {
    _API(FuncCachePreferNone),
    _API(FuncCachePreferShared),
    _API(FuncCachePreferL1),
    _API(FuncCachePreferEqual)
};
enum {
    _API(CpuDeviceId) = -1, _API(StreamNonBlocking) = 1, _API(EventDefault) = 0,
    _API(EventBlockingSync) = 1, _API(EventDisableTiming) = 2, _API(MemAttachGlobal) = 1, _API(MemAttachHost) = 2,
    _API(HostAllocDefault) = 0, _API(HostAllocPortable) = 1, _API(HostAllocMapped) = 2, _API(HostAllocWriteCombined) = 4
};

struct __nbgpu_device_properties {
    char name[256];
    size_t totalGlobalMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor, totalConstMem,
        memPitch;
    int major, minor, warpSize, regsPerBlock, regsPerMultiprocessor, multiProcessorCount, maxThreadsPerBlock;
    int maxThreadsDim[3], maxGridSize[3], maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor;
    int clockRate, memoryClockRate, memoryBusWidth, l2CacheSize, computeMode, integrated, canMapHostMemory;
    int concurrentKernels, asyncEngineCount, deviceOverlap, unifiedAddressing, managedMemory, concurrentManagedAccess;
    int cooperativeLaunch, ECCEnabled, kernelExecTimeoutEnabled, pciBusID, pciDeviceID, pciDomainID;
};

#define _CALL(name) _API(Error_t) _API(name)
extern "C" {
const char *_API(GetErrorString)(_API(Error_t));
const char *_API(GetErrorName)(_API(Error_t));
_CALL(GetLastError)();
_CALL(PeekAtLastError)();

_CALL(GetDeviceCount)(int *);
_CALL(GetDevice)(int *);
_CALL(SetDevice)(int);
_CALL(GetDeviceProperties)(__nbgpu_device_properties *, int);
_CALL(DeviceSynchronize)();
_CALL(ThreadSynchronize)();
_CALL(DeviceReset)();
_CALL(DeviceSetLimit)(_API(Limit), size_t);
_CALL(DriverGetVersion)(int *);
_CALL(RuntimeGetVersion)(int *);

_CALL(Free)(void *);
_CALL(FreeHost)(void *);
_CALL(MemGetInfo)(size_t *, size_t *);
_CALL(Memcpy)(void *, const void *, size_t, _API(MemcpyKind));
_CALL(MemcpyAsync)(void *, const void *, size_t, _API(MemcpyKind), _API(Stream_t) = 0);
_CALL(Memcpy2D)(void *, size_t, const void *, size_t, size_t, size_t, _API(MemcpyKind));
_CALL(Memset)(void *, int, size_t);
_CALL(MemsetAsync)(void *, int, size_t, _API(Stream_t) = 0);
_CALL(MemPrefetchAsync)(const void *, size_t, int, _API(Stream_t) = 0);

_CALL(StreamCreate)(_API(Stream_t) *);
_CALL(StreamCreateWithFlags)(_API(Stream_t) *, unsigned);
_CALL(StreamDestroy)(_API(Stream_t));
_CALL(StreamSynchronize)(_API(Stream_t));
_CALL(StreamQuery)(_API(Stream_t));
_CALL(StreamWaitEvent)(_API(Stream_t), _API(Event_t), unsigned = 0);
_CALL(EventCreate)(_API(Event_t) *);
_CALL(EventCreateWithFlags)(_API(Event_t) *, unsigned);
_CALL(EventDestroy)(_API(Event_t));
_CALL(EventRecord)(_API(Event_t), _API(Stream_t) = 0);
_CALL(EventSynchronize)(_API(Event_t));
_CALL(EventQuery)(_API(Event_t));
_CALL(EventElapsedTime)(float *, _API(Event_t), _API(Event_t));

// clang spells <<<...>>> as a call of one of these.
int cudaConfigureCall(dim3, dim3, size_t = 0, _API(Stream_t) = 0);
unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, _API(Stream_t) = 0);
}

template <class T> _CALL(Malloc)(T **, size_t);
template <class T> _CALL(MallocHost)(T **, size_t, unsigned = 0);
template <class T> _CALL(HostAlloc)(T **, size_t, unsigned);
template <class T> _CALL(MallocManaged)(T **, size_t, unsigned = _API(MemAttachGlobal));
template <class T> _CALL(MallocPitch)(T **, size_t *, size_t, size_t);
template <class T>
_CALL(MemcpyToSymbol)(const T &, const void *, size_t, size_t = 0, _API(MemcpyKind) = _API(MemcpyHostToDevice));
template <class T>
_CALL(MemcpyFromSymbol)(void *, const T &, size_t, size_t = 0, _API(MemcpyKind) = _API(MemcpyDeviceToHost));
template <class T> _CALL(GetSymbolAddress)(void **, const T &);
template <class F> _CALL(FuncSetAttribute)(F, _API(FuncAttribute), int);
template <class F> _CALL(FuncSetCacheConfig)(F, _API(FuncCache));
template <class F> _CALL(OccupancyMaxActiveBlocksPerMultiprocessor)(int *, F, int, size_t);
template <class F> _CALL(OccupancyMaxPotentialBlockSize)(int *, int *, F, size_t = 0, int = 0);
#undef _CALL
