"""Runs OpenCL kernels under Oclgrind, the independent checker that verdicts and speed are held against."""

import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

PROGRAM = shutil.which("oclgrind-kernel")

_TYPES = {"int32": "int", "float32": "float", "uint8": "uchar"}
_KINDS = {
    "race": r"data race at",
    "barrier-divergence": r"Work-group divergence",
    "out-of-bounds": r"Invalid (read|write) of size",
    "misaligned": r"not aligned",
    "uninitialized": r"[Uu]ninitialized value",
}


def _argument(value):
    if not isinstance(value, np.ndarray | np.generic):
        return f"<size={value.nbytes}>"
    values, start = np.ravel(value), f"<size={value.nbytes} {_TYPES[value.dtype.name]}"
    return f"{start} fill={values[0]}>" if (values == values[0]).all() else f"{start}> {' '.join(map(str, values))}"


def run(source, configuration, args, options):
    """The kinds of fault that it reports in the kernel `k`, its log, and the seconds that the whole process took."""
    grid, block = ([*np.atleast_1d(sizes), 1, 1][:3] for sizes in configuration)
    rows = ["k.cl", "k", *(" ".join(map(str, sizes)) for sizes in (np.multiply(grid, block), block))]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.cl").write_text(source)
        Path(folder, "k.sim").write_text("\n".join([*rows, *map(_argument, args), ""]))
        start = time.perf_counter()
        result = subprocess.run([PROGRAM, *options, "k.sim"], cwd=folder, capture_output=True, text=True, timeout=600)
        seconds = time.perf_counter() - start
    assert result.returncode == 0, result.stderr
    return {kind for kind, pattern in _KINDS.items() if re.search(pattern, result.stderr)}, result.stderr, seconds
