import contextlib
import os
import shutil
import signal

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import nbgpu
from nbgpu.runtime import context


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Every run compiles afresh, and leaves the user's cache and choice of device alone."""
    os.environ["NBGPU_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["NBGPU_VERIFY"] = "1"
    os.environ.pop("NBGPU_DEVICE", None)


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell's background job ignores interrupts, and the tests that send one would hang."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def on_cpu(private_cache):
    with context.fresh(), nbgpu.use("cpu"):
        yield


@pytest.fixture(scope="session")
def cxx_library(private_cache, tmp_path_factory):
    """Puts the C++ library in the cache, building it once for all of xdist's workers. Gives what that printed."""
    import fcntl

    from nbgpu.programs import cxx_library
    from nbgpu.toolchain import native

    shared = _common_folder(tmp_path_factory) / "cxx_library"
    shared.mkdir(exist_ok=True)
    with open(shared / "log", "a+", newline="") as log, pytest.MonkeyPatch.context() as patch:
        fcntl.flock(log, fcntl.LOCK_EX)
        patch.setenv("NBGPU_CACHE_DIR", str(shared))
        with contextlib.redirect_stderr(log):
            cxx_library.objects(next(iter(cxx_library.PARTS)), native.host())
        log.seek(0)
        printed = log.read()
    for entry in shared.glob("*.entry"):
        shutil.copy(entry, os.environ["NBGPU_CACHE_DIR"])
    return printed


@pytest.fixture(scope="session")
def on_mock_hip(tmp_path_factory):
    """The environment in which the real CuPy finds the mock of HIP, which is built once for all of xdist's workers."""
    from tests.support.mock_hip import building

    return building.environment(_common_folder(tmp_path_factory) / "mock_hip")


def _common_folder(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.chdir(tmp_path)
    shell = InteractiveShell.instance(config=Config(HistoryManager=Config(enabled=False)))
    shell.run_cell("%load_ext nbgpu")
    yield shell
    InteractiveShell.clear_instance()
