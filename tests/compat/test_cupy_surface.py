"""Our names and signatures against the real CuPy's, which imports without a GPU."""

import json
import os
import subprocess
import sys

import pytest

from tests.compat import cupy_surface
from tests.support import vendors
from tests.support.helpers import require

pytestmark = pytest.mark.vendor

OF_INSTANCES = {"cupy.cuda:Stream.device_id", "cupy.cuda.stream:Stream.device_id"}
"""The real class does not show them."""
UNTOLD = {"cupy:ndarray", "cupy:ufunc", "cupy.cuda.memory:OutOfMemoryError"}
"""Only CuPy itself makes these with the parameters that it shows."""


def test_every_name_is_cupys_and_takes_the_same_parameters(load):
    require(vendors.CUDA.exists(), "CuPy (run `make .vendors`)")
    ours = json.loads(json.dumps(cupy_surface.ours()))
    asked = subprocess.run(
        [sys.executable, cupy_surface.__file__],
        input=json.dumps(list(ours)),
        env=os.environ | {"PYTHONPATH": str(vendors.CUDA)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert asked.returncode == 0, asked.stderr
    theirs = json.loads(asked.stdout)
    assert ours.keys() - theirs.keys() == OF_INSTANCES
    both = {path: (ours[path], real) for path, real in theirs.items() if real and ours[path] and path not in UNTOLD}
    assert len(both) > 50
    assert {path: pair for path, pair in both.items() if pair[0] != pair[1]} == {}
