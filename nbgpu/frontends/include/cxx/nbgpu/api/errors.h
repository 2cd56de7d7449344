// Error codes, with the numbers and the texts that programs compare and print.
#pragma once

#define __NBGPU_ERRORS(X) \
    X(Success, 0, "no error") \
    X(ErrorInvalidValue, 1, "invalid argument") \
    _EITHER(X(ErrorMemoryAllocation, 2, "out of memory"), X(ErrorOutOfMemory, 2, "out of memory")) \
    X(ErrorInitializationError, 3, "initialization error") \
    _EITHER(X(ErrorCudartUnloading, 4, "driver shutting down"), X(ErrorDeinitialized, 4, "driver shutting down")) \
    X(ErrorInvalidConfiguration, 9, "invalid configuration argument") \
    X(ErrorInvalidPitchValue, 12, "invalid pitch argument") \
    X(ErrorInvalidSymbol, 13, "invalid device symbol") \
    X(ErrorInvalidHostPointer, 16, "invalid host pointer") \
    X(ErrorInvalidDevicePointer, 17, "invalid device pointer") \
    X(ErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy") \
    X(ErrorInsufficientDriver, 35, _EITHER("CUDA driver version is insufficient for CUDA runtime version", \
                                           "driver version is insufficient for runtime version")) \
    X(ErrorDevicesUnavailable, 46, _EITHER("CUDA", "ROCm") "-capable device(s) is/are busy or unavailable") \
    X(ErrorMissingConfiguration, 52, "__global__ function call is not configured") \
    X(ErrorInvalidDeviceFunction, 98, "invalid device function") \
    X(ErrorNoDevice, 100, "no " _EITHER("CUDA", "ROCm") "-capable device is detected") \
    X(ErrorInvalidDevice, 101, "invalid device ordinal") \
    X(ErrorNoKernelImageForDevice, 209, "no kernel image is available for execution on the device") \
    X(ErrorUnsupportedLimit, 215, "limit is not supported on this architecture") \
    X(ErrorPeerAccessUnsupported, 217, "peer access is not supported between these two devices") \
    _EITHER(X(ErrorInvalidResourceHandle, 400, "invalid resource handle"), \
            X(ErrorInvalidHandle, 400, "invalid resource handle")) \
    X(ErrorIllegalState, 401, "the operation cannot be performed in the present state") \
    X(ErrorNotReady, 600, "device not ready") \
    X(ErrorIllegalAddress, 700, "an illegal memory access was encountered") \
    X(ErrorLaunchOutOfResources, 701, "too many resources requested for launch") \
    X(ErrorLaunchTimeout, 702, "the launch timed out and was terminated") \
    X(ErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled") \
    X(ErrorPeerAccessNotEnabled, 705, "peer access has not been enabled") \
    X(ErrorSetOnActiveProcess, 708, "cannot set while device is active in this process") \
    X(ErrorAssert, 710, "device-side assert triggered") \
    X(ErrorHostMemoryAlreadyRegistered, 712, "part or all of the requested memory range is already mapped") \
    X(ErrorHostMemoryNotRegistered, 713, "pointer does not correspond to a registered memory region") \
    X(ErrorIllegalInstruction, 715, "an illegal instruction was encountered") \
    X(ErrorMisalignedAddress, 716, "misaligned address") \
    X(ErrorLaunchFailure, 719, "unspecified launch failure") \
    X(ErrorCooperativeLaunchTooLarge, 720, "too many blocks in cooperative launch") \
    X(ErrorNotPermitted, 800, "operation not permitted") \
    X(ErrorNotSupported, 801, "operation not supported") \
    X(ErrorStreamCaptureUnsupported, 900, "operation not permitted when stream is capturing") \
    X(ErrorStreamCaptureInvalidated, 901, "operation failed due to a previous error during capture") \
    X(ErrorStreamCaptureUnmatched, 903, "capture was not ended in the same stream as it began") \
    X(ErrorStreamCaptureUnjoined, 904, "capturing stream has unjoined work") \
    X(ErrorStreamCaptureImplicit, 906, "operation would make the legacy stream depend on a capturing blocking stream") \
    X(ErrorUnknown, 999, "unknown error") \
    _EITHER(__NBGPU_RARE_ERRORS(X), )

