"""Building and running a program: its process, its input and output, and what cannot be built."""

import _thread
import os
import pickle
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

import nbgpu
from nbgpu.frontends.options import Options
from nbgpu.frontends.source import Source
from nbgpu.programs import building, files, linking, process, system
from nbgpu.toolchain import cache, native
from tests.support.helpers import ROOT, SAXPY, marked_line, needs_programs, python
from tests.support.vendors import NVCC

pytestmark = needs_programs

TOOL = r"""
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
__device__ int launches;
__global__ void count() { printf("%d\n", ++launches); }
__global__ void spin() { for (volatile int stop = 0; !stop;) {} }

int main(int argc, char **argv) {
#define CASE(name) if (!strcmp(argv[1], #name))
    CASE(echo) { for (int c; (c = getchar()) != EOF;) putchar(c); for (int i = 2; i < argc; i++) fprintf(stderr, "[%s]", argv[i]); }
    CASE(fail) return puts("so far"), 3;
    CASE(kill) raise(SIGTERM);
    CASE(count) count<<<dim3(1, 1), 1, 16>>>(), cudaDeviceSynchronize();
    CASE(flood) for (;;) printf("%01000d\n", 0);
    CASE(answer) { puts("asking"); while (access("answer", F_OK)) usleep(1000); }
    CASE(announce) {
        for (int call = 0; call < 100; ++call) cudaFree(0);
        printf("%d\n", getpid());
        spin<<<1, 1>>>();
    }
    CASE(leave) { if (int child = fork()) return printf("%d\n", child), 0; pause(); }
    CASE(hang) {
        int child = fork();
        if (child) printf("%d %d\n", getpid(), child);
        if (child && argc > 2) spin<<<1, 1>>>();
        pause();
    }
}
"""


def assert_gone(pids):
    deadline = time.monotonic() + 20
    for pid in map(int, pids):
        while psutil.pid_exists(pid):
            try:
                if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                    break
            except psutil.NoSuchProcess:
                break
            assert time.monotonic() < deadline
            time.sleep(0.01)


class Listener:
    """Stands in for sys.stdout."""

    def __init__(self, action):
        self.text, self.action = "", action

    def write(self, text):
        self.text += text
        if text:
            self.action()

    def flush(self):
        pass


def test_arguments_and_input_arrive_as_they_are(capsys):
    run = nbgpu.run(TOOL, ["echo", "a b", "$HOME;*", 7, Path("é")], "één\n" * 50_000)
    assert (run.stdout, run.stderr) == ("één\n" * 50_000, "[a b][$HOME;*][7][é]") == tuple(capsys.readouterr())
    run = nbgpu.run(TOOL, "echo 'a b' c", b"\xff\0")
    assert (run.stdout, run.stderr) == ("\ufffd\0", "[a b][c]")


def test_reading_input_that_was_not_given_is_pointed_out():
    assert "--stdin" in nbgpu.run(TOOL, ["echo"]).stderr


def test_each_run_has_its_own_variables_and_lists_its_launches():
    for _ in range(2):
        run = nbgpu.run(TOOL, ["count"], device="cpu:wave64")
        [launch] = run.launches
        assert (launch.kernel, launch.device, launch.grid, launch.shared_bytes) == (
            "count",
            "cpu:wave64",
            (1, 1, 1),
            16,
        )
        assert run.stdout == launch.stdout == "1\n"
    assert "1 launch, all its times are a CPU's" in repr(run)


def test_launches_copies_and_memory_are_in_the_history():
    nbgpu.history().clear()
    before = nbgpu.memory().total_bytes
    nbgpu.run(ROOT / "tests/programs/samples/vector_add.cu")
    logged = [(item.kind, item.name, item.bytes_in, item.bytes_out, item.grid) for item in nbgpu.history().events]
    assert logged == [
        ("compile", "vector_add.cu", 0, 0, None),
        *[("copy", "to the device", 4000, 0, None)] * 2,
        ("launch", "add", 0, 0, (4, 1, 1)),
        ("copy", "to the host", 0, 4000, None),
    ]
    used = [sample.used_bytes for sample in nbgpu.memory().samples[-4:]]
    assert [item - used[-1] for item in used] == [12000, 8000, 4000, 0]
    assert used[-1] <= before


