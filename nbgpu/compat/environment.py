"""All the stand-ins together: libraries for `import`, and commands for the shell."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator

from nbgpu.compat import libraries
from nbgpu.programs import stand_ins
from nbgpu.runtime import context

_ANNOUNCED = ("nvcc", "hipcc", "nvidia-smi", "rocm-smi")


@contextlib.contextmanager
def _commands() -> Iterator[list[str]]:
    folder, names = stand_ins.install()
    os.environ["PATH"] = os.pathsep.join([folder, os.environ.get("PATH", os.defpath)])
    try:
        yield names
    finally:
        os.environ["PATH"] = os.pathsep.join(other for other in os.get_exec_path() if other != folder)
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def standing_in() -> Iterator[str]:
    """Gives a line that says what stands in for what, or nothing if all of it is real."""
    with libraries.standing_in() as replaced, _commands() as commands:
        names = [library.title for library in replaced] + [f"`!{name}`" for name in _ANNOUNCED if name in commands]
        listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
        device = context.current_device()
        where = "the CPU, and times are a CPU's" if device.kind == "cpu" else device.id
        yield listed and f"nbgpu stands in for {listed}. Kernels run on {where}."
