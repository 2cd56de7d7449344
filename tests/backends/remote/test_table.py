"""The conformance table on two engines, one for each warp size."""

import pytest

from tests.conformance import CASES
from tests.conformance.test_conformance import run_case

pytestmark = pytest.mark.sweep


@pytest.mark.parametrize("device", ["engine0/cpu", "engine1/cpu:wave64"])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_engine(connected, case, device):
    run_case(case, device)
