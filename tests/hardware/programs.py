"""What the programs with mistakes print when NVIDIA's own runtime and libraries run them, and the card's properties."""

import re
import subprocess
import tempfile
from pathlib import Path

from tests.hardware import card
from tests.programs import test_mistakes
from tests.programs.libraries import test_mistakes as library_mistakes
from tests.support.helpers import ROOT

PRINTING = r"""
#include <stdio.h>
__global__ void k(float zero, const char* none) {
    printf("%d %i %u %x %X %o %c %% %5d|%-5d|%05d|%+d|% d|%#x\n", -1, 2, -3, 255, 255, 8, 'a', 1, 2, 3, 4, 5, 6);
    printf("%ld %lld %llu %lx %hd %hu\n", -1l << 40, 1ll << 50, ~0ull, 1l << 36, (short)-2, (unsigned short)65535);
    printf("%f %.2f %10.3e %E %g %G %a %lf\n", 1.5f, 2.675, 12345.678, 1e-10, 1e-5, 1e20, 0.5, -0.0);
    printf("%f %f %f %f\n", 1 / zero, -1 / zero, zero / zero, sqrtf(zero - 1));
    printf("%s|%8s|%-8s|%.2s|%s\n", "a", "bc", "def", "ghij", none);
    printf("%p %p\n", (void*)0x1234, (void*)none);
    printf("%d %d\n", printf("%d %d\n", 7, 8), printf("none\n"));
    printf("%*d|\n", 4, 1);
    printf("%.*f|\n", 2, 1.0);
    printf("%zu %d\n", sizeof(int), 9);
    printf("%hhd %d\n", (char)3, 9);
}
int main() { k<<<1, 1>>>(0, NULL), cudaDeviceSynchronize(); }
"""

TEXTURES = r"""
#include <stdio.h>
__global__ void k(cudaTextureObject_t line, cudaTextureObject_t plane, float across, float down) {
    for (int i = 0; i < 24; ++i) {
        float x = (i < 8 ? i * 0.25f - 0.5f : i * 0.2371f - 3.3f) * across, y = (i * 7 % 24 * 0.1093f - 0.7f) * down;
        printf(" %.5f %.5f", tex1D<float>(line, x), tex2D<float>(plane, x, y));
    }
    printf("\n");
}
int main() {
    float reals[20];
    unsigned char bytes[20];
    for (int i = 0; i < 20; ++i) reals[i] = (bytes[i] = i * i * 37 % 251) / 64.0f;
    for (int way = 0; way < 32; ++way) {
        int is_byte = way >> 4, size = is_byte ? 1 : 4;
        cudaTextureDesc how = {};
        how.addressMode[0] = how.addressMode[1] = cudaTextureAddressMode(way & 3);
        how.filterMode = cudaTextureFilterMode(way >> 2 & 1), how.normalizedCoords = way >> 3 & 1;
        how.readMode = cudaTextureReadMode(is_byte);
        cudaChannelFormatDesc format = is_byte ? cudaCreateChannelDesc<unsigned char>() : cudaCreateChannelDesc<float>();
        cudaTextureObject_t textures[2];
        for (int rows = 0; rows < 2; ++rows) {
            cudaResourceDesc what = {cudaResourceTypeArray};
            cudaMallocArray(&what.res.array.array, &format, 5, 4 * rows);
            cudaMemcpy2DToArray(what.res.array.array, 0, 0, is_byte ? (void*)bytes : reals, 5 * size, 5 * size, 1 + 3 * rows, cudaMemcpyHostToDevice);
            printf("%d ", cudaCreateTextureObject(textures + rows, &what, &how, NULL));
        }
        k<<<1, 1>>>(textures[0], textures[1], how.normalizedCoords ? 1 : 5, how.normalizedCoords ? 1 : 4);
        cudaDeviceSynchronize();
    }
}
"""


def _properties():
    fields = re.findall(r"X\([\w\[\]]+, (\w+),", (ROOT / "nbgpu/frontends/include/cxx/nbgpu/api/device.h").read_text())
    asks = [f'cudaDeviceGetAttribute(&n, cudaDevAttr{name}, 0), printf("{name} %d\\n", n);' for name in fields if "MultiDevice" not in name]  # fmt: skip
    return "#include <stdio.h>\nint main() { int n;\n" + "\n".join(asks) + "\n}"


PROGRAMS = {
    "runtime": (test_mistakes.SOURCE, re.findall(r"(?m)^    CASE\((\w+)\)", test_mistakes.SOURCE)),
    "libraries": (library_mistakes.SOURCE, list(library_mistakes.CALLS)),
    "printing": (PRINTING, [""]),
    "textures": (TEXTURES, [""]),
    "properties": (_properties(), [""]),
}


def jobs():
    return []


def _outcome(command):
    try:
        ended = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
    except subprocess.TimeoutExpired:
        return dict(stdout="", returncode=None)
    return dict(stdout=ended.stdout, returncode=ended.returncode)


def record(keep):
    with tempfile.TemporaryDirectory() as folder:

        def build(name):
            Path(folder, f"{name}.cu").write_text(PROGRAMS[name][0])
            libraries = ["-lcublas", "-lcublasLt", "-lcufft", "-lcurand"] * (name == "libraries")
            result = card.nvcc("--pre-include=assert.h", f"{name}.cu", *libraries, "-o", name, cwd=folder)
            keep(name, result.stderr)
            return [(name, case) for case in PROGRAMS[name][1] if result.returncode == 0]

        runs = [run for listed in card.in_parallel(build, PROGRAMS) for run in listed]
        outcomes = card.in_parallel(lambda run: _outcome([Path(folder, run[0]), run[1]]), runs)
    return [dict(name=" ".join(run).strip(), **outcome) for run, outcome in zip(runs, outcomes, strict=True)], None
