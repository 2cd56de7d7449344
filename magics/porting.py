"""%%port and %port."""

from __future__ import annotations

import itertools
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand
from IPython.display import display

import nbgpu
from nbgpu.frontends import architectures
from nbgpu.frontends.languages import LANGUAGES
from nbgpu.frontends.source import Source
from nbgpu.runtime import context

from .cells import TypedCell
from .line import Line, as_line

if TYPE_CHECKING:
    from nbgpu import Port

_NEXT_CELL = "set_next_input"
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

          --cell           also put the port in a new %%kernel cell, with the original's options
          --suffix TEXT    what that cell adds to the kernels' names; `_TARGET` by default
          -n NAME          bind the port to this variable, as for `NAME.compile()`
          -D NAME[=VALUE]  define a macro
          -I DIR           also look for headers here
          -X FLAG          a compiler's flag; `-X=-cl-std=CL3.0` names the version of the side in OpenCL C
        """
        from nbgpu.api import port

        parsed = Line("%port" if cell is None else "%%port", _CELL_OPTION.sub("", line), self._variables)
        *named, target = parsed.words or [""]
        if target.lower() not in _TARGETS or len(named) > 1 or (cell is None and not named):
            usage = "`%port NAME TARGET`" if cell is None else "`%%port TARGET`"
            raise UsageError(f"expected {usage}, where TARGET is one of {', '.join(_TARGETS)}")
        given = {name: getattr(parsed.options, name) for name in ("defines", "include_dirs", "flags")}
        if cell is not None:
            result = port.of_source(self._typed.source(cell), target, named[0] if named else None, parsed.options)
        elif isinstance(found := self._variables.get(named[0]), nbgpu.Kernel | nbgpu.Module):
            result = nbgpu.port(found, target, **given)
        elif os.path.isdir(os.path.expanduser(named[0])):
            if _CELL_OPTION.search(line):
                raise UsageError("a folder does not fit in a cell; bind its port with `-n NAME`, and save that")
            result = nbgpu.port(Path(named[0]), target, **given)
        elif os.path.isfile(os.path.expanduser(named[0])):
            result = port.of_source(Source.from_file(named[0]), target, None, parsed.options)
        else:
            raise UsageError(f"`{named[0]}` is no kernel, module, file or folder; for the text of a cell, write %%port")
        if parsed.name:
            self._variables[parsed.name] = result
        if _CELL_OPTION.search(line):
            self._display_with_cell(result, _cell(result, parsed))
        else:
            display(result)

    def _display_with_cell(self, result: Port, text: str) -> None:
        payloads: Any = self._shell.payload_manager
        if not any(payload.get("source") == _NEXT_CELL for payload in payloads.read_payload()):
            display(result)
            self._shell.set_next_input(text)
            return
        # `set_next_input` would replace the earlier one. JupyterLab reads only the first, so our extension adds these.
        display(result, metadata={"nbgpu": {"cell": text}})
        payloads.write_payload({"source": _NEXT_CELL, "text": text, "replace": False}, single=False)


def _cell(result: Port, line: Line) -> str:
    """With those of the original's options, and of `line`, that mean something for the port. It has their macros."""
    from nbgpu.porting import driver

    original, lang = result._unit, result.lang
    options = driver.as_unit(original, lang, result._ported).options
    if not result._ported.headers:
        options = options.changed(include_dirs=())
    if lang != original.language:
        flags = architectures.split_flags(options.flags)[0]
        options = options.changed(flags=flags, arch=options.arch if architectures.given(options.arch, lang) else None)
    if options.device and lang not in context.find_device(options.device).spec.languages:
        options = options.changed(device=None)
    words = [lang, "--suffix", line.suffix or f"_{lang}"]
    if LANGUAGES[lang].has_exact_launches != LANGUAGES[original.language].has_exact_launches:
        words += ["--ported-from", original.language]
    kept = [flag for flag in line.options.flags if lang == "opencl" or not flag.startswith("-cl-")]
    flags_given = line.options.changed(defines={}, include_dirs=(), flags=kept).as_flags()
    flags_kept = [flag for flag in options.as_flags() if flag not in flags_given]
    words += itertools.chain(*flags_kept, *flags_given)
    return f"%%kernel {as_line(words)}\n{result.source.strip()}"