def test_a_status_or_a_signal_raises():
    with pytest.raises(nbgpu.ProgramError, match="status 3") as caught:
        nbgpu.run(TOOL, ["fail"])
    run = pickle.loads(pickle.dumps(caught.value)).run
    assert (run.returncode, run.stdout, bool(run)) == (3, "so far\n", False)
    with pytest.raises(nbgpu.ProgramError, match="SIGTERM"):
        nbgpu.run(TOOL, ["kill"])


def test_output_shows_while_the_program_runs_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdout", Listener((tmp_path / "answer").touch))
    assert nbgpu.run(TOOL, ["answer"], timeout=60).stdout == "asking\n"


@pytest.mark.parametrize("args", [["hang"], ["hang", "in a kernel"]])
def test_a_timeout_ends_the_program_and_its_children(args):
    with pytest.raises(nbgpu.KernelTimeout, match=r"timeout of 1 s") as caught:
        nbgpu.run(TOOL, args, timeout=1)
    assert isinstance(caught.value, nbgpu.ProgramError)
    assert_gone(caught.value.run.stdout.split())
    assert nbgpu.run(TOOL, ["count"]).stdout == "1\n"


@pytest.mark.parametrize("args", [["hang"], ["hang", "in a kernel"]])
def test_an_interrupt_ends_the_program_and_its_children_but_not_the_notebooks_arrays(args, monkeypatch):
    kept = nbgpu.to_device([1, 2, 3])
    timer = threading.Timer(0.3, _thread.interrupt_main)
    monkeypatch.setattr(sys, "stdout", listener := Listener(lambda: timer.ident or timer.start()))
    with pytest.raises(KeyboardInterrupt):
        nbgpu.run(TOOL, args)
    assert len(listener.text.split()) == 2
    assert_gone(listener.text.split())
    assert kept.get().tolist() == [1, 2, 3]


def test_what_is_printed_just_before_an_endless_kernel_is_shown_while_it_runs(monkeypatch):
    was_alive = []
    listener = Listener(lambda: was_alive.append(psutil.pid_exists(int(listener.text))))
    monkeypatch.setattr(sys, "stdout", listener)
    with pytest.raises(nbgpu.KernelTimeout):
        nbgpu.run(TOOL, ["announce"], timeout=1)
    assert was_alive == [True]


def test_a_child_that_is_left_behind_is_ended():
    assert_gone([nbgpu.run(TOOL, ["leave"], timeout=60).stdout])


def test_a_flood_is_cut_and_then_stopped(capsys, monkeypatch):
    monkeypatch.setattr(process, "MOST_OUTPUT", 4 << 20)
    with pytest.raises(nbgpu.ProgramError, match="printed more than 4 MiB"):
        nbgpu.run(TOOL, ["flood"])
    shown = capsys.readouterr().out
    assert shown.endswith("too much to show]\n")
    assert len(shown) < process.MOST_SHOWN + 100


def test_a_run_leaves_no_memory_or_descriptors_behind():
    """In a process of its own, where no thread of another test opens anything."""
    counts = python(
        """
        import nbgpu, psutil, pytest
        source = "int main() { void *p; cudaMalloc(&p, 1 << 20); cudaMallocManaged(&p, 1 << 20); abort(); }"
        session = nbgpu.current_device().memory
        for _ in range(2):
            with pytest.raises(nbgpu.ProgramError):
                nbgpu.run(source)
            print(sum(size == 1 << 20 for _, size in session._live.values()), psutil.Process().num_fds())
    """,
        NBGPU_DEVICE="cpu",
    ).splitlines()
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("#include <curand_kernel.h>\nint main() {\ncurandStateSobol32 s; // HERE\n}", "cuRAND"),
        ("int main() {\ncurandGenerator_t g; // HERE\n}", "add `#include <curand.h>`"),
        ("#include <cublas.h>\nint main() {\ncublasInit(); // HERE\n}", "`cublas_v2.h`"),
        ('extern "C" int cublasCreate_v2(void *);\nint main() {\nreturn cublasCreate_v2(0); // HERE\n}', "cuBLAS"),
        ("#include <cuda.h>\nint main() {\ncuInit(0); // HERE\n}", "driver API"),
        (
            "__global__ void k(int);\nint main() {\nk<<<1, 1>>>(1); // HERE\n}",
            "`k(int)` is declared, but defined nowhere",
        ),
        ("__global__ void k() {}\nint main() {\nmistake; // HERE\n}", "undeclared identifier 'mistake'"),
    ],
)
def test_what_cannot_be_built_is_named_at_its_line(source, words):
    with pytest.raises(nbgpu.CompileError) as caught:
        nbgpu.run(source)
    assert words in str(caught.value)
    assert caught.value.diagnostics[0].line == marked_line(source)


