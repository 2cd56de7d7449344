"""nbgpu's IPython magics. Load them with `%load_ext nbgpu`."""

from IPython.core.interactiveshell import InteractiveShell

import nbgpu

from .commands import KernelMagics


def register(shell: InteractiveShell) -> None:
    shell.register_magics(KernelMagics(shell))
    shell.user_ns.setdefault("nbgpu", nbgpu)  # For `nbgpu.to_device` and the like, which errors suggest.
