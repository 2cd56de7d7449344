"""A compiled source: its kernels and its symbols."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from nbgpu.api.builds import BuildSet
from nbgpu.api.kernel import Kernel
from nbgpu.api.symbols import Symbols
from nbgpu.backends.device import Build
from nbgpu.diagnostics import Diagnostic
from nbgpu.display.units import duration
from nbgpu.display.view import View
from nbgpu.frontends import architectures, gaps, includes, languages
from nbgpu.frontends.ctype import Signature, Template
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source

if TYPE_CHECKING:
    from nbgpu.display.markup import Html

_MOST_ROWS = 20


class Module(View, BuildSet[Kernel]):
    """Made by `nbgpu.compile` and `%%kernel`. It is compiled again for each device and template instance, on need."""

    _deferred = False
    """Nothing has been compiled, as the kernels wait for their arguments' types."""

    def __init__(self, source: Source, lang: str | None, options: Options) -> None:
        start = time.perf_counter()
        headers = includes.local_headers(source, options.include_dirs)
        super().__init__(source, headers, languages.choose(source, lang, headers.values()), options)
        self._device, build = self._place(self.options, None)
        self._declared = {}
        declared: list[Signature | Template] = [*build.kernels, *build.templates]
        for kernel in declared:
            self._declared.setdefault(kernel.name, []).append(kernel)
        for name in gaps.refused_kernels(build.warnings):  # A launch says why; another device may still run it.
            self._declared.setdefault(name, [Signature(name, "", ())])
        self.kernels = {name: Kernel(self, name, self.options) for name in self._declared}
        self.symbols = Symbols((self._device, build))
        self.warnings = [*build.warnings, *self._remarks()]
        self._cached = build.cached
        self._seconds = time.perf_counter() - start

    @property
    def arch(self) -> str | None:
        """As given; else sm_75, or the oldest that has all that the source uses. On a GPU it is the card's."""
        named = architectures.given(self.options.arch, self.lang)
        if len(named) == 1 and self._device.is_engine:
            return named[0]
        return self._newest_build().arch or None if self._builds else None

    def _newest_build(self) -> Build:
        """An instance of a template may need more than the rest."""
        own = self._device, self.options.build_key
        builds = [build for key, build in self._builds.items() if key[:2] == own] or self._builds.values()
        return max(builds, key=lambda build: build.arch)

    def _exports(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        """What a cell adds to the notebook's variables besides its kernels."""
        return {}

    def _remarks(self) -> Iterator[Diagnostic]:
        if self._device.is_engine and architectures.given(self.options.arch, self.lang):
            yield from architectures.remarks(self.options.arch, self.lang)
        if main := languages.find_main(self._unit.source):
            help = "`nbgpu.run` runs a whole program, and so does a `%%kernel` cell"
            yield Diagnostic(
                "`main` is not run: a module has only the kernels", main, "warning", help, code="main-not-run"
            )
        elif not self.kernels:
            marker = self._unit.rules.kernel_marker
            yield Diagnostic("the source has no kernel", None, "warning", f"a kernel is a function marked {marker}")

    def _text(self) -> str:
        rows = [f"{languages.TITLES[self.lang]} on {', '.join(_facts(self))}", *(f"  {row}" for row in _rows(self))]
        return "\n".join(rows + [f"\nwarning: {warning}" for warning in self.warnings])

    def _html(self) -> Html:
        from nbgpu.display import messages
        from nbgpu.display.markup import FINE, WARNED, card, code, headline

        title, warnings = headline(languages.TITLES[self.lang], *_facts(self)), map(messages.warning, self.warnings)
        return card(WARNED if self.warnings else FINE, title, *map(code, _rows(self)), *warnings)


def _facts(module: Module) -> list[str]:
    options = module.options
    facts = [
        module._device.id,
        "compiled at the first launch, for its arguments' types"
        if module._deferred
        else f"{'loaded from the cache' if module._cached else 'compiled'} in {duration(module._seconds)}",
    ]
    unusual = {
        "every launch is checked": options.check,
        "no bounds checks": not options.bounds and not options.check,
        "fast maths": options.fast_math,
        "no fused multiply-add": not options.fma,
    }
    return facts + _of_architecture(module) + [fact for fact, holds in unusual.items() if holds]


def _of_architecture(module: Module) -> list[str]:
    arch = module.arch
    if not arch or not module._device.is_engine:
        return []
    if architectures.given(module.options.arch, module.lang):
        return [f"as {arch}"]
    if module.lang != "cuda" or arch == architectures.OLDEST.name:
        return []
    reason = module._newest_build().arch_reason.replace("`", "")
    return [f"needs {arch}{f' for {reason}' if reason else ''}"]


def _rows(module: Module) -> list[str]:
    refused = gaps.refused_kernels(module.warnings)
    rows = [
        f"{module._bound_as[name]} = {kernel}" if name in module._bound_as else str(kernel)
        for name, overloads in module._declared.items()
        if name not in refused
        for kernel in overloads
    ]
    rows += [f"symbol {declaration}" for declaration in module.symbols._declarations()]
    return rows if len(rows) <= _MOST_ROWS else [*rows[:_MOST_ROWS], f"and {len(rows) - _MOST_ROWS} more"]
