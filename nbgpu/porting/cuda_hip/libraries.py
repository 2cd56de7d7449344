"""What a port of cuBLAS's calls to hipBLAS needs beyond new names."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nbgpu.frontends import includes
from nbgpu.frontends.cxx.lexer import Token, Tokens
from nbgpu.frontends.unit import Unit

# The types that cuBLAS's headers bring in and hipBLAS's do not: their names, CUDA's own header, and HIP's.
_BROUGHT_IN = (
    (r"\b(__)?half2?\b|\b__\w*(2half|half2)\w*", "cuda_fp16.h", "hip/hip_fp16.h"),
    (r"\b(__)?nv_bfloat162?\b", "cuda_bf16.h", "hip/hip_bf16.h"),
)


def rows_before(header: str, unit: Unit) -> Iterator[tuple[str, str]]:
    """The lines that must come before the twin of `header`, each with the reason."""
    if header not in ("cublas_v2.h", "cublasLt.h", "cublas_api.h"):
        return
    included = {name for source in (unit.source, *unit.headers.values()) for name in includes.included_names(source)}
    for pattern, own, twin in _BROUGHT_IN:
        if own not in included and unit.mentions(pattern):
            yield f"#include <{twin}>", f"<{header}> brings in <{own}>, and its twin does not"
    if unit.mentions(r"\bcublasHgemm"):
        yield "#define HIPBLAS_USE_HIP_HALF", "without `HIPBLAS_USE_HIP_HALF`, hipBLAS takes a half as an integer"


def compute_types(tokens: Tokens) -> Iterator[tuple[Token, str]]:
    """cuBLAS still takes a data type for the compute type of `GemmEx`, and ROCm 7 does not. With what it wants."""
    for name, places in tokens.places.items():
        for index in places if re.fullmatch(r"cublasGemm(Strided)?(Batched)?Ex(_64)?", name) else ():
            arguments = tokens.arguments(index + 1) if tokens[index + 1].text == "(" else []
            for token in arguments[-2] if len(arguments) > 1 else ():
                if match := re.fullmatch(r"CUDA_[RC]_(16F|32F|64F|32I)", token.text):
                    yield token, f"HIPBLAS_COMPUTE_{match[1]}"
