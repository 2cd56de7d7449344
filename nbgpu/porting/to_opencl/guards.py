"""Brings every thread to every barrier. One that the original would have left out runs along, with a flag off."""

from __future__ import annotations

import itertools

from nbgpu.porting import edits, types
from nbgpu.porting.edit_buffer import Editor, InMacro
from nbgpu.porting.edits import Edit
from nbgpu.porting.syntax import Node
from nbgpu.porting.to_opencl.hoisting import Flags, Hoisting
from nbgpu.porting.to_opencl.references import returned_type
from nbgpu.porting.to_opencl.spaces import space_of
from nbgpu.porting.to_opencl.uniformity import JUMPS, LOOPS, Uniformity, condition, target


def rewrite(editor: Editor) -> list[Edit]:
    facts = Uniformity(editor.tree)
    takes_flag: set[Node] = set()
    changes = []
    for function in (node for node in facts.functions if node in facts.collective):
        guards = _Guards(editor, facts, function, takes_flag)
        with editor.attempt():
            guards.rewrite()
        changes += guards.buffer.edits(function.begin.expansion, function.end.expansion + 1)
    return changes


class _Guards(Hoisting):
    def rewrite(self) -> None:
        function, body = self._function, self._function.body
        assert body is not None
        self._initialise()
        if function not in self._facts.guarded:
            for call in self._facts.calls[function]:
                self._pass_flag(call, ())
            return
        for call in self._facts.calls[function]:
            if cause := self._facts.divergence(call):
                what = "a thread that returns here" if cause.kind == "ReturnStmt" else "a thread that this leaves out"
                message = f"OpenCL wants every work-item at every barrier, so {what} now runs along with a flag off"
                self._draft.info("barrier-divergence", message, cause.begin.expansion)
        is_kernel = function.has("CUDAGlobal")
        last = max(index for index, child in enumerate(body.children) if child in self._facts.collective)
        flags = self._sequence(body.children[: last + 1], () if is_kernel else (self._active,))
        returned = types.parse(returned_type(function))
        returned = returned if returned.pointers else returned._replace(qualifiers=())
        is_void = returned.declare() == "void"
        tail = body.children[last + 1 :]
        if (
            flags
            and (self._has_returned or not all(self._facts.is_pure(node, True) for node in tail))
            and (tail or not is_void)
        ):
            self._is_flag_read = True
            if not is_void or tail:
                row = f"if (!{self._active}) return{'' if is_void else f' {self._result}'};"
                if tail:
                    self._before(tail[0], [row])
                elif body.children[last].kind != "ReturnStmt":
                    self.buffer.append(
                        body, self._end(body.children[last]), f"{self._gap(body.children[last])}return {self._result};"
                    )
                self._has_returned |= not is_void
        rows = [f"bool {self._active} = true;"] if is_kernel and self._has_returned else []
        rows += (
            [f"{returned.declare(self._result)} = {self._zero(returned, True)};"]
            if self._has_returned and not is_void
            else []
        )
        self.buffer.append(
            body, self.buffer.span(body)[0] + 1, "".join(self._gap(body.children[0]) + row for row in rows)
        )
        if not is_kernel and (self._is_flag_read or self._has_returned):
            self._takes_flag.add(function)
            closing = self._tokens.closer(self._tokens.index(function.place.expansion) + 1)
            start = self._tokens[closing - (self._tokens[closing - 1].text == "void")].start
            self.buffer.replace(
                body, start, self._tokens[closing].start, f"{', ' * bool(function.parameters)}bool {self._active}"
            )

    def _initialise(self) -> None:
        """A compiler may assume that no thread reads a variable which has no value, as a shuffle from one lane does."""
        is_guarded, calls = self._function in self._facts.guarded, self._facts.calls[self._function]
        passed = {descendant.target.id for call in calls for descendant in call.walk() if descendant.target}
        for node in (
            descendant
            for descendant in self._function.walk()
            if descendant.kind == "VarDecl" and descendant["init"] != "c"
        ):
            type = types.parse(node.type)
            if (is_guarded or node.id in passed) and not type.is_array and space_of(node) == "private":
                if node.place.in_macro:
                    raise InMacro(node)
                self.buffer.append(node, node.place.spelling + node.place.length, f" = {self._zero(type, True)}")

    def _gap(self, node: Node) -> str:
        start = self.buffer.span(node)[0]
        return (
            "\n" + edits.indentation(self._draft.text, start)
            if not self._draft.text[self._draft.text.rfind("\n", 0, start) + 1 : start].strip()
            else " "
        )

    def _start(self, node: Node) -> int:
        if node.begin.in_macro and node in self._facts.collective:
            raise InMacro(node)
        start = self.buffer.span(node)[0]
        if node.begin.in_macro and start != node.begin.expansion:
            raise InMacro(node)
        return start

    def _end(self, node: Node) -> int:
        """With the semicolon."""
        end = self.buffer.span(node)[1]
        following = self._tokens.after(end)
        return following.end if following.text == ";" and self._draft.text[end - 1] not in ";" else end

    def _before(self, node: Node, rows: list[str]) -> None:
        start = self._start(node)
        previous = self._tokens.directive_at(self._tokens.before(start).start)
        if previous and previous.name == "pragma" and rows:  # As `#pragma unroll`, which must stay with its loop.
            self.buffer.replace(node, *edits.whole_lines(self._draft.text, previous.start, previous.end), "")
        self.buffer.replace(node, start, start, "".join(row + self._gap(node) for row in rows))

    def _sequence(self, statements: list[Node], flags: Flags) -> Flags:
        for statement in statements:
            flags = self._statement(statement, flags)
        return flags

    def _block(self, node: Node, flags: Flags) -> Flags:
        """The body of a branch or a loop, which may become several statements."""
        if node.kind == "CompoundStmt":
            return self._sequence(node.children, flags)
        start, end = self._start(node), self._end(node)
        before = self.buffer.piece(start, end).text
        flags = self._statement(node, flags)
        if self.buffer.piece(start, end).text != before:
            self.buffer.replace(node, start, start, "{ ")
            self.buffer.append(node, end, " }")
        return flags

    def _statement(self, node: Node, flags: Flags) -> Flags:
        """Gives the flags that hold after it."""
        if node.kind == "CompoundStmt" and node in self._facts.collective:
            return self._sequence(node.children, flags)
        if node.kind == "AttributedStmt":
            return self._statement(node.children[-1], flags)
        if node in self._facts.collective and node.kind in LOOPS:
            return self._loop(node, flags)
        if node.kind == "IfStmt" and any(child in self._facts.collective for child in node.children[1:]):
            return self._branch(node, flags)
        if node.kind in ("SwitchStmt", "LabelStmt") and node in self._facts.collective:
            help = "write it with `if` and loops"
            self._draft.manual(
                "barrier-divergence", "only some threads may reach a barrier in this", node.begin.expansion, help
            )
            return flags
        if node.kind == "DeclStmt":
            self._declaration(node, flags)
            return flags
        is_last = node.parent is self._function.body and node.kind == "ReturnStmt"
        if node.bare in self._facts.calls[self._function]:
            self._arguments(node.bare, flags)
            self._moved.add(node.bare)
        elif not (
            self._is_harmless(node, flags, whole=True)
            or (is_last and self._is_harmless(node.children[0], flags, whole=True))
        ):
            self._hoist(node, flags)
        else:
            self._in_place(node, flags)
        rows, self._rows = self._rows, []
        if is_last:
            if self._has_returned or not self._is_harmless(node.children[0], flags):
                rows.append(
                    f"if (!{self._test(flags)}) return{f' {self._result}' * (node.children[0].type != 'void')};"
                )
                self._has_returned = True
            self._before(node, rows)
            return flags
        after = self._jumps(node, flags)
        if flags and not self._is_harmless(node, flags):
            self._guard(node, flags)
        self._before(node, rows)
        return after

    def _guard(self, node: Node, flags: Flags) -> None:
        if node.kind == "IfStmt" and len(node.children) == 2:
            self._conjoin(node.children[0], flags)
        else:
            start = self._start(node)
            previous = self._tokens.directive_at(self._tokens.before(start).start)
            if previous and previous.name == "pragma":
                self.buffer.replace(node, previous.start, previous.start, f"if ({self._test(flags)})\n")
            else:
                self.buffer.replace(node, start, start, f"if ({self._test(flags)}) ")

    def _jumps(self, node: Node, flags: Flags) -> Flags:
        """A jump out of the statement clears a flag, and leaves only the statement."""
        label = ""
        for jump in (descendant for descendant in node.walk() if descendant.kind in JUMPS):
            if jump.kind == "GotoStmt":
                if not any(descendant["declId"] == jump["targetLabelDeclId"] for descendant in node.walk()):
                    self._draft.manual(
                        "barrier-divergence",
                        "this `goto` may skip a barrier",
                        jump.begin.expansion,
                        "write it with `if`",
                    )
                continue
            left = target(jump)
            if left is node or node in left.ancestors():
                continue
            flag = self._active if jump.kind == "ReturnStmt" else self._loops[left][jump.kind]
            self._has_returned |= jump.kind == "ReturnStmt"
            steps = [f"{self._result} = {self.buffer.text(jump.children[0], jump)}"] if jump.children else []
            steps.append(f"{flag} = false")
            if not _is_last(jump, node):
                label = label or self._fresh("skip")
                steps.append(f"goto {label}")
            self.buffer.replace(
                jump,
                self._start(jump),
                self._end(jump),
                f"{steps[0]};" if len(steps) == 1 else f"{{ {'; '.join(steps)}; }}",
            )
            flags += (flag,) * (flag not in flags)
        if label:
            self.buffer.append(node, self._end(node), f"{self._gap(node)}{label}:;")
        return flags

    def _declaration(self, node: Node, flags: Flags) -> None:
        for number, variable in enumerate(node.children):
            self._declared_under[variable.id] = flags
            value = variable.value if variable.kind == "VarDecl" else None
            if value and self._is_harmless(value, flags, whole=True):
                self._in_place(value, flags)
            elif value:
                self._hoist(value, flags)
                self._make_safe(value, flags)
            rows, self._rows = self._rows, []
            if rows and number:  # What was moved out may use the variables before this one.
                name = self._tokens.index(variable.place.expansion)
                comma = next(self._tokens[at] for at in range(name, 0, -1) if self._tokens[at].text == ",")
                type = types.parse(variable.written_type)._replace(declarator="").declare()
                self.buffer.replace(node, comma.start, comma.end, self._gap(node).join([";", *rows, type]))
            elif rows:
                self._before(node, rows)

    def _branch(self, node: Node, flags: Flags) -> Flags:
        test, *arms = node.children
        start = self._start(node)
        if self._facts.is_uniform(test, is_strict=True):
            return _merged(flags, [self._block(arm, flags) for arm in arms])
        self._hoist(test, flags)
        rows, self._rows = self._rows, []
        self._conjoin(test, flags)
        taken, opening = self._fresh("taken"), self._tokens.index(start) + 1
        closing = self._tokens[self._tokens.closer(opening)]
        own = (taken, f"!{taken}")
        after = [
            self._statement(arm, (*flags, flag))
            if arm.kind != "CompoundStmt"
            else self._sequence(arm.children, (*flags, flag))
            for arm, flag in zip(arms, own, strict=False)
        ]
        self.buffer.replace(node, start, self._tokens[opening].end, f"const bool {taken} = ")
        self.buffer.replace(node, closing.start, self._start(arms[0]), f";{self._gap(node)}")
        if len(arms) > 1:
            self.buffer.replace(node, self._end(arms[0]), self._start(arms[1]), self._gap(node))
        self._before(node, rows)
        return tuple(flag for flag in _merged(flags, after) if flag not in own)

    def _loop(self, node: Node, flags: Flags) -> Flags:
        is_for, test = node.kind == "ForStmt", condition(node)
        body = node.children[0 if node.kind == "DoStmt" else -1]
        first, step = (node.children[0], node.children[3]) if is_for else (None, None)
        kinds = {
            descendant.kind
            for descendant in body.walk()
            if descendant.kind in JUMPS and (target(descendant) is node or descendant.kind == "ReturnStmt")
        }
        rows = []
        if first and first.kind == "DeclStmt" and first not in self._facts.collective:
            self._declaration(first, flags)
        elif first and first.kind:
            self._header(first, flags)
        is_counted = (
            test is not None
            and self._facts.is_uniform(test, True)
            and any(descendant.target for descendant in test.walk())
        )
        is_uniform = is_counted and (is_for or not kinds & {"BreakStmt", "ReturnStmt"})
        is_uniform |= test is not None and test.bare["value"] in ("0", False)  # As in a macro's `do ... while (0)`.
        own = {
            kind: self._fresh(stem)
            for kind, stem in (("BreakStmt", "looping"), ("ContinueStmt", "passing"))
            if kind in kinds or (stem == "looping" and not is_uniform)
        }
        self._loops[node] = own
        flags += (self._active,) * ("ReturnStmt" in kinds and self._active not in flags)
        outer = (*flags, *([own["BreakStmt"]] if "BreakStmt" in own else []))
        check = []
        if not is_uniform:
            if test:
                self._hoist(test, outer)
                self._conjoin(test, outer)
            value = self.buffer.text(test) if test else self._test(outer)
            check = [
                *self._rows,
                f"{own['BreakStmt']} = {value};",
                f"if (!__syncthreads_or({own['BreakStmt']})) break;",
            ]
            self._rows = []
            if test:
                self.buffer.set(test, "" if is_for else "true")
        if step and step.kind:
            self._header(step, outer)
        rows += [f"bool {own['BreakStmt']} = true;"] if "BreakStmt" in own else []
        opening = [
            *(check if node.kind != "DoStmt" else []),
            *([f"bool {own['ContinueStmt']} = true;"] if "ContinueStmt" in own else []),
        ]
        closing = check if node.kind == "DoStmt" else []
        inner = (*flags, *own.values())
        if body.kind == "CompoundStmt":
            self._sequence(body.children, inner)
            gap = self._gap(body.children[0]) if body.children else " "
            start, end = self.buffer.span(body)
            self.buffer.append(body, start + 1, "".join(gap + row for row in opening))
            self.buffer.append(body, self._tokens.before(end - 1).end, "".join(gap + row for row in closing))
        elif opening or closing:
            self._statement(body, inner)
            self.buffer.replace(body, self._start(body), self._start(body), " ".join(["{", *opening, ""]))
            self.buffer.append(body, self._end(body), " ".join(["", *closing, "}"]))
        else:
            self._block(body, inner)
        self._before(node, rows)
        return flags

    def _header(self, part: Node, flags: Flags) -> None:
        if part in self._facts.collective:
            message = "only some threads may reach the warp operation in this loop's header"
            self._draft.manual("barrier-divergence", message, part.begin.expansion, "move it into the loop's body")
        elif part["opcode"] == ",":  # A counter goes on in all threads, whatever stands beside it.
            for side in part.children:
                self._header(side, flags)
        elif flags and not self._is_harmless(part, flags):
            self.buffer.wrap(part, f"{self._test(flags)} ? (void)(", ") : (void)0")


def _merged(flags: Flags, others: list[Flags]) -> Flags:
    return tuple(dict.fromkeys(itertools.chain(flags, *others)))


def _is_last(jump: Node, statement: Node) -> bool:
    """Whether nothing of the statement would run after the jump, were it not one."""
    node = jump
    while node is not statement and node.parent:
        parent = node.parent
        if parent.kind != "IfStmt" and not (parent.kind == "CompoundStmt" and parent.children[-1] is node):
            return False
        node = parent
    return True
