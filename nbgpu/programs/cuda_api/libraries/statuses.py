"""Each library's own status for what went wrong. The jobs name that by the runtime's nearest error code."""

from __future__ import annotations

from nbgpu.programs.cuda_api.state import ErrorCode

BAD_HANDLE = ErrorCode.InvalidResourceHandle
BAD_VALUE = ErrorCode.InvalidValue
BAD_SIZE = ErrorCode.InvalidConfiguration
BAD_TYPE = ErrorCode.IllegalState
BAD_ADDRESS = ErrorCode.IllegalAddress
NO_MEMORY = ErrorCode.MemoryAllocation
UNSUPPORTED = ErrorCode.NotSupported
EARLIER_FAULT = ErrorCode.LaunchFailure

# The name, and the number from NVIDIA and from AMD. BAD_ADDRESS also stands for whatever is not listed.
_BLAS = {
    BAD_HANDLE: ("STATUS_NOT_INITIALIZED", 1, 1),
    NO_MEMORY: ("STATUS_ALLOC_FAILED", 3, 2),
    BAD_VALUE: ("STATUS_INVALID_VALUE", 7, 3),
    BAD_ADDRESS: ("STATUS_EXECUTION_FAILED", 13, 5),
    UNSUPPORTED: ("STATUS_NOT_SUPPORTED", 15, 7),
}
_FFT = {
    BAD_HANDLE: ("INVALID_PLAN", 1, 1),
    NO_MEMORY: ("ALLOC_FAILED", 2, 2),
    BAD_TYPE: ("INVALID_TYPE", 3, 3),
    BAD_VALUE: ("INVALID_VALUE", 4, 4),
    BAD_ADDRESS: ("EXEC_FAILED", 6, 6),
    BAD_SIZE: ("INVALID_SIZE", 8, 8),
    UNSUPPORTED: ("NOT_SUPPORTED", 16, 16),
}
_RAND = {
    BAD_HANDLE: ("STATUS_NOT_INITIALIZED", 101, 101),
    NO_MEMORY: ("STATUS_ALLOCATION_FAILED", 102, 102),
    BAD_TYPE: ("STATUS_TYPE_ERROR", 103, 103),
    UNSUPPORTED: ("STATUS_TYPE_ERROR", 103, 103),
    BAD_VALUE: ("STATUS_OUT_OF_RANGE", 104, 104),
    BAD_SIZE: ("STATUS_LENGTH_NOT_MULTIPLE", 105, 105),
    BAD_ADDRESS: ("STATUS_LAUNCH_FAILURE", 201, 201),
    EARLIER_FAULT: ("STATUS_PREEXISTING_FAILURE", 202, 202),
}
_ROCBLAS = {
    BAD_HANDLE: ("invalid_handle", 1),
    UNSUPPORTED: ("not_implemented", 2),
    BAD_ADDRESS: ("invalid_pointer", 3),
    BAD_VALUE: ("invalid_size", 4),
    NO_MEMORY: ("memory_error", 5),
}
_TABLES = {"blas": _BLAS, "blasLt": _BLAS, "fft": _FFT, "rand": _RAND}


def status(vendor: str, library: str, code: ErrorCode) -> tuple[str, int]:
    if vendor == "roc":
        name, number = _ROCBLAS.get(code, _ROCBLAS[BAD_ADDRESS])
        return f"rocblas_status_{name}", number
    name, nvidia, amd = _TABLES[library].get(code, _TABLES[library][BAD_ADDRESS])
    return f"{vendor}{library.removesuffix('Lt')}_{name}".upper(), nvidia if vendor == "cu" else amd
