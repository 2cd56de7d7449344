"""The pattern of a warp's addresses, which decides how memory is reached."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from nbgpu.engine import abi, ir
from nbgpu.engine.abi import AddressForm
from nbgpu.engine.ir import Builder, Instruction, Value
from nbgpu.engine.lower.lanes.flow import FlowGraph
from nbgpu.engine.lower.lanes.ranges import Ranges, Sum
from nbgpu.engine.lower.lanes.scalarize import width
from nbgpu.engine.lower.lanes.uniformity import Uniformity

ROWS, INDEXED, SCATTERED = map(int, (AddressForm.ROWS, AddressForm.INDEXED, AddressForm.SCATTERED))
ARGUMENTS, SYMBOLS = str(abi.Block.arguments.offset), str(abi.Block.symbols.offset)


class Address(NamedTuple):
    """`fixed` plus `scale` times a 32-bit `subscript`. The `step` of that holds only while it does not wrap."""

    form: int
    whole: Sum
    fixed: Sum
    stride: int = 0
    by_row: bool = False
    subscript: Value | None = None
    scale: int = 0
    signed: bool = False
    step: int = 0
    offsets: tuple[int, ...] = ()
    """With no one pitch, the bytes from a row's first lane to each."""
    reach: tuple[int, int] = (0, 0)
    """And the least and the most that the subscript is ahead of that lane's."""
    running: tuple[str, str] | None = None
    """If only the running lanes are to be checked: the first and the last of them."""

    def lane_offsets(self, row: int) -> tuple[int, ...]:
        return self.offsets or tuple(lane * self.pitch for lane in range(row))

    @property
    def pitch(self) -> int:
        """The bytes from one lane to the next."""
        return self.stride + self.scale * self.step

    @property
    def uniform(self) -> bool:
        return self.form == ROWS and not (self.stride or self.subscript or self.by_row or self.offsets)


def accessed(instruction: Instruction) -> int:
    """The bytes that a load or a store moves for each lane."""
    return width(instruction.type if instruction.op == "load" else instruction.args[1].type) // 8


def classify(whole: Sum, graph: FlowGraph, uniformity: Uniformity) -> Address:
    terms = {value: count for value, count in whole.terms.items() if not uniformity[value].varying}
    stride = sum(count * (uniformity[value].stride or 0) for value, count in terms.items())
    address = Address(ROWS, whole, Sum(terms, whole.constant), stride, any(uniformity[value].by_row for value in terms))
    others = [value for value in whole.terms if value not in terms]
    if others:
        source = graph.definitions[others[0].text]
        if others[1:] or source.op not in ("sext", "zext") or source.args[0].type not in ("i8", "i16", "i32"):
            return address._replace(form=SCATTERED)
        index, scale, shape = source.args[0], whole.terms[others[0]], uniformity[source.args[0]]
        address = address._replace(subscript=index, scale=scale, signed=source.op == "sext")
        if shape.stride is None or index.type != "i32" or abs(shape.stride) >= 1 << 20:
            return address._replace(form=SCATTERED if stride or address.by_row or not 0 < scale < 1 << 31 else INDEXED)
        address = address._replace(step=shape.stride, by_row=address.by_row or shape.by_row)
    return address if abs(address.pitch) < 1 << 32 else address._replace(form=SCATTERED)


def origin(whole: Sum, graph: FlowGraph, op: str) -> Value | None:
    """The term that is a shared variable, a private one or the table of arguments, as `op` says."""
    for value, count in whole.terms.items():
        if count == 1 and (instruction := graph.definitions.get(value.text)) and instruction.op == op:
            return value
    return None


def in_table(term: Value, graph: FlowGraph, ranges: Ranges) -> tuple[str, int] | None:
    """The table that a value is loaded from, and the offset in it."""
    source = graph.definitions.get(term.text)
    place = ranges.sum(source.args[0]) if source and source.op == "load" else Sum({})
    table = origin(place, graph, "table") if len(place.terms) == 1 else None
    return (graph.definitions[table.text].args[0].text, place.constant) if table else None


def root(whole: Sum, graph: FlowGraph, ranges: Ranges, pointers: Collection[int]) -> int | str | None:
    """The array that an address is in: an argument by its offset, or a variable by a name."""
    if shared := origin(whole, graph, "shared"):
        return graph.definitions[shared.text].args[0].text
    if private := origin(whole, graph, "private"):
        return private.text
    places = filter(None, (in_table(term, graph, ranges) for term, count in whole.terms.items() if count == 1))
    offsets = [offset for table, offset in places if table == ARGUMENTS and offset in pointers]
    return offsets[0] if len(offsets) == 1 else None


def interleave(graph: FlowGraph, ranges: Ranges, lanes: int) -> bool:
    """Lays the lanes' copies of an array out element by element, so that `a[k]` is one vector.

    That takes an array whose address goes nowhere, and which is only accessed in items of one size.
    """
    sizes: dict[Value, set[int]] = {instruction.value: set() for _, instruction in graph if instruction.op == "private"}

    def arrays(value: Value) -> list[Value]:
        return [term for term in ranges.sum(value).terms if term in sizes]

    escaping = [value for node in graph.nodes for edge in node.targets for value in edge.writes.values()]
    for _, instruction in graph if sizes else ():
        if instruction.op in ("load", "store") and (
            array := origin(whole := ranges.sum(instruction.args[0]), graph, "private")
        ):
            size = accessed(instruction)
            steps = [whole.constant, *(count for value, count in whole.terms.items() if value != array)]
            sizes[array].add(0 if any(step % size for step in steps) or arrays(instruction.args[0])[1:] else size)
            escaping += instruction.args[1:]
        elif instruction.op != "add" or not arrays(instruction.value):
            escaping += instruction.args
    for array in (array for value in escaping for array in arrays(value)):
        sizes[array].add(0)
    chosen = {array: size for array, found in sizes.items() if len(found) == 1 and (size := min(found))}
    for node in graph.nodes if chosen else ():
        builder = Builder()
        for instruction in node.body:
            if (
                instruction.op in ("load", "store")
                and (array := origin(ranges.sum(instruction.args[0]), graph, "private")) in chosen
            ):
                assert array
                offset = builder.add("mul", "i64", builder.add("sub", "i64", instruction.args[0], array), ir.i64(lanes))
                instruction.args[0] = builder.add("add", "i64", array, offset)
            elif instruction.value in chosen:
                size = chosen[instruction.value]
                instruction.args = [
                    ir.i64(size),
                    instruction.args[1],
                    ir.i64(-(-int(instruction.args[0].text) // size)),
                ]
            builder.keep(instruction)
        graph.rewrite(node, builder.instructions)
    return bool(chosen)
