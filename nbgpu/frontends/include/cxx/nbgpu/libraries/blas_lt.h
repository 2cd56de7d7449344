// cuBLASLt and hipBLASLt: a matrix product that is set up through descriptors.
#pragma once
#pragma clang system_header

#include "blas_types.h"

#define _LT(name) __NBGPU_PREFIXED(blasLt##name)
#define _IS(name, number) __NBGPU_CONSTANT(BLASLT_##name) = number,
#define _ARE(name, cuda, hip) __NBGPU_CONSTANT(BLASLT_##name) = __NBGPU_EITHER(cuda, hip),
#define _ROUTINE(name, job, parameters) __NBGPU_ROUTINE(__NBGPU_BLAS(Status_t), _LT(name), job, parameters)
#define _LACKING(name) __NBGPU_LACKING(__NBGPU_BLAS(Status_t), _LT(name))
#define _TYPE __nbgpu::data_type

typedef __NBGPU_EITHER(struct cublasLtContext, void) *_LT(Handle_t);
struct _LT(MatmulAlgo_t) { unsigned long data[8]; };
struct _LT(MatmulHeuristicResult_t) {
    _LT(MatmulAlgo_t) algo;
    size_t workspaceSize;
    __NBGPU_BLAS(Status_t) state;
    float wavesCount;
    int reserved[4];
};

