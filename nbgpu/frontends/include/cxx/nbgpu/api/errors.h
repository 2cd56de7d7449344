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
    X(ErrorUnknown, 999, "unknown error")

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
