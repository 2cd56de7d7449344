"""The accesses of memory as the source writes them. One is exposed if other threads may see it."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from nbgpu.diagnostics import Span
from nbgpu.engine import ir
from nbgpu.engine.abi import ALIGNMENT_SHIFT, AccessFlag
from nbgpu.engine.analysis.value_uses import local_variable
from nbgpu.engine.ir import Function, Instruction, Value
from nbgpu.engine.ir.layout import Layout, sequence

_WIDEST_ALIGNMENT = 16


class Access(NamedTuple):
    pointer: Value
    length: Value
    flags: int
    span: Span | None
    stored: Value | None = None
    """What a store is about to write."""
    source: Value | None = None
    """Where a copy takes that from."""
    offset: int = 0


class Accesses:
    def __init__(self, function: Function, layout: Layout, variables: Collection[str], in_steps: bool) -> None:
        """`variables` are the globals that a kernel can write."""
        self._layout, self._variables = layout, variables
        self._definitions = function.definitions()
        self.users: dict[str, list[Instruction]] = defaultdict(list)
        for instruction in function:
            for _, text in instruction.args:
                self.users[text].append(instruction)
        # Some of our atomics are loops that start with a load, where a GPU has one instruction.
        loads = [instruction for instruction in function if instruction.op == "load" and "atomic" in instruction.flags]
        swaps = [instruction for instruction in function if instruction.op == "cmpxchg"]
        if function.span:  # Numba's are inlined.
            expected = {swap.args[1].text: swap for swap in swaps}
            loads = [instruction for instruction in loads if instruction.name in expected]
            swaps = [expected[instruction.name] for instruction in loads]
        emulates = loads and swaps
        # A wait after the load would fail the swap, so under the profiler's steps the load stands for both.
        self._hidden = (swaps if in_steps else loads) if emulates else []
        self._updates = loads if emulates else []

        self.private_arrays = [
            name
            for name, variable in (self._definitions.items() if function.span else ())
            if variable.op == "alloca" and name in function.variables and layout.has_array(variable.element_type)
        ]
        """The allocas of the user's variables that are arrays, or have one."""

    def exposed(self, instruction: Instruction) -> list[Access]:
        return [access for access in self.all(instruction) if self._is_exposed(access.pointer.text)]

    def of(self, instruction: Instruction) -> list[Access]:
        """Those that are exposed, and those of private arrays."""
        return [
            access
            for access in self.all(instruction)
            if not self._is_only_moved(instruction, access)
            and (self._is_exposed(access.pointer.text) or self._is_in_private_array(instruction, access))
        ]

    def _is_in_private_array(self, instruction: Instruction, access: Access) -> bool:
        is_our_zeroing = instruction.callee.startswith("@llvm.memset.") and not instruction.span
        return not is_our_zeroing and ir.root(access.pointer.text, self._definitions) in self.private_arrays

    def _is_only_moved(self, instruction: Instruction, access: Access) -> bool:
        """Whether it reads a private array whole, or for a shuffle, in which only one lane's value need be set."""
        if access.flags & AccessFlag.KINDS or not local_variable(access.pointer.text, self._definitions):
            return False
        users = self.users.get(instruction.name, ()) if instruction.name else ()
        is_shuffled = any("shfl" in user.callee for user in users)
        return is_shuffled or (access.pointer.text in self.private_arrays and bool(access.flags & AccessFlag.COMPOSITE))

    def _is_exposed(self, pointer: str) -> bool:
        origin = ir.root(pointer, self._definitions)
        return origin in self._variables if origin[0] == "@" else not local_variable(pointer, self._definitions)

    def all(self, instruction: Instruction) -> Iterator[Access]:
        aligned = [
            (min(n, _WIDEST_ALIGNMENT).bit_length() - 1) << ALIGNMENT_SHIFT for n in instruction.claimed_alignments
        ] + [
            0,
            0,
        ]
        if instruction.callee.startswith(("@llvm.memcpy.", "@llvm.memmove.", "@llvm.memset.")):
            _, to, source, length, volatile = instruction.args
            flags = AccessFlag.COMPOSITE | (AccessFlag.VOLATILE if volatile.text == "true" else 0)
            if source.type == "ptr":
                yield Access(source, length, flags | aligned[1], self._span(source, instruction))
            copied = source if source.type == "ptr" else None
            yield Access(to, length, flags | AccessFlag.WRITE | aligned[0], self._span(to, instruction), source=copied)
        elif (
            (pointer := ir.address(instruction))
            and instruction not in self._hidden
            and not self._sets_bit_field(instruction)
        ):
            type = (
                instruction.type
                if instruction.op == "load"
                else instruction.args[0 if instruction.op == "store" else 1].type
            )
            stored = instruction.args[0] if instruction.op == "store" else None
            whole = Access(
                pointer,
                ir.i64(self._layout.accessed(type)),
                _flags(instruction, type),
                self._span(pointer, instruction),
                stored,
            )
            if instruction in self._updates:
                whole = whole._replace(flags=whole.flags | AccessFlag.UPDATE)
            parts = self._components(instruction) if re.match(r"<\d", type) else None
            if parts is None:
                yield whole._replace(flags=whole.flags | aligned[0])
            for start, count in _runs(parts or ()):
                size = self._layout.size(type[type.index("x") + 2 : -1])
                yield whole._replace(
                    length=ir.i64(count * size), offset=start * size, flags=whole.flags | aligned[0] * (not start)
                )

    def _sets_bit_field(self, load: Instruction) -> bool:
        """Whether it only fetches the neighbouring bits, which need not have values, to store them back."""
        instruction = load
        for op in ("and", "or", "store") if load.op == "load" else ():
            users = self.users.get(instruction.name, [])
            if len(users) != 1 or users[0].op != op:
                return False
            instruction = users[0]
        return instruction is not load and instruction.args[1] == load.args[0]

    def _span(self, pointer: Value, instruction: Instruction) -> Span | None:
        return expression(pointer.text, instruction.span, self._definitions)

    def _components(self, instruction: Instruction) -> list[int] | None:
        """clang loads a whole vector to read `v[i].x`, and to set it stores the whole back. None if all is meant."""
        if instruction.op == "store":
            change = self._definitions.get(instruction.args[0].text)
            load = self._definitions.get(change.args[0].text) if change and change.args else None
            return self._replaced(load, instruction) if load and load.op == "load" else None
        users = self.users[instruction.name]
        if len(users) != 1 or users[0].args[0].text != instruction.name:
            return None
        [user], results = users, self.users.get(users[0].name, ())
        if any(later.op == "store" and self._replaced(instruction, later) is not None for later in results):
            return []
        if user.op == "extractelement" and user.args[1].text.isdigit():
            return [int(user.args[1].text)]
        return [index for index in shuffle_mask(user) if index is not None] if user.op == "shufflevector" else None

    def _replaced(self, load: Instruction, store: Instruction) -> list[int] | None:
        change = self._definitions.get(store.args[0].text)
        if change is None or load.args[0] != store.args[1] or len(self.users[load.name]) != 1:
            return None
        if change.op == "insertelement" and change.args[2].text.isdigit():
            return [int(change.args[2].text)]
        if change.op == "shufflevector":
            return [place for place, index in enumerate(shuffle_mask(change)) if index != place]
        return None


