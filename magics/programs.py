"""A cell that has `main`."""

from __future__ import annotations

import sys
from collections.abc import Callable

from IPython.display import display

from nbgpu import CompileError, Diagnostic, Module
from nbgpu.frontends import includes, languages, opencl_host
from nbgpu.frontends.source import Source
from nbgpu.programs import entry

from .line import Line


def is_program(source: Source, lang: str | None, line: Line) -> bool:
    if not languages.find_main(source):
        return False
    headers = includes.local_headers(source, line.options.include_dirs).values()
    if opencl_host.find([source, *headers]):
        return True
    return line.runs and languages.choose(source, lang, headers) in ("cuda", "hip")


def run_cell(source: Source, lang: str | None, line: Line, bind_kernels: Callable[[], Module]) -> None:
    """The kernels are bound first, so that they can be launched from Python even if the program cannot be built."""
    from nbgpu.programs import files, system
    from nbgpu.programs.process import Invocation
    from nbgpu.programs.result import NoMain

    invocation = Invocation(entry.arguments(line.args), entry.input_bytes(line.stdin), line.options.timeout)
    program = files.units([source], lang, line.options)
    if opencl_host.in_unit(program[0]):  # Its kernels are text until it runs, so there are none to bind.
        built = entry.build(program, line.options.device)
        for warning in built.warnings:
            print(f"warning: {warning}\n", file=sys.stderr)
        if line.runs:
            display(built(invocation).checked())
        return
    module, unbound = None, []
    try:
        module = bind_kernels()
        module.warnings[:] = [warning for warning in module.warnings if warning.code != "main-not-run"]
    except CompileError as error:
        unbound = error.diagnostics
    try:
        built = entry.build(program, line.options.device)
    except (NoMain, system.Unsupported) as error:  # The first, if `main` is inside an `#if`.
        if module is None:
            raise CompileError(unbound) from None
        module.warnings.append(Diagnostic(f"`main` is not run: {error.message}", severity="warning", help=error.help))
        display(module)
        return
    except CompileError as error:
        if not (module and module.kernels):
            raise
        help = "the cell's kernels can still be launched from Python; `--no-run` asks for only that"
        raise CompileError([*error.diagnostics, Diagnostic(help, severity="note")]) from None
    if module:
        module.warnings += [warning for warning in built.warnings if warning not in module.warnings]
        display(module)
    else:
        print(f"warning: the kernels are not bound to variables: {unbound[0].message}", file=sys.stderr)
    display(built(invocation).checked())
