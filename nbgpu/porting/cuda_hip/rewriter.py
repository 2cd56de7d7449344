"""What the two directions share: headers, names, and knowing device code from host code."""

from __future__ import annotations

import abc
import collections
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nbgpu.frontends import includes
from nbgpu.frontends.cxx import declarators
from nbgpu.frontends.cxx.lexer import Directive, Token
from nbgpu.frontends.languages import TITLES
from nbgpu.frontends.source import Source
from nbgpu.porting import edits, warp_assumptions
from nbgpu.porting.cuda_hip import libraries, names
from nbgpu.porting.draft import Draft
from nbgpu.porting.edits import Edit
from nbgpu.porting.library import Helpers

_ASSEMBLY = ("asm", "__asm__", "__asm")


class SourceWide(NamedTuple):
    """What is known of a source and its headers together."""

    own: set[str]
    repeated: set[str]
    """The words that are in more than one file."""
    warps: warp_assumptions.Survey

    @classmethod
    def of(cls, drafts: Sequence[Draft]) -> SourceWide:
        counts = collections.Counter(word for draft in drafts for word in draft.tokens.places)
        repeated = {word for word, count in counts.items() if count > 1}
        return cls(own_names(drafts), repeated, warp_assumptions.Survey(draft.tokens for draft in drafts))


