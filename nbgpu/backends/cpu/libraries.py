"""Loads native code into the worker, which takes it only from a file."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbgpu.backends.cpu import machine
from nbgpu.backends.cpu.process import WorkerDied, WorkerProcess, WorkerRefused
from nbgpu.engine import support
from nbgpu.errors import DeviceError
from nbgpu.toolchain import cache, native


def start_runtime(process: WorkerProcess) -> None:
    _request(process, "start", support.runtime_library(native.host()), machine.cores())


def load(process: WorkerProcess, library: bytes, exports: list[str]) -> dict[str, int]:
    addresses: dict[str, int] = _request(process, "load", library, exports)
    return addresses


def _request(process: WorkerProcess, method: str, library: bytes, argument: object) -> Any:
    """Some machines forbid running code from the temporary folder, so others are tried."""
    failure: Exception | None = None
    for folder in (None, cache.folder(), os.curdir):
        try:
            with _library_file(library, folder) as path:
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
def _library_file(library: bytes, folder: str | Path | None) -> Iterator[str]:
    descriptor, path = tempfile.mkstemp(prefix="nbgpu-", suffix=".dll" if os.name == "nt" else ".so", dir=folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(library)
        yield path
    finally:
        with contextlib.suppress(OSError):  # Windows does not delete a library that is loaded.
            os.unlink(path)
