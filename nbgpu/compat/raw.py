"""Modules and kernels that are written in CUDA C++, as PyCUDA and CuPy hold them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from nbgpu.api import library_streams
from nbgpu.api.adapters import Partial, gap
from nbgpu.api.kernel import Kernel, Launcher
from nbgpu.api.module import Module
from nbgpu.backends.device import HostArray, Resources
from nbgpu.compat import raw_arguments
from nbgpu.errors import Error, UnknownName, warn_user
from nbgpu.frontends import architectures, dtypes
from nbgpu.frontends.ctype import CType, Signature
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.runtime import arguments, context, mapped
from nbgpu.runtime.launch import Launch


class Code:
    """A compiled source."""

    def __init__(self, source: Source, options: Options) -> None:
        self.module = Module(source, "cuda", options)
        self.variables: dict[str, HostArray] = {}
        """The bytes of those whose address was asked for. Each build has its own, so they are copied at a launch."""
        for warning in self.module.warnings:
            if warning.span:
                warn_user(str(warning))

    def kernel(self, name: str, remedy: str = "") -> Kernel:
        """With a `remedy`, a kernel that C++ has mangled is not found by its plain name, as on a GPU."""
        for known in self.module._declared.values():
            for declared in known:
                if isinstance(declared, Signature) and name == declared.symbol.lstrip("@").removesuffix(".user"):
                    return self.module[declared.name]
        plain, is_instance, rest = name.strip().removeprefix("&").partition("<")
        kernel = self.module[plain.strip()]
        kernel._raise_if_refused(self.module.warnings)
        if remedy:
            raise UnknownName(f"the module has no symbol `{name}`: C++ gives that kernel another name", remedy)
        return kernel.specialize(*_split(rest.removesuffix(">"))) if is_instance else kernel

    def variable(self, name: str) -> HostArray:
        if name not in self.variables:
            self.variables[name] = mapped.of(self.module.symbols._find(name).read())
        return self.variables[name]

    def store_variables(self) -> None:
        for name, content in self.variables.items():
            self.module.symbols._find(name).write(content)

    def load_variables(self) -> None:
        for name, content in self.variables.items():
            np.copyto(content, self.module.symbols._find(name).read())


def _split(text: str) -> list[str]:
    """At the commas that are in no brackets."""
    parts, depth = [""], 0
    for piece in re.split(r"([<>(),])", text):
        depth += (piece in ("<", "(")) - (piece in (">", ")"))
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts if part.strip()]


class Function(Partial):
    """A kernel of a `Code`. `check`, `profile` and `time` take what a call takes, and are as `Launcher`'s."""

    _upload: str
    """The library's call for copying an array to the device."""

    def __init__(self, code: Code, kernel: Kernel) -> None:
        self._code, self._kernel = code, kernel
        declared = code.module._declared[kernel.name][0]
        places = [None] * len(declared.parameters)
        self._build, self._signature = kernel._resolve(declared, code.module._device, places, {})
        self._exact = [
            dtypes.dtype_of(type).type if type.kind in ("int", "uint", "float") else None
            for _, type in self._signature.parameters
        ]
        """For each parameter, the class of NumPy's whose numbers need no look."""

    def _prepare(self, *args: Any, **named: Any) -> tuple[Launcher, Sequence[Any]]:
        """From the arguments of a call in the library's own form."""
        raise NotImplementedError

    def _launcher(self, grid: Any, block: Any, stream: Any, shared_bytes: int | None) -> Launcher:
        if (stream := library_streams.for_launch(stream)) is None and not shared_bytes:
            return self._kernel[grid, block]
        return self._kernel[grid, block, stream, shared_bytes or 0]

    def _converted(self, args: Sequence[Any]) -> list[Any]:
        rows = zip(self._signature.parameters, self._exact, arguments.in_order(self._signature, args, {}), strict=True)
        return [
            value if value.__class__ is exact else self._convert(name, type, value)
            for (name, type), exact, value in rows
        ]

    def _convert(self, name: str, type: CType, value: Any) -> Any:
        return raw_arguments.convert(name, type, value, self._upload)

    def _run(self, launcher: Launcher, args: Sequence[Any]) -> Launch:
        if not self._code.variables:
            return launcher(*args)
        self._code.store_variables()
        launch = launcher(*args)
        self._code.load_variables()
        return launch

    def _analysed(self, method: str, args: Sequence[Any], named: dict[str, Any]) -> Any:
        launcher, converted = self._prepare(*args, **named)
        self._code.store_variables()
        return getattr(launcher, method)(*converted)

    def check(self, *args: Any, **named: Any) -> Any:
        return self._analysed("check", args, named)

    def profile(self, *args: Any, **named: Any) -> Any:
        return self._analysed("profile", args, named)

    def trace(self, *args: Any, **named: Any) -> Any:
        return self._analysed("trace", args, named)

    def time(self, *args: Any, **named: Any) -> Any:
        return self._analysed("time", args, named)

    @property
    def _resources(self) -> Resources:
        return self._build.resources(self._signature)

    @property
    def shared_size_bytes(self) -> int:
        return self._resources.shared_bytes

    @property
    def max_threads_per_block(self) -> int:
        most = context.current_device().limits.threads
        return min(self._signature.max_threads or most, self._resources.max_threads, most)

    def __getattr__(self, name: str) -> Any:
        if name != "num_regs":
            return super().__getattr__(name)
        if (registers := self._resources.registers) is None:
            raise gap(f"{self._stands_for}.num_regs", "code for the CPU has no GPU registers to count")
        return registers

    def _allow_shared(self, nbytes: int) -> None:
        """As a kernel opts in to more than 48 KiB."""
        roomy = architectures.oldest_with(0, nbytes + self.shared_size_bytes)
        if roomy is None:
            raise Error(f"no GPU gives a block {nbytes} bytes of shared memory", "use smaller tiles")
        if nbytes + self.shared_size_bytes > architectures.PLAIN_SHARED and not self._kernel._options.arch:
            own = architectures.TABLE.get(self._build.arch, roomy)
            self._kernel = self._kernel.options(arch=max(own, roomy, key=lambda known: known.level).name)
