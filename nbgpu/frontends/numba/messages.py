"""Turns Numba's long errors into one sentence at the user's line."""

from __future__ import annotations

import os
import re
import traceback

from nbgpu.diagnostics import Diagnostic, plural
from nbgpu.errors import CompileError
from nbgpu.frontends.numba.instance import Instance
from nbgpu.frontends.numba.script import Places, how_to_define

_PLACE = re.compile(r'File "([^"]+)", line (\d+)')
_OURS = re.compile(r"<<(.*?)\|\|(.*?)>>", re.DOTALL)
_COLUMN_BITS, _LINE_BITS = 12, 24
_KNOWN = {
    r"reflected list": ("a kernel cannot use a list", "make it a tuple or a NumPy array"),
    r"NRT (is )?(required|not enabled)|_allocate|build_list|>>> (zeros|ones|empty|full|array|arange)(_like)?\(": (
        "a kernel cannot make a new array, list or string",
        "work on one element at a time; for scratch space use `cuda.local.array`, or pass an array; "
        'to print, write `print("i is", i)`',
    ),
    r"Only accept returning of array": (
        "in a kernel, a function can return only an array that it was given",
        "index the array directly, or make the view in the caller",
    ),
    r"try_status|opcode \((IMPORT|BEFORE_WITH|SETUP_WITH)|context.manager": (
        "a kernel cannot use `try`, `with` or `import`",
        "move it out of the kernel",
    ),
}
_NOT_ON_CPU = {
    "cuda.libdevice.": "use the function of `math` that does the same",
    "numpy.random.": "use `numba.cuda.random`, or pass in an array of random numbers",
    "cuda.fp16.": "use the operators and `math`, which take float16",
    **dict.fromkeys(("cuda.bf16.", "cuda.fp8."), "use float16 or float32"),
}


def refusal(message: str, help: str = "") -> str:
    """Text for an error of Numba's, which can be found again inside all that Numba adds to it."""
    return f"<<{message}||{help}>>"


def pack_place(line: int, start: int, end: int) -> int:
    """Numba's locations have only a line, so the columns travel in its upper bits."""
    fits = end < 1 << _COLUMN_BITS
    return line | (start << _LINE_BITS | end << _LINE_BITS + _COLUMN_BITS) * fits


def unpack_place(number: int) -> tuple[int, int, int]:
    start = number >> _LINE_BITS & (1 << _COLUMN_BITS) - 1
    return number & (1 << _LINE_BITS) - 1, start, number >> _LINE_BITS + _COLUMN_BITS


def is_library(file: str) -> bool:
    """Whether code in `file` is Numba's or ours. What goes wrong there is shown at the line that called it."""
    import numba

    if file.startswith("<"):
        return file == "<string>"
    homes = (os.path.dirname(module_file) + os.sep for module_file in (numba.__file__, __file__))
    return os.path.abspath(file).startswith(tuple(homes)) or os.path.join("numba_cuda", "numba", "") in file


def explain(error: Exception, instance: Instance, places: Places) -> CompileError:
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    found = [(file, int(line)) for file, line in _PLACE.findall(text)]
    found += _places_in_frames(error)
    # Some errors name a place only in their text.
    found += [(file, int(line)) for file, line in re.findall(r"Raised from (.*) \((\d+)\)", text)]
    spans = [places.span(file, *unpack_place(line)) for file, line in found if not is_library(file)]
    by_line = {(span.file, span.line): span for span in reversed(spans) if span}
    span = next(filter(None, spans), instance.span)
    message, help = _reword(text) if text else (type(error).__name__, "")
    callers = [f"called from {other}" for other in reversed(by_line.values()) if span and str(other) != str(span)]
    callers = callers if "resolving callee type" in text else []
    return CompileError(Diagnostic(message, span, help=help, notes=(*callers, f"in `{instance}`")))


