"""%%port and %port."""

from __future__ import annotations

import os
import re
import shlex
from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand
from IPython.display import display

import nbgpu
from nbgpu.frontends.source import Source

from .cells import TypedCell
from .line import Line

_TARGETS = ("cuda", "hip", "opencl")
_CELL_OPTION = re.compile(r"(?<!\S)--cell(?!\S)")


@magics_class
class PortMagics(Magics):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self._shell = shell
        self._variables: dict[str, Any] = shell.user_ns
        self._typed = TypedCell()
        shell.events.register("pre_run_cell", self._typed.remember)

    @no_var_expand
    @line_cell_magic
    def port(self, line: str, cell: str | None = None) -> None:
        """Show a kernel beside its port to cuda, hip or opencl, with each change explained.

            %%port [LANGUAGE] TARGET [options]
            %port NAME TARGET [options]

        NAME is a kernel, a module or a file. The cell's LANGUAGE is detected unless named.

          --cell           also put the port in a new %%kernel cell
          --suffix TEXT    what that cell adds to the kernels' names; `_TARGET` by default
          -n NAME          bind the port to this variable, as for `NAME.compile()`
          -D NAME[=VALUE]  define a macro
          -I DIR           also look for headers here
        """
        from nbgpu.api import port

        parsed = Line("%port" if cell is None else "%%port", _CELL_OPTION.sub("", line), self._variables)
        *named, target = parsed.words or [""]
        if target.lower() not in _TARGETS or len(named) > 1 or (cell is None and not named):
            usage = "`%port NAME TARGET`" if cell is None else "`%%port TARGET`"
            raise UsageError(f"expected {usage}, where TARGET is one of {', '.join(_TARGETS)}")
        if cell is not None:
            result = port.of_source(self._typed.source(cell), target, named[0] if named else None, parsed.options)
        elif isinstance(found := self._variables.get(named[0]), nbgpu.Kernel | nbgpu.Module):
            result = port.port(found, target, defines=parsed.options.defines, include_dirs=parsed.options.include_dirs)
        elif os.path.isfile(os.path.expanduser(named[0])):
            result = port.of_source(Source.from_file(named[0]), target, None, parsed.options)
        else:
            raise UsageError(f"`{named[0]}` is no kernel, module or file; for the text of a cell, write %%port")
        if parsed.name:
            self._variables[parsed.name] = result
        display(result)
        if _CELL_OPTION.search(line):
            options = result._unit.options
            words = [result.lang, "--suffix", parsed.suffix or f"_{result.lang}"]
            words += [word for folder in options.include_dirs if result._ported.headers for word in ("-I", folder)]
            words += ["--fast-math"] * options.fast_math + ["--no-fma"] * (not options.fma)
            self._shell.set_next_input(f"%%kernel {shlex.join(words)}\n{result.source.strip()}")
