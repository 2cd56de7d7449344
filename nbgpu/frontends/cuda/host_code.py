"""Sets aside host functions that do not compile, so that the kernels beside them still do.

Host code is not run, and often calls parts of a vendor's API that we do not declare.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Sequence

from nbgpu.diagnostics import Diagnostic
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit

MARKER = "__nbgpu_host"
"""A host function, called in place of each body: if a macro hid that the body was the device's, clang objects."""

_DEVICE = re.compile(r"\b(__global__|__device__|constexpr)\b")
_FUNCTION_HEAD = re.compile(r"\)\s*(const|noexcept|try|\s)*$")
_SCOPE_HEAD = re.compile(r"\b(namespace|extern|struct|class)\b[^()=]*$")


def set_aside(unit: Unit, errors: Sequence[Diagnostic]) -> Unit | None:
    """`unit` without the bodies of the host functions that have errors; None if there are none."""

    def mend(source: Source) -> Source:
        lines = {error.line - source.first_line for error in errors if error.line and error.file == source.name}
        text = source.text
        for head, start, end in reversed(list(functions(source.code)) if lines else ()):
            top, first = (text.count("\n", 0, offset) for offset in (head, start))
            breaks = text.count("\n", start, end)
            if not any(top <= line <= first + breaks for line in lines):
                continue
            if start < end and MARKER not in text[start:end]:
                text = text[:start] + f"{MARKER}();" + "\n" * breaks + text[end:]
            elif "#" not in source.code[head:start]:  # The error is in its signature.
                text = text[:head] + re.sub(r"[^\n]", " ", text[head : end + 1]) + text[end + 1 :]
        return source if text == source.text else dataclasses.replace(source, original=text)

    mended = unit._replace(
        source=mend(unit.source), headers={path: mend(header) for path, header in unit.headers.items()}
    )
    return None if mended == unit else mended


def is_missed(error: Diagnostic, original: Unit, mended: Unit) -> bool:
    """Whether the error says that device code needs what was set aside."""
    name = re.search(r"undeclared identifier '(\w+)'", error.message)
    source = next((s for s in (mended.source, *mended.headers.values()) if s.name == error.file), mended.source)
    if name is None or not error.line or _count(name[1], original) == _count(name[1], mended):
        return MARKER in error.message
    line = error.line - source.first_line
    rows = (
        range(source.code.count("\n", 0, head), source.code.count("\n", 0, end) + 1)
        for head, _, end in functions(source.code)
    )
    return not any(line in part for part in rows)


def _count(name: str, unit: Unit) -> int:
    return sum(source.code.count(name) for source in (unit.source, *unit.headers.values()))


def warning(error: Diagnostic) -> Diagnostic:
    message = f"host code was left out, as it does not compile here: {error.message}"
    return Diagnostic(
        message, error.span, "warning", "only kernels are run, so this does not affect them", code="host-code-left-out"
    )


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