def _places_in_frames(error: Exception) -> list[tuple[str, int]]:
    """An error of a class that Numba does not expect gets no place. What it was working on has one."""
    subjects: list[object] = []
    for frame, _ in traceback.walk_tb(error.__traceback__):
        subjects += [frame.f_locals.get(name) for name in ("constraint", "inst", "stmt", "expr")]
    found = [getattr(subject, "loc", None) for subject in (error, *reversed(subjects))]
    return [(place.filename, place.line) for place in found if place is not None and getattr(place, "line", None)]


def _reword(text: str) -> tuple[str, str]:
    if ours := _OURS.search(text):
        return _plain(" ".join(ours[1].split())), " ".join(ours[2].split())
    if match := re.search(r"name '(\w+)' is not defined", text):
        return f"`{match[1]}` is not defined", how_to_define(match[1])
    if match := re.search(r"Untyped global name '(\w+)':.*?(?:<class '([\w.]+)'>|$)", text, re.MULTILINE):
        if match[2] == "function":
            return f"a kernel cannot call the plain function `{match[1]}`", "put `@cuda.jit(device=True)` above it"
        return (
            f"a kernel cannot use `{match[1]}`" + (f", which is a {match[2].split('.')[-1]}" if match[2] else ""),
            "from outside, it can read numbers, tuples and NumPy arrays; pass a device array as an argument",
        )
    for pattern, words in _KNOWN.items():
        if re.search(pattern, text):
            return words
    if match := re.search(r"Cannot bind .* to signature '(.*)' due to \"TypeError: (.*)\"", text):
        return f"the function takes {match[1]}: {match[2]}", ""
    if match := re.search(r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'", text):
        return _unknown(match[2], match[1])
    if match := re.search(r"module '([\w.]+)' has no attribute '(\w+)'", text):
        return _unknown(match[1], match[2])
    if match := re.search(r">>> (\w+)\((.*)\)\s*\n", text):
        return _no_match(match[1], _plain(match[2]))
    if match := re.search(r"Cannot unify (.*) and (.*) for '([^'.$]+)", text):
        return (
            f"`{match[3]}` is given both {_plain(match[1])} and {_plain(match[2])}",
            "a variable has one type in a kernel: use two variables",
        )
    rows = [row.strip() for row in text.split("\n") if row.strip() and not row.startswith("Failed in ")]
    return _plain(rows[0] if rows else text), ""


def _unknown(module: str, attribute: str) -> tuple[str, str]:
    name = f"{module}.{attribute}"
    for feature, help in _NOT_ON_CPU.items():
        if f"{name}.".startswith(feature):
            return f"`{name}` is not supported on the cpu device", help
    return f"a kernel cannot use `{name}`", "check the spelling, and that it is meant for use inside a kernel"


def _no_match(function: str, arguments: str) -> tuple[str, str]:
    if function not in ("getitem", "setitem"):
        return f"`{function}` does not take ({arguments})", ""
    if function == "setitem" and arguments.startswith("readonly"):
        return "a kernel cannot write to an array that it reads from outside", "pass the array as an argument"
    target, *rest = re.split(r", (?![^\[(]*[\])])", arguments)
    if "[" not in target and "Tuple" not in target:
        return f"a value of type {target} cannot be indexed", "check the number of indices, and the arguments' order"
    if "float" in rest[0]:
        return f"an index must be an integer, but is {rest[0]}", "divide with `//`, or convert with `int(...)`"
    count = int(many[1]) if (many := re.search(r" x (\d+)\)", rest[0])) else rest[0].count(",") + 1
    if "Tuple" in rest[0] and count > target.count(":") > 0:
        return f"{target} has {plural(target.count(':'), 'dimension')}, but got {count} indices", ""
    if function == "setitem":
        help = "check the number of indices" if "[" in rest[-1] else ""
        return f"{rest[-1]} cannot be stored in an element of {target}", help
    return f"{target} cannot be indexed by {rest[0]}", "check the number of indices"


def _plain(text: str) -> str:
    """Types as a signature spells them."""
    text = re.sub(r"[aA]rray\((\w+), (\d+)d, \w\)", lambda m: f"{m[1]}[{', '.join(':' * int(m[2]))}]", text)
    return re.sub(r"Literal\[(\w+)\]\(.*?\)", r"\1", text)
