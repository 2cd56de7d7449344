"""`make report`: runs the device suite and the kernel benchmarks on each GPU and OpenCL device, and writes report.md."""

import collections
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import nbgpu
from nbgpu.display.units import duration
from nbgpu.tools import doctor
from tests.benchmarks.workloads import workloads
from tests.support.helpers import ROOT, SAXPY


def suite(device):
    """Counts by outcome, and a line for each test that did not pass."""
    with tempfile.TemporaryDirectory() as folder:
        files = [
            "tests/conformance/test_conformance.py",
            "tests/conformance/test_nvidia.py",
            "tests/conformance/test_on_a_card.py",
            "tests/programs/test_on_a_card.py",
            "tests/backends/test_gpu_torch.py",
            "tests/backends/test_devices.py",
            "tests/backends/test_gpu_streams.py",
            "tests/backends/test_gpu_libraries.py",
            "tests/frontends/test_numba.py",
        ]
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "", *files, "-k", device.id]
        status = subprocess.run([*command, f"--junitxml={folder}/results.xml"], cwd=ROOT).returncode
        if not Path(folder, "results.xml").exists():
            return {"failed": 1}, [f"- failed: pytest ended with status {status}"]
        cases = ElementTree.parse(f"{folder}/results.xml").iter("testcase")
    counts, names = collections.Counter(), collections.defaultdict(list)
    for case in cases:
        outcome = "passed" if not len(case) else "skipped" if case[0].tag == "skipped" else "failed"
        counts[outcome] += 1
        if len(case):
            names[outcome, case[0].get("message", "").partition("\n")[0][:200]].append(case.get("name"))
    return counts, [f"- {outcome}, {why}: {', '.join(tests)}" for (outcome, why), tests in sorted(names.items())]


def benchmarks(device):
    yield from ("| Kernel (median) | Here | On `cpu` | Elements that differ |", "|---|---|---|---|")
    for work in workloads():
        name, kernel = work.name, nbgpu.compile(work.source, device="cpu")["k"]
        launches = [kernel.on(where)[work.configuration] for where in ("cpu", device)]
        try:
            times = [duration(item.time(*work.args).median) for item in reversed(launches)]
            differing = sum(row.mismatches for row in nbgpu.compare(launches, *work.args).rows)
            yield f"| {name} | {' | '.join(times)} | {differing} |"
        except nbgpu.Error as error:
            yield f"| {name} | {str(error).splitlines()[0]} | | |"
    launch, y = nbgpu.compile(SAXPY, device=device)["saxpy"][1, 32], nbgpu.zeros(32, device=device)
    marks = [launch(1, y, y, 32) and time.perf_counter() for _ in range(1001)]
    yield f"\nA launch on device arrays, call to return: {duration(np.median(np.diff(marks)))}."


def main():
    rows, failures = [f"# Devices, {time.strftime('%Y-%m-%d')}", "", "```text", repr(doctor.examine()), "```"], 0
    for device in (item for item in nbgpu.devices() if item.backend != "cpu"):
        counts, details = suite(device)
        failures += counts.get("failed", 0)
        summary = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
        rows += [
            "",
            f"## {device.id}: {device.name}{' (a CPU)' * (device.kind == 'cpu')}",
            "",
            summary,
            "",
            *details,
            "",
        ]
        rows += benchmarks(device)
    Path("report.md").write_text("\n".join(rows) + "\n", "utf-8")
    print("Wrote report.md")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
