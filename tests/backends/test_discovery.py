"""Finding devices, choosing one, and explaining those that are missing. GPUs here are a stand-in for CuPy."""

import os
import subprocess
import sys

import pytest

import nbgpu
from nbgpu.backends import hardware
from nbgpu.backends.cupy import probe
from nbgpu.backends.vendor import remedies
from tests.support.helpers import ROOT, SAXPY, python, require

STANDIN = str(ROOT / "tests/support/standin")
DOCTOR = "from nbgpu.tools import doctor; found = doctor.examine(); print(found.ok, found)"


def run_suite(backend, file, only=""):
    selection = " and ".join(filter(None, [f"{backend}:0", only]))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", file, "-k", selection]
    environment = os.environ | {"PYTHONPATH": STANDIN, "STANDIN": backend}
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout[-6000:]


@pytest.mark.sweep
def test_what_the_mock_of_hip_cannot_run_passes_on_the_stand_in():
    only = "shared_memory or grid_is_synchronised or assertion or users_line or templates or with_gaps"
    run_suite("cuda", "tests/backends/test_devices.py", f"({only})")


def test_streams_work_on_the_stand_in():
    run_suite("cuda", "tests/backends/test_gpu_streams.py", "in_process and (handed_on or has_ended or kept_alive)")


def test_a_gpu_is_the_default_under_its_real_name():
    script = "import nbgpu; print(nbgpu.current_device().id, *(d.id for d in nbgpu.devices() if d.kind == 'gpu'))"
    assert python(script, PYTHONPATH=STANDIN).split()[:2] == ["cuda:0"] * 2


def test_no_driver_is_loaded_until_a_choice_needs_it():
    script = f"""
        import sys, psutil, nbgpu
        nbgpu.compile({SAXPY!r})
        print("nbgpu.backends.vendor.probe" in sys.modules)
        nbgpu.devices()
        print({{"cupy", "pyopencl"}} & set(sys.modules))
    """
    assert python(script, PYTHONPATH=STANDIN, NBGPU_DEVICE="cpu") == "False\nset()\n"


def test_what_the_default_cannot_run_goes_to_cpu_once_but_a_named_device_refuses():
    script = """
        import contextlib, io, numpy as np, pytest, nbgpu
        k = nbgpu.compile("__global__ void greedy(int* x) { x[threadIdx.x] = 1; }")["greedy"]
        x = np.zeros(512, np.int32)
        with contextlib.redirect_stderr(io.StringIO()) as said:
            print(k.over(256)(x).device, k[1, 512](x).device, k[1, 512](x).device, x.sum())
            with pytest.raises(nbgpu.LaunchError, match="limit is 1024"):
                k[1, 2000](x)
            with pytest.raises(nbgpu.CompileError, match="NVRTC"):
                nbgpu.compile("__global__ void k() { mistake; }")
        print(said.getvalue(), end="")
        with pytest.raises(nbgpu.LaunchError, match="registers"):
            k.on("cuda:0")[1, 512](x)
    """
    devices, note = python(script, PYTHONPATH=STANDIN).splitlines()
    assert devices == "cuda:0 cpu cpu 512"
    assert note.startswith("`greedy` runs on cpu, as cuda:0 cannot take it: a block has 512 threads")


def test_a_kernel_that_outlasts_its_timeout_on_a_gpu_never_blocks_python():
    script = """
        import numpy as np, pytest, nbgpu
        spin = nbgpu.compile("__global__ void k(volatile int* x) { while (!*x) {} }", timeout=0.2)["k"]
        with pytest.raises(nbgpu.KernelTimeout, match="still running"):
            spin[1, 1](np.zeros(1, np.int32))
        with pytest.raises(nbgpu.DeviceError, match="still running `k`"):
            nbgpu.zeros(1)
    """
    assert python(script, PYTHONPATH=STANDIN) == ""


