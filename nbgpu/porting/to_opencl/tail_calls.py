"""OpenCL C has no recursion, but a function that calls itself last of all is a loop."""

from __future__ import annotations

import itertools

from nbgpu.porting import edits, types
from nbgpu.porting.draft import Draft
from nbgpu.porting.edit_buffer import Editor, InMacro
from nbgpu.porting.edits import Edit
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl.uniformity import LOOPS, root


def refuse(draft: Draft, name: str, offset: int) -> None:
    help = "write it as a loop, with an array for a stack if it needs one"
    draft.manual("recursion", f"`{name}` calls itself, and OpenCL C has no recursion", offset, help)


def rewrite(editor: Editor) -> list[Edit]:
    changes = []
    for function in editor.tree.declarations:
        uses = (node for node in function.walk() if node.kind == "CallExpr" and function.body)
        calls = [node for node in uses if editor.tree.named(node.children[0].bare) is function]
        if calls and all(map(_is_last, calls)) and _can_reuse_variables(editor, function):
            with editor.attempt():
                changes.append(_Loop(editor, function, calls).edit())
        elif calls:
            refuse(editor.draft, function.name, function.place.expansion)
    return changes


def _statement(call: Node) -> Node:
    """The statement whose value is the call's, if the call is made."""
    node, user = call, call.parent
    while user and (
        user.kind == "ReturnStmt"
        or (user.kind == "ConditionalOperator" and node is not user.children[0])
        or (user.bare is node.bare and user["castKind"] in (None, "NoOp"))
    ):
        node, user = user, user.parent
    return node


def _is_last(call: Node) -> bool:
    node = _statement(call)
    if any(ancestor.kind in LOOPS for ancestor in node.ancestors()):
        return False
    if node.kind == "ReturnStmt" or call.type != "void" or node is not call:
        return node.kind == "ReturnStmt"
    for outer in node.ancestors():
        if outer.kind == "CompoundStmt" and (rest := outer.children[outer.children.index(node) + 1 :]):
            return rest[0].kind == "ReturnStmt" and not rest[0].children
        if outer.kind not in ("CompoundStmt", "IfStmt"):
            return outer.kind == "FunctionDecl"
        node = outer
    return False


def _can_reuse_variables(editor: Editor, function: Node) -> bool:
    """No later call can point to the variables of an earlier one, and no parameter is hidden."""
    own = [node for node in function.walk() if node.kind.endswith("VarDecl") and not node.has("CUDAShared")]
    if {node.name for node in own if node.kind == "VarDecl"} & {node.name for node in function.parameters}:
        return False
    if all(types.scalar(node.type) for node in function.parameters):
        return True
    pointed = (
        node.children[0]
        for node in function.walk()
        if (node.kind == "UnaryOperator" and node["opcode"] == "&") or node["castKind"] == "ArrayToPointerDecay"
    )
    return not any(root(node).kind == "CompoundLiteralExpr" or editor.tree.named(root(node)) in own for node in pointed)


class _Loop:
    def __init__(self, editor: Editor, function: Node, calls: list[Node]) -> None:
        self._draft, self._tokens, self._tree = editor.draft, editor.tokens, editor.tree
        self._function, self._calls = function, calls
        self._buffer = editor.buffer(function)

    def edit(self) -> Edit:
        function, tokens, text = self._function, self._tokens, self._draft.text
        assert function.body is not None
        for node in dict.fromkeys(map(_statement, self._calls)):
            if node.begin.in_macro or node.end.in_macro:
                raise InMacro(node)
            start, end = self._buffer.span(node)
            rows = self._rows(node.children[0] if node.kind == "ReturnStmt" else node)
            rows = rows[: -1 if node is function.body.children[-1] and rows[-1] == "continue;" else None]
            is_in_block = node.parent is not None and node.parent.kind == "CompoundStmt"
            is_first = not text[text.rfind("\n", 0, start) + 1 : start].strip()
            gap = "\n" + edits.indentation(text, start) if is_in_block and is_first else " "
            joined = gap.join(rows)
            self._buffer.replace(node, start, tokens.after(end).end, joined if is_in_block else f"{{ {joined} }}")
        for parameter in function.parameters:
            self._make_variable(parameter)
        start, end = self._buffer.span(function.body)
        inside = self._buffer.piece(start + 1, end - 1)
        is_one_line = "\n" not in inside.text
        last = function.body.children[-1]
        ends = last.kind == "ReturnStmt" or last in self._calls or not function.type.startswith("void (")
        first, rest = ("{ while (true) {", "return; " * (not ends) + "} }")
        if not is_one_line:
            inside = edits.reindented(inside, "", "    ")
            first, rest = "{\n    while (true) {", "        return;\n" * (not ends) + "    }\n}"
        message = f"OpenCL C has no recursion, but `{function.name}` calls itself last of all, so it is a loop"
        self._draft.info("recursion", message, function.place.expansion)
        head = self._buffer.piece(function.begin.expansion, start)
        whole = edits.joined([head, edits.added(first), inside, edits.added(rest)])
        return edits.put(function.begin.expansion, end, whole)

    def _make_variable(self, parameter: Node) -> None:
        """Takes away the `const` of the parameter itself."""
        part = self._tokens.between(parameter.begin.expansion, parameter.place.expansion)
        for token in itertools.takewhile(lambda token: token.text != "*", reversed(part)):
            if token.text == "const" and self._tokens.after(parameter.place.expansion + 1).text != "[":
                self._buffer.replace(parameter, token.start, self._tokens.after(token.end).start, "")

    def _rows(self, value: Node) -> list[str]:
        node = value.bare
        if node in self._calls:
            return [*self._assignments(node), "continue;"]
        if not any(descendant in self._calls for descendant in node.walk()):
            return [f"return {self._buffer.text(value)};"]
        test, *arms = node.children
        first, second = map(self._rows, arms)
        branch = first[0] if len(first) == 1 else f"{{ {' '.join(first)} }}"
        return [f"if ({self._buffer.text(test.children[0] if test.kind == 'ParenExpr' else test)}) {branch}", *second]

    def _assignments(self, call: Node) -> list[str]:
        """A parameter that a later argument reads keeps its value until they are all worked out."""
        pairs = zip(self._function.parameters, call.children[1:], strict=True)
        changed = [(parameter, value) for parameter, value in pairs if self._tree.named(value.bare) is not parameter]
        rows, late = [], []
        for index, (parameter, value) in enumerate(changed):
            read = {self._tree.named(node) for _, later in changed[index + 1 :] for node in later.walk()}
            name = next(
                n for k in itertools.count(1) if (n := f"next{'_' * k}{parameter.name}") not in self._tokens.places
            )
            if parameter in read:
                rows.append(f"{types.parse(parameter.written_type).declare(name)} = {self._buffer.text(value)};")
                late.append(f"{parameter.name} = {name};")
            else:
                rows.append(f"{parameter.name} = {self._buffer.text(value)};")
        return rows + late
