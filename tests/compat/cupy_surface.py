"""Prints the names and the parameters of `cupy`'s modules and classes as JSON, be it the real one or the stand-in."""

import ast
import importlib
import inspect
import json
import pkgutil
import re
import sys


def parameters(value):
    """Cython's are in the first line of the docstring. None if they cannot be told."""
    written = re.match(r"[\w.]+\((.*)\)(?: ->.*)?$", (getattr(value, "__doc__", None) or "").partition("\n")[0])
    if written and not inspect.isfunction(getattr(value, "__init__", None)) and not inspect.isfunction(value):
        untyped = re.sub(r"(^|, )\w+ (\w+)", r"\1\2", written[1])
        try:
            found = ast.parse(f"def f({untyped}): pass").body[0].args
        except SyntaxError:
            return None
        return [one.arg for one in found.args if one.arg != "self"], [one.arg for one in found.kwonlyargs]
    try:
        listed = [one for one in inspect.signature(value).parameters.values() if one.name != "self"]
    except (TypeError, ValueError):
        return None
    return [[one.name for one in listed if one.kind == kind] for kind in (inspect.Parameter.POSITIONAL_OR_KEYWORD, 3)]


def is_handwritten(value):
    """By us, as opposed to NumPy's under the general wrapper."""
    named = not getattr(value, "__name__", "<").startswith(("<", "_"))
    return (
        named and str(getattr(value, "__module__", "")).startswith("nbgpu.compat") and not hasattr(value, "__wrapped__")
    )


def ours():
    from nbgpu.compat.cupy import MODULES

    found = {}
    for module in (name for name in MODULES if not name.startswith("cupyx.scipy.")):
        for name, value in vars(importlib.import_module(module)).items():
            if name.startswith("_") or inspect.ismodule(value):
                continue
            found[f"{module}:{name}"] = parameters(value) if is_handwritten(value) else None
            for member, method in vars(value).items() if inspect.isclass(value) and is_handwritten(value) else ():
                if not member.startswith("_") and not issubclass(value, Exception):
                    found[f"{module}:{name}.{member}"] = parameters(method) if is_handwritten(method) else None
    return found


def theirs(paths):
    found = {}
    for path in paths:
        try:
            value = pkgutil.resolve_name(path.replace(":", "."))
        except (ImportError, AttributeError):
            continue
        found[path] = parameters(value) if callable(value) else None
    return found


if __name__ == "__main__":
    json.dump(theirs(json.load(sys.stdin)), sys.stdout)
