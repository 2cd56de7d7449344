"""Reads a command line that was written for nvcc or hipcc, for a build on the cpu device."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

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
}  # fmt: skip
_WITH_A_VALUE = {"o", "I", "D", "U", "l", "L", "O", "x", "std", "include", "Xcompiler", "fmad", "run-args"}
_JOINED = re.compile(r"-([IDUL]|O(?=\w$)|l(?!ineinfo$|ib$|ink$))(.+)")

# What is so here without being asked for.
_GRANTED = re.compile(
    r"g|G|debug|device-debug|lineinfo|generate-line-info|m64|link|f(no-)?gpu-rdc|hip-link|pthread|fPIC|fPIE|fpic"
    r"|(expt-)?extended-lambda|Wno-deprecated-gpu-targets|forward-unknown-to-host-\w+"
)
_GRANTED_WITH_A_VALUE = {"rdc", "relocatable-device-code", "cudart", "m", "machine", "default-stream", "t", "threads"}
_ARCHITECTURES = {
    *("arch", "gpu-architecture", "code", "gpu-code", "gencode", "generate-code"),
    *("offload-arch", "amdgpu-target", "cuda-gpu-arch"),
}

# Why a flag has no effect; then those that take a value, and those that do not.
_NO_EFFECT = {
    "there are no GPU registers or instructions to tune or to report": (
        "Xptxas ptxas-options maxrregcount Xnvlink nvlink-options Xcudafe ftz prec-div prec-sqrt dopt",
        "res-usage resource-usage dlto extra-device-vectorization munsafe-fp-atomics",
    ),
    "nbgpu brings its own compiler and linker": (
        "ccbin compiler-bindir Xlinker linker-options Werror diag-suppress keep-dir",
        "allow-unsupported-compiler keep save-temps v verbose",
    ),
    "OpenMP's pragmas are ignored, so its loops run on one thread": ("", "fopenmp"),
}
_OTHER_OUTPUTS = {"ptx", "cubin", "fatbin", "cuda", "E", "preprocess", "S", "M", "MM", "shared", "lib", "genco"}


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
    rest = list(reversed(words))
    while rest:
        word = rest.pop()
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
        if takes_value and not equals and name not in ("O", "Werror"):
            if not rest:
                raise ArgumentError(f"`{word}` needs a value")
            word = f"{word} {(value := rest.pop())}"
        if name in _OTHER_OUTPUTS:
            help = '`kernel.asm("ptx")` gives a kernel\'s PTX, and `"amdgcn"` its AMD assembly'
            raise ArgumentError(f"`{word}` cannot be done: only objects and programs can be built for the CPU", help)
        if name == "Xcompiler":
            rest += reversed([part for part in re.split(r"[,\s]+", value) if part.startswith("-")])
        elif name in _ARCHITECTURES and architectures.are_known([word]):
            line.targets.append(word)
        elif reason:
            line.unused.setdefault(reason, []).append(word)
        elif not (_GRANTED.fullmatch(name) or name in _GRANTED_WITH_A_VALUE or _take(line, name, value)):
            line.unused.setdefault("nbgpu does not know it", []).append(word)
    return line


def _take(line: CommandLine, name: str, value: str) -> bool:
    if name in ("D", "U", "O"):
        line.flags.append(f"-{name}{value}")
    elif name in ("l", "L"):
        line.flags += [f"-{name}{part}" for part in value.split(",")]
    elif name == "std":  # Our own headers need C++17, which accepts nearly all that came before it.
        line.flags += [f"-std={value}"] * bool(re.fullmatch(r"(c|gnu)\+\+2\w", value))
    elif name.endswith("relaxed-constexpr"):
        line.flags.append(f"-D{vendor_rules.RELAXED}")
    elif name == "include":
        line.flags += ["-include", value]
    elif name in ("w", "Wall", "Wextra") or name.startswith("Wno-"):
        line.flags += [f"-{name}", "-Wno-unknown-warning-option"]
    elif name in _WITH_A_VALUE or name in ("c", "dlink", "run", "version", "help", "use_fast_math", "ffp-contract"):
        line.values.setdefault(name, []).extend(value.split(",") if name == "I" else [value])
    else:
        return False
    return True
