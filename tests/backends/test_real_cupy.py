"""CuPy's unchanged ROCm wheel as `hip:0`, on the mock of HIP: the conformance table, and the tests of a device."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.conformance import CASES
from tests.support.helpers import ROOT

pytestmark = [pytest.mark.vendor, pytest.mark.timeout(900)]

PARTS = 8
"""Of the table. Each has a process of its own, so that xdist can share them out."""


@pytest.fixture
def run(on_mock_hip, tmp_path):
    """Runs pytest on the mock. Gives its count, and its skips."""

    def run(*arguments):
        # With `--capture=sys`, the mock's last words outlive an abort.
        options = ["-q", "-m", "", "--capture=sys", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'inner'}"]
        command = [sys.executable, "-m", "pytest", *options, f"--junitxml={tmp_path / 'report.xml'}", *arguments]
        own = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        result = subprocess.run(command, cwd=ROOT, env=own | on_mock_hip, capture_output=True, text=True, timeout=880)
        assert result.returncode == 0, result.stdout[-8000:] + result.stderr[:3000]
        tests = list(ElementTree.parse(tmp_path / "report.xml").iter("testcase"))
        skipped = {test.get("name").partition("[")[0] for test in tests if test.find("skipped") is not None}
        return len(tests), skipped

    return run


@pytest.mark.parametrize("part", range(PARTS))
def test_the_conformance_table(run, part):
    cases = CASES[part::PARTS]
    count, _ = run(*(f"tests/conformance/test_conformance.py::test_device[{case}-hip:0]" for case in cases))
    assert count == len(cases)


SKIPPED = {
    "test_devices.py": {"test_a_cupy_view_with_gaps_goes_as_a_copy", "test_a_grid_is_synchronised_only_if_it_all_fits"},
    "test_gpu_streams.py": set(),
    "test_gpu_libraries.py": set(),
    "hip_calls.py": set(),
}


@pytest.mark.parametrize("file", SKIPPED)
def test_the_tests_of_a_device(run, file):
    count, skipped = run(f"tests/backends/{file}", "-k", "not hip:1")
    assert count > 10
    assert skipped == SKIPPED[file]
