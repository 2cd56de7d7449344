"""Works out the address space of every pointer, following calls from each kernel.

A function that is called with pointers into different spaces has an instance for each mix.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from nbgpu.porting import types
from nbgpu.porting.syntax import Node, Tree
from nbgpu.porting.to_opencl.pointer_structs import PointerStructs

Shape = tuple[str, ...]
"""For a pointer: the space that it points into, then the one that the pointer there points into, and so on."""

_MOST_ROUNDS = 20


@dataclass(eq=False)
class FunctionCopy:
    function: Node
    given: tuple[Shape, ...]
    shapes: dict[str, Shape] = field(default_factory=dict)
    """By the id of each variable, and of the function for what it returns."""
    calls: dict[Node, FunctionCopy] = field(default_factory=dict)
    name: str = ""

    def reached(self) -> list[FunctionCopy]:
        """Itself and all that it calls, those first."""
        found: dict[FunctionCopy, None] = {}
        for callee in dict.fromkeys(self.calls.values()):
            found.update(dict.fromkeys(callee.reached()))
        return [*found, self]


def space_of(variable: Node) -> str:
    if variable.has("CUDAShared"):
        return "local"
    if variable.parent is not None and variable.parent.kind != "TranslationUnitDecl":
        return "private"
    is_constant = variable.has("CUDAConstant") or "const" in types.parse(variable.type).qualifiers
    return "constant" if is_constant and not types.parse(variable.type).pointers else "global"


def padded(shape: Shape, count: int) -> Shape:
    """A pointer that is only ever null may as well be a global one."""
    return tuple(space or "global" for space in (*shape, *("",) * count)[:count])


class Spaces:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._infer(PointerStructs(tree))
        if mixed := [node for node in self.conflicts if node.kind == "FieldDecl"]:
            self._infer(PointerStructs(tree, mixed))

    def _infer(self, pointer_structs: PointerStructs) -> None:
        tree, self.pointer_structs, self._depth = self._tree, pointer_structs, pointer_structs.depth
        self._instances: dict[tuple[str, tuple[Shape, ...]], FunctionCopy] = {}
        self.fields: dict[str, Shape] = {}
        self.conflicts: dict[Node, tuple[str, str]] = {}
        """Declarations and conditional expressions that would need two spaces."""
        self._nodes = {
            node: [descendant for descendant in node.walk() if descendant.kind in _FLOWS]
            for node in tree.declarations
            if node.kind == "FunctionDecl" and node.body
        }
        self._is_final = False
        kernels = [node for node in self._nodes if node.has("CUDAGlobal")]
        self.roots = self._solve(kernels)
        while unused := self._uncalled():
            self.roots += self._solve(unused)
        self._is_final = True
        self.roots = self._solve([root.function for root in self.roots])

    def _uncalled(self) -> list[Node]:
        reached = {instance.function for instance in self.instances}
        rest = [node for node in self._nodes if node not in reached]
        called = {
            self._tree.named(child.children[0].bare)
            for node in rest
            for child in self._nodes[node]
            if child.kind == "CallExpr"
        }
        return [node for node in rest if node not in called]

    @property
    def instances(self) -> list[FunctionCopy]:
        return list(dict.fromkeys(copy for root in self.roots for copy in root.reached()))

    def _solve(self, functions: list[Node]) -> list[FunctionCopy]:
        roots = []
        for _ in range(_MOST_ROUNDS):
            self._changed = False
            self._visited: set[FunctionCopy] = set()
            given = ([padded((), self._depth(parameter.type)) for parameter in node.parameters] for node in functions)
            roots = [self._instance(node, shapes) for node, shapes in zip(functions, given, strict=True)]
            if not self._changed:
                break
        return roots

    def _instance(self, function: Node, given: list[Shape]) -> FunctionCopy:
        key = function.id, tuple(given)
        if key not in self._instances:
            shapes = {parameter.id: shape for parameter, shape in zip(function.parameters, given, strict=False)}
            self._instances[key] = FunctionCopy(function, tuple(given), shapes)
        instance = self._instances[key]
        if instance not in self._visited:
            self._visited.add(instance)
            for node in self._nodes[function]:
                self._flow(node, instance)
        return instance

    def _flow(self, node: Node, instance: FunctionCopy) -> None:
        if node.kind == "CallExpr":
            callee = self._tree.named(node.children[0].bare)
            if callee in self._nodes:
                pairs = zip(callee.parameters, node.children[1:], strict=False)
                given = [self.value(argument, instance)[: self._depth(child.type)] for child, argument in pairs]
                if self._is_final:
                    given = [
                        padded(shape, self._depth(parameter.type))
                        for shape, parameter in zip(given, callee.parameters, strict=True)
                    ]
                called = self._instance(callee, given)
                self._changed |= instance.calls.get(node) is not called
                instance.calls[node] = called
                self._flow_back(node, instance)
        elif node.kind == "InitListExpr" and not self.pointer_structs.record(node.type):
            for member, child in zip(self._fields_of(node), node.children, strict=False):
                self._merge(member, self.value(child, instance), instance)
        elif node.kind != "ReturnStmt" and not self._has_shape(node):
            return
        elif node.kind == "VarDecl" and node.value:
            self._merge(node, self.value(node.value, instance), instance)
        elif node.kind == "ReturnStmt" and node.children:
            self._merge(instance.function, self.value(node.children[0], instance), instance)
        elif node["opcode"] == "=":
            self._store(node.children[0], self.value(node.children[1], instance), instance)
        elif _is_assignment(node):
            self._store(node.children[1], self.value(node.children[2], instance), instance)

    def _has_shape(self, node: Node) -> bool:
        return "*" in node.type or self.pointer_structs.record(node.type) is not None

    def _flow_back(self, call: Node, instance: FunctionCopy) -> None:
        """The callee may set a pointer of the caller's."""
        callee = instance.calls[call]
        for parameter, argument in zip(callee.function.parameters, call.children[1:], strict=False):
            if len(shape := callee.shapes.get(parameter.id, ())) > 1:
                self._store(argument, shape, instance)

    def _fields_of(self, values: Node) -> list[Node]:
        type = types.parse(values.type)
        record = self.pointer_structs.named.get(type.base)
        return record.members if record and not type.declarator else []

    def _store(self, target: Node, shape: Shape, instance: FunctionCopy) -> None:
        node = target.bare
        declared = self._tree.named(node)
        is_decayed = types.parse(node.type).is_array and not types.parse(target.type).is_array
        if declared and (part := self.pointer_structs.part(declared)):
            before = ("",) * (part.start + bool(node["isArrow"]))
            self._store(node.children[0], (*before, *shape[is_decayed:]), instance)
        elif declared:
            self._merge(declared, shape[1:] if is_decayed else shape, instance)
        elif node["opcode"] == "&" and node.kind == "UnaryOperator":
            self._store(node.children[0], shape[1:], instance)
        elif node["opcode"] in ("+", "-") and "*" in node.children[0].type:
            self._store(node.children[0], shape, instance)
        elif node.kind == "ArraySubscriptExpr" or node["opcode"] == "*":
            self._store(node.children[0], ("", *shape), instance)

    def _merge(self, declared: Node, shape: Shape, instance: FunctionCopy) -> None:
        table = self.fields if declared.kind == "FieldDecl" else instance.shapes
        old = table.get(declared.id, ())
        new = self._joined(declared, old, shape)
        if new != old:
            table[declared.id], self._changed = new, True

    def _joined(self, node: Node, first: Shape, second: Shape) -> Shape:
        pairs = list(itertools.zip_longest(first, second, fillvalue=""))
        for one, other in pairs:
            if one and other and one != other:
                self.conflicts[node] = one, other
        return tuple(one or other for one, other in pairs)

    def shape(self, declared: Node, instance: FunctionCopy | None) -> Shape:
        table = self.fields if declared.kind == "FieldDecl" or instance is None else instance.shapes
        return table.get(declared.id, ())

    def place(self, node: Node, instance: FunctionCopy) -> Shape:
        """The space that an lvalue is in, followed by the shape of what it holds."""
        if node.kind == "DeclRefExpr":
            declared = self._tree.named(node)
            return (space_of(declared), *self.shape(declared, instance)) if declared else ("private",)
        if node.kind == "MemberExpr":
            owner = (self.value if node["isArrow"] else self.place)(node.children[0], instance)
            part = (declared := self._tree.named(node)) and self.pointer_structs.part(declared)
            held = owner[1:][part] if part else self.fields.get(node["referencedMemberDecl"], ())
            return (*(owner[:1] or ("",)), *held)
        if node.kind == "ArraySubscriptExpr" or (node.kind == "UnaryOperator" and node["opcode"] == "*"):
            return self._first_pointer(node.children, instance)
        if node.kind == "StringLiteral":
            return ("constant",)
        if node.kind == "ConditionalOperator":
            return self._joined(node, *(self.place(arm, instance) for arm in node.children[1:]))
        if node["valueCategory"] == "prvalue" or node.kind in ("MaterializeTemporaryExpr", "CompoundLiteralExpr"):
            return ("private", *self.value(node.children[-1] if node["valueCategory"] != "prvalue" else node, instance))
        if node.kind == "CXXOperatorCallExpr":
            return self.place(node.children[1], instance)
        return self.place(node.children[-(node["opcode"] == ",")], instance) if node.children else ()

    def value(self, node: Node, instance: FunctionCopy) -> Shape:
        if not self._has_shape(node):
            return ()
        kind = node["castKind"]
        if kind == "LValueToRValue":
            return self.place(node.children[0], instance)[1:]
        if kind == "ArrayToPointerDecay" or (node.kind == "UnaryOperator" and node["opcode"] == "&"):
            return self.place(node.children[0], instance)
        if kind == "IntegralToPointer":
            pointers = (
                descendant.children[0] for descendant in node.walk() if descendant["castKind"] == "PointerToIntegral"
            )
            return self._first_pointer(list(pointers), instance)[:1]
        if node.kind == "CallExpr" and not library_name(self._tree, node):
            return self.shape(called.function, called) if (called := instance.calls.get(node)) else ()
        if node.kind == "InitListExpr" and (record := self.pointer_structs.record(node.type)) and "[" not in node.type:
            if len(node.children) == 1 and self.pointer_structs.record(node.children[0].type) is record:
                return self.value(node.children[0], instance)
            parts = zip(record.members, node.children, strict=False)
            return tuple(
                space
                for field, child in parts
                for space in (*self.value(child, instance), *("",) * self._depth(field.type))[: self._depth(field.type)]
            )
        if node.kind in ("ConditionalOperator", "InitListExpr"):
            shape: Shape = ()
            for arm in node.children[node.kind == "ConditionalOperator" :]:
                shape = self._joined(node, shape, self.value(arm, instance))
            return shape
        if node["valueCategory"] == "lvalue" or node["isPostfix"]:
            return self.place(node.children[0] if node["isPostfix"] else node, instance)[1:]
        children = node.children[1:] if node.kind == "CallExpr" or node["opcode"] == "," else node.children
        return self._first_pointer(children, instance)[: self._depth(node.type)]

    def _first_pointer(self, nodes: list[Node], instance: FunctionCopy) -> Shape:
        return next(filter(None, (self.value(node, instance) for node in nodes)), ())


_FLOWS = ("CallExpr", "InitListExpr", "VarDecl", "ReturnStmt", "BinaryOperator", "CXXOperatorCallExpr")


def _is_assignment(node: Node) -> bool:
    """Of a whole struct."""
    callee = node.children[0].bare.target if node.kind == "CXXOperatorCallExpr" else None
    return callee is not None and callee.name == "operator="


def library_name(tree: Tree, node: Node) -> str:
    """The name of the function that a node calls, if that is the language's own."""
    callee = node.children[0].bare if node.kind in ("CallExpr", "CXXOperatorCallExpr") else None
    return callee.target.name if callee and callee.target and not tree.named(callee) else ""


def stores(node: Node) -> Iterator[Node]:
    """The lvalue that the node itself changes, if any."""
    if node.kind == "CompoundAssignOperator" or node["opcode"] in ("=", "++", "--"):
        yield node.children[0]
    callee = node.children[0].bare.target if node.kind == "CXXOperatorCallExpr" else None
    if callee and callee.name.endswith(("=", "++", "--")) and callee.name[-2:] not in ("==", "!="):
        yield node.children[1]
