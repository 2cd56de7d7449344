"""Lowers functions and their statements, and gives the text of one entity."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from nbgpu.porting import edits, macros, types
from nbgpu.porting.edit_buffer import InMacro
from nbgpu.porting.result import PortedFile
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl import reserved
from nbgpu.porting.to_opencl.catalog import FUNCTIONS, RECORDS, VARIABLES, Unresolved
from nbgpu.porting.to_opencl.destructors import Destructors
from nbgpu.porting.to_opencl.expressions import CONSTRUCTIONS
from nbgpu.porting.to_opencl.references import returned_type


class BodyLowering(Destructors):
    def render(self) -> PortedFile:
        """The entity's declaration in C, with CUDA's keywords."""
        node, tokens = self.entity.node, self.tokens
        if node.place.in_macro or (node.end.in_macro and node.kind not in VARIABLES):
            self.editor.to_write_out |= InMacro(node).uses
            return edits.added("")
        first, last = self.first_token(node), tokens.index(node.end.expansion)
        is_lambda = self.entity.owner is not None and self.entity.owner.node.name == "" and node.name == "operator()"
        if node.kind in RECORDS and node.parent and node.parent.kind == "LambdaExpr":
            return self._closure()
        if is_lambda and self.entity.owner and self.entity.owner.node.parent:
            first = tokens.index(self.entity.owner.node.parent.begin.expansion)
        self._first = first
        self.visit(node)
        start, end = tokens[first].start, macros.use_end(tokens, tokens[last].start)
        piece = self.buffer.piece(start, end)
        piece = edits.reindented(piece, edits.indentation(self.draft.text, start), "")
        return piece if node.kind in FUNCTIONS else edits.joined([piece, edits.added(";")])

    def first_token(self, node: Node) -> int:
        """After any `template <...>` and `extern "C"`."""
        tokens, index = self.tokens, self.tokens.index(node.begin.expansion)
        while tokens[index].text == "template":
            index, depth = index + 1, 0
            while True:
                text = tokens[index].text
                depth += (text == "<") - text.count(">") * (not text.strip(">"))
                index = tokens.closer(index) + 1 if text == "(" else index + 1
                if depth <= 0 or not text:
                    break
        return index + 2 if tokens[index].text == "extern" and tokens[index + 1].kind == "string" else index

    def _closure(self) -> PortedFile:
        rows = []
        for name, member in self.entity.captures.values():
            try:
                rows.append(f"{self.type_of(member).declare(name)};")
            except Unresolved as error:
                self.draft.manual("c++", f"C has no name for `{error}`", member.begin.expansion)
        text = f"struct {self.entity.name} {{ {' '.join(rows) or 'char unused;'} }};"
        return PortedFile(text, (self.draft.origin(self.entity.node.begin.expansion),))

    def _FunctionDecl(self, node: Node) -> None:
        tokens, entity, body = self.tokens, self.entity, node.body
        if node is not entity.node or body is None:
            return
        for parameter in node.parameters:
            self.visit(parameter)
        self.visit(body)
        self.refuse_other_lives(node)
        first, brace = self._first, tokens.index(body.begin.expansion)
        is_lambda = tokens[first].text == "[" and tokens[first + 1].text != "["
        name = tokens.closer(first) if is_lambda else tokens.index(node.place.expansion)
        after_name = name + 1 + 2 * (node.name == "operator()" and not is_lambda)
        opening = next((index for index in range(after_name, brace) if tokens[index].text == "("), brace)
        closing = tokens.closer(opening) if opening < brace else brace - 1
        words = tokens.words(tokens.items[first:name])
        if (
            entity.owner
            or entity.is_instance
            or entity.name != node.name
            or self.is_cpp(first, opening)
            or "friend" in words
            or ("__device__" not in words and not entity.is_kernel)
        ):
            kind = (
                "__global__"
                if entity.is_kernel
                else "__device__ inline"
                if words & {"inline", "__forceinline__"}
                else "__device__"
            )
            self._swap(
                node, first, opening, f"{kind} {self._returned(node).declare(entity.name)}" + "(" * (opening == brace)
            )
            self._explain_function(node)
        if entity.has_self and entity.owner:
            qualifiers = "".join(re.findall(r"const |volatile ", node.type.rpartition(")")[2] + " "))
            own = f"{qualifiers}{entity.owner.name}* {self.self_name}{', ' * bool(node.parameters)}"
            if opening == brace:
                self.buffer.append(node, tokens[name].end, f"{own})")
            else:
                self.buffer.replace(
                    node, tokens[opening].end, tokens[opening + 1 if node.parameters else closing].start, own
                )
        if node.kind == "CXXConstructorDecl":
            self._construct(node, body)
        if closing + 1 < brace and not tokens.directive_at(tokens[closing + 1].start):
            self.buffer.replace(node, tokens[closing].end, tokens[brace - 1].end, "")
        for directive in tokens.directives if entity.is_instance else ():
            is_inside = tokens[brace].start < directive.start < body.end.expansion and directive.name == "pragma"
            if is_inside and tokens.words(directive.tokens) & self.template_words:
                self.buffer.replace(node, directive.tokens[0].end, directive.tokens[-1].end, "")

    _CXXMethodDecl = _CXXConstructorDecl = _CXXConversionDecl = _CXXDestructorDecl = _FunctionDecl

    def _explain_function(self, node: Node) -> None:
        entity = self.entity
        if entity.arguments:
            given = ", ".join(
                argument.type or str(argument["value"])
                for argument in entity.arguments
                if argument.type or argument["value"] is not None
            )
            self.draft.info(
                "template", f"C has no templates: `{entity.name}` is this one for <{given}>", node.place.expansion
            )
        elif not entity.owner and entity.name != node.name:
            is_reserved = reserved.is_built_in(node.name)
            why = f"`{node.name}` is built into OpenCL C" if is_reserved else "C has no overloading"
            self.draft.info(
                "reserved-name" if is_reserved else "c++", f"{why}, so this is `{entity.name}`", node.place.expansion
            )

    def _returned(self, node: Node) -> types.Type:
        if node.kind == "CXXConstructorDecl" and self.entity.owner:
            return types.Type(self.entity.owner.name, (), "")
        written, type = returned_type(node), None
        if types.parse(written).declarator or not self.catalog.is_ambiguous(written):
            with contextlib.suppress(Unresolved):
                type = self.catalog.resolve(written, self.entity)
        if type is None:  # As with `decltype`. What is returned has been converted to it.
            value = next(_returned_values(node), None)
            type = self.type_of(value) if value else types.Type("void", (), "")
            type = type._replace(declarator=type.declarator + "&" * ("&" in written))
        if type.is_reference and not self.references.returns_pointer(self.entity):
            type = type._replace(declarator=type.declarator.replace("&", ""), qualifiers=())
        return type

    def _construct(self, node: Node, body: Node) -> None:
        """A constructor makes a value and returns it."""
        assert self.entity.owner is not None
        own, rows = self.self_name, [f"{self.entity.owner.name} {self.self_name};"]
        for step in (child for child in node.children if child.kind == "CXXCtorInitializer"):
            member = self.tree.by_id.get(step["anyInit"].id) if step["anyInit"] else None
            place = f"{own}.{member.name}" if member else f"{own}.base" if step["baseInit"] else own
            rows += self.initialisation(place, member, step.children[0])
        self.refuse_own_address(node)
        start, end = self.buffer.span(body)
        indent = edits.indentation(self.draft.text, node.begin.expansion)
        inside = self.draft.text[start + 1 : end - 1]
        gap = f"\n{indent}    "
        self.buffer.replace(
            body,
            start + 1,
            start + 1 + (len(inside) - len(inside.lstrip())),
            "".join(gap + row for row in rows) + gap * bool(inside.strip()),
        )
        self.buffer.replace(
            body, start + 1 + (len(inside.rstrip()) or len(inside)), end, f"{gap}return {own};\n{indent}}}"
        )

    def _ReturnStmt(self, node: Node) -> None:
        for child in node.children:
            self.visit(child)
            (self.as_address if self.references.returns_pointer(self.entity) else self.as_value)(child)
            if child in self.composed:
                self.buffer.set(node, f"return {self.composed[child]}")
        if self.entity.node.kind == "CXXConstructorDecl":
            self.buffer.set(node, f"return {self.self_name}")
        self.leave(node, self._returned(self.entity.node) if self.catalog.destructors else None)

    def _IfStmt(self, node: Node) -> None:
        if not node["isConstexpr"] or node["hasInit"] or node.children[0]["value"] is None:
            self.plain(node)
            return
        condition, *branches = node.children
        taken = branches[condition["value"] in ("false", "0") :][:1]
        for branch in taken:
            self.visit(branch)
        start, end = self.buffer.span(node)
        tokens = self.tokens
        # In an instance, the tree ends where the branch that was taken does.
        last = tokens.statement_end(tokens.closer(tokens.index(start) + 2) + 1)
        while tokens[last + 1].text == "else":
            last = tokens.statement_end(last + 2)
        text = self.buffer.text(taken[0], node) if taken and taken[0].kind != "NullStmt" else ""
        if (
            (text and not text.endswith((";", "}")))
            or (taken and "Stmt" not in taken[0].kind)
            or (taken and taken[0].kind == "ReturnStmt")
        ):
            text += ";"
        end = max(end, tokens[last].end)
        if not text and node.parent and node.parent.kind == "CompoundStmt":
            self._delete(node, start, end)
        elif node.parent and node.parent.kind == "IfStmt" and node.parent["isConstexpr"]:
            self.buffer.set(node, text)
        else:
            self.buffer.replace(node, start, end, text or "{}")
        self.explain(node, "C has no `if constexpr`, so only the branch that holds is kept")

    def _CXXForRangeStmt(self, node: Node) -> None:
        *_, statement, body = node.children
        sequence, variable = node.children[1].children[0].children[0], statement.children[0]
        count = re.search(r"\[(\d+)\]", sequence.type)
        if not count or sequence.bare.kind not in ("DeclRefExpr", "MemberExpr"):
            raise Unresolved(sequence.type)
        self.visit(body)
        name, array = self.catalog.names.get(variable.id, variable.name), self.value_text(sequence, node)
        index = self.catalog.fresh(f"{name}_index") if f"{name}_index" in self.tokens.places else f"{name}_index"
        value, made = f"({array})[{index}]" if array.startswith("*") else f"{array}[{index}]", variable.value
        if "&" in variable.type:
            value = f"&{value}"
        elif made and made.bare.kind in CONSTRUCTIONS:
            value = self.copied(made.bare, value) or value
        element = f"{self.type_of(variable).declare(name)} = {value};"
        first = self.tokens.index(self.buffer.span(node)[0]) + 1
        closing = self.tokens.closer(first)
        self._swap(node, first, closing + 1, f"(int {index} = 0; {index} < {count[1]}; ++{index}) {{ {element}")
        self.buffer.append(node, self.tokens[self.tokens.statement_end(closing + 1)].end, " }")


def _returned_values(node: Node) -> Iterator[Node]:
    """Not those of the lambdas and classes inside it."""
    for child in node.children:
        if child.kind == "ReturnStmt":
            yield from child.children
        elif child.kind not in ("LambdaExpr", *RECORDS):
            yield from _returned_values(child)
