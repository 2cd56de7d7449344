"""What the engine lacks, and the remedies for mistakes that a compiler words poorly."""

from __future__ import annotations

import dataclasses
import re
import unicodedata

from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.frontends.clang import cccl_advice, habits
from nbgpu.frontends.source import DASHES

_NOT_SUPPORTED = "not supported on the cpu device"

# Feature, the names that give it away in an error, and what to do instead.
_FEATURES = {
    "inline PTX with such an operand": (None, "give it numbers and pointers, under `h`, `r`, `l`, `f`, `d` or `n`"),
    "inline assembly": (
        r"(invalid|unknown) (\w+ )?(constraint|register name) .* in asm",
        "write it in C++, with the language's own intrinsics",
    ),
    "this built-in of a vendor's compiler": (
        r"'(__builtin_amdgcn_|__nvvm_)\w+'",
        "use the language's portable intrinsics, such as its shuffles and votes",
    ),
    "textures and surfaces": (
        r"'(tex(1D|2D|3D|Cubemap)\w*|surf(1D|2D|3D)\w*|texture|surface|(cuda|hip)(Texture|Surface)\w+"
        r"|(cuda|hip)(ResourceDesc|ChannelFormatDesc|Array|Array_t)|(texture|surface)_\w+\.h)'",
        "pass the data as a pointer, and do the clamping and interpolation in the kernel; "
        "only a whole program can create texture objects",
    ),
    "depth and multisample images": (
        r"'image2d\w*_(depth|msaa)_t'",
        "use an `image2d_t` with one channel of floats, or an `image2d_array_t` with a layer for each sample",
    ),
    "rocWMMA": (
        r"'rocwmma(/[\w./]+)?'",
        "write the tiles in CUDA, with `nvcuda::wmma`, or multiply them with ordinary loops over shared memory",
    ),
    "this part of cuRAND": (
        r"'(cu|hip)rand(Make|State\w*(Sobol|Mtgp)|_mtgp|_discrete)[\w./]*'|'mtgp32\w+'",
        "draw the numbers in a kernel, with `curand_kernel.h` and its default, Philox or MRG32k3a generator",
    ),
    "the driver API, or compiling at run time,": (
        r"'(CU[a-z]\w+|CU_[A-Z_]+|CUDA_(SUCCESS|ERROR_\w+)|NVRTC_\w+|PFN_cu\w+"
        r"|cu(Init|Device|Driver|Ctx|Module|Library|Link|Launch|Func|Get|Mem|Stream|Event|TensorMap|Occupancy)\w*"
        r"|(nv|hip/hip|hip)rtc[\w./]*|hipModule\w*)'",
        "put the kernels in the source, and launch them with `<<<...>>>`",
    ),
    "this interface to cuBLAS, cuFFT or their kin": (
        r"'(cublas(Xt|Mp|Init|Shutdown|Alloc|Free|GetError|Status\b)|cu(blas|fft)dx|cufftMp|cudaLibXt|(cu|hip)fftCallback"
        r"|roc(fft|rand)_)\w*'",
        "use the routines of `cublas_v2.h`, `cufft.h` and `curand.h`, or of their twins in HIP, from the host",
    ),
    "launching a kernel from a kernel (dynamic parallelism)": (
        r"reference to __global__ function '[^']*' in (__global__|__device__) function"
        r"|call to __global__ function from __(global|device)__ function|kernel launch from"
        r"|'(cudaConfigureCall|__cudaPushCallConfiguration)'",
        "only CUDA has it, in a function marked `__global__` or `__device__` that no macro defines; "
        "or launch the second kernel from the host",
    ),
    "a group of several grids, or a cluster of blocks,": (
        r"'(this_multi_grid|multi_grid_group|this_cluster|cluster_group|__cluster\w+|__threadfence_cluster)'",
        "there is one device; blocks can meet with `this_grid().sync()`, and share data through global memory",
    ),
    "Intel's own sub-group functions": (
        r"'intel_sub_group_\w+'",
        "use `sub_group_shuffle` and its kin, under `-cl-std=CL3.0`, and plain loads and stores",
    ),
    "pipes": (
        r"'(\w*(read|write)_pipe|reserve_id_t)'",
        "pass a `__global` array and a counter, and take places in it with `atomic_inc`",
    ),
    "kernels that enqueue kernels": (
        r"'(enqueue_(kernel|marker)|get_default_queue|ndrange_([123]D|t))'",
        "launch the second kernel from the host; in CUDA a kernel can launch another",
    ),
}
# Libraries whose headers are accepted, though we have nothing of them. These are looked at after the rest.
_FEATURES |= {
    "PyTorch's C++ interface": (
        r"'(torch|at|c10|caffe2|py|pybind11|nanobind)(::\w+)*'"
        r"|'(TORCH|AT|C10|THC|PYBIND11|NB)_\w+'|'Py(_\w+|Object|Module\w+|MODINIT_FUNC)'",
        "give the kernel pointers and sizes, and launch it from Python, where it takes tensors as they are",
    ),
    "CUTLASS, with CuTe,": (
        r"'(cutlass|cute|ck|ck_tile)'|'(CUTLASS|CUTE|CK)_\w+'",
        "write the tiles with `nvcuda::wmma` or with `mma.sync` in inline PTX",
    ),
    **{
        library: (
            rf"'({prefixes})(?![a-z])\w*'",
            "do that step in a kernel of your own, or in Python with NumPy or SciPy",
        )
        for library, prefixes in {
            "cuDNN": "cudnn|CUDNN",
            "cuSPARSE": "cusparse|CUSPARSE|cudss",
            "cuSOLVER": "cusolver|CUSOLVER",
            "cuTENSOR": "cutensor|CUTENSOR",
            "NPP": "npp[is]?|Npp[is]?|NPP",
            "MIOpen": "miopen|MIOPEN",
            "hipSPARSE, with rocSPARSE,": "(hip|roc)sparse|(HIP|ROC)SPARSE",
            "hipSOLVER, with rocSOLVER,": "(hip|roc)solver|(HIP|ROC)SOLVER",
            "this library of a vendor's": "cu(pti|File|statevec)|hiptensor|rocalution|nv(jpeg|comp|graph)|[oO]ptix",
        }.items()
    },
    "work among several processes (MPI, NCCL and their kin)": (
        r"'(MPI_|nccl[A-Z]|NCCL_|(nv|roc)shmem|NVSHMEM_)\w*'",
        "run it as one process, and copy between buffers in place of sending",
    ),
    "managing the card (NVML, ROCm SMI and HSA)": (
        r"'(nvml[A-Z]|NVML_|rsmi_|RSMI_|amdsmi_|hsa_|HSA_)\w*'",
        "there is no card to ask; `cudaGetDeviceProperties` describes the cpu device",
    ),
    "sharing memory with graphics": (
        r"'(cuda|hip)(Graphics|GL|EGL|D3D|VDPAU)\w+'",
        "copy the pixels to the host, and show them from there",
    ),
    "the older interface to arrive/wait barriers": (
        r"'(__mbarrier_\w+|awbarrier)'",
        "use `cuda::barrier` from `<cuda/barrier>`, or `mbarrier` in inline PTX",
    ),
    "a float of fewer than 8 bits": (
        r"'__(nv|hip)_(fp[46]\w*|cvt_\w*fp[46]\w*|fp8\w*_e8m0)'",
        "keep the bits in an integer, and decode them with a table",
    ),
}
_NOT_IN_THE_RUNTIME = "is a part of the runtime API that the cpu device does not have"
_PLURAL_FEATURES = {"textures and surfaces", "Intel's own sub-group functions", "pipes"}
_PLURAL_FEATURES |= {"kernels that enqueue kernels", "depth and multisample images"}

