"""Engines that die, fall silent or differ; and notebooks that stop or go away."""

import contextlib
import io
import os
import shutil
import signal
import subprocess
import sys
import textwrap

import ipyparallel
import numpy as np
import pytest

import nbgpu
from nbgpu.backends.remote import link, operations, protocol
from nbgpu.tools import doctor
from tests.backends.remote.test_use import ARRAYS_HELD
from tests.support.cluster import Cluster, until
from tests.support.helpers import ROOT, SAXPY, kernel

pytestmark = pytest.mark.sweep

SPIN = """__global__ void spin(volatile int* x) {
    x[1] = 1;
    printf("spinning\\n");
    while (x[0] == 0) {}
}"""


def once_it_prints(action):
    class Watcher(io.StringIO):
        def write(self, text):
            if "spinning" in text:
                action()
            return len(text)

    return contextlib.redirect_stdout(Watcher())


def interrupt():
    os.kill(os.getpid(), signal.SIGINT)


def assert_unharmed(*devices):
    for device in devices:
        kernel(SAXPY, device=device)[1, 1](2, np.ones(1, np.float32), y := np.ones(1, np.float32), 1)
        assert y[0] == 3


def test_an_engine_is_killed_during_a_launch(cluster, add_engine):
    victim = add_engine()
    nbgpu.connect(cluster.client)
    module = nbgpu.compile(f"__constant__ int n; __global__ void get(int* x) {{ *x = n; }}\n{SPIN}", device=victim.cpu)
    module.symbols["n"] = 5
    x, there, elsewhere = np.zeros(2, np.int32), nbgpu.zeros(1, device=victim.cpu), nbgpu.to_device([7], "engine0")
    workers = victim.process.children(recursive=True)
    with once_it_prints(victim.kill), pytest.raises(nbgpu.DeviceError, match=f"{victim.name} has died") as caught:
        module["spin"][1, 1](x)
    assert (caught.value.code, x.any(), elsewhere[0]) == ("lost", False, 7)
    for use in (there.get, lambda: nbgpu.use(victim.cpu)):
        with pytest.raises(nbgpu.DeviceError, match="has died"):
            use()
    assert_unharmed("cpu", "engine0/cpu")
    assert victim.cpu not in [device.id for device in nbgpu.devices()]
    assert [array.device for array in nbgpu.memory().lost] == [victim.cpu]
    found = doctor.examine()
    assert (found.ok, f"{victim.name}: failing\n  {victim.name} has died" in str(found)) == (False, True)
    with pytest.warns(UserWarning, match="last given"):
        module["get"].on("cpu")[1, 1](x)
    assert x[0] == 5
    until(lambda: not any(worker.is_running() and worker.status() != "zombie" for worker in workers))


@pytest.mark.parametrize(("copy", "done"), [(operations.write, 2), (operations.read, 2), (operations.read, 8)])
def test_an_engine_is_killed_during_a_copy(cluster, add_engine, monkeypatch, copy, done):
    """Each array has six pieces, so after eight the first of the two results has come whole."""
    victim, pieces = add_engine(), []
    nbgpu.connect(cluster.client)

    def send(self, verb, work=None, piece=b"", real=link.Link._send):
        if work and work.function is copy:
            pieces.append(work)
            if len(pieces) == done + 1:
                victim.kill()
        return real(self, verb, work, piece)

    k = kernel("__global__ void k(char* a, char* b) { *a = *b = 1; }", device=victim.cpu)
    a, b = np.zeros((2, 6 * link.PIECE), np.int8)
    monkeypatch.setattr(link.Link, "_send", send)
    with pytest.raises(nbgpu.DeviceError, match=rf"{victim.name} has (died|left)"):
        k[1, 1](a, b)
    assert (len(pieces) > done, a.any(), b.any()) == (True, False, False)
    assert_unharmed("engine1/cpu")


def test_a_silent_engine_is_given_up_and_can_come_back(cluster, add_engine):
    victim = add_engine()
    nbgpu.connect(cluster.client, timeout=10)
    spin, x, there = kernel(SPIN, device=victim.cpu), np.zeros(2, np.int32), nbgpu.zeros(1, device=victim.cpu)
    with once_it_prints(victim.process.suspend), pytest.raises(nbgpu.DeviceError, match="did not answer in 10 s"):
        spin[1, 1](x)
    assert not x.any()
    victim.process.resume()
    until(lambda: cluster.client[victim.id].apply_sync(eval, ARRAYS_HELD) == 0)
    assert victim.cpu in [device.id for device in nbgpu.connect(cluster.client)]
    x[0] = 1
    spin[1, 1](x)
    assert x[1] == 1
    with pytest.raises(nbgpu.DeviceError, match="did not answer"):
        there.get()


