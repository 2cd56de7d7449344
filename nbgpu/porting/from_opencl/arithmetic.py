"""Edits what is done with vectors: literals, swizzles and operators."""

from __future__ import annotations

from nbgpu.porting import types
from nbgpu.porting.edit_buffer import InMacro, is_tight
from nbgpu.porting.from_opencl import vectors
from nbgpu.porting.from_opencl.builtins import COMPARISONS
from nbgpu.porting.from_opencl.expressions import ExpressionEditor
from nbgpu.porting.from_opencl.vectors import SCALARS
from nbgpu.porting.syntax import Node
from nbgpu.porting.types import Vector

_NAMED_OPERATORS = {sign: name for name, sign in COMPARISONS.items()} | {"&&": "both", "||": "either"}
_NAMED_OPERATORS |= {"<<": "shift_left", ">>": "shift_right"}


class Arithmetic(ExpressionEditor):
    def _explain(self, node: Node, message: str) -> None:
        self.draft.info("vector", message, node.begin.expansion)

    def _literal(self, node: Node, vector: Vector, parts: list[Node]) -> None:
        first, last = self.buffer.token(node), self.buffer.token(node, last=True) if node.end.spelling >= 0 else -1
        closing = self.tokens.closer(first)
        start, opening = self.tokens[first].start, self.tokens[closing + 1]
        is_static = not any(ancestor.kind == "FunctionDecl" for ancestor in node.ancestors())
        if is_static and not any(vectors.of(part.type) for part in parts):
            texts = [self.buffer.text(part.bare if len(parts) == 1 else part, node) for part in parts]
            self.buffer.set(node, f"{{{', '.join(texts * (vector.count // len(texts)))}}}")
            return
        maker = self.vectors.maker(vector, [part.type for part in parts])
        if opening.text in "({" and self.tokens.closer(closing + 1) == last:
            self.buffer.replace(node, start, opening.end, f"{maker}(")
            self.buffer.replace(node, self.tokens[last].start, self.tokens[last].end, ")")
        else:
            self.buffer.set(node, f"{maker}({self.buffer.text(parts[0], node)})")
        self._explain(node, f"a vector literal is a call of `{maker}`")

    def _CompoundLiteralExpr(self, node: Node) -> None:
        if vector := vectors.of(node.type):
            self._literal(
                node, vector, [child for child in node.children[0].children if child.kind != "ImplicitValueInitExpr"]
            )
        is_argument = any(outer.kind == "CallExpr" for outer in node.ancestors())
        is_address = (node.user.kind, node.user["opcode"]) == ("UnaryOperator", "&") or types.parse(node.type).is_array
        if is_address and not is_argument:
            message = "in C++ this literal is gone at the end of its statement, and its address is kept"
            self.draft.manual("c++", message, node.begin.expansion, "make it a variable")

    def _CStyleCastExpr(self, node: Node) -> None:
        vector, [child] = vectors.of(node.type), node.children
        splat = next((other for other in (node, child) if other["castKind"] == "VectorSplat"), None)
        if vector and splat:
            self._literal(node, vector, splat.children)

    def _InitListExpr(self, node: Node) -> None:
        vector = vectors.of(node.type)
        if (
            vector
            and node.user.kind != "CompoundLiteralExpr"
            and any(vectors.of(child.type) for child in node.children)
        ):
            texts = ", ".join(self.buffer.text(child, node) for child in node.children)
            self.buffer.set(node, f"{self.vectors.maker(vector, [child.type for child in node.children])}({texts})")

    def _swizzled(self, node: Node) -> tuple[Node, Vector, list[int]]:
        """The vector under a chain of swizzles, and its elements that they come to."""
        base = node.children[0]
        vector = vectors.of(types.parse(base.type).base)
        if vector is None or node.end.spelling < 0:
            raise InMacro(node)
        indices = vectors.selected(self.tokens.after(node.end.spelling).text, vector.count)
        if base.bare.kind != "ExtVectorElementExpr":
            return base, vector, indices
        base, vector, inner = self._swizzled(base.bare)
        return base, vector, [inner[index] for index in indices]

    def _owner(self, base: Node, within: Node) -> str:
        return "*" * bool(types.parse(base.type).pointers) + self.buffer.text(base, within)

    def _ExtVectorElementExpr(self, node: Node) -> None:
        user = node.user
        is_target = user.children[0].bare is node and (user["opcode"] == "=" or user.kind == "CompoundAssignOperator")
        base, vector, indices = self._swizzled(node)
        member = vectors.members(vector.count)[indices[0]]
        if user.kind == "ExtVectorElementExpr" or (is_target and len(indices) > 1):
            return
        if len(indices) > 1:
            self.buffer.set(node, f"{self.vectors.reader(vector, indices)}({self._owner(base, node)})")
            self._explain(node, "there are no swizzles here, so a function picks the elements")
        elif base is not node.children[0]:
            self.buffer.set(
                node, self.buffer.text(base, node) + ("->" if types.parse(base.type).pointers else ".") + member
            )
        elif (token := self.tokens.after(node.end.spelling)).text != member:
            self.buffer.replace(node, token.start, token.end, member)

    def _ArraySubscriptExpr(self, node: Node) -> None:
        if vector := vectors.of(node.children[0].type):
            self.buffer.wrap(node.children[0], f"(({SCALARS[vector.element]}*)&", ")")

    def _BinaryOperator(self, node: Node) -> None:
        sign, [left, right] = node["opcode"], node.children
        vector, plain = (
            vectors.of(left.type) or vectors.of(right.type),
            sign if sign in _NAMED_OPERATORS else sign.removesuffix("="),
        )
        if not vector or sign == ",":
            if plain in ("<<", ">>"):
                self._shift(node, right)
            if node.kind == "CompoundAssignOperator":
                self.count_enum(node)
            return
        is_swizzle = left.bare.kind == "ExtVectorElementExpr" and sign != plain
        are_vectors = [
            bool(vectors.of(child.type)) and (child.kind, child["castKind"]) != ("ImplicitCastExpr", "VectorSplat")
            for child in node.children
        ]
        if plain in _NAMED_OPERATORS:
            call = (
                f"{self._named_operator(node, plain)}({self.buffer.text(left, node)}, {self.buffer.text(right, node)})"
            )
        elif plain and self.vectors.operator(plain if is_swizzle else sign, vector, are_vectors):
            self._explain(node, "these vector types have no operators, so the port has its own")
        if sign != plain and plain and (is_swizzle or plain in _NAMED_OPERATORS) and _has_effects(left):
            self.draft.manual(
                "vector", "this would be worked out twice", left.begin.expansion, "give it a variable of its own"
            )
        if is_swizzle:
            base, whole, indices = self._swizzled(left.bare)
            owner, value = self._owner(base, node), self.buffer.text(right, node)
            old = f"{self.vectors.reader(whole, indices)}({owner})" if plain else ""
            value = (
                f"{_NAMED_OPERATORS[plain]}({old}, {value})"
                if plain in _NAMED_OPERATORS
                else f"{old} {plain} ({value})"
                if plain
                else value
            )
            self.buffer.set(node, f"{self.vectors.writer(whole, indices)}({owner}, {value})")
            self._explain(node, "there are no swizzles here, so a function sets the elements")
        elif plain in _NAMED_OPERATORS:
            self.buffer.set(node, f"{self.buffer.text(left, node)} = " * (sign != plain) + call)

    _CompoundAssignOperator = _BinaryOperator

    def _named_operator(self, node: Node, sign: str) -> str:
        operands, vector = [child.type for child in node.children], vectors.of(node.type)
        if sign in ("<<", ">>") and vector:
            form = f"{{}} {sign} ({{}} & {8 * types.SIZES[vector.element] - 1})"
        else:
            form = f"-({{}} {sign} {{}})"
            self._explain(node, f"`{sign}` on vectors gives -1 or 0 for each element, which takes a function here")
        return self.vectors.each(_NAMED_OPERATORS[sign], node.type, operands, lambda row: form.format(*row))

    def _shift(self, node: Node, count: Node) -> None:
        """OpenCL takes the count modulo the width, and CUDA does not."""
        bits, inner = max(32, 8 * types.SIZES.get(types.scalar(node.type) or "", 4)), count.bare
        is_cut = inner["opcode"] == "&" or (inner["opcode"] == "%" and "unsigned" in inner.type)
        limit = inner.children[1].bare if is_cut and inner.kind == "BinaryOperator" else inner
        is_constant = not any(
            descendant.target and descendant.target.kind != "EnumConstantDecl" for descendant in count.walk()
        )
        if limit.kind == "IntegerLiteral" and int(limit["value"]) < bits + (inner["opcode"] == "%"):
            return
        if not is_constant or not _is_below(count, bits):
            self.buffer.wrap(count, *(("(", f" & {bits - 1})") if is_tight(count) else ("((", f") & {bits - 1})")))
            self.draft.info(
                "shift", f"OpenCL takes a shift's count modulo {bits}, so the port says so", node.begin.expansion
            )

    def _UnaryOperator(self, node: Node) -> None:
        sign, vector, [operand] = node["opcode"], vectors.of(node.children[0].type), node.children
        if not vector and sign in ("++", "--"):
            self.count_enum(node)
        elif vector and sign == "!":
            name = self.vectors.each("is_zero", node.type, [operand.type], lambda row: f"-!{row[0]}")
            self.buffer.set(node, f"{name}({self.buffer.text(operand, node)})")
        elif (
            vector
            and sign in ("++", "--")
            and node["isPostfix"]
            and node.user.kind.endswith("Stmt")
            and node.user.kind != "ReturnStmt"
        ):
            self.vectors.operator(sign, vector, [True])
            self.buffer.set(node, sign + self.buffer.text(operand, node))
        elif vector and sign in ("-", "+", "~", "++", "--"):
            self.vectors.operator(sign, vector, [True])

    def _ConditionalOperator(self, node: Node) -> None:
        test, chosen, other = node.children
        if vectors.of(test.type):
            name = self._builtins.function("select", node.type, [node.type, node.type, test.type])
            texts = [self.buffer.text(child, node) for child in (other, chosen, test)]
            if vector := vectors.of(node.type):
                texts[:2] = [
                    text if vectors.of(child.type) else f"{self.vectors.maker(vector, [child.type])}({text})"
                    for text, child in zip(texts, (other, chosen), strict=False)
                ]
            self.buffer.set(node, f"{name}({', '.join(texts)})")
            self._explain(node, "`?:` on vectors chooses each element by itself, which takes a function here")


def _is_below(constant: Node, limit: int) -> bool:
    """Whether it is a sum or a difference of literals that is sure to be in the range from zero to `limit`."""

    def value(node: Node) -> int | None:
        inner = node.bare
        if inner.kind == "IntegerLiteral":
            return int(inner["value"])
        if inner.kind != "BinaryOperator" or inner["opcode"] not in ("+", "-"):
            return None
        left, right = map(value, inner.children)
        return None if left is None or right is None else left + right if inner["opcode"] == "+" else left - right

    return value(constant) in range(limit)


def _has_effects(node: Node) -> bool:
    return any(
        descendant.kind == "CompoundAssignOperator" or descendant["opcode"] in ("=", "++", "--")
        for descendant in node.walk()
    )