def _flags(instruction: Instruction, type: str) -> int:
    flags: int = {"load": AccessFlag.USED, "store": AccessFlag.WRITE}.get(
        instruction.op, AccessFlag.UPDATE | AccessFlag.ATOMIC
    )
    for word, flag in (("volatile", AccessFlag.VOLATILE), ("atomic", AccessFlag.ATOMIC), ("xchg", AccessFlag.EXCHANGE)):
        flags |= flag if word in instruction.flags else 0
    flags |= AccessFlag.COMPOSITE if type[0] in "<[{%" else 0
    return flags


def shuffle_mask(shuffle: Instruction) -> list[int | None]:
    type, text = shuffle.args[2]
    if text == "zeroinitializer" or text.startswith("splat"):
        return [int(text.split()[-1][:-1]) if text[0] == "s" else 0] * (sequence(type) or (1,))[0]
    return [int(word) if word.isdigit() else None for word in re.findall(r"i32 (\w+)", text)]


def _runs(numbers: Collection[int]) -> Iterator[tuple[int, int]]:
    """The start and the length of each stretch of consecutive numbers."""
    for _, group in itertools.groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in group]
        yield run[0], len(run)


def expression(pointer: str, access: Span | None, definitions: dict[str, Instruction]) -> Span | None:
    """Where `a[i].x` starts. A store's own place is its `=`, and a member's is after the dot."""
    spans = []
    while (step := definitions.get(pointer)) and step.op in ("getelementptr", "bitcast", "load"):
        spans.append(step.span)
        pointer = "" if step.op == "load" else step.args[0].text
    first = next(filter(None, spans), access)
    on_line = [span for span in spans if span and first and (span.file, span.line) == (first.file, first.line)]
    return min(on_line, key=lambda span: span.column, default=first) if access else None
