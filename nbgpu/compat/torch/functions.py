"""The functions of an extension's module. Besides being called, each can be checked and profiled."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from nbgpu.compat.torch.extension import Extension, Mismatch

if TYPE_CHECKING:
    from nbgpu.analysis.check_report import Report
    from nbgpu.analysis.profile.result import Profile
    from nbgpu.programs.resident import Observer


class Overload(NamedTuple):
    number: int
    types: list[str]
    result_type: str
    parameters: Sequence[Sequence[Any]] = ()
    """For each `py::arg`, its name and any default."""
    doc: str = ""

    def bind(self, args: Sequence[Any], named: dict[str, Any]) -> list[Any]:
        bound, rest = list(args), dict(named)
        for name, *default in self.parameters[len(args) :]:
            bound += [rest.pop(name)] if name in rest else default
        if rest or len(bound) != len(self.types):
            raise Mismatch
        return [
            _number(value) if kind in ("int", "float") else value for kind, value in zip(self.types, bound, strict=True)
        ]

    def __str__(self) -> str:
        named = self.parameters or [[f"arg{number}"] for number in range(len(self.types))]
        parts = (
            f"{name}: {kind}" + "".join(f" = {value!r}" for value in default)
            for (name, *default), kind in zip(named, self.types, strict=False)
        )
        return f"({', '.join(parts)}) -> {self.result_type}"


def _number(value: Any) -> Any:
    return value.item() if isinstance(value, torch.Tensor) and value.numel() == 1 else value


class Function:
    def __init__(self, extension: Extension, name: str) -> None:
        self._extension, self.__name__, self.__qualname__ = extension, name, name
        self._overloads: list[Overload] = []

    def add(self, overload: Overload) -> None:
        self._overloads.append(overload)
        self.__doc__ = "\n".join(f"{self.__name__}{one}\n\n{one.doc}\n" for one in self._overloads)

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        return self._call(args, named, _listing_kernels() if torch.autograd._profiler_enabled() else None)

    def _call(self, args: Sequence[Any], named: dict[str, Any], observer: Observer | None) -> Any:
        for overload in self._overloads:
            with contextlib.suppress(Mismatch):
                return self._extension.call(overload.number, overload.bind(args, named), observer)
        supported = "".join(f"\n    {number}. {one}" for number, one in enumerate(self._overloads, 1))
        given = [*map(_described, args), *(f"{name}={_described(value)}" for name, value in named.items())]
        raise TypeError(
            f"{self.__name__}(): incompatible function arguments. The following argument types are supported:"
            f"{supported}\n\nInvoked with: {', '.join(given)}"
        )

    def check(self, /, *args: Any, **named: Any) -> Report:
        """Calls it, and looks for races and more in every launch that it makes. The arguments stay as they are."""
        from nbgpu.compat.torch import observing

        return observing.check(self._extension, self.__name__, self._call, args, named)

    def profile(self, /, *args: Any, kernel: str | None = None, every_block: bool = False, **named: Any) -> Profile:
        """Calls it, and profiles its first launch, or the first of `kernel`. The arguments stay as they are."""
        from nbgpu.compat.torch import observing

        return observing.profile(self._extension, self.__name__, self._call, args, named, kernel, every_block)

    def __repr__(self) -> str:
        return f"<function {self.__name__} of the extension {self._extension.name}>"


def _listing_kernels() -> Observer:
    """For PyTorch's profiler."""
    return lambda build, call, stream: torch.profiler.record_function(call.kernel.name)


def _described(value: Any) -> str:
    return f"a tensor of shape {tuple(value.shape)}" if isinstance(value, torch.Tensor) else repr(value)[:80]
