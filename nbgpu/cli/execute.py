"""`nbgpu exec COMMAND...`."""

from __future__ import annotations

import argparse
import shlex
import subprocess
from collections.abc import Sequence
from typing import Any

from nbgpu.errors import ArgumentError


def add_command(commands: Any) -> None:
    """`commands` comes from `add_subparsers`."""
    parser = commands.add_parser(
        "exec",
        help="run a command, such as make or cmake, with the stand-ins for nvcc and hipcc",
        usage="%(prog)s COMMAND [ARGUMENT...]",
        description="Run a command with the stand-ins for nvcc, hipcc and their tools. The exit status is its own.",
    )
    parser.add_argument("line", metavar="COMMAND", help="for example `make -j`, `cmake -B build`, or `bash`")
    parser.set_defaults(handler=_run)


def protect_values(words: Sequence[str]) -> list[str]:
    """argparse would take the command's options for ours."""
    rest = words[1:][list(words[1:2]) == ["--"] :]
    is_a_command = list(words[:1]) == ["exec"] and rest and not rest[0].startswith("-")
    return ["exec", shlex.join(rest)] if is_a_command else list(words)


def _run(parsed: argparse.Namespace) -> int:
    from nbgpu.compat import commands

    words = shlex.split(parsed.line)
    with commands.standing_in():
        try:
            status = subprocess.call(words)
        except OSError as error:
            raise ArgumentError(f"`{words[0]}` cannot be run: {error.strerror}") from None
    return 128 - status if status < 0 else status
