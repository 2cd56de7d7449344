"""Lowers the ways that C++ makes a value: constructors, lists in braces, casts and lambdas."""

from __future__ import annotations

import re

from nbgpu.porting import edit_buffer, types
from nbgpu.porting.edit_buffer import InMacro
from nbgpu.porting.syntax import Node, has_own_braces
from nbgpu.porting.to_opencl.calls import Calls, has_effects
from nbgpu.porting.to_opencl.catalog import Unresolved
from nbgpu.porting.to_opencl.expressions import CONSTRUCTIONS, INDICES

_TAKE_LISTS = (
    "VarDecl",
    "InitListExpr",
    "CompoundLiteralExpr",
    "CXXCtorInitializer",
    "CXXDefaultInitExpr",
    "FieldDecl",
)


class ValueLowering(Calls):
    def _CXXConstructExpr(self, node: Node) -> None:
        type, arguments = self.type_of(node), node.children
        declared, is_elided = self.constructor(node), self._is_returned_in_place(node)
        function = self.catalog.entities.get(declared.id) if declared and not is_elided else None
        if function:
            self.needs.append(function)
            self._arguments(function, arguments)
            text = f"{function.name}({', '.join(self.text(argument, node) for argument in arguments)})"
        elif not arguments:
            text = self.default_value(declared, self.catalog.record(node.type, self.entity)) or (
                self.zeros(node) if node["zeroing"] or node.user.kind == "InitListExpr" else ""
            )
            text = f"({type.base}){text}" if text.startswith("{") and not type.is_array else text
        elif declared and not is_elided and (copier := self.copier(declared)):
            self.visit(arguments[0])
            self.as_address(arguments[0])
            text = f"{copier}({self.text(arguments[0], node)})"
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
            for count in reversed(_counts(type)):
                text = "{" + ", ".join([text] * count) + "}"
        self._put(node, text, arguments[0] if arguments else None)

    _CXXTemporaryObjectExpr = _CXXConstructExpr

    def _is_returned_in_place(self, construction: Node) -> bool:
        """Compilers make such a variable where the caller wants it, and run no constructor for the `return`."""
        sources = construction.children if construction.user.kind == "ReturnStmt" else []
        variable = self.tree.named(sources[0].bare) if len(sources) == 1 else None
        return bool(variable and variable["nrvo"])

    def _InitListExpr(self, node: Node) -> None:
        type, record = self.type_of(node), self.catalog.record(node.type, self.entity)
        fields = record.node.members if record and not type.declarator else []
        bases = len(record.node["bases"] or ()) if record else 0
        for index, child in enumerate(node.children):
            self.visit(child)
            member = fields[index - bases] if 0 <= index - bases < len(fields) else None
            (self.as_address if member and self.references.is_pointer(member) else self.as_value)(child)
        rest = self._rest(node, type)
        vector = None if type.declarator else types.native_vector(self.catalog.resolve(node.type, self.entity).base)
        has_braces = has_own_braces(node, self.tokens)
        is_literal = node.user.kind not in _TAKE_LISTS
        is_aggregate = type.is_array or (not type.declarator and (record or vector or not types.scalar(node.type)))
        given = [child for child in node.children if child.kind != "ImplicitValueInitExpr"]
        only, whole = types.parse(given[0].type if len(given) == 1 else ""), types.parse(node.type)
        if (only.base, only.pointers) == (whole.base, whole.pointers) and not type.is_array:
            is_aggregate, vector = False, None
        is_rewritten = bool(rest) or not has_braces or any(child in self.composed for child in given)
        if is_aggregate and given and not is_rewritten and not (vector and (is_literal or len(given) < vector.count)):
            if is_literal:
                self.buffer.wrap(node, f"({type._replace(qualifiers=()).declare()})")
            return
        texts = [self.text(child) if child in self.composed else self.text(child, node) for child in node.children]
        while not vector and not rest and texts and node.children[len(texts) - 1].kind == "ImplicitValueInitExpr":
            texts.pop()
        if node["field"] and node["field"].name and texts:  # A union's.
            texts[0] = f".{node['field'].name} = {texts[0]}"
        listed = ", ".join(text or "{0}" for text in texts + rest) or "0"
        if vector:
            text = f"make_{vector.name}({listed})" if texts else self.zeros(node)
        else:
            text = f"{{{listed}}}" if is_aggregate else listed
        text = f"({type._replace(qualifiers=()).declare()}){text}" if is_literal and text.startswith("{") else text
        if has_braces:
            self._put(node, text)
        else:
            self.composed[node] = text

    def _rest(self, node: Node, type: types.Type) -> list[str]:
        """The elements past the end of an array's list, unless they are the zeros that C gives them."""
        filler = node.filler
        if filler is None or _is_zero(filler):
            return []
        return [self.value_text(filler)] * (_counts(type)[0] - len(node.children))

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

    def _constructs(self, cast: Node) -> bool:
        """Whether the cast is just the call of a constructor, which then takes its place."""
        if cast.children[0].bare.kind != "CXXConstructExpr":
            return False
        self.buffer.set(cast, f"({self.value_text(cast.children[0], cast)})")
        return True

    def _CXXStaticCastExpr(self, node: Node) -> None:
        if self._constructs(node):
            return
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
        if self._constructs(node):
            return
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
        operand = node.children[0] if node.children and not node["argType"] else None
        is_index = any(part.target and part.target.name in INDICES for part in node.walk())
        if operand and (operand["valueCategory"] == "prvalue" or is_index) and self._is_a_number(operand):
            # A comparison, a character or an enumerator is an `int` in C, and an index is a `size_t` in OpenCL.
            self.buffer.set(node, f"{node.name}({self.type_of(operand).declare()})")
            return
        self.plain(node)
        if node["argType"] and node.begin.spelling >= 0:
            first = self.buffer.token(node) + 1
            if self.is_cpp(first + 1, last := self.tokens.closer(first)):
                name = self.type_of(node, node["argType"]).declare()
                self.buffer.replace(node, self.tokens[first].end, self.tokens[last].start, name)

    def _is_a_number(self, value: Node) -> bool:
        declared = self.catalog.find(types.parse(value.type).base, self.entity)
        return bool(types.scalar(value.type) or (declared and declared.node.kind == "EnumDecl"))

    def _LambdaExpr(self, node: Node) -> None:
        closure = self.catalog.entities[node.children[0].id]
        self.needs.append(closure)
        pairs = zip(closure.captures.values(), node.children[1:], strict=False)
        values = [self._captured(member, value) for (_, member), value in pairs]
        self.buffer.set(node, f"({closure.name}){{{', '.join(values) or '0'}}}")
        self.explain(node, f"the lambda is a struct of what it captures, `{closure.name}`, and a function")

    def _captured(self, member: Node, value: Node) -> str:
        if self.catalog.declared_by_capture(value):
            inner = self.nested(self.entity.node, self.entity.owner, value)  # Its text goes from the lambda's.
            text = inner.value_text(value, declared=member)
            self.needs += inner.needs
            return text
        target = next((descendant.target for descendant in value.walk() if descendant.target), None)
        if types.parse(member.type).is_array or (target and value.bare.kind not in ("DeclRefExpr", *CONSTRUCTIONS)):
            raise Unresolved(member.type)
        text, is_pointer = self.variable(target) if target else (self.this(), False)
        if "&" in member.type:
            return text if is_pointer else f"&{text}"
        text = "*" * is_pointer + text
        return (self.copied(value.bare, text) if value.bare.kind in CONSTRUCTIONS else None) or text


def _counts(array: types.Type) -> list[int]:
    return [int(count) for count in re.findall(r"\d+", array.declarator)]


def _is_zero(value: Node) -> bool:
    parts = [*value.children, *filter(None, [value.filler])]
    return value.kind in ("ImplicitValueInitExpr", "InitListExpr") and all(map(_is_zero, parts))
