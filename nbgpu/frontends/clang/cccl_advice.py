"""What to say where a source uses Thrust, CUB, libcu++ or AMD's twins of them, and the name is not known."""

from __future__ import annotations

import dataclasses
import re

from nbgpu.diagnostics import Diagnostic
from nbgpu.toolchain import cccl_wheel

_NAMESPACE = re.compile(
    r"(?:undeclared identifier|unknown namespace) '(thrust|cub|cuda|nv|hipcub|rocprim|NV_\w+_TARGET)'"
)
_MEMBER = re.compile(r"no (?:member|template|type) named '(\w+)' in namespace '(thrust|cub|cuda)\b[\w:]*'")
_TITLES = {"thrust": "Thrust", "cub": "CUB", "hipcub": "hipCUB", "rocprim": "rocPRIM"}
_IN_CUDA = (
    "the cpu device has only NVIDIA's Thrust, CUB and libcu++: write it as CUDA, which `nbgpu.port` turns into HIP"
)


def improve(error: Diagnostic, text: str, language: str) -> Diagnostic | None:
    if language == "cuda" and (member := _MEMBER.search(text)) and cccl_wheel.home():
        return dataclasses.replace(error, help=_where_to_find(*member.groups()))
    if not (match := _NAMESPACE.search(text)):
        return None
    name, title = match[1], _TITLES.get(match[1], "libcu++")
    if name in ("cuda", "nv") and not (
        error.span and re.match(rf"{name}\s*::", error.span.text[error.span.column - 1 :])
    ):
        return None
    if language != "cuda" or name in ("hipcub", "rocprim"):
        title = {"thrust": "rocThrust", "cub": "CUB in HIP, where it is called hipCUB,"}.get(name, title)
        title = "libcu++ in HIP" if title == "libcu++" else title
        return Diagnostic(f"{title} is not supported on the cpu device", error.span, help=_IN_CUDA)
    if cccl_wheel.home():
        example = {"thrust": "thrust/device_vector.h", "cub": "cub/cub.cuh", "cuda": "cuda/atomic"}.get(
            name, "nv/target"
        )
        return dataclasses.replace(error, help=f"include the header of what you use, such as `<{example}>`")
    help = (
        f'run `pip install "{cccl_wheel.REQUIREMENT}"`. Where pip finds no wheel, as on macOS, add '
        "`--platform manylinux2014_x86_64 --no-deps --target DIR`, and put DIR on PYTHONPATH: it holds only headers"
    )
    return Diagnostic(
        f"{title} needs NVIDIA's headers, which are not installed", error.span, help=help, code="unsupported"
    )


def _where_to_find(name: str, namespace: str) -> str:
    """Nearly every header is named after what it declares."""
    folder = cccl_wheel.home()
    assert folder
    stem = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().removeprefix("make_")
    paths = (path for path in sorted((folder / namespace).rglob(f"{stem}*")) if path.is_file() and path.stem == stem)
    names = [path.relative_to(folder).as_posix() for path in paths]
    if public := [header for header in names if not re.search(r"/(detail|system|async|_\w+)/", header)]:
        return f"add `#include <{min(public, key=len)}>`"
    return (
        f"include the header that declares it; these are CCCL {cccl_wheel.version()}'s, and a later name is not in them"
    )
