"""`nbgpu doctor`."""

from __future__ import annotations

import argparse
from typing import Any


def add_command(commands: Any) -> None:
    """`commands` comes from `add_subparsers`."""
    parser = commands.add_parser("doctor", help="test each device, and say what to install for a missing one")
    parser.set_defaults(handler=_run)


def _run(parsed: argparse.Namespace) -> int:
    from nbgpu.tools import doctor

    diagnosis = doctor.examine()
    print(diagnosis)
    return 0 if diagnosis.ok else 1
