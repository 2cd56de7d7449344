"""Lowers calls of overloads, instances, methods and operators to plain calls."""

from __future__ import annotations

import re
from collections.abc import Sequence

from nbgpu.porting import types
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl import constants
from nbgpu.porting.to_opencl.catalog import FUNCTIONS, Entity, Unresolved
from nbgpu.porting.to_opencl.expressions import CONSTRUCTIONS, INDICES
from nbgpu.porting.to_opencl.spaces import stores
from nbgpu.porting.to_opencl.special_members import SpecialMembers

CASTS = ("CXXStaticCastExpr", "CStyleCastExpr")
"""Those that can call a constructor, whose place is then a part of theirs."""
_UNWRITTEN = ("ImplicitValueInitExpr", "CXXDefaultArgExpr", "CXXDefaultInitExpr")
_LIMITS = {"float": "FLT", "double": "DBL", "int": "INT", "uint": "UINT", "long": "LONG", "ulong": "ULONG"}
_LIMITS |= {"short": "SHRT", "ushort": "USHRT", "char": "SCHAR", "uchar": "UCHAR"}


class Calls(SpecialMembers):
    def _CallExpr(self, node: Node) -> None:
        callee, *arguments = node.children
        named = next(
            (descendant for descendant in callee.walk() if descendant.target or descendant.kind == "MemberExpr"), callee
        )
        is_direct = callee.bare is named or callee.bare.kind == "SubstNonTypeTemplateParmExpr"
        declared = named.target or self.tree.named(named)
        if not is_direct or (declared and declared.kind not in FUNCTIONS) or callee.bare.kind.endswith("CallExpr"):
            self._indirect_call(node, callee, None, arguments)
            return
        function = self._called(named)
        if function is None:
            self._library_call(node, named, arguments)
            return
        self._arguments(function, arguments)
        if (
            function.name != (named.target.name if named.target else "")
            or named.begin != named.end
            or callee.bare is not named
        ):
            self.buffer.set(callee.bare, function.name, in_definition=True)
        if defaults := [self.composed[argument] for argument in arguments if argument.kind == "CXXDefaultArgExpr"]:
            closing = self.tokens[self.buffer.token(node, last=True)].start
            self.buffer.replace(node, closing, closing, ", " * (len(defaults) < len(arguments)) + ", ".join(defaults))
        if self.references.returns_pointer(function):
            self.pointers.add(node)

    def _indirect_call(self, node: Node, pointer: Node, owner: Node | None, arguments: list[Node]) -> None:
        caller, example = self.dispatch.caller(pointer, self.entity)
        self.needs.append(caller)
        number = self.value_text(pointer.children[0] if pointer.kind == "ParenExpr" else pointer, node)
        if owner:
            self.visit(owner)
            (self.as_value if types.parse(owner.type).pointers else self.as_address)(owner)
        if example:
            self._arguments(example, arguments)
        texts = [self.text(argument, node) if example else self.value_text(argument, node) for argument in arguments]
        self._put(node, f"{caller.name}({', '.join([number, *([self.text(owner, node)] if owner else []), *texts])})")
        if example and self.references.returns_pointer(example):
            self.pointers.add(node)
        message = f"OpenCL C has no pointers to functions, so `{caller.name}` chooses the function by its number"
        self.draft.info("function-pointer", message, node.begin.expansion)

    def _called(self, named: Node) -> Entity | None:
        declared, function = self.tree.named(named), self.catalog.entity(named)
        if declared and (declared["virtual"] or declared.has("Override")):
            help = "keep the kind in a field, and choose the function with a `switch`"
            self.draft.manual("virtual", "OpenCL C has no virtual functions", named.begin.expansion, help)
        self.needs += filter(None, [function])
        return function

    def _arguments(self, function: Entity, arguments: Sequence[Node]) -> None:
        for argument, parameter in zip(arguments, function.node.parameters, strict=False):
            self.visit(argument)
            (self.as_address if self.references.is_pointer(parameter) else self.as_value)(argument)

    def _library_call(self, node: Node, callee: Node, arguments: list[Node]) -> None:
        name = callee.target.name if callee.target else callee.name
        if name == constants.PROBE:
            self.buffer.set(node, constants.value(node))
            self.explain(node, "C cannot call a function to get a constant, so this is the value")
            return
        if name in ("move", "forward") and len(arguments) == 1:
            self.visit(arguments[0])
            self.buffer.set(callee, "")
            self._pass_on(node, arguments[0])
            return
        for argument in arguments:
            self.visit(argument)
            self.as_value(argument)
        if name == "swap" and len(arguments) == 2:
            first, second = (self.text(argument, node) for argument in arguments)
            if any(map(has_effects, arguments)):
                raise Unresolved("std::swap")
            held = self.type_of(arguments[0]).declare("held")
            self.buffer.set(node, f"do {{ {held} = {first}; {first} = {second}; {second} = held; }} while (0)")
        elif not arguments and callee.target and callee.target.kind == "CXXMethodDecl":
            self.buffer.set(node, _limit(name, types.scalar(node.type) or ""), in_definition=True)
        elif callee.begin != callee.end and not self.tree.named(callee):
            self.buffer.set(callee, name, in_definition=True)

    def _CXXMemberCallExpr(self, node: Node) -> None:
        callee, *arguments = node.children
        owner = callee.bare.children[0]
        if callee.bare.kind != "MemberExpr":
            self._indirect_call(node, callee.bare.children[1], owner, arguments)
        elif function := self._called(callee.bare):
            self._method_call(node, function, owner, arguments, bool(callee.bare["isArrow"]))
        elif callee.bare.name == "operator uint3":
            self.visit(owner)
            self._pass_on(node, owner)
            if owner.bare.target and owner.bare.target.name in INDICES:
                self.buffer.set(node, f"make_uint3({', '.join(f'{owner.bare.target.name}.{axis}' for axis in 'xyz')})")
        else:
            raise Unresolved(f"{types.parse(owner.type).base}::{callee.bare.name}")

    def _CXXOperatorCallExpr(self, node: Node) -> None:
        callee, *arguments = node.children
        if function := self._called(callee.bare):
            owner = arguments.pop(0) if function.has_self else None
            self._check_order(node)
            self._method_call(node, function, owner, arguments, is_arrow=False)
            return
        declared = self.tree.named(callee.bare)
        if declared and declared.name == "operator=" and (assigner := self.assigner(declared)):
            self._check_order(node)
            for argument in arguments:
                self.visit(argument)
                self.as_address(argument)
            self._put(node, f"{assigner}({', '.join(self.text(argument, node) for argument in arguments)})")
            self.pointers.add(node)
            return
        for argument in arguments:
            self.visit(argument)
            self.as_value(argument)

    def _check_order(self, node: Node) -> None:
        """An assignment works out its right side first, and the call that it becomes need not."""
        callee, *sides = node.children
        name = callee.bare.target.name if callee.bare.target else ""
        if not re.fullmatch(r"operator([-+*/%&|^]|<<|>>)?=", name):
            return
        changed = [
            {part.target.id for store in side.walk() for place in stores(store) for part in place.walk() if part.target}
            for side in sides
        ]
        indices = {
            part.target.id
            for part in sides[0].walk()
            if part.target and part.user.kind != "MemberExpr" and part is not sides[0].bare
        }
        if changed[1] & indices or changed[0] & {part.target.id for part in sides[1].walk() if part.target}:
            message = "one side of this assignment changes what the other reads, and in C their order is open"
            self.draft.warn("evaluation-order", message, node.begin.expansion, "make the change a statement of its own")

    def _method_call(
        self, node: Node, function: Entity, owner: Node | None, arguments: list[Node], is_arrow: bool
    ) -> None:
        if owner:
            self.visit(owner)
            (self.as_value if is_arrow else self.as_address)(owner)
        self._arguments(function, arguments)
        is_postfix = function.node.name in ("operator++", "operator--") and len(arguments) + bool(owner) == 2
        if is_postfix:
            self.composed[arguments[-1]] = "0"
        texts = [self.text(child, node) for child in ([owner] if owner else []) + arguments]
        texts[:1] = [re.sub(r"^\((&\w+)\)$", r"\1", text) for text in texts[:1]]
        self._put(node, f"{function.name}({', '.join(texts)})", owner)
        if self.references.returns_pointer(function):
            self.pointers.add(node)

    def _put(self, node: Node, text: str, part: Node | None = None) -> None:
        """An initial value in brackets has no text of its own: its place includes the variable's name."""
        user = node.user
        is_implicit = part in self.composed and part is not None and (part.begin, part.end) == (node.begin, node.end)
        is_initial = user.kind == "CXXCtorInitializer" or (user.kind == "VarDecl" and user["init"] != "c")
        is_filler = is_left_out(node) or (node.kind == "CXXConstructExpr" and user.kind in CASTS)
        if is_implicit or is_filler or (is_initial and node.kind in ("CXXConstructExpr", "InitListExpr")):
            self.composed[node] = text
        else:
            self.buffer.set(node, text)


