"""The languages that nbgpu knows, and how to tell them apart."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.errors import CompileError
from nbgpu.frontends.cxx import declarators
from nbgpu.frontends.cxx.lexer import Tokens
from nbgpu.frontends.source import Source


class Spelling(NamedTuple):
    """How a remedy writes each. A barrier may have a place for OpenCL's flag."""

    barrier: str
    warp_barrier: str
    fence: str
    atomic: str


class Language(NamedTuple):
    """What other layers must know of a language. The defaults are CUDA's."""

    title: str
    extension: str
    kernel_marker: str = "`__global__`"
    spelling: Spelling = Spelling("`__syncthreads()`", "`__syncwarp()`", "`__threadfence()`", "`atomicAdd`")
    assembly: str = "inline assembly"
    has_warps: bool = True
    """Its code depends on the device's warp size."""
    has_exact_launches: bool = False
    """A launch of some number of threads is not rounded up to whole blocks."""
    faults_on_zero_divisor: bool = True
    shifts_everything_out: bool = True
    """A shift by the type's width or more. Otherwise only the count's low bits are used."""
    printf_counts_arguments: bool = True
    """Otherwise it gives zero."""
    allows_return_before_barrier: bool = True
    has_exact_masks: bool = False
    """The mask of a warp operation must be the lanes that make it, and name no other."""
    states_memory_orders: bool = True
    """An ordering on an atomic in its IR comes from the source."""
    passes_orders_as_arguments: bool = False
    """Its barriers, fences and atomics are told which memory, order and scope they are for."""
    has_python_arrays: bool = False
    """An index is checked against its own axis, and is written `a[i, j]`."""


LANGUAGES = {
    "cuda": Language("CUDA", ".cu", assembly="inline PTX with such an operand"),
    "hip": Language("HIP", ".hip", shifts_everything_out=False, has_exact_masks=True),
    "opencl": Language(
        "OpenCL C",
        ".cl",
        kernel_marker="`__kernel`",
        spelling=Spelling("`barrier({})`", "`barrier({})`", "`mem_fence(CLK_GLOBAL_MEM_FENCE)`", "`atomic_add`"),
        has_warps=False,
        has_exact_launches=True,
        faults_on_zero_divisor=False,
        shifts_everything_out=False,
        printf_counts_arguments=False,
        allows_return_before_barrier=False,
        passes_orders_as_arguments=True,
    ),
    "numba": Language(
        "Numba",
        ".py",
        kernel_marker="`@cuda.jit`",
        spelling=Spelling("`cuda.syncthreads()`", "`cuda.syncwarp()`", "`cuda.threadfence()`", "`cuda.atomic.add`"),
        states_memory_orders=False,
        has_python_arrays=True,
    ),
}
TITLES = {name: language.title for name, language in LANGUAGES.items()}

# HIP is often kept in .cu files, so that extension tells nothing.
_EXTENSIONS = {language.extension: name for name, language in LANGUAGES.items() if name != "cuda"}
_CUDA_OR_HIP = r"\b(__global__|__device__)\b"
_OPENCL = r"\b__kernel\b|\bkernel\s+(void|__attribute__)\b|\bget_(global|local|group)_id\b"
_HIP = r"\bhip[A-Z]\w+|\bHIP_[A-Z_]+\b|\b__hip_\w+|\bunsafeAtomicAdd\b|\b__AMDGCN_\w+|\b__lane_id\b"
_HIP_HEADER = r'(?m)^[ \t]*#[ \t]*include[ \t]*[<"]hip/'
_CUDA = r"\bcuda[A-Z_]\w+|\b__CUDA_ARCH__\b|_sync\s*\(\s*0[xX][fF]{8}[uU]?\b"
_MASKLESS = r"\b__(shfl(_up|_down|_xor)?|ballot|any|all)\s*\("
_PYTHON = r"(?m)^[ \t]*(@[\w.]*jit\b|from numba\b|import numba\b|def \w+\()"
_KERNEL_NAME = (
    r"\b(?:__global__|__kernel|kernel(?=\s+(?:void|__attribute__)))\b"
    r"(?:\s|\w+\b(?!\s*\()|(?:__launch_bounds__|__attribute__)\s*\([^{};]*?\)+)*?(?!__launch|__attr)(\w+)\s*\("
)


def choose(source: Source, named: str | None, headers: Iterable[Source] = ()) -> str:
    """The language that was named, checked; or else the one that the source looks like."""
    language = named.lower() if isinstance(named, str) else named or _detect(source, list(headers))
    if language not in TITLES:
        help = f"the languages are {', '.join(TITLES)}"
        raise CompileError(Diagnostic(f"there is no language {named!r}", help=help))
    return language


def _detect(source: Source, headers: list[Source]) -> str:
    code, text = source.code, source.text
    if re.search(_PYTHON, code):
        return "numba"
    if by_extension := _EXTENSIONS.get(os.path.splitext(source.name or "")[1].lower()):
        return by_extension
    if not re.search(f"{_CUDA_OR_HIP}|{_OPENCL}", code):  # The kernels must be in the headers.
        code = "\n".join([code, *(header.code for header in headers)])
        text = "\n".join([text, *(header.text for header in headers)])
    if re.search(_OPENCL, code) and not re.search(_CUDA_OR_HIP, code):
        return "opencl"
    names = set(re.findall(_HIP, code))
    if re.search(_HIP_HEADER, text) or (names and names - declarators.declared(Tokens(text), names)):
        return "hip"
    return "hip" if re.search(_MASKLESS, code) and not re.search(_CUDA, code) else "cuda"


def kernel_names(text: str) -> list[str]:
    """The kernels that `text` seems to define, for when it does not compile."""
    return re.findall(_KERNEL_NAME, text) + re.findall(r"@[\w.]*jit\b.*\s+def\s+(\w+)", text)


def find_main(source: Source) -> Span | None:
    match = re.search(r"(?m)(?:\b(?:int(?:32_t)?|void|auto)\s+|^(?=main\s*\([^()]*\)\s*\{))(main)\s*\(", source.code)
    is_kernel = "main" in kernel_names(source.code) if match else False
    return source.span_at(source.text, match.start(1), len("main")) if match and not is_kernel else None
