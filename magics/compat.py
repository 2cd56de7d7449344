"""Other tools' magics, so that a notebook written for them runs once it loads `nbgpu.compat`."""

from __future__ import annotations

import argparse
import atexit
import contextlib
import os
import shlex
import statistics
import sys
from pathlib import Path
from typing import Any

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, cell_magic, line_cell_magic, line_magic, magics_class
from IPython.display import display

import nbgpu
from nbgpu.compat import groups
from nbgpu.compat.environment import standing_in
from nbgpu.frontends import architectures, includes
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.programs import entry, files, nvcc_flags, running
from nbgpu.programs.outcome import Built
from nbgpu.programs.process import Invocation

from .cells import TypedCell
from .line import Parser, attach_values

_SHARED_GROUP = "shared"
_TIMED_RUNS = 7
_TAKES_ANY_VALUE = {
    **dict.fromkeys(("-c", "--compiler-args", "--compile"), "--compiler-args"),
    **dict.fromkeys(("-a", "--profiler-args"), "--profiler-args"),
    **dict.fromkeys(("-o", "--options"), "--options"),
}

_stand_ins = contextlib.ExitStack()
atexit.register(_stand_ins.close)


def load_ipython_extension(shell: InteractiveShell) -> None:
    assert shell.extension_manager
    shell.extension_manager.load_extension("nbgpu")
    shell.register_magics(OtherMagics(shell))
    remove_stand_ins()
    if announcement := _stand_ins.enter_context(standing_in()):
        print(announcement)


def unload_ipython_extension(shell: InteractiveShell) -> None:
    remove_stand_ins()


def remove_stand_ins() -> None:
    _stand_ins.close()


def _parse(magic: str, line: str, *options: str, builds: bool = False) -> argparse.Namespace:
    """Each of `options` is a long name, which its first letter also stands for."""
    parser = Parser(prog=magic, add_help=False)
    for name in (*options, *(("compiler-args", "profiler-args", "profiler") if builds else ())):
        letter = {"profiler-args": "a", "profiler": "l"}.get(name, name[0])
        parser.add_argument(f"-{letter}", f"--{name}", default="")
    for name in ("timeit", "profile") if builds else ():
        parser.add_argument(f"-{name[0]}", f"--{name}", action="store_true")
    return parser.parse_args(attach_values(_split(line), _TAKES_ANY_VALUE))


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"the magic's line cannot be read: {str(error).lower()}") from None


def _inside(folder: Path, name: str, option: str) -> Path:
    path = Path(os.path.normpath(folder / name))
    if not name or folder not in path.parents:
        raise UsageError(f"`{option}` wants a plain name, but got {name!r}")
    return path


