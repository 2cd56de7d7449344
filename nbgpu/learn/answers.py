"""What a student hands in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from nbgpu.api.kernel import Kernel, Launcher
from nbgpu.api.module import Module
from nbgpu.api.port import Port
from nbgpu.diagnostics import plural
from nbgpu.errors import ArgumentError
from nbgpu.frontends.languages import TITLES
from nbgpu.learn.slips import described

Answer = Kernel | Module | Sequence[Kernel] | Mapping[str, Any]


def kernels_of(answer: Answer, names: Sequence[str]) -> list[Kernel]:
    """In the order of `names`, which is empty for an exercise of one kernel."""
    given: list[Any]
    if names and isinstance(answer, Module | Mapping):
        if missing := [name for name in names if name not in {full.split("::")[-1] for full in answer}]:
            raise ArgumentError(f"the answer has no `{missing[0]}`", f"the exercise asks for {listed(names, '`')}")
        given = [answer[name] for name in names]
    elif isinstance(answer, Module):
        given = list(answer.kernels.values())
    else:
        given = list(answer) if isinstance(answer, list | tuple) else [answer]
    given = list(map(_unwrapped, given))
    for kernel in given:
        if not isinstance(kernel, Kernel):
            raise ArgumentError(f"`grade` wants a kernel, but got {described(kernel)}", _remedy(kernel))
    if len(given) != (count := len(names) or 1):
        help = f"write `grade([{', '.join(names)}])`" if names else "pass the one that answers it"
        raise ArgumentError(f"the exercise has {plural(count, 'kernel')}, but `grade` got {len(given)}", help)
    is_by_name = {kernel.name for kernel in given} == set(names)
    return sorted(given, key=lambda kernel: names.index(kernel.name)) if is_by_name else given


def _unwrapped(given: object) -> object:
    """The kernel inside a stand-in for CuPy's `RawKernel` or PyCUDA's `Function`."""
    return getattr(getattr(given, "_function", given), "_kernel", given)


def _remedy(given: object) -> str:
    if isinstance(given, Port):
        return "pass `port.compile()`"
    if type(given).__module__.startswith(("numba", "cupy", "pycuda")):
        return "that is the real library's; put it in a `%%kernel` cell, or with no GPU load `nbgpu.compat` first"
    if isinstance(given, str):
        return "pass the variable and not its name, or `nbgpu.compile(text)` for a source"
    if isinstance(given, Launcher) or hasattr(given, "grid"):
        return "pass it with no brackets: the exercise launches it"
    return "a Python function needs `@cuda.jit`" if callable(given) else "run the kernel's cell again"


def objection(kernel: Kernel, language: str | None) -> str:
    """Why it cannot be tried at all."""
    name, written_in = kernel.name, kernel.module.lang
    if name in kernel.module._outdated:
        return f"The cell of `{name}` failed to compile. Mend that, and run it again."
    if language is None or language == written_in:
        return ""
    rows = [f"This is {TITLES[written_in]}, and the exercise asks for {TITLES[language]}."]
    if {written_in, language} == {"cuda", "hip"}:
        rows.append(f"A kernel alone can read the same in both; then start its cell with `%%kernel {language}`.")
    if "numba" not in (written_in, language):
        rows.append(f"A port in a cell from `%port --cell` has a name of its own: grade `{name}_{language}`.")
    return "\n".join(rows)


def listed(names: Sequence[str], quote: str = "") -> str:
    *rest, last = (f"{quote}{name}{quote}" for name in names)
    return f"{', '.join(rest)} and {last}" if rest else last
