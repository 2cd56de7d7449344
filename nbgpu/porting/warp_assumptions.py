"""Finds code that counts on the width of a warp, or on its lanes running in lockstep."""

from __future__ import annotations

import re
from collections.abc import Callable

from nbgpu.frontends.cxx.lexer import Token, Tokens
from nbgpu.porting.draft import Draft

SHUFFLE = re.compile(r"__shfl(_up|_down|_xor)?(_sync)?")
BALLOT = re.compile(r"__ballot(_sync)?|__activemask|__match_(any|all)(_sync)?")
WARP_OPERATION = re.compile(rf"{SHUFFLE.pattern}|{BALLOT.pattern}|__(any|all|uni|reduce_\w+)_sync|__(any|all|syncwarp)")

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


def warn_of_width(draft: Draft, lanes: int, is_device: Callable[[int], bool], elsewhere: str) -> None:
    """`lanes` is the width that the source may count on, and `elsewhere` says what the target has."""
    tokens = draft.tokens
    has_warps = any(WARP_OPERATION.fullmatch(word) or word in ("volatile", "warpSize") for word in tokens.places)
    constants = _constants(tokens)

    def value(index: int) -> int | None:
        return constants.get(tokens[index].text, number(tokens[index]))

    def warn(what: str, token: Token) -> None:
        help = "use `warpSize`, or give each shuffle its width as the last argument"
        draft.warn("warp-size", f"{what} counts on {lanes} lanes, and {elsewhere}", token.start, help)

    telling = {"%": lanes, "/": lanes, "&": lanes - 1, ">>": lanes.bit_length() - 1, "<": lanes}
    for index, token in enumerate(tokens):
        following = tokens[index + 1]
        if constants.get(token.text) == lanes and _WARP_WORD.search(token.text) and has_warps:
            if tokens[index - 1].text == "define" or following.text == "=":
                warn(f"`{token.text}`", token)
        elif not is_device(token.start):
            continue
        elif token.text in telling and value(index + 1) == telling[token.text]:
            row = tokens.text[tokens.text.rfind("\n", 0, token.start) + 1 : following.end]
            is_about_threads = token.text != "<" or re.search(r"(?i)\bif\b.*(\btid|threadIdx|lane|\b[ti]\b)", row)
            if is_about_threads and tokens[index + 2].text != ">" and (has_warps or _WARP_WORD.search(row)):
                warn(f"`{token.text} {following.text}`", following)
        elif token.text == "for" and following.text == "(" and _shuffles_whole_warp(tokens, index):
            for at in range(index, tokens.closer(index + 1)):
                halved = value(at + 1) == lanes and tokens[at + 2].text in ("/", ">>")
                starts = tokens[at].text in ("=", "<=") and (value(at + 1) == lanes // 2 or halved)
                if starts:
                    warn(
                        f"a loop of shuffles {'from' if tokens[at].text == '=' else 'to'} {lanes // 2}", tokens[at + 1]
                    )
        elif SHUFFLE.fullmatch(token.text) and following.text == "(" and not _has_width(tokens, index):
            last = tokens.arguments(index + 1)[-1]
            if len(last) == 1 and number(last[0]) in (lanes // 2, lanes - 1):
                warn(f"a shuffle by {last[0].text}", last[0])


def warn_of_narrow_ballots(draft: Draft) -> None:
    tokens = draft.tokens
    for index, token in enumerate(tokens):
        if not (BALLOT.fullmatch(token.text) and tokens[index + 1].text == "("):
            continue
        sign, receiver = tokens[index - 1].text, _root(tokens, index - 2)
        if sign == "=":
            is_cut = any(words & _NARROW and not words & _WIDE for words in declared_types(tokens, receiver))
        else:
            is_cut = (sign == "(" and receiver in ("__popc", "__ffs", "__clz", "__brev")) or (
                sign == ")" and receiver in _NARROW
            )
        if is_cut:
            message = f"the result of `{token.text}` is kept in 32 bits, which loses lanes 32 to 63 of a wide warp"
            help = "keep it in `unsigned long long`, and count with `__popcll` and `__ffsll`"
            draft.warn("ballot-width", message, token.start, help)


def warn_of_lockstep(draft: Draft, is_device: Callable[[int], bool], elsewhere: str) -> None:
    tokens = draft.tokens
    if "__shared__" in tokens.places:
        for index in tokens.places.get("volatile", ()):
            if is_device(tokens[index].start) and tokens[index - 1].text not in ("asm", "__asm__"):
                message = f"if this `volatile` stands in for a barrier, it counts on lockstep: {elsewhere}"
                help = "put `__syncwarp()` between the reads and the writes, or use shuffles"
                draft.warn("lockstep", message, tokens[index].start, help)


def _constants(tokens: Tokens) -> dict[str, int | None]:
    """Macros and constants that are a plain number."""
    found = {}
    for name, macros in tokens.macros.items():
        body = [token for token in macros[-1].body if token.text not in "()"]
        if len(body) == 1 and len(macros) == 1:
            found[name] = number(body[0])
    for index in (*tokens.places.get("const", ()), *tokens.places.get("constexpr", ())):
        while tokens[index + 1].kind == "name":
            index += 1
        if tokens[index + 1].text == "=" and tokens[index + 3].text == ";":
            found[tokens[index].text] = number(tokens[index + 2])
    return found


def _has_width(tokens: Tokens, shuffle: int) -> bool:
    arguments = tokens.arguments(shuffle + 1)
    is_given = len(arguments) > 2 + tokens[shuffle].text.endswith("_sync")
    return is_given and [token.text for token in arguments[-1]] != ["warpSize"]


def _shuffles_whole_warp(tokens: Tokens, loop: int) -> bool:
    body = range(tokens.closer(loop + 1), tokens.statement_end(tokens.closer(loop + 1) + 1))
    return any(
        "shfl" in tokens[at].text.lower() and tokens[at + 1].text == "(" and not _has_width(tokens, at)
        for at in body
        if tokens[at - 1].text != "."  # A tile's shuffles have its width.
    )


def _root(tokens: Tokens, index: int) -> str:
    """The array whose element ends at `index`, or the token there."""
    while tokens[index].text == "]":
        index = tokens.opener(index) - 1
    return tokens[index].text
