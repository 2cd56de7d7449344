"""What the tests of the `numba.cuda` stand-in share."""

import warnings

import pytest

from nbgpu.compat import libraries


@pytest.fixture(scope="module")
def cuda():
    with libraries.standing_in():
        from numba import cuda

        yield cuda


@pytest.fixture(autouse=True)
def without_advice_on_speed():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Grid size|Host array")
        yield
