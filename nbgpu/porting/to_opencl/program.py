"""The pass that makes OpenCL C of C with CUDA's keywords: it names the copies of each function, and has them edited."""

from __future__ import annotations

import collections
from collections.abc import Iterator

from nbgpu.porting import edits
from nbgpu.porting.edits import Edit
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl import sub_groups
from nbgpu.porting.to_opencl.address_context import AddressContext
from nbgpu.porting.to_opencl.functions import Editing
from nbgpu.porting.to_opencl.spaces import FunctionCopy


class AddressSpacePass(AddressContext):
    def edits(self) -> list[Edit]:
        for node, (one, other) in self.spaces.conflicts.items():
            what = f"`{node.name}`" if node.name else "this"
            message = f"{what} points into both {one} and {other} memory, and an OpenCL pointer has one address space"
            offset = node.place.expansion if node.name else node.begin.expansion
            self.draft.manual("address-space", message, offset, "use a variable, or a struct, for each kind of memory")
        if self.in_sub_groups:
            sub_groups.warn_of_size(self.draft, self.in_sub_groups[0])
        copies = collections.defaultdict(list)
        for instance in self.instances:
            copies[instance.function].append(instance)
        for function, found in copies.items():
            self._name(function, found)
        changes = list(self._typedefs())
        for top in self.tree.declarations:
            if top in copies:
                changes.append(self._function(top, copies[top]))
            elif top.kind != "FunctionDecl" and top not in self.spaces.pointer_structs.records:
                editing = Editing(self, self.editor.buffer(top), FunctionCopy(top, ()))
                editing.visit(top)
                start = top.begin.expansion
                changes += editing.buffer.edits(0 if top.kind == "VarDecl" else start, len(self.draft.text) + 1)
        for top in reversed(self.tree.declarations):  # One that holds another asks for variants of that.
            changes += self._struct(top) if top in self.spaces.pointer_structs.records else []
        return [edit for edit in changes if not self._is_in_macro(edit)]

    def _struct(self, record: Node) -> Iterator[Edit]:
        """Edits the struct, and adds its variants after it."""
        tokens, pointer_structs = self.tokens, self.spaces.pointer_structs
        closing = tokens.index(record.end.expansion)
        start, end = tokens[tokens.opener(closing)].start, tokens[closing].end
        after = tokens[tokens.statement_end(closing + 1)].end
        for held, name in {(): "", **self._variants[record]}.items():
            shapes = {member.id: held[pointer_structs.part(member) or slice(0)] for member in record.members}
            editing = Editing(self, self.editor.buffer(record), FunctionCopy(record, (), shapes))
            editing.visit(record)
            if name:
                head = self.draft.text[record.begin.expansion : record.place.expansion if record.name else start]
                pieces = edits.added(f"\ntypedef {head}"), editing.buffer.piece(start, end), edits.added(f" {name};")
                yield edits.put(after, after, edits.joined(pieces))
                message = f"a pointer has one address space, so `{name}` is a copy of this struct for other memory"
                self.draft.info("address-space", message, record.begin.expansion)
            else:
                yield from editing.buffer.edits(start, end)

    def _is_in_macro(self, edit: Edit) -> bool:
        directive = self.tokens.directive_at(edit.start)
        return directive is not None and directive.start < edit.start

    def _name(self, function: Node, copies: list[FunctionCopy]) -> None:
        differing = [
            index
            for index, shapes in enumerate(zip(*(copy.given for copy in copies), strict=True))
            if len(set(shapes)) > 1
        ]
        levels = (zip(*(copy.given[index] for copy in copies), strict=True) for index in differing)
        telling = [spaces for found in levels for spaces in dict.fromkeys(found) if len(set(spaces)) > 1]
        for number, instance in enumerate(copies):
            instance.name = "_".join([function.name, *(spaces[number] for spaces in telling)])
            instance.name += "_" * (bool(differing) and instance.name in self.tokens.places)
        if differing:
            names = ", ".join(f"`{copy.name}`" for copy in copies)
            message = f"a pointer has one address space, so there is a copy for each: {names}"
            self.draft.info("address-space", message, function.place.expansion)

    def _function(self, function: Node, copies: list[FunctionCopy]) -> Edit:
        start, end = function.begin.expansion, function.end.expansion + 1
        pieces = []
        for instance in copies:
            editing = Editing(self, self.editor.buffer(function), instance)
            editing.function()
            pieces.append(editing.buffer.piece(start, end))
        return edits.put(start, end, edits.joined(pieces, "\n\n"))

    def _typedefs(self) -> Iterator[Edit]:
        """In C a struct's name needs `struct` before it, or a typedef."""
        tokens, aliases = (
            self.tokens,
            {node.name: node for node in self.tree.declarations if node.kind == "TypedefDecl"},
        )
        for top in self.tree.declarations:
            for node in (
                descendant
                for descendant in top.walk()
                if descendant.kind == "CXXRecordDecl" and descendant["completeDefinition"] and descendant.name
            ):
                uses = [
                    tokens[at].start
                    for at in tokens.places[node.name]
                    if tokens[at - 1].text not in ("struct", "union", "}") and tokens[at].start != node.place.expansion
                ]
                start, end = node.begin.expansion, node.end.expansion + 1
                is_early = bool(uses) and uses[0] < end
                if not uses or node.begin.in_macro or (node.name in aliases and not is_early):
                    continue
                if is_early or tokens.after(end).text != ";":
                    holders = (
                        declaration.begin.expansion
                        for declaration in self.tree.declarations
                        if declaration.end.expansion >= min(uses[0], start)
                    )
                    start = min(holders) if node is top else start
                    yield Edit(
                        start,
                        start,
                        f"typedef {node['tagUsed']} {node.name} {node.name};\n"
                        + edits.indentation(self.draft.text, start),
                    )
                elif node is top:
                    yield from (Edit(start, start, "typedef "), Edit(end, end, f" {node.name}"))
