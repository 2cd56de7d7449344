// The device, and what it says of itself: `facts` come from programs/cuda_api/device.py.
#pragma once

// Each row is a member of the properties, the attribute's name in CUDA and in HIP, its number, and its value.
#define _PROPERTIES(X) \
    X(maxThreadsPerBlock, MaxThreadsPerBlock, MaxThreadsPerBlock, 1, 1024) \
    X(maxThreadsDim[0], MaxBlockDimX, MaxBlockDimX, 2, 1024) \
    X(maxThreadsDim[1], MaxBlockDimY, MaxBlockDimY, 3, 1024) \
    X(maxThreadsDim[2], MaxBlockDimZ, MaxBlockDimZ, 4, 64) \
    X(maxGridSize[0], MaxGridDimX, MaxGridDimX, 5, INT_MAX) \
    X(maxGridSize[1], MaxGridDimY, MaxGridDimY, 6, 65535) \
    X(maxGridSize[2], MaxGridDimZ, MaxGridDimZ, 7, 65535) \
    X(sharedMemPerBlock, MaxSharedMemoryPerBlock, MaxSharedMemoryPerBlock, 8, facts.plain_shared) \
    X(totalConstMem, TotalConstantMemory, TotalConstantMemory, 9, 64 << 10) \
    X(warpSize, WarpSize, WarpSize, 10, __NBGPU_WARP_SIZE) \
    X(memPitch, MaxPitch, MaxPitch, 11, INT_MAX) \
    X(regsPerBlock, MaxRegistersPerBlock, MaxRegistersPerBlock, 12, 65536) \
    X(clockRate, ClockRate, ClockRate, 13, 1000000) \
    X(textureAlignment, TextureAlignment, TextureAlignment, 14, 512) \
    X(deviceOverlap, GpuOverlap, DeviceOverlap, 15, 1) \
    X(multiProcessorCount, MultiProcessorCount, MultiprocessorCount, 16, facts.multiprocessors) \
    X(kernelExecTimeoutEnabled, KernelExecTimeout, KernelExecTimeout, 17, 0) \
    X(integrated, Integrated, Integrated, 18, 0) \
    X(canMapHostMemory, CanMapHostMemory, CanMapHostMemory, 19, 1) \
    X(computeMode, ComputeMode, ComputeMode, 20, 0) \
    X(concurrentKernels, ConcurrentKernels, ConcurrentKernels, 31, 1) \
    X(ECCEnabled, EccEnabled, EccEnabled, 32, 0) \
    X(pciBusID, PciBusId, PciBusId, 33, device) \
    X(pciDeviceID, PciDeviceId, PciDeviceId, 34, 0) \
    X(tccDriver, TccDriver, TccDriver, 35, 0) \
    X(memoryClockRate, MemoryClockRate, MemoryClockRate, 36, 1000000) \
    X(memoryBusWidth, GlobalMemoryBusWidth, MemoryBusWidth, 37, 64) \
    X(l2CacheSize, L2CacheSize, L2CacheSize, 38, 1 << 20) \
    X(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor, 39, facts.threads) \
    X(asyncEngineCount, AsyncEngineCount, AsyncEngineCount, 40, 1) \
    X(unifiedAddressing, UnifiedAddressing, UnifiedAddressing, 41, 1) \
    X(pciDomainID, PciDomainId, PciDomainID, 50, 0) \
    X(texturePitchAlignment, TexturePitchAlignment, TexturePitchAlignment, 51, 32) \
    X(major, ComputeCapabilityMajor, ComputeCapabilityMajor, 75, facts.level / 10) \
    X(minor, ComputeCapabilityMinor, ComputeCapabilityMinor, 76, facts.level % 10) \
    X(streamPrioritiesSupported, StreamPrioritiesSupported, StreamPrioritiesSupported, 78, 1) \
    X(globalL1CacheSupported, GlobalL1CacheSupported, GlobalL1CacheSupported, 79, 1) \
    X(localL1CacheSupported, LocalL1CacheSupported, LocalL1CacheSupported, 80, 1) \
    X(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor, MaxSharedMemoryPerMultiprocessor, 81, facts.shared) \
    X(regsPerMultiprocessor, MaxRegistersPerMultiprocessor, MaxRegistersPerMultiprocessor, 82, 65536) \
    X(managedMemory, ManagedMemory, ManagedMemory, 83, 1) \
    X(isMultiGpuBoard, IsMultiGpuBoard, IsMultiGpuBoard, 84, 0) \
    X(hostNativeAtomicSupported, HostNativeAtomicSupported, HostNativeAtomicSupported, 86, 0) \
    X(singleToDoublePrecisionPerfRatio, SingleToDoublePrecisionPerfRatio, SingleToDoublePrecisionPerfRatio, 87, 1) \
    X(pageableMemoryAccess, PageableMemoryAccess, PageableMemoryAccess, 88, 0) \
    X(concurrentManagedAccess, ConcurrentManagedAccess, ConcurrentManagedAccess, 89, 1) \
    X(computePreemptionSupported, ComputePreemptionSupported, ComputePreemptionSupported, 90, 0) \
    X(canUseHostPointerForRegisteredMem, CanUseHostPointerForRegisteredMem, CanUseHostPointerForRegisteredMem, 91, 0) \
    X(cooperativeLaunch, CooperativeLaunch, CooperativeLaunch, 95, 1) \
    X(cooperativeMultiDeviceLaunch, CooperativeMultiDeviceLaunch, CooperativeMultiDeviceLaunch, 96, 0) \
    X(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin, SharedMemPerBlockOptin, 97, facts.most_shared) \
    X(hostRegisterSupported, HostRegisterSupported, HostRegisterSupported, 99, 1) \
    X(directManagedMemAccessFromHost, DirectManagedMemAccessFromHost, DirectManagedMemAccessFromHost, 101, 1) \
    X(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor, MaxBlocksPerMultiProcessor, 106, facts.blocks) \
    X(persistingL2CacheMaxSize, MaxPersistingL2CacheSize, PersistingL2CacheMaxSize, 108, 0) \
    X(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock, ReservedSharedMemPerBlock, 111, facts.reserved_shared) \
    X(memoryPoolsSupported, MemoryPoolsSupported, MemoryPoolsSupported, 115, 1) \
    _EITHER(, X(imageSupport, , ImageSupport, 1000, 1))

