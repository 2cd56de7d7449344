"""clang's syntax tree of the user's own code, with types and with places in the user's text.

The tree of the standard headers would be hundreds of megabytes. They are precompiled, and clang leaves
what is precompiled out of its dump.
"""

from __future__ import annotations

import bisect
import dataclasses
import functools
import itertools
import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.errors import CompileError
from nbgpu.frontends import includes, registry
from nbgpu.frontends.clang import driver, messages
from nbgpu.frontends.cuda import nvcc_fixups
from nbgpu.frontends.cxx.lexer import Tokens
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import cache, zig

INSTANCE = "__nbgpu_instance"
"""The variable whose initial value is the address of the unit's `instance`."""

_PROBE = "__nbgpu_number_"
_READ_BY_PRELUDE = {"assert.h", "limits.h", "stdint.h", "stdio.h", "stdlib.h", "string.h", "time.h"}
_NEEDS_NO_PRECOMPILING = re.compile(r"(cuda|hip/|device_|vector_|cooperative_groups).*\.h")
_TRANSPARENT = frozenset(
    ["ParenExpr", "ImplicitCastExpr", "ExprWithCleanups", "MaterializeTemporaryExpr", "CXXBindTemporaryExpr"]
) | {"ConstantExpr"}


class TokenPlace(NamedTuple):
    """A token. Offsets count characters of `Tree.text`, and are negative for what is not in the user's files."""

    spelling: int
    """Where it is written: for a token from a macro, in the definition or among the arguments."""
    length: int
    expansion: int
    """Where the outermost macro that produced it is used; its spelling if none did."""
    in_macro: bool = False
    in_argument: bool = False
    """It reached its place as a macro's argument."""


NOWHERE = TokenPlace(-1, 0, -1)


class Node:
    """A declaration, statement or expression. `node["opcode"]` is a field of clang's JSON dump, or None."""

    __slots__ = ("begin", "children", "end", "fields", "kind", "parent", "place", "type")

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields
        self.kind: str = fields.get("kind", "")
        """Empty for a part that is left out, such as the condition of `for (;;)`."""
        self.place: TokenPlace = fields.get("loc") or NOWHERE
        """A declaration's name."""
        self.begin: TokenPlace
        self.end: TokenPlace
        """The last token."""
        self.begin, self.end = fields.get("range") or (NOWHERE, NOWHERE)
        type = fields.get("type")
        self.type: str = (type.get("desugaredQualType") or type["qualType"]) if type else ""
        """Without typedefs at the top; one behind a pointer stays."""
        self.parent: Node | None = None
        # A list with fewer items than its array has them after the filler, under the filler's name.
        inner = fields.get("inner") or fields.get("array_filler", ())[1:]
        self.children: list[Node] = [node if isinstance(node, Node) else Node(node) for node in inner] if inner else []
        for child in self.children:
            child.parent = self
        if "array_filler" in fields and self.filler:
            self.filler.parent = self

    def __getitem__(self, name: str) -> Any:
        return self.fields.get(name)

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name} at {self.begin.expansion}>"

    @property
    def id(self) -> str:
        return str(self.fields.get("id", ""))

    @property
    def name(self) -> str:
        return str(self.fields.get("name", ""))

    @property
    def target(self) -> Node | None:
        """The id, kind, name and type of what a DeclRefExpr names."""
        return self.fields.get("referencedDecl")

    @property
    def filler(self) -> Node | None:
        """What each element past the end of an array's list is made from."""
        found = self.fields.get("array_filler", [None])[0]
        return found if isinstance(found, Node) else None

    @property
    def written_type(self) -> str:
        return str((self.fields.get("type") or {}).get("qualType", ""))

    @property
    def bare(self) -> Node:
        """The expression without brackets, and without what the compiler put around it."""
        node = self
        while node.kind in _TRANSPARENT and node.children:
            node = node.children[-1]
        return node

    @property
    def user(self) -> Node:
        """The nearest ancestor that is more than brackets or the compiler's own."""
        return next((node for node in self.ancestors() if node.kind not in _TRANSPARENT), self)

    @property
    def parameters(self) -> list[Node]:
        return [child for child in self.children if child.kind == "ParmVarDecl"]

    @property
    def members(self) -> list[Node]:
        """A struct's fields."""
        return [child for child in self.children if child.kind == "FieldDecl"]

    @property
    def body(self) -> Node | None:
        return next((child for child in self.children if child.kind == "CompoundStmt"), None)

    @property
    def value(self) -> Node | None:
        """A declaration's initial value."""
        found = (child for child in self.children if not child.kind.endswith(("Attr", "Comment", "Argument")))
        return next(found, None)

    def has(self, attribute: str) -> bool:
        return any(child.kind == f"{attribute}Attr" and not child["implicit"] for child in self.children)

    def walk(self) -> Iterator[Node]:
        """Itself and all below it, in the order of the source."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)

    def ancestors(self) -> Iterator[Node]:
        node = self.parent
        while node:
            yield node
            node = node.parent


def has_own_braces(listed: Node, tokens: Tokens) -> bool:
    """The tree has a list for each aggregate, also where the source leaves the inner braces out."""
    if listed.begin.spelling < 0 or tokens.after(listed.begin.spelling).text != "{":
        return False
    return not listed.children or listed.children[0].begin != listed.begin


class File(NamedTuple):
    path: str | None
    """Its key in `Unit.headers`; None for the source itself."""
    source: Source
    start: int
    """Where its text starts in `Tree.text`."""


class Tree:
    def __init__(self, unit: Unit) -> None:
        sources: dict[str | None, Source] = {None: unit.source}
        sources.update(unit.headers.items())
        starts = itertools.accumulate((len(source.text) + 1 for source in sources.values()), initial=0)
        self.files = [File(path, source, start) for (path, source), start in zip(sources.items(), starts, strict=False)]
        self.text = "\n".join(source.text for source in sources.values())
        """The source and then each of its headers, so that one offset names a place in any of them."""
        self.declarations: list[Node] = []
        """Those at file scope."""
        self.instance: Node | None = None
        """The DeclRefExpr of the unit's `instance`."""
        self.errors: list[Diagnostic] = []
        self.mended: str | None = None
        """The source with fewer errors, if it has some that nvcc lets pass."""

    @functools.cached_property
    def by_id(self) -> dict[str, Node]:
        """The user's declarations. What is not here is the language's own, or a standard header's."""
        nodes = (node for top in self.declarations for node in top.walk() if node.kind.endswith("Decl"))
        nodes = (node for node in nodes if not (node.kind == "FunctionDecl" and node["isImplicit"]))
        return {node.id: node for node in reversed(list(nodes)) if node.begin is not NOWHERE}

    @functools.cached_property
    def _definitions(self) -> dict[str, Node]:
        return {node["mangledName"]: node for node in self.by_id.values() if node["mangledName"] and node.body}

    def named(self, use: Node) -> Node | None:
        """The user's declaration that an expression names; for a function, its definition."""
        found = self.by_id.get(use.target.id if use.target else use["referencedMemberDecl"] or "")
        return found and self.definition(found)

    def definition(self, declared: Node) -> Node:
        return declared if declared.body else self._definitions.get(declared["mangledName"], declared)

    @functools.cached_property
    def tokens(self) -> Tokens:
        return Tokens(self.text)

    def file_at(self, offset: int) -> File:
        return self.files[max(bisect.bisect_right(self.files, offset, key=lambda file: file.start) - 1, 0)]

    def span(self, offset: int, length: int = 1) -> Span:
        file = self.file_at(offset)
        return file.source.span_at(file.source.text, max(offset - file.start, 0), length)


