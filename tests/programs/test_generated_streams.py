"""Generated programs of streams, against a plain reachability check on their graphs."""

import re
from pathlib import Path

import pytest

import nbgpu
from tests.support import stream_programs
from tests.support.helpers import needs_programs

pytestmark = needs_programs

STEPS = 28
_HEAD, _, _TAIL = (Path(__file__).parent / "streams" / "steps.cu").read_text().partition("    // The test puts its")
SOURCE = _HEAD + "    step();\n" * STEPS + "    //" + _TAIL


def found_in(steps):
    """The pairs of steps that are reported."""
    from nbgpu.programs.cuda_api.state import ProgramState

    pairs, first_line = set(), _HEAD.count("\n") + 1

    def note(state, hazards):
        for hazard in hazards:
            pairs.add(
                tuple(
                    state.spans(site)[-1].line - first_line
                    for site in (hazard.earlier.work.site, hazard.work.site if hazard.work else state.request.site)
                )
            )
        report(state, hazards)

    report = ProgramState.report_hazards
    words = [" ".join(map(str, [stream_programs.KINDS.index(step.kind), *step[1:]])) for step in steps]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ProgramState, "report_hazards", note)  # The findings keep one for each pair of lines in `step`.
        try:
            findings = nbgpu.run(SOURCE, stdin="\n".join(words) + "\n0", check=True).findings
        except nbgpu.KernelFault as fault:
            findings = fault.findings
    assert bool(pairs) == any(finding.kind == "unsynchronized" for finding in findings)
    assert all(re.match("unsynchronized|call", finding.kind) for finding in findings)
    return pairs


def agrees(seed):
    """Gives whether the program has a race."""
    steps = stream_programs.generate(seed, STEPS if seed % 2 else STEPS // 2)
    expected, found, before = stream_programs.races(steps), found_in(steps), stream_programs.ancestors(steps)
    assert found <= expected, seed
    # Work that the host has collided with is not reported again, and neither is what a reported wait would cover.
    told = set()
    for later, step in enumerate(steps):
        own = {first for first, second in found if second == later}
        for first in {first for first, second in expected if second == later} - own:
            assert first in told or any(first in before[other] for other in own), (seed, first, later)
        if step.kind in ("read", "write"):
            told |= {first for first, second in expected if second == later}
    return bool(expected)


@pytest.mark.parametrize("first", [0, *(pytest.param(first, marks=pytest.mark.sweep) for first in range(40, 400, 40))])
def test_the_findings_are_the_races_of_the_graph(first):
    assert 10 < sum(map(agrees, range(first, first + 40))) < 39
