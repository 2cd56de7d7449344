"""%%kernel, %kernel and %nbgpu."""

from __future__ import annotations

from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand
from IPython.display import display

import nbgpu
from nbgpu import Module
from nbgpu.api.compiling import create
from nbgpu.errors import stopped
from nbgpu.frontends.languages import TITLES
from nbgpu.frontends.source import Source

from . import binding, programs
from .cells import TypedCell
from .line import Line, describe_options


@magics_class
class KernelMagics(Magics):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self._variables: dict[str, Any] = shell.user_ns
        self._typed = TypedCell()
        shell.events.register("pre_run_cell", self._typed.remember)

    @no_var_expand
    @line_cell_magic
    def kernel(self, line: str, cell: str | None = None) -> None:
        """Compile CUDA, HIP, OpenCL C or Numba's Python, and bind each kernel to a variable of its name.

            %%kernel [cuda|hip|opencl|numba] [options]
            %kernel FILE [cuda|hip|opencl|numba] [options]

        A cell with `main` is also run. The language is detected unless named.
        `$n` in an option takes the Python variable n.
        """
        self._compile(line, cell)

    kernel.__doc__ = f"{kernel.__doc__}\n{describe_options()}"

    @no_var_expand
    @line_cell_magic
    def nbgpu(self, line: str, cell: str | None = None) -> None:
        """Show the panel, choose a device, or explain or test the machine. `%%nbgpu` is the same as `%%kernel`.

        %nbgpu
        %nbgpu use DEVICE [isolated]
        %nbgpu doctor
        %nbgpu selftest [DEVICE ...]
        """
        if cell is not None:
            self._compile(line, cell)
            return
        parsed = Line("%nbgpu", line, self._variables)
        match parsed.words:
            case ["use", device]:
                print(nbgpu.use(device))
            case ["use", device, "isolated"]:
                print(nbgpu.use(device, isolate=True))
            case ["doctor"]:
                from nbgpu.tools import doctor

                display(doctor.examine())
            case ["selftest", *devices]:
                from nbgpu.tools.selftest import runner

                devices += filter(None, [parsed.options.device])
                display(runner.selftest(devices, shows_progress=True))
            case []:
                display(nbgpu.panel())
            case _:
                known = "`%nbgpu`, `%nbgpu use DEVICE`, `%nbgpu doctor` or `%nbgpu selftest`"
                raise UsageError(f"expected {known}, but got `%nbgpu {line}`")

    def _compile(self, line: str, cell: str | None) -> None:
        parsed = Line("%kernel" if cell is None else "%%kernel", line, self._variables)
        words = parsed.words
        if cell is None:
            files = [word for word in words if word not in TITLES] or words[:1]
            if len(files) != 1:
                raise UsageError("%kernel wants one file, in quotes if its path has spaces; for a cell, write %%kernel")
            words.remove(files[0])
        if len(words) > 1:
            raise UsageError(f"expected at most a language before the options, but got {' '.join(words)!r}")
        source = Source.from_file(files[0]) if cell is None else self._typed.source(cell)
        lang = words[0] if words else None
        if programs.is_program(source, lang, parsed):
            programs.run_cell(source, lang, parsed, lambda: self._bind(source, lang, parsed))
        else:
            display(self._bind(source, lang, parsed))

    def _bind(self, source: Source, lang: str | None, parsed: Line) -> Module:
        try:
            module = create(source, lang, parsed.options, self._variables)
        except BaseException as error:
            binding.mark_outdated(source.original, parsed.suffix, self._variables)
            if isinstance(error, KeyboardInterrupt):
                raise stopped("compiling", error) from None
            raise
        binding.bind(module, parsed, self._variables)
        return module
