"""All the stand-ins together: libraries for `import`, and commands for the shell."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from nbgpu.backends import hardware
from nbgpu.compat import commands, libraries
from nbgpu.runtime import context

_ANNOUNCED = ("nvcc", "hipcc", "nvidia-smi", "rocm-smi")


@contextlib.contextmanager
def standing_in() -> Iterator[str]:
    """Gives a line that says what stands in for what, or nothing if all of it is real."""
    with libraries.standing_in() as replaced, commands.standing_in() as tools:
        names = [
            library.title for library in replaced if library.is_whole or hardware.is_installed(library.package)
        ] + [f"`!{name}`" for name in _ANNOUNCED if name in tools]
        listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
        device = context.current_device()
        where = "the CPU, and times are a CPU's" if device.kind == "cpu" else device.id
        yield listed and f"nbgpu's stand-ins replace {listed}. Kernels run on {where}."
