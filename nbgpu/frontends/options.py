"""How a source is to be compiled and its kernels run."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import math
import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast, get_args

from nbgpu.errors import ArgumentError
from nbgpu.frontends import architectures

if TYPE_CHECKING:
    import argparse

Lowering = Literal["auto", "lanes", "threads"]
Observer = Literal["checker", "profiler", "meter", "tracer", "origins"]
Maker = Literal["NVIDIA", "AMD"]
Function = TypeVar("Function", bound=Callable[..., Any])

MOST_GPUS = 16
_DEFAULT_STREAM = re.compile(r"--?(?:fgpu-)?default-stream[=\0 ](per-thread|legacy|null)")
_MACRO_NAME = re.compile(r"[^\W\d]\w*(\([\w\s,.]*\))?")


def _defines(defines: Mapping[str, object] | None) -> dict[str, str]:
    if not isinstance(defines or {}, Mapping):
        raise ArgumentError(f"`defines` wants a dict, but got {defines!r}", 'write defines={"TILE": 16}')
    result = {}
    for name, value in (defines or {}).items():
        text = "1" if value is None else {"True": "1", "False": "0"}.get(str(value), str(value))
        if not isinstance(name, str) or not _MACRO_NAME.fullmatch(name):
            raise ArgumentError(f"{name!r} is not a name that a macro can have")
        if "\n" in text:
            raise ArgumentError(f"the value of the macro `{name}` has more than one line")
        result[name] = text
    return result


def _several(values: Any) -> Iterable[Any]:
    return (values,) if isinstance(values, str | os.PathLike) else values or ()


def _timeout(seconds: Any) -> float | None:
    if seconds is None or seconds == math.inf:
        return None
    if not isinstance(seconds, numbers.Real) or not float(seconds) > 0:
        raise ArgumentError(f"`timeout` wants a number of seconds above zero, but got {seconds!r}")
    return float(seconds)


def _gpus(count: Any) -> int:
    if not isinstance(count, numbers.Integral) or isinstance(count, bool) or not 1 <= int(count) <= MOST_GPUS:
        raise ArgumentError(f"`gpus` wants a number from 1 to {MOST_GPUS}, but got {count!r}")
    return int(count)


def checked_lowering(name: Any, setting: str = "`lowering`") -> Lowering:
    if not isinstance(name, str) or name not in get_args(Lowering):
        raise ArgumentError(f"{setting} wants auto, lanes or threads, but got {name!r}")
    return cast(Lowering, name)


def _folders(paths: Any) -> tuple[str, ...]:
    return tuple(os.path.abspath(os.path.expanduser(path)) for path in _several(paths))


def _words(words: Any) -> tuple[str, ...]:
    return tuple(map(str, _several(words)))


def _flags(words: Any) -> tuple[str, ...]:
    """clang lacks the flags that choose a default stream, so each becomes the macro that does the same."""
    joined = "\0".join(_words(words))
    per_thread = "-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1\0-DHIP_API_PER_THREAD_DEFAULT_STREAM=1"
    chosen = _DEFAULT_STREAM.sub(lambda flag: per_thread * (flag[1] == "per-thread"), joined)
    return _words(words) if chosen == joined else tuple(filter(None, chosen.split("\0")))


def _option(default: Any, normalise: Callable[[Any], Any], *flags: str, **on_a_line: Any) -> Any:
    """`flags` and `on_a_line` are argparse's, for the magics and the command."""
    metadata = {"normalise": normalise, "flags": flags, "on_a_line": on_a_line, "default": default}
    return field(default_factory=lambda: normalise(default), metadata=metadata)


def _switch(default: bool, flag: str, help: str) -> Any:
    return _option(default, bool, flag, action="store_false" if default else "store_true", help=help)


