"""The C++ standard library, built from ziglang's sources when a program first needs it, and then kept."""

from __future__ import annotations

import hashlib
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from nbgpu.backends.cpu import machine
from nbgpu.display import progress
from nbgpu.programs import system
from nbgpu.toolchain import cache, native, zig

_FLAGS = (
    *("-x", "c++", "-std=c++23", "-w", "-ffunction-sections", "-fdata-sections", "-fvisibility=hidden", "-DNDEBUG"),
    *("-D_LIBCPP_BUILDING_LIBRARY", "-D_LIBCXXABI_BUILDING_LIBRARY", "-DLIBCXX_BUILDING_LIBCXXABI"),
    "-DHAVE___CXA_THREAD_ATEXIT_IMPL",
)
_PATIENCE = 10
"""These take longer than a user's source, and a slow machine is not to fail on them."""


class _Piece(NamedTuple):
    """Files that are compiled as one, since reading the headers is most of the work."""

    files: str
    folder: str = "libcxx"
    optimisation: str = "-O0"


# What nearly every program that uses the library needs, and then the rest. The slowest come first.
PARTS = {
    "the C++ library": (
        _Piece("ios ios.instantiations iostream locale ostream fstream"),
        _Piece("string algorithm hash vector", optimisation="-O1"),
        _Piece(
            "memory any call_once chrono condition_variable exception functional future mutex new_handler new_helpers "
            "optional random random_shuffle stdexcept system_error thread typeinfo valarray variant verbose_abort bind"
        ),
        _Piece("cxa_demangle", "libcxxabi"),
        _Piece(
            "abort_message cxa_aux_runtime cxa_default_handlers cxa_exception cxa_exception_storage cxa_guard "
            "cxa_handlers cxa_personality cxa_thread_atexit cxa_vector cxa_virtual fallback_malloc private_typeinfo "
            "stdlib_exception stdlib_new_delete stdlib_stdexcept stdlib_typeinfo",
            "libcxxabi",
        ),
        _Piece("condition_variable_destructor mutex_destructor"),
        _Piece("error_category"),
    ),
    "the rest of the C++ library": (
        _Piece("filesystem/operations filesystem/directory_iterator filesystem/directory_entry filesystem/path "
               "filesystem/filesystem_clock filesystem/filesystem_error filesystem/int128_builtins"),
        _Piece("charconv ryu/d2fixed ryu/d2s ryu/f2s"),
        _Piece("regex strstream shared_mutex atomic barrier memory_resource print expected"),
    ),
}  # fmt: skip


def objects(part: str, target: native.Target) -> list[bytes]:
    """Named without nbgpu's own code, so that an upgrade does not bring the wait back."""
    pieces = PARTS[part]
    recipe = zig.identity(), system.glibc_version(), target.architecture, _FLAGS, pieces
    name = hashlib.sha256(ascii(recipe).encode()).hexdigest()[:40]
    built: list[bytes] | None = cache.load(name)
    if built is None:
        built = _build(part, target)
        cache.store(name, built)
    return built


def _build(part: str, target: native.Target) -> list[bytes]:
    pieces = PARTS[part]
    bar = progress.bar(f"Building {part}, once for this machine", len(pieces), "pieces")
    pool = ThreadPoolExecutor(min(machine.cores(), max(machine.available_memory() >> 29, 1)))
    try:
        jobs = [pool.submit(_compile, piece, target) for piece in pieces]
        for job in as_completed(jobs):
            job.result()
            bar.update()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        bar.close()
    return [job.result() for job in jobs]


def _compile(piece: _Piece, target: native.Target) -> bytes:
    library = zig.home() / "lib"
    source = "".join(f'#include "{name}.cpp"\n' for name in piece.files.split())
    folders = (library / piece.folder / "src", library / "libcxx" / "src", library / "libcxx" / "libc")
    command = ["clang", *system.cxx_flags(target), *_FLAGS, piece.optimisation, *(f"-I{path}" for path in folders)]
    with tempfile.TemporaryDirectory(prefix="nbgpu-") as folder:
        output = Path(folder, "piece.o")
        zig.check([*command, "-c", "-", "-o", output], source.encode(), patience=_PATIENCE)
        return output.read_bytes()
