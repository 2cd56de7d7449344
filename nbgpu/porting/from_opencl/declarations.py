"""Edits OpenCL C's declarations: what runs where, and `__local` memory."""

from __future__ import annotations

import itertools

from nbgpu.porting import edits, macros, types
from nbgpu.porting.edit_buffer import Editor, InMacro
from nbgpu.porting.edits import Edit
from nbgpu.porting.from_opencl import builtins, vectors
from nbgpu.porting.from_opencl.arithmetic import Arithmetic
from nbgpu.porting.result import Given, LocalOffset, Passed
from nbgpu.porting.syntax import Node


def is_kernel(node: Node) -> bool:
    return node.kind == "FunctionDecl" and any(child.kind.endswith("KernelAttr") for child in node.children)


def _space(node: Node) -> str:
    """Where the variable itself is."""
    type = types.parse(node.type)
    words = type.declarator.rpartition("*")[2] if type.pointers else " ".join(type.qualifiers)
    return next((space for space in ("local", "constant", "global") if f"__{space}" in words), "private")


def _is_local_pointer(node: Node) -> bool:
    type = types.parse(node.type)
    return type.pointers > 0 and "__local" in type.qualifiers


class DeclarationEditor:
    def __init__(self, editor: Editor, target: str) -> None:
        self._editor, self._target = editor, target
        self.helpers = builtins.helpers()
        self.kernels: dict[str, tuple[Passed, ...]] = {}

    def edits(self) -> list[Edit]:
        editor, tokens = self._editor, self._editor.tokens
        tops = [node for node in editor.tree.declarations if not node["isImplicit"]]
        named = (
            editor.tree.named(descendant)
            for top in tops
            for descendant in top.walk()
            if descendant.kind == "DeclRefExpr"
        )
        called = {node.name: f"{node.name}_body" for node in named if node and is_kernel(node)}
        changes = []
        for top in tops:
            _close_splats(editor, top)
            if top.place.in_macro and top.kind in ("FunctionDecl", "VarDecl"):
                editor.to_write_out.add(top.place.expansion)
                continue
            start, end = top.begin.expansion, macros.use_end(tokens, top.end.expansion)
            while (
                tokens.before(start).text == ")"
                and tokens[tokens.opener(tokens.index(start) - 1) - 1].text == "__attribute__"
            ):
                start = tokens[tokens.opener(tokens.index(start) - 1) - 1].start
            pieces = []
            for as_function in (True, False)[top.name not in called or not is_kernel(top) :]:
                editing = _Editing(editor, editor.buffer(top), self.helpers, self._target)
                editing.renamed = called
                editing.declaration(top, start, as_function)
                self.kernels |= editing.kernels
                pieces.append(editing.buffer)
            if len(pieces) > 1:
                texts = [buffer.piece(start, end) for buffer in pieces]
                changes.append(edits.put(start, end, edits.joined(texts, "\n\n" if top.body else ";\n")))
            else:
                changes += (edit for edit in pieces[0].edits(start, end) if not _in_definition(editor, edit))
        return changes


def _close_splats(editor: Editor, top: Node) -> None:
    """In the tree, `(float4)(x)` ends before its last bracket."""
    tokens = editor.tokens
    for node in reversed(
        [
            descendant
            for descendant in top.walk()
            if descendant.kind == "CStyleCastExpr" and descendant.begin.spelling >= 0
        ]
    ):
        opening = tokens.closer(tokens.index(node.begin.spelling)) + 1
        if (
            vectors.of(node.type)
            and tokens[opening].text == "("
            and node.children[0].begin.spelling != tokens[opening].start
        ):
            last, old = tokens[tokens.closer(opening)].start, node.end
            end = node.begin._replace(
                spelling=last, length=1, expansion=node.begin.expansion if node.begin.in_macro else last
            )
            for holder in itertools.takewhile(lambda outer, old=old: outer.end == old, (node, *node.ancestors())):  # type: ignore[misc]
                holder.end = end


def _in_definition(editor: Editor, edit: Edit) -> bool:
    directive = editor.tokens.directive_at(edit.start)
    return directive is not None and directive.start < edit.start