# The languages, a pattern in clang's message, and the remedy.
_REMEDIES = (
    (
        "cuda",
        r"undeclared identifier '(__shfl(?:_up|_down|_xor)?|__ballot|__any|__all)'",
        r"CUDA dropped this form: write `\1_sync(0xffffffff, ...)`. If the code is HIP, say `%%kernel hip`",
    ),
    ("cuda", r"'(?:hip[A-Z]\w+|hip/[\w./]+)'", "this name is HIP's: say `%%kernel hip`"),
    (
        "hip",
        r"'cuda\w+(?:\.h)?'",
        "this name is CUDA's: say `%%kernel cuda`, or use the name that starts with `hip`",
    ),
    *(
        (
            language,
            rf"(?:type name|identifier) '((?i:{start})(?:[A-Z_]\w*)?)'",
            rf"add `#include <{header}>`; if that is there and `\1` is not misspelt, the cpu device does not have it",
        )
        for language, start, header in (
            ("cuda", "cublasLt", "cublasLt.h"),
            ("cuda", "cublas", "cublas_v2.h"),
            ("cuda", "cufft", "cufft.h"),
            ("cuda", "curand(?=Gen|Cre|Set|Des|Status|Rng|_RNG|_STATUS)", "curand.h"),
            ("hip", "hipblasLt", "hipblaslt/hipblaslt.h"),
            ("hip", "hipblas", "hipblas/hipblas.h"),
            ("hip", "rocblas", "rocblas/rocblas.h"),
            ("hip", "hipfft", "hipfft/hipfft.h"),
            ("hip", "hiprand(?=Gen|Cre|Set|Des|Status|Rng|_RNG|_STATUS)", "hiprand/hiprand.h"),
        )
    ),
    ("cuda", r"identifier '(?:nvcuda|wmma)'", "add `#include <mma.h>`, and `using namespace nvcuda;`"),
    ("hip", r"identifier '(?:nvcuda|wmma)'", "this name is CUDA's: say `%%kernel cuda`. AMD's library is rocWMMA"),
    ("cuda", r"identifier '__(?:pipeline|mbarrier)_\w+'", "add `#include <cuda_pipeline.h>`"),
    ("cuda", r"(?:type name|identifier) 'curand\w*'", "add `#include <curand_kernel.h>`"),
    (
        "cuda hip",
        r"(?:type name|identifier) '((?:cuda|hip)[A-Z]\w+)'",
        rf"unless it is misspelt, `\1` {_NOT_IN_THE_RUNTIME}",
    ),
    ("hip", r"mask must be a 64-bit", "write `__activemask()` for all lanes, and keep masks in `unsigned long long`"),
    ("cuda", r"(?:type name|identifier) '(?:__)?half2?'", "add `#include <cuda_fp16.h>`"),
    ("hip", r"(?:type name|identifier) '(?:__)?half2?'", "add `#include <hip/hip_fp16.h>`"),
    ("cuda", r"(?:type name|identifier) '(?:__)?nv_bfloat162?'", "add `#include <cuda_bf16.h>`"),
    ("cuda", r"(?:type name|identifier) '__nv_\w*fp8\w*'", "add `#include <cuda_fp8.h>`"),
    ("hip", r"(?:type name|identifier) '__hip_\w*fp8\w*'", "add `#include <hip/hip_fp8.h>`"),
    (
        "cuda hip",
        r"identifier '(?:get_(?:global|local|group)_\w+)'",
        "this is OpenCL C: say `%%kernel opencl`",
    ),
    ("opencl", r"'(?:threadIdx|blockIdx|blockDim|__global__)'", "this is CUDA or HIP: say `%%kernel cuda`"),
    (
        "cuda hip",
        r"call to __host__ function from|reference to __host__ function",
        "a kernel can call only functions marked `__device__`",
    ),
    (
        "cuda hip",
        r"reference to __host__ variable",
        "mark the variable `__device__`, `__constant__` or `constexpr`, or pass it as an argument",
    ),
    (
        "cuda",
        r"invalid operands to binary expression \('(?:const )?(?:float|double|u?int)[234]'",
        "CUDA's vector types have no operators, unlike HIP's: define the operator, or work on .x, .y and so on",
    ),
    (
        "cuda hip opencl",
        r"^(unknown argument|unsupported option)",
        "flags go to clang, not to a vendor's compiler; for `--use_fast_math` say `--fast-math`",
    ),
    ("cuda hip opencl", r"file not found", "headers are looked for beside the source, then in each `-I DIR`"),
)


