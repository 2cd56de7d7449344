"""What has no port, and generated kernels, on an NVIDIA GPU if there is one."""

import numpy as np
import pytest

import nbgpu
from tests.conformance.cccl import CCCL_CASES
from tests.conformance.grids import GRID_CASES
from tests.conformance.test_conformance import run_case
from tests.porting import fuzz, generated, generated_language

CARDS = [device.id for device in nbgpu.devices() if device.backend == "cuda"]
pytestmark = [pytest.mark.skipif(not CARDS, reason="no NVIDIA GPU"), pytest.mark.parametrize("card", CARDS or [""])]


@pytest.mark.parametrize("case", [*GRID_CASES, *CCCL_CASES], ids=str)
def test_grids_and_libraries(case, card):
    run_case(case, card)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("language", ["cuda", "opencl"])
def test_generated_kernels_give_what_they_do_on_cpu(language, seed, card):
    batch = generated_language.batch(language, seed)
    numbers = range(len(batch.kernels))
    sources = {batch.source(numbers): numbers, generated.kernel(language, seed): [""]}
    for source, kernels in sources.items():
        ours, theirs = (nbgpu.compile(source, language, device=device, timeout=30) for device in ("cpu", card))
        for number in kernels:
            np.testing.assert_array_equal(fuzz.result(ours, number), fuzz.result(theirs, number), f"k{number}")
