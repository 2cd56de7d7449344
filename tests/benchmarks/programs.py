"""How long a person waits for a whole program after an edit, beside the time that nvcc takes only to build it."""

import contextlib
import io
import tempfile
from pathlib import Path

from IPython.core.interactiveshell import InteractiveShell

from tests.benchmarks.latency import medians, timed
from tests.benchmarks.report import Row
from tests.support.vendors import nvcc

KERNEL = """
__global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + EDIT;
}
int main() {
    const int n = 1024;
    ARRAY;
    float* device;
    cudaMalloc(&device, n * sizeof(float));
    cudaMemcpy(device, &host[0], n * sizeof(float), cudaMemcpyHostToDevice);
    saxpy<<<n / 256, 256>>>(2, device, device, n);
    cudaMemcpy(&host[0], device, n * sizeof(float), cudaMemcpyDeviceToHost);
    PRINT;
    cudaFree(device);
}
"""
PLAIN = "#include <stdio.h>" + KERNEL.replace("ARRAY", "float host[n] = {}").replace("PRINT", 'printf("%g", host[9])')
CXX = "#include <iostream>\n#include <vector>" + KERNEL
CXX = CXX.replace("ARRAY", "std::vector<float> host(n)").replace("PRINT", "std::cout << host[9]")


def measure():
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "nbgpu")
    for name, source, target in (("<stdio.h>", PLAIN, 0.5), ("<iostream>, <vector>", CXX, 1)):

        def ours(edit, source=source):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                shell.run_cell_magic("kernel", "", source.replace("EDIT", str(edit + 1000)))
            assert f"{edit + 1000}The program" in printed.getvalue()

        def theirs(edit, source=source):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "x.cu").write_text(source.replace("EDIT", str(edit)))
                nvcc(f"{folder}/x.cu", "-o", f"{folder}/x")

        mine, nvccs = medians(7, timed(ours), timed(theirs))
        yield Row(f"Edit to result, {name}", mine, "nvcc's build", nvccs, target)
