import os
import subprocess
import sys
from pathlib import Path

from nbgpu import cli
from nbgpu.backends import hardware
from tests.support.helpers import needs_programs

SCRIPT = """import sys
import cupy as cp
from beside import SOURCE
x = cp.zeros(2, "i4")
cp.RawKernel(SOURCE, "k")((1,), (int(sys.argv[1]),), (x,))
print(x.sum(), __name__)
"""
BESIDE = '''
SOURCE = """extern "C" __global__ void k(int* x) {
    x[threadIdx.x / 2] = 1;
}"""
'''


def bang(line):
    return subprocess.run(line, shell=True, capture_output=True, text=True, timeout=120)


def write_script():
    Path("script.py").write_text(SCRIPT)
    Path("beside.py").write_text(BESIDE)


@needs_programs
def test_the_smi_commands_say_what_they_are(cell):
    for tool, maker in (("nvidia-smi", "NVIDIA"), ("rocm-smi", "AMD")):
        assert f"this is nbgpu's stand-in. This machine has no {maker} GPU" in bang(tool).stdout
    row = bang("nvidia-smi --format=csv,noheader --query-gpu=name,compute_cap,driver_version").stdout
    assert row.endswith("(a stand-in for a GPU), 7.5, [N/A]\n")
    assert hardware.nvidia_driver.__wrapped__() == ""


def test_the_command_runs_a_script_with_options_anywhere(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "beside", raising=False)
    write_script()
    assert cli.main(["run", "-d", "cpu:wave64", "script.py", "--no-fma", "--", "4"]) == 0
    printed = capsys.readouterr()
    assert (printed.out, "stand-ins replace" in printed.err) == ("2 __main__\n", True)
    assert cli.main(["run", "script.py", "--args", "5"]) == 1
    error = capsys.readouterr().err
    assert all(words in error for words in ('"script.py", line 5', "beside.py\n  3 |", "`x` has 2 elements"))
    assert "nbgpu/" not in error


@needs_programs
def test_a_notebooks_python_lines_have_the_stand_ins(cell):
    write_script()
    result = bang("python script.py 1 && python3 -c 'print(2)'")
    assert (result.stdout, result.stderr) == ("1 __main__\n2\n", "")
    checked = bang("compute-sanitizer --tool racecheck python script.py 4")
    assert "script.py:5: KernelWarning" in checked.stderr


@needs_programs
def test_a_group_is_found_in_src(cell, capfd):
    cell("%%cuda_group_save -n value.h -g first\n#define VALUE 5")
    assert not os.path.exists("src")
    os.makedirs("src/mine")
    Path("src/mine/main.cu").write_text("my own")
    main = '#include "src/first/value.h"\nint one(); int main() { printf("%d\\n", VALUE); }'
    assert "a file of your own" in cell(f"%%cuda_group_save -n main.cu -g mine\n{main}").stderr
    assert cell(f"%%cuda\n{main}").stdout == cell("%cuda_group_run -g mine").stdout == "5\n"
    cell(f"%%cuda_group_save -n main.cu -g first\n{main.replace('VALUE', 'VALUE + one() + MORE')}")
    Path("one.cu").write_text("int one() { return 1; }")
    capfd.readouterr()
    assert cli.main(["run", "src/first/main.cu", "-I", ".", "-DMORE=10", "one.cu"]) == 0
    assert capfd.readouterr().out == "16\n"
    cell("%cuda_group_delete -g first\n%cuda_group_delete -g mine")
    assert (os.listdir("src"), Path("src/mine/main.cu").read_text()) == (["mine"], "my own")