def test_bad_requests():
    for error, words, arguments in [
        (nbgpu.CompileError, "no `main`", [SAXPY]),
        (nbgpu.CompileError, "only CUDA and HIP", ["__kernel void k() {}"]),
        (nbgpu.CompileError, "cannot read absent.cu", [["absent.cu"]]),
        (nbgpu.ArgumentError, "no source file", [[]]),
        (nbgpu.ArgumentError, "source text", [3]),
        (nbgpu.ArgumentError, "`args`", [TOOL, "'open"]),
        (nbgpu.ArgumentError, "NUL", [TOOL, ["\0"]]),
        (nbgpu.ArgumentError, "`stdin`", [TOOL, (), 3]),
    ]:
        with pytest.raises(error, match=words):
            nbgpu.run(*arguments)


def test_a_changed_header_is_seen_and_a_needless_library_is_named(tmp_path):
    (tmp_path / "main.cu").write_text('#include "value.h"\nint main() { printf("%d %s", VALUE + N, __FILE__); }')
    for value in (1, 2):
        (tmp_path / "value.h").write_text(f"#define VALUE {value}")
        run = nbgpu.run(tmp_path / "main.cu", defines={"N": 10}, flags=["-lm", "-lcublas", "-lcusparse"])
        assert run.stdout == f"1{value} main.cu"
        assert ["`cusparse`" in item.message for item in run.warnings] == [True]


def test_only_a_program_that_needs_the_cxx_library_waits_for_it(cxx_library, monkeypatch):
    first, *_, last = re.findall(r"\rBuilding the C\+\+ library.*?(\d+) of (\d+) pieces", cxx_library)
    assert (first[0], last[0]) == ("0", last[1])
    monkeypatch.setattr(linking.cxx_library, "objects", lambda *_: pytest.fail("it waited"))
    source = """struct Owner { int *p = new int[3]{1, 2, 3}; ~Owner() { delete[] p; } };
        int main() { static Owner once; Owner owner; printf("%g", std::sqrt(std::max(owner.p[2] + 1.0, 0.0))); }"""
    assert nbgpu.run(source).stdout == "2"


@pytest.mark.vendor
def test_the_rest_of_the_cxx_library(cxx_library, capsys):
    source = """#include <filesystem>
        #include <iostream>
        #include <regex>
        #include <thread>
        int main() {
            std::thread([] { std::cout << std::regex_replace("a1b22", std::regex("[0-9]+"), "-"); }).join();
            std::cout << std::filesystem::is_directory("/");
        }"""
    assert nbgpu.run(source).stdout == "a-b-1"
    assert "the rest of the C++ library" in capsys.readouterr().err


def test_a_damaged_precompiled_header_is_replaced(tmp_path):
    source = "#include <limits>\n__global__ void k(int* x) { *x = std::numeric_limits<short>::max(); }"
    before = set(cache.folder().iterdir())
    nbgpu.compile(source, include_dirs=[tmp_path])  # No other test has made the header for these options.
    [header] = [path for path in set(cache.folder().iterdir()) - before if path.read_bytes().startswith(b"CPCH")]
    header.write_bytes(header.read_bytes()[:5000])
    assert list(nbgpu.compile(source + "// edited", include_dirs=[tmp_path]).kernels) == ["k"]
    assert not header.exists()


def test_host_code_and_the_runtime_compile_for_the_other_processor():
    target = native.Target("aarch64" if native.host().architecture == "x86_64" else "x86_64", "linux")
    [unit] = files.units([Source.from_text(TOOL)], None, Options())
    (code, _), _ = building.compile_host(unit, "0", 32, target)
    machine = {"aarch64": 183, "x86_64": 62}[target.architecture]
    assert {item[18] for item in (code, *linking.runtime_objects(target))} == {machine}


def test_elsewhere_the_refusal_says_where_programs_run(monkeypatch):
    monkeypatch.setattr(system, "glibc_version", lambda: None)
    with pytest.raises(nbgpu.DeviceError, match="WSL"):
        nbgpu.run(TOOL)


