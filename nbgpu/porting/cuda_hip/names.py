"""What CUDA and HIP call the same thing. Where a name has several twins, the first is used."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

from nbgpu.porting.library import FOLDER

HEADERS = [
    ("cuda_runtime.h", "hip/hip_runtime.h"),
    ("cuda_runtime_api.h", "hip/hip_runtime_api.h"),
    ("cuda_fp16.h", "hip/hip_fp16.h"),
    ("cuda_bf16.h", "hip/hip_bf16.h"),
    ("cuda_bf16.h", "hip/hip_bfloat16.h"),
    ("cuda_fp8.h", "hip/hip_fp8.h"),
    ("cuComplex.h", "hip/hip_complex.h"),
    ("math_constants.h", "hip/hip_math_constants.h"),
    ("vector_types.h", "hip/hip_vector_types.h"),
    ("cooperative_groups.h", "hip/hip_cooperative_groups.h"),
    ("cooperative_groups/reduce.h", "hip/cooperative_groups/hip_reduce.h"),
    ("cooperative_groups/scan.h", "hip/cooperative_groups/hip_scan.h"),
    ("cuda_gl_interop.h", "hip/hip_gl_interop.h"),
    ("nvrtc.h", "hip/hiprtc.h"),
    ("cublas_v2.h", "hipblas/hipblas.h"),
    ("cublas.h", "hipblas/hipblas.h"),
    ("cublas_api.h", "hipblas/hipblas.h"),
    ("cublas_v2.h", "hipblas.h"),
    ("cufft.h", "hipfft/hipfft.h"),
    ("cufft.h", "hipfft.h"),
    ("cufftXt.h", "hipfft/hipfftXt.h"),
    ("curand.h", "hiprand/hiprand.h"),
    ("curand.h", "hiprand.h"),
    ("curand_kernel.h", "hiprand/hiprand_kernel.h"),
    ("curand_kernel.h", "hiprand_kernel.h"),
    ("cusparse.h", "hipsparse/hipsparse.h"),
    ("cusparse_v2.h", "hipsparse/hipsparse.h"),
    ("cusolverDn.h", "hipsolver/hipsolver.h"),
    ("cusolverSp.h", "hipsolver/hipsolver.h"),
    ("cublasLt.h", "hipblaslt/hipblaslt.h"),
    ("cuda_texture_types.h", "hip/hip_texture_types.h"),
    ("library_types.h", "hip/library_types.h"),
    ("nccl.h", "rccl/rccl.h"),
    *(
        (f"thrust/system/cuda/{name}.h", f"thrust/system/hip/{name}.h")
        for name in ("execution_policy", "error", "memory", "vector")
    ),
    ("cub/cub.cuh", "hipcub/hipcub.hpp"),
    *(
        (f"{name}.h", "hip/hip_runtime.h")
        for name in (
            *("cuda", "cuda_profiler_api", "device_launch_parameters", "device_functions", "builtin_types"),
            *("device_atomic_functions", "driver_types", "math_functions", "vector_functions"),
        )
    ),
    *(("cuda_runtime.h", f"hip/{name}.h") for name in ("device_functions", "math_functions", "hip_common")),
]

_IRREGULAR = [
    ("cudaDeviceProp", "hipDeviceProp_t"),
    ("cudaError_t", "hipError_t"),
    ("cudaError", "hipError_t"),
    ("cudaDeviceAttr", "hipDeviceAttribute_t"),
    ("cudaLimit", "hipLimit_t"),
    ("cudaFuncCache", "hipFuncCache_t"),
    ("cudaPointerAttributes", "hipPointerAttribute_t"),
    ("cudaDeviceSynchronize", "hipDeviceSynchronize"),
    ("cudaThreadSynchronize", "hipDeviceSynchronize"),
    ("cudaDeviceReset", "hipDeviceReset"),
    ("cudaThreadExit", "hipDeviceReset"),
    ("cudaMallocHost", "hipHostMalloc"),
    ("cudaHostAlloc", "hipHostMalloc"),
    ("cudaFreeHost", "hipHostFree"),
    *((f"cudaHostAlloc{x}", f"hipHostMalloc{x}") for x in ("Default", "Portable", "Mapped", "WriteCombined")),
    ("cudaErrorMemoryAllocation", "hipErrorOutOfMemory"),
    ("cudaErrorInitializationError", "hipErrorNotInitialized"),
    ("cudaDevAttrMultiProcessorCount", "hipDeviceAttributeMultiprocessorCount"),
    ("cudaDevAttrGlobalMemoryBusWidth", "hipDeviceAttributeMemoryBusWidth"),
    ("cudaDevAttrMaxSharedMemoryPerBlockOptin", "hipDeviceAttributeSharedMemPerBlockOptin"),
    ("cudaDeviceScheduleBlockingSync", "hipDeviceScheduleBlockingSync"),
    ("cudaDeviceBlockingSync", "hipDeviceScheduleBlockingSync"),
    ("cudaGraphicsGLRegisterBuffer", "hipGraphicsGLRegisterBuffer"),
    ("cudaGraphicsGLRegisterImage", "hipGraphicsGLRegisterImage"),
    ("cudaGraphicsRegisterFlagsWriteDiscard", "hipGraphicsRegisterFlagsWriteDiscard"),
    ("cudaGraphicsMapFlagsWriteDiscard", "hipGraphicsRegisterFlagsWriteDiscard"),
    ("cudaLibXtDesc", "hipLibXtDesc"),
    *(
        (f"cufftXt{x}", f"hipfftXt{x}")
        for x in ["SetGPUs", "Malloc", "Memcpy", "Free", "MakePlanMany", "SubFormat", "CopyType"]
    ),
    *((f"cufftXtExecDescriptor{x}", f"hipfftXtExecDescriptor{x}") for x in ["C2C", "R2C", "C2R", "Z2Z", "D2Z", "Z2D"]),
    *(
        (f"CUFFT_XT_FORMAT_{x}", f"HIPFFT_XT_FORMAT_{x}")
        for x in ("INPUT", "OUTPUT", "INPLACE", "INPLACE_SHUFFLED", "1D_INPUT_SHUFFLED")
    ),
    *((f"CUFFT_COPY_{x}", f"HIPFFT_COPY_{x}") for x in ("HOST_TO_DEVICE", "DEVICE_TO_HOST", "DEVICE_TO_DEVICE")),
    ("cudaDataType", "hipDataType"),
    ("cudaDataType_t", "hipDataType"),
    ("CUDART_VERSION", "HIP_VERSION"),
    ("__CUDACC__", "__HIPCC__"),
    ("__CUDACC__", "__HIP__"),
    ("__CUDACC__", "__HIP_PLATFORM_NVIDIA__"),
    ("__CUDACC_RTC__", "__HIPCC_RTC__"),
    ("__NVCC__", "__HIPCC__"),
    ("__CUDA_ARCH__", "__HIP_DEVICE_COMPILE__"),
    ("__nv_bfloat16", "__hip_bfloat16"),
    ("nv_bfloat16", "__hip_bfloat16"),
    ("__nv_bfloat16", "hip_bfloat16"),
    ("__nv_bfloat162", "__hip_bfloat162"),
    ("nv_bfloat162", "__hip_bfloat162"),
    *(
        (f"__nv_{name}", f"__hip_{name}")
        for name in (
            *("bfloat16_raw", "bfloat162_raw", "saturation_t", "fp8_interpretation_t"),
            *(f"fp8{count}_{kind}" for count in ("", "x2", "x4") for kind in ("e4m3", "e5m2", "storage_t")),
            *(f"cvt_{source}_to_fp8" for source in ("float", "double", "halfraw", "bfloat16raw")),
            *(f"cvt_{source}2_to_fp8x2" for source in ("float", "double", "halfraw", "bfloat16raw")),
            *("cvt_fp8_to_halfraw", "cvt_fp8x2_to_halfraw2"),
        )
    ),
    *((f"__NV_{name}", f"__HIP_{name}") for name in ("E4M3", "E5M2", "NOSAT", "SATFINITE")),
    *(
        (f"CUDART_{name}_{type}", f"HIPRT_{name}_{type}")
        for name in ("ZERO", "NEG_ZERO", "ONE", "INF", "NAN", "MIN_DENORM", "MAX_NORMAL")
        for type in ("FP16", "BF16")
    ),
]


# Library names that are missing from HIPIFY's tables. A name that is in those keeps its twin from there.
_OF_LIBRARIES = [
    ("cublasGetStatusName", "hipblasStatusToString"),
    ("cublasGetStatusString", "hipblasStatusToString"),
    ("cublasLtGetStatusName", "hipblasStatusToString"),
    ("cublasLtGetStatusString", "hipblasStatusToString"),
    ("cublasCgemm3m", "hipblasCgemm"),
    ("cublasZgemm3m", "hipblasZgemm"),
    ("CUBLAS_GEMM_DEFAULT_TENSOR_OP", "HIPBLAS_GEMM_DEFAULT"),
    ("CUBLAS_GEMM_DFALT_TENSOR_OP", "HIPBLAS_GEMM_DEFAULT"),
    ("cudaDataType", "hipblasDatatype_t"),
    *((f"CUDA_{x}_{y}", f"HIPBLAS_{x}_{y[:3]}") for x in "RC" for y in ("16F", "32F", "64F", "8I", "32I", "16BF")),
    *((f"CUDA_R_8F_{x}", f"HIP_R_8F_{x}") for x in ("E4M3", "E5M2")),
    *((f"cufftXt{x}", f"hipfftXt{x}") for x in ("Exec", "GetSizeMany")),
    ("cuComplex", "hipblasComplex"),
    ("cuDoubleComplex", "hipblasDoubleComplex"),
]


def _library_pairs() -> Iterator[tuple[str, str]]:
    text = re.sub(r"(?m)^#.*", "", (FOLDER / "library_names.txt").read_text("utf-8"))
    for cuda, hip, words in re.findall(r"\[(\w*) (\w*)\]([^\[]*)", text):
        for old, _, new in (word.partition("=") for word in words.split()):
            yield cuda + old, hip + (new or old)


@functools.cache
def _table(target: str) -> dict[str, str]:
    _, _, stems = (FOLDER / "runtime_names.txt").read_text("utf-8").partition("\n")
    pairs = [*_IRREGULAR, *((f"cuda{stem}", f"hip{stem}") for stem in stems.split()), *_library_pairs()]
    pairs += _OF_LIBRARIES
    return dict(pair if target == "hip" else pair[::-1] for pair in reversed(pairs))


def twin(name: str, target: str) -> str | None:
    """What the `target` language calls a function, type or constant of the other."""
    return _table(target).get(name.replace("_v2", "") if name.startswith(("cublas", "hipblas")) else name)


def header(name: str, target: str) -> str | None:
    if part := re.fullmatch(r"cub/([\w/]+)\.cuh" if target == "hip" else r"hipcub/(\w+/\w+)\.hpp", name):
        return f"hipcub/{part[1].replace('cub', 'hipcub')}.hpp" if target == "hip" else f"cub/{part[1]}.cuh"
    pairs = HEADERS if target == "hip" else [(hip, cuda) for cuda, hip in HEADERS]
    return next((new for old, new in pairs if old == name), None)
