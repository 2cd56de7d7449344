"""Runs a Python script with the stand-ins for the GPU libraries."""

from __future__ import annotations

import os
import re
import runpy
import sys
import threading
import traceback
from collections.abc import Sequence
from pathlib import Path

from nbgpu.api import adapters
from nbgpu.compat import configure, libraries
from nbgpu.errors import Error
from nbgpu.runtime import context


def names_a_library(path: str) -> bool:
    words = set(re.findall(rb"\w+", Path(path).read_bytes())) if os.path.isfile(path) else set()
    return any(name.partition(".")[0].encode() in words for library in libraries.LIBRARIES for name in library.replaced)


def run(path: str, arguments: Sequence[str], check: bool = False, lists_launches: bool = False) -> int:
    """For a notebook's `!` line. Its output may be parsed, so what the notebook has been told is not said again."""
    configure(check=check)
    context.current().told.add(adapters.CPU_TIMES)
    with libraries.standing_in():
        status = execute(path, arguments)
    if lists_launches:
        from nbgpu.analysis.history import history

        print(repr(history()), file=sys.stderr)
    return status


def execute(path: str, arguments: Sequence[str]) -> int:
    """As `python path` does, with the stand-ins that are in place. Gives the exit status."""
    if not os.path.isfile(path):
        print(f"error: there is no file {path}", file=sys.stderr)
        return 2
    before, threads = (sys.argv, sys.path), set(threading.enumerate())
    sys.argv, sys.path = [path, *arguments], [str(Path(path).resolve().parent), *sys.path]
    try:
        runpy.run_path(path, run_name="__main__")
        for thread in set(threading.enumerate()) - threads:  # Python would wait for them, but not keep the stand-ins.
            if not thread.daemon and not _is_of_a_pool(thread):
                thread.join()
    except Exception as error:
        _report(error, path)
        return 1
    finally:
        sys.argv, sys.path = before
    return 0


def _is_of_a_pool(thread: threading.Thread) -> bool:
    """Such a thread ends only with the interpreter."""
    return getattr(getattr(thread, "_target", None), "__module__", None) == "concurrent.futures.thread"


def _report(error: Exception, path: str) -> None:
    """A traceback from the script on, and for an error of nbgpu's without our own frames."""
    shown = traceback.TracebackException.from_exception(error)
    start = next((number for number, frame in enumerate(shown.stack) if frame.filename == path), len(shown.stack))
    own = (os.path.join(Path(__file__).parents[1], ""), "<frozen ") if isinstance(error, Error) else ()
    shown.stack[:] = [frame for frame in shown.stack[start:] if not frame.filename.startswith(own)]
    sys.stdout.flush()
    print("".join(shown.format()), end="", file=sys.stderr)