def command(*arguments, **settings):
    return subprocess.run(
        [sys.executable, "-m", "nbgpu", "run", *arguments], capture_output=True, timeout=120, **settings
    )


def test_the_command_passes_on_streams_and_the_status(tmp_path):
    (tmp_path / "tool.cu").write_text(TOOL)
    result = command("tool.cu", "-X", "-O1", "--", "echo", "-d", "a b", input=b"\xff\x00", cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"\xff\x00", b"[-d][a b]")
    assert command("tool.cu", "--args", "fail", cwd=tmp_path).returncode == 3
    result = command("tool.cu", "--timeout", "0.2", "--args", "hang", cwd=tmp_path)
    assert (result.returncode, b"timeout of 0.2 s" in result.stderr) == (124, True)


# GPUs. The devices here are mocks, so what nvcc builds finds no card when it runs.


def on_a_gpu(script, path, environment=None):
    environment = (environment or {"PYTHONPATH": str(ROOT / "tests/support/standin")}) | {"PATH": path}
    absent = dict.fromkeys(["CUDA_HOME", "CUDA_PATH", "ROCM_HOME", "ROCM_PATH"], "/nonexistent")
    return python(script, **environment, **absent)


@pytest.mark.vendor
def test_without_the_vendors_compiler_the_default_gives_way_to_cpu_once_and_a_named_gpu_refuses(on_mock_hip):
    script = """
        import contextlib, sys, pytest, nbgpu
        source = "#include <hip/hip_runtime.h>\\nint main() {}"
        with contextlib.redirect_stderr(sys.stdout):
            print(nbgpu.run(source).device, nbgpu.run(source).device)
        with pytest.raises(nbgpu.CompileError, match="needs `hipcc`"):
            nbgpu.run(source, device="hip:0")
        with pytest.raises(nbgpu.CompileError, match="unknown type name 'mistake'"):
            nbgpu.run(source + "mistake x;")
    """
    note, devices = on_a_gpu(script, "/nonexistent", on_mock_hip).splitlines()
    assert note.startswith("This program runs on cpu, as hip:0 cannot take it: a whole program needs `hipcc`")
    assert devices == "cpu cpu"


@pytest.mark.vendor
def test_hipcc_is_asked_for_the_card_that_is_there(tmp_path, on_mock_hip):
    (tmp_path / "hipcc").write_text(
        '#!/bin/sh\nfor last; do :; done\nprintf \'#!/bin/sh\\necho "$HIP_VISIBLE_DEVICES $1 %s"\' "$*" > "$last"\n'
    )
    (tmp_path / "hipcc").chmod(0o755)
    script = (
        'import nbgpu; print(nbgpu.run("int main() { hipFree(0); hipblasCreate(0); }", ["word"], fma=False).device)'
    )
    words = on_a_gpu(script, str(tmp_path), on_mock_hip).split()
    assert (words[:2], words[-1]) == (["0", "word"], "hip:0")
    assert "-ffp-contract=off" in words
    assert [word for word in words if word.startswith("-l")] == ["-lhipblas"]
    assert any(word.startswith("--offload-arch=gfx") for word in words)


@pytest.mark.vendor
def test_nvcc_builds_for_the_card_that_is_there_and_a_silent_failure_is_told():
    script = """
        import contextlib, io, pytest, nbgpu
        source = '''#include <stdio.h>
            __global__ void k() {}
            int main(int, char **argv) { k<<<1, 1>>>(); printf("%s %d %d", argv[1], N, __CUDA_ARCH_LIST__); }'''
        with contextlib.redirect_stdout(io.StringIO()):
            run = nbgpu.run(source, ["word"], defines={"N": 5}, device="cuda:0")
        print(run.device, run.stdout, nbgpu.current_device().info.target.architecture, "error pending" in run.stderr)
        with pytest.raises(nbgpu.CompileError) as caught:
            nbgpu.run("int main() {\\n  mistake;\\n}", device="cuda:0")
        print(caught.value.diagnostics[0].line)
    """
    device, word, macro, built_for, card, is_told, line = on_a_gpu(script, f"{NVCC}:{os.environ['PATH']}").split()
    assert (device, word, macro, line) == ("cuda:0", "word", "5", "2")
    assert card == f"sm_{built_for[:-1]}"
    assert is_told == str(not os.path.exists("/dev/nvidiactl"))
