"""Plans what a kernel reports to the checker."""

from __future__ import annotations

import re
from collections.abc import Sequence

from nbgpu.diagnostics import Span
from nbgpu.engine import ir, primitives
from nbgpu.engine.abi import MOST_ORIGINS, ORIGIN_SHIFT, AccessFlag, NoteKind, WarpOperation
from nbgpu.engine.analysis import control_flow, pointer_origins, subscripts, value_uses
from nbgpu.engine.analysis.accesses import Access, Accesses
from nbgpu.engine.analysis.value_uses import ValueUses
from nbgpu.engine.ir import Builder, Function, Instruction, Module, Value
from nbgpu.engine.ir.layout import Layout
from nbgpu.engine.passes import opencl_marks
from nbgpu.engine.passes.hooks import NULL, Hooks
from nbgpu.frontends.ctype import Signature
from nbgpu.frontends.cxx.mangling import is_of_cccl, plain_name
from nbgpu.frontends.languages import Language

_WARP_SYNCS = ("__syncwarp", "sync", "sub_group_barrier")
_GROUP_COPIES = ("async_work_group_copy", "async_work_group_strided_copy", "memcpy_async")
_MAY_READ = re.compile(r"@(llvm\.mem|__nbgpu_ptx_|_Z\d+__ld)")
_BALLOT = str(WarpOperation.BALLOT.value)
_RELEASING = ("release", "acq_rel", "seq_cst")
_BLOCK_SCOPES = ("block", "workgroup")


class CheckerHooks:
    def __init__(
        self,
        module: Module,
        layout: Layout,
        uses: ValueUses,
        hooks: Hooks,
        language: Language,
        kernels: Sequence[Signature],
    ) -> None:
        self._module, self._layout, self._uses, self._hooks, self._language = module, layout, uses, hooks, language
        has_promises = any(kernel.restricted for kernel in kernels)
        self._origins = pointer_origins.origins(module, [kernel.symbol for kernel in kernels]) if has_promises else {}
        self._may_overflow = subscripts.signed_arithmetic(module)

    def plan(self, function: Function, accesses: Accesses) -> None:
        hooks, uses, definitions = self._hooks, self._uses, function.definitions()
        places: dict[str, Value] = {}
        for instruction in function:
            traits = _traits(instruction, accesses, uses, self._language) if function.span else 0
            if is_of_cccl(function.name):
                traits = _traits_in_cccl(instruction, uses)
            for access in accesses.of(instruction):
                value = access.source or NULL
                if stored := access.stored:
                    if stored.type not in places:
                        places[stored.type] = hooks.prologues[function.name].alloca(stored.type)
                    hooks.before[instruction].store(stored, value := places[stored.type])
                origin = self._origins.get((function.name, access.pointer.text), -1) + 1
                flags = access.flags | traits | (origin if origin <= MOST_ORIGINS else 0) << ORIGIN_SHIFT
                hooks.observe(instruction, access._replace(flags=flags), value)
            for access in accesses.all(instruction) if function.span and not self._language.has_python_arrays else ():
                self._watch_rows(instruction, access, definitions)
            if instruction.op == "call":
                _plan_call(instruction, traits, uses, hooks, self._language)
            elif instruction.op == "fence":
                hooks.note(
                    instruction, NoteKind.FENCE, AccessFlag.BLOCK_SCOPE if instruction.scope in _BLOCK_SCOPES else 0
                )
            elif instruction.op == "br" and not instruction.args and _leaves_early(instruction.span):
                hooks.note(instruction, NoteKind.RETURN)
            elif instruction in self._may_overflow:
                self._watch_overflow(instruction)
        self._watch_arrays(function, accesses, definitions)
        _yield_in_empty_loops(function, accesses)

    def _watch_rows(self, instruction: Instruction, access: Access, definitions: dict[str, Instruction]) -> None:
        for index, length in subscripts.inner_indices(access.pointer.text, definitions, self._module):
            builder = self._hooks.before[instruction]
            builder.span = access.span
            column = index if index.type == "i64" else builder.add("sext", "i64", index)
            leaves = builder.add("icmp", "i1", column, ir.i64(length), flags="uge")
            both = builder.add("or", "i64", builder.add("shl", "i64", column, ir.i64(32)), ir.i64(length))
            builder.call("void", primitives.NOTE_IF, leaves, ir.i32(NoteKind.LEAVES_ROW), both)

    def _watch_overflow(self, arithmetic: Instruction) -> None:
        builder = self._hooks.before[arithmetic]
        builder.span, arithmetic.flags = arithmetic.span, ""  # It wraps, or LLVM would take it that this never happens.
        exact = builder.add(arithmetic.op, "i64", *(builder.add("sext", "i64", side) for side in arithmetic.args))
        kept = builder.add("sext", "i64", builder.add("trunc", "i32", exact))
        differs = builder.add("icmp", "i1", exact, kept, flags="ne")
        builder.call("void", primitives.NOTE_IF, differs, ir.i32(NoteKind.OVERFLOW), exact)

    def _watch_arrays(self, function: Function, accesses: Accesses, definitions: dict[str, Instruction]) -> None:
        """Each starts unwritten. When the function returns, the place may become that of any other variable."""
        for variable in (definitions[name] for name in accesses.private_arrays):
            whole = variable.value, ir.i64(self._layout.size(variable.element_type))
            self._hooks.after[variable].call("void", primitives.OBSERVE, *whole, ir.i32(AccessFlag.FRESH), NULL)
            for end in (instruction for instruction in function if instruction.op == "ret"):
                self._hooks.before[end].call("void", primitives.OBSERVE, *whole, ir.i32(AccessFlag.WRITE), NULL)