class Rewriter(abc.ABC):
    """Ports one file. A subclass sets the class attributes, and handles the words that need more than a new name."""

    target: str
    runtime: str
    """The header that declares the runtime API."""
    foreign: re.Pattern[str]
    """The names that belong to the other vendor."""
    libraries: Sequence[tuple[str, str, str]]
    """Those with no twin: a pattern for their names and headers, a title, and what to use."""

    def __init__(self, draft: Draft, source: Source, device_text: str, whole: SourceWide, helpers: Helpers) -> None:
        self.draft, self.tokens, self.source, self.helpers = draft, draft.tokens, source, helpers
        self.edits: list[Edit] = []
        self.dropped: list[range] = []
        self._unbuilt: list[range] = []
        self._compute_types: dict[Token, str] = {}
        self.has_runtime = False
        self._device_text, self.source_wide = device_text, whole

    def is_device(self, offset: int) -> bool:
        """A macro counts as device code, since it may be used there."""
        return not self._device_text[offset].isspace()

    def rewrite(self) -> None:
        self._headers()
        self._unbuilt = list(self._unbuilt_branches())
        self._compute_types = dict(libraries.compute_types(self.tokens))
        self.prepare()
        for index, token in enumerate(self.tokens):
            directive = self.tokens.directive_at(token.start) if token.kind == "name" else None
            if token.kind != "name" or (directive and directive.name in ("include", "error", "warning")):
                continue
            if any(token.start in stretch for stretch in self.dropped):
                continue
            if token.text in _ASSEMBLY and self.is_device(token.start):
                self._assembly(index)
            elif token.text not in self.source_wide.own and not self.word(index):
                self._rename(token, self.tokens[index - 1].text in (".", "->"))
        self.draft.edit(self.edits)

    @abc.abstractmethod
    def prepare(self) -> None:
        """Looks at the file as a whole."""

    @abc.abstractmethod
    def word(self, index: int) -> bool:
        """Whether the name at `index` has been dealt with."""

    def replace(self, token: Token, text: str, code: str = "", why: str = "") -> bool:
        self.edits.append(Edit(token.start, token.end, text))
        if code:
            self.draft.info(code, why or f"`{token.text}` is `{text}` in {TITLES[self.target]}", token.start)
        return True

    def manual(self, code: str, message: str, offset: int, help: str) -> bool:
        self.draft.note("manual", code, message, offset, help, host=not self.is_device(offset))
        return True

    def _headers(self) -> None:
        unit, seen = self.draft.unit, set()
        skipped = len(self.draft.text) - len(self.source.text)
        for match, own in includes.resolved(self.source, unit.options.include_dirs, unit.headers):
            name, start, end = match[2] or match[3], skipped + match.start(1), skipped + match.end()
            new = None if own else names.header(name, self.target)
            if new is None:
                self._library(name if not own else "", start, host=True)
            elif new in seen and not self._is_conditional(start):
                self.edits.append(Edit(*edits.whole_lines(self.draft.text, start, end), ""))
                self.draft.info("header", f"<{new}> has all that <{name}> had", start)
            else:
                for row, why in libraries.rows_before(name, unit):
                    line = self.draft.text.rfind("\n", 0, start) + 1
                    self.edits.append(edits.put(line, line, edits.added(f"{row}\n")))
                    self.draft.info("header", why, start)
                self.edits.append(Edit(end - len(name) - 2, end, f"<{new}>"))
                self.draft.info("header", f"<{name}> is <{new}> in {TITLES[self.target]}", start)
                if not self._is_conditional(start):
                    seen.add(new)
        self.has_runtime = self.runtime in seen

    def _is_conditional(self, offset: int) -> bool:
        before = [directive.name for directive in self.tokens.directives if directive.start < offset]
        return sum(name.startswith("if") for name in before) > before.count("endif")

    def _unbuilt_branches(self) -> Iterator[range]:
        """Those under an `#ifdef` of a macro from the other vendor's headers, which the target never defines."""
        opened: list[Directive] = []
        for directive in self.tokens.directives:
            if opened and directive.name in ("else", "elif", "endif"):
                opening = opened.pop()
                words = [token.text for token in opening.tokens if token.text not in ("defined", "(", ")")]
                if opening.name in ("if", "ifdef", "elif") and len(words) == 1 and self._is_foreign_macro(words[0]):
                    message = f"{TITLES[self.target]} does not define `{words[0]}`, so this branch is not built"
                    self.draft.info("branch", message, opening.start)
                    yield range(opening.start, directive.start)
            if directive.name in ("if", "ifdef", "ifndef", "else", "elif"):
                opened.append(directive)

    def _is_foreign_macro(self, name: str) -> bool:
        is_known = name in self.source_wide.own or name in self.draft.unit.options.defines
        is_alike = self.foreign.fullmatch(name.lstrip("_")) is not None
        return is_alike and not is_known and not names.twin(name, self.target)

    def _library(self, name: str, offset: int, host: bool) -> bool:
        for pattern, title, help in self.libraries:
            if re.fullmatch(pattern, name):
                message = f"{title} has no twin in {TITLES[self.target]} that takes the same calls"
                self.draft.note("manual", "library", message, offset, help, host)
                return True
        return False

    def _rename(self, token: Token, is_member: bool) -> None:
        title, is_unbuilt = TITLES[self.target], any(token.start in branch for branch in self._unbuilt)
        if is_member:
            return
        if new := self._compute_types.get(token) or names.twin(token.text, self.target):
            self.replace(token, new, "api-name")
        elif is_unbuilt or self._library(token.text, token.start, not self.is_device(token.start)):
            return
        elif self.foreign.fullmatch(token.text):
            message = f"`{token.text}` has no twin in {title} that nbgpu knows"
            help = (
                f"look it up in {title}'s runtime API; if it is your own, let the port see the header that declares it"
            )
            in_macro = self.tokens.directive_at(token.start) is not None
            self.draft.note(
                "manual", "no-twin", message, token.start, help, in_macro or not self.is_device(token.start)
            )

    def _assembly(self, index: int) -> None:
        opening = next((at for at in range(index + 1, index + 4) if self.tokens[at].text == "("), None)
        if opening and self.tokens[opening + 1].text != '""':
            what = "inline PTX runs only on NVIDIA's" if self.target == "hip" else "this assembly runs only on AMD's"
            help = "write it in C++: most instructions have an intrinsic"
            self.manual("inline-assembly", f"{what} GPUs", self.tokens[index].start, help)


def own_names(drafts: Sequence[Draft]) -> set[str]:
    """Names that look like a vendor's, but that the source declares itself, such as a `cudaCheck`."""
    own = set()
    for tokens in (draft.tokens for draft in drafts):
        alike = [name for name in tokens.places if re.match(r"(?i)cu|hip|roc|nv|npp|__|u?l*m(in|ax)$", name)]
        own |= declarators.declared(tokens, alike) - {name for name in tokens.macros if name.startswith("__")}
    return {name for name in own if not warp_assumptions.WARP_OPERATION.fullmatch(name)}
