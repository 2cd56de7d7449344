"""Finds code that counts on the width of a warp, or on its lanes running in lockstep."""

from __future__ import annotations

import ast
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from nbgpu.frontends.cxx.lexer import Token, Tokens
from nbgpu.porting.draft import Draft

SHUFFLE = re.compile(r"__shfl(_up|_down|_xor)?(_sync)?")
BALLOT = re.compile(r"__ballot(_sync)?|__activemask|__match_(any|all)(_sync)?")
WARP_OPERATION = re.compile(rf"{SHUFFLE.pattern}|{BALLOT.pattern}|__(any|all|uni|reduce_\w+)_sync|__(any|all|syncwarp)")
TAKES_MASK = re.compile(r"__(shfl(_up|_down|_xor)?|ballot|any|all|uni|match_any|match_all|reduce_\w+)_sync|__syncwarp")

_TAKE_ANY_WIDTH = {"__popcll", "__ffsll", "if", "while"}
_STARTS = {"(", "=", ",", "&&", "||", "return"}
_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.floordiv,
    ast.LShift: operator.lshift, ast.RShift: operator.rshift,
}  # fmt: skip
_LARGEST_OPERAND = 1024
_WARP_WORD = re.compile(r"(?i)warp|lane|wave|\bwid\b")
_WIDE = {"auto", "long", "uint64_t", "size_t", "ulong"}
_NARROW = {"unsigned", "int", "uint", "uint32_t", "int32_t"}


def number(token: Token) -> int | None:
    match = re.fullmatch(r"(0[xX][\da-fA-F]+|[1-9]\d*|0)[uUlL]*", token.text)
    return int(match[1], 0) if match else None


def declared_types(tokens: Tokens, name: str) -> list[set[str]]:
    """The words before each thing that looks like a declaration of `name`."""
    found = []
    for index in tokens.places.get(name, ()):
        words = set()
        while (token := tokens[index := index - 1]).kind == "name" or token.text in ("*", "&"):
            words.add(token.text)
        if words - {"*", "&", "return", "else"} and not tokens.directive_at(tokens[index + 1].start):
            found.append(words)
    return found


def is_wide(tokens: Tokens, name: str) -> bool:
    """Whether a variable has room for 64 lanes."""
    types = declared_types(tokens, name)
    return bool(types) and all(words & _WIDE for words in types)


class Survey:
    """What all of a source's files say, since a header's macro decides what a line of the source counts on."""

    def __init__(self, files: Iterable[Tokens]) -> None:
        files = list(files)
        words = {word for tokens in files for word in tokens.places}
        self.has_warps = any(WARP_OPERATION.fullmatch(word) or word in ("volatile", "warpSize") for word in words)
        self._definitions = {name: part for tokens in files for name, part in _definitions(tokens)}
        self.shuffles = {
            name
            for tokens in files
            for name, found in tokens.macros.items()
            for token in found[-1].body
            if SHUFFLE.fullmatch(token.text) and not _has_width(tokens, tokens.index(token.start))
        }
        """Macros that shuffle across a whole warp."""

    def value(self, part: Sequence[Token], seen: frozenset[str] = frozenset()) -> int | None:
        """That of a small expression of integers, macros and constants."""
        words = []
        for token in part:
            found = number(token)
            if token.text in self._definitions and token.text not in seen:
                found = self.value(self._definitions[token.text], seen | {token.text})
            if found is None and token.text not in ("(", ")", "+", "-", "*", "/", "<<", ">>"):
                return None
            words.append(token.text if found is None else str(found))
        try:
            return _evaluated(ast.parse(" ".join(words), mode="eval").body)
        except (SyntaxError, ArithmeticError, ValueError, KeyError):
            return None


