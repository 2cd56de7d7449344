"""How clang is to read CUDA and HIP, which differ only in their headers."""

from __future__ import annotations

import re
from pathlib import Path

from nbgpu.frontends import architectures, includes
from nbgpu.frontends.cuda import cccl, device_launches, toolkit_headers
from nbgpu.frontends.includes import INCLUDE
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import zig

_LIBCXX_SETTINGS = (
    "ABI_VERSION=1",
    "ABI_NAMESPACE=__1",
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
    "DISABLE_VISIBILITY_ANNOTATIONS",
    # GNU's library, which nvcc uses, has kept these.
    *(f"ENABLE_CXX17_REMOVED_{name}" for name in ("AUTO_PTR", "BINDERS", "RANDOM_SHUFFLE", "UNARY_BINARY_FUNCTION")),
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "HAS_FILESYSTEM",
    "HAS_LOCALIZATION",
    "HAS_MONOTONIC_CLOCK",
    "HAS_RANDOM_DEVICE",
    "HAS_TERMINAL",
    "HAS_THREADS",
    "HAS_TIME_ZONE_DATABASE",
    "HAS_UNICODE",
    "HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0",
    "HAS_WIDE_CHARACTERS",
    "PSTL_BACKEND_SERIAL",
)
# clang's warnings about legal code, of which nvcc says nothing. The first is set off by `(float)rand() / RAND_MAX`.
_NOT_IN_NVCC = (
    *("implicit-const-int-float-conversion", "literal-conversion", "null-conversion", "pointer-bool-conversion"),
    *("dangling-else", "shift-op-parentheses", "logical-not-parentheses", "bitwise-conditional-parentheses"),
    *("parentheses-equality", "constant-logical-operand", "string-plus-int", "switch", "absolute-value"),
)
_SYSTEM_FOLDERS = (
    "libcxx/include",
    "libcxxabi/include",
    "include",
    "libc/include/x86_64-linux-musl",
    "libc/include/generic-musl",
    "libc/include/x86-linux-any",
    "libc/include/any-linux-any",
    "libc/include",
)


def flags(unit: Unit, warp_size: int) -> list[str]:
    """The host is x86-64 Linux wherever we run, so types and headers are the same for every user."""
    return [
        *either_side(unit, warp_size),
        *("--target=x86_64-linux-musl", "--cuda-device-only", "--cuda-noopt-device-debug"),
        *(device_launches.FLAGS if device_launches.are_in(unit) else ()),
        *library_flags(),
        f"-ffp-contract={'fast-honor-pragmas' if unit.options.fma else 'off'}",
    ]


def either_side(unit: Unit, warp_size: int) -> list[str]:
    """What the passes over device code and over host code share. The standard headers' folders must follow."""
    folders = [INCLUDE / unit.language, INCLUDE / "cxx", INCLUDE]
    return [
        *("-x", "cuda", "-std=c++17", *_architecture(unit, warp_size), "--cuda-feature=+ptx80"),
        # A folder with no toolkit in it, so that one installed on the machine is never found.
        *(f"--cuda-path={INCLUDE}", "-nocudainc", "-nocudalib", "-nostdinc"),
        *(f"-isystem{folder}" for folder in folders),
        *cccl.flags(unit),
        f"-D__NBGPU_WARP_SIZE={warp_size}",
        # These routines double the time that cuBLAS's header takes to read.
        *["-D__NBGPU_BLAS_64"] * unit.mentions(r"blas\w*_64\b|##\s*_64\b"),
        *(word for header in _read_first(unit) for word in ("-include", str(header))),
        *toolkit_headers.flags(unit),
        *("-fno-builtin-printf", "-fno-strict-return", "-fdeclspec"),
        # nvcc only warns about these, and real code relies on it.
        *(
            "-Wno-c++11-narrowing",
            "-Wno-register",
            "-Wno-vla-cxx-extension",
            "-Wno-writable-strings",
            "-Wno-reserved-user-defined-literal",
        ),
        *(f"-Wno-{name}" for name in (_NOT_IN_NVCC if unit.language == "cuda" else _NOT_IN_NVCC[:1])),
    ]


def _architecture(unit: Unit, warp_size: int) -> list[str]:
    """The oldest that the unit may be for. AMD's macros are defined only for one that is named."""
    oldest = architectures.candidates(unit.options.arch, unit.language, warp_size)[0]
    named = architectures.given(unit.options.arch, unit.language)
    # Host code hands this on to a program's runtime: the place in the table, negative if a newer one would do too.
    number = f"-D__NBGPU_ARCH={'-' * (len(named) != 1)}{list(architectures.TABLE).index(oldest.name) + 1}"
    if unit.language == "cuda":
        return [f"--cuda-gpu-arch={oldest.name}", number, f"-D__CUDA_ARCH_LIST__={oldest.level}0"]
    return [f"--cuda-gpu-arch={architectures.OLDEST.name}", number, *[f"-D__NBGPU_{oldest.name}"] * bool(named)]


def library_folders() -> list[Path]:
    """Where the C and C++ standard headers are."""
    return [zig.home() / "lib" / folder for folder in _SYSTEM_FOLDERS]


def library_flags() -> list[str]:
    return [*(f"-isystem{folder}" for folder in library_folders()), *libcxx_settings(musl=True)]


def libcxx_settings(musl: bool) -> list[str]:
    return [f"-D_LIBCPP_{setting}" for setting in (*_LIBCXX_SETTINGS, f"HAS_MUSL_LIBC={musl:d}")]


def _read_first(unit: Unit) -> list[Path]:
    """Our headers are read before the source can define macros, such as `T` or `N`, that would wreck them."""
    folder = INCLUDE / unit.language
    included = [name for source in (unit.source, *unit.headers.values()) for name in includes.included_names(source)]
    names = [name for name in included if re.fullmatch(r"\w[\w/]*\.h", name)]  # No path out of our folder.
    is_extension = includes.PYTORCH_EXTENSION in unit.preamble
    names = [name for name in names if not (is_extension and name in includes.of_pytorch())]
    headers = [folder / name for name in ("nbgpu_prelude.h", *names) if (folder / name).is_file()]
    if unit.mentions(r"\bstd\b") and not is_extension:
        headers.append(INCLUDE / "cxx" / "nbgpu" / "implicit_std.h")
    # Only host code can make a texture, so elsewhere they stay unknown, and are refused by name.
    if unit.mentions(r"\b(cuda|hip)(Create(Texture|Surface)Object|Malloc(3D)?Array)\b|__NBGPU_TEXTURES"):
        headers.append(folder / "nbgpu_textures.h")
    if device_launches.needs_header(unit):
        headers.append(device_launches.HEADER)
    if unit.mentions(r"\bmain\s*\(") or is_extension:
        headers.append(INCLUDE / "cxx" / "nbgpu" / "implicit_host.h")
    return list(dict.fromkeys(headers))
