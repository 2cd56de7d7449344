"""What the libraries compute, as CUDA and as its port to HIP."""

import pytest

from tests.programs.libraries import blas_cases, fft_cases, lt_cases
from tests.programs.libraries.script import Script
from tests.support.helpers import needs_programs

pytestmark = needs_programs


def every_case(language):
    script = Script(language)
    for cases in (blas_cases, lt_cases, fft_cases):
        cases.write(script)
    return script


@pytest.mark.parametrize("language", ["cuda", pytest.param("hip", marks=pytest.mark.vendor)])
def test_each_routine_agrees_with_its_oracle(language, tmp_path):
    every_case(language).verify(tmp_path)
