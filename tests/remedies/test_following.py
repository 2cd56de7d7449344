"""Each mistake's `help:` is followed to the letter. The kernel must then be clean, and agree with NumPy."""

import warnings

import numpy as np
import pytest

import nbgpu
from tests.remedies import bounds, other_styles, races  # noqa: F401
from tests.remedies.student import Attempt
from tests.remedies.table import MISTAKES

QUICK = {
    "cuda-short_input",
    "cuda-mirror_with_no_guard",
    "cuda-guard_with_equals",
    "cuda-no_block_index",
    "cuda-no_barrier_in_the_loop",
    "cuda-barrier_inside_the_if",
    "opencl-local_id_for_global",
}


def launcher(attempt, **options):
    return nbgpu.compile(attempt.source, attempt.language, timeout=60, **options)["k"][attempt.configuration]


def findings(attempt):
    return launcher(attempt, check=True).check(*attempt.arguments.values()).findings


@pytest.mark.parametrize(
    "mistake", [pytest.param(each, marks=[pytest.mark.course] * (str(each) not in QUICK)) for each in MISTAKES], ids=str
)
def test_following_the_advice_mends_the_kernel(mistake):
    attempt = Attempt(mistake.source, mistake.language, mistake.configuration, mistake.arguments())
    for round in range(mistake.rounds):
        first, *_ = findings(attempt)
        assert round or all(words in str(first) for words in mistake.says), first
        attempt.follow(first)
    expected = mistake.oracle(
        **{
            name: np.array(value) if isinstance(value, np.ndarray) else value
            for name, value in attempt.arguments.items()
        }
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error", nbgpu.KernelWarning)
        launcher(attempt, check=True)(*attempt.arguments.values())
    for name, values in expected.items():
        np.testing.assert_array_equal(np.asarray(attempt.arguments[name]), values, attempt.source)
