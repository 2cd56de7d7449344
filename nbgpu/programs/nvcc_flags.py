"""Reads a command line that was written for nvcc or hipcc, for a build on the cpu device."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nbgpu.diagnostics import Diagnostic
from nbgpu.errors import ArgumentError
from nbgpu.frontends import architectures
from nbgpu.frontends.cuda import vendor_rules
from nbgpu.frontends.options import Options

_LONG_NAMES = {
    "output-file": "o", "include-path": "I", "isystem": "I", "system-include": "I", "define-macro": "D",
    "undefine-macro": "U", "library": "l", "library-path": "L", "optimize": "O", "pre-include": "include",
    "compiler-options": "Xcompiler", "compile": "c", "device-c": "c", "dc": "c", "device-w": "c", "dw": "c",
    "device-link": "dlink", "V": "version", "h": "help", "disable-warnings": "w", "ffast-math": "use_fast_math",
    "iquote": "I", "idirafter": "I", "verbose": "v", "options-file": "optf", "output-directory": "odir",
    "linker-options": "Xlinker", "archive": "lib", "MM": "M", "MMD": "MD", "generate-dependencies": "M",
    "generate-nonsystem-dependencies": "M", "generate-dependencies-with-compile": "MD", "dependency-output": "MF",
    "generate-nonsystem-dependencies-with-compile": "MD", "dependency-target-name": "MT",
    "generate-dependency-targets": "MP",
}  # fmt: skip
_WITH_A_VALUE = {"o", "I", "D", "U", "l", "L", "O", "x", "std", "include", "Xcompiler", "fmad", "run-args"}
_WITH_A_VALUE |= {"MF", "MT", "MQ", "odir", "optf", "Xlinker", "default-stream"}
_SWITCHES = {"c", "dlink", "lib", "shared", "run", "M", "MD", "MP", "v", "version", "help", "use_fast_math"}
_JOINED = re.compile(
    r"-([IDUL]|O(?=\w$)|l(?!ineinfo$|ib$|ink$)|M[FTQ]|isystem|iquote|x(?=(?:c|cu|hip|c\+\+)$)"
    r"|o(?!dir|pt|bjtemp|ffload|utput-))(.+)"
)
# For a file with no GPU code, these choose the processor's instructions or change what the code means.
_MACHINE_FLAG = re.compile(r"m(arch|avx\w*|s?sse[\d.]*|fma|bmi2?|popcnt|f16c)|f(unsigned-char|wrapv|common)")
_FOR_NO_LINKER = re.compile(r"-*(rpath|soname|dependency-file|(no-)?as-needed|(start|end)-group|export-dynamic|v$).*")
_KINDS_OF_WARNING = re.compile(r"(all-warnings|cross-execution-space-call|reorder|deprecated-declarations|ext-)[\w,-]*")
_AS_IN_NVCC = {"@": "-optf=", "-Wl,": "-Xlinker=", "-Wp,": "-Xcompiler="}
_MOST_FILES_OF_OPTIONS = 100

# What is so here without being asked for.
_GRANTED = re.compile(
    r"g|G|debug|device-debug|lineinfo|generate-line-info|m64|link|f(no-)?gpu-rdc|hip-link|pthread|fPIC|fPIE|fpic"
    r"|(expt-)?extended-lambda|Wno-deprecated-gpu-targets|forward-unknown-to-host-\w+"
    r"|g(gdb)?\d?|pipe|rdynamic|pedantic|Ofast|rtlib|unwindlib|print-targets|mtune|W(?!error$)[\w+-]+"
    r"|f(no-)?(strict-aliasing|omit-frame-pointer|unroll-loops|visibility[\w-]*|diagnostics[\w-]*|exceptions)"
)
_GRANTED_WITH_A_VALUE = {"rdc", "relocatable-device-code", "cudart", "m", "machine", "t", "threads"}
_ARCHITECTURES = {
    *("arch", "gpu-architecture", "code", "gpu-code", "gencode", "generate-code"),
    *("offload-arch", "amdgpu-target", "cuda-gpu-arch"),
}

_OWN_TOOLS = "nbgpu brings its own compiler and linker"
# Why a flag has no effect; then those that take a value, and those that do not.
_NO_EFFECT = {
    "there are no GPU registers or instructions to tune or to report": (
        "Xptxas ptxas-options maxrregcount Xnvlink nvlink-options Xcudafe ftz prec-div prec-sqrt dopt",
        "res-usage resource-usage dlto extra-device-vectorization munsafe-fp-atomics",
    ),
    _OWN_TOOLS: (
        "ccbin compiler-bindir Werror diag-suppress keep-dir",
        "allow-unsupported-compiler keep save-temps",
    ),
    "OpenMP's pragmas are ignored, so its loops run on one thread": ("", "fopenmp"),
}
_OTHER_OUTPUTS = {"ptx", "cubin", "fatbin", "cuda", "E", "preprocess", "S", "fsyntax-only", "genco"}


@dataclass
class CommandLine:
    inputs: list[str] = field(default_factory=list)
    values: dict[str, list[str]] = field(default_factory=dict)
    """By each flag's short name."""
    flags: list[str] = field(default_factory=list)
    """For clang."""
    targets: list[str] = field(default_factory=list)
    """The flags that name architectures."""
    unused: dict[str, list[str]] = field(default_factory=dict)
    """By the reason."""
    whole: list[str] = field(default_factory=list)
    """The inputs and the `-l` flags after `--whole-archive`."""

    def last(self, name: str) -> str | None:
        return self.values[name][-1] if name in self.values else None

    @property
    def options(self) -> Options:
        return Options().changed(
            include_dirs=self.values.get("I", ()),
            flags=[*self.flags, *self.targets, *[architectures.FROM_A_COMMAND] * bool(self.targets)],
            fast_math="use_fast_math" in self.values,
            fma=self.last("fmad") != "false" and self.last("ffp-contract") != "off",
        )

    @property
    def remarks(self) -> list[Diagnostic]:
        return [
            Diagnostic(f"{', '.join(f'`{flag}`' for flag in flags)}: no effect, as {reason}", severity="warning")
            for reason, flags in self.unused.items()
        ]


