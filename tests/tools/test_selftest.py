"""The self-test: right devices pass it, and each planted fault fails the cases that it should, in useful words."""

import getpass
import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import nbgpu
from nbgpu import cli
from nbgpu.tools.selftest import bench, runner, system
from nbgpu.tools.selftest.cases import CASES
from tests.backends.test_outside_device import RECIPE
from tests.support.helpers import ROOT, require
from tests.support.mock_hip import building as mock_rocm


@pytest.fixture
def toy(capsys):
    """The classes of the manual's device, which is registered as toy:0."""
    exec(RECIPE, names := {})
    capsys.readouterr()
    return names


@pytest.fixture
def only(monkeypatch):
    def choose(*names):
        chosen = [case for name in names for case in CASES if case.name == name]
        assert len(chosen) == len(names)
        monkeypatch.setattr(runner, "CASES", chosen)

    return choose


def failures(report):
    return {row["case"]: row["detail"] for row in report.rows if row["status"] == "failed"}


def command(*words, **environment):
    arguments = [sys.executable, "-m", "nbgpu", "selftest", *words]
    result = subprocess.run(arguments, env=os.environ | environment, capture_output=True, text=True, timeout=280)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_cpu_passes_every_case_and_nothing_is_left_behind(capsys):
    report = runner.selftest(["cpu"])
    assert [(row["case"], row["status"]) for row in report.rows] == [(case.name, "passed") for case in CASES], report
    assert report
    for version in (nbgpu.__version__, platform.python_version(), platform.machine(), f"numpy {np.__version__}"):
        assert version in " ".join(str(report).split())
    assert all(case.name in " ".join(form.split()) for case in CASES for form in (str(report), report._repr_html_()))
    assert (nbgpu.history().rows, capsys.readouterr().out) == ([], "")


@pytest.mark.parametrize(
    ("case", "old", "new", "words"),
    [
        ("arguments", "= padded.tag", "= (unsigned char)padded.tag", "[3] is 253, and should be -3"),
        ("barriers", "i >= n", "i >= n - 1", "the running sums: 1 of 5120 differ"),
        ("warp operations", "value, 3)", "value, 3, 16)", "by warp and lane: 12 of 128 differ\n  [0, 13] is"),
        ("denormals", "x[i] * y[i] + z[i]", "x[i] < 1e-38f ? 0 : x[i] * y[i] + z[i]", "[0] is 0, and should be"),
        ("no fused multiply-add", "x[i] * y[i] + z[i]", "fmaf(x[i], y[i], z[i])", "and should be 0"),
        ("maths accuracy", "sinf(x[i])", "sinf(x[i]) * 1.000001f", "`sin` is off by"),
        ("printf", "%4d", "%d ", "`Launch.stdout` got 'thread 0 has -"),
        ("compile errors", "x[0] = 1;", "x[0] = 1;\n", "`undeclared` is on line 5, but the error is this"),
    ],
)
def test_a_compiler_that_is_wrong_fails_the_case(toy, only, monkeypatch, capsys, case, old, new, words):
    def build(device, unit, real=toy["Toy"].build):
        text = unit.source.text
        assert old in text
        return real(device, unit._replace(source=unit.source.from_text(text.replace(old, new))))

    monkeypatch.setattr(toy["Toy"], "build", build)
    only("copies", case)
    assert cli.main(["selftest", "--device", "toy:0"]) == 1
    printed = capsys.readouterr().out
    assert printed.startswith("nbgpu selftest: FAILED 1 case on toy:0")
    assert f"toy:0  A toy: 1 failed, 1 passed\n  1 GiB\n  FAILED: {case}\n" in printed
    assert words.replace("\n", "\n    ") in printed


def test_memory_that_forgets_a_views_offset_fails_only_there(toy, only, monkeypatch):
    write = toy["ToyMemory"].write
    monkeypatch.setattr(toy["ToyMemory"], "write", lambda self, to, source: write(self, to._replace(offset=0), source))
    only("copies", "views", "symbols")
    report = runner.selftest(["toy:0", "cpu"])
    assert [row["status"] for row in report.rows] == ["passed", "failed", "not applicable", *["passed"] * 3]
    assert "written through views" in failures(report)["views"]
    assert not report.ok
    assert not report


def test_a_hang_costs_one_case_and_a_device_that_always_hangs_is_given_up(toy, only, monkeypatch):
    def build(device, unit):
        while True:
            time.sleep(0.01)

    monkeypatch.setattr(toy["Toy"], "build", build)
    monkeypatch.setattr(runner, "CASE_TIMEOUT", 0.2)
    only("views", "pointers in arguments", "symbols", "printf", "half", "doubles")
    hung = "KernelTimeout: the case did not end in 0.2 s"
    assert failures(runner.selftest(["toy:0"])) == {
        **dict.fromkeys(["views", "symbols", "printf", "half"], hung),
        "doubles": "not tried, as the device hung in 3 cases in a row",
    }


