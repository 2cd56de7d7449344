import numpy as np
import pytest

import nbgpu
from tests.support.helpers import kernel
from tests.tools.test_tune import DOUBLING, N, blocks_of_64


@pytest.mark.parametrize("gpu", [None, "T4"])
def test_engines_share_the_variants(gpu, connected):
    x, k = np.arange(N, dtype=np.float32), kernel(DOUBLING, defines={"FAULT": 0})
    tuned = nbgpu.tune(
        k, {"FAULT": [0, 1, 2, 3], "ROUNDS": [1, 2]}, blocks_of_64, x, 0 * x, N, expected={"y": 2 * x}, gpu=gpu
    )
    assert {row["device"] for row in tuned.rows} == {"cpu", "engine0/cpu", "engine1/cpu"}
    assert [row["ok"] for row in tuned.rows] == [True] * 2 + [False] * 6
