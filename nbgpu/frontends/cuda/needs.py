"""What a source asks of its architecture: the `__NBGPU_NEEDS` marks that its kernels reach, and its own `#if`s."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator

from nbgpu.diagnostics import Span
from nbgpu.frontends import languages
from nbgpu.frontends.debuginfo import DebugInfo, unescape
from nbgpu.frontends.protocol import Need, Translation
from nbgpu.frontends.unit import Unit

_NAME = r'@(?:"[^"]+"|[\w.$]+)'
_FUNCTION = re.compile(rf"^define ([^@\n]*)({_NAME})(\(.*) \{{\n((?:.*\n)*?)\}}$", re.MULTILINE)
_VARIABLE = re.compile(rf"^({_NAME}) = (.*)", re.MULTILINE)
_MARKER = "@__nbgpu_needs"
_MARK = re.compile(rf"^ +(?:tail )?call void {_MARKER}\(i32 \D*(\d+), [^@\n]*({_NAME}).*\n", re.MULTILINE)
_GIVES_UP = re.compile(r"assert|trap|abort")
_CONDITIONAL = re.compile(r"^\s*#\s*if|__CUDA_ARCH__", re.MULTILINE)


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
        for prefix, name, _, body in _FUNCTION.findall(text):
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


def thresholds(unit: Unit) -> list[int]:
    """The levels from which the source's tests of `__CUDA_ARCH__` may come out otherwise, lowest first."""
    if not unit.mentions(r"\b__CUDA_ARCH__\s*\)*\s*[<>=]|[<>=]\s*\(*\s*__CUDA_ARCH__\b"):
        return []
    code = "\n".join(source.code for source in (unit.source, *unit.headers.values()))
    numbers = dict(re.findall(r"(?m)^\s*(\w+)\s+\(?(\d+)\)?\s*$", "\n".join(unit.macro_definitions())))
    tests = re.findall(r"\b__CUDA_ARCH__[\s)]*([<>=]=?)[\s(]*(\w+)", code)
    mirrored = str.maketrans("<>", "><")
    reversed_tests = re.findall(r"\b(\w+)[\s)]*([<>=]=?)[\s(]*__CUDA_ARCH__\b", code)
    tests += [(operator.translate(mirrored), bound) for bound, operator in reversed_tests]
    bounds = ((operator, numbers.get(bound, bound)) for operator, bound in tests)
    return sorted({(int(bound) + 9 + (op in (">", "<="))) // 10 for op, bound in bounds if bound.isdecimal()})


def hollow_functions(unit: Unit, translation: Translation) -> dict[str, Span | None]:
    """The kernels and the called functions that an `#if` may have taken away, or left with nothing to do."""
    declared = " ".join(kernel.name for kernel in translation.kernels)
    declared += " " + " ".join(template.name for template in translation.templates)
    found: dict[str, Span | None] = {}
    for source in () if unit.instance or unit.keeps_instances else (unit.source, *unit.headers.values()):
        found |= dict.fromkeys(set(languages.kernel_names(source.code)) - set(re.findall(r"\w+", declared)))
    for prefix, symbol, header, body in _FUNCTION.findall(translation.ir):
        place = re.search(r"!dbg (!\d+)", header)
        span = translation.debug.span(place[1]) if place else None
        if not (place and span and _does_nothing(prefix, body)):
            continue
        is_used = "ptx_kernel" in prefix or translation.ir.count(f"{symbol}(") > 1
        if is_used and _has_conditional(unit, span, body, translation.debug):
            found[translation.debug.qualified_name(place[1])] = span
    return found


def _does_nothing(prefix: str, body: str) -> bool:
    """It changes only its own variables, and gives no result or else gives up."""
    own = set(re.findall(r"(%[\w.]+) = alloca", body))
    callees = re.findall(r"\bcall [^@\n]*(@[\w.$]+)?", body)
    stores = re.findall(r"(?m)^  store .*, ptr ([^,]+), align", body)
    is_idle = own.issuperset(stores) and not re.search(r"= (atomicrmw|cmpxchg) ", body)
    gives_up = any(map(_GIVES_UP.search, callees))
    only_complains = all(_GIVES_UP.search(callee) or "printf" in callee for callee in callees)
    return is_idle and only_complains and (gives_up or prefix.endswith("void "))


def _has_conditional(unit: Unit, span: Span, body: str, debug: DebugInfo) -> bool:
    spans = filter(None, map(debug.span, re.findall(r"!dbg (!\d+)", body)))
    last = max((other.line for other in spans if other.file == span.file), default=span.line)
    source = next((header for header in unit.headers.values() if header.name == span.file), unit.source)
    rows = source.code.split("\n")[span.line - source.first_line : last - source.first_line + 1]
    return _CONDITIONAL.search("\n".join(rows)) is not None