def parse(unit: Unit) -> Tree:
    """The tree is made in spite of errors, which it keeps."""
    tree = Tree(unit)
    clang = _Parser(unit)
    dump, tree.errors = clang.check("-ast-dump=json")
    if tree.errors and unit.language != "opencl" and (mended := nvcc_fixups.mend(unit, clang.log, clang.find)):
        tree.mended = mended.source.text
    try:
        root = json.loads(dump, object_hook=_Reader(tree, clang).read)
    except (RecursionError, ValueError):
        problem = Diagnostic("the source nests too deeply to be ported", help="split its longest expression")
        raise CompileError(messages.summarize(tree.errors) or problem) from None
    for node in root.children:
        if node.place.expansion >= 0 or node.begin.expansion >= 0:
            tree.declarations.append(node)
        elif node.name == INSTANCE:
            tree.instance = next((descendant for descendant in node.walk() if descendant.target), None)
    return tree


def errors(unit: Unit) -> list[Diagnostic]:
    """What clang objects to, at a fraction of the cost of a tree."""
    return _Parser(unit).check()[1]


def numbers(unit: Unit, expressions: Sequence[str]) -> list[int | None]:
    """What clang makes of each at the end of the source. None for one that is no constant there, or is negative."""
    probes = "".join(f"\ntypedef char {_PROBE}{n}[({text}) + 1];" for n, text in enumerate(expressions))
    source = dataclasses.replace(unit.source, original=unit.source.text + probes)
    flags = "-ast-dump", f"-ast-dump-filter={_PROBE}", "-fno-access-control"
    dump, _ = _Parser(unit._replace(source=source)).check(*flags)
    found = dict(re.findall(rf"{_PROBE}(\d+) '[^'\[]*\[(\d+)\]'", dump.decode(errors="replace")))
    return [int(found[str(n)]) - 1 if str(n) in found else None for n in range(len(expressions))]


