"""`torch.utils.cpp_extension`: `load` and `load_inline`, which build for the cpu device."""

from __future__ import annotations

import dataclasses
import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch

from nbgpu.api import adapters
from nbgpu.backends.cpu.device import CpuDevice
from nbgpu.compat import sources as inline_sources
from nbgpu.compat.torch import failures
from nbgpu.compat.torch.extension import Extension
from nbgpu.compat.torch.functions import Function, Overload
from nbgpu.compat.torch.library import Operators
from nbgpu.errors import ArgumentError, CompileError
from nbgpu.frontends import includes
from nbgpu.frontends.cuda import vendor_rules
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.frontends.unit import Unit
from nbgpu.programs import building, files, nvcc_flags, running
from nbgpu.runtime import context

_RUNTIME = Path(building.__file__).parent / "native" / "pytorch.cu"
_RUNTIME_OPTIONS = Options().changed(flags=["-g0"])
"""With no lines of its own, an error is reported where the extension called it."""
_HEADERS = "torch/", "ATen/", "c10/", "pybind11/", "THC/"
_FOR_THE_PROCESSOR = re.compile(r"-m(arch=native|avx\w*|fma|f16c|s?sse[\d.]*)")
Several = str | Sequence[str] | None


class _Loaded(NamedTuple):
    key: object
    module: ModuleType
    extension: Extension
    operators: Operators


_loaded: dict[str, _Loaded] = {}
"""The newest of each name. An older one's process lives as long as its functions."""


def load(
    name: str,
    sources: Any,
    extra_cflags: Several = None,
    extra_cuda_cflags: Several = None,
    extra_sycl_cflags: Several = None,
    extra_ldflags: Several = None,
    extra_include_paths: Several = None,
    build_directory: str | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    is_standalone: bool = False,
    keep_intermediates: bool = True,
) -> ModuleType | None:
    """Builds an extension from files, and gives its module."""
    if is_standalone or with_sycl:
        raise adapters.gap(f"torch.utils.cpp_extension.load({'is_standalone' if is_standalone else 'with_sycl'}=True)")
    flags = _Flags(name, extra_cflags, extra_cuda_cflags, extra_ldflags, extra_include_paths)
    units = [flags.unit(Source.from_file(path), str(path).endswith(".cu")) for path in _several(sources)]
    module = _build(name, units, verbose)
    return module if is_python_module else None


def load_inline(
    name: str,
    cpp_sources: Several,
    cuda_sources: Several = None,
    sycl_sources: Several = None,
    functions: str | Sequence[str] | Mapping[str, str] | None = None,
    extra_cflags: Several = None,
    extra_cuda_cflags: Several = None,
    extra_sycl_cflags: Several = None,
    extra_ldflags: Several = None,
    extra_include_paths: Several = None,
    build_directory: str | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    with_pytorch_error_handling: bool = True,
    keep_intermediates: bool = True,
    use_pch: bool = False,
    no_implicit_headers: bool = False,
) -> ModuleType | None:
    """Builds an extension from text, and gives its module. `functions` are bound for you."""
    if sycl_sources or with_sycl:
        raise adapters.gap("torch.utils.cpp_extension.load_inline(sycl_sources=...)")
    flags = _Flags(name, extra_cflags, extra_cuda_cflags, extra_ldflags, extra_include_paths)
    texts = {"main.cpp": [*_several(cpp_sources), *_bindings(functions)], "cuda.cu": _several(cuda_sources)}
    if not all(isinstance(text, str) for parts in texts.values() for text in parts):
        raise ArgumentError("`cpp_sources` and `cuda_sources` want text, or lists of text")
    own = "cuda.cu" if texts["cuda.cu"] else "main.cpp"
    units = [
        flags.unit(_inline("\n".join(parts), file, is_own=file == own), file == "cuda.cu", has_pytorch=True)
        for file, parts in texts.items()
        if parts
    ]
    module = _build(name, units, verbose)
    return module if is_python_module else None


def _inline(text: str, file: str, is_own: bool) -> Source:
    """Under PyTorch's name for it. The one that has the code is on the user's own lines, if it can be found there."""
    source = inline_sources.locate(text) if is_own else Source.from_text(text)
    return source if source.name or source.first_line > 1 else dataclasses.replace(source, name=file)


def _several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given or ())


def _bindings(functions: str | Sequence[str] | Mapping[str, str] | None) -> list[str]:
    if functions is None:
        return []
    docs = functions if isinstance(functions, Mapping) else {name: name for name in _several(functions)}
    rows = (f'm.def("{name}", {name}, R"doc({doc})doc");' for name, doc in docs.items())
    return ["PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {", *rows, "}"]