@dataclass(frozen=True)
class Options:
    """Every option, defined once: for `compile`, `run`, `Kernel.options`, the magics and the command."""

    defines: Mapping[str, str] = _option(
        None, _defines, "-D", action="append", metavar="NAME[=VALUE]", help="define a macro"
    )
    include_dirs: tuple[str, ...] = _option(
        (), _folders, "-I", action="append", metavar="DIR", help="also look for headers here"
    )
    flags: tuple[str, ...] = _option(
        (), _flags, "-X", "--flag", action="append", metavar="FLAG", help="pass a flag to the compiler"
    )
    arch: str | None = _option(
        None, architectures.checked, "--arch", help="the GPU that the cpu device acts as, such as sm_80 or gfx90a"
    )
    device: str | None = _option(None, lambda device: device, "-d", "--device", help="run only on this device")
    check: bool = _switch(False, "--check", "check every launch for races and unwritten memory")
    bounds: bool = _switch(True, "--no-bounds", "leave out the bounds checks")
    fast_math: bool = _switch(False, "--fast-math", "allow approximate division and maths functions")
    fma: bool = _switch(True, "--no-fma", "do not fuse a multiply with an add")
    timeout: float | None = _option(
        None,
        _timeout,
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="stop a launch or a program that runs for longer",
    )
    lowering: Lowering = _option(
        "auto", checked_lowering, "--lowering", choices=get_args(Lowering), help="how the cpu device runs kernels"
    )
    spot_check: bool = _switch(
        True, "--no-spot-check", "do not try a few blocks first: of a program for races, and of a hidden port"
    )
    gpus: int = _option(1, _gpus, "--gpus", type=int, metavar="N", help="how many devices a program on cpu sees")
    _observer: Observer | None = field(default=None, repr=False)
    """Any but the checker and the meter, which have their own."""
    _meter: tuple[Maker, str] | None = field(default=None, repr=False)
    """For a forecast: whose compiler to act as, and the name of the one kernel that is wanted."""

    def changed(self, **changes: Any) -> Options:
        for name in changes.keys() - _TABLE.keys():
            message = f"there is no option `{name}`"
            raise ArgumentError(message, f"the options are {', '.join(_TABLE)}", code="unknown-option")
        values = {name: _TABLE[name]["normalise"](value) for name, value in changes.items()}
        if "flags" in values and not values.get("arch"):
            named = architectures.in_flags(values["flags"])
            values |= {"arch": named} if named != architectures.in_flags(self.flags) else {}
        return dataclasses.replace(self, **values)

    def split_macros(self) -> tuple[list[str], list[str]]:
        """The flags but for `-D`, and each macro as it would follow `#define`."""
        flags, definitions = [], [f"{name} {value}" for name, value in self.defines.items()]
        words = iter(self.flags)
        for word in words:
            if word.startswith("-D"):
                name, equals, value = (word[2:] or next(words, "")).partition("=")
                definitions.append(f"{name} {value if equals else 1}")
            else:
                flags.append(word)
        return flags, definitions

    def as_flags(self) -> list[list[str]]:
        """The words that give each option which is not at its default, on a magic's line."""
        found = [["-D", f"{name}={value}"] for name, value in self.defines.items()]
        for name, option in _TABLE.items():
            flag, value = option["flags"][0], getattr(self, name)
            if name == "defines" or value == option["normalise"](option["default"]):
                continue
            values = value if isinstance(value, tuple) else [f"{value:g}" if isinstance(value, float) else value]
            found += [[flag] if isinstance(each, bool) else [flag, str(each)] for each in values]
        return found

    @property
    def observer(self) -> Observer | None:
        """What the cpu engine's code reports to."""
        return "meter" if self._meter else self._observer or ("checker" if self.check else None)

    def observed_by(self, observer: Observer | None) -> Options:
        """By any but the meter."""
        is_checked = observer == "checker"
        return dataclasses.replace(self, check=is_checked, _observer=None if is_checked else observer, _meter=None)

    @functools.cached_property
    def build_key(self) -> tuple[object, ...]:
        """The options that change the compiled code."""
        defines = tuple(self.defines.items())
        return (
            defines,
            self.include_dirs,
            self.flags,
            self.arch,
            self.bounds,
            self.fast_math,
            self.fma,
            self._meter or self.observer,
            self.lowering,
        )


_TABLE = {option.name: option.metadata for option in dataclasses.fields(Options) if option.metadata}


def takes_options(function: Function) -> Function:
    """Spells out the `**options` of a function, for `help` and for completion."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    keyword = inspect.Parameter.KEYWORD_ONLY
    options = [inspect.Parameter(name, keyword, default=option["default"]) for name, option in _TABLE.items()]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *options])
    return function


def add_flags(parser: argparse.ArgumentParser, *only: str) -> None:
    """For all options, or for those that are named."""
    for name in only or _TABLE:
        parser.add_argument(*_TABLE[name]["flags"], dest=name, default=None, **_TABLE[name]["on_a_line"])


def from_flags(parsed: argparse.Namespace) -> Options:
    given = {name: value for name, value in vars(parsed).items() if name in _TABLE and value is not None}
    macros = (word.partition("=") for word in given.pop("defines", ()))
    return Options().changed(defines={name: value if equals else None for name, equals, value in macros}, **given)
