"""The bodies of the built-in functions that an OpenCL C source calls.

There are thousands of overloads, too many to parse on every edit. clang declares them itself;
we read the ones in use from their mangled names, and instantiate just those from C++ templates.
"""

from __future__ import annotations

import re

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError
from nbgpu.frontends.cxx import mangling
from nbgpu.frontends.includes import INCLUDE
from nbgpu.toolchain import cache, zig

_DECLARED = re.compile(r"^declare [^@\n]*@(_Z\d\w+)\(", re.MULTILINE)
_TO_SPACE = re.compile(r"^declare [^@\n]*@__to_(global|local|private)\(", re.MULTILINE)
_SPACE = re.compile(r"__attribute__\S+ ")
_CONVERSION = re.compile(r"convert_([a-z]+\d*)(_sat)?(?:_(rt[enpz]))?")
_VECTOR_ACCESS = re.compile(r"(vload|vstore)(a?)(_half)?(\d*)(?:_(rt[enpz]))?")
_SAMPLER = 'extern "C" uint __translate_sampler_initializer(uint bits) { return bits; }'
_COLLECTIVE = re.compile(r"(\w+_group_\w*(?:reduce|scan_..clusive))_(\w+)")


def builtins(ir: str, warp_size: int, machine: tuple[str, ...] = ()) -> str:
    """IR that defines the built-in functions which `ir` declares. The engine reports any that we lack.

    `machine` has the flags for a real GPU, whose pointers keep their address spaces.
    """
    wrappers = [_wrapper(symbol, bool(machine)) for symbol in _DECLARED.findall(ir)]
    wrappers += [_to_space(space, bool(machine)) for space in _TO_SPACE.findall(ir)]
    wrappers += [_SAMPLER] * ("@__translate_sampler_initializer(" in ir and not machine)
    text = "\n".join(sorted(filter(None, wrappers)))
    parts = {
        "-DNEEDS_IMAGES": r"cl::image",
        "-DNEEDS_ATOMICS": r"::atomic_(fetch|init|load|store|exchange|compare|flag)",
        f"-D__NBGPU_WARP_SIZE={warp_size}": r"::(work_group_|\w*sub_group)",
    }
    needs = [flag for flag, pattern in parts.items() if re.search(pattern, text)]
    if not text:
        return ""
    return cache.remember(lambda: _compile(text, needs, machine), "opencl built-ins", text, needs, machine)


def collective(name: str) -> tuple[str, str] | None:
    """The template in collectives.h that a reduction or a scan is an instance of, and its argument."""
    match = _COLLECTIVE.fullmatch(name)
    return (match[1], f"by_{match[2]}") if match else None


def _compile(wrappers: str, needs: list[str], machine: tuple[str, ...]) -> str:
    """`needs` turns on the headers that few sources have a use for."""
    command = ["clang", "-x", "c++", "-std=c++20", *(machine or ["--target=spir64"]), "-nostdinc", f"-I{INCLUDE}", "-w"]
    command += needs if machine else [*needs, "-fno-builtin"]
    command += ["-fno-exceptions", "-fno-math-errno", "-ffp-contract=off", "-fwrapv"]
    command += ["-flax-vector-conversions=none", "-S", "-emit-llvm", "-O1", "-Xclang", "-disable-llvm-passes"]
    command += ["-Xclang", "-disable-lifetime-markers", "-", "-o", "-"]
    result = zig.run(command, f'#include "opencl/builtins.h"\n{wrappers}\n'.encode())
    if result.returncode == 0:
        return result.stdout.decode()
    # Leave out what failed, so that the error comes with the line of the call.
    log = result.stderr.decode(errors="replace")
    failed = {int(line) - 2 for line in re.findall(r"<stdin>:(\d+):", log)} - {-1}
    if not failed:
        raise CompileError(Diagnostic("OpenCL's built-in functions did not compile", notes=(log[:1000],)))
    kept = (row for number, row in enumerate(wrappers.split("\n")) if number not in failed)
    return _compile("\n".join(kept), needs, machine)


def _to_space(space: str, is_hardware: bool) -> str:
    """clang turns `to_global` and its kin into calls of these."""
    number = ("global", "local", "private").index(space)
    result = f"__attribute__((address_space({(1, 3, 0)[number]}))) void*" if is_hardware else "void*"
    return f'extern "C" auto __to_{space}(void* p) {{ return ({result})cl::in_space(p, {number}); }}'


def _wrapper(symbol: str, spaces: bool) -> str | None:
    (name,), _, rest = mangling.demangle(symbol)
    types = mangling.parameter_types(rest)
    if types is None or (spaces and "ocl_image" in rest):  # A GPU's images are its own, so those stay calls.
        return None
    if match := _CONVERSION.fullmatch(name):
        name = f"convert<{match[1]}, {str(bool(match[2])).lower()}, {match[3] or 'unstated'}>"
    elif match := _VECTOR_ACCESS.fullmatch(name):
        operation, aligned, half, count, rounding = match.groups()
        stride = 4 if aligned and count == "3" else count or 1
        name = f"{operation}{half or ''}<{count or 1}, {stride}, {rounding or 'rte'}>"
    elif template := collective(name):
        name = f"{template[0]}<cl::{template[1]}>"
    elif name == "async_work_group_strided_copy":
        name += "<true>" if "copyPU3AS3" in symbol else "<false>"
    plain = [_SPACE.sub("", type) for type in types]
    parameters = ", ".join(f"{type} a{number}" for number, type in enumerate(types if spaces else plain))
    arguments = ", ".join(f"({type})a{number}" for number, type in enumerate(plain))
    call = f"cl::{re.sub('^(native|half)_|_explicit$', '', re.sub('^atom_', 'atomic_', name))}({arguments})"
    return f'extern "C" auto {symbol}({parameters}) {{ return {call}; }}'
