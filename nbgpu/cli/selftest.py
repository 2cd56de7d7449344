"""`nbgpu selftest`."""

from __future__ import annotations

import argparse
import sys
from typing import Any


def add_command(commands: Any) -> None:
    """`commands` comes from `add_subparsers`."""
    parser = commands.add_parser("selftest", help="run a short set of kernels on each device, and print a report")
    parser.add_argument("-d", "--device", action="append", default=[], help="test only this one; may be repeated")
    parser.set_defaults(handler=_run)


def _run(parsed: argparse.Namespace) -> int:
    from nbgpu.tools.selftest import runner

    report = runner.selftest(parsed.device, shows_progress=sys.stderr.isatty())
    print(report)
    return 0 if report.ok else 1
