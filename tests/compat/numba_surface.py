"""Describes names of `numba.cuda`, be that the stand-in or the real one. As a script it reads them, and prints JSON."""

import importlib
import inspect
import json
import sys


def find(path):
    value = importlib.import_module("numba.cuda")
    for name in path.split("."):
        value = getattr(value, name) if hasattr(value, name) else importlib.import_module(f"{value.__name__}.{name}")
    return value


def parameters(value):
    """Their names and defaults. None for what is no Python function."""
    if not inspect.isfunction(value):
        return None
    listed = inspect.signature(value).parameters.values()
    return [
        [
            "*" * (item.kind == item.VAR_POSITIONAL) + "**" * (item.kind == item.VAR_KEYWORD) or item.name,
            repr(item.default),
        ]
        for item in listed
    ]


def describe(paths):
    """Leaves out those that are missing."""
    found = {}
    for path in paths:
        try:
            found[path] = parameters(find(path))
        except (AttributeError, ImportError):
            continue
    return found


if __name__ == "__main__":
    from numba.cuda import libdevicefuncs

    typed = {
        f"libdevice.{name.removeprefix('__nv_')}": str(libdevicefuncs.create_signature(*types))
        for name, types in libdevicefuncs.functions.items()
    }
    print(json.dumps([describe(json.load(sys.stdin)), typed]))