def is_left_out(node: Node) -> bool:
    """Whether it stands for an item that its list lacks. clang puts those at the last token of the list."""
    holder = node.user
    if holder.kind != "InitListExpr" or node.kind not in (*CONSTRUCTIONS, "InitListExpr") or node.begin != node.end:
        return False
    return all(part.kind in _UNWRITTEN or is_left_out(part) for part in (child.bare for child in node.children))


def has_effects(node: Node) -> bool:
    return any(
        descendant.kind.endswith(("CallExpr", "CompoundAssignOperator")) or descendant["opcode"] in ("=", "++", "--")
        for descendant in node.walk()
    )


def _limit(name: str, type: str) -> str:
    """A function of `std::numeric_limits`."""
    stem, is_real = _LIMITS.get(type), type in ("float", "double")
    least = "0" if type.startswith("u") else f"{stem}_MIN"
    found = {"max": f"{stem}_MAX", "min": least, "lowest": f"(-{stem}_MAX)" if is_real else least}
    found |= (
        {"infinity": f"(({type})INFINITY)", "quiet_NaN": f"(({type})NAN)", "epsilon": f"{stem}_EPSILON"}
        if is_real
        else {}
    )
    if not stem or name not in found:
        raise Unresolved(f"{name}()")
    return found[name]