// No call gives these here, but Thrust lists them.
#define __NBGPU_RARE_ERRORS(X) \
    X(ErrorProfilerDisabled, 5, "profiler disabled while using external profiling tool") \
    X(ErrorInvalidTexture, 18, "invalid texture reference") \
    X(ErrorInvalidTextureBinding, 19, "texture is not bound to a pointer") \
    X(ErrorInvalidChannelDescriptor, 20, "invalid channel descriptor") \
    X(ErrorInvalidFilterSetting, 26, "linear filtering not supported for non-float type") \
    X(ErrorInvalidNormSetting, 27, "read as normalized float not supported for data type") \
    X(ErrorDuplicateVariableName, 43, "duplicate global variable looked up by string name") \
    X(ErrorDuplicateTextureName, 44, "duplicate texture looked up by string name") \
    X(ErrorDuplicateSurfaceName, 45, "duplicate surface looked up by string name") \
    X(ErrorIncompatibleDriverContext, 49, "incompatible driver context") \
    X(ErrorLaunchMaxDepthExceeded, 65, "launch would exceed maximum depth of nested launches") \
    X(ErrorLaunchFileScopedTex, 66, \
      "launch failed because kernel uses unsupported, file-scoped textures (texture objects are supported)") \
    X(ErrorLaunchFileScopedSurf, 67, \
      "launch failed because kernel uses unsupported, file-scoped surfaces (surface objects are supported)") \
    X(ErrorSyncDepthExceeded, 68, \
      "cudaDeviceSynchronize failed because caller's grid depth exceeds cudaLimitDevRuntimeSyncDepth") \
    X(ErrorStartupFailure, 127, "startup failure in cuda runtime") \
    X(ErrorInvalidKernelImage, 200, "device kernel image is invalid") \
    X(ErrorMapBufferObjectFailed, 205, "mapping of buffer object failed") \
    X(ErrorUnmapBufferObjectFailed, 206, "unmapping of buffer object failed") \
    X(ErrorAlreadyMapped, 208, "resource already mapped") \
    X(ErrorECCUncorrectable, 214, "uncorrectable ECC error encountered") \
    X(ErrorDeviceAlreadyInUse, 216, "exclusive-thread device already in use by a different thread") \
    X(ErrorSharedObjectSymbolNotFound, 302, "shared object symbol not found") \
    X(ErrorSharedObjectInitFailed, 303, "shared object initialization failed") \
    X(ErrorOperatingSystem, 304, "OS call failed or operation not supported on this OS") \
    X(ErrorTooManyPeers, 711, "peer mapping resources exhausted")

#define _ROW(name, number, text) _API(name) = number,
enum _EITHER(cudaError, hipError_t) : int { __NBGPU_ERRORS(_ROW) };
#undef _ROW
typedef _EITHER(cudaError cudaError_t, hipError_t hipError);

#ifdef __NBGPU_HOST_PASS
inline __attribute__((nodebug)) const char *_API(GetErrorString)(_API(Error_t) error) {
#define _ROW(name, number, text) if (error == number) return text;
    __NBGPU_ERRORS(_ROW)
#undef _ROW
    return "unrecognized error code";
}
inline __attribute__((nodebug)) const char *_API(GetErrorName)(_API(Error_t) error) {
#define _ROW(name, number, text) if (error == number) return _EITHER("cuda", "hip") #name;
    __NBGPU_ERRORS(_ROW)
#undef _ROW
    return "unrecognized error code";
}
#else
const char *_API(GetErrorString)(_API(Error_t));
const char *_API(GetErrorName)(_API(Error_t));
#endif
#undef __NBGPU_ERRORS
#undef __NBGPU_RARE_ERRORS
