"""Kernels that launch kernels, which NVIDIA calls dynamic parallelism.

clang takes such a launch only as relocatable code. That changes how a program's host code registers its kernels, so
only the pass over device code is told so, and the host's pass is spared the functions with the launches.
"""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Iterator

from nbgpu.frontends.clang import interface
from nbgpu.frontends.ctype import Signature
from nbgpu.frontends.cxx import excerpts
from nbgpu.frontends.cxx.excerpts import Cut, Macros
from nbgpu.frontends.cxx.outline import DIRECTIVE
from nbgpu.frontends.includes import INCLUDE
from nbgpu.frontends.options import Options
from nbgpu.frontends.protocol import ChildKernel, Translation
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit

HEADER = INCLUDE / "cuda" / "nbgpu_device_runtime.h"
FLAGS = ("-Xclang", "-fgpu-rdc")

_CHEVRONS = "__nbgpu_chevrons"
_LAUNCH = re.compile(r"(?<!operator)<<<")
_PRIVATE_SUFFIX = re.compile(r"__(?:intern|static)__[\da-f]+(?:_[\da-f]+)?")


def are_in(unit: Unit) -> bool:
    return any(_bodies(unit).values())


def for_host(unit: Unit) -> Unit:
    """Without the bodies of the kernels and device functions that launch."""
    bodies = _bodies(unit)

    def cut(source: Source) -> Source:
        cuts = [Cut(start, end, "__builtin_trap();") for start, end, is_hosts in bodies[source] if not is_hosts]
        return dataclasses.replace(source, original=excerpts.apply(source.text, source.code, cuts)) if cuts else source

    if not any(bodies.values()):
        return unit
    headers = {path: cut(header) for path, header in unit.headers.items()}
    return unit._replace(source=cut(unit.source), headers=headers, preamble=f"{unit.preamble}\n// {HEADER.name}")


def places(text: str) -> list[int]:
    """Of the first launch in each kernel and device function of one file."""
    source = Source(text, "")
    bodies = _bodies(Unit(source, {}, "cuda", Options())).get(source, ())
    return [max(source.code.find("<<<", start, end), start) for start, end, is_hosts in bodies if not is_hosts]


def needs_header(unit: Unit) -> bool:
    return HEADER.name in unit.preamble or are_in(unit)


def _bodies(unit: Unit) -> dict[Source, list[tuple[int, int, bool]]]:
    sources = unit.source, *unit.headers.values()
    if unit.language != "cuda" or not unit.mentions("<<<"):
        return {}
    return _find_bodies(sources, tuple(unit.macro_definitions()))


@functools.lru_cache(maxsize=8)
def _find_bodies(sources: tuple[Source, ...], macros: tuple[str, ...]) -> dict[Source, list[tuple[int, int, bool]]]:
    known = Macros(_LAUNCH.sub(f" {_CHEVRONS} ", definition) for definition in macros)
    names = {match[0] for definition in macros if (match := re.match(r"\w+", definition.strip()))}
    launching = [name for name in names if _CHEVRONS in known.expand([name])]
    launch = re.compile("|".join([_LAUNCH.pattern, *(rf"\b{name}\b" for name in launching)]))
    return {source: list(_device_bodies(source.code, known, launch)) for source in sources}


def _device_bodies(code: str, macros: Macros, launch: re.Pattern[str]) -> Iterator[tuple[int, int, bool]]:
    """The inside of each device function with a launch, and whether it is the host's too."""
    code = DIRECTIVE.sub(lambda directive: " " * len(directive[0]), code)
    heads: list[tuple[int, int]] = []
    after_last = 0
    for mark in re.finditer(r"[{};]", code) if launch.search(code) else ():
        if mark[0] == "{":
            heads.append((after_last, mark.end()))
        elif mark[0] == "}" and heads:
            head, start = heads.pop()
            if "(" in code[head:start] and launch.search(code, start, mark.start()):
                words = macros.words_in(code[head:start])
                if words & {"__global__", "__device__"}:
                    yield start, mark.start(), "__host__" in words
        after_last = mark.end()


def gather(translation: Translation) -> Translation:
    """With the kernels that may be launched as `children`, and with the names that they have in the host's pass."""
    if "@__nbgpu_launch(" not in translation.ir and not _PRIVATE_SUFFIX.search(translation.ir):
        return translation
    plain = functools.partial(_PRIVATE_SUFFIX.sub, "")
    ir = plain(translation.ir)
    return dataclasses.replace(
        translation,
        ir=ir,
        kernels=[kernel._replace(symbol=plain(kernel.symbol)) for kernel in translation.kernels],
        symbols=[symbol._replace(symbol=plain(symbol.symbol)) for symbol in translation.symbols],
        children=[_child(kernel, ir) for kernel in interface.read_kernels(ir, translation.debug)],
    )


def _child(kernel: Signature, ir: str) -> ChildKernel:
    """clang packs the arguments as the members of a struct. Only the IR tells a struct's own alignment."""
    header = re.search(rf"(?m)^define [^@\n]*{re.escape(kernel.symbol)}\((.*)", ir)
    passed = re.split(r"%[\w.]+, ", header[1]) if header else []
    offsets, end = [], 0
    for parameter, text in zip(kernel.parameters, passed, strict=False):
        stated = re.search(r"\) align (\d+)", text)
        end += -end % (int(stated[1]) if stated else max(parameter.type.size, 1))
        offsets.append(end)
        end += parameter.type.size
    return ChildKernel(kernel, tuple(offsets))
