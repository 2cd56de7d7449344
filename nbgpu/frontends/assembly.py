"""A kernel as LLVM IR, PTX or AMD assembly, made by our own clang. It is for reading, and is never run."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError
from nbgpu.frontends import architectures, registry
from nbgpu.frontends.includes import INCLUDE
from nbgpu.frontends.unit import Unit
from nbgpu.toolchain import zig


class _Machine(NamedTuple):
    name: str
    warp_size: int
    flags: tuple[str, ...]

    @property
    def hardware(self) -> tuple[str, ...]:
        """Has our headers use its instructions in place of the engine's primitives."""
        return f"-D__NBGPU_HARDWARE={32 if self.is_nvidias else 64}", "-fdeclspec"

    @property
    def is_nvidias(self) -> bool:
        return self.name.startswith("sm_")


FORMS = ("llvm", "ptx", "amdgcn")

_AS_HIP = ("-x", "hip", "-nogpuinc", "-nogpulib", "-U__HIP__")  # Our headers say which it is.
# Neither machine has an instruction for these, and LLVM has no library to call in its place.
_CALLED = re.compile(
    r"@llvm\.(a?(?:sin|cos|tan)h?|atan2|exp(?:2|10)?|log(?:2|10)?|pow|ldexp|frexp|modf|l?l(?:round|rint))\.([\w.]+)"
)
_REGISTER = re.compile(r"\S+ = getelementptr .*@__nbgpu_(\w+), i32 0, i32 (\d)\n  (\S+) = load .*")
_BODY = "@__clang_ocl_kern_imp"  # clang keeps an OpenCL kernel's body in a function of its own.
_KERNEL = re.compile(r"(?m)^define ([^@\n]*?)\b(?:ptx|amdgpu|spir)_kernel ([^@\n]*)(@[^(\n]+)(\(.*)$")


def make(unit: Unit, form: str, name: str) -> str:
    """Of the kernels called `name`, or of the unit's instance."""
    if unit.python:
        return _of_python(unit, form, name)
    machine = _machine(form, unit.options.arch)
    symbols = [
        kernel.symbol.removesuffix(".user")
        for kernel in registry.translate(unit, machine.warp_size).kernels
        if unit.instance or kernel.name == name
    ]
    frontend = registry.clang_frontend(unit.language)
    ir = frontend.plain_ir(unit, machine.warp_size, lambda flags: _retargeted(flags, unit.language, machine))
    version = re.search(r"clang version ([\d.]+)", ir)
    with tempfile.TemporaryDirectory(prefix="nbgpu-") as scratch:
        command = ["clang", "-x", "ir", *machine.flags, "-O3", "-S", "-w", *["-emit-llvm"] * (form == "llvm")]
        if library := frontend.library(ir, machine.warp_size, (*machine.flags, *machine.hardware)):
            Path(scratch, "library.ll").write_text(_as_calls(library), "utf-8")
            _run(["clang", *machine.flags, "-w", "-c", "-emit-llvm", "library.ll", "-o", "library.bc"], "", scratch)
            command += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", "library.bc"]
        command += [] if unit.options.fma else ["-ffp-contract=off"]
        text = _run([*command, "-", "-o", "-"], _as_calls(_only(symbols, ir)), scratch)
    rival = "nvcc" if machine.is_nvidias else "hipcc"
    return heading(form, f"clang {version[1] if version else ''} for {machine.name}, with nbgpu's own headers") + (
        f"{_comment(form)} {rival} would make similar code, and would also inline the maths functions.\n{text}"
    )


def _machine(form: str, arch: str | None) -> _Machine:
    if form == "amdgcn":
        chosen = architectures.candidates(arch, "hip", 64)[0]
        flags = "--target=amdgcn-amd-amdhsa", f"-mcpu={chosen.name}", "-nogpulib"
        return _Machine(chosen.name, 64 if chosen == architectures.CDNA else 32, flags)
    chosen = architectures.candidates(arch, "cuda")[0]
    version = 80 if chosen.level < 89 else 87  # The 8-bit floats' instructions came later than their GPUs.
    flags = "--target=nvptx64-nvidia-cuda", f"-march={chosen.name}", f"--cuda-feature=+ptx{version}"
    return _Machine(chosen.name, 32, flags)


