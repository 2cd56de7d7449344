"""Cuts optimised code into pieces, says what each costs, and has it report to the meter in native/observers/."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from nbgpu.diagnostics import Span
from nbgpu.engine import costs, ir, primitives
from nbgpu.engine.abi import COMBINES, NUMBER_SHIFT, AccessFlag, NoteKind
from nbgpu.engine.analysis import control_flow, instruction_costs, joined_accesses
from nbgpu.engine.analysis.accesses import Access
from nbgpu.engine.analysis.call_graph import CallGraph
from nbgpu.engine.analysis.joined_accesses import Joined
from nbgpu.engine.analysis.linear_addresses import LinearAddresses
from nbgpu.engine.analysis.machine_code import MachineCode
from nbgpu.engine.analysis.value_uses import ValueUses
from nbgpu.engine.costs import Chain, Code, Piece, Pipe, Space, Work
from nbgpu.engine.ir import Function, Instruction, Module
from nbgpu.engine.ir.layout import Layout, sequence
from nbgpu.engine.passes import common_addresses, gpu_optimiser
from nbgpu.engine.passes.hooks import Hooks, add_steps
from nbgpu.frontends.ctype import Signature, Symbol
from nbgpu.frontends.options import Maker
from nbgpu.frontends.unit import Unit

_USUAL_CYCLES = Chain(arithmetic=4, doubles=10, near=30, far=400)
"""Only to tell which of two chains is the longer."""
_QUICK: tuple[Pipe, ...] = ("float", "integer", "special", "other")
_NOT_ON_A_GPU = primitives.INDEX, primitives.TELL
_COMBINED = ("add", "sub", "and", "or", "xor", "min", "max", "umin", "umax")
"""When all lanes name one address, compilers make one atomic of these."""


def plan(
    unit: Unit, module: Module, kernels: Sequence[Signature], symbols: Sequence[Symbol], maker: Maker
) -> tuple[Hooks, Code]:
    """Changes the module to the optimised one."""
    hooks = Hooks()
    hooks.spins = ValueUses(module, CallGraph(module, ())).spins
    for block in (block for function in module.functions.values() for block in function.blocks):
        block.instructions[:] = [each for each in block.instructions if each.callee not in _NOT_ON_A_GPU]
    optimised, narrow = gpu_optimiser.optimise(module, kernels, symbols, maker)
    meter = _Meter(module, Layout(module.types), maker, unit.options.fast_math, hooks)
    return hooks, meter.plan(kernels, optimised, narrow)


class _Meter:
    def __init__(self, module: Module, layout: Layout, maker: Maker, is_fast: bool, hooks: Hooks) -> None:
        self._module, self._layout, self._maker, self._is_fast, self._hooks = module, layout, maker, is_fast, hooks
        self._code = Code([], [], {}, {})

    def plan(self, kernels: Sequence[Signature], optimised: Collection[str], narrow: Collection[Instruction]) -> Code:
        calls, code = CallGraph(self._module, optimised), self._code
        pieces: dict[str, range] = {}
        for name in optimised:
            start = len(code.pieces)
            self._function(self._module.functions[name], next((k for k in kernels if k.symbol == name), None), narrow)
            pieces[name] = range(start, len(code.pieces))
        for kernel in kernels:
            functions = [function for function in calls.reachable(kernel.symbol) if function.name in pieces]
            variables = (item.element_type for function in functions for item in function if item.op == "alloca")
            code.kernels[kernel.symbol] = [number for function in functions for number in pieces[function.name]]
            code.own_bytes[kernel.symbol] = sum(map(self._layout.size, variables))
        return code

    def _function(self, function: Function, kernel: Signature | None, narrow: Collection[Instruction]) -> None:
        control_flow.lay_out(function)
        spaces = self._spaces(function, kernel)
        common_addresses.share(function, LinearAddresses(function, self._layout, spaces))
        addresses = LinearAddresses(function, self._layout, spaces)
        machine = MachineCode(function, self._layout, addresses)
        used = {text for instruction in function for _, text in instruction.args}
        apart = {function.parameters[place].text for place in (kernel.restricted if kernel else ())}
        span, steps = function.span, set()
        bodies = [body for block in function.blocks for body in self._cut(block.instructions)]
        for body, live_words in zip(bodies, machine.live_words(bodies), strict=True):
            for instruction in body:  # What was moved out of a loop has lost its line.
                instruction.span = span = instruction.span or span
            left = [instruction for instruction in body if instruction not in machine.folded]
            singles = [each for item in left for each in joined_accesses.accesses(item, addresses, self._layout)]
            accessing = {access.instruction for access in singles}
            work = {
                item: instruction_costs.cost(item, item in narrow, self._is_fast)
                for item in left
                if item not in accessing
            }
            chain, place = _longest_chain(body, work, singles, addresses, apart, used)
            first = len(self._code.accesses)
            by_line = self._by_line(work, joined_accesses.join(singles, addresses, self._maker))
            size = round(sum(count for line in by_line.values() for count in line.values()))
            start = next(instruction for instruction in body if instruction.op != "phi")
            notes = self._hooks.before[start].instructions
            self._hooks.note(start, NoteKind.PIECE, len(self._code.pieces) + (max(size, 1) << 32))
            notes.insert(0, notes.pop())
            steps.add(start)
            is_barrier = body[-1].callee in primitives.BARRIERS
            accesses = range(first, len(self._code.accesses))
            self._code.pieces.append(Piece(by_line, accesses, chain, _line(place), is_barrier, live_words))
        add_steps(function, steps)

    def _spaces(self, function: Function, kernel: Signature | None) -> dict[str, Space]:
        spaces: dict[str, Space] = {}
        for name, variable in self._module.globals.items():
            is_constant = variable.constant_memory or variable.initializer not in (None, "zeroinitializer")
            spaces[name] = "shared" if variable.shared else "constant" if is_constant else "global"
        spaces |= dict.fromkeys(primitives.REGISTERS, "register")
        # A block's and a grid's sizes are in constant memory, as the arguments are.
        spaces |= {name: "constant" for name in primitives.REGISTERS if not name.endswith(("index", "lane", "carry"))}
        for value, parameter in zip(function.parameters, kernel.parameters if kernel else (), strict=False):
            if parameter.type.kind != "pointer" or parameter.type.space in ("constant", "local"):
                spaces[value.text] = "shared" if parameter.type.space == "local" else "constant"
        return spaces

    def _cut(self, body: list[Instruction]) -> Iterator[list[Instruction]]:
        ends = [place + 1 for place, instruction in enumerate(body) if instruction.callee in primitives.BARRIERS]
        return (body[start:end] for start, end in zip([0, *ends], [*ends, len(body)], strict=True))

    def _by_line(self, work: Mapping[Instruction, Work], accesses: Iterator[Joined]) -> dict[Span | None, Work]:
        lines: dict[Span | None, Counter[Pipe]] = defaultdict(Counter)
        for instruction, own in work.items():
            lines[_line(instruction.span)].update(own)
        for access in accesses:
            line = _line(access.instruction.span)
            lines[line]["own memory" if access.space == "own" else "other"] += access.instructions
            if access.space not in ("own", "register"):
                self._observe(access, line)
        return {line: dict(own) for line, own in lines.items() if own}

    def _observe(self, access: Joined, line: Span | None) -> None:
        instruction = access.instruction
        combines = instruction.op == "atomicrmw" and instruction.flags.split()[-1] in _COMBINED
        flags = access.kind | COMBINES * combines | len(self._code.accesses) << NUMBER_SHIFT
        length = ir.i64(access.length) if access.length else instruction.args[3]
        self._hooks.observe(instruction, Access(access.pointer, length, flags, instruction.span))
        self._code.accesses.append(costs.Access(line, access.kind, access.length, access.instructions))


def _line(span: Span | None) -> Span | None:
    return span and dataclasses.replace(span, column=1, length=1)


def _cycles(link: tuple[Chain, Span | None]) -> int:
    return sum(map(int.__mul__, link[0], _USUAL_CYCLES))


def _longest_chain(
    body: Sequence[Instruction],
    work: Mapping[Instruction, Work],
    accesses: Sequence[Joined],
    addresses: LinearAddresses,
    apart: Collection[str],
    used: Collection[str],
) -> tuple[Chain, Span | None]:
    """A load also waits for the latest store that may be to its address. `apart` are the `restrict` parameters."""
    longest = start = Chain(), body[0].span
    ready: dict[str, tuple[Chain, Span | None]] = {}
    stores: dict[Space, tuple[Joined, tuple[Chain, Span | None]]] = {}
    of_instruction: dict[Instruction, list[Joined]] = defaultdict(list)
    for access in accesses:
        of_instruction[access.instruction].append(access)

    def may_meet(store: Joined, load: Joined) -> bool:
        if store.address.terms == load.address.terms:
            return store.address == load.address
        first, second = addresses.origins(store.pointer), addresses.origins(load.pointer)
        are_known = all(name in apart or name[0] == "@" for name in first) or all(name in apart for name in second)
        return bool(first & second) or not are_known

    for instruction in body:
        before = [ready[text] for _, text in instruction.args if text in ready and instruction.op != "phi"]
        own, loads = work.get(instruction, {}), []
        for access in of_instruction.get(instruction, ()):
            if access.kind == AccessFlag.READ or (access.kind == AccessFlag.UPDATE and instruction.name in used):
                loads.append(access.space)
                store = stores.get(access.space)
                before += [store[1]] if store and may_meet(store[0], access) else []
        chain, place = max(before, key=_cycles, default=start)
        elements = (sequence(instruction.type) or (1,))[0]  # Those of a vector do not wait for each other.
        chain = Chain(
            chain.arithmetic + round(sum(own.get(pipe, 0) for pipe in _QUICK) / elements),
            chain.doubles + round(own.get("double", 0) / elements),
            chain.near + any(space != "global" for space in loads) + ("shuffle" in own or "tensor" in own),
            chain.far + ("global" in loads),
        )
        ready[instruction.name] = link = chain, instruction.span if "global" in loads or not chain.far else place
        for access in of_instruction.get(instruction, ()):
            stores |= {access.space: (access, link)} if access.kind == AccessFlag.WRITE else {}
        longest = max(longest, link, key=_cycles)
    return longest
