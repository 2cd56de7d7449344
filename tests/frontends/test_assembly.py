import re
import shutil
import subprocess

import pytest

import nbgpu
from tests.conformance import CASES
from tests.support.helpers import SAXPY, kernel, require

SOURCES = {
    "cuda": SAXPY + "__global__ void other(int* x) { __syncthreads(); }",
    "hip": SAXPY + "__global__ void other(int* x) { __syncthreads(); }",
    "opencl": """__kernel void saxpy(float a, __global const float* x, __global float* y) { int i = get_global_id(0); y[i] += a * x[i]; }
    __kernel void other(__global int* x) { barrier(CLK_LOCAL_MEM_FENCE); }""",
}
SIGNS = {
    "llvm": ("nvvm.read.ptx.sreg.tid.x", "bar.sync"),
    "ptx": ("fma.rn.f32", "bar.sync"),
    "amdgcn": ("v_fma", "s_barrier"),
}


@pytest.mark.parametrize("form", SIGNS)
@pytest.mark.parametrize("language", SOURCES)
def test_each_form_has_one_kernel_in_the_machines_own_instructions(language, form):
    module = nbgpu.compile(SOURCES[language], language)
    text, (arithmetic, barrier) = module["saxpy"].asm(form), SIGNS[form]
    assert re.match(r"(//|;) Made by clang \d", text)
    assert arithmetic in text
    assert not re.search(f"__nbgpu|kern_imp|other|{barrier}", text)
    assert barrier in module["other"].asm(form)


def test_options_and_template_arguments_count():
    assert "fma." not in kernel(SAXPY, fma=False).asm()
    template = kernel("template <typename T> __global__ void k(T* x) { x[0] += 1; }")
    assert "add.rn.f64" in template.specialize("double").asm().replace("add.f64", "add.rn.f64")
    with pytest.raises(nbgpu.ArgumentError, match="specialize"):
        template.asm()
    with pytest.raises(nbgpu.ArgumentError, match="llvm, ptx, amdgcn"):
        kernel(SAXPY).asm("sass")


@pytest.mark.vendor
@pytest.mark.parametrize("case", [case for case in CASES if case.name != "templates"][::3], ids=str)
def test_nvidias_assembler_takes_the_ptx(case, tmp_path):
    require(shutil.which("ptxas"), "ptxas")
    k = nbgpu.compile(case.source, case.language)["k"]
    (tmp_path / "k.ptx").write_text(k.asm("ptx"))
    result = subprocess.run(["ptxas", "-arch=sm_75", "-c", "k.ptx"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "s_endpgm" in k.asm("amdgcn")
