// library_types.h: how a library is told the type of an array.
#pragma once
#pragma clang system_header

#ifdef __HIP__
#define _PAIR(name, real, complex) HIP_R_##name = real, HIP_C_##name = complex,
enum hipDataType : int {
    HIP_R_8F_E4M3 = 28, HIP_R_8F_E5M2, HIP_R_8F_E4M3_FNUZ = 1000, HIP_R_8F_E5M2_FNUZ,
#else
#define _PAIR(name, real, complex) CUDA_R_##name = real, CUDA_C_##name = complex,
enum cudaDataType_t : int {
    CUDA_R_8F_E4M3 = 28, CUDA_R_8F_E5M2, CUDA_R_8F_UE8M0, CUDA_R_6F_E2M3, CUDA_R_6F_E3M2, CUDA_R_4F_E2M1,
#endif
    _PAIR(32F, 0, 4) _PAIR(64F, 1, 5) _PAIR(16F, 2, 6) _PAIR(16BF, 14, 15) _PAIR(4I, 16, 17) _PAIR(4U, 18, 19)
    _PAIR(8I, 3, 7) _PAIR(8U, 8, 9) _PAIR(16I, 20, 21) _PAIR(16U, 22, 23) _PAIR(32I, 10, 11) _PAIR(32U, 12, 13)
    _PAIR(64I, 24, 25) _PAIR(64U, 26, 27)
};
#undef _PAIR

#ifdef __HIP__
enum hipLibraryPropertyType { HIP_LIBRARY_MAJOR_VERSION, HIP_LIBRARY_MINOR_VERSION, HIP_LIBRARY_PATCH_LEVEL };
namespace __nbgpu { using data_type = hipDataType; }
#else
typedef cudaDataType_t cudaDataType;
typedef enum libraryPropertyType_t { MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL } libraryPropertyType;
typedef enum cudaEmulationMantissaControl_t {
    CUDA_EMULATION_MANTISSA_CONTROL_DYNAMIC, CUDA_EMULATION_MANTISSA_CONTROL_FIXED
} cudaEmulationMantissaControl;
namespace __nbgpu { using data_type = cudaDataType_t; }
#endif
