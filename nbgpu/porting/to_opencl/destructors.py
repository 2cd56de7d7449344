"""C has no destructors, so the port calls them wherever the life of a local variable ends."""

from __future__ import annotations

import functools
import itertools
import re

from nbgpu.porting import edits, types
from nbgpu.porting.edit_buffer import InMacro
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl.catalog import ALIASES, FUNCTIONS, Entity, Unresolved
from nbgpu.porting.to_opencl.declarations import Declarations
from nbgpu.porting.to_opencl.uniformity import JUMPS, LOOPS

_LEFT_BY = {"BreakStmt": (*LOOPS, "CXXForRangeStmt", "SwitchStmt"), "ContinueStmt": (*LOOPS, "CXXForRangeStmt")}
_KEEP_THE_OBJECT = ("ExprWithCleanups", "ParenExpr", "ImplicitCastExpr", "CXXFunctionalCastExpr", "InitListExpr")


class Destructors(Declarations):
    @functools.cached_property
    def _destructors(self) -> dict[Entity | None, Entity]:
        """By their classes, those that do something."""
        found = (entity for entity in self.catalog.destructors if entity.node.body and entity.node.body.children)
        return {entity.owner: entity for entity in found}

    @functools.cached_property
    def _own_aliases(self) -> dict[str, str]:
        """The function's typedefs, which the catalog does not list."""
        found = (descendant for descendant in self.entity.node.walk() if descendant.kind in ALIASES)
        return {node.name: node.type for node in found if types.parse(node.type).base != node.name}

    def _calls(self, text: str, place: str, context: Entity | None) -> list[str]:
        """The statements that destroy an object of that type."""
        type = types.parse(text)
        if alias := self._own_aliases.get(type.base):
            return self._calls(types.parse(alias).declare(type.declarator), place, context)
        record = self.catalog.record(text, context) if not type.pointers and not type.is_reference else None
        if record is None:
            return []
        counts = re.findall(r"\[(\d+)\]", type.declarator)
        indices = [f"index_{place.count('[') + depth}" for depth in range(len(counts))]
        place += "".join(f"[{index}]" for index in indices)
        calls = []
        if own := self._destructors.get(record):
            self.needs.append(own)
            calls.append(f"{own.name}({f'({record.name}*)' * ('const' in type.qualifiers)}&{place});")
        parts = [("base", base["type"]["qualType"]) for base in record.node["bases"] or ()]
        parts += [(name, member.type) for name, member in record.captures.values()]
        parts += [(member.name, member.type) for member in record.node.members if member.name]
        for name, part in reversed(parts) if record.node["tagUsed"] != "union" else ():
            calls += self._calls(" ".join([*type.qualifiers, part]), f"{place}.{name}", record)
        loops = "".join(f"for (int {i} = {n}; {i}--;) " for i, n in zip(indices, counts, strict=True))
        return [f"{loops}{{ {' '.join(calls)} }}"] if loops and calls else calls

    def _ending(self, variable: Node) -> list[str]:
        if variable.kind != "VarDecl" or variable["storageClass"] or variable.has("CUDAShared"):
            return []
        return self._calls(variable.type, self.catalog.names.get(variable.id, variable.name), self.entity)

    def refuse_other_lives(self, function: Node) -> None:
        """Those that do not simply last from a declaration to the end of its block."""
        for node in function.walk() if self._destructors else ():
            if node.kind == "CXXBindTemporaryExpr" and self._calls(node.type, "", self.entity):
                user = next(ancestor for ancestor in node.ancestors() if ancestor.kind not in _KEEP_THE_OBJECT)
                if user.kind not in ("VarDecl", "ReturnStmt", "CXXCtorInitializer"):
                    self._refuse(node, "a temporary or an argument", "name it as a variable, and pass it by reference")
            elif node.parent and (block := node.parent.parent) and self._ending(node):
                namesakes = [
                    descendant
                    for descendant in block.walk()
                    if descendant.kind == "VarDecl" and descendant.name == node.name
                ]
                if block.kind != "CompoundStmt" or any(node.begin < namesake.begin for namesake in namesakes):
                    self._refuse(node, f"`{node.name}`", "declare it in a block, with a name that nothing there hides")
            elif node.kind == "GotoStmt" and self._alive(node):
                self._refuse(node, "what this `goto` leaves", "use `break`, `continue` or `return`")

    def _refuse(self, node: Node, what: str, help: str) -> None:
        self.draft.manual("destructor", f"the destructor of {what} is not translated", node.begin.expansion, help)

    def _alive(self, jump: Node) -> list[str]:
        """The statements that destroy what a jump leaves behind."""
        limits, calls = _LEFT_BY.get(jump.kind, FUNCTIONS), []
        path = itertools.takewhile(lambda node: node.kind not in limits, jump.ancestors())
        for inner, block in itertools.pairwise([jump, *path]):
            if block.kind == "CompoundStmt":
                calls += self._declared(block.children[: block.children.index(inner)], jump.kind == "ReturnStmt")
        return calls

    def _declared(self, statements: list[Node], is_returning: bool = False) -> list[str]:
        """A variable that is returned in place lives on in the caller."""
        variables = [child for node in statements if node.kind == "DeclStmt" for child in node.children]
        kept = (variable for variable in reversed(variables) if not (is_returning and variable["nrvo"]))
        return [call for node in kept for call in self._ending(node)]

    def _CompoundStmt(self, node: Node) -> None:
        self.plain(node)
        calls = self._declared(node.children) if self._destructors else []
        if calls and node.children[-1].kind not in JUMPS:
            if node.end.in_macro:
                raise InMacro(node)
            text, start = self.draft.text, node.children[0].begin.expansion
            gap = "\n" + edits.indentation(text, start) if "\n" in text[node.begin.expansion : start] else " "
            self.buffer.append(node, len(text[: node.end.expansion].rstrip()), "".join(gap + call for call in calls))
            self.explain(node.children[0], "C has no destructors, so they are called where their block is left")

    def _BreakStmt(self, node: Node) -> None:
        self.leave(node, None)

    _ContinueStmt = _BreakStmt

    def leave(self, jump: Node, returned: types.Type | None) -> None:
        """A value that is returned is worked out before the destructors run."""
        calls = " ".join(self._alive(jump)) if self._destructors else ""
        if not calls:
            return
        if jump.begin.in_macro:
            raise InMacro(jump)
        text, end = self.buffer.text(jump), self.tokens.after(self.buffer.span(jump)[1]).end
        if jump.children and returned == types.parse("void"):
            text = f"{text.removeprefix('return').strip()}; {calls} return"
        elif jump.children and returned:
            name = next(
                candidate for n in itertools.count() if (candidate := "result" + "_" * n) not in self.tokens.places
            )
            text = f"{returned.declare(name)} = {text.removeprefix('return').strip()}; {calls} return {name}"
        elif jump.children:
            raise Unresolved(jump.children[0].type)
        else:
            text = f"{calls} {text}"
        self.buffer.set(jump, "{ " + text)
        self.buffer.append(jump, end, " }")
