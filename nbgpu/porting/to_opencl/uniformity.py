"""Finds barriers and warp operations that only some threads of a block reach.

OpenCL wants every work-item at every barrier, and the port's warp operations have barriers in them.
"""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Iterator

from nbgpu.porting import types, warp_assumptions
from nbgpu.porting.library import MATHS_IN_COMMON
from nbgpu.porting.syntax import Node, Tree
from nbgpu.porting.to_opencl.spaces import library_name, space_of, stores

LOOPS = ("ForStmt", "WhileStmt", "DoStmt")
_ARITHMETIC = re.compile(
    rf"""(__)?({"|".join(MATHS_IN_COMMON)})f? | (u|ll|ull)?(min|max) | l*abs | is(nan|inf|finite|normal) | signbit
    | (make_|primitive_|operator|__builtin_(inf|nan|huge_val)).*
    | __\w+_as_\w+ | __\w+_r[nzud]
    | __(popc|clz|ffs|brev)(ll)?
    | __u?(mul(24|hi|64hi)|r?hadd|sad) | __(fdividef|saturatef|byte_perm|funnelshift_\w+)""",
    re.VERBOSE,
)
"""The language's functions whose results depend on their arguments alone, and which do nothing else."""
JUMPS = ("ReturnStmt", "BreakStmt", "ContinueStmt", "GotoStmt")


def is_collective(name: str) -> bool:
    return (
        name.startswith("__syncthreads")
        or name == "__ballot64"
        or bool(warp_assumptions.WARP_OPERATION.fullmatch(name))
    )


def condition(node: Node) -> Node | None:
    """What decides whether the other children of a node run."""
    if node.kind in ("IfStmt", "WhileStmt", "SwitchStmt", "ConditionalOperator") or node["opcode"] in ("&&", "||"):
        return node.children[0]
    found = node.children[2] if node.kind == "ForStmt" else node.children[1] if node.kind == "DoStmt" else None
    return found if found and found.kind else None


def is_discarded(node: Node) -> bool:
    """Whether nothing uses an expression's value."""
    user = node.user
    if user["opcode"] == ",":
        return user.children[0].bare is node or is_discarded(user)
    return user.kind.endswith("Stmt") and user.kind != "ReturnStmt" and (condition(user) or user).bare is not node


def target(jump: Node) -> Node:
    """The function, loop or switch that a jump leaves."""
    kinds = {"BreakStmt": (*LOOPS, "SwitchStmt"), "ContinueStmt": LOOPS}.get(jump.kind, ("FunctionDecl",))
    return next(node for node in jump.ancestors() if node.kind in kinds)


def root(lvalue: Node) -> Node:
    """The variable that an lvalue is, or is a field of; otherwise the subscript or pointer that it comes through."""
    node = lvalue.bare
    while node.kind == "MemberExpr" and not node["isArrow"]:
        node = node.children[0].bare
    return node


def is_in_variable(lvalue: Node) -> bool:
    """Whether it is sure to be a variable, a temporary or a field of one, which no index or pointer leads to."""
    node = root(lvalue)
    if node.kind == "ConditionalOperator":
        return all(map(is_in_variable, node.children[1:]))
    if node["opcode"] == ",":
        return is_in_variable(node.children[1])
    return (
        node.kind in ("DeclRefExpr", "CompoundLiteralExpr")
        or node["valueCategory"] == "prvalue"
        or any(map(is_in_variable, stores(node)))
    )


def is_read(node: Node) -> bool:
    is_copy = node.kind in ("CXXConstructExpr", "CXXOperatorCallExpr")
    return node["castKind"] == "LValueToRValue" or (
        is_copy and any(child["valueCategory"] == "lvalue" for child in node.children)
    )


