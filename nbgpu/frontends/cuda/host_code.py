"""Finds the functions of a source that are the host's."""

from __future__ import annotations

import re
from collections.abc import Iterator

_DEVICE = re.compile(r"\b(__global__|__device__|constexpr)\b")
_FUNCTION_HEAD = re.compile(r"\)\s*(const|noexcept|try|\s)*$")
_SCOPE_HEAD = re.compile(r"\b(namespace|extern|struct|class)\b[^()=]*$")


def functions(code: str) -> Iterator[tuple[int, int, int]]:
    """Those that are not marked for the device: where each starts, and what lies between its braces.

    For a declaration with no body, both of those are at its semicolon.
    """
    code = re.sub(r"(?m)^[ \t]*#(?:.*\\\n)*.*", lambda match: " " * len(match[0]), code)
    depth = head_start = body_start = 0
    is_host = False
    for match in re.finditer(r"[{};]", code):
        if match[0] != "}" and depth == 0:
            head = code[head_start : match.start()]
            is_host = bool(_FUNCTION_HEAD.search(head)) and not _DEVICE.search(head)
            head_start += len(head) - len(head.lstrip())
            if match[0] == "{":
                depth, body_start = 0 if _SCOPE_HEAD.search(head) else 1, match.end()
            elif (
                is_host
                and re.match(r"\s*[\w:]+[^=(]*[\s*&]\w+\s*\(", head)
                and not re.search(r"\b(const|typedef|static_assert)\b", head.partition("(")[0])
            ):
                yield head_start, match.start(), match.start()
        elif depth and match[0] != ";":
            depth += 1 if match[0] == "{" else -1
            if depth == 0 and is_host:
                yield head_start, body_start, match.start()
        if depth == 0:
            head_start = match.end()
