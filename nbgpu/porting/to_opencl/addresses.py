"""Variables outside functions that start as addresses. The host has none to give in OpenCL 1.2, so these are
translated only if they never change."""

from __future__ import annotations

from collections.abc import Collection

from nbgpu.porting import macros, standalone, types
from nbgpu.porting.edit_buffer import Editor
from nbgpu.porting.edits import Edit
from nbgpu.porting.syntax import Node, Tree


def never_changes(tree: Tree, variable: Node, settable: Collection[str]) -> bool:
    """Whether it has an initial value, and the source only ever reads that."""
    if variable.value is None or variable.name in settable:
        return False
    uses = (node for top in tree.declarations for node in top.walk() if node.target and node.target.id == variable.id)
    type = types.parse(variable.type)
    return ("const" in type.qualifiers and not type.pointers) or all(map(_is_read, uses))


def _is_read(node: Node) -> bool:
    for outer in node.ancestors():
        is_element = outer["castKind"] == "ArrayToPointerDecay" and outer.user.kind == "ArraySubscriptExpr"
        is_part = outer.kind in ("ParenExpr", "ArraySubscriptExpr", "MemberExpr") or outer["castKind"] == "NoOp"
        if not (is_element or is_part):
            return outer["castKind"] == "LValueToRValue" or outer.kind in (
                "UnaryExprOrTypeTraitExpr",
                "CXXConstructExpr",
            )
    return False


def write_in(editor: Editor, settable: Collection[str], gone: set[str]) -> list[Edit]:
    """Puts a pointer's value where it is read. Its name is added to `gone`."""
    tree, tokens, draft = editor.tree, editor.tokens, editor.draft
    buffer = editor.buffer(*tree.declarations)
    values: dict[str, tuple[Node, str]] = {}
    for top in tree.declarations:
        for use in (node for node in top.walk() if node.target and node.target.id in values):
            assert use.target is not None
            with editor.attempt():
                name, value = values[use.target.id]
                hiding = {
                    descendant.name
                    for descendant in top.walk()
                    if descendant.kind.endswith("VarDecl") and descendant is not top
                }
                if hidden := hiding & {descendant.target.name for descendant in name.walk() if descendant.target}:
                    message = f"`{name.name}` stands for the address of `{hidden.pop()}`, a name that is hidden here"
                    draft.manual("pointer-in-memory", message, use.begin.expansion, "rename the local variable")
                buffer.set(use, value)
        type = types.parse(top.type)
        is_pointer = top.kind == "VarDecl" and type.pointers > 0 and not type.is_array and not top.has("CUDAShared")
        is_alone = (
            sum(declaration.begin == top.begin for declaration in tree.declarations) == 1 if is_pointer else False
        )
        if is_alone and top.value and top.value["castKind"] != "NullToPointer" and never_changes(tree, top, settable):
            with editor.attempt():
                values[top.id] = top, f"({buffer.text(top.value)})"
                end = tokens.after(macros.use_end(tokens, top.end.expansion)).end
                buffer.replace(top, *standalone.deletion(draft.text, top.begin.expansion, end)[:2], "")
                message = f"`{top.name}` never changes, so its value is written where it is read"
                draft.info("variable", message, top.place.expansion)
                gone.add(top.name)
    return buffer.outside_macros()
