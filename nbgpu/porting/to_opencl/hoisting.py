"""Takes warp operations out of expressions that only some threads work out, so that all can take part in them."""

from __future__ import annotations

import itertools
import re

from nbgpu.porting import types, warp_assumptions
from nbgpu.porting.edit_buffer import Editor, InMacro, is_tight
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl.spaces import library_name, stores
from nbgpu.porting.to_opencl.uniformity import JUMPS, Uniformity, condition, is_collective, root

Flags = tuple[str, ...]
"""A thread takes part where all of these hold."""


class Hoisting:
    def __init__(self, editor: Editor, facts: Uniformity, function: Node, takes_flag: set[Node]) -> None:
        self._draft, self._tokens, self._tree = editor.draft, editor.tokens, editor.tree
        self._facts, self._function, self._takes_flag = facts, function, takes_flag
        self.buffer = editor.buffer(function)
        self._taken: set[str] = set()
        self._active, self._result = self._fresh("active"), self._fresh("result")
        self._is_flag_read = self._has_returned = False
        self._loops: dict[Node, dict[str, str]] = {}
        """The flag that `break` clears, and the one for `continue`."""
        self._declared_under: dict[str, Flags] = {}
        self._moved: set[Node] = set()
        self._rows: list[str] = []
        """What must run before the statement at hand."""

    def _fresh(self, stem: str) -> str:
        names = (f"{stem}{number if number > 1 else ''}" for number in itertools.count(1))
        name = next(name for name in names if name not in self._taken and name not in self._tokens.places)
        self._taken.add(name)
        return name

    def _test(self, flags: Flags, *more: str) -> str:
        self._is_flag_read |= self._active in flags
        return " && ".join([*flags, *more]) or "true"

    def _is_harmless(self, node: Node, flags: Flags, whole: bool = False) -> bool:
        """Whether a thread that takes no part can run it too. With `whole`, with its warp operations in place."""
        calls = (
            [
                descendant
                for descendant in node.walk()
                if descendant in self._facts.collective and descendant in self._facts.calls[self._function]
            ]
            if whole
            else []
        )
        if any(
            condition(outer)
            for call in calls
            for outer in itertools.takewhile(lambda child: child is not node.parent, call.ancestors())
        ):
            return False
        if not flags:
            return not any(descendant.kind in JUMPS for descendant in node.walk()) or not calls
        if any(descendant.kind in JUMPS for descendant in node.walk()) or not self._facts.is_pure(
            node, True, frozenset([*self._moved, *calls])
        ):
            return False
        own = {descendant.id for descendant in node.walk() if descendant.kind == "VarDecl"}
        targets = [root(lvalue).target for descendant in node.walk() for lvalue in stores(descendant)]
        lasting = set(flags) - {self._active}
        return all(
            target
            and (
                target.id in own
                or target.id not in self._facts.varying
                or lasting <= set(self._declared_under.get(target.id, ()))
            )
            for target in targets
        )

    def _conjoin(self, value: Node, flags: Flags, negated: bool = False) -> None:
        if flags:
            is_loose = not is_tight(value) and value.bare["opcode"] in ("||", ",", "=", None)
            test = f"!({self._test(flags)}) || " if negated else self._test(flags, "")
            self.buffer.wrap(value, test + "(" * is_loose, ")" * is_loose)

    def _zero(self, type: types.Type, is_initial: bool = False) -> str:
        if type.declarator or types.scalar(type.base):
            return "0"
        vector = types.native_vector(type.base)
        return (
            f"make_{vector.name}({', '.join('0' * vector.count)})"
            if vector
            else f"({type.base})" * (not is_initial) + "{0}"
        )

    def _make_safe(self, value: Node, flags: Flags) -> None:
        if value.bare.kind == "InitListExpr":
            for child in value.bare.children:
                self._make_safe(child, flags)
        elif flags and not self._is_harmless(value, flags):
            is_nested = value.bare.kind == "ConditionalOperator" and not is_tight(value)
            zero = self._zero(types.parse(value.type))
            self.buffer.wrap(value, f"{self._test(flags)} ? {'(' * is_nested}", f"{')' * is_nested} : {zero}")

    def _in_place(self, node: Node, flags: Flags) -> None:
        if node in self._facts.calls[self._function]:
            self._arguments(node, flags)
            self._moved.add(node)
        else:
            for child in (child for child in node.children if child in self._facts.collective):
                self._in_place(child, flags)

    def _hoist(self, node: Node, flags: Flags) -> None:
        """Moves each warp operation in it to a variable before the statement."""
        if node not in self._facts.collective:
            return
        test = condition(node) if not node.kind.endswith("Stmt") else None
        if test and any(child in self._facts.collective for child in node.children[1:]):
            self._hoist(test, flags)
            self._conjoin(test, flags)
            taken = self._keep(test, "bool", "taken")
            for number, arm in enumerate(node.children[1:]):
                self._hoist(arm, (*flags, "!" * (number or node["opcode"] == "||") + taken))
        elif node in self._facts.calls[self._function]:
            self._arguments(node, flags)
            if node.type == "void":
                self._rows.append(f"{self.buffer.text(node)};")
                self.buffer.set(node, "(void)0")
            else:
                self._keep(node, types.parse(node.type).declare(), "value")
        else:
            for child in node.children:
                self._hoist(child, flags)

    def _keep(self, node: Node, type: str, stem: str) -> str:
        if node.begin.in_macro:
            raise InMacro(node)
        name = self._fresh(stem)
        self._rows.append(f"{type} {name} = {self.buffer.text(node)};")
        self.buffer.set(node, name)
        self._moved.add(node)
        return name

    def _arguments(self, call: Node, flags: Flags) -> None:
        """Of a call that all threads make."""
        name, arguments = (
            library_name(self._tree, call),
            [child for child in call.children[1:] if child.kind != "CXXDefaultArgExpr"],
        )
        is_vote = re.fullmatch(r"__(ballot(64)?|any|all|syncthreads_\w+)(_sync)?", name) is not None
        for argument in arguments:
            self._hoist(argument, flags)
            if is_vote and argument is arguments[-1]:
                self._conjoin(argument, flags, negated=name.startswith(("__all", "__syncthreads_and")))
            else:
                self._make_safe(argument, flags)
        self._pass_flag(call, flags)
        if (
            not flags
            or is_vote
            or not is_collective(name)
            or warp_assumptions.SHUFFLE.fullmatch(name)
            or "sync" in name[:6]
        ):
            return
        present = f"__ballot_sync(~0ull, {self._test(flags)})"
        if name == "__activemask":
            self.buffer.set(call, present)
        elif name.endswith("_sync"):
            self.buffer.wrap(arguments[0], f"{present} & (", ")")
        else:
            self.buffer.set(call.children[0].bare, f"{name}_sync")
            self.buffer.wrap(arguments[0], f"{present}, ")
        if name.startswith("__match_all"):
            self.buffer.wrap(arguments[-1], f"{self._test(flags)} ? ", " : 0")

    def _pass_flag(self, call: Node, flags: Flags) -> None:
        if self._facts.callee(call) in self._takes_flag:
            closing = self._tokens[self.buffer.token(call, last=True)].start
            self.buffer.replace(call, closing, closing, ", " * (len(call.children) > 1) + self._test(flags))
