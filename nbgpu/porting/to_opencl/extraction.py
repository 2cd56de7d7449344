"""Makes one text of a source's device code, its headers, and those of the toolkit that must be ported with it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from nbgpu.frontends.cuda import host_code
from nbgpu.frontends.cxx.lexer import Tokens
from nbgpu.frontends.vendor import device_code, standard
from nbgpu.porting import draft as drafts
from nbgpu.porting import edits, standalone
from nbgpu.porting.edits import Edit
from nbgpu.porting.library import FOLDER
from nbgpu.porting.result import PortedFile
from nbgpu.porting.to_opencl import (
    respelling,
)
from nbgpu.porting.to_opencl.state import ToOpenClState

_IN_SOURCE = {
    r"(hip/hip_)?cooperative_groups\.h": "groups.cu",
    r"(cuda|hip/hip)_fp(16|8)\.h": "half.cu",
    r"(cuda|hip/hip)_(bf16|fp8)\.h|hip/hip_bfloat16\.h": "bfloat16.cu",
    r"(cuda|hip/hip)_fp8\.h": "float8.cu",
    r"cuComplex\.h|hip/hip_complex\.h": "complex.cu",
}
"""Headers that are given to the passes as source, so that the port keeps just what it uses of them."""
_COMPILER = r"(?:defined[ (]*)?__(?:CUDACC|NVCC|HIPCC|HIP)__\)?"
_GUARDED_QUALIFIERS = re.compile(
    rf"(?m)^[ \t]*#[ \t]*if(?:def)?[ \t]+{_COMPILER}(?:[ \t]*\|\|[ \t]*{_COMPILER})*[ \t]*\n"
    r"((?:\s*(?:__host__|__device__|__forceinline__|inline|static)\b)+[ \t]*\n)"
    r"(?:[ \t]*#[ \t]*else[ \t]*\n[\sa-z]*?)?[ \t]*#[ \t]*endif.*\n"
)
_FLOAT8_FORMATS = {"e4m3": "false", "e5m2": "true"}


def extract_device_code(state: ToOpenClState) -> None:
    unit = state.unit
    changes = {path: list(_without_host_code(state, path)) for path in state.code.texts}
    state.draft = draft = standalone.flattened(unit, changes, lambda name: _system_header(state, name))
    draft.edit(_unguarded_qualifiers(draft.text))
    draft.edit(respelling.plain_words(draft.tokens))
    headers = "".join(f"#include <{name}>\n" for name in ("float.h", *standard.headers_in_use(state.code)))
    opening = "".join(f"{row}\n" for row in standard.opening(state.code, "std"))
    draft.preamble = headers + opening + (FOLDER / "preamble.cu").read_text("utf-8")
    for line in sorted(line for path, line in state.host_code if not path)[:1]:
        message = "host code is left out: OpenCL builds a kernel from its text, and has a host API of its own"
        draft.note_line("warning", "host-code", message, line, "launch the kernel from Python, or through PyOpenCL")


def _unguarded_qualifiers(text: str) -> Iterator[Edit]:
    """A function that starts inside an `#if`, with only its `__device__` there, could not be moved or left out."""
    for match in _GUARDED_QUALIFIERS.finditer(text):
        yield from (Edit(match.start(), match.start(1), ""), Edit(match.end(1), match.end(), ""))


def _without_host_code(state: ToOpenClState, path: str) -> Iterator[Edit]:
    source, kept = device_code.sources(state.unit)[path], state.code.texts[path]
    tokens, found = Tokens(source.text), []
    bodies = [(first, last) for _, first, last in host_code.functions(source.code) if first < last]
    for is_gone, group in itertools.groupby(tokens, lambda token: kept[token.start : token.end] != token.text):
        run = list(group)
        start, end = run[0].start, run[-1].end
        if is_gone and (rest := "".join(kept[start:end].split())):
            found.append(Edit(start, end, rest))
        elif is_gone and (len(run) > 1 or any(first - 1 <= start <= last for first, last in bodies)):
            found.append(standalone.deletion(source.text, *standalone.with_comments(tokens, start, end)))
            if any(start < last and first < end for first, last in bodies):
                state.host_code.append((path, source.span_at(source.text, start, 1).line))
    yield from standalone.merged(found)


def _system_header(state: ToOpenClState, name: str) -> PortedFile | None:
    files = [file for pattern, file in _IN_SOURCE.items() if re.fullmatch(pattern, name) and file not in state.supplied]
    if files:
        state.supplied.update(files)
        return edits.added("\n".join(_supplied_text(file, state.unit.language) for file in files))
    is_known = standard.is_dropped(name) or drafts.is_ours(name, state.unit.language)
    state.lacks_headers |= not is_known
    return None


def _supplied_text(file: str, language: str) -> str:
    """Its first line describes it. `#include`s of its neighbours are read in, with macros as their parameters."""
    _, _, text = (FOLDER / file).read_text("utf-8").partition("\n")
    if file in ("half.cu", "bfloat16.cu"):
        name, type = (
            ("half", "__half")
            if file == "half.cu"
            else ("bfloat16", "__nv_bfloat16" if language == "cuda" else "__hip_bfloat16")
        )
        shared = _supplied_text("small_float.cu", language)
        text = text.replace('#include "small_float.cu"', shared.replace("NAME", name).replace("TYPE", type))
    if file == "float8.cu":
        types = _supplied_text("float8_types.cu", "cuda")
        formats = (types.replace("FORMAT", name).replace("IS_E5M2", flag) for name, flag in _FLOAT8_FORMATS.items())
        text = text.replace('#include "float8_types.cu"', "\n".join(formats))
        text = text.replace("IS_HIP", str(int(language == "hip")))
        if language == "hip":
            text = text.replace("__nv_", "__hip_").replace("__NV_", "__HIP_")
    return text.replace("PREFIX", "cu" if language == "cuda" else "hip").strip()
