"""The options of `clBuildProgram`, as the compiler's."""

from __future__ import annotations

import dataclasses
import os
import re
import shlex

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import CompileError
from nbgpu.frontends import opencl_versions
from nbgpu.frontends.options import Options
from nbgpu.programs.opencl_api.statuses import Failure, Status

_FOR_CLANG = re.compile(r"-cl-std=CL[23]\.0|-cl-single-precision-constant|-cl-uniform-work-group-size|-w|-Werror")
_FAST_MATH = {"-cl-fast-relaxed-math": ["-D__FAST_RELAXED_MATH__=1"], "-cl-unsafe-math-optimizations": []}
# These allow what the engine has no use for, or ask for what it does anyway.
_GRANTED = re.compile(
    r"-g|-cl-(std=CL1\.[012]|opt-disable|mad-enable|no-signed-zeros|finite-math-only|denorms-are-zero|strict-aliasing"
    r"|fp32-correctly-rounded-divide-sqrt|kernel-arg-info|no-subgroup-ifp)"
)


def read(line: str, folder: str, of_the_program: Options) -> Options:
    """The macros, folders and flags that the host code was compiled with do not reach its kernels."""
    try:
        words = iter(shlex.split(line))
    except ValueError as error:
        raise Failure(Status.INVALID_BUILD_OPTIONS, f"cannot read its options: {str(error).lower()}") from None
    flags, folders, fast_math = [], [], of_the_program.fast_math
    for word in words:
        if word.startswith(("-D", "-I")):
            if not (value := word[2:] or next(words, "")):
                raise Failure(Status.INVALID_BUILD_OPTIONS, f"was given `{word}` with nothing after it")
            if word.startswith("-D"):
                flags.append(f"-D{value}")
            else:
                folders.append(os.path.join(folder, value))
        elif word in _FAST_MATH:
            flags, fast_math = [*flags, *_FAST_MATH[word]], True
        elif _FOR_CLANG.fullmatch(word):
            flags.append(word)
        elif not _GRANTED.fullmatch(word):
            help = "leave it out: only OpenCL's own options work on every device"
            raise Failure(Status.INVALID_BUILD_OPTIONS, f"does not know the option `{word}`", help=help)
    return of_the_program.changed(defines={}, include_dirs=folders, flags=flags, arch=None, fast_math=fast_math)


def with_sub_groups(options: Options, error: CompileError) -> Options | None:
    """For a source of 1.2 that failed without them: the device lists their extensions for every version."""
    lacks_them = any(re.search(r"undeclared \w+ '\w*sub_group", each.message) for each in error.diagnostics)
    if not lacks_them or opencl_versions.chosen(options.flags) >= 200:
        return None
    return options.changed(flags=[*options.flags, "-cl-std=CL3.0", opencl_versions.UNIFORM_FLAG])


def in_hosts_terms(error: Diagnostic) -> Diagnostic:
    """The remedy that names a version is worded for a magic and for Python."""
    help = re.sub(r"`-X=(\S+)`, or `flags=\S+` in Python", r"`\1` to the options of `clBuildProgram`", error.help)
    return dataclasses.replace(error, help=help)
