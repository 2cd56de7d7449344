"""Whole programs in the styles that courses use. Each file of programs/ says what it prints, and how it is run."""

import json
import re
import subprocess

import pytest

import nbgpu
from tests.support.helpers import ROOT, needs_programs
from tests.support.vendors import nvcc

pytestmark = needs_programs

PROGRAMS = sorted(path for path in (ROOT / "tests/programs/samples").iterdir() if path.suffix != ".h")


def files_of(program):
    return sorted(path for path in program.iterdir() if path.suffix != ".h") if program.is_dir() else [program]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.name)
def test_a_program_prints_what_it_should(program, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if program.name.startswith("cxx"):
        request.getfixturevalue("cxx_library")
    text = "".join(path.read_text() for path in files_of(program))
    options = {name: json.loads(value) for name, value in re.findall(r"(?m)^// (args|stdin|device): (.*)", text)}
    run = nbgpu.run(files_of(program), **options)
    assert run.stdout == re.search(r"(?s)/\* prints:\n(.*)\*/", text)[1]
    assert (run.returncode, run.stderr, run.findings, run.warnings) == (0, "", [], [])


@pytest.mark.vendor
@pytest.mark.parametrize("program", [path for path in PROGRAMS if path.suffix != ".hip"], ids=lambda path: path.name)
def test_a_program_is_real_cuda(program, tmp_path):
    flags = ["--extended-lambda"] * ("lambdas" in program.name)
    nvcc(*files_of(program), *flags, "-rdc=true", "-Xcompiler", "-fopenmp", "-o", tmp_path / "program")


ORACLE = r"""
#include <stdio.h>
#define QUALIFIERS static inline __host__ __device__  // So that NVIDIA's generators run without a GPU.
#include <curand_kernel.h>

template <class State> __host__ __device__ void draw(unsigned long long seed, unsigned long long subsequence, unsigned long long offset) {
    State s;
    curand_init(seed, subsequence, offset, &s);
    printf("%zu bytes: %u", sizeof s, curand(&s));
    printf(" %.7f", curand_uniform(&s));
    printf(" %.14f", curand_uniform_double(&s));
    for (int i = 0; i < 3; i++) printf(" %.3f", curand_normal(&s));
    for (int i = 0; i < 2; i++) printf(" %.9f", curand_normal_double(&s));
    skipahead(1000003, &s);
    printf(" %u\n", curand(&s));
}
template <class State> __host__ __device__ void draws() { draw<State>(0, 0, 0), draw<State>(~7ull, ~0ull >> 14, 98765432103); }
__host__ __device__ void all() { draws<curandState>(), draws<curandStatePhilox4_32_10_t>(), draws<curandStateMRG32k3a>(); }
__global__ void k() { all(); }

int main() {
#ifdef __NVCC__
    all();
#else
    k<<<1, 1>>>(), cudaDeviceSynchronize();
#endif
    FACTS
}
"""


@pytest.mark.vendor
def test_random_numbers_error_texts_and_constants_are_nvidias(tmp_path):
    api = ROOT / "nbgpu/frontends/include/cxx/nbgpu/api"
    errors = re.findall(r"(?m)^    (?:_EITHER\()?X\((\w+), \d", (api / "errors.h").read_text())
    facts = [
        f'printf("%d %s: %s\\n", cuda{e}, cudaGetErrorName(cuda{e}), cudaGetErrorString(cuda{e}));' for e in errors
    ]
    constants = [f"DevAttr{name}" for name in re.findall(r"X\([\w\[\]]+, (\w+),", (api / "device.h").read_text())]
    constants += re.findall(
        r"_API\((\w+)\)(?: =|,| \}|\n)",
        "".join(re.findall(r"(?ms)^(?:enum|constexpr).*?;", (api / "types.h").read_text())),
    )
    dropped_in_13 = {"DevAttrCooperativeMultiDeviceLaunch"}
    facts += [f'printf("{name} %d\\n", (int)cuda{name});' for name in constants if name not in dropped_in_13]
    assert len(errors) > 40
    assert len(constants) > 100
    (tmp_path / "facts.cu").write_text(ORACLE.replace("FACTS", "\n".join(facts)))
    nvcc(tmp_path / "facts.cu", "-o", tmp_path / "facts")
    theirs = subprocess.run([tmp_path / "facts"], capture_output=True, text=True, check=True).stdout
    assert nbgpu.run(tmp_path / "facts.cu").stdout.splitlines() == theirs.splitlines()
