"""`nvidia-smi` and `rocm-smi` on a machine with no such GPU. They describe the device that stands in for one."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from nbgpu.api import adapters
from nbgpu.backends.cpu import machine
from nbgpu.frontends import architectures
from nbgpu.runtime import context

_MAKERS = {"nvidia-smi": "NVIDIA", "rocm-smi": "AMD"}


def main(tool: str, arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(tool, add_help=False, allow_abbrev=False)
    parser.add_argument("-L", "--list-gpus", action="store_true")
    parser.add_argument("--query-gpu")
    parser.add_argument("--format", default="")
    asked, unused = parser.parse_known_args(arguments)
    name = f"{adapters.device_name()} (a stand-in for a GPU)"
    if asked.query_gpu:
        print(_query(name, [field.strip() for field in asked.query_gpu.split(",")], asked.format))
    elif asked.list_gpus:
        print(f"GPU 0: {name}")
    else:
        print(_description(tool))
        if unused:
            print(f"These have no effect: {' '.join(unused)}", file=sys.stderr)
    return 0


def _description(tool: str) -> str:
    device, known = context.current_device(), adapters.attributes()
    gpu = (
        architectures.OLDEST
        if tool == "nvidia-smi"
        else architectures.CDNA
        if device.warp_size == 64
        else architectures.RDNA
    )
    rows = [
        ["Name", adapters.device_name()],
        ["Acts as", f"{gpu.name}, or what the code is compiled for"],
        ["Memory", f"{machine.stated_memory() >> 20} MiB, of the machine's own"],
        ["Multiprocessors", str(known["MULTIPROCESSOR_COUNT"])],
        ["Warp size", str(device.warp_size)],
        ["Threads in a block", str(device.limits.threads)],
    ]
    where = "the CPU, and their times are a CPU's" if device.kind == "cpu" else device.id
    return (
        f"{tool}: this is nbgpu's stand-in. This machine has no {_MAKERS[tool]} GPU: kernels run on {where}.\n\n"
        + "\n".join(f"  {label:<20}{value}" for label, value in rows)
        + "\n\n`%nbgpu` shows the memory that a notebook uses, and its launches."
    )


def _query(name: str, fields: Sequence[str], form: str) -> str:
    """What only a card has, such as a driver or a temperature, is `[N/A]`, as for a card that lacks it."""
    level, unit = architectures.OLDEST.level, "" if "nounits" in form else " MiB"
    known = {
        **dict.fromkeys(("name", "gpu_name"), name.replace(",", "")),
        "index": "0",
        "count": "1",
        "compute_cap": f"{level // 10}.{level % 10}",
        "memory.total": f"{machine.stated_memory() >> 20}{unit}",
    }
    rows = [fields] * ("noheader" not in form) + [[known.get(field, "[N/A]") for field in fields]]
    return "\n".join(map(", ".join, rows))
