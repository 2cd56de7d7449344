"""From the text of one `asm` to C++ statements."""

from __future__ import annotations

import re
from collections.abc import Mapping

from nbgpu.frontends.ptx import (
    bits,
    comparisons,
    conversions,
    copies,
    integers,
    matrices,
    memory,
    reals,
    syntax,
    threads,
    types,
)
from nbgpu.frontends.ptx.syntax import Brace, Declaration, Instruction, Label, Unsupported
from nbgpu.frontends.ptx.writer import Handler, Register, Writer

_HANDLERS = {
    opcode: handler
    for family in (reals, integers, bits, comparisons, conversions, memory, threads, copies, matrices)
    for opcode, handler in family.HANDLERS.items()
}
_REMEDIES = (
    (r"wgmma|tcgen05", "use `mma.sync` or `nvcuda::wmma`, in which each warp multiplies for itself"),
    (r"bulk|tensormap|_tx\b", "the tensor memory accelerator is not simulated; copy with `cp.async`"),
    (r"cluster|^mapa|^getctarank", "clusters are not simulated; exchange through global memory, with a grid-wide sync"),
    (r"^mma\.sp", "write out the zeros, and use the dense `mma.sync`"),
    (r"^wmma", "use `nvcuda::wmma` from <mma.h>, or `mma.sync`"),
    (r"^(tex|tld4|txq|suld|sust|sured|suq)\b", "use the C++ functions, such as `tex2D`, in a whole program"),
)
_OTHERWISE = "unless it is misspelt, write it in C++: most instructions have an intrinsic"


def translate(
    text: str, operands: Mapping[str, Register], scopes: list[dict[str, Register]], prefix: str = "t"
) -> Writer:
    """Raises Unsupported. `scopes` has the registers of earlier statements, and is left with this one's too.

    The caller declares those; all other names start with `prefix`.
    """
    writer, declarations = Writer(operands, scopes, prefix), []
    pieces = list(syntax.parse(text))
    labels = {piece.name: writer.fresh() for piece in pieces if isinstance(piece, Label)}
    for piece in pieces:
        if isinstance(piece, Brace):
            scopes[:] = [*scopes, {}] if piece.opens else scopes[:-1] or [{}]
        elif isinstance(piece, Label):
            writer.rows.append(f"{labels[piece.name]}:;")
        elif isinstance(piece, Declaration):
            if piece.type not in (*types.INTEGERS, *types.REALS, "pred"):
                raise Unsupported(f"a PTX register of the type `.{piece.type}`", _OTHERWISE)
            for name in piece.names:
                plain = f"{prefix}{len(scopes)}_{re.sub(r'[%$]', '_', name)}_{piece.type}".replace("__", "_")
                declarations.append(register := Register(plain, types.held_as(piece.type)))
                scopes[-1][name] = register
        else:
            _instruction(piece, writer, labels)
    integers.place_carry(writer)
    lasting = {register for scope in scopes for register in scope.values()}
    own = [register for register in dict.fromkeys(declarations) if register in writer.used - lasting]
    writer.rows[:0] = [f"{types.c_name(register.type)} {register.text};" for register in own]
    return writer


def _instruction(instruction: Instruction, writer: Writer, labels: Mapping[str, str]) -> None:
    """A `goto` may not pass a declaration, so where there are labels each instruction is a block."""
    writer.instruction, start = instruction, len(writer.rows)
    handler = _handler(instruction)
    try:
        if instruction.opcode == "bra":
            _branch(instruction, writer, labels)
        elif handler:
            handler(instruction, writer)
        if instruction.qualifiers or not (handler or instruction.opcode == "bra"):
            raise instruction.unsupported()
    except (Unsupported, IndexError, ValueError) as failure:  # The last two come of too few operands.
        refusal = failure if isinstance(failure, Unsupported) else instruction.unsupported()
        remedy = next((help for pattern, help in _REMEDIES if re.search(pattern, instruction.name)), None)
        if remedy:
            raise Unsupported(instruction.unsupported().what, remedy) from None
        raise Unsupported(refusal.what, refusal.help or _OTHERWISE) from None
    rows = writer.rows[start:]
    if rows and (instruction.guard or labels):
        condition = f"if ({writer.read(''.join(instruction.guard.split()), 'pred')}) " if instruction.guard else ""
        writer.rows[start:] = [condition + (f"{{ {' '.join(rows)} }}" if rows[1:] else rows[0])]


def _handler(instruction: Instruction) -> Handler | None:
    """Integers and floats have opcodes in common."""
    if not set(integers.PAIRS).isdisjoint(instruction.qualifiers):
        return integers.on_pairs
    is_real = not set(types.REALS).isdisjoint(instruction.qualifiers)
    return (reals.HANDLERS.get(instruction.opcode) if is_real else None) or _HANDLERS.get(instruction.opcode)


def _branch(instruction: Instruction, writer: Writer, labels: Mapping[str, str]) -> None:
    instruction.take("uni")
    [label] = instruction.exactly(1)
    if label not in labels:
        raise Unsupported(f"a PTX branch to `{label}`, outside its own `asm`,", "write the loop or the branch in C++")
    writer.do(f"goto {labels[label]}")
