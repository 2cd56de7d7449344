"""The disk cache."""

import concurrent.futures
import os

import numpy as np
import pytest

import nbgpu
from nbgpu.toolchain import cache, native, zig
from tests.support.helpers import kernel, python

SOURCE = "__global__ void k(int* x) { *x = VALUE; }"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NBGPU_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiles(monkeypatch):
    """Says whether a function ran the compiler."""
    calls, run = [], zig.run
    monkeypatch.setattr(zig, "run", lambda *args, **named: calls.append(args) or run(*args, **named))

    def watch(function):
        calls.clear()
        return function(), bool(calls)

    return watch


def value(source=SOURCE, **options):
    x = np.zeros(1, "i4")
    kernel(source, **{"defines": {"VALUE": 1}} | options)[1, 1](x)
    return x[0]


def test_only_a_change_compiles_again(folder, compiles):
    assert compiles(value) == (1, True)
    assert compiles(value) == (1, False)
    assert compiles(lambda: value(timeout=9)) == (1, False)
    assert compiles(lambda: value(defines={"VALUE": 2})) == (2, True)
    assert compiles(lambda: value(SOURCE.replace("VALUE", "3"))) == (3, True)
    for options in (
        dict(bounds=False),
        dict(fma=False),
        dict(fast_math=True),
        dict(flags=["-DX"]),
        dict(lang="hip"),
        dict(device="cpu:wave64"),
    ):
        assert compiles(lambda options=options: value(**options)) == (1, True)


def test_a_hit_keeps_the_warnings(folder):
    source = "__global__ void k(int* x) { *x == 1; }"
    assert nbgpu.compile(source).warnings == nbgpu.compile(source).warnings != []


@pytest.mark.parametrize("include", ['#include "n.h"', '#define HEADER "n.h"\n#include HEADER'])
def test_headers_count_by_content(include, folder, tmp_path, monkeypatch):
    source = f"{include}\n__global__ void k(int* x) {{ *x = N; }}"
    for place, number in [("a", 1), ("a", 2), ("b", 3)]:
        (tmp_path / place).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / place)
        (tmp_path / place / "n.h").write_text(f"#define N {number}")
        os.utime("n.h", (0, 0))
        assert value(source) == number


def test_a_new_header_that_hides_another_is_noticed(folder, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    for place, number in [(second, 1), (first, 2)]:
        place.mkdir()
        (place / "n.h").write_text(f"#define N {number}")
        assert value("#include <n.h>\n__global__ void k(int* x) { *x = N; }", include_dirs=[first, second]) == number


@pytest.mark.parametrize(("module", "name"), [(native, "processor"), (zig, "identity")])
def test_the_processor_and_the_compiler_are_in_the_key(module, name, monkeypatch):
    before = cache._fingerprint()
    monkeypatch.setattr(module, name, lambda: "another")
    assert cache._fingerprint.__wrapped__() != before


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-99], lambda data: data[:999] + b"\xff" * 9 + data[1008:]]
)
def test_a_damaged_entry_is_mended(damage, folder, compiles):
    value()
    for entry in folder.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert compiles(value) == (1, True)
    assert compiles(value) == (1, False)


def test_a_folder_that_cannot_be_written(folder, compiles):
    folder.write_text("A file in its place stops root too, which permissions would not.")
    assert compiles(lambda: value(defines={"VALUE": 77})) == (77, True)
    assert compiles(lambda: value(defines={"VALUE": 77})) == (77, False)


def test_the_size_is_bounded_and_only_our_files_are_evicted(folder, monkeypatch):
    monkeypatch.setenv("NBGPU_CACHE_MB", "1")
    folder.mkdir()
    (folder / "thesis.entry").write_bytes(bytes(2 << 20))
    for number in range(10):
        cache.store(cache.key(number), bytes(300_000))
        os.utime(folder / f"{cache.key(number)}.entry", (number, number))
        assert cache.load(cache.key(0))
    assert [number for number in range(10) if cache.load(cache.key(number))] == [0, 8, 9]
    assert (folder / "thesis.entry").exists()


def test_processes_share_a_new_cache(folder):
    script = f"""
        import numpy as np, nbgpu
        x = np.zeros(1, "i4")
        for number in range(3):
            nbgpu.compile({SOURCE!r}, defines={{"VALUE": number}})["k"][1, 1](x)
            print(x[0])"""
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert set(pool.map(python, [script] * 4)) == {"0\n1\n2\n"}
    assert {path.suffix for path in folder.iterdir()} == {".entry"}


def test_a_header_that_a_flag_includes_counts_too(folder, tmp_path):
    for number in (1, 2):
        (tmp_path / "n.h").write_text(f"#define N {number}")
        assert value("__global__ void k(int* x) { *x = N; }", flags=["-include", tmp_path / "n.h"]) == number


@pytest.mark.parametrize(
    ("start", "flags", "file"),
    [
        ("#include <value.h>", ["-isystem", "lib"], "lib/value.h"),
        ("#include <outer.h>", ["-isystemlib"], "lib/value.h"),
        ("#include <value.h>", ["-isystem", "first", "-isystem", "lib"], "first/value.h"),
        ('#define NAME "first/value.h"\n#if __has_include(NAME)\n#include NAME\n#else\n#define V 1\n#endif', [], "first/value.h"),
        ("#define PATH(x) <x.h>\n#include PATH(value)", ["-isystem", "lib"], "lib/value.h"),
    ],
)  # fmt: skip
def test_a_header_that_changes_or_appears_is_noticed(start, flags, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("lib", "first"):
        (tmp_path / folder).mkdir()
    (tmp_path / "lib/value.h").write_text("#define V 1")
    (tmp_path / "lib/outer.h").write_text('#include "value.h"')

    def value():
        out = np.zeros(1, "i4")
        kernel(f"{start}\n__global__ void k(int* out) {{ *out = V; }}", flags=flags)[1, 1](out)
        return out[0]

    assert value() == 1
    (tmp_path / file).write_text("#define V 2")
    assert value() == 2


def test_the_prelude_is_precompiled_from_the_second_compile_on(monkeypatch, tmp_path):
    commands, run, x = [], zig.run, np.zeros(1, np.int32)
    monkeypatch.setattr(
        zig, "run", lambda command, *rest, **named: commands.append(command) or run(command, *rest, **named)
    )
    used = []
    for edit in (1, 2, 3):
        commands.clear()
        nbgpu.compile(f"__global__ void k(int* x) {{ *x = {edit}; }}", include_dirs=[tmp_path])["k"][1, 1](x)
        assert x[0] == edit
        used.append([any(flag in command for command in commands) for flag in ("-emit-pch", "-include-pch")])
    assert used == [[False, False], [True, True], [False, True]]
