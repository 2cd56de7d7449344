"""Small pieces of IR, for tests of one analysis or one pass."""

import ctypes
import re
import tempfile
import textwrap
from pathlib import Path

from nbgpu.engine.ir import printer, verifier
from nbgpu.engine.ir.reader import Reader
from nbgpu.frontends.debuginfo import DebugInfo
from nbgpu.toolchain import native


def read(text):
    """Every function and variable, verified."""
    text = textwrap.dedent(text).strip() + "\n"
    reader = Reader(text, "", DebugInfo("", lambda *_: None))
    reader.load(reversed(re.findall(r"(?m)^(?:define [^@]*)?(@[\w.]+)", text)))
    verifier.verify(reader.module)
    return reader.module


def callees(function):
    return [instruction.callee for instruction in function if instruction.callee]


def load(text):
    """IR as a library in this process."""
    target = native.host()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "library.dll")
        path.write_bytes(native.link([native.compile_object(text, target)], target, ["memcpy", "memset"]))
        return ctypes.CDLL(str(path))


def exported_text(module):
    for function in module.functions.values():
        function.linkage = native.host().export
    return printer.module_text(module)
