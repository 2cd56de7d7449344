"""Engines with GPUs: the stand-in for CuPy's CUDA wheel on one, and the real ROCm wheel on the mock of HIP on another."""

import re

import numpy as np
import pytest

import nbgpu
from tests.support.cluster import until
from tests.support.helpers import ROOT, fault, kernel, python
from tests.support.mock_hip import MEMORY

pytestmark = pytest.mark.vendor


def test_the_manuals_comparison_and_a_crash(cluster, add_engine, on_mock_hip):
    nvidia = add_engine(PYTHONPATH=f"{ROOT}/tests/support/standin:{ROOT}", STANDIN="cuda")
    amd = add_engine(**on_mock_hip)
    code = re.search(r"(?s)```py\n(.*?)```", (ROOT / "docs/remote.md").read_text("utf-8"))[1]
    code = code.replace('f"{name}.json"', repr(cluster.connection_file))
    printed = python(code.replace("engine1/", f"{amd.name}/").replace("engine0/", f"{nvidia.name}/"))
    assert "All results agree with the expected values" in printed
    assert f"on {amd.name}/hip:0" in printed

    nbgpu.connect(cluster.client)
    gpu = nbgpu.use(amd.name).device.id
    poke, x = kernel("__global__ void poke(float* x, long far) { x[far] = 1; }", "hip"), np.zeros(1, np.float32)
    there, beside = nbgpu.zeros(1 << 20), nbgpu.to_device([7], f"{amd.name}/hip:1")
    until(lambda: gpu in [card.device for card in nbgpu.memory().cards])
    [card] = [card for card in nbgpu.memory().cards if card.device == gpu]
    assert (card.used_bytes >= there.nbytes, card.used_bytes + card.free_bytes) == (True, MEMORY)
    assert f"`poke` crashed on {amd.name}/hip:0" in str(fault(poke[1, 1], x, 1 << 44))
    with pytest.raises(nbgpu.DeviceError, match="is lost"):
        there.get()
    poke[1, 1](x, 0)
    assert (x[0], beside[0], [array.device for array in nbgpu.memory().lost]) == (1, 7, [gpu])
