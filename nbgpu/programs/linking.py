"""Links host code with our runtime, and with as little of the C++ library as it needs."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from nbgpu.diagnostics import Diagnostic, Span
from nbgpu.engine.native import libraries as support
from nbgpu.errors import CompileError
from nbgpu.frontends.clang import advice
from nbgpu.frontends.source import Source
from nbgpu.programs import cxx_library, system
from nbgpu.programs.result import NoMain
from nbgpu.toolchain import cache, native, zig

_RUNTIME = Path(__file__).parent / "native"
_UNDEFINED = re.compile(r"error: undefined (?:hidden )?symbol: (.*)\n((?:>>>.*\n)*)")
_DUPLICATE = re.compile(r"error: duplicate symbol: (.*)\n((?:>>>.*\n)*)")
_OF_THE_LIBRARY = re.compile(
    r"((vtable|VTT|typeinfo|typeinfo name) for |[\w ]+ )?(std::|__cxxabiv1::)"
    r"|__cxa_|__dynamic_cast|operator (new|delete)|typeinfo for (unsigned |long )*(int|char|float|double|long|bool)\b"
)
OF_THE_TOOLKITS = {"cuda", "cudart", "cudadevrt", "nvToolsExt", "culibos", "cublas", "cublasLt", "cufft", "curand"}
OF_THE_TOOLKITS |= {f"{name}_static" for name in ("cudart", "cublas", "cublasLt", "cufft", "curand")}
OF_THE_TOOLKITS |= {"amdhip64", "hiprand", "rocrand", "hipblas", "hipblaslt", "rocblas", "hipfft", "rocfft"}
_BUILT_IN = {"m", "c", "pthread", "rt", "dl", "stdc++", "stdc++fs", "c++", "gcc", "gcc_s", "gomp", "omp", "OpenCL"}
_BUILT_IN |= OF_THE_TOOLKITS
_FOR_A_GPU = re.compile(r"cu(?!rl|rses|ps|nit)|nv|npp|nccl|hip|roc(?!ksdb)")
_OF_A_LIBRARY = re.compile(r"(cu|hip)(blas|fft|rand)[A-Z]\w*|rocblas_\w+")
_MOST_ERRORS = 5
# What native/watch.h looks at in a checked program.
_WRAPPED: tuple[str, ...] = (
    "fwrite",
    "fread",
    "qsort",
    "memcmp",
    "bcmp",
    "free",
    "sem_post",
    "write",
    "pthread_create",
)
_WRAPPED += ("pthread_cond_signal", "pthread_cond_broadcast", "pthread_barrier_wait")
_WRAPPED += ("pthread_mutex_unlock", "pthread_spin_unlock", "pthread_rwlock_unlock")


def link(
    objects: Sequence[bytes],
    flags: Sequence[str],
    sources: Mapping[str, Source],
    target: native.Target,
    is_checked: bool = False,
) -> tuple[bytes, list[Diagnostic]]:
    """The executable, and a warning for each library in `flags` that is not here."""
    libraries, missing = _find_libraries(flags)
    agent, plain = runtime_objects(target)
    own = [*objects, agent, support.support_object(target)]
    wraps = [f"--wrap={name}" for name in _WRAPPED if is_checked]
    image, log = _attempt([*own, plain], libraries, wraps)
    library: list[bytes] = []
    for part in cxx_library.PARTS:
        if image is None and any(_OF_THE_LIBRARY.match(name) for name, _ in _UNDEFINED.findall(log)):
            library += cxx_library.objects(part, target)
            image, log = _attempt([*own, *library], libraries, wraps)
    if image is None:
        raise CompileError(_explain(log, sources, missing))
    message = "the library `{}` is not available on the cpu device, and the program did not need it"
    return image, [Diagnostic(message.format(name), severity="warning") for name in missing]


def runtime_objects(target: native.Target) -> list[bytes]:
    def compile_both() -> list[bytes]:
        flags = [*system.flags(target), "-fno-exceptions", "-fno-builtin-malloc", "-ffunction-sections"]
        portable = target._replace(native=False)
        return [native.compile_object(_RUNTIME / name, portable, flags) for name in ("agent.c", "plain.cpp")]

    texts = [path.read_bytes() for path in sorted(_RUNTIME.glob("*.*"))]
    return cache.remember(compile_both, "program runtime", texts, system.flags(target))


def is_replaced(library: str) -> bool:
    """Whether a file of this name is never linked: we have its contents, or it is for a GPU."""
    return library in _BUILT_IN or bool(_FOR_A_GPU.match(library))


def _find_libraries(flags: Sequence[str]) -> tuple[list[str], list[str]]:
    """The files that `-l` flags name in the `-L` folders or as `-l:PATH`, and the names that are not there."""
    folders = [os.path.abspath(flag[2:]) for flag in flags if flag.startswith("-L")]
    found, missing = [], []
    for name in (flag[2:] for flag in flags if flag.startswith("-l") and flag[2:] not in _BUILT_IN):
        paths = [os.path.join(folder, f"lib{name}{suffix}") for folder in folders for suffix in (".so", ".a")]
        paths = [name[1:]] if name.startswith(":") else paths
        if path := None if is_replaced(name) else next(filter(os.path.isfile, paths), None):
            found.append(path)
        else:
            missing.append(name)
    return found, missing


def _attempt(objects: Sequence[bytes], others: Sequence[str], flags: Sequence[str]) -> tuple[bytes | None, str]:
    loader, libraries = system.libraries()
    folders = dict.fromkeys(os.path.dirname(path) for path in (*libraries, *others))
    with tempfile.TemporaryDirectory(prefix="nbgpu-") as folder:
        inputs = [Path(folder, f"{number}.o") for number in range(len(objects))]
        for path, content in zip(inputs, objects, strict=True):
            path.write_bytes(content)
        output = Path(folder, "program")
        result = zig.run(
            [
                *("ld.lld", "-pie", "--threads=1", "--gc-sections", "--eh-frame-hdr", "--error-limit=0", "-z", "now"),
                *("--allow-shlib-undefined", f"--dynamic-linker={loader}", *(f"-rpath={folder}" for folder in folders)),
                *(*flags, *map(str, inputs), "--as-needed", *others, *libraries, "-o", str(output)),
            ]
        )
        return None if result.returncode else output.read_bytes(), result.stderr.decode(errors="replace")


def _explain(log: str, sources: Mapping[str, Source], missing: Sequence[str]) -> list[Diagnostic]:
    errors = []
    for name, places in _UNDEFINED.findall(log):
        name, span = name.replace("__device_stub__", ""), _place(places, sources)
        if name == "main":
            raise NoMain
        known = advice.improve(Diagnostic(f"undeclared '{name.partition('(')[0]}'", span), "")
        help = "define it, or add the file that does to the program"
        if _OF_A_LIBRARY.fullmatch(name):
            help = "on the cpu device the routines of cuBLAS, cuFFT and cuRAND are in their headers: include that"
        elif missing:
            help += f"; the library `{missing[0]}` is not available on the cpu device"
        errors.append(
            known if known.help else Diagnostic(f"`{name}` is declared, but defined nowhere", span, help=help)
        )
    for name, places in _DUPLICATE.findall(log):
        help = "define it in one file only; in a header, mark it `inline` or `static`"
        name = name.replace("__device_stub__", "")
        errors.append(Diagnostic(f"`{name}` is defined in more than one file", _place(places, sources), help=help))
    notes = tuple(log.splitlines()[:_MOST_ERRORS])
    return errors[:_MOST_ERRORS] or [Diagnostic("the program could not be linked", notes=notes)]


def _place(text: str, sources: Mapping[str, Source]) -> Span | None:
    for name, line in re.findall(r"(?m)(?:by |at |\()([^(\n]+?):(\d+)\)?$", text):
        path = os.path.normpath(name)
        for known, source in sources.items():
            if known == path or known.endswith(os.sep + path):
                return statement(source, int(line))
    return None


def statement(source: Source, line: int) -> Span:
    """All the code on a line."""
    span = source.span(line)
    rows = source.code.split("\n")
    code = rows[line - source.first_line] if span.text else ""
    start = len(code) - len(code.lstrip())
    return Span(line, start + 1, max(len(code.strip()), 1), span.text, span.file)
