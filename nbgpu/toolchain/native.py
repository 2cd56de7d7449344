"""Objects and shared libraries for a processor, with no system compiler or linker."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from nbgpu.errors import DeviceError
from nbgpu.toolchain import zig

_ARCHITECTURES = {"x86_64": "x86_64", "amd64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64"}
_SYSTEMS = {"linux": "linux", "darwin": "macos", "win32": "windows"}
_TRIPLES = {"linux": "unknown-linux-gnu", "macos": "apple-macos11", "windows": "w64-windows-gnu"}
_ELF_LINKER = ("ld.lld", "-shared", "--threads=1", "--gc-sections", "-Bsymbolic", "-z", "now")

# Windows' C library exports these POSIX functions with an underscore.
_UNDERSCORED_ON_WINDOWS = {"j0", "j1", "jn", "y0", "y1", "yn"}


class Target(NamedTuple):
    architecture: str
    system: str
    native: bool = False
    """Use every instruction that this very processor has."""
    model: str = "native"
    """Or clang's name for a processor to take it for."""

    @property
    def export(self) -> str:
        """What IR says of a definition that the library's user is to find."""
        return "dllexport" if self.system == "windows" else ""

    @property
    def flags(self) -> list[str]:
        flags = [f"--target={self.architecture}-{_TRIPLES[self.system]}"]
        if self.native:
            flags.append(f"-march={self.model}" if self.architecture == "x86_64" else f"-mcpu={self.model}")
        if self.architecture == "aarch64":
            flags.append("-mno-outline-atomics")  # They live in a support library that we do not link.
        return [*flags, "-mno-stack-arg-probe" if self.system == "windows" else "-fPIC"]


@functools.cache
def host() -> Target:
    architecture, system = _ARCHITECTURES.get(platform.machine().lower()), _SYSTEMS.get(sys.platform)
    if architecture is None or system is None or sys.maxsize < 2**32:
        raise DeviceError(
            f"the cpu device does not run on this Python ({sys.platform}, {platform.machine()})",
            "it needs a 64-bit Python on Linux, macOS or Windows, on x86-64 or Arm",
        )
    return Target(architecture, system, native=True, model=os.environ.get("NBGPU_CPU") or "native")


@functools.cache
def processor() -> str:
    """Tells apart processors whose native code differs: machines often share a home folder."""
    try:
        with open("/proc/cpuinfo") as file:
            first_core = file.read(8192).split("\n\n")[0]
    except OSError:
        return f"{platform.node()} {platform.machine()}"
    wanted = ("model name", "flags", "Features", "CPU implementer", "CPU part")
    return "\n".join(line for line in first_core.splitlines() if line.startswith(wanted))


def compile_object(source: str | Path, target: Target, flags: Sequence[str] = ()) -> bytes:
    """Compile a C file, or LLVM IR given as text."""
    command = _compiler(target, flags)
    with tempfile.TemporaryDirectory(prefix="nbgpu-") as folder:
        output = Path(folder, "code.o")
        if isinstance(source, Path):
            zig.check([*command, source, "-o", output])
        else:
            zig.check([*command, "-x", "ir", "-", "-o", output], source.encode())
        return output.read_bytes()


def link(objects: Sequence[bytes], target: Target, imports: Collection[str]) -> bytes:
    """A shared library. `imports` names the C library's functions that it may call."""
    with tempfile.TemporaryDirectory(prefix="nbgpu-") as name:
        folder = Path(name)
        inputs, output = _saved(objects, folder), folder / "library"
        if target.system == "linux":
            zig.check([*_ELF_LINKER, *inputs, "-o", output])
        elif target.system == "macos":
            options = ["-dynamic", "-fallow-shlib-undefined", "-fno-compiler-rt", "-OReleaseFast"]
            triple = f"{target.architecture}-macos"
            zig.check(["build-lib", *options, "-target", triple, *inputs, f"-femit-bin={output}"])
        else:
            output = folder / "library.dll"
            options = ["-lldmingw", "-dll", "-noentry", "-nodefaultlib", f"-out:{output}"]
            zig.check(["lld-link", *options, *inputs, _import_library(folder, target, imports)])
        return output.read_bytes()


@contextlib.contextmanager
def library_maker(
    target: Target, flags: Sequence[str], objects: Sequence[bytes], imports: Collection[str]
) -> Iterator[Callable[[str], bytes]]:
    """Gives what compiles IR and links it with `objects`, once.

    Starting takes the tools a third of their time, so on Linux they start now, while the caller writes the IR.
    """
    if sys.platform != "linux" or target.system != "linux":
        yield lambda text: link([compile_object(text, target, flags), *objects], target, imports)
        return
    with tempfile.TemporaryDirectory(prefix="nbgpu-") as name, contextlib.ExitStack() as cleanup:
        output = Path(name, "library")
        compiler, linker = (
            cleanup.enter_context(contextlib.closing(zig.Started(command)))
            for command in (
                [*_compiler(target, flags), "-x", "ir", "-", "-o", "-"],
                [*_ELF_LINKER, "/dev/stdin", *map(str, _saved(objects, Path(name))), "-o", str(output)],
            )
        )

        def make(text: str) -> bytes:
            zig.output_of(linker.finish(zig.output_of(compiler.finish(text.encode()))))
            return output.read_bytes()

        yield make


def _compiler(target: Target, flags: Sequence[str]) -> list[str]:
    return ["clang", *target.flags, "-O2", "-w", "-fno-stack-protector", *flags, "-c"]


def _saved(objects: Sequence[bytes], folder: Path) -> list[Path]:
    paths = [folder / f"{number}.o" for number in range(len(objects))]
    for path, content in zip(paths, objects, strict=True):
        path.write_bytes(content)
    return paths


def _import_library(folder: Path, target: Target, imports: Collection[str]) -> Path:
    rows = [f"{name} == _{name}" if name in _UNDERSCORED_ON_WINDOWS else name for name in sorted(imports)]
    definition, library = folder / "ucrtbase.def", folder / "ucrtbase.lib"
    definition.write_text("\n".join(["LIBRARY ucrtbase.dll", "EXPORTS", *rows, ""]))
    machine = "i386:x86-64" if target.architecture == "x86_64" else "arm64"
    zig.check(["dlltool", "-m", machine, "-d", definition, "-l", library])
    return library
