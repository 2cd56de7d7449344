"""The conformance table on two engines."""

import pytest

from tests.conformance import CASES
from tests.conformance.test_conformance import run_case

pytestmark = pytest.mark.sweep


@pytest.mark.parametrize("case", CASES, ids=str)
def test_on_both(connected, case):
    for engine in ("engine0", "engine1"):
        run_case(case, f"{engine}/{'cpu:wave64' if case.language == 'hip' else 'cpu'}")
