"""Puts address spaces into one copy of a function, and passes it the variables that have moved."""

from __future__ import annotations

import re

from nbgpu.porting import edits, standalone, types
from nbgpu.porting.edit_buffer import EditBuffer, Editor, InMacro, is_postfix_operand
from nbgpu.porting.result import DynamicShared, Given, Passed, Variable
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl.address_context import AddressContext
from nbgpu.porting.to_opencl.builtins import CudaBuiltins
from nbgpu.porting.to_opencl.references import returned_type
from nbgpu.porting.to_opencl.spaces import FunctionCopy, Shape, library_name, padded, space_of, stores
from nbgpu.porting.to_opencl.uniformity import LOOPS, is_collective
from nbgpu.porting.to_opencl.variables import Moved
from nbgpu.porting.to_opencl.wide import Wide

_BEFORE_TYPE = {"static", "extern", "inline", "register", "__device__", "__host__", "__forceinline__", "__shared__"}
_SIZED_BY_DEVICE = re.compile(r"size_t|u?intptr_t|ptrdiff_t")


class Editing:
    """One instance of a function, or one other declaration."""

    def __init__(self, program: AddressContext, buffer: EditBuffer, instance: FunctionCopy) -> None:
        self._program, self.buffer, self._instance = program, buffer, instance
        self._draft, self._tokens, self._tree = program.draft, program.tokens, program.tree
        self._spaces, self._variables = program.spaces, program.variables
        self._builtins = CudaBuiltins(program.editor, buffer, program.helpers, program.spaces, instance)
        self._builtins.scratch = self._variables.scratch.name
        self._wide = Wide(program.editor, buffer, program.helpers) if program.has_wide_integers else None
        self._is_kernel = instance.function.has("CUDAGlobal")

    def function(self) -> None:
        node, tokens = self._instance.function, self._tokens
        if self._is_kernel and not self._writes_global_before_barrier():
            self._builtins.fences = "CLK_LOCAL_MEM_FENCE"
        for child in node.children:
            self.visit(child)
        first, name = tokens.index(node.begin.expansion), tokens.index(node.place.expansion)
        with self._program.editor.attempt():
            self._qualify(node, first, name, self._spaces.shape(node, self._instance), returned_type(node))
        self.buffer.replace(node.children[0], tokens[name].start, tokens[name].end, self._instance.name)
        words = tokens.words(tokens.items[first:name])
        if self._is_kernel:
            for token in (token for token in tokens.items[first:name] if token.text in ("static", "inline")):
                self.buffer.replace(node.children[0], token.start, tokens.after(token.end).start, "")
        elif words & {"inline", "__inline__", "__forceinline__"} and "static" not in words:
            self.buffer.replace(
                node.children[0], tokens[first].start, tokens[first].start, "static "
            )  # Or C99 may emit no code.
        needed = self._variables.needed(self._instance)
        parameters = self._kernel(needed) if self._is_kernel else [moved.parameter() for moved in needed]
        closing = tokens.closer(name + 1)
        start = tokens[closing - 1].start if tokens[closing - 1].text == "void" else tokens[closing - 1].end
        if parameters or closing == name + 2:
            text = ", ".join([""] * bool(node.parameters) + parameters) or "void"
            self.buffer.replace(node.children[0], start, tokens[closing].start, text)

    def _kernel(self, needed: list[Moved]) -> list[str]:
        """Declares its shared memory, and gives its added parameters."""
        function = self._instance.function
        passed: list[Passed] = [Given(index) for index in range(len(function.parameters))]
        parameters, rows = [], []
        dynamic = next((moved for moved in needed if moved.is_dynamic), None)
        for moved in needed:
            if moved.space != "local" or moved is dynamic:
                parameters.append(moved.parameter())
                passed.append(DynamicShared() if moved is dynamic or not moved.node else Variable(moved.node.name))
            elif dynamic and moved.is_dynamic:
                rows.append(f"{moved.parameter()} = (__local {moved.pointer.declare()}){dynamic.name};")
            else:
                aligned = " __attribute__((aligned(16)))" * bool(moved.node and moved.node.has("Aligned"))
                rows.append(f"__local {moved.type.declare(moved.name)}{aligned};")
        self._program.kernels[function.name] = tuple(passed)
        if function in self._program.in_sub_groups:
            helpers, start = self._program.helpers, function.begin.expansion
            self.buffer.replace(function.children[0], start, start, f"{helpers.need('in_warps')} ")
            rows.append(f"if (!{helpers.need('warps_fit')}()) return;")
        body = function.body
        if rows and body and body.children:
            start = body.children[0].begin.expansion
            gap = (
                "\n" + edits.indentation(self._draft.text, start)
                if "\n" in self._draft.text[body.begin.expansion : start]
                else " "
            )
            self.buffer.append(body, body.begin.expansion + 1, "".join(gap + row for row in rows))
        return parameters

    def _writes_global_before_barrier(self) -> bool:
        has_written = False
        for node in self._instance.function.walk():
            name = library_name(self._tree, node)
            is_barrier = is_collective(name)
            if has_written and is_barrier:
                return True
            written = [self._spaces.place(store, self._instance) for store in stores(node)]
            if node.kind == "CallExpr":
                written += [
                    self._spaces.value(child, self._instance)
                    for child in node.children[1:]
                    if "const" not in child.type
                ]
                written += [("global",)] * (
                    node in self._instance.calls
                    and any(moved.space == "global" for moved in self._variables.needed(self._instance.calls[node]))
                )
            if any(shape[:1] == ("global",) for shape in written):
                has_written = True
                loops = [ancestor for ancestor in node.ancestors() if ancestor.kind in LOOPS]
                if loops and any(
                    is_collective(library_name(self._tree, descendant)) for descendant in loops[-1].walk()
                ):
                    return True
        return False

    def visit(self, node: Node) -> None:
        if node.kind.endswith(("Attr", "Comment")) or (node["isImplicit"] and node.kind.endswith("Decl")):
            return
        with self._program.editor.attempt():
            if node.kind in ("MemberExpr", "BinaryOperator") and self._builtins.index(node):
                return
            if node.kind == "VarDecl" and (moved := self._variables.get(node)):
                self._remove(node, moved)
                return
            for child in node.children:
                self.visit(child)
            if handler := getattr(self, f"_{node.kind}", None):
                handler(node)
            if self._wide:
                self._wide.visit(node)

    def _remove(self, node: Node, moved: Moved) -> None:
        if node.place.in_macro:
            raise InMacro(node)
        tokens, offset = self._tokens, node.place.expansion
        is_top = node.parent is None or node.parent.kind != "DeclStmt"
        start, end = node.begin.expansion, tokens[tokens.statement_end(tokens.index(node.end.expansion) + 1)].end
        self.buffer.replace(node, *standalone.deletion(self._draft.text, start, end)[:2], "")
        if moved.type.pointers and moved.space != "local":
            message = f"`{node.name}` would bring a pointer from the host, and OpenCL 1.2's buffers have no addresses"
            self._draft.manual("pointer-in-memory", message, offset, "pass the array as a parameter")
        elif moved.is_dynamic:
            message = f"dynamic shared memory is the `__local` parameter `{moved.name}`, whose size the host gives"
            self._draft.info("shared-memory", message, offset)
        elif moved.space == "local":
            self._draft.info(
                "shared-memory",
                f"`{moved.name}` moves to the top of the kernel, where OpenCL wants `__local` variables",
                offset,
            )
        elif is_top:
            start_value = ", and it must start with its initial value" if node["init"] == "c" else ""
            message = f"the host cannot set a variable in OpenCL 1.2, so `{moved.name}` is a parameter{start_value}"
            self._draft.info("variable", message, offset)

    def _qualify(self, node: Node, first: int, last: int, shape: Shape, type: str) -> None:
        """Puts address spaces into the type that is written in these tokens."""
        tokens, count = self._tokens, types.parse(type).pointers
        if variant := self._program.variant(type, shape):
            written = [token for token in tokens.items[first:last] if self._spaces.pointer_structs.record(token.text)]
            if not written:
                raise _written_out(self._program.editor, first, last)
            keyword = tokens.before(written[0].start)
            self.buffer.replace(
                node, (keyword if keyword.text == "struct" else written[0]).start, written[0].end, variant
            )
        if not count:
            return
        *inner, outermost = padded(shape, count)
        stars = [index for index in range(first, last) if tokens[index].text == "*"][-count:]
        if len(stars) < count:
            raise (
                InMacro(node)
                if not tokens.words(tokens.items[first:last]) >= {"*"}
                else _written_out(self._program.editor, first, last)
            )
        while tokens[first].text in _BEFORE_TYPE:
            first += 1
        if (outermost, count) != ("private", 1) or self._draft.is_for_opencl_2:
            self.buffer.replace(node, tokens[first].start, tokens[first].start, f"__{outermost} ")
        for star, space in zip(stars, reversed(inner), strict=False):
            self.buffer.append(node, tokens[star].end, f" __{space}")

    def _VarDecl(self, node: Node) -> None:
        tokens, type = self._tokens, types.parse(node.type)
        space = space_of(node) if node.kind == "VarDecl" else "private"
        is_host_type = node.id in self._program.by_value and (
            (type.base == "bool" and not type.pointers) or _is_size(node)
        )
        is_static = node["storageClass"] == "static"
        has_shape = self._spaces.pointer_structs.depth(node.type) > 0
        if not (has_shape or space != "private" or is_host_type or is_static or self._follows_pointer(node)):
            return
        if node.place.in_macro:
            raise InMacro(node)
        first, name = tokens.index(node.begin.expansion), tokens.index(node.place.expansion)
        earlier = self._earlier(node)
        if earlier and (has_shape or self._follows_pointer(node)):
            self._split(node, earlier, name)
        elif not earlier:
            self._qualify(node, first, name, self._shape(node), node.type)
            self._respecify(node, first, name, space, is_host_type)
        if type.pointers and (space := padded(self._shape(node), 1)[0]) != "private":
            self._draft.info(
                "address-space",
                f"OpenCL names the memory that a pointer points into: here `__{space}`",
                node.place.expansion,
            )

    _ParmVarDecl = _FieldDecl = _VarDecl

    def _shape(self, node: Node) -> Shape:
        """A copy of a struct has the shapes of its fields."""
        return self._instance.shapes.get(node.id) or self._spaces.shape(node, self._instance)

    def _earlier(self, node: Node) -> list[Node]:
        """The variables before it in the same declaration."""
        siblings = node.parent.children if node.parent and node.kind != "ParmVarDecl" else [node]
        return [
            sibling
            for sibling in siblings[: siblings.index(node)]
            if sibling.begin == node.begin and sibling.kind == node.kind
        ]

    def _follows_pointer(self, node: Node) -> bool:
        return any("*" in child.type for child in self._earlier(node))

    def _split(self, node: Node, earlier: list[Node], name: int) -> None:
        """An address space would count for all the variables of a declaration."""
        tokens, type = self._tokens, types.parse(node.written_type)
        shapes = {
            padded(self._shape(child), self._spaces.pointer_structs.depth(child.type)) for child in (*earlier, node)
        }
        type = type._replace(base=self._program.variant(node.type, self._shape(node)) or type.base)
        if len(shapes) > 1 or type.pointers > 1:
            comma = next(index for index in range(name, 0, -1) if tokens[index].text == ",")
            *inner, outermost = padded(self._shape(node), type.pointers) or ("private",)
            for star, space in zip(
                (at for at in range(comma, name) if tokens[at].text == "*"), reversed(inner), strict=False
            ):
                self.buffer.append(node, tokens[star].end, f" __{space}")
            is_generic = self._draft.is_for_opencl_2 and type.pointers > 0
            gap = " " * (tokens[comma].end == tokens[comma + 1].start)
            start = f"__{outermost} " * (outermost != "private" or bool(inner) or is_generic)
            self.buffer.replace(
                node, tokens[comma].start, tokens[comma].end, f"; {start}{type._replace(declarator='').declare()}{gap}"
            )

    def _respecify(self, node: Node, first: int, name: int, space: str, is_host_type: bool) -> None:
        tokens, offset = self._tokens, node.place.expansion
        for token in tokens.items[first:name]:
            is_dropped = token.text == "static" or (space == "constant" and token.text in ("const", "__constant__"))
            if is_dropped:
                self.buffer.replace(node, token.start, tokens.after(token.end).start, "")
        if space == "constant":
            self.buffer.replace(node, tokens[first].start, tokens[first].start, "__constant ")
            self._draft.info("variable", "OpenCL keeps constants outside functions in `__constant` memory", offset)
        elif space == "local":
            self._draft.info("shared-memory", "`__shared__` is `__local` in OpenCL C", offset)
        elif is_host_type:
            base = types.parse(node.written_type).base
            new = (
                "uchar" if types.parse(node.type).base == "bool" else types.scalar(types.parse(node.type).base) or base
            )
            for token in tokens.items[first:name]:
                if token.text == base or base in tokens.words([token]):
                    self.buffer.replace(node, token.start, token.end, new)
            self._draft.info(
                "parameter-type", f"the size of `{base}` is up to the device, so the host passes a `{new}`", offset
            )

    def _ImplicitCastExpr(self, node: Node) -> None:
        if node["castKind"] == "FloatingToIntegral":
            self._builtins.saturate(node)

    def _CStyleCastExpr(self, node: Node) -> None:
        self._ImplicitCastExpr(node)
        if self._spaces.pointer_structs.depth(node.type):
            if node.begin.spelling < 0:
                return
            first = self.buffer.token(node)
            shape = self._spaces.value(node, self._instance) or self._destination(node)
            self._qualify(node, first + 1, self._tokens.closer(first), shape, node.type)

    def _CompoundLiteralExpr(self, node: Node) -> None:
        """clang gives one no address space unless it is told."""
        self._CStyleCastExpr(node)
        if types.parse(node.type).is_array:
            first = self.buffer.token(node)
            bracket = next(
                token for token in self._tokens.items[first : self._tokens.closer(first)] if token.text == "["
            )
            self.buffer.replace(node, bracket.start, bracket.start, " __private")

    def _destination(self, node: Node) -> Shape:
        return self._spaces.shape(node.user, self._instance) if node.user.kind == "VarDecl" else ()

    def _DeclRefExpr(self, node: Node) -> None:
        declared = self._tree.named(node)
        moved = declared and self._variables.get(declared)
        if not declared or not moved:
            return
        is_pointer = not self._is_kernel or moved.space != "local" or moved.is_dynamic
        if is_pointer and node.user.kind == "UnaryExprOrTypeTraitExpr":
            self.buffer.set(
                node,
                f"*({moved.type._replace(declarator='(*)' + moved.type.declarator).declare()})0"
                if not moved.is_scalar
                else f"*{moved.name}",
            )
        elif is_pointer and moved.is_scalar:
            self.buffer.set(
                node,
                f"(*{moved.name})"
                if is_postfix_operand(node) or node.begin.in_macro or self._draft.text[node.begin.expansion - 1] == "/"
                else f"*{moved.name}",
                in_definition=True,
            )
        elif moved.name != declared.name:
            self.buffer.set(node, moved.name, in_definition=True)

    def _CallExpr(self, node: Node) -> None:
        if name := library_name(self._tree, node):
            self._builtins.call(node, name)
        elif callee := self._instance.calls.get(node):
            if callee.name != callee.function.name:
                self.buffer.set(node.children[0].bare, callee.name, in_definition=True)
            is_own = self._is_kernel
            extra = [
                "&" * (is_own and moved.is_scalar and moved.space == "local") + moved.name
                for moved in self._variables.needed(callee)
            ]
            if extra:
                closing = self._tokens[self.buffer.token(node, last=True)].start
                self.buffer.replace(node, closing, closing, ", ".join([""] * (len(node.children) > 1) + extra))

    def _CXXOperatorCallExpr(self, node: Node) -> None:
        self._builtins.operator(node, library_name(self._tree, node).removeprefix("operator"))

    def _ConditionalOperator(self, node: Node) -> None:
        self._builtins.condition(node.children[0])

    def _BinaryOperator(self, node: Node) -> None:
        declared = self._tree.named(node.children[0].bare) if node["opcode"] == "=" and node.type == "bool" else None
        if declared and declared.id in self._program.by_value and node.children[1].bare.type != "bool":
            self.buffer.prefix(node.children[1], "(bool)")

    def _UnaryOperator(self, node: Node) -> None:
        """OpenCL gives no address to a member of a vector."""
        member = node.children[0].bare
        owner = member.children[0] if node["opcode"] == "&" and member.kind == "MemberExpr" else None
        vector = owner and types.native_vector(types.parse(owner.bare.type).base)
        if owner and vector and vector.count in (2, 4):
            space = padded(self._spaces.value(node, self._instance), 1)[0]
            address = "&" * (not member["isArrow"]) + self.buffer.text(owner, node)
            pointer = f"(__{space} {types.parse(node.type).declare()}){address}"
            self.buffer.set(node, f"({pointer} + {'xyzw'.index(member.name)})")

    def _CXXRecordDecl(self, node: Node) -> None:
        is_local = node.parent is not None and node.parent.kind == "DeclStmt" and len(node.parent.children) == 1
        if is_local and node.name and node["completeDefinition"]:
            self.buffer.wrap(node, "typedef ", f" {node.name}")


def _is_size(node: Node) -> bool:
    return _SIZED_BY_DEVICE.fullmatch(types.parse(node.written_type).base) is not None


def _written_out(editor: Editor, first: int, last: int) -> InMacro:
    """For a pointer type that a macro stands for."""
    error = InMacro()
    error.uses = {token.start for token in editor.tokens.items[first:last] if token.text in editor.tokens.macros}
    return error
