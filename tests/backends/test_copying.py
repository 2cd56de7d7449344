"""Large arrays are copied in parts, on several cores."""

import numpy as np
import pytest

from nbgpu.backends.cpu import copying, machine


@pytest.mark.parametrize("shape", [(1001,), (1, 1001), (3, 5, 67), (2, 2, 2)])
def test_every_element_arrives_whatever_the_shape_and_the_strides(shape, monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 5)
    monkeypatch.setattr(copying, "_SMALLEST_PART", 8)
    source, target = np.random.default_rng(0).random(shape[::-1]).T[..., ::-1], np.zeros(shape)
    copying.copy(target, source)
    np.testing.assert_array_equal(target, source)
    copying.copy(target[..., 1:], target[..., :-1])
    np.testing.assert_array_equal(target[..., 1:], source[..., :-1])
