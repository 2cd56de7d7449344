"""How long a person waits for a Thrust sort after an edit, beside the time that nvcc takes only to build it."""

import contextlib
import io
import os
import tempfile
from pathlib import Path

from IPython.core.interactiveshell import InteractiveShell

from tests.benchmarks.latency import medians, timed
from tests.benchmarks.report import Row
from tests.support.vendors import nvcc

SOURCE = """#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <thrust/sort.h>
int main() {
    thrust::host_vector<int> host(100000);
    for (int i = 0; i < 100000; ++i) host[i] = i * 7919 % 100000 + EDIT;
    thrust::device_vector<int> keys = host;
    thrust::sort(keys.begin(), keys.end()ORDER);
    printf("%d", (int)keys[0]);
}
"""
KEYS = SOURCE.replace("ORDER", "")
COMPARISON = SOURCE.replace("ORDER", ", [] __device__(int a, int b) { return a - EDIT < b - EDIT; }")


def processor_time(work):
    """Of this process and the compilers that it runs, on all cores. Kernels run in a process that is left out."""

    def seconds(edit):
        before = sum(os.times()[:4])
        work(edit)
        return sum(os.times()[:4]) - before

    return seconds


def measure():
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "nbgpu")
    rows = (("an edit to main", KEYS, timed), ("the same, processor time", KEYS, processor_time))
    for number, (name, source, clock) in enumerate((*rows, ("an edit to the comparison", COMPARISON, timed)), 1):

        def ours(edit, source=source, first=1000 * number):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                shell.run_cell_magic("kernel", "", source.replace("EDIT", str(first + edit)))
            assert f"{first + edit}The program" in printed.getvalue()

        def theirs(edit, source=source):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "x.cu").write_text(source.replace("EDIT", str(edit)))
                nvcc(f"{folder}/x.cu", "--extended-lambda", "-o", f"{folder}/x")

        mine, nvccs = medians(3, clock(ours), clock(theirs))
        yield Row(f"thrust::sort, {name}", mine, "nvcc's build", nvccs, 1)