def warn_of_width(draft: Draft, survey: Survey, lanes: int, is_device: Callable[[int], bool], elsewhere: str) -> None:
    """`lanes` is the width that the source may count on, and `elsewhere` says what the target has."""
    tokens, has_warps = draft.tokens, survey.has_warps

    def operand(index: int) -> list[Token]:
        return tokens.items[index : (tokens.closer(index) if tokens[index].text == "(" else index) + 1]

    def value(index: int) -> int | None:
        return survey.value(operand(index))

    def warn(what: str, token: Token) -> None:
        help = "use `warpSize`, or give each shuffle its width as the last argument"
        draft.warn("warp-size", f"{what} counts on {lanes} lanes, and {elsewhere}", token.start, help)

    telling = {"%": lanes, "/": lanes, "&": lanes - 1, ">>": lanes.bit_length() - 1, "<": lanes}
    for index, token in enumerate(tokens):
        following = tokens[index + 1]
        if token.kind == "name" and has_warps and _WARP_WORD.search(token.text) and value(index) == lanes:
            if tokens[index - 1].text == "define" or following.text == "=":
                warn(f"`{token.text}`", token)
        elif not is_device(token.start):
            continue
        elif token.text in telling and value(index + 1) == telling[token.text]:
            row = tokens.text[tokens.text.rfind("\n", 0, token.start) + 1 : following.end]
            is_about_threads = token.text != "<" or re.search(r"(?i)\bif\b.*(\btid|threadIdx|lane|\b[ti]\b)", row)
            if is_about_threads and tokens[index + 2].text != ">" and (has_warps or _WARP_WORD.search(row)):
                warn(f"`{token.text} {tokens.spelled(operand(index + 1))}`", following)
        elif token.text == "for" and following.text == "(" and _shuffles_whole_warp(tokens, index, survey):
            for at in range(index, tokens.closer(index + 1)):
                halved = value(at + 1) == lanes and tokens[at + 2].text in ("/", ">>")
                is_start = tokens[at].text == "=" and (value(at + 1) == lanes // 2 or halved)
                if is_start or (tokens[at].text, value(at + 1)) in (("<=", lanes // 2), ("<", lanes)):
                    warn(f"a loop of shuffles {'from' if is_start else 'to'} {lanes // 2}", tokens[at + 1])
        elif following.text == "(" and _is_whole_shuffle(tokens, index, survey):
            last = tokens.arguments(index + 1)[-1]
            if (distance := survey.value(last)) in (lanes // 2, lanes - 1):
                warn(f"a shuffle by {distance}", last[0])


def warn_of_ballots(draft: Draft) -> None:
    """A ballot has 32 bits in CUDA and 64 in HIP. Each use gets a warning, unless that is known to make no odds."""
    tokens = draft.tokens
    for index, token in enumerate(tokens):
        if not (BALLOT.fullmatch(token.text) and tokens[index + 1].text == "("):
            continue
        if _takes_any_width(tokens, index, tokens.closer(index + 1)):
            continue
        sign, receiver = tokens[index - 1].text, _root(tokens, index - 2)
        if sign == "=":
            is_cut = any(words & _NARROW and not words & _WIDE for words in declared_types(tokens, receiver))
        else:
            is_cut = (sign == "(" and receiver in ("__popc", "__ffs", "__clz", "__brev")) or (
                sign == ")" and receiver in _NARROW
            )
        what = "is kept in 32 bits, which loses lanes 32 to 63 of a wide warp"
        what = what if is_cut else "has 64 bits in HIP, even on 32 lanes, which may change what is worked out from it"
        help = (
            "keep it in `unsigned long long`, count with `__popcll` and `__ffsll`, and compare it with `__activemask()`"
        )
        draft.warn("ballot-width", f"the result of `{token.text}` {what}", token.start, help)


def _takes_any_width(tokens: Tokens, first: int, last: int, seen: frozenset[str] = frozenset()) -> bool:
    """Whether the value in these tokens is only tested against zero, counted, or used as a mask."""
    before, after, outer = tokens[first - 1].text, tokens[last + 1].text, tokens[first - 2]
    if before == "(" and after in (",", ")") and (outer.text in _TAKE_ANY_WIDTH or TAKES_MASK.fullmatch(outer.text)):
        return True
    if (before, after) == ("(", ")") and outer.kind != "name":
        return _takes_any_width(tokens, first - 1, last + 1, seen)
    is_tested = after in ("?", "&&", "||") or (after in ("==", "!=") and tokens[last + 2].text == "0")
    if before == "!" or (before in _STARTS and is_tested) or (before in ("&&", "||") and after in (")", ";")):
        return True
    if before != "=" or after not in (";", ","):
        return before in (";", "{", "}") and after == ";"
    name = _root(tokens, first - 2)
    if not is_wide(tokens, name):
        return False
    if name in seen or not any("auto" in words for words in declared_types(tokens, name)):
        return True
    uses = (index for index in tokens.places[name] if tokens[index + 1].text != "=")
    return all(_takes_any_width(tokens, index, index, seen | {name}) for index in uses)


def warn_of_lockstep(draft: Draft, is_device: Callable[[int], bool], elsewhere: str) -> None:
    tokens = draft.tokens
    if "__shared__" in tokens.places:
        for index in tokens.places.get("volatile", ()):
            if is_device(tokens[index].start) and tokens[index - 1].text not in ("asm", "__asm__"):
                message = f"if this `volatile` stands in for a barrier, it counts on lockstep: {elsewhere}"
                help = "put `__syncwarp()` between the reads and the writes, or use shuffles"
                draft.warn("lockstep", message, tokens[index].start, help)


def _definitions(tokens: Tokens) -> Iterator[tuple[str, Sequence[Token]]]:
    """Those of macros, constants and enumerators."""
    for name, macros in tokens.macros.items():
        if len({tokens.spelled(macro.body) for macro in macros}) == 1 and macros[0].parameters is None:
            yield name, macros[0].body
    for start in (index for word in ("const", "constexpr", "enum") for index in tokens.places.get(word, ())):
        index = start
        while tokens[index + 1].kind == "name" or tokens[index + 1].text == "{":
            index += 1
        while tokens[index + 1].text == "=":
            end = next(at for at in itertools.count(index) if tokens[at].text in (",", ";", "}", ""))
            yield tokens[index].text, tokens.items[index + 2 : end]
            index = end + (tokens[end].text == ",")


def _evaluated(node: ast.expr) -> int:
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return node.value
    if not isinstance(node, ast.BinOp) or (right := _evaluated(node.right)) > _LARGEST_OPERAND:
        raise ValueError
    return _OPERATORS[type(node.op)](_evaluated(node.left), right)


def _has_width(tokens: Tokens, shuffle: int) -> bool:
    arguments = tokens.arguments(shuffle + 1)
    is_given = len(arguments) > 2 + tokens[shuffle].text.endswith("_sync")
    return is_given and [token.text for token in arguments[-1]] != ["warpSize"]


def _is_whole_shuffle(tokens: Tokens, index: int, survey: Survey) -> bool:
    name = tokens[index].text
    return name in survey.shuffles or (bool(SHUFFLE.fullmatch(name)) and not _has_width(tokens, index))


def _shuffles_whole_warp(tokens: Tokens, loop: int, survey: Survey) -> bool:
    body = range(tokens.closer(loop + 1), tokens.statement_end(tokens.closer(loop + 1) + 1))
    return any(
        tokens[at].text in survey.shuffles or ("shfl" in tokens[at].text.lower() and not _has_width(tokens, at))
        for at in body
        if tokens[at + 1].text == "(" and tokens[at - 1].text != "."  # A tile's shuffles have its width.
    )


def _root(tokens: Tokens, index: int) -> str:
    """The array whose element ends at `index`, or the token there."""
    while tokens[index].text == "]":
        index = tokens.opener(index) - 1
    return tokens[index].text
