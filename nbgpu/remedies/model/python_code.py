"""Turns Python kernels into the tree that C is parsed into."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Sequence

from nbgpu.frontends.texts import Text
from nbgpu.remedies.model.tree import Code, Function, Kind, Node, Unreadable

_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/.",
    ast.FloorDiv: "//",
    ast.Mod: "%%",
    ast.Pow: "**",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "&&",
    ast.Or: "||",
    ast.Not: "!",
    ast.USub: "-",
    ast.UAdd: "+",
    ast.Invert: "~",
}
_REGISTERS = {"threadIdx": "thread", "blockIdx": "block", "blockDim": "block_size", "gridDim": "grid_size"}
_QUERIES = {"grid": "global", "gridsize": "global_size"}


class PythonCode(Code):
    is_python = True

    def __init__(self, texts: Sequence[Text]) -> None:
        super().__init__(texts)
        self._definitions: dict[str, tuple[ast.FunctionDef, _Converter, Text]] = {}
        self._functions: dict[str, Function] = {}
        for part, start in zip(texts, self.starts, strict=False):
            opening = "if True:\n" * part.text[:1].isspace()
            try:
                found = next(node for node in ast.walk(ast.parse(opening + part.text)) if type(node) is ast.FunctionDef)
            except (SyntaxError, StopIteration):
                continue
            self._definitions.setdefault(
                found.name, (found, _Converter(opening + part.text, start - len(opening)), part)
            )

    def function(self, name: str, arguments: int | None = None) -> Function | None:
        if name not in self._functions and name in self._definitions:
            found, converter, part = self._definitions[name]
            parameters = [converter.made(each, "declare", each.arg, Node("unknown")) for each in found.args.args]
            self._functions[name] = Function(name, parameters, converter.block(found.body), (), part.constants)
        return self._functions.get(name)

    def kernel(self, name: str, arguments: int) -> Function | None:
        """It may go by another name than its function's."""
        return self.function(next(iter(self._definitions), name))

    def _parse(self, text: str, is_statement: bool) -> Node:
        try:
            statements = _Converter(text, 0).block(ast.parse(text).body).parts
        except SyntaxError:
            raise Unreadable from None
        return Node("sequence", parts=statements) if is_statement else statements[0].parts[0]


