"""`nbgpu.run`. The rest of this package is imported only when it is called."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from nbgpu.backends.device import Device
from nbgpu.errors import ArgumentError, CompileError
from nbgpu.frontends.options import Options, takes_options
from nbgpu.frontends.source import Source, decode
from nbgpu.programs.recording import MOST_BYTES
from nbgpu.programs.result import Run, Unavailable
from nbgpu.runtime import context, placement

if TYPE_CHECKING:
    from nbgpu.frontends.unit import Unit
    from nbgpu.programs.outcome import Built

Given = str | bytes | os.PathLike[str]


@takes_options
def run(
    source: Given | Sequence[Given],
    args: str | Iterable[object] = (),
    stdin: str | bytes = "",
    *,
    lang: str | None = None,
    record: bool | int = False,
    **options: Any,
) -> Run:
    """Build a CUDA, HIP or OpenCL program that has `main`, and run it in the current folder.

    `source` is text, a `pathlib.Path`, or a list of files. `args` is a list, or a string that is split as a shell
    would. `timeout` is the most seconds that the whole program may take. `record` keeps launches for
    `nbgpu.replay`, in 256 MiB or in as many bytes as it says. The other options are those of `compile`.
    """
    from nbgpu.programs import files
    from nbgpu.programs.process import Invocation

    chosen = Options().changed(**options)
    chosen = chosen.changed(device=_recording_device(chosen.device)) if record else chosen
    invocation = Invocation(arguments(args), input_bytes(stdin), chosen.timeout, recorded_bytes=_room(record))
    return build(files.units(sources(source), lang, chosen), chosen.device)(invocation).checked()


def _room(record: object) -> int:
    if not isinstance(record, int) or record < 0:
        raise ArgumentError(f"`record` wants True or a number of bytes, but got {record!r}")
    return MOST_BYTES if record is True else record


def _recording_device(requested: str | None) -> str:
    device = context.find_device(requested)
    if device.is_engine and not device.memory.is_remote:
        return device.id
    if context.is_automatic(requested):
        return "cpu"
    help = f'record it with `device="cpu"`, and replay that with `device="{device.id}"`'
    raise ArgumentError(f"a program's launches cannot be recorded on {device.id}", help)


def build(program: Sequence[Unit], device: str | None) -> Built:
    from nbgpu.programs import running

    return place(lambda chosen: running.build(program, chosen), device, program[0].options.arch)


def place(build_for: Callable[[Device], Built], device: str | None, arch: str | None = None) -> Built:
    """If `cpu` is tried for want of a vendor's compiler, its errors are the ones that matter."""
    errors: list[CompileError] = []

    def attempt(chosen: Device) -> Built:
        try:
            return build_for(chosen)
        except CompileError as error:
            errors.append(error)
            raise

    try:
        return placement.attempt(attempt, device, "This program", context.current().told, arch)
    except Unavailable:
        raise errors[-1] from None


def arguments(args: str | Iterable[object]) -> list[str]:
    try:
        words = shlex.split(args, posix=os.name != "nt") if isinstance(args, str) else list(args)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"`args` cannot be read: {str(error).lower()}", 'write args=["1000", "out.txt"]') from None
    texts = [os.fsdecode(word) if isinstance(word, bytes | os.PathLike) else str(word) for word in words]
    if any("\0" in text for text in texts):
        raise ArgumentError("a program's argument cannot hold a NUL character")
    return texts


def input_bytes(stdin: object) -> bytes:
    if not isinstance(stdin, str | bytes):
        raise ArgumentError(f"`stdin` wants text or bytes, but got a {type(stdin).__name__}")
    return stdin.encode(errors="replace") if isinstance(stdin, str) else stdin


def sources(source: object) -> list[Source]:
    from nbgpu.programs.files import HEADER_SUFFIXES

    if not isinstance(source, list | tuple):
        if isinstance(source, str) and "\n" not in source and os.path.isfile(source):
            raise ArgumentError(f"{source!r} is a file's name, and a string is source text", "pass a `pathlib.Path`")
        return [_source(source)]
    # In a list, a word with no code in it can only be a file's name.
    given = [Source.from_file(i) if isinstance(i, str) and not set(i) & set("\n;{") else _source(i) for i in source]
    if found := [header for header in given if not (header.name or "").endswith(HEADER_SUFFIXES)]:
        return found
    raise ArgumentError("`run` was given no source file")


def _source(given: object) -> Source:
    if isinstance(given, os.PathLike):
        return Source.from_file(given)
    if not isinstance(given, str | bytes):
        raise ArgumentError(f"`run` wants source text, a path or a list of paths, but got a {type(given).__name__}")
    return Source.from_text(given if isinstance(given, str) else decode(given))
