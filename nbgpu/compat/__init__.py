"""`%load_ext nbgpu.compat`: the magics of nvcc4jupyter and PyOpenCL, and `!nvcc` with no GPU."""

from typing import Any as _Any

_EXTENSION = "nbgpu_magics.compat"


def load_ipython_extension(shell: _Any) -> None:
    shell.extension_manager.load_extension(_EXTENSION)


def unload_ipython_extension(shell: _Any) -> None:
    shell.extension_manager.unload_extension(_EXTENSION)
