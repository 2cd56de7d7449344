"""What a source's own tests of the architecture leave out, such as a body under `#if __CUDA_ARCH__ >= 800`."""

from __future__ import annotations

import enum
import re
from typing import NamedTuple

from nbgpu.diagnostics import Span
from nbgpu.frontends import languages
from nbgpu.frontends.cuda.needs import FUNCTION
from nbgpu.frontends.debuginfo import DebugInfo
from nbgpu.frontends.protocol import Translation
from nbgpu.frontends.unit import Unit

_COMPLAINS = re.compile(r"@\w*(assert|trap|abort|printf)")
_HARMLESS = re.compile(r"@(llvm\.(?!mem)|__nbgpu_(barrier|masked|converged|needs|tell)\b)")
_CONDITIONAL = re.compile(r"^\s*#\s*if|__CUDA_ARCH__", re.MULTILINE)
_LOCAL = r"%[\w.]+"


class Effect(enum.IntEnum):
    ABSENT = 0
    NONE = 1
    COMPLAINT = 2
    """It only prints, or fails."""
    WORK = 3


class Hollow(NamedTuple):
    effect: Effect
    span: Span | None = None
    """If it has a condition of its own, which is then the likely cause."""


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


def hollow_functions(unit: Unit, translation: Translation) -> dict[str, Hollow]:
    """The kernels that are not there or do no work, and the functions that a condition in them has left so."""
    debug = translation.debug
    found: dict[str, Hollow] = {}
    declared = [*(kernel.name for kernel in translation.kernels), *(kernel.name for kernel in translation.templates)]
    for source in () if unit.instance else (unit.source, *unit.headers.values()):
        absent = set(languages.kernel_names(source.code)) - set(re.findall(r"\w+", " ".join(declared)))
        found |= dict.fromkeys(absent, Hollow(Effect.ABSENT))
    functions = FUNCTION.findall(translation.ir)
    effects = _Effects({symbol: body for _, symbol, _, body in functions})
    for prefix, symbol, header, body in functions:
        place = re.search(r"!dbg (!\d+)", header)
        span = debug.span(place[1]) if place else None
        if not (place and span) or (effect := effects.of(symbol)) == Effect.WORK:
            continue
        is_guarded = _has_conditional(unit, span, body, debug)
        gives_nothing = prefix.endswith("void ") or effect == Effect.COMPLAINT
        if "ptx_kernel" in prefix or (is_guarded and gives_nothing and translation.ir.count(f"{symbol}(") > 1):
            found[debug.qualified_name(place[1])] = Hollow(effect, span if is_guarded else None)
    return found


def does_more(newer: dict[str, Hollow], older: dict[str, Hollow]) -> bool:
    return any(name not in newer or newer[name].effect > old.effect for name, old in older.items())


class _Effects:
    """What each function does beyond its own variables, with all that it calls. In doubt, that is work."""

    def __init__(self, bodies: dict[str, str]) -> None:
        self._bodies = bodies
        self._known: dict[str, Effect] = {}

    def of(self, symbol: str) -> Effect:
        if symbol not in self._known:
            self._known[symbol] = Effect.WORK  # For a call of itself.
            if _COMPLAINS.match(symbol):
                self._known[symbol] = Effect.COMPLAINT
            elif _HARMLESS.match(symbol):
                self._known[symbol] = Effect.NONE
            elif symbol in self._bodies:
                self._known[symbol] = self._of_body(self._bodies[symbol])
        return self._known[symbol]

    def _of_body(self, body: str) -> Effect:
        own = set(re.findall(rf"({_LOCAL}) = alloca", body))
        for part, whole in re.findall(rf"({_LOCAL}) = getelementptr .*?, ptr ({_LOCAL}),", body):
            own |= {part} if whole in own else set()
        written = re.findall(r"(?m)^  store .*, ptr ([^,]+), align", body)
        written += re.findall(r"@llvm\.mem\w+[\w.]*\([^,%@]*([^,]+)", body)
        if not own.issuperset(written) or re.search(r"= (atomicrmw|cmpxchg) ", body):
            return Effect.WORK
        callees = re.findall(r"(?m)^  (?:\S+ = )?(?:tail )?call [^@\n]*(@[\w.$]+)?", body)
        return max((self.of(callee) for callee in callees if not callee.startswith("@llvm.mem")), default=Effect.NONE)


def _has_conditional(unit: Unit, span: Span, body: str, debug: DebugInfo) -> bool:
    spans = filter(None, map(debug.span, re.findall(r"!dbg (!\d+)", body)))
    last = max((other.line for other in spans if other.file == span.file), default=span.line)
    source = next((header for header in unit.headers.values() if header.name == span.file), unit.source)
    rows = source.code.split("\n")[span.line - source.first_line : last - source.first_line + 1]
    return _CONDITIONAL.search("\n".join(rows)) is not None
