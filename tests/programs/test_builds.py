"""Projects build with Make and CMake, the stand-ins and the system's own compilers."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nbgpu
from nbgpu import cli
from nbgpu.backends import hardware
from nbgpu.compat import commands
from nbgpu.programs import nvcc_flags, stand_ins
from nbgpu.programs.commands import gpu_compilers
from tests.support.helpers import needs_programs, require

pytestmark = needs_programs

PROJECTS = Path(__file__).parent / "project"
TOOLS = Path(sys.executable).parent


def scaled(factor):
    values = [factor * value for value in (1, 2, 3, 4)]
    return f"a name too long for a small string, scaled: {' '.join(map(str, values))} (cudaSuccess)\n{sum(values)} 7\n"


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    require(shutil.which("g++") and shutil.which("make"), "g++, with make,")
    monkeypatch.chdir(shutil.copytree(PROJECTS, tmp_path / "projects"))
    monkeypatch.setattr(hardware, "nvidia_driver", lambda: "")


def shell(line):
    result = subprocess.run(line, shell=True, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def nvcc(line):
    return gpu_compilers.main("nvcc", "", *line.split())


def write(files):
    for name, text in files.items():
        Path(name).write_text(text)


@pytest.mark.sweep
def test_make_links_with_gxx_and_knows_the_headers(cxx_library):
    assert cli.main(["exec", "make", "-j2", "-C", "cuda"]) == 0
    assert shell("cuda/program") == scaled(3)
    planned = shell("make -n -C cuda -W factor.h -W $PWD/cuda/factor.h")
    assert [name in planned for name in ("scale.cu", "show.cpp", "times.cu", "trip.c")] == [True, True, False, False]


@pytest.mark.sweep
def test_cmake_builds_cuda_with_separable_compilation(cxx_library):
    require((TOOLS / "cmake").exists() and (TOOLS / "ninja").exists(), "cmake, with ninja,")
    with commands.standing_in():
        shell(f"{TOOLS}/cmake cuda -B build -G Ninja -DCMAKE_MAKE_PROGRAM={TOOLS}/ninja")
    assert shell(f"{TOOLS}/ninja -C build >&2 && build/program") == scaled(3)  # The compilers outlast the stand-ins.


@pytest.mark.sweep
def test_cmake_builds_hip_for_its_architecture():
    require((TOOLS / "cmake").exists(), "cmake")
    with commands.standing_in():
        shell(f"{TOOLS}/cmake hip -B build -DCMAKE_HIP_ARCHITECTURES=gfx90a && make -C build")
    assert shell("build/program") == "64 lanes\n"


def test_a_program_with_no_gpu_code_is_the_systems(monkeypatch):
    write({"plain.cpp": "#ifdef GPU\n#include <cuda_runtime.h>\n#endif\nint main() { return __GNUC__; }"})
    monkeypatch.setenv("CUDA_HOME", "/mine")
    before, major = dict(os.environ), shell("g++ -dumpversion").strip().partition(".")[0]
    assert cli.main(["exec", "sh", "-c", "g++ -c plain.cpp && g++ plain.o && ./a.out"]) == int(major)
    assert (Path("a.out").read_bytes()[:4], dict(os.environ)) == (b"\x7fELF", before)
    assert cli.main(["exec", "no-such-command"]) == 1


def test_c_from_the_system_links_and_its_cxx_is_refused(capfd):
    write(
        {
            "main.cu": 'extern "C" int one(), two(); int main() { printf("%d\\n", one() + two()); }',
            "one.c": "int one(void) { return 1; }",
            "two.c": "int two(void) { return 20; }",
            "size.cpp": '#include <string>\nextern "C" int two() { return std::string(99, 0).size(); }',
        }
    )
    shell("gcc -c one.c two.c size.cpp && ar rcs libtwo.a two.o")
    assert nvcc("-c main.cu") == nvcc("main.o one.o -L. -ltwo -lcudart -o main") == 0
    assert nvcc("main.o one.o size.o") == 1
    assert "size.o is C++ from another compiler" in capfd.readouterr().err
    os.remove("one.o")
    assert (stand_ins.main("run", "main"), capfd.readouterr().out) == (0, "21\n")
    refused = subprocess.run(["g++", "main.o", "two.o"], capture_output=True, text=True)
    assert (refused.returncode, "link it with the nvcc or g++ that its stand-ins" in refused.stderr) == (1, True)


def test_an_archive_gives_only_what_is_needed_unless_it_is_whole(capfd):
    write({"main.c": "int main() {}", "extra.cpp": '#include <stdio.h>\nint said = puts("extra");'})
    assert nvcc("-lib extra.cpp -o libextra.a") == 0
    for libraries, printed in [("libextra.a", ""), ("-L. -Wl,--whole-archive -lextra", "extra\n")]:
        assert (nvcc(f"main.c {libraries} -run"), capfd.readouterr().out) == (0, printed)


def test_the_rules_for_make_are_those_of_gcc(capfd):
    os.chdir("cuda")
    assert nvcc("-MM scale.cu -MT x.o") == 0
    ours, theirs = capfd.readouterr().out, shell("g++ -MM -x c++ scale.cu -MT x.o")
    words = [
        {os.path.abspath(word) for word in text.replace(":", " ").split() if word != "\\"} for text in (ours, theirs)
    ]
    assert words[0] == words[1]


def test_files_of_options_and_a_linkers_flags():
    write({"a.rsp": '-I"my folder" @b.rsp', "b.rsp": "x.o -DA=1", "self.rsp": "@self.rsp"})
    words = "--options-file a.rsp -Werror all-warnings -Wl,-rpath,/x -Xlinker -lz -Wl,--wrap=f -isystem=/y -ox -MFx.d"
    line = nvcc_flags.read(words.split())
    assert (line.inputs, line.flags, line.values["I"]) == (["x.o"], ["-DA=1", "-lz"], ["my folder", "/y"])
    assert (line.last("o"), line.last("MF")) == ("x", "x.d")
    assert list(line.unused.values()) == [["-Werror all-warnings", "-Xlinker=--wrap=f"]]
    for bad, message in (("@self.rsp", "names itself"), ("@none.rsp", "cannot be read")):
        with pytest.raises(nbgpu.ArgumentError, match=message):
            nvcc_flags.read([bad])


def test_a_built_program_sees_as_many_devices_as_the_environment_says():
    write({"count.cu": '#include <stdio.h>\nint main() { int n; cudaGetDeviceCount(&n), printf("%d", n); }'})
    assert nvcc("count.cu -o count") == 0
    assert shell("./count && NBGPU_GPUS=3 ./count") == "13"
