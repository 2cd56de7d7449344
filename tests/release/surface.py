"""Describes the public surface of whichever nbgpu is imported, through public names alone.

At a release, `python -m tests.release.surface tests/release/VERSION` stores it, with the code of the lessons.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from IPython.core.interactiveshell import InteractiveShell

import nbgpu
import nbgpu.learn

SOURCE = "__device__ int total; __global__ void k(float* x) { x[threadIdx.x] += total; }"
PYTHON_SOURCE = (
    "from numba import cuda\n@cuda.jit\ndef k(x):\n    x[0] = 1\narray, stream = cuda.device_array(2), cuda.stream()"
)
SPECIAL = {
    "__call__",
    "__getitem__",
    "__setitem__",
    "__iter__",
    "__len__",
    "__bool__",
    "__enter__",
    "__array__",
    "__dlpack__",
    "_repr_html_",
}


def parameters(function):
    try:
        listed = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    positional = (
        inspect.Parameter.POSITIONAL_ONLY,
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        inspect.Parameter.VAR_POSITIONAL,
    )
    return [
        ("" if each.kind in positional else "*")
        + each.name
        + ("" if each.default is each.empty else f"={default(each.default)}")
        for each in listed
    ]


def default(value):
    return repr(value) if isinstance(value, int | float | str | tuple | None) else getattr(value, "__name__", "...")


def members(value):
    """Without what a built-in base brings."""
    kind = value if isinstance(value, type) else type(value)
    inherited = {name for base in kind.__mro__ if base.__module__ == "builtins" for name in dir(base)}
    names = {name for name in dir(value) if not name.startswith("_") or name in SPECIAL} - inherited
    names |= (
        {field.name for field in dataclasses.fields(kind) if field.name[0] != "_"}
        if dataclasses.is_dataclass(kind)
        else set()
    )
    found = {name: inspect.getattr_static(value, name, None) for name in sorted(names)}
    return {name: parameters(member)[1:] if inspect.isfunction(member) else [] for name, member in found.items()}


def things_that_users_hold(shell):
    module, x = nbgpu.compile(SOURCE), np.zeros(4, np.float32)
    launcher = module["k"][1, 4]
    profile, comparison = launcher.profile(x), nbgpu.compare([launcher, module["k"][1, 2]], x)
    array = nbgpu.zeros(4)
    with nbgpu.use("cpu") as device:
        choice = nbgpu.use("cpu")
    shell.run_cell(f"%%kernel\n{PYTHON_SOURCE}").raise_error()
    things = dict(
        module=module, options=module.options, symbols=module.symbols, kernel=module["k"], launcher=launcher, launch=launcher(x),
        timing=launcher.time(x), report=launcher.check(x), profile=profile, line=profile.lines[1], picture=profile.plot_warp(),
        comparison=comparison, comparison_row=comparison.rows[0], array=array, history=nbgpu.history(), event=nbgpu.history()[0],
        total=nbgpu.history().totals[0], memory=nbgpu.memory(), live_array=nbgpu.memory().arrays[0], port=nbgpu.port(module, "hip"),
        panel=nbgpu.panel(), choice=choice, grade=nbgpu.learn.exercises.square.grade(module["k"]), exercises=nbgpu.learn.exercises,
        numba_kernel=shell.user_ns["k"], numba_array=shell.user_ns["array"], numba_stream=shell.user_ns["stream"],
    )  # fmt: skip
    described = {name: members(thing) for name, thing in things.items()}
    described["exercises"] = {
        name: [] for name, value in vars(things["exercises"]).items() if isinstance(value, nbgpu.learn.Exercise)
    }
    described["device"] = {
        name: []
        for name in ("id", "name", "backend", "warp_size", "kind", "total_memory", "limits")
        if hasattr(device, name)
    }
    things["panel"].close()
    return described


def flags(text):
    return {flag: [] for flag in sorted(set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", text)))}


def describe():
    """For each owner, its names, each with its parameters."""
    surface = {}
    for package in (nbgpu, nbgpu.learn):
        exported = {name: getattr(package, name) for name in package.__all__}
        surface[package.__name__] = {
            name: parameters(value) if inspect.isfunction(value) else [] for name, value in exported.items()
        }
        for name, value in exported.items():
            if isinstance(value, type) and name != "Device":  # Only the attributes below were promised of it.
                surface[name] = members(value) | {
                    f"is a {base.__name__}": [] for base in value.__mro__ if issubclass(base, Exception)
                }
    for name in ("Diagnostic", "Finding", "Note", "Peaks", "DeviceArray"):
        surface[name]["()"] = parameters(getattr(nbgpu, name))
    surface["Exercise"]["()"] = parameters(nbgpu.learn.Exercise)
    InteractiveShell.clear_instance()
    shell = InteractiveShell.instance(user_ns={})
    try:
        before = {kind: set(names) for kind, names in shell.magics_manager.magics.items()}
        with contextlib.redirect_stdout(io.StringIO()):
            shell.run_cell("%load_ext nbgpu.compat").raise_error()
            surface |= things_that_users_hold(shell)
        for kind, magics in shell.magics_manager.magics.items():
            ours = {
                name: magic
                for name, magic in magics.items()
                if name not in before[kind] and "nbgpu" in magic.__module__
            }
            surface[f"{kind} magics"] = {name: [] for name in sorted(ours)}
            surface |= {f"%{name}": flags(magic.__doc__) for name, magic in ours.items()}
    finally:
        shell.run_cell("%unload_ext nbgpu.compat")
        InteractiveShell.clear_instance()
    for command in ([], ["doctor"], ["port"], ["run"]):
        shown = subprocess.run(
            [sys.executable, "-m", "nbgpu", *command, "--help"], capture_output=True, text=True, check=True
        )
        surface[" ".join(["$ nbgpu", *command])] = flags(shown.stdout)
    return surface


def lessons():
    """The code cells of each, with the tags that say which may fail."""
    return {
        path.stem: [
            {"source": "".join(cell["source"]), "tags": cell["metadata"].get("tags", [])}
            for cell in json.loads(path.read_text("utf-8"))["cells"]
            if cell["cell_type"] == "code"
        ]
        for path in sorted(Path("notebooks").glob("*.ipynb"))
    }


def one_entry_a_line(table):
    return "{\n" + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table.items()) + "\n}\n"


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    (folder / "surface.json").write_text(one_entry_a_line(describe()), "utf-8")
    (folder / "lessons.json").write_text(one_entry_a_line(lessons()), "utf-8")