#define _ROW(member, cuda, hip, number, value) _EITHER(cudaDevAttr##cuda, hipDeviceAttribute##hip) = number,
enum _EITHER(cudaDeviceAttr, hipDeviceAttribute_t) { _PROPERTIES(_ROW) };
#undef _ROW

#define _DEVICE_PROPERTIES _EITHER(cudaDeviceProp, hipDeviceProp_t)
struct _DEVICE_PROPERTIES {
    char name[256];
    struct { char bytes[16]; } uuid;
    size_t totalGlobalMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor, totalConstMem;
    size_t memPitch, textureAlignment, texturePitchAlignment, surfaceAlignment, reservedSharedMemPerBlock;
    int major, minor, warpSize, regsPerBlock, regsPerMultiprocessor, multiProcessorCount, maxThreadsPerBlock;
    int maxThreadsDim[3], maxGridSize[3], maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor;
    int clockRate, memoryClockRate, memoryBusWidth, l2CacheSize, computeMode, integrated, canMapHostMemory;
    int concurrentKernels, asyncEngineCount, deviceOverlap, unifiedAddressing, managedMemory, concurrentManagedAccess;
    int cooperativeLaunch, ECCEnabled, kernelExecTimeoutEnabled, pciBusID, pciDeviceID, pciDomainID, tccDriver;
    int streamPrioritiesSupported, globalL1CacheSupported, localL1CacheSupported, isMultiGpuBoard, multiGpuBoardGroupID;
    int hostNativeAtomicSupported, singleToDoublePrecisionPerfRatio, pageableMemoryAccess, computePreemptionSupported;
    int canUseHostPointerForRegisteredMem, cooperativeMultiDeviceLaunch, hostRegisterSupported, memoryPoolsSupported;
    int directManagedMemAccessFromHost, persistingL2CacheMaxSize, accessPolicyMaxWindowSize;
    int maxTexture1D, maxTexture2D[2], maxTexture3D[3], maxTexture1DLayered[2], maxTexture2DLayered[3];
    int maxTexture1DLinear, maxTexture2DLinear[3], maxSurface1D, maxSurface2D[2], maxSurface3D[3];
#ifdef __HIP__
    char gcnArchName[256];
    size_t maxSharedMemoryPerMultiProcessor;
    int clockInstructionRate, imageSupport, isLargeBar, asicRevision;
    struct {
        bool hasGlobalInt32Atomics = 1, hasGlobalFloatAtomicExch = 1, hasSharedInt32Atomics = 1;
        bool hasSharedFloatAtomicExch = 1, hasFloatAtomicAdd = 1, hasGlobalInt64Atomics = 1, hasSharedInt64Atomics = 1;
        bool hasDoubles = 1, hasWarpVote = 1, hasWarpBallot = 1, hasWarpShuffle = 1, hasFunnelShift = 1;
        bool hasThreadFenceSystem = 1, hasSyncThreadsExt = 1, hasSurfaceFuncs = 0, has3dGrid = 1;
        bool hasDynamicParallelism = 0;
    } arch;
#endif
};

