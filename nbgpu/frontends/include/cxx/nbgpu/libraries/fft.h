// cuFFT and hipFFT, with the part of their Xt headers that needs only one device.
#pragma once
#pragma clang system_header

#include "data_types.h"
#include "routines.h"

#define _FFT(name) __NBGPU_PREFIXED(fft##name)
#define _IS(name, number) __NBGPU_CONSTANT(FFT_##name) = number,
#define _ROUTINE(name, job, parameters) __NBGPU_ROUTINE(_FFT(Result), _FFT(name), job, parameters)

typedef enum _FFT(Result_t) : int {
    _IS(SUCCESS, 0) _IS(INVALID_PLAN, 1) _IS(ALLOC_FAILED, 2) _IS(INVALID_TYPE, 3) _IS(INVALID_VALUE, 4)
    _IS(INTERNAL_ERROR, 5) _IS(EXEC_FAILED, 6) _IS(SETUP_FAILED, 7) _IS(INVALID_SIZE, 8) _IS(UNALIGNED_DATA, 9)
    _IS(INCOMPLETE_PARAMETER_LIST, 10) _IS(INVALID_DEVICE, 11) _IS(PARSE_ERROR, 12) _IS(NO_WORKSPACE, 13)
    _IS(NOT_IMPLEMENTED, 14) _IS(NOT_SUPPORTED, 16)
#ifndef __HIP__
    _IS(LICENSE_ERROR, 15) _IS(MISSING_DEPENDENCY, 17) _IS(NVRTC_FAILURE, 18) _IS(NVJITLINK_FAILURE, 19)
    _IS(NVSHMEM_FAILURE, 20)
#endif
} _FFT(Result);
typedef enum _FFT(Type_t) : int {
    _IS(C2C, 0x29) _IS(R2C, 0x2a) _IS(C2R, 0x2c) _IS(Z2Z, 0x69) _IS(D2Z, 0x6a) _IS(Z2D, 0x6c)
} _FFT(Type);
typedef float _FFT(Real);
typedef double _FFT(DoubleReal);
typedef float2 _FFT(Complex);
typedef double2 _FFT(DoubleComplex);

#ifdef __HIP__
#define HIPFFT_FORWARD -1
#define HIPFFT_BACKWARD 1
typedef struct hipfftHandle_t *hipfftHandle;
enum hipfftLibraryPropertyType { HIPFFT_MAJOR_VERSION, HIPFFT_MINOR_VERSION, HIPFFT_PATCH_LEVEL };
#else
#define _CUFFT_H_
#define CUFFT_VER_MAJOR 11
#define CUFFT_VER_MINOR 0
#define CUFFT_VER_PATCH 0
#define CUFFT_VERSION 11000
#define CUFFT_FORWARD -1
#define CUFFT_INVERSE 1
#define CUFFT_PLAN_NULL -1
typedef int cufftHandle;
#endif

#define _PLAN (_FFT(Handle), plan)
#define _WORK (size_t *, workSize)
#define _MANY(Int) \
    (int, rank)(Int *, n)(Int *, inembed)(Int, istride)(Int, idist)(Int *, onembed)(Int, ostride)(Int, odist) \
    (_FFT(Type), type)(Int, batch)
#define _PLANS(shape, parameters) \
    _ROUTINE(Plan##shape, "plan", (_FFT(Handle) *, plan) parameters) \
    _ROUTINE(MakePlan##shape, "make", _PLAN parameters _WORK) \
    _ROUTINE(GetSize##shape, "size", _PLAN parameters _WORK) \
    _ROUTINE(Estimate##shape, "size", parameters _WORK)
_PLANS(1d, (int, nx)(_FFT(Type), type)(int, batch))
_PLANS(2d, (int, nx)(int, ny)(_FFT(Type), type))
_PLANS(3d, (int, nx)(int, ny)(int, nz)(_FFT(Type), type))
_PLANS(Many, _MANY(int))
_ROUTINE(MakePlanMany64, "make", _PLAN _MANY(long long) _WORK)
_ROUTINE(GetSizeMany64, "size", _PLAN _MANY(long long) _WORK)
_ROUTINE(Create, "create", (_FFT(Handle) *, plan))
_ROUTINE(Destroy, "destroy", _PLAN)
_ROUTINE(GetSize, "size", _PLAN _WORK)
_ROUTINE(SetWorkArea, "workspace", _PLAN(void *, workArea))
_ROUTINE(SetAutoAllocation, "workspace", _PLAN(int, autoAllocate))
_ROUTINE(SetStream, "stream", _PLAN(__nbgpu::stream_type, stream))
_ROUTINE(GetVersion, "version", (int *, version))
_ROUTINE(GetProperty, "property", (__NBGPU_EITHER(libraryPropertyType, hipfftLibraryPropertyType), type)(int *, value))
_ROUTINE(ExecC2C, "execute", _PLAN(float2 *, idata)(float2 *, odata)(int, direction))
_ROUTINE(ExecR2C, "execute", _PLAN(float *, idata)(float2 *, odata))
_ROUTINE(ExecC2R, "execute", _PLAN(float2 *, idata)(float *, odata))
_ROUTINE(ExecZ2Z, "execute", _PLAN(double2 *, idata)(double2 *, odata)(int, direction))
_ROUTINE(ExecD2Z, "execute", _PLAN(double *, idata)(double2 *, odata))
_ROUTINE(ExecZ2D, "execute", _PLAN(double2 *, idata)(double *, odata))

#define _TYPED_MANY \
    _PLAN(int, rank)(long long *, n)(long long *, inembed)(long long, istride)(long long, idist)(__nbgpu::data_type, inputtype) \
    (long long *, onembed)(long long, ostride)(long long, odist)(__nbgpu::data_type, outputtype)(long long, batch) _WORK \
    (__nbgpu::data_type, executiontype)
_ROUTINE(XtMakePlanMany, "make", _TYPED_MANY)
_ROUTINE(XtGetSizeMany, "size", _TYPED_MANY)
_ROUTINE(XtExec, "execute", _PLAN(void *, idata)(void *, odata)(int, direction))

// Callbacks, and transforms across several devices.
#define _LACKING(name) __NBGPU_LACKING(_FFT(Result), _FFT(name))
_LACKING(XtSetCallback) _LACKING(XtClearCallback) _LACKING(XtSetCallbackSharedSize) _LACKING(XtSetGPUs) _LACKING(XtMalloc)
_LACKING(XtMemcpy) _LACKING(XtFree) _LACKING(XtExecDescriptor) _LACKING(XtExecDescriptorC2C) _LACKING(XtExecDescriptorR2C)
_LACKING(XtExecDescriptorC2R) _LACKING(XtExecDescriptorZ2Z) _LACKING(XtExecDescriptorD2Z) _LACKING(XtExecDescriptorZ2D)
#ifndef __HIP__
_LACKING(XtSetJITCallback) _LACKING(XtSetWorkArea) _LACKING(XtSetWorkAreaPolicy) _LACKING(XtQueryPlan)
_LACKING(SetPlanPropertyInt64) _LACKING(GetPlanPropertyInt64) _LACKING(ResetPlanProperty)
#endif

#undef _FFT
#undef _IS
#undef _ROUTINE
#undef _PLAN
#undef _WORK
#undef _MANY
#undef _PLANS
#undef _TYPED_MANY
#undef _LACKING
