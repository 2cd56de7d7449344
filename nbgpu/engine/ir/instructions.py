"""Reads one instruction, and turns constant expressions into instructions so that no pass meets them."""

from __future__ import annotations

import re

from nbgpu.engine.ir import syntax
from nbgpu.engine.ir.layout import Layout, reshaped, scalar, sequence
from nbgpu.engine.ir.model import BINARY, CASTS, Builder, Instruction, Value, fresh

_FLAGS = re.compile(
    r"((?:(?:nuw|nsw|nusw|exact|disjoint|nneg|samesign|inbounds|volatile|atomic|weak|spir_func|spir_kernel|ptx_kernel"
    r"|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc|inrange\([^)]*\)) )*)(.*)"
)
_DROPPED_FLAGS = re.compile(r"(?:exact|spir_\w+|ptx_kernel) ")
_ORDERINGS = re.compile(r'(?: syncscope\("[^"]*"\))?((?: (?:unordered|monotonic|acquire|release|acq_rel|seq_cst))+)$')
_EXPRESSION = re.compile(r"(\w+) ((?:\w+ )*)(?:inrange\([^)]*\) )?\((.*)\)")
_CALLEE = re.compile(r'[@%](?:"[^"]*"|[-\w.$]+)')
_LABEL = re.compile(r'label (%"[^"]*"|%[-\w.$]+)')
INLINE_ASSEMBLY = "asm"


def parse(text: str, layout: Layout) -> Instruction:
    """`text` has no result name and no metadata."""
    op, _, rest = re.sub(r"^(?:must|no)?tail ", "", text).partition(" ")
    match = _FLAGS.match(rest)
    assert match
    flags, rest = _DROPPED_FLAGS.sub("", match[1]).strip(), match[2]
    if op == "call":
        return _call(flags, rest)
    if op in ("load", "store", "atomicrmw", "cmpxchg"):
        return _access(op, flags, rest)
    if op in BINARY:
        if op in ("icmp", "fcmp"):
            predicate, _, rest = rest.partition(" ")
            flags = f"{flags} {predicate}".strip()
        first, second = syntax.split(rest)
        left = syntax.typed_value(first)
        type = reshaped(left.type, "i1") if op.endswith("cmp") else left.type
        return Instruction(op, type, [left, Value(left.type, second)], flags=flags)
    if op in CASTS or op == "addrspacecast":
        operand, _, type = rest.rpartition(" to ")
        return Instruction(op if op in CASTS else "bitcast", type, [syntax.typed_value(operand)], flags=flags)
    if op in ("br", "switch"):
        operands = re.findall(r"(?<![-\w.$%])i\d+ [^\s,]+", rest)
        return Instruction(op, "void", list(map(syntax.typed_value, operands)), labels=_LABEL.findall(rest))
    if op == "phi":
        type, rest = syntax.take_type(rest)
        pairs = [syntax.members(pair) for pair in syntax.split(rest)]
        values = [Value(type, value) for value, _ in pairs]
        return Instruction(op, type, values, flags=flags, labels=[label for _, label in pairs])
    if op == "fence":
        return Instruction(op, "void", [], flags="seq_cst", scope="".join(rest.split('"')[1:2]))
    return _listed(op, flags, syntax.split(rest), layout)


def _listed(op: str, flags: str, parts: list[str], layout: Layout) -> Instruction:
    """The instructions whose operands are a plain list."""
    if op == "alloca":
        counts = [syntax.typed_value(part) for part in parts[1:-1]]
        return Instruction(op, "ptr", counts, element_type=parts[0], alignment=_alignment(parts[-1]))
    if op == "getelementptr":
        return Instruction(op, "ptr", list(map(syntax.typed_value, parts[1:])), element_type=parts[0])
    indices = [part for part in parts if part.isdigit()]
    args = [syntax.typed_value(part) for part in parts if part != "void" and not part.isdigit()]
    if op in ("ret", "unreachable"):
        type = "void"
    elif op == "select":
        type = args[1].type
    elif op == "extractelement":
        type = scalar(args[0].type)
    elif op == "shufflevector":
        type = reshaped(args[2].type, scalar(args[0].type))
    elif op in ("extractvalue", "insertvalue", "insertelement", "fneg", "freeze"):
        type = args[0].type
        for index in indices if op == "extractvalue" else ():
            type = layout.member(type, int(index))[1]
    else:
        raise ValueError(f"the instruction `{op}`")
    return Instruction(op, type, args, flags=flags, indices=tuple(map(int, indices)))


