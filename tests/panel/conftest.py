import pytest

from tests.support import browser


@pytest.fixture(scope="package")
def lab(tmp_path_factory, private_cache):
    with browser.jupyterlab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    return expect
