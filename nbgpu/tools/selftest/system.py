"""What a bug report should say of this machine, and what it should not."""

from __future__ import annotations

import contextlib
import getpass
import importlib.metadata
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

from nbgpu.backends import hardware
from nbgpu.runtime import context
from nbgpu.toolchain import cache
from nbgpu.toolchain.version import VERSION

_LIBRARIES = re.compile(
    r"numpy|numba(-cuda)?|llvmlite|ziglang|pyopencl|pocl.*|(amd-)?cupy.*|cuda-(bindings|pathfinder|toolkit)|torch"
    r"|nvidia-(cuda-(nvrtc|runtime|nvcc|crt)|nvvm|nvjitlink)(-cu\d+)?|ipyparallel"
)
_ANY_HOME = re.compile(r"(?:/(?:home|Users)/|\b[A-Za-z]:[\\/]+Users[\\/]+)[^\\/\s'\"]+")


def versions() -> dict[str, str]:
    """A device's own details have its compiler, and for OpenCL its driver."""
    libraries: dict[str, str] = {}
    for distribution in importlib.metadata.distributions():
        if _LIBRARIES.fullmatch(name := (distribution.metadata["Name"] or "").lower().replace("_", "-")):
            libraries.setdefault(name, distribution.version)
    found = {
        "nbgpu": VERSION,
        "Python": platform.python_version(),
        "System": platform.platform(),
        "NVIDIA driver": hardware.nvidia_driver(),
        "ROCm": hardware.rocm_version(),
        "Libraries": ", ".join(map(" ".join, sorted(libraries.items()))),
    }
    return {name: version for name, version in found.items() if version}


def anonymous(text: str) -> str:
    """Without the user's name, the machines' names, and the folders that might tell either."""
    folders = {sys.prefix: "<python>", sys.base_prefix: "<python>", str(Path(__file__).parents[2]): "<nbgpu>"}
    folders |= {str(cache.folder()): "<cache>", tempfile.gettempdir(): "<temp>", os.path.expanduser("~"): "~"}
    for folder in sorted(folders, key=len, reverse=True):
        if Path(folder).name:  # A container's home may be the root.
            spelled = r"[\\/]+".join(map(re.escape, re.split(r"[\\/]", folder)))
            text = re.sub(rf"(?<![\w>]){spelled}(?![\w-])", folders[folder], text)
    text = _ANY_HOME.sub("~", text)
    hosts = [platform.node(), *(machine.host_name for machine in context.current().registry.machines.values())]
    names = dict.fromkeys(hosts, "<host>")
    with contextlib.suppress(KeyError, OSError, ImportError):  # A container's user may have no name.
        names[getpass.getuser()] = "<user>"
    for name in filter(None, names):
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", names[name], text)
    return text