class _Parser(driver.Clang):
    def __init__(self, unit: Unit) -> None:
        super().__init__(unit, registry.clang_frontend(unit.language).dialect(unit, 32))
        self.skipped = 0
        """How many bytes come before the source's text."""
        self.log = ""

    def check(self, *options: str) -> tuple[bytes, list[Diagnostic]]:
        unit = self._unit
        start = f'{self._macros}\n#line {unit.source.first_line} "kernel"\n'
        text = f"{start}{unit.source.text}\n"
        self.skipped = len(start.encode())
        if unit.instance:
            text += f'\n#line 1 "<instance>"\n__device__ auto {INSTANCE} = &{unit.instance};\n'
        with tempfile.TemporaryDirectory(prefix="nbgpu-") as scratch:
            command = [*self._with_precompiled_headers(scratch), *self._remapped_headers(scratch)]
            command += ["-fsyntax-only", "-w", "-Wno-address-of-temporary", "-ferror-limit=0", "-fno-spell-checking"]
            command += [word for option in options for word in ("-Xclang", option)]
            folder = unit.source.folder
            result = zig.run([*command, "-"], text.encode(), cwd=folder if os.path.isdir(folder) else scratch)
        self.log = result.stderr.decode(errors="replace")
        found = messages.read_log(self.log, self.find, unit.language)
        found = [diagnostic for diagnostic in found if diagnostic.severity == "error"]
        if result.returncode and not found:
            raise CompileError(driver.crash(result.returncode))
        return result.stdout, found

    def _with_precompiled_headers(self, scratch: str) -> list[str]:
        unit, command = self._unit, self.command
        if unit.language == "opencl":  # Its prelude is small.
            return command
        sources = unit.source, *unit.headers.values(), Source(unit.preamble, "")
        names = [name for source in sources for name in includes.included_names(source)]
        folders = [word.removeprefix("-isystem") for word in command if word.startswith("-isystem")]
        text = "".join(
            f"#include <{name}>\n"
            for name in dict.fromkeys(names)
            if name not in _READ_BY_PRELUDE
            and not _NEEDS_NO_PRECOMPILING.fullmatch(name)
            and not any(path.endswith(os.sep + os.path.normpath(name)) for path in unit.headers)
            and any(os.path.isfile(os.path.join(folder, name)) for folder in folders)
        )
        plain = [word for word in command if not word.startswith("-I") or word == "-I"]

        def precompile() -> bytes:
            # One that fails may be in a branch that is never read, such as another system's.
            for attempt in (text, ""):
                result = zig.run([*plain, "-S", "-w", "-Xclang", "-emit-pch", "-", "-o", str(path)], attempt.encode())
                if result.returncode == 0:
                    return path.read_bytes()
            return b""

        path = Path(scratch, "headers.pch")
        content = cache.remember(precompile, "precompiled headers", plain, text)
        if not content:
            return command
        path.write_bytes(content)
        kept = [
            word
            for before, word, after in zip(["", *command], command, [*command[1:], ""], strict=False)
            if not ("-include" in (before, word) and driver.is_library(after if word == "-include" else word))
        ]
        return [*kept, "-Xclang", "-include-pch", "-Xclang", str(path), "-Xclang", "-fno-validate-pch"]


class _Reader:
    """Turns the dump's objects into nodes as they are decoded. A place names its file only when that changes."""

    def __init__(self, tree: Tree, clang: _Parser) -> None:
        self._clang = clang
        self._files = {file.path: file for file in tree.files}
        self._layouts: dict[str, tuple[int, int, int, list[int] | None]] = {}
        self._layout: tuple[int, int, int, list[int] | None] = (0, 0, -1, None)

    def read(self, decoded: dict[str, Any]) -> Any:
        if "offset" in decoded:
            if "file" in decoded:
                self._layout = self._layouts.get(decoded["file"]) or self._lay_out(decoded["file"])
            start, skipped, size, characters = self._layout
            offset = decoded["offset"] - skipped
            if not 0 <= offset <= size:
                return TokenPlace(
                    -2 - decoded["offset"], decoded["tokLen"], -1, False, "isMacroArgExpansion" in decoded
                )
            length = decoded["tokLen"]
            if characters:
                offset, length = characters[offset], characters[min(offset + length, size)] - characters[offset]
            return TokenPlace(start + offset, length, start + offset, False, "isMacroArgExpansion" in decoded)
        if "kind" in decoded:
            return Node(decoded)
        if "spellingLoc" in decoded:
            spelling, expansion = decoded["spellingLoc"] or NOWHERE, decoded["expansionLoc"] or NOWHERE
            return TokenPlace(spelling.spelling, spelling.length, expansion.spelling, True, expansion.in_argument)
        if "begin" in decoded:
            return decoded["begin"] or NOWHERE, decoded["end"] or NOWHERE
        return decoded

    def _lay_out(self, name: str) -> tuple[int, int, int, list[int] | None]:
        """The file's start in the tree, the bytes before its text, its size, and each byte's character."""
        is_main = name == "<stdin>"
        file = self._files.get(None if is_main else self._clang.path(name))
        text = file.source.text if file else ""
        characters = None
        if not text.isascii():
            characters = [*(index for index, char in enumerate(text) for _ in char.encode()), len(text)]
        skipped = self._clang.skipped if is_main else 0
        self._layouts[name] = (file.start, skipped, len(text.encode()), characters) if file else (0, 0, -1, None)
        return self._layouts[name]
