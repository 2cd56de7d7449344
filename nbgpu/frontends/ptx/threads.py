"""What threads do together, and how they wait and end: shuffles, votes and barriers."""

from __future__ import annotations

from nbgpu.frontends.ptx import syntax
from nbgpu.frontends.ptx.counterparts import BARRIERS, MASKS
from nbgpu.frontends.ptx.syntax import Instruction, Unsupported
from nbgpu.frontends.ptx.writer import THREAD_RANK, Handler, Writer

_HEADER = "nbgpu/ptx.h"


def _synchronised(instruction: Instruction) -> None:
    if not instruction.take("sync"):
        help = (
            f"NVIDIA dropped this form with sm_70: write `{instruction.opcode}.sync`, with a mask as its last operand"
        )
        raise Unsupported(f"the PTX instruction `{instruction.name}`", help)


def _mask(writer: Writer, operand: str) -> str:
    mask = writer.read(operand, "u32")
    return "0xffffffff" if mask.lower() in ("(unsigned)0xffffffff", "(unsigned)(-1)") else mask


def _shuffle(instruction: Instruction, writer: Writer) -> None:
    """Its third source has the highest lane to read in its low bits, and from bit 8 on those that tell a segment."""
    _synchronised(instruction)
    type, mode = instruction.need("b32"), instruction.need("up", "down", "bfly", "idx")
    both, a, b, c, mask = instruction.exactly(5)
    writer.has_shuffles = True
    lane, step, c = writer.let("s32", f"{THREAD_RANK} % 32"), f"({writer.read(b, 's32')} & 31)", writer.value(c, "s32")
    segment = writer.let("s32", f"{c} >> 8 & 31")
    forms = {"up": f"{lane} - {step}", "down": f"{lane} + {step}", "bfly": f"{lane} ^ {step}"}
    source = writer.let("s32", forms.get(mode, f"({lane} & {segment}) | ({step} & ~{segment})"))
    last = f"(({lane} & {segment}) | ({c} & 31 & ~{segment}))"
    is_inside = writer.let("pred", f"{source} {'>=' if mode == 'up' else '<='} {last}")
    to, flag = syntax.pair(both)
    call = f"__shfl_sync({_mask(writer, mask)}, {writer.read(a, type)}, {is_inside} ? {source} : {lane}, 32)"
    writer.write(to, type, writer.let(type, call) if to == "_" else call)
    writer.write(flag, "pred", is_inside)


def _vote(instruction: Instruction, writer: Writer) -> None:
    _synchronised(instruction)
    mode, (to, vote, mask) = instruction.need("all", "any", "uni", "ballot"), instruction.exactly(3)
    type = instruction.need("b32" if mode == "ballot" else "pred")
    if mode == "ballot":
        writer.for_32_lanes(MASKS)
    mask, vote = _mask(writer, mask), writer.read(vote, "pred")
    votes = [f"__{kind}_sync({mask}, {vote})" for kind in (("any", "all") if mode == "uni" else (mode,))]
    writer.write(to, type, " == ".join(votes))


def _match(instruction: Instruction, writer: Writer) -> None:
    _synchronised(instruction)
    writer.for_32_lanes("HIP has `__match_any` and `__match_all`, with masks of 64 bits")
    type, mode, (both, a, mask) = instruction.need("b32", "b64"), instruction.need("any", "all"), instruction.exactly(3)
    (to, flag), operands = syntax.pair(both), f"{_mask(writer, mask)}, {writer.read(a, type)}"
    if mode == "any":
        writer.write(to, "b32", f"__match_any_sync({operands})")
        return
    writer.do(f"int {(same := writer.fresh())}")
    writer.write(to, "b32", writer.let("b32", f"__match_all_sync({operands}, &{same})"))
    writer.write(flag, "pred", same)


def _active(instruction: Instruction, writer: Writer) -> None:
    writer.for_32_lanes(MASKS)
    writer.write(instruction.exactly(1)[0], instruction.need("b32"), "__activemask()")


def _reduce(instruction: Instruction, writer: Writer) -> None:
    _synchronised(instruction)
    writer.require(80)
    name, type = instruction.need("add", "min", "max", "and", "or", "xor"), instruction.need("u32", "s32", "b32")
    to, a, mask = instruction.exactly(3)
    writer.write(to, type, f"__reduce_{name}_sync({_mask(writer, mask)}, {writer.read(a, type)})")


def _elect(instruction: Instruction, writer: Writer) -> None:
    _synchronised(instruction)
    writer.require(90)
    writer.for_32_lanes("take the lowest lane of `__ballot(1)`")
    both, mask = instruction.exactly(2)
    (to, flag), leader = syntax.pair(both), writer.let("u32", f"__ffs(__ballot_sync({_mask(writer, mask)}, 1)) - 1")
    writer.write(to, "u32", leader)
    writer.write(flag, "pred", f"{leader} == __nbgpu_lane")


def _barrier(instruction: Instruction, writer: Writer) -> None:
    """With no count of threads it is the whole block's, whatever its number."""
    instruction.take("cta")
    instruction.take("aligned")
    mode = instruction.need("sync", "arrive", "red")
    if mode == "sync" and instruction.take("warp"):
        writer.do(f"__syncwarp({_mask(writer, instruction.exactly(1)[0])})")
    elif mode == "red":
        name, (to, _, vote) = instruction.need("popc", "and", "or"), instruction.exactly(3)
        call = f"__syncthreads_{name.replace('popc', 'count')}({writer.read(vote, 'pred')})"
        writer.write(to, instruction.need("u32", "pred"), call)
    elif mode == "sync" and len(instruction.operands) == 1:
        writer.do("__syncthreads()")
    else:
        writer.not_portable(BARRIERS, _HEADER)
        number, count = (writer.read(operand, "u32") for operand in instruction.exactly(2))
        writer.do(f"__nbgpu::ptx::named_barrier({number}, {count}, {str(mode == 'sync').lower()})")


def _sleep(instruction: Instruction, writer: Writer) -> None:
    writer.not_portable("AMD's compiler has `__builtin_amdgcn_s_sleep`, which counts cycles in sixty-fours")
    writer.do(f"__nanosleep({writer.read(instruction.exactly(1)[0], instruction.need('u32'))})")


def _end(instruction: Instruction, writer: Writer) -> None:
    instruction.exactly(0)
    if instruction.opcode == "exit":
        writer.not_portable("`return` from the kernel; `__builtin_amdgcn_endpgm` ends a whole wavefront")
    writer.do("__nbgpu_exit()" if instruction.opcode == "exit" else "__trap()")


def _nothing(instruction: Instruction, writer: Writer) -> None:
    """Launches never overlap here, and registers never run out."""
    writer.require(90, instruction.opcode != "pmevent")
    instruction.qualifiers.clear()


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("bar", "barrier"), _barrier),
    **dict.fromkeys(("exit", "trap", "brkpt"), _end),
    **dict.fromkeys(("griddepcontrol", "setmaxnreg", "pmevent"), _nothing),
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "activemask": _active,
    "redux": _reduce,
    "elect": _elect,
    "nanosleep": _sleep,
}
