"""Finds the functions of CUDA, HIP and OpenCL C, and parses their statements."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence

from nbgpu.frontends.cxx.lexer import Tokens
from nbgpu.frontends.texts import Text
from nbgpu.remedies.model import arithmetic
from nbgpu.remedies.model.c_expressions import ExpressionParser
from nbgpu.remedies.model.macros import Preprocessor, Word
from nbgpu.remedies.model.tree import Code, Function, Node, Unreadable

_BARRIERS = ("__syncthreads", "barrier", "work_group_barrier")
_BLOCK_GROUP = r"\b(\w+)\s*=\s*(?:\w+::)?this_thread_block\b|\bthread_block\b[\s&]*(\w+)"
_ATTRIBUTES = ("__launch_bounds__", "__attribute__", "__align__", "alignas")


class CCode(Code):
    def __init__(self, texts: Sequence[Text], position_type: str) -> None:
        super().__init__(texts)
        self.position_type = position_type
        self._preprocessor = Preprocessor(_holds)
        self._words = self._preprocessor.read(self.text)
        plain = [name for name, macro in self._preprocessor.macros.items() if macro.parameters is None]
        self.constants = [name for name in plain if _holds(list(self._preprocessor.expand([Word("name", name, 0, 0)])))]
        self._places: dict[str, list[tuple[int, tuple[str, ...]]]] = {}
        self._functions: dict[str, list[Function]] = {}
        self._block_groups = {"".join(names) for names in re.findall(_BLOCK_GROUP, self.text)}
        parser = _Parser(self._words)
        while parser.peek():
            self._outline(parser)

    def function(self, name: str, arguments: int | None = None) -> Function | None:
        if name not in self._functions:
            places = self._places.get(name, ())
            self._functions[name] = [
                _Parser(self._words, at, self._block_groups).function(name, template) for at, template in places
            ]
        fitting = [found for found in self._functions[name] if arguments in (None, len(found.parameters))]
        return fitting[0] if len(fitting) == 1 else None

    def _parse(self, text: str, is_statement: bool) -> Node:
        parser = _Parser(list(self._preprocessor.expand([Word(*token) for token in Tokens(text)])))
        return Node("sequence", parts=parser.statements()) if is_statement else parser.expression()

    def _outline(self, parser: _Parser) -> None:
        """Passes one declaration outside all functions, or the opening of a namespace."""
        first, opening = parser.at, None
        template: list[str] = []
        while (text := parser.peek()) not in (";", "{", "}", ""):
            if text == "<" and parser.peek(-1) == "template":
                start = parser.at
                parser.skip_brackets()
                words = [word.text for word in self._words[start + 1 : parser.at]]
                template = [words[place - 1] for place, word in enumerate(words) if word in ("=", ",", ">")]
            elif text == "(":
                opening = opening or (None if parser.peek(-1) in _ATTRIBUTES else parser.at)
                parser.skip_brackets()
            else:
                parser.take()
        head = [word.text for word in self._words[first : parser.at]]
        if text == "{" and "namespace" not in head and head[-1:] != ['"C"']:
            if opening and "=" not in head[: opening - first][-2:]:
                self._places.setdefault(self._words[opening - 1].text, []).append((opening, tuple(template)))
            parser.skip_brackets()
        else:
            parser.at += 1
        if "=" in head or "[" in head or not opening:
            with contextlib.suppress(Unreadable):
                self.variables += _Parser(self._words, first).declaration() or []


def _holds(condition: list[Word]) -> bool:
    with contextlib.suppress(Unreadable):
        parser = ExpressionParser(condition)
        return bool(arithmetic.constant(parser.expression())) and not parser.peek()
    return False


class _Parser(ExpressionParser):
    def function(self, name: str, template: tuple[str, ...]) -> Function:
        parameters = []
        self.take("(")
        while not self.accept(")"):
            type = self.type()
            if type != ["void"] or self.peek() != ")":
                parameters.append(self._declarator(self.at, type))
            self.accept(",")
        while self.peek() != "{":
            self.take()
        return Function(name, parameters, self.statement(), template)

    def statements(self) -> list[Node]:
        found = []
        while self.peek() not in ("}", ""):
            found.append(self.statement())
        return found

    def statement(self) -> Node:
        first = self.at
        if self.accept("{"):
            parts = self.statements()
            self.take("}")
            return self.made(first, "block", "{", *parts)
        if self.accept("if"):
            self.accept("constexpr")
            parts = [self._condition(), self._body()]
            parts += [self._body()] if self.accept("else") else []
            return self.made(first, "if", "", *parts)
        if self.peek() in ("for", "while", "do"):
            return self._loop()
        if self.accept("switch"):
            return self._switch(first)
        if self.accept("asm", "__asm__"):
            return self._assembly(first)
        if self.peek() == "goto":
            raise Unreadable
        if self.accept("return"):
            return self._ended(first, Node("return", parts=[] if self.peek() == ";" else [self.expression()]))
        if self.peek() in ("break", "continue"):
            return self._ended(first, Node("break" if self.take() == "break" else "continue"))
        if self.peek() in ("typedef", "using", "static_assert", "namespace", ";"):
            while self.peek() != ";":
                self.take()
            return self._ended(first, Node("sequence"))
        if declared := self.declaration():
            return self._ended(first, Node("sequence", "declaration", declared))
        value = self.expression()
        return self._ended(first, Node("barrier" if value.is_a("call", *_BARRIERS) else "do", parts=[value]))

    def declaration(self) -> list[Node] | None:
        """Up to its semicolon. Takes nothing if there is none here."""
        first, type = self.at, self.type()
        start, _ = self.at, self.stars()
        is_one = type and self.word().kind == "name" and self.peek(1) in ("=", ";", ",", "[", "(", "{")
        self.at = start if is_one else first
        if not is_one:
            return None
        found = [self._declarator(first, type)]
        while self.accept(","):
            found.append(self._declarator(self.at, type))
        return found

    def _declarator(self, first: int, type: list[str]) -> Node:
        type = type + self.stars()
        name, extents = self.take() if self.word().kind == "name" else "", []
        while self.accept("["):
            extents.append(Node("unknown") if self.peek() == "]" else self.expression())
            self.take("]")
        value = Node("unknown", "unset")
        if self.accept("="):
            value = self.assignment()
        elif self.peek() in ("(", "{"):
            self.skip_brackets()
            value = Node("unknown")
        return self.made(first, "declare", name, value, *extents, type=type)

    def _ended(self, first: int, node: Node) -> Node:
        self.take(";")
        return self.made(first, node.kind, node.text, *node.parts)

    def _condition(self) -> Node:
        self.take("(")
        condition = self.expression()
        self.take(")")
        return condition

    def _body(self) -> Node:
        first, body = self.at, self.statement()
        return body if body.kind == "block" else self.made(first, "block", "", body)

    def _assembly(self, first: int) -> Node:
        """As a call of an unknown function that may change each variable that it is given."""
        while self.peek() != "(":
            self.take()
        opening = self.at
        self.skip_brackets()
        words = self.words[opening : self.at]
        outputs = [words[at + 2].text for at, word in enumerate(words[:-2]) if word.text.startswith(('"=', '"+'))]
        given = [Node("unary", "&", [Node("name", name)]) for name in outputs]
        return self._ended(first, Node("do", parts=[Node("call", "asm", given)]))

    def _switch(self, first: int) -> Node:
        """As a row of `if`s, where no case falls into the next."""
        subject, default = self._condition(), None
        branches: list[Node] = []
        self.take("{")
        while not self.accept("}"):
            tests, start, parts = [], self.at, []
            while self.peek() in ("case", "default"):
                tests.append(Node("binary", "==", [subject, self.expression()]) if self.take() == "case" else None)
                self.take(":")
            while self.peek() not in ("case", "default", "}"):
                parts.append(self.statement())
            parts = parts[0].parts + parts[1:] if parts and parts[0].kind == "block" else parts
            is_closed = self.peek() == "}" or parts[-1].kind in ("break", "return", "continue")
            body = self.made(start, "block", "{", *(part for part in parts if part.kind != "break"))
            if not is_closed or any(node.kind == "break" for node in body.walk()):
                raise Unreadable
            default = body if None in tests else default
            branches += [Node("if", "", [test, body], body.start, body.end) for test in tests if test]
        for branch in reversed(branches):
            default = Node("if", "", [*branch.parts, *filter(None, [default])], branch.start, branch.end)
        return self.made(first, "sequence", "", *filter(None, [default]))

    def _loop(self) -> Node:
        first, keyword = self.at, self.take()
        start, step = Node("sequence"), Node("unknown")
        if keyword == "do":
            body = self._body()
            self.take("while")
            condition = self._condition()
            self.accept(";")
            return self.made(first, "loop", keyword, start, condition, step, body)
        if keyword == "while":
            return self.made(first, "loop", keyword, start, self._condition(), step, self._body())
        self.take("(")
        start = self.statement()
        condition = Node("number", "1") if self.peek() == ";" else self.expression()
        self.take(";")
        step = step if self.peek() == ")" else self.expression()
        self.take(")")
        return self.made(first, "loop", keyword, start, condition, step, self._body())
