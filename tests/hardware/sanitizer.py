"""What the card does with each faulty kernel and its twin, and what compute-sanitizer says of them."""

import re

from tests.faults import FAULTS
from tests.hardware import card

TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
LEFT_OUT = {"launch_before_the_block_has_written", "race_below_a_wrapper_that_is_left_out"}
"""They need the device runtime, and PyTorch's headers."""
CUDA_FAULTS = [item for item in FAULTS if (item.language, item.device) == ("cuda", "cpu") and item.name not in LEFT_OUT]


def pair(fault):
    """The comment keeps apart the twins that are alike."""
    sources = {fault.name: fault.source, f"{fault.name}, mended": fault.mended}
    return [card.Job(name, f"{text}\n// {name}", fault.configuration, fault.args()) for name, text in sources.items()]


def jobs():
    return [job for fault in CUDA_FAULTS for job in pair(fault)]


def _reports(printed, job):
    """The lines of the job that are named, and the first words of each report."""
    found = [text for text in re.split(r"(?m)^=+ ?$", printed) if f"{job.digest}.cu" in text]
    lines = {int(line) for text in found for line in re.findall(rf"{job.digest}\.cu:(\d+)", text)}
    titles = {re.search(r"(?m)^=+ (?!COMPUTE-SAN|ERROR SUMM|RACECHECK SUMM)(.*?)(?: at | of size|\.?$)", text)[1] for text in found}  # fmt: skip
    return dict(lines=sorted(lines), says=sorted(titles)) if found else None


def record(keep):
    listed = jobs()
    card.build_all(listed)
    flags = ["--print-limit", "0", "--show-backtrace", "device"]
    commands = [(), *(("compute-sanitizer", "--tool", tool, *flags) for tool in TOOLS)]
    (plain, _), *watched = card.in_parallel(lambda command: card.run(listed, command), commands)
    rows = [dict(name=job.name, digest=job.digest, error=result.get("error")) for job, result in zip(listed, plain, strict=True)]  # fmt: skip
    for tool, (_, printed) in zip(TOOLS, watched, strict=True):
        keep(tool, printed)
        for row, job in zip(rows, listed, strict=True):
            row |= {tool: reports} if (reports := _reports(printed, job)) else {}
    return rows, None
