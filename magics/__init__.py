"""nbgpu's IPython magics. Load them with `%load_ext nbgpu`."""

import sys

from IPython.core.interactiveshell import InteractiveShell

import nbgpu
from nbgpu.runtime import context

from .commands import KernelMagics
from .porting import PortMagics


def load_ipython_extension(shell: InteractiveShell) -> None:
    shell.register_magics(KernelMagics(shell), PortMagics(shell))
    shell.user_ns.setdefault("nbgpu", nbgpu)  # For `nbgpu.to_device` and the like, which errors suggest.
    context.current().variables = shell.user_ns
    shell.events.register("post_run_cell", _tell_the_panel)


def _tell_the_panel(result: object) -> None:
    if dashboard := sys.modules.get("nbgpu.panel.dashboard"):
        dashboard.cell_has_run()