@magics_class
class OtherMagics(Magics):
    def __init__(self, shell: InteractiveShell) -> None:
        super().__init__(shell)
        self._variables: dict[str, Any] = shell.user_ns
        self._typed = TypedCell()
        shell.events.register("pre_run_cell", self._typed.remember)
        self._saved = groups.Groups()
        self._groups = self._saved.folder
        shell.events.register("pre_run_cell", lambda info: self._saved.notice(info.raw_cell or ""))

    @cell_magic
    def cuda(self, line: str, cell: str) -> None:
        """Build and run the cell, as nvcc4jupyter does.

            %%cuda [-t] [-p] [-c "COMPILER FLAGS"]
            %%cuda -n FILE [-c true]

        `-t` times several runs, and `-p` each kernel. The second form is the older one: it saves the cell in src/.
        """
        parsed = _parse("%%cuda", line, "name", builds=True)
        if not parsed.name:
            self._run([self._typed.source(cell)], parsed, self._groups / _SHARED_GROUP)
            return
        self._save(_inside(groups.SOURCES.absolute(), parsed.name, "-n"), cell)
        if parsed.compiler_args.lower() not in ("", "false", "0"):
            self._run([], _parse("%%cuda", "", builds=True), groups.SOURCES)

    @cell_magic
    def cu(self, line: str, cell: str) -> None:
        """The older name of `%%cuda`."""
        self._run([self._typed.source(cell)], _parse("%%cu", line, builds=True), self._groups / _SHARED_GROUP)

    @line_cell_magic
    def cuda_run(self, line: str, cell: str | None = None) -> None:
        """Build and run the files that `%%cuda -n FILE` saved in src/."""
        self._run([], _parse("%%cuda_run", line, builds=True), groups.SOURCES)

    @cell_magic
    def cuda_group_save(self, line: str, cell: str) -> None:
        """%%cuda_group_save -n FILE -g GROUP: keep the cell as a file. The group `shared` joins every build.

        Other cells can also name it as src/GROUP/FILE.
        """
        parsed = _parse("%%cuda_group_save", line, "name", "group")
        self._save(path := _inside(_inside(self._groups, parsed.group, "-g"), parsed.name, "-n"), cell)
        self._saved.copy_out(path)

    @line_magic
    def cuda_group_run(self, line: str) -> None:
        """%cuda_group_run -g GROUP: build and run a group's files. It takes the options of `%%cuda`."""
        parsed = _parse("%cuda_group_run", line, "group", builds=True)
        self._run([], parsed, self._saved_group(parsed.group), self._groups / _SHARED_GROUP)

    @line_magic
    def cuda_group_delete(self, line: str) -> None:
        """%cuda_group_delete -g GROUP: forget a group's files."""
        self._saved.delete(_inside(self._groups, _parse("%cuda_group_delete", line, "group").group, "-g"))

    @cell_magic
    def cl_kernel(self, line: str, cell: str) -> None:
        """%%cl_kernel [-o "OPTIONS"]: build the cell on your `cl_ctx` or `ctx`, and bind PyOpenCL's own kernels."""
        import pyopencl

        options = _parse("%%cl_kernel", line, "options").options
        contexts = (self._variables.get(name) for name in ("cl_ctx", "ctx"))
        context = next((context for context in contexts if isinstance(context, pyopencl.Context)), None)
        if context is None:
            raise UsageError("%%cl_kernel needs a `pyopencl.Context` in the variable `cl_ctx` or `ctx`")
        source = self._typed.source(cell)
        program = pyopencl.Program(context, f"#line {source.first_line}\n{source.text}").build(options)
        self._variables.update((kernel.function_name, kernel) for kernel in program.all_kernels())

    def _saved_group(self, name: str) -> Path:
        if not (folder := _inside(self._groups, name, "-g")).is_dir():
            raise UsageError(f"there is no group {name!r}; save a file in it with %%cuda_group_save")
        return folder

    def _save(self, path: Path, cell: str) -> None:
        if not path.name.endswith((".cu", ".cpp", ".c", *files.HEADER_SUFFIXES)):
            raise UsageError(f"the name should end in .cu or .h, but is {path.name!r}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self._typed.source(cell).original.encode(errors="replace"))

    def _run(self, sources: list[Source], parsed: argparse.Namespace, *folders: Path) -> None:
        folders = tuple(dict.fromkeys(folders))
        saved = [
            path for folder in folders for pattern in ("*.cu", "*.cpp", "*.c") for path in sorted(folder.rglob(pattern))
        ]
        sources = [*sources, *(Source.from_file(path) for path in saved if not groups.is_a_copy(path))]
        if not sources:
            raise UsageError("there is no .cu file to build; save one first")
        flags = _split(parsed.compiler_args)
        here = ["."] * any(name.startswith("src/") for source in sources for name in includes.included_names(source))

        def build(device: nbgpu.Device) -> Built:
            options, remarks, others = Options().changed(flags=flags), [], []
            if device.backend == "cpu":
                line = nvcc_flags.read(flags)
                options, remarks, others = line.options, line.remarks, list(map(Source.from_file, line.inputs))
            options = options.changed(include_dirs=[*filter(Path.is_dir, folders), *options.include_dirs, *here])
            built = running.build(files.units([*sources, *others], None, options), device)
            for warning in (*remarks, *built.warnings):
                print(f"warning: {warning}", file=sys.stderr)
            return built

        built = entry.place(build, None, architectures.in_flags(flags))
        run = built(Invocation()).checked()
        if parsed.profile or parsed.profiler or parsed.profiler_args:
            print("warning: NVIDIA's profilers and their options are not used here", file=sys.stderr)
            print(run.launch_table() if run.launches else "run `ncu` on what `!nvcc` builds to profile it on a GPU")
        if parsed.timeit:
            times = [built(Invocation(is_shown=False)).checked().seconds * 1e3 for _ in range(_TIMED_RUNS)]
            mean, spread = statistics.mean(times), statistics.stdev(times)
            print(f"{mean:.1f} ms ± {spread:.1f} ms on {run.device} (mean ± std. dev. of {_TIMED_RUNS} runs)")
        display(run)
