"""Lowers the ways that C++ makes a value: constructors, lists in braces, casts and lambdas."""

from __future__ import annotations

import re

from nbgpu.porting import edit_buffer, types
from nbgpu.porting.edit_buffer import InMacro
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl.calls import Calls, has_effects
from nbgpu.porting.to_opencl.catalog import Entity, Unresolved
from nbgpu.porting.to_opencl.expressions import CONSTRUCTIONS


class ValueLowering(Calls):
    def _CXXConstructExpr(self, node: Node) -> None:
        type, arguments = self.type_of(node), node.children
        record = self.catalog.record(node.type, self.entity)
        members = record.node.walk() if record else ()
        made = (
            member
            for member in members
            if member.kind == "CXXConstructorDecl" and member.type == node["ctorType"]["qualType"]
        )
        found = (self.catalog.entities.get(self.tree.definition(child).id) for child in made)
        if function := next(filter(None, found), None):
            self.needs.append(function)
            self._arguments(function, arguments)
            text = f"{function.name}({', '.join(self.text(argument, node) for argument in arguments)})"
        elif not arguments:
            text = self.default_value(node, record) or (
                self.zeros(node) if node["zeroing"] or node.user.kind == "InitListExpr" else ""
            )
            text = f"({type.base}){text}" if text.startswith("{") and not type.is_array else text
        elif len(arguments) == 1 and not types.scalar(arguments[0].type):
            self.visit(arguments[0])
            self.as_value(arguments[0])
            if (node.begin, node.end) == (arguments[0].begin, arguments[0].end):
                self._pass_on(node, arguments[0])
                return
            text = self.text(arguments[0], node)
        elif vector := types.native_vector(self.catalog.resolve(node.type).base):
            texts = [self.value_text(argument, node) for argument in arguments]
            if len(texts) < vector.count and has_effects(node):
                raise Unresolved(node.type)
            text = f"make_{vector.name}({', '.join(texts * (vector.count // len(texts)))})"
        else:
            raise Unresolved(node.type)
        if text and type.is_array and not text.startswith("{0"):
            for count in reversed(re.findall(r"\d+", type.declarator)):
                text = "{" + ", ".join([text] * int(count)) + "}"
        self._put(node, text, arguments[0] if arguments else None)

    _CXXTemporaryObjectExpr = _CXXConstructExpr

    def default_value(self, node: Node, record: Entity | None) -> str:
        """What a class's implicit constructor gives it, if that is anything."""
        members = record.node.children if record else []
        implicit = (member for member in members if member.kind == "CXXConstructorDecl" and not member.parameters)
        steps = [child for made in implicit for child in made.children if child.kind == "CXXCtorInitializer"]
        if record and not steps and any(member["hasInClassInitializer"] for member in members):
            values = {member.name: self._borrowed(member) for member in record.node.members if member.value}
        else:
            values = {}
            for step in steps:
                name = step["anyInit"].name if step["anyInit"] else "base"
                values[name] = self._text_from(step, step.children[0], record)
        listed = ", ".join(f".{name} = {text}" for name, text in values.items() if text)
        return f"{{{listed}}}" if listed else ""

    def _InitListExpr(self, node: Node) -> None:
        type, record = self.type_of(node), self.catalog.record(node.type, self.entity)
        fields = record.node.members if record and not type.declarator else []
        bases = len(record.node["bases"] or ()) if record else 0
        for index, child in enumerate(node.children):
            self.visit(child)
            member = fields[index - bases] if 0 <= index - bases < len(fields) else None
            (self.as_address if member and self.references.is_pointer(member) else self.as_value)(child)
        vector = None if type.declarator else types.native_vector(self.catalog.resolve(node.type, self.entity).base)
        user, has_braces = node.user, node.begin.spelling >= 0 and self.tokens.after(node.begin.spelling).text == "{"
        is_literal = user.kind not in ("VarDecl", "InitListExpr", "CompoundLiteralExpr", "CXXCtorInitializer")
        is_aggregate = type.is_array or (not type.declarator and (record or vector or not types.scalar(node.type)))
        given = [child for child in node.children if child.kind != "ImplicitValueInitExpr"]
        only, whole = types.parse(given[0].type if len(given) == 1 else ""), types.parse(node.type)
        if (only.base, only.pointers) == (whole.base, whole.pointers) and not type.is_array:
            is_aggregate, vector = False, None
        needs_call = vector is not None and (is_literal or len(given) < vector.count)
        if is_aggregate and given and not needs_call and not any(child in self.composed for child in given):
            if is_literal and has_braces:
                self.buffer.wrap(node, f"({type._replace(qualifiers=()).declare()})")
            return
        texts = [
            self.text(child, node) or "{0}"
            for child in (node.children if vector or any(child in self.composed for child in given) else given)
        ]
        listed = ", ".join(texts) or "0"
        text = (
            f"make_{vector.name}({listed})"
            if vector and texts
            else self.zeros(node)
            if vector
            else f"{{{listed}}}"
            if is_aggregate
            else listed
        )
        text = f"({type._replace(qualifiers=()).declare()}){text}" if is_literal and text.startswith("{") else text
        if has_braces:
            self._put(node, text)
        else:
            self.composed[node] = text

    def _CXXFunctionalCastExpr(self, node: Node) -> None:
        [child] = node.children
        self.visit(child)
        self.as_value(child)
        if child.bare.kind in (*CONSTRUCTIONS, "InitListExpr") and not types.scalar(node.type):
            self.buffer.set(node, self.text(child, node))
            return
        first, last = self.buffer.token(node), self.buffer.token(node, last=True)
        opening = self.tokens.opener(last)
        if not first < opening < last:
            raise InMacro(node)
        name = (
            self.type_of(node).declare()
            if self.is_cpp(first, opening)
            else self.tokens.spelled(self.tokens.items[first:opening])
        )
        self._cast(node, first, opening, name)

    def _CXXStaticCastExpr(self, node: Node) -> None:
        self.visit(node.children[0])
        self.as_value(node.children[0])
        first, last = self.buffer.token(node), self.buffer.token(node, last=True)
        opening = self.tokens.opener(last)
        if not first < opening < last:
            raise InMacro(node)
        written = self.tokens.items[first + 2 : opening - 1]
        is_kept = not self.is_cpp(first + 2, opening - 1) and self.tokens[opening - 1].text == ">"
        self._cast(node, first, opening, self.tokens.spelled(written) if is_kept else self.type_of(node).declare())

    _CXXReinterpretCastExpr = _CXXConstCastExpr = _CXXStaticCastExpr

    def _cast(self, node: Node, first: int, opening: int, name: str) -> None:
        start, end = self.tokens[first].start, self.tokens[opening].start
        if node["valueCategory"] != "prvalue":
            self.buffer.replace(node, start, end, f"(({name}*)&")
            self.buffer.append(node, self.tokens[self.tokens.closer(opening)].end, ")")
            self.pointers.add(node)
        elif self.catalog.record(node.type, self.entity) and not types.parse(node.type).declarator:
            self.buffer.replace(node, start, end, "")
        elif edit_buffer.is_postfix_operand(node) or node.end.in_macro:
            self.buffer.replace(node, start, end, f"(({name})")
            self.buffer.append(node, self.tokens[self.tokens.closer(opening)].end, ")")
        else:
            self.buffer.replace(node, start, end, f"({name})")

    def _CStyleCastExpr(self, node: Node) -> None:
        self.plain(node)
        first = self.buffer.token(node) if node.begin.spelling >= 0 else None
        if first is None or not self.is_cpp(first + 1, last := self.tokens.closer(first)):
            return
        is_reference = node["valueCategory"] != "prvalue"
        text = f"({self.type_of(node).declare()}{'*)&' if is_reference else ')'}"
        if self.catalog.record(node.type, self.entity) and not types.parse(node.type).declarator and not is_reference:
            text = ""
        self.buffer.replace(node, self.tokens[first].start, self.tokens[last].end, text)
        if is_reference:
            self.buffer.wrap(node, "(", ")")
            self.pointers.add(node)

    def _UnaryExprOrTypeTraitExpr(self, node: Node) -> None:
        self.plain(node)
        if node["argType"] and node.begin.spelling >= 0:
            first = self.buffer.token(node) + 1
            if self.is_cpp(first + 1, last := self.tokens.closer(first)):
                name = self.type_of(node, node["argType"]).declare()
                self.buffer.replace(node, self.tokens[first].end, self.tokens[last].start, name)

    def _LambdaExpr(self, node: Node) -> None:
        closure, values = self.catalog.entities[node.children[0].id], []
        self.needs.append(closure)
        for (key, (_, member)), value in zip(closure.captures.items(), node.children[1:], strict=False):
            target = next((descendant.target for descendant in value.walk() if descendant.target), None)
            text, is_pointer = self.variable(target) if target else (self.this(), False)
            if key != "this" and (
                types.parse(member.type).is_array or value.bare.kind not in ("DeclRefExpr", *CONSTRUCTIONS)
            ):
                raise Unresolved(member.type)
            values.append(("" if is_pointer else "&") + text if "&" in member.type else "*" * is_pointer + text)
        self.buffer.set(node, f"({closure.name}){{{', '.join(values) or '0'}}}")
        self.explain(node, f"the lambda is a struct of what it captures, `{closure.name}`, and a function")
