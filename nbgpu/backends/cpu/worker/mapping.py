"""Maps pieces of the shared memory, in either process.

On POSIX they are ranges of one nameless file, so that a thousand arrays take one descriptor. On Windows
each is a named section. Either way the system frees them when the last process ends, however it ends.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
from ctypes import c_int, c_int64, c_size_t, c_void_p

if sys.platform == "win32":
    _system = ctypes.WinDLL("kernel32", use_last_error=True)
    _system.CreateFileMappingW.argtypes = [
        c_void_p,
        c_void_p,
        c_int,
        ctypes.c_uint,
        ctypes.c_uint,
        ctypes.c_wchar_p,
    ]
    _system.MapViewOfFileEx.argtypes = [c_void_p, c_int, c_int, c_int, c_size_t, c_void_p]
    _system.CreateFileMappingW.restype = _system.MapViewOfFileEx.restype = c_void_p
    _system.UnmapViewOfFile.argtypes = _system.CloseHandle.argtypes = [c_void_p]
    _system.VirtualAlloc.argtypes = [c_void_p, c_size_t, ctypes.c_uint, ctypes.c_uint]
    _system.VirtualAlloc.restype = c_void_p
    _system.VirtualFree.argtypes = [c_void_p, c_size_t, ctypes.c_uint]
    _COMMIT, _RESERVE, _RELEASE = 0x1000, 0x2000, 0x8000
    _READ_WRITE_PAGES, _ALL_ACCESS, _COPY_ON_WRITE = 0x04, 0xF001F, 0x01
    _sections: dict[int, int] = {}

    def map_range(file: int, offset: int, size: int, hint: int = 0, private: bool = False) -> int:
        name = f"nbgpu-{file:x}-{offset:x}"
        section = _system.CreateFileMappingW(-1, None, _READ_WRITE_PAGES, size >> 32, size & 0xFFFFFFFF, name)
        access = _COPY_ON_WRITE if private else _ALL_ACCESS
        views = (_system.MapViewOfFileEx(section, access, 0, 0, size, at) for at in (hint or None, None))
        address: int | None = next(filter(None, views), None) if section else None
        if address is None:
            error = ctypes.WinError(ctypes.get_last_error())
            _system.CloseHandle(section)
            raise error
        _sections[address] = section
        return address

    def unmap(address: int, size: int) -> None:
        _system.UnmapViewOfFile(address)
        _system.CloseHandle(_sections.pop(address))

    def private_memory(size: int) -> mmap.mmap:
        return mmap.mmap(-1, size)

    def reserve(size: int, usable: int) -> int:
        address: int | None = _system.VirtualAlloc(None, size, _RESERVE, _READ_WRITE_PAGES)
        if address and _system.VirtualAlloc(address, usable, _COMMIT, _READ_WRITE_PAGES):
            return address
        error = ctypes.WinError(ctypes.get_last_error())
        if address:
            release(address, size)
        raise error

    def release(address: int, size: int) -> None:
        _system.VirtualFree(address, 0, _RELEASE)

    COMMIT = ctypes.cast(_system.VirtualAlloc, c_void_p).value

else:
    _system = ctypes.CDLL(None, use_errno=True)
    _system.mmap.argtypes = [c_void_p, c_size_t, c_int, c_int, c_int, c_int64]
    _system.mmap.restype = c_int64
    _system.munmap.argtypes = [c_void_p, c_size_t]
    _system.mprotect.argtypes = _system.madvise.argtypes = [c_void_p, c_size_t, c_int]
    _NO_RESERVE = 0x4000 if sys.platform == "linux" else 0

    def map_range(file: int, offset: int, size: int, hint: int = 0, private: bool = False) -> int:
        flags = mmap.MAP_PRIVATE | _NO_RESERVE if private else mmap.MAP_SHARED
        address: int = _system.mmap(hint, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, file, offset)
        if address == -1:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return address

    def unmap(address: int, size: int) -> None:
        _system.munmap(address, size)

    def private_memory(size: int) -> mmap.mmap:
        """Pages that cost nothing until they are touched."""
        memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | _NO_RESERVE)
        if sys.platform == "linux":
            try:  # noqa: SIM105
                memory.madvise(mmap.MADV_NOHUGEPAGE)  # Stacks are sparse, and huge pages would fill the gaps.
            except OSError:
                pass
        return memory

    def reserve(size: int, usable: int) -> int:
        """Addresses, of which only the first `usable` have memory. The C function at `COMMIT` gives it to more."""
        address: int = _system.mmap(0, size, 0, mmap.MAP_PRIVATE | mmap.MAP_ANON | _NO_RESERVE, -1, 0)
        if address == -1 or _system.mprotect(address, usable, mmap.PROT_READ | mmap.PROT_WRITE):
            error = OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
            if address != -1:
                release(address, size)
            raise error
        if sys.platform == "linux":
            _system.madvise(address, size, mmap.MADV_HUGEPAGE)
        return address

    release = unmap
    COMMIT = ctypes.cast(_system.mprotect, c_void_p).value