def read(words: Sequence[str]) -> CommandLine:
    line = CommandLine()
    rest, is_whole, files_read = list(reversed(words)), False, 0
    while rest:
        word = rest.pop()
        word = next((nvccs + word[len(gccs) :] for gccs, nvccs in _AS_IN_NVCC.items() if word.startswith(gccs)), word)
        line.whole += [word] * is_whole
        if not word.startswith("-"):
            line.inputs.append(word)
            continue
        name, equals, value = word.lstrip("-").partition("=")
        if joined := _JOINED.fullmatch(word):
            name, equals, value = joined[1], "=", joined[2].removeprefix("=")
        name = _LONG_NAMES.get(name, name)
        reason = next((why for why, names in _NO_EFFECT.items() if name in " ".join(names).split()), "")
        takes_value = name in _WITH_A_VALUE | _GRANTED_WITH_A_VALUE | _ARCHITECTURES
        takes_value |= name in _NO_EFFECT.get(reason, [""])[0].split()
        takes_value &= name != "Werror" or bool(rest and _KINDS_OF_WARNING.fullmatch(rest[-1]))
        if takes_value and not equals and name != "O":
            if not rest:
                raise ArgumentError(f"`{word}` needs a value")
            word = f"{word} {(value := rest.pop())}"
        if name in _OTHER_OUTPUTS:
            help = '`kernel.asm("ptx")` gives a kernel\'s PTX, and `"amdgcn"` its AMD assembly'
            raise ArgumentError(f"`{word}` cannot be done: only objects and programs can be built for the CPU", help)
        if name == "Xcompiler":
            rest += reversed([part for part in re.split(r"[,\s\"]+", value) if part.startswith("-")])
        elif name == "optf":
            if (files_read := files_read + 1) > _MOST_FILES_OF_OPTIONS:
                raise ArgumentError(f"the file of options {value} names itself")
            rest += reversed([part for path in value.split(",") for part in _words_in(path)])
        elif name == "Xlinker":
            parts = value.split(",")
            is_whole = "--whole-archive" in parts or (is_whole and "--no-whole-archive" not in parts)
            named = [part for part in parts if re.fullmatch(r"-[lL].+|[^-].*\.[ao]", part)]
            line.whole += named * ("--whole-archive" in parts)
            rest += reversed(named)
            if not (named or "whole-archive" in value or _FOR_NO_LINKER.match(value) or not value.startswith("-")):
                line.unused.setdefault(_OWN_TOOLS, []).append(word)
        elif _MACHINE_FLAG.fullmatch(name):
            line.values.setdefault("machine-flag", []).append(word)
        elif name in _ARCHITECTURES and architectures.are_known([word]):
            line.targets.append(word)
        elif reason:
            line.unused.setdefault(reason, []).append(word)
        elif not (_take(line, name, value) or _GRANTED.fullmatch(name) or name in _GRANTED_WITH_A_VALUE):
            line.unused.setdefault("nbgpu does not know it", []).append(word)
    return line


def _words_in(path: str) -> list[str]:
    try:
        return shlex.split(os.fsdecode(Path(path).read_bytes()))
    except (OSError, ValueError) as error:
        raise ArgumentError(f"the file of options {path} cannot be read: {error}") from None


def _take(line: CommandLine, name: str, value: str) -> bool:
    if name in ("D", "U", "O"):
        line.flags.append(f"-{name}{value}")
    elif name in ("l", "L"):
        line.flags += [f"-{name}{part}" for part in value.split(",")]
    elif name == "std":  # Our own headers need C++17, which accepts nearly all that came before it.
        line.flags += [f"-std={value}"] * bool(re.fullmatch(r"(c|gnu)\+\+2\w", value))
    elif name.endswith("relaxed-constexpr"):
        line.flags.append(f"-D{vendor_rules.RELAXED}")
    elif name in ("default-stream", "fgpu-default-stream"):
        line.flags += [f"--default-stream={value}"] * (value == "per-thread")
    elif name == "include":
        line.flags += ["-include", os.path.abspath(value) if os.path.isfile(value) else value]
    elif name in ("w", "Wall", "Wextra") or name.startswith("Wno-"):
        line.flags += [f"-{name}", "-Wno-unknown-warning-option"]
    elif name in _WITH_A_VALUE | _SWITCHES or name == "ffp-contract":
        line.values.setdefault(name, []).extend(value.split(",") if name == "I" else [value])
    else:
        return False
    return True