def test_the_stop_button_and_a_timeout_end_a_kernel_and_keep_the_arrays(connected):
    spin, x, there = kernel(SPIN, device="engine0"), np.zeros(2, np.int32), nbgpu.to_device([7], "engine0")
    with once_it_prints(interrupt), pytest.raises(KeyboardInterrupt, match=r"(?s)`spin` was stopped.*4 \|"):
        spin[1, 1](x)
    with pytest.raises(nbgpu.KernelTimeout, match=r"4 \|"):
        spin.options(timeout=0.3)[1, 1](x)
    assert (x.any(), there[0]) == (False, 7)
    assert_unharmed("engine0/cpu")


def test_the_stop_button_ends_a_program_and_a_comparison(cluster, connected, monkeypatch):
    source = '#include <stdio.h>\nint main() { puts("spinning"); fflush(stdout); for (volatile int i = 0;;) i = 0; }'
    with once_it_prints(interrupt), pytest.raises(KeyboardInterrupt, match="the program was stopped"):
        nbgpu.run(source, device="engine0")
    assert "program" not in [child.name() for child in cluster.engines[0].process.children()]
    spinning = set()

    def heard(self, *arguments, real=link.Link._heard):
        reply = real(self, *arguments)
        if reply.output and (spinning.add(self.name) or len(spinning) == 2):
            interrupt()
        return reply

    monkeypatch.setattr(link.Link, "_heard", heard)
    with pytest.raises(KeyboardInterrupt):
        nbgpu.compare([kernel(SPIN, device=name)[1, 1] for name in ("engine0", "engine1")], np.zeros(2, np.int32))
    assert len(spinning) == 2
    assert_unharmed("engine0/cpu", "engine1/cpu")


def test_another_version_is_named_with_the_remedy(cluster, add_engine, tmp_path):
    shutil.copytree(ROOT / "nbgpu", tmp_path / "other/nbgpu")
    (tmp_path / "other/nbgpu/toolchain/version.py").write_text('VERSION = "9.9"')
    for name, text in dict(old='__version__ = "0.0.1"', none="raise ImportError('it is not here')").items():
        (tmp_path / name / "nbgpu/backends").mkdir(parents=True)
        (tmp_path / name / "nbgpu/backends/__init__.py").write_text("raise ModuleNotFoundError")
        (tmp_path / name / "nbgpu/__init__.py").write_text(text)
    other, old, none = (add_engine(PYTHONPATH=str(tmp_path / name)) for name in ("other", "old", "none"))
    with pytest.warns(nbgpu.KernelWarning) as caught:
        devices = nbgpu.connect(cluster.client)
    assert {device.id.partition("/")[0] for device in devices} == {"engine0", "engine1"}
    said = [str(warning.message) for warning in caught]
    assert said[0].startswith(f"{other.name} has nbgpu 9.9 (")
    assert said[1].startswith(f"{old.name} has nbgpu 0.0.1 (without `connect`), and this is {protocol.edition()}")
    assert said[2].startswith(f"{none.name} cannot import nbgpu: ImportError: it is not here")
    assert all("pip install" in text for text in said)
    with pytest.raises(nbgpu.DeviceError, match=r"has nbgpu 9\.9") as refusal:
        nbgpu.use(other.cpu)
    assert refusal.value.code == "other-version"


@pytest.mark.parametrize("ending", ["sys.exit()", "os.kill(os.getpid(), 9)"])
def test_a_notebook_that_goes_away_frees_its_memory(cluster, ending):
    """The one that exits has a lease that outlasts the test. The other shows first that a quiet one keeps its own."""
    lease = 1000 if "exit" in ending else 4
    script = f"""
        import os, sys, time, ipyparallel, nbgpu
        from nbgpu.backends.remote import protocol
        protocol.LEASE = {lease}
        nbgpu.connect(client := ipyparallel.Client({cluster.connection_file!r}))
        x = nbgpu.to_device([7], "engine0")
        time.sleep({0 if "exit" in ending else 2 * lease})
        print(x[0], client[0].apply_sync(eval, {ARRAYS_HELD!r}), flush=True)
        {ending}
    """
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True, timeout=120
    )
    assert result.stdout == "7 1\n", result.stderr
    until(lambda: cluster.client[0].apply_sync(eval, ARRAYS_HELD) == 0)


def test_a_second_client_and_a_second_cluster(cluster, connected, tmp_path):
    x = nbgpu.to_device([7], "engine0")
    with contextlib.closing(ipyparallel.Client(cluster.connection_file)) as again:
        assert nbgpu.connect(again) == connected
    with contextlib.closing(Cluster(tmp_path)) as second:
        with pytest.raises(nbgpu.DeviceError, match="has no engine"):
            nbgpu.connect(second.client)
        second.add()
        assert nbgpu.connect(second.client)[0].id == "engine2/cpu"
        assert_unharmed("engine2/cpu")
    with pytest.raises(nbgpu.DeviceError, match="the client was closed"):
        nbgpu.zeros(1, device="engine2")
    assert x[0] == 7


def test_no_port_is_opened(cluster):
    import psutil

    def listening():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return {each.laddr for process in processes for each in process.net_connections() if each.status == "LISTEN"}

    before = listening()
    nbgpu.connect(cluster.client)
    assert_unharmed("engine0/cpu")
    assert listening() == before
    nbgpu.disconnect()
