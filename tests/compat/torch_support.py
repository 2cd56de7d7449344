"""PyTorch from `make .vendors-torch`. It is imported by the first test that needs it, and never by collection."""

import contextlib
import importlib
import sys

from nbgpu.compat.libraries import standing_in
from tests.support.vendors import ROOT, require

FOLDER = ROOT / ".vendors-torch"


def real_torch():
    require(FOLDER.exists(), "PyTorch (run `make .vendors-torch`)")
    if str(FOLDER) not in sys.path:
        sys.path.append(str(FOLDER))
    return importlib.import_module("torch")


@contextlib.contextmanager
def with_stand_in():
    torch = real_torch()
    with standing_in():
        importlib.import_module("torch.utils.cpp_extension")
        yield torch
