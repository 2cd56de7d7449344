"""Python's view of the C runtime, held against the headers and against clang's own layout."""

import ctypes
import re

import pytest

from nbgpu.engine import abi, primitives
from nbgpu.engine.native import preludes
from nbgpu.frontends.includes import INCLUDE
from nbgpu.toolchain import zig
from tests.support import make_abi


def test_the_generated_files_are_up_to_date():
    for path, text in make_abi.generate().items():
        assert path.read_text("utf-8") == text, "run `make abi`"


@pytest.mark.parametrize(
    "triple", ["x86_64-linux-gnu", "aarch64-linux-gnu", "aarch64-apple-macos11", "x86_64-w64-windows-gnu"]
)
def test_clang_lays_out_each_struct_as_ctypes_does(triple):
    for file, (structs, _, _) in make_abi.EXPORTS.items():
        claims = []
        for ours, theirs in structs.items():
            struct = getattr(abi, ours)
            claims.append(f"sizeof({theirs}) == {ctypes.sizeof(struct)}")
            claims += [
                f"__builtin_offsetof({theirs}, {name}) == {getattr(struct, name).offset}" for name, _ in struct._fields_
            ]
        source = "".join([f'#include "{file}"\n', *(f"_Static_assert({claim});\n" for claim in claims)])
        command = ["clang", f"--target={triple}", "-w", "-fsyntax-only", f"-I{make_abi.NATIVE}", "-x", "c", "-"]
        result = zig.run(command, source.encode())
        assert result.returncode == 0, result.stderr.decode()


def test_numbas_target_has_the_same_numbers():
    """It lies below the engine, and so cannot import them."""
    from nbgpu.frontends.numba import standin

    standin.import_numba()
    from nbgpu.frontends.numba.target import indexing, warps

    assert list(abi.WarpOperation)[:3] == [warps._SHUFFLE, warps._BALLOT, warps._MATCH]
    assert list(abi.FaultKind)[:3] == [indexing.READ, indexing.WRITE, indexing.UPDATE]


@pytest.mark.parametrize("prelude", [preludes.for_threads(), preludes.for_lanes(True)], ids=["threads", "lanes"])
def test_each_lowering_defines_each_primitive_as_the_table_says(prelude):
    defined = re.findall(r"(?m)^define [^@]*(@[\w.]+)\((.*?)\) ", prelude)
    assert len(dict(defined)) == len(defined)
    takes_context = {
        name: parameters.endswith("ptr %t, ptr %b, i64 %where, i64 %order") for name, parameters in defined
    }
    helpers = {"@nbgpu.service", "@nbgpu.next_thread", "@nbgpu.fail", "@nbgpu.search", "@nbgpu.table", "@nbgpu.matrix"}
    assert {name: takes_context[name] for name in takes_context.keys() - helpers} == {
        name: primitive.has_context for name, primitive in primitives.TABLE.items()
    }


def test_the_header_declares_what_the_table_offers_to_languages():
    declared = {f"@{name}" for name in re.findall(r"\b__nbgpu_\w+", (INCLUDE / "primitives.h").read_text("utf-8"))}
    offered = {name for name in (*primitives.TABLE, *primitives.REGISTERS) if name.startswith("@__nbgpu_")}
    # Only Numba's target has the first, and only expanded PTX the second.
    assert declared - {"@__nbgpu_words"} == offered - {primitives.INDEX, primitives.CARRY}