@pytest.mark.parametrize(
    ("mode", "reason"),
    [
        ("no-driver", "InsufficientDriver"),
        ("crash", "SIGABRT"),
        ("hang", "did not answer"),
        ("no-gpu", "no NVIDIA GPU"),
    ],
)
def test_a_broken_driver_leaves_a_reason_and_the_cpu(mode, reason):
    script = f"from nbgpu.backends.vendor import probe; probe.LONGEST_SURVEY = {5 if mode == 'hang' else 60}; {DOCTOR}"
    report = python(script, PYTHONPATH=STANDIN, STANDIN=mode, OCL_ICD_VENDORS=os.devnull)
    assert report.startswith("True")
    assert reason in report.partition("CUDA: not found")[2].partition("HIP:")[0]
    assert "Current device: cpu\n" in report


def test_two_cupys_and_an_empty_one_are_named(tmp_path):
    (tmp_path / "cupy").mkdir()
    assert "an empty folder" in python(DOCTOR, PYTHONPATH=str(tmp_path))
    for name in ("cupy-cuda12x", "cupy-cuda13x"):
        folder = tmp_path / f"{name.replace('-', '_')}-14.0.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 14.0\n")
    assert "pip uninstall -y cupy-cuda12x cupy-cuda13x" in python(DOCTOR, PYTHONPATH=str(tmp_path))


def test_the_doctor_runs_a_kernel_everywhere_and_escapes_names():
    script = "from nbgpu.tools import doctor; found = doctor.examine(); print(found, found._repr_html_())"
    report = python(script, PYTHONPATH=STANDIN)
    assert "cuda:0  Stand-in <A>" in report
    assert "Stand-in &lt;A&gt;" in report
    assert "FAILED" not in report
    assert "here it runs natively on cuda:0" in report


def test_the_command_fails_when_a_device_does():
    command = [sys.executable, "-m", "nbgpu", "doctor"]
    working = subprocess.run(command, capture_output=True, text=True)
    assert (working.returncode, working.stdout.count("ran a test kernel")) == (0, len(nbgpu.devices()))
    wrong = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"NBGPU_DEVICE": "hip:9"})
    assert wrong.returncode == 1
    assert "Current device: there is no device 'hip:9'" in wrong.stdout


def test_opencl_devices_go_by_their_kind_too():
    found = [item for item in nbgpu.devices() if (item.backend, item.kind) == ("opencl", "cpu")]
    require(found, "an OpenCL driver for the CPU")
    with nbgpu.use("OpenCL:cpu") as device:
        assert device is found[0]
        assert device.isolated
    with pytest.raises(nbgpu.DeviceError, match=f"choose one of .*{device.id}"):
        nbgpu.use("opencl:99")


@pytest.mark.parametrize(
    ("driver", "rocm", "makers", "extra", "command"),
    [
        ("580.65.06", "", {"NVIDIA"}, "cuda13", "'cupy-cuda13x[ctk]'"),
        ("550.54.15", "", {"NVIDIA"}, "cuda12", "'cupy-cuda12x[ctk]'"),
        ("470.82", "", {"NVIDIA"}, "", "too old for CUDA 12"),
        ("", "", {"NVIDIA"}, "", "driver is not running"),
        ("", "7.0", {"AMD"}, "rocm", "pip install cupy-rocm-7-0"),
        ("", "6.2", {"AMD"}, "", "ROCm 6.2 is installed"),
    ],
)
def test_the_remedy_fits_the_machine(monkeypatch, driver, rocm, makers, extra, command):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(probe, "wheels", list)
    for name, value in dict(nvidia_driver=driver, rocm_version=rocm, gpu_makers=makers, may_use_amd_gpu=True).items():
        monkeypatch.setattr(hardware, name, lambda value=value: value)
    monkeypatch.setattr(hardware, "is_installed", lambda package: False)
    problem = remedies.explain("hip" if rocm else "cuda", "no-cupy", "")
    assert command in problem.reason + problem.advice
    assert hardware.missing_extra() == extra
