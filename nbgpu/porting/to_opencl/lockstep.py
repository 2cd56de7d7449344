"""Threads that count on each other without a barrier: lockstep through `volatile`, locks, and loops that poll."""

from __future__ import annotations

import re

from nbgpu.porting import edits, types
from nbgpu.porting.edit_buffer import Editor
from nbgpu.porting.edits import Edit
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl.spaces import FunctionCopy, Spaces, library_name, stores
from nbgpu.porting.to_opencl.uniformity import LOOPS, condition, is_collective

_NO_PROGRESS = "OpenCL does not promise that one work-item goes on while another waits"


def rewrite(editor: Editor) -> list[Edit]:
    spaces = Spaces(editor.tree)
    changes = []
    for function, instance in {instance.function: instance for instance in spaces.instances}.items():
        if not any(_polls(editor, spaces, instance, node) for node in list(function.walk()) if node.kind in LOOPS):
            changes += _lockstep(
                editor, spaces, [instance for instance in spaces.instances if instance.function is function]
            )
    return changes


def _is_volatile(node: Node) -> bool:
    type = types.parse(node.type)
    return "volatile" in type.qualifiers and not type.declarator


def _polls(editor: Editor, spaces: Spaces, instance: FunctionCopy, loop: Node) -> bool:
    test, draft = condition(loop), editor.draft
    names = {library_name(editor.tree, descendant) for descendant in loop.walk()} - {""}
    if test is None or any(name.startswith("__syncthreads") for name in names):
        return False
    is_lock = names & {"atomicCAS", "atomicExch"} and any(
        descendant["opcode"] in ("==", "!=")
        and descendant.children[1].bare.kind == "IntegerLiteral"
        and library_name(editor.tree, descendant.children[0].bare)
        for descendant in loop.walk()
    )
    watched = [
        descendant.children[0]
        for descendant in test.walk()
        if descendant["castKind"] == "LValueToRValue" and _is_volatile(descendant.children[0])
    ]
    watched += [descendant for descendant in test.walk() if library_name(editor.tree, descendant).startswith("atomic")]
    is_idle = not any(list(stores(descendant)) for descendant in loop.walk())
    if is_lock or (watched and is_idle and names & {"atomicCAS", "atomicExch"}):
        help = "use an atomic operation, or a reduction, in place of the lock"
        draft.warn("spin-wait", f"this lock may never be free: {_NO_PROGRESS}", loop.begin.expansion, help)
    elif watched and is_idle:
        is_within_block = any(
            spaces.place(node, instance)[:1] == ("local",) for node in watched if node.kind != "CallExpr"
        )
        is_for_all = any(descendant.target and descendant.target.name == "gridDim" for descendant in test.walk())
        report = draft.manual if is_within_block or is_for_all else draft.warn
        help = (
            "use a barrier"
            if is_within_block
            else "split the kernel in two here: a launch ends when all its blocks have"
        )
        report("spin-wait", f"this loop may wait for ever: {_NO_PROGRESS}", loop.begin.expansion, help)
    return bool(is_lock or (watched and is_idle))


def _lockstep(editor: Editor, spaces: Spaces, instances: list[FunctionCopy]) -> list[Edit]:
    """Where `volatile` shared memory passes values between lanes, each store gets a barrier on either side."""
    function = instances[0].function

    def is_shared(node: Node) -> bool:
        return _is_volatile(node) and any(spaces.place(node, instance)[:1] == ("local",) for instance in instances)

    events = ""
    writes: list[Node] = []
    for node in function.walk():
        if any(map(is_shared, stores(node))):
            events += "w"
            writes.append(node)
        elif node["castKind"] == "LValueToRValue" and is_shared(node.children[0]):
            events += "r"
        elif is_collective(name := library_name(editor.tree, node)) and "sync" in name[:6]:
            events += "|"
    if "wr" not in events or (
        re.fullmatch(r"[wr]?(\|+(wr+|w+|r+))*\|+[wr]*", events) and "rw" not in events.replace("|w", "")
    ):
        return []
    buffer, tokens = editor.buffer(function), editor.tokens
    may_outgrow_sub_group = editor.draft.is_for_opencl_2 and editor.draft.unit.language == "hip"  # With 64 lanes.
    wait = "__syncthreads();" if may_outgrow_sub_group else "__syncwarp();"
    for node in (node for node in writes if node.user.kind.endswith("Stmt") and len(node.children) == 2):
        with editor.attempt():
            if node.begin.in_macro:
                editor.to_write_out.add(node.begin.expansion)
                continue
            (start, end), (place, value) = buffer.span(node), node.children
            name = "next" if "next" not in tokens.places else "next_value"
            type = types.parse(value.type)._replace(qualifiers=()).declare(name)
            store = f"{buffer.text(place, node)} {node['opcode']} {name};"
            buffer.replace(
                node,
                start,
                tokens.after(end).end,
                f"{{ {type} = {buffer.text(value, node)}; {wait} {store} {wait} }}",
            )
            message = (
                "this counts on the lanes of a warp running in lockstep, so the port puts barriers around the store"
            )
            editor.draft.warn("lockstep", message, start, "use shuffles, or a barrier at each step")
    return buffer.edits(*edits.whole_lines(editor.draft.text, function.begin.expansion, function.end.expansion + 1))
