"""Our names and signatures against numba-cuda's, which imports without a GPU."""

import inspect
import json
import math
import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from nbgpu.api.numba import host
from nbgpu.frontends.numba import names
from tests.compat import numba_surface
from tests.compat.numba_support import cuda, without_advice_on_speed  # noqa: F401
from tests.support import vendors

pytestmark = pytest.mark.vendor

OUR_OWN = {"get", "set", "fill", "device", "on", "options", "over", "asm", "submit", "record", "wait", "query"}
"""What nbgpu's arrays, kernels and streams have."""
OF_INSTANCES = {
    *("shape", "dtype", "ndim", "size", "strides", "stream", "alloc_size", "gpu_data", "py_func", "overloads"),
    *("id", "name", "uuid", "compute_capability", "deallocations"),
}
"""The real classes do not show them."""


@pytest.fixture(scope="module")
def surfaces(cuda):
    paths = [*host.NAMES, *names.IN_KERNELS, *names.TYPES]
    for path, kind in host.NAMES.items():
        if inspect.isclass(kind) and not issubclass(kind, BaseException | np.ndarray | tuple) and "Base" not in path:
            paths += [f"{path}.{name}" for name in dir(kind) if not name.startswith("_")]
    paths += ["reduce.__call__", "cudadrv.devicearray.DeviceNDArray.__init__"]
    script = f"import runpy; runpy.run_path({numba_surface.__file__!r}, run_name='__main__')"
    asked = subprocess.run(
        [sys.executable, "-c", script],
        input=json.dumps(paths),
        env=os.environ | vendors.installed(vendors.CUDA),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert asked.returncode == 0, asked.stderr
    ours = numba_surface.describe(paths)
    assert ours.keys() == set(paths)
    return ours, *json.loads(asked.stdout)


def test_every_name_is_numbas(surfaces):
    ours, theirs, _ = surfaces
    extra = ours.keys() - theirs.keys()
    assert {path for path in extra if path.count(".") < 2 or path.split(".")[-1] not in OUR_OWN | OF_INSTANCES} == set()


def test_every_function_takes_the_same_parameters(surfaces):
    ours, theirs, _ = surfaces
    both = {path: (ours[path], real) for path, real in theirs.items() if None not in (real, ours[path])}
    assert len(both) > 80
    del both["dispatcher.CUDADispatcher.specialize"]  # As for any kernel of ours, it takes names too.
    assert {path: pair for path, pair in both.items() if pair[0] != pair[1]} == {}


def test_libdevice_has_the_same_types(surfaces):
    from nbgpu.frontends.numba.target import libdevice

    ours = {f"libdevice.{name}": str(result(*types)) for name, result, types, _ in libdevice._ROWS}
    assert ours == {name: surfaces[2][name] for name in ours}


def test_libdevices_maths_is_numpys(cuda):
    renamed = {"tgamma": math.gamma, "pow": np.power, "nearbyint": np.rint, "remainder": math.remainder}
    renamed |= {
        "fdim": lambda x, y: max(x - y, 0),
        "fma": lambda x, y, z: x * y + z,
        "logb": lambda x: math.frexp(x)[1] - 1,
    }
    renamed |= {"j0": lambda _: 0.8642422751666486, "j1": lambda _: 0.3492436021748622}  # At 0.75.
    renamed |= {"y0": lambda _: -0.1371727693857724, "y1": lambda _: -1.0375945507692854}
    given = {name: (0.75 + (name == "acosh"), -0.5, 3.0)[:count] for name, count in names.C_MATHS.items()}
    calls = [f"cuda.libdevice.{name}{suffix}{args}" for name, args in given.items() for suffix in ("", "f")]
    exec(
        "def k(out):\n" + "".join(f"    out[{at}] = {call}\n" for at, call in enumerate(calls)), made := {"cuda": cuda}
    )
    cuda.jit(numba.void(numba.float64[:]))(made["k"])[1, 1](out := np.zeros(len(calls)))
    wanted = [
        (renamed.get(name) or getattr(math, name, None) or getattr(np, name))(*args) for name, args in given.items()
    ]
    np.testing.assert_allclose(out[::2], wanted, rtol=1e-14)
    np.testing.assert_allclose(out[1::2], wanted, rtol=1e-6)