#define _FILL(member, cuda, hip, number, value) properties->member = value;
#define _PICK(member, cuda, hip, number, value) if (attribute == number) *result = properties.member;
_DEFINE(GetDeviceProperties, (_DEVICE_PROPERTIES *properties, int device),
    struct {
        long multiprocessors, memory, level, plain_shared, most_shared, reserved_shared, shared, threads, blocks;
        char name[256], architecture[16];
    } facts;
    if (auto error = __nbgpu::call("GetDeviceProperties", properties ? &facts : nullptr, device, __NBGPU_ARCH))
        return error;
    *properties = {};
    strcpy(properties->name, facts.name);
    properties->totalGlobalMem = facts.memory;
    _PROPERTIES(_FILL)
    for (int *limit = &properties->maxTexture1D; limit < properties->maxSurface3D + 3; ++limit) *limit = 16384;
    properties->maxTexture1DLinear = 1 << 27;
    _EITHER(, strcpy(properties->gcnArchName, facts.architecture);
              properties->maxSharedMemoryPerMultiProcessor = facts.shared;
              properties->clockInstructionRate = properties->clockRate;)
    return _API(Success);)
_DEFINE(DeviceGetAttribute, (int *result, _EITHER(cudaDeviceAttr, hipDeviceAttribute_t) attribute, int device),
    _DEVICE_PROPERTIES properties;
    if (auto error = _API(GetDeviceProperties)(result ? &properties : nullptr, device)) return error;
    *result = 0;
    _PROPERTIES(_PICK)
    return _API(Success);)
_DEFINE(ChooseDevice, (int *device, const _DEVICE_PROPERTIES *), return __nbgpu::call("GetDevice", device);)
#undef _FILL
#undef _PICK
#undef _PROPERTIES
#undef _DEVICE_PROPERTIES

_DEFINE(GetLastError, (), return (_API(Error_t))__nbgpu_last_error(1);)
_DEFINE(PeekAtLastError, (), return (_API(Error_t))__nbgpu_last_error(0);)

_CALL(GetDeviceCount, (int *count), count)
_CALL(GetDevice, (int *device), device)
_CALL(SetDevice, (int device), device)
_CALL(DeviceSynchronize, ())
_CALL(ThreadSynchronize, ())
_CALL(DeviceReset, ())
_CALL(ThreadExit, ())
_CALL(DriverGetVersion, (int *version), version, _EITHER(CUDART_VERSION, HIP_VERSION))
_CALL(RuntimeGetVersion, (int *version), version, _EITHER(CUDART_VERSION, HIP_VERSION))
_CALL(DeviceSetLimit, (_EITHER(cudaLimit, hipLimit_t) limit, size_t value), limit, value)
_CALL(DeviceGetLimit, (size_t *value, _EITHER(cudaLimit, hipLimit_t) limit), value, limit)
_CALL(DeviceCanAccessPeer, (int *can, int device, int peer), can, device, peer)
_CALL(DeviceEnablePeerAccess, (int peer, unsigned), peer)
_CALL(DeviceDisablePeerAccess, (int peer), peer)
enum _API(DeviceP2PAttr) {
    _API(DevP2PAttrPerformanceRank) = 1, _API(DevP2PAttrAccessSupported), _API(DevP2PAttrNativeAtomicSupported)
};
_CALL(DeviceGetP2PAttribute, (int *value, _API(DeviceP2PAttr) attribute, int device, int peer),
      value, attribute, device, peer)
_CALL(GetDeviceFlags, (unsigned *flags), flags)
_CALL(DeviceGetCacheConfig, (_EITHER(cudaFuncCache, hipFuncCache_t) *config), config)
_CALL(DeviceGetSharedMemConfig, (_API(SharedMemConfig) *config), config, _API(SharedMemBankSizeFourByte))
_HINT(SetDeviceFlags, (unsigned))
_HINT(DeviceSetCacheConfig, (_EITHER(cudaFuncCache, hipFuncCache_t)))
_HINT(DeviceSetSharedMemConfig, (_API(SharedMemConfig)))
_HINT(ProfilerStart, ())
_HINT(ProfilerStop, ())
