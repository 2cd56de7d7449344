"""Respells what nvcc accepts, with GNU's compiler and library behind it, and clang with LLVM's does not."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterator

from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit

DEFAULT_DEVICE = "-D__NBGPU_DEFAULT_DEVICE"
"""Among the flags of a source for NVRTC, whose functions need no `__device__`."""

_ERROR = re.compile(r"(?m)^.*: error: (.*\n(?:(?!.*\berror: ).*\n)*)")
_PLACE = re.compile(r"(?m)^(.+?):(\d+):(\d+):\S* (?:error:|note: expanded from macro)")
_HOST_FUNCTION = re.compile(r"(?m)^(.+?):(\d+):(\d+):\S* note: (?:candidate .* call to __host__ |'.*' declared here)")
_LONE_PERCENT = re.compile(r"%%|%(?=[A-Za-z_])")


def _unconstructed(declaration: re.Match[str]) -> str:
    """nvcc runs no constructor for shared memory. The bytes keep the variable's name and shape, for messages."""
    rows = []
    for name, bounds in re.findall(r"(\w+)((?:\s*\[[^\]]*\])*)", declaration[2]):
        own = f"struct alignas({declaration[1]}) raw {{ char bytes[sizeof({declaration[1]})]; }};"
        made = f"{own} __shared__ raw {name}{bounds}; return ({declaration[1]} (*){bounds})&{name};"
        rows.append(f"auto& {name} = *[] {{ {made.replace('(*))', '*)')} }}();")
    return " ".join(rows)


# An error with its notes; the code around its place, with NAME for the one in the error; and what that code becomes.
_MENDS: tuple[tuple[str, str, str | Callable[[re.Match[str]], str]], ...] = (
    # LLVM's headers include more of each other, so `using namespace std` brings in `count` and its like.
    (r"reference to '(\w+)' is ambiguous\n(?=(?s:.*) is '\1'\n)(?=(?s:.*) is 'std::)", r"(?<![\w:])NAME\b", r"::\g<0>"),
    (
        r"variable-sized object may not be initialized",
        r"(\w+)((?:\s*\[[^;=]*\])+)\s*=?[\s{]*\{\s*(?:0\.?0?f?|false|NULL)?[\s}]*\}\s*;",
        r"\1\2; __builtin_memset((void *)\1, 0, sizeof \1);",
    ),
    (
        r"initialization is not supported for __shared__",
        r"\b__shared__\s+([\w:<>, ]+?)\s+(\w+(?:\s*\[[^;=]*\])*(?:\s*,[^;=(){}]*)?);",
        _unconstructed,
    ),
    # nvcc needs no second percent sign in a register's name, as in `%laneid`.
    (r"invalid % escape in inline assembly", r'"(?:\\.|[^"\\])*"', lambda text: _LONE_PERCENT.sub("%%", text[0])),
    (r"a type specifier is required|no template named 'main'", r"^\s*main\s*\(", r"int \g<0>"),
)


def mend(unit: Unit, log: str, find: Callable[[str], Source | None]) -> Unit | None:
    """`unit` with those errors of clang's `log` mended; None if there are none."""
    edits = list(_edits(log, find, unit.language))
    edits += _device_marks(log, find) if DEFAULT_DEVICE in unit.options.flags else []

    def mended(source: Source) -> Source:
        rows = source.text.split("\n")
        for index, start, end, text in sorted({edit[1:] for edit in edits if edit[0] is source}, reverse=True):
            rows[index] = rows[index][:start] + text + rows[index][end:]
        text = "\n".join(rows)
        return source if text == source.text else dataclasses.replace(source, original=text)

    headers = {path: mended(header) for path, header in unit.headers.items()}
    result = unit._replace(source=mended(unit.source), headers=headers)
    return None if result == unit else result


def _edits(
    log: str, find: Callable[[str], Source | None], language: str
) -> Iterator[tuple[Source, int, int, int, str]]:
    """Each is a file, the index of a line, a stretch of it, and the new text. It may lie in a macro's definition."""
    for error in _ERROR.finditer(log):
        for pattern, code, replacement in _MENDS:
            is_refused = language == "hip" and replacement is _unconstructed  # hipcc is clang.
            known = None if is_refused else re.match(pattern, error[1])
            for file, line, column in _PLACE.findall(error[0]):
                if known and (source := find(file)):
                    span = source.span(int(line), int(column))
                    for match in re.finditer(code.replace("NAME", "".join(known.groups())), span.text):
                        if match.start() < span.column <= match.end():
                            text = replacement(match) if callable(replacement) else match.expand(replacement)
                            yield source, span.line - source.first_line, *match.span(), text


def _device_marks(log: str, find: Callable[[str], Source | None]) -> Iterator[tuple[Source, int, int, int, str]]:
    for error in (error[0] for error in _ERROR.finditer(log) if "__host__ " in error[0]):
        for file, line, column in _HOST_FUNCTION.findall(error):
            if source := find(file):
                span = source.span(int(line), int(column))
                if "__device__" not in span.text[: span.column].rpartition("}")[2]:
                    yield source, span.line - source.first_line, span.column - 1, span.column - 1, "__device__ "
