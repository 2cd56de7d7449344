"""`%load_ext nbgpu.compat`: other tools' libraries, magics and commands, on a machine where they cannot run."""

from typing import Any as _Any

from nbgpu.frontends.options import takes_options as _takes_options
from nbgpu.runtime import context as _context

_EXTENSION = "nbgpu_magics.compat"


@_takes_options
def configure(**options: _Any) -> None:
    """Changes options of `nbgpu.compile`, such as `check` or `bounds`, for the stand-ins' kernels made from now on."""
    state = _context.current()
    state.stand_in_options = state.stand_in_options.changed(**options)


def load_ipython_extension(shell: _Any) -> None:
    shell.extension_manager.load_extension(_EXTENSION)


def unload_ipython_extension(shell: _Any) -> None:
    shell.extension_manager.unload_extension(_EXTENSION)
