"""Numba kernels under other Numbas, which `make .vendors-numba` installs, and under NVIDIA's compiler."""

import os
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT, python, require

pytestmark = pytest.mark.vendor

FOLDER = ROOT / ".vendors-numba"


def opening(name):
    """The lines that make a process use that Numba. numba-cuda takes over `numba.cuda` through a .pth file."""
    folder = str(FOLDER / name)
    require(os.path.isdir(folder), f"{folder} (run `make .vendors-numba`)")
    return f"import site, sys; sys.path[:0] = {folder!r}, {str(ROOT)!r}; site.addsitedir({folder!r})"


def with_toolkit(**more):
    return {"CUDA_HOME": str(FOLDER / "cuda/nvidia/cu13"), **more}


@pytest.mark.parametrize(("name", "version"), [("colab", "0.61"), ("cuda", "")])
def test_the_suite_passes(name, version):
    """With numba-cuda, its `numba.cuda` is imported first, as a notebook would."""
    script = f"""{opening(name)}
import numba, numba.cuda, pytest
assert numba.__version__.startswith({version!r}) and {name!r} in numba.cuda.__file__.split(".vendors-numba")[1]
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "tests/frontends/test_numba.py", "-k", "not (wave64 or without_bounds)"]))
"""
    environment = os.environ | with_toolkit()
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-2000:]


def test_the_table_goes_through_nvidias_compiler_and_the_cupy_backend():
    """The stand-in cannot run PTX. It checks the PTX's parameters against what it is sent, and runs the engine's code."""
    script = f"""
        {opening("cuda")}
        import re, cupy, numpy as np, nbgpu, pytest
        from cupy.cuda.state import gpu
        from nbgpu.frontends.vendor import numba_ptx as ptx
        from tests.conformance.python import PYTHON_CASES
        from tests.conformance.test_conformance import run_case

        def build(unit, *rest, real=ptx.build):
            units.append(unit)
            return real(unit, *rest)

        def load(module, binary):
            assert binary.endswith(b"\\0") and b".target sm_80" in binary
            module.text, module.build, module.instance = binary.decode(), gpu.engine.build(units[-1]), units[-1].python

        def get_function(module, name):
            listed = re.search(rf"\\.entry {{name}}\\(([^)]*)", module.text)[1]
            [kernel], sent = module.build.kernels, module.instance.signature(name, in_full=True).parameters
            assert [int(bits) // 8 for bits in re.findall(r"\\.param \\.[a-z](\\d+)", listed)] == [p.type.size for p in sent]
            function, used = cupy.cuda.Function(module.build, kernel), {{p.name for p in kernel.parameters}}

            def check(given):
                for name in (p.name.removesuffix(".size") for p in sent if p.name.endswith(".size")):
                    shape, strides = ([number(v) for k, v in given.items() if k.startswith(f"{{name}}.{{word}}[")] for word in ("shape", "strides"))
                    like = np.empty(shape, f"V{{number(given[name + '.itemsize'])}}")
                    assert (number(given[name + ".size"]), tuple(strides)) == (like.size, like.strides)

            def call(self, grid, block, args, *rest, **named):
                check(given := {{p.name: value for p, value in zip(sent, args, strict=True)}})
                return cupy.cuda.Function.__call__(self, grid, block, tuple(v for k, v in given.items() if k in used), *rest, **named)

            function.__class__ = type("Function", (cupy.cuda.Function,), dict(__call__=call))
            return function

        def number(value):
            return int(np.frombuffer(value, np.int64)[0])

        units, ptx.build, cupy.cuda.Module.load, cupy.cuda.Module.get_function = [], build, load, get_function
        for case in PYTHON_CASES:
            try:
                run_case(case, "cuda:0")
            except nbgpu.CompileError as error:
                print("refused", case.name, error)

        k = nbgpu.compile("@cuda.jit\\ndef k(x, i):\\n    x[0] = 1\\n    x[i] = 2", device="cuda:0")["k"]
        assert k.specialize("int32[:], int32").asm().startswith("// Made by Numba's CUDA target for sm_80")
        with pytest.raises(nbgpu.CompileError, match="an index must be an integer") as caught:
            k.specialize("int32[:], float32")
        assert caught.value.diagnostics[0].line == 4
    """
    printed = python(script, **with_toolkit(PYTHONPATH=str(ROOT / "tests/support/standin"), STANDIN="cuda"))
    refused = [row for row in printed.splitlines() if row.startswith("refused")]
    assert all("float16" in row and "does not link" in row for row in refused), printed
