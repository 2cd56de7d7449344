"""nvcc4jupyter's groups of files.

They last as long as the notebook runs. A fork of it keeps them in src/GROUP, where its users' `#include` and `!nvcc`
lines look. So once a cell has named `src/`, each file has a copy there. A mark tells our folders from the user's own,
whose files are never replaced.
"""

from __future__ import annotations

import contextlib
import re
import shutil
import sys
import tempfile
import weakref
from pathlib import Path

SOURCES = Path("src")
_MARK = ".nbgpu-group"


class Groups:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="nbgpu-groups-"))
        self._has_copies = False
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def notice(self, cell: str) -> None:
        """Is given each cell before it runs."""
        if not self._has_copies and re.search(r"\bsrc/", cell):
            self._has_copies = True
            for saved in filter(Path.is_file, self.folder.rglob("*")):
                self.copy_out(saved)

    def copy_out(self, saved: Path) -> None:
        """`saved` is a file of a group's."""
        if not self._has_copies:
            return
        group, *rest = saved.relative_to(self.folder).parts
        folder = SOURCES / group
        copy = folder.joinpath(*rest)
        try:
            if not folder.exists():
                folder.mkdir(parents=True)
                (folder / _MARK).touch()
            if not (folder / _MARK).exists() and copy.exists() and copy.read_bytes() != saved.read_bytes():
                raise FileExistsError(0, "a file of your own is there; move it away to have this one in its place")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(saved, copy)
        except OSError as error:
            print(f"warning: it is saved in its group, but not as {copy}: {error.strerror}", file=sys.stderr)

    def delete(self, group: Path) -> None:
        """With the copies that are still as they were saved."""
        folder = SOURCES / group.relative_to(self.folder)
        for saved in group.rglob("*") if (folder / _MARK).exists() else ():
            with contextlib.suppress(OSError):
                if (copy := folder / saved.relative_to(group)).read_bytes() == saved.read_bytes():
                    copy.unlink()
        if [path.name for path in folder.glob("*")] == [_MARK]:
            shutil.rmtree(folder)
        shutil.rmtree(group, ignore_errors=True)


def is_a_copy(path: Path) -> bool:
    return any((folder / _MARK).exists() for folder in path.parents)
