"""The compile cache: one checksummed file an entry, replaced atomically, so no lock is needed.

Nothing here fails. A damaged entry is a miss, and a folder that cannot be written leaves
a small cache in memory.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import pickle
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from nbgpu.toolchain import cccl_wheel, native, passes, zig

T = TypeVar("T")

DEFAULT_MEGABYTES = 1024
_KEPT_IN_MEMORY = 64
_ABANDONED_AFTER = 3600
_OUR_FILE = re.compile(r"[0-9a-f]{40}\.(entry|\w+\.partial)")
_PACKAGE = Path(__file__).parents[1]

_unsaved: dict[str, bytes] = {}


def folder() -> Path:
    if chosen := os.environ.get("NBGPU_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("nbgpu", appauthor=False)


def key(*parts: object) -> str:
    """Names an entry by `parts`, the compiler, the processor and the code that makes entries."""
    return hashlib.sha256(ascii((_fingerprint(), parts)).encode()).hexdigest()[:40]


def load(name: str) -> Any:
    """The entry's value, or None if it is missing, damaged, or made from files that have changed."""
    path = folder() / f"{name}.entry"
    try:
        content = _unsaved.get(name) or path.read_bytes()
    except OSError:
        return None
    checksum, payload = content[:32], content[32:]
    if checksum != _checksum(name, payload):
        return None
    value, inputs = pickle.loads(payload)
    if any(_digest(file) != digest for file, digest in inputs.items()):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # The least recently used entries are evicted first.
    return value


def store(name: str, value: object, inputs: Iterable[str] = ()) -> None:
    """Keep `value` for as long as the files in `inputs` stay as they are."""
    payload = pickle.dumps((value, {file: _digest(file) for file in inputs}))
    content = _checksum(name, payload) + payload
    _unsaved.pop(name, None)
    try:
        _write(name, content)
        _evict()
    except OSError:
        _unsaved[name] = content
        for oldest in list(_unsaved)[:-_KEPT_IN_MEMORY]:
            _unsaved.pop(oldest, None)


def remember(make: Callable[[], T], *parts: object) -> T:
    name = key(*parts)
    value: T | None = load(name)
    if value is None:
        value = make()
        store(name, value)
    return value


def file(make: Callable[[Path], bool], *parts: object) -> Path | None:
    """An entry that a compiler reads in place. It has no checksum: delete it if the compiler rejects it.

    `make` writes it, and says whether it could. None if not, or if there is nowhere to keep it.
    """
    path = folder().absolute() / f"{key(*parts)}.entry"
    partial = path.with_suffix(f".{os.urandom(8).hex()}.partial")
    with contextlib.suppress(OSError):
        if path.exists():
            os.utime(path)
            return path
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            partial.touch()
            if make(partial) and partial.stat().st_size < _size_limit() / 4:
                partial.replace(path)
                _evict()
                return path
        finally:
            partial.unlink(missing_ok=True)
    return None


def remember_passes(run: Callable[[], T], *parts: object) -> T:
    """As `remember`, but for work that NBGPU_DUMP is to show each time."""
    return run() if passes.is_dumping() else remember(run, *parts)


def _checksum(name: str, payload: bytes) -> bytes:
    return hashlib.sha256(name.encode() + payload).digest()


def _digest(file: str) -> bytes | None:
    try:
        return hashlib.sha256(Path(file).read_bytes()).digest() if os.path.isfile(file) else None
    except OSError:
        return None


def _write(name: str, content: bytes) -> None:
    root = folder()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)  # Entries hold native code.
    partial = root / f"{name}.{os.urandom(8).hex()}.partial"
    try:
        partial.write_bytes(content)
        partial.replace(root / f"{name}.entry")
    finally:
        partial.unlink(missing_ok=True)


def _size_limit() -> float:
    try:
        return float(os.environ.get("NBGPU_CACHE_MB", DEFAULT_MEGABYTES)) * 2**20
    except ValueError:
        return DEFAULT_MEGABYTES * 2**20


def _evict() -> None:
    entries = []
    for entry in os.scandir(folder()):
        if not _OUR_FILE.fullmatch(entry.name):
            continue
        with contextlib.suppress(OSError):  # Another process may be evicting too.
            status = entry.stat()
            if entry.name.endswith(".entry"):
                entries.append((status.st_mtime, status.st_size, entry.path))
            elif time.time() - status.st_mtime > _ABANDONED_AFTER:
                os.unlink(entry.path)
    excess = sum(size for _, size, _ in entries) - _size_limit()
    for _, size, path in sorted(entries):
        if excess <= 0:
            break
        excess -= size
        with contextlib.suppress(OSError):
            os.unlink(path)


@functools.cache
def _fingerprint() -> str:
    """Hashes our own source and not a version number, which an editable install never changes."""
    tools = zig.identity(), cccl_wheel.home(), cccl_wheel.version(), native.host(), native.processor()
    digest = hashlib.sha256(ascii(tools).encode())
    digest.update((_PACKAGE / "diagnostics.py").read_bytes())
    for layer in ("toolchain", "frontends", "engine", "porting"):
        for parent, folders, files in os.walk(_PACKAGE / layer):
            folders[:] = sorted(name for name in folders if name != "__pycache__")
            for name in sorted(files):
                with open(os.path.join(parent, name), "rb") as file:
                    digest.update(file.read())
    return digest.hexdigest()
