// The handles, flags and parameter blocks of the runtime API.
#pragma once

typedef struct _EITHER(CUstream_st, ihipStream_t) *_API(Stream_t);
typedef struct _EITHER(CUevent_st, ihipEvent_t) *_API(Event_t);
typedef struct __nbgpu_graph *_API(Graph_t);
typedef struct __nbgpu_graph_exec *_API(GraphExec_t);
typedef struct __nbgpu_graph_node *_API(GraphNode_t);
typedef struct __nbgpu_pool *_API(MemPool_t);
typedef void (*_API(HostFn_t))(void *);
typedef void (*_API(StreamCallback_t))(_API(Stream_t), _API(Error_t), void *);

enum _API(MemcpyKind) {
    _API(MemcpyHostToHost), _API(MemcpyHostToDevice), _API(MemcpyDeviceToHost), _API(MemcpyDeviceToDevice),
    _API(MemcpyDefault)
};
enum _API(MemoryType) {
    _API(MemoryTypeUnregistered), _API(MemoryTypeHost), _API(MemoryTypeDevice), _API(MemoryTypeManaged)
};
enum _API(MemoryAdvise) {
    _API(MemAdviseSetReadMostly) = 1, _API(MemAdviseUnsetReadMostly), _API(MemAdviseSetPreferredLocation),
    _API(MemAdviseUnsetPreferredLocation), _API(MemAdviseSetAccessedBy), _API(MemAdviseUnsetAccessedBy)
};
enum _API(MemLocationType) { _API(MemLocationTypeInvalid), _API(MemLocationTypeDevice), _API(MemLocationTypeHost) };
enum _API(MemPoolAttr) { _API(MemPoolAttrReleaseThreshold) = 4 };
enum _EITHER(cudaLimit, hipLimit_t) { _API(LimitStackSize), _API(LimitPrintfFifoSize), _API(LimitMallocHeapSize),
#ifndef __HIP__
    cudaLimitDevRuntimeSyncDepth, cudaLimitDevRuntimePendingLaunchCount, cudaLimitMaxL2FetchGranularity,
#endif
    _API(LimitPersistingL2CacheSize) = 6 };
enum _API(FuncAttribute) {
    _API(FuncAttributeMaxDynamicSharedMemorySize) = 8, _API(FuncAttributePreferredSharedMemoryCarveout)
};
enum _EITHER(cudaFuncCache, hipFuncCache_t) {
    _API(FuncCachePreferNone), _API(FuncCachePreferShared), _API(FuncCachePreferL1), _API(FuncCachePreferEqual)
};
enum _API(SharedMemConfig) {
    _API(SharedMemBankSizeDefault), _API(SharedMemBankSizeFourByte), _API(SharedMemBankSizeEightByte)
};
enum _API(ComputeMode) {
    _API(ComputeModeDefault), _API(ComputeModeExclusive), _API(ComputeModeProhibited), _API(ComputeModeExclusiveProcess)
};
enum _API(StreamCaptureMode) {
    _API(StreamCaptureModeGlobal), _API(StreamCaptureModeThreadLocal), _API(StreamCaptureModeRelaxed)
};
enum _API(StreamCaptureStatus) {
    _API(StreamCaptureStatusNone), _API(StreamCaptureStatusActive), _API(StreamCaptureStatusInvalidated)
};
enum _API(GraphExecUpdateResult) { _API(GraphExecUpdateSuccess), _API(GraphExecUpdateError) };

constexpr int _API(CpuDeviceId) = -1, _API(InvalidDeviceId) = -2, _API(StreamNonBlocking) = 1,
    _API(EventDefault) = 0, _API(EventBlockingSync) = 1, _API(EventDisableTiming) = 2, _API(EventWaitDefault) = 0,
    _API(MemAttachGlobal) = 1, _API(MemAttachHost) = 2, _API(MemAttachSingle) = 4,
    _API(HostAllocDefault) = 0, _API(HostAllocPortable) = 1, _API(HostAllocMapped) = 2,
    _API(HostAllocWriteCombined) = 4, _API(HostRegisterDefault) = 0, _API(HostRegisterPortable) = 1,
    _API(HostRegisterMapped) = 2, _API(DeviceScheduleAuto) = 0, _API(DeviceScheduleSpin) = 1,
    _API(DeviceScheduleYield) = 2, _API(DeviceScheduleBlockingSync) = 4, _API(DeviceBlockingSync) = 4,
    _API(DeviceMapHost) = 8, _API(DeviceLmemResizeToMax) = 16, _API(OccupancyDefault) = 0,
    _API(SharedmemCarveoutDefault) = -1, _API(SharedmemCarveoutMaxL1) = 0, _API(SharedmemCarveoutMaxShared) = 100;

