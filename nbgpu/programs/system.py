"""The machine's C library. Host code is compiled against the headers that ziglang has for it, and linked with the
very files that this Python has loaded, so no system compiler, linker or development package is needed."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from nbgpu.errors import DeviceError
from nbgpu.frontends.cuda import command_line
from nbgpu.toolchain import native, zig

_OLDEST = 17
# Before glibc 2.34 these hold part of the C library.
_BESIDE_LIBC = ("libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1")


class SystemLibraries(NamedTuple):
    loader: str
    files: tuple[str, ...]


@functools.cache
def glibc_version() -> int | None:
    """Its minor version, if the machine has one that will do."""
    if sys.platform == "linux":
        with contextlib.suppress(ValueError, OSError):
            match = re.match(r"glibc 2\.(\d+)", os.confstr("CS_GNU_LIBC_VERSION") or "")
            return int(match[1]) if match and int(match[1]) >= _OLDEST else None
    return None


class Unsupported(DeviceError):
    pass


def require() -> None:
    if glibc_version() is None:
        raise Unsupported(
            "whole programs run on the cpu device only on Linux with glibc",
            "use WSL on Windows, or a Linux container; the program's kernels can be launched from Python anywhere",
        )


def flags(target: native.Target) -> list[str]:
    """For any host code. `char` is signed on Arm too, as it is in kernels."""
    library = zig.home() / "lib"
    family = "x86" if target.architecture == "x86_64" else target.architecture
    systems = (f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any", "")
    return [
        *target._replace(native=False).flags,
        *("-nostdinc", "-fsigned-char", "-funwind-tables", f"-D__GLIBC_MINOR__={glibc_version() or _OLDEST}"),
        f"-isystem{library / 'include'}",
        *(f"-isystem{library / 'libc' / 'include' / name}" for name in systems),
    ]


def cxx_flags(target: native.Target) -> list[str]:
    folders = (zig.home() / "lib" / name / "include" for name in ("libcxx", "libcxxabi"))
    return [*(f"-isystem{folder}" for folder in folders), *flags(target), *command_line.libcxx_settings(musl=False)]


@functools.cache
def libraries() -> SystemLibraries:
    try:
        ctypes.CDLL("libgcc_s.so.1")  # It unwinds the stack. NumPy needs it too.
        loaded = re.findall(r"(?m) (/.*?)(?: \(deleted\))?$", Path("/proc/self/maps").read_text(errors="replace"))
        loader, libc, unwinder = (
            next(path for path in loaded if re.match(pattern, os.path.basename(path)))
            for pattern in (r"ld-(linux|2)", r"libc(\.so|-2)", r"libgcc_s(\.so|-\d+-\d+\.so)")
        )
    except (OSError, StopIteration) as error:
        raise DeviceError(
            f"the system's C library cannot be found, and a program is linked with it: {error}",
            "it takes /proc, and the package libgcc",
        ) from None
    beside = (os.path.join(os.path.dirname(libc), name) for name in _BESIDE_LIBC)
    return SystemLibraries(loader, (*filter(os.path.exists, beside), unwinder, libc, loader))
