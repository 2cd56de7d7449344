"""Edits made at the nodes of a tree, which may lie in macros.

An edit inside a macro's definition, or inside one of its arguments, changes every place that the text is copied to.
It is made only if all those places ask for it. Otherwise the macro is written out where it is used, and the pass
starts again.
"""

from __future__ import annotations

import bisect
import collections
import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from nbgpu.porting import edits, macros
from nbgpu.porting.draft import Draft
from nbgpu.porting.edits import Edit
from nbgpu.porting.result import PortedFile
from nbgpu.porting.syntax import Node, TokenPlace

_MOST_ROUNDS = 12
_SUFFIX, _PREFIX, _REPLACEMENT = range(3)
_POSTFIX_USERS = ("MemberExpr", "ExtVectorElementExpr", "ArraySubscriptExpr")

Anchor = tuple[bool, int]
"""Whether a token is a node's last rather than its first, and where it is spelled."""


class InMacro(Exception):
    """A node cannot be edited where it is."""

    def __init__(self, *nodes: Node) -> None:
        places = (place for node in nodes for place in (node.begin, node.end, node.place))
        self.uses = {place.expansion for place in places if place.in_macro}


class _Mark(NamedTuple):
    start: int
    side: int
    order: int
    end: int
    text: str


class Editor:
    """One run of a pass over a draft."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self.tree, self.tokens = draft, draft.tree(), draft.tokens
        self.to_write_out: set[int] = set()
        self.buffers: list[EditBuffer] = []

    def buffer(self, *roots: Node) -> EditBuffer:
        self.buffers.append(EditBuffer(self, roots))
        return self.buffers[-1]

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except InMacro as error:
            self.to_write_out |= error.uses

    def macro_edits(self) -> list[Edit]:
        """Those in definitions. It also finds the uses that disagree."""
        uses: dict[Anchor, list[int]] = collections.defaultdict(list)
        asked: collections.Counter[tuple[Anchor, object]] = collections.Counter()
        marks: dict[tuple[Anchor, object], list[Edit]] = {}
        for buffer in self.buffers:
            for anchor, found in buffer.copies.items():
                uses[anchor] += found
            for key, count in buffer.asked.items():
                if self.tokens.directive_at(key[0][1]):
                    asked[key] += count
                elif count != len(buffer.copies[key[0]]):
                    self.to_write_out.update(buffer.copies[key[0]])
            for directive in {self.tokens.directive_at(anchor[1]) for anchor, _ in buffer.asked}:
                if directive and directive.name == "define":
                    marks.setdefault(((False, directive.start), None), buffer.edits(directive.start, directive.end))
                    if marks[(False, directive.start), None] != buffer.edits(directive.start, directive.end):
                        inside = (anchor for anchor in uses if directive.start < anchor[1] < directive.end)
                        self.to_write_out.update(use for anchor in inside for use in uses[anchor])
        for (anchor, _), count in asked.items():
            if count != len(uses[anchor]):
                self.to_write_out.update(uses[anchor])
        return [edit._replace(text=edit.text.replace("\n", " \\\n")) for found in marks.values() for edit in found]


def run(draft: Draft, rewrite: Callable[[Editor], list[Edit]]) -> None:
    """Makes the edits that `rewrite` gives, after writing out the macros that are in its way."""
    for rounds in itertools.count():
        editor = Editor(draft)
        changes = [*rewrite(editor), *editor.macro_edits()]
        if not editor.to_write_out:
            draft.edit(changes)
            return
        spellings = collections.defaultdict(list)
        for place in (
            token_place for top in editor.tree.declarations for n in top.walk() for token_place in (n.begin, n.end)
        ):
            if place.in_macro and place.expansion in editor.to_write_out:
                spellings[place.expansion].append(place.spelling)
        expansions = []
        for offset in sorted(editor.to_write_out):
            name = draft.tokens.after(offset).text
            edit = macros.written_out(draft.tokens, offset, spellings[offset]) if offset >= 0 else None
            if edit and rounds < _MOST_ROUNDS:
                expansions.append(edit)
                draft.written_out.add(name)
                draft.info("macro", f"`{name}` is written out, as no one edit to the macro would suit each use", offset)
        if not expansions:
            for offset in editor.to_write_out:
                message = f"`{draft.tokens.after(offset).text}` hides code that has to change"
                draft.manual("macro", message, offset, "write the code out here, or make the macro a function")
            draft.edit(changes)
            return
        draft.edit(expansions)


class EditBuffer:
    """The edits to one copy of a declaration. Make a node's after its children's."""

    def __init__(self, editor: Editor, roots: tuple[Node, ...]) -> None:
        self._file, self._tokens = editor.draft.file, editor.tokens
        self._marks: list[_Mark] = []
        self._order = itertools.count(1)
        self.copies: dict[Anchor, list[int]] = collections.defaultdict(list)
        """For each token of a macro, the use that gave each copy of it."""
        self.asked: collections.Counter[tuple[Anchor, object]] = collections.Counter()
        self._first: dict[int, TokenPlace] = {}
        self._last: dict[int, TokenPlace] = {}
        for node in (node for root in roots for node in root.walk() if node.begin.in_macro or node.end.in_macro):
            self._survey(node)

    def _survey(self, node: Node) -> None:
        if node.kind.endswith("Attr") or node["implicit"]:
            return
        self._first.setdefault(node.begin.expansion, node.begin)
        outer = next((ancestor for ancestor in node.ancestors() if ancestor.end.expansion == node.end.expansion), None)
        if outer is None or not outer.end.in_macro:
            self._last[node.end.expansion] = node.end
        children = [child for child in node.children if not child["implicit"]]
        if node.begin.in_macro and all(child.begin != node.begin for child in children):
            self.copies[False, node.begin.spelling].append(node.begin.expansion)
        if node.end.in_macro and all(child.end != node.end for child in children):
            self.copies[True, node.end.spelling].append(node.end.expansion)

    def span(self, node: Node, in_definition: bool = False) -> tuple[int, int]:
        """Where the node is written. One that is all of a macro is the macro's use, unless `in_definition`."""
        begin, end = node.begin, node.end
        if begin.expansion < 0 or end.expansion < 0:
            raise InMacro(node, node.user)
        if not (begin.in_macro or end.in_macro):
            return begin.spelling, end.spelling + end.length
        is_whole = (not begin.in_macro or self._first.get(begin.expansion) == begin) and (
            not end.in_macro or self._last.get(end.expansion) == end
        )
        if self._is_in_one_piece(node):
            directive = self._tokens.directive_at(begin.spelling)
            if in_definition or not (directive and is_whole):
                return begin.spelling, end.spelling + end.length
        if not is_whole:
            raise InMacro(node)
        return begin.expansion, macros.use_end(
            self._tokens, end.expansion
        ) if end.in_macro else end.spelling + end.length

    def _is_in_one_piece(self, node: Node) -> bool:
        begin, end, tokens = node.begin, node.end, self._tokens
        if begin.expansion != end.expansion or not 0 <= begin.spelling <= end.spelling:
            return False
        directive = tokens.directive_at(begin.spelling)
        if directive != tokens.directive_at(end.spelling):
            return False
        depth = 0
        for token in tokens.between(begin.spelling, end.spelling + 1):
            depth += (token.text in "([{") - (token.text in ")]}")
            if depth < 0 or (token.text == "," and not depth and begin.in_argument):
                return False
        leaves = [
            descendant.begin.spelling
            for descendant in node.walk()
            if not descendant.children and not descendant["implicit"]
        ]
        inside = [at for at in leaves if begin.spelling <= at <= end.spelling]
        return not depth and len(set(inside)) == len(inside) and (bool(directive) or len(inside) == len(leaves))

    def token(self, node: Node, last: bool = False) -> int:
        """The index of the node's first or last token, where that is spelled."""
        place = node.end if last else node.begin
        if place.spelling < 0:
            raise InMacro(node)
        return self._tokens.index(place.spelling)

    def text(self, node: Node, within: Node | None = None) -> str:
        """With the edits so far. It must be a part of the text of `within`, where it is to be used."""
        start, end = self.span(node)
        if within and (node.begin.in_macro or node.end.in_macro or within.begin.in_macro):
            first, last = self.span(within)
            if not first <= start <= end <= last or self._tokens.directive_at(start):
                raise InMacro(node, within)
            is_use = within.begin.in_macro and first == within.begin.expansion
            if is_use and start > first and macros.use_end(self._tokens, first) > end:
                raise InMacro(node, within)  # It is an argument, and the rest of `within` is the macro's.
        return self.piece(start, end).text

    def piece(self, start: int, end: int) -> PortedFile:
        return edits.apply(self._file, self.edits(start, end), start, end)

    def edits(self, start: int, end: int) -> list[Edit]:
        first, last = self._range(start, end)
        return [Edit(mark.start, mark.end, mark.text) for mark in self._marks[first:last]]

    def outside_macros(self) -> list[Edit]:
        """All the edits but those in definitions, which the editor makes."""
        return [edit for edit in self.edits(0, len(self._file.text) + 1) if not self._tokens.directive_at(edit.start)]

    def _range(self, start: int, end: int) -> tuple[int, int]:
        return bisect.bisect_left(self._marks, (start, _PREFIX)), bisect.bisect_left(self._marks, (end, _PREFIX))

    def set(self, node: Node, text: str, in_definition: bool = False) -> None:
        """Puts `text` in place of the node and all its edits."""
        start, end = self.span(node, in_definition)
        if self._is_new(node, start, (end, text)):
            del self._marks[slice(*self._range(start, end))]
            self._add(start, _REPLACEMENT, end, text)

    def replace(self, node: Node, start: int, end: int, text: str) -> None:
        """Replaces some of the node's own tokens, or inserts. What is wrapped around its neighbours stays."""
        if self._is_new(node, start, (end, text)):
            first, last = (
                bisect.bisect_left(self._marks, (start, _REPLACEMENT)),
                bisect.bisect_left(self._marks, (end,)),
            )
            del self._marks[first:last]
            self._add(start, _REPLACEMENT if end > start else _PREFIX, end, text)

    def append(self, node: Node, offset: int, text: str) -> None:
        """Inserts after all that ends at `offset`."""
        if self._is_new(node, offset - 1, text):
            self._add(offset, _SUFFIX, offset, text)

    def wrap(self, node: Node, prefix: str, suffix: str = "") -> None:
        start, end = self.span(node)
        directive = self._tokens.directive_at(start)
        if (
            directive
            and directive.tokens[1:2]
            and directive.tokens[1].start == start
            and end >= directive.tokens[-1].end
        ):
            raise InMacro(node)  # A constant may also be used where the tree does not show it, as in an array's size.
        if self._is_new(node, start, (end, prefix, suffix, node.kind)):
            self._add(start, _PREFIX, start, prefix)
            self._add(end, _SUFFIX, end, suffix)

    def prefix(self, node: Node, operator: str) -> None:
        """Puts a cast or another unary operator before the node, with the brackets that this needs."""
        inner, outer = not is_tight(node), is_postfix_operand(node)
        self.wrap(node, "(" * outer + operator + "(" * inner, ")" * (inner + outer))

    def _add(self, start: int, side: int, end: int, text: str) -> None:
        if text or end > start:
            order = next(self._order)
            bisect.insort(self._marks, _Mark(start, side, -order if side == _PREFIX else order, end, text))

    def _is_new(self, node: Node, offset: int, what: object) -> bool:
        """Counts an edit in a macro, which is asked for once for each copy."""
        places = [
            (last, token_place) for last, token_place in ((False, node.begin), (True, node.end)) if token_place.in_macro
        ]
        directive = self._tokens.directive_at(offset) if places else None
        if not directive:
            tokens = self._tokens
            if not any(
                token_place.expansion < offset < macros.use_end(tokens, token_place.expansion) - 1
                for _, token_place in places
            ):
                return True
        for last, place in places:
            if place.spelling >= 0 and self._tokens.directive_at(place.spelling) == directive:
                key = (last, place.spelling), (offset, what)
                self.asked[key] += 1
                return self.asked[key] == 1
        raise InMacro(node)


def is_tight(node: Node) -> bool:
    """Whether a unary operator can stand before it without brackets."""
    while node.kind != "ParenExpr" and node.bare is not node:
        node = node.children[-1]
    return not node.kind.endswith(("BinaryOperator", "AssignOperator", "ConditionalOperator", "OperatorCallExpr"))


def is_postfix_operand(node: Node) -> bool:
    """Whether what follows it binds more tightly than a unary operator before it would."""
    user = node.user
    if any(
        child.kind == "ParenExpr" for child in itertools.takewhile(lambda child: child is not user, node.ancestors())
    ):
        return False
    is_first = bool(user.children) and user.children[0].bare is node.bare
    return is_first and (user.kind in _POSTFIX_USERS or bool(user["isPostfix"]))
