"""Our headers against NVIDIA's, and our random numbers against those of cuRAND itself, which runs without a GPU."""

import re
import subprocess

import numpy as np
import pytest

import nbgpu
from nbgpu.frontends.includes import INCLUDE
from tests.programs.libraries import test_mistakes, test_programs, test_results
from tests.programs.libraries.script import Script
from tests.support.helpers import needs_programs
from tests.support.vendors import NVCC, nvcc

pytestmark = [needs_programs, pytest.mark.vendor]

HEADERS = "".join(f"#include <{name}.h>\n" for name in ("cublas_v2", "cublasLt", "cufftXt", "curand"))
NVIDIAS = f"-I{NVCC.parents[2]}/headers/targets/x86_64-linux/include"
DROPPED_IN_13 = {"CUFFT_INCOMPLETE_PARAMETER_LIST", "CUFFT_LICENSE_ERROR", "CUFFT_PARSE_ERROR"}


def compile_with_nvcc(source, folder):
    (folder / "program.cu").write_text(source)
    nvcc("-c", NVIDIAS, folder / "program.cu", "-o", folder / "program.o")


def test_the_programs_of_these_tests_are_real_cuda(tmp_path):
    for source in (test_results.every_case("cuda").source, test_mistakes.SOURCE, test_programs.TOGETHER.read_text()):
        compile_with_nvcc(source, tmp_path)


def test_every_signature_and_constant_is_nvidias(tmp_path):
    command = ["g++", "-E", "-P", "-xc++", "-D__NBGPU_BLAS_64", f"-I{INCLUDE / 'cuda'}", f"-I{INCLUDE / 'cxx'}", "-"]
    ours = subprocess.run(command, input=HEADERS, capture_output=True, text=True, check=True).stdout
    routines = re.findall(r"(cu\w+) (cu(?:blas|fft|rand)\w+)\(([^.;{]*)\);", ours)
    constants = sorted(set(re.findall(r"\b(?:CU(?:BLAS|BLASLT|FFT|RAND)|CUDA_[RC])_\w+", ours)) - DROPPED_IN_13)
    assert len(routines) > 550
    assert len(constants) > 300
    prints = "".join(f'printf("static_assert({name} == %d);\\n", (int){name});' for name in constants)
    rows = ["namespace __nbgpu { using data_type = cudaDataType; using stream_type = cudaStream_t; }"]
    for number, (status, name, parameters) in enumerate(routines):
        rows.append(f"{status} (*routine_{number})({re.sub(r'__attribute__[^ ]+', '', parameters)}) = {name};")
    compile_with_nvcc(HEADERS + "\n".join(rows) + nbgpu.run(f"{HEADERS}int main() {{ {prints} }}").stdout, tmp_path)


def test_the_random_numbers_are_curands(tmp_path):
    script = Script("cuda")
    kinds = ("PSEUDO_DEFAULT", "PSEUDO_MRG32K3A", "PSEUDO_PHILOX4_32_10", "QUASI_SOBOL32", "QUASI_SOBOL64")
    for kind, setting in [*((kind, offset) for kind in kinds for offset in (0, 2**31 + 5003)), (kinds[1], "LEGACY")]:
        with script.block("curandGenerator_t g"):
            script.call("curandCreateGeneratorHost", f"&g, CURAND_RNG_{kind}")
            if setting == "LEGACY":
                script.call("curandSetGeneratorOrdering", "g, CURAND_ORDERING_PSEUDO_LEGACY")
            else:
                script.call("curandSetGeneratorOffset", "g", setting)
            for seed in ("~12345ull", 9):
                if "QUASI" in kind:
                    script.call("curandSetQuasiRandomGeneratorDimensions", "g", 8)
                else:
                    script.call("curandSetPseudoRandomGeneratorSeed", "g", seed)
                for name, dtype, count, *more in (
                    ("LongLong", np.uint64, 1000) if "64" in kind else ("", np.uint32, 1000),
                    ("Normal", np.float32, 5008, 1, 2),
                    ("UniformDouble", np.float64, 270000),
                    ("Uniform", np.float32, 9000),
                    ("NormalDouble", np.float64, 9000, 0, 1),
                    ("LogNormal", np.float32, 104, 0, 0.5),
                ):
                    script.call(f"curandGenerate{name}", "g", script.host(np.zeros(count, dtype)), count, *more)
    # Nothing else of CUDA's works without a GPU.
    source = re.sub(r"cudaMemcpy\((host, array[^;]*), cudaMemcpyDefault", r"memcpy(\1", script.source)
    (tmp_path / "draw.cu").write_text(source.replace("cublasCreate(&handle);", ""))
    library = NVCC.parent / "lib"
    nvcc(NVIDIAS, tmp_path / "draw.cu", "-l:libcurand.so.10", "-Xlinker", f"-rpath={library}", "-o", tmp_path / "draw")
    assert (
        subprocess.run([tmp_path / "draw", *script.write_input(tmp_path)], capture_output=True, check=True).stdout
        == b""
    )
    for array, values in zip(script.arrays, script.read_output(tmp_path), strict=True):
        array.expected = values
    script.verify(tmp_path)
