"""Fills in the templates. A line that begins with `@ROLE|` is repeated for each argument that has this role."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from string import Template

from nbgpu.frontends.ctype import Signature, Symbol
from nbgpu.frontends.languages import LANGUAGES
from nbgpu.frontends.registry import translate
from nbgpu.frontends.unit import Unit
from nbgpu.porting import driver
from nbgpu.porting.result import Calling, Given, LocalOffset, Ported, Variable
from nbgpu.porting.starters import arguments, geometry
from nbgpu.porting.starters.arguments import Argument

_TEMPLATES = Path(__file__).parent / "templates"
_HOSTS = {
    "opencl": {".c": "host.c.in", ".py": "host.py.in"},
    "cuda": {".cu": "host.cu.in"},
    "hip": {".hip": "host.cu.in"},
}
_RUNTIMES = {"cuda": ("nvcc", "cuda_runtime.h"), "hip": ("hipcc", "hip/hip_runtime.h")}
_LOCAL_BYTES_A_THREAD = 16
_WARP_SIZE = 32


def host_programs(unit: Unit, target: str, ported: Ported, first_value: Callable[[Symbol], bytes]) -> dict[str, str]:
    """The port's own file, and the programs that use it, by name."""
    port = driver.as_unit(unit, target, ported)
    file = re.sub(r"[^\w.-]", "_", Path(unit.source.name or "kernels").stem) + LANGUAGES[target].extension
    before, written = translate(driver.as_written(unit), _WARP_SIZE), {file: ported.source.text}
    options = " ".join(flag for flag in port.options.flags if re.fullmatch(r"-cl-std=[\w.]+", flag))

    def start(variable: Variable) -> bytes:
        symbol = next(symbol for symbol in before.symbols if symbol.name == variable.name)
        return first_value(symbol) if variable.name in ported.initialised else bytes(symbol.type.size)

    for kernel in translate(port, _WARP_SIZE).kernels:
        calling = _calling(kernel, ported)
        original = next((each for each in before.kernels if each.name.split("::")[-1] == calling.original), None)
        launch = geometry.example(unit, calling.original, original)
        side, items = ("SIDE", "ITEMS") if target == "opencl" else ("side", "items")
        examples, offsets = [], 0
        for index, (passed, parameter) in enumerate(zip(calling.arguments, kernel.parameters, strict=True)):
            first = start(passed) if isinstance(passed, Variable) else None
            examples.append(arguments.example(index, parameter, first, side, items))
            if isinstance(passed, LocalOffset):
                examples[-1].fields["value"] = f"{(offsets := offsets + 1)} * local_bytes"
        fields = {
            "kernel": kernel.name,
            "file": file,
            "options": options,
            "side": str(launch.side),
            "items": str(launch.items),
            "local_bytes": str(_LOCAL_BYTES_A_THREAD * max(math.prod(launch.block), 256)),
            "dimensions": str(len(launch.block)),
            "threads": ", ".join([side] * len(launch.block)),
            "block": ", ".join(map(str, launch.block)),
        }
        if target in _RUNTIMES:
            fields |= dict(zip(("compiler", "header"), _RUNTIMES[target], strict=True), api=target)
            fields["grid"] = ", ".join(f"{side} / {size}" for size in launch.block)
            fields["locals"] = str(sum(p.type.space == "local" for p in (original.parameters if original else ())))
            fields["arguments"] = ", ".join(example.fields["passed"] for example in examples)
        for suffix, template in _HOSTS[target].items():
            name = f"{kernel.name}_host{suffix}"
            name = f"main_{name}" if name == file else name
            written[name] = _filled((_TEMPLATES / template).read_text(), fields | {"program": name}, examples)
    return written


def _calling(kernel: Signature, ported: Ported) -> Calling:
    unchanged = Calling("", kernel.name, kernel.name, tuple(map(Given, range(len(kernel.parameters)))))
    return next((calling for calling in ported.kernels if calling.name == kernel.name), unchanged)


def _filled(template: str, fields: Mapping[str, str], examples: Sequence[Argument]) -> str:
    rows = []
    for is_repeated, group in itertools.groupby(template.split("\n"), lambda row: row.startswith("@")):
        if not is_repeated:
            rows += [Template(row).substitute(fields) for row in group]
            continue
        lines = [row[1:].split("|", 1) for row in group]
        for example in examples:
            rows += [Template(row).substitute(fields, **example.fields) for role, row in lines if role in example.roles]
    return "\n".join(rows)
