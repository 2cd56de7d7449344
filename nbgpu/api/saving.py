"""Writes a port's files: all of them, or none if one would cost the user a file."""

from __future__ import annotations

import filecmp
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from nbgpu.errors import ArgumentError


def write(contents: Mapping[Path, bytes | Path], originals: Iterable[Path], overwrite: bool) -> None:
    """A path among the contents is a file or a link to copy."""
    kept = {path.resolve() for path in originals}
    try:
        pending = {path: content for path, content in contents.items() if not _is_there(path, content)}
        for path in contents:
            if path.resolve() in kept and not (isinstance(contents[path], Path) and path.is_symlink()):
                message = f"the port would replace {path}, which it is made from"
                raise ArgumentError(message, "write it to another folder")
            if path in pending and os.path.lexists(path) and not overwrite:
                help = "name another folder, or allow it with `overwrite=True` or `--force`"
                raise ArgumentError(f"{path} is there already, and differs", help)
        for path, content in pending.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                path.write_bytes(content)
            elif content.is_symlink() or content.is_file():
                path.unlink(missing_ok=True)
                shutil.copy2(content, path, follow_symlinks=False)
    except OSError as error:
        raise ArgumentError(f"cannot write {error.filename}: {error.strerror}") from None


def _is_there(path: Path, content: bytes | Path) -> bool:
    if isinstance(content, Path) and content.is_symlink():
        return path.is_symlink() and path.readlink() == content.readlink()
    if not path.is_file():
        return False
    return path.read_bytes() == content if isinstance(content, bytes) else filecmp.cmp(path, content, shallow=False)
