"""The IR reader, printer, verifier and layout. clang is the oracle."""

import ctypes
import pickle
import random

import pytest

from nbgpu.engine.ir import Value, instructions, printer, syntax, verifier
from nbgpu.engine.ir.layout import Layout
from nbgpu.toolchain import native, zig
from nbgpu.toolchain.passes import VerificationError
from tests.support.ir import exported_text, load, read

DIAMOND = """
    define i32 @f(i1 %c, i32 %x) {
    entry:
      br i1 %c, label %"odd: name", label %end
    "odd: name":
      %y = add i32 %x, 1
      br label %end
    end:
      %z = phi i32 [ %y, %"odd: name" ], [ 0, %entry ]
      %w = call i32 @g(i32 %z)
      ret i32 %w
    }
    define i32 @g(i32 %x) {
      ret i32 %x
    }
"""


@pytest.mark.parametrize(
    ("text", "fields", "printed"),
    [
        ("alloca [4 x float], align 16", dict(element_type="[4 x float]", alignment=16), None),
        ("getelementptr inbounds nuw i8, ptr %p, i64 4", dict(element_type="i8"), "getelementptr i8, ptr %p, i64 4"),
        ("load <4 x float>, ptr %p, align 16", dict(claimed_alignments=(16,)), "load <4 x float>, ptr %p, align 1"),
        (
            'load atomic i32, ptr %p syncscope("block") acquire, align 4',
            dict(ordering="acquire"),
            "load atomic i32, ptr %p acquire, align 4",
        ),
        (
            "cmpxchg ptr %p, i32 0, i32 1 seq_cst monotonic, align 4",
            dict(type="{ i32, i1 }", ordering="seq_cst monotonic"),
            None,
        ),
        ("atomicrmw fadd ptr %p, float %x seq_cst, align 4", dict(flags="fadd", type="float"), None),
        ("extractvalue { i8, { i32, i64 } } %s, 1, 0", dict(indices=(1, 0), type="i32"), None),
        ("fcmp contract olt <2 x float> %a, %b", dict(type="<2 x i1>", flags="contract olt"), None),
        ("tail call noundef i32 @f(ptr noundef align 4 %p, i32 7)", dict(callee="@f"), "call i32 @f(ptr %p, i32 7)"),
        ('call void asm sideeffect "trap;", ""()', dict(op="asm", assembly="trap;"), 'call void asm "trap;", ""()'),
        ('fence syncscope("block") acq_rel', dict(scope="block"), "fence seq_cst "),
    ],
)
def test_an_instruction_has_typed_fields_and_loses_its_promises(text, fields, printed):
    instruction = instructions.parse(text, Layout({}))
    assert {name: getattr(instruction, name) for name in fields} == fields
    assert printer.instruction_text(instruction).strip() == (printed or text).strip()
    assert repr(pickle.loads(pickle.dumps(instruction))) == repr(instruction)


def test_a_list_is_split_outside_brackets_and_quotes():
    assert syntax.split('{ i8, i8 } %a, [2 x i8] c",]", <2 x i1> <i1 0, i1 1>') == [
        "{ i8, i8 } %a",
        '[2 x i8] c",]"',
        "<2 x i1> <i1 0, i1 1>",
    ]


def random_type(rng, depth=0):
    kind = rng.choice(["scalar", "vector"] + ["array", "struct", "packed"] * (depth < 3))
    scalar = rng.choice(["i8", "i16", "i32", "i64", "half", "float", "double", "ptr"])
    if kind in ("scalar", "vector"):
        return scalar if kind == "scalar" else f"<{rng.choice([2, 3, 4, 8, 16])} x {scalar}>"
    if kind == "array":
        return f"[{rng.randint(0, 5)} x {random_type(rng, depth + 1)}]"
    body = ", ".join(random_type(rng, depth + 1) for _ in range(rng.randint(1, 4)))
    return f"{{ {body} }}" if kind == "struct" else f"<{{ {body} }}>"


@pytest.mark.parametrize("seed", range(3))
def test_sizes_and_offsets_are_llvms(seed):
    rng, layout = random.Random(seed), Layout({})
    types = [f"{{ {random_type(rng)}, {random_type(rng)} }}" for _ in range(100)]
    steps = [
        f"i64 ptrtoint (ptr getelementptr ({type}, ptr null, {path}) to i64)"
        for type in types
        for path in ("i32 1", "i32 0, i32 1")
    ]
    text = "\n".join(
        f"define {native.host().export} i64 @f{number}() {{ ret {step} }}" for number, step in enumerate(steps)
    )
    library = load(text)
    theirs = [library[f"f{number}"]() for number in range(len(steps))]
    assert theirs == [number for type in types for number in (layout.size(type), layout.member(type, 1)[0])]