class _Converter:
    def __init__(self, text: str, start: int) -> None:
        self._rows = text.split("\n")
        self._starts = list(itertools.accumulate((len(row) + 1 for row in self._rows), initial=start))

    def made(self, source: ast.expr | ast.stmt | ast.arg, kind: Kind, text: str = "", *parts: Node) -> Node:
        ends = (source.lineno, source.col_offset), (source.end_lineno or 1, source.end_col_offset)
        start, end = (self._starts[line - 1] + len(self._rows[line - 1].encode()[:at].decode()) for line, at in ends)
        return Node(kind, text, list(parts), start, end, True)

    def block(self, statements: list[ast.stmt]) -> Node:
        parts = [self._statement(statement) for statement in statements]
        return Node("block", ":", parts, parts[0].start, parts[-1].end, True)

    def _statement(self, source: ast.stmt) -> Node:
        match source:
            case ast.If(test, body, rest):
                return self.made(source, "if", "", self._value(test), *map(self.block, filter(None, [body, rest])))
            case ast.While(test, body):
                parts = Node("sequence"), self._value(test), Node("unknown"), self.block(body)
                return self.made(source, "loop", "while", *parts)
            case ast.For(ast.Name() as name, ast.Call(ast.Name("range"), bounds), body):
                return self.made(source, "loop", "range", *self._range(name, bounds, source.iter), self.block(body))
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                return self._assignment(source, "=", target, value)
            case ast.AugAssign(target, operator, value):
                return self._assignment(source, f"{_OPERATORS.get(type(operator), '')}=", target, value)
            case ast.Expr(value):
                done = self._value(value)
                return self.made(source, "barrier" if done.is_a("call", "syncthreads") else "do", "", done)
            case ast.Return(result):
                return self.made(source, "return", "", *([self._value(result)] if result else []))
            case ast.Break() | ast.Continue():
                return self.made(source, "break" if isinstance(source, ast.Break) else "continue")
            case ast.Pass() | ast.Assert() | ast.Raise():
                return self.made(source, "sequence")
        raise Unreadable

    def _assignment(self, source: ast.stmt, operator: str, target: ast.expr, value: ast.expr) -> Node:
        return self.made(source, "do", "", self.made(source, "assign", operator, *map(self._value, (target, value))))

    def _range(self, name: ast.Name, bounds: list[ast.expr], call: ast.expr) -> list[Node]:
        """The start, the condition and the step of the same loop in C."""
        given, variable, whole = list(map(self._value, bounds)), self._value(name), self.made(call, "unknown")
        first, limit, step = [*([Node("number", "0")] * (len(given) == 1)), *given, Node("number", "1")][:3]

        def implied(kind: Kind, text: str, *parts: Node) -> Node:
            return Node(kind, text, list(parts), whole.start, whole.end)

        return [
            implied("do", "", implied("assign", "=", variable, first)),
            implied("binary", ">" if step.is_a("unary", "-") else "<", variable, limit),
            implied("assign", "+=", variable, step),
        ]

    def _value(self, source: ast.expr) -> Node:
        def made(kind: Kind, text: str, *parts: ast.expr) -> Node:
            return self.made(source, kind, text, *map(self._value, parts))

        match source:
            case ast.Constant(int() | float() as number):
                return made("number", repr(number + 0))
            case ast.Name(name):
                return made("name", name)
            case ast.Attribute(ast.Attribute(_, register) | ast.Name(register), axis) if register in _REGISTERS:
                return made("position", f"{_REGISTERS[register]}.{axis}")
            case ast.Attribute(owner, member):
                return made("member", member, owner)
            case ast.BinOp(left, operator, right):
                return made("binary", _OPERATORS.get(type(operator), ""), left, right)
            case ast.UnaryOp(sign, operand):
                return made("unary", _OPERATORS[type(sign)], operand)
            case ast.BoolOp(joint, operands):
                return self._joined(source, _OPERATORS[type(joint)], list(map(self._value, operands)))
            case ast.Compare(left, operators, rest):
                return self._joined(source, "&&", self._comparisons(source, operators, [left, *rest]))
            case ast.IfExp(test, chosen, other):
                return made("choice", "", test, chosen, other)
            case ast.Subscript(array, ast.Tuple(subscripts)):
                return made("index", "", array, *subscripts)
            case ast.Subscript(array, subscript):
                return made("index", "", array, subscript)
            case ast.Tuple(members):
                return made("tuple", "", *members)
            case ast.Slice():
                return Node("unknown", "slice")
            case ast.Call():
                return self._call(source)
        return made("unknown", "")

    def _comparisons(self, source: ast.expr, operators: list[ast.cmpop], sides: list[ast.expr]) -> list[Node]:
        found = []
        for operator, (left, right) in zip(operators, itertools.pairwise(map(self._value, sides)), strict=True):
            found.append(Node("binary", _OPERATORS.get(type(operator), ""), [left, right], left.start, right.end, True))
        return found if len(found) > 1 else [self.made(source, "binary", found[0].text, *found[0].parts)]

    def _joined(self, source: ast.expr, operator: str, operands: list[Node]) -> Node:
        node, *rest = operands
        for operand in rest:
            node = Node("binary", operator, [node, operand], node.start, operand.end)
        return self.made(source, node.kind, node.text, *node.parts)

    def _call(self, source: ast.Call) -> Node:
        path = ast.unparse(source.func).split(".")
        arguments = [self._value(value) for value in (*source.args, *(word.value for word in source.keywords))]
        if path[-1] in _QUERIES and arguments and arguments[0].is_a("number", "1", "2", "3"):
            axes = [self.made(source, "position", f"{_QUERIES[path[-1]]}.{axis}") for axis in "xyz"]
            if arguments[0].text == "1":
                return axes[0]
            for axis in axes:
                axis.is_written = False
            return self.made(source, "tuple", "", *axes[: int(arguments[0].text)])
        is_family = len(path) > 1 and path[-2] in ("atomic", "shared", "local")
        return self.made(source, "call", ".".join(path[-2:]) if is_family else path[-1], *arguments)