def missing_feature(feature: str, span: Span | None) -> Diagnostic:
    verb = "are" if feature in _PLURAL_FEATURES else "is"
    return Diagnostic(f"{feature} {verb} {_NOT_SUPPORTED}", span, help=_FEATURES[feature][1])


def is_missing_feature(diagnostic: Diagnostic) -> bool:
    return diagnostic.message.endswith(_NOT_SUPPORTED)


def is_lack(diagnostic: Diagnostic) -> bool:
    """Whether it is about something that a GPU has and we do not, and so no mistake of the user's."""
    is_coded = diagnostic.code == "unsupported"
    return is_coded or is_missing_feature(diagnostic) or diagnostic.help.endswith(_NOT_IN_THE_RUNTIME)


def without_device(message: str) -> str:
    return message.replace(_NOT_SUPPORTED, "not supported")


def improve(diagnostic: Diagnostic, language: str, source: str = "") -> Diagnostic:
    if diagnostic.severity != "error":
        return dataclasses.replace(diagnostic, help=diagnostic.help or habits.remedy(diagnostic, language, source))
    if diagnostic.span and diagnostic.span.text.lstrip().startswith("```"):
        return Diagnostic("this line is Markdown, not code", diagnostic.span, help="delete it")
    if stray := re.search(r"character <U\+(\w+)>", diagnostic.message):
        return _stray_character(chr(int(stray[1], 16)), diagnostic.span)
    text = "\n".join([diagnostic.message.partition("; did you mean")[0], *diagnostic.notes])
    if diagnostic.span and text.startswith("expected namespace name"):
        text = f"unknown namespace '{diagnostic.span.marked}'"
    elif diagnostic.span and diagnostic.span.marked == "__cluster_dims__":  # It reads as the name being declared.
        text = "unknown attribute '__cluster_dims__'"
    elif diagnostic.span and _is_a_plain_word(diagnostic.span, text):
        return diagnostic
    if improved := cccl_advice.improve(diagnostic, text, language):
        return improved
    for feature, (pattern, _) in _FEATURES.items():
        if pattern and re.search(pattern, text) and not _is_about_a_declared_name(text):
            return missing_feature(feature, diagnostic.span)
    if help := habits.remedy(diagnostic, language, source):
        return dataclasses.replace(diagnostic, help=help)
    for languages, pattern, remedy in _REMEDIES:
        if language in languages and (match := re.search(pattern, text)):
            return dataclasses.replace(diagnostic, help=match.expand(remedy))
    return diagnostic


def _stray_character(character: str, span: Span | None) -> Diagnostic:
    plain = unicodedata.normalize("NFKC", character)
    fix = "`-` or `--`" if character in DASHES else f"`{plain}`" if plain.isascii() else "plain ASCII"
    return Diagnostic(
        f"the code has `{character}` (U+{ord(character):04X}, {unicodedata.name(character, 'unnamed').lower()})",
        span,
        help=f"retype it as {fix}; web pages and word processors swap such characters in",
    )


def _is_a_plain_word(span: Span, text: str) -> bool:
    """Some libraries' namespaces make good names for a variable, too."""
    is_a_scope = span.text[span.column - 1 + span.length :].lstrip().startswith("::")
    return (
        span.marked in ("at", "py", "ck", "thrust", "cub", "cute")
        and f"identifier '{span.marked}'" in text
        and not is_a_scope
    )


def _is_about_a_declared_name(text: str) -> bool:
    """A user's own variable may well be called `texture` or `surface`."""
    about_absence = (
        r"undeclared|unknown|not found|no template named|in namespace|nbgpu:|__global__|kernel launch|in asm|__host__"
    )
    return not re.search(about_absence, text)
