"""What a GPU's back end would make of an optimised function: which instructions are left, and what is in registers."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from nbgpu.engine import ir
from nbgpu.engine.analysis import instruction_costs
from nbgpu.engine.analysis.linear_addresses import LinearAddresses
from nbgpu.engine.ir import Function, Instruction
from nbgpu.engine.ir.layout import Layout, scalar

_NOTHING: frozenset[str] = frozenset()


class MachineCode:
    def __init__(self, function: Function, layout: Layout, addresses: LinearAddresses) -> None:
        self._function, self._layout, self._addresses = function, layout, addresses
        self._definitions = function.definitions()
        self._users: dict[str, list[Instruction]] = defaultdict(list)
        for instruction in function:
            for _, text in instruction.args:
                self._users[text].append(instruction)
        self.folded: set[Instruction] = set()
        """Those that become part of another, as a constant offset or a product that is added does."""
        self._held: dict[str, frozenset[str]] = {}
        """For each value that has no register of its own, the values that do and that it is made of."""
        self._fold(self._only_addresses())

    def _only_addresses(self) -> set[str]:
        """The sums that lead to nothing but the addresses of accesses."""
        found: set[str] = set()
        for instruction in reversed(list(self._function)):
            if (name := instruction.name) in self._addresses.sums and all(
                user.name in found or ir.address(user) == instruction.value for user in self._users[name]
            ):
                found.add(name)
        return found

    def _fold(self, only_addresses: Collection[str]) -> None:
        for instruction in self._function:
            holders = _NOTHING.union(*(self._holders(text) for _, text in instruction.args))
            if self._is_part_of_its_users(instruction, instruction.name in only_addresses, bool(holders)):
                self.folded.add(instruction)
                self._held[instruction.name] = holders

    def _holders(self, name: str) -> frozenset[str]:
        return self._held.get(name, frozenset({name})) if name in self._definitions else _NOTHING

    def _is_part_of_its_users(self, instruction: Instruction, is_address: bool, has_registers: bool) -> bool:
        op, args, users = instruction.op, instruction.args, self._users[instruction.name]
        if op == "load":
            address, space = self._addresses.of(args[0]), self._addresses.space(args[0])
            return space == "constant" and len(address.terms) == 1 and not has_registers
        if op in instruction_costs.MOVES:
            return op != "phi" and bool(instruction.name)
        if is_address and sum(bool(self._addresses.of(argument).terms) for argument in args) <= 1:
            return op not in ("mul", "shl") or len(users) == 1
        if op == "call" and all(text[0] != "%" for _, text in args) and scalar(instruction.type) in ("float", "double"):
            return True  # A function of constants.
        if op == "fmul":
            return "contract" in instruction.flags and all(self._takes_product(user, instruction) for user in users)
        return op in ("mul", "shl") and len(users) == 1 and users[0].op in ("add", "or", "getelementptr")

    def _takes_product(self, user: Instruction, product: Instruction) -> bool:
        """A sum of two products takes in only the first."""
        factors = (self._definitions.get(text) for _, text in user.args)
        first = next((factor for factor in factors if factor and factor.op == "fmul"), None)
        return user.op in ("fadd", "fsub") and first is product

    def live_words(self, pieces: Sequence[Sequence[Instruction]]) -> list[int]:
        """The most 32-bit registers that each of the function's pieces has in use, in the better of two orders."""
        words = {name: self._words(instruction) for name, instruction in self._definitions.items()}
        at_ends, peaks = self._live_at_ends(words), []
        live: set[str] = set()
        for body in reversed(pieces):
            after = at_ends.get(body[-1], live)
            other = self._walk_back(self._by_address(body), set(after), words)
            peaks.append(min(other, self._walk_back(body, live := set(after), words)))
        return peaks[::-1]

    def _live_at_ends(self, words: Mapping[str, int]) -> dict[Instruction, set[str]]:
        """By each block's last instruction."""
        at_start: dict[str, set[str]] = defaultdict(set)
        for_phis: dict[str, set[str]] = defaultdict(set)
        for phi in (instruction for instruction in self._function if instruction.op == "phi"):
            for (_, text), label in zip(phi.args, phi.labels, strict=True):
                for_phis[label] |= self._holders(text)
        at_ends: dict[Instruction, set[str]] = {}
        has_changed = True
        while has_changed:
            has_changed = False
            for block in reversed(self._function.blocks):
                last = block.instructions[-1]
                live = for_phis[block.label].union(*(at_start[label] for label in last.labels))
                if live != at_ends.get(last):
                    at_ends[last], at_start[block.label], has_changed = set(live), live, True
                    self._walk_back(block.instructions, live, words)
        return at_ends

    def _by_address(self, body: Sequence[Instruction]) -> list[Instruction]:
        """Loads go through memory in order, each as late as it can, and all else comes as soon as it can."""
        places = {instruction: place for place, instruction in enumerate(body)}
        missing = Counter(
            user for item in body for user in self._users[item.name] if user in places and user.op != "phi"
        )

        def key(instruction: Instruction) -> tuple[bool, int, int]:
            is_load = instruction.op == "load" and instruction not in self.folded
            return is_load, is_load and self._addresses.of(instruction.args[0]).constant, places[instruction]

        order, ready = [], sorted(key(instruction) for instruction in body if not missing[instruction])
        while ready:
            order.append(instruction := body[heapq.heappop(ready)[-1]])
            for user in (user for user in self._users[instruction.name] if user in missing):
                missing[user] -= 1
                if not missing[user]:
                    heapq.heappush(ready, key(user))
        return order

    def _walk_back(self, body: Sequence[Instruction], live: set[str], words: Mapping[str, int]) -> int:
        """Leaves in `live` what is so at the start, and gives the most words on the way."""
        peak = total = sum(words[name] for name in live)
        for instruction in reversed(body):
            if instruction.name in live:
                live.remove(instruction.name)
                total -= words[instruction.name]
            if instruction.op != "phi" and instruction not in self.folded:
                for name in _NOTHING.union(*(self._holders(text) for _, text in instruction.args)) - live:
                    live.add(name)
                    total += words[name]
            peak = max(peak, total)
        return peak

    def _words(self, instruction: Instruction) -> int:
        """LLVM widens counters that a GPU's compiler leaves at 32 bits, and an address in shared memory has no more."""
        type = instruction.type
        if type == "ptr":
            return 1 + (self._addresses.space(instruction.value) == "global")
        is_index = type == "i64" and instruction.op != "load"
        return 0 if scalar(type) == "i1" else 1 if is_index else -(-self._layout.size(type) // 4)