enum _LT(Epilogue_t) : int {
    _IS(EPILOGUE_DEFAULT, 1) _IS(EPILOGUE_RELU, 2) _IS(EPILOGUE_BIAS, 4) _IS(EPILOGUE_RELU_BIAS, 6)
    _IS(EPILOGUE_GELU, 32) _IS(EPILOGUE_GELU_BIAS, 36)
    _IS(EPILOGUE_GELU_AUX, 160) _IS(EPILOGUE_GELU_AUX_BIAS, 164) _IS(EPILOGUE_DGELU, 192) _IS(EPILOGUE_DGELU_BGRAD, 208)
    _IS(EPILOGUE_BGRADA, 256) _IS(EPILOGUE_BGRADB, 512)
#ifndef __HIP__
    _IS(EPILOGUE_RELU_AUX, 130) _IS(EPILOGUE_RELU_AUX_BIAS, 134) _IS(EPILOGUE_DRELU, 136) _IS(EPILOGUE_DRELU_BGRAD, 152)
#endif
};
enum _LT(Order_t) : int {
    _IS(ORDER_COL, 0) _IS(ORDER_ROW, 1)
#ifndef __HIP__
    _IS(ORDER_COL32, 2) _IS(ORDER_COL4_4R2_8C, 3) _IS(ORDER_COL32_2R_4R4, 4)
#endif
};
enum _LT(PointerMode_t) : int {
    _IS(POINTER_MODE_HOST, 0) _IS(POINTER_MODE_DEVICE, 1) _IS(POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST, 4)
#ifndef __HIP__
    _IS(POINTER_MODE_DEVICE_VECTOR, 2) _IS(POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO, 3)
#endif
};
enum _LT(MatrixLayoutAttribute_t) : int {
    _ARE(MATRIX_LAYOUT_TYPE, 0, 2) _ARE(MATRIX_LAYOUT_ORDER, 1, 3) _ARE(MATRIX_LAYOUT_ROWS, 2, 4)
    _ARE(MATRIX_LAYOUT_COLS, 3, 5) _ARE(MATRIX_LAYOUT_LD, 4, 6) _ARE(MATRIX_LAYOUT_BATCH_COUNT, 5, 0)
    _ARE(MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6, 1)
#ifndef __HIP__
    _IS(MATRIX_LAYOUT_PLANE_OFFSET, 7) _IS(MATRIX_LAYOUT_BATCH_MODE, 8)
#endif
};
enum _LT(MatmulDescAttributes_t) : int {
    _ARE(MATMUL_DESC_POINTER_MODE, 2, 13) _ARE(MATMUL_DESC_TRANSA, 3, 0) _ARE(MATMUL_DESC_TRANSB, 4, 1)
    _ARE(MATMUL_DESC_EPILOGUE, 7, 2) _ARE(MATMUL_DESC_BIAS_POINTER, 8, 3) _ARE(MATMUL_DESC_BIAS_DATA_TYPE, 26, 4)
    _ARE(MATMUL_DESC_EPILOGUE_AUX_POINTER, 11, 10) _ARE(MATMUL_DESC_EPILOGUE_AUX_LD, 12, 11)
    _ARE(MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, 13, 12) _ARE(MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER, 23, 9)
    _ARE(MATMUL_DESC_AMAX_D_POINTER, 21, 14)
    _ARE(MATMUL_DESC_A_SCALE_POINTER, 17, 5) _ARE(MATMUL_DESC_B_SCALE_POINTER, 18, 6)
    _ARE(MATMUL_DESC_C_SCALE_POINTER, 19, 7) _ARE(MATMUL_DESC_D_SCALE_POINTER, 20, 8)
#ifndef __HIP__
    _IS(MATMUL_DESC_COMPUTE_TYPE, 0) _IS(MATMUL_DESC_SCALE_TYPE, 1) _IS(MATMUL_DESC_TRANSC, 5)
    _IS(MATMUL_DESC_FILL_MODE, 6) _IS(MATMUL_DESC_BIAS_BATCH_STRIDE, 10) _IS(MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE, 14)
    _IS(MATMUL_DESC_SM_COUNT_TARGET, 15) _IS(MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER, 24) _IS(MATMUL_DESC_FAST_ACCUM, 25)
    _IS(MATMUL_DESC_A_SCALE_MODE, 31) _IS(MATMUL_DESC_B_SCALE_MODE, 32) _IS(MATMUL_DESC_C_SCALE_MODE, 33)
    _IS(MATMUL_DESC_D_SCALE_MODE, 34) _IS(MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE, 35)
    _IS(MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, 22) _IS(MATMUL_DESC_D_OUT_SCALE_POINTER, 36) _IS(MATMUL_DESC_D_OUT_SCALE_MODE, 37)
#endif
};
enum _LT(MatrixTransformDescAttributes_t) : int {
    _IS(MATRIX_TRANSFORM_DESC_SCALE_TYPE, 0) _IS(MATRIX_TRANSFORM_DESC_POINTER_MODE, 1)
    _IS(MATRIX_TRANSFORM_DESC_TRANSA, 2) _IS(MATRIX_TRANSFORM_DESC_TRANSB, 3)
};
enum _LT(MatmulPreferenceAttributes_t) : int {
    _IS(MATMUL_PREF_SEARCH_MODE, 0) _IS(MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)
#ifndef __HIP__
    _IS(MATMUL_PREF_REDUCTION_SCHEME_MASK, 3) _IS(MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)
    _IS(MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6) _IS(MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)
    _IS(MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8) _IS(MATMUL_PREF_MAX_WAVES_COUNT, 9) _IS(MATMUL_PREF_IMPL_MASK, 12)
#endif
};

