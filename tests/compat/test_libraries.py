"""When a library is stood in for, and when it is left alone."""

import importlib
import importlib.util
import sys

import pytest
from IPython.utils.capture import capture_output

import nbgpu
from nbgpu.backends import hardware
from nbgpu.compat import libraries

REAL = {
    "cupy": {"__init__.py": "from . import cuda", "cuda.py": "class runtime:\n    getDeviceCount = lambda: {count}"},
    "pycuda": {"__init__.py": "", "driver.py": "init = lambda: None\nclass Device:\n    count = lambda: {count}"},
    "numba": {"__init__.py": "", "cuda.py": "is_available = lambda: {count}"},
    "torch": {"__init__.py": "class cuda:\n    is_available = lambda: {count}"},
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a package in a library's place that counts devices as that does."""

    def forget(package):
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            monkeypatch.delitem(sys.modules, name)

    def write(package, count):
        (tmp_path / package).mkdir()
        for name, text in REAL[package].items():
            (tmp_path / package / name).write_text(text.format(count=count))
        forget(package)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(hardware, "nvidia_driver", lambda: "580.1")

    yield write
    for name in [name for name, module in sys.modules.items() if str(tmp_path) in str(vars(module).get("__file__"))]:
        del sys.modules[name]


@pytest.mark.parametrize("package", REAL)
def test_a_library_that_finds_a_device_is_left_alone(install, tmp_path, package):
    install(package, 1)
    with libraries.standing_in() as replaced:
        assert package not in [library.package for library in replaced]
        asked = next(library.asked for library in libraries.LIBRARIES if library.package == package)
        assert importlib.import_module(asked).__file__.startswith(str(tmp_path))


@pytest.mark.parametrize("count", ["0", "1 / 0"])
def test_one_that_finds_none_is_replaced_and_then_restored(install, count):
    install("cupy", count)
    real = importlib.import_module("cupy")
    with libraries.standing_in():
        assert importlib.import_module("cupy").arange(3).sum() == 3
        assert importlib.import_module("cupy.cuda") is not real.cuda
    assert (sys.modules["cupy"], sys.modules["cupy.cuda"]) == (real, real.cuda)


def test_only_the_compat_extension_replaces_anything(shell):
    finders = list(sys.meta_path)
    assert importlib.util.find_spec("pycuda") is None
    with capture_output() as captured:
        shell.run_cell("%load_ext nbgpu.compat\nimport pycuda.driver, cupy").raise_error()
    [line] = captured.stdout.splitlines()
    assert all(words in line for words in ("`numba.cuda`", "PyCUDA", "CuPy", "a CPU's"))
    assert not hardware.is_installed("cupy")
    assert not [device for device in nbgpu.devices() if device.backend == "cuda"]
    shell.run_cell("%unload_ext nbgpu.compat").raise_error()
    assert (importlib.util.find_spec("pycuda"), importlib.util.find_spec("cupy")) == (None, None)
    assert [finder for finder in sys.meta_path if "nbgpu.compat" in repr(finder)] == []
    assert set(finders) <= set(sys.meta_path)


def test_one_that_a_later_cell_installs_beside_a_gpu_is_left_alone(install, tmp_path):
    with libraries.standing_in():
        install("pycuda", 1)
        assert importlib.import_module("pycuda.driver").__file__.startswith(str(tmp_path))
    assert "pycuda.driver" in sys.modules
