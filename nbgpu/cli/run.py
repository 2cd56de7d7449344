"""`nbgpu run FILE...`."""

from __future__ import annotations

import argparse
import contextlib
import io
import shlex
import sys
from collections.abc import Sequence
from typing import Any

from nbgpu.errors import ArgumentError
from nbgpu.frontends.options import add_flags, from_flags
from nbgpu.programs import entry

_TAKES_ANY_VALUE = {"-X": "--flag", "--flag": "--flag", "--args": "--args", "--stdin": "--stdin"}


def add_command(commands: Any) -> None:
    """`commands` comes from `add_subparsers`."""
    parser = commands.add_parser(
        "run",
        help="run a CUDA, HIP or OpenCL program, or a Python script that uses a GPU library",
        usage="%(prog)s FILE... [options] [-- ARGUMENT...]",
        description="Build a CUDA, HIP or OpenCL program, and run it; or run a Python script, with stand-ins for "
        "Numba, PyCUDA, CuPy and PyTorch's CUDA where those find no GPU. The exit status is the program's.",
    )
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="a .cu, .hip, .cpp or .c file, or one .py file")
    add("--lang", choices=("cuda", "hip"), help="the language, if it is not to be detected")
    add_flags(parser)
    add("--args", action="append", default=[], metavar="TEXT", help="the program's arguments; or put them after --")
    add("--stdin", metavar="TEXT", help="the program's input, in place of this command's")
    parser.set_defaults(handler=_run)


def protect_values(words: Sequence[str]) -> list[str]:
    """argparse would take `-X -O2` for two options, and the program's own arguments for files."""
    if list(words[:1]) not in (["run"], ["port"]):
        return list(words)
    result, rest = [], iter(words)
    for word in rest:
        value = shlex.join(rest) if word == "--" else next(rest, None) if word in _TAKES_ANY_VALUE else None
        result.append(word if value is None else f"{_TAKES_ANY_VALUE.get(word, '--args')}={value}")
    return result


def _run_script(parsed: argparse.Namespace) -> int:
    from nbgpu.compat import environment, scripts
    from nbgpu.runtime import context

    script, *others = parsed.files
    if others:
        raise ArgumentError(
            "a Python script is run alone", f"put its arguments after `--`: `{script} -- {shlex.join(others)}`"
        )
    context.current().stand_in_options = options = from_flags(parsed)
    if parsed.stdin is not None:
        sys.stdin = io.StringIO(parsed.stdin.replace("\\n", "\n"))
    with context.use(options.device) if options.device else contextlib.nullcontext(), environment.standing_in() as line:
        if line:
            print(line, file=sys.stderr)
        return scripts.execute(script, entry.arguments(" ".join(parsed.args)))


def _run(parsed: argparse.Namespace) -> int:
    if parsed.files[0].endswith(".py"):
        return _run_script(parsed)
    from pathlib import Path

    from nbgpu.programs import files, running
    from nbgpu.programs.process import Invocation

    options = from_flags(parsed)
    stdin = None if parsed.stdin is None else entry.input_bytes(parsed.stdin.replace("\\n", "\n"))
    invocation = Invocation(entry.arguments(" ".join(parsed.args)), stdin, options.timeout, is_attached=True)
    built = entry.build(files.units(entry.sources(list(map(Path, parsed.files))), parsed.lang, options), options.device)
    for warning in built.warnings:
        print(f"warning: {warning}\n", file=sys.stderr)
    return running.exit_status(built(invocation))
