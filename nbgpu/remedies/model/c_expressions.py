"""Parses the expressions of CUDA, HIP and OpenCL C, and the types in them."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from nbgpu.remedies.model.macros import Word
from nbgpu.remedies.model.tree import Kind, Node, Unreadable

_LEVELS = "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
_ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_SPELLED_OUT = {"and": "&&", "or": "||", "not": "!", "true": "1", "false": "0"}
_QUALIFIER = re.compile(
    r"const|constexpr|volatile|static|extern|register|inline|struct|typename|restrict|__restrict(__)?"
    r"|__(shared|constant|device|managed)__|__(global|local|constant|private)"
)
_ADDRESS_SPACES = ("global", "local", "constant", "private")
_BUILT_IN = re.compile(
    r"void|bool|auto|unsigned|signed|(u?(char|short|int|long)|float|double|half)(\d\d?)?|s?size_t|ptrdiff_t|u?int\d+_t"
)
_REGISTERS = {"threadIdx": "thread", "blockIdx": "block", "blockDim": "block_size", "gridDim": "grid_size"}
_QUERIES = {
    "get_local_id": "thread",
    "get_group_id": "block",
    "get_local_size": "block_size",
    "get_num_groups": "grid_size",
    "get_global_id": "global",
    "get_global_size": "global_size",
}
_OF_A_BLOCK: dict[str, tuple[Kind, str]] = {
    "sync": ("call", "__syncthreads"),
    "thread_rank": ("position", "thread.x"),
    "size": ("position", "block_size.x"),
    "num_threads": ("position", "block_size.x"),
}
_END = Word("symbol", "", 0, 0)


class ExpressionParser:
    def __init__(self, words: Sequence[Word], at: int = 0, block_groups: Collection[str] = ()) -> None:
        """`block_groups` are the names that stand for `this_thread_block()`."""
        self.words, self.at, self._block_groups = words, at, {"this_thread_block", *block_groups}

    def word(self, ahead: int = 0) -> Word:
        return self.words[self.at + ahead] if 0 <= self.at + ahead < len(self.words) else _END

    def peek(self, ahead: int = 0) -> str:
        text = self.word(ahead).text
        return _SPELLED_OUT.get(text, text)

    def take(self, *expected: str) -> str:
        text = self.peek()
        if not text or (expected and text not in expected):
            raise Unreadable
        self.at += 1
        return text

    def accept(self, *texts: str) -> bool:
        return self.peek() in texts and bool(self.take())

    def skip_brackets(self) -> None:
        opener, depth = self.take(*_CLOSERS), 1
        while depth:
            text = self.take()
            depth += (text == opener) - (len(text) if set(text) == {_CLOSERS[opener]} else 0)

    def made(self, first: int, kind: Kind, text: str = "", *parts: Node, type: Sequence[str] = ()) -> Node:
        """Of the words from `first` to here."""
        if first >= self.at:
            return Node(kind, text, list(parts), self.word(-1).end, self.word(-1).end)
        own = self.words[first : self.at]
        head, tail = own[0], own[-1]
        if head.use == tail.use and all(word.is_written for word in own) and head.start < tail.end:
            return Node(kind, text, list(parts), head.start, tail.end, True, tuple(type))
        opens = head.use is None or first == 0 or self.words[first - 1].use != head.use
        closes = tail.use is None or self.word().use != tail.use
        start, end = head.use[0] if head.use else head.start, tail.use[1] if tail.use else tail.end
        return Node(kind, text, list(parts), start, end, opens and closes, tuple(type))

    def type(self) -> list[str]:
        """The words of one, but for its stars. None at all, and nothing is taken, if no type can start here."""
        start, words, has_name = self.at, [], False
        while self.word().kind == "name":
            text, is_followed = self.peek(), self.word(1).kind == "name"
            if text in ("__align__", "alignas", "__attribute__"):
                self.take()
                self.skip_brackets()
            elif _QUALIFIER.fullmatch(text) or (text in _ADDRESS_SPACES and is_followed and not has_name):
                words.append(self.take())
            elif _BUILT_IN.fullmatch(text):
                words.append(self.take())
                has_name = True
            elif has_name:
                break
            else:
                words.append(self._qualified_name())
                has_name = True
                if self.peek() == "<" and self._has_template_arguments():
                    self.skip_brackets()
                    words += [self._qualified_name()] if self.accept("::") else []
        self.at = self.at if has_name else start
        return words if has_name else []

    def stars(self) -> list[str]:
        found = []
        while self.peek() in ("*", "&") or _QUALIFIER.fullmatch(self.peek()):
            found.append(self.take())
        return found

    def expression(self) -> Node:
        first, node = self.at, self.assignment()
        while self.accept(","):
            node = self.made(first, "binary", ",", node, self.assignment())
        return node

    def assignment(self) -> Node:
        first, node = self.at, self._binary(0)
        if self.accept("?"):
            chosen = self.expression()
            self.take(":")
            return self.made(first, "choice", "", node, chosen, self.assignment())
        if self.peek() in _ASSIGNMENTS:
            return self.made(first, "assign", self.take(), node, self.assignment())
        return node

    def _binary(self, lowest: int) -> Node:
        first, node = self.at, self._unary()
        while (level := _PRECEDENCE.get(self.peek(), -1)) >= lowest:
            node = self.made(first, "binary", self.take(), node, self._binary(level + 1))
        return node

    def _unary(self) -> Node:
        first = self.at
        if self.peek() in ("++", "--"):
            return self.made(first, "assign", self.take(), self._unary(), Node("number", "1"))
        if self.peek() in ("-", "+", "!", "~", "*", "&"):
            return self.made(first, "unary", self.take(), self._unary())
        if self.accept("("):
            type = self.type()
            type += self.stars() if type else []
            is_sure = len(type) > 1 or any(map(_BUILT_IN.fullmatch, type)) or self.word(1).kind != "symbol"
            if type and is_sure and self.accept(")"):
                return self.made(first, "cast", "", self._unary(), type=type)
            self.at = first
        node = self._primary()
        while self.peek() in ("[", ".", "->", "(", "++", "--"):
            node = self._postfix(first, node)
        return node

    def _postfix(self, first: int, node: Node) -> Node:
        operator = self.take()
        if operator == "[":
            subscript = self.expression()
            self.take("]")
            return self.made(first, "index", "", node, subscript)
        if operator in ("++", "--"):
            return self.made(first, "assign", f"{operator} after", node, Node("number", "1"))
        if operator != "(":
            member = self.take()
            if node.kind == "name" and node.text in _REGISTERS:
                return self.made(first, "position", f"{_REGISTERS[node.text]}.{member}")
            return self.made(first, "member", member, node, type=[operator])
        arguments = []
        while not self.accept(")"):
            arguments.append(self.assignment())
            self.accept(",")
        if node.text in _OF_A_BLOCK and any(each.text in self._block_groups for each in (*node.parts, *arguments)):
            return self.made(first, *_OF_A_BLOCK[node.text])
        if node.text in _QUERIES and arguments and arguments[0].is_a("number", "0", "1", "2"):
            return self.made(first, "position", f"{_QUERIES[node.text]}.{'xyz'[int(arguments[0].text)]}")
        if len(arguments) == 1 and (node.text.endswith("_cast") or _BUILT_IN.fullmatch(node.text)):
            return self.made(first, "cast", "", *arguments, type=node.type or [node.text])
        return self.made(first, "call", node.text, *arguments, type=node.type if node.kind == "name" else ["."])

    def _primary(self) -> Node:
        first, kind = self.at, self.word().kind
        if self.accept("("):
            node = self.expression()
            self.take(")")
            whole = self.made(first, node.kind, node.text, *node.parts, type=node.type)
            return whole if whole.is_written and not node.is_written else node
        if self.peek() in ("{", "["):  # A list of values, or a lambda.
            while self.peek() != "{":
                self.take()
            self.skip_brackets()
        elif self.accept("sizeof"):
            self.skip_brackets()
            return self.made(first, "call", "sizeof", type=[word.text for word in self.words[first + 2 : self.at - 1]])
        elif kind == "number" or self.peek().isdigit():
            return self.made(first, "number", self.take())
        elif kind == "character" and len(self.peek()) == 3:
            return self.made(first, "number", str(ord(self.take()[1])))
        elif kind in ("string", "character"):
            while self.word().kind == kind:
                self.take()
        elif kind == "name" or self.peek() == "::":
            return self._name(first)
        else:
            raise Unreadable
        return self.made(first, "unknown")

    def _name(self, first: int) -> Node:
        name, opening = self._qualified_name(), self.at
        if (old := re.fullmatch(r"hip(\w)(\w+)_([xyz])", name)) and old[1].lower() + old[2] in _REGISTERS:
            return self.made(first, "position", f"{_REGISTERS[old[1].lower() + old[2]]}.{old[3]}")
        if self.peek() == "<" and self._has_template_arguments(then="("):
            self.skip_brackets()
        return self.made(first, "name", name, type=[word.text for word in self.words[opening + 1 : self.at - 1]])

    def _qualified_name(self) -> str:
        self.accept("::")
        name = self.take()
        while self.accept("::"):
            name = self.take()
        return name

    def _has_template_arguments(self, then: str = "") -> bool:
        ahead = 1
        while self.word(ahead).kind in ("name", "number") or self.peek(ahead) in (",", "*", "::"):
            ahead += 1
        return self.peek(ahead) == ">" and then in ("", self.peek(ahead + 1))