def _of_python(unit: Unit, form: str, name: str) -> str:
    machine = _machine(form, None)
    if not machine.is_nvidias:
        help = "ask for PTX or LLVM IR, or write the kernel in HIP"
        raise CompileError(Diagnostic("Numba has no target for AMD's GPUs", help=help))
    translation = registry.translate(unit, machine.warp_size)
    ir = re.sub(r"(?m)^    #dbg_declare.*|,? !dbg !\d+", "", translation.ir)
    ir = re.sub(r"(?m)^define (?:internal |linkonce_odr )?", "define internal ", ir)
    symbol, plain = translation.kernels[0].symbol, re.sub(r"\W", "_", name, flags=re.ASCII)
    ir = ir.replace(f"internal void {symbol}(", f"ptx_kernel void @{plain}_kernel(")
    registers = {load[1] for load in _REGISTER.finditer(ir)}
    ir = _REGISTER.sub(r"\3 = call i32 @python_\1(i32 \2)", ir)
    ir = re.sub(r"@__nbgpu_(\w+)\(", r"@python_\1(", ir)
    ir += "".join(f"declare i32 @python_{word}(i32)\n" for word in registers)
    with tempfile.TemporaryDirectory(prefix="nbgpu-") as scratch:
        command = ["clang", *machine.flags, "-O3", "-w"]
        library = [*machine.hardware, "-Xclang", "-disable-llvm-passes", "-x", "c", str(INCLUDE / "python_hardware.h")]
        _run([*command, *library, "-c", "-emit-llvm", "-o", "library.bc"], "", scratch)
        command += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", "library.bc", *["-emit-llvm"] * (form == "llvm")]
        text = _run([*command, "-S", "-x", "ir", "-", "-o", "-"], _as_calls(ir), scratch)
    return heading(form, f"Numba and clang for {machine.name}, with nbgpu's own `cuda`") + (
        f"{_comment(form)} Numba's CUDA target would make similar code, and would also inline the maths.\n{text}"
    )


def heading(form: str, maker: str) -> str:
    return f"{_comment(form)} Made by {maker}.\n"


def _comment(form: str) -> str:
    return "//" if form == "ptx" else ";"


def _retargeted(flags: Sequence[str], language: str, machine: _Machine) -> list[str]:
    if language == "opencl":
        return [*(flag for flag in flags if not flag.startswith("--target")), *machine.flags, *machine.hardware]
    if machine.is_nvidias:
        return [*flags, *machine.hardware]
    for_nvidia = ("--cuda-gpu-arch", "--cuda-feature", "--cuda-noopt", "--cuda-path")
    return [
        *(flag for flag in flags if not flag.startswith(for_nvidia)),
        *_AS_HIP,
        f"--offload-arch={machine.name}",
        *machine.hardware,
    ]


def _only(symbols: Collection[str], ir: str) -> str:
    """Other kernels become functions that nothing uses, which the optimiser drops."""

    def demoted(kernel: re.Match[str]) -> str:
        return kernel[0] if kernel[3] in symbols else f"define internal {kernel[2]}{kernel[3]}{kernel[4]}"

    if _BODY in ir:
        ir = re.sub(rf"(?m)^define (?:dso_local |hidden |protected )*(?=[^@\n]*{_BODY})", "define internal ", ir)
        ir = ir.replace(" noinline ", " ")
    return re.sub(r"(?m)^@(llvm\.(compiler\.)?used|__nbgpu_instance|__hip_cuid\w*) = .*", "", _KERNEL.sub(demoted, ir))


def _as_calls(ir: str) -> str:
    ir = re.sub(r'"target-(cpu|features)"="[^"]*"|"no-builtins"|\bnobuiltin\b', "", ir)  # These prevent inlining.
    return _CALLED.sub(lambda call: f"@{call[1]}_{call[2].replace('.', '_')}", ir)


def _run(command: list[str], text: str, folder: str) -> str:
    result = zig.run(command, text.encode(), folder)
    if result.returncode:
        notes = tuple(result.stderr.decode(errors="replace").splitlines()[:3])
        raise CompileError(Diagnostic("clang cannot make this kernel's code for that GPU", notes=notes))
    return result.stdout.decode(errors="replace").replace("\r\n", "\n")
