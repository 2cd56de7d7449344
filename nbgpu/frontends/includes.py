"""The user's own headers, found the way the compiler will find them."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError
from nbgpu.frontends.source import SIZE_LIMIT, Source

INCLUDE = Path(__file__).parent / "include"
"""Our own headers, which define each language in terms of the engine's primitives."""
PYTORCH_EXTENSION = "#define __NBGPU_PYTORCH_EXTENSION"
"""In the preamble of a unit whose wrappers are going to run, and so need PyTorch's C++ interface."""

_FOLDER_FLAG = re.compile(r"(?:-I|-isystem|-iquote|-idirafter|--include-directory=?)(.*)")
_HEADER_NAME = re.compile(r'include\w*[\s(]*[<"]([^<>"\n\0]+)[>"]|[<"]([\w./-]+\.(?:h\w*|cuh|in[cl]))[>"]')
_DIRECTIVE = re.compile(r'^[ \t]*(#)[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>)', re.MULTILINE)


def local_headers(source: Source, include_dirs: Sequence[str]) -> dict[str, Source]:
    """Every header that `source` may include from its own folder or `include_dirs`, by absolute path.

    Conditions are not evaluated, so this can name more files than the compiler reads.
    """
    headers: dict[str, Source] = {}
    pending = [source]
    while pending:
        current = pending.pop()
        for match in _directives(current):
            name, candidates = match[2] or match[3], _candidates(match, current, include_dirs)
            found = (path for path in candidates if os.path.exists(path) and not os.path.isdir(path))
            path = next(map(os.path.normpath, found), None)
            if path is None or path in headers:
                continue
            if not os.path.isfile(path):  # A pipe or a device, which the compiler would read for ever.
                where = current.span_at(current.text, match.start(1), match.end() - match.start(1))
                raise CompileError(Diagnostic(f"cannot include {name}: it is not a file", where))
            header = Source.from_file(path)
            headers[path] = Source(header.original, header.folder, display_name(path, source.folder))
            pending.append(headers[path])
    return headers


def folders_in(flags: Sequence[str]) -> list[str]:
    """Those that flags add to the search for headers."""
    matches = (_FOLDER_FLAG.fullmatch(flag) for flag in flags)
    return [match[1] or after for match, after in zip(matches, [*flags[1:], ""], strict=False) if match]


def searched(sources: Sequence[Source], folders: Sequence[str], macros: Sequence[str]) -> dict[str, object]:
    """Each path at which the compiler may look for a header, with when it changed; None if nothing is there.

    Whatever looks like a header's name counts, as a macro may hand it to `#include` or to `__has_include`.
    """
    folders = [os.path.join(sources[0].folder, folder) for folder in folders]
    pending = [(sources[0].folder, _names_in("\n".join(macros)))]
    pending += [(source.folder, _names_in(source.text)) for source in sources]
    found: dict[str, object] = {}
    while pending:
        folder, names = pending.pop()
        for path in {
            os.path.normpath(os.path.join(start, name)) for start in (folder, *folders) for name in names
        } - found.keys():
            status = os.stat(path) if os.path.isfile(path) else None
            found[path] = status and (status.st_mtime_ns, status.st_size, status.st_ino)
            pending += [(os.path.dirname(path), _names_in_file(path, found[path]))] if status else []
    return dict(sorted(found.items()))


def _names_in(text: str) -> frozenset[str]:
    return frozenset(name for pair in _HEADER_NAME.findall(text) for name in pair if name)


@functools.lru_cache(maxsize=4096)
def _names_in_file(path: str, state: object) -> frozenset[str]:
    try:
        return (
            _names_in(Path(path).read_text("utf-8", "replace")) if os.path.getsize(path) <= SIZE_LIMIT else frozenset()
        )
    except OSError:
        return frozenset()


def resolved(
    source: Source, include_dirs: Sequence[str], headers: Collection[str]
) -> Iterator[tuple[re.Match[str], str | None]]:
    """Each `#include`, with the one of `headers` that it means. The match has the name in group 2 or 3."""
    for match in _directives(source):
        paths = map(os.path.normpath, _candidates(match, source, include_dirs))
        yield match, next((path for path in paths if path in headers), None)


def reached(source: Source, include_dirs: Sequence[str], headers: Mapping[str, Source]) -> dict[str, Source]:
    """Those of `headers` that `source` includes, itself or through others."""
    found: dict[str, Source] = {}
    pending = [source]
    while pending:
        for _, path in resolved(pending.pop(), include_dirs, headers):
            if path and path not in found:
                pending.append(found.setdefault(path, headers[path]))
    return found


def _candidates(match: re.Match[str], source: Source, include_dirs: Sequence[str]) -> list[str]:
    name, folders = match[2] or match[3], [source.folder, *include_dirs] if match[2] else include_dirs
    return [name] if os.path.isabs(name) else [os.path.join(folder, name) for folder in folders]


def included_names(source: Source) -> list[str]:
    return [match[2] or match[3] for match in _directives(source)]


@functools.cache
def of_pytorch() -> list[str]:
    """The headers that an extension has without asking."""
    return included_names(Source.from_file(INCLUDE / "absent" / "pytorch_extension.h"))


def _directives(source: Source) -> list[re.Match[str]]:
    """Those that are not inside a comment."""
    return [match for match in _DIRECTIVE.finditer(source.text) if source.code[match.start(1)] == "#"]


def display_name(path: str, folder: str) -> str:
    return path.removeprefix(os.path.join(folder, ""))
