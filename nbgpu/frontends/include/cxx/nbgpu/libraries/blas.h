// cuBLAS and hipBLAS: the handle, and the routines that compute.
#pragma once
#pragma clang system_header

#include "blas_types.h"

#ifdef __HIP__
typedef void *hipblasHandle_t;
typedef signed char hipblasInt8;
typedef long hipblasStride;
typedef unsigned short hipblasHalf;
struct hipblasBfloat16 { unsigned short data; };
// The names that ROCm had before version 7.
typedef hipComplex hipblasComplex;
typedef hipDoubleComplex hipblasDoubleComplex;
typedef hipDataType hipblasDatatype_t;
#define _ROW(old, name) constexpr hipDataType HIPBLAS_R_##old = HIP_R_##name, HIPBLAS_C_##old = HIP_C_##name;
_ROW(16F, 16F) _ROW(32F, 32F) _ROW(64F, 64F) _ROW(8I, 8I) _ROW(8U, 8U) _ROW(32I, 32I) _ROW(32U, 32U) _ROW(16B, 16BF)
#undef _ROW
#define _ALSO_V2(name)
#else
#define CUBLAS_API_H_
#define CUBLAS_VER_MAJOR 12
#define CUBLAS_VER_MINOR 0
#define CUBLAS_VER_PATCH 0
#define CUBLAS_VERSION 120000
typedef struct cublasContext *cublasHandle_t;
typedef cudaDataType cublasDataType_t;
typedef void (*cublasLogCallback)(const char *);
#define _ALSO_V2(name) static constexpr auto &_JOINED(cublas##name##_v2, _WIDTH) = _JOINED(cublas##name, _WIDTH);
#endif

#define _JOIN(a, b) a##b
#define _JOINED(a, b) _JOIN(a, b)
#define _NAMED(name) _JOINED(__NBGPU_BLAS(name), _WIDTH)
#define _UNBOUND(name, job, ...) __NBGPU_ROUTINE(__NBGPU_BLAS(Status_t), _NAMED(name), job, __VA_ARGS__)
#define _BLAS(name, job, parameters) _UNBOUND(name, job, (__NBGPU_BLAS(Handle_t), handle) parameters)
#define _V2(name, job, parameters) _BLAS(name, job, parameters) _ALSO_V2(name)
#define _LACKING(name) __NBGPU_LACKING(__NBGPU_BLAS(Status_t), _NAMED(name))

#define _WIDTH
_UNBOUND(Create, "create", (__NBGPU_BLAS(Handle_t) *, handle)) _ALSO_V2(Create)
_V2(Destroy, "destroy", )
#define _SETTING(Routine, name, T, key) Routine(Set##name, "set", (T, key)) Routine(Get##name, "get", (T *, key))
_SETTING(_V2, Stream, __nbgpu::stream_type, stream)
_SETTING(_V2, PointerMode, __NBGPU_BLAS(PointerMode_t), pointerMode)
_SETTING(_BLAS, MathMode, __NBGPU_BLAS(Math_t), mathMode)
_SETTING(_BLAS, AtomicsMode, __NBGPU_BLAS(AtomicsMode_t), atomicsMode)
_V2(SetWorkspace, "workspace", (void *, workspace)(size_t, workspaceSizeInBytes))
#ifndef __HIP__
_SETTING(_BLAS, SmCountTarget, int, smCountTarget)
_V2(GetVersion, "version", (int *, version))
_UNBOUND(GetProperty, "property", (libraryPropertyType, type)(int *, value))
inline size_t cublasGetCudartVersion() { return CUDART_VERSION; }
_LACKING(LoggerConfigure) _LACKING(SetLoggerCallback) _LACKING(GetLoggerCallback) _LACKING(Uint8gemmBias)
enum cublasEmulationStrategy_t : int {
    CUBLAS_EMULATION_STRATEGY_DEFAULT, CUBLAS_EMULATION_STRATEGY_PERFORMANT, CUBLAS_EMULATION_STRATEGY_EAGER
};
_SETTING(_BLAS, EmulationStrategy, cublasEmulationStrategy_t, emulationStrategy)
#endif
#undef _SETTING

#define _INT int
#include "blas_routines.h"
#undef _INT
#undef _WIDTH
#ifdef __NBGPU_BLAS_64
#define _INT long
#define _WIDTH _64
#define _IS_WIDE
#include "blas_routines.h"
#undef _INT
#undef _WIDTH
#undef _IS_WIDE
#endif

#undef _ALSO_V2
#undef _JOIN
#undef _JOINED
#undef _NAMED
#undef _UNBOUND
#undef _BLAS
#undef _V2
#undef _LACKING
