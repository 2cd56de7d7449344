"""`nbgpu port FILE` and `nbgpu port FOLDER`."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nbgpu.errors import ArgumentError, Error
from nbgpu.frontends.languages import LANGUAGES
from nbgpu.frontends.options import add_flags, from_flags
from nbgpu.frontends.source import Source
from nbgpu.programs.recording import MOST_BYTES

if TYPE_CHECKING:
    from nbgpu.api.port import Port

_LANGUAGES = ("cuda", "hip", "opencl")
_BY_EXTENSION = {LANGUAGES[name].extension: name for name in _LANGUAGES}


def add_command(commands: Any) -> None:
    """`commands` is what `add_subparsers` gave."""
    parser = commands.add_parser(
        "port",
        help="rewrite a file or a folder in CUDA, HIP or OpenCL C",
        description="In a terminal this shows a diff with notes. Otherwise a file's port goes to standard output, and "
        "its warnings to standard error. The exit status is 1 if some of it has to be ported by hand; with --verify, "
        "if a result differs or nothing is proved.",
    )
    add = parser.add_argument
    add("file", type=Path, help="a source, or a project's folder")
    add("target", nargs="?", choices=_LANGUAGES, help="by default, what the output's extension says")
    add("-t", "--to", choices=_LANGUAGES, help="the same as the target")
    add("-o", "--output", type=Path, help="write the port here, and a file's headers that change beside it")
    add("--force", action="store_true", help="replace files in the output's folder that differ")
    add("--lang", choices=_LANGUAGES, help="the original's language, which is otherwise detected")
    add("--diff", action="store_true", help="show the diff even if the output is no terminal")
    add("--host", action="store_true", help="with -o, to or from OpenCL: also write host programs to start from")
    add("--report", type=Path, metavar="FILE", help="write a report in one HTML file")
    add_flags(parser, "defines", "include_dirs", "flags")
    proving = parser.add_argument_group("proving the port")
    add = proving.add_argument
    add("--verify", action="store_true", help="run the original's programs, and replay their launches through the port")
    add("-d", "--device", dest="devices", action="append", default=[], help="replay on this one; may be repeated")
    add("--program", nargs="+", type=Path, default=[], metavar="FILE", help="the files of the one program to run")
    add("--args", default="", metavar="TEXT", help="the program's arguments")
    add("--stdin", default="", metavar="TEXT", help="the program's input")
    add("--room", type=int, default=MOST_BYTES >> 20, metavar="MIB", help="for the recording (%(default)s)")
    add_flags(parser, "timeout", "bounds")
    parser.set_defaults(handler=_run)


def _run(parsed: argparse.Namespace) -> int:
    from nbgpu.api.port import of_source
    from nbgpu.api.project_port import ProjectPort

    target = parsed.to or parsed.target or (parsed.output and _BY_EXTENSION.get(parsed.output.suffix))
    if not target:
        raise ArgumentError("the language to port to is missing", "add `--to cuda`, `--to hip` or `--to opencl`")
    if parsed.host and not parsed.output:
        raise ArgumentError("`--host` writes files, and `-o` does not say where", "add `-o`")
    if parsed.file.expanduser().is_dir():
        port: Port = ProjectPort(parsed.file, target, parsed.lang, from_flags(parsed))
        _give_folder(port, parsed)
    else:
        port = of_source(Source.from_file(parsed.file), target, parsed.lang, from_flags(parsed))
        _give_file(port, parsed)
    if parsed.verify:
        return _verify(port, parsed)
    if parsed.report:
        from nbgpu.tools.replay import report

        report.save(parsed.report, port, None)
    return int(not port.ok)


def _is_coloured() -> bool:
    return sys.stdout.isatty() and "NO_COLOR" not in os.environ


def _give_folder(port: Port, parsed: argparse.Namespace) -> None:
    from nbgpu.api import port_view

    if parsed.output:
        port.files.update(port.host_programs() if parsed.host else {})
        port.save(parsed.output, overwrite=parsed.force)
    for name, diff in port._diffs if parsed.diff else ():
        print(f"{name}: {port_view.text(diff, _is_coloured())}\n")
    print(port)
    if not parsed.output:
        print("note: nothing is written; `-o FOLDER` writes the port", file=sys.stderr)


def _give_file(port: Port, parsed: argparse.Namespace) -> None:
    if parsed.output:
        _, *headers = port.files.items()
        texts = {parsed.output: port.source} | {parsed.output.parent / name: text for name, text in headers}
        hosts = (
            {parsed.output.parent / name: text for name, text in port.host_programs().items()} if parsed.host else {}
        )
        port._write(hosts, overwrite=parsed.force)
        port._write(texts, overwrite=True)
    if parsed.diff or (sys.stdout.isatty() and not parsed.output):
        print(port._text(_is_coloured()))
        return
    if not (parsed.output or parsed.verify):
        sys.stdout.buffer.write(port.source.encode())  # As `-o` writes it, whatever the locale.
        for name in port.headers:
            print(f"note: {name} changes too; `-o` writes it", file=sys.stderr)
    for note in (note for note in port.notes if note.level != "info"):
        print(note, end="\n\n", file=sys.stderr)


def _verify(port: Port, parsed: argparse.Namespace) -> int:
    from nbgpu.display.markup import code
    from nbgpu.programs import entry
    from nbgpu.programs.process import Invocation
    from nbgpu.tools.replay import report, verifying

    options = from_flags(parsed)
    stdin = entry.input_bytes(parsed.stdin.replace("\\n", "\n"))
    invocation = Invocation(
        entry.arguments(parsed.args), stdin, options.timeout, recorded_bytes=max(parsed.room << 20, 1)
    )
    try:
        proof = verifying.verify(port, options, invocation, parsed.devices, parsed.program)
    except Error as error:
        if parsed.report:
            report.save(parsed.report, port, code(f"Nothing: the original could not be run.\n\n{error}", wraps=False))
        raise
    print(f"\n{proof}")
    if parsed.report:
        proof.save(parsed.report)
    return int(not proof.ok)