def _access(op: str, flags: str, rest: str) -> Instruction:
    *parts, alignment = syntax.split(rest)
    if ordered := _ORDERINGS.search(parts[-1]):
        parts[-1] = parts[-1][: ordered.start()]
    # A GPU's alignment rules are not the processor's, and x86 would trap on a vector that breaks them.
    claimed = _alignment(alignment)
    ordering, kept = (ordered[1].strip(), claimed) if ordered else ("", 1)

    def made(type: str, args: list[Value]) -> Instruction:
        return Instruction(
            op, type, args, flags=flags, ordering=ordering, alignment=kept, claimed_alignments=(claimed,)
        )

    if op == "load":
        return made(parts[0], [syntax.typed_value(parts[1])])
    if op == "atomicrmw":
        operation, _, parts[0] = parts[0].partition(" ")
        flags = f"{flags} {operation}".strip()
    args = list(map(syntax.typed_value, parts))
    type = {"store": "void", "atomicrmw": args[1].type, "cmpxchg": f"{{ {args[1].type}, i1 }}"}[op]
    return made(type, args)


def _alignment(text: str) -> int:
    match = re.search(r"\balign (\d+)", text)
    return int(match[1]) if match else 1


def _call(flags: str, rest: str) -> Instruction:
    type, rest = syntax.take_type(syntax.skip_attributes(rest))
    if rest.startswith("("):  # The full type of a variadic function.
        rest = rest[syntax.closing(rest, 0) :].lstrip()
    if assembly := re.match(r'asm [a-z ]*"([^"]*)"', rest):
        return Instruction(INLINE_ASSEMBLY, type, [], assembly=assembly[1])
    named = _CALLEE.match(rest)
    end = (
        named.end() if named else rest.index("(") if re.match(r"\w+\(", rest) else syntax.closing(rest, rest.index("("))
    )
    listed = rest[end + 1 : syntax.closing(rest, end) - 1]
    args = [Value("ptr", rest[:end]), *map(syntax.typed_value, syntax.split(listed))]
    claimed = tuple(map(_alignment, syntax.split(listed)[:2])) if rest.startswith("@llvm.mem") else ()
    return Instruction("call", type, args, flags=flags, claimed_alignments=claimed)


def expand(value: Value, builder: Builder, layout: Layout) -> Value:
    """`value` as a name or a plain constant, with instructions in `builder` for anything more."""
    text = value.text
    if not text.endswith((")", "]", "}", "}>")) or text.startswith("splat"):
        return value
    if expression := _EXPRESSION.fullmatch(text):
        op, flags, operands = expression.groups()
        if op in BINARY:
            left, right = syntax.split(operands)
            operands = f"{left}, {syntax.typed_value(right).text}"
        instruction = parse(f"{op} {flags}{operands}", layout)
        instruction.args = [expand(argument, builder, layout) for argument in instruction.args]
        instruction.name, instruction.span = fresh(), builder.span
        builder.keep(instruction)
        return instruction.value
    if "@" not in text or (sequence(value.type) and value.type.startswith("<")):
        return value
    whole = Value(value.type, "zeroinitializer")
    for index, member in enumerate(syntax.members(text)):
        part = expand(syntax.typed_value(member), builder, layout)
        whole = builder.add("insertvalue", value.type, whole, part, indices=(index,))
    return whole
