"""Leaves out the declarations that do not compile here, so that the rest of a source still does.

A function keeps its signature if it can, and its body becomes a call of `gaps.MARKER`. Overloads then resolve as they
did, and the error is raised for just the kernel or the program that reaches the call. Any other declaration is cut out,
and what used it goes the same way in the next round, for the same cause.

Host code that is not going to run may have any error. Elsewhere only what we lack is forgiven, and never a mistake.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError
from nbgpu.frontends import gaps
from nbgpu.frontends.clang import advice
from nbgpu.frontends.cxx import excerpts
from nbgpu.frontends.cxx.excerpts import Cut
from nbgpu.frontends.cxx.outline import DIRECTIVE, OutlineEntry
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import cache

T = TypeVar("T")

_DEVICE = re.compile(r"__(global|device|constant|managed|shared)__|(CUTLASS|CUTE|C10)(_HOST)?_DEVICE")
_CLASS_KEYS = frozenset(["struct", "class", "union"])
_DELETED = "=  delete;"  # Spelt as nobody writes it.
_WAS_CUT = re.compile(f"{gaps.MARKER}|{_DELETED}")
_UNKNOWN_NAME = re.compile(r"undeclared identifier|unknown type name|no template named|expected namespace name")


def compile_what_can_be(
    unit: Unit, compile: Callable[[Unit], T], runs_host_code: bool = False
) -> tuple[T, list[Diagnostic]]:
    """What `compile` makes of as much of `unit` as it accepts, and the warnings about the rest."""

    def key() -> str:
        return cache.key("left out", unit._replace(instance=None).key)

    # An instance of a template starts from what was left out of its source, and so fails no round.
    surgery: _Surgery = (cache.load(key()) if unit.instance else None) or _Surgery(unit, runs_host_code)
    surgery.unit = unit._replace(source=surgery.unit.source, headers=surgery.unit.headers)
    result = _compile(surgery, compile)
    if surgery.is_for_any_machine and not (unit.instance or unit.keeps_instances or runs_host_code):
        cache.store(key(), surgery)
    return result


def _compile(surgery: _Surgery, compile: Callable[[Unit], T]) -> tuple[T, list[Diagnostic]]:
    while True:
        try:
            return compile(surgery.unit), surgery.warnings()
        except CompileError as failure:
            if surgery.unit.language not in ("cuda", "hip"):  # A program's plain C or C++, which has no marker.
                raise
            surgery.leave_out(failure.diagnostics)


class _Surgery:
    def __init__(self, unit: Unit, runs_host_code: bool) -> None:
        self.unit = self._original = unit
        self._runs_host_code = runs_host_code
        self._host: list[Diagnostic] = []
        self._device: dict[Diagnostic, list[str]] = {}
        """Each cause, with the kernels that it has taken away whole."""
        self._gone: dict[str, Diagnostic] = {}
        """The names whose declarations were changed, with the cause."""
        self._opened: Diagnostic | None = None
        """A `using namespace` of a library that we lack, from which any unknown name may come."""

    @property
    def is_for_any_machine(self) -> bool:
        """Whether code was left out, and none of it the device's, which may compile for another size of warp."""
        return bool(self._host) and not self._device

    def warnings(self) -> list[Diagnostic]:
        host = [gaps.host_warning(dict.fromkeys(self._host))] if self._host else []
        lost = [gaps.device_warning([cause], kernels) for cause, kernels in self._device.items() if kernels]
        others = [cause for cause, kernels in self._device.items() if not kernels]
        return [*host, *lost, *([gaps.device_warning(others)] if others else [])]

    def leave_out(self, errors: Sequence[Diagnostic]) -> None:
        """One round. Raises the errors if there is nothing more to leave out."""
        self._macros = excerpts.Macros(self.unit.macro_definitions())
        errors = [self._as_written(error) for error in errors]
        self._mistakes: list[Diagnostic] = []
        source = self._mended(self.unit.source, errors)
        headers = {path: self._mended(header, errors) for path, header in self.unit.headers.items()}
        mended = self.unit._replace(source=source, headers=headers)
        if mended == self.unit or any("file not found" in error.message for error in errors):
            raise CompileError(dict.fromkeys(self._mistakes or errors))
        self.unit = mended

    def _as_written(self, error: Diagnostic) -> Diagnostic:
        """With the user's own text for a line that an earlier round has changed."""
        sources = (self._original.source, *self._original.headers.values())
        source = next((source for source in sources if source.name == error.file), None)
        if self.unit is self._original or not (source and error.span):
            return error
        return dataclasses.replace(error, span=dataclasses.replace(error.span, text=source.span(error.span.line).text))

    def _mended(self, source: Source, errors: Sequence[Diagnostic]) -> Source:
        located = [(error, _offset(source, error)) for error in errors if error.file == source.name and error.span]
        entries = excerpts.declarations(source.code, self._macros) if located else []
        broken: dict[tuple[OutlineEntry, ...], list[tuple[Diagnostic, int]]] = {}
        for error, offset in located:
            broken.setdefault(_culprit(source.code, excerpts.path_to(entries, offset)), []).append((error, offset))
        cuts: list[Cut] = []
        for path, found in broken.items():
            if path:
                cuts += self._cuts(source, path, *zip(*found, strict=True))
            else:
                self._mistakes += [error for error, _ in found]
        text = excerpts.apply(source.text, source.code, cuts)
        return source if text == source.text else dataclasses.replace(source, original=text)

    def _cuts(
        self, source: Source, path: Sequence[OutlineEntry], errors: Sequence[Diagnostic], offsets: Sequence[int]
    ) -> list[Cut]:
        """What to do about the last declaration of `path`, which has `errors` at `offsets`."""
        entry, code = path[-1], source.code
        is_macro = bool(entry.head) and entry.head[0] in self._macros.statements
        marks = self._macros.words_in(code[entry.start : entry.end]) if is_macro else self._macros.expand(entry.head)
        is_device, is_kernel = any(map(_DEVICE.fullmatch, marks)), "__global__" in marks
        cause = self._cause(errors, code[entry.start : entry.end])
        if advice.is_lack(cause):
            is_forgiven = not (self._runs_host_code and entry.function == "main")
        else:
            is_host_code = "constexpr" not in marks and bool(entry.function or is_macro or _is_about_a_name(cause))
            is_forgiven = is_host_code and not (is_device or self._runs_host_code)
        cuts = _stub(code, entry, offsets, cause) or ([] if is_kernel else _deleted(code, entry, offsets))
        cuts = cuts or _declared_only(code, entry, offsets) or [Cut(entry.start, entry.end)]
        if not (is_forgiven and all(excerpts.can_be_cut(code, cut) for cut in cuts)):
            self._mistakes += errors if cause == errors[0] else [cause]
            return []
        if is_macro and is_device and (wrappers := list(self._wrappers_in_macro(code, entry.head[0]))):
            self._host.append(cause)
            return wrappers
        self._gone |= dict.fromkeys(excerpts.names(entry) - self._gone.keys(), cause)
        if entry.head[:2] == ("using", "namespace") and advice.is_lack(cause):
            self._opened = self._opened or cause
        if is_device:
            is_lost_kernel = is_kernel and entry.function and not cuts[0].text
            self._device.setdefault(cause, []).extend([str(entry.function)] if is_lost_kernel else [])
        else:
            self._host.append(cause)
        return cuts

    def _cause(self, errors: Sequence[Diagnostic], code: str) -> Diagnostic:
        """The first of a declaration's errors that is about what we lack, or the earlier one that they follow from."""
        if lack := next(filter(advice.is_lack, errors), None):
            return lack
        words = self._macros.words_in(code)
        for error in errors:
            named = re.findall(r"\w+", " ".join(re.findall(r"'[^']*'", error.message)))
            if _DELETED in code:  # Our own cut has not compiled.
                named = re.findall(r"\w+", code)
            if inherited := next((self._gone[name] for name in named if name in self._gone and name in words), None):
                return inherited
            if self._opened and _is_about_a_name(error):
                note = f"'{error.span.marked if error.span else ''}' may be from the namespace of {self._opened.span}"
                return dataclasses.replace(self._opened, span=error.span, notes=(note,))
        return errors[0]

    def _wrappers_in_macro(self, code: str, name: str) -> Iterator[Cut]:
        """The host functions in the definition of a macro that makes kernels too."""
        for directive in DIRECTIVE.finditer(code):
            if directive[1] == "define" and (head := re.match(rf"\s*{name}\b(\([^)]*\))?", directive[2])):
                start = directive.start(2) + head.end()
                body = re.sub(r"[#\\]", " ", code[start : directive.end()])
                for entry in excerpts.declarations(body, self._macros):
                    if entry.function and not any(map(_DEVICE.fullmatch, self._macros.expand(entry.head))):
                        yield Cut(start + entry.start, start + entry.end)


