"""What is in a project's folder: its sources, what they include, and which of them make up a program."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from nbgpu.diagnostics import Span
from nbgpu.errors import ArgumentError, CompileError
from nbgpu.frontends import includes, languages, opencl_host
from nbgpu.frontends.cxx import outline
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.frontends.vendor import standard
from nbgpu.porting.cuda_hip import names

COMPILED = (".cu", ".hip", ".c", ".cc", ".cpp", ".cxx")
MOST_FILES = 20_000
DEVICE_CODE = r"\b__(global|device|constant|managed)__\b|<<<"

_SOURCES = (*COMPILED, ".cl", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".clh", ".inc", ".inl", ".tpp", ".ipp")
_VERSION_CONTROL = (".git", ".hg", ".svn")
_GPU_CODE = rf"{DEVICE_CODE}|\b(cuda|hip|cu(blas|fft|rand|sparse|solver|dnn)|thrust)([A-Z_/]|::|\.h)"
_OLD_STYLE = re.compile(r"(?m)^(?!static)(?:\w+[ \t*]+)*(\w+) *\([\w\s,]*\)\s*(?:\w[\w \t,*\[\]]+;\s*)+\{")
"""A function whose parameters have their types after the bracket."""
_SYSTEM_FOLDERS = ("sys/", "CL/", "OpenCL/", "hip/")


class Project:
    """Files go by their paths from the folder, with forward slashes."""

    def __init__(self, folder: str | os.PathLike[str], options: Options) -> None:
        self.root, self.options = Path(os.path.abspath(Path(folder).expanduser())), options
        self.build_folders: list[str] = []
        """CMake's, which hold nothing but what it made."""
        self.paths = list(self._walk())
        self.sources: dict[str, Source] = {}
        self.unread: dict[str, str] = {}
        """Sources that cannot be read as text, with the reason."""
        self._by_name: dict[str, list[str]] = collections.defaultdict(list)
        self._folders: dict[str, list[str]] = {}
        self._includes: dict[str, list[str]] = {}
        self._units: dict[str, Unit] = {}
        for path in self.paths:
            self._by_name[PurePosixPath(path).name].append(path)
        pending = [path for path in self.paths if path.lower().endswith(_SOURCES)]
        for path in pending:  # The list grows by what is included, whatever that is called.
            if path not in self.sources and path not in self.unread and (source := self.read(path)):
                self.sources[path] = source
                self._includes[path] = list(self._resolve(path))
                pending += self._includes[path]
        self.headers = {self.absolute(path): source for path, source in self.sources.items()}

    def _walk(self) -> Iterator[str]:
        """A link to a folder counts as a file."""
        count = 0
        for folder, inner, files in os.walk(self.root):
            place = Path(folder).relative_to(self.root)
            if "CMakeCache.txt" in files and "CMakeLists.txt" not in files:
                self.build_folders.append(place.as_posix())
                inner.clear()
                continue
            links = [name for name in inner if os.path.islink(os.path.join(folder, name))]
            inner[:] = sorted({*inner} - {*_VERSION_CONTROL, *links})
            if (count := count + len(files)) > MOST_FILES:
                raise ArgumentError(f"{self.root} has over {MOST_FILES:,} files", "port one of its folders")
            yield from ((place / name).as_posix() for name in sorted({*files, *links} - {*_VERSION_CONTROL}))

    def absolute(self, path: str) -> str:
        return os.path.normpath(self.root / path)

    def read(self, path: str) -> Source | None:
        try:
            file = Source.from_file(self.root / path)
            source = Source(file.original, file.folder, path)
            return source if isinstance(source.text, str) else None
        except CompileError as error:
            self.unread[path] = error.headline
            return None

    def _resolve(self, path: str) -> Iterator[str]:
        """The project's files that one includes. If it does not lie beside it, the nearest of that name is meant."""
        self._folders[path], own = [], PurePosixPath(path).parent
        for name in map(os.path.normpath, includes.included_names(self.sources[path])):
            name, candidates = Path(name).as_posix(), self._by_name.get(os.path.basename(name), ())
            if (beside := Path(os.path.normpath(own / name)).as_posix()) in candidates:
                self._folders[path].append(self.absolute(str(own)))
                yield beside
            elif not _is_the_systems(name) and (found := [c for c in candidates if f"/{c}".endswith(f"/{name}")]):
                nearest = _nearest(found, path)
                self._folders[path].append(self.absolute(nearest.removesuffix(name)))
                yield nearest

    @functools.cached_property
    def include_dirs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.options.include_dirs, *(f for own in self._folders.values() for f in own)]))

    @functools.cached_property
    def members(self) -> list[str]:
        """The sources that no other includes: what a compiler is given, and headers that nothing uses."""
        included = {path for own in self.sources for path in self._includes[own] if path != own}
        return [path for path in self.sources if path not in included]

    def unit(self, path: str) -> Unit:
        """With the folders that its own headers need. Its language is empty if it has nothing to do with a GPU."""
        if path not in self._units:
            reached, source = [path], self.sources[path]
            for each in reached:
                reached += [other for other in self._includes[each] if other in self.sources and other not in reached]
            folders = [*self.options.include_dirs, *(folder for each in reached for folder in self._folders[each])]
            options = self.options.changed(include_dirs=dict.fromkeys(folders))
            headers = {self.absolute(each): self.sources[each] for each in reached[1:]}
            if self.options.include_dirs or any(".." in name for name in self._included(reached)):
                headers = includes.local_headers(source, options.include_dirs) | headers
            unit = Unit(source, headers, languages.choose(source, None, headers.values()), options)
            is_for_gpu = path.endswith((".cu", ".hip", ".cl")) or unit.mentions(_GPU_CODE)
            is_for_gpu &= not (unit.language == "opencl" and path.endswith(COMPILED))  # SYCL has its words too.
            self._units[path] = unit if is_for_gpu else unit._replace(language="")
        return self._units[path]

    def _included(self, paths: list[str]) -> Iterator[str]:
        return (name for path in paths for name in includes.included_names(self.sources[path]))

    def opencl_call(self, path: str) -> Span | None:
        """In the file's own text. A copy of Khronos's headers has none."""
        is_a_copy = "/CL/" in f"/{path}" or PurePosixPath(path).name in opencl_host.BINDINGS
        return None if is_a_copy else opencl_host.find([self.sources[path]])

    def calls_opencl(self, path: str) -> bool:
        return opencl_host.in_unit(self.unit(path)) is not None

    def programs(self) -> dict[str, list[str]]:
        """For each file with `main`, the files to build it from. Build files are not asked.

        It takes those that define a name which it uses; of several that define one, the nearest.
        """
        compiled = [path for path in self.members if path.endswith(COMPILED)]
        mains = [path for path in compiled if any(map(languages.find_main, self._own_text(path)))]
        definers: dict[str, list[str]] = collections.defaultdict(list)
        for path in (path for path in compiled if path not in mains):
            for name in {name for source in self._own_text(path) for name in _defined(source)}:
                definers[name].append(path)
        return {main: self._needed(main, definers) for main in mains}

    def home_of(self, main: str) -> str:
        """The folder in which a program is likely to be run: the nearest above it that has a build file."""
        names = ("Makefile", "makefile", "GNUmakefile", "CMakeLists.txt")
        folders = PurePosixPath(main).parents
        return str(next((f for f in folders if any((self.root / f / name).is_file() for name in names)), folders[0]))

    def _own_text(self, path: str) -> list[Source]:
        """With the sources that it includes as if they were headers."""
        unit = self.unit(path)
        return [unit.source, *(source for name, source in unit.headers.items() if name.endswith(COMPILED))]

    def _needed(self, main: str, definers: dict[str, list[str]]) -> list[str]:
        chosen = [main]
        known = {name for source in self._own_text(main) for name in _defined(source)}
        for path in chosen:
            unit = self.unit(path)
            words = {word for s in (unit.source, *unit.headers.values()) for word in re.findall(r"\w+", s.code)}
            for name in sorted(words & definers.keys()):
                rivals = definers[name]
                if name not in known and not any(rival in chosen for rival in rivals):
                    chosen.append(_nearest(rivals, main))
        return chosen


def _nearest(paths: list[str], to: str) -> str:
    return max(paths, key=lambda path: len(os.path.commonpath([f"/{path}", f"/{to}"])))


def _is_the_systems(name: str) -> bool:
    is_a_vendors = names.header(name, "hip") or names.header(name, "cuda")
    return bool(standard.is_standard(name) or is_a_vendors or name.startswith(_SYSTEM_FOLDERS))


def _defined(source: Source) -> Iterator[str]:
    """The functions and variables that other files can use."""
    yield from _OLD_STYLE.findall(source.code) if str(source.name).endswith(".c") else ()
    with contextlib.suppress(outline.Unbalanced):
        for entry in outline.declarations(source.code, ()):
            if {"static", "typedef", "using", "inline", "struct", "class"} & {*entry.head[:3]} and not entry.function:
                continue
            if entry.function and entry.tail < entry.end and "static" not in entry.head:
                yield entry.function.lstrip("~")
            elif not entry.function and "extern" not in entry.head and "const" not in entry.head:
                pairs = zip(entry.head, (*entry.head[1:], ";"), strict=False)
                yield from (word for word, after in pairs if after in ";,=[" and word.isidentifier())
