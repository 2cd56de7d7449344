"""What a source asks of its architecture: the `__NBGPU_NEEDS` marks that its kernels reach."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator

from nbgpu.diagnostics import Span
from nbgpu.frontends.debuginfo import unescape
from nbgpu.frontends.protocol import Need, Translation

_NAME = r'@(?:"[^"]+"|[\w.$]+)'
FUNCTION = re.compile(rf"^define ([^@\n]*)({_NAME})(\(.*) \{{\n((?:.*\n)*?)\}}$", re.MULTILINE)
_VARIABLE = re.compile(rf"^({_NAME}) = (.*)", re.MULTILINE)
_MARKER = "@__nbgpu_needs"
_MARK = re.compile(rf"^ +(?:tail )?call void {_MARKER}\(i32 \D*(\d+), [^@\n]*({_NAME}).*\n", re.MULTILINE)


def gather(translation: Translation) -> Translation:
    """With the marks that its kernels reach as `needs`, and none left in the IR."""
    if _MARKER not in translation.ir and _MARKER not in translation.library:
        return translation
    needs = list(dict.fromkeys(_reached(translation)))
    ir, library = _MARK.sub("", translation.ir), _MARK.sub("", translation.library)
    return dataclasses.replace(translation, ir=ir, library=library, needs=needs)


def _reached(translation: Translation) -> Iterator[Need]:
    """Each at the last line of the user's on the way to it. The two modules have private names in common."""
    texts = translation.ir, translation.library
    bodies: dict[tuple[int, str], str] = {}
    pending: list[tuple[tuple[int, str], Span | None]] = []
    for part, text in enumerate(texts):
        bodies.update(((part, name), definition) for name, definition in _VARIABLE.findall(text))
        for prefix, name, _, body in FUNCTION.findall(text):
            bodies[part, name] = body
            pending += [((part, name), None)] * ("ptx_kernel" in prefix)
    seen = {key for key, _ in pending}
    for (part, name), outer in pending:
        for row in (row for row in bodies[part, name].splitlines(keepends=True) if "@" in row):
            place = re.search(r"!dbg (!\d+)", row) if part == 0 else None
            span = (translation.debug.span(place[1]) if place else None) or outer
            if mark := _MARK.match(row):
                what = re.search(r'c"(.*)\\00"', bodies[part, mark[2]])
                yield Need(int(mark[1]), unescape(what[1]) if what else "this", span)
                continue
            for used in re.findall(_NAME, row):
                key = (part, used) if (part, used) in bodies else (1 - part, used)
                if key in bodies and key not in seen:
                    seen.add(key)
                    pending.append((key, span))
