"""Puts a module's kernels into the notebook's variables."""

from __future__ import annotations

import builtins
import keyword
from collections.abc import Iterator
from typing import Any

from nbgpu import Diagnostic, Kernel, Module
from nbgpu.frontends import languages
from nbgpu.frontends.cxx.lexer import blank

from .line import Line


def bind(module: Module, line: Line, variables: dict[str, Any]) -> None:
    """Adds a warning to the module for each name that does not simply go where the user would expect."""
    short_names = [name.split("::")[-1] for name in module.kernels]
    for (full_name, kernel), short_name in zip(module.kernels.items(), short_names, strict=True):
        name = (full_name.replace("::", "_") if short_names.count(short_name) > 1 else short_name) + line.suffix
        name = name.replace("$", "_") + "_" * keyword.iskeyword(name)
        if name != short_name + line.suffix:
            module.warnings.append(_warning(f"the kernel `{full_name}` is bound as `{name}`"))
        module.warnings += _displaced(name, module, variables, Kernel)
        variables[name] = kernel
        if name != short_name:
            module._bound_as[full_name] = name
    if line.ported_from:
        module._exact_launches = languages.LANGUAGES[line.ported_from].has_exact_launches
    variables.update(module._exports(variables))
    if line.name:
        module.warnings += _displaced(line.name, module, variables, Module)
        variables[line.name] = module


def mark_outdated(text: str, suffix: str, variables: dict[str, Any]) -> None:
    """`text` has failed to compile, so the kernels that it would have replaced are no longer what it says."""
    for name in languages.kernel_names(blank(text)):
        kernel = variables.get(name + suffix + "_" * keyword.iskeyword(name + suffix))
        if isinstance(kernel, Kernel):
            kernel.module._outdated.add(kernel.name)


def _displaced(name: str, module: Module, variables: dict[str, Any], kind: type) -> Iterator[Diagnostic]:
    help = "choose another name" if kind is Module else "rename the kernel, or add `--suffix TEXT` to keep both"
    old = variables.get(name)
    if name in variables and not isinstance(old, kind):
        yield _warning(f"this replaces the variable `{name}`, which held a value of type {type(old).__name__}", help)
    elif name not in variables and hasattr(builtins, name):
        yield _warning(f"this hides Python's built-in `{name}`", help)
    elif isinstance(old, Kernel) and old.module.lang != module.lang:
        yield _warning(f"this replaces the {languages.TITLES[old.module.lang]} kernel `{name}`", help)


def _warning(message: str, help: str = "") -> Diagnostic:
    return Diagnostic(message, severity="warning", help=help)