def test_the_stop_button_stops_it(toy, monkeypatch):
    def interrupt(*given, **named):
        raise KeyboardInterrupt

    monkeypatch.setattr(toy["ToyMemory"], "allocate", interrupt)
    assert cli.main(["selftest", "-d", "toy:0"]) == 130


@pytest.mark.sweep
def test_a_driver_that_crashes_or_spins_costs_one_case_each(only, monkeypatch, tmp_path):
    require([device for device in nbgpu.devices() if (device.backend, device.kind) == ("opencl", "cpu")], "PoCL")
    planted = {"barriers.cu": "sums[i + (1ll << 40)] = 0;", "doubles.cu": "while (*(volatile double*)x) out[0] = 1;"}
    for file, statement in (planted | {"rounding.cu": ""}).items():
        (tmp_path / file).write_text((bench.KERNELS / file).read_text().removesuffix("}\n") + statement + "}")
    monkeypatch.setattr(bench, "KERNELS", tmp_path)
    monkeypatch.setattr(bench, "LAUNCH_TIMEOUT", 3)
    only("barriers", "copies", "doubles", "denormals")
    found = failures(runner.selftest(["opencl:cpu"]))
    assert {case: detail.partition(":")[0] for case, detail in found.items()} == {
        "barriers": "KernelFault",
        "doubles": "KernelTimeout",
    }


def test_a_report_names_nobody_and_keeps_text_as_text(toy, only, monkeypatch):
    def build(device, unit):
        raise RuntimeError(
            f"<b>ada_l@lab-7 cannot read {Path.home()}/k.cu, {sys.prefix}/x, /home/bob/y or C:\\Users\\Eve\\z"
        )

    monkeypatch.setenv("HOME", "/data/people/lovelace")
    monkeypatch.setattr(getpass, "getuser", lambda: "ada_l")
    monkeypatch.setattr(platform, "node", lambda: "lab-7")
    monkeypatch.setattr(toy["Toy"], "build", build)
    nbgpu.devices()[-1].name = "A toy, on lab-7"
    only("views")
    report = runner.selftest(["toy:0"])
    first, *places = failures(report)["views"].splitlines()
    assert first == "RuntimeError: <b><user>@<host> cannot read ~/k.cu, <python>/x, ~/y or ~\\z"
    assert places[-1].startswith("  at test_selftest.py:")
    assert "A toy, on <host>" in str(report)
    assert str(ROOT) not in str(report)
    assert "&lt;b&gt;&lt;user&gt;" in report._repr_html_()
    assert system.anonymous("canada_lake and x / y") == "canada_lake and x / y"


def test_an_unknown_device_is_an_error(capsys):
    assert cli.main(["selftest", "--device", "hip:9"]) == 1
    assert "there is no device 'hip:9'" in capsys.readouterr().err


@pytest.mark.parametrize("words", ["cpu:wave64", "--device cpu:wave64"])
def test_the_magic_shows_both_forms(shell, only, words):
    from IPython.utils.capture import capture_output

    only("copies", "tensor cores")
    with capture_output() as captured:
        shell.run_cell(f"%nbgpu selftest {words}").raise_error()
    [shown] = captured.outputs
    assert "passed on 1 device" in shown.data["text/plain"]
    assert "1 passed, 1 not applicable" in shown.data["text/html"]


@pytest.mark.sweep
def test_the_checker_finds_only_the_early_return_in_its_kernels(monkeypatch):
    """Or a right GPU could fail. On 64 lanes it holds the masks to ROCm's rule."""

    def checked(self, file, *given, real=bench.Bench.kernel, **named):
        return real(self, file, *given, **named, check=file != "steps.cu")

    monkeypatch.setattr(bench.Bench, "kernel", checked)
    rows = runner.selftest(["cpu", "cpu:wave64"]).rows
    found = [row["detail"].partition("\n")[0] for row in rows if row["status"] == "failed"]
    assert found == ["KernelWarning: some threads of `scan` return before a barrier"] * 2


@pytest.mark.sweep
def test_opencl_passes_with_the_small_groups_of_amd_and_apple():
    require([device for device in nbgpu.devices() if (device.backend, device.kind) == ("opencl", "cpu")], "PoCL")
    report = command("-d", "opencl:cpu", POCL_MAX_WORK_GROUP_SIZE="256")
    assert f"{len(CASES) - 4} passed, 4 not applicable" in report
    assert "up to 256 threads in a block" in report


@pytest.mark.vendor
def test_the_real_cupy_passes_on_the_mock_of_rocm(tmp_path):
    report = command("-d", "hip:0", **mock_rocm.environment(tmp_path / "rocm"))
    assert f"{len(CASES) - 3} passed, 3 not applicable" in report
    assert "cupy-rocm-7-0 14." in report
    assert "warp operations (64 lanes)" in report
