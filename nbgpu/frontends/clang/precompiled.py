"""Precompiles our prelude and the headers of C++ and CCCL, which take far longer to read than a source does."""

from __future__ import annotations

import collections
import itertools
import re
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path

from nbgpu.frontends import includes
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import cache, cccl_wheel, zig

# These only wrap a header of C's, and are read in no time.
_LIGHT = {"cassert", "cctype", "cerrno", "cfloat", "climits", "cstdarg", "cstdint", "cstdio", "cstring", "ctime"}
_CCCL_SETTING = re.compile(r"\s*(_*(THRUST|CUB|CCCL|LIBCUDACXX)_|_?DEBUG\b)")
# These need more than the wheel has, so a source that names them has them under an `#if`.
_OTHER_SYSTEMS = ("thrust/system/omp/", "thrust/system/tbb/")

_seen: collections.deque[int] = collections.deque(maxlen=16)
_making: weakref.WeakValueDictionary[object, threading.Lock] = weakref.WeakValueDictionary()


def apply(unit: Unit, command: Sequence[str]) -> tuple[list[str], Path | None]:
    """`command`, reading a precompiled header in place of its `-include` flags if that helps, and that header."""
    library = zig.home() / "lib" / "libcxx" / "include"
    named = {name for source in (unit.source, *unit.headers.values()) for name in includes.included_names(source)}
    headers = sorted(name for name in named - _LIGHT if name.isidentifier() and (library / name).is_file())
    headers += [*(named & {"bits/stdc++.h"}), *_of_cccl(unit, named)]
    is_extension = includes.PYTORCH_EXTENSION in unit.preamble
    if is_extension:  # With no regard to what its own header has already, most extensions share one.
        headers = [name for name in headers if name not in includes.of_pytorch()]
    # Standard headers that come first would miss a macro that is meant for them.
    is_configured = "-include" in unit.options.flags or unit.mentions(r"\b_LIBCPP_\w+")
    if unit.language == "opencl" or is_configured:
        return list(command), None
    # Which of a source's other includes have stand-ins changes nothing in it.
    recipe = re.sub(r"\0-Xclang\0-remap-file\0-Xclang\0[^\0]*", "", "\0".join(command))
    # The prelude alone repays that only if more compiles follow, which a second one suggests.
    is_worth_making = headers or is_extension or unit.mentions(r"\bstd\b") or hash(recipe) in _seen
    _seen.append(hash(recipe))

    def make(output: Path) -> bool:
        source = "".join(f"#include <{name}>\n" for name in headers)
        flags = ["-S", "-fpch-instantiate-templates", "-Xclang", "-emit-pch", "-Xclang", "-fno-pch-timestamp"]
        return zig.run([*command, *flags, "-", "-o", output], source.encode(), patience=patience(unit)).returncode == 0

    with _making.setdefault((*headers, recipe), threading.Lock()):  # A program's files are compiled side by side.
        path = cache.file(make if is_worth_making else lambda _: False, "precompiled", headers, recipe)
    if path is None:
        return list(command), None
    rest = [word for before, word in itertools.pairwise(["", *command]) if "-include" not in (before, word)]
    return [*rest, "-Xclang", "-fno-validate-pch", "-Xclang", "-include-pch", "-Xclang", str(path)], path


def patience(unit: Unit) -> int:
    """A program with many of Thrust's algorithms takes any compiler a minute or more."""
    return 5 if unit.mentions(r"\binclude\s*<(thrust|cub)/") else 1


def _of_cccl(unit: Unit, named: set[str]) -> list[str]:
    folder = cccl_wheel.home()
    names = [name for name in named if name.startswith(cccl_wheel.FOLDERS) and not name.startswith(_OTHER_SYSTEMS)]
    if not (names and folder and unit.language == "cuda") or any(map(_CCCL_SETTING.match, unit.macro_definitions())):
        return []
    return sorted(name for name in names if (folder / name).is_file())
