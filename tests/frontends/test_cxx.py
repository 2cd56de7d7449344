"""The lexer, the outline and the demangler. clang's mangling is the oracle for the last."""

import random
import re

import pytest

from nbgpu.frontends.cxx import lexer, mangling, outline
from nbgpu.toolchain import zig

PIECES = [
    "name",
    "x1",
    "1'000",
    "0x1p-3f",
    '"a // \\" b"',
    "'\\''",
    'R"x(a)"b)x"',
    "::",
    "->",
    "...",
    "<<<",
    "+=",
    "&&",
    "(",
    "}",
    ";",
]


@pytest.mark.parametrize("seed", range(20))
def test_tokens_come_back_as_they_were_written_and_blanking_keeps_every_offset(seed):
    rng = random.Random(seed)
    pieces = rng.choices(PIECES, k=40)
    text = "".join(piece + rng.choice([" ", "\n", " /* ' */ ", ' // "\n', " \\\n"]) for piece in pieces)
    for tokens in (list(lexer.Tokens(text)), list(lexer.scan(text))):
        assert [token.text for token in tokens] == [text[token.start : token.end] for token in tokens] == pieces
    code = [token for token in lexer.scan(text) if token.kind not in ("string", "character")]
    assert list(lexer.scan(lexer.blank(text))) == code


def test_the_outline_sees_past_nested_templates():
    code = "template <class T = A<B<int>>, int N = (1 >> 2)> __global__ void k(T x) { } struct S { S(int... a) : B(a)... { } int n; };"
    kernel, struct = outline.declarations(code, ())
    assert (kernel.function, kernel.head) == ("k", ("__global__", "void", "k", "("))
    assert [member.function for member in struct.members] == ["S", None]


def mangled(source, *flags):
    ir = zig.check(["clang", "-w", "-S", "-emit-llvm", *flags, "-", "-o", "-"], source.encode()).decode()
    return re.findall(r"(?m)^(?:define|declare) [^@]*(@\w+)\(", ir)


@pytest.mark.parametrize(
    ("source", "parts", "is_private"),
    [
        ("void f(int) {}", ("f",), False),
        ('extern "C" void f() {}', ("f",), False),
        ("static void L2f(int) {} auto p = L2f;", ("L2f",), True),
        ("namespace a::b1 { static void f() {} auto p = f; }", ("a", "b1", "f"), True),
        ("namespace { void f() {} } auto p = f;", ("_GLOBAL__N_1", "f"), True),
        ("struct S { int get() const; }; int S::get() const { return 0; }", ("S", "get"), False),
        ("template <class T> void k(T) {} template void k(float);", ("k",), False),
    ],
)
def test_a_mangled_name_is_taken_apart(source, parts, is_private):
    [symbol] = mangled(source, "--target=x86_64-linux-gnu", "-x", "c++")
    assert mangling.demangle(symbol)[:2] == (parts, is_private)


def test_opencls_parameter_types_are_read_with_their_substitutions():
    source = "typedef float float4 __attribute__((ext_vector_type(4))); __attribute__((overloadable)) void f(float4 a, float4 b, const __global int* p) {}"
    [symbol] = mangled(source, "--target=spir64", "-x", "cl", "-cl-no-stdinc")
    assert mangling.parameter_types(mangling.demangle(symbol).rest) == [
        "float4",
        "float4",
        "__attribute__((address_space(1))) const int*",
    ]
