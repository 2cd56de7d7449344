"""The benchmarks and the device report are too slow for CI, so this at least sees that their parts fit."""

import importlib

import pytest

from tests.support.helpers import ROOT

BENCHMARKS = [f"benchmarks.{path.stem}" for path in sorted((ROOT / "tests/benchmarks").glob("[a-z]*.py"))]


@pytest.mark.parametrize("name", ["support.report", *BENCHMARKS])
def test_it_imports(name):
    assert importlib.import_module(f"tests.{name}").__name__.endswith(name)
