"""Everything that decides what a compile produces."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from nbgpu.frontends import includes, opencl_versions
from nbgpu.frontends.ctype import CType
from nbgpu.frontends.languages import LANGUAGES, Language
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source


class PythonInstance(Protocol):
    """A Python kernel with its arguments' types, as far as the cache needs to know it."""

    @property
    def fingerprint(self) -> object:
        """None if something that it refers to cannot be told apart from a later version of itself."""

    @property
    def key(self) -> object: ...

    @property
    def elements(self) -> dict[str, CType]:
        """Of its arrays, by their names."""


class Unit(NamedTuple):
    source: Source
    headers: Mapping[str, Source]
    """The user's own headers as they were when the module was made, by absolute path."""
    language: str
    options: Options
    instance: str | None = None
    """A template with its arguments. When given, it is the only kernel compiled."""
    preamble: str = ""
    """Lines of our own, read ahead of the macros and the source."""
    python: PythonInstance | None = None
    """The one kernel that is compiled of a Python source."""
    keeps_instances: bool = False
    """The instances of templates that its host code names are among its kernels, as a whole program needs."""

    @property
    def rules(self) -> Language:
        return LANGUAGES[self.language]

    @property
    def depends_on_warp_size(self) -> bool:
        """OpenCL C has sub-groups from 2.0 on."""
        return self.rules.has_warps or opencl_versions.chosen(self.options.flags) >= 200

    def mentions(self, pattern: str) -> bool:
        texts = [source.code for source in (self.source, *self.headers.values())]
        texts += [*self.options.defines.values(), self.preamble]
        return any(re.search(pattern, text) for text in texts)

    def macro_definitions(self) -> list[str]:
        """Those of its options and of its files, each as it follows `#define`."""
        from nbgpu.frontends.cxx.outline import DIRECTIVE  # Not needed for `import nbgpu`.

        _, definitions = self.options.split_macros()
        for source in (self.source, *self.headers.values()):
            definitions += [match[2] for match in DIRECTIVE.finditer(source.code) if match[1] == "define"]
        return definitions

    @property
    def reads_files(self) -> bool:
        """Whether the compiler may look beside the source."""
        return bool(self.options.flags) or self.mentions(r"include(?!\s*<)")

    def _searched(self) -> object:
        """The state of the files that the compiler may look for, besides `headers`."""
        folders = includes.folders_in(self.options.flags)
        if not folders and not self.mentions("__has_include"):
            return None
        sources = [self.source, *self.headers.values()]
        return includes.searched(sources, [*self.options.include_dirs, *folders], self.options.split_macros()[1])

    @property
    def can_be_cached(self) -> bool:
        return self.python is None or self.python.fingerprint is not None

    @property
    def key(self) -> tuple[object, ...]:
        source = self.source
        return (
            (source.text, source.name, source.first_line, source.folder if self.reads_files else None),
            [(path, header.text) for path, header in self.headers.items()],
            (self.language, self.options.build_key, self.instance, self.preamble, self.python and self.python.key),
            self.keeps_instances,
            self._searched(),
        )