// A descriptor is created, or else initialised in memory of the program's own.
#define _ATTRIBUTES(Descriptor, Attribute) \
    _ROUTINE(Descriptor##Destroy, "destroy", (_LT(Descriptor##_t), descriptor)) \
    _ROUTINE(Descriptor##SetAttribute, "set", \
             (_LT(Descriptor##_t), descriptor)(_LT(Attribute), attr)(const void *, buf)(size_t, sizeInBytes)) \
    _ROUTINE(Descriptor##GetAttribute, "get", \
             (_LT(Descriptor##_t), descriptor)(_LT(Attribute), attr)(void *, buf)(size_t, sizeInBytes)(size_t *, sizeWritten))
#define _DESCRIPTOR(Descriptor, words, Attribute, parameters) \
    typedef struct _LT(Descriptor##Opaque_t) { unsigned long data[words]; } *_LT(Descriptor##_t); \
    _ROUTINE(Descriptor##Create, "create", (_LT(Descriptor##_t) *, descriptor) parameters) \
    __NBGPU_EITHER(_ROUTINE(Descriptor##Init, "init", (_LT(Descriptor##_t), descriptor) parameters), ) \
    _ATTRIBUTES(Descriptor, Attribute)
_DESCRIPTOR(MatrixLayout, 8, MatrixLayoutAttribute_t, (_TYPE, type)(unsigned long, rows)(unsigned long, cols)(long, ld))
_DESCRIPTOR(MatmulDesc, 32, MatmulDescAttributes_t, (__NBGPU_BLAS(ComputeType_t), compute_type)(_TYPE, scale_type))
_DESCRIPTOR(MatrixTransformDesc, 8, MatrixTransformDescAttributes_t, (_TYPE, scale_type))
_DESCRIPTOR(MatmulPreference, 8, MatmulPreferenceAttributes_t, )

#define _HANDLE (_LT(Handle_t), handle)
#define _LAYOUT(name) (_LT(MatrixLayout_t), name##desc)
#define _PROBLEM _HANDLE(_LT(MatmulDesc_t), computeDesc) _LAYOUT(A) _LAYOUT(B) _LAYOUT(C) _LAYOUT(D)
_ROUTINE(Create, "open", (_LT(Handle_t) *, handle))
_ROUTINE(Destroy, "close", _HANDLE)
_ROUTINE(MatmulAlgoGetHeuristic, "heuristic", _PROBLEM(_LT(MatmulPreference_t), preference)(int, requestedAlgoCount)
         (_LT(MatmulHeuristicResult_t) *, result)(int *, returnAlgoCount))
_ROUTINE(Matmul, "matmul", _HANDLE(_LT(MatmulDesc_t), computeDesc)(const void *, alpha)(const void *, A) _LAYOUT(A)
         (const void *, B) _LAYOUT(B)(const void *, beta)(const void *, C) _LAYOUT(C)(void *, D) _LAYOUT(D)
         (const _LT(MatmulAlgo_t) *, algo)(void *, workspace)(size_t, workspaceSizeInBytes)(__nbgpu::stream_type, stream))
_ROUTINE(MatrixTransform, "transform", _HANDLE(_LT(MatrixTransformDesc_t), transformDesc)(const void *, alpha)
         (const void *, A) _LAYOUT(A)(const void *, beta)(const void *, B) _LAYOUT(B)(void *, C) _LAYOUT(C)
         (__nbgpu::stream_type, stream))

#ifdef __HIP__
_ROUTINE(GetVersion, "version", _HANDLE(int *, version))
_LACKING(GetGitRevision) _LACKING(GetArchName)
#else
inline size_t cublasLtGetVersion() { return CUBLAS_VERSION; }
inline size_t cublasLtGetCudartVersion() { return CUDART_VERSION; }
static constexpr auto &cublasLtGetStatusName = cublasGetStatusName, &cublasLtGetStatusString = cublasGetStatusString;
_ROUTINE(GetProperty, "property", (libraryPropertyType, type)(int *, value))
_ROUTINE(MatmulAlgoCheck, "heuristic", _PROBLEM(const cublasLtMatmulAlgo_t *, algo)(cublasLtMatmulHeuristicResult_t *, result))

// There is one algorithm, and nothing in it to tune.
enum cublasLtBatchMode_t : int { _IS(BATCH_MODE_STRIDED, 0) _IS(BATCH_MODE_POINTER_ARRAY, 1) };
enum cublasLtMatmulSearch_t : int { _IS(SEARCH_BEST_FIT, 0) _IS(SEARCH_LIMITED_BY_ALGO_ID, 1) };
enum cublasLtReductionScheme_t : int {
    _IS(REDUCTION_SCHEME_NONE, 0) _IS(REDUCTION_SCHEME_INPLACE, 1) _IS(REDUCTION_SCHEME_COMPUTE_TYPE, 2)
    _IS(REDUCTION_SCHEME_OUTPUT_TYPE, 4) _IS(REDUCTION_SCHEME_MASK, 7)
};
enum cublasLtMatmulMatrixScale_t : int {
    _IS(MATMUL_MATRIX_SCALE_SCALAR_32F, 0) _IS(MATMUL_MATRIX_SCALE_VEC16_UE4M3, 1) _IS(MATMUL_MATRIX_SCALE_VEC32_UE8M0, 2)
    _IS(MATMUL_MATRIX_SCALE_OUTER_VEC_32F, 3) _IS(MATMUL_MATRIX_SCALE_VEC128_32F, 4)
    _IS(MATMUL_MATRIX_SCALE_BLK128x128_32F, 5) _IS(MATMUL_MATRIX_SCALE_PER_BATCH_SCALAR_32F, 6)
};
enum cublasLtMatmulAlgoConfigAttributes_t : int {
    _IS(ALGO_CONFIG_ID, 0) _IS(ALGO_CONFIG_TILE_ID, 1) _IS(ALGO_CONFIG_SPLITK_NUM, 2) _IS(ALGO_CONFIG_REDUCTION_SCHEME, 3)
    _IS(ALGO_CONFIG_CTA_SWIZZLING, 4) _IS(ALGO_CONFIG_CUSTOM_OPTION, 5) _IS(ALGO_CONFIG_STAGES_ID, 6)
    _IS(ALGO_CONFIG_INNER_SHAPE_ID, 7) _IS(ALGO_CONFIG_CLUSTER_SHAPE_ID, 8)
};
enum cublasLtMatmulTile_t : int {
#define _TILES(a, b, c, d, e) CUBLASLT_MATMUL_TILE_##a, CUBLASLT_MATMUL_TILE_##b, CUBLASLT_MATMUL_TILE_##c, \
    CUBLASLT_MATMUL_TILE_##d, CUBLASLT_MATMUL_TILE_##e,
    CUBLASLT_MATMUL_TILE_UNDEFINED,
    _TILES(8x8, 8x16, 16x8, 8x32, 16x16) _TILES(32x8, 8x64, 16x32, 32x16, 64x8) _TILES(32x32, 32x64, 64x32, 32x128, 64x64)
    _TILES(128x32, 64x128, 128x64, 64x256, 128x128) _TILES(256x64, 64x512, 128x256, 256x128, 512x64)
#undef _TILES
};
#define _TYPES (cublasComputeType_t, computeType)(_TYPE, scaleType)(_TYPE, Atype)(_TYPE, Btype)(_TYPE, Ctype)(_TYPE, Dtype)
_ROUTINE(MatmulAlgoGetIds, "algorithms", _HANDLE _TYPES(int, requestedAlgoCount)(int *, algoIdsArray)(int *, returnAlgoCount))
_ROUTINE(MatmulAlgoInit, "algorithm", _HANDLE _TYPES(int, algoId)(cublasLtMatmulAlgo_t *, algo))
_ROUTINE(MatmulAlgoConfigSetAttribute, "configure", (cublasLtMatmulAlgo_t *, algo)(cublasLtMatmulAlgoConfigAttributes_t, attr)
         (const void *, buf)(size_t, sizeInBytes))
_ROUTINE(MatmulAlgoConfigGetAttribute, "configuration", (const cublasLtMatmulAlgo_t *, algo)
         (cublasLtMatmulAlgoConfigAttributes_t, attr)(void *, buf)(size_t, sizeInBytes)(size_t *, sizeWritten))
#undef _TYPES
_LACKING(MatmulAlgoCapGetAttribute) _LACKING(HeuristicsCacheGetCapacity) _LACKING(HeuristicsCacheSetCapacity)
_LACKING(LoggerSetCallback) _LACKING(LoggerSetFile) _LACKING(LoggerOpenFile) _LACKING(LoggerSetLevel)
_LACKING(LoggerSetMask) _LACKING(LoggerForceDisable)
#endif

#undef _LT
#undef _IS
#undef _ARE
#undef _ROUTINE
#undef _LACKING
#undef _TYPE
#undef _ATTRIBUTES
#undef _DESCRIPTOR
#undef _HANDLE
#undef _LAYOUT
#undef _PROBLEM
