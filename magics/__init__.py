"""nbgpu's IPython magics. Load them with `%load_ext nbgpu`."""

import sys

from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

import nbgpu
from nbgpu import errors
from nbgpu.runtime import context

from .commands import KernelMagics
from .porting import PortMagics


def load_ipython_extension(shell: InteractiveShell) -> None:
    shell.register_magics(KernelMagics(shell), PortMagics(shell))
    shell.user_ns.setdefault("nbgpu", nbgpu)  # For `nbgpu.to_device` and the like, which errors suggest.
    context.current().variables = shell.user_ns
    shell.events.register("post_run_cell", _after_cell)
    if shell.meta.pop("nbgpu_panel_waits", False):  # As the JupyterLab extension has told us.
        nbgpu.panel()


def _after_cell(result: ExecutionResult | None) -> None:
    error = result.error_in_exec if result else None
    if isinstance(error, nbgpu.Error | KeyboardInterrupt):
        errors.drop_our_frames(error)  # IPython keeps it, so a `del` would free nothing.
    if dashboard := sys.modules.get("nbgpu.panel.dashboard"):
        dashboard.cell_has_run()