class _Editing(Arithmetic):
    kernels: dict[str, tuple[Passed, ...]]

    def declaration(self, node: Node, start: int, as_function: bool) -> None:
        self.kernels, tokens, own = {}, self.tokens, Node({})
        self.visit(node)
        if node.kind != "FunctionDecl":
            return
        first, name = tokens.index(start), tokens.index(node.place.expansion)
        if as_function:
            self.buffer.replace(own, start, tokens[name].end, f"__device__ void {self.renamed[node.name]}")
            self.draft.info(
                "kernel", "a kernel cannot be called here, so a copy of it is a function", node.place.expansion
            )
        elif not is_kernel(node):
            self.buffer.replace(own, tokens[first].start, tokens[first].start, "__device__ ")
        else:
            with self.editor.attempt():
                self._local_parameters(node, name + 1)

    def _local_parameters(self, node: Node, opening: int) -> None:
        """They share the one block of dynamic shared memory."""
        tokens, parameters = self.tokens, node.parameters
        local = [parameter for parameter in parameters if _is_local_pointer(parameter)]
        passed: list[Passed] = [
            LocalOffset(n) if parameter in local else Given(n)
            for n, parameter in enumerate(parameters)
            if parameter not in local[:1]
        ]
        self.kernels[node.name] = tuple(passed)
        if not local:
            return
        written = tokens.arguments(opening)
        if len(written) != len(parameters) or any(child.place.in_macro for child in local):
            raise InMacro(*parameters)
        memory = "shared_memory" if "shared_memory" not in tokens.places else "dynamic_shared_memory"
        rows = [f"extern __shared__ __align__(16) unsigned char {memory}[];"]
        for child in local:
            index, type = parameters.index(child), types.parse(child.written_type)
            type = type._replace(qualifiers=tuple(word for word in type.qualifiers if word in ("const", "volatile")))
            place = memory if child is local[0] else f"({memory} + {child.name}_offset)"
            rows.append(f"{type.declare(child.name)} = ({type.declare()}){place};")
            start, end = written[index][0].start, written[index][-1].end
            if child is not local[0]:
                self.buffer.replace(Node({}), start, end, f"unsigned {child.name}_offset")
            elif index + 1 < len(written):
                self.buffer.replace(Node({}), start, written[index + 1][0].start, "")
            else:
                self.buffer.replace(Node({}), written[index - 1][-1].end if index else start, end, "")
            where = "at the start of" if child is local[0] else f"`{child.name}_offset` bytes into"
            message = f"`{child.name}` lies {where} dynamic shared memory, whose size the launch gives"
            self.draft.info("shared-memory", message, child.place.expansion)
        if body := node.body:
            start = tokens.after(body.begin.expansion + 1).start
            gap = (
                "\n" + edits.indentation(self.draft.text, start)
                if "\n" in self.draft.text[body.begin.expansion : start]
                else " "
            )
            self.buffer.append(Node({}), body.begin.expansion + 1, "".join(gap + row for row in rows))

    def _RecordDecl(self, node: Node) -> None:
        others = (other for other in self.tree.by_id.values() if other.kind.endswith(("VarDecl", "ConstantDecl")))
        if node.name and node.user.kind == "DeclStmt" and any(other.name == node.name for other in others):
            message = f"in C++ this struct hides any other `{node.name}` from outside its block"
            self.draft.warn("c++", message, node.place.expansion, "rename one of the two")

    _EnumDecl = _RecordDecl

    def _VarDecl(self, node: Node) -> None:
        siblings = [child for child in (node.parent.children if node.parent else [node]) if child.begin == node.begin]
        space, offset = _space(node), node.place.expansion
        if space == "private" or (
            space != "local" and any(ancestor.kind == "FunctionDecl" for ancestor in node.ancestors())
        ):
            return
        if node.place.in_macro:
            raise InMacro(node)
        if any(_space(sibling) != space for sibling in siblings if sibling.kind == "VarDecl"):
            self.draft.manual(
                "address-space", "these variables are in different memories", offset, "declare each by itself"
            )
        elif node is next(sibling for sibling in siblings if sibling.kind == "VarDecl"):
            keyword = {"local": "__shared__", "constant": "__constant__", "global": "__device__"}[space]
            self.buffer.replace(Node({}), node.begin.expansion, node.begin.expansion, f"{keyword} ")
            self.draft.info(
                "shared-memory" if space == "local" else "variable", f"a `__{space}` variable is `{keyword}`", offset
            )