class _Flags:
    def __init__(self, name: str, for_cxx: Several, for_cuda: Several, for_linker: Several, folders: Several) -> None:
        shared = [*_words(for_linker), *(f"-I{folder}" for folder in _several(folders))]
        self._lines = nvcc_flags.read([*_words(for_cxx), *shared]), nvcc_flags.read([*_words(for_cuda), *shared])
        self._name = name
        self._for_processor = [word for word in _words(for_cxx) if _FOR_THE_PROCESSOR.fullmatch(word)]

    def unit(self, source: Source, is_cuda: bool, has_pytorch: bool = False) -> Unit:
        given, usual = self._lines[is_cuda].options, adapters.options()
        # A wrapper gains nothing from optimising, and would lose the lines of its errors.
        flags = [
            flag
            for flag in given.flags
            if not (is_cuda and flag.startswith("-O")) and not flag.startswith("-U__CUDA_NO")
        ]
        options = usual.changed(
            defines={**usual.defines, "TORCH_EXTENSION_NAME": self._name},
            flags=[*flags, *self._for_processor * (not is_cuda), *usual.flags, f"-D{vendor_rules.RELAXED}"],
            include_dirs=[*given.include_dirs, *usual.include_dirs],
            fast_math=given.fast_math or usual.fast_math,
            fma=given.fma and usual.fma,
        )
        [unit] = files.units([source], "cuda", options)
        named = (name for one in (source, *unit.headers.values()) for name in includes.included_names(one))
        if has_pytorch or any(name.startswith(_HEADERS) for name in named):
            return unit._replace(language="cuda", preamble=includes.PYTORCH_EXTENSION)
        return unit


def _words(flags: Several) -> Iterable[str]:
    """PyTorch joins them into a command line, so one may hold several."""
    return shlex.split(" ".join(map(str, _several(flags))))


def _build(name: str, units: Sequence[Unit], verbose: bool) -> ModuleType:
    current = context.current_device()
    device = current if isinstance(current, CpuDevice) else context.find_device("cpu")
    assert isinstance(device, CpuDevice)
    timeout = adapters.options().timeout
    key = device, timeout, [unit.key for unit in units]
    if name in _loaded and _loaded[name].key == key:
        return _loaded[name].module
    if verbose:
        print(f"Building the extension {name} for nbgpu's {device.id} device...", file=sys.stderr)
    runtime = Unit(Source.from_file(_RUNTIME), {}, "cuda", _RUNTIME_OPTIONS, preamble=includes.PYTORCH_EXTENSION)
    try:
        with running.recording_compile(name, "cuda", device):
            executable = building.build([*units, runtime], device)
    except CompileError as error:
        raise failures.build_error(error) from None
    for warning in executable.warnings:
        if verbose or warning.code in ("architecture", vendor_rules.CODE):
            print(f"warning: {warning}\n", file=sys.stderr)
    extension = Extension(name, executable, device, timeout)
    with torch._C.DisableTorchFunction():
        definitions = extension.start()
    if name in _loaded:
        _loaded.pop(name).operators.close()
    _loaded[name] = loaded = _Loaded(key, ModuleType(name), extension, Operators(extension))
    try:
        _define(loaded, definitions)
    except BaseException:
        _loaded.pop(name).operators.close()
        raise
    return loaded.module


def _define(loaded: _Loaded, definitions: Sequence[Sequence[Any]]) -> None:
    for kind, *details in sorted(definitions, key=lambda definition: definition[0] == "kernel"):
        if kind == "schema":
            loaded.operators.define(*details)
        elif kind == "kernel":
            loaded.operators.implement(*details)
        else:
            *path, name = details[0].split(".")
            names = vars(loaded.module)
            for part in path:
                names = vars(names.setdefault(part, ModuleType(f"{names['__name__']}.{part}")))
            if kind == "attribute":
                names[name] = details[1]
            else:
                _, (number, types, result_type), doc, parameters = details
                function = names.setdefault(name, Function(loaded.extension, name))
                function.add(Overload(number, types, result_type, parameters, doc))


def close_all() -> None:
    while _loaded:
        _, loaded = _loaded.popitem()
        loaded.operators.close()
        loaded.extension.close()


NAMES: dict[str, Any] = {
    "load": load,
    "load_inline": load_inline,
    "CUDA_HOME": None,
    "ROCM_HOME": None,
    "IS_HIP_EXTENSION": False,
    "include_paths": lambda *args, **kwargs: [],
    "library_paths": lambda *args, **kwargs: [],
    "is_ninja_available": lambda: True,
    "verify_ninja_availability": lambda: None,
}
