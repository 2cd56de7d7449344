"""Loads native code into the worker, which takes it only from a file, and unloads it."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from nbgpu.backends.cpu import machine
from nbgpu.backends.cpu.process import WorkerDied, WorkerProcess, WorkerRefused
from nbgpu.engine.native import libraries
from nbgpu.errors import DeviceError
from nbgpu.toolchain import cache, native

_PREFIX, _SUFFIX = "nbgpu-", ".dll" if os.name == "nt" else ".so"
_LONGEST_LOAD = 600
"""A younger file may be one that another process is about to load."""


def start_runtime(process: WorkerProcess) -> None:
    if _SUFFIX == ".dll":
        with contextlib.suppress(OSError):
            _delete_abandoned()
    _request(process, "start", libraries.runtime_library(native.host()), machine.cores())


class LoadedLibrary(NamedTuple):
    handle: int
    addresses: dict[str, int]
    owners: weakref.WeakSet[object]


class Libraries:
    """Those in one worker. Each stays for as long as some object that asked for it."""

    def __init__(self, process: WorkerProcess) -> None:
        self._process = process
        self._loaded: dict[bytes, LoadedLibrary] = {}
        self._has_orphans = False

    def load(self, library: bytes, exports: list[str], owner: object) -> dict[str, int]:
        """The addresses of `exports` in the worker. Libraries that have lost their owners go first."""
        if self._has_orphans:
            self._unload_orphans()
        if (loaded := self._loaded.get(library)) is None:
            handle, addresses = _request(self._process, "load", library, exports)
            self._loaded[library] = loaded = LoadedLibrary(handle, addresses, weakref.WeakSet())
        if owner not in loaded.owners:
            loaded.owners.add(owner)
            weakref.finalize(owner, setattr, self, "_has_orphans", True).atexit = False
        return loaded.addresses

    def _unload_orphans(self) -> None:
        self._has_orphans = False
        orphans = [library for library, loaded in self._loaded.items() if not list(loaded.owners)]
        try:
            self._process.request("unload", [self._loaded.pop(library).handle for library in orphans])
        except WorkerDied as error:
            raise error.outside_a_kernel() from None
        self._process.delete()


def _request(process: WorkerProcess, method: str, library: bytes, argument: object) -> Any:
    """Some machines forbid running code from the temporary folder, so others are tried."""
    failure: Exception | None = None
    for folder in (None, cache.folder(), os.curdir):
        try:
            with _library_file(process, library, folder) as path:
                return process.request(method, path, argument)
        except (OSError, WorkerRefused) as error:
            failure = failure or error
        except WorkerDied as error:
            raise error.outside_a_kernel() from None
    raise DeviceError(
        f"the compiled code could not be loaded: {failure}",
        "set TMPDIR to a folder that can be written, and from which programs may run",
    )


@contextlib.contextmanager
def _library_file(process: WorkerProcess, library: bytes, folder: str | Path | None) -> Iterator[str]:
    descriptor, path = tempfile.mkstemp(prefix=_PREFIX, suffix=_SUFFIX, dir=folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(library)
        yield path
    finally:
        process.delete(path)


def _delete_abandoned() -> None:
    """On Windows, a notebook that is killed leaves its libraries behind. Those still loaded cannot be deleted."""
    for folder in (tempfile.gettempdir(), cache.folder()):
        for path in Path(folder).glob(f"{_PREFIX}????????{_SUFFIX}"):
            with contextlib.suppress(OSError):
                if time.time() - path.stat().st_mtime > _LONGEST_LOAD:
                    path.unlink()