def _traits(instruction: Instruction, accesses: Accesses, uses: ValueUses, language: Language) -> int:
    special = uses.does(instruction, value_uses.is_special)
    # Only the source's own orderings count: ours are all the strongest, where a GPU's atomics are relaxed.
    states_order = special and language.states_memory_orders
    holding = {
        AccessFlag.USED: special and bool(instruction.name and accesses.users.get(instruction.name)),
        AccessFlag.SIGNAL: special and instruction in uses.signals,
        AccessFlag.TESTED: special and instruction in uses.tested,
        AccessFlag.GUESS: instruction.op == "load" and instruction in uses.guesses,
        AccessFlag.CONSUMED: instruction in uses.consumers or instruction in uses.carriers,
        AccessFlag.SUMMED: uses.consumers.get(instruction) in ("add", "fadd"),
        AccessFlag.RELEASE: states_order and instruction.op != "load" and instruction.ordering.startswith(_RELEASING),
    }
    return sum(flag for flag, holds in holding.items() if holds)


def _traits_in_cccl(instruction: Instruction, uses: ValueUses) -> int:
    """CUB moves structs as words, padding and all. Locks and look-backs read flags for a caller that sees none."""
    if is_of_cccl(instruction.callee):
        return 0
    if uses.does(instruction, lambda inner: inner.op in ("atomicrmw", "cmpxchg")):
        return AccessFlag.USED if instruction.name else 0
    if instruction.op != "load" and not _MAY_READ.match(instruction.callee):
        return 0
    polls = bool(instruction.name) and uses.does(instruction, value_uses.is_special)
    return AccessFlag.COMPOSITE | AccessFlag.AHEAD | (AccessFlag.USED | AccessFlag.SIGNAL) * polls


def _plan_call(call: Instruction, marks: int, uses: ValueUses, hooks: Hooks, language: Language) -> None:
    """The engine's primitives are the same for every scope and flag, so those are read from our functions' names."""
    name = plain_name(call.callee) if uses.is_ours(call) and not is_of_cccl(call.callee) else ""
    is_warp_operation = call.callee in primitives.WARP_OPERATIONS
    if name in _WARP_SYNCS or (is_warp_operation and (call.args[1].text, call.args[-2].text) == (_BALLOT, "0")):
        marks |= AccessFlag.SYNC
    if re.fullmatch(r"(atomic[A-Z]\w+|__threadfence)_block", name):
        marks |= AccessFlag.BLOCK_SCOPE
    if language.has_exact_masks and re.fullmatch(r"__\w+_sync|__syncwarp", name):
        marks |= AccessFlag.EXACT_MASK
    if re.fullmatch(r"__ld(g|c[agsv]|lu)", name):
        marks |= AccessFlag.GLOBAL_ONLY
    if name in _GROUP_COPIES:
        marks |= AccessFlag.COPYING
    if call.span:  # Ours call one another by the same names.
        _plan_group_copy(call, name, hooks)
    if marks:
        hooks.mark(call, marks)
    if language.passes_orders_as_arguments and call.span and name:
        opencl_marks.plan(call, name, hooks)
    if is_warp_operation or call.callee in (*primitives.BARRIERS, primitives.MATRIX):
        hooks.note(call, NoteKind.ARRIVE)
    if call.callee == primitives.MALLOC:
        hooks.after[call].call("void", primitives.OBSERVE, call.value, call.args[1], ir.i32(AccessFlag.FRESH), NULL)


def _plan_group_copy(call: Instruction, name: str, hooks: Hooks) -> None:
    if name in _GROUP_COPIES:
        hooks.note(call, NoteKind.COPY)
        if call.type == "ptr":
            builder = hooks.after[call]
            builder.call("void", primitives.NOTE, ir.i32(NoteKind.EVENT), builder.add("ptrtoint", "i64", call.value))
    elif name == "wait_group_events":
        builder = hooks.before[call]
        hooks.note(call, NoteKind.EVENT_COUNT, builder.add("zext", "i64", call.args[1]))
        hooks.note(call, NoteKind.AWAIT, builder.add("ptrtoint", "i64", call.args[2]))
    elif name in ("wait", "wait_prior"):
        hooks.note(call, NoteKind.AWAIT)


def _leaves_early(span: Span | None) -> bool:
    return span is not None and bool(re.match(r"\s*(return|break)\b", span.text[span.column - 1 :]))


def _yield_in_empty_loops(function: Function, accesses: Accesses) -> None:
    """A loop that only reads is waiting for another thread, which must get its turn for the race to show."""
    for loop in control_flow.loops(function):
        body = [
            instruction
            for block in loop
            for instruction in block.instructions
            if instruction.callee != primitives.INDEX
        ]
        if not any(
            instruction.op in ("store", "call", "phi") or value_uses.is_special(instruction) for instruction in body
        ) and any(map(accesses.exposed, body)):
            builder = Builder()
            builder.call("void", primitives.PAUSE)
            loop[-1].instructions[-1:-1] = builder.instructions
