"""Builds a program with nvcc or hipcc, for the card that is there, and runs it."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from nbgpu.backends import hardware
from nbgpu.backends.device import Device
from nbgpu.backends.vendor.device import VendorDevice
from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError
from nbgpu.frontends import architectures, languages
from nbgpu.frontends.clang import messages
from nbgpu.frontends.cuda import device_launches
from nbgpu.frontends.unit import Unit
from nbgpu.frontends.vendor import logs
from nbgpu.programs import files
from nbgpu.programs.process import Child, Flooded, Invocation, TimedOut, scratch_folder
from nbgpu.programs.result import NoMain, Run, Unavailable
from nbgpu.toolchain import zig

COMPILERS = {"cuda": "nvcc", "hip": "hipcc"}

_ON_THE_CPU = 'run it on the CPU: `-d cpu`, or `device="cpu"`'
_FAST_MATH = {"cuda": "--use_fast_math", "hip": "-ffast-math"}
_NO_FMA = {"cuda": "--fmad=false", "hip": "-ffp-contract=off"}
_LIBRARIES = {
    "cuda": {
        "cublas": r"\bcublasCreate\w*\s*\(",
        "cublasLt": r"\bcublasLt(Create|Mat)\w*\s*\(",
        "cufft": r"\bcufft(Plan|Create)\w*\s*\(",
        "curand": r"\bcurandCreateGenerator\w*\s*\(",
    },
    "hip": {
        "hipblas": r"\bhipblasCreate\s*\(",
        "hipblaslt": r"\bhipblasLtCreate\s*\(",
        "rocblas": r"\brocblas_create_handle\s*\(",
        "hipfft": r"\bhipfft(Plan|Create)\w*\s*\(",
        "hiprand": r"\bhiprandCreateGenerator\w*\s*\(",
    },
}
_PATIENCE = 5
_LOG_LINES = 8


def find_compiler(language: str) -> str | None:
    """The vendor's own, and never our stand-in."""
    roots = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    folders = os.get_exec_path()
    folders += [os.path.join(root, "bin") for root in (roots if language == "cuda" else [hardware.rocm_root()]) if root]
    folders = [folder for folder in folders if hardware.STAND_IN_PREFIX not in folder]
    return shutil.which(COMPILERS[language], path=os.pathsep.join(folders))


def build(program: Sequence[Unit], device: Device) -> tuple[bytes, list[Diagnostic]]:
    """The executable, and the compiler's warnings."""
    language = files.language(program)
    if not isinstance(device, VendorDevice) or device.backend != language or language not in COMPILERS:
        message = f"{device.id} cannot run a whole {languages.TITLES[language]} program"
        raise Unavailable(Diagnostic(message, help=_ON_THE_CPU))
    if program[0].options.check:
        raise Unavailable(Diagnostic("a program can be checked only on a cpu device", help=_ON_THE_CPU))
    if (compiler := find_compiler(language)) is None:
        toolkit = "the CUDA Toolkit" if language == "cuda" else "ROCm's HIP SDK"
        message = f"a whole program needs `{COMPILERS[language]}` to run on {device.id}, and it is not installed"
        raise Unavailable(Diagnostic(message, help=f"install {toolkit}, or {_ON_THE_CPU}"))
    with tempfile.TemporaryDirectory(prefix="nbgpu-") as name:
        output = Path(name, "program.exe")
        flags = [*_flags(program, language), *_architecture(program, compiler, device)]
        status, log = _call([compiler, *_write_sources(program, language, Path(name)), *flags, "-o", str(output)])
        sources = {path: header for unit in program for path, header in unit.headers.items()}
        sources |= {files.file_name(unit): unit.source for unit in program}
        found = messages.as_logged("\n".join(logs.as_clang(log.splitlines())), sources.get)
        if status == 0:
            return output.read_bytes(), messages.summarize([diagnostic for diagnostic in found if diagnostic.span])
    if re.search(r"undefined (reference to `|symbol: )(__real_)?main\b", log):
        raise NoMain
    errors = [diagnostic for diagnostic in found if diagnostic.severity == "error" and diagnostic.span]
    notes = tuple(row[:300] for row in log.splitlines() if row.strip())[-_LOG_LINES:]
    failure = Diagnostic(f"{COMPILERS[language]} could not build the program", notes=notes)
    raise CompileError(messages.summarize(errors) or failure)


