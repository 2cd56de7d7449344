"""The atomic that does what a plain update meant to."""

from __future__ import annotations

from typing import NamedTuple

from nbgpu.remedies import edits
from nbgpu.remedies.case import Case, Edit
from nbgpu.remedies.model import arithmetic
from nbgpu.remedies.model.trace import Access, Memory
from nbgpu.remedies.model.tree import Node

_OPERATIONS = {"+": "add", "-": "add", "|": "or", "&": "and", "^": "xor"}
_EXTREMES = {name: name.strip("f") for name in ("min", "max", "fmin", "fmax", "fminf", "fmaxf")}


class Update(NamedTuple):
    node: Node
    """All that the atomic takes the place of."""
    operation: str
    value: str


def update_of(case: Case, write: Access) -> Update | None:
    """`a[i] += v` in any of its spellings, and the ways to keep the largest or the smallest."""
    quote, path = case.code.quote, write.frames[-1].path
    node = next(
        (each for each in write.statement.walk() if each.kind == "assign" and each.parts[0] is write.node), None
    )
    if node is None or not node.is_written:
        return None
    element, source, operator = quote(write.node), node.parts[1], node.text[0]
    if operator != "=":
        value = quote(source) if source.is_written else source.text
        return Update(node, _OPERATIONS.get(operator, ""), f"-{edits.operand(value)}" if operator == "-" else value)
    variables = write.frames[-1].variables

    def is_itself(part: Node) -> bool:
        """The element, or a variable that it was just read into."""
        defined = variables[part.text].definition if part.kind == "name" and part.text in variables else None
        return element in (quote(part), defined and quote(defined))

    others = [part for part in (source.operands("+") if source.text == "+" else source.parts) if not is_itself(part)]
    has_itself = any(map(is_itself, source.walk()))
    if has_itself and source.is_a("binary", "+") and len(others) == len(source.operands("+")) - 1:
        return Update(node, "add", " + ".join(map(quote, others)))
    if (
        has_itself
        and len(others) == 1
        and len(source.parts) == 2
        and (source.text != "-" or others[0] is source.parts[1])
    ):
        value = f"-{edits.operand(quote(others[0]))}" if source.text == "-" else quote(others[0])
        return Update(node, _OPERATIONS.get(source.text) or _EXTREMES.get(source.text, ""), value)
    if len(path) > 2 and path[-3].kind == "if" and len(path[-2].parts) == 1:
        for test in path[-3].parts[0].operands("&&"):
            sides = list(map(quote, test.parts))
            if test.is_a("binary", "<", "<=", ">", ">=") and sorted(sides) == sorted([element, quote(source)]):
                is_larger = (test.text[0] == ">") == (sides[1] == element)
                return Update(path[-3], "max" if is_larger else "min", quote(source))
    earlier = case.loads(each for name in source.names() & variables.keys() for each in variables[name].sources)
    return Update(node, "", "") if has_itself or any(quote(read.node) == element for read in earlier) else None


def advise(case: Case, memory: Memory) -> str:
    """For all plain updates of one array."""
    writes = {write.node: write for write in case.trace.of(memory, "write")}.values()
    updates = [(write, update) for write in writes if (update := update_of(case, write))]
    if not updates:
        return ""
    fact, found = "the threads overwrite each other's updates", []
    for write, update in updates:
        if not update.operation:
            return (
                f"{fact}; read and write in one step, "
                f"with an atomic such as `{case.dialect.some_atomic}`, or use a reduction"
            )
        if not (call := _call(case, write, update.operation, update.value)):
            lacks = f"there is no atomic for this on `{memory.type}`"
            return f"{fact}, and {lacks}; let each thread write its own element, and combine them in a reduction"
        found.append(_edit(case, write, update, call))
    return f"{fact}; {edits.together(found).words}"


def instead_of_store(case: Case, write: Access, operation: str) -> Edit | None:
    node = write.statement.parts[0]
    call = (
        node.is_a("assign", "=") and node.is_written and _call(case, write, operation, case.code.quote(node.parts[1]))
    )
    return edits.change(case, {node: call}) if call else None


def _call(case: Case, write: Access, operation: str, value: str) -> str:
    dtype, node = arithmetic.dtype_of(write.memory.type.split()), write.node
    is_real = dtype is not None and dtype.kind == "f"
    is_odd = dtype is not None and dtype.itemsize < 4
    if not operation or is_odd or (is_real and operation not in case.dialect.real_atomics):
        return ""
    array, *subscripts = map(case.code.quote, node.parts or [node])
    index = f"({', '.join(subscripts)})" if len(subscripts) > 1 else "".join(subscripts)
    names = {
        "operation": operation + "_" * (case.code.is_python and operation in ("and", "or")),
        "Operation": operation.title(),
    }
    text = case.dialect.atomic_form.format(
        element=case.code.quote(node), array=array, index=index, value=value, **names
    )
    return text.replace("(&*", "(", 1).replace("atomic_exch(", "atomic_xchg(")


def _edit(case: Case, write: Access, update: Update, call: str) -> Edit:
    quote, node = case.code.quote, update.node
    if node.kind == "if":
        rest = [quote(test) for test in node.parts[0].operands("&&") if quote(write.node) not in map(quote, test.parts)]
        guard = f"{case.dialect.guard_form.format(case.dialect.conjunction.join(rest))} " if rest else ""
        return Edit(f"replace {edits.title(case, node)} with `{guard}{call}{case.dialect.end}`")
    block = write.frames[-1].path[-2]
    reads = {
        each.node: each
        for each in case.trace.of(write.memory, "read")
        if block.holds(each.node) and each.node.end <= write.statement.start and quote(each.node) == quote(write.node)
    }
    for read in reads.values() if len(reads) == 1 and node is write.statement.parts[0] else ():
        name = next(
            (each.text for each in read.statement.parts if read.node in each.parts and each.kind == "declare"), ""
        )
        name = name or (
            read.statement.parts[0].parts[0].text if case.code.is_python and read.statement.kind == "do" else ""
        )
        uses = sum(each.is_a("name", name) for each in block.walk()) - case.code.is_python
        if name in node.names() and uses == 1:  # It was read only to be added to.
            return edits.together([edits.change(case, {node: call}), edits.delete(case, read.statement)])
        if update.operation == "add" and read.statement.kind in ("do", "sequence"):  # The old value is a ticket.
            ticket = edits.change_inside(case, read.statement, {read.node: call})
            return edits.together([ticket, edits.delete(case, write.statement)])
    is_new_value_used = node is not write.statement.parts[0] and not node.text.endswith("after")
    return edits.change(case, {node: f"({call} + {update.value})" if is_new_value_used else call})
