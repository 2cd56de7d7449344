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


def on_both_clocks(work):
    """The wait, and the processor time of this process and its compilers. The kernels' own process is left out."""

    def seconds(edit):
        before = sum(os.times()[:4])
        return timed(work)(edit), sum(os.times()[:4]) - before

    return seconds


def measure():
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "nbgpu")
    for name, source in (("main", KEYS), ("the comparison", COMPARISON)):

        def ours(edit, source=source):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                shell.run_cell_magic("kernel", "", source.replace("EDIT", str(1000 + edit)))
            assert f"{1000 + edit}The program" in printed.getvalue()

        def theirs(edit, source=source):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "x.cu").write_text(source.replace("EDIT", str(edit)))
                nvcc(f"{folder}/x.cu", "--extended-lambda", "-o", f"{folder}/x")

        mine, nvccs = medians(3, on_both_clocks(ours), on_both_clocks(theirs))
        yield Row(f"A sort, with an edit to {name}", mine[0], "nvcc's build", nvccs[0], 1)
        yield Row("  in processor time", mine[1], "nvcc's build", nvccs[1], 1)