class Uniformity:
    """A value is uniform if all threads of a block have the same one.

    In a function in `guarded`, threads that the original would have left out run along, so there it must also be
    a value that those threads can work out: one that reads no memory.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.functions = [node for node in tree.declarations if node.kind == "FunctionDecl" and node.body]
        self.collective: set[Node] = set()
        """The calls that all threads must make, and every node around one."""
        self.calls: dict[Node, list[Node]] = collections.defaultdict(list)
        self.guarded: set[Node] = set()
        self.varying: set[str] = set()
        self._nodes = {function: list(function.walk()) for function in self.functions}
        self._jumps: dict[Node, list[Node]] = collections.defaultdict(list)
        self._pure: dict[Node, bool] = {}
        self._steady: dict[Node, bool] = {}
        for function in self.functions:  # A function comes before its callers.
            for node in self._nodes[function]:
                if node.kind in JUMPS:
                    self._jumps[target(node)].append(node)
                elif is_collective(library_name(tree, node)) or self.callee(node) in self.collective:
                    self.calls[function].append(node)
                    self.collective.update([node], node.ancestors())
        size = -1
        while size != len(self.varying) + len(self.guarded):
            size = len(self.varying) + len(self.guarded)
            for function in reversed(list(self.calls)):
                self._spread(function)

    def callee(self, node: Node) -> Node | None:
        return self.tree.named(node.children[0].bare) if node.kind == "CallExpr" else None

    def _spread(self, function: Node) -> None:
        is_strict = function in self.guarded
        for node in self._nodes[function]:
            for variable, values in self._assignments(node):
                if variable.id not in self.varying and not (
                    values is not None
                    and all(self.is_uniform(value, is_strict) for value in values)
                    and self._is_always_run(node, variable, is_strict)
                ):
                    self.varying.add(variable.id)
        for call in self.calls[function]:
            if self.divergence(call):
                self.guarded.add(function)
            if callee := self.callee(call):
                if function in self.guarded:
                    self.guarded.add(callee)
                pairs = zip(callee.parameters, call.children[1:], strict=False)
                self.varying.update(node.id for node, value in pairs if not self.is_uniform(value, is_strict))

    def _assignments(self, node: Node) -> Iterator[tuple[Node, list[Node] | None]]:
        """A variable that the node sets, and from what; None if that cannot be followed."""
        if node.kind == "VarDecl" and space_of(node) == "private":
            yield node, None if types.parse(node.type).is_array else [node.value] if node.value else []
        is_address = (node.kind, node["opcode"]) == ("UnaryOperator", "&") or node["castKind"] == "ArrayToPointerDecay"
        for lvalue in node.children if is_address else stores(node):
            declared = self.tree.named(root(lvalue)) if root(lvalue).kind == "DeclRefExpr" else None
            if declared and space_of(declared) == "private":
                yield declared, None if is_address else node.children[node.children.index(lvalue) + 1 :]

    def _is_always_run(self, node: Node, variable: Node, is_strict: bool) -> bool:
        if node is variable:
            return True
        scope = variable.parent.parent if variable.kind == "VarDecl" and variable.parent else variable.parent
        between = list(itertools.takewhile(lambda child: child is not scope, node.ancestors()))
        for inner, outer in zip([node, *between], between, strict=False):
            test = condition(outer)
            if test and not (test is inner and outer.kind not in LOOPS) and not self.is_uniform(test, is_strict):
                return False
            if outer.kind in LOOPS and any(is_strict or self._control(jump, outer) for jump in self._jumps[outer]):
                return False
            if is_strict and outer not in self.collective and outer.bare is not node and not _is_in_header(outer):
                return False
        test = condition(scope) if scope and scope.kind == "ForStmt" else None
        return test is None or self.is_uniform(test, is_strict)

    def _control(self, node: Node, within: Node) -> Node | None:
        """A condition inside `within` that only some threads pass on their way to the node."""
        is_strict = any(child in self.guarded for child in (within, *within.ancestors()))
        for outer in node.ancestors():
            if outer is within:
                return None
            test = condition(outer)
            is_before = (outer.kind not in LOOPS and test is node) or (
                outer.kind == "ForStmt" and outer.children[0] is node
            )
            if test and not is_before and not self.is_uniform(test, is_strict):
                return outer
            node = outer
        return None

    def divergence(self, call: Node) -> Node | None:
        """The branch or jump that keeps some threads from a call."""
        around = list(call.ancestors())
        function = next(node for node in around if node.kind == "FunctionDecl")
        loops = [node for node in around if node.kind in LOOPS]
        start = loops[-1] if loops else call
        returns = [jump for jump in self._jumps[function] if _comes_first(jump, start) or start in jump.ancestors()]
        jumps = [(jump, function) for jump in returns] + [(jump, loop) for loop in loops for jump in self._jumps[loop]]
        return self._control(call, function) or next((jump for jump, left in jumps if self._control(jump, left)), None)

    def is_uniform(self, node: Node, is_strict: bool) -> bool:
        if is_strict and not self.is_pure(node, allows_stores=False):
            return False
        for descendant in node.walk():
            declared = self.tree.named(descendant) if descendant.kind == "DeclRefExpr" else None
            if declared and declared.kind == "FunctionDecl":
                if not self._is_steady(declared):
                    return False
            elif declared:
                is_shared = declared.kind == "VarDecl" and space_of(declared) in ("local", "global")
                if declared.id in self.varying or (is_strict and is_shared and not types.parse(declared.type).is_array):
                    return False
            elif descendant.target and _varies(descendant.target):
                return False
        return True

    def _is_steady(self, function: Node) -> bool:
        """Given the same arguments, it gives all threads the same result."""
        if function not in self._steady:
            named = (node for node in self._nodes.get(function, ()) if node.target)
            self._steady[function] = all(
                self._is_steady(callee)
                if (callee := self.tree.named(node)) in self._nodes
                else callee is not None or not (node.target and _varies(node.target))
                for node in named
            )
        return self._steady[function]

    def is_pure(self, node: Node, allows_stores: bool, done: frozenset[Node] = frozenset()) -> bool:
        """Whether any thread can run it, whatever its variables hold. What is in `done` has been moved out of it."""
        if node in done:
            return True
        name, callee = library_name(self.tree, node), self.callee(node)
        touched = [
            *stores(node),
            *(
                child
                for child in node.children
                if is_read(node) and child["valueCategory"] == "lvalue" and "(" not in child.type
            ),
        ]
        if (
            node.kind in LOOPS
            or node.kind == "GotoStmt"
            or not all(is_in_variable(child) or child.bare in done for child in touched)
        ):
            return False
        divides = node["opcode"] in ("/", "%", "/=", "%=") and types.is_integer(types.scalar(node.type))
        if divides and not self._is_never_zero(node.children[1]):
            return False
        for lvalue in stores(node):
            declared = self.tree.named(root(lvalue))
            if not (allows_stores and declared and space_of(declared) == "private"):
                return False
        is_known = _ARITHMETIC.fullmatch(name) or is_collective(name)
        if name and (not is_known or any("*" in child.type for child in node.children[1:])):
            return False
        if name and is_collective(name) and not allows_stores:
            return False
        if callee and callee not in self._pure:
            self._pure[callee] = callee.body is not None and self.is_pure(callee.body, allows_stores=True)
        if callee and not self._pure[callee]:
            return False
        return all(self.is_pure(child, allows_stores, done) for child in node.children)

    def _is_never_zero(self, divisor: Node) -> bool:
        """Or it is zero for the threads that take part as well: it is made of constants and the launch's sizes."""
        named = (self.tree.named(descendant) for descendant in divisor.walk() if descendant.kind == "DeclRefExpr")
        return all(
            declared is None
            or declared.kind == "EnumConstantDecl"
            or (
                declared.kind == "VarDecl"
                and "const" in declared.type
                and declared.value is not None
                and self._is_never_zero(declared.value)
            )
            for declared in named
        ) and not any(
            descendant.target and descendant.target.name in ("threadIdx", "blockIdx") for descendant in divisor.walk()
        )


def _varies(named: Node) -> bool:
    """Of the language's own names, all do that are not known to be the same throughout a block."""
    is_same = named.name in ("blockIdx", "blockDim", "gridDim", "warpSize") or named.name.startswith("__syncthreads")
    return not (is_same or named.kind == "EnumConstantDecl" or _ARITHMETIC.fullmatch(named.name))


def _is_in_header(node: Node) -> bool:
    """Whether it is a comma between the parts of a `for`'s start or step, which are guarded one by one."""
    holder = node.parent
    if node["opcode"] != "," or holder is None:
        return False
    return _is_in_header(holder) or (holder.kind == "ForStmt" and node in (holder.children[0], holder.children[3]))


def _comes_first(first: Node, second: Node) -> bool:
    """In the source; a statement does not come before its own parts."""
    path = [second, *second.ancestors()]
    if first in path:
        return False
    own, common = next(pair for pair in itertools.pairwise([first, *first.ancestors()]) if pair[1] in path)
    if common is second:
        return False
    return common.children.index(own) < common.children.index(path[path.index(common) - 1]) or first.kind == "GotoStmt"
