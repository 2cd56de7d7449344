"""The first pass: from C++ to C with CUDA's keywords. It lowers what the kernels reach, and lays it out in order."""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from nbgpu.frontends.cxx.lexer import Token
from nbgpu.porting import edits, macros, standalone
from nbgpu.porting.edit_buffer import Editor
from nbgpu.porting.edits import Edit
from nbgpu.porting.result import PortedFile
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl import tail_calls
from nbgpu.porting.to_opencl.bodies import BodyLowering
from nbgpu.porting.to_opencl.catalog import ALIASES, FUNCTIONS, RECORDS, SCOPES, VARIABLES, Catalog, Entity
from nbgpu.porting.to_opencl.dispatch import Dispatch
from nbgpu.porting.to_opencl.expressions import LoweringContext
from nbgpu.porting.to_opencl.references import References


@dataclass
class Names:
    """What things were called in the original, by their names in C."""

    kernels: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The mangled name and the plain one."""
    variables: dict[str, str] = field(default_factory=dict)
    has_recursion: bool = False
    with_functions: set[str] = field(default_factory=set)
    """Structs whose pointers to functions become numbers. They are refused if the host could fill one."""
    records: dict[str, str] = field(default_factory=dict)


class CxxLowering:
    def __init__(self, editor: Editor, keeps_unused: bool, names: Names, settable: Collection[str]) -> None:
        self._editor, self._draft, self._tokens = editor, editor.draft, editor.tokens
        self._catalog = Catalog(editor.tree, editor.tokens)
        dispatch = Dispatch(self._catalog)
        self._whole = LoweringContext(
            editor, self._catalog, References(self._catalog, dispatch.chosen), dispatch, settable, {}
        )
        self._keeps_unused, self._names = keeps_unused, names
        self._pieces: dict[Entity, PortedFile] = {}
        self._needs: dict[Entity, list[Entity]] = {}
        self._by_word: dict[str, list[Entity]] = collections.defaultdict(list)
        self._holders: dict[Entity, Entity] = {}
        """For a type that is defined inside another declaration, as in `typedef struct {...} S`: that one."""

    def edits(self) -> list[Edit]:
        entities = list(self._catalog.entities.values())
        for entity, following in zip(entities, self._following(entities), strict=True):
            if following and entity.node.kind in (*RECORDS, "EnumDecl") and self._holds(following.node, entity.node):
                self._holders[entity] = following
            if entity.node.kind not in FUNCTIONS:
                constants = [child.id for child in entity.node.children if child.kind == "EnumConstantDecl"]
                for word in (entity.name, *(self._catalog.names[key] for key in constants)):
                    self._by_word[word].append(entity)
        pending = [entity for entity in entities if self._is_root(entity)]
        while pending:
            entity = pending.pop()
            if entity not in self._needs:
                self._render(entity)
                pending += self._needs[entity]
        used = {entity.node.place for entity in self._needs}
        functions = (
            entity for entity in entities if entity.node.kind == "FunctionDecl" and entity.node.has("CUDADevice")
        )
        self._left_out = [
            entity
            for entity in functions
            if entity.node.place not in used and standalone.is_the_users(self._draft, entity.node.place.expansion)
        ]
        self._refuse_recursion()
        return standalone.merged([*self._scopes(self._editor.tree.declarations), *self._slots()])

    def _following(self, entities: list[Entity]) -> list[Entity | None]:
        """For each, the entity that is the next declaration at namespace scope."""
        homes = self._catalog.homes
        after = {first.id: second.id for first, second in itertools.pairwise(homes)}
        return [self._catalog.entities.get(after.get(entity.node.id, "")) for entity in entities]

    @staticmethod
    def _holds(outer: Node, inner: Node) -> bool:
        return outer.begin.expansion <= inner.begin.expansion < outer.end.expansion

    def _is_root(self, entity: Entity) -> bool:
        node, instance = entity.node, self._editor.tree.instance
        if entity.is_kernel:
            return not (instance and self._draft.unit.instance) or self._catalog.entity(instance) is entity
        if (
            not self._keeps_unused
            or entity.text
            or entity.is_instance
            or not standalone.is_the_users(self._draft, node.place.expansion)
        ):
            return False
        if node.kind in FUNCTIONS:
            return node.kind == "FunctionDecl" and node.has("CUDADevice")
        return not entity.owner and node is entity.home

    def _render(self, entity: Entity) -> None:
        node = entity.node
        self._needs[entity] = []
        is_member_without_name = node.kind in RECORDS and not entity.name and entity not in self._holders
        is_alias = node.kind in ALIASES
        if holder := self._holders.get(entity):
            self._needs[entity] = [holder]
        elif not is_member_without_name and (not is_alias or self._catalog.is_plain_alias(entity)):
            lowering = BodyLowering(self._whole, entity)
            for inner in (other for other, holder in self._holders.items() if holder is entity):
                lowering.visit(inner.node)
            self._pieces[entity] = piece = edits.added(entity.text) if entity.text else lowering.render()
            used = self._tokens.words(Token("", word, 0, 0) for word in re.findall(r"(?<![.\w])\w+", piece.text))
            named = [other for word in sorted(used) for other in self._by_word.get(word, ())]
            self._needs[entity] = [
                *lowering.needs,
                *entity.uses,
                *(other for other in named if entity not in (other, self._holders.get(other))),
            ]
        if entity.is_kernel:
            self._names.kernels[entity.name] = node["mangledName"] or node.name, node.name
        elif node.kind in VARIABLES:
            self._names.variables[entity.name] = "::".join([*_namespaces(node), node.name])
        elif node.kind in RECORDS and node.name:
            self._names.records[entity.name] = _full_name(entity)
        if node.kind in RECORDS and any(self._whole.dispatch.is_in(member.type, entity) for member in node.members):
            self._names.with_functions.add(entity.name)

    def _refuse_recursion(self) -> None:
        """That which goes through other functions. A later pass looks at a function that calls itself."""
        state: dict[Entity, bool] = {}

        def explore(entity: Entity) -> None:
            state[entity] = True
            for callee in (other for other in self._needs[entity] if other.node.kind in FUNCTIONS):
                self._names.has_recursion |= bool(state.get(callee))
                if state.get(callee) and callee is not entity:
                    named = entity if callee.text else callee
                    tail_calls.refuse(self._draft, named.node.name, named.node.place.expansion)
                elif callee not in state:
                    explore(callee)
            state[entity] = False

        for entity in self._needs:
            if entity not in state:
                explore(entity)

    def _scopes(self, declarations: list[Node]) -> Iterator[Edit]:
        """Takes away `namespace x {` and `extern "C" {` with their closing braces."""
        tokens, text = self._tokens, self._draft.text
        for node in (declaration for declaration in declarations if declaration.kind in SCOPES):
            last = tokens.index(node.end.expansion)
            if node.begin.in_macro:
                self._editor.to_write_out.add(node.begin.expansion)
            elif node.kind == "NamespaceDecl" or node["hasBraces"]:
                yield standalone.deletion(text, node.begin.expansion, tokens[tokens.opener(last)].end)
                end = tokens[last + (tokens[last + 1].text == ";")].end
                yield standalone.deletion(text, tokens[last].start, standalone.with_comments(tokens, end, end)[1])
            yield from self._scopes(node.children)

    def _extent(self, home: Node) -> tuple[int, int]:
        tokens, first = self._tokens, home
        if home.parent and home.parent.kind == "LinkageSpecDecl" and not home.parent["hasBraces"]:
            first = home.parent
        end = macros.use_end(tokens, home.end.expansion)
        return first.begin.expansion, tokens.after(end).end if tokens.after(end).text == ";" else end

    def _slots(self) -> Iterator[Edit]:
        """Each entity goes where it was declared, or else just after the last thing that it needs."""
        slots: list[tuple[int, int, list[Entity]]] = []
        at_home = collections.defaultdict(list)
        for entity in (entity for entity in self._catalog.entities.values() if entity in self._needs):
            at_home[entity.home].append(entity)
        for home in sorted(self._catalog.homes, key=self._extent):
            start, end = self._extent(home)
            if slots and start < slots[-1][1]:
                start, last_end, earlier = slots.pop()
                slots.append((start, max(end, last_end), earlier + at_home[home]))
            else:
                slots.append((start, end, at_home[home]))
        done: set[Entity] = set()
        waiting: list[Entity] = []
        for number, (start, end, entities) in enumerate(slots):
            waiting += entities
            ready: list[Entity] = []
            while found := self._next(waiting, done, is_last=number == len(slots) - 1):
                waiting.remove(found)
                done.add(found)
                ready += [found] if found in self._pieces else []
            yield self._fill(start, end, entities, ready)

    def _next(self, waiting: list[Entity], done: set[Entity], is_last: bool) -> Entity | None:
        def is_ready(entity: Entity) -> bool:
            missing = [other for other in self._needs[entity] if other not in done and other is not entity]
            # A struct may point to one that is declared later, or to a name that it is about to get.
            return not missing or all(
                entity in self._needs[other] and other.node.kind not in FUNCTIONS for other in missing
            )

        return next(filter(is_ready, waiting), waiting[0] if waiting and is_last else None)

    def _fill(self, start: int, end: int, entities: list[Entity], ready: list[Entity]) -> Edit:
        tokens, text = self._tokens, self._draft.text
        for entity in (entity for entity in self._left_out if start <= entity.node.place.expansion < end):
            self._draft.info(
                "unused", f"no kernel uses `{entity.node.name}`, so it is left out", entity.node.place.expansion
            )
        if not ready:
            return standalone.deletion(text, *standalone.with_comments(tokens, start, end))
        indent = edits.indentation(text, start)
        pieces = []
        for entity in ready:
            is_own = entity in entities and not entity.owner
            pieces.append(edits.joined([*([] if is_own else self._comment(entity)), self._pieces[entity]], "\n"))
        is_short = not any("\n" in piece.text for piece in pieces)
        return edits.put(start, end, edits.reindented(edits.joined(pieces, "\n" if is_short else "\n\n"), "", indent))

    def _comment(self, entity: Entity) -> list[PortedFile]:
        """The one above a declaration that has moved."""
        if entity.text:
            return []
        parent = entity.node.parent
        node = parent if parent and parent.kind.endswith(("TemplateDecl", "FriendDecl")) else entity.node
        begin = node.begin.expansion
        start, _ = standalone.with_comments(self._tokens, begin, begin)
        if start == begin or node["isImplicit"]:
            return []
        piece = edits.apply(self._draft.file, (), start, len(self._draft.text[:begin].rstrip()))
        return [edits.reindented(piece, edits.indentation(self._draft.text, start), "")]


def _namespaces(node: Node) -> list[str]:
    return [outer.name for outer in node.ancestors() if outer.kind == "NamespaceDecl" and outer.name][::-1]


def _full_name(record: Entity) -> str:
    scopes = [_full_name(record.owner)] if record.owner else _namespaces(record.node)
    given = ", ".join(argument.type or str(argument["value"]) for argument in record.arguments)
    return "::".join([*scopes, f"{record.node.name}<{given}>" if given else record.node.name])