def random_c(rng):
    """A function with loops, a switch, a struct and a table, and no undefined behaviour."""

    def value(depth=0):
        if depth > 2 or rng.random() < 0.3:
            return rng.choice(["a", "b", "s.x", "s.y[a & 3]", "table[b & 3]", f"{rng.randrange(99)}u"])
        one, other = value(depth + 1), value(depth + 1)
        return rng.choice(
            [
                f"({one} {rng.choice('+-*^|&<')} {other})",
                f"({one} % ({other} | 1u))",
                f"({one} ? {other} : b)",
                f"(unsigned)(float)({one} & 255u)",
            ]
        )

    def statement(depth=0):
        kind = rng.choice(["set"] * 2 + ["if", "for", "switch"] * (depth < 2))
        if kind == "set":
            return f"{rng.choice(['a', 'b', 's.x', 's.y[b & 3]'])} = {value()};"
        one, other = statement(depth + 1), statement(depth + 1)
        return {
            "if": f"if ({value()} & 1) {{ {one} }} else {{ {other} }}",
            "for": f"for (int i = 0; i < 5; ++i) {{ {one} if ({value()} & 8) break; {other} }}",
            "switch": f"switch ({value()} & 7) {{ case 1: {one} case 2: break; case 5: a++; default: {other} }}",
        }[kind]

    return f"(unsigned a, unsigned b) {{ struct S s = {{1, {{2, 3, 4, 5}}}}; {' '.join(statement() for _ in range(5))} return a ^ b ^ s.x; }}"


@pytest.mark.parametrize(("seed", "level"), [(0, "-O0"), (1, "-O0"), (2, "-O1"), (3, "-O1")])
def test_what_is_read_and_printed_computes_what_clang_wrote(seed, level):
    rng = random.Random(seed)
    export = "__declspec(dllexport) " * bool(native.host().export)
    source = "struct S { unsigned char x; unsigned y[4]; }; static const unsigned table[] = {7, 9, 11, 13};"
    source += "".join(f"{export}unsigned f{number}{random_c(rng)}" for number in range(25))
    command = [
        "clang",
        *native.host().flags,
        level,
        "-w",
        "-fno-stack-protector",
        "-S",
        "-emit-llvm",
        "-x",
        "c",
        "-",
        "-o",
        "-",
    ]
    text = zig.check(command, source.encode()).decode().replace("\r\n", "\n")
    module = read(text.replace(" dllexport ", " "))
    printed = printer.module_text(module)
    assert len(printer.module_text(read(printed)).splitlines()) == len(printed.splitlines())
    theirs, ours = load(text), load(exported_text(module))
    for number in range(25):
        for _ in range(20):
            arguments = [ctypes.c_uint(rng.getrandbits(rng.choice([3, 32]))) for _ in "ab"]
            assert ours[f"f{number}"](*arguments) == theirs[f"f{number}"](*arguments)


def damage(function, name):
    entry, branch, end = (block.instructions for block in function.blocks)
    match name:
        case "terminator":
            branch.pop()
        case "label is unknown":
            branch[-1].labels = ["%nowhere"]
        case "never defined":
            branch[0].args[0] = Value("i32", "%nothing")
        case "defined twice":
            branch[0].name = "%x"
        case "may be unset":
            end[1].args[1] = Value("i32", "%y")
        case "used as i64":
            branch[0].args[0] = Value("i64", "%x")
        case "phi does not match":
            entry[-1].labels[1] = entry[-1].labels[0]
        case "phi after":
            end[:2] = end[1::-1]
        case "call does not fit":
            end[1].args.append(Value("i32", "1"))
        case "result has another type":
            end[-1].args.clear()
        case "types differ":
            branch[0].args[1] = Value("i64", "1")


@pytest.mark.parametrize(
    "fault",
    [
        "terminator",
        "label is unknown",
        "never defined",
        "defined twice",
        "may be unset",
        "used as i64",
        "phi does not match",
        "phi after",
        "call does not fit",
        "result has another type",
        "types differ",
    ],
)
def test_the_verifier_names_each_fault(fault):
    module = read(DIAMOND)
    damage(module.functions["@f"], fault)
    with pytest.raises(VerificationError, match=f"in @f, .*{fault}"):
        verifier.verify(module)
