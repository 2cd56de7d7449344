"""Numba kernels under the Numbas that the extras install, and under NVIDIA's compiler."""

import os
import subprocess
import sys

import pytest

from tests.support import vendors
from tests.support.helpers import ROOT, python, require

pytestmark = pytest.mark.vendor

UNIT = """
        import contextlib, io, re, sys, numpy as np, pytest, nbgpu
        from nbgpu.frontends.vendor import numba_ptx
        from nbgpu.frontends.vendor.target import VendorTarget

        def unit(body):
            module = nbgpu.compile("from numba import float32\\n@cuda.jit\\ndef k(x):\\n    " + body, device="cpu")
            with contextlib.suppress(nbgpu.CompileError):  # What `cpu` says of it is not asked here.
                module["k"].specialize("float32[:],")
            return module._unit_for(module.options, next(iter(module._instances)))

        def build(body, architecture="sm_75"):
            return numba_ptx.build(unit(body), VendorTarget("cuda", "NVRTC", 32, architecture)).binary
"""


@pytest.mark.parametrize(("extra", "version", "target"), [("CUDA_12", "0.61", "numba"), ("CUDA", "", "numba_cuda")])
def test_the_suite_passes(extra, version, target):
    """`numba.cuda` is imported first, as a notebook would. It is Numba's own unless numba-cuda's .pth file is run."""
    folder = getattr(vendors, extra)
    require(folder.is_dir(), f"{folder} (run `make .vendors`)")
    script = f"""import sys, numba, numba.cuda, pytest
assert numba.__version__.startswith({version!r}) and numba.cuda.__file__.startswith({f"{folder / target}/"!r})
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "tests/frontends/test_numba.py", "-k", "not (wave64 or without_bounds)"]))
"""
    environment = os.environ | (vendors.installed(folder) if target == "numba_cuda" else {"PYTHONPATH": str(folder)})
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-2000:]


@pytest.mark.parametrize("extra", ["CUDA_12", "CUDA"])
def test_the_driver_gets_a_cubin_wherever_one_can_be_made(extra):
    script = f"""{UNIT}
        from elftools.elf.elffile import ELFFile

        cubin = ELFFile(io.BytesIO(build("x[0] = 2; print(x[1])")))
        print(cubin["e_machine"], sum(section.name.startswith(".text.") for section in cubin.iter_sections()) > 0)
        greedy = "s = cuda.shared.array(20000, float32); s[int(x[0])] = 1; cuda.syncthreads(); x[0] = s[int(x[1])]"
        if {extra == "CUDA"}:
            with pytest.raises(nbgpu.CompileError, match="assembler refuses `k`: .*'k' uses too much shared data"):
                build(greedy)
        else:  # Its nvJitLink logs no reason, so the driver is to give one.
            assert b".target sm_75" in build(greedy)
        assert b".target sm_80" in build("x[0] = 2", "compute_80")

        made = numba_ptx.compile
        numba_ptx.compile = lambda *given: re.sub(r"\\.version \\S+", ".version 99.0", made(*given))
        assert b".version 99.0" in build("x[0] = 3")
        numba_ptx.compile, sys.modules["cuda.bindings.nvjitlink"] = made, None
        assert b".target sm_75" in build("x[0] = 4")
    """
    assert python(script, **vendors.installed(getattr(vendors, extra))) == "EM_CUDA True\n"


def test_a_numpy_that_numba_cuda_cannot_use_is_named_and_the_kernel_is_not_blamed():
    """NumPy 2.5, which needs Python 3.12, has dropped `row_stack`."""
    script = f"""{UNIT}
        unit("x[0] = 1")  # Numba itself goes by NumPy's version.
        del np.row_stack
        with pytest.raises(nbgpu.CompileError, match="CUDA target cannot be used: .*row_stack") as caught:
            build("x[0] = 2")
        print(caught.value.help)
    """
    assert '%pip install "numpy<2.5"' in python(script, **vendors.installed(vendors.CUDA))


def test_the_table_goes_through_nvidias_compiler_and_the_cupy_backend():
    """The stand-in cannot run a cubin. It checks the PTX's parameters against what it is sent, and runs the engine's code."""
    script = """
        import ctypes, re, cupy, numpy as np, nbgpu, pytest
        from types import SimpleNamespace
        from cupy.cuda import driver
        from cupy.cuda.state import gpu
        from nbgpu.frontends.vendor import numba_ptx as ptx
        from nbgpu.tools.selftest import bench, languages
        from tests.conformance.python import PYTHON_CASES
        from tests.conformance.test_conformance import run_case

        def build(unit, *rest, real=ptx.build):
            units.append(unit)
            return real(unit, *rest)

        def compile(*given, real=ptx.compile):
            texts.append(real(*given))
            return texts[-1]

        def load(module, binary):
            assert binary.startswith(b"\\x7fELF") and ptx._entry(texts[-1]).encode() in binary
            module.text, module.build, module.instance = texts[-1], gpu.engine.build(units[-1]), units[-1].python

        def get_function(module, name):
            listed = re.search(rf"\\.entry {name}\\(([^)]*)", module.text)[1]
            [kernel], sent = module.build.kernels, module.instance.signature(name, in_full=True).parameters
            assert [int(bits) // 8 for bits in re.findall(r"\\.param \\.[a-z](\\d+)", listed)] == [p.type.size for p in sent]
            function = driver.Function(module.build, kernel)
            function.sent = sent
            return SimpleNamespace(ptr=function)

        def launch(function, geometry, parameters, cooperative, real=driver._launch):
            pointers = ctypes.cast(parameters, ctypes.POINTER(ctypes.c_void_p))
            places = {p.name: pointers[at] for at, p in enumerate(function.sent)}
            given = {p.name: ctypes.string_at(places[p.name], p.type.size) for p in function.sent}
            for name in (key.removesuffix(".size") for key in given if key.endswith(".size")):
                shape, strides = ([number(v) for k, v in given.items() if k.startswith(f"{name}.{word}[")] for word in ("shape", "strides"))
                like = np.empty(shape, f"V{number(given[name + '.itemsize'])}")
                assert (number(given[name + ".size"]), tuple(strides)) == (like.size, like.strides)
            used = [places[p.name] for p in function.kernel.parameters]
            real(function, geometry, (ctypes.c_void_p * len(used))(*used), cooperative)

        def number(value):
            return int(np.frombuffer(value, np.int64)[0])

        units, ptx.build, cupy.cuda.Module.load, cupy.cuda.Module.get_function = [], build, load, get_function
        texts, ptx.compile, driver._launch = [], compile, launch
        for case in PYTHON_CASES:
            try:
                run_case(case, "cuda:0")
            except nbgpu.CompileError as error:
                print("refused", case.name, error)
        languages.python(bench.Bench(nbgpu.use("cuda:0").device))

        k = nbgpu.compile("@cuda.jit\\ndef k(x, i):\\n    x[0] = 1\\n    x[i] = 2", device="cuda:0")["k"]
        assert k.specialize("int32[:], int32").asm().startswith("// Made by Numba's CUDA target for sm_80")
        with pytest.raises(nbgpu.CompileError, match="an index must be an integer") as caught:
            k.specialize("int32[:], float32")
        assert caught.value.diagnostics[0].line == 4
    """
    printed = python(script, **vendors.installed(vendors.CUDA, ROOT / "tests/support/standin"), STANDIN="cuda")
    refused = [row for row in printed.splitlines() if row.startswith("refused")]
    assert all("float16" in row and "does not link" in row for row in refused), printed
