import os

import pytest

import nbgpu


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Every run compiles afresh, and leaves the user's cache and choice of device alone."""
    os.environ["NBGPU_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("NBGPU_DEVICE", None)


@pytest.fixture(autouse=True)
def on_cpu(private_cache):
    with nbgpu.use("cpu"):
        yield