def _is_about_a_name(error: Diagnostic) -> bool:
    return bool(_UNKNOWN_NAME.search(error.message))


def _offset(source: Source, error: Diagnostic) -> int:
    rows = source.text.split("\n")
    index = (error.line or 0) - source.first_line
    if not 0 <= index < len(rows):
        return -1
    return sum(map(len, rows[:index])) + index + min((error.column or 1) - 1, max(len(rows[index].rstrip()) - 1, 0))


def _culprit(code: str, path: list[OutlineEntry]) -> tuple[OutlineEntry, ...]:
    """A class can do without one of its functions, but not without data, nor if a stub would not do for it."""
    while len(path) > 1 and (not path[-1].function or _WAS_CUT.search(code, path[-1].start, path[-1].end)):
        path = path[:-1]
    return tuple(path)


def _stub(code: str, entry: OutlineEntry, errors: Sequence[int], cause: Diagnostic) -> list[Cut]:
    if entry.function and entry.tail <= min(errors) and gaps.MARKER not in code[entry.tail : entry.end]:
        return [Cut(entry.tail, entry.end, f"{{ {gaps.MARKER}({gaps.number(cause)}); }}")]
    return []


def _deleted(code: str, entry: OutlineEntry, errors: Sequence[int]) -> list[Cut]:
    """A function whose parameters are sound stays declared, or another overload would quietly take its place."""
    name = re.compile(rf"\b{re.escape(entry.function or '')}\s*\(").search(code, entry.start, entry.tail)
    if not (entry.function and name) or _DELETED in code[entry.start : entry.end]:
        return []
    if any(name.end() <= error < entry.tail for error in errors) or code.endswith("::", 0, name.start()):
        return []
    template = re.compile(r"template\s*<(?:[^<>]|<[^<>]*>)*>").match(code, entry.start)
    result = Cut(template.end() if template else entry.start, name.start(), " __host__ __device__ void ")
    return [result, Cut(min(entry.tail, entry.end - 1), entry.end, _DELETED)]


def _declared_only(code: str, entry: OutlineEntry, errors: Sequence[int]) -> list[Cut]:
    """A class stays declared, or the general template would quietly take the place of a specialisation."""
    if not (entry.members and _CLASS_KEYS.intersection(entry.head[:1])):
        return []
    head = code[entry.start : code.rindex("{", entry.start, entry.members[0].start)]
    end = entry.start + len(re.split(r"(?<!:):(?!:)|\bfinal\b", head)[0])
    return [Cut(end, entry.end, ";")] if end <= min(errors) else []
