"""The device that docs/development.md builds, word for word, used as any other."""

import re

import numpy as np
import pytest

import nbgpu
from nbgpu.tools import doctor
from tests.support.helpers import ROOT, SAXPY, fault, kernel, python

SECTION = re.search(r"(?s)\n## Adding a device\n(.*?)\n## ", (ROOT / "docs/development.md").read_text("utf-8"))[1]
RECIPE = "\n".join(re.findall(r"(?s)```python\n(.*?)```", SECTION))
OPENCL = "kernel void k(global float* x) { x[get_global_id(0)] *= 2; }"


@pytest.fixture
def toy(capsys):
    exec(RECIPE, {})
    return nbgpu.devices()[-1]


def test_the_recipe_runs_as_a_script():
    assert python(RECIPE) == "toy:0 [0 1 4 9]\n"


def test_it_is_found_by_its_id_and_keeps_its_limits(toy):
    x = nbgpu.to_device(np.arange(300, dtype=np.float32))
    with nbgpu.use("toy"):
        launch = kernel(SAXPY).over(290)(1, x[10:], x[10:], 290)
        with pytest.raises(nbgpu.LaunchError, match="the limit is 128"):
            kernel(SAXPY)[1, 256](1, x, x, 1)
    assert (launch.device, launch.block[0], x.device, x[9], x[299]) == ("toy:0", 128, "toy:0", 9, 598)
    assert [pool.used_bytes for pool in nbgpu.memory().devices if pool.device == toy.id] == [1200]


def test_other_languages_are_ported_to_it_and_the_tools_work(toy):
    k, x = kernel(OPENCL, device=toy), np.ones(4, np.float32)
    launcher = k[1, 4, nbgpu.Stream(toy)]
    assert nbgpu.compare([launcher, k.on("cpu")[1, 4]], x)
    assert launcher.check(x)
    assert launcher.profile(x).device == launcher.time(x).device == toy.id
    assert fault(k[1, 8], x).findings[0].line == 1
    assert {"device": toy.id, "failure": ""}.items() <= doctor.examine().rows[-1].items()
    panel = nbgpu.panel()
    assert toy.id in panel._repr_mimebundle_()["text/html"]
    panel.close()
    with pytest.raises(nbgpu.LaunchError, match="pinned to cpu"):
        k.on("cpu")[1, 4, nbgpu.Stream(toy)]
    with pytest.raises(nbgpu.CompileError, match="cannot run a Numba kernel"):
        kernel("@cuda.jit\ndef k(x):\n    x[0] = 1", device=toy)[1, 1](x)


def test_it_can_be_taken_away_and_cannot_pose_as_ours(toy):
    array = nbgpu.to_device([1.0], toy)
    nbgpu.unregister_device("toy:0")
    assert array[0] == 1
    assert toy not in nbgpu.devices()
    toy.id = "cuda:0"
    for wrong in (toy, "toy:0"):
        with pytest.raises(nbgpu.ArgumentError):
            nbgpu.register_device(wrong)
