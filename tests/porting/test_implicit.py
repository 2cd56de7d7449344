"""What the text of a source leaves unsaid. A port gives the original's result, or says where it may not."""

import numpy as np
import pytest

import nbgpu
from nbgpu.porting import understood
from nbgpu.porting.from_opencl.declarations import _Editing
from nbgpu.porting.to_opencl.bodies import BodyLowering
from tests.support.helpers import marked_line

COUNTED = """struct C { int n; __device__ C(int n = 3) : n(n) {} __device__ C(const C& c) : n(c.n + 10) {}
    __device__ C& operator=(const C& c) { n += c.n; return *this; } };"""

# Declarations, and a kernel's body that fills `o`.
FROM_CUDA = {
    "array filler": ("struct B { float d = 1e30f; int id = -1; };", "B b[3] = {{2}}; o[0] = b[0].id; o[1] = b[2].d;"),
    "filler in two dimensions": (COUNTED, "C c[2][2] = {{1}}; dim3 d[2] = {4}; o[0] = c[0][1].n + c[1][1].n; o[1] = d[1].x;"),
    "braces left out": ("__constant__ int2 T[2] = {1, 2, 3};", "struct { float4 v; int n; } s = {1, 2}; o[0] = T[1].x + T[1].y; o[1] = s.v.y + s.n;"),
    "member's copy": (COUNTED + "struct H { C c[2]; };", "H h; H g = h; o[0] = g.c[1].n;"),
    "base's assignment": (COUNTED + "struct D : C { int m = 1; };", "D a, b; b.m = 4; a = b; o[0] = a.n; o[1] = a.m;"),
    "defaulted copy": (COUNTED + "struct H { C c; H() = default; H(const H&) = default; };", "H h; H g(h); o[0] = g.c.n;"),
    "captured copy": (COUNTED, "C c; auto f = [c] { return c.n; }; auto g = f; o[0] = f(); o[1] = g();"),
    "moved member": (COUNTED + "struct H { C c; };", "H h; H g = static_cast<H&&>(h); o[0] = g.c.n;"),
    "chained assignment": (COUNTED + "struct H { C c; };", "H a, b, c; o[0] = (a = b = c).c.n;"),
    "field from a field": ("struct S { int a = 2, b = a * 3; }; struct T { int a = 7; __device__ int f() { S s; return s.b; } };", "o[0] = T().f();"),
    "nested class's constructor": ("struct A { struct B { int n; __device__ B() : n(1) {} }; int n; __device__ A() : n(2) {} };", "A a; A::B b; o[0] = a.n * 10 + b.n;"),
    "hidden global": ("constexpr int n = 5; __device__ int f(int a = n) { return a; }", "int n = 1; o[0] = n + ::n; o[1] = f();"),
    "hidden index": ("", "const uint3 blockIdx{3, 4, 5}; int get_local_id = 2; o[0] = blockIdx.y + get_local_id + threadIdx.x;"),
    "hidden by a parameter": ("constexpr int n = 5; struct S { int a = n, b; __device__ S(int n) : b(n) {} };", "o[0] = S(1).a;"),
    "constant in a lambda": ("", "constexpr float f = 3; const unsigned u = 1; o[0] = [] { return f / 2 + (u - 2 > 0); }();"),
    "unsigned enumerator": ("enum E : unsigned { A = 1 }; enum class F : char { B };", "o[0] = A - 2; o[1] = sizeof(F::B);"),
    "large enumerators": ("enum E { A = 0x80000000u, B }; enum F { G = 1ll << 40 };", "E e = B; F f = G; o[0] = e; o[1] = f; o[2] = sizeof f;"),
    "casts that construct": (COUNTED + "struct D : C { int n = 1; };", "D d; o[0] = static_cast<C>(d).n; o[1] = ((C)5).n; o[2] = static_cast<C>(7).n;"),
    "sizes": ("", "o[0] = sizeof('a'); o[1] = sizeof(o[0] < 1); o[2] = sizeof(true ? 'a' : 'b'); o[3] = sizeof threadIdx.x;"),
    "union's list": ("union U { int i; float f = 2; };", "U u = {}, v{3}; o[0] = u.f; o[1] = v.i;"),
    "reference beside a change": ("__device__ int f(const int& a, int b) { return a * 10 + b; }", "int x = 1; o[0] = f(x, ++x);"),
    "base's pointer": ("struct A { int a; }; struct D : A { int d; };", "D d[2]; d[1].a = 4; A* p = &d[1], *q = d + 1; o[0] = p->a + q->a;"),
    "words for operators": ("", "o[0] = (o[1] == 0 and not o[2]) bitor 4;"),
    "index among overloads": ("", "o[0] = min(threadIdx.x * 2 + 1, 5);"),
    "read through a choice": ("", "if (t >= 40) return; double v = t % 2 ? o[t + 24] : (t, o[24]); __syncthreads(); o[t % 24] = v;"),
    "step beside a counter": ("", "int s = 0, at = t; if (t < 32) for (int j = 0; j < 4; j++, at += 32) s += __shfl_xor_sync(~0u, at, 1); o[t] = s;"),
    "array in a struct": ("", "struct { int a[1]; } s; s.a[0] = t / 32; int v = t; if (s.a[0]) v = __shfl_xor_sync(~0u, v, 1); o[t] = v;"),
}  # fmt: skip
FROM_OPENCL = {
    "unsigned enum": ("enum E { P, Q = 5 }; typedef enum { R = 1 } F;", "enum E e = Q; F f = R; e++; f += 1; o[0] = e - 7; o[1] = f - 3 < 0;"),
    "sizes": ("", "char c = 1; o[0] = sizeof(o[0] < 1); o[1] = sizeof('a'); o[2] = sizeof(c ? c : c) + sizeof(!c) + sizeof(c);"),
    "long and short vectors": ("", "float one = 1 + o[9]; o[0] = length((float2)(3e20f, 4e20f) * one); o[1] = normalize((float2)(3e-25f, 4e-25f) * one).x;"
                               "o[2] = distance((float4)(3e30f), (float4)(one)); o[3] = normalize((float4)(3e38f) * one).w;"
                               "o[4] = normalize((float2)(-INFINITY, one)).x; o[5] = normalize((float2)(one - 1)).y;"),
    "powr": ("", "float one = 1 + o[9]; o[0] = powr(-2.5f * one, 2.f); o[1] = powr(0 * one, 0.f); o[2] = powr(2 * one, 3.f);"),
    "a helper's name": ("float magnitude(float x) { return x / 2; }", "o[0] = magnitude(3) + abs(t - 4);"),
    "constant shift": ("enum { N = 35 };", "o[0] = (t + 1) << N; o[1] = (t + 1) << (30 + 5); o[2] = 1 << (t - 1) % 32;"),
}  # fmt: skip
NOTED = {
    "own address": ("c++", "struct S { int v, *p; __device__ S() : v(1), p(&v) {} };  // HERE\n", "S s; o[0] = *s.p;"),
    "own address in a method": ("c++", "struct S { int v[2], *p; __device__ S() { f(); } __device__ void f() { p = v; } };  // HERE\n", "S s; s.p[0] = 1;"),
    "field from a field in a list": ("c++", "struct S { int a, b = a * 3; };\n", "S s = {1}; o[0] = s.b;  // HERE\n"),
    "inherited constructor": ("c++", "struct A { int n; __device__ A(int n) : n(n) {} };\nstruct B : A { using A::A; };\n", "o[0] = B(2).n;  // HERE\n"),
    "choice with no middle": ("unsupported", "\n", "o[0] = t ?: 4;  // HERE\n"),
    "order of an assignment": ("evaluation-order", COUNTED + "\n", "C c[2]; int i = 0; c[i] = C(++i); o[0] = c[0].n;  // HERE\n"),
    "size of a struct": ("layout", "struct E {};\nstruct S : E { int n; };  // HERE\n", "o[0] = sizeof(S);"),
}  # fmt: skip


