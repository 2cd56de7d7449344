"""The `nbgpu` command, with a file for each of its subcommands."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Sequence

from nbgpu.cli import doctor, execute, port, run, selftest
from nbgpu.errors import Error
from nbgpu.toolchain.version import VERSION


def main(arguments: Sequence[str] | None = None) -> int:
    """Each subcommand sets `handler`, which takes the parsed arguments and gives the exit status."""
    parser = argparse.ArgumentParser(
        prog="nbgpu", description="Write, run and port GPU kernels, with or without a GPU."
    )
    parser.add_argument("--version", action="version", version=f"nbgpu {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (doctor, execute, port, run, selftest):
        command.add_command(commands)
    words = execute.protect_values(run.protect_values(sys.argv[1:] if arguments is None else arguments))
    chosen = commands.choices.get(words[0]) if words else None
    parsed = chosen.parse_intermixed_args(words[1:]) if chosen else parser.parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = parsed.handler(parsed)
    except Error as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status
