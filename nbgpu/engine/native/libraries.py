"""The engine's C code, compiled on first use and cached."""

from __future__ import annotations

from pathlib import Path

from nbgpu.toolchain import cache, native

IMPORTS = frozenset({"memcpy", "memmove", "memset", "memcmp", "strlen"})
"""What LLVM turns loops into."""

_FOLDER = Path(__file__).parent
_FLAGS = ("-std=gnu17", "-ffreestanding", "-nostdinc", "-fvisibility=hidden", "-ffunction-sections")


def runtime_library(target: native.Target) -> bytes:
    """The scheduler, which the worker loads once."""

    def build() -> bytes:
        # Not for this very processor: the switch between stacks lists only the registers that all of them have.
        code = native.compile_object(_FOLDER / "runtime.c", target._replace(native=False), _FLAGS)
        return native.link([code], target, IMPORTS)

    return cache.remember(build, "runtime", target)


def observer_library(name: str, target: native.Target) -> bytes:
    def build() -> bytes:
        return native.link(
            [native.compile_object(_FOLDER / "observers" / f"{name}.c", target, _FLAGS)], target, IMPORTS
        )

    return cache.remember(build, name, target)


def lanes_object(target: native.Target) -> bytes:
    flags = (*_FLAGS, "-fwrapv", "-fno-strict-aliasing", "-fno-math-errno", "-fno-vectorize", "-fno-slp-vectorize")
    return cache.remember(lambda: native.compile_object(_FOLDER / "lanes" / "lanes.c", target, flags), "lanes", target)


def support_object(target: native.Target) -> bytes:
    flags = (*_FLAGS, "-ffp-contract=off")
    return cache.remember(lambda: native.compile_object(_FOLDER / "support.c", target, flags), "support", target)