def run(image: bytes, device: Device, invocation: Invocation) -> tuple[Run, TimedOut | Flooded | None]:
    """The program sees that one card, as its device 0."""
    variable, number = f"{device.backend.upper()}_VISIBLE_DEVICES", int(device.id.partition(":")[2])
    visible = os.environ.get(variable, "").split(",")
    stopped = None
    with scratch_folder() as folder:
        path = folder / "program.exe"
        path.write_bytes(image)
        path.chmod(0o700)
        with Child(path, invocation, folder, {variable: visible[number] if visible[0] else str(number)}) as child:
            try:
                child.wait()
            except (TimedOut, Flooded) as reason:
                stopped = reason
    return Run(device.id, child.returncode, child.stdout.text, child.stderr.text, child.seconds), stopped


def _write_sources(program: Sequence[Unit], language: str, folder: Path) -> Iterator[str]:
    """Copies, since a cell has no file, and pasted text has been cleaned."""
    for number, unit in enumerate(program):
        path = folder / f"{number}{files.SUFFIXES[unit.language]}"
        # The user's macros follow the vendor's headers, which one named `N` or `T` would wreck.
        rows = ["#include <hip/hip_runtime.h>"] * (unit.language == "hip")
        rows += [f"#define {macro}" for macro in unit.options.split_macros()[1]]
        rows += [f'#line {unit.source.first_line} "{files.file_name(unit)}"', unit.source.text, ""]
        path.write_bytes("\n".join(rows).encode())
        yield str(path)
    if sys.platform == "linux":
        yield shutil.copy(
            Path(__file__).parent / "native" / "on_gpu.cu", str(folder / f"start{files.SUFFIXES[language]}")
        )
        yield from ("-Xlinker", "--wrap=main")


def _flags(program: Sequence[Unit], language: str) -> Iterator[str]:
    options = program[0].options
    yield from (
        f"-I{folder}" for folder in dict.fromkeys([*(unit.source.folder for unit in program), *options.include_dirs])
    )
    yield from [_FAST_MATH[language]] * options.fast_math + [_NO_FMA[language]] * (not options.fma)
    if sum(map(files.has_device_code, program)) > 1 or any(map(device_launches.are_in, program)):
        yield "-rdc=true" if language == "cuda" else "-fgpu-rdc"
    if language == "cuda":
        yield from ("--expt-relaxed-constexpr", "-Wno-deprecated-gpu-targets")
        # Only on need: it brings in more of the standard library, whose names a program may have taken.
        yield from ["--extended-lambda"] * any(unit.mentions(r"\]\s*__(device|host)__") for unit in program)
    yield from options.split_macros()[0]
    # A program that ran on the cpu device had no need to name them.
    yield from (f"-l{name}" for name, calls in _LIBRARIES[language].items() if any(u.mentions(calls) for u in program))


def _architecture(program: Sequence[Unit], compiler: str, device: VendorDevice) -> list[str]:
    """Machine code for this very card. PTX from a toolkit newer than the driver fails, at a launch and in silence."""
    if any(
        re.match(r"--?(arch|gpu-architecture|gencode|generate-code|offload-arch)", f) for f in program[0].options.flags
    ):
        return []
    if device.backend == "hip":
        return [f"--offload-arch={device.info.target.architecture}"]
    match = re.search(r"compute capability (\d+)\.(\d)", device.info.details)
    capability = int(match[1] + match[2]) if match else 0
    known = [int(number) for number in re.findall(r"compute_(\d+)", _call([compiler, "--list-gpu-arch"])[1])]
    if f"sm_{capability}a" in architectures.given(program[0].options.arch, "cuda"):
        return [f"-arch=sm_{capability}a"]
    if capability in known or not known:
        return [f"-arch=sm_{capability}"]
    if older := [supported for supported in known if supported < capability]:
        return [f"-arch=compute_{max(older)}"]
    message = f"this nvcc is too new for {device.name}, whose compute capability is {capability / 10}"
    raise Unavailable(Diagnostic(message, help=f"install an older CUDA Toolkit, or {_ON_THE_CPU}"))


def _call(command: Sequence[str]) -> tuple[int, str]:
    """As a child of its own, so that an interrupt also ends the compilers that it starts."""
    seconds = zig.time_limit() * _PATIENCE
    with scratch_folder() as folder:
        invocation = Invocation(command[1:], timeout=seconds, name=command[0], is_shown=False)
        with Child(Path(command[0]), invocation, folder, {}) as child:
            try:
                child.wait()
            except (TimedOut, Flooded):
                help = "raise the limit with the environment variable NBGPU_COMPILE_TIMEOUT"
                raise CompileError(Diagnostic(f"compiling took longer than {seconds:g} s", help=help)) from None
    return child.returncode, child.stdout.text + child.stderr.text
