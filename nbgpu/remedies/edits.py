"""The kinds of edit that a remedy is made of. Each gives its words and its effect together, so they cannot differ."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from nbgpu.diagnostics import Index3
from nbgpu.remedies.case import Case, Edit
from nbgpu.remedies.model.tree import Node


def listed(items: Iterable[str], joint: str = "and") -> str:
    *rest, last = dict.fromkeys(items)
    return f"{', '.join(rest)} {joint} {last}" if rest else last


def lines(case: Case, *nodes: Node) -> str:
    """Such as `lines 4 and 7`."""
    numbers, file = sorted({case.code.line(node.start) for node in nodes}), case.code.file(nodes[0].start)
    elsewhere = f" of {file}" if file and file != case.code.file(case.bodies[0].start) else ""
    return f"line{'s' * (len(numbers) > 1)} {listed(map(str, numbers))}{elsewhere}"


def together(edits: Sequence[Edit]) -> Edit:
    *rest, last = dict.fromkeys(edit.words for edit in edits)
    changes = {key: node for edit in edits for key, node in edit.changes.items()}
    launch = next((edit.launch for edit in edits if edit.launch), None)
    return Edit(f"{', '.join(rest)}, and {last}" if rest else last, changes, launch)


def change(case: Case, new: Mapping[Node, str]) -> Edit:
    """Expressions, each with the text that takes its place."""
    alike: dict[tuple[str, str], list[Node]] = {}
    for node in sorted(new, key=lambda node: node.start):
        alike.setdefault((case.code.quote(node), new[node]), []).append(node)
    words = [f"`{old}` to `{text}` at {lines(case, *nodes)}" for (old, text), nodes in alike.items()]
    changes = {node.key: case.code.parse(text, node) for node, text in new.items()}
    return Edit(f"change {together([Edit(each) for each in words]).words}", changes)


def change_inside(case: Case, whole: Node, new: Mapping[Node, str]) -> Edit:
    """Parts of a statement or an expression, which is quoted whole so that the place is plain."""
    words = f"change `{case.code.quote(whole)}` to `{rewritten(case, whole, new)}` at {lines(case, whole)}"
    return Edit(words, {node.key: case.code.parse(text, node) for node, text in new.items()})


def rewritten(case: Case, whole: Node, new: Mapping[Node, str]) -> str:
    text = case.code.text[whole.start : whole.end]
    for (start, end), part in sorted(
        {(node.start, node.end): part for node, part in new.items()}.items(), reverse=True
    ):
        text = text[: start - whole.start] + part + text[end - whole.start :]
    return " ".join(text.split())


def renamed(text: str, names: Mapping[str, str]) -> str:
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.])({pattern})(?!\w)", lambda match: names[match[0]], text)


def operand(text: str) -> str:
    """In brackets, unless it is safe without."""
    return text if re.fullmatch(r"[\w.]+(\([^()]*\)|\[[^][]*\])?", text) else f"({text})"


def put(case: Case, text: str, side: Literal["before", "after"], statement: Node, block: Node) -> Edit:
    """New statements beside one of a block's."""
    code, kept = case.code, _kept(statement)
    new = code.parse(text, statement, is_statement=True)
    changes = {statement.key: Node("sequence", parts=[new, kept] if side == "before" else [kept, new])}
    if not block.text:
        where = f"`{code.quote(statement)}` at {lines(case, statement)}"
        return Edit(f"put braces around {where}, with `{text}` {side} it inside them", changes)
    return Edit(f"put `{text}` {beside(case, side, statement)}", changes)


def beside(case: Case, side: Literal["before", "after"], statement: Node) -> str:
    code = case.code
    rest = code.before(statement) if side == "before" else re.sub(r"(//|#|/\*).*", "", code.after(statement))
    if rest.strip():
        return f"{side} `{code.quote(statement)}` at {lines(case, statement)}"
    if side == "before" or statement.kind not in ("if", "loop") or not code.is_python:
        return f"{side} line {code.line(statement.start if side == 'before' else statement.end)}"
    return f"after {title(case, statement)}, outside it"


def title(case: Case, statement: Node) -> str:
    return f"the {'loop' if statement.kind == 'loop' else '`if`'} at {lines(case, statement)}"


def guard(case: Case, condition: str, statement: Node, subject: str = "") -> Edit:
    guarded = Node("if", parts=[case.code.parse(condition, statement), Node("block", parts=[_kept(statement)])])
    subject = subject or f"`{case.code.quote(statement)}` at {lines(case, statement)}"
    return Edit(f"guard {subject} with `{case.dialect.guard_form.format(condition)}`", {statement.key: guarded})


def padded(case: Case, condition: str, read: Node, statement: Node) -> str:
    """A read that gives zero unless the condition holds."""
    text = case.dialect.choice_form.format(condition=condition, value=case.code.quote(read))
    stands_alone = any(
        read is (node.parts[0] if node.kind == "declare" else node.parts[1])
        for node in statement.walk()
        if node.kind in ("declare", "assign")
    )
    return text if stands_alone else f"({text})"


def unless_zero_matters(case: Case) -> str:
    """Zero changes no sum."""
    for node in (node for body in case.bodies for node in body.walk()):
        takes_data = any(part.kind == "index" for part in node.walk())
        is_extreme = node.is_a("binary", "<", ">", "<=", ">=") or (
            node.kind == "call" and re.search("(?i)min|max", node.text)
        )
        if takes_data and (is_extreme or node.is_a("assign", "*=")):
            return ". For a minimum, a maximum or a product, take a value that cannot change it in place of 0"
    return ""


def delete(case: Case, *statements: Node) -> Edit:
    first = statements[0]
    what = title(case, first) if first.kind == "if" else f"`{case.code.quote(first)}` at {lines(case, *statements)}"
    return Edit(f"delete {what}", {statement.key: Node("sequence") for statement in statements})


def relaunch(case: Case, grid: Index3, block: Index3) -> Edit:
    launch = case.launch
    rank = max((axis + 1 for axis in range(3) if grid[axis] * block[axis] > 1), default=1)
    if launch.is_in_program and case.dialect.has_global_sizes:
        whole = [count * size for count, size in zip(grid, block, strict=True)]
        sizes = [f"{{{', '.join(map(str, shape[:rank]))}}}" for shape in (whole, block)]
        what = f"launch it with the global size `{sizes[0]}` and the local size `{sizes[1]}`"
        return Edit(what, launch=launch._replace(grid=grid, block=block))
    prefix, form = ("dim3", "<<<{}>>>") if launch.is_in_program else ("", "[{}]")
    sizes = [f"{prefix}{shape[:rank]}" if rank > 1 else str(shape[0]) for shape in (grid, block)]
    sizes += ["..."] * bool(launch.shared_bytes)
    return Edit(f"launch it with `{form.format(', '.join(sizes))}`", launch=launch._replace(grid=grid, block=block))


def with_blocks_of(case: Case, shape: Sequence[int]) -> Edit:
    """As many threads as before, or a few more."""
    launch, (x, y, z, *_) = case.launch, (*shape, 1, 1)
    across, down, deep = (-(-launch.grid[axis] * launch.block[axis] // size) for axis, size in enumerate((x, y, z)))
    return relaunch(case, (across, down, deep), (x, y, z))


def _kept(statement: Node) -> Node:
    """A copy that no change applies to."""
    return dataclasses.replace(statement, is_written=False)
