"""Makes the reference from what the package exports, and from the help of its magics and its command."""

from __future__ import annotations

import contextlib
import inspect
import io
import re
from collections.abc import Iterator
from types import ModuleType

from IPython.core.interactiveshell import InteractiveShell
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from traitlets.config import Config

import nbgpu
import nbgpu.cli
import nbgpu.compat
import nbgpu.learn

_MADE_BY_USERS = ("Device", "DeviceSpec", "Exercise", "Peaks", "Scorecard", "Stream")


def on_files(files: Files, config: MkDocsConfig) -> None:
    values = {name: getattr(nbgpu, name) for name in nbgpu.__all__}
    classes = [name for name, value in values.items() if isinstance(value, type)]
    classes.sort(key=lambda name: name not in ("Kernel", "Launcher", "Module"))
    errors = [name for name in classes if issubclass(values[name], Exception)]
    options = "`**options` are those of [the magic](../magics.md#options)."
    pages = {
        "functions": ["# Functions", options, *_entries(nbgpu, [name for name in values if name not in classes])],
        "classes": ["# Classes", *_entries(nbgpu, [name for name in classes if name not in errors])],
        "errors": ["# Exceptions", "[Errors](../errors.md) has their codes.", *_entries(nbgpu, errors)],
        "learn": ["# Exercises", "[Teaching](../teaching.md) has examples.", *_entries(nbgpu.learn, _learning())],
        "commands": ["# Magics and commands", *_magics(), *_commands()],
    }
    pages["functions"] += _entries(nbgpu.compat, ["configure"])
    for name, parts in pages.items():
        files.append(File.generated(config, f"reference/{name}.md", content="\n\n".join(parts)))


def _learning() -> list[str]:
    return [name for name in nbgpu.learn.__all__ if not inspect.ismodule(getattr(nbgpu.learn, name))]


def _entries(package: ModuleType, names: list[str]) -> Iterator[str]:
    """Each is read where it is defined, as `nbgpu.panel` is also a package's name."""
    for name in names:
        value = getattr(package, name)
        yield (
            f"::: {value.__module__}.{value.__name__}\n    options:\n"
            f"      heading: {package.__name__}.{name}\n      toc_label: {name}\n      show_root_full_path: false\n"
            f"      merge_init_into_class: {name in _MADE_BY_USERS}"
        )


def _magics() -> Iterator[str]:
    shell = InteractiveShell.instance(user_ns={}, config=Config(HistoryManager=Config(enabled=False)))
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            shell.extension_manager.load_extension("nbgpu.compat")
        lines, cells = (shell.magics_manager.magics[kind] for kind in ("line", "cell"))
        ours = {name: magic for name, magic in (cells | lines).items() if magic.__module__.startswith("nbgpu")}
        for name, magic in sorted(ours.items(), key=lambda item: (_is_compat(item[1]), item[0])):
            needs = "It needs [`%load_ext nbgpu.compat`](../moving.md).\n\n" * _is_compat(magic)
            forms = [f"`%%{name}`"] * (name in cells) + [f"`%{name}`"] * (name in lines)
            summary, _, rest = (inspect.getdoc(magic) or "").partition("\n\n")
            yield f"## {', '.join(forms)}\n\n{needs}{summary}" + f"\n\n```text\n{rest}\n```" * bool(rest)
    finally:
        shell.extension_manager.unload_extension("nbgpu.compat")
        InteractiveShell.clear_instance()


def _is_compat(magic: object) -> bool:
    return magic.__module__.endswith("compat")


def _commands() -> Iterator[str]:
    for command in re.findall(r"(?m)^    (\w+)", _help()):
        yield f"## `nbgpu {command}`\n\n```text\n{_help(command)}```"


def _help(*command: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as shown, contextlib.suppress(SystemExit):
        nbgpu.cli.main([*command, "--help"])
    return shown.getvalue()