struct _API(MemLocation) { _API(MemLocationType) type; int id; };
enum _API(MemAccessFlags) {
    _API(MemAccessFlagsProtNone), _API(MemAccessFlagsProtRead), _API(MemAccessFlagsProtReadWrite) = 3
};
struct _API(MemAccessDesc) { _API(MemLocation) location; _API(MemAccessFlags) flags; };
struct _EITHER(cudaPointerAttributes, hipPointerAttribute_t) {
    _API(MemoryType) type;
    int device;
    void *devicePointer, *hostPointer;
};
struct _API(FuncAttributes) {
    size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
    int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA, maxDynamicSharedSizeBytes;
    int preferredShmemCarveout;
};

enum _API(AccessProperty) { _API(AccessPropertyNormal), _API(AccessPropertyStreaming), _API(AccessPropertyPersisting) };
enum _API(StreamAttrID) { _API(StreamAttributeAccessPolicyWindow) = 1 };
struct _API(AccessPolicyWindow) {
    void *base_ptr;
    size_t num_bytes;
    float hitRatio;
    _API(AccessProperty) hitProp, missProp;
};
union _API(StreamAttrValue) { _API(AccessPolicyWindow) accessPolicyWindow; };

enum _API(LaunchAttributeID) {
    _API(LaunchAttributeIgnore), _API(LaunchAttributeAccessPolicyWindow), _API(LaunchAttributeCooperative),
    _API(LaunchAttributeClusterDimension) = 4, _API(LaunchAttributeProgrammaticStreamSerialization) = 6,
    _API(LaunchAttributePriority) = 8
};
union _API(LaunchAttributeValue) {
    _API(AccessPolicyWindow) accessPolicyWindow;
    int cooperative, programmaticStreamSerializationAllowed, priority;
    struct { unsigned x, y, z; } clusterDim;
};
struct _API(LaunchAttribute) { _API(LaunchAttributeID) id; _API(LaunchAttributeValue) val; };
struct _API(LaunchConfig_t) {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    _API(Stream_t) stream;
    _API(LaunchAttribute) *attrs;
    unsigned numAttrs;
};

struct _API(Extent) { size_t width, height, depth; };
struct _API(Pos) { size_t x, y, z; };
struct _API(PitchedPtr) { void *ptr; size_t pitch, xsize, ysize; };
struct _API(Array) { _API(PitchedPtr) memory; size_t item_size, depth; int channel_bytes, kind; };
struct _API(Memcpy3DParms) {
    _API(Array) *srcArray;
    _API(Pos) srcPos;
    _API(PitchedPtr) srcPtr;
    _API(Array) *dstArray;
    _API(Pos) dstPos;
    _API(PitchedPtr) dstPtr;
    _API(Extent) extent;
    _API(MemcpyKind) kind;
};
inline _API(Extent) _EITHER(make_cudaExtent, make_hipExtent)(size_t w, size_t h, size_t d) { return {w, h, d}; }
inline _API(Pos) _EITHER(make_cudaPos, make_hipPos)(size_t x, size_t y, size_t z) { return {x, y, z}; }
inline _API(PitchedPtr) _EITHER(make_cudaPitchedPtr, make_hipPitchedPtr)(void *p, size_t pitch, size_t x, size_t y) {
    return {p, pitch, x, y};
}

struct _API(KernelNodeParams) {
    void *func;
    dim3 gridDim, blockDim;
    unsigned sharedMemBytes;
    void **kernelParams, **extra;
};
struct _API(MemsetParams) { void *dst; size_t pitch; unsigned value, elementSize; size_t width, height; };
struct _API(HostNodeParams) { _API(HostFn_t) fn; void *userData; };
struct _API(GraphExecUpdateResultInfo) {
    _API(GraphExecUpdateResult) result;
    _API(GraphNode_t) errorNode, errorFromNode;
};
