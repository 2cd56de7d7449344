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
_SPACE = re.compile(r"__attribute__\S+ ")
_CONVERSION = re.compile(r"convert_([a-z]+\d*)(_sat)?(?:_(rt[enpz]))?")
_VECTOR_ACCESS = re.compile(r"(vload|vstore)(a?)(_half)?(\d*)(?:_(rt[enpz]))?")


def builtins(ir: str, machine: tuple[str, ...] = ()) -> str:
    """IR that defines the built-in functions which `ir` declares. The engine reports any that we lack.

    `machine` has the flags for a real GPU, whose pointers keep their address spaces.
    """
    wrappers = [_wrapper(symbol, bool(machine)) for symbol in _DECLARED.findall(ir)]
    text = "\n".join(sorted(filter(None, wrappers)))
    return cache.remember(lambda: _compile(text, machine), "opencl built-ins", text, machine) if text else ""


def _compile(wrappers: str, machine: tuple[str, ...]) -> str:
    command = ["clang", "-x", "c++", "-std=c++20", *(machine or ["--target=spir64"]), "-nostdinc", f"-I{INCLUDE}", "-w"]
    command += [] if machine else ["-fno-builtin"]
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
    return _compile("\n".join(row for number, row in enumerate(wrappers.split("\n")) if number not in failed), machine)


def _wrapper(symbol: str, spaces: bool) -> str | None:
    (name,), _, rest = mangling.demangle(symbol)
    types = mangling.parameter_types(rest)
    if types is None:
        return None
    if match := _CONVERSION.fullmatch(name):
        name = f"convert<{match[1]}, {str(bool(match[2])).lower()}, {match[3] or 'unstated'}>"
    elif match := _VECTOR_ACCESS.fullmatch(name):
        operation, aligned, half, count, rounding = match.groups()
        stride = 4 if aligned and count == "3" else count or 1
        name = f"{operation}{half or ''}<{count or 1}, {stride}, {rounding or 'rte'}>"
    elif name == "async_work_group_strided_copy":
        name += "<true>" if "copyPU3AS3" in symbol else "<false>"
    plain = [_SPACE.sub("", type) for type in types]
    parameters = ", ".join(f"{type} a{number}" for number, type in enumerate(types if spaces else plain))
    arguments = ", ".join(f"({type})a{number}" for number, type in enumerate(plain))
    call = f"cl::{re.sub('^(native|half)_', '', re.sub('^atom_', 'atomic_', name))}({arguments})"
    return f'extern "C" auto {symbol}({parameters}) {{ return {call}; }}'
