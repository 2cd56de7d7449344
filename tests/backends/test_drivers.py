"""What the drivers and their workers must do on systems that CI lacks."""

import os
import site
import sys
from types import SimpleNamespace

import pytest

from nbgpu.backends.device import Geometry
from nbgpu.backends.driver import DriverLaunch, Ordering
from nbgpu.backends.ipc import capture, transports


def test_a_worker_of_the_base_interpreter_has_the_environments_site_packages(tmp_path, monkeypatch):
    """As on Windows, where cuda-pathfinder looks there for NVRTC."""
    (tmp_path / "cupy.py").write_text("import site, sys; raise ImportError([sys.prefix, *site.getsitepackages()])")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(transports, "_interpreter", lambda: sys._base_executable)
    worker = transports.WorkerTransport()
    try:
        assert worker.call("survey", "cupy").evidence == str([sys.prefix, *site.getsitepackages()])
    finally:
        worker.abandon("the test has ended")


@pytest.mark.parametrize(
    ("platform", "name", "ticks"),
    [
        ("Apple", "Apple M2 Pro", 24_000),
        ("Apple", "Apple M9", 1_000_000),  # If its driver comes to count nanoseconds.
        ("Apple", "AMD Radeon Pro 5500M Compute Engine", 1_000_000),
        ("rusticl", "Apple M1 (G13G B1)", 1_000_000),
    ],
)
def test_a_kernel_of_a_millisecond_has_that_time_under_each_opencl_driver(platform, name, ticks, monkeypatch):
    from nbgpu.backends.opencl import driver

    complete = driver.cl.command_execution_status.COMPLETE
    event = SimpleNamespace(command_execution_status=complete, profile=SimpleNamespace(start=5, end=5 + ticks))
    monkeypatch.setattr(driver.cl, "Context", lambda devices: None)
    monkeypatch.setattr(driver.cl, "CommandQueue", lambda *_, **__: SimpleNamespace(flush=list, finish=list))
    monkeypatch.setattr(driver.cl, "enqueue_nd_range_kernel", lambda *_: event)
    monkeypatch.setattr(driver, "time", SimpleNamespace(perf_counter=iter([0, 0.0015]).__next__))
    opencl = driver.OpenCLDriver(SimpleNamespace(name=name, platform=SimpleNamespace(name=platform)))
    opencl._modules[1] = {"k": None}
    launch = DriverLaunch(1, "k", Geometry((1, 1, 1), (1, 1, 1)), [], False, Ordering())
    assert opencl.launch(launch).seconds == pytest.approx(0.001)


def test_two_devices_can_end_their_captures_in_either_order(capfd):
    spools = capture.Spool(), capture.Spool()
    first, second = (capture.redirected(2, spool) for spool in spools)
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    os.write(2, b"captured")
    second.__exit__(None, None, None)
    os.write(2, b"shown")
    assert (spools[1].take(), capfd.readouterr().err) == (b"captured", "shown")
