"""Checks that a module is well formed, so that a faulty pass is named before LLVM or a kernel trips over its work."""

from __future__ import annotations

from collections import defaultdict

from nbgpu.engine.ir import graphs, printer
from nbgpu.engine.ir.model import BINARY, Block, Function, Instruction, Module, Value
from nbgpu.toolchain.passes import VerificationError

_TERMINATORS = ("br", "switch", "ret", "unreachable")


def verify(module: Module) -> None:
    """Raises VerificationError."""
    for function in module.functions.values():
        _FunctionVerifier(function, module).run()


class _FunctionVerifier:
    def __init__(self, function: Function, module: Module) -> None:
        self._function, self._module = function, module
        self._blocks = {block.label: block for block in function.blocks}
        self._predecessors: dict[Block, list[Block]] = defaultdict(list)
        self._dominators: dict[Block, Block] = {}
        self._definitions: dict[str, tuple[str, Block, int]] = {}
        """The type of each value, its block and its place there."""

    def run(self) -> None:
        function = self._function
        self._require(len(self._blocks) == len(function.blocks) > 0, "two blocks have one label, or there is none")
        for parameter in function.parameters:
            self._define(parameter, function.blocks[0], -1)
        for block in function.blocks:
            self._read_block(block)
        order = graphs.reverse_postorder(function.blocks[0], self._successors)
        self._dominators = graphs.immediate_dominators(order, self._predecessors.__getitem__)
        for block in order:
            for place, instruction in enumerate(block.instructions):
                self._check_operands(instruction, block, place)
                self._check_types(instruction)

    def _require(self, holds: object, problem: str, instruction: Instruction | None = None) -> None:
        if not holds:
            shown = f":\n{printer.instruction_text(instruction)}" if instruction else ""
            raise VerificationError(f"in {self._function.name}, {problem}{shown}")

    def _successors(self, block: Block) -> list[Block]:
        return [self._blocks[label] for label in block.instructions[-1].labels]

    def _define(self, value: Value, block: Block, place: int) -> None:
        self._require(value.text not in self._definitions, f"{value.text} is defined twice")
        self._definitions[value.text] = value.type, block, place

    def _read_block(self, block: Block) -> None:
        ops = [instruction.op for instruction in block.instructions]
        ends = [place for place, op in enumerate(ops) if op in _TERMINATORS]
        self._require(ends == [len(ops) - 1], f"{block.label} does not have one terminator, at its end")
        self._require("phi" not in ops[ops.count("phi") :], f"{block.label} has a phi after another instruction")
        for place, instruction in enumerate(block.instructions):
            self._require(self._blocks.keys() >= set(instruction.labels), "a label is unknown", instruction)
            if instruction.name:  # The printer moves the entry's allocas to its start.
                self._define(instruction.value, block, -1 if instruction.op == "alloca" else place)
        for successor in self._successors(block):
            self._predecessors[successor].append(block)

    def _check_operands(self, instruction: Instruction, block: Block, place: int) -> None:
        if instruction.op != "phi":
            for value in instruction.args:
                self._check_use(value, block, place, instruction)
            return
        sources = [self._blocks[label] for label in instruction.labels]
        self._require(set(sources) == set(self._predecessors[block]), "a phi does not match the branches", instruction)
        for value, source in zip(instruction.args, sources, strict=True):
            if source in self._dominators or source is self._function.blocks[0]:
                self._check_use(value, source, len(source.instructions), instruction)

    def _check_use(self, value: Value, block: Block, place: int, user: Instruction) -> None:
        if value.text[0] != "%":
            return
        self._require(value.text in self._definitions, f"{value.text} is never defined", user)
        type, home, defined_at = self._definitions[value.text]
        self._require(type == value.type, f"{value.text} is used as {value.type}, and is {type}", user)
        above: Block | None = block
        while above and above is not home:
            above = self._dominators.get(above)
        self._require(above and (home is not block or defined_at < place), f"{value.text} may be unset here", user)

    def _check_types(self, instruction: Instruction) -> None:
        types = [value.type for value in instruction.args]
        if instruction.op in BINARY:
            self._require(len(types) == 2 and types[0] == types[1], "the operands' types differ", instruction)
        elif instruction.op == "ret":
            self._require((types or ["void"]) == [self._function.type], "the result has another type", instruction)
        elif callee := self._module.functions.get(instruction.callee):
            declared = [callee.type, *(parameter.type for parameter in callee.parameters)]
            self._require([instruction.type, *types[1:]] == declared, "a call does not fit its function", instruction)
