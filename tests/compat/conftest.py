import importlib

import pytest
from IPython.utils.capture import capture_output

from nbgpu.compat import libraries


@pytest.fixture
def load():
    """Imports a module while the stand-ins are in place."""
    with libraries.standing_in():
        yield importlib.import_module


@pytest.fixture
def cell(shell):
    """Runs a cell of a notebook that has loaded `nbgpu.compat`, and gives what it printed."""

    def run(text):
        with capture_output() as captured:
            shell.run_cell(text, store_history=True).raise_error()
        return captured

    run.variables, run.announcement = shell.user_ns, run("%load_ext nbgpu.compat").stdout
    yield run
    run("%unload_ext nbgpu.compat")
