"""What is installed for a GPU: the extras, the choice among them, and the remedies that name their packages."""

import os
import shlex
import sys
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

from nbgpu.backends import hardware
from nbgpu.backends.cupy import probe
from nbgpu.backends.vendor import remedies
from tests.support import extras, vendors
from tests.support.helpers import python


@pytest.mark.parametrize("extra", remedies.EXTRAS)
def test_a_remedy_installs_what_the_extra_does(extra):
    assert list(remedies.EXTRAS[extra]) == [text.removesuffix(">=14") for text in extras.requirements(extra)]


@pytest.mark.parametrize("extra", ["cuda12", "cuda13"])
def test_an_extra_with_numba_cuda_keeps_numpy_to_what_that_can_use(extra):
    [numpy] = [found.specifier for found in map(Requirement, extras.requirements(extra)) if found.name == "numpy"]
    assert list(numpy.filter(["2.0.2", "2.4.6", "2.5.0"])) == ["2.0.2", "2.4.6"]


@pytest.mark.skipif(sys.platform == "win32", reason="its nvidia-smi is a shell script")
@pytest.mark.parametrize(
    ("driver", "capabilities", "extra"),
    [
        ("580.65.06", ["7.0"], "cuda12"),
        ("580.65.06", ["8.6", "6.1"], "cuda12"),
        ("580.65.06", ["7.5", "12.0"], "cuda13"),
        ("580.65.06", ["[N/A]"], "cuda13"),
        ("550.54.15", ["9.0"], "cuda12"),
    ],
)
def test_the_oldest_gpu_picks_the_extra_too(driver, capabilities, extra, tmp_path, monkeypatch):
    tool = tmp_path / "nvidia-smi"
    tool.write_text(f'#!/bin/sh\n[ "$1" = --query-gpu=compute_cap ] && printf "%s\\n" {shlex.join(capabilities)}\n')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(hardware, "nvidia_driver", lambda: driver)
    monkeypatch.setattr(hardware, "gpu_makers", lambda: {"NVIDIA"})
    monkeypatch.setattr(hardware, "is_installed", lambda package: False)
    assert hardware.missing_extra() == extra
    assert shlex.split(remedies.explain("cuda", "no-cupy", "").commands[-1])[4:] == list(remedies.EXTRAS[extra])


def test_a_gpu_that_no_cuda_of_ours_runs_is_not_sent_round_again():
    properties = dict(name="K80", major=3, minor=7, warpSize=32, totalGlobalMem=1, sharedMemPerBlock=1)
    properties |= dict(maxThreadsPerBlock=1, maxThreadsDim=(), maxGridSize=())
    cuda = SimpleNamespace(get_cuda_path=str, nvrtc=SimpleNamespace(getSupportedArchs=lambda: (50, 75)))
    cuda.runtime = SimpleNamespace(getDeviceProperties=lambda _: properties)
    info = probe._facts(SimpleNamespace(cuda=cuda, __file__=os.devnull, __version__="14"), "cuda", 0, "NVRTC 12.8")
    problem = remedies.explain("cuda", info.problem, info.name)
    assert (problem.reason, problem.commands) == ("K80 is too old for CUDA 12", ())


def test_windows_shells_get_a_bound_in_quotes(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert remedies.pip("install", "numpy<2.5", "a[b,c]", "plain").endswith(' install "numpy<2.5" "a[b,c]" plain')


@pytest.mark.vendor
def test_following_the_remedy_for_a_v100_leaves_a_compiler_that_knows_it(tmp_path):
    """The commands are applied to links to the files of the two extras, by the list of files that pip would use."""
    import importlib.metadata

    def install(folder, but=()):
        for distribution in importlib.metadata.distributions(path=[str(folder)]):
            for file in distribution.files if distribution.name not in but else ():
                if file.parts[0] != ".." and file.suffix != ".pyc" and not (site / file).exists():
                    (site / file).parent.mkdir(parents=True, exist_ok=True)
                    (site / file).symlink_to(file.locate())

    advise = "from nbgpu.backends.vendor import remedies; print(*remedies.explain('cuda', 'old-gpu', '').commands, sep='\\n')"
    removal, addition = map(shlex.split, python(advise, **vendors.installed(vendors.CUDA)).splitlines())
    assert (removal[3], addition[3:]) == ("uninstall", ["install", *remedies.EXTRAS["cuda12"]])
    site = tmp_path / "site"
    install(vendors.CUDA_12)
    install(
        vendors.CUDA, but=[*removal, "numpy", "numba", "llvmlite", "cuda-bindings", "cuda-toolkit"]
    )  # pip swaps these.
    ask = "import cupy; from nbgpu.backends.cupy import probe; print(probe._architecture(70, cupy.cuda.nvrtc.getSupportedArchs()))"
    assert python(ask, **vendors.installed(site)) == "sm_70\n"
    assert not (site / "nvidia/cu13").exists()
