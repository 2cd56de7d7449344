"""`nbgpu port FILE`."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nbgpu.errors import ArgumentError
from nbgpu.frontends.languages import LANGUAGES
from nbgpu.frontends.options import add_flags, from_flags
from nbgpu.frontends.source import Source

if TYPE_CHECKING:
    from nbgpu.api.port import Port

_LANGUAGES = ("cuda", "hip", "opencl")
_BY_EXTENSION = {LANGUAGES[name].extension: name for name in _LANGUAGES}


def add_command(commands: Any) -> None:
    """`commands` is what `add_subparsers` gave."""
    parser = commands.add_parser(
        "port",
        help="rewrite a file in CUDA, HIP or OpenCL C",
        description="In a terminal this shows a diff with notes. Otherwise the port goes to standard output, and its "
        "warnings to standard error. The exit status is 1 if some of it has to be ported by hand.",
    )
    add = parser.add_argument
    add("file", type=Path)
    add("target", nargs="?", choices=_LANGUAGES, help="by default, what the output's extension says")
    add("-t", "--to", choices=_LANGUAGES, help="the same as the target")
    add("-o", "--output", type=Path, help="write the port here, and the headers that change beside it")
    add("--lang", choices=_LANGUAGES, help="the file's language, which is otherwise detected")
    add("--diff", action="store_true", help="show the diff even if the output is no terminal")
    add_flags(parser, "defines", "include_dirs", "flags")
    parser.set_defaults(handler=_run)


def _run(parsed: argparse.Namespace) -> int:
    from nbgpu.api.port import of_source

    target = parsed.to or parsed.target or (parsed.output and _BY_EXTENSION.get(parsed.output.suffix))
    if not target:
        raise ArgumentError("the language to port to is missing", "add `--to cuda`, `--to hip` or `--to opencl`")
    port = of_source(Source.from_file(parsed.file), target, parsed.lang, from_flags(parsed))
    if parsed.output:
        _write(port, parsed.file, parsed.output)
    if parsed.diff or (sys.stdout.isatty() and not parsed.output):
        print(port._text(coloured=sys.stdout.isatty() and "NO_COLOR" not in os.environ))
        return int(not port.ok)
    if not parsed.output:
        sys.stdout.buffer.write(port.source.encode())  # As `-o` writes it, whatever the locale.
        for name in port.headers:
            print(f"note: {name} changes too; `-o` writes it", file=sys.stderr)
    for note in (note for note in port.notes if note.level != "info"):
        print(note, end="\n\n", file=sys.stderr)
    return int(not port.ok)


def _write(port: Port, source: Path, output: Path) -> None:
    """Nothing is written if that would replace a file that the port was made from."""
    files = {output: port.source}
    for name, text in port.headers.items():
        is_below = not os.path.isabs(name) and ".." not in Path(name).parts
        files[output.parent / (name if is_below else Path(name).name)] = text
    originals = {source.expanduser().resolve(), *(Path(path).resolve() for path in port._unit.headers)}
    for path in (path for path in files if path.resolve() in originals):
        raise ArgumentError(f"the port would replace {path}, which it is made from", "write it to another folder")
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
    except OSError as error:
        raise ArgumentError(f"cannot write {error.filename}: {error.strerror}") from None