def cuda(declarations, body):
    return f"{declarations}\n__global__ void k(double* o) {{ int t = threadIdx.x; {body} }}"


def result(module, threads):
    o = np.zeros(64)
    module["k"][1, threads](o)
    return o


def agree(source, language, target, threads=1):
    port = nbgpu.port(source, target, language)
    assert [note.message for note in port.notes if note.level != "info"] == []
    wanted = result(nbgpu.compile(source, language), threads)
    np.testing.assert_allclose(result(port.compile(timeout=20), threads), wanted, rtol=1e-6)


@pytest.mark.parametrize("name", FROM_CUDA)
def test_to_opencl(name):
    source = cuda(*FROM_CUDA[name])
    agree(source, "cuda", "opencl", 64 if "sync" in source else 1)


@pytest.mark.parametrize("name", FROM_OPENCL)
def test_from_opencl(name):
    declarations, body = FROM_OPENCL[name]
    source = f"{declarations}\n__kernel void k(__global double* o) {{ int t = get_local_id(0); {body} }}"
    agree(source, "opencl", "cuda")


@pytest.mark.parametrize("name", NOTED)
def test_what_is_not_translated_is_noted_at_its_line(name):
    code, *parts = NOTED[name]
    source = cuda(*parts)
    notes = [(note.code, note.line) for note in nbgpu.port(source, "opencl").notes if note.level != "info"]
    assert (code, marked_line(source)) in notes


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("struct S { int id; double4 p; };\n__global__ void k(S* s) { s->id = 1; }", "opencl"),
        ("struct A { int a; char b; A() {} };\nnamespace n { template <class T> struct S : A { T c; }; }\n__global__ void k(n::S<char>* s) { s->c = 1; }", "opencl"),
        ("typedef struct { int id; double4 p; } I;\ntypedef struct { I i[2]; } S;\n__kernel void k(__global S* s) { s->i[1].id = 1; }", "cuda"),
    ],
)  # fmt: skip
def test_a_struct_from_the_host_that_changes_its_layout_is_manual(source, target):
    port = nbgpu.port(source, target)
    assert {note.code for note in port.notes if note.level == "manual"} == {"layout"}
    assert "laid out differently" in str(port)


def test_a_layout_that_nothing_sees_is_no_matter():
    agree(cuda("struct S { int id; double4 p; };", "S s = {1, {2, 3}}; o[0] = s.p.y;"), "cuda", "opencl")


@pytest.mark.parametrize(
    ("kinds", "editor"), [(understood.TO_OPENCL, BodyLowering), (understood.FROM_OPENCL, _Editing)]
)
def test_every_kind_with_a_handler_is_listed(kinds, editor):
    handled = {name[1:] for name in dir(editor) if name[0] == "_" and name[1].isupper()}
    assert len(handled) > 8
    assert handled <= kinds.nodes
